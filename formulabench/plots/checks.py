"""Pictures of the checks that suit a GLM: ROC curves, and binned residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from formulabench.diagnostics.binned import binned_residuals
from formulabench.diagnostics.discrimination import ROC
from formulabench.kinds import as_fit
from formulabench.options import checks_options
from formulabench.plots import style
from formulabench.plots.dispatch import picture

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
    table = binned_residuals(fit, x, nclass)
    figure, axes = style.panel(ax, (6, 4))
    along, means, bounds = (table[name].to_numpy() for name in ("xbar", "ybar", "bound"))
    axes.fill_between(along, -bounds, bounds, color=style.GREY, alpha=0.15, linewidth=0)
    axes.axhline(0, color=style.GREY, linewidth=0.8, linestyle="dotted")
    outside = np.abs(means) > bounds
    for chosen, color, marker in ((~outside, style.BLUE, "o"), (outside, style.RED, "^")):
        axes.scatter(along[chosen], means[chosen], 22, color=color, marker=marker, linewidths=0)
    name = "Fitted values" if x is None else x if isinstance(x, str) else str(getattr(x, "name", None) or "x")
    style.label(axes, main or f"Binned residuals of {fit.name or fit.formula}", name, "Mean residual")
    style.footnote(figure, table.notes, ax)
    return figure
