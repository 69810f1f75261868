import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

FORMULA = "cbind(Ozone, sun = log(Solar.R)) ~ Wind + factor(Month) + I(2 * Wind) + offset(Day / 10)"


def test_several_responses_agree_with_r(r):
    air = fb.data("airquality")
    fit, m = fb.lm(FORMULA, air, weights="Temp"), f"m <- lm({FORMULA}, airquality, weights = Temp)"
    assert_close(fb.coef(fit), r(f"{m}; coef(m)"))
    assert_close(fb.fitted(fit).head(6), r(f"{m}; head(fitted(m))"))
    assert_close(fb.residuals(fit).head(6), r(f"{m}; head(resid(m))"))
    assert_close(fb.predict(fit, air.head(6)), r(f"{m}; predict(m, head(airquality))"))
    assert_close(fb.coef(fb.summary(fit))["sun"], r(f"{m}; coef(summary(m))[[2]]"))
    assert (fit.nobs, fit["Ozone"].nobs, fit.df_residual) == (111, 111, 105)


def test_the_summary_prints_as_in_r(r, cars):
    lines = r("printed(summary(lm(cbind(mpg, hp) ~ wt, mtcars)))")
    assert_prints(
        fb.summary(fb.lm("cbind(mpg, hp) ~ wt", cars)), [x for x in lines if not x.startswith(("Call:", "lm("))]
    )


def test_each_response_is_a_fit_of_its_own():
    air = fb.data("airquality").set_axis([7] * 153)
    fit = fb.lm("cbind(log(Ozone), sqrt(Solar.R)) ~ Wind", air, na_action="exclude")
    alone = fb.lm("log(Ozone) ~ Wind", air.dropna())
    first = fit["log(Ozone)"]
    assert (list(fit), first.formula) == (["log(Ozone)", "sqrt(Solar.R)"], alone.formula)
    assert_close(fb.anova(first), fb.anova(alone))
    assert_close(fb.coef(first.on(first.design.source.take(first.design.frame("a test").rows))), fb.coef(alone))
    assert_close(fb.predict(first, type="original").dropna(), np.exp(fb.fitted(alone)))
    assert fb.residuals(fit).shape == (153, 2)
    assert list(fb.predict(fit, air, interval="confidence")["log(Ozone)"]) == ["fit", "lwr", "upr"]
    assert fb.coef(fb.update(fit, ". ~ . + Temp")).shape == (3, 2)


def test_a_matrix_may_stand_on_either_side(cars):
    env = {"Y": cars[["mpg", "hp"]].to_numpy()}
    assert_close(
        fb.coef(fb.lm("Y ~ cbind(wt, am)", cars, env=env)).to_numpy(), fb.coef(fb.lm("cbind(mpg, hp) ~ wt + am", cars))
    )
    assert fb.coef(fb.lm("cbind(mpg, mpg, hp) ~ .", cars)).shape == (10, 3)


def test_refusals(cars):
    with pytest.raises(fb.FormulaBenchError, match="Did you mean 'mpg'"):
        fb.lm("cbind(mpg, hp) ~ wt", cars)["mgp"]
    with pytest.raises(fb.FormulaBenchError, match="different responses"):
        fb.AIC(fb.lm("cbind(mpg, hp) ~ wt", cars))
    with pytest.raises(fb.FormulaBenchError, match="2 columns"):
        fb.ridge("cbind(mpg, hp) ~ wt", cars)
