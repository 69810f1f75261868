# %% [markdown]
# # Moving from R or statsmodels
#
# ## From R: paste it
#
# `run_r` runs the modelling lines of a script as they are, prints what R would print, and returns the variables. The
# random numbers are R's too, so a seeded split gives the numbers in the book.

# %%
import numpy as np
import statsmodels.formula.api as smf

import formulabench as fb

script = fb.run_r("""
set.seed(1)
train <- sample(nrow(mtcars), 24)
error <- numeric(3)
for (degree in 1:3) {
  fit <- lm(mpg ~ poly(hp, degree), mtcars, subset = train)
  error[degree] <- mean((mtcars$mpg - predict(fit, mtcars))[-train]^2)
}
error
""")
print(script["fit"].formula, script["error"].argmin() + 1)

# %% [markdown]
# It is not all of R. A script with other lines is refused before it starts, with a list of them. `skip=True` runs the
# rest, and leaves out whatever depended on a skipped line.

# %%
script = fb.run_r("hist(mtcars$mpg)\nline <- lm(mpg ~ hp, mtcars)\nAIC(line)", skip=True)

# %% [markdown]
# ## From R: translate it
#
# Put the formula in quotes, and write underscores for the dots in names. A `$field` is an attribute. One order
# differs: `glm` takes the data before the family.

# %%
cars = fb.data("mtcars")
line = fb.lm("mpg ~ hp", cars)
curve = fb.lm("mpg ~ hp + I(hp^2)", cars)
print(fb.anova(line, curve))
print(fb.summary(curve).adj_r_squared)

# %% [markdown]
# `sample` counts from 1, as in R. Use its row numbers in R text, or subtract 1 for pandas.

# %%
fb.set_seed(1)
train = fb.sample(len(cars), 24)
in_r = fb.lm("mpg ~ hp", cars, subset="train", env={"train": train})
in_pandas = fb.lm("mpg ~ hp", cars.iloc[train - 1])
print(np.allclose(fb.coef(in_r), fb.coef(in_pandas)))

# %% [markdown]
# ## From statsmodels
#
# Formulas in patsy's spelling work, and a statsmodels result can stand wherever a fit can. The other way round,
# `to_statsmodels` opens everything that library has.

# %%
theirs = smf.ols("mpg ~ hp", cars).fit()
print(fb.anova(theirs, fb.lm("mpg ~ hp + I(hp**2)", cars)))
print(curve.to_statsmodels().params)

# %% [markdown]
# Expect R's conventions. AIC counts the error variance as a parameter, so it is 2 higher for every linear model, which
# changes no ranking. `^` is a power inside `I()`. A logical response models the probability of `True`.

# %%
print(fb.AIC(theirs), theirs.aic)
