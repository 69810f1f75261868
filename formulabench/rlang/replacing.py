"""Assignment to a part of a value, as in `d$x[2] <- 0`. Every function returns a new value and changes none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing
from formulabench.rlang.coercion import as_character, coerce, concatenate, size_of, unified, without_levels
from formulabench.rlang.environments import MISSING, Environment, Language
from formulabench.rlang.frames import as_column, row_names
from formulabench.rlang.indexing import block_places, cell_places, pick, pick_rows, places, single_place
from formulabench.rlang.limits import MAX_ENTRIES, MAX_LENGTH, Refusal, check_columns, checked_length
from formulabench.rlang.operators import as_date, column_share
from formulabench.rlang.quoting import call_from, parts_of
from formulabench.rlang.values import check_recycling, describe, length, vector
from formulabench.rlang.vectors import (
    Array,
    Dates,
    Factor,
    Labels,
    List,
    Logical,
    Vector,
    is_factor,
    is_frame,
    is_matrix,
    is_text,
    list_of,
    text,
)


def put_values(x: Vector, picks: Array, value: Any) -> Any:
    """The values of `x`, without attributes, with `value` recycled into these places. They may lie past the end."""
    if (picks < 0).any() and size_of(value) > 1:
        raise FormulaBenchError("The index has NA, so it cannot say where several values go. Use which().")
    if len(picks := picks[picks >= 0]):
        check_recycling(size_of(value), len(picks))
    if isinstance(x, Factor) and not x.text:
        given = as_character(value)
        if new := [level for level in given.used() if level not in x.levels]:
            raise Refusal(f"The factor has no level {listing(map(repr, new))}. Use as.character() first.")
        (old, cells), model = (x.codes, given.relevel(x.levels).codes), x
    else:
        value = as_date(value) if isinstance(x, Dates) else value if isinstance(x, List) else without_levels(value)
        (old, cells), model = unified([x, value])  # type: ignore[assignment]
    count = max(len(old), picks.max(initial=-1) + 1)
    limit = max(len(old), MAX_ENTRIES if isinstance(model, List) else MAX_LENGTH)
    out = np.full(checked_length(count, limit), model.gap, old.dtype)
    out[: len(old)] = old
    out[picks] = cells if len(cells) in (1, len(picks)) else np.resize(cells, len(picks))
    return model.like(out)


def _with_attributes(out: Vector, x: Vector, index: Any, picks: Array) -> Any:
    """Those of `x`. If it has grown, its shape goes, and its names grow with it."""
    if out.size == x.size:
        return out.like(out.values, x.attributes)
    names = x.names
    if names is not None or is_text(index):
        names = concatenate([names, text([""] * (out.size - size_of(names)))])
        names = put_values(names, picks, index) if is_text(index) else names
    return out.like(out.values, x.attributes).having({"dim": None, "dimnames": None, "names": names})


def _without(x: Vector, picks: Array) -> Any:
    kept = np.setdiff1d(np.arange(x.size), picks)
    return x.like(x.values[kept], x.attributes).having({"names": x.names and pick(x.names, kept)})


def put(x: Any, indices: Sequence[Any], value: Any) -> Any:
    """`x[i] <- value` and `x[i, j] <- value`."""
    if is_frame(x):
        if len(indices) == 1 and is_matrix(indices[0]):
            return _put_cells(x, indices[0], value)
        if len(indices) > 2:
            raise FormulaBenchError("There are too many indices for a data frame.")
        rows, columns = [MISSING, MISSING, *indices][-2:]
        return _put_columns(x, rows, columns, value)
    if x is None and not size_of(value):
        return None
    x = Logical(np.zeros(0)) if x is None else vector(x)
    index = indices[0] if len(indices) == 1 else MISSING
    picks = block_places(x, indices)[1] if len(indices) > 1 else cell_places(x, index)
    if value is None and isinstance(x, List):
        return _without(x, picks)
    out = put_values(x, picks, x.at([]) if value is None else value)
    if isinstance(index, Logical) and index.size > out.size:
        out = pick(out, np.arange(index.size))
    return _with_attributes(out, x, index, picks)


def _put_cells(x: List, index: Vector, value: Any) -> List:
    shape = Logical(np.broadcast_to(0.0, length(x) * x.size), {"dim": (length(x), x.size)})
    picks = cell_places(shape, index)
    owners, rows = np.divmod(picks[picks >= 0], max(1, length(x)))
    if (owners >= x.size).any():
        raise FormulaBenchError(f"The index is past the last of the {shape.size:,} cells.")
    if len(rows):
        check_recycling(size_of(value), len(rows))
    columns: Any = x.values.copy()
    for place in np.unique(owners):
        own = np.flatnonzero(owners == place)
        columns[place] = put_values(columns[place], rows[own], vector(value).at(own % size_of(value)))
    return List(columns, x.attributes)


def _lengthened(x: List, rows: Any, picks: Array) -> List:
    """With rows of NA at the end, under the names that the index gives or else numbered by their place."""
    old, count = x.attributes["row.names"], int(picks.max()) + 1
    checked_length(count * max(1, x.size))
    added = Labels(pd.RangeIndex(old.size, count))
    if is_text(rows):
        names = put_values(old, picks, rows)
    else:
        names = Labels(old.index.append(added.index)) if getattr(old, "numbered", False) else concatenate([old, added])
    return pick_rows(x, np.arange(count)).having({"row.names": names})


def _put_columns(x: List, rows: Any, columns: Any, value: Any) -> List:
    picks = places(columns, x.size, x.names)
    if (picks < 0).any():
        raise FormulaBenchError("The index of the columns has NA.")
    if value is None:
        return _without(x, picks)
    check_columns(picks.max(initial=0) + 1)
    chosen = places(rows, length(x), row_names(x) if is_text(rows) else None)
    if chosen.max(initial=-1) >= length(x):
        x = _lengthened(x, rows, chosen)
    if not len(picks) or (not len(chosen) and rows is not MISSING):
        return x
    count = vector(value).size * (len(chosen) if isinstance(value, List) else 1)
    if len(chosen) and (not count or (len(chosen) * len(picks)) % count):
        raise FormulaBenchError(f"{count:,} values cannot fill {len(chosen):,} rows of {len(picks)} column(s).")
    for turn, place in enumerate(picks):
        part = column_share(value, turn, len(chosen))
        if rows is not MISSING:
            empty = (part if is_factor(part) else vector(part)).at(np.zeros(0, np.intp))
            before = x.values[place] if place < x.size else pick(empty, np.arange(length(x)))
            part = put(before, [np.where(chosen < 0, np.nan, chosen + 1)], part)
        x = _put_column(x, place, columns.labels()[turn] if is_text(columns) else "", part)
    return x


def _put_column(x: List, place: int, name: str, value: Any) -> List:
    if place > x.size:
        raise FormulaBenchError(f"A new column must follow the last, which is number {x.size}.")
    check_columns(place + 1)
    if is_frame(value) and value.size == 1:
        value = value.values[0]
    if is_frame(value):
        raise Refusal("A column cannot be a data frame. Use cbind().")
    if (size := length(value)) != length(x) and not (0 < size < length(x) and length(x) % size == 0):
        raise FormulaBenchError(f"The replacement has {size:,} values, and the data frame has {length(x):,} rows.")
    columns = put_values(x, np.array([place]), list_of([as_column(vector(value), length(x))]))
    names = concatenate([x.names, text([name or f"V{place + 1}"])]) if place == x.size else x.names
    return List(columns.values, {**x.attributes, "names": names})


def put_element(x: Any, indices: Sequence[Any], value: Any) -> Any:
    """`x[[i]] <- value` and `x$name <- value`."""
    if isinstance(x, Environment):
        x.put(as_character(indices[0]).labels()[0], value)
        return x
    if isinstance(x, Language):
        return Language(call_from(put_element(parts_of(x), indices, value).items()).node, x.env)
    if not isinstance(x, Vector | None):
        raise Refusal(f"A part of {describe(x)} cannot be changed.")
    if is_frame(x) and len(indices) == 2:
        return put(x, indices, value)
    x = list_of([]) if x is None else x if isinstance(value, Vector | None) else coerce(x, "list").having(x.attributes)
    place = single_place(x, indices)
    if not isinstance(x, List):
        if size_of(value) != 1:
            raise FormulaBenchError("[[ ]] puts a single value in a vector. For several, make it a list.")
        return put(x, indices, value)
    if value is None:
        return _without(x, np.array([place]))
    if is_frame(x):
        return _put_column(x, place, indices[0].labels()[0] if is_text(indices[0]) else "", value)
    picks = np.array([place])
    return _with_attributes(put_values(x, picks, list_of([value])), x, indices[0], picks)
