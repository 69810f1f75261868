"""Groups side by side: `boxplot`, `stripchart`, `dotchart` and `interaction.plot`."""

import string
from typing import Any

import numpy as np

from formulabench import rng
from formulabench.engine import descriptive
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import Groups, check_groups, grouped, split
from formulabench.paste.graphics.legends import legend
from formulabench.paste.graphics.panels import has_axis, name_axis, open_panel
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.calls import RANDOM, binder
from formulabench.rlang.coercion import as_numeric, combine
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, vector
from formulabench.rlang.vectors import Array, Double, Factor, is_matrix, is_text

bind = binder("Base graphics")


def _values(x: Any) -> Array:
    return cells(x) if is_text(x) else as_numeric(x)


def _open_groups(g: Given, at: Array, names: list[str], along: Any, values: Any, upright: bool) -> Any:
    """A panel with the groups on one axis, and their values on the other."""
    side, order = (1, 1) if upright else (2, -1)
    g = g.defaults(**dict(zip(("xlab", "ylab")[::order], (g["by"], g["of"]), strict=True)))
    ax = open_panel(g.having(**{("xaxt", "yaxt")[side - 1]: "n"}), *(along, values)[::order])
    if names and has_axis(g, side):
        name_axis(g, ax, side, at, names)
    return ax


def _places(g: Given, groups: Groups, name: str) -> tuple[Array, list[str]]:
    at, names = g.numbers("at", np.arange(1, len(groups) + 1)), g.texts(name, (level for level, _ in groups))
    if not len(at) == len(names) == len(groups):
        raise FormulaBenchError(f"There are {len(groups)} groups, and each needs one place and one name.")
    return at, names


@bind("boxplot.stats", "x coef")
def box_statistics(x: Any, coef: float = 1.5) -> dict[str, Any]:
    box = descriptive.box(cells(x), coef)
    return box._asdict() | {"out": _outliers(x, box)}


def _outliers(x: Any, box: descriptive.Box) -> Any:
    names = vector(x).names
    return Double(_values(x)[box.out]).named(names.at(box.out) if names and box.out.size else None)


def draw_groups(g: Given, groups: Groups) -> dict[str, Any]:
    boxes = [descriptive.box(_values(x), g.number("range", 1.5)) for _, x in groups]
    at, names = _places(g, groups, "names")
    stats, conf = np.array([box.stats for box in boxes]).T, np.array([box.conf for box in boxes]).T
    out = combine([(None, _outliers(x, box)) for (_, x), box in zip(groups, boxes, strict=True)])
    group = np.repeat(np.arange(len(boxes)), [len(box.out) for box in boxes])
    counts = np.array([box.n for box in boxes], float)
    if g.flag("plot", True):
        shown = out.values if g.flag("outline", True) else np.zeros(0)
        upright, notched = not g.flag("horizontal"), g.flag("notch")
        g = g if upright else g.having(xlim=g["ylim"], ylim=g["xlim"])  # as in R, ylim goes with the values
        values = np.concatenate([stats.ravel(), shown, conf.ravel()[: conf.size * notched]])
        listed = names if g.flag("show_names", len(names) > 1) else []
        ax = _open_groups(g, at, listed, [at.min() - 0.5, at.max() + 0.5], values, upright)
        widths = g.numbers("width", np.sqrt(counts) if g.flag("varwidth") else [0.5 if len(at) == 1 else 1])
        widths = widths / widths.max() if "width" in g or g.flag("varwidth") else widths
        half = g.number("boxwex", 0.8 * (np.diff(np.sort(at)).min() if len(at) > 1 else 1)) * widths / 2
        _draw_boxes(g, ax, at, np.resize(half, len(at)), stats, conf if notched else None, 1 if upright else -1)
        borders = g["border"] and g["border"].at(group % g["border"].size)
        dots = g.having(col=g["outcol"] or borders, pch=g["outpch"] or g["pch"], cex=g["outcex"] or g["cex"])
        marks.points(dots, ax, *(at[group][: len(shown)], shown)[:: 1 if upright else -1])
    return {"stats": stats, "n": counts, "conf": conf, "out": out, "group": group + 1.0, "names": names}


def _draw_boxes(g: Given, ax: Any, at: Array, half: Array, stats: Array, conf: Array | None, order: int) -> None:
    low, lower, median, upper, high = stats
    waist = half if conf is None else half / 2
    below, above = (median, median) if conf is None else conf
    offsets, heights = np.array([half, half, waist, half, half]), np.array([lower, below, median, above, upper])
    outline = np.dstack([np.vstack([at + offsets, at - offsets[::-1]]).T, np.vstack([heights, heights[::-1]]).T])
    look = g.having(col=g["border"] or "black", lty=1)
    strokes: list[Any] = [(look.having(lty=2), 0, *ends) for ends in ((low, lower), (high, upper))]
    strokes += [(look, half / 2, end, end) for end in (low, high)]
    marks.polygons(g.defaults(col="lightgray"), ax, outline[..., ::order])
    for pen, reach, start, end in [*strokes, (look.having(lwd=2.5 * g.number("lwd", 1)), waist, median, median)]:
        marks.segments(pen, ax, *(at - reach, start)[::order], *(at + reach, end)[::order], capstyle="butt")


@graphic("boxplot", "x ... !use.cols", silent=None)
@graphic("boxplot", "formula data ... subset !na.action", of="formula", silent=None)
def boxplot(g: Given) -> dict[str, Any]:
    g, groups = grouped(g)
    found = draw_groups(g, groups)
    g.session.visible = not g.flag("plot", True)
    return found


@graphic("stripchart", "x method jitter offset vertical group.names add at ...", writes=(RANDOM,))
@graphic("stripchart", "formula data ... subset", of="formula", writes=(RANDOM,))
def stripchart(g: Given) -> None:
    """Any jitter will do, so it is drawn even where the random numbers are no longer R's."""
    g, groups = grouped(g)
    (at, names), samples = _places(g, groups, "group_names"), [_values(x) for _, x in groups]
    how = one_of("method", g.text("method", "overplot"), ["overplot", "jitter", "stack"])
    upright, step = g.flag("vertical"), g.number("offset", 1 / 3) * 0.04 * (np.ptp(at) + 1)
    along = [at.min() - 0.5, at.max() + 0.5]
    ax = _open_groups(g.having(by=None), at, names if at[1:].size else [], along, np.concatenate(samples), upright)
    for place, x in enumerate(samples):
        shift = np.zeros(len(x))
        if how == "jitter":
            shift = rng.runif(len(x), -g.number("jitter", 0.1), g.number("jitter", 0.1))
        elif how == "stack":
            shift = step * (np.arange(len(x)) - np.searchsorted(x := np.sort(x), x))
        own = {name: g[name].at([place % g[name].size]) for name in ("col", "pch") if name in g}
        marks.points(g.having(**own).defaults(pch=0), ax, *(at[place] + shift, x)[:: 1 if upright else -1])


@graphic("dotchart", "x labels groups !gdata ...")
def dotchart(g: Given) -> None:
    """Groups run from the top down, each under its name."""
    x = g.needed("x")
    values, names = cells(x), g.having(own=x.dimnames[0] if is_matrix(x) else x.names).texts("own", [""])
    names, count = marks.cycled(g.texts("labels", names), len(values)).tolist(), check_groups(len(values))
    at, headings = np.arange(1.0, count + 1), dict[float, str]()
    if "groups" in g or is_matrix(x):
        by_column = Factor(np.arange(count) // x.dim[0], x.colnames) if is_matrix(x) else None
        groups = as_groups(g["groups"] or by_column)
        order = np.argsort(-groups.codes.astype(int), kind="stable")
        at[order] = at + 2 * np.append(0, np.cumsum(np.diff(groups.codes[order]) != 0))
        headings = {at[groups.codes == code].max() + 1: groups.levels[code] for code in np.unique(groups.codes)}
    places = np.append(at, list(headings))
    names += headings.values()
    ax = _open_groups(g.having(cex_axis=g["cex"]), places, names, [0.5, places.max() + 0.5], values, False)
    for label in ax.get_yticklabels():
        label.set_fontweight("bold" if label.get_position()[1] in headings else "normal")
    left, right = np.array(ax.get_xlim())[:, None]
    marks.segments(g.only(col="gray", lty="dotted"), ax, left, at, right, at)
    marks.points(g.having(col=g["color"] or g["col"]).defaults(pch=21), ax, values, at)


@graphic("interaction.plot", "x.factor trace.factor response fun type legend trace.label fixed xlab ylab ylim lty col "
         "pch ...")  # fmt: skip
def interaction_plot(g: Given) -> None:
    across, traces = as_groups(g.needed("x_factor")), as_groups(g.needed("trace_factor"))
    summary, count = g.function("fun", "mean"), len(traces.levels)
    found = [
        as_numeric(summary(y)) if y.size else np.full(1, np.nan) for _, y in split(g.needed("response"), across, traces)
    ]
    if any(len(each) != 1 for each in found):
        raise Refusal("fun must give one number for each cell.")
    means, at = np.reshape(found, (count, -1)), np.arange(1.0, len(across.levels) + 1)
    if across.ordered and not np.isnan(scores := as_numeric(g.having(own=list(across.levels))["own"])).any():
        at = scores
    g = g.defaults(xlab=g.label("x_factor"), ylab=f"{g.label('fun') or 'mean'} of {g.label('response')}", type="l")
    g = g.defaults(lty=np.arange(count, 0, -1), col=1, lwd=1, pch=list("1234567890" + string.ascii_lowercase))
    keyed = g.flag("legend", True)
    ax = _open_groups(g, at, list(across.levels), [at.min(), at.max() + 0.3 * np.ptp(at) * keyed], means, True)
    looks = {name: g[name].at(np.arange(count) % g[name].size) for name in ("lty", "col", "pch", "lwd")}
    for place, y in enumerate(means):
        marks.trace(g.having(**{name: x.at([place]) for name, x in looks.items()}), ax, at, y)
    if keyed:
        order = np.arange(count) if g.flag("fixed") else np.argsort(-means[:, -1], kind="stable")
        unused = {"l": ["pch"], "p": ["lty", "lwd"]}.get(g.text("type"), [])
        key = {name: x.at(order) for name, x in looks.items() if name not in unused}
        key |= {"legend": [traces.levels[place] for place in order], "bty": g.text("leg_bty", "n")}
        legend(g.only(x="topright", title=g["trace_label"] or g.label("trace_factor"), **key))
