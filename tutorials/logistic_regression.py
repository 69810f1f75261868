# %% [markdown]
# # Logistic regression
#
# When the response is yes or no, a straight line would predict probabilities below 0 and above 1. Logistic regression
# puts the line on the log of the odds instead. Here it tells two similar irises apart, in Edgar Anderson's
# measurements, which are in centimetres.

# %%
import numpy as np
import pandas as pd

import formulabench as fb

iris = fb.data("iris")
flowers = iris[iris["Species"] != "setosa"].assign(virginica=lambda rows: rows["Species"] == "virginica")
sepal = fb.glm("virginica ~ Sepal.Length", flowers, family="binomial")
print(fb.summary(sepal))

# %% [markdown]
# ## Odds ratios and probabilities
#
# A coefficient is a change in the log-odds, so its exponential multiplies the odds. One more millimetre of sepal
# raises the odds of *virginica* by 22%. `confint` profiles the likelihood, which is the safer interval in small
# samples; `method="wald"` gives the estimate plus or minus 1.96 standard errors.
#
# `predict` gives log-odds unless you ask for the response. The odds are even at about 6.25 cm.

# %%
print(np.exp(0.1 * fb.coef(sepal)["Sepal.Length"]))
print(np.exp(0.1 * fb.confint(sepal, "Sepal.Length")))
print(fb.predict(sepal, {"Sepal.Length": [5.5, 6.25, 7]}, type="response", interval="confidence"))
fb.plot_fits(sepal).save("virginica.png")

# %% [markdown]
# ## Is another predictor worth it?
#
# Deviance plays the part of the residual sum of squares. Even a useless predictor lowers it by about 1, so ask for a
# drop of at least 2 for each coefficient. The sepal's width gains 0.2, and the petal's length 87.

# %%
both = fb.update(sepal, ". ~ . + Sepal.Width")
petal = fb.update(both, ". ~ . + Petal.Length")
print(fb.drop_in_deviance({"sepal": sepal, "both": both, "petal": petal}))

# %% [markdown]
# The largest model calls 95 of the 100 flowers rightly. That flatters it, since it has seen them all: the lesson on
# cross-validation gives an honest figure.

# %%
print(pd.crosstab(fb.fitted(petal).gt(0.5).rename("called"), flowers["virginica"]))

# %% [markdown]
# ## Grouped data
#
# If each row counts several trials, give the successes and the failures as two columns. These are cases of oesophageal
# cancer and controls in Ille-et-Vilaine, France (Breslow and Day). `drop1` tests each factor as a whole.

# %%
grouped = fb.glm("cbind(ncases, ncontrols) ~ agegp + alcgp", fb.data("esoph"), family="binomial")
print(fb.drop1(grouped, test="Chisq"))
