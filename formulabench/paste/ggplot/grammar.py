"""ggplot2's functions as a script has them. One binding serves nearly all: it notes the name and the arguments."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass, field
from typing import Any

from formulabench import rng
from formulabench.errors import FormulaBenchError, warn
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import resolved
from formulabench.paste.unfollowed import look
from formulabench.rlang.calls import RANDOM, binder, match_arguments, method, refuse
from formulabench.rlang.classes import expose, method_classes
from formulabench.rlang.coercion import string
from formulabench.rlang.environments import Arguments, Environment, Language, Promise, Promises
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.values import describe, number
from formulabench.rlang.vectors import List, is_frame, is_text, text

THEME = "ggplot2.theme"  # the option that theme_set() sets
MAX_PARTS = 500
_SPELLINGS = {"colour": "color", "col": "color", "pch": "shape", "cex": "size", "lty": "linetype", "lwd": "linewidth"}


@dataclass(frozen=True, repr=False)
class Part:
    """A layer, a scale, a theme, or an argument of one, with its arguments under plotnine's names."""

    in_words = "a part of a plot"
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    unnamed: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.name}>"


@dataclass(frozen=True, repr=False)
class Plot:
    in_words = "a plot"
    data: Any = None
    parts: tuple[Part, ...] = ()

    def __repr__(self) -> str:
        return f"<ggplot: {' + '.join(part.name for part in self.parts)}>"


@dataclass(frozen=True, repr=False)
class Page:
    """Several plots in a grid."""

    in_words = "a page of plots"
    plots: tuple["Plot | Page", ...]
    ncol: int | None = None
    nrow: int | None = None

    @property
    def size(self) -> int:
        return sum(each.size if isinstance(each, Page) else 1 for each in self.plots)

    def __repr__(self) -> str:
        return f"<{self.size} ggplots>"


expose(Part, "gg")
expose(Plot, "ggplot gg", "data")
expose(Page, "patchwork ggplot gg")
bind, _unlisted = binder("ggplot2"), binder("")  # the scales are too many for the manual


def spelled(name: str) -> str:
    """`outlier.colour` is `outlier_color`."""
    return _SPELLINGS.get(name, name).replace(".", "_").replace("colour", "color")


def _jitter_seed() -> int:
    """R draws one number to seed the jitter, which moves the script's later draws."""
    return int(rng.sample(2**31 - 1, 1)[0])


def _part(name: str, formals: str, dots: Promises) -> Part:
    named, rest = match_arguments(name, [*formals.split(), "..."], [(key and spelled(key), x) for key, x in dots])
    named |= {key: x for key, x in rest if key}
    read = resolved if name == "aes" else Promise.force
    looks = {key: look(key, named.pop(key)) for key in _looks(name) if key in named}
    arguments = {key: read(x) for key, x in named.items()} | {key: x for key, x in looks.items() if x is not None}
    return Part(name, arguments, tuple(x.force() for key, x in rest if not key))


def _looks(name: str) -> tuple[str, ...]:
    """The arguments that only choose colours."""
    if name.startswith(("scale_col", "scale_fill")):
        return ("values", "colors", "colours", "low", "mid", "high")
    return ("color", "colour", "col", "fill") if name.startswith(("geom_", "stat_", "element_")) else ()


def _names(stem: str, words: str) -> str:
    return " ".join(stem + word for word in words.split())


_GEOMS = """abline area bar blank boxplot col count crossbar density errorbar errorbarh freqpoly
histogram hline label label_repel line linerange path point pointrange polygon qq qq_line raster rect ribbon rug segment
smooth step text text_repel tile violin vline function"""
STATS = "bin boxplot count density ecdf function identity qq qq_line smooth sum summary ydensity"
_THEMES = "bw classic dark gray grey light linedraw minimal void tufte cowplot few economist pubr"
_FORMALS = {  # by which unnamed arguments are matched
    f"{_names('geom_', _GEOMS)} {_names('stat_', STATS)}": "mapping data",
    "aes": "x y",
    "annotate": "geom x y",
    "facet_wrap": "facets nrow ncol scales",
    "facet_grid": "rows cols scales",
    "coord_cartesian coord_flip": "xlim ylim",
    "coord_fixed coord_equal": "ratio xlim ylim",
    "ggtitle": "title subtitle",
    "xlab": "x",
    "ylab": "y",
    "position_dodge position_dodge2": "width",
    "position_stack position_fill": "vjust",
    "position_nudge": "x y",
    "guide_legend guide_colorbar guide_colourbar": "title",
    "expansion": "mult add",
    _names("theme_", _THEMES): "base_size",
    _names("element_", "blank line rect text") + " margin unit rel arrow guide_axis guide_none labeller": "",
    "labs lims xlim ylim expand_limits guides theme position_identity annotation_logticks plot_annotation": "",
    "plot_layout": "ncol nrow",
}
for _functions, _formals in _FORMALS.items():
    for _name in _functions.split():
        bind(_name, "~...", looks=_looks(_name))(functools.partial(_part, _name, _formals))
bind("after_stat stat", "x")(lambda x: x)  # `aes` reads these as marks
bind("geom_jitter", "~...", writes=(RANDOM,))(functools.partial(_part, "geom_jitter", "mapping data"))
bind("position_jitter", "~...", writes=(RANDOM,))(functools.partial(_part, "position_jitter", "width height"))

_COLORS = "manual brewer distiller gradient gradient2 gradientn grey hue viridis_c viridis_d viridis colorblind"
_SCALES = {
    "x y": "continuous discrete log10 sqrt reverse date",
    "color colour fill": f"continuous discrete identity {_COLORS}",
    "alpha size shape linetype linewidth": "continuous discrete identity manual area -",
}
for _aesthetics, _kinds in _SCALES.items():
    for _words in itertools.product(_aesthetics.split(), _kinds.split()):
        _name = "_".join(["scale", *_words]).removesuffix("_-")
        _unlisted(_name, "~...", looks=_looks(_name))(functools.partial(_part, spelled(_name), "name"))
_BORROWED = """base calc clean excel fivethirtyeight gdocs hc igray ipsum minimal_grid minimal_hgrid modern
pander pubclean sjplot solarized stata test wsj half_open"""  # other packages' themes, for which a plain one stands
_unlisted(_names("theme_", _BORROWED), "?...")(lambda: Part("theme_minimal"))
_PALETTES = "aaas d3 economist few flat gdocs jama jco lancet material nejm npg okabe_ito okabeito see"
for _aesthetic in ("color", "colour", "fill"):  # other packages' palettes, for which the default stands
    _unlisted(_names(f"scale_{_aesthetic}_", f"{_PALETTES} solarized tableau wsj"), "?...")(lambda: None)
bind("theme_update", "?...", silent=True)(lambda: None)
for _name in ("label_both", "label_value"):
    bind(_name, "")(functools.partial(text, [_name]))
for _name in ("comma", "number", "percent", "dollar", "scientific"):
    bind(f"{_name} label_{_name} {_name}_format", "?...")(functools.partial(Part, f"label_{_name}"))
bind("pretty_breaks breaks_pretty waiver", "?...")(lambda: Part("waiver"))
refuse("ggsave", "a script cannot write a file. Save one of the result's figures in Python", draws=True)


@bind("position_jitterdodge", "~...", writes=(RANDOM,))
def position_jitterdodge(dots: Promises) -> Part:
    part = _part("position_jitterdodge", "jitter_width jitter_height dodge_width", dots)
    return part if "seed" in part.arguments else Part(part.name, part.arguments | {"seed": _jitter_seed()})


def seeded(x: Any) -> Any:
    """A plot as it is about to be drawn, with a seed for each layer that is jittered."""
    if isinstance(x, Page):
        return dataclasses.replace(x, plots=tuple(map(seeded, x.plots)))
    if isinstance(x, Plot):
        return dataclasses.replace(x, parts=tuple(map(seeded, x.parts)))
    given = dict(x.arguments)
    position = given.get("position", text([x.name.removeprefix("geom_")]))
    if is_text(position) and string(position) == "jitter":
        position = Part("position_jitter", {key: given.pop(key) for key in ("width", "height") if key in given})
    if not isinstance(position, Part) or position.name != "position_jitter":
        return x
    seed = {} if "seed" in position.arguments else {"seed": _jitter_seed()}
    return Part(x.name, given | {"position": Part(position.name, position.arguments | seed)})


@bind("aes_string", "...")
def aes_string(session: Session, env: Environment, dots: Arguments) -> Part:
    nodes = [(name, x.node if isinstance(x, Language) else parse(string(x))) for name, x in dots if x is not None]
    return _part("aes", "x y", [(name, Promise(node, env, session)) for name, node in nodes])


@bind("ggplot", "data mapping ?...")
def ggplot(data: Any = None, mapping: Any = None) -> Plot:
    if isinstance(data, Part) and not isinstance(mapping, Part):
        data, mapping = mapping, data
    return _added(Plot(data), mapping)


@bind("qplot", "~x ~y ~... data facets geom main xlab ylab xlim ylim")
def qplot(dots: Promises, data: Any = None, facets: Any = None, geom: list[str] | None = None, **given: Any) -> Plot:
    """An argument that reads no variable, or is inside `I()`, is a constant."""
    axes = [(name, given.pop(name)) for name in "xy" if name in given]
    mapped = [(n, x) for n, x in dots if n and spelled(n) in ("color", "fill", "shape", "size", "alpha", "group")]
    mapped = [(name, x) for name, x in mapped if not x.node.text.startswith("I(")]
    fixed = [pair for pair in dots if pair not in mapped]
    parts = [_part("aes", "", [*axes, *mapped])]
    for each in geom or ["point" if "y" in dict(axes) else "histogram"]:
        parts.append(_part(f"geom_{each}", "", fixed))
    parts += [Part(key, {}, (given.pop(key),)) for key in ("xlim", "ylim") if key in given]
    parts.append(Part("labs", {"title" if key == "main" else key[0]: x for key, x in given.items()}))
    if facets is not None:
        parts.append(Part("facet_grid", {"rows": facets}))
    return Plot(data, tuple(parts))


@bind("theme_set", silent=True)
def theme_set(session: Session, new: Any) -> Any:
    old, session.options[THEME] = session.options.get(THEME, Part("theme_gray")), new
    return old


def is_ready_made(x: Any) -> bool:
    """True for a ggplot of R's that is here a finished picture, as that of `autoplot` or `ggpairs`."""
    return bool({"Figure", "ggmatrix"} & {*method_classes(x)})


def page(plots: list[Any], ncol: int | None = None, nrow: int | None = None) -> Page:
    if not plots or not all(isinstance(each, Plot | Page) or is_ready_made(each) for each in plots):
        raise Refusal("Only plots that were made by ggplot() can share a page.")
    if (out := Page(tuple(plots), ncol, nrow)).size > 64:
        raise Refusal("A page holds at most 64 plots.")
    return out


def _added(x: Any, y: Any) -> Any:
    if isinstance(y, List) and not is_frame(y):
        return functools.reduce(_added, y.values, x)
    if y is None:
        return x
    if is_ready_made(x) and isinstance(y, Part):
        if not y.name.startswith("theme"):
            warn(f"This plot is one of the package's own, and is drawn without {y.name}().")
        return x
    if all(isinstance(each, Plot | Page) or is_ready_made(each) for each in (x, y)):  # as patchwork has it
        return page([*x.plots, y] if isinstance(x, Page) and not (x.ncol or x.nrow) else [x, y])
    if isinstance(x, Page) and isinstance(y, Part) and y.name == "plot_layout":
        return Page(x.plots, *(y.arguments.get(key) and int(number(y.arguments[key])) for key in ("ncol", "nrow")))
    if isinstance(x, Page):
        return dataclasses.replace(x, plots=(*x.plots[:-1], _added(x.plots[-1], y)))
    if isinstance(x, Part) and isinstance(y, Part) and x.name.startswith("theme"):
        return Part("themes", {}, (*(x.unnamed if x.name == "themes" else [x]), y)[-MAX_PARTS:])
    if not isinstance(x, Plot) or not isinstance(y, Part):
        raise FormulaBenchError(f"{describe(y).capitalize()} cannot be added to {describe(x)}. Start with ggplot().")
    if len(x.parts) >= MAX_PARTS:
        raise Refusal(f"A plot has at most {MAX_PARTS} layers and other parts. Put the rows in one table.")
    return Plot(x.data, (*x.parts, *(y.unnamed if y.name == "themes" else [y])))


def _in_line(direction: str, x: Any, y: Any) -> Page:
    return page([*x.plots, y] if getattr(x, direction, None) == 1 else [x, y], **{direction: 1})


method("+", "gg Figure", "x y")(_added)
method("|", "ggplot Figure", "x y")(functools.partial(_in_line, "nrow"))
method("/", "ggplot Figure", "x y")(functools.partial(_in_line, "ncol"))
