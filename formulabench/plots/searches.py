"""Pictures of a search."""

from typing import TYPE_CHECKING

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.options import whole_number
from formulabench.plots import style
from formulabench.plots.dispatch import picture
from formulabench.search.bootstrap import Stability
from formulabench.search.results import Path, Ranking
from formulabench.tables.numbers import format_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS = 200  # of each size; more would only hide each other


@picture.register(Ranking)
def plot_ranking(
    table: Ranking, which: str = "size", *, by: str | None = None, top: int = 15, ax: "Axes | None" = None
) -> "Figure":
    """The criterion against the models' "size", or the "terms" of the `top` models."""
    name, order = table.ranked_by(by)
    if name not in table or table[name].isna().all():
        raise FormulaBenchError(f"The table has no values of {name} to draw.")
    models, values = table.found.models[table.indices()[order]], table[name].to_numpy()[order]
    if one_of("picture", which, ["size", "terms"]) == "terms":
        top = whole_number("top", top)
        return _terms(models[:top], values[:top], table.found.space.labels, name, ax)
    figure, axes = style.panel(ax)
    sizes = models.sum(axis=1)
    groups = [np.flatnonzero(sizes == size)[:_MOST_POINTS] for size in np.unique(sizes)]
    firsts, others = [group[0] for group in groups], np.concatenate([group[1:] for group in groups])
    axes.plot(sizes[others], values[others], ".", color=style.GREY, alpha=0.4)
    (line,) = axes.plot(sizes[firsts], values[firsts], "o-", color=style.BLUE)
    (star,) = axes.plot(sizes[0], values[0], "*", color=style.RED, markersize=15)
    axes.locator_params(axis="x", integer=True)
    style.label(axes, x="Terms", y=name)
    style.legend(axes, {"best of its size": line, "best of all": star}, loc="best")
    style.footnote(figure, [f"Best: {table['formula'].iloc[order[0]]}"], ax)
    return figure


def _terms(models: np.ndarray, values: np.ndarray, labels: list[str], name: str, ax: "Axes | None") -> "Figure":
    used = np.flatnonzero(models.any(axis=0))
    size = (min(30, max(5, 2 + 0.35 * len(used))), min(30, 2 + 0.25 * len(models)))
    figure, axes = style.panel(ax, size)
    rows, columns = models[:, used].nonzero()
    axes.bar(columns, 0.85, 0.85, rows - 0.425, color=style.BLUE)
    style.name_ticks(axes.xaxis, [labels[term] for term in used], rotation=60, ha="right", rotation_mode="anchor")
    style.name_ticks(axes.yaxis, format_column(values, 5))
    axes.set_ylim(len(models) - 0.5, -0.5)
    style.label(axes, "Terms of the best models", y=name)
    return figure


@picture.register(Path)
def plot_path(path: Path, *, ax: "Axes | None" = None) -> "Figure":
    """The criterion after each move of `step`."""
    if "Step" not in path or len(path.columns) < 2:
        raise FormulaBenchError("Drawing a path needs its Step column, and its criterion as the last.")
    figure, axes = style.panel(ax, (6.4, min(30, max(3, 1.2 + 0.28 * len(path)))))
    axes.plot(path.iloc[:, -1], range(len(path)), "o-", color=style.BLUE)
    style.name_ticks(axes.yaxis, [move or "start" for move in path["Step"]])
    axes.set_ylim(len(path) - 0.5, -0.5)
    style.label(axes, "Path of the search", x=str(path.columns[-1]))
    return figure


@picture.register(Stability)
def plot_stability(result: Stability, *, ax: "Axes | None" = None) -> "Figure":
    """How often each term was chosen."""
    terms = result.terms
    figure, axes = style.panel(ax, (6.4, min(30, max(3, 1.2 + 0.28 * len(terms)))))
    axes.barh(range(len(terms)), terms["share"], color=np.where(terms["chosen"], style.BLUE, style.GREY))
    style.name_ticks(axes.yaxis, list(terms.index))
    axes.set(xlim=(0, 1), ylim=(max(len(terms), 1) - 0.5, -0.5))
    style.label(axes, terms.heading[0], x="Share of samples")
    style.footnote(figure, ["Blue: chosen on all the rows.", *terms.notes], ax)
    return figure
