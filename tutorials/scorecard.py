# %% [markdown]
# # The scorecard
#
# No single number can choose a model. R² always favours the largest, AIC and BIC charge different prices for a
# parameter, and none of them notices a fit that leans on two rows. The scorecard shows several side by side, marks
# the best model, and says in words how sure that is.

# %%
import formulabench as fb

cars = fb.data("mtcars")
wb = fb.Workbench(cars)
wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp", "both": "mpg ~ wt * hp", "everything": "mpg ~ ."})
print(wb.compare())
wb.plot_scorecard().save("scorecard.png")

# %% [markdown]
# RMSE is the typical error on the rows that a model has seen. PRESS RMSE predicts each row from all the others, so it
# is the typical error on a new car. The two are close for the small models and far apart for `everything`, which has
# learned some of the noise. Only differences in AICc matter: up to 2 is a draw, and over 10 is decisive.
#
# ## Choosing
#
# `best` lets AICc, BIC and the error on new rows vote, and returns the winning fit. You can name the voters yourself.
# A measure that ignores the number of parameters picks the largest of nested models every time.

# %%
print(wb.best().formula)
print(wb.best("weight", "power", "everything", by="R2").formula)

# %% [markdown]
# ## Transformed responses
#
# The AIC of a model of `log(mpg)` is on another scale, and beside the others it looks unbeatable for no reason. The
# scorecard undoes the transform: errors are in miles per gallon, and likelihoods are of `mpg` itself.

# %%
wb.register({"log": "log(mpg) ~ wt + hp", "gallons": "1/mpg ~ wt + hp"})
print(f"On its own scale, the AIC of the log model is {fb.AIC(wb['log']):.1f}.")
print(wb.compare("power", "both", "log", "gallons", statistics=["box_cox", "RMSE", "PRESS_RMSE", "AIC"]))

# %% [markdown]
# The last word is yours. Fuel used per mile should grow in step with weight, which is a reason to take `gallons`
# whatever the vote. The scorecard then marks both.

# %%
wb.choose("gallons")
print(wb.compare("both", "log", "gallons"))

# %% [markdown]
# ## Rows that you have kept back
#
# Give a workbench validation rows, and the error on them decides.

# %%
kept = cars.iloc[::4]
checked = fb.Workbench(cars.drop(kept.index), validation=kept)
checked.register({"weight": "mpg ~ wt", "both": "mpg ~ wt * hp", "everything": "mpg ~ ."})
print(checked.compare())

# %% [markdown]
# ## Counts against measurements
#
# A Poisson model gives probabilities and a linear model gives densities, so their AICs cannot be compared. The
# scorecard leaves them out, and goes by the error of prediction. Between two models of counts, AIC is valid again.

# %%
looms = fb.Workbench(fb.data("warpbreaks"))
looms.register("normal", "breaks ~ wool + tension")
looms.register("poisson", "breaks ~ wool * tension", family="poisson")
looms.register("overdispersed", "breaks ~ wool * tension", model="glm_nb")
print(looms.compare("normal", "poisson"))
print(looms.compare("poisson", "overdispersed"))

# %% [markdown]
# ## Your own statistic, and a scorecard for each group

# %%
fb.add_statistic("worst", lambda fit: fb.residuals(fit).abs().max(), label="largest residual")
print(wb.compare("weight", "power", statistics=["n", "RMSE", "worst"], by="worst", group_by="am"))
fb.add_statistic("worst", None)
