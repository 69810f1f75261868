"""Actual and predicted responses in their original units: `plot_predicted` and `plot_residuals`."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.design.new_data import as_fitted
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows
from formulabench.models.scales import Scale
from formulabench.options import checks_options
from formulabench.plots import scatter, style
from formulabench.plots.sampling import Sample, sample_rows
from formulabench.resampling.scores import observed
from formulabench.rlang.tree import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Outcomes(NamedTuple):
    """One model's rows, with `actual`, `predicted`, `residual` and any `offset`."""

    own: Sample
    held: Sample | None  # the validation rows
    scale: Scale
    response: str


def outcomes_of(model_list: ModelList, validation: Any) -> dict[str, Outcomes]:
    """`validation` is other data, or whether to use the workbench's."""
    wanted = validation is not None and validation is not False
    source = model_list.validation_rows(None if validation is True else validation) if wanted else None
    jobs = [functools.partial(_outcomes, name, fit, source) for name, fit in model_list.fits.items()]
    return dict(zip(model_list.fits, model_list.together(jobs), strict=True))


def _outcomes(name: str, fit: Fit, validation: Source | None) -> Outcomes:
    if fit.recipe.categorical or (fit.loss is None and fit.response != "multivariate"):
        raise FormulaBenchError(
            f"{name} predicts {fit.predicts}, which cannot be drawn against the response. Use multiplot()."
        )
    scale = fit.scale

    def measure(rows: FittedRows) -> dict[str, Array]:
        actual, predicted = observed(rows.frame, rows.estimate.recipe, scale).y, scale.inverse(rows.mu)
        offset = {"offset": rows.plus_offset(np.zeros(len(actual)))} if rows.estimate.recipe.offset else {}
        return {"actual": actual, "predicted": predicted, "residual": actual - predicted, **offset}

    own = sample_rows(fit.reduce, fit.nobs, measure)
    try:
        held = None if validation is None else _sample_new(fit, scale, validation, measure)
    except FormulaBenchError as error:
        advice = "To leave it out of the plot, give validation=False."
        raise FormulaBenchError(f"{name} cannot predict the validation data. {error.message} {advice}") from error
    response = fit.recipe.response.label if scale.plain else shown(scale.base)
    return Outcomes(own, held, scale, response.replace("`", ""))


def _sample_new(fit: Fit, scale: Scale, source: Source, measure: Callable[[FittedRows], dict[str, Array]]) -> Sample:
    recipe = fit.recipe
    recipe = replace(recipe, response=replace(recipe.response, expr=scale.base), weights=None)
    estimate, reads = replace(fit.estimate, recipe=recipe), [scale.base, *recipe.predictors]
    each = as_fitted(source, reads, recipe.assigned).over(lambda part: new_rows(estimate, part, reads), reads)
    return sample_rows(each, sum(each(lambda rows: rows.frame.count)), measure)


def notes_on(model_list: ModelList, outcomes: Iterable[Outcomes]) -> list[str]:
    notes = model_list.key if len(model_list.fits) > 1 else []
    for each in outcomes:
        notes += each.own.note() + (each.held.note("validation rows") if each.held else [])
        notes += [] if each.scale.plain else [f"Transformed responses are shown in the units of {each.response}."]
    return list(dict.fromkeys([*notes, *model_list.notes]))


def _side_by_side(
    models: tuple[Any, ...], residuals: bool, validation: Any, id_n: int, ncol: int | None, ax: "Axes | None"
) -> "Figure":
    model_list = as_model_list(*models, tolerant=True)
    outcomes = outcomes_of(model_list, validation)
    alike = len({each.response for each in outcomes.values()}) == 1
    size = (5.6, 4.4) if len(outcomes) == 1 else (3.5, 3.2)
    figure, axes = style.panels(len(outcomes), ax, size, ncol, sharex=alike, sharey=alike)
    keys, extremes = {}, []
    for panel, (name, each) in zip(axes, outcomes.items(), strict=True):
        rows, binary = each.own.rows, each.own.rows["actual"].isin([0, 1]).all()
        # Yes-or-no outcomes along the bottom would be two stripes. Up the side, their smooth is a calibration curve.
        x, y = ("predicted", "residual") if residuals else ("predicted", "actual")[:: 1 if binary else -1]
        keys["Fitted rows"] = scatter.dots(panel, rows[x], rows[y])
        if each.held and each.held.total:
            keys["Validation rows"] = scatter.dots(panel, each.held.rows[x], each.held.rows[y], style.RED, "^")
        if x == "predicted":
            scatter.smooth(panel, rows[x][rows["random"]], rows[y][rows["random"]], color="#333333")
        captions = [f"{x.title()} {each.response}", "Residual" if residuals else f"{y.title()} {each.response}"]
        title = name if len(outcomes) > 1 or not model_list.key else model_list.fits[name].formula
        style.label(panel, title, *captions)
        extremes.append((rows[x], rows[y], rows["label"], rows["residual"].abs()))
    if not residuals:
        for panel, (across, up, *_) in zip(axes, extremes, strict=True):
            ends = pd.concat([across, up])[np.isfinite].agg(["min", "max"])
            panel.update_datalim(np.column_stack([ends, ends]))
    for panel, points in zip(axes, extremes, strict=True):  # now that the shared limits are settled
        scatter.name_extremes(panel, *points, id_n)
        scatter.guide(panel, (0, 0), 0 if residuals else 1)
    if len(keys) > 1:
        style.key(figure, keys, ax)
    style.footnote(figure, notes_on(model_list, outcomes.values()), ax)
    return figure


@checks_options
def plot_predicted(
    *models: Any, validation: Any = True, id_n: int = 0, ncol: int | None = None, ax: "Axes | None" = None
) -> "Figure":
    """Draw predicted against actual responses, a panel for each model. A good model keeps near the diagonal.

    A workbench's validation rows are drawn too, unless `validation` is False or other data. `id_n` labels that many
    of the worst rows.

    >>> cars = fb.data("mtcars")
    >>> wb = fb.Workbench(cars[:24], validation=cars[24:])
    >>> wb.register({"line": "mpg ~ hp", "log": "log(mpg) ~ log(hp)"})
    >>> wb.plot_predicted().savefig("predicted.png")
    """
    return _side_by_side(models, False, validation, id_n, ncol, ax)


@checks_options
def plot_residuals(
    *models: Any, validation: Any = True, id_n: int = 3, ncol: int | None = None, ax: "Axes | None" = None
) -> "Figure":
    """Draw each model's residuals against its predictions, side by side on one scale. Options as for `plot_predicted`.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"line": "mpg ~ hp", "curve": "mpg ~ poly(hp, 2)"})
    >>> wb.plot_residuals().savefig("residuals.png")
    """
    return _side_by_side(models, True, validation, id_n, ncol, ax)
