# %% [markdown]
# # Comparing models
#
# What is a square foot of a New York condominium worth? We fit five rival models, look at them, and ask three judges
# which to keep. Then we do the same for a yes-or-no response.
#
# The data are the city's valuations for 2011-12 (NYC Open Data), as distributed with Jared Lander's *R for Everyone*.
# `fb.data("housing")` downloads them once. Offline, set `FORMULABENCH_DATA` to a folder that holds `housing.csv`.

# %%
import formulabench as fb

housing = fb.data("housing")
wb = fb.Workbench(housing[housing["Units"] < 1000])  # a few giant complexes would otherwise decide the slopes

# %% [markdown]
# ## Five candidates
#
# In a formula, `+` adds a predictor. `*` adds two and their interaction, so `SqFt * Boro` gives each borough its own
# slope on floor area. `Boro` and `Class` are text, and get a coefficient for every level but the first.

# %%
predictors = [
    "Units + SqFt + Boro",
    "Units * SqFt + Boro",
    "Units + SqFt * Boro + Class",
    "Units + SqFt * Boro + SqFt * Class",
    "Boro + Class",
]
wb.register({f"house{number}": f"ValuePerSqFt ~ {right}" for number, right in enumerate(predictors, 1)})
print(wb)
print(fb.summary(wb["house1"]))

# %% [markdown]
# ## Look first
#
# Each point is an estimate, with a thick bar of one standard error and a thin bar of two. Where the thin bar misses
# the dashed line, the data are fairly sure of the sign. A gap is a coefficient that a model does not have.
#
# Manhattan stands out in every model. Floor area seems to do nothing, but only because one square foot is so little:
# the second picture measures everything in standard deviations.

# %%
wb.multiplot(point_size=2).save("house_coefficients.png")

# %%
wb.multiplot(point_size=2, standardize=True).save("house_standardised.png")

# %% [markdown]
# ## Three judges
#
# `anova` lists each model's residual sum of squares (RSS), and tests it against the model before. Two cautions: a
# test is valid only where one model contains the other, and the note under the table names the steps where none does;
# and adding a term never raises the RSS, so the RSS alone favours large models.

# %%
anova = wb.anova()
print(anova)

# %% [markdown]
# AIC and BIC make a model pay for its size: 2 for each parameter in AIC, and log(n), here nearly 8, in BIC. They need
# no nesting. Lower is better, and only the differences mean anything.

# %%
aic, bic = wb.AIC(), wb.BIC()
print(aic, bic, sep="\n")
print("anova picks", wb.names()[anova["RSS"].argmin()])
print("AIC picks", aic["AIC"].idxmin())
print("BIC picks", bic["BIC"].idxmin())

# %% [markdown]
# ## A yes-or-no response
#
# Call a building high-value at $150 a square foot or more, and fit logistic models with the same predictors. They have
# another response, so from here on we pick them by a glob: the workbench refuses to rank them against the first five.

# %%
wb.assign(HighValue="ValuePerSqFt >= 150")
wb.register({f"high{number}": f"HighValue ~ {right}" for number, right in enumerate(predictors, 1)}, family="binomial")

# %% [markdown]
# Deviance now plays the part of the RSS. As a rule of thumb, each added coefficient must lower it by 2 to earn its
# place, so a factor of five levels must lower it by 8. `Preferred` applies that rule to each model and the one before.

# %%
drop = wb.drop_in_deviance("high*")
aic, bic = wb.AIC("high*"), wb.BIC("high*")
print(drop, aic, bic, sep="\n")
print("Drop in deviance picks", drop["Preferred"].iloc[-1])
print("AIC picks", aic["AIC"].idxmin())
print("BIC picks", bic["BIC"].idxmin())

# %% [markdown]
# This time the judges disagree. BIC charges more for each coefficient, and settles for borough and class alone. Neither
# is wrong: AIC looks for the best predictions, and BIC for the simplest model that the data support.
#
# ## One more thing to check
#
# No building in the Bronx or on Staten Island is high-value, so the odds there are estimated as zero, and the borough
# coefficients, which are measured from the Bronx, have no finite value. The deviances above still hold, but those
# coefficients and their errors mean nothing. The summary says so, and the plot draws them hollow.

# %%
print(fb.summary(wb["high5"]))
wb.multiplot("high*", point_size=2, standardize=True).save("high_coefficients.png")
