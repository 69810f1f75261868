"""Areas that stand for amounts: `barplot`, `spineplot`, `mosaicplot` and `pie`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from formulabench.engine import descriptive
from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.additions import axis
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.colors import grays
from formulabench.paste.graphics.coordinates import check_groups, paired, variables
from formulabench.paste.graphics.legends import legend
from formulabench.paste.graphics.panels import has_axis, name_axis, open_panel
from formulabench.rlang.base.sorting import tabulated
from formulabench.rlang.calls import snake_case
from formulabench.rlang.coercion import as_numeric, numeric_matrix, strings
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Array, Factor, Logical, is_matrix

MAX_BARS = 100_000


@graphic("barplot", "height width space names.arg legend.text beside horiz density ?angle col border main sub "
         "xlab ylab xlim ylim xpd log axes axisnames cex.axis cex.names plot offset add ann args.legend ...",
         silent=None)  # fmt: skip
def barplot(g: Given) -> Any:
    """It gives the middles of the bars."""
    height = g.needed("height")
    if len(height.dim) > 2 or not checked_length(len(cells(height)), MAX_BARS):
        raise FormulaBenchError("barplot() needs a vector or a matrix of heights.")
    table = numeric_matrix(height)
    beside, (rows, groups) = g.flag("beside") or not is_matrix(height), table.shape
    gaps = g.numbers("space", (0, 1) if beside and is_matrix(height) else 0.2)
    if beside and len(gaps) == 2 and is_matrix(height):
        gaps = np.where(np.arange(rows) == 0, gaps[1], gaps[0])
    widths = np.resize(np.resize(g.numbers("width", 1), rows if beside else groups), table.size if beside else groups)
    right = np.cumsum(np.resize(gaps, len(widths)) * g.numbers("width", 1).mean() + widths)
    middles = right - widths / 2
    if g.flag("plot", True):
        g = g.defaults(col=grays(rows) if is_matrix(height) else "gray")
        _draw_bars(g, table, middles, widths, beside)
        _bar_legend(g, height, rows, flipped=g.flag("horiz") == beside)
    g.session.visible = not g.flag("plot", True)
    shaped = beside and (height.dim or not g.flag("plot", True))
    return middles.reshape(table.shape, order="F") if shaped else middles


def _draw_bars(g: Given, table: Array, middles: Array, widths: Array, beside: bool) -> None:
    (side, order), height = (2, -1) if g.flag("horiz") else (1, 1), g["height"]
    along, up = ("x", "y")[::order]
    base = np.resize(g.numbers("offset", 0), len(middles))
    if beside:
        bottoms, tops, at, half = base, base + table.ravel("F"), middles, widths / 2
    else:
        tops = (base + table.cumsum(axis=0)).ravel("F")
        bottoms, at, half = tops - table.ravel("F"), middles.repeat(len(table)), widths.repeat(len(table)) / 2
    if up in g.text("log"):
        bottoms = np.where(bottoms > 0, bottoms, g.numbers(f"{up}lim", 0.9 * np.nanmin(tops))[0])
    reach = np.append(bottoms, tops)
    spare = 0.01 * (np.nanmax(reach) - np.nanmin(reach))  # or the outlines at the ends would be cut
    reach = np.append(reach + spare, reach - spare * (up not in g.text("log")))
    frame = g.defaults(**{f"{up}axs": "i"}).having(frame_plot=False, **{f"{along}axt": "n"})
    ax = open_panel(frame, *(np.append(at - half, at + half), reach)[::order])
    fills = g if beside else g.having(col=g["col"].at(np.arange(len(table)) % g["col"].size))
    marks.rectangles(fills.having(xpd=False), ax, *(at - half, bottoms)[::order], *(at + half, tops)[::order])
    names = g.texts("names_arg", strings(height.dimnames[1] if is_matrix(height) else height.names))
    if names and g.flag("axisnames", True) and has_axis(g.having(axes=True), side):
        places = (
            middles if len(names) == len(middles) else middles.reshape(-1, len(table) if beside else 1).mean(axis=1)
        )
        name_axis(g.having(cex_axis=g["cex_names"]), ax, side, places, names)
        ax.tick_params(along, length=0)
        ax.spines["bottom" if side == 1 else "left"].set_visible(False)


def _bar_legend(g: Given, height: Any, rows: int, flipped: bool) -> None:
    """Its entries run in the order in which the bars lie from top to bottom."""
    names = g["legend_text"]
    if isinstance(names, Logical):
        names = (height.dimnames[0] if height.dim else None) if g.flag("legend_text") else None
    if names is not None:
        order = np.arange(names.size)[:: -1 if flipped else 1]
        extra = {snake_case(name): x for name, x in (g["args_legend"].items() if "args_legend" in g else ())}
        key = {"x": "topright", "inset": 0.02, "legend": names.at(order), "fill": g["col"].at(order % g["col"].size)}
        legend(g.only(**key | extra))


@graphic("barplot", "formula data subset ...", of="formula", silent=None)
def barplot_formula(g: Given) -> Any:
    g, ((name, y), *by) = variables(g)
    if not 1 <= len(by) <= 2 or is_matrix(y) or (counts := tabulated(by).values).max() > 1:
        raise Refusal("barplot() takes y ~ a or y ~ a + b, with one row for each bar.")
    table = tabulated(by, cells(y))
    names = dict(zip(("xlab", "ylab")[:: -1 if g.flag("horiz") else 1], (by[-1][0], name), strict=True))
    return barplot(
        g.having(height=table.like(np.where(counts, table.values, np.nan), table.attributes)).defaults(**names)
    )


def _shares(amounts: Array, gap: float) -> tuple[Array, Array]:
    """Where each begins and ends between 0 and 1, with gaps between them."""
    sizes = amounts / (amounts.sum() or 1) * (1 - gap * (len(amounts) - 1))
    ends = np.cumsum(sizes + gap) - gap
    return ends - sizes, ends


def _unit_panel(g: Given) -> Any:
    return open_panel(g.having(axes=False, xlim=(0.0, 1.0), ylim=(0.0, 1.0), log=None, xaxs="i", yaxs="i"), (), ())


@graphic("spineplot", "x y breaks ... !weights")
def spineplot(g: Given) -> Any:
    """The shares of a factor's levels, the first on top, in each level or interval of `x`."""
    x, table, breaks = g.needed("x"), g["x"], None
    if "y" in g and not isinstance(x, Factor):
        known = (values := as_numeric(x))[~np.isnan(values)]
        count = check_groups(int(g.number("breaks", 0)) if g.numbers("breaks").size == 1 else 1)
        count = count if "breaks" in g else descriptive.BIN_RULES["sturges"](known)
        breaks = g.numbers("breaks")
        breaks = breaks if len(breaks) > 1 else descriptive.pretty(known.min(), known.max(), count, 1)
        codes = np.where((values >= breaks[0]) & (values <= breaks[-1]), np.searchsorted(breaks[1:], values), -1)
        x = Factor(codes, tuple(map(str, range(len(breaks) - 1))))
    if "y" in g:
        table = tabulated([(g.label("x"), x), (g.label("y"), g["y"])])
    if not is_matrix(table):
        raise FormulaBenchError("spineplot() needs x and a factor y, or a table of two factors.")
    counts, (xlab, ylab) = table.array[:, ::-1], table.titles or ("", "")
    check_groups(max(counts.shape))
    ax = _unit_panel(g := g.defaults(xlab=xlab, ylab=ylab, col=grays(counts.shape[1])))
    left, right = _shares(counts.sum(axis=1), min(0.02, 0.3 / len(counts)) * (breaks is None))
    for column, start, end in zip(counts, left[:, None], right[:, None], strict=True):
        low, high = _shares(column, 0)
        marks.rectangles(g, ax, start, low, end, high)
    places = (left + right) / 2 if breaks is None else np.append(left, 1)
    name_axis(g, ax, 1, places, strings(table.dimnames[0]) if breaks is None else [f"{x:g}" for x in breaks])
    first = counts[counts.sum(axis=1).nonzero()[0][0]]
    name_axis(g, ax, 2, np.mean(_shares(first + 0.02 * first.sum(), 0), axis=0), strings(table.dimnames[1])[::-1])
    axis(g.only(side=4))
    return table


graphic("spineplot", "formula data breaks ... subset !weights", of="formula")(
    lambda g: spineplot(paired(*variables(g)))
)


def _tiles(box: Array, counts: Array, cell: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each cell of the table and of its margins, with its ends across and down. The factors cut these by turns."""
    way, gap = len(cell) % 2, 0.1 / 2 ** (len(cell) // 2) / len(counts)
    for at, ends in enumerate(np.column_stack(_shares(counts.reshape(len(counts), -1).sum(axis=1), gap))):
        inner = box.copy()
        inner[way] = box[way, 0] + ends * (box[way, 1] - box[way, 0])
        yield (*cell, at), inner
        if counts.ndim > 1:
            yield from _tiles(inner, counts[at], (*cell, at))


@graphic("mosaicplot", "x main sub xlab ylab !sort !off !dir color !shade ...")
def mosaicplot(g: Given) -> None:
    """Each factor has its levels along one side."""
    table = g.needed("x")
    counts, titles = cells(table).reshape(table.dim or -1, order="F"), [*(table.titles or ()), "", ""]
    if check_groups(counts.size) and counts.ndim > 4:
        raise Refusal("mosaicplot() takes up to four factors.")
    tiles = dict(_tiles(np.array([[0.0, 1], [1, 0]]), counts))
    colored = g["color"] or g["col"]
    fill = "gray" if colored is None else grays(counts.shape[-1]) if isinstance(colored, Logical) else colored
    g = g.having(col=fill).defaults(main=g.label("x"), xlab=titles[0], ylab=titles[1])
    ax, boxes = _unit_panel(g), np.array([tiles[cell] for cell in np.ndindex(counts.shape)])
    g = g.having(col=g["col"].at(np.arange(counts.shape[-1]) % g["col"].size), xpd=True)
    marks.rectangles(g, ax, boxes[:, 0, 0], boxes[:, 1, 0], boxes[:, 0, 1], boxes[:, 1, 1])
    for depth, names in enumerate(table.dimnames):
        edge = {0: (), 1: (0, 0), 2: (1, 0), 3: (0, counts.shape[0] - 1)}[depth]  # the factor and level on that side
        own = [cell for cell in tiles if len(cell) == depth + 1 and (not edge or cell[edge[0]] == edge[1])]
        places = np.array([tiles[cell][depth % 2].mean() for cell in own])
        name_axis(g, ax, depth + 1, places, [names.labels()[cell[-1]] if names else "" for cell in own])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


@graphic("mosaicplot", "formula data ... subset !shade", of="formula")
def mosaicplot_formula(g: Given) -> None:
    g, found = variables(g)
    mosaicplot(g.having(x=tabulated([*found[1:], found[0]] if g.flag("response") else found)))


@graphic("pie", "x labels ?edges radius clockwise init.angle density ?angle col border lty main ...")
def pie(g: Given) -> None:
    if not ((amounts := cells(g.needed("x"))) >= 0).all() or not 0 < amounts.sum() < np.inf:
        raise FormulaBenchError("pie() needs amounts that are not negative or missing.")
    names = g.texts("labels", strings(g["x"].names) or map(str, range(1, check_groups(len(amounts)) + 1)))
    turn, radius = -2 * np.pi if g.flag("clockwise") else 2 * np.pi, g.number("radius", 0.8)
    start, end = np.radians(g.number("init_angle", 90 * g.flag("clockwise"))) + turn * np.array(_shares(amounts, 0))
    rims = radius * np.exp(1j * np.linspace(start, end, 101).T)
    ax = open_panel(g.having(axes=False, asp=1), (-1, 1), (-1, 1))
    g = g.defaults(col=["white", "lightblue", "mistyrose", "lightcyan", "lavender", "cornsilk"])
    marks.polygons(g, ax, np.pad(np.dstack([rims.real, rims.imag]), ((0, 0), (0, 1), (0, 0))))
    spots = 1.08 * rims[: len(names), 50]
    marks.texts(
        g.only("cex", pos=np.where(spots.real < 0, 2, 4), offset=0, xpd=True), ax, spots.real, spots.imag, names
    )
