# %% [markdown]
# # Multiple regression and interactions
#
# Does a manual gearbox save fuel? The answer changes twice as the model grows. The data are 32 cars from the 1974
# *Motor Trend* magazine: `mpg` is miles per gallon, and `wt` is weight in thousands of pounds.

# %%
import formulabench as fb

wb = fb.Workbench(fb.data("mtcars"))
wb.assign(gearbox='factor(am, labels = c("automatic", "manual"))')
wb.register("alone", "mpg ~ gearbox")
print(fb.coef(wb["alone"]))

# %% [markdown]
# A factor's first level is the baseline. So the intercept is the mean of the automatic cars, and the manual ones go
# 7.2 miles further on a gallon.
#
# ## Holding something else fixed
#
# But the manual cars are also the light ones. With weight in the model, the gearbox's coefficient compares cars of
# equal weight, and nothing is left of it.

# %%
wb.register("additive", "mpg ~ gearbox + wt")
print(fb.summary(wb["additive"]))

# %% [markdown]
# ## Letting one effect depend on another
#
# That model draws two parallel lines. `gearbox * wt` is short for `gearbox + wt + gearbox:wt`, and the last term gives
# each line its own slope. A thousand pounds costs an automatic car 3.8 miles a gallon, and a manual one 5.3 more than
# that. The F test and AIC both want the interaction.

# %%
wb.register("crossed", "mpg ~ gearbox * wt")
print(fb.summary(wb["crossed"]))
print(wb.anova())
print(wb.AIC())
wb.plot_fits("additive", "crossed", x="wt", by="gearbox").save("gearbox_lines.png")

# %% [markdown]
# ## Reading a main effect beside an interaction
#
# `gearboxmanual` is now 14.9, but that is the gap between the lines at a weight of zero. Move the zero to a weight
# that cars have. The fit is the same, and the coefficient becomes the gap at 3,000 pounds: its interval covers zero.
# Inside `I()`, the operators mean arithmetic.

# %%
wb.register("centred", "mpg ~ gearbox * I(wt - 3)")
print(fb.confint(wb["centred"]))

# %% [markdown]
# ## Two kinds of interval
#
# A confidence interval is for the mean of all such cars. A prediction interval is for the next single car, so it is
# wider, and more data would not shrink it much.

# %%
new = {"gearbox": ["automatic", "manual"], "wt": [2.5, 2.5]}
print(fb.predict(wb["crossed"], new, interval="confidence"))
print(fb.predict(wb["crossed"], new, interval="prediction"))
