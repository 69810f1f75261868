# %% [markdown]
# # Shrinkage: the lasso and ridge
#
# With many predictors and few rows, least squares fits the noise. A penalty on the size of the coefficients pulls them
# towards zero, and accepts a little bias for much less variance.
#
# Here are ten correlated predictors of the fuel economy of 32 cars. Together they explain 87% of the variance, and yet
# not one of them is significant at 5%.

# %%
import formulabench as fb

cars = fb.data("mtcars")
print(fb.summary(fb.lm("mpg ~ .", cars)))

# %% [markdown]
# ## The path
#
# The lasso penalises the sum of the absolute coefficients, after giving each column the same spread. Read its path
# from the right: under a large penalty every coefficient is exactly zero, and as the penalty falls they enter one by
# one. At the far left is least squares.

# %%
path = fb.glmnet("mpg ~ .", cars)
print(fb.coef(path, s=1).round(3))
fb.plot(path).save("lasso_path.png")

# %% [markdown]
# ## Choosing the penalty
#
# `cv_glmnet` predicts held-out rows at every penalty. `lambda.min` has the least error. The curve is flat and noisy
# there, so the default is `lambda.1se`: the largest penalty within one standard error of it. That keeps three
# predictors. Folds are random unless they are given, as here.

# %%
cv = fb.cv_glmnet("mpg ~ .", cars, folds=[1, 2, 3, 4] * 8)
print(cv)
print(fb.summary(cv))
fb.plot(cv).save("lasso_error.png")

# %% [markdown]
# There are no p-values. The estimates are shrunk on purpose, and the same rows chose the predictors. Giving those three
# to `lm` would not mend that: its tests do not know of the choice.
#
# ## Did it help?
#
# The least error on that curve flatters the lasso, since it was picked for being least. `cross_validate` chooses the
# penalty again inside every fold, so its error is fair. Ridge, `alpha=0`, penalises squares: it keeps every predictor
# and shares the effect among those that are correlated. Both predict better than least squares here.

# %%
wb = fb.Workbench(cars)
wb.register("least squares", "mpg ~ .")
wb.register("lasso", "mpg ~ .", model="cv_glmnet", s="lambda.min")
wb.register("ridge", "mpg ~ .", model="cv_glmnet", s="lambda.min", alpha=0)
print(wb.cross_validate())
wb.multiplot(standardize=True).save("shrinkage.png")
