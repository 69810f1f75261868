# %% [markdown]
# # A split-plot experiment
#
# Six blocks of a field were each cut into three plots, one for each variety of oats. Each plot was then split in four,
# for four dressings of nitrogen. So varieties are compared between plots, and dressings within them.
#
# The yields are in quarter pounds, from Yates (1935), "Complex experiments", *Journal of the Royal Statistical
# Society*, Supplement 2, as given in R's MASS package. Each line is a block.

# %%
from itertools import product

import pandas as pd

import formulabench as fb

yields = [
    [111, 130, 157, 174, 117, 114, 161, 141, 105, 140, 118, 156],
    [61, 91, 97, 100, 70, 108, 126, 149, 96, 124, 121, 144],
    [68, 64, 112, 86, 60, 102, 89, 96, 89, 129, 132, 124],
    [74, 89, 81, 122, 64, 103, 132, 133, 70, 89, 104, 117],
    [62, 90, 100, 116, 80, 82, 94, 126, 63, 70, 109, 99],
    [53, 74, 118, 113, 89, 82, 86, 104, 97, 99, 119, 121],
]
varieties = ["Victory", "Golden Rain", "Marvellous"]
layout = product("ABCDEF", varieties, ["0.0", "0.2", "0.4", "0.6"])
oats = pd.DataFrame(layout, columns=["block", "variety", "nitrogen"], dtype="category")
oats["yield"] = [value for block in yields for value in block]

# %% [markdown]
# ## Two sizes of plot, two errors
#
# An ordinary analysis treats every subplot as if it had been sown on its own, and finds that the varieties differ, with
# p = 0.0366. `Error(block / variety)` tests them against the variation between whole plots, and then p = 0.272.
# Nitrogen matters in both analyses, and there is no sign of an interaction (p = 0.932).

# %%
print(fb.summary(fb.aov("yield ~ block + variety * nitrogen", oats)))
split = fb.aov("yield ~ variety * nitrogen + Error(block / variety)", oats)
print(fb.summary(split))

# %% [markdown]
# ## Means and contrasts
#
# Each contrast gets the error of its own stratum: 10 degrees of freedom for varieties, and 45 for nitrogen. The mean
# yield climbs from 79.39 to 123.39. The dressings are equally spaced, so polynomial contrasts can describe the rise. It
# is close to a straight line: the quadratic has p = 0.1065.

# %%
print(fb.pairs(fb.emmeans(split, "variety")))
dressings = fb.emmeans(split, "nitrogen")
print(dressings)
print(fb.contrast(dressings, "poly"))

# %% [markdown]
# ## The table and the figure
#
# The table has the gain from each dressing over none, with Dunnett's intervals, which allow for the three comparisons
# in a column. The figure has the means. Their bars include the variation between blocks, which cancels from a contrast,
# so judge a difference by the table and not by whether two bars overlap.

# %%
means = {name: fb.emmeans(split, "nitrogen", at={"variety": name}) for name in varieties} | {"All": dressings}
table = fb.model_table(
    {name: fb.contrast(mean, "trt.vs.ctrl") for name, mean in means.items()},
    statistic="conf_int",
    rename={f"nitrogen{dose} - nitrogen0.0": f"{dose} cwt" for dose in ["0.2", "0.4", "0.6"]},
    digits=1,
    foot=[],
    title="Gain in the yield of oats from nitrogen, in quarter pounds per subplot",
    label="tab:oats",
)
stars = next(note for note in table.notes if note.startswith("*"))
table.notes = ("In brackets: 95% intervals, by Dunnett's method within each column. Source: Yates (1935).", stars)
print(table)
print(fb.export(table, "oats.tex"))

figure = fb.plot_fits(split, x="nitrogen", by="variety")
figure.axes[0].set(xlabel="Nitrogen (cwt per acre)", ylabel="Yield (quarter pounds)")
figure.save("oats.png")
