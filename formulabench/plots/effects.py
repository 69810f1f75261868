"""`plot` of means, contrasts and average effects: each with its confidence interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.collection.arrangement import new_labels, selected
from formulabench.collection.coefficients import Row
from formulabench.effects.columns import inputs
from formulabench.effects.contrasts import Means
from formulabench.effects.means import MeansAndContrasts
from formulabench.effects.quantities import Estimates, Quantities, spelled
from formulabench.effects.tukey import TukeyTables
from formulabench.errors import FormulaBenchError
from formulabench.options import Names
from formulabench.plots import style
from formulabench.plots.dispatch import picture
from formulabench.plots.dot_whisker import Look, draw

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LANES = 6  # the most groups that are told apart by colour; more get rows of their own


class Axis(NamedTuple):
    measure: str
    no_effect: float
    log: bool = False


class Intervals(NamedTuple):
    points: pd.DataFrame  # `model` (the lane), `term`, `estimate`, `outer_low` and `outer_high`
    axis: Axis
    level: str
    notes: Sequence[str]
    predictors: Iterable[str] = ()


def common_scale(results: Sequence[Quantities | None]) -> Axis:
    """For several results on one axis. None stands for a model's coefficients."""
    measures = {each.measure if each else "Estimate" for each in results}
    nulls = np.unique([each.no_effect if each else 0 for each in results])
    null = float(nulls[0]) if len(nulls) == 1 else np.nan
    log = null == 1 and not any((each.tests["estimate"] <= 0).any() for each in results if each)
    return Axis(measures.pop() if len(measures) == 1 else "Ratio" if null == 1 else "Estimate", null, log)


def _points(lane: Any, names: Iterable[str], numbers: Any) -> pd.DataFrame:
    frame = pd.DataFrame(np.asarray(numbers, float), columns=["estimate", "outer_low", "outer_high"])
    return frame.assign(model=lane, term=list(names))


def _of_estimates(tables: Mapping[str, Estimates]) -> Intervals:
    """Each model has a lane; or for one model, each group of its means."""
    parts, results = [], [table.quantities for table in tables.values()]
    for (name, table), found in zip(tables.items(), results, strict=True):
        lane: Any = name
        names, within = found.names, list(table.within) if isinstance(table, Means) and len(tables) == 1 else []
        within = [] if "term" in within else within  # the effects of predictors each keep a row
        if 0 < len(within) < found.labels.shape[1] and len(set(groups := spelled(found.labels[within]))) <= _LANES:
            rest = found.labels.drop(columns=within)
            lane, names = groups, spelled(rest, names=list(rest) != ["contrast"])
        parts.append(_points(lane, names, np.column_stack([found.tests["estimate"], found.limits(found.level)])))
    level = " and ".join(dict.fromkeys(f"{100 * each.level:g}%" for each in results))
    remarks = {name: each.remarks() for name, each in zip(tables, results, strict=True)}
    predictors = [name for each in results for name in inputs(each.fit.recipe)]
    return Intervals(pd.concat(parts), common_scale(results), level, style.attributed(remarks), predictors)


def _of_tukey(tables: TukeyTables) -> Intervals:
    parts = [
        _points("", table.index if len(tables) == 1 else f"{term} (" + table.index + ")", table.iloc[:, :3])
        for term, table in tables.items()
    ]
    level = f"{100 * tables.conf_level:g}% family-wise"
    return Intervals(pd.concat(parts), Axis("Difference of means", 0), level, tables.notes, tables)


def _intervals(result: Any) -> Intervals:
    if isinstance(result, TukeyTables):
        return _of_tukey(result)
    tables = {"": result} if isinstance(result, Estimates) else result
    if not (tables and all(isinstance(table, Estimates) for table in tables.values())):
        return picture.dispatch(object)(result)
    return _of_estimates({str(name): table for name, table in tables.items()})


@picture.register(Estimates)
@picture.register(dict)
def plot_intervals(
    result: Any,
    *,
    keep: Names = None,
    drop: Names = None,
    order: Names = None,
    rename: Mapping[str, str] | None = None,
    title: str | None = None,
    xlab: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    points, (measure, null, log), level, notes, predictors = _intervals(result)
    rows, lanes = ([Row.of_text(name, predictors) for name in points[each].unique()] for each in ("term", "model"))
    labels = {row.name: label for row, label in new_labels([*rows, *lanes], rename).items()}
    terms = [row.name for row in selected(rows, keep, drop, order)]
    points = points[points["term"].isin(terms) & points["estimate"].notna()].reset_index(drop=True)
    if points.empty:
        raise FormulaBenchError(" ".join(["No estimate is left to show.", *notes]))
    points = points.assign(inner_low=np.nan, inner_high=np.nan, unidentified=False)
    points[["term", "model"]] = points[["term", "model"]].map(lambda name: labels.get(name, name))
    if points.duplicated(["term", "model"]).any():
        raise FormulaBenchError("Two of the estimates would have the same name. Rename one of them.")
    terms, models = list(dict.fromkeys(labels.get(name, name) for name in terms)), list(points["model"].unique())
    notes = [f"With {level} confidence intervals."] * bool(points["outer_low"].notna().any()) + list(notes)
    look = Look(title=title, xlab=xlab, lwd_outer=0.8, ylab=models[0] if len(models) == 1 < len(lanes) else None)
    return draw(points, terms, models, null, measure, log, notes, look, ax, "Pick some with keep=.")


@picture.register(MeansAndContrasts)
def plot_means_and_contrasts(result: MeansAndContrasts, *, title: str | None = None) -> "Figure":
    """One above the other. For other options, plot either by itself."""
    heights = [min(20, 2 + 0.24 * len(table)) for table in result.values()]
    figure, axes = style.panels(2, None, (7.5, sum(heights) / 2), ncol=1, height_ratios=heights)
    for ax, table in zip(axes, result.values(), strict=True):
        plot_intervals(table, ax=ax)
    figure.set_layout_engine("constrained", hspace=0.1)
    if title:
        style.headline(figure, title)
    return figure
