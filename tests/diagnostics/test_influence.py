import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close

MEASURES = ["hatvalues", "rstandard", "rstudent", "dffits", "covratio", "cooks_distance", "dfbeta", "dfbetas"]


def test_measures_agree_with_r(r, case):
    fit = case.fit()
    for name in MEASURES:
        theirs = r(f"{case.r}; head({name.replace('_', '.')}(m), 4)")
        assert_close(getattr(fb, name)(fit).head(4), theirs, case.tolerance)
    type = "predictive" if case.kind == "lm" else "pearson"
    assert_close(
        fb.rstandard(fit, type).head(4), r(f"{case.r}; head(rstandard(m, type = '{type}'), 4)"), case.tolerance
    )
    marked = r(f"{case.r}; unname(which(apply(influence.measures(m)$is.inf, 1, any)))")
    assert list(np.flatnonzero(fb.influence_measures(fit)["inf"]) + 1) == list(marked)


@pytest.mark.parametrize("name", MEASURES)
def test_a_leverage_of_one_and_excluded_rows_agree_with_r(r, cars, name):
    cars.loc["Valiant", "wt"] = np.nan
    fit = fb.lm("mpg ~ wt + factor(carb)", cars, na_action="exclude")
    m = "d <- mtcars; d['Valiant', 'wt'] <- NA; m <- lm(mpg ~ wt + factor(carb), d, na.action = na.exclude)"
    theirs = r(f"{m}; as.matrix({name.replace('_', '.')}(m))[c(1, 6, 31), ]")
    assert_close(getattr(fb, name)(fit).iloc[[0, 5, 30]], theirs)


@pytest.mark.parametrize("name", MEASURES)
def test_rows_without_weight_are_as_if_absent(cars, name):
    cars = cars.set_axis(np.arange(32) // 2)
    weighted = fb.lm("mpg ~ wt + hp", cars, weights="gear - 3")
    ours, expected = (getattr(fb, name)(fit) for fit in (weighted, fb.update(weighted, subset="gear > 3")))
    assert ours.index.equals(expected.index)
    assert_close(ours, expected.to_numpy())


@pytest.mark.parametrize("levels", [3, 40])
def test_dfbeta_is_the_change_on_refitting_in_every_layout(levels):
    rng = np.random.default_rng(levels)
    data = pd.DataFrame({"x": rng.normal(2000, 5, 150_000), "g": rng.integers(levels, size=150_000)})
    fit = fb.lm("y ~ x * factor(g)", data.assign(y=rng.normal(size=len(data)) + 100 * (data.index == 99_000)))
    without = fb.update(fit, subset=data.index != 99_000)
    assert_close(fb.dfbeta(fit).loc[99_000], fb.coef(fit) - fb.coef(without), 1e-5)


def test_outliers_are_listed_and_can_be_excluded(r, cars):
    cars.loc["Valiant", "mpg"] = 81.1
    wb = fb.Workbench(cars)
    wb.register("m", "mpg ~ wt")
    found = fb.outliers(wb["m"])
    assert found["reason"].to_dict() == {"Valiant": "large residual"}
    theirs = r(
        "d <- mtcars; d['Valiant', 'mpg'] <- 81.1; with(car::outlierTest(lm(mpg ~ wt, d)), unname(c(rstudent, bonf.p)))"
    )
    assert_close(found[["rstudent", "Bonferroni p"]].iloc[0], theirs)
    assert wb["m"].nobs == 32
    wb.exclude(found.index, reason="misprint")
    assert wb["m"].nobs == 31
    assert "No outliers" in str(fb.outliers(wb["m"]))


def test_outliers_include_rows_that_pull_the_fit_onto_themselves(cars):
    assert set(fb.outliers(fb.lm("mpg ~ factor(carb)", cars))["reason"]) == {"leverage of 1"}
    assert fb.outliers(fb.lm("mpg ~ hp", cars))["reason"].to_dict() == {"Maserati Bora": "influential"}


def test_one_row_off_an_exact_line_is_found():
    assert list(fb.outliers(fb.lm("y3 ~ x3", fb.data("anscombe"))).index) == [2]
    assert list(fb.outliers(fb.lm("y ~ x", {"x": range(9), "y": [0, 1, 2, 3, 9, 5, 6, 7, 8]})).index) == [4]


def test_an_exact_fit_has_no_outliers():
    x = np.random.default_rng(0).normal(size=2000)
    assert fb.outliers(fb.lm("y ~ x", {"x": x, "y": 3 * x + 1})).empty
