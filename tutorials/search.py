# %% [markdown]
# # Searching for a model, and what it costs
#
# A search tries many models and keeps the one that looks best. That saves typing. It also flatters the winner, which
# was picked for fitting these very rows, noise included. This tutorial shows the searches, and then how to keep them
# honest.

# %%
import numpy as np
import pandas as pd

import formulabench as fb

cars = fb.data("mtcars")

# %% [markdown]
# ## A few alternatives: templates
#
# Where the question is narrow, such as how curved a trend is, register the alternatives and read the scorecard.

# %%
wb = fb.Workbench(cars)
wb.template("curve", "{y} ~ poly(hp, {k})", y={"raw": "mpg", "log": "log(mpg)"}, k=[1, 2, 3])
print(wb.compare("curve*", statistics=["adj_R2", "PRESS_RMSE", "AICc"], by="AICc"))

# %% [markdown]
# ## One term at a time: step
#
# `step` drops or adds the term that helps most, until none helps. The result is an ordinary fit, and its `anova` is
# the path that led there.

# %%
wb.register("everything", "mpg ~ .")
chosen = wb.step("everything", trace=False)
print(chosen.anova)
wb.register("stepwise", chosen)
fb.plot(chosen.anova).save("step-path.png")

# %% [markdown]
# ## Every model: regsubsets and dredge
#
# A stepwise search can walk past the best model. `regsubsets` finds the best of each size, and `dredge` ranks them all.
# Look at `delta` and `weight`: many models are about as good as the winner, and they disagree on which terms matter.

# %%
print(fb.regsubsets("mpg ~ .", cars, nvmax=5))
ranked = wb.dredge("everything")
print(ranked[["df", "AICc", "delta", "weight", "formula"]].head(8))
fb.plot(ranked, which="terms").save("top-models.png")

# %% [markdown]
# With no clear winner, an average over the models is a fairer summary. Its errors include the doubt between them.

# %%
average = fb.model_avg(ranked)
print(average.importance)
print(average.predict(cars.head(3), se_fit=True))

# %% [markdown]
# ## Danger 1: the p-values are too small
#
# Here the response has nothing to do with any of the 30 predictors. The search still finds a "significant" model.

# %%
noise = pd.DataFrame(np.random.default_rng(1).normal(size=(80, 31)), columns=["y", *(f"x{j}" for j in range(30))])


def search(rows):
    return fb.step(fb.lm("y ~ .", rows), trace=False)


winner = search(noise)
print(winner.summary())

# %% [markdown]
# ## Danger 2: cross-validating the winner is not enough
#
# The winner's terms were chosen with every row in view, so no fold is new to it, and it seems as good as the mean. Pass
# the search itself, and it is repeated inside each fold. That is the honest figure: worse than no model at all.

# %%
print(fb.cross_validate({"mean": fb.lm("y ~ 1", noise), "winner": winner, "search": search}, data=noise, seed=1))

# %% [markdown]
# ## Danger 3: other rows, another winner
#
# `stability` repeats a search on bootstrap samples. On the cars, the same model hardly ever wins twice, and no term
# wins always.

# %%
result = fb.stability(lambda rows: fb.step(fb.lm("mpg ~ .", rows), by="BIC"), cars)
print(result)
fb.plot(result).save("stability.png")

# %% [markdown]
# So search when the aim is prediction, and judge the search and not its winner. When the aim is a test, write the
# model down first, or choose it on some rows and test it on others.
