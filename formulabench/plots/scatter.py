"""Rows as points: the dots, a smooth curve through them, and the labels of the extreme ones."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.engine.descriptive import lowess, lowess_anchors
from formulabench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def dots(ax: "Axes", x: Any, y: Any, color: str = style.BLUE, marker: str = "o") -> Any:
    """The more there are, the smaller and fainter."""
    size, alpha = (np.interp(np.log10(len(x) or 1), [2, 3.7], ends) for ends in ([20, 6], [0.75, 0.3]))
    return ax.scatter(x, y, size * (1 if marker == "o" else 1.6), color=color, marker=marker, alpha=alpha, linewidths=0)


def jittered(x: Any, reach: float) -> Any:
    return x + np.random.default_rng(0).uniform(-reach, reach, len(x))


def guide(ax: "Axes", through: tuple[float, float], slope: float) -> None:
    """Where the points should lie."""
    ax.autoscale_view()
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # or the line's own point would widen the panel
    ax.axline(through, slope=slope, color=style.GREY, linewidth=0.8, linestyle="dotted")


def smooth(ax: "Axes", x: pd.Series, y: pd.Series, iterations: int = 0, color: str = style.RED) -> None:
    """Lowess, with R's span."""
    y = y[np.isfinite(x) & np.isfinite(y)]
    x = x[y.index]
    if len(y) < 4 or not (span := np.ptp(x)) > 1e-10 * x.abs().max():
        return
    across, up = (each.to_numpy(float)[np.argsort(x.to_numpy(), kind="stable")] for each in (x, y))
    curve = lowess(across, up, lowess_anchors(across, span / 100), iterations=iterations)
    ax.plot(across, curve, color=color, linewidth=1.3)


def name_extremes(ax: "Axes", x: pd.Series, y: pd.Series, labels: pd.Series, score: pd.Series, count: int) -> None:
    """Ring and label the rows with the highest scores. Labels face the middle, and keep clear of each other."""
    chosen = y[score[np.isfinite(x) & np.isfinite(y)].dropna().nlargest(count).index].sort_values().index[::-1]
    ax.scatter(x[chosen], y[chosen], 22, facecolors="none", edgecolors="#333333", linewidths=0.6)
    ax.autoscale_view()
    size = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    spots = ax.transLimits.transform(np.column_stack([x[chosen], y[chosen]])) * size  # in points
    taken = [(across - 2, across + 2, height) for across, height in spots]
    for row, (across, height) in zip(chosen, spots, strict=True):
        text, side = style.wrapped(labels[row], 24, lines=1), 1 if across < size[0] / 2 else -1
        (left, right), rise = sorted([across + 5 * side, across + (5 + 4.5 * len(text)) * side]), 0
        while any(left < end and start < right and abs(height + rise - level) < 9 for start, end, level in taken):
            rise += 3 if height < size[1] / 4 else -3
        taken.append((left, right, height + rise))
        leader = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5, "shrinkA": 0, "relpos": (side < 0, 0.5)}
        ax.annotate(
            text,
            (x[row], y[row]),
            (side * (8 if rise else 5), rise),
            textcoords="offset points",
            arrowprops=leader if rise else None,
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            in_layout=False,
            **style.LITERAL,
        )
