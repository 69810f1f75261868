# %% [markdown]
# # From a messy file to a paper's table
#
# A colleague sends the 1974 *Motor Trend* road tests, saved from a European spreadsheet. We read the file as it is, fit
# three models, and finish with a table that can go into a paper untouched.
#
# First we make that file: a title above the header, semicolons, decimal commas, stray spaces, an empty row, Windows
# line ends, a byte-order mark, and one weight that nobody wrote down.

# %%
from pathlib import Path

import formulabench as fb

lines = ["Motor Trend road tests, 1974", "", "Car;Miles per gallon; Weight ;Power;Gearbox"]
for car in fb.data("mtcars").itertuples():
    weight = "NA" if car.Index == "Valiant" else car.wt
    gearbox = " manual" if car.am else "automatic "
    lines.append(f"{car.Index};{car.mpg};{weight};{car.hp};{gearbox}".replace(".", ","))
lines.insert(12, ";;;;")
Path("road_tests.csv").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
print(*lines[:5], sep="\n")

# %% [markdown]
# ## Read it
#
# `read_data` needs no options here. If the file could be read in two ways, it would stop, and name the cell and the
# option that settles it.

# %%
cars = fb.read_data("road_tests.csv")
print(cars.head(3))

# %% [markdown]
# ## Fit and choose
#
# A name with spaces goes in backticks, as in R.

# %%
wb = fb.Workbench(cars)
wb.register("(1)", "`Miles per gallon` ~ Weight")
wb.register("(2)", "`Miles per gallon` ~ Weight + Power + Gearbox")
wb.register("(3)", "`Miles per gallon` ~ Weight * Power")
print(wb.compare())

# %% [markdown]
# ## Make the table
#
# `wb.model_table()` is already fit to print. For a paper we add names that a reader knows, move the intercept to the
# end, and use errors that allow for unequal variances. The notes under the table follow the options.

# %%
table = wb.model_table(
    vcov="HC3",
    order=["Weight", "Power", "Weight:Power", "Gearbox"],
    rename={
        "Weight": "Weight (1000 lb)",
        "Power": "Power (hp)",
        "Weight:Power": "Weight × power",
        "Gearboxmanual": "Manual gearbox",
        "(Intercept)": "Constant",
    },
    groups={"Additive": ["(1)", "(2)"], "Interaction": "(3)"},
    foot=["n", "adj_R2", "AIC"],
    title="Fuel economy of cars, 1973-74",
    label="tab:economy",
    notes="Source: Motor Trend, 1974.",
)
print(table)

# %% [markdown]
# The table is a DataFrame, and its values have all their digits. So a number in your text need never be retyped.

# %%
print(table.loc[("Weight (1000 lb)", "estimate"), ("Additive", "(1)")])

# %% [markdown]
# ## Hand it in
#
# The extension sets the format. In LaTeX, load `booktabs` and `graphicx`, and write `\input{economy}`. With the extras
# `word` and `excel` installed, `.docx` and `.xlsx` work too. The report is one page for a co-author, with the verdict,
# the tests and each model's diagnostics.

# %%
print(fb.export(table, "economy.tex"))
print(fb.export(table, "economy.md"))
print(wb.report("economy.html", title="Fuel economy", table={"vcov": "HC3"}))
