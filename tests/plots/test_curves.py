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
    new = {"hp": x, "wt": cars["wt"][:24].median()}
    expected = np.exp(wb["log"].predict(new, interval="prediction", level=0.8))
    assert_close(y, expected["fit"])
    assert_close(np.unique(ax.collections[1].get_paths()[0].vertices[:, 1]), np.unique(expected[["lwr", "upr"]]))
    assert (x[0], x[-1]) == (cars["hp"].min(), cars["hp"].max())
    assert_close(dots(ax, 2).T, cars[["hp", "mpg"]][:24].to_numpy())
    assert_close(dots(ax, 3).T, cars[["hp", "mpg"]][24:].to_numpy())
    assert legend(figure) == ["line", "log", "Validation rows"] and "wt = 3.44" in footnote(figure)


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
