import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

SMALL, LARGE = "carb ~ wt", "carb ~ wt + hp + factor(cyl)"


@pytest.mark.parametrize("family", [None, "poisson", "quasipoisson", "Gamma"])
@pytest.mark.parametrize("test", ["F", "Chisq", "Cp"])
def test_anova_between_models_is_that_of_r(r, cars, family, test):
    formulas = (SMALL, LARGE, "carb ~ hp")
    fits = [fb.glm(f, cars, family) if family else fb.lm(f, cars) for f in formulas]
    calls = ", ".join(f"glm({f}, {family}, mtcars)" if family else f"lm({f}, mtcars)" for f in formulas)
    assert_close(fb.anova(*fits, test=test), r(f"anova({calls}, test = '{test}')"), 1e-6)
    assert_prints(fb.anova(*fits, test=test), r(f"printed(anova({calls}, test = '{test}'))"))


def test_score_tests_between_models_are_those_of_r(r, cars):
    fits = [fb.glm(f, cars, "poisson") for f in (SMALL, LARGE, SMALL)]
    expected = r(f"a <- glm({SMALL}, poisson, mtcars); anova(a, update(a, {LARGE}), a, test = 'Rao')")
    assert_close(fb.anova(*fits, test="Rao"), expected, 1e-6)


def test_models_with_their_own_thetas_compare_by_likelihood(r):
    fits = [fb.glm_nb(f, fb.data("warpbreaks")) for f in ("breaks ~ wool", "breaks ~ wool * tension")]
    expected = r("a <- MASS::glm.nb(breaks ~ wool, warpbreaks); unlist(anova(a, update(a, ~ . * tension))[2, 7:8])")
    assert_close(fb.anova(*fits).iloc[1][["LR stat.", "Pr(Chi)"]], expected, 1e-5)
    assert_close(fb.drop_in_deviance(*fits).iloc[1][["Drop", "Pr(>Chi)"]], expected.to_numpy(), 1e-5)


@pytest.mark.parametrize("loose", [False, True])
@pytest.mark.parametrize(
    ("small", "large", "expected"),
    [
        ("wt", "poly(wt, 2)", True),
        ("I(wt + hp)", "hp + wt", True),
        ("cyl", "0 + factor(cyl)", True),
        ("offset(wt) + hp", "wt + hp", True),
        ("offset(qsec) + hp", "wt + hp", False),
        ("log(wt)", "poly(wt, 2)", False),
        ("wt", "0 + wt + hp + qsec", False),
    ],
)
def test_nesting_is_judged_by_column_space(cars, small, large, expected, loose):
    wb = fb.Workbench(cars)
    wb.register({"small": f"mpg ~ {small}", "large": f"mpg ~ {large}"})
    models = (fb.lm(f"mpg ~ {small}", cars), fb.lm(f"mpg ~ {large}", cars.iloc[::-1])) if loose else (wb,)
    step = fb.drop_in_deviance(*models).iloc[1]
    assert (step["Nested"], np.isnan(step["Pr(>F)"])) == (expected, not expected)
    assert ("Not nested" in str(fb.anova(*models))) != expected


def test_the_rule_asks_two_for_each_coefficient(cars):
    wb = fb.Workbench(cars)
    wb.register(
        {"a": "carb ~ 1", "b": "carb ~ hp", "c": "carb ~ hp + cut(qsec, 3)", "d": "carb ~ hp"}, family="poisson"
    )
    table = wb.drop_in_deviance()
    assert list(table["Needed"][1:]) == [2, 4, -4]
    assert list(table["Preferred"][1:]) == ["b", "b", "d"]


def test_a_workbench_refits_on_shared_rows_and_says_so():
    air = fb.data("airquality")
    wb = fb.Workbench(air)
    wb.register({"a": "Temp ~ Ozone", "b": "Temp ~ Solar.R"})
    assert_close(wb.BIC(), fb.BIC({name: fb.lm(wb[name].formula, air.dropna()) for name in wb}))
    assert "Refitted on the 111 rows" in str(wb.BIC())
    assert (wb["a"].nobs, wb["b"].nobs) == (116, 146)


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({"formula": "log(carb) ~ wt"}, {}, "different responses"),
        ({"subset": "am == 1"}, {}, "rows"),
        ({"weights": "am"}, {"weights": "1 - am"}, "rows"),
        ({"family": "poisson"}, {"family": "Gamma"}, "different kinds"),
        ({"family": "poisson"}, {"family": "poisson", "weights": "gear"}, "different weights"),
        ({"weights": "gear"}, {"family": "Gamma", "weights": "gear"}, "read their weights differently"),
    ],
)
def test_invalid_rankings_are_refused(cars, one, other, words):
    wb = fb.Workbench(cars)
    for name, options in {"one": one, "other": other}.items():
        wb.register(name, **{"formula": SMALL, **options})
    for models in (wb, dict(wb)):
        with pytest.raises(fb.FormulaBenchError, match=words):
            fb.AIC(models)


@pytest.mark.parametrize(
    "other", [{"family": 'poisson("sqrt")'}, {"family": "quasipoisson"}, {"model": "glm_nb", "link": "sqrt"}]
)
def test_anova_needs_one_family_and_link(cars, other):
    wb = fb.Workbench(cars)
    wb.register("one", "hp ~ wt", family="poisson")
    wb.register("other", "hp ~ wt + qsec", **other)
    with pytest.raises(fb.FormulaBenchError, match="one family and link"):
        wb.anova()


def test_valid_rankings_are_allowed(cars):
    assert len(fb.AIC(fb.lm(SMALL, cars), fb.lm(SMALL, cars, weights="gear"), fb.glm(SMALL, cars, "Gamma"))) == 3
    counts = fb.glm("cbind(carb, 9 - carb) ~ wt", cars, "binomial")
    shares = fb.glm("carb/9 ~ wt", cars, "binomial", weights="9")
    assert_close(fb.AIC(counts, shares)["AIC"], [counts.aic] * 2)


def test_a_fit_that_did_not_converge_warns_and_is_marked(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "am ~ wt", "b": "am ~ wt + hp"}, family="binomial", maxit=2)
    with pytest.warns(fb.FormulaBenchWarning, match="did not converge"):
        shown = [wb.anova(), wb.AIC(), wb.drop_in_deviance(), fb.anova(wb["b"]), fb.summary(wb["b"]), wb["b"]]
    assert all("did not converge" in str(each) for each in shown)


def test_a_term_that_looks_across_rows_is_not_judged_on_other_rows(cars):
    wb = fb.Workbench(cars.head(24), validation=cars.tail(8))
    wb.register("ranks", "mpg ~ rank(wt)")
    for judge in (wb.cross_validate, wb.compare):
        with pytest.raises(fb.FormulaBenchError, match="looks across the rows"):
            judge()
