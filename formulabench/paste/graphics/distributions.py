"""Pictures of one sample's distribution: `hist`, `density` and quantile plots."""

import math
from typing import Any

import numpy as np

from formulabench.engine import descriptive
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.describing import summary
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.additions import abline
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.panels import open_panel
from formulabench.paste.graphics.plotting import scatter
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import FUNCTION_TYPES
from formulabench.rlang.coercion import as_numeric, string
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Language, Promise
from formulabench.rlang.frames import data_frame
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.tree import Argument, Call
from formulabench.rlang.values import cells, number
from formulabench.rlang.vectors import Array, Dates, Double, Logical, is_text

MAX_BINS = 100_000
MAX_GRID = 2**20  # points of a density
bind = binder("Base graphics")


def _finite(x: Any) -> Array:
    if isinstance(x, Dates):
        raise Refusal("This takes numbers, and not dates. as.numeric() gives their days.")
    return (values := cells(x))[np.isfinite(values)]


@bind("pretty", "x n min.n")
def pretty(x: Any, n: int = 5, min_n: int | None = None) -> Array:
    if not len(values := _finite(x)):
        return values
    least = min_n and checked_length(min_n, MAX_BINS)
    return descriptive.pretty(values.min(), values.max(), checked_length(n, MAX_BINS), least)


_RULES = {f"nclass.{name}": descriptive.BIN_RULES[name.lower()] for name in ("Sturges", "scott", "FD")}
for _name, _rule in (_RULES | {f"bw.{name}": rule for name, rule in descriptive.BANDWIDTHS.items()}).items():
    bind(_name, "x")(lambda x, rule=_rule: rule(_finite(x)))


def _breaks(g: Given, x: Array) -> Array:
    asked = g["breaks"] or g["nclass"] or to_r("Sturges")
    if isinstance(asked, FUNCTION_TYPES):
        asked = g.function("breaks")(x)
    elif is_text(asked):
        rule = string(asked).lower().replace("freedman-diaconis", "fd")
        asked = to_r(descriptive.BIN_RULES[one_of("rule for breaks", rule, descriptive.BIN_RULES)](x))
    if len(breaks := np.sort(cells(asked))) > 1:
        checked_length(len(breaks), MAX_BINS)
        return breaks
    if not number(asked) >= 1:
        raise FormulaBenchError("The number of breaks must be 1 or more.")
    return descriptive.pretty(x.min(), x.max(), checked_length(number(asked), MAX_BINS), 1)


@graphic("hist", "x breaks freq probability include.lowest right !fuzz density ?angle col border main xlim ylim xlab "
         "ylab axes plot labels nclass ...", silent=None)  # fmt: skip
def hist(g: Given) -> Any:
    if not len(x := _finite(g.needed("x"))):
        raise FormulaBenchError("hist() needs a finite value.")
    widths = np.diff(breaks := _breaks(g, x))
    counts = descriptive.bin_counts(x, breaks, g.flag("right", True), g.flag("include_lowest", True))
    if counts.sum() < len(x):
        raise FormulaBenchError("The breaks do not span the range of x, so some values would not be counted.")
    parts = {"breaks": breaks, "counts": counts, "density": counts / len(x) / widths, "mids": breaks[:-1] + widths / 2}
    even = bool(np.ptp(widths) < 1e-7 * np.ptp(breaks))
    found = to_r({**parts, "xname": g.label("x"), "equidist": even}).having({"class": ("histogram",)})
    if g.flag("plot", True):
        draw_histogram(g.having(x=found).defaults(col="lightgray"))
    g.session.visible = not g.flag("plot", True)
    return found


@graphic("plot", "x freq ...", of="histogram")
def draw_histogram(g: Given) -> None:
    x = g["x"]
    counted = g.flag("freq", not g.flag("probability", not number(x.get("equidist"))))
    breaks, heights, name = cells(x.get("breaks")), cells(x.get("counts" if counted else "density")), x.get("xname")
    g = g.defaults(main=f"Histogram of {string(name)}", xlab=name, ylab="Frequency" if counted else "Density")
    labelled = "labels" in g and (not isinstance(g["labels"], Logical) or g.flag("labels"))
    ax = open_panel(g.having(frame_plot=False), breaks, [0, heights.max() * (1.05 if labelled else 1)])
    marks.rectangles(g, ax, breaks[:-1], np.zeros(1), breaks[1:], heights)
    if labelled:
        shown = g if is_text(g["labels"]) else g.having(labels=np.round(heights, 3))
        marks.texts(g.only(pos=3, offset=0.2, xpd=True), ax, cells(x.get("mids")), heights, shown.texts("labels"))


graphic("lines", "x ...", of="histogram", adds=True)(lambda g: draw_histogram(g.having(add=True)))


@bind("density", "~x bw adjust kernel weights window !width !give.Rkern ?subdensity n from to cut !ext "
      "!old.coords na.rm ?...")  # fmt: skip
def density(
    call: Any, x: Promise, bw: Any = "nrd0", adjust: float = 1, kernel: str | None = None, weights: Array | None = None,
    window: str = "gaussian", n: int = 512, from_: float | None = None, to: float | None = None, cut: float = 3,
    na_rm: bool = False,
) -> Any:  # fmt: skip
    values = cells(x.force())
    if (gaps := np.isnan(values)).any() and not na_rm:
        raise FormulaBenchError("density() needs na.rm = TRUE where values are missing.")
    shares = np.full(len(values), 1 / max(1, len(values))) if weights is None else weights
    if len(shares) != len(values) or not ((shares >= 0) & (shares < np.inf)).all():
        raise FormulaBenchError("density() needs one weight for each value, finite and not negative.")
    shares = shares / (shares[~gaps].sum() if math.isclose(shares.sum(), 1) else 1)
    values, shares = values[kept := np.isfinite(values)], shares[kept]
    width = adjust * _bandwidth(values, to_r(bw))
    if not 0 < width < np.inf or not len(values) or n < 1:
        raise FormulaBenchError("density() needs a finite value, a positive bandwidth and n of 1 or more.")
    ends = values.min() - cut * width if from_ is None else from_, values.max() + cut * width if to is None else to
    at = np.linspace(*ends, checked_length(n, MAX_GRID))
    y = descriptive.kernel_density(values, shares, at, width, one_of("kernel", kernel or window, descriptive.KERNELS))
    others = [each for each in getattr(call, "arguments", ()) if each.value is not x.node]
    made = Language(Call("density.default", [Argument("x", x.node), *others]))
    parts = {"x": at, "y": y, "bw": width, "n": int((~gaps).sum()), "old.coords": False, "call": made}
    return to_r(parts | {"data.name": x.label, "has.na": False}).having({"class": ("density",)})


def _bandwidth(values: Array, bw: Any) -> float:
    if not is_text(bw):
        return number(bw)
    if (rule := string(bw).lower()) not in descriptive.BANDWIDTHS:
        raise Refusal(f'The bandwidth "{string(bw)}" is not supported. Use "nrd0", "nrd" or a number.')
    if len(values) < 2:
        raise FormulaBenchError("Choosing a bandwidth needs two values or more.")
    return descriptive.BANDWIDTHS[rule](values)


def _size_and_bandwidth(x: Any) -> tuple[int, str]:
    return int(number(x.get("n"))), f"{number(x.get('bw')):.4g}"


@method("print", "density", "x ?...", silent=True)
def _print_density(session: Session, x: Any) -> Any:
    count, width = _size_and_bandwidth(x)
    print(
        f"\nCall:\n\t{x.get('call')}\n\nData: {string(x.get('data.name'))} ({count} obs.);\tBandwidth 'bw' = {width}\n"
    )
    session.show(summary(session, data_frame((name, x.get(name)) for name in "xy")))
    return x


@graphic("plot", "x main xlab ylab type zero.line ...", of="density")
def plot_density(g: Given) -> None:
    count, width = _size_and_bandwidth(x := g["x"])
    main = repr(x.get("call")).replace("density.default", "density")
    scatter(g.defaults(main=main, xlab=f"N = {count}   Bandwidth = {width}", ylab="Density", type="l"))
    if g.flag("zero_line", True):
        abline(g.only(h=0, col="gray", lwd=0.4, lty=1))


@bind("ppoints")
def ppoints(n: Array, a: float | None = None) -> Array:
    count = checked_length(n[0]) if len(n) == 1 else len(n)
    return descriptive.plotting_positions(np.arange(1, count + 1), count, a)


@graphic("qqnorm", "y ylim main xlab ylab plot.it datax ...")
def qqnorm(g: Given) -> dict[str, Any]:
    from scipy.special import ndtri

    y = cells(g.needed("y"))
    if not (count := int((~np.isnan(y)).sum())):
        raise FormulaBenchError("qqnorm() needs a value that is not missing.")
    x = np.full(len(y), np.nan)
    x[np.argsort(y, kind="stable")[:count]] = ndtri(descriptive.plotting_positions(np.arange(1, count + 1), count))
    g = g.defaults(main="Normal Q-Q Plot", xlab="Theoretical Quantiles", ylab="Sample Quantiles").having(x=x)
    if g.flag("datax"):
        g = g.having(x=g["y"], y=x, xlab=g["ylab"], ylab=g["xlab"], xlim=g["ylim"], ylim=g["xlim"])
    return _quantile_plot(g)


def _quantile_plot(g: Given) -> dict[str, Any]:
    if g.flag("plot_it", True):
        scatter(g)
    return {"x": g["x"], "y": g["y"]}


@graphic("qqline", "y datax distribution probs !qtype ...", adds=True)
def qqline(g: Given) -> None:
    probs, y = g.numbers("probs", (0.25, 0.75)), cells(g.needed("y"))
    pair = [as_numeric(g.function("distribution", "qnorm")(probs)), np.quantile(y[~np.isnan(y)], probs)]
    (left, right), (low, high) = pair[::-1] if g.flag("datax") else pair
    slope = (high - low) / (right - left)
    abline(g.having(a=low - slope * left, b=slope))


@graphic("qqplot", "x y plot.it xlab ylab ... !conf.level")
def qqplot(g: Given) -> dict[str, Any]:
    """The longer sample is interpolated to the length of the shorter."""
    samples = [np.sort((values := cells(g.needed(name)))[~np.isnan(values)]) for name in "xy"]
    count = min(map(len, samples))
    x, y = (Double(np.interp(np.linspace(0, len(z) - 1, count), np.arange(len(z)), z)) for z in samples)
    return _quantile_plot(g.defaults(xlab=g.label("x"), ylab=g.label("y")).having(x=x, y=y))
