"""`plot` of data and of functions, `curve` and `matplot`."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import bars, boxes, fits, marks, scatterplots
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import check_groups, columns, coordinates, paired, split, variables
from formulabench.paste.graphics.panels import has_axis, name_axis, open_panel
from formulabench.paste.moments import Ecdf
from formulabench.plots import style
from formulabench.rlang.base.series import times
from formulabench.rlang.base.sorting import tabulated
from formulabench.rlang.calls import snake_case
from formulabench.rlang.coercion import as_numeric, size_of
from formulabench.rlang.indexing import pick
from formulabench.rlang.limits import checked_length
from formulabench.rlang.tree import Name
from formulabench.rlang.vectors import Array, Dates, Double, Factor, is_factor, is_frame, is_text

_SIGNATURE = "x y type xlim ylim log main sub xlab ylab ..."
_MAX_SERIES = 10  # in panels of their own, as in R


def scatter(g: Given) -> None:
    x, y, xlab, ylab = coordinates(g)
    g = g.defaults(xlab=xlab, ylab=ylab)
    marks.plot_type(g)  # which may fail, before a panel is spent
    ax = open_panel(g.having(add=None), x, y)
    if isinstance(g["x"], Dates) and "y" in g and has_axis(g, 1):
        style.date_ticks(ax)
    marks.trace(g, ax, x, y)
    g.run("panel_last")


@graphic("plot", _SIGNATURE)
def plot(g: Given) -> Any:
    x, y = g["x"], g["y"]
    if fits.has_picture(x):
        return fits.draw(g.having(which=g["which"] or y, y=None))
    if is_frame(x):
        return _frame(g)
    if not is_factor(x):
        return scatter(g)
    if y is None:
        return bars.barplot(g.having(height=tabulated([("", x)])))
    g = g.defaults(xlab="x", ylab="y")
    if is_factor(y):
        return bars.spineplot(g)
    return boxes.draw_groups(g, split(y, x))


graphic("plot.default", _SIGNATURE)(scatter)


def _frame(g: Given) -> None:
    found = columns(g["x"])
    if len(found) > 2:
        scatterplots.pairs(g)
    elif len(found) == 2:
        plot(paired(g, found[::-1]))
    elif isinstance(only := found[0][1], Factor):
        plot(g.having(x=only))
    else:
        boxes.stripchart(g.having(x=only))


@graphic("plot", "formula data ... subset", of="formula")
def plot_formula(g: Given) -> None:
    """A plot for each predictor."""
    g, found = variables(g)
    if not g.flag("response"):
        if len(found) > 2:
            return scatterplots.draw_pairs(g, found)
        found = found[::-1]
    if len(found) == 1:
        plot(g.having(formula=None, x=found[0][1]).defaults(ylab=found[0][0]))
    for predictor in found[1:]:
        each = paired(g, [found[0], predictor])
        bars.spineplot(each) if is_factor(each["y"]) else plot(each)
    return None


@graphic("plot", "x type ...", of="table")
def plot_table(g: Given) -> None:
    if len((x := g["x"]).dim) > 1:
        return bars.mosaicplot(g)
    at = as_numeric(x.names) if x.names else np.full(x.size, np.nan)
    at = np.arange(1.0, x.size + 1) if np.isnan(at).any() else at
    look = g.defaults(type="h", lwd=2, xlab=(x.titles or [""])[0], ylab=g.label("x"), ylim=[0, x.values.max()])
    scatter(look.having(x=at, y=x.values, xaxt="n"))
    if has_axis(g, 1):
        name_axis(g, g.device.panel(), 1, at, g.having(names=x.names or at).texts("names"))
    return None


@graphic("plot", "x y plot.type ...", of="ts")
@graphic("plot.ts", "x y plot.type ...")
def plot_series(g: Given) -> None:
    """Several series get a panel each, unless `plot.type` is "single"."""
    if "y" in g:
        return scatter(g)
    g, series = g.defaults(type="l", xlab="Time"), columns(g["x"])
    if len(series) == 1:
        return scatter(g)
    if g.text("plot_type").startswith("s"):
        return matplot(g.having(x=times(g["x"]), y=g["x"]).defaults(col=1, lty=1, ylab=g.label("x")))
    checked_length(len(series), _MAX_SERIES)
    with g.device.arranged(np.arange(1, len(series) + 1)[:, None]):
        for place, (name, y) in enumerate(series, 1 - len(series)):
            scatter(g.having(x=times(g["x"]), y=y, ylab=name, main=None, xlab="" if place else g["xlab"]))
    g.device.figure.suptitle(g.text("main", g.label("x")), **marks.font(g, "main", 1.2, 2))
    return None


@graphic("ts.plot", "... gpars")
def plot_together(g: Given) -> None:
    """Series of any spans, on one axis of time."""
    g = g.having(**{snake_case(name): x for name, x in g["gpars"].items()}) if "gpars" in g else g
    series = [(times(x), as_numeric(y)) for x in (each.force() for each in g.unnamed) for _, y in columns(x)]
    check_groups(len(series))
    _traces(g.defaults(type="l", xlab="Time", col=1, lty=1), *zip(*series, strict=True))


def _curve(g: Given, function: Any, label: str) -> dict[str, Any]:
    logarithmic, ends = "x" in g.text("log"), g.numbers("xlim", (0, 1))
    if g.flag("add"):
        ax = g.device.panel()
        logarithmic = ax.get_xscale() == "log"
        shown = np.log10(ax.get_xlim()) if logarithmic else np.array(ax.get_xlim())
        shown += np.array([1, -1]) * (shown[1] - shown[0]) / 27  # without the 4% at each end
        ends = g.numbers("xlim", 10**shown if logarithmic else shown)
    start, end, count = g.number("from", ends[0]), g.number("to", ends[-1]), checked_length(g.number("n", 101))
    if logarithmic and min(start, end) <= 0:
        raise FormulaBenchError("On a logarithmic axis, from and to must be positive.")
    x = (np.geomspace if logarithmic else np.linspace)(start, end, count)
    if size_of(y := function(Double(x))) != count:
        raise FormulaBenchError(f"The curve must give one value for each of the {count} values of x.")
    g = g.having(x=x, y=y).defaults(type="l", xlab=g.text("xname", "x"), ylab=label)
    marks.trace(g, g.device.panel(), x, as_numeric(y)) if g.flag("add") else scatter(g)
    return {"x": x, "y": y}


@graphic("curve", "expr from to n add type xname xlab ylab log xlim ...")
def curve(g: Given) -> dict[str, Any]:
    if (expr := g.written.get("expr")) is None:
        raise FormulaBenchError("curve() needs an expression in x, or the name of a function.")
    name = g.text("xname", "x")
    if isinstance(expr.node, Name) and expr.label != name:
        function = g.session.find_function(expr.label, expr.env)
        return _curve(g, g.having(of=function or expr.label).function("of"), f"{expr.label}({name})")
    if Name(name) not in expr.node.walk():
        raise FormulaBenchError(f"curve() needs an expression in {name}, or the name of a function.")
    return _curve(g, lambda x: expr.within({name: x}), expr.label)


@graphic("plot", "x y to from ...", of="function")
def plot_function(g: Given) -> dict[str, Any] | None:
    if isinstance(g["x"], Ecdf):
        steps = np.append(g["x"].steps[:1], g["x"].steps)
        scatter(g.having(x=steps, y=np.linspace(0, 1, len(steps)), type="s").defaults(xlab="x", ylab="Fn(x)"))
        return None
    return _curve(g.defaults(**{"from": g["y"]}), g.function("x"), g.label("x"))


def matplot(g: Given) -> None:
    """Each column of `y` against one of `x`, in a colour, a line type and a symbol of its own."""
    alone = "x" not in g or "y" not in g
    heights = g["y"] or g.needed("x")
    ys = [as_numeric(y) for _, y in columns(heights)]
    xs = [np.arange(1.0, len(ys[0]) + 1)] if alone else [as_numeric(x) for _, x in columns(g["x"])]
    if len(xs[0]) != len(ys[0]) or (1 < len(xs) != len(ys) > 1):
        raise FormulaBenchError("x and y must have as many rows, and as many columns unless one has a single column.")
    g = g.defaults(xlab="" if alone else g.label("x"), ylab=g.label("y") or g.label("x"))
    _traces(g, xs, ys)


def _traces(g: Given, xs: Sequence[Array], ys: Sequence[Array]) -> None:
    g = g.defaults(type="p", lwd=1, cex=1)
    g = g.defaults(col=np.arange(1, 7), lty=np.arange(1, 6), pch="1234567890" + string.ascii_letters, bg="transparent")
    words = {name: list(g.text(name)) for name in ("type", "pch") if is_text(g[name]) and g[name].size == 1}
    g, ax = g.having(**words), open_panel(g, np.concatenate(xs), np.concatenate(ys))
    for at in range(max(len(xs), len(ys))):
        names = ("type", "col", "lty", "lwd", "pch", "cex", "bg")
        own = {name: pick(g[name], np.array([at % g[name].size])) for name in names if size_of(g[name])}
        marks.trace(g.having(**own), ax, xs[at % len(xs)], ys[at % len(ys)])


_COLUMNS = "x y type lty lwd ?lend pch col cex bg ..."
graphic("matplot", _COLUMNS)(matplot)
graphic("matpoints", _COLUMNS, adds=True)(lambda g: matplot(g.having(add=True)))
graphic("matlines", _COLUMNS, adds=True)(lambda g: matplot(g.having(add=True).defaults(type="l")))
