"""The functions that add to the current panel."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import marks, panels
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import coordinates, paired, variables
from formulabench.rlang.classes import is_opaque
from formulabench.rlang.coercion import as_numeric, strings
from formulabench.rlang.environments import Language
from formulabench.rlang.limits import checked_length
from formulabench.rlang.values import recycled
from formulabench.rlang.vectors import Array, Dates, Double, Integer, List, Logical, is_matrix, is_text
from formulabench.tables.numbers import format_column


def _trace(g: Given, default: str) -> None:
    if "formula" in g:
        g = paired(*variables(g))
    x, y, *_ = coordinates(g)
    if default:
        marks.trace(g, g.device.panel(), x, y, default)
    else:
        marks.texts(g, g.device.panel(), x, y, g.texts("labels", map(str, range(1, len(x) + 1))))


for _name, _type in {"points": "p", "lines": "l", "text": ""}.items():
    graphic(_name, "formula data ... subset", of="formula", adds=True)(lambda g, kind=_type: _trace(g, kind))  # type: ignore[misc]
graphic("points", "x y type ...", adds=True)(lambda g: _trace(g, "p"))
graphic("lines", "x y type ...", adds=True)(lambda g: _trace(g, "l"))


@graphic("text", "x y labels adj pos offset ?vfont cex col font ...", adds=True)
def text(g: Given) -> None:
    """A second argument that is no coordinate holds the labels."""
    both = isinstance(g["x"], List) or is_matrix(g["x"])
    if all(type(g[name]) in (Double, Integer) and g[name].size for name in "xy") and not both:
        count = max(g[name].size for name in "xy")  # which, unlike `points`, it recycles
        g = g.having(**{name: np.resize(g.numbers(name), count) for name in "xy"})
    shifted = "labels" not in g and (both or is_text(g["y"]) or isinstance(g["y"], List | Language))
    _trace(g.having(y=None, labels=g["y"]) if shifted else g, "")


@graphic("strwidth", "s !units cex ...", adds=True, silent=False)
def text_width(g: Given) -> Array:
    """In the panel's coordinates, and roughly: a character is taken to be 0.6 of the font's size."""
    ax = g.device.panel()
    inches = 0.6 * marks.font(g)["fontsize"] / 72 * np.array([len(label) for label in g.texts("s")])
    return inches * ax.figure.dpi / ax.bbox.width * np.ptp(ax.get_xlim())


def _coefficients(g: Given) -> Array:
    """The intercept and the slope. Of a model with more, these are the first two, as in R."""
    given = g["reg"] or g["coef"] or g["a"]
    if not is_opaque(given) and not isinstance(given, List):
        found = np.concatenate([as_numeric(given), g.numbers("b")]) if "b" not in g else [g.numbers(x)[0] for x in "ab"]
    else:
        estimates = g.having(of="coef").function("of")(given)
        if is_matrix(estimates) or isinstance(estimates, List):
            raise FormulaBenchError("abline() needs a model with one line. Give it the intercept and the slope.")
        intercept = estimates.size > 1 if estimates.names is None else "(Intercept)" in strings(estimates.names)
        found = np.concatenate([[0] * (not intercept), estimates.values, [0]])
    if len(found) < 2 or not np.isfinite(found[:2]).all():
        raise FormulaBenchError("abline() needs a finite intercept and slope, or h or v.")
    return np.array(found[:2])


@graphic("abline", "a b h v reg coef untf ...", adds=True)
def abline(g: Given) -> None:
    ax = g.device.panel()
    (left, right), (low, high) = np.array(ax.get_xlim())[:, None], np.array(ax.get_ylim())[:, None]
    if "a" in g or "reg" in g or "coef" in g:
        (intercept, slope), logs = _coefficients(g), [scale == "log" for scale in (ax.get_xscale(), ax.get_yscale())]
        x = (np.geomspace if logs[0] else np.linspace)(left[0], right[0], 101 if any(logs) else 2)
        y = intercept + slope * (np.log10(x) if logs[0] and not g.flag("untf") else x)
        marks.line(g, ax, x, 10**y if logs[1] and not g.flag("untf") else y)
    marks.segments(g, ax, left, g.numbers("h"), right, g.numbers("h"))
    marks.segments(g, ax, g.numbers("v"), low, g.numbers("v"), high)


def _ends(g: Given) -> list[Array]:
    x, y = as_numeric(g.needed("x0")), as_numeric(g.needed("y0"))
    return recycled(x, y, g.numbers("x1", x), g.numbers("y1", y))


graphic("segments", "x0 y0 x1 y1 col lty lwd ...", adds=True)(lambda g: marks.segments(g, g.device.panel(), *_ends(g)))


@graphic("arrows", "x0 y0 x1 y1 length angle code col lty lwd ...", adds=True)
def arrows(g: Given) -> None:
    """Heads are measured in inches, so each is a symbol, turned to where its shaft points on the page as it is now."""
    from matplotlib.collections import LineCollection

    ax, ends = g.device.panel(), _ends(g)
    marks.segments(g, ax, *ends)
    start, end = np.column_stack(ends[:2]), np.column_stack(ends[2:])
    for code, tips, tails in ((1, start, end), (2, end, start)):
        if int(g.number("code", 2)) & code and len(tips):
            back = (ax.transData.transform(tails) - ax.transData.transform(tips)) @ [1, 1j]
            barbs = np.exp(1j * np.radians(g.number("angle", 30)) * np.array([1, 0, -1])) * [1, 0, 1]
            heads = np.outer(back / np.abs(back), barbs) * 0.75 * g.number("length", 0.25)
            look = {"colors": g.colors("col"), "linewidths": g.numbers("lwd", 1), **marks.layer(g, 10 * len(tips))}
            look |= {"offsets": tips, "offset_transform": ax.transData, "transform": ax.figure.dpi_scale_trans}
            ax.add_collection(LineCollection(list(np.dstack([heads.real, heads.imag])), **look), autolim=False)


@graphic("polygon", "x y density ?angle border col lty ...", adds=True)
def polygon(g: Given) -> None:
    """NA ends one polygon, and begins the next."""
    corners = np.column_stack(coordinates(g)[:2])
    parts = np.split(corners, np.flatnonzero(~np.isfinite(corners).all(axis=1)))
    outlines = [kept for part in parts if len(kept := part[np.isfinite(part).all(axis=1)])]
    marks.polygons(g, g.device.panel(), outlines)


@graphic("rect", "xleft ybottom xright ytop density ?angle col border lty lwd ...", adds=True)
def rect(g: Given) -> None:
    sides = (as_numeric(g.needed(name)) for name in ("xleft", "ybottom", "xright", "ytop"))
    marks.rectangles(g, g.device.panel(), *sides)


def _side(g: Given, default: int) -> int:
    if (side := int(g.number("side", default))) not in panels.SIDES:
        raise FormulaBenchError("side must be 1, 2, 3 or 4.")
    return side


@graphic("rug", "x ticksize side lwd col ...", adds=True)
def rug(g: Given) -> Array:
    ax, side, x = g.device.panel(), _side(g, 1), g.numbers("x")
    edge, order = np.array([float(side > 2)]), 1 if side % 2 else -1
    inner = np.abs(edge - g.number("ticksize", 0.03))
    mixed = ax.get_xaxis_transform() if side % 2 else ax.get_yaxis_transform()
    marks.segments(g.defaults(lwd=0.5), ax, *(x, edge)[::order], *(x, inner)[::order], transform=mixed)
    return x[np.isfinite(x)]


@graphic("grid", "nx ny col lty lwd ...", adds=True)
def grid(g: Given) -> None:
    """At the ticks, or between `nx` cells. NA leaves that direction out."""
    ax, lines = g.device.panel(), {}
    g = g if "ny" in g.values else g.having(ny=g["nx"])
    for name, count, axis in (("v", "nx", ax.xaxis), ("h", "ny", ax.yaxis)):
        cells = checked_length(g.number(count, 0), panels.MAX_TICKS)
        low, high = axis.get_view_interval()
        even = (np.geomspace if axis.get_scale() == "log" else np.linspace)(low, high, cells + 1)
        lines[name] = even[1:-1] if count in g else axis.get_majorticklocs()
    abline(g.only("col", "lty", "lwd", xpd=False, **lines).defaults(col="lightgray", lty="dotted"))


@graphic("box", "?which ?lty ...", adds=True)
def box(g: Given) -> None:
    panels.box(g, g.device.panel(by_coordinates=False))


@graphic("title", "main sub xlab ylab ?line outer ...", adds=True)
def title(g: Given) -> None:
    panels.titles(g, g.device.panel(by_coordinates=False))


@graphic("axis", "side at labels ?tick ?line ?pos ?outer ?font ?lty ?lwd ?lwd.ticks ?col ...", adds=True)
def axis(g: Given) -> Any:
    ax, side = g.device.panel(), _side(g, 0)
    at = g.numbers("at") if "at" in g else panels.round_places(ax, side)
    if not isinstance(g["labels"], Logical | None):
        if "at" not in g:
            raise FormulaBenchError("The labels of axis() need their places, as at=.")
        names = g.texts("labels")
    elif isinstance(g["at"], Dates):
        names = g.texts("at")
    else:
        names = [name.strip() * g.flag("labels", True) for name in format_column(at, 7)]
    panels.name_axis(g, ax, side, at, names)
    return np.sort(at)


@graphic("mtext", "text side line outer at adj ?padj cex col font ...", adds=True)
def mtext(g: Given) -> None:
    ax, labels = g.device.panel(by_coordinates="at" in g), g.texts("text")
    places = [
        np.arange(len(labels)),
        g.numbers("side", 3),
        np.nan_to_num(g.numbers("line", 0)),
        g.numbers("at", np.nan),
    ]
    for label, side, line, at in zip(*recycled(*places), strict=True):
        panels.margin_text(g, ax, labels[label], _side(g.having(side=side), 3), line, at)
