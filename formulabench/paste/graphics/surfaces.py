"""A matrix of heights over a grid: `image`, `contour` and `persp`."""

from typing import Any

import numpy as np

from formulabench.engine.descriptive import pretty
from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.colors import ramp
from formulabench.paste.graphics.coordinates import check_groups
from formulabench.paste.graphics.panels import open_panel, titles
from formulabench.plots.style import LITERAL
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Array, List, is_matrix, text

_HEAT = ["#FFFFC8", "#F8D074", "#F28400", "#C32200", "#7D0025"]  # pale yellow to dark red
_FACETS = 100  # along each side of a surface in perspective


def _surface(g: Given, edges: bool = False) -> tuple[Array, Array, Array]:
    """`z` has a row for each `y`, as matplotlib wants it. With `edges`, `x` and `y` may have one value more."""
    x, y, z = g["x"], g["y"], g["z"]
    if isinstance(x, List):
        x, y, z = x.get("x"), x.get("y"), z or x.get("z")
    elif z is None:
        x, z = None, x
    if not is_matrix(z) or min(z.dim) < 2 - edges or not np.isfinite(cells(z)).any():
        raise FormulaBenchError("z must be a matrix of numbers, with two rows and columns or more.")
    sides = [
        np.linspace(0, 1, count) if given is None else cells(given) for given, count in zip((x, y), z.dim, strict=True)
    ]
    for side, count in zip(sides, z.dim, strict=True):
        if len(side) not in (count, count + edges) or not (np.diff(side) > 0).all() or not np.isfinite(side).all():
            raise FormulaBenchError("x and y must increase, with a value for each row and each column of z.")
    return sides[0], sides[1], np.where(np.isfinite(z.array), z.array, np.nan).T


def _range(g: Given, z: Array) -> Array:
    return g.numbers("zlim", (np.nanmin(z), np.nanmax(z)))


def _edges(middles: Array, count: int) -> Array:
    if len(middles) > count:
        return middles
    steps = np.diff(middles) / 2 if count > 1 else np.ones(1)
    return np.concatenate([middles[:1] - steps[0], (middles[:-1] + steps)[: count - 1], middles[-1:] + steps[-1]])


@graphic("image", "x y z zlim xlim ylim col add xaxs yaxs xlab ylab breaks ...")
def image(g: Given) -> None:
    x, y, z = _surface(g, edges=True)
    x, y, colors = _edges(x, z.shape[1]), _edges(y, len(z)), g.colors("col", ramp(g.session, text(_HEAT)).run(12))
    low, high = _range(g, z)
    breaks = np.sort(g.numbers("breaks", np.linspace(low, high, len(colors) + 1)))
    if len(breaks) != len(colors) + 1:
        raise FormulaBenchError("image() needs one break more than it has colours.")
    classes = np.searchsorted(breaks[1:-1], z, "left" if "breaks" in g else "right")
    painted = colors[classes] * ((z >= breaks[0]) & (z <= breaks[-1]))[..., None]
    names = {"xlab": g.label("x"), "ylab": g.label("y")} if "z" in g else {}
    ax = open_panel(g.defaults(xaxs="i", yaxs="i", **names), x, y)
    ax.pcolormesh(x, y, painted, **marks.layer(g, z.size))


@graphic("contour", "x y z nlevels levels !labels xlim ylim zlim labcex drawlabels ...")
def contour(g: Given) -> None:
    x, y, z = _surface(g)
    low, high = _range(g, z)
    levels = np.unique(g.numbers("levels", pretty(low, high, check_groups(int(g.number("nlevels", 10))))))
    check_groups(len(levels))
    ax = open_panel(g, x, y)
    look = {"colors": g.colors("col"), "linewidths": g.numbers("lwd", 1), "zorder": marks.layer(g, z.size)["zorder"]}
    lines = ax.contour(x, y, z, levels, linestyles=[style or "solid" for style in marks.dashes(g)], **look)
    if g.flag("drawlabels", True):
        ax.clabel(lines, fmt="%g", fontsize=marks.FONT * g.number("labcex", 0.7))


@graphic("persp", "x y z xlim ylim zlim xlab ylab zlab main sub theta phi ?r ?d ?scale expand col border ...")
def persp(g: Given) -> Any:
    """It gives no matrix of the view, so nothing can be added in its coordinates."""
    x, y, z = _surface(g)
    flat = g.device.next_panel()
    place, figure = flat.get_subplotspec(), flat.figure
    flat.remove()
    ax = g.device.axes = figure.add_subplot(
        place, projection="3d", elev=g.number("phi", 15), azim=g.number("theta", 0) - 90
    )
    g.device.as_in_r, facets = False, np.subtract(z.shape, 1)
    fills = marks.cycled(g.colors("col", "white"), facets.prod()).reshape(*facets, 4)
    marks.layer(g, z.size)
    look = {"rcount": _FACETS, "ccount": _FACETS, "shade": "shade" in g, "linewidth": 0.4}
    surface = ax.plot_surface(*np.meshgrid(x, y), z, facecolors=np.pad(fills, ((0, 1), (0, 1), (0, 0)), "edge"), **look)
    surface.set_edgecolor(g.colors("border")[0])
    ax.set_box_aspect((1, 1, max(0.05, g.number("expand", 1))), zoom=0.85)
    for which in "xyz":
        default = g.label(which) if "z" in g else g.label("x") if which == "x" else which.upper()
        getattr(ax, f"set_{which}label")(g.text(f"{which}lab", default), **LITERAL)
        if f"{which}lim" in g:
            getattr(ax, f"set_{which}lim")(*g.numbers(f"{which}lim"))
    titles(g.only("main"), ax)
