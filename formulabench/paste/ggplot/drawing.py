"""Printing a plot: its parts in plotnine's terms, drawn as a figure."""

import contextlib
import math
import warnings
from typing import Any

import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste.ggplot import styles
from formulabench.paste.ggplot.grammar import THEME, Page, Part, Plot, bind, is_ready_made, page, seeded
from formulabench.paste.ggplot.layers import (
    POSITIONS,
    Layer,
    column,
    evaluated,
    read_layer,
    share_levels,
    swapped,
    to_plotnine,
)
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import Quoted
from formulabench.rlang.calls import method
from formulabench.rlang.coercion import strings
from formulabench.rlang.environments import Arguments, Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Chain, Inlined, Node, names_in
from formulabench.rlang.values import as_factor, flag
from formulabench.rlang.vectors import List, is_factor, is_text

MAX_PANELS = 200
_LAYERS, _TITLES = ("geom_", "stat_", "annotate"), ("labs", "xlab", "ylab", "ggtitle")


def _terms(node: Node) -> list[Node]:
    if isinstance(node, Chain) and set(node.operators) <= {"+", "*"}:
        return [term for child in node.children for term in _terms(child)]
    return [] if node.text == "." else [node]


def _sides(session: Session, x: Any) -> list[list[Promise]]:
    """The variables of a facet: those of each side of a formula, or one list."""
    if isinstance(x, Quoted | None):
        return [[promise for _, promise in x.dots] if x else []]
    if is_text(x):
        x = Language(parse(" + ".join(strings(x))))
    if is_factor(x):  # its values, with one for each row
        return [[Promise(Inlined("facet", x), session.globals, session)]]
    if not isinstance(x, Language):
        raise FormulaBenchError("Facets are given by a formula such as ~ group, or by vars().")
    node = x.node
    two_sided = isinstance(node, Chain) and node.operators == ("~",)
    sides = (
        node.children
        if two_sided
        else [parse("."), *node.children]
        if isinstance(node, Call) and node.function == "~"
        else [node]
    )
    return [[Promise(term, x.env or session.globals, session) for term in _terms(side)] for side in sides]


def _facets(p9: Any, session: Session, part: Part) -> tuple[Any, dict[str, Promise], bool]:
    """plotnine's facet, its variables under names of our own, and whether its strips name them."""
    given = dict(part.arguments)
    sides = _sides(session, given.pop("facets", None) or given.pop("rows", None))
    rows, cols = sides if len(sides) == 2 else (sides[0], _sides(session, given.pop("cols", None))[0])
    variables = {f"facet{j}": x for j, x in enumerate([*rows, *cols])}
    options = styles.arguments(session, given)
    named = options.get("labeller") == "label_both"
    keys = ("nrow", "ncol", "dir") if part.name == "facet_wrap" else ("margins", "space")
    options = {key: x for key, x in options.items() if key in ("scales", *keys)}
    names = list(variables)
    if part.name == "facet_wrap":
        return p9.facet_wrap(names, **options), variables, named
    return p9.facet_grid(names[: len(rows)] or None, names[len(rows) :] or None, **options), variables, named


def _sees(columns: set[str], node: Node) -> bool:
    return isinstance(node, Inlined) or bool(columns & set(names_in(node)))


def _facet_columns(layer: Layer, variables: dict[str, Promise], named: bool) -> dict[str, Any]:
    """A layer whose rows lack a variable is drawn in every panel."""
    if layer.data is None:
        return {}
    have = {name for name, _ in layer.data.items()} | {".data"}
    found = {key: evaluated(x, layer.data) for key, x in variables.items() if _sees(have, x.node)}
    columns = {key: pd.Series(column(as_factor(x))) for key, x in found.items()}
    columns = {key: x.cat.add_categories("NA").fillna("NA") if x.hasnans else x for key, x in columns.items()}
    if named:
        columns = {key: x.cat.rename_categories(f"{variables[key].label}: ".__add__) for key, x in columns.items()}
    if len(pd.DataFrame(columns).drop_duplicates()) > MAX_PANELS:
        raise Refusal(f"A plot has at most {MAX_PANELS} panels. Is the facet's variable continuous?")
    return columns


def _limits(p9: Any, part: Part, axis: Any) -> list[Any]:
    values = [each for x in map(styles.plain, part.unnamed) for each in (x if isinstance(x, list) else [x])]
    given = {part.name[0]: values} if values else {key: styles.plain(x) for key, x in part.arguments.items()}
    return [p9.lims(**{axis(key): tuple(x)}) for key, x in given.items()]


def _assembled(p9: Any, session: Session, plot: Plot) -> Any:
    mapping = {key: x for part in plot.parts if part.name == "aes" for key, x in part.arguments.items()}
    parts = [part for part in plot.parts if part.name.startswith(_LAYERS)] or [Part("geom_blank")]
    layers = [read_layer(session, part, plot.data, mapping) for part in parts]
    scales = [part for part in plot.parts if part.name.startswith("scale_")]
    share_levels(layers, {part.name.split("_")[1] for part in scales if not flag(part.arguments.get("drop", True))})
    titles = {key: title for layer in reversed(layers) for key, title in layer.titles.items()}
    titles = {key[0]: title for key, title in titles.items() if key in POSITIONS} | titles
    if sideways := any(layer.sideways for layer in layers):  # then the whole plot is made upright, and turned back
        for layer in layers:
            layer.swap()
    axis = swapped if sideways else str
    out, variables, named, flipped, limits = p9.ggplot(), dict[str, Promise](), False, sideways, {}
    if "linetype" in titles:  # a scale of the script's replaces it
        out += p9.scale_linetype_manual(values=styles.DASHES)
    for part in (*_themes(session), *plot.parts):
        name = part.name
        if name.startswith("facet_"):
            facet, variables, named = _facets(p9, session, part)
            out += facet
        elif name in _TITLES:
            titles |= {key: styles.label(x) for key, x in part.arguments.items()}
        elif name in ("xlim", "ylim", "lims"):
            out += _limits(p9, part, axis)
        elif name in ("coord_flip", "coord_cartesian"):
            flipped = sideways != (name == "coord_flip")
            limits = {f"{axis(k[0])}lim": styles.plain(x) for k, x in part.arguments.items() if k in ("xlim", "ylim")}
        elif name.startswith("scale_"):
            _, aesthetic, kind = [*name.split("_", 2), ""][:3]
            if "name" in part.arguments:
                titles[aesthetic] = styles.label(part.arguments["name"])
            with contextlib.suppress(*[Exception] * (aesthetic not in POSITIONS)):  # only a position moves the points
                out += styles.scale(session, part, axis(aesthetic), kind)
        elif name == "expand_limits":
            out += p9.expand_limits(
                **{axis(key): styles.plain(x) for key, x in part.arguments.items() if key in POSITIONS}
            )
        elif name != "aes" and not name.startswith(_LAYERS):
            with contextlib.suppress(Exception):  # the rest is cosmetic, and plotnine lacks some of it
                out += styles.built(session, part)
    if flipped or limits:
        out += (p9.coord_flip if flipped else p9.coord_cartesian)(**limits)
    for layer in layers:
        out += to_plotnine(session, layer, _facet_columns(layer, variables, named))
    for key in ("x", "y"):
        if any(layer.stat in ("qq", "function") for layer in layers):
            titles.setdefault(key, key)
    titles = {axis(key): title for key, title in titles.items()}
    return out + p9.labs(**styles.accepted(p9.labs, titles))


def _themes(session: Session) -> tuple[Part, ...]:
    theme = session.options.get(THEME)
    return () if not isinstance(theme, Part) else theme.unnamed if theme.name == "themes" else (theme,)


def _composed(p9: Any, session: Session, x: Plot | Page) -> tuple[Any, int, int]:
    """With its width and its height, in plots."""
    if isinstance(x, Plot):
        return _assembled(p9, session, x), 1, 1
    from plotnine.composition import Beside, Stack, plot_spacer

    cells = [_composed(p9, session, each) for each in x.plots]
    count = len(cells)
    ncol = x.ncol or (math.ceil(count / x.nrow) if x.nrow else count if count <= 3 else math.ceil(math.sqrt(count)))
    ncol = max(1, min(ncol, count))
    cells += [(plot_spacer(), 1, 1) for _ in range(-count % ncol)]
    rows = [cells[start : start + ncol] for start in range(0, count, ncol)]
    lines = [Beside([each for each, _, _ in row]) if ncol > 1 else row[0][0] for row in rows]
    width, height = max(sum(w for _, w, _ in row) for row in rows), sum(max(h for _, _, h in row) for row in rows)
    return Stack(lines) if len(lines) > 1 else lines[0], width, height


def figure_of(session: Session, x: Plot | Page) -> Any:
    x, p9 = seeded(x), styles.plotnine()
    import matplotlib
    from matplotlib.text import Text

    from formulabench.plots.canvas import Picture

    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="plotnine|mizani")  # about its own defaults, in Python's words
        try:
            whole, width, height = _composed(p9, session, x)
            if width * height > 1:
                whole = whole & p9.theme(figure_size=(max(6.4, 4 * width), max(4, 3.2 * height)))
            figure = whole.draw()
            figure.__class__ = Picture  # plotnine makes its own figure, and has taken it out of pyplot again
            for each in figure.findobj(Text):
                each.set_parse_math(False)
            figure.draw_without_rendering()  # so that it fails now, if at all
        except FormulaBenchError:
            raise
        except Exception as error:
            raise Refusal(f"The plot cannot be drawn: {getattr(error, 'message', error)}") from error
    return figure


@method("print", "ggplot", "x ?...", silent=True)
@method("plot", "ggplot", "x ?...", silent=True)
def _print(session: Session, x: Plot | Page) -> Any:
    if any(map(is_ready_made, plots := _each_plot(x))):  # which cannot share a figure
        for each in plots:
            session.show(each)
    else:
        session.draw(figure_of(session, x))
    return x


def _each_plot(x: Any) -> list[Any]:
    return [plot for part in x.plots for plot in _each_plot(part)] if isinstance(x, Page) else [x]


@bind("plot_grid ggarrange wrap_plots", "... plotlist grobs ncol nrow")
def plot_grid(
    dots: Arguments, plotlist: Any = None, grobs: Any = None, ncol: int | None = None, nrow: int | None = None
) -> Page:
    """Its other arguments, such as `labels` and `top`, are cosmetic."""
    given = [plotlist, grobs, *(x for name, x in dots if not name or isinstance(x, Plot | Page))]
    return page([each for x in given if x for each in (x.values if isinstance(x, List) else [x])], ncol, nrow)


@bind("grid.arrange", "... grobs ncol nrow", silent=True)
def grid_arrange(
    session: Session, dots: Arguments, grobs: Any = None, ncol: int | None = None, nrow: int | None = None
) -> Any:
    out = plot_grid(dots, None, grobs, ncol, nrow)
    return _print(session, out if ncol or nrow or len(out.plots) > 3 else Page(out.plots, 1))
