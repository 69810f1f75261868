"""Rows far from the fitted ones, intervals for counts, and smearing."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import formulabench as fb
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("error::formulabench.FormulaBenchWarning")


@pytest.mark.parametrize("term", ["wt", "poly(wt, 2)", "ns(wt, 3)", "wt:factor(am)"])
def test_rows_far_outside_the_fitted_range_are_named(cars, tmp_path, term):
    fit = fb.lm(f"mpg ~ {term} + hp", cars)
    fit.save(tmp_path / "fit.json")
    for each, ends in [(fit, "1.513 to 5.424"), (fb.load(tmp_path / "fit.json"), "1.5 to 5.5")]:
        assert each.predict({"wt": [1, 7, np.nan], "hp": 100, "am": 1}).count() == 2
        with pytest.warns(fb.FormulaBenchWarning, match=rf"2 of the new rows .* of wt \({ends}\), where"):
            each.predict({"wt": [3, 3200, -1], "hp": 100, "am": 1})


def test_the_range_is_that_of_the_rows_that_count_on_the_scale_of_the_term(cars):
    for fit, new, named in [
        (fb.lm("mpg ~ wt", cars, subset="wt < 3"), {"wt": [5]}, "wt"),
        (fb.lm("mpg ~ wt", cars, weights="as.numeric(wt < 3)"), {"wt": [5]}, "wt"),
        (fb.lm("mpg ~ log(hp)", cars), {"hp": [1]}, r"log\(hp\)"),
    ]:
        with pytest.warns(fb.FormulaBenchWarning, match=f"1 of the new rows lies far outside .* of {named}"):
            fit.predict(new)
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=4), "y": [1, 3, 2, 5]})
    with pytest.warns(fb.FormulaBenchWarning, match="2020-01-01 to 2020-01-04"):
        fb.lm("y ~ day", days).predict({"day": pd.to_datetime(["2021-01-01"])})
    assert fb.glm("carb ~ wt + offset(log(hp))", cars, "poisson").predict({"wt": [3], "hp": [1]}).count() == 1


DRAWS = {
    "poisson": ({"family": "poisson"}, lambda g, mu: g.poisson(mu)),
    "quasipoisson": ({"family": "quasipoisson"}, lambda g, mu: g.negative_binomial(mu / 3, 1 / 4)),
    "glm_nb": ({"model": "glm_nb"}, lambda g, mu: g.negative_binomial(4, 4 / (4 + mu))),
}


@pytest.mark.parametrize("name", DRAWS)
def test_intervals_for_counts_cover_new_counts(name):
    (options, draw), g, covered = DRAWS[name], np.random.default_rng(2), []
    x, new = np.linspace(0, 1, 50), np.linspace(-0.4, 1.4, 200)
    for _ in range(80):
        fit = fb.fit_model("y ~ x", {"x": x, "y": draw(g, np.exp(3 + x))}, **options)
        limits, y = fit.predict({"x": new}, interval="prediction", level=0.9), draw(g, np.exp(3 + new))
        covered.append(((limits.lwr <= y) & (y <= limits.upr)).mean())
    assert 0.88 < np.mean(covered) < 0.93


def test_a_rate_with_its_exposure_has_the_interval_of_its_count(cars, tmp_path):
    counts = fb.glm("carb ~ wt + offset(log(hp))", cars, "poisson")
    expected = counts.predict(cars, interval="prediction")
    assert_close(expected["fit"], fb.fitted(counts))
    with warnings.catch_warnings(action="ignore"):  # that rates are not whole numbers
        rates = fb.glm("I(carb / hp) ~ wt", cars, "poisson", weights="hp")
    assert_close(rates.predict(cars, interval="prediction", weights="hp").mul(cars.hp, axis=0), expected, 1e-6)
    counts.save(tmp_path / "fit.json")
    assert_close(fb.load(tmp_path / "fit.json").predict(cars, interval="prediction"), expected)
    for fit, options, cause in [
        (rates, {}, "frequencies or exposures"),
        (counts, {"type": "link"}, "scale of the link"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            fit.predict(interval="prediction", **options)


def test_the_negative_binomial_of_statsmodels_has_nearly_our_intervals():
    fits = (fb.fit_model("breaks ~ tension", fb.data("warpbreaks"), model) for model in ("glm_nb", sm.NegativeBinomial))
    ours, theirs = (fit.predict(interval="prediction") for fit in fits)
    assert (ours - theirs).abs().max().max() <= 1


@pytest.mark.parametrize(("response", "undo"), [("log(mpg)", "exp(z)"), ("sqrt(mpg + 1)", "z^2 - 1"), ("1/mpg", "1/z")])
def test_smearing_averages_over_the_residuals(r, cars, response, undo):
    code = f"m <- lm({response} ~ wt, mtcars); z <- outer(fitted(m), resid(m), '+'); rowMeans({undo})"
    fit = fb.lm(f"{response} ~ wt", cars)
    assert_close(fit.predict(type="mean"), r(code))
    limits = [fit.predict(cars, type=type, interval="prediction")[["lwr", "upr"]] for type in ("mean", "original")]
    assert_close(*limits)


def test_smearing_many_weighted_rows_finds_the_mean():
    g = np.random.default_rng(4)
    x, w = g.random(20_000), g.integers(1, 4, 20_000)
    fit = fb.lm("log(y) ~ x", {"x": x, "w": w, "y": np.exp(x + g.normal(size=len(x)) / np.sqrt(w))}, weights="w")
    new = pd.DataFrame({"x": 0.5, "w": [1, 4]})
    found, errors = fit.predict(new, type="mean", weights="w").to_numpy(), fb.residuals(fit, "pearson")
    assert_close(found, np.exp(fit.predict(new)).to_numpy() * [np.exp(errors).mean(), np.exp(errors / 2).mean()], 1e-7)
    assert_close(found, np.exp([0.5 + 1 / 2, 0.5 + 1 / 8]), 0.02)


def test_a_mean_needs_no_smearing_and_some_have_none(cars):
    fit = fb.glm("carb ~ wt", cars, "poisson")
    assert_close(*(fit.predict(type=type, interval="confidence") for type in ("mean", "response")))
    with pytest.warns(fb.FormulaBenchWarning, match="1 of the rows have no mean"):
        assert fb.lm("1/mpg ~ wt", cars).predict({"wt": [0.3, 3]}, type="mean").isna().tolist() == [True, False]
    with pytest.raises(fb.FormulaBenchError, match="no standard error"):
        fb.lm("log(mpg) ~ wt", cars).predict(type="mean", se_fit=True)
    with pytest.raises(fb.FormulaBenchError, match="additive errors"):
        fb.glm("log(mpg) ~ wt", cars, "Gamma").predict(type="mean")
