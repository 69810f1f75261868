"""Rows as points: the dots, a smooth curve through them, and the labels of the extreme ones."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE = 0.05  # the height of a label, as a part of a panel's


def dots(ax: "Axes", x: Any, y: Any, color: str = style.BLUE, marker: str = "o") -> Any:
    """The more there are, the smaller and fainter."""
    size, alpha = (np.interp(np.log10(len(x) or 1), [2, 3.7], ends) for ends in ([20, 6], [0.75, 0.3]))
    return ax.scatter(x, y, size, color=color, marker=marker, alpha=alpha, linewidths=0)


def guide(ax: "Axes", through: tuple[float, float], slope: float) -> None:
    """Where the points should lie."""
    ax.autoscale_view()
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # or the line's own point would widen the panel
    ax.axline(through, slope=slope, color=style.GREY, linewidth=0.8, linestyle="dotted")


def smooth(ax: "Axes", x: pd.Series, y: pd.Series, iterations: int = 0, color: str = style.RED) -> None:
    """Lowess, with R's span. Where most rows share an x it has no neighbours to use, and the means serve."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    y = y[np.isfinite(x) & np.isfinite(y)]
    x = x[y.index]
    if len(y) < 4 or not (span := np.ptp(x)) > 1e-10 * x.abs().max():
        return
    groups = y.groupby((x / span).round(8) * span)
    if groups.ngroups <= 3 or groups.size().max() >= 2 * len(y) // 3:
        curve = groups.mean().reset_index().to_numpy()
    else:
        with np.errstate(all="ignore"):
            curve = lowess(y, x, frac=2 / 3, it=iterations, delta=span / 100)
    ax.plot(*curve.T, color=color, linewidth=1.3)


def name_extremes(ax: "Axes", x: pd.Series, y: pd.Series, labels: pd.Series, score: pd.Series, count: int) -> None:
    """Label the rows with the highest scores, towards the middle of the panel and clear of each other."""
    ax.autoscale_view()
    chosen, taken = score[np.isfinite(x) & np.isfinite(y)].dropna().nlargest(count).index, list[tuple[float, float]]()
    ax.scatter(x[chosen], y[chosen], 22, facecolors="none", edgecolors="#333333", linewidths=0.6)
    for row in y[chosen].sort_values(ascending=False).index:
        across, height = ax.transLimits.transform((x[row], y[row]))
        side, level = (1 if across < 0.5 else -1), height
        step = _LINE if height < 0.2 else -_LINE
        while any(abs(across - other) < 0.35 and abs(level - used) < 0.99 * _LINE for other, used in taken):
            level += step / 4
        taken.append((across, level))
        leader = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5, "shrinkA": 0, "relpos": (side < 0, 0.5)}
        ax.annotate(
            style.wrapped(labels[row], 24, lines=1),
            (x[row], y[row]),
            (across + side * (0.02 if level == height else 0.04), level),
            textcoords="axes fraction",
            arrowprops=None if level == height else leader,
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            in_layout=False,
            **style.LITERAL,
        )
