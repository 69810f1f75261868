# %% [markdown]
# # Ordered and unordered categories
#
# Logistic regression has two outcomes. With more, ask first whether they have an order.
#
# These are tenants in Copenhagen, counted by their contact with neighbours, their type of home, their influence on its
# management, and their satisfaction. The table is Madsen's (1976), as given in Venables and Ripley's MASS.

# %%
import numpy as np
import pandas as pd

import formulabench as fb

grades = ["low", "medium", "high"]
levels = {
    "contact": ["low", "high"],
    "home": ["tower", "apartment", "atrium", "terrace"],
    "influence": grades,
    "satisfaction": grades,
}
counts = [
    *[21, 21, 28, 34, 22, 36, 10, 11, 36, 61, 23, 17, 43, 35, 40, 26, 18, 54],
    *[13, 9, 10, 8, 8, 12, 6, 7, 9, 18, 6, 7, 15, 13, 13, 7, 5, 11],
    *[14, 19, 37, 17, 23, 40, 3, 5, 23, 78, 46, 43, 48, 45, 86, 15, 25, 62],
    *[20, 23, 20, 10, 22, 24, 7, 10, 21, 57, 23, 13, 31, 21, 13, 5, 6, 13],
]
cells = pd.MultiIndex.from_product([pd.Categorical(each, each) for each in levels.values()], names=list(levels))
tenants = cells.repeat(counts).to_frame(index=False)  # one row for each tenant

# %% [markdown]
# ## In order: proportional odds
#
# `polr` takes the order from the levels. It fits a logistic regression at each cut between them, with its own threshold
# but the same slopes. High influence multiplies the odds of being more satisfied by 3.63, wherever the cut is made.

# %%
ordered = fb.polr("satisfaction ~ influence + home + contact", tenants)
print(fb.summary(ordered))
print(np.exp(fb.coef(ordered)).round(2))

# %% [markdown]
# Probabilities are easier to explain. From low influence to high, that of high satisfaction goes from 0.2737 to
# 0.5647, averaged over home and contact.

# %%
print(fb.emmeans(ordered, "~ influence | satisfaction"))

# %% [markdown]
# ## Is one slope enough?
#
# `nominal_test` lets each term in turn have a slope for each cut. None needs it: the least p-value is 0.1179.
# `multinom` ignores the order. It has 14 parameters in place of 8, and AICc, BIC and cross-validation prefer `polr`.

# %%
print(fb.nominal_test(ordered))
unordered = fb.multinom("satisfaction ~ influence + home + contact", tenants)
print(fb.compare({"ordered": ordered, "unordered": unordered}, cv=5))

# %% [markdown]
# ## No order: the multinomial
#
# Types of home have no order, so each gets its own equation, against the first. High contact multiplies the odds of an
# atrium house against a tower by 2.34. A term has a coefficient in every equation, so test it whole, with `Anova`.

# %%
homes = fb.multinom("home ~ contact + influence", tenants)
print(np.exp(fb.coef(homes)).round(2))
print(fb.Anova(homes))

# %% [markdown]
# What one type of home loses in probability, the others gain: high contact takes 0.12 from towers, and the other
# types share it. Yet a clear effect need not classify well. An apartment is the likeliest home for every tenant, so the
# accuracy of 0.455 is that of always guessing it. Judge such a model by its likelihood.

# %%
print(fb.avg_comparisons(homes, "contact"))
print(fb.confusion(homes))
