"""Binned and quantile residuals, and the tests of a variance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import formulabench as fb
from tests.checks import assert_close, assert_prints

BREAKS = fb.data("warpbreaks")
POISSON = "m <- glm(breaks ~ wool + tension, poisson, warpbreaks); y <- m$y; mu <- fitted(m)"


@pytest.fixture
def counts():
    return fb.glm("breaks ~ wool + tension", BREAKS, "poisson")


@pytest.mark.parametrize("variance", [None, "~ wt + qsec", "~ factor(cyl)"])
@pytest.mark.parametrize("weights", [None, "carb"])
def test_ncvtest_is_that_of_car(r, cars, variance, weights):
    ours = fb.ncvTest(fb.lm("mpg ~ wt + hp", cars, weights=weights), variance)
    code = f"m <- lm(mpg ~ wt + hp, mtcars, weights = {weights or 'NULL'}); "
    code += f"t <- car::ncvTest({', '.join(filter(None, ['m', variance]))})"
    assert_close([ours.statistic, ours.Df, ours.p_value], r(f"{code}; c(t$ChiSquare, t$Df, t$p)"))
    assert_prints(ours, r(f"{code}; printed(t)"))


@pytest.mark.parametrize(("trafo", "form"), [(None, "1"), (1, "1"), (2, "0 + mu")])
def test_the_test_of_dispersion_is_an_auxiliary_regression(r, counts, trafo, form):
    alpha, z = r(f"{POISSON}; unname(coef(summary(lm(((y - mu)^2 - y) / mu ~ {form})))[1, c(1, 3)])")
    for alternative, p in {"greater": stats.norm.sf(z), "less": stats.norm.cdf(z), "two": 2 * stats.norm.sf(z)}.items():
        test = fb.dispersiontest(counts, trafo, alternative)
        assert_close([*test.estimate.values(), test.statistic, test.p_value], [alpha + (trafo is None), z, p])


def test_weights_are_frequencies_to_the_test_of_dispersion(counts):
    times = np.arange(len(BREAKS)) % 3
    repeated = fb.update(counts, data=BREAKS.loc[BREAKS.index.repeat(times)])
    assert_close(*(fb.dispersiontest(fit).statistic for fit in (fb.update(counts, weights=times), repeated)), 1e-6)


def test_the_tests_run_from_r(capsys):
    fb.run_r("ncvTest(lm(mpg ~ wt + hp, mtcars))$p; dispersiontest(glm(breaks ~ wool + tension, poisson, warpbreaks))")
    printed = capsys.readouterr().out
    assert "[1] 0.402" in printed and "z = 4.5797, p-value = 2.329e-06" in printed


def test_quantile_residuals_of_counts_lie_within_their_steps(r, counts):
    found = fb.residuals(counts, "quantile")
    low, high = (r(f"{POISSON}; unname(qnorm(ppois(y - {less}, mu)))") for less in (1, 0))
    assert ((low < found) & (found < high)).all()
    assert found.equals(fb.residuals(counts, "quantile")) and not found.equals(fb.residuals(counts, "quantile", seed=1))
    far = fb.glm("y ~ 1", {"y": [20] * 200 + [120]}, "poisson")  # 1 - P(Y < 120) rounds to 0
    assert 14 < fb.residuals(far, "quantile").iloc[-1] < 16


def test_quantile_residuals_of_continuous_responses_are_not_random(r, cars):
    fit = fb.glm("mpg ~ wt", cars, 'Gamma("log")', weights="carb")
    code = "m <- glm(mpg ~ wt, Gamma('log'), mtcars, weights = carb); a <- mtcars$carb / summary(m)$dispersion"
    assert_close(fb.residuals(fit, "quantile").to_numpy(), r(f"{code}; unname(qnorm(pgamma(m$y, a, a / fitted(m))))"))
    line = fb.lm("mpg ~ wt", cars, weights="carb")
    assert_close(fb.residuals(line, "quantile"), fb.residuals(line, "pearson") / fb.sigma(line))


def simulated(n=3000):
    g = np.random.default_rng(0)
    x, w = g.random(n), g.integers(1, 6, n)
    mu, p = np.exp(x), stats.logistic.cdf(3 * x - 2)
    drawn = {"count": g.poisson(mu), "wide": g.negative_binomial(1, 1 / (1 + mu)), "wald": g.wald(mu, 5 * w)}
    return pd.DataFrame({"x": x, "w": w, "yes": g.binomial(1, p), "k": g.binomial(w, p), **drawn})


@pytest.mark.parametrize(
    ("response", "options", "right"),
    [
        ("count", {"family": "poisson"}, True),
        ("wide", {"family": "poisson"}, False),
        ("wide", {"model": "glm_nb"}, True),
        ("wide", {"model": sm.NegativeBinomial}, True),
        ("yes", {"family": "binomial"}, True),
        ("yes", {"family": "binomial", "weights": "w"}, True),
        ("cbind(k, w - k)", {"family": "binomial"}, True),
        ("I(k / w)", {"family": "binomial", "weights": "w"}, True),
        ("wald", {"family": 'inverse.gaussian("log")', "weights": "w"}, True),
    ],
)
def test_quantile_residuals_are_normal_just_when_the_model_is_right(response, options, right):
    data = simulated()
    found = fb.residuals(fb.fit_model(f"{response} ~ x", data, **options), "quantile")
    assert (stats.kstest(found, "norm").pvalue > 0.01) == right
    assert abs(found.corr(data.x)) < 0.06 or not right  # x was drawn with the default seed of the residuals


def test_a_gee_has_the_dispersion_of_its_response():
    data = simulated(400).assign(id=np.arange(400) // 4)
    gee, quasi = (
        fb.fit_model("wide ~ x", data, family="quasipoisson", **more)
        for more in ({"model": sm.GEE, "groups": "id"}, {})
    )
    assert_close(*(fb.binned_residuals(fit)["bound"] for fit in (gee, quasi)), 1e-4)
    assert_close(fb.residuals(fb.fit_model("wald ~ x", data, sm.GEE, groups="id"), "quantile").std(), 1, 0.01)


def test_bins_keep_ties_together_and_have_the_means_of_their_rows():
    data = pd.DataFrame({"x": [1, 1, 1, 1, 1, 2, 2, 3, 3, 3, 3, 4], "y": np.arange(1, 13) ** 2})
    table = fb.binned_residuals(fit := fb.lm("y ~ 1", data), "x", nclass=4)
    groups = fb.residuals(fit).groupby(data.x.clip(upper=3))
    assert table[["n", "x.lo", "x.hi"]].to_numpy().tolist() == [[5, 1, 1], [2, 2, 2], [5, 3, 4]]
    assert_close(table[["ybar", "2se"]].to_numpy().T, [groups.mean(), 2 * groups.sem()])
    assert_close(table["bound"].to_numpy(), 2 * fb.sigma(fit) / np.sqrt([5, 2, 5]))


def test_bounds_hold_for_rare_events_and_show_a_missing_curve():
    g = np.random.default_rng(1)
    data = pd.DataFrame({"x": (x := g.normal(size=4000))})
    data["rare"], data["curved"] = g.binomial(1, stats.logistic.cdf([x - 4.5, x + x**2 - 1]))
    rare, curved = (fb.glm(f"{y} ~ x", data, "binomial") for y in ("rare", "curved"))
    table = fb.binned_residuals(rare)
    assert (table.ybar.abs() > table.bound).mean() < 0.1 < 0.3 < (table.ybar.abs() > table["2se"]).mean()
    _, inside, outside = fb.binnedplot(curved).axes[0].collections
    assert len(outside.get_offsets()) > len(inside.get_offsets()) > 0


def test_the_plot_of_quantile_residuals_shows_them(counts):
    along, normal = fb.plot(counts, type="quantile").axes
    expected = fb.residuals(counts, "quantile").to_numpy()
    assert_close(np.asarray(along.collections[0].get_offsets())[:, 1], expected)
    assert_close(np.asarray(normal.collections[0].get_offsets())[:, 1], np.sort(expected))


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_a_check_that_does_not_suit_the_model_is_refused(counts):
    rates = fb.update(counts, "I(breaks / 7) ~ .")
    for call, cause in [
        (lambda: fb.ncvTest(counts), "least-squares"),
        (lambda: fb.ncvTest(fb.lm("breaks ~ 1", BREAKS)), "nothing to test"),
        (lambda: fb.dispersiontest(fb.glm_nb("breaks ~ wool", BREAKS)), "poisson"),
        (lambda: fb.dispersiontest(rates), "offset"),
        (lambda: fb.residuals(rates, "quantile"), "whole counts"),
        (lambda: fb.residuals(fb.update(counts, family="quasipoisson"), "quantile"), "whole distribution"),
        (lambda: fb.residuals(counts, "quantile", seed=-1), "seed"),
        (lambda: fb.plot(counts, 5, type="quantile"), "panels 1 to 3"),
        (lambda: fb.binned_residuals(counts, nclass=100), "from 1 to 54"),
        (lambda: fb.binned_residuals(counts, "wool"), "numeric"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            call()


def test_the_report_shows_the_checks_that_suit_each_model(cars, tmp_path):
    checks = [
        "Non-constant Variance",
        "Discrimination",
        "Binned residuals",
        "Overdispersion test",
        "Quantile residuals",
    ]
    for fit, expected in [
        (fb.lm("mpg ~ wt", cars), checks[:1]),
        (fb.glm("am ~ wt", cars, "binomial"), checks[1:3]),
        (fb.glm("carb ~ wt", cars, "poisson"), checks[3:]),
    ]:
        text = fb.report(fit, tmp_path / "report.md").read_text(encoding="utf-8")
        assert [check for check in checks if check in text] == expected and "Not shown" not in text


def test_partitions_give_the_same_checks_and_predictions(counts):
    parts = pytest.importorskip("dask.dataframe").from_pandas(BREAKS, npartitions=3)
    spread = fb.update(counts, data=parts)
    assert_close(fb.dispersiontest(spread).statistic, fb.dispersiontest(counts).statistic)
    assert fb.residuals(spread, "quantile").compute().corr(fb.residuals(counts, "quantile")) > 0.99
    one, other = (fb.lm("log(breaks) ~ wool + tension", data) for data in (parts, BREAKS))
    assert_close(fb.ncvTest(one).statistic, fb.ncvTest(other).statistic)
    assert_close(one.predict(BREAKS, type="mean"), other.predict(type="mean"))
