import functools
import inspect

import pytest

import formulabench as fb
from tests.checks import assert_close

MODELS = [
    ("lm", "mpg ~ wt * factor(am) + offset(hp/100)", {"weights": "carb"}),
    ("lm", "mpg ~ 0 + poly(wt, 2) + hp", {}),
    ("glm", "carb ~ wt + factor(cyl)", {"family": "quasipoisson"}),
]


@pytest.mark.parametrize(("kind", "formula", "options"), MODELS)
def test_terms_and_partial_residuals_agree_with_r(r, cars, kind, formula, options):
    fit = getattr(fb, kind)(formula, cars, **options)
    m = f"m <- {kind}({formula}, data = mtcars{''.join(f', {key} = {value}' for key, value in options.items())})"
    assert_close(fb.predict(fit, cars.head(3), type="terms"), r(f"{m}; predict(m, mtcars[1:3, ], type = 'terms')"))
    assert_close(fb.residuals(fit, "partial").head(3), r(f"{m}; resid(m, 'partial')[1:3, ]"), 1e-7)


def test_weights_and_the_fields_of_a_summary(r, cars):
    fit, m = fb.glm("carb ~ wt", "quasipoisson", cars), "m <- glm(carb ~ wt, quasipoisson, mtcars)"
    assert_close(fb.weights(fit, "working").head(3), r(f"{m}; weights(m, 'working')[1:3]"))
    assert_close(fb.summary(fit).cov_scaled, r(f"{m}; summary(m)$cov.scaled"))
    assert_close(fb.summary(fit).deviance_resid.head(3), r(f"{m}; summary(m)$deviance.resid[1:3]"))
    assert (fb.weights(fit) == 1).all()
    assert fb.weights(fb.lm("mpg ~ wt", cars)) is None


def test_anova_takes_a_known_dispersion(r, cars):
    small, large = (fb.glm(formula, cars, "Gamma") for formula in ("mpg ~ wt", "mpg ~ wt + hp"))
    m = "a <- glm(mpg ~ wt, Gamma, mtcars); b <- update(a, . ~ . + hp)"
    assert_close(fb.anova(large, dispersion=0.1), r(f"{m}; anova(b, dispersion = 0.1)"))
    assert_close(fb.anova(small, large, dispersion=0.1), r(f"{m}; anova(a, b, dispersion = 0.1)"))


@pytest.mark.parametrize("formula", ["~ wt * factor(am)", "mpg ~ . - 1", "~ ."])
def test_a_formula_has_a_model_matrix(r, cars, formula):
    assert_close(fb.model_matrix(formula, cars).head(2), r(f"model.matrix({formula}, mtcars)[1:2, ]"))


def test_options_of_a_glm_may_be_r_text(cars):
    fit = fb.glm("carb ~ wt", cars, 'negative.binomial(1/k, make.link("log"))', start="c(0, 0.1)", env={"k": 2})
    assert_close(fb.coef(fit), fb.coef(fb.glm("carb ~ wt", cars, fb.negative_binomial(0.5), start=[0, 0.1])))


@pytest.mark.parametrize("name", [name for name in fb.__all__ if inspect.isfunction(getattr(fb, name))])
def test_no_public_function_swallows_a_misspelt_option(cars, name):
    function, fit = getattr(fb, name), fb.lm("mpg ~ wt + hp", cars)
    if name == "template":
        arguments = fb.Workbench(cars), "m{k}", "mpg ~ poly(wt, {k})"
        function = functools.partial(function, k=[1, 2])
    elif name == "model_matrix" or next(iter(inspect.signature(function).parameters)) == "formula":
        arguments = "mpg ~ wt", cars
    else:
        arguments = (fit,)
    with pytest.raises((fb.FormulaBenchError, TypeError), match="misspelt"):
        function(*arguments, misspelt=1)


def test_several_responses_have_a_deviance_each(cars):
    both = fb.lm("cbind(mpg, hp) ~ wt", cars, weights="~ carb")
    assert fb.deviance(both)["hp"] == pytest.approx(fb.deviance(fb.lm("hp ~ wt", cars, weights="carb")))
    assert (fb.nobs(both), fb.df_residual(both)) == (32, 30)
