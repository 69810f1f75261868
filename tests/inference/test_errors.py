"""One `vcov=` and one `cluster=` everywhere, and the tests that go with them."""

import numpy as np
import pytest
import statsmodels.api as sm

import formulabench as fb
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


@pytest.mark.parametrize(
    "errors", [{"vcov": "HC1"}, {"cluster": "carb"}, {"vcov": "HC2", "cluster": "~ carb"}, {"vcov": "NeweyWest"}]
)
@pytest.mark.parametrize("family", [None, "quasipoisson"])
def test_every_function_has_the_same_errors(cars, errors, family):
    fit = fb.fit_model("hp ~ wt + am", cars, family=family)
    _, error, ratio, p = fb.summary(fit, **errors).coefficients.loc["wt"]
    assert error != pytest.approx(fit.standard_errors[1])
    table = fb.model_table({"m": fit}, statistic=["std_error", "p_value", "conf_int"], **errors)["m"]["wt"]
    tidy, limits = fb.tidy(fit, conf_int=True, **errors).iloc[1], fb.confint(fit, "wt", **errors).iloc[0]
    bars = fb.multiplot(fit, plot=False, **errors).iloc[1]
    same_error = [table["std_error"], tidy["std.error"], bars.inner_high - bars.estimate]
    same_error += [fb.deltaMethod(fit, "wt", **errors)["SE"].item(), fb.emtrends(fit, "1", "wt", **errors)["SE"].item()]
    same_error += [
        fb.avg_slopes(fit, "wt", type="link", **errors)["std.error"].item(),
        fb.coeftest(fit, **errors).iloc[1, 1],
    ]
    assert_close(same_error, [error] * 7, 1e-6)
    same_p = [
        table["p_value"],
        tidy["p.value"],
        fb.Anova(fit, **errors).iloc[0, -1],
        fb.linearHypothesis(fit, "wt", **errors).p_value,
    ]
    assert_close(same_p, [p] * 4)
    assert_close([table["conf_low"], tidy["conf.low"]], [limits.iloc[0]] * 2)
    at_zero = fb.predict(fit, {"wt": [0], "am": [0]}, se_fit=True, **errors)["se_fit"].item()
    assert at_zero == pytest.approx(fb.summary(fit, **errors).coefficients.iloc[0, 1])
    assert fb.waldtest(fit, "wt", **errors).statistic == pytest.approx(ratio**2)


def test_few_clusters_have_few_degrees_of_freedom_and_a_robust_f(r, cars):
    fit, theirs = fb.lm("mpg ~ wt + hp", cars), "m <- lm(mpg ~ wt + hp, mtcars); v <- sandwich::vcovCL(m, ~ carb); "
    summary = fb.summary(fit, cluster="carb")
    assert_close(summary.coefficients, r(f"{theirs}unclass(lmtest::coeftest(m, v, df=5))[, 1:4]"))
    assert_close(summary.fstatistic.to_numpy(), [r(f"{theirs}lmtest::waldtest(m, vcov=v)$F[2]").item(), 2, 5])
    assert summary.sigma == fb.sigma(fit) and "clustered by carb (6 clusters)" in str(summary)
    assert_close(tests := fb.coeftest(fit, cluster="carb"), r(f"{theirs}unclass(lmtest::coeftest(m, v))[, 1:4]"))
    assert "6 clusters" in str(tests) and "df=5" in str(tests)
    table = fb.model_table({"plain": fit, "robust": fit}, cluster={"robust": "carb"}, foot="F")
    assert_close(table.loc[("F", "")].to_numpy(), [fit.overall_f()[0], summary.fstatistic["value"]])


def test_a_negative_variance_is_named_and_mended(r, cars):
    fit = fb.lm("mpg ~ qsec + factor(gear) + factor(cyl)", cars)
    assert "negative" in str(fb.summary(fit, cluster="gear + am")) and "fix=True" in str(
        fb.model_table(fit, cluster="gear + am")
    )
    expected = r("sandwich::vcovCL(lm(mpg ~ qsec + factor(gear) + factor(cyl), mtcars), ~ gear + am, fix=TRUE)")
    assert_close(fb.vcovCL(fit, "gear + am", fix=True), expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, ""),
        ({"prewhite": False}, ", prewhite=FALSE"),
        ({"lag": 3, "adjust": True, "order_by": "Wind"}, ", lag=3, adjust=TRUE, order.by=d$Wind"),
    ],
)
def test_newey_west(r, ours, theirs):
    for family in ("gaussian", "poisson"):
        fit = fb.glm("Temp ~ Wind + Day", fb.data("airquality"), family)
        assert_close(
            fb.NeweyWest(fit, **ours),
            r(f"d <- airquality; sandwich::NeweyWest(glm(Temp ~ Wind + Day, {family}, d){theirs})"),
            1e-6,
        )


def test_a_sandwich_for_any_likelihood():
    data = fb.data("infert")
    x, fit = fb.model_matrix("~ age", data), fb.fit_model("factor(induced) ~ age", data, sm.MNLogit)
    assert_close(
        fb.vcovHC(fit, "HC0").to_numpy(),
        np.asarray(sm.MNLogit(data.induced, x).fit(disp=0, cov_type="HC0").cov_params()),
        1e-5,
    )
    with pytest.raises(fb.FormulaBenchError, match="HC1"):
        fb.vcovHC(fit)
    with pytest.raises(fb.FormulaBenchError, match="own errors"):
        fb.vcovHC(fb.fit_model("age ~ parity", data, sm.OLS, cov_type="HC1"), "HC1")


def test_wald_and_likelihood_ratio_tests(r, cars):
    small, large = (fb.glm(f"carb ~ {x}", cars, "poisson") for x in ("wt", "wt + factor(gear)"))
    theirs = "a <- glm(carb ~ wt, poisson, mtcars); b <- update(a, ~ . + factor(gear)); as.data.frame(lmtest::"
    assert_close(fb.waldtest(small, large, test="Chisq"), r(f"{theirs}waldtest(a, b, test='Chisq'))"), 1e-6)
    assert_close(fb.waldtest(large), r(f"{theirs}waldtest(b, test='F'))"), 1e-6)
    assert_close(fb.lrtest(large, "factor(gear)"), r(f"{theirs}lrtest(b, a))"))
    for test in (fb.waldtest, fb.lrtest):
        with pytest.raises(fb.FormulaBenchError, match="not"):
            test(large, fb.glm("carb ~ hp", cars, "poisson"))
    counts = [
        fb.fit_model("breaks ~ wool", fb.data("warpbreaks"), **each)
        for each in ({"family": "poisson"}, {"model": "glm_nb"})
    ]
    assert "boundary" in str(fb.lrtest(*counts))


def test_the_delta_method(r, cars):
    fit = fb.glm("am ~ wt * vs", cars, "binomial")
    for text in ("-(Intercept) / wt", "exp(wt + `wt:vs`)"):
        expected = r(f"unlist(car::deltaMethod(glm(am ~ wt * vs, binomial, mtcars), '{text}'))")
        assert_close(fb.deltaMethod(fit, text).to_numpy()[0], np.asarray(expected), 1e-5)
    with pytest.raises(fb.FormulaBenchError, match="coefficient 'weight'"):
        fb.deltaMethod(fit, "exp(weight)")
