# %% [markdown]
# # Choosing a curve
#
# When an effect is not a straight line, there are three usual ways to bend it: a polynomial, a spline with a set
# number of pieces, and a smooth whose penalty the data choose. One scorecard can judge them all.
#
# These data are a simulation, so the truth is known: a drug's level in the blood rises fast, and then falls slowly.

# %%
import numpy as np
import pandas as pd

import formulabench as fb


def truth(hours):
    return 14 * (np.exp(-hours / 6) - np.exp(-hours / 0.8))


rng = np.random.default_rng(1)
hours = rng.uniform(0, 24, 250)
blood = pd.DataFrame({"hours": hours, "level": truth(hours) + rng.normal(0, 0.6, 250)})

wb = fb.Workbench(blood)
wb.register(
    {
        "cubic": "level ~ poly(hours, 3)",
        "degree 8": "level ~ poly(hours, 8)",
        "spline": "level ~ ns(hours, 8)",
        "smooth": "level ~ s(hours)",
    }
)
print(wb.compare(cv=10))
fb.plot_fits(wb).save("curves.png")

# %% [markdown]
# ## Is the basis large enough?
#
# You set the flexibility of the first three. The smooth sets its own, so its count of parameters is not whole. But it
# can use no more than `k - 1`, which is 9 by default, and the summary says when it presses against that.

# %%
print(fb.summary(wb["smooth"]))

# %% [markdown]
# Raise `k`. A basis that is too large costs little, since the penalty takes back what the data do not need.
#
# One penalty also asks for the same smoothness everywhere, and this curve bends sharply at first and hardly at all
# later. A root of the time evens that out.

# %%
wb.register({"k = 30": "level ~ s(hours, k=30)", "root": "level ~ s(sqrt(hours))"}, method="REML")
print(wb.compare(cv=10))
fb.plot(wb["root"]).save("smooth.png")

# %% [markdown]
# ## Against the truth, and beyond the data
#
# The scorecard never saw the true curve. Compare its ranking with each model's real error, and then ask each for the
# level at 30 hours, which is truly 0.09.

# %%
grid = pd.DataFrame({"hours": np.linspace(0.2, 24, 200)})
for name, fit in wb.items():
    error = np.sqrt(np.mean((fb.predict(fit, grid) - truth(grid["hours"])) ** 2))
    print(f"{name:9} error {error:.2f}   at 30 hours {fb.predict(fit, {'hours': [30]}).item():7.2f}")

# %% [markdown]
# Outside the data a polynomial runs away, and the higher its degree the faster. Natural splines and smooths go on in a
# straight line, which is safer but still a guess. Where theory gives the curve's form, as it does for a drug, fit that
# with `nls`. Where it does not, start with a smooth, heed the note on `k`, and let the scorecard say if a simpler curve
# does as well.
