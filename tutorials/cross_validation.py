# %% [markdown]
# # Cross-validation
#
# A model always does better on the rows that it was fitted to than it will on new ones. Cross-validation divides the
# rows into folds, and predicts each fold from a fit to the others. Every model gets the same folds.

# %%
import numpy as np
import pandas as pd

import formulabench as fb

cars = fb.data("mtcars")
wb = fb.Workbench(cars)
wb.register({f"degree {k}": f"mpg ~ poly(wt, {k})" for k in (1, 2, 3, 4)})
print(wb.compare(statistics=["RSS", "PRESS_RMSE"], sentences=False))
print(wb.cross_validate(k=8, repeats=5))

# %% [markdown]
# RSS falls with every degree, and the loss on unseen rows does not. Read `delta` against `delta_se`, and not against
# `se`. A car that is hard for one model is hard for all of them, so the difference between two models is known more
# precisely than either loss. Among the models that are within two standard errors of the best, prefer the simplest.
#
# `k="loo"` leaves out one row at a time. It needs no seed, and for these models no refitting either.

# %%
print(wb.cross_validate(k="loo"))

# %% [markdown]
# ## Folds must resemble the real task
#
# Each chick below was weighed many times. With random folds, a model is tested on chicks that it has already met. To
# learn how it does on a new chick, keep each chick's rows together. To learn how it forecasts, predict later days from
# earlier ones. The three questions have different answers.

# %%
chicks = fb.Workbench(fb.data("ChickWeight"))
chicks.register({"line": "weight ~ Time * Diet", "curve": "weight ~ poly(Time, 2) + Time * Diet"})
print(chicks.cross_validate())
print(chicks.cross_validate(groups="Chick"))
print(chicks.cross_validate(rolling="Time", k=3))

# %% [markdown]
# ## Yes or no
#
# A GLM is judged by its deviance unless you name another loss. Stratifying gives each fold its share of both outcomes.

# %%
births = fb.Workbench(fb.data("infert"))
births.register({"age": "case ~ age", "history": "case ~ spontaneous + induced"}, family="binomial")
print(births.cross_validate(stratify=True))
print(births.cross_validate(stratify=True, loss="misclassification"))

# %% [markdown]
# ## Cross-validate the search, not its winner
#
# Here the response is pure noise, so nothing can beat its mean. A stepwise search still finds predictors, and they
# pass cross-validation, because they were picked with the test rows in view. Give the search itself, as a function
# from rows to a fit, and it is repeated inside each fold.

# %%
noise = pd.DataFrame(np.random.default_rng(2).normal(size=(60, 21))).add_prefix("x").rename(columns={"x0": "y"})


def stepwise(rows):
    return fb.step(fb.lm("y ~ .", rows), trace=False)


print(fb.cross_validate({"mean": fb.lm("y ~ 1", noise), "winner": stepwise(noise), "search": stepwise}, data=noise))

# %% [markdown]
# ## Following a textbook
#
# `cv_glm` is R's `cv.glm`. After `set_seed` it draws R's folds, so it prints the book's numbers: the estimate, and the
# same adjusted for having trained on fewer rows.

# %%
fit = fb.glm("mpg ~ poly(wt, 2)", cars)
print(fb.cv_glm(cars, fit).delta)
fb.set_seed(1)
print(fb.cv_glm(cars, fit, K=8).delta)
