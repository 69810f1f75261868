"""Values as text: numbers with the digits that R would show, and any value as R code."""

import math
import shutil
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from formulabench.rlang.classes import Builtin, class_of, is_opaque
from formulabench.rlang.environments import Environment, Language
from formulabench.rlang.frames import is_automatic
from formulabench.rlang.tree import Inlined, Literal, Name, Node, deparse_name, deparse_number, quote
from formulabench.rlang.values import as_factor, gaps
from formulabench.rlang.vectors import ATOMIC, Dates, Factor, Integer, List, Logical, Vector, is_factor, is_nan, text

_BRIEF = 20  # values that are written out where a call holds them


class Style(NamedTuple):
    """R's options for printing."""

    digits: int = 7
    scipen: float = 0  # how much wider fixed notation may be than scientific
    width: int | None = None  # None for the terminal's
    quote: bool = True
    right: bool = False
    na: str | None = None

    @property
    def columns(self) -> int:
        return self.width or shutil.get_terminal_size((200, 24)).columns


def format_column(
    values: Iterable[float], digits: int = 7, gap: str = "NA", scipen: float = 0, nsmall: int = 0
) -> list[str]:
    """One format for all the values: the narrowest in which each shows `digits` significant digits, if it has them."""
    values = [float(x) + 0.0 for x in values]
    decimals = figures = 0
    finite = [x for x in values if math.isfinite(x)]
    for x in finite:
        mantissa, exponent = f"{abs(x):.{digits - 1}e}".split("e")
        needed = len(mantissa[2:].rstrip("0"))
        figures, decimals = max(figures, needed), max(decimals, needed - int(exponent))
    fixed, scientific = (max((len(format(x, f)) for x in finite), default=0) for f in (f".{decimals}f", f".{figures}e"))
    form = f".{max(decimals, nsmall)}f" if fixed <= scientific + scipen else f".{figures}e"
    return [format(x, form) if math.isfinite(x) else gap if math.isnan(x) else f"{x}".title() for x in values]


def width_of(cell: str) -> int:
    """The columns that a terminal gives it."""
    if cell.isascii():
        return len(cell)
    return sum((unicodedata.east_asian_width(c) in "WF") + (not unicodedata.combining(c)) for c in cell)


def padded(cell: str, width: int, side: str = "right") -> str:
    spare = max(0, width - width_of(cell))
    before = {"right": spare, "left": 0}.get(side, spare // 2)
    return " " * before + cell + " " * (spare - before)


def format_cells(x: Vector, style: Style, nsmall: int = 0) -> list[str]:
    """Each element as it prints, without padding."""
    gap = "NA" if style.na is None else style.na
    if isinstance(x, List):
        return [_entry(item, style) for item in x.values]
    if isinstance(x, Factor):
        if x.text and style.quote:
            return [gap if cell is None else quote(cell) for cell in x.labels(None)]
        return x.labels("<NA>" if style.na is None else gap)
    if isinstance(x, Logical | Dates):
        return as_factor(x).labels(gap)
    if isinstance(x, Integer):
        return [f"{value + 0.0:.0f}" if value == value else gap for value in x.values.tolist()]
    shown = format_column(x.values.tolist(), style.digits, gap, style.scipen, nsmall)
    for place in np.flatnonzero(is_nan(x.values)):
        shown[place] = "NaN"
    return shown


def _entry(x: Any, style: Style) -> str:
    """An entry of a list, where that is a cell of a matrix."""
    if isinstance(x, ATOMIC) and x.size == 1 and not is_factor(x):
        return format_cells(x, style)[0]
    return f"{class_of(x)[0]},{x.size}" if isinstance(x, Vector) else "NULL" if x is None else "?"


def deparse(x: Any) -> str:
    """R code that gives the value."""
    if not isinstance(x, Vector):
        if isinstance(x, Environment) or is_opaque(x):
            return f"<{class_of(x)[0]}>"
        return "NULL" if x is None else x.name if isinstance(x, Builtin) else x.node.text
    more = {name: value for name, value in x.attributes.items() if name != "names"}
    if more.get("class") == ("expression",):
        return "expression" + _elements(x).removeprefix("list")
    if isinstance(x, Factor) and not x.text:
        more |= {"levels": text(x.levels), "class": class_of(x)}
        x = Integer(np.where(x.codes < 0, np.nan, x.codes + 1.0), x.attributes)
    if isinstance(x, Dates):
        more["class"] = class_of(x)
    parts = [f"{deparse_name(name)} = {_attribute(name, value)}" for name, value in more.items()]
    return f"structure({', '.join([_elements(x), *parts])})" if parts else _elements(x)


def _attribute(name: str, value: Any) -> str:
    if name == "row.names" and is_automatic(value):
        return f"c(NA, -{value.size}L)"
    return deparse(Integer(np.array(value, float)) if name == "dim" else text(value) if name == "class" else value)


def _elements(x: Vector) -> str:
    names = x.attributes.get("names")
    if isinstance(x, List):
        parts = list(map(deparse, x.values))
    elif not x.size:
        return f"{class_of(x.bare())[0] if x.type != 'double' else 'numeric'}(0)"
    elif isinstance(x, Integer) and x.size > 1 and names is None and (np.diff(x.values) == 1).all():
        return f"{x.values[0]:.0f}:{x.values[-1]:.0f}"
    else:
        gap = f"NA_{x.type.replace('double', 'real')}_" if gaps(x).all() and x.type != "logical" else "NA"
        if x.type == "double":
            kinds = zip(x.values.tolist(), is_nan(x.values), strict=True)
            parts = ["NaN" if nan else deparse_number(v) if v == v else gap for v, nan in kinds]
        else:
            parts = [cell + "L" * (x.type == "integer" and cell != gap) for cell in format_cells(x, Style(na=gap))]
    if names is not None:
        parts = [f"{deparse_name(n)} = {part}" if n else part for n, part in zip(names.labels(), parts, strict=True)]
    if isinstance(x, List):
        return f"list({', '.join(parts)})"
    return parts[0] if len(parts) == 1 and names is None else f"c({', '.join(parts)})"


def as_node(x: Any) -> Node:
    """A node that evaluates to the value, for a call that a script builds."""
    if isinstance(x, Builtin):
        return Inlined(Name(x.name).text, x)
    if isinstance(x, Vector) and (isinstance(x, List) or x.size > _BRIEF or x.dim):
        return Inlined(f"<{class_of(x)[0]}>", x)
    if (
        isinstance(x, ATOMIC)
        and x.size == 1
        and not x.attributes
        and class_of(x)[0] not in ("factor", "ordered", "Date")
    ):
        value = x.labels(np.nan)[0] if isinstance(x, Factor) else float(x.values[0])
        return Literal(bool(value) if isinstance(x, Logical) and value == value else value, None, deparse(x))
    return Literal(None) if x is None else Inlined(deparse(x), x)


def as_code(x: Any) -> Node:
    """As `as_node`, but a name or a call stands for itself."""
    return x.node if isinstance(x, Language) else as_node(x)


def zapsmall(values: Iterable[float], digits: int) -> list[float]:
    """Round so that values negligible beside the largest become zero, as R's `zapsmall` does."""
    values = [float(x) for x in values]
    largest = max((abs(x) for x in values if math.isfinite(x)), default=0)
    decimals = max(0, math.floor(digits - math.log10(largest) + 0.5)) if largest else digits
    return [round(x, decimals) for x in values]
