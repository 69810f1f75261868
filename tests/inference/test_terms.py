import pytest
import statsmodels.api as sm

import formulabench as fb
from tests.checks import assert_close, assert_prints

SCOPES = {
    "mtcars": "~ .^2 + disp",
    "airquality": "~ . + Wind * Day",
    "esoph": "~ . + agegp",
    "warpbreaks": "~ . + I(1:54)",
}


def test_single_terms_agree_with_r(r, case):
    fit, scope = case.fit(), SCOPES[case.data]
    for test in ["F", "Chisq", "Rao"][: 2 + (case.kind != "lm")]:
        assert_close(fb.drop1(fit, test=test), r(f"{case.r}; drop1(m, test = '{test}')"), 100 * case.tolerance)
        if test == "Rao" and "offset" in case.formula:
            continue  # see the next test
        theirs = r(f"{case.r}; add1(m, {scope}, test = '{test}')")
        assert_close(fb.add1(fit, scope, test=test), theirs, 100 * case.tolerance)


def test_the_score_for_an_added_term_is_that_of_anova_where_r_mishandles_an_offset(r, cars):
    m = "m <- glm(carb ~ wt + offset(log(gear)), poisson, mtcars)"
    ours = fb.add1(fb.glm("carb ~ wt + offset(log(gear))", cars, "poisson"), "hp", test="Rao")
    assert_close(ours.loc["hp", "Rao score"], r(f"{m}; anova(m, update(m, ~ . + hp), test = 'Rao')$Rao[2]"), 1e-6)


@pytest.mark.parametrize("kind", ["lm", "glm"])
def test_scope_scale_and_penalty_print_as_in_r(r, cars, kind):
    fit, m = getattr(fb, kind)("mpg ~ wt * hp", cars), f"m <- {kind}(mpg ~ wt * hp, data = mtcars)"
    assert_prints(
        fb.drop1(fit, "~ .", scale=5, test="Chisq"), r(f"{m}; printed(drop1(m, ~ ., scale = 5, test = 'Chisq'))")
    )
    assert_prints(fb.drop1(fit, ["wt"], k=3), r(f"{m}; printed(drop1(m, 'wt', k = 3))"))
    assert_prints(fb.add1(fit, ["qsec", "wt:qsec"]), r(f"{m}; printed(add1(m, c('qsec', 'wt:qsec')))"))


@pytest.mark.parametrize("kind", ["lm", "glm"])
def test_an_added_variable_with_gaps_puts_every_model_on_the_same_rows(kind):
    air, fitter = fb.data("airquality"), getattr(fb, kind)
    table = fb.add1(fitter("Temp ~ Wind", air), "~ . + Ozone + Day", test="F")
    assert_close(table, fb.add1(fitter("Temp ~ Wind", air.dropna(subset="Ozone")), "~ . + Ozone + Day", test="F"))
    assert "116 of its 153 rows" in str(table)


def test_each_added_term_is_coded_as_in_its_own_model(cars):
    fit = fb.lm("mpg ~ 0 + wt", cars)
    table = fb.add1(fit, ["factor(cyl)", "factor(gear)", "hp", "hp:factor(am)"])
    assert_close(table["RSS"].iloc[1:], [fb.update(fit, f"~ . + {term}").deviance for term in table.index[1:]])


def test_terms_are_judged_at_the_box_cox_power_of_the_fit(cars):
    fit = fb.lm("mpg ~ wt", cars, box_cox="auto")
    assert_close(fb.add1(fit, "hp")["RSS"], [fit.deviance, fb.lm("mpg ~ wt + hp", cars, box_cox=fit.box_cox).deviance])


def test_a_model_without_terms_has_nothing_to_drop(cars):
    for fit in (fb.lm("mpg ~ 1", cars), fb.glm("am ~ 1", cars, "binomial")):
        assert list(fb.drop1(fit, test="F").index) == ["<none>"]
    assert list(fb.Anova(fb.lm("mpg ~ 1", cars)).index) == ["(Intercept)", "Residuals"]


def test_partial_tests_agree_with_r(r, case):
    fit = case.fit()
    aliased = fit.coefficients.hasnans
    for type in [2] if aliased else [2, 3]:
        for test in ["F"] if case.kind == "lm" else ["LR", "Wald", "F"]:
            option = "" if case.kind == "lm" else f", test.statistic = '{test}'"
            theirs = r(f"{case.r}; car::Anova(m, type = {type}{option})")
            assert_close(fb.Anova(fit, type, test_statistic=test), theirs, 100 * case.tolerance)
        if case.kind == "lm" and not aliased:
            theirs = r(f"{case.r}; car::Anova(m, type = {type}, vcov. = sandwich::vcovHC(m))")
            assert_close(fb.Anova(fit, type, vcov=fb.vcovHC), theirs)
    assert_prints(fb.Anova(fit), r(f"{case.r}; printed(car::Anova(m))"))


def test_type_three_says_when_its_tests_are_at_a_reference_level():
    fit = fb.lm("breaks ~ wool * tension", fb.data("warpbreaks"))
    assert "reference level of wool, tension" in fb.Anova(fit, 3).notes[0]
    assert not fb.Anova(fb.update(fit, contrasts={"wool": "contr.sum", "tension": "contr.poly"}), 3).notes


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fb.drop1(fit, "~ hp"), "Unknown term 'hp'"),
        (lambda fit: fb.drop1(fit, test="Rao"), "Unknown test"),
        (lambda fit: fb.drop1(fit, scale=-1), "scale"),
        (lambda fit: fb.add1(fit, "~ wt"), "no term that the model lacks"),
        (lambda fit: fb.add1(fit, "~ . + hpp"), "Did you mean 'hp'"),
        (lambda fit: fb.add1(fit, 3), "scope"),
        (lambda fit: fb.Anova(fit, 1), "use anova"),
        (lambda fit: fb.Anova(fb.update(fit, "~ . + I(2 * wt)"), 3), "aliased"),
    ],
)
def test_bad_input_is_named(cars, ask, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        ask(fb.lm("mpg ~ wt", cars))


def test_a_likelihood_ratio_is_not_divided_by_a_scale(cars):
    fit = fb.fit_model("mpg ~ wt + hp", cars, sm.OLS)
    with pytest.raises(fb.FormulaBenchError, match="scale= does not apply"):
        fb.drop1(fit, test="Chisq", scale=5)
    with pytest.raises(fb.FormulaBenchError, match="scale= does not apply"):
        fb.add1(fit, "~ . + qsec", scale=5)
