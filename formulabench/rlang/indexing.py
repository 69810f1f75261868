"""R's `[`, `[[` and `$`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang.classes import FIELDS, fields_of, is_opaque, layout_of
from formulabench.rlang.coercion import as_matrix, match, string
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import MISSING, Environment, Language
from formulabench.rlang.frames import numbered, row_names
from formulabench.rlang.limits import MAX_LENGTH, Refusal, checked_length
from formulabench.rlang.quoting import parts_of
from formulabench.rlang.values import cells, describe, length, recycle, vector
from formulabench.rlang.vectors import (
    Array,
    Factor,
    List,
    Logical,
    Vector,
    is_factor,
    is_frame,
    is_matrix,
    is_text,
    list_of,
    text,
    with_contrast,
)


class NoSuchColumn(Refusal):
    """R would give NULL, and fail later or never. `is.null` and assignment take it for NULL."""


def places(index: Any, count: int, names: Factor | None = None) -> Array:
    """The places, from 0, that an index picks. NA is -1, and new names and numbers lie past the end."""
    if index is MISSING or index is None:
        return np.arange(count if index is MISSING else 0)
    if isinstance(index, Factor):
        return _places_of_names(index, count, names) if index.text else index.codes.astype(np.intp)
    if isinstance(index, Logical):
        mask = np.resize(index.values, count) if 0 < index.size < count else index.values
        found = np.flatnonzero(mask != 0)
        return np.where(np.isnan(mask[found]), -1, found)
    picks = cells(index)
    if len(picks) == 1 and 1 <= (only := picks.item()) <= count:  # as in most loops
        return np.array([int(only) - 1], np.intp)
    if picks.min(initial=1) >= 1 and picks.max(initial=1) <= count:
        return picks.astype(np.intp) - 1
    picks = np.trunc(np.where(np.isinf(picks), np.nan, picks))
    if not (picks < 0).any():
        return np.nan_to_num(np.minimum(picks[picks != 0], 2**53)).astype(np.intp) - 1
    if not (picks <= 0).all():
        raise FormulaBenchError("Row numbers must be all positive (to keep) or all negative (to leave out).")
    return np.delete(np.arange(count), -picks[(picks >= -count) & (picks < 0)].astype(np.intp) - 1)


def _places_of_names(index: Factor, count: int, names: Factor | None) -> Array:
    found = np.full(index.size, -1) if names is None else match(index, names)
    new: dict[Any, int] = {}
    for place, name in enumerate(index.labels("")):
        if not name or found[place] < 0:  # a blank name matches nothing, not even itself
            found[place] = count + new.setdefault(name or place, len(new))
    return found


def places_within(index: Any, count: int, names: Factor | None, kind: str, gaps: bool = True) -> Array:
    found = places(index, count, names)
    if (outside := (found >= count) | ((found < 0) & (not gaps))).any():
        if is_text(index):
            raise unknown(kind, index.labels()[outside.argmax()], names.labels() if names else [])
        raise FormulaBenchError(
            f"The subscript is out of bounds: it is NA or past the last {kind}, which is {count:,}."
        )
    return found


def positions(index: Any, count: int) -> Array:
    """The rows, from 0, that a `subset` picks. NA picks none, and no row may lie past the end."""
    picks = places(recycle(index, count) if isinstance(index, Logical) and count else index, count)
    if (picks >= count).any() and not isinstance(index, Logical):
        raise FormulaBenchError(f"There is no row {picks.max() + 1:,}: there are only {count:,}.")
    return picks[(picks >= 0) & (picks < count)]


def _inside(picks: Array, count: int) -> bool:
    return 0 <= picks.item() < count if picks.size == 1 else picks.min(initial=0) >= 0 and picks.max(initial=-1) < count


def pick(x: Any, picks: Array) -> Any:
    """The elements at these places without attributes, with NA for a place that does not exist."""
    if _inside(picks, x.size):
        out = x.at(picks)
    else:
        there = (picks >= 0) & (picks < x.size)
        values = np.full(len(picks), x.gap, x.values.dtype)
        values[there] = x.values[picks[there]]
        out = x.like(values)
    # Text would otherwise carry all its labels into every step of a loop.
    return text(out.labels(None)) if type(out) is Factor and out.text and out.size < len(out.levels) else out


def pick_named(x: Vector, picks: Array) -> Any:
    """With their names, and the class of `x`."""
    out = pick(x, picks)
    if not x.attributes:
        return out
    if len(x.dim) == 1 and len(picks) > 1:
        return out.shaped([len(picks)], [x.names and pick(x.names, picks)], x.titles).having(_class(x))
    return out.named(x.names and pick(x.names, picks)).having({} if x.dim else _class(x))


def _class(x: Vector) -> dict[str, Any]:
    """A part of a series is no series, nor is a part of a spline's basis a basis."""
    if "tsp" in x.attributes or "matrix" in x.attributes.get("class", ()):
        return {}
    return {name: x.attributes.get(name) for name in ("class", "units")}


def cell_places(x: Vector, index: Any) -> Array:
    """The places that a single index picks. In an array, a matrix may have a row of coordinates for each cell."""
    if not (x.dim and is_matrix(index) and index.dim[1] == len(x.dim) and not isinstance(index, Logical)):
        return places(index, x.size, x.names)
    axes = zip(index.columns, x.dim, x.dimnames, strict=True)
    picks = [places_within(index.like(column), count, names, "index", False) for column, count, names in axes]
    return np.ravel_multi_index(tuple(picks), x.dim, order="F")


def block_places(x: Vector, indices: Sequence[Any]) -> tuple[list[Array], Array]:
    """What an index for each axis picks on it, and the places of all those cells."""
    if len(indices) != len(x.dim):
        raise FormulaBenchError(f"There is an incorrect number of indices for {describe(x)}: {len(indices)}.")
    kinds = ["row", "column", *["layer"] * len(indices)]
    axes = list(map(places_within, indices, x.dim, x.dimnames, kinds))
    checked_length(math.prod(map(len, axes)))
    flat = np.zeros(1, np.intp)
    for axis, picks in enumerate(axes):
        flat = np.add.outer(np.where(picks < 0, -x.size - 1, picks * math.prod(x.dim[:axis])), flat).ravel()
    return axes, flat


def axes_of(x: Vector, margin: Any) -> list[int]:
    """The axes of an array, from 0, that a margin gives by number or by name."""
    found = (match(margin, text(x.titles or [])) if is_text(margin) else cells(margin).astype(int) - 1).tolist()
    if not set(found) <= set(range(len(x.dim))) or len(set(found)) < len(found):
        raise FormulaBenchError(f"The margin must name different dimensions of the array, which has {len(x.dim)}.")
    return found


def other_axes(x: Vector, axes: list[int]) -> tuple[int, ...]:
    return tuple(axis for axis in range(len(x.dim)) if axis not in axes)


def dropped(x: Vector) -> Vector:
    """Without the axes that have one level."""
    kept = [axis for axis, count in enumerate(x.dim) if count != 1]
    if len(kept) == len(x.dim):
        return x
    if len(kept) > 1:
        titles = x.titles and [x.titles[axis] for axis in kept]
        names = [x.dimnames[axis] for axis in kept]
        return x.shaped([x.dim[axis] for axis in kept], names, titles if any(names) else None)
    named = [x.dimnames[kept[0]]] if kept else [names for names in x.dimnames if names is not None]
    return x.bare().named(named[0] if len(named) == 1 else None)


def pick_rows(x: Any, picks: Array) -> Any:
    """Rows of a data frame, a matrix or a vector, by their places. A place that does not exist gives NA."""
    if is_matrix(x):
        flat = np.add.outer(np.arange(x.dim[1]) * x.dim[0], np.where((picks < 0) | (picks >= x.dim[0]), -x.size, picks))
        rows, columns = x.dimnames
        return pick(x, flat.ravel()).shaped(flat.shape[::-1], [rows and pick(rows, picks), columns], x.titles)
    if not is_frame(x):
        return pick_named(x, picks)
    if (inside := _inside(picks, length(x))) and hasattr(x, "take_rows"):
        return x.take_rows(picks)  # a table of results, which knows more of its rows than their cells
    checked_length(len(picks) * x.size, max(MAX_LENGTH, length(x) * x.size))
    is_tibble = "tbl_df" in x.attributes["class"]  # whose rows have no names to keep
    rows = numbered(len(picks)) if is_tibble else pick(x.attributes["row.names"], picks)
    if type(rows) is Factor:
        rows = text(rows.labels())
    plain = (inside and not column.attributes and not is_text(column) for column in x.values)
    columns = list_of(c.at(picks) if quick else pick_rows(c, picks) for c, quick in zip(x.values, plain, strict=True))
    return List(columns.values, {**x.attributes, "row.names": rows})


def _of_frame(x: List, indices: Sequence[Any], drop: bool | None) -> Any:
    if len(indices) == 1 and is_matrix(indices[0]):
        return subset(as_matrix(x), indices)
    if len(indices) == 3 and indices[2] is MISSING:  # which R takes for an empty `drop`
        indices = indices[:2]
    if len(indices) > 2:
        raise FormulaBenchError("There are too many indices for a data frame.")
    rows, columns = indices if len(indices) == 2 else (MISSING, indices[0])
    if columns is not MISSING:
        picks = places_within(columns, x.size, x.names, "column", gaps=False)
        x = List(x.values[picks], x.attributes).having({"names": pick(x.names, picks), "na.action": None})
    one_column = x.size == 1 and len(indices) == 2 and drop is not False
    if rows is not MISSING:
        picks = places_within(rows, length(x), row_names(x), "row") if is_text(rows) else places(rows, length(x))
        return pick_rows(x.values[0] if one_column else x, picks)
    return x.values[0] if one_column else x


def subset(x: Any, indices: Sequence[Any], drop: bool | None = None, session: Any = None) -> Any:
    """`x[i]` and `x[i, j]`. An empty index is `MISSING`."""
    if x is None or not indices or (len(indices) == 1 and indices[0] is MISSING):
        return with_contrast(x.relevel(x.used())) if drop and is_factor(x) else x
    if is_frame(x):
        return _of_frame(x, indices, drop)
    if is_opaque(x) and len(indices) == 1:
        names = _field_names(x, indices[0])
        return list_of([field(x, name, session, exact=True) for name in names], names)
    x = parts_of(x) if isinstance(x, Language) else vector(x)
    if len(indices) == 1:
        part = pick_named(x, cell_places(x, indices[0]))
        return with_contrast(part.relevel(part.used())) if drop and is_factor(part) else part
    axes, flat = block_places(x, indices)
    names = [own and pick(own, picks) for own, picks in zip(x.dimnames, axes, strict=True)]
    block = pick(x, flat).shaped(map(len, axes), names, x.titles).having(_class(x))
    block = block if drop is False else dropped(block)
    if "tsp" in x.attributes and indices[0] is MISSING:  # but its columns are
        return block.having({"tsp": x.attributes["tsp"], "class": x.attributes.get("class") if block.dim else ("ts",)})
    return block


def single_place(x: Vector, indices: Sequence[Any]) -> int:
    """The place for `[[`, which may lie past the end."""
    single = all(isinstance(index, Vector) and index.size == 1 for index in indices)
    if not indices or not single:
        raise FormulaBenchError("[[ ]] takes a single name or number.")
    index = indices[0].values if isinstance(indices[0], Logical) else indices[0]
    picks = places(index, x.size, x.names) if len(indices) == 1 else block_places(x, indices)[1]
    if len(picks) != 1 or picks[0] < 0:
        raise FormulaBenchError("[[ ]] must pick exactly one entry. R counts from 1.")
    return int(picks[0])


def element(x: Any, indices: Sequence[Any], session: Any = None) -> Any:
    """`x[[i]]`."""
    if isinstance(x, Environment | None) or is_opaque(x):
        return (
            x
            if x is None
            else field(x, string(text(_field_names(x, indices[0])) if is_opaque(x) else indices[0]), session)
        )
    if is_frame(x) and len(indices) == 2:
        return subset(x, indices)
    x = parts_of(x) if isinstance(x, Language) else vector(x)
    if (place := single_place(x, indices)) < x.size:
        return x.values[place] if isinstance(x, List) else pick(x, np.array([place]))
    if isinstance(x, List) and is_text(indices[0]):
        return _absent(x, string(indices[0]))
    raise FormulaBenchError(f"The subscript is out of bounds: {describe(x)} of length {x.size:,} has no such entry.")


_ON_REQUEST = ("x", "y", "correlation")  # fields that R adds if an option asks for them


def _field_names(x: Any, index: Any) -> list[str]:
    if is_text(index):
        return index.labels()
    if (layout := layout_of(x)) is None:
        raise Refusal(f"The fields of this object have no numbers here. Name one of: {', '.join(fields_of(x))}.")
    return [layout[place] for place in places_within(index, len(layout), None, "field", gaps=False)]


def _absent(x: List, name: str) -> Any:
    if is_frame(x):
        raise NoSuchColumn(unknown("column", name, [key for key, _ in x.items()]).message)
    if x.origin is not None:  # it stands for a result, and R's may well have that field
        raise Refusal(unknown("field", name, [key for key, _ in x.items()]).message)


def field(x: Any, name: str, session: Any = None, exact: bool = False) -> Any:
    """`x$name`, where a unique beginning is enough."""
    if isinstance(x, Environment | None):
        return x and x.get(name)
    if isinstance(x, Language):
        x = parts_of(x)
    if not isinstance(x, List) and not is_opaque(x):
        raise FormulaBenchError(f"$ needs a data frame, a list or a model, not {describe(x)}. Use [ ].")
    if is_opaque(x) and (layout := layout_of(x)) and name not in (*layout, *_ON_REQUEST):
        if len(begun := [each for each in layout if each.startswith(name) and not exact]) == 1:
            name = begun[0]
        elif any(
            name in exposed for exposed in FIELDS.values()
        ):  # another model's field, by which scripts tell them apart
            return None
    known = fields_of(x, name) if is_opaque(x) else dict(reversed(x.items()))
    matches = [name] if name in known else [each for each in known if each.startswith(name) and not exact]
    if isinstance(x, List):
        return known[matches[0]] if len(matches) == 1 else _absent(x, name)
    if len(matches) != 1:  # R's object may well have it
        raise Refusal(
            unknown("field", name, matches or [each for each in layout_of(x) or known if each in known]).message
        )
    return to_r(known[matches[0]].read(session, x))
