"""Adjusted means along one predictor, with a line for each level of a second, and a panel for each of the rest."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.effects.quantities import Estimates, spelled
from formulabench.errors import FormulaBenchError
from formulabench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 36
_DODGE = 0.08  # between the error bars of neighbouring lines, where a level is 1 wide


def _groups(labels: pd.DataFrame) -> dict[str, Any]:
    names = pd.Series(spelled(labels) if labels.shape[1] else "", labels.index)
    return {name: names == name for name in names.unique()}


def _line(axes: "Axes", x: pd.Series, found: pd.DataFrame, position: int, shift: float, intervals: bool) -> Any:
    mean, low, high = (found[name].to_numpy() for name in ("estimate", "conf.low", "conf.high"))
    look: dict[str, Any] = {"color": style.color(position)}
    if x.dtype.kind in "fiuM":
        if intervals:
            axes.fill_between(x, low, high, alpha=0.15, linewidth=0, **look)
        return axes.plot(x, mean, **look)[0]
    codes, levels = pd.factorize(x)
    style.level_ticks(axes, list(levels))
    if intervals:
        axes.vlines(codes + shift, low, high, **look)
    return axes.plot(codes + shift * intervals, mean, marker=style.marker(position), linewidth=1, **look)[0]


def plot_mean_lines(
    tables: Sequence[Estimates], intervals: bool = True, title: str | None = None, ax: "Axes | None" = None
) -> "Figure":
    """In each table, the first column of labels goes along the bottom, and the second has the lines."""
    panels = []
    for table in tables:
        labels = table.quantities.labels.reset_index(drop=True)
        if not labels.shape[1]:
            raise FormulaBenchError("There is only one mean. Name a predictor to draw it along.")
        found = pd.DataFrame(table.quantities.columns())
        panels += [(table, name, labels[rows], found[rows]) for name, rows in _groups(labels.iloc[:, 2:]).items()]
    if not 0 < len(panels) <= MAX_PANELS:
        raise FormulaBenchError(f"That is {len(panels):,} panels, and from 1 to {MAX_PANELS} can be drawn.")
    size = (5.6, 4) if len(panels) == 1 else (4, 3.2)
    figure, every = style.panels(len(panels), ax, size, sharey=len(tables) == 1)
    for axes, (table, heading, labels, found) in zip(every, panels, strict=True):
        groups, lines = _groups(labels.iloc[:, 1:2]), {}
        shifts = _DODGE * (np.arange(len(groups)) - (len(groups) - 1) / 2)
        for position, (name, rows) in enumerate(groups.items()):
            lines[name] = _line(axes, labels[rows].iloc[:, 0], found[rows], position, shifts[position], intervals)
        style.label(axes, heading, labels.columns[0], table.quantities.measure)
        if len(lines) > 1:
            style.legend(axes, lines, loc="best")
    if title:
        style.headline(figure, title)
    style.footnote(figure, tables[0].notes if len(tables) == 1 else (), ax)
    return figure
