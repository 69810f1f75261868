"""What is drawn inside a panel: points, lines, segments, polygons and text, with R's symbols and line types."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.errors import unknown, warn
from formulabench.paste.graphics.arguments import Given
from formulabench.plots.style import LITERAL
from formulabench.rlang.values import recycled
from formulabench.rlang.vectors import Array, is_text

FONT = 10  # points, at cex = 1
SYMBOL = 5.5  # the width of a circle, likewise
LINE_TYPES = {"blank": "", "solid": "", "dashed": "44", "dotted": "13", "dotdash": "1343", "longdash": "73",
               "twodash": "2262"}  # fmt: skip
_STEPS = {"s": "steps-post", "S": "steps-pre"}
# R's symbols 0 to 25, from a circle, a square, a diamond, triangles up and down, a plus and a cross.
_SYMBOLS = "s o ^ + x D v sx +x D+ o+ ^v s+ ox s^ s o ^ D o o o s D ^ v".split()  # noqa: SIM905
_WIDTHS = {"^": 1.25, "v": 1.25, "+": 1.4, "D": 1.0}


def layer(g: Given, points: int = 1) -> dict[str, Any]:
    """Count a mark against the limits. All have one `zorder`, so that later ones cover earlier ones."""
    g.session.count_drawn("points", points)
    g.session.count_drawn("lines, labels and sets of points")
    return {"zorder": 2, "clip_on": not g.numbers("xpd", 0)[0]}


def cycled(values: Any, count: int) -> Any:
    return np.asarray(values)[np.arange(count) % len(values)]


def _visible(ax: Any, x: Array, y: Array) -> tuple[Array, Array]:
    """With NaN for what the axes have no place for."""
    lows = [0 if scale == "log" else -np.inf for scale in (ax.get_xscale(), ax.get_yscale())]
    kept = (x > lows[0]) & (y > lows[1]) & np.isfinite(x) & np.isfinite(y)
    return np.where(kept, x, np.nan), np.where(kept, y, np.nan)


def dashes(g: Given) -> list[Any]:
    """For each of `lty`, matplotlib's line style, or None for a blank."""
    names, styles = list(LINE_TYPES), list[Any]()
    for name in g.texts("lty") or ["solid"]:
        if not is_text(g["lty"]) and "lty" in g:
            code = int(np.nan_to_num(float({"TRUE": 1, "FALSE": 0, "": 0}.get(name, name))))
            name = names[code and (code - 1) % 6 + 1]
        if name not in names and (len(name) % 2 or name.strip("123456789abcdefABCDEF")):
            warn(f"The line is drawn solid. {unknown('line type', name, names).message}")
            name = "solid"
        lengths = tuple(int(digit, 16) for digit in LINE_TYPES.get(name, name))
        styles.append(None if name in ("blank", "") else (0, lengths) if lengths else "solid")
    return styles


def symbols(g: Given, spelled_out: bool = False) -> Array:
    """For each of `pch`, its number, which for a character is its code. NA is -1. One word may be `spelled_out`."""
    if is_text(g["pch"]):
        labels = g.texts("pch")
        labels = list(labels[0]) if spelled_out and len(labels) == 1 else labels
        return np.array([ord(label[0]) if label else -1 for label in labels] or [-1])
    return np.nan_to_num(g.numbers("pch", 1), nan=-1).astype(int)


@functools.lru_cache(256)
def symbol_path(code: int) -> tuple[Any, float]:
    """Its outline about the origin, and its width against a circle's."""
    from matplotlib.markers import MarkerStyle
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath
    from matplotlib.transforms import Affine2D

    if code == ord("."):
        return symbol_path(15)[0], 0.25
    if code > 25:
        letter = TextPath((0, 0), chr(code), size=1.7)
        path = Path(letter.vertices - letter.get_extents().get_points().mean(axis=0), letter.codes)
    else:
        styles = [(MarkerStyle(part), _WIDTHS.get(part, 1)) for part in _SYMBOLS[code]]
        inside = code in (10, 12, 14)  # where the second part stays within the first
        scales = [Affine2D().scale(1 if inside else width) for _, width in styles]
        parts = [s.get_path().transformed(s.get_transform() + by) for (s, _), by in zip(styles, scales, strict=True)]
        path = Path.make_compound_path(*parts)
    return path, 2 * float(np.abs(path.vertices).max()) * {18: 0.72, 20: 2 / 3}.get(code, 1)


def has_symbol(code: int) -> bool:
    return 0 <= code <= 25 or (32 < code < 0x110000 and chr(code).isprintable() and not chr(code).isspace())


def symbol_colors(code: int, color: Any, background: Any) -> tuple[Any, Any]:
    """Its face and its edge."""
    if code < 15:
        return "none", color
    return (background, color) if 21 <= code <= 25 else (color, color if code in (19, 20) else "none")


def points(g: Given, ax: Any, x: Array, y: Array) -> None:
    x, y = _visible(ax, x, y)
    codes, sizes = cycled(symbols(g), len(x)), cycled(g.numbers("cex", 1), len(x))
    colors, backgrounds = g.colors("col"), g.colors("bg", "transparent")
    for code in filter(has_symbol, np.unique(codes).tolist()):
        rows = np.flatnonzero((codes == code) & ~np.isnan(x) & (sizes > 0))
        path, width = symbol_path(code)
        face, edge = symbol_colors(code, *(c[rows % len(c)] if c[1:].size else c for c in (colors, backgrounds)))
        look = {"facecolors": face, "edgecolors": edge, "linewidths": 0.75 * g.number("lwd", 1), **layer(g, len(rows))}
        area = (SYMBOL * width * (sizes[rows] if np.ptp(sizes) else sizes[0])) ** 2
        ax.scatter(x[rows], y[rows], area, marker=path, **look)


def line(g: Given, ax: Any, x: Array, y: Array, **look: Any) -> None:
    """NA breaks it."""
    look |= {"color": g.colors("col")[0], "linewidth": g.number("lwd", 1), "linestyle": dashes(g)[0] or "none"}
    ax.plot(*_visible(ax, x, y), **look, **layer(g, len(x)))


def plot_type(g: Given, default: str = "p") -> str:
    if (kind := g.text("type", default)[:1]) not in list("plbochsSn"):
        raise unknown("type of plot", kind, "plbochsSn")
    return kind


def trace(g: Given, ax: Any, x: Array, y: Array, default: str = "p") -> None:
    """Points, lines or both, as `type` says."""
    from formulabench.plots.canvas import Gaps

    if (kind := plot_type(g, default)) in "bc":
        line(g, ax, x, y, path_effects=[Gaps(SYMBOL)])
    elif kind in "losS":
        line(g, ax, x, y, drawstyle=_STEPS.get(kind, "default"))
    if kind in "pbo":
        points(g, ax, x, y)
    if kind == "h":
        segments(g, ax, x, np.array([ax.get_ylim()[0] if ax.get_yscale() == "log" else 0]), x, y)


def _strokes(g: Given, count: int) -> dict[str, Any]:
    """The widths and the styles of this many outlines."""
    styles, widths = dashes(g), np.nan_to_num(g.numbers("lwd", 1))
    if len(styles) == len(widths) == 1:
        return {"linewidths": widths * bool(styles[0]), "linestyles": [styles[0] if styles[0] and widths[0] else "-"]}
    widths = cycled(widths, count) * cycled([bool(each) for each in styles], count)
    return {"linewidths": widths, "linestyles": [styles[i % len(styles)] if w else "-" for i, w in enumerate(widths)]}


def segments(g: Given, ax: Any, x0: Array, y0: Array, x1: Array, y1: Array, **placing: Any) -> None:
    from matplotlib.collections import LineCollection

    if len(ends := np.column_stack(recycled(x0, y0, x1, y1))):
        look = {"colors": g.colors("col"), **_strokes(g, len(ends)), **layer(g, 10 * len(ends)), **placing}
        ax.add_collection(LineCollection(ends.reshape(-1, 2, 2), **look), autolim=False)  # type: ignore[arg-type]


def polygons(g: Given, ax: Any, outlines: Any) -> None:
    """Filled with `col`, inside `border`. Shading by `density` is a lighter fill."""
    from matplotlib.collections import PolyCollection

    if not len(outlines):
        return
    shaded = g.number("density", -1) >= 0
    fills = g.defaults(col="black" if shaded else "transparent").colors("col")
    fills = fills * [1, 1, 1, min(1, g.number("density", 0) / 50) if shaded else 1]
    look = {"facecolors": fills, "edgecolors": g.colors("border"), **_strokes(g, len(outlines))}
    look["linewidths"] = 0.75 * look["linewidths"]
    count = sum(max(10, len(outline)) for outline in outlines)
    ax.add_collection(PolyCollection(outlines, **look, **layer(g, count)), autolim=False)


def rectangles(g: Given, ax: Any, left: Array, bottom: Array, right: Array, top: Array) -> None:
    corners = np.column_stack(recycled(left, bottom, right, bottom, right, top, left, top))
    polygons(g, ax, corners.reshape(-1, 4, 2))


def font(g: Given, part: str = "", size: float = 1, face: int = 1) -> dict[str, Any]:
    """The look of a `part` such as "main", which has its own `cex.main`, `col.main` and `font.main`."""
    cex, col, code = (f"{name}_{part}".rstrip("_") for name in ("cex", "col", "font"))
    face = int(g.number(code, face))
    look = {"fontweight": "bold" if face in (2, 4) else "normal", "fontstyle": "italic" if face in (3, 4) else "normal"}
    return {"fontsize": FONT * np.clip(g.number(cex, size), 0.1, 20), "color": g.colors(col)[0], **look, **LITERAL}


def alignment(share: float, names: str = "left center right") -> str:
    return names.split()[int(share > 0.25) + int(share > 0.75)]


def texts(g: Given, ax: Any, x: Array, y: Array, labels: Sequence[str]) -> None:
    """At the points, or on the side that `pos` gives."""
    count = max(len(x), len(labels)) * bool(len(x) and labels)
    x, y = _visible(ax, np.resize(x, count), np.resize(y, count))
    across, up = [*g.numbers("adj", 0.5), 0.5][:2]
    sides = {1: (0.5, 1), 2: (1, 0.5), 3: (0.5, 0), 4: (0, 0.5)}
    shared = font(g) | {"rotation": g.number("srt", 0), "rotation_mode": "anchor", "annotation_clip": False}
    each = (cycled(values, count) for values in (g.numbers("pos", 0), g.numbers("cex", 1), g.colors("col")))
    for place, (side, size, color) in enumerate(zip(*each, strict=True)):
        if (label := labels[place % len(labels)]) and not np.isnan(x[place]) and size > 0:
            anchor = sides.get(side, (across, up))
            shift = (1 - 2 * np.array(anchor)) * FONT * g.number("offset", 0.5) * (side in sides)
            look = shared | layer(g) | {"fontsize": FONT * min(size, 20), "color": color}
            look |= {"ha": alignment(anchor[0]), "va": alignment(anchor[1], "bottom center top")}
            ax.annotate(label, (x[place], y[place]), shift, textcoords="offset points", **look)
