# %% [markdown]
# # The MAPE trap
#
# A trend is usually judged by three averages of its errors, and for each, lower is better:
#
# | measure | the mean of | units |
# | --- | --- | --- |
# | MAD | the size of the error | those of the series |
# | MSD | the squared error | their square |
# | MAPE | the size of the error, divided by the size of the value | percent |
#
# MAPE is the easiest to quote, and the only one that divides by the data. This tutorial shows what that does to a
# series near zero.

# %%
import pandas as pd

import formulabench as fb

# Made-up monthly profits of a shop that begins by barely breaking even, in thousands.
profit = pd.Series(
    [0.005, 1.4, 1.2, 2.9, 3.1, 4.8, 4.6, 6.3, 6.4, 8.1, 8.2, 9.6],
    pd.date_range("2023-01-01", periods=12, freq="MS", name="Month"),
    name="Profit",
)
near = fb.trend(profit, "linear")
print(near)
fb.plot(near, h=3).save("mape_near_zero.png")

# %% [markdown]
# The line runs through the points, and misses by less than 0.4 on average. Yet MAPE is over 100%. Look at where it
# comes from: January's error is the smallest, but it is divided by 0.005.

# %%
errors = fb.residuals(near).abs()
print(pd.DataFrame({"profit": profit, "error": errors, "percent": 100 * errors / profit}).round(3))

# %% [markdown]
# ## Add 200
#
# Suppose that the shop reports its revenue instead, and that its costs are a fixed 200 a month. Every value moves up
# by 200 and so does the line, so every error stays as it was.

# %%
revenue = (profit + 200).rename("Revenue")
far = fb.trend(revenue, "linear")

both = {"profit": near, "profit + 200": far}
rows = {name: [fit.coefficients["b1"], fit.MAD, fit.MSD, fit.MAPE] for name, fit in both.items()}
print(pd.DataFrame(rows, ["slope", "MAD", "MSD", "MAPE"]).round(3))
fb.plot(far, h=3).save("mape_shifted.png")

# %% [markdown]
# The same slope, MAD and MSD, and a MAPE that is hundreds of times smaller. The model is no better: MAPE measured
# where zero was. The same happens between degrees Celsius and kelvins.
#
# ## It picks the wrong model, too
#
# Here is a rival that says "nothing in January, and the same in every later month". It misses the growth entirely, but
# it is close on the one row that MAPE cares most about.

# %%
wb = fb.Workbench(pd.DataFrame({"profit": profit, "t": range(1, 13)}))
wb.register({"line": "profit ~ t", "flat": "profit ~ 0 + as.numeric(t > 1)"})
print(wb.compare(statistics=["MAPE", "MAD", "MSD"]))

# %% [markdown]
# So on such data the scorecard shows MAPE with a note and gives it no vote, and `best` refuses to choose by it.

# %%
print(wb.best().name)
try:
    wb.best(by="MAPE")
except fb.FormulaBenchError as refusal:
    print(refusal)

# %% [markdown]
# ## What to do
#
# Use MAPE where zero means "none" and the values stay well clear of it. Elsewhere use MAD, or MSD if one large miss is
# worse than several small ones. `trend_analysis` gives all three for four kinds of trend. They measure the fit to the
# past, where a curve with more coefficients has an advantage, so prefer the line unless another is clearly better.

# %%
print(fb.trend_analysis(profit))
print(near.forecast(3).round(2))
