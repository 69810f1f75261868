"""`plot_contour`: a model's adjusted mean over two predictors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.errors import FormulaBenchError
from formulabench.options import checks_options
from formulabench.plots import style
from formulabench.plots.scene import Scene, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEPS = 50  # along each side
_DOTS: dict[str, Any] = {"edgecolors": "#222222", "clip_on": False, "zorder": 3}


@checks_options
def plot_contour(
    *models: Any,
    x: str | None = None,
    y: str | None = None,
    at: Mapping[str, Any] | None = None,
    ncol: int | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw each model's contours over two numeric predictors, by default the first two. The rest are as in `plot_fits`.

    The dots are the rows, coloured by their response.

    >>> fit = fb.lm("mpg ~ wt * log(hp) + factor(am)", fb.data("mtcars"))
    >>> fb.plot_contour(fit, x="wt", y="hp").savefig("contour.png")
    """
    from matplotlib.ticker import MaxNLocator

    scene = Scene(as_model_list(*models, tolerant=True), False, at, x, y)
    free = (name for name in scene.numeric if name not in (x, y, *scene.at))
    x, y = x or next(free, ""), y or next(free, "")
    if x == y or not {x, y} <= set(scene.numeric) - set(scene.at):
        raise FormulaBenchError("Contours need two numeric predictors that at= does not hold. Try plot_fits(by=).")
    scene.spanning(x=x, y=y)
    rows, names = scene.rows, {"x": x, "y": y}
    grid = {name: span(rows[side], _STEPS, scene.is_logged(name)) for side, name in names.items()}
    surfaces = {name: means.band(grid, scene.at).centre.T for name, means in scene.means.items()}
    heights = pd.Series(np.ravel(list(surfaces.values())))[np.isfinite]
    if heights.empty or min(map(len, grid.values())) < 2:
        raise FormulaBenchError(f"The data cannot tell the effects of {x} and {y} apart from the other terms.")
    levels = MaxNLocator(10).tick_values(heights.min(), heights.max())
    size = (6.4, 4.8) if len(surfaces) == 1 else (4, 3.6)
    figure, axes = style.panels(len(surfaces), ax, size, ncol, sharex=True, sharey=True)
    colors: dict[str, Any] = {"cmap": "viridis", "vmin": levels[0], "vmax": levels[-1]}
    area, edge = (24, 0.5) if len(rows) < 500 else (5, 0.15)
    for panel, (name, surface) in zip(axes, surfaces.items(), strict=True):
        filled = panel.contourf(*grid.values(), surface, levels, cmap="viridis", alpha=0.85)
        panel.contour(*grid.values(), surface, levels, colors="white", linewidths=0.5, linestyles="solid")
        panel.scatter(rows["x"], rows["y"], area, rows["actual"], linewidths=edge, **colors, **_DOTS)
        for side in (side for side, name in names.items() if scene.is_logged(name)):
            style.log_scale(panel, side, (rows[side].min(), rows[side].max()))
        style.label(panel, name, x, y)
    figure.colorbar(filled, ax=axes).set_label(style.wrapped(scene.response, 40), **style.LITERAL)
    caution = "The dots are the rows. Far from them, the surface is an extrapolation."
    style.footnote(figure, [caution, *scene.notes()], ax)
    return figure
