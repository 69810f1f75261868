"""Values as R prints them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.rlang.classes import class_of, own_class
from formulabench.rlang.coercion import as_character
from formulabench.rlang.environments import Environment
from formulabench.rlang.formatting import Style, deparse, format_cells, padded, width_of
from formulabench.rlang.frames import flat_columns, row_names
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.tree import deparse_name
from formulabench.rlang.values import length
from formulabench.rlang.vectors import Dates, Factor, List, Vector, is_factor, is_frame, text

MAX_PRINTED = 99_999  # values, as in R
_SHOWN = ("names", "dim", "dimnames", "row.names")  # by the layout itself


def in_blocks(
    stub: Sequence[str], columns: Sequence[Sequence[str]], width: int, side: str = "right", over: str | None = None
) -> list[str]:
    """Columns of text, in as many blocks as the width needs. The stub, and the line `over` it, repeat in each."""
    margin = max(map(width_of, stub))
    blocks: list[list[list[str]]] = []
    used = width
    for column in columns:
        size = max(map(width_of, column))
        if (used := used + size + 1) >= width:
            blocks.append([])
            used = margin + size + 1
        blocks[-1].append([padded(cell, size, side) for cell in column])
    labels = [padded(label, margin, "left") for label in stub]
    title = [] if over is None else [" " * margin + over]
    lines = ([*title, *map(" ".join, zip(labels, *block, strict=True))] for block in blocks or [[]])
    return [line.rstrip() for block in lines for line in block]


def _plain(x: Vector, style: Style) -> Iterator[str]:
    shown = format_cells(x, style)
    width, margin = max(map(width_of, shown)), len(f"[{len(shown)}]")
    side = "left" if isinstance(x, Factor) and not style.right else "right"
    step = max(1, (style.columns - margin) // (width + 1))
    for at in range(0, len(shown), step):
        yield " ".join([f"[{at + 1}]".rjust(margin), *(padded(c, width, side) for c in shown[at : at + step])]).rstrip()


def _named(x: Vector, names: Factor, style: Style) -> Iterator[str]:
    heads, shown = names.labels("<NA>"), format_cells(x, style)
    width = max(map(width_of, [*heads, *shown]))
    step = max(1, style.columns // (width + 1))
    for at, row in itertools.product(range(0, len(shown), step), (heads, shown)):
        yield " ".join(padded(cell, width) for cell in row[at : at + step]).rstrip()


def _levels(x: Factor, style: Style) -> str:
    joint, levels = " < " if x.ordered else " ", list(x.levels)
    widths = np.cumsum([width_of(level) + len(joint) for level in levels])
    if len(levels) < 2 or widths[-1] <= (room := style.columns - 16):
        return f"Levels: {joint.join(levels)}".rstrip()
    count = max(1, int((widths <= room).sum()))
    return f"{len(levels)} Levels: {joint.join([*levels[: max(1, count - 1)], '...', *levels[-1:] * (count > 1)])}"


def _vector(x: Vector, style: Style) -> Iterator[str]:
    if not x.size:
        name = "factor()" if is_factor(x) else f"{class_of(x.bare())[0]}(0)"
        yield "named " * (x.names is not None and not is_factor(x)) + name
    else:
        shown = as_character(x) if isinstance(x, Dates) else x
        if x.titles and x.names is not None:
            yield x.titles[0]
        yield from _plain(shown, style) if x.names is None else _named(shown, x.names, style)


def _matrix(x: Vector, style: Style, together: list[str] | None = None) -> list[str]:
    """`together` has the cells, if they share one format."""
    (height, count), (rows, heads) = x.dim, x.dimnames
    if not height and not count:
        return ["<0 x 0 matrix>"]
    stub = rows.labels("<NA>") if rows else [f"[{i + 1},]".rjust(len(str(height)) + 3) for i in range(height)]
    names = heads.labels("<NA>") if heads else [f"[,{j + 1}]" for j in range(count)]
    cells = (
        together[j * height : (j + 1) * height] if together else format_cells(x.like(column), style)
        for j, column in enumerate(x.columns)
    )
    columns = [[name, *column] for name, column in zip(names, cells, strict=True)]
    side = "left" if isinstance(x, Factor | List) and not style.right else "right"
    if not x.titles:
        return in_blocks(["" if height else " " * 4, *stub], columns, style.columns, side)
    indent = " " * max(2, width_of(x.titles[0]) - max(map(width_of, stub), default=0))
    return in_blocks([x.titles[0], *(indent + label for label in stub)], columns, style.columns, side, x.titles[1])


def _array(x: Vector, style: Style, is_table: bool) -> Iterator[str]:
    shown = format_cells(x, style) if is_table or len(x.dim) > 2 else None
    if shown and not isinstance(x, Factor):
        width = max(map(len, shown))
        shown = [cell.rjust(width) for cell in shown]
    if len(x.dim) == 2:
        yield from _matrix(x, style, shown)
        return
    size, titles = x.dim[0] * x.dim[1], x.titles or [""] * len(x.dim)
    for layer in range(x.size // max(1, size)):
        at = zip(np.unravel_index(layer, x.dim[2:], order="F"), x.dimnames[2:], titles[2:], strict=True)
        words = [
            (f"{title} = " * bool(x.titles) + names.labels()[k]) if names else str(k + 1) for k, names, title in at
        ]
        cells = slice(layer * size, (layer + 1) * size)
        part = x.at(cells).shaped(x.dim[:2], x.dimnames[:2], x.titles and x.titles[:2])
        yield from [", , " + ", ".join(words), "", *_matrix(part, style, shown and shown[cells]), ""]


def column_cells(x: Vector, style: Style) -> list[str]:
    """A column of a data frame."""
    style = style._replace(quote=False)
    if isinstance(x, List):
        return [", ".join(format_cells(v, style)) if isinstance(v, Vector) else deparse(v) for v in x.values]
    if "difftime" in own_class(x):
        return [f"{cell} {x.attributes['units'].labels()[0]}" for cell in format_cells(x, style)]
    cells = format_cells(as_character(x) if isinstance(x, Dates) else x, style)
    width = max(map(len, cells), default=0) if x.dim and not isinstance(x, Factor) else 0
    return [cell.rjust(width) for cell in cells]


def frame_lines(x: List, style: Style, with_row_names: bool = True) -> list[str]:
    pairs = flat_columns(x)
    if not pairs:
        return [f"data frame with 0 columns and {length(x)} rows"]
    if not length(x):
        names = _plain(text(name for name, _ in pairs), style._replace(quote=False, right=False))
        return [*names, "<0 rows> (or 0-length row.names)"]
    stub = row_names(x).labels() if with_row_names else [""] * length(x)
    cells = [cell for column in x.values for cell in column_cells(column, style)]  # a matrix has one format
    columns = [[name, *cells[j * len(stub) : (j + 1) * len(stub)]] for j, (name, _) in enumerate(pairs)]
    return in_blocks(["", *stub], columns, style.columns, "right" if style.right else "left")


def _lines(x: Vector, style: Style) -> Iterator[str]:
    """Of anything but a plain list."""
    if is_table := "table" in own_class(x):
        style = style._replace(quote=False, right=not isinstance(x, Factor) or len(x.dim) < 2, na=style.na or "")
    most = MAX_PRINTED // max(1, x.size if is_frame(x) else x.size // max(1, length(x)))
    hidden = length(x) - most if len(x.dim) < 3 else 0
    part = pick_rows(x, np.arange(most)) if hidden > 0 else x
    if isinstance(part, List) and is_frame(part):
        yield from frame_lines(part, style._replace(right=True))
    elif is_table and not x.size:
        yield f"< table of extent {' x '.join(map(str, x.dim))} >"
    else:
        yield from _array(part, style, is_table) if len(x.dim) > 1 else _vector(part, style)
    if hidden > 0:
        yield f" [ {hidden:,} more are not shown ]"


def print_value(x: Any, style: Style, show: Callable[[Any], None], path: str = "") -> None:
    """`show` prints an entry of a list that has a class, by its own method."""
    if not isinstance(x, Vector):
        print("NULL" if x is None else "<environment>" if isinstance(x, Environment) else repr(x))
        return
    if type(x.origin) not in (type(None), pd.DataFrame):  # a table of ours, with its heading and its notes
        print(repr(x.origin))
        return
    if own_class(x) == ("expression",):
        print(deparse(x))
        return
    if isinstance(x, List) and not is_frame(x) and len(x.dim) < 2:
        if not x.size:
            print("named " * (x.names is not None) + "list()")
        for place, (name, item) in enumerate(x.items()[:MAX_PRINTED], 1):
            print(inner := path + (f"${deparse_name(name)}".replace("`NA`", "<NA>") if name else f"[[{place}]]"))
            show(item) if own_class(item) else print_value(item, style, show, inner)
            print()
    else:
        print("\n".join(_lines(x, style)))
    if not is_frame(x) and "table" not in own_class(x):
        for name, value in x.attributes.items():
            if name not in _SHOWN:
                print(inner := f'{path}attr(,"{name}")')
                value = text(value) if name == "class" else value
                show(value) if own_class(value) else print_value(value, style, show, inner)
    if isinstance(x, Factor) and not x.text:
        print(_levels(x, style))
