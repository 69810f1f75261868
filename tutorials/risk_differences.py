# %% [markdown]
# # Odds ratios and risk differences
#
# A logistic model gives odds ratios, but a reader wants to know how many more people fall ill. Here we report both,
# with errors that allow for seeing each person several times.
#
# In the Six Cities study, children in Ohio were checked for wheeze at ages 7, 8, 9 and 10. The counts below are of the
# children with each history, from 0000 (never) to 1111 (every year), by whether the mother smoked. They are from
# Fitzmaurice and Laird (1993), *Biometrika* 80, 141-151, as given in R's geepack package.

# %%
from itertools import product

import pandas as pd

import formulabench as fb

counts = {
    "no": [237, 10, 15, 4, 16, 2, 7, 3, 24, 3, 3, 2, 6, 2, 5, 11],
    "yes": [118, 6, 8, 2, 11, 1, 6, 4, 7, 3, 3, 1, 4, 2, 4, 7],
}
histories = list(product([0, 1], repeat=4))
children = [(smoke, histories[i]) for smoke in counts for i, n in enumerate(counts[smoke]) for _ in range(n)]
visits = pd.DataFrame(
    {"child": child, "smoke": smoke, "age": age, "wheeze": wheeze}
    for child, (smoke, past) in enumerate(children)
    for age, wheeze in enumerate(past, start=7)
)

# %% [markdown]
# ## Odds ratios, with clustered errors
#
# At equal ages, a smoker's child has 1.313 times the odds of wheezing. Taking the 2148 visits as independent gives
# p = 0.027. But they come from 537 children, and a child who wheezes once tends to do so again. Clustering by child
# keeps the estimate and widens its interval, and now p = 0.127.

# %%
fit = fb.glm("wheeze ~ smoke + factor(age)", visits, family="binomial")
print(fb.tidy(fit, conf_int=True, exponentiate=True).round(3))
print(fb.tidy(fit, conf_int=True, exponentiate=True, cluster="child").round(3))

# %% [markdown]
# ## Risks
#
# Predict every visit as if the mother smoked, then as if she did not, and average. The risks are 0.1751 and 0.1393.
# Their ratio, 1.257, is nearer to 1 than the odds ratio, which overstates it unless the outcome is rare.

# %%
print(fb.avg_predictions(fit, "smoke", cluster="child"))
print(fb.avg_comparisons(fit, "smoke", comparison="ratio", cluster="child"))

# %% [markdown]
# ## The table and the figure
#
# Effects go into `model_table` beside fits. An effect takes `cluster=` when it is made, and a fit takes it in the
# table. Rows that are given one name share a line. The risk difference is 0.036, with an interval from -0.011 to 0.083,
# so the harm may be nothing, or may be large. The figure has the model's risk at each age.

# %%
names = {"smokeyes": "Mother smokes", "smoke (yes - no)": "Mother smokes"}
for age in (8, 9, 10):
    names[f"factor(age){age}"] = names[f"age ({age} - 7)"] = f"Age {age}, against 7"
table = fb.model_table(
    {"Odds ratio": fit, "Risk difference": fb.avg_comparisons(fit, cluster="child")},
    cluster={"Odds ratio": "child"},
    exponentiate="Odds ratio",
    statistic="conf_int",
    drop="(Intercept)",
    rename=names,
    add_rows={"Children": len(children)},
    foot=["n"],
    title="Wheeze in children, by maternal smoking and age",
    label="tab:wheeze",
    notes="Source: Fitzmaurice and Laird (1993).",
)
print(table)
print(fb.export(table, "wheeze.tex"))

risks = {
    label: fb.avg_predictions(fit, by="age", newdata=visits.assign(smoke=smoke), cluster="child")
    for label, smoke in {"Mother does not smoke": "no", "Mother smokes": "yes"}.items()
}
fb.plot(risks, rename={"age": "Age"}, xlab="Risk of wheeze").save("wheeze.png")
