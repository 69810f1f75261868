# %% [markdown]
# # Counts with many zeros
#
# A zero can mean "none this time" or "never". Where both kinds are mixed, one count distribution may not fit.
#
# These data are a simulation, so the truth is known. Parties visit a lake. Some never fish, above all those with
# children. The others catch a negative binomial number, with a higher mean if the bait is worms.

# %%
import numpy as np
import pandas as pd

import formulabench as fb

rng = np.random.default_rng(1)
n = 600
lake = pd.DataFrame({"children": rng.integers(0, 4, n), "bait": rng.choice(["lure", "worm"], n)})
never = rng.random(n) < 1 / (1 + np.exp(1.5 - lake["children"]))
mean = np.where(lake["bait"] == "worm", 5, 2.5)
lake["fish"] = np.where(never, 0, rng.poisson(mean * rng.gamma(4, 1 / 4, n)))

wb = fb.Workbench(lake)
wb.register("poisson", "fish ~ bait + children", family="poisson")
print("zeros:", (lake["fish"] == 0).sum(), "of", n)
print("expected:", round(np.exp(-fb.fitted(wb["poisson"])).sum()))

# %% [markdown]
# ## Two parts
#
# Of 600 parties, 324 caught nothing, where the Poisson expects 139. Try the negative binomial first, since
# overdispersion alone makes many zeros. Then try a model of two parts, written `count | zero`. In `zeroinfl`, a zero
# comes from either part. In `hurdle`, one part decides whether anything is caught, and the other how many if so.

# %%
wb.register("negbin", "fish ~ bait + children", model="glm_nb")
wb.register("inflated", "fish ~ bait | children", model="zeroinfl", dist="negbin")
wb.register("hurdle", "fish ~ bait | bait + children", model="hurdle", dist="negbin")
print(wb.compare())
fb.rootogram(wb, max=15).save("rootogram.png")

# %% [markdown]
# The negative binomial is 156.9 behind in AICc, and the hurdle only 4.1. RMSE hardly tells the models apart: they agree
# on the mean, and differ in the shape. The rootogram shows that shape. Each bar hangs from the expected frequency, and
# ends at the axis if the model is right. The negative binomial gets near the zeros only by expecting too many ones.
#
# ## Reading the parts
#
# Among those who fish, worms multiply the catch by 1.91. Each child multiplies the odds of never fishing by 2.78. The
# truths are 2 and 2.72. Mind the sign: `zeroinfl` models the probability of a sure zero, and `hurdle` that of a catch,
# so the coefficient of children is 1.02 in one and -0.89 in the other.

# %%
inflated = wb["inflated"]
print(fb.summary(inflated))
print(np.exp(fb.coef(inflated)).round(2))
print("truths:", 5 / 2.5, round(np.exp(1), 2))
print(fb.coef(wb["hurdle"]).round(2))

# %% [markdown]
# The expected catch joins the parts. With worms, those who fish expect 4.92. A party without children never fishes with
# probability 0.16, and one with three with 0.81, so they expect 4.12 and 0.95. On average, worms add 1.199 fish.

# %%
parties = {"bait": "worm", "children": [0, 3]}
for part in ["count", "zero", "response"]:
    print(part, fb.predict(inflated, parties, type=part).round(2).tolist())
print(fb.avg_comparisons(inflated, "bait"))
