import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import dots, footnote, labels, names

MODELS = {
    "lm(mpg ~ wt + hp, mtcars, weights = carb - 1)": lambda d: fb.lm("mpg ~ wt + hp", d, weights="carb - 1"),
    "glm(carb ~ wt + offset(log(gear)), quasipoisson, mtcars)": lambda d: fb.glm(
        "carb ~ wt + offset(log(gear))", d, family="quasipoisson"
    ),
}


@pytest.mark.parametrize("which", [1, 3, 5, 6])
@pytest.mark.parametrize("model", MODELS)
def test_the_points_are_those_that_r_draws(model, which, cars, r):
    spy = "function(x, y, ...) seen <<- signif(unname(cbind(x, y)), 10)"
    theirs = r(f"local({{ pdf(NULL); seen <- 0; plot({model}, {which}, panel = {spy}); dev.off(); seen }})")
    assert_close(dots(fb.plot(MODELS[model](cars), which).axes[0]).T, theirs)


def test_quantiles_cooks_distances_and_the_smooth(cars, r):
    fit = fb.lm("mpg ~ wt", cars)
    residuals, quantiles, cook = fb.plot(fit, [1, 2, 4]).axes
    setup = "m <- lm(mpg ~ wt, mtcars);"
    assert_close(dots(quantiles).T, r(f"{{{setup} unname(sapply(qqnorm(rstandard(m), plot.it = FALSE), sort))}}"))
    assert_close([top for _, (_, top) in cook.collections[0].get_segments()], fb.cooks_distance(fit))
    assert_close(residuals.lines[0].get_ydata(), r(f"{{{setup} lowess(fitted(m), resid(m))$y}}"), 1e-6)
    assert labels(cook) == set(fb.cooks_distance(fit).nlargest(3).index)
    assert labels(residuals) == set(fb.residuals(fit).abs().nlargest(3).index)


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=60_000))
    data = pd.DataFrame({"x": x, "y": x + rng.standard_t(5, len(x))})
    data.loc[[7, 40_000], "y"] = [90, -80]
    return data.mask(rng.random(data.shape) < 0.001)


@pytest.mark.parametrize("parts", [None, 7])
def test_many_rows_give_a_seeded_sample_with_the_true_extremes(large, parts):
    data = pytest.importorskip("dask.dataframe").from_pandas(large, npartitions=parts) if parts else large
    fit, whole = fb.lm("y ~ x", data), fb.lm("y ~ x", large)
    figure = fb.plot(fit, [1, 2, 4], id_n=2)
    residuals, quantiles, cook = figure.axes
    assert "seeded sample" in footnote(figure) and f"{whole.nobs:,} rows" in footnote(figure)
    assert 5000 <= dots(residuals).shape[1] < 5150 and abs(np.median(dots(residuals)[0])) < 0.06
    assert labels(residuals) == labels(quantiles) == {"7", "40000"}
    assert np.array_equal(dots(residuals), dots(fb.plot(fit, 1).axes[0]))
    distances, (places, heights) = fb.cooks_distance(whole), np.array(cook.collections[0].get_segments())[:, 1].T
    assert_close(heights, distances.to_numpy()[places.astype(int) - 1])
    (x, y), exact = dots(quantiles), np.sort(fb.rstandard(whole))
    theory = ndtri((np.arange(len(exact)) + 0.5) / len(exact))
    assert_close(np.array([x, y])[:, -500:], np.array([theory, exact])[:, -500:])
    assert np.abs(np.interp(y, exact, theory) - x).max() < 0.1


def test_a_balanced_design_shows_its_cells():
    [ax] = fb.plot(fb.lm("weight ~ group", fb.data("PlantGrowth")), 5).axes
    assert names(ax.xaxis) == ["trt1", "ctrl", "trt2"]


def test_a_leverage_of_one_is_named(cars):
    assert "Ferrari Dino, Maserati Bora" in footnote(fb.plot(fb.lm("mpg ~ factor(carb)", cars)))


def test_other_kinds_of_fit(cars):
    import statsmodels.formula.api as smf

    theirs = smf.ols("mpg ~ wt", cars).fit()
    assert_close(dots(fb.plot(theirs, 1).axes[0]), [theirs.fittedvalues, theirs.resid])
    robust = fb.rlm("mpg ~ wt", cars)
    assert_close(dots(fb.plot(robust).axes[0])[1], fb.residuals(robust))
    with pytest.raises(fb.FormulaBenchError, match="rlm"):
        fb.plot(robust, 5)


def test_mistakes_are_named(wb, cars):
    for which in (0, [], "1", [1, 7]):
        with pytest.raises(fb.FormulaBenchError, match="from 1 to 6"):
            fb.plot(wb["line"], which)
    with pytest.raises(fb.FormulaBenchError, match="Pick one model"):
        fb.plot(wb)
    with pytest.raises(fb.FormulaBenchError, match="no residual degrees"):
        fb.plot(fb.lm("mpg ~ wt", cars[1:3]))
