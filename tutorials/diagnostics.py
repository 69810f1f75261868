# %% [markdown]
# # Diagnostics
#
# A summary trusts its model. These four questions check that it may.
#
# ## Is the shape right?
#
# We predict the timber in 31 black cherry trees. R² is 0.95, yet the residuals in the first panel lie on a curve, and
# Ramsey's test agrees that something is missing.

# %%
import pandas as pd

import formulabench as fb

trees = fb.data("trees")
straight = fb.lm("Volume ~ Girth + Height", trees)
print(fb.resettest(straight))
fb.plot(straight).save("trees_straight.png")

# %% [markdown]
# A trunk is nearly a cone, so its volume is a product, which logs turn into a sum. The curve goes, and the powers come
# out near geometry's 2 and 1.

# %%
logged = fb.lm("log(Volume) ~ log(Girth) + log(Height)", trees)
print(fb.resettest(logged))
print(fb.coef(logged))
fb.plot(logged).save("trees_logged.png")

# %% [markdown]
# ## Does one row decide the answer?
#
# Leverage says how unusual a row's predictors are, and the studentized residual how unusual its response is. Cook's
# distance joins them: how far the fit moves without the row. In the savings rates of 50 countries (Belsley, Kuh and
# Welsch), Zambia has the largest residual, but Libya matters most.

# %%
countries = fb.data("LifeCycleSavings")
savings = fb.lm("sr ~ pop15 + pop75 + dpi + ddpi", countries)
influence = {"leverage": fb.hatvalues(savings), "residual": fb.rstudent(savings), "cook": fb.cooks_distance(savings)}
print(pd.DataFrame(influence).nlargest(3, "cook"))

# %% [markdown]
# Without Libya, the effect of growth (`ddpi`) is half as large again. That is a reason to report both fits, and none
# to delete a country.

# %%
without = fb.update(savings, data=countries.drop("Libya"))
print(pd.DataFrame({"all": fb.coef(savings), "without": fb.coef(without)}))

# %% [markdown]
# ## Do the predictors say the same thing?
#
# A variance inflation factor of 6 means that a coefficient's variance is six times what it would be if its predictor
# were unrelated to the others. Countries with many children have few old people, so those two effects are hard to
# tell apart. Predictions do not suffer.

# %%
print(fb.vif(savings))

# %% [markdown]
# ## Is the spread constant?
#
# Stopping distances vary more at speed, though with 50 cars Breusch and Pagan's test only hints at it. Unequal spread
# leaves the estimates unbiased and makes their errors wrong. Robust errors do not assume it away.

# %%
stopping = fb.lm("dist ~ speed", fb.data("cars"))
print(fb.bptest(stopping))
print(fb.coeftest(stopping, vcov=fb.vcovHC(stopping)))
