import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.search.problems import problem


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("lm(mpg ~ cyl * wt + hp, m", lambda m: fb.lm("mpg ~ cyl * wt + hp", m)),
        ("glm(am ~ hp + mpg, binomial, m", lambda m: fb.glm("am ~ hp + mpg", m, "binomial")),
    ],
)
def test_averages_are_those_of_mumin(r, cars, theirs, ours):
    setup = "library(MuMIn); m <- mtcars; m$cyl <- factor(m$cyl)"
    fitted = f"a <- model.avg(dredge({theirs}, na.action = na.fail)), fit = TRUE); s <- summary(a)"
    parts = (
        's$coefmat.full, s$coefmat.subset, confint(a, level = 0.9), c(sw(a)), predict(a, m[1:3, ], type = "response")'
    )
    full, conditional, limits, importance, means, link = r(
        f"{setup}; {fitted}; list({parts}, predict(a, m[1:3, ], se.fit = TRUE))"
    )
    data = cars.astype({"cyl": "category"})
    average = fb.model_avg(fb.dredge(ours(data)))
    for table, answer in [(average.full, full), (average.conditional, conditional)]:
        assert_close(table.loc[full.index], answer.iloc[:, :4])
        assert np.allclose(table.loc[full.index, "Pr(>|z|)"], answer["Pr(>|z|)"], 0, 1e-7)  # R rounds to 7 decimals
    assert_close(fb.coef(average)[full.index], conditional["Estimate"])
    assert_close(fb.confint(average, list(limits.index), 0.9), limits)
    assert_close(average.importance["Sum of weights"], importance, 1e-7)
    assert_close(fb.predict(average, data[:3], type="response").to_numpy(), means)
    assert_close(fb.fitted(average)[:3].to_numpy(), means)
    assert_close(fb.predict(average, data[:3], se_fit=True).to_numpy().T, [link["fit"], link["se.fit"]])


@pytest.mark.parametrize(("seed", "family"), [*((seed, None) for seed in range(8)), (3, "poisson"), (4, "poisson")])
def test_a_table_and_its_fits_give_the_same_average(seed, family):
    case = problem(seed, family)
    table = fb.dredge(case.full, by="BIC")[:6]
    fits = [case.fit(formula.partition("~")[2]) for formula in table["formula"]]
    weights = table["weight"].to_numpy() / table["weight"].sum()
    quick, slow = fb.model_avg(table), fb.model_avg(fits, by="BIC")
    assert_close(np.sort(quick.conditional["Std. Error"]), np.sort(slow.conditional["Std. Error"]))
    for average in (quick, slow):
        for kind in ("link", "response"):
            assert_close(average.predict(type=kind), weights @ [fit.predict(type=kind) for fit in fits])


def test_the_order_of_an_interaction_does_not_split_it(cars):
    average = fb.model_avg(fb.lm("mpg ~ wt * hp", cars), fb.lm("mpg ~ hp * wt + qsec", cars))
    assert list(fb.coef(average).index) == ["(Intercept)", "wt", "hp", "qsec", "wt:hp"]
    assert average.importance.loc["wt:hp", "Models"] == 2
    assert "(conditional average)" in str(fb.summary(average))


def test_subsets_are_averaged_by_aicc(cars):
    table = fb.regsubsets("mpg ~ wt + hp + qsec", cars)
    assert_close(fb.model_avg(table).full, fb.model_avg(fb.get_models(table)).full.loc[fb.model_avg(table).full.index])


def test_refusals(cars):
    logit = fb.glm("am ~ wt", cars, "binomial")
    for models, words in [
        ([logit, fb.glm("am ~ hp", cars, 'binomial(link="probit")')], "another link"),
        ([fb.lm("mpg ~ wt", cars), fb.lm("mpg ~ wt", cars[1:])], "different rows"),
        ([fb.glm("carb ~ wt", cars, "quasipoisson")], "no AICc"),
        ([fb.lm("mpg ~ wt", cars[:4])], "too few rows"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=words):
            fb.model_avg(models)
    with pytest.raises(fb.FormulaBenchError, match='type="link"'):
        fb.model_avg(logit).predict(type="response", se_fit=True)
