"""A layer: its aesthetics evaluated as the columns of a table, and then plotnine's geom for it."""

import collections
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulabench.diagnostics.tidiers import augment
from formulabench.errors import FormulaBenchError
from formulabench.models import Fit
from formulabench.paste.ggplot import statistics
from formulabench.paste.ggplot.grammar import STATS, Part
from formulabench.paste.ggplot.styles import POINTS, arguments, built, plain, plotnine
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.masks import Groups
from formulabench.paste.tidyverse.quoting import as_function
from formulabench.paste.tidyverse.tibbles import columns_of, common_size, frame, sized, tibble
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.classes import FUNCTION_TYPES
from formulabench.rlang.coercion import as_character, string
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.quoting import rewritten
from formulabench.rlang.tree import Call, Literal, Node, names_in, operator_of
from formulabench.rlang.values import as_factor, describe, flag, length, to_python
from formulabench.rlang.vectors import ATOMIC, Factor, List, Logical, is_factor, is_frame, text

POSITIONS = {"x", "xmin", "xmax", "xend", "xintercept", "y", "ymin", "ymax", "yend", "yintercept"}
_DATA = POSITIONS | {"slope", "intercept", "label", "group", "weight", "sample"}  # even as constants, these are columns
_SWAPS = {name: name.translate({ord("x"): "y", ord("y"): "x"}).replace("may", "max") for name in POSITIONS}
_SWAPS |= {"hline": "vline", "vline": "hline", "errorbarh": "errorbar"}
_SAME = {"text_repel": "text", "label_repel": "label", "function": "path", "jitter": "point"}
_LINES = ("abline", "hline", "vline")
_UPRIGHT = ("bar", "col", "boxplot", "violin", "histogram", "density", "freqpoly")
_RANGES = ("errorbar", "linerange", "pointrange", "crossbar", "ribbon")
_NUMERIC = ("bins", "binwidth", "breaks", "boundary", "center", "closed", "bw", "adjust", "coef")


def swapped(name: str) -> str:
    """With x for y, and y for x."""
    return _SWAPS.get(name, name)


def column(x: Any) -> Any:
    """Text and logical values are discrete, in R's order."""
    if not isinstance(x, ATOMIC):
        raise FormulaBenchError(f"An aesthetic must be a vector, not {describe(x)}. Is the column there?")
    if not isinstance(x, Factor | Logical):
        return to_python(x.bare())
    factor = as_factor(x.bare())
    return pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels, dtype=object))


def evaluated(promise: Promise, data: List | None) -> Any:
    return Groups(data or tibble({})).each(promise)[0]


def _table(session: Session, own: Any, plot: Any) -> List | None:
    """A layer's rows, without their groups. A model stands for its rows and residuals."""
    x = plot if own is None else own
    if isinstance(own, (*FUNCTION_TYPES, Language)):
        x = as_function(session, own, session.globals)(plot)
    if isinstance(x, Fit):
        x = to_r(augment(x))
        x = tibble(columns_of(x) | {".stdresid": x.get(".std.resid") or x.get(".resid")})
    return x and tibble(columns_of(frame(x)), length(x))


def _is_later(node: Node) -> bool:
    """True if it reads what the layer's statistic computes."""
    marked = any(operator_of(part) in ("after_stat", "stat") for part in node.walk())
    return marked or any(re.fullmatch(r"\.\.\w+\.\.", name) for name in names_in(node))


def _unmarked(node: Node) -> Node | None:
    return Call("(", node.children) if operator_of(node) in ("after_stat", "stat") else None


@dataclass
class Layer:
    geom: str
    stat: str
    data: List | None
    columns: dict[str, Any]  # R's values, by aesthetic
    later: dict[str, Promise]  # the aesthetics that wait for the statistic
    titles: dict[str, str]
    given: dict[str, Any]  # the other arguments

    @property
    def sideways(self) -> bool:
        """True if it runs along y. plotnine's layers only run along x."""
        has, discrete = self.columns.keys(), {key for key, x in self.columns.items() if isinstance(x, Factor | Logical)}
        if "orientation" in self.given:
            return string(self.given["orientation"]) == "y"
        if self.stat in ("count", "bin", "density"):
            return "x" not in has
        if self.geom in _RANGES and self.stat == "identity":
            return "xmin" in has and "ymin" not in has
        across = "y" not in has or ("y" in discrete and "x" not in discrete)
        return across and (self.geom in _UPRIGHT or self.stat == "summary")

    def swap(self) -> None:
        if self.geom == "abline" or (self.stat in ("smooth", "qq", "qq_line", "function") and not self.sideways):
            raise Refusal(
                f"geom_{self.geom}() cannot join a layer that runs along y. Swap x and y, and add coord_flip()."
            )
        if self.geom == "line":  # which joins its points in the order of x
            self.geom, order = "path", np.argsort(column(self.columns["x"]), kind="stable")
            self.columns = {key: x.at(order) for key, x in self.columns.items()}
        if self.geom == "errorbarh" and "height" in self.given:
            self.given["width"] = self.given["height"]
        self.geom = "errorbarh" if self.geom == "errorbar" and "ymin" in self.columns else swapped(self.geom)
        self.columns, self.later = ({swapped(key): x for key, x in each.items()} for each in (self.columns, self.later))


def read_layer(session: Session, part: Part, data: Any, mapping: dict[str, Promise]) -> Layer:
    given, (family, _, kind) = dict(part.arguments), part.name.partition("_")
    if isinstance(given.get("data"), Part) or is_frame(given.get("mapping")):  # either may come first
        given["mapping"], given["data"] = given.get("data"), given.get("mapping")
    if kind == "function":
        family, mapping = "stat", {key: x for key, x in mapping.items() if key == "x"}
    p9 = plotnine()
    own = getattr(p9, f"{family}_{kind}", None) or getattr(p9, f"geom_{_SAME.get(kind, kind)}", p9.geom_blank)
    defaults = {"stat": "identity", **own.DEFAULT_PARAMS, family: kind}
    geom, stat = (string(given.pop(key, None) or defaults[key]) for key in ("geom", "stat"))
    given.setdefault("position", to_r(defaults["position"]))
    constants = {key: given.pop(key) for key in given.keys() & _DATA}
    if kind == "abline" and "mapping" not in given:
        constants = {"slope": to_r(1.0), "intercept": to_r(0.0)} | constants
    if family == "annotate" or (kind in _LINES and constants):
        data, mapping, given["show_legend"] = None, {}, to_r(False)
    else:
        inherited = mapping if flag(given.pop("inherit_aes", kind not in _LINES)) else {}
        data = _table(session, given.pop("data", None), data)
        mapping = inherited | getattr(given.pop("mapping", None), "arguments", {})
    mapping = {key: x for key, x in mapping.items() if key not in given | constants and x.node.text != "NULL"}
    later = {
        key: Promise(rewritten(x.node, _unmarked), x.env, session) for key, x in mapping.items() if _is_later(x.node)
    }
    columns = {key: evaluated(x, data) for key, x in mapping.items() if key not in later} | constants
    list(map(column, columns.values()))
    count = common_size(columns.values())
    count = length(data) if data is not None and count == 1 else count
    titles = {key: later[key].label.strip("(.)") if key in later else x.label for key, x in mapping.items()}
    titles |= {key: key.replace("color", "colour") for key, x in mapping.items() if isinstance(x.node, Literal)}
    columns = {key: sized(x, count, f"The aesthetic {key}") for key, x in columns.items()}
    return Layer(_SAME.get(geom, geom), stat, data, columns, later, titles, given)


def share_levels(layers: list[Layer], undropped: set[str]) -> None:
    """Give each discrete scale one order of the levels that occur, or of all for the scales in `undropped`.

    plotnine would put those of the last layer first, and spend colours on the empty ones.
    """
    scales = collections.defaultdict(list)
    for columns in (layer.columns for layer in layers):
        for key, x in columns.items():
            if isinstance(x, Factor | Logical) and key != "label":
                scales[key[0] if key in POSITIONS else key].append((columns, key, as_groups(x)))
    for scale, places in scales.items():
        used = {level for _, _, x in places for level in (x.levels if scale in undropped else x.used())}
        levels = tuple(dict.fromkeys(level for _, _, x in places for level in x.levels if level in used))
        if not any(is_factor(columns[key]) for columns, key, _ in places):
            levels = as_groups(text(levels)).levels
        for columns, key, x in places:
            columns[key] = x.relevel(levels)


def _class(family: str, name: str) -> Any:
    if (family == "stat" and name not in STATS.split()) or not (found := getattr(plotnine(), f"{family}_{name}", None)):
        raise Refusal(f'{family} = "{name}" is not supported.')
    return found


def _options(session: Session, layer: Layer) -> dict[str, Any]:
    """The constant aesthetics and the parameters. Those that change what is computed must be understood."""
    given = layer.given
    options = arguments(session, given) | {key: plain(given[key]) for key in given.keys() & _NUMERIC}
    options = {
        key: x for key, x in options.items() if x is not None and key not in ("parse", "format_string", "family")
    }
    options = {key: list(x.values()) if isinstance(x, dict) and key != "dparams" else x for key, x in options.items()}
    position = given["position"]
    options["position"] = built(
        session, position if isinstance(position, Part) else Part(f"position_{string(position)}")
    )
    if layer.geom in ("text", "label") and isinstance(options.get("size"), int | float):
        options["size"] *= POINTS
    if "n" in options:
        options["n"] = statistics.points(given, 0)
    match layer.stat:
        case "bin":
            options = {"bins": 30, "pad": layer.geom == "freqpoly"} | options
        case "summary":
            options |= statistics.summaries(session, given)
        case "function":
            options["fun"] = float  # plotnine insists on one
        case "smooth":  # which `statistics.smoother` reads for itself
            options = {key: x for key, x in options.items() if key not in ("method", "formula", "method_args")}
            options |= {} if "color" in options | layer.columns else {"color": "#3366FF"}
        case "density":
            options.pop("kernel", None)
        case "ydensity" if isinstance(options.get("bw"), str) and options["bw"] != "nrd0":
            raise Refusal('A violin takes bw = "nrd0", or a number.')
    return options


def _computation(session: Session, layer: Layer, table: pd.DataFrame, facets: dict[str, Any]) -> Any:
    """Ours, if it takes the place of plotnine's."""
    match layer.stat:
        case "function":
            return statistics.curve(session, layer.given)
        case "density":
            return statistics.density(session, layer.given)
        case "qq" | "qq_line":
            return statistics.quantiles(layer.given, layer.stat == "qq_line")
        case "smooth":
            keys = [table["group"]] if "group" in table else [x for _, x in table.items() if x.dtype == "category"]
            groups = table.groupby([*keys, *facets.values()] or np.zeros(len(table)), observed=True)
            return statistics.smoother(session, layer.given, groups.size().max())
    return None


def to_plotnine(session: Session, layer: Layer, facets: dict[str, Any]) -> Any:
    """`facets` has more columns for its table."""
    geom, stat = _class("geom", layer.geom), _class("stat", layer.stat)
    known, options = geom.aesthetics() | stat.aesthetics() | POSITIONS | {"weight"}, _options(session, layer)
    columns = {"size" if key == "linewidth" else key: x for key, x in layer.columns.items()}
    table = pd.DataFrame({key: column(x) for key, x in columns.items() if key in known | {"color", "fill", "shape"}})
    if "label" in table:
        table["label"] = as_character(columns["label"]).labels(None)
    if layer.geom in ("boxplot", "violin") and "x" not in table:
        table["x"] = 0.0
    if layer.stat == "function" and table.empty:
        table = pd.DataFrame({"x": plain(layer.given.get("xlim")) or [np.nan]})
    later = {key: x for key, x in layer.later.items() if key in known}  # a name of the script's must not reach plotnine
    mapping = {key: key for key in table} | {key: plotnine().after_stat(f"after_{key}") for key in later}
    stat = statistics.statistic(stat, _computation(session, layer, table, facets), later)
    accepted = geom.aesthetics() | geom.DEFAULT_PARAMS.keys() | stat.DEFAULT_PARAMS.keys() | {"show_legend"}
    options = {key: x for key, x in options.items() if key in accepted} | {"na_rm": True, "inherit_aes": False}
    return geom(plotnine().aes(**mapping), table.assign(**facets), **options | {"stat": stat})
