import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

RISE = 3.841458820694124  # the 95% point of chi-squared


def test_intervals_agree_with_r(r, case):
    fit = case.fit()
    interpolated = 1e-8 if case.kind == "lm" else 1e-3
    assert_close(fb.confint(fit, level=0.9), r(f"{case.r}; confint(m, level = 0.9)"), interpolated)
    wald = "confint" if case.kind == "lm" else "confint.default"
    assert_close(fb.confint(fit, method="wald"), r(f"{case.r}; {wald}(m)"), case.tolerance)


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("am ~ hp", "binomial"),
        ("am ~ hp", "binomial(cloglog)"),
        ("vs ~ drat", "binomial(cauchit)"),
        ("am ~ drat", "binomial(cauchit)"),  # whole steps would swing about a limit
        ("vs ~ factor(cyl)", "binomial"),
        ("carb ~ hp + I(2 * hp)", "poisson(identity)"),
        ("mpg ~ hp", "Gamma"),
        ("I(mpg / 1e9) ~ hp", "inverse.gaussian(log)"),
    ],
)
def test_refitting_at_a_profile_limit_raises_the_deviance_by_the_critical_value(cars, formula, family):
    fit = fb.glm(f"{formula} + wt", cars, family)
    for limit in fb.confint(fit, "wt").loc["wt"]:
        held = fb.glm(formula, cars, family, offset=limit * cars.wt, epsilon=1e-12, maxit=200)
        assert_close((held.deviance - fit.deviance) / fb.sigma(fit) ** 2, RISE, 1e-5)


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_a_separated_coefficient_has_one_finite_limit(cars):
    fit = fb.glm("vs ~ I(cyl == 8) + drat", cars, "binomial")
    table = fb.confint(fit)
    lower, upper = table.iloc[1]
    assert lower == -np.inf
    assert_close(
        fb.glm("vs ~ drat", cars, "binomial", offset=upper * (cars.cyl == 8)).deviance - fit.deviance, RISE, 1e-5
    )
    assert "no bound" in str(table)


def test_a_robust_interval_agrees_with_r(r, cars):
    theirs = r("lmtest::coefci(lm(mpg ~ wt, mtcars), vcov. = sandwich::vcovHC)")
    assert_close(fb.confint(fb.lm("mpg ~ wt", cars), vcov=fb.vcovHC), theirs)


@pytest.mark.parametrize(
    "hypothesis",
    [["(Intercept) = 30"], ["2 wt = 3*I(hp/100) - 1", "factor(cyl)6"], ["wt:factor(cyl)6 - wt:factor(cyl)8 = 0.5"]],
)
@pytest.mark.parametrize("kind", ["lm", "glm"])
def test_hypotheses_agree_with_r(r, cars, kind, hypothesis):
    formula = "mpg ~ wt * factor(cyl) + I(hp/100)"
    fit, m = getattr(fb, kind)(formula, cars), f"m <- {kind}({formula}, data = mtcars); h <- c({str(hypothesis)[1:-1]})"
    for ours, theirs in [({}, ""), ({"test": "F", "vcov": fb.vcovHC}, ", test = 'F', vcov. = sandwich::vcovHC")]:
        table = fb.linearHypothesis(fit, hypothesis, **ours)
        assert_close(table, r(f"{m}; car::linearHypothesis(m, h{theirs})"))
        lines = r(f"{m}; printed(car::linearHypothesis(m, h{theirs}))")
        assert_prints(table, lines[lines.index("Model 1: restricted model") :])


def test_hypotheses_take_any_coefficient_name_or_a_matrix(cars):
    cars = cars.assign(**{"a-b=c": cars.hp, "band": np.where(cars.am, "1-2, x", "0"), "e1": cars.qsec})
    fit = fb.lm("mpg ~ `a-b=c` + band + poly(wt, 2) + e1 + cut(drat, 2) + ordered(gear)", cars)
    for place, (name, t) in enumerate(fb.summary(fit).coefficients["t value"].items()):
        assert_close(fb.linearHypothesis(fit, f"1e1 * {name} = 0").statistic, t**2)
        assert_close(fb.linearHypothesis(fit, np.eye(fit.rank)[place]).statistic, t**2)
    by_matrix = fb.linearHypothesis(fit, np.eye(fit.rank)[3:5], [1, 2])
    assert by_matrix.p_value == fb.linearHypothesis(fit, "poly(wt,2)1 = 1, poly(wt, 2)2 = 2").p_value


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fb.confint(fit, 0.9), "level=0.9"),
        (lambda fit: fb.confint(fit, level=95), "between 0 and 1"),
        (lambda fit: fb.confint(fit, "wtt"), "Did you mean 'wt'"),
        (lambda fit: fb.linearHypothesis(fit, "wtt = 0"), "Did you mean 'wt'"),
        (lambda fit: fb.linearHypothesis(fit, "wt * hp = 0"), "cannot be read"),
        (lambda fit: fb.linearHypothesis(fit, "wt / 0 = 1"), "cannot be read"),
        (lambda fit: fb.linearHypothesis(fit, ""), "cannot be read"),
        (lambda fit: fb.linearHypothesis(fit, None), "cannot be read"),
        (lambda fit: fb.linearHypothesis(fit, [1, 0]), "4 columns"),
        (lambda fit: fb.linearHypothesis(fit, ["wt", "hp", "wt + hp"]), "singular"),
        (lambda fit: fb.linearHypothesis(fit, "I(2 * wt) = 0"), "aliased"),
        (lambda fit: fb.linearHypothesis(fit, ["wt", "hp"], vcov=fb.vcovCL(fit, "am")), "singular"),
    ],
)
def test_bad_input_is_named(cars, ask, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        ask(fb.lm("mpg ~ wt + hp + I(2 * wt)", cars))
