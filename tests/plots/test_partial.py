import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import dots, footnote, labels

MODELS = {
    "lm(mpg ~ log(hp) + poly(wt, 2) + factor(cyl), mtcars, weights = gear)": lambda d: fb.lm(
        "mpg ~ log(hp) + poly(wt, 2) + factor(cyl)", d, weights="gear"
    ),
    "lm(mpg ~ 0 + wt + factor(cyl), mtcars)": lambda d: fb.lm("mpg ~ 0 + wt + factor(cyl)", d),
    "glm(vs ~ wt + mpg, binomial, mtcars)": lambda d: fb.glm("vs ~ wt + mpg", d, "binomial"),
    "glm(carb ~ wt + factor(cyl), poisson, mtcars)": lambda d: fb.glm("carb ~ wt + factor(cyl)", d, "poisson"),
    "glm(carb ~ wt + log(hp) + factor(am), quasipoisson, mtcars, weights = gear)": lambda d: fb.glm(
        "carb ~ wt + log(hp) + factor(am)", d, "quasipoisson", weights="gear"
    ),
    "glm(cbind(carb, gear) ~ wt + qsec, binomial, mtcars)": lambda d: fb.glm(
        "cbind(carb, gear) ~ wt + qsec", d, "binomial"
    ),
}


@pytest.mark.parametrize("model", MODELS)
def test_termplot_has_rs_numbers(model, cars, r):
    theirs = r(f"lapply(termplot({model}, se = TRUE, plot = FALSE), function(t) unname(cbind(t$y, t$se)))")
    fit = MODELS[model](cars)
    ours = fb.termplot(fit, plot=False)
    assert list(ours) == list(theirs)
    for name, table in ours.items():
        assert_close(table[["y", "se"]].to_numpy(), theirs[name].to_numpy(), 1e-6)
    [ax, *_], first = fb.termplot(fit, se=True).axes, next(iter(ours.values()))
    assert_close(ax.lines[0].get_xydata(), first[["x", "y"]].to_numpy())
    assert_close(ax.collections[0].get_paths()[0].vertices[:, 1].max(), (first["y"] + 2 * first["se"]).max())


@pytest.mark.parametrize("model", list(MODELS)[:4])  # car counts the weights of a GLM twice
def test_added_variables_are_cars(model, cars, r):
    theirs = r(f"{{ pdf(NULL); found <- lapply(car::avPlots({model}), unname); dev.off(); found }}")
    axes = fb.avPlots(MODELS[model](cars)).axes
    assert [ax.get_xlabel() for ax in axes] == [f"{name} | others" for name in theirs]
    for ax, points in zip(axes, theirs.values(), strict=True):
        assert_close(dots(ax).T, points.to_numpy(), 1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_components_and_residuals_are_cars(model, cars, r):
    fit = MODELS[model](cars)
    first = next(term.label for term in fit.recipe.terms if term.variables)
    theirs = r(f"{{ pdf(NULL); found <- unname(car::crPlot({model}, '{first}')); dev.off(); found }}")
    axes = fb.crPlots(fit).axes
    assert_close(dots(axes[0]).T, theirs.to_numpy(), 1e-6)
    assert_close(np.array([dots(ax)[1] for ax in axes]).T, fb.residuals(fit, "partial").to_numpy())


def test_an_added_variable_keeps_the_offset(cars):
    fit = fb.lm("mpg ~ wt + hp + offset(qsec)", cars)
    [ax] = fb.avPlots(fit, "wt", id_n=1).axes
    assert_close(np.polyfit(*dots(ax), 1)[0], fb.coef(fit)["wt"])
    assert labels(ax) == {fb.residuals(fit).abs().idxmax(), fb.residuals(fb.lm("wt ~ hp", cars)).abs().idxmax()}
    counts = fb.glm("carb ~ wt + hp + offset(log(gear))", cars, "poisson", weights="cyl - 4")
    smaller = fb.residuals(fb.update(counts, ". ~ . - wt"), "pearson")[cars["cyl"] > 4]
    assert_close(dots(fb.avPlots(counts, "wt").axes[0])[1], smaller)


def test_a_weight_counts_as_so_many_rows(cars):
    repeats = cars["gear"].to_numpy(int)
    weighted = fb.glm("carb ~ wt + hp", cars, "poisson", weights="gear")
    repeated = fb.glm("carb ~ wt + hp", cars.loc[cars.index.repeat(repeats)], "poisson")
    x, y = dots(fb.avPlots(weighted, "wt").axes[0])
    assert_close(np.repeat([x, y / np.sqrt(repeats)], repeats, axis=1), dots(fb.avPlots(repeated, "wt").axes[0]), 1e-6)


def test_terms_are_picked_and_interactions_left_out(cars):
    fit = fb.lm("mpg ~ wt * hp + qsec + drat + I(2 * drat)", cars)
    figure = fb.crPlots(fit, "~ . - drat - I(2 * drat)")
    assert [ax.get_xlabel() for ax in figure.axes] == ["qsec"] and "wt, hp, wt:hp" in footnote(figure)
    assert "Aliased, so not shown: I(2 * drat)" in footnote(fb.avPlots(fit, "*drat*"))
    with pytest.raises(fb.FormulaBenchError, match="plot_fits"):
        fb.termplot(fit, "wt")
    with pytest.raises(fb.FormulaBenchError, match="'qsec'"):
        fb.avPlots(fit, "qsc")


def test_partitions_give_the_same_pictures(cars):
    frame = pytest.importorskip("dask.dataframe").from_pandas(cars.reset_index(drop=True), 3)
    fits = [fb.lm("mpg ~ log(hp) + wt + factor(cyl)", data) for data in (cars, frame)]
    for draw in (fb.termplot, fb.crPlots, fb.avPlots, fb.plot_fits):
        assert_close(*(draw(fit).axes[0].lines[0].get_xydata() for fit in fits))


def test_pasted_r_draws_them():
    script = "m <- lm(mpg ~ wt + hp, mtcars); termplot(m, partial.resid = TRUE); avPlots(m, ~ wt); crPlots(m)"
    assert [len(figure.axes) for figure in fb.run_r(script).figures] == [2, 1, 2]
