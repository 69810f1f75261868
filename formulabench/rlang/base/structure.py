"""`str`: a line for each part of a value."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import class_of, fields_of, is_opaque, layout_of, own_class
from formulabench.rlang.coercion import as_character, without_levels
from formulabench.rlang.environments import Language
from formulabench.rlang.formatting import Style, deparse, format_cells, format_column, padded, width_of
from formulabench.rlang.functions import signif
from formulabench.rlang.indexing import field
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import quote
from formulabench.rlang.values import length
from formulabench.rlang.vectors import Dates, Double, Factor, List, Logical, Vector, is_frame, is_text, named_list, text
from formulabench.rlang.workspace import Workspace

_TYPES = {"logical": "logi", "integer": "int", "double": "num", "character": "chr"}
_TRAILING = re.compile(r"\.0*$|(\.\d*[1-9])0+$|(\.\d+)e\+00$")
_SHOWN = ("dim", "class", "row.names", "tsp")  # by the line itself


class _Layout(NamedTuple):
    values: float  # R's `vec.len`
    depth: float
    attributes: bool
    entries: int
    width: int | None  # which text may fill, at the top


def _leading(x: Vector, layout: _Layout) -> str:
    """The first few values: more of them if they are short."""
    start = x.at(slice(round(2.5 * layout.values)))
    if is_text(x) or isinstance(x, Dates):
        count = round(layout.values * (1 if is_text(x) or not layout.width else 1.25))
        if layout.width and is_text(x):
            widths = np.cumsum([3 + width_of(label) for label in as_character(x.at(slice(layout.width))).labels()])
            count = max(1, int((widths < layout.width - 7 - len(f"[1:{x.size}]")).sum()))
        cells = format_cells(as_character(x.at(slice(count))), Style())
    else:
        present = start.values[np.isfinite(start.values) & (start.values != 0)]
        short = (
            np.allclose(present, signif(Double(present), 3).values, 1e-15, 0)
            and (np.abs(np.log10(np.abs(present))) < 10).all()
        )
        count = round(
            layout.values * (1.5 if isinstance(x, Logical) else 2.5 if short or x.type == "integer" else 1.25)
        )
        cells = [_TRAILING.sub(r"\1\2", cell) for cell in format_cells(x.at(slice(count)), Style(3))]
    return " ".join([*cells, *["..."] * (x.size > count)])


def _factor(x: Factor, layout: _Layout) -> str:
    count, joint = len(x.levels), "<" if x.ordered else ","
    ends = itertools.accumulate(3 + len(level) for level in x.levels)
    shown = next((place for place, end in enumerate(ends, 1) if end > 13), count)
    levels = joint.join([*map(quote, x.levels[:shown]), *[".."] * (shown < count)])
    kind = f"{'Ord.factor' if x.ordered else 'Factor'} w/ {count} level{'s' * (count != 1)}"
    return f" {kind}{' ' * bool(count)}{levels}: {_leading(without_levels(x), layout)}"


def _atomic(x: Vector, layout: _Layout, in_frame: bool) -> str:
    if isinstance(x, Factor) and not x.text:
        return _factor(x, layout)
    extent = f"[{', '.join(f'1:{n}' if n > 1 else str(n) for n in x.dim or [x.size])}{'(1d)' * (len(x.dim) == 1)}]"
    if isinstance(x, Dates):
        return f" Date{'' if in_frame else f'[1:{x.size}]'}, format: {_leading(x, layout)}"
    if "tsp" in x.attributes:
        start, end = (format_column([value], 3)[0] for value in x.attributes["tsp"].values[:2])
        return f" Time-Series {'' if in_frame else extent} from {start} to {end}: {_leading(x, layout)}"
    kind = f"'{own_class(x)[0]}' " if own_class(x) else ""
    kind += "Named " * ("names" in x.attributes)
    if not x.size and not x.dim:
        return f" {kind}{_TYPES[x.type]}(0) "
    size = f" {extent}" if x.dim else (" " if in_frame else f" {extent}") * (x.size > 1)
    return f" {kind}{_TYPES[x.type]}{size} {_leading(x, layout)}"


def _lines(x: Any, layout: _Layout, indent: str = " ", in_frame: bool = False) -> Iterator[str]:
    """The first continues the line of its owner."""
    if is_opaque(x):
        raise Refusal("str() of a model or a result is not supported. names() lists its fields.")
    if not isinstance(x, Vector):
        if isinstance(x, Language):
            yield f"Class 'formula'  language {x}" if x.env else f" {x.type} {x}"
        else:
            yield (
                " NULL"
                if x is None
                else f"function ({', '.join(x.formals)})  "
                if hasattr(x, "formals")
                else deparse(x)
            )
        return
    inner = layout._replace(depth=layout.depth - 1, width=None)
    if not isinstance(x, List):
        yield _atomic(x, layout, in_frame)
    else:
        yield _heading(x)
        width = max((width_of(name) for name, _ in x.items()), default=0)
        for name, item in x.items()[: layout.entries] if layout.depth > 0 else ():
            first, *rest = _lines(item, inner, indent + " ..", is_frame(x) and indent == " ")
            yield from [f"{indent}$ {padded(name, width, 'left')}:{first}", *rest]
        yield from [f"{indent} [list output truncated]"] * (x.size > layout.entries and layout.depth > 0)
    more = {name: value for name, value in x.attributes.items() if name not in _SHOWN}
    if isinstance(x, List):
        more.pop("names", None)
        more |= {"class": text(own_class(x))} if own_class(x) and not is_frame(x) else {}
    for name, value in more.items() if layout.attributes else ():
        first, *rest = _lines(value, inner._replace(depth=np.inf), indent + " ..")
        yield from [f'{indent}- attr(*, "{name}")={first}', *rest]


def _heading(x: List) -> str:
    if not is_frame(x):
        return f"List of {x.size}" if x.size else " Named list()" if x.names else " list()"
    others = ", ".join(f"‘{name}’" for name in class_of(x)[:-1])
    size = f"{length(x)} obs. of  {x.size} variable{'s' * (x.size != 1)}{':' * bool(x.size)}"
    return f"Classes {others} and 'data.frame':\t{size}" if others else f"'data.frame':\t{size}"


@binder("Printing and options")("str", "object max.level vec.len give.attr list.len ?...", silent=True)
def structure(
    session: Workspace,
    object: Any,
    max_level: float = np.inf,
    vec_len: float | None = None,
    give_attr: bool = True,
    list_len: int = 99,
) -> None:
    if is_opaque(object) and (names := fields_of(object)):
        readable = {}
        for name in (name for name in layout_of(object) or names if name in names):
            with contextlib.suppress(FormulaBenchError):  # a field may not apply to this model
                if not is_opaque(value := field(object, name, session)):
                    readable[name] = value
        object = named_list(readable.items())
    layout = _Layout(vec_len or 4, max_level, give_attr, list_len, None if vec_len else session.style.columns)
    print("\n".join(_lines(object, layout)))


@method("print", "rle", "x ?...", silent=True)
def _print_runs(session: Workspace, x: List) -> List:
    print("Run Length Encoding")
    for name, part in x.items():
        print(f"  {name:<7}:{next(_lines(part, _Layout(4, 1, False, 99, None)))}")
    return x
