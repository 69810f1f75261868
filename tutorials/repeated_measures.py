# %% [markdown]
# # Repeated measures
#
# Fifty chicks on four diets were each weighed up to twelve times. That makes 578 rows, but only 50 independent chicks.
# Does the diet change how fast they grow? There are four usual ways to ask.
#
# | model | the chicks' curves are |
# | --- | --- |
# | pooled | the same for all on a diet |
# | separate | unrelated to one another |
# | two-stage | fitted separately, and then their coefficients are explained by the diet |
# | mixed | scattered about their diet's curve, all in one likelihood |

# %%
import formulabench as fb

chicks = fb.data("ChickWeight")
chicks = chicks[chicks["Chick"] != "18"]  # which was weighed only twice

wb = fb.Workbench(chicks)
wb.register("pooled", "log(weight) ~ Time * Diet + I(Time^2)")
wb.register("separate", "log(weight) ~ Time + I(Time^2) | Chick", model="lmList")
wb.register("two-stage", "log(weight) ~ Time + I(Time^2) | Chick", model="two_stage", global_="~ Diet")
wb.register("mixed", "log(weight) ~ Time * Diet + I(Time^2) + (Time + I(Time^2) | Chick)")

# %% [markdown]
# ## Pooling overstates the evidence
#
# Each model gives a rate of growth on day 10. The estimates are alike, but the pooled model counts every weighing
# as a new chick. The other two have the degrees of freedom of the chicks.

# %%
for name in ("pooled", "two-stage", "mixed"):
    print(name, fb.emtrends(wb[name], "Diet", var="Time", at={"Time": 10}), sep="\n")

# %% [markdown]
# ## What the mixed model adds
#
# It says how much the chicks differ, and predicts each one's effects. Those are shrunk towards 0, the more so the fewer
# rows a chick has.

# %%
print(fb.summary(wb["mixed"]))
fb.plot(fb.ranef(wb["mixed"])).save("chicks.png")
fb.plot(wb["two-stage"], groups=["1", "21", "35", "48"]).save("stages.png")

# %% [markdown]
# ## One scorecard, and two questions
#
# Which predicts best depends on what is predicted. For another weighing of a chick that we know, a model must remember
# the chick.

# %%
print(wb.compare())
print(wb.cross_validate())

# %% [markdown]
# For a new chick, only the diet is known. Separate fits then have nothing to say, and the other three are close.

# %%
print(wb.cross_validate(groups="Chick"))

# %% [markdown]
# The mixed model does well on both, and its tests are valid, so it is the usual choice. Two stages suit long sweeps of
# each unit, where the curve is not linear in its parameters or its features matter in themselves.
