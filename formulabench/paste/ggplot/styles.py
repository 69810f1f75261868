"""The cosmetic parts of a plot, and R's colours, shapes and line types, as plotnine takes them."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, require
from formulabench.paste.ggplot.grammar import Part, spelled
from formulabench.paste.graphics import labels
from formulabench.paste.graphics.colors import coded, rgba
from formulabench.paste.graphics.marks import LINE_TYPES
from formulabench.paste.session import Session
from formulabench.rlang.calls import Function
from formulabench.rlang.conversion import to_r
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import describe, to_python
from formulabench.rlang.vectors import ATOMIC, Dates, Factor, List

POINTS = 72.27 / 25.4  # in a millimetre, which is how ggplot2 sizes the text in a panel
_SHAPES = "so^+xDvX*PPXsXsso^DooosD^v"  # the nearest to each of R's 26
_OPEN = {0: (4, 0.5), 1: (24, 0), 2: (3, 0), 5: (4, 0), 6: (3, 0.5)}  # the corners of each, and how it is turned
_LINES = ["None", "solid", "dashed", "dotted", "dashdot", "dashed", "dashdot"]
# plotnine has four line types for the levels of a factor, and ggplot2 has thirteen.
DASHES = ["solid", "dashed", "dashdot", "dotted", *((0, (on, off)) for on in (2, 5, 9) for off in (1, 3, 6))]
_RENAMED = {"linewidth": "size", "transform": "trans", "face": "weight", "fontface": "fontweight"}
_RENAMED |= {"hjust": "ha", "vjust": "va", "seed": "random_state"}
_COLORS = ("color", "colors", "fill", "low", "mid", "high")
_VIRIDIS = dict(zip("ABCDE", ["magma", "inferno", "plasma", "viridis", "cividis"], strict=True))


def plotnine() -> Any:
    try:
        return require("plotnine", "ggplot")
    except FormulaBenchError as error:
        raise Refusal(error.message) from error


def _color(session: Session, x: Any) -> str:
    """Without its opacity if it is opaque, so that `alpha` applies."""
    [code] = coded(rgba(session, to_r(x))).labels()
    return code[:7] if code.endswith("FF") else "none" if code.endswith("00") else code


def _shape(x: Any) -> Any:
    words = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D", "plus": "+", "cross": "x", ".": "."}
    if x in _OPEN:  # an outline that doubles back has no inside to fill
        corners, turn = _OPEN[x]
        angles = 2 * np.pi * (np.r_[0:corners, corners:-1:-1] + turn) / corners
        return tuple(zip(np.sin(angles).tolist(), np.cos(angles).tolist(), strict=True))
    return "" if pd.isna(x) else words[x.split()[0]] if isinstance(x, str) else _SHAPES[int(x)]


def _aligned(words: str) -> Callable[[Any], str]:
    return lambda x: words.split()[int(np.clip(round(2 * x), 0, 2))]


_READERS: dict[str, Callable[[Any], Any]] = {
    "shape": _shape,
    "linetype": lambda x: _LINES[list(LINE_TYPES).index(x) if isinstance(x, str) else int(x)],
    "ha": _aligned("left center right"),
    "va": _aligned("bottom center top"),
    **dict.fromkeys(["weight", "fontweight"], lambda x: "bold" if "bold" in x else "normal"),
    "random_state": lambda x: int(x) % 2**32,
}


def plain(x: Any) -> Any:
    """An R value as an argument: a scalar, a list, or with names a dict."""
    if isinstance(x, Function) and x.group == "ggplot2":  # such as `comma`, which stands for a name
        return plain(x.run())
    if isinstance(x, List):
        items = list(map(plain, x.values))
    elif isinstance(x, ATOMIC):
        items = x.labels(None) if isinstance(x, Factor) else list(to_python(x.bare()))
        items = items if isinstance(x, Factor | Dates) else list(map(_number, items))
    elif isinstance(x, Part | int | None):
        return x
    else:
        raise Refusal(f"This argument of a plot cannot be {describe(x)}.")
    if x.names is not None:
        return dict(zip(x.names.labels(), items, strict=True))
    return items[0] if len(items) == 1 else items


def _number(x: Any) -> Any:
    return None if pd.isna(x) else bool(x) if isinstance(x, np.bool_) else int(x) if x % 1 == 0 else float(x)


def label(x: Any) -> str:
    """The text of a title."""
    return "" if isinstance(x, Part) else "".join(labels.spelled(x)[:1])


def styled(session: Session, name: str, x: Any) -> Any:
    """A value of this aesthetic, or several, in matplotlib's terms."""
    name = name.removeprefix("outlier_")
    if (read := functools.partial(_color, session) if name in _COLORS else _READERS.get(name)) is None:
        return x
    if isinstance(x, dict):
        return {key: read(each) for key, each in x.items()}
    return list(map(read, x)) if isinstance(x, list) else read(x)


def arguments(session: Session, given: dict[str, Any]) -> dict[str, Any]:
    """Those that can be put in plotnine's terms."""
    out = {}
    for key, x in given.items():
        with contextlib.suppress(Exception):
            value, key = plain(x), _RENAMED.get(key, key)
            out[key] = built(session, value) if isinstance(value, Part) else styled(session, key, value)
    return out


def accepted(function: Any, given: dict[str, Any]) -> dict[str, Any]:
    known = inspect.signature(function).parameters
    return {key: x for key, x in given.items() if key in known}


def built(session: Session, part: Part) -> Any:
    """plotnine's object of the same name. It raises if there is none."""
    name, given = part.name.replace("colour", "color"), arguments(session, part.arguments)
    if name.startswith("label_"):
        return getattr(require("mizani.labels", "ggplot"), name)()
    match name:
        case "guide_none":
            return "none"
        case "expansion":
            (low, high), (less, more) = (np.resize(given.get(key, 0), 2) for key in ("mult", "add"))
            return low, less, high, more
        case "theme":
            return _theme(session, given)
        case "guides":
            given |= {key: plain(x) for key, x in part.arguments.items() if not isinstance(x, Part)}  # no styles
            given = {key: x or "none" for key, x in given.items() if x is not True}
        case "element_text" if "angle" in given:
            given["rotation"] = given["angle"]
        case "position_stack" | "position_fill":
            given |= {key: plain(x) for key, x in part.arguments.items() if key == "vjust"}
        case "guide_legend" if "override_aes" in given:
            given["override_aes"] = arguments(
                session, {spelled(k): x for k, x in part.arguments["override_aes"].items()}
            )
    return getattr(plotnine(), name)(**accepted(getattr(plotnine(), name), given))


def _theme(session: Session, given: dict[str, Any]) -> Any:
    theme = plotnine().theme()
    for key, x in accepted(plotnine().theme, given).items():
        if key in ("figure_size", "dpi"):  # plotnine's own, by which a script would choose the size of an image
            continue
        with contextlib.suppress(Exception):
            theme += plotnine().theme(**{key: tuple(x) if isinstance(x, list) else x})
    return theme


def scale(session: Session, part: Part, aesthetic: str, kind: str) -> Any:
    given = arguments(session, {key: x for key, x in part.arguments.items() if key != "name"})
    if "values" in given and kind == "manual":
        values = styled(session, aesthetic, given["values"])
        given["values"] = values if isinstance(values, list | dict) else [values]
    for key in given.keys() & {"breaks", "labels", "minor_breaks"}:
        x = given[key]
        given[key] = False if x is None else x if isinstance(x, list | dict) or callable(x) else [x]
    if isinstance(given.get("expand"), list):
        given["expand"] = tuple(given["expand"])
    if kind.startswith("viridis"):
        option = given.get("option", "D")
        given["cmap_name"] = _VIRIDIS.get(option, option) + "_r" * (given.get("direction") == -1)
        kind = "cmap_d" if kind == "viridis_d" or given.get("discrete") else "cmap"
    if kind == "brewer" and isinstance(palette := given.get("palette"), str):
        from mizani.palettes import brewer_pal

        for given["type"] in ("qual", "div", "seq"):
            with contextlib.suppress(Exception):
                brewer_pal(given["type"], palette)(3)
                break
    function = getattr(plotnine(), "_".join(filter(None, ["scale", aesthetic, kind])))
    return function(**accepted(function, given))
