"""Plain pictures of a few columns: quantiles with a band, influence bubbles, residuals, and intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.plots import style
from formulabench.plots.scatter import name_extremes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _points(x: Array, y: pd.Series, named: Any, ax: "Axes | None", sizes: Any = 16) -> tuple["Figure", "Axes"]:
    if len(y) < 2:
        raise FormulaBenchError("This plot needs two or more values.")
    figure, axes = style.panel(ax, (5.4, 4.4))
    axes.scatter(x, y, sizes, facecolors="none", edgecolors=style.BLUE, linewidths=0.9)
    scores, labels = pd.Series(1.0, np.asarray(named, int)).reindex(range(len(y))), pd.Series(list(map(str, y.index)))
    name_extremes(axes, pd.Series(x), y.reset_index(drop=True), labels, scores, len(named))
    return figure, axes


def largest(x: Any, count: int) -> Array:
    """Their positions, the largest first."""
    return np.argsort(-np.nan_to_num(np.asarray(x), nan=-np.inf), kind="stable")[:count]


def plot_quantiles(
    y: pd.Series, df: float, named: Array, level: float | None, title: str | None, ax: "Axes | None" = None
) -> "Figure":
    """Against those of t, with a line through the quartiles, and a pointwise band from the order statistics' errors."""
    from scipy import stats

    law: Any = stats.t(df) if df < np.inf else stats.norm
    edge = 3 / 8 if len(y) <= 10 else 1 / 2
    probs = (np.arange(len(y)) + 1 - edge) / (len(y) + 1 - 2 * edge)
    z = law.ppf(probs)
    figure, axes = _points(z[y.rank(method="first").to_numpy(int) - 1], y, named, ax)
    slope, intercept = np.polyfit(law.ppf([0.25, 0.75]), y.quantile([0.25, 0.75]), 1)
    axes.plot(z, line := intercept + slope * z, color=style.RED, linewidth=1.2)
    if level:
        reach = stats.norm.ppf((1 + level) / 2) * slope / law.pdf(z) * np.sqrt(probs * (1 - probs) / len(y))
        axes.fill_between(z, line - reach, line + reach, color=style.RED, alpha=0.12, linewidth=0)
    style.label(axes, title, "t quantiles" if df < np.inf else "Normal quantiles", str(y.name))
    return figure


def plot_replicates(t: pd.Series, original: float, ax: "Axes | None" = None) -> "Figure":
    """A bootstrap's histogram, with the statistic of the data; and its normal quantiles."""
    figure, (left, right) = style.panels(2, ax)
    plot_quantiles(t, np.inf, np.zeros(0), None, None, right)
    left.hist(t, "sqrt", density=True, color=style.BLUE, alpha=0.6)
    left.axvline(original, color=style.RED, linewidth=1.2, linestyle="dashed")
    style.label(left, x=str(t.name), y="Density")
    return figure


def plot_half_normal(y: pd.Series, count: int, title: str | None, ax: "Axes | None" = None) -> "Figure":
    from scipy.special import ndtri

    y, n = y.abs(), len(y)
    figure, axes = _points(ndtri((n + y.rank(method="first").to_numpy()) / (2 * n + 1)), y, largest(y, count), ax)
    axes.set_ylim(bottom=0)
    style.label(axes, title, "Half-normal quantiles", str(y.name))
    return figure


def plot_influence(table: pd.DataFrame, named: Array, title: str | None, ax: "Axes | None" = None) -> "Figure":
    """From the columns StudRes, Hat and CookD. A circle's area is its Cook's distance."""
    sizes = 4 + 900 * (table["CookD"] / table["CookD"].max()).fillna(0)
    figure, axes = _points(table["Hat"].to_numpy(), table["StudRes"], named, ax, sizes)
    look: dict[str, Any] = {"color": style.GREY, "linewidth": 0.8, "linestyle": "dashed"}
    for height in (-2, 0, 2):
        axes.axhline(height, **look)
    for times in (2, 3):
        axes.axvline(times * table["Hat"].mean(), **look)
    axes.margins(0.08)
    style.label(axes, title, "Hat values", "Studentized residuals")
    return figure


def plot_against(residuals: pd.Series, columns: dict[str, pd.Series], ax: "Axes | None" = None) -> "Figure":
    """A panel of the residuals for each column: with a parabola, or for a factor as boxes."""
    figure, panels = style.panels(len(columns), ax)
    for axes, (name, x) in zip(panels, columns.items(), strict=True):
        axes.axhline(0, color=style.GREY, linewidth=0.8, linestyle="dashed")
        if x.dtype.kind in "fiu":
            axes.scatter(x, residuals, 14, facecolors="none", edgecolors=style.BLUE, linewidths=0.8)
            curve = np.polynomial.Polynomial.fit(x, residuals, min(2, x.nunique() - 1))
            axes.plot(*curve.linspace(), color=style.RED, linewidth=1.2)
        else:
            groups = dict(iter(residuals.groupby(x.array, observed=True)))
            axes.boxplot(list(groups.values()), positions=range(len(groups)))
            style.level_ticks(axes, list(groups))
        style.label(axes, x=name, y="Pearson residuals")
    return figure


def plot_intervals(table: pd.DataFrame, title: str, measure: str, ax: "Axes | None" = None) -> "Figure":
    """From the first three columns: an estimate and its limits."""
    figure, axes = style.panel(ax, (6, min(30, max(3, 1.2 + 0.26 * len(table)))))
    axes.axvline(0, color=style.GREY, linewidth=0.8, linestyle="dashed")
    axes.hlines(range(len(table)), table.iloc[:, 1], table.iloc[:, 2], color=style.BLUE)
    axes.plot(table.iloc[:, 0], range(len(table)), "o", color=style.BLUE)
    axes.set_ylim(len(table) - 0.5, -0.5)
    style.name_ticks(axes.yaxis, list(table.index))
    style.label(axes, title, measure)
    return figure
