"""A panel's frame: its limits, axes, box and titles. As in R, what is added later never moves the limits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics.arguments import Given
from formulabench.paste.graphics.marks import FONT, alignment, font, layer
from formulabench.plots import style
from formulabench.rlang.vectors import Array

SIDES = {1: "bottom", 2: "left", 3: "top", 4: "right"}
MAX_TICKS = 1_000
_BOXES = {"o": (1, 2, 3, 4), "l": (1, 2), "7": (3, 4), "c": (1, 2, 3), "[": (1, 2, 3), "]": (1, 3, 4), "u": (1, 2, 4)}


def limits(g: Given, which: str, values: Any) -> Array:
    """The range of the values, or the "x" or "y" limits that were given, with 4% to spare at each end."""
    logarithmic, values = which in g.text("log"), np.asarray(values, float)
    usable = values[np.isfinite(values) & ((values > 0) | (not logarithmic))]
    ends = g.numbers(f"{which}lim", [usable.min(), usable.max()] if usable.size else ())
    if len(ends) != 2 or not (np.abs(ends) < 1e300).all() or (logarithmic and ends.min() <= 0):
        kind = "positive" if logarithmic else "finite"
        raise FormulaBenchError(f"The {which} axis needs {kind} values, or two such numbers as {which}lim.")
    ends = np.log10(ends) if logarithmic else ends
    if abs(ends[1] - ends[0]) <= 1e-14 * abs(ends[0]):
        ends = ends + np.array([-1, 1]) * (0.4 * abs(ends[0]) or 1)
    ends = ends + np.array([-0.04, 0.04]) * (ends[1] - ends[0]) * (g.text(f"{which}axs") != "i")
    return 10**ends if logarithmic else ends


def set_window(g: Given, ax: Any, ends: Sequence[Array]) -> None:
    if (aspect := g.number("asp", 0)) > 0 and not g.text("log"):  # one axis grows, so that the panel keeps its shape
        scales = np.ptp(ends, axis=1) * [1, aspect] / ax.bbox.size
        ends = [x.mean() + (x - x.mean()) * by for x, by in zip(ends, scales.max() / scales, strict=True)]
        ax.set_aspect(aspect)
    for which, (low, high) in zip("xy", ends, strict=True):
        if which in g.text("log"):
            style.log_scale(ax, which, (min(low, high), max(low, high)))
            getattr(ax, f"{which}axis").set_ticks([])
        getattr(ax, f"set_{which}lim")(low, high)


def bare(ax: Any) -> Any:
    """Without a box or ticks, and from 0 to 1."""
    ax.spines[:].set_visible(False)
    ax.set(xticks=[], yticks=[], xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    return ax


def open_panel(g: Given, x: Any, y: Any) -> Any:
    """The next panel, framed to hold these values; or with `add`, the current one."""
    if g.flag("add"):
        return g.device.panel()
    ends, lettering = [limits(g, "x", x), limits(g, "y", y)], font(g, "axis")  # which may fail, before a panel is spent
    ax = bare(g.device.next_panel())
    set_window(g, ax, ends)
    ax.tick_params(labelsize=lettering["fontsize"], labelcolor=lettering["color"])
    for side in (1, 2):
        if has_axis(g, side):
            number_axis(g, ax, side)
    if g.flag("frame_plot", g.flag("frame", g.flag("axes", True))):
        box(g, ax)
    if g.flag("ann", True):
        titles(g, ax)
    g.run("panel_first")
    return ax


def has_axis(g: Given, side: int) -> bool:
    return g.flag("axes", True) and not g.flag("add") and g.text("xaxt" if side % 2 else "yaxt") != "n"


def box(g: Given, ax: Any) -> None:
    for side in _BOXES.get(g.text("bty", "o").lower(), ()):
        ax.spines[SIDES[side]].set_visible(True)


def _axis(ax: Any, side: int) -> Any:
    ax.spines[SIDES[side]].set_visible(True)
    if side > 2:
        ax = ax.secondary_xaxis("top") if side == 3 else ax.secondary_yaxis("right")
    return ax.xaxis if side % 2 else ax.yaxis


def _turn(g: Given, side: int) -> int:
    """Labels lie flat, unless `las` stands them up along the bottom or the top."""
    return 90 if side % 2 and g.number("las", 0) >= 2 else 0


def _locator(ax: Any, side: int, most: int = 0) -> Any:
    from matplotlib import ticker

    axis = ax.xaxis if side % 2 else ax.yaxis
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log":
        return style.log_ticks(high / low, 3 if side % 2 and high > 1_000 else 6)
    most = most or (6 if side % 2 and ax.bbox.width < 4 * ax.figure.dpi and high > 1_000 else 8)
    return ticker.MaxNLocator(most, steps=[1, 2, 5, 10])


def round_places(ax: Any, side: int) -> Array:
    low, high = sorted(ax.get_xlim() if side % 2 else ax.get_ylim())
    places = _locator(ax, side).tick_values(low, high)
    return places[(low <= places) & (places <= high)]


def number_axis(g: Given, ax: Any, side: int, most: int = 0) -> None:
    """The bottom or the left one, with round numbers."""
    (axis := _axis(ax, side)).set_major_locator(_locator(ax, side, most))
    if axis.get_scale() == "linear":
        ax.ticklabel_format(axis=axis.axis_name, useOffset=False, scilimits=(-5, 6))
    axis.set_tick_params(labelrotation=_turn(g, side))


def _spaced(ax: Any, side: int, places: list[float], gap: float) -> list[float]:
    """Without those that follow another by less than this share of the axis."""
    shares = (ax.transScale + ax.transLimits).transform(np.outer(places, [1, 1]))[:, 1 - side % 2]
    kept: list[int] = []
    for at, share in enumerate(shares):
        if not kept or abs(share - shares[kept[-1]]) >= gap:
            kept.append(at)
    return [places[at] for at in kept]


def name_axis(g: Given, ax: Any, side: int, at: Array, names: Sequence[str]) -> None:
    """Add ticks with these names. Crowded names are slanted, and of very many only some are shown."""
    if len(at) != len(names):
        raise FormulaBenchError(f"There are {len(names)} names for {len(at)} places on the axis.")
    axis, look, ends = _axis(ax, side), font(g, "axis"), ax.get_xlim() if side % 2 else ax.get_ylim()
    before = axis.get_majorticklocs() if side <= 2 else []
    ticks = dict(zip(before, axis.major.formatter.format_ticks(before), strict=True))
    ticks = {x: name for x, name in (ticks | dict(zip(at, names, strict=True))).items() if min(ends) <= x <= max(ends)}
    room = (ax.bbox.width if side % 2 else ax.bbox.height) / ax.figure.dpi * 72 / look["fontsize"]  # in lines
    places = _spaced(ax, side, sorted(ticks), 0.7 / room)
    longest = max((len(line) for x in places for line in ticks[x].splitlines()), default=0)
    crowded = side == 1 and not _turn(g, side) and 0.55 * longest * len(places) > room
    look |= style.SLANTED if crowded else {"rotation": _turn(g, side)}
    g.session.count_drawn("lines, labels and sets of points", len(places))
    axis.set_ticks(places, [ticks[x] for x in places], **look)


def titles(g: Given, ax: Any) -> None:
    outer = g.flag("outer")
    setters = {
        "main": ax.figure.suptitle if outer else ax.set_title,
        "xlab": ax.figure.supxlabel if outer else ax.set_xlabel,
        "ylab": ax.figure.supylabel if outer else ax.set_ylabel,
    }
    for name, setter in setters.items():
        if text := g.text(name):
            look = font(g, "main", 1.2, 2) if name == "main" else font(g, "lab")
            setter(text, wrap=name == "main" and g.device.grid.size == 1, **look)
    if text := g.text("sub"):
        under = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        ax.annotate(text, (0.5, 0), (0, -4), ha="center", va="top", **under, **font(g, "sub"))


def margin_text(g: Given, ax: Any, text: str, side: int, line: float, at: float) -> None:
    """`line` counts outwards from the panel, and `at` is in its coordinates, or NaN for the place that `adj` gives."""
    along, outward, flat = g.number("adj", 0.5), 1 if side > 2 else -1, side % 2 or g.number("las", 0) in (1, 2)
    if g.flag("outer") and side < 4:
        return titles(g.only(**{("xlab", "ylab", "main")[side - 1]: text}, outer=True, font_main=1), ax)
    order = 1 if side % 2 else -1
    where = (along, "axes fraction") if np.isnan(at) else (at, "data")
    place, units = zip(*[where, (int(side > 2), "axes fraction")][::order], strict=True)
    look = font(g) | {"ha": alignment(along), "va": "bottom" if side in (2, 3) else "top", "rotation_mode": "anchor"}
    look |= {"rotation": 90} if not flat else {} if side % 2 else {"ha": alignment(side == 2), "va": "center"}
    shift = (0, outward * (line + 0.2) * 1.3 * FONT)[::order]
    look |= layer(g) | {"clip_on": False, "annotation_clip": False}
    ax.annotate(text, place, shift, xycoords=units, textcoords="offset points", **look)
    if side == 3 and 0 <= line < 1.5 and ax.get_title():  # which would lie just there
        ax.set_title(ax.get_title(), pad=shift[1] + 1.6 * FONT, fontproperties=ax.title.get_fontproperties())
    return None
