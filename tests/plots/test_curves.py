import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import dots, footnote, legend, names


def test_curves_and_bands_are_predictions_in_the_original_units(wb, cars):
    figure = wb.plot_fits("line", "log", interval="prediction", level=0.8)
    [ax] = figure.axes
    x, y = ax.lines[1].get_data()
    new = {"hp": x, "wt": cars["wt"][:24].mean()}
    expected = np.exp(wb["log"].predict(new, interval="prediction", level=0.8))
    assert_close(y, expected["fit"])
    assert_close(np.unique(ax.collections[1].get_paths()[0].vertices[:, 1]), np.unique(expected[["lwr", "upr"]]))
    assert (x[0], x[-1]) == (cars["hp"].min(), cars["hp"].max())
    assert_close(dots(ax, 2).T, cars[["hp", "mpg"]][:24].to_numpy())
    assert_close(dots(ax, 3).T, cars[["hp", "mpg"]][24:].to_numpy())
    assert legend(figure) == ["line", "log", "Validation rows"] and "wt = 3.38454" in footnote(figure)


def test_a_glm_is_drawn_on_the_scale_of_its_response(cars):
    fit = fb.glm("am ~ wt + offset(log(gear))", cars, family="binomial")
    x, y = fb.plot_fits(fit, at={"gear": 5}).axes[0].lines[0].get_data()
    assert_close(y, fit.predict({"wt": x, "gear": 5}, type="response"))


def test_factors_along_the_bottom_and_as_panels(wb):
    [ax] = wb.plot_fits("groups", x="cyl", at={"hp": 110}).axes
    assert names(ax.xaxis) == ["4", "6", "8"]
    assert_close(ax.lines[0].get_ydata(), wb["groups"].predict({"cyl": [4, 6, 8], "hp": 110}))
    axes = wb.plot_fits(by="cyl", validation=False).axes
    assert [ax.get_title() for ax in axes] == ["cyl = 4", "cyl = 6", "cyl = 8"]
    x, y = axes[1].lines[2].get_data()
    assert_close(y, wb["groups"].predict({"hp": x, "cyl": 6}))


def test_models_of_different_rows_keep_to_their_own(cars):
    fits = [fb.lm("mpg ~ wt", cars, subset=f"am == {am}") for am in (0, 1)]
    [ax] = fb.plot_fits(fits).axes
    assert [line.get_xdata()[-1] for line in ax.lines] == list(cars.groupby("am")["wt"].max())
    assert dots(ax, 2).shape == (2, 32)


def test_dates_and_repeated_labels():
    data = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=4).repeat(2), "y": [1, 1, 2, 3, 5, 4, 6, 6]}, [0] * 8
    )
    fit = fb.lm("y ~ day", data)
    [ax] = fb.plot_fits(fit).axes
    assert_close(ax.lines[0].get_ydata()[[0, -1]], fb.fitted(fit).iloc[[0, -1]])
    assert dots(ax, 1).shape == (2, 8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": "hpp"}, "'hp'"),
        ({"at": {"drat": 1}}, "Unknown predictor"),
        ({"x": "hp", "by": "hp"}, "different predictors"),
        ({"at": {"wt": [1, 2]}}, "one value"),
        ({"x": "wt", "by": "cyl"}, "No model has both"),
    ],
)
def test_mistakes_are_named(wb, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        wb.plot_fits(**options)


def test_different_responses_are_refused(cars):
    with pytest.raises(fb.FormulaBenchError, match="mpg, qsec"):
        fb.plot_fits(fb.lm("mpg ~ wt", cars), fb.lm("qsec ~ wt", cars))


def test_a_rare_level_is_drawn_however_many_rows_there_are():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=100_000), "k": rng.integers(2, size=100_000)})
    data.loc[[7, 8], ["x", "k"]] = [[-0.1, 2], [0.1, 2]]
    fit = fb.lm("y ~ x + factor(k)", data.assign(y=data["x"] * 9 + rng.normal(size=100_000)))
    assert names(fb.plot_fits(fit, x="k").axes[0].xaxis) == ["0", "1", "2"]
    assert sorted(dots(fb.plot_fits(fit, by="k").axes[2], 1)[0]) == [-0.1, 0.1]


def bars(ax, place=0):
    return np.array([[low, high] for (_, low), (_, high) in ax.collections[place].get_segments()])


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("breaks ~ block + tension * wool + z", "gaussian"),
        ("log(breaks) ~ block * wool + tension + z", "gaussian"),
        ("breaks ~ block + wool + tension + poly(z, 2)", "quasipoisson"),
    ],
)
@pytest.mark.parametrize("at", [{}, {"block": "b"}])
def test_the_adjusted_means_are_drawn(formula, family, at):
    data = fb.data("warpbreaks").assign(block=list("aabcb") * 10 + list("abcc"), z=np.arange(54) % 7 * 1.5)
    fit = fb.glm(formula, data, family)
    figure, means = fb.plot_fits(fit, x="tension", at=at), fb.emmeans(fit, "tension", at=at, type="response")
    assert_close(figure.axes[0].lines[0].get_ydata(), means.iloc[:, 1].to_numpy())
    assert_close(bars(figure.axes[0]), means.iloc[:, -2:].to_numpy())
    assert ("block = b" if at else "Averaged over the levels of block, wool") in footnote(figure)


def test_factors_that_add_up_are_not_crossed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.integers(40, size=900).astype(str) for name in "abcde"})
    fit = fb.lm("y ~ .", data.assign(x=rng.normal(size=900), y=rng.normal(size=900)))
    x, y = fb.plot_fits(fit).axes[0].lines[0].get_data()
    beta = fb.coef(fit)
    assert_close(y, beta.iloc[0] + beta.iloc[1:-1].sum() / 40 + beta["x"] * x)


def test_a_mean_over_an_empty_cell_is_left_out():
    fit = fb.lm("breaks ~ wool * tension", fb.data("warpbreaks")[9:])
    figure = fb.plot_fits(fit, x="tension")
    assert list(np.isnan(figure.axes[0].lines[0].get_ydata())) == [True, False, False]
    assert "empty cell" in footnote(figure)


@pytest.mark.parametrize(("formula", "offset"), [("carb ~ wt + offset(log(gear))", None), ("carb ~ wt", "log(gear)")])
@pytest.mark.parametrize(("at", "label"), [({}, "carb per unit of gear"), ({"gear": 100}, "carb at gear = 100")])
def test_an_exposure_gives_rates(cars, formula, offset, at, label):
    fit, unit = fb.glm(formula, cars, "poisson", offset=offset), at.get("gear", 1)
    [ax] = fb.plot_fits(fit, at=at).axes
    x, y = ax.lines[0].get_data()
    assert_close(y, fit.predict({"wt": x, "gear": unit}, type="response"))
    assert_close(dots(ax, 1)[1], unit * cars["carb"] / cars["gear"])
    assert ax.get_ylabel() == label
    assert_close(dots(fb.plot_fits(fit, x="gear").axes[0], 1)[1], cars["carb"])


def test_a_logged_predictor_has_a_log_axis(wb, cars):
    def scale(*models, **options):
        return fb.plot_fits(*models, **options).axes[0].get_xscale()

    assert [scale(wb["log"]), scale(wb["line"], log_x=True)] == ["log", "log"]
    assert {scale(wb), scale(wb["log"], log_x=False), scale(fb.lm("mpg ~ log(am + 1)", cars))} == {"linear"}
    with pytest.raises(fb.FormulaBenchError, match="above 0"):
        scale(fb.lm("mpg ~ am", cars), log_x=True)


def test_an_interaction_of_factors_has_joined_lines():
    data = fb.data("warpbreaks")
    fit = fb.lm("breaks ~ wool * tension", data)
    [ax] = (figure := fb.plot_fits(fit, x="tension", by="wool")).axes
    cells = data.groupby(["wool", "tension"], observed=True)["breaks"].mean().unstack().to_numpy()
    assert_close(np.array([line.get_ydata() for line in ax.lines]), cells)
    assert ax.lines[0].get_linestyle() == "-" and legend(figure) == ["wool = A", "wool = B"]
    assert len(fb.plot_fits(fit, x="tension", by="wool", overlay=False).axes) == 2


def test_a_numeric_by(cars):
    fit = fb.lm("mpg ~ hp * wt", cars)
    assert legend(fb.plot_fits(fit, by="wt")) == ["wt = 2.2", "wt = 3.4", "wt = 3.8"]
    [ax] = fb.plot_fits(fit, by="wt", at={"wt": [2, 4]}).axes
    x, y = ax.lines[1].get_data()
    assert_close(y, fit.predict({"hp": x, "wt": 4}))
    assert_close(dots(ax, 1)[1], cars["mpg"][cars["wt"] < 3])


def test_a_gaussian_process_keeps_its_band(cars):
    fit = fb.gp("mpg ~ wt", cars)
    [ax] = fb.plot_fits(fit).axes
    expected = fit.predict({"wt": ax.lines[0].get_xdata()}, interval="confidence")
    assert_close(np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.unique(expected[["lwr", "upr"]]))


def test_contours_lie_at_their_heights(cars):
    fit = fb.lm("mpg ~ hp + wt + factor(am)", cars)
    lines = fb.plot_contour(fit).axes[0].collections[1]
    drawn = [(level, path.vertices) for level, path in zip(lines.levels, lines.get_paths(), strict=True) if len(path)]
    assert len(drawn) > 5
    for level, points in drawn:
        each = [fit.predict({"hp": points[:, 0], "wt": points[:, 1], "am": am}) for am in (0, 1)]
        assert_close(np.mean(each, axis=0), np.full(len(points), level))
    with pytest.raises(fb.FormulaBenchError, match="two numeric predictors"):
        fb.plot_contour(fit, y="am")
