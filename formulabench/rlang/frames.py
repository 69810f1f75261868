"""Data frames: lists of columns with the same number of rows, and names for those rows."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.rlang.limits import check_columns
from formulabench.rlang.tree import RESERVED
from formulabench.rlang.values import length, recycle
from formulabench.rlang.vectors import Factor, Labels, List, is_matrix, list_of, text


@functools.lru_cache(16)
def numbered(count: int) -> Labels:
    return Labels(pd.RangeIndex(count))


def is_automatic(rows: Factor) -> bool:
    """True for the row names 1, 2, 3 and so on, which count as none."""
    return isinstance(rows, Labels) and rows.numbered and rows.index.equals(pd.RangeIndex(rows.size))


def data_frame(columns: Iterable[tuple[str, Any]], rows: Factor | int | None = None) -> List:
    """From named columns, recycled to the `rows`: their names, their count, or by default the longest column's."""
    pairs = list(columns)
    check_columns(len(pairs))
    if not isinstance(rows, Factor):
        rows = numbered(max((length(x) for _, x in pairs), default=0) if rows is None else rows)
    out = list_of(as_column(x, rows.size) for _, x in pairs)
    return List(out.values, {"names": text([name for name, _ in pairs]), "class": ("data.frame",), "row.names": rows})


def as_column(x: Any, count: int) -> Any:
    plain = x.attributes and ("names" in x.attributes or len(x.dim) == 1)
    return recycle(x.bare() if plain else x, count)


def with_columns(frame: List, change: Callable[[Any], Any]) -> List:
    """The data frame with each column changed."""
    return List(list_of(map(change, frame.values)).values, frame.attributes)


def flat_columns(frame: List) -> list[tuple[str, Any]]:
    """The columns, with each that is a matrix taken apart."""
    return [pair for name, x in frame.items() for pair in (spread(x, name) if is_matrix(x) else [(name, x)])]


def spread(x: Any, name: str = "", stem: str = "X") -> list[tuple[str, Any]]:
    """The columns of a matrix, as a data frame would name them. `stem` numbers those that have no name at all."""
    columns = [x.like(column) for column in x.columns]
    if name and len(columns) == 1:
        return [(name, columns[0])]
    prefix = name and f"{name}."
    names = (prefix + own if own else f"{prefix or stem}{j}" for j, own in enumerate(x.colnames, 1))
    return list(zip(names, columns, strict=True))


def table_columns(x: Any) -> list[tuple[str, Any]]:
    """A table with a row for each cell: its factors, and then `Freq`."""
    axes = zip(
        np.unravel_index(np.arange(x.size), x.dim, order="F"), x.dimnames, x.titles or [""] * len(x.dim), strict=True
    )
    columns = []
    for place, (codes, names, title) in enumerate(axes, 1):
        labels = text(names.labels(None))
        columns.append((title or f"Var{place}", Factor(labels.codes[codes], labels.levels)))
    return [*columns, ("Freq", x.bare())]


def row_names(frame: List) -> Factor:
    """A row that was picked twice gets its suffix here, so that picking rows stays cheap."""
    rows = frame.attributes["row.names"]
    repeats = not rows.index.is_unique if isinstance(rows, Labels) else len(set(rows.codes.tolist())) < rows.size
    return text(make_unique(rows.labels())) if repeats else rows


def make_unique(names: Sequence[str], sep: str = ".") -> list[str]:
    taken, counters, out = set(names), dict[str, Any](), []
    for name in names:
        if name in counters:
            name = next(each for count in counters[name] if (each := f"{name}{sep}{count}") not in taken)
            taken.add(name)
        else:
            counters[name] = itertools.count(1)
        out.append(name)
    return out


def make_names(names: Iterable[str], unique: bool = True) -> list[str]:
    """Names made syntactic, as R makes those of columns."""
    names = list(names)
    stems = (re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name) for name in names)
    made = [stem + "." * (stem in RESERVED) for stem in stems]
    if not unique:
        return made
    order = sorted(range(len(made)), key=lambda j: made[j] != names[j])  # a name that was valid keeps its spelling
    return [name for _, name in sorted(zip(order, make_unique([made[j] for j in order]), strict=True))]
