"""`plot` of random effects: each group's, in order, with its interval."""

from typing import TYPE_CHECKING, Any

import numpy as np

from formulabench.errors import unknown
from formulabench.kinds.mixed.group_effects import Ranef
from formulabench.models.distributions import t_critical
from formulabench.options import Names, listed
from formulabench.plots import style
from formulabench.plots.dispatch import picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NAMED = 60  # the most levels that have room for their names
_RASTERISED = 2000  # levels, above which a vector file would be slow to open


@picture.register(Ranef)
def caterpillar(
    effects: Ranef, which: Names = None, *, level: float = 0.95, title: str | None = None, ax: "Axes | None" = None
) -> "Figure":
    """A panel for each effect of the grouping factors named in `which`. A factor's first effect orders its levels."""
    for name in set(names := listed(which) or list(effects)) - effects.keys():
        raise unknown("grouping factor", name, effects)
    shown, reach = [(name, j) for name in names for j in range(effects[name].shape[1])], t_critical(level, np.inf)
    most = max((len(effects[name]) for name in names if len(effects[name]) <= _NAMED), default=0)
    figure, axes = style.panels(len(shown), ax, (5 if len(shown) == 1 else 3.6, max(3.4, 1.2 + 0.15 * most)))
    for panel, (name, j) in zip(axes, shown, strict=True):
        order = np.argsort(effects[name].iloc[:, 0].to_numpy(), kind="stable")
        (modes, errors), rows = (each[name].iloc[order, j] for each in (effects, effects.errors)), np.arange(len(order))
        few = len(rows) <= _NAMED
        look: dict[str, Any] = {"color": style.BLUE, "rasterized": len(rows) > _RASTERISED}
        panel.axvline(0, color=style.GREY, linestyle="--", linewidth=0.8)
        panel.hlines(
            rows,
            modes - reach * errors,
            modes + reach * errors,
            linewidth=1 if few else 0.4,
            alpha=0.9 if few else 0.35,
            **look,
        )
        panel.scatter(modes, rows, 16 if few else 3, **look)
        panel.set_ylim(-0.5 - 0.01 * len(rows), len(rows) - 0.5 + 0.01 * len(rows))
        if few:
            style.name_ticks(panel.yaxis, list(modes.index), 20, fontsize="small")
        style.label(panel, str(modes.name), "Random effect", name if few else f"{name}, by rank")
    if title:
        style.headline(figure, title)
    style.footnote(figure, [f"With {100 * level:g}% intervals, from the conditional standard deviations."], ax)
    return figure
