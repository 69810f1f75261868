"""A trend's seasonal term, and what it says of correlated errors."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import formulabench as fb
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


@pytest.mark.parametrize(
    ("kind", "formula", "undo"),
    [("linear", "y ~ t", "c"), ("quadratic", "y ~ t + I(t^2)", "c"), ("exponential", "log(y) ~ t", "exp")],
)
def test_a_seasonal_trend_is_a_regression_on_the_seasons(r, kind, formula, undo):
    series = pd.Series(r("c(AirPassengers)"), pd.date_range("1949", periods=144, freq="MS"))
    fit = fb.trend(series.drop(series.index[[5, 50]]), kind, season=12)  # an absent month keeps its place
    code = "d <- data.frame(y = c(AirPassengers, rep(NA, 14)), t = 1:158); d$s <- factor((d$t - 1) %% 12); "
    code += f"m <- lm({formula} + s, d[-c(6, 51), ], contrasts = list(s = contr.sum))"
    ahead = fit.forecast(14)
    assert_close(
        ahead.to_numpy().ravel("F"), r(f"{code}; {undo}(c(predict(m, d[145:158, ], interval = 'prediction')))")
    )
    assert_close(fit.seasonal.to_numpy(), r(f"{code}; {undo}(unname(dummy.coef(m)$s))"))
    assert_close(fb.coef(fit).to_numpy(), r(f"{code}; {undo}(unname(coef(m)))"))
    assert_close(fb.AIC(fit), r(f"{code}; AIC(m)")[0])
    assert ahead.index[0] == pd.Timestamp("1961-01-01") and "Seasons:" in str(fit)
    gap = fb.trend(series.mask(series.index == "1950-01-01"), kind, season=12)
    assert fb.residuals(gap, "quantile").isna().equals(gap.series.isna())
    assert np.isfinite(fb.cross_validate(fit, k=3)["loss"].item())


def test_seasons_that_cannot_be_fitted_are_refused():
    series = pd.Series(np.arange(1.0, 13) ** 1.5)
    for values, options, cause in [
        (series, {"season": 1}, "2 or more"),
        (series, {"season": 12}, "needs 14"),
        (series, {"season": 4, "kind": "s-curve"}, "no seasonal term"),
        (series.mask(series.index % 4 == 1), {"season": 4}, "no value in season 2"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            fb.trend(values, **options)
    table = fb.trend_analysis(series, season=4)
    assert table.loc["linear", "MSD"] == fb.trend(series, season=4).MSD and table.loc["s-curve"].isna().all()


def test_correlated_errors_are_named_wherever_the_band_is_shown():
    g, t = np.random.default_rng(0), np.arange(60)

    def trends(rho):
        return [fb.trend(100 + t + lfilter([1], [1, -rho], g.normal(size=60))) for _ in range(60)]

    assert sum(bool(fit.caveats()) for fit in trends(0)) <= 4
    assert all(fit.caveats() for fit in trends(0.8))
    fit = trends(0.8)[0]
    with pytest.warns(fb.FormulaBenchWarning, match="correlated errors .* too narrow"):
        fit.forecast(3)
    for text in (fit, fb.summary(fit), fb.plot(fit).get_supxlabel()):
        assert "correlated errors" in str(text)
    assert not fb.trend(0.1 * t).caveats()  # only rounding is left
    waves = 100 + t + 5 * np.sin(t * np.pi / 6) + g.normal(size=60)
    assert "season=" in fb.trend(waves).caveats()[0] and not fb.trend(waves, season=12).caveats()
