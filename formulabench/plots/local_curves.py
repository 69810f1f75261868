"""A panel for each group, with its rows and the curves that a model has for it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.abilities import LocalCurves
from formulabench.models.estimate import FittedRows
from formulabench.plots import scatter, style
from formulabench.plots.diagnostic import plot_diagnostics
from formulabench.plots.dispatch import picture
from formulabench.rlang import values
from formulabench.rlang.tree import Name, columns_in, names_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DEFAULT, _MOST = 60, 100  # panels
_POINTS = 101
_LINES: list[dict[str, Any]] = [{"color": style.BLUE}, {"color": style.RED, "linestyle": "dashed"}]


@picture.register(LocalCurves)
def plot_local_curves(
    fit: LocalCurves,
    which: int | Iterable[int] | None = None,
    *,
    groups: Any = None,
    x: str | None = None,
    ncol: int | None = None,
    type: str | None = None,
    id_n: int | None = 3,
    add_smooth: bool = True,
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """The `groups` that are named, or some that are evenly spread. `which` gives the panels of the residuals."""
    rows, group = fit.rows("plot()"), fit.grouping
    columns = {name: rows.frame.value(node) for name, node in columns_in(fit.recipe.predictors).items()}
    numeric = [name for name in fit.inputs if not isinstance(columns[name], values.Factor)]
    if x is not None and x not in numeric:
        raise unknown("numeric predictor of the local model", x, numeric)
    if which is not None or type is not None or not numeric:
        return plot_diagnostics(fit, which, type=type, id_n=id_n, add_smooth=add_smooth, main=main, ax=ax)
    levels, x = group.levels or (), x or numeric[0]
    chosen, codes = _chosen(levels, groups, group.label), values.as_factor(rows.frame.value(group.expr)).relevel(levels)
    along = values.numbers(columns[x])
    # With other inputs, a curve in this one alone would not pass through the rows.
    smooth = not isinstance(columns[x], values.Logical | values.Dates) and not values.is_matrix(columns[x])
    smooth &= {*fit.inputs, *names_in(fit.recipe.offset)} == {x}
    smooth &= Name(x) in columns_in(fit.recipe.predictors).values()
    size = (5.5, 4) if len(chosen) == 1 else (2.4, 1.9)
    figure, axes = style.panels(len(chosen), ax, size, ncol, sharex=True, sharey=True)
    shown = {}
    for each, code in zip(axes, chosen, strict=True):
        own = np.flatnonzero((codes.codes == code) & (rows.prior_weights > 0))
        own = own[np.argsort(along[own], kind="stable")]
        seen = values.to_python(values.take(columns[x], own))
        shown["Observed"] = scatter.dots(each, seen, rows.y[own], style.GREY)
        drawn = smooth and len(own) > 0
        points = np.linspace(along[own[0]], along[own[-1]], _POINTS) if drawn else seen
        frame = _along(rows.frame, own, x, points) if drawn else _rows_at(rows.frame, own)
        for (name, estimate), look in zip(fit.curves().items(), _LINES, strict=False):
            shown[name] = each.plot(points, FittedRows(frame, estimate).mu, linewidth=1.4, **look)[0]
        if isinstance(columns[x], values.Dates):
            style.date_ticks(each)
        place = each.get_subplotspec()
        lowest = ax is not None or not place or place.num1 + place.get_geometry()[1] >= len(chosen)
        style.label(each, f"{group.label} {levels[code]}", x if lowest else None, fit.recipe.response.label)
    style.key(figure, shown, ax)
    if ax is None:
        style.headline(figure, fit.formula if main is None else main)
    some = [f"Showing {len(chosen)} of the {len(levels):,} groups. Name others in groups=."]
    style.footnote(figure, [*some * (groups is None and len(chosen) < len(levels)), *fit.caveats()], ax)
    return figure


def _chosen(levels: tuple[str, ...], groups: Any, label: str) -> list[int]:
    if groups is None:
        return np.linspace(0, len(levels) - 1, min(len(levels), _DEFAULT)).round().astype(int).tolist()
    names = list(map(values.level_label, groups if pd.api.types.is_list_like(groups) else [groups]))
    if not 0 < len(names) <= _MOST:
        raise FormulaBenchError(f"groups= takes from 1 to {_MOST} levels of {label}, and has {len(names):,}.")
    for stray in (name for name in names if name not in levels):
        raise unknown(f"level of {label}", stray, levels)
    return list(map(levels.index, names))


def _rows_at(frame: Frame, indices: Array) -> Frame:
    return Frame(frame.part.take(indices if frame.rows is None else frame.rows[indices]), Selection())


def _along(frame: Frame, own: Array, x: str, points: Array) -> Frame:
    """A group's first row, at each of some values of one column."""
    part = _rows_at(frame, own[:1].repeat(len(points))).part
    return Frame(part.assign(x, values.to_literal(points)), Selection())
