"""`pairs`, and what helps a scatterplot to be read: `lowess` and `jitter`."""

import itertools
import math
from typing import Any

import numpy as np

from formulabench import rng
from formulabench.engine import descriptive
from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import marks, panels
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import Groups, columns, coordinates, variables
from formulabench.paste.graphics.device import check_grid
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_numeric
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Array, Double, is_text

MAX_SMOOTHING = 2_000_000_000  # rows, times the lines that lowess fits to them
_OWN = {"x", "formula", "data", "labels", "main", "log", "gap", "xlim", "ylim", "oma", "response", "row1attop"}
bind = binder("Base graphics")


def _lowess(x: Array, y: Array, share: float, iterations: int, delta: float | None = None) -> tuple[Array, Array]:
    if not len(x) or not np.isfinite(x + y).all() or not share > 0 or iterations < 0:
        raise FormulaBenchError("lowess() needs points that are all finite, a positive f, and iter of 0 or more.")
    x, y = x[order := np.argsort(x, kind="stable")], y[order]
    anchors = descriptive.lowess_anchors(x, 0.01 * np.ptp(x) if delta is None else delta)
    if max(len(x), 5_000) * len(anchors) * (iterations + 1) > MAX_SMOOTHING:
        raise Refusal("This lowess() would take too long. Give it a larger delta, fewer iterations or fewer rows.")
    return x, descriptive.lowess(x, y, anchors, share, iterations)


@graphic("lowess", "x y f iter delta", adds=True, silent=False)
def lowess(g: Given) -> dict[str, Array]:
    delta = g.number("delta", 0) if "delta" in g else None
    x, y = _lowess(*coordinates(g)[:2], g.number("f", 2 / 3), int(g.number("iter", 3)), delta)
    return {"x": x, "y": y}


@graphic("panel.smooth", "x y col bg pch cex col.smooth span iter ...", adds=True)
def panel_smooth(g: Given) -> None:
    ax, (x, y, *_) = g.device.panel(), coordinates(g)
    marks.points(g, ax, x, y)
    if (known := np.isfinite(x + y)).any():
        curve = _lowess(x[known], y[known], g.number("span", 2 / 3), int(g.number("iter", 3)))
        marks.line(g.having(col=g["col_smooth"] or 2), ax, *curve)


@bind("jitter", draws=True)
def jitter(x: Any, factor: float = 1, amount: float | None = None) -> Any:
    """By default, a fifth of the least distance between values that differ by more than a thousandth of the range."""
    if not len(known := (values := cells(x))[np.isfinite(values)]):
        return x
    span = np.ptp(known) or abs(known[0]) or 1
    if amount is None:
        distinct = np.unique(np.round(known, 3 - math.floor(math.log10(span))))
        amount = factor / 5 * abs(np.diff(distinct).min() if distinct[1:].size else (distinct[0] or span) / 10)
    else:
        amount = amount or factor * span / 50
    return Double(values + rng.runif(len(values), -amount, amount), x.attributes)


def draw_pairs(g: Given, found: Groups) -> None:
    """Each variable against each other, on a page of their own."""
    if (count := len(found)) < 2:
        raise FormulaBenchError("pairs() needs two columns or more.")
    check_grid(count, count)
    values = [as_numeric(as_groups(x) if is_text(x) else x) for _, x in found]
    ends = {which: [panels.limits(g, which, x) for x in values] for which in "xy"}
    names, inches = marks.cycled(g.texts("labels", (name for name, _ in found)), count), min(14, max(6.4, 1.3 * count))
    g.session.count_drawn("panels", count**2)
    figure, edge = g.device.page(1, 1), 0.55 / inches
    figure.set(size_inches=(inches, inches), layout_engine="none")
    margins = {"left": edge, "right": 1 - edge, "bottom": edge, "top": 1 - edge * (1 + 0.6 * ("main" in g))}
    grid = figure.add_gridspec(count, count, wspace=0.1, hspace=0.1, **margins)
    g.device.adopt(figure)
    for row, column in itertools.product(range(count), repeat=2):
        part = "diag_panel" if row == column else "lower_panel" if row > column else "upper_panel"
        if row != column and part in g.values and part not in g:  # NULL leaves that half out
            continue
        ax = g.device.axes = panels.bare(
            figure.add_subplot(grid[row if g.flag("row1attop", True) else -1 - row, column])
        )
        panels.set_window(g, ax, [ends["x"][column], ends["y"][row]])
        panels.box(g.only(), ax)
        _outer_axes(g, ax, row, column, count)
        _fill(g, part, values[column], values[row])
        if row == column:
            size = min(1.6, 9 * inches / count / max(map(len, names)) / 1.1)
            place = {"ha": "center", "va": "center", "transform": ax.transAxes, "zorder": 3}
            ax.text(
                0.5, 0.8 if part in g else 0.5, names[row], **place, **marks.font(g.only("cex_labels"), "labels", size)
            )
    panels.titles(g.only("main", outer=True), ax)
    g.device.as_in_r = False


def _outer_axes(g: Given, ax: Any, row: int, column: int, count: int) -> None:
    """They alternate between the two sides of the page, as in R."""
    ax.tick_params(labelsize=7.5)
    if row == (0 if column % 2 else count - 1):
        panels.number_axis(g, ax, 1, 4)
        ax.xaxis.set_ticks_position("top" if column % 2 else "bottom")
    if column == (0 if row % 2 else count - 1):
        panels.number_axis(g, ax, 2, 4)
        ax.yaxis.set_ticks_position("left" if row % 2 else "right")


def _fill(g: Given, part: str, x: Array, y: Array) -> None:
    name = part if part in g or part == "diag_panel" else "panel"
    if name in g:
        passed = (key for key in g.written if key not in _OWN and not key.endswith(("panel", "labels", "subset")))
        g.function(name)(
            *[x, y][: 1 + (part != "diag_panel")], dots=[(key.replace("_", "."), g[key]) for key in passed]
        )
    elif name == "panel":
        marks.points(g.defaults(cex=0.75), g.device.axes, x, y)


_LACKING = "!horInd !verInd !text.panel"


@graphic("pairs", f"x labels panel ... {_LACKING}")
def pairs(g: Given) -> None:
    draw_pairs(g, columns(g.needed("x")))


graphic("pairs", f"formula data ... subset {_LACKING}", of="formula")(lambda g: draw_pairs(*variables(g)))
