import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

LINEAR = [
    ("mpg ~ wt * hp + factor(cyl)", "mtcars", {}),
    ("mpg ~ wt + offset(0.01 * hp)", "mtcars", {"weights": "carb"}),
    ("mpg ~ 0 + factor(gear) + wt:factor(am)", "mtcars", {"subset": "hp > 70"}),
    ("mpg ~ factor(cyl) * factor(gear)", "mtcars", {}),
    ("log(Ozone) ~ poly(Temp, 2) + Solar.R", "airquality", {}),
    ("breaks ~ wool / tension", "warpbreaks", {}),
    ("ncases ~ agegp + alcgp", "esoph", {}),
    ("Employed ~ .", "longley", {}),
    ("mpg ~ wt", "mtcars", {"subset": "1:6"}),
    ("weight ~ 1", "PlantGrowth", {}),
]
GENERALIZED = [
    ("am ~ wt + hp", "mtcars", "binomial"),
    ("vs ~ mpg", "mtcars", 'binomial("cloglog")'),
    ("vs ~ disp", "mtcars", "binomial(link = cauchit)"),
    ("cbind(ncases, ncontrols) ~ agegp + tobgp", "esoph", 'binomial("probit")'),
    ("cbind(ncases, ncontrols) ~ alcgp", "esoph", "quasibinomial"),
    ("supp ~ len", "ToothGrowth", "binomial"),
    ("breaks ~ wool * tension", "warpbreaks", "poisson"),
    ("count ~ spray", "InsectSprays", 'poisson("sqrt")'),
    ("carb ~ wt + offset(log(gear))", "mtcars", "quasipoisson"),
    ("Ozone ~ Wind + Temp", "airquality", 'Gamma("log")'),
    ("Volume ~ Girth", "trees", "Gamma"),
    ("Volume ~ log(Girth)", "trees", 'inverse.gaussian("log")'),
    ("dist ~ speed", "cars", 'gaussian("log")'),
    ("dist ~ speed", "cars", 'quasi(link = power(1/3), variance = "mu")'),
    ("breaks ~ tension", "warpbreaks", "negative.binomial(5)"),
]


@pytest.mark.parametrize(("formula", "name", "options"), LINEAR)
def test_linear_models_agree_with_r(r, formula, name, options):
    fit = fb.lm(formula, fb.data(name), **options)
    m = f"lm({formula}, {name}{''.join(f', {key} = {value}' for key, value in options.items())})"
    assert_close(fb.coef(fit), r(f"coef({m})"))
    assert_close(fb.anova(fit), r(f"anova({m})"), 1e-7)
    assert_close([fb.AIC(fit), fb.BIC(fit), *fb.extractAIC(fit)], r(f"m <- {m}; c(AIC(m), BIC(m), extractAIC(m))"))
    assert_close(fb.residuals(fit).head(), r(f"head(resid({m}), 5)"))
    assert_prints(fb.summary(fit), r(f"printed(summary({m}))"))
    assert_prints(fb.anova(fit), r(f"printed(anova({m}))"))
    assert_prints(fit, r(f"printed({m})"))


@pytest.mark.parametrize(("formula", "name", "family"), GENERALIZED)
def test_generalized_models_agree_with_r(r, formula, name, family):
    fit = fb.glm(formula, fb.data(name), family)
    m = f"library(MASS); m <- glm({formula}, {family}, {name})"
    assert_close(fb.summary(fit).coefficients, r(f"{m}; coef(summary(m))"), 1e-6)
    assert_close([fit.deviance, fit.null_deviance, fit.aic], r(f"{m}; c(m$deviance, m$null.deviance, m$aic)"))
    assert_close(fb.anova(fit), r(f"{m}; anova(m)"), 1e-6)
    assert_close(fb.residuals(fit).head(), r(f"{m}; head(resid(m), 5)"), 1e-7)
    assert_prints(fb.summary(fit), r(f"{m}; printed(summary(m))"))


def test_estimated_theta_agrees_with_r(r):
    fit = fb.glm_nb("breaks ~ wool + tension", fb.data("warpbreaks"))
    m = "m <- MASS::glm.nb(breaks ~ wool + tension, warpbreaks)"
    assert_close(fb.summary(fit).coefficients, r(f"{m}; coef(summary(m))"), 1e-5)
    assert_close([fit.theta, fit.aic, *fb.extractAIC(fit)], r(f"{m}; c(m$theta, AIC(m), extractAIC(m))"), 1e-6)
    assert_close(fit.SE_theta, r(f"{m}; m$SE.theta"), 1e-4)
