"""Pictures of the checks that suit a GLM: ROC curves, binned residuals and rootograms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from formulabench.collection.model_list import as_model_list
from formulabench.diagnostics.binned import binned_residuals
from formulabench.diagnostics.discrimination import ROC
from formulabench.diagnostics.frequencies import count_frequencies
from formulabench.kinds import as_fit
from formulabench.options import checks_options
from formulabench.plots import style
from formulabench.plots.dispatch import picture
from formulabench.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INSIDE = 6  # models; the legend of more would cover the curves


@picture.register(ROC)
def plot_roc(result: ROC, *, main: str | None = None, ax: "Axes | None" = None) -> "Figure":
    figure, axes = style.panel(ax, (5.4, 5.2))
    shown = {}
    for position, (name, curve) in enumerate(result.curves.items()):
        auc, _, low, high = result.table.loc[name]
        area = f"AUC {auc:.3f}" + ("" if np.isnan(low) else f" ({low:.3f}–{high:.3f})")
        look = {"color": style.color(position), "linestyle": style.dashes(1 + position // len(style.COLORS))}
        [line] = axes.plot(1 - curve["specificity"], curve["sensitivity"], linewidth=1.4, **look)
        shown[area if result.single else f"{name}: {area}"] = line
    axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8, linestyle="dotted")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    style.label(axes, main or "ROC curve" + "s" * (len(shown) > 1), "1 − specificity", "Sensitivity")
    if len(shown) > _INSIDE:
        style.key(figure, shown, ax)
    else:
        style.legend(axes, shown, loc="lower right")
    style.footnote(figure, [f"{result.table.heading[0]}.", *result.table.heading[1:], *result.table.notes], ax)
    return figure


@checks_options
def binnedplot(
    model: Any, x: Any = None, nclass: int | None = None, *, main: str | None = None, ax: "Axes | None" = None
) -> "Figure":
    """Draw `binned_residuals` between their bounds. Those outside are red triangles.

    >>> fit = fb.glm("case ~ spontaneous + age", fb.data("infert"), "binomial")
    >>> fb.binnedplot(fit, "age").axes[0].get_xlabel()
    'age'
    """
    fit = as_fit(model)
    name = "Fitted values" if x is None else x if isinstance(x, str) else str(getattr(x, "name", None) or "x")
    return plot_bins(
        binned_residuals(fit, x, nclass), main or f"Binned residuals of {fit.name or fit.formula}", name, ax
    )


def plot_bins(table: Table, title: str, name: str, ax: "Axes | None" = None) -> "Figure":
    figure, axes = style.panel(ax, (6, 4))
    along, means, bounds = (table[name].to_numpy() for name in ("xbar", "ybar", "bound"))
    axes.fill_between(along, -bounds, bounds, color=style.GREY, alpha=0.15, linewidth=0)
    axes.axhline(0, color=style.GREY, linewidth=0.8, linestyle="dotted")
    outside = np.abs(means) > bounds
    for chosen, color, marker in ((~outside, style.BLUE, "o"), (outside, style.RED, "^")):
        axes.scatter(along[chosen], means[chosen], 22, color=color, marker=marker, linewidths=0)
    style.label(axes, title, name, "Mean residual")
    style.footnote(figure, table.notes, ax)
    return figure


@checks_options
def rootogram(
    *models: Any, newdata: Any = None, max: int | None = None, plot: bool = True, ax: "Axes | None" = None
) -> Any:
    """Hang the observed frequency of each count from the expected one, on a square-root scale, with a panel per model.

    A bar that ends below zero is a count that the model predicts too rarely. With `plot=False`, the frequencies come
    back as a table, or a dict of them.

    >>> fit = fb.glm("count ~ spray", fb.data("InsectSprays"), "poisson")
    >>> fb.rootogram(fit).savefig("rootogram.png")
    >>> fb.rootogram(fit, max=2, plot=False)["observed"].tolist()
    [2.0, 6.0, 4.0]
    """
    model_list = as_model_list(*models)
    tables = {name: count_frequencies(fit, newdata, max) for name, fit in model_list.fits.items()}
    if not plot:
        return next(iter(tables.values())) if model_list.loose and len(tables) == 1 else tables
    figure, panels = style.panels(len(tables), ax, (6, 4) if len(tables) == 1 else (4, 3.2), sharex=True, sharey=True)
    for axes, (name, table) in zip(panels, tables.items(), strict=True):
        observed, expected = np.sqrt(table.to_numpy().T)
        axes.bar(table.index, observed, 0.85, expected - observed, color=style.GREY, alpha=0.45)
        axes.plot(table.index, expected, color=style.RED, marker="o", markersize=3.5, linewidth=1.2)
        axes.axhline(0, color="#222222", linewidth=0.8)
        axes.locator_params("x", integer=True)
        fit = model_list.fits[name]
        style.label(axes, fit.name or fit.description, fit.recipe.response.label, "√frequency")
    notes = [f"{name}: {note}" if len(tables) > 1 else note for name, table in tables.items() for note in table.notes]
    style.footnote(figure, ["The line is expected, and the bars that hang from it are observed.", *notes], ax)
    return figure
