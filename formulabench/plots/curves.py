"""`plot_fits`: several models over the data, along one predictor."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.covariance import errors_by_model, notes_on_errors
from formulabench.options import checks_options
from formulabench.plots import scatter, style
from formulabench.plots.adjusted import Band
from formulabench.plots.scene import Scene, levels_of, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEPS = 200  # along a curve
_FEW = 24  # the most groups; and the most values of a numeric factor that are drawn as levels
_DISTINCT = 6  # the most values of a covariate that each make a group
_VALIDATION = "Validation rows"


@checks_options
def plot_fits(
    *models: Any,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    interval: str | None = "confidence",
    level: float = 0.95,
    overlay: bool | None = None,
    log_x: bool | None = None,
    validation: Any = True,
    vcov: Any = None,
    cluster: Any = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw models of one response over the data, along the column `x`, by default the first numeric predictor.

    The curves are adjusted means, as `emmeans` gives them: averaged over the other factors, with covariates at their
    means, unless `at` holds them. `by` gives a panel for each value of another predictor or, with `overlay`, a line.
    `interval` is "confidence", "prediction" or None. `validation` is as for `plot_predicted`, and `vcov` and `cluster`
    as for `model_table`.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"line": "mpg ~ hp + wt", "log": "log(mpg) ~ log(hp) + factor(am)"})
    >>> wb.plot_fits(x="hp", by="am", at={"wt": 3}).savefig("fits.png")
    """
    interval = one_of("interval", interval or "none", ["none", "confidence", "prediction"])
    model_list = as_model_list(*models, tolerant=True)
    if vcov is not None or cluster is not None:
        errors = errors_by_model(model_list.fits, vcov, cluster)
        fits = {name: fit.with_parameters(errors[name]) for name, fit in model_list.fits.items()}
        model_list = replace(model_list, fits=fits).with_notes(*notes_on_errors(fits, errors))
    scene = Scene(model_list, validation, at, x, by)
    given = None if by is None else scene.at.pop(by, None)
    x = _along(scene, x, by)
    scene.spanning(x=x, **({} if by is None else {"by": by}))
    rows, held, both = scene.rows, scene.held, pd.concat([scene.rows, scene.held])
    discrete = rows["x"].dtype.kind not in "fM" or (x in scene.factors and rows["x"].nunique() <= _FEW)
    levels = levels_of(both["x"]) if discrete else None
    log = scene.is_logged(x) and not discrete if log_x is None else log_x
    if log and (discrete or rows["x"].dtype.kind != "f" or both["x"].min() <= 0):
        raise FormulaBenchError(f"A log axis needs numbers above 0, and {x} has others. Give log_x=False.")
    groups, nearest = _groups(scene, by, given)
    overlay = by is not None and (discrete or nearest if overlay is None else overlay)
    titles = [f"{by} = {style.spelled(group)}" if by else "" for group in groups]
    panels, series = (list(scene.fits), titles) if overlay else (titles, list(scene.fits))
    size = (6.4, 4.4) if len(panels) == 1 else (3.6, 3.4)
    figure, axes = style.panels(len(panels), ax, size, sharex=True, sharey=True)
    keys, only_seen = {}, discrete or x in scene.factors  # a factor has no values between its levels
    for i, group in enumerate(groups):
        here, apart = (each[each["group"] == i] for each in (rows, held))
        for j, (name, means) in enumerate(scene.means.items()):
            own = scene.outcomes[name].own.data
            own = own[own[by] == group] if by in own and not nearest else own
            seen = own[x] if {x, by or x} <= set(own) else (rows if nearest else here)["x"]
            if len(own) and len(seen):
                grid = levels_of(seen) if only_seen else span(pd.concat([seen, apart["x"]]), _STEPS, log)
                band = means.band({x: grid} | ({by: [group]} if by else {}), scene.at, interval, level)
                panel, position = (j, i) if overlay else (i, j)
                keys[series[position]] = _curve(axes[panel], grid, band, levels, position, len(series), overlay)
        for each in axes if overlay else [axes[i]]:
            lane = (i, len(groups)) if overlay else (0, 1)
            _points(each, here, levels, style.color(i) if overlay else style.GREY, "o", *lane)
            if len(apart):
                keys[_VALIDATION] = _points(each, apart, levels, style.color(i) if overlay else "#222222", "^", *lane)
    if overlay and _VALIDATION in keys:
        keys[_VALIDATION] = scatter.dots(axes[0], [], [], "#222222", "^")
    for each, title in zip(axes, panels, strict=True):
        if levels is not None:
            style.level_ticks(each, list(levels))
        elif log:
            style.log_scale(each, "x", (rows["x"].min(), rows["x"].max()))
        elif rows["x"].dtype.kind == "M":
            style.date_ticks(each)
        style.label(each, None if overlay and len(panels) == 1 else title, x, scene.response)
    _keep_data_in_view(axes, both["actual"])
    style.key(figure, {name: keys[name] for name in [*series, _VALIDATION] if name in keys}, ax)
    said = [f"With {100 * level:g}% {interval} intervals."] * (interval != "none")
    said += [f"Each row goes with the nearest value of {by}."] * nearest
    style.footnote(figure, [*said, *scene.notes()], ax)
    return figure


def _along(scene: Scene, x: str | None, by: str | None) -> str:
    """The column along the bottom."""
    free = (name for name in (*scene.numeric, *scene.predictors) if name != by and name not in scene.at)
    if x is None and (x := next(free, None)) is None:
        raise FormulaBenchError("There is no predictor left to draw the models along. Try plot_residuals().")
    if x == by or x in scene.at or not all(map(pd.api.types.is_scalar, scene.at.values())):
        raise FormulaBenchError(
            "x=, by= and at= take different predictors, and at= one value for each but that of by=."
        )
    return x


def _groups(scene: Scene, by: str | None, given: Any) -> tuple[list[Any], bool]:
    """The values of `by`, and whether rows go with the nearest of them. The rows are marked with their `group`."""
    if by is None:
        scene.rows["group"] = scene.held["group"] = 0
        return [None], False
    column = scene.rows["by"]
    groups, nearest = levels_of(column), by in scene.numeric and (given is not None or column.nunique() > _DISTINCT)
    if given is not None:
        known = next(means.columns[by] for means in scene.means.values() if by in means.columns)
        groups = levels_of(pd.Series(known.shown(known.read(given))))
    elif nearest:  # the middle of each third of the rows
        groups = levels_of(_rounded(column.quantile([1 / 6, 1 / 2, 5 / 6], interpolation="nearest")))
    if len(groups) > _FEW:
        raise FormulaBenchError(f"by={by!r} would make {len(groups):,} groups. Pick up to {_FEW} values with at=.")
    groups = groups.astype(column.dtype) if nearest else groups
    for rows in (scene.rows, scene.held):
        rows["group"] = groups.get_indexer(rows["by"], method="nearest" if nearest else None)
    return list(groups), nearest


def _rounded(values: pd.Series) -> pd.Series:
    """To two digits of their spread, or of the least of them if that is positive and smaller."""
    if values.dtype.kind != "f" or not (spread := np.ptp(values)):
        return values
    return values.round(1 - math.floor(math.log10(min(spread, values.min()) if values.min() > 0 else spread)))


def _shift(position: int, count: int) -> float:
    return (position - (count - 1) / 2) * min(0.15, 0.7 / count)


def _curve(
    ax: "Axes", grid: pd.Index, band: Band, levels: pd.Index | None, position: int, count: int, joined: bool
) -> Any:
    (centre, low, high), color, dashes = map(np.ravel, band), style.color(position), style.dashes(position // 3 + 1)
    if levels is None:
        ax.fill_between(grid, low, high, color=color, alpha=0.22 / count**0.4, linewidth=0)
        return ax.plot(grid, centre, color=color, linestyle=dashes, linewidth=1.6)[0]
    across = levels.get_indexer(grid) + _shift(position, count)
    ax.vlines(across, low, high, color, linewidth=1.6, zorder=2)
    look: dict[str, Any] = {"marker": style.marker(position), "markersize": 7, "mec": "white", "mew": 0.6}
    return ax.plot(across, centre, color=color, linestyle=dashes if joined else "", **look)[0]


def _points(
    ax: "Axes", rows: pd.DataFrame, levels: pd.Index | None, color: str, marker: str, lane: int, lanes: int
) -> Any:
    if levels is None:
        return scatter.dots(ax, rows["x"], rows["actual"], color, marker)
    across = scatter.jittered(levels.get_indexer(rows["x"]) + _shift(lane, lanes), 0.3 if lanes == 1 else 0.12 / lanes)
    dots = scatter.dots(ax, across, rows["actual"], color, marker)
    dots.set_alpha(dots.get_alpha() * (1 if lanes == 1 else 0.45))  # or they would hide the means of their colour
    return dots


def _keep_data_in_view(axes: list["Axes"], actual: pd.Series) -> None:
    """A wild curve or band must not squash the rows into a line."""
    (low, high), room = axes[0].get_ylim(), actual.max() - actual.min()
    if room > 0:
        axes[0].set_ylim(max(low, actual.min() - room), min(high, actual.max() + room))
