import warnings

import numpy as np
import pytest
import statsmodels.api as sm

import formulabench as fb
from tests.checks import assert_close


def test_separation_gives_the_numbers_of_r_and_names_the_levels(r, cars):
    fit = fb.glm("am ~ factor(gear)", cars, "binomial")
    assert_close(fb.coef(fit), r("coef(glm(am ~ factor(gear), binomial, mtcars))"), 1e-6)
    text = " ".join(str(fb.summary(fit)).split())
    assert "am is never a success for factor(gear) = 3. am is always a success for factor(gear) = 5." in text
    assert fb.glm("am ~ wt + hp", cars, "binomial").unidentified == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (sm.families.Poisson(), "poisson"),
        (sm.families.Gamma(sm.families.links.Log()), fb.Gamma("log")),
        (sm.families.InverseGaussian(), fb.inverse_gaussian),
        (sm.families.NegativeBinomial(alpha=0.25), "negative.binomial(4)"),
        (sm.families.Tweedie(var_power=1.5), "tweedie(var.power = 1.5, link.power = 0)"),
    ],
)
def test_statsmodels_families_mean_the_same(cars, theirs, ours):
    assert fb.glm("carb ~ wt", cars, theirs).family == fb.glm("carb ~ wt", cars, ours).family


def test_tweedie_agrees_with_statmod(r, cars):
    fit = fb.glm("I(carb - 1) ~ wt", cars, sm.families.Tweedie(var_power=1.5))
    assert_close(
        fb.summary(fit).coefficients, r("coef(summary(glm(I(carb - 1) ~ wt, statmod::tweedie(1.5, 0), mtcars)))"), 1e-6
    )


def test_a_link_that_only_statsmodels_has(cars):
    mirrored = fb.glm("I(1 - vs) ~ mpg", cars, 'binomial("cloglog")')
    assert_close(
        -fb.coef(fb.glm("vs ~ mpg", cars, sm.families.Binomial(sm.families.links.LogLog()))), fb.coef(mirrored), 1e-6
    )


def test_start_and_control_follow_r(r, cars):
    fit = fb.glm("carb ~ hp", cars, "poisson", start=[0.5, 0], epsilon=1e-3)
    expected = r("m <- glm(carb ~ hp, poisson, mtcars, start = c(0.5, 0), epsilon = 1e-3); unname(c(coef(m), m$iter))")
    assert_close([*fb.coef(fit), fit.iter], expected)


def test_where_r_finds_no_start_we_reach_the_maximum(r, cars):
    fit = fb.glm("I(carb - 1) ~ hp", cars, 'gaussian("log")', epsilon=1e-14, maxit=100)
    expected = r("coef(glm(I(carb - 1) ~ hp, gaussian('log'), mtcars, start = c(0, 0), epsilon = 1e-14, maxit = 100))")
    assert_close(fb.coef(fit), expected, 1e-6)


def test_an_iteration_that_would_run_away_goes_downhill():
    fit = fb.glm("y ~ 1", {"y": [1, 1, 1, 0]}, "binomial", start=[-1.81])  # R ends near 1e15, and calls it converged
    assert_close(fb.coef(fit), [np.log(3)])


def test_counts_without_overdispersion_have_an_infinite_theta(cars):
    fit = fb.glm_nb("gear ~ wt", cars)
    assert_close(fb.coef(fit), fb.coef(fb.glm("gear ~ wt", cars, "poisson")), 1e-6)
    assert "Theta is infinite" in str(fb.summary(fit))


def test_predictions_that_rest_on_an_aliased_coefficient_warn(cars):
    fit = fb.lm("mpg ~ factor(cyl) * factor(gear)", cars)
    assert np.isfinite(fb.predict(fit, cars)).all()
    with pytest.warns(fb.FormulaBenchWarning, match="1 of the predictions"):
        fb.predict(fit, {"cyl": [8, 8], "gear": [3, 4]})


def test_update_changes_formula_data_and_options(cars):
    fit = fb.glm("carb ~ wt + factor(am)", cars, "poisson", weights="gear", contrasts={"factor(am)": "contr.sum"})
    changed = fb.update(fit, ". ~ . - factor(am) + hp", cars.head(20), family="Gamma", weights=None)
    assert_close(fb.coef(changed), fb.coef(fb.glm("carb ~ wt + hp", cars.head(20), "Gamma")))


def test_a_large_offset_does_not_lead_the_iteration_astray(cars):
    full = fb.glm("am ~ cyl + wt", cars, "binomial(probit)")
    with warnings.catch_warnings(action="ignore", category=fb.FormulaBenchWarning):
        held = fb.glm("am ~ cyl", cars, "binomial(probit)", offset=fb.confint(full).loc["wt"].iloc[0] * cars.wt)
    assert_close(held.deviance - full.deviance, 3.841459, 1e-4)


def test_summary_takes_a_known_dispersion(r, cars):
    expected = r("coef(summary(glm(carb ~ wt, quasipoisson, mtcars), dispersion = 2))")
    assert_close(fb.summary(fb.glm("carb ~ wt", cars, "quasipoisson"), dispersion=2).coefficients, expected, 1e-6)
