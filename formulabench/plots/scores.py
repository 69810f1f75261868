"""`plot_scorecard`: the scorecard as a picture."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.comparison.comparison import Comparison
from formulabench.comparison.scorecard import compare
from formulabench.comparison.statistics import STATISTICS
from formulabench.errors import FormulaBenchError
from formulabench.options import check_options, options_of
from formulabench.plots import style
from formulabench.tables.numbers import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ACROSS = 4  # panels


def plot_scorecard(*models: Any, ax: "Axes | None" = None, **options: Any) -> "Figure":
    """Draw the scorecard, a panel for each statistic, with its best value filled in. The options are `compare`'s.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp", "all": "mpg ~ ."})
    >>> [ax.get_title() for ax in wb.plot_scorecard(statistics=["AICc", "RMSE"]).axes]
    ['AICc', 'RMSE']
    """
    check_options(options, [*options_of(compare), "ax"])
    model_list = as_model_list(*models, tolerant=True)
    card, comparison = compare(model_list, **options), Comparison(model_list)
    shown = [STATISTICS[name] for name in card.columns if name in STATISTICS and card[name].notna().any()]
    if options.get("statistics") is None:  # these would add nothing to the picture
        shown = [s for s in shown if s.name != "n" and not (s.name == "delta_AICc" and "AICc" in card)]
    if not shown:
        raise FormulaBenchError(" ".join(["No statistic has a value to draw.", *card.notes]))
    labels = list(card.index)
    if card.index.nlevels > 1:
        labels = [f"{card.index.names[0]} = {style.spelled(group)}: {name}" for group, name in labels]
    names = [f"{label} ({mark})" if mark else label for label, mark in zip(labels, card["choice"], strict=True)]
    size = (2.4 if len(shown) > 2 else 3.6, min(40, 1 + 0.3 * len(card)))
    figure, axes = style.panels(len(shown), ax, size, _ACROSS if len(shown) not in (5, 6, 9) else 3, sharey=True)
    for panel, statistic in zip(axes, shown, strict=True):
        better = None if statistic.conflict(comparison) else statistic.better
        _dot_chart(panel, card[statistic.name].astype(float), statistic.label, better)
        style.name_ticks(panel.yaxis, names, fontsize="small")
        for row in np.flatnonzero(card["choice"]):
            panel.axhspan(row - 0.5, row + 0.5, color=style.BLUE, alpha=0.1, linewidth=0)
        panel.set_ylim(len(card) - 0.5, -0.5)
    if ax is None:
        figure.set_figwidth(figure.get_figwidth() + style.margin(names))
    style.footnote(figure, [*card.heading, *card.notes], ax)
    return figure


def _dot_chart(ax: "Axes", values: pd.Series, title: str, better: str | None) -> None:
    """Dots, since bars would need a zero, and that of an AIC means nothing."""
    rivals = values.groupby(level=0) if values.index.nlevels > 1 else values.groupby(np.zeros(len(values)))
    best = values == rivals.transform("min" if better == "lower" else "max") if better else False
    ax.scatter(values, range(len(values)), 30, np.where(best, style.BLUE, "white").ravel(), edgecolors=style.BLUE)
    middle = (values.min() + values.max()) / 2
    for row, value in enumerate(values):
        text, side = format_number(value, 4), 1 if value <= middle else -1
        ax.annotate(
            text, (value, row), (6 * side, 0), textcoords="offset points", ha="left" if side > 0 else "right",
            va="center", fontsize=8, in_layout=False,
        )  # fmt: skip
    ax.margins(x=0.1)
    ax.locator_params("x", nbins=3)
    ax.tick_params("y", length=0)
    ax.tick_params("x", labelsize="small")
    style.label(ax, title, better and f"{better} is better")
    ax.xaxis.label.set(fontsize="small", color=style.GREY)
