import pickle

import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close

TREES = "Volume ~ Girth + Height"


@pytest.fixture
def trees():
    return fb.data("trees")


@pytest.mark.parametrize("power", [0.3, -1, 2, 0])
def test_a_given_power_agrees_with_r(r, trees, power):
    fit = fb.lm(TREES, trees, box_cox=power)
    left = f"(Volume^{power} - 1) / {power}" if power else "log(Volume)"
    m = f"m <- lm({left} ~ Girth + Height, trees)"
    assert_close(fb.summary(fit).coefficients, r(f"{m}; coef(summary(m))"))
    assert_close([fit.box_cox, fb.AIC(fit)], [power, r(f"{m}; AIC(m)").item()])


def test_the_profile_agrees_with_mass(r, trees):
    profile = fb.boxcox(fb.lm(TREES, trees))
    assert_close(profile.y, r(f"MASS::boxcox({TREES}, data = trees, plotit = FALSE)$y"))
    fine = f"b <- MASS::boxcox({TREES}, data = trees, lambda = seq(0.1, 0.5, 1e-4), plotit = FALSE)"
    theirs = r(f"{fine}; c(b$x[which.max(b$y)], range(b$x[b$y > max(b$y) - qchisq(0.95, 1) / 2]))")
    assert [profile.power, *profile.interval] == pytest.approx(list(theirs), abs=1e-4)
    assert fb.lm(TREES, trees, box_cox="auto").box_cox == profile.power
    assert fb.boxcox(fb.lm(TREES, trees, box_cox=2)).power == profile.power


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Ozone ~ Wind + Temp", {"weights": "Day %% 4"}),
        ("Ozone ~ 0 + Wind + Temp", {"subset": "Month > 5"}),
        ("Ozone + 1 ~ 0 + factor(Month) + offset(Temp / 50)", {}),
    ],
)
def test_the_profile_is_the_likelihood_of_plain_fits(formula, options):
    air = fb.data("airquality")
    plain, powers = fb.lm(formula, air, **options), [-0.5, 0, 0.4, 1]
    rows = plain.rows("a test")
    logs = np.log(rows.y[rows.prior_weights > 0]).sum()
    direct = [fb.lm(formula, air, box_cox=k, **options).log_likelihood + (k - 1) * logs for k in powers]
    assert_close(np.diff(fb.boxcox(plain, powers).y), np.diff(direct))


def test_submodels_hold_an_estimated_power_and_other_rows_do_not(trees):
    fit = fb.lm(TREES, trees, box_cox="auto")
    smaller = fit.with_terms(fit.design.recipe.terms[:2])
    assert (fit.likelihood_df, smaller.likelihood_df, smaller.box_cox) == (5, 4, fit.box_cox)
    half = fit.on(fit.design.source.take(np.arange(15)))
    assert half.box_cox == fb.lm(TREES, trees[:15], box_cox="auto").box_cox != fit.box_cox
    assert pickle.loads(pickle.dumps(fit)).box_cox == fit.box_cox


def test_no_digits_are_lost_to_large_units_or_tiny_powers(trees):
    def tests(data, power):
        return fb.summary(fb.lm(TREES, data, box_cox=power)).coefficients["t value"][1:]

    large = trees.assign(Volume=trees.Volume * 1e12)
    assert_close(tests(large, -2), tests(trees, -2))
    assert_close(tests(trees, 1e-13), tests(trees, 0))
    assert fb.boxcox(fb.lm(TREES, large)).interval == pytest.approx(fb.boxcox(fb.lm(TREES, trees)).interval)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("I(Volume - 20) ~ Girth", {"box_cox": "auto"}, "positive"),
        ("I(Volume - 10.2) ~ Girth", {"box_cox": 0.5}, "positive"),
        ("I(0 * Volume + 2) ~ Girth", {"box_cox": "auto"}, "constant"),
        (TREES, {"box_cox": "auto", "subset": "1:3"}, "too few rows"),
        (TREES, {"box_cox": "best"}, "auto"),
        (TREES, {"box_cox": True}, "auto"),
        (TREES, {"box_cox": 500}, "out of range"),
        ("I(Volume * 1e9) ~ 0 + Girth", {"box_cox": -2}, "intercept"),
    ],
)
def test_refusals(trees, formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.lm(formula, trees, **options)


@pytest.mark.parametrize("power", [0.3, -0.2])
def test_predictions_in_the_original_units(trees, power):
    fit = fb.lm(TREES, trees, box_cox=power)
    z, y = (fb.predict(fit, trees, type=type, interval="prediction", se_fit=True) for type in ("link", "original"))
    assert_close(y.iloc[:, :3], (power * z.iloc[:, :3] + 1) ** (1 / power))
    assert_close(y.se_fit, z.se_fit * y.fit ** (1 - power))


def test_the_plot_marks_the_power_and_its_interval(trees):
    profile = fb.boxcox(fb.lm(TREES, trees))
    curve, *marks, _ = fb.plot(profile).axes[0].lines
    assert [mark.get_xdata()[0] for mark in marks] == [profile.power, *profile.interval]
    assert max(curve.get_ydata()) == profile.maximum
