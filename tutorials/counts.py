# %% [markdown]
# # Counts, offsets and overdispersion
#
# Poisson regression models the log of an expected count, so each coefficient multiplies it. Two things often go wrong:
# the rows were not watched for equally long, and the counts vary more than the Poisson allows.
#
# These are coronary deaths in Doll and Hill's study of British doctors, with the person-years that each group lived.

# %%
import numpy as np

import formulabench as fb

doctors = {
    "age": [40, 50, 60, 70, 80] * 2,
    "smoker": ["no"] * 5 + ["yes"] * 5,
    "deaths": [2, 12, 28, 28, 31, 32, 104, 206, 186, 102],
    "years": [18790, 10673, 5710, 2585, 1462, 52407, 43248, 28612, 12663, 5317],
}
print(np.exp(fb.coef(fb.glm("deaths ~ smoker", doctors, family="poisson"))))

# %% [markdown]
# ## An offset turns counts into rates
#
# Six times as many smokers died, but most of the doctors smoked. An offset is a term whose coefficient is fixed at 1.
# With `log(years)` as the offset, the rest of the formula describes deaths per year lived. At equal ages, the smokers'
# rate is exp(0.35), or 1.43 times the others'.

# %%
rates = fb.glm("deaths ~ smoker + factor(age) + offset(log(years))", doctors, family="poisson")
print(fb.summary(rates))

# %% [markdown]
# A good model of counts this large has a residual deviance near its degrees of freedom. Here it is 12.1 on 4. Look for
# a missing term first: if the ratio may fade with age, the deviance falls to 1.5. To predict a rate, choose the
# exposure.

# %%
fading = fb.update(rates, '. ~ . + I((smoker == "yes") * (age - 40) / 10)')
print(fb.anova(rates, fading))
print(fb.predict(fading, {"smoker": ["no", "yes"], "age": 50, "years": 100_000}, type="response"))

# %% [markdown]
# ## Overdispersion
#
# Sometimes no term is missing, and the counts simply vary more. The Poisson's variance equals its mean, so the mean
# squared Pearson residual should be near 1. For breaks in yarn on 54 looms it is 4.3, and the Poisson's standard errors
# are half what they should be.

# %%
looms = fb.data("warpbreaks")
plain = fb.glm("breaks ~ wool + tension", looms, family="poisson")
print((fb.residuals(plain, "pearson") ** 2).sum() / plain.df_residual)

# %% [markdown]
# The quasi-Poisson keeps the estimates and widens the errors: the kind of wool is no longer clearly important. The
# negative binomial lets the variance grow as mu + mu² / theta. It has a likelihood, so AIC can judge it, and prefers it
# by 84.

# %%
print(fb.summary(fb.update(plain, family="quasipoisson")))
negbin = fb.glm_nb("breaks ~ wool + tension", looms)
print(negbin.theta)
print(fb.AIC({"plain": plain, "negbin": negbin}))
