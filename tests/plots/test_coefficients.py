import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import footnote, legend, names


def terms(*models, **options):
    return list(fb.multiplot(*models, plot=False, **options)["term"])


def test_the_numbers(cars, r):
    estimate, error = np.asarray(r("coef(summary(glm(am ~ wt, binomial, mtcars)))[, 1:2]")).T
    fit = fb.glm("am ~ wt", cars, family="binomial")
    table = fb.coefplot(fit, outer_ci=3, plot=False)
    assert list(table) == ["model", "term", "estimate", "inner_low", "inner_high", "outer_low", "outer_high"]
    expected = estimate[:, None] + error[:, None] * [0, -1, 1, -3, 3]
    assert_close(table.iloc[:, 2:], expected)
    falling = fb.coefplot(fit, outer_ci=3, trans=lambda x: np.exp(-x), plot=False)
    assert_close(falling.iloc[:, 2:], np.exp(-expected[:, [0, 2, 1, 4, 3]]))


def test_standardised_coefficients_are_those_of_scaled_columns(cars, r):
    def ours(fit):
        return fb.coefplot(fit, standardize=True, plot=False)["estimate"].to_numpy()

    scaled = "scale(model.matrix(~ wt * factor(am), mtcars)[, -1])"
    assert_close(ours(fb.lm("mpg ~ wt * factor(am)", cars)), r(f"unname(coef(lm(scale(mtcars$mpg) ~ {scaled})))[-1]"))
    counts = fb.glm("carb ~ wt * factor(am)", cars, family="poisson")
    assert_close(ours(counts), r(f"unname(coef(glm(mtcars$carb ~ {scaled}, poisson)))[-1]"))
    repeated = cars.loc[cars.index.repeat(cars["carb"])]
    assert_close(ours(fb.lm("mpg ~ 0 + wt + hp", cars, weights="carb")), ours(fb.lm("mpg ~ 0 + wt + hp", repeated)))


def test_choosing_sorting_and_renaming(wb):
    fit = wb["groups"]
    levels, slopes = ["factor(cyl)6", "factor(cyl)8"], ["hp:factor(cyl)6", "hp:factor(cyl)8"]
    assert terms(fit, predictors="cyl") == levels + slopes
    assert terms(fit, predictors="factor(cyl)", strict=True, coefficients="hp") == ["hp", *levels]
    assert terms(fit, predictors="hp:factor(cyl)", strict=True) == slopes
    assert terms(fit, sort="magnitude", decreasing=True) == list(fb.coef(fit).sort_values(ascending=False).index)
    assert terms(fit, sort="alphabetical", intercept=False, new_names={"hp": "Power"}) == [*levels, *slopes, "Power"]
    assert list(wb.multiplot(names=["a", "b", "c"], coefficients="hp", plot=False)["model"]) == ["a", "c"]


@pytest.mark.parametrize("horizontal", [False, True])
def test_each_point_and_bar_is_drawn_in_its_row_and_lane(wb, horizontal):
    table, [ax] = wb.multiplot(plot=False), wb.multiplot(horizontal=horizontal).axes
    rows, flip = names(ax.xaxis if horizontal else ax.yaxis), slice(None, None, -1 if horizontal else 1)
    points = [line.get_xydata()[:, flip] for line in ax.lines if line.get_marker() == "o"]
    assert_close(np.concatenate(points)[:, 0], table["estimate"])
    assert [rows[round(at)] for at in np.concatenate(points)[:, 1]] == list(table["term"])
    assert points[0][0, 1] < points[1][0, 1] < points[2][0, 1]
    bars = [np.array(each.get_segments())[..., flip] for each in ax.collections if len(each.get_segments())]
    assert_close(np.concatenate(bars[::2])[..., 0], table[["outer_low", "outer_high"]])
    assert_close(np.concatenate(bars[1::2])[..., 0], table[["inner_low", "inner_high"]])


def test_panels(wb):
    assert [ax.get_title() for ax in wb.multiplot(single=False).axes] == list(wb)
    assert [ax.get_title() for ax in wb.multiplot(by="model", coefficients=["hp", "wt"]).axes] == ["hp", "wt"]
    [ax] = wb.multiplot(secret_weapon=True, coefficients="hp", drop=True).axes
    assert names(ax.xaxis) == ["line", "groups"]
    assert legend(wb.multiplot(names=["_a", "b", "c"], legend_reverse=True)) == ["c", "b", "_a"]


@pytest.mark.parametrize("trans", [None, np.exp])
def test_unidentified_estimates_do_not_set_the_scale(trans):
    data = fb.data("InsectSprays").assign(count=lambda d: d["count"].where(d["spray"] != "C", 0))
    figure = fb.coefplot(fb.glm("count ~ spray", data, family="poisson"), trans=trans)
    [ax] = figure.axes
    assert np.abs(np.log(ax.get_xlim()) if trans else ax.get_xlim()).max() < 4
    [hollow] = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    assert names(ax.yaxis)[int(hollow.get_ydata()[0])] == "sprayC" and "sprayC" in footnote(figure)


def test_what_is_not_shown_is_said(cars):
    wb = fb.Workbench(cars)
    wb.register({"twice": "mpg ~ wt + I(2 * wt) + I(1000 * hp)", "broken": "log(am) ~ wt"})
    wb.register("hasty", "am ~ wt", family="binomial", maxit=1)
    with pytest.warns(fb.FormulaBenchWarning):
        said = footnote(wb.multiplot())
    for words in (
        "not shown: I(2 * wt)",
        "broken could not be fitted",
        "hasty did not converge",
        "small to see: I(1000",
    ):
        assert words in said


def test_hundreds_of_coefficients_keep_their_names_apart():
    data = pd.DataFrame({"g": np.arange(600) % 300, "y": np.random.default_rng(0).normal(size=600)})
    figure = fb.coefplot(fb.lm("y ~ factor(g)", data))
    assert figure.get_figheight() < 42 and sum(map(bool, names(figure.axes[0].yaxis))) == 150


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pointSize": 2}, "point_size"),
        ({"standardise": True}, "standardize"),
        ({"coefficients": "wtt"}, "'wt'"),
        ({"predictors": "cly"}, "'cyl'"),
        ({"new_names": {"log(hp)": "wt"}}, "two coefficients"),
        ({"coefficients": "(Intercept)", "intercept": False}, "No coefficient"),
        ({"names": ["a"]}, "each of the 3"),
        ({"sort": "up"}, "magnitude"),
        ({"color": "nosuch"}, "nosuch"),
        ({"trans": "exp"}, "function"),
        ({"outer_ci": -1}, "negative"),
    ],
)
def test_mistakes_are_named(wb, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        wb.multiplot(**options)


def test_the_options_for_factors_and_the_intercept(cars):
    fit = fb.lm("mpg ~ wt * size + factor(am) + factor(vs)", cars.assign(size=np.where(cars["hp"] > 99, "xl", "s")))

    def terms(**options):
        return list(fb.coefplot(fit, plot=False, **options)["term"])

    assert terms(factors="size") == ["sizexl", "wt:sizexl"]
    assert terms(factors="size", only=True, shorten="size") == ["xl"]
    assert terms(shorten=True, intercept=False, intercept_name="wt") == ["xl", "factor(am)1", "factor(vs)1", "wt:xl"]
    assert terms(factors="size", shorten=True, new_names={"sizexl": "Large"}) == ["Large", "wt:xl"]
    assert fb.coefplot(fit, alpha=0.3).axes[0].lines[-1].get_alpha() == 0.3


@pytest.mark.parametrize(
    ("draw", "options", "words"),
    [
        (fb.plot, {"whch": 1}, "Did you mean 'which'"),
        (fb.plot_scorecard, {"statistcs": "all"}, "Did you mean 'statistics'"),
        (fb.coefplot, {"point_size": "big"}, "takes a number"),
        (fb.coefplot, {"inner_ci": None}, "0 for no bar"),
    ],
)
def test_a_mistaken_option_is_named(cars, draw, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        draw(fb.lm("mpg ~ wt", cars), **options)
