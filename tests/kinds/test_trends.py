import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close

GNP = "y <- longley$GNP; y[3] <- NA; t <- 1:16"


@pytest.fixture
def gnp():
    series = fb.data("longley").set_index("Year")["GNP"]
    return series.mask(series.index == 1949)


@pytest.mark.parametrize(
    ("kind", "formula", "back"),
    [("linear", "y ~ t", ""), ("quadratic", "y ~ t + I(t^2)", ""), ("exponential", "log(y) ~ t", "exp")],
)
def test_trends_agree_with_r(r, gnp, kind, formula, back):
    fit, m = fb.trend(gnp, kind), f"{GNP}; m <- lm({formula}); e <- y[-3] - {back}(fitted(m))"
    assert_close(fb.coef(fit), r(f"{m}; unname({back}(coef(m)))"))
    assert_close(fit.forecast(3, 0.9), r(f'{m}; {back}(predict(m, list(t = 17:19), interval = "p", level = 0.9))'))
    assert_close(fb.trend_analysis(gnp).loc[kind], r(f"{m}; c(100 * mean(abs(e / y[-3])), mean(abs(e)), mean(e^2))"))
    assert_close(fb.fitted(fit) + fb.residuals(fit), gnp)
    assert list(fit.forecast(2).index) == [1963, 1964]


def test_the_s_curve_agrees_with_nls(r, gnp):
    fit = fb.trend(gnp, "S-curve")
    m = f"{GNP}; m <- nls(y ~ SSlogis(t, top, mid, width), control = list(tol = 1e-7))"
    assert_close(
        fb.coef(fit), r(f"{m}; with(as.list(coef(m)), c(1 / top, exp(mid / width) / top, exp(-1 / width)))"), 1e-5
    )
    band = "p <- predict(m, list(t = 17:18)); g <- attr(p, 'gradient')"
    band += "; s <- sqrt(diag(g %*% vcov(m) %*% t(g)) + sigma(m)^2)"
    assert_close(fit.forecast(2).upr, r(f"{m}; {band}; c(p) + qt(0.975, 12) * s"), 1e-5)


@pytest.mark.parametrize("b", [(0.01, 1, 0.8), (1e-9, 1e-3, 0.3), (5e6, 2e3, 1.3), (-0.01, -1, 0.8), (1, -0.6, 0.9)])
def test_the_s_curve_is_found_whatever_its_shape(b):
    assert list(fb.coef(fb.trend(1 / (b[0] + b[1] * b[2] ** np.arange(1, 41)), "s"))) == pytest.approx(b, rel=1e-6)


def test_the_s_curve_of_noise_has_no_pole():
    y = np.random.default_rng(3).normal(size=30)
    fit = fb.trend(y, "s-curve")
    assert np.mean(y**2) > fit.MSD
    assert len(set(fb.fitted(fit) > 0)) == 1


def test_a_forecast_ends_at_a_pole():
    with pytest.warns(fb.FormulaBenchWarning, match="before step 4"):
        ahead = fb.trend(1 / (-0.24 + 0.9 ** np.arange(1, 11)), "s-curve").forecast(5)
    assert list(ahead["fit"].isna()) == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    "index",
    [
        *(
            pd.date_range("2020-01-15", periods=14, freq=f)
            for f in ("YE", "QS", "QE-NOV", "2D", "ME", "W", "B", "D", "15min")
        ),
        pd.date_range("2020-01-15", periods=14, freq=pd.DateOffset(months=1)),
        pd.date_range("2021-03-20", periods=14, tz="Europe/Paris"),
        pd.Index(range(1950, 2020, 5), name="Year"),
        pd.period_range("2020-01", periods=14, freq="2M"),
        pd.period_range("2020Q1", periods=14, freq="Q"),
    ],
)
@pytest.mark.parametrize("places", [range(12), [11, 10, 7, 6, 4, 3, 2, 1, 0]])
def test_dates_are_carried_forward_across_gaps(index, places):
    ahead = fb.trend(pd.Series(list(places), pd.Index(index[list(places)].tolist(), name=index.name))).forecast(2)
    assert list(ahead.index) == list(index[12:])
    assert_close(ahead["fit"], [12, 13])


def test_other_labels_give_way_to_t():
    assert list(fb.trend(pd.Series([1, 2, 4], list("abc"))).forecast(2).index) == [4, 5]


def test_a_shift_changes_only_mape():
    y = np.array([0.02, 1.4, 1.7, 3.3, 3.8, 5.2])
    near, far = fb.trend(y), fb.trend(y + 200)
    assert_close([near.MAD, near.MSD], [far.MAD, far.MSD])
    assert near.MAPE > 100 * far.MAPE
    assert ("zero" in str(near), "zero" in str(far)) == (True, False)


def test_a_kind_that_fails_is_named_and_a_tie_goes_to_the_line():
    table = fb.trend_analysis([0, 1, 2, 3, 4, 5])
    assert table.loc["exponential"].isna().all() and table["MAPE"].isna().all()
    assert "Lowest MAD: linear. Lowest MSD: linear." in table.notes
    assert "positive" in str(table)


@pytest.mark.parametrize(
    ("series", "kind", "cause"),
    [
        ([1, 0, 2], "exponential", "positive"),
        ([1, 2, np.nan, 3], "quadratic", "too few"),
        ([], "linear", "too few"),
        ([1, 2, np.inf], "linear", "infinite"),
        (["1", "2", "3"], "linear", "numbers"),
        (np.ones((4, 2)), "linear", "one column"),
        ([1, 2, 3], "cubic", "quadratic"),
        (pd.Series([1, 2, 3], pd.to_datetime(["2020", "2021", "2021"])), "linear", "repeated"),
        (pd.Series([1, 2, 3], pd.to_datetime([0, 7, 18], unit="s")), "linear", "regular"),
    ],
)
def test_refusals(series, kind, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.trend(series, kind)


def test_the_plot_shows_the_data_the_fit_the_forecast_and_the_measures(gnp):
    fit = fb.trend(gnp, "exponential")
    [ax] = fb.plot(fit, 4).axes
    for line, values in zip(ax.lines, [gnp, fb.fitted(fit), fit.forecast(4)["fit"]], strict=True):
        assert_close(line.get_xydata(), np.column_stack([values.index, values]))
    assert f"MSD {fit.MSD:.4g}" in ax.get_legend().get_title().get_text()


def test_an_s_curve_that_runs_off_to_infinity_says_so():
    assert "did not converge" in str(fb.trend(np.random.default_rng(0).normal(size=30), "s-curve"))
