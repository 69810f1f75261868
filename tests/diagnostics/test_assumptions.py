import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

TESTS = ["bptest", "bgtest", "resettest", "dwtest"]


@pytest.mark.parametrize(
    ("name", "options", "written"),
    [
        *((name, {}, "") for name in TESTS),
        ("bptest", {"studentize": False}, ", studentize = FALSE"),
        ("bgtest", {"order": 3, "type": "F", "order_by": "z"}, ", order = 3, type = 'F', order.by = z"),
        ("resettest", {"power": 3}, ", power = 3"),
        ("resettest", {"power": 2, "type": "regressor"}, ", power = 2, type = 'regressor'"),
        ("resettest", {"power": 3, "type": "regressor"}, ", power = 3, type = 'regressor'"),
        ("resettest", {"type": "princomp"}, ", type = 'princomp'"),
        ("dwtest", {"alternative": "two.sided", "exact": False}, ", alternative = 'two.sided', exact = FALSE"),
        ("dwtest", {"alternative": "less", "order_by": "z"}, ", alternative = 'less', order.by = z"),
    ],
)
@pytest.mark.parametrize(
    ("formula", "data", "key"),
    [("mpg ~ wt * hp + factor(cyl)", "mtcars", "qsec"), ("Ozone ~ Wind", "airquality", "Temp")],
)
def test_they_agree_with_r(r, formula, data, key, name, options, written):
    frame = fb.data(data)
    test = getattr(fb, name)(fb.lm(formula, frame.assign(z=frame[key])).named("m"), **options)
    code = f"m <- lm({formula}, {data}); z <- {data}[names(resid(m)), '{key}']; t <- lmtest::{name}(m{written})"
    assert_close([test.statistic, test.p_value], r(f"{code}; unname(c(t$statistic, t$p.value))"), 1e-6)
    assert_prints(test, r(f"{code}; printed(t)"))


def test_a_variance_formula_agrees_with_r(r, cars):
    theirs = r("unname(lmtest::bptest(mpg ~ wt, ~ hp + I(hp^2), data = mtcars)$p.value)")
    assert_close(fb.bptest(fb.lm("mpg ~ wt", cars), "~ hp + I(hp^2)").p_value, theirs)


@pytest.mark.parametrize("name", ["bgtest", "dwtest"])
def test_a_weighted_fit_is_tested_as_its_rescaled_model(cars, name):
    weighted = fb.lm("mpg ~ wt + offset(hp / 50)", cars, weights="carb - 1")
    plain = fb.lm("I(s * (mpg - hp / 50)) ~ 0 + s + s:wt", cars.assign(s=np.sqrt(cars.carb - 1)), subset="carb > 1")
    assert_close(getattr(fb, name)(weighted).p_value, getattr(fb, name)(plain).p_value)


def test_the_variance_test_of_a_weighted_fit_agrees_with_ncvtest(r, cars):
    theirs = r("car::ncvTest(lm(mpg ~ wt, mtcars, weights = carb), ~ wt)$p")
    assert_close(fb.bptest(fb.lm("mpg ~ wt", cars, weights="carb"), studentize=False).p_value, theirs)


@pytest.mark.parametrize("name", TESTS)
def test_shifts_aliases_and_rows_without_weight_change_nothing(cars, name):
    odd = fb.lm("I(mpg + 1e5) ~ wt + I(2 * wt) + hp", cars, weights="3 * (carb > 1)")
    plain = fb.lm("mpg ~ wt + hp", cars, subset="carb > 1")
    assert_close(getattr(fb, name)(odd).p_value, getattr(fb, name)(plain).p_value, 1e-7)


@pytest.mark.parametrize("y", [[1, 2, 4], [1, 5, 2], [0, 0.01, 1]])
def test_the_exact_tail_has_its_closed_form_on_three_rows(y):
    test = fb.dwtest(fb.lm("y ~ 1", {"y": y}))  # the eigenvalues are 1 and 3
    assert_close(test.p_value, 2 / np.pi * np.arctan(np.sqrt((test.statistic - 1) / (3 - test.statistic))), 1e-6)


def test_a_tiny_exact_tail_keeps_its_digits(r):
    theirs = r("lmtest::dwtest(lm(height ~ Seed, Loblolly[order(Loblolly$age), ]), iterations = 200)$p.value")
    assert_close(fb.dwtest(fb.lm("height ~ Seed", fb.data("Loblolly")), order_by="age").p_value, theirs, 1e-4)


def test_the_normal_approximation_is_the_same_in_any_blocks(monkeypatch):
    fit = fb.lm("y ~ x", pd.DataFrame(np.random.default_rng(2).normal(size=(300, 2)), columns=["x", "y"]))
    whole = fb.dwtest(fit).p_value
    monkeypatch.setattr("formulabench.diagnostics.durbin_watson.BLOCK_VALUES", 20)
    assert_close(fb.dwtest(fit).p_value, whole)
    assert_close(fb.dwtest(fit, exact=True).p_value, whole, 0.01)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fb.bptest(fb.update(fit, "carb ~ .", family="poisson")), "least-squares"),
        (lambda fit: fb.bptest(fb.update(fit, "~ 1")), "nothing to test"),
        (lambda fit: fb.resettest(fb.update(fit, "~ factor(cyl)")), "nothing to test"),
        (lambda fit: fb.resettest(fit, power=0.5), "whole numbers"),
        (lambda fit: fb.bgtest(fit, order=30), "from 1 to 29"),
        (lambda fit: fb.dwtest(fb.update(fit, "I(0.3 * wt) ~ .")), "fits exactly"),
        (lambda fit: fb.dwtest(fb.update(fit, subset="rep(1:32, 70)"), exact=True), "up to 2,000 rows"),
    ],
)
def test_bad_input_is_named(cars, ask, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        ask(fb.lm("mpg ~ wt", cars))
