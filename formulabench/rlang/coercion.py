"""Coercion between R's types, and combining vectors into one of their highest type."""

import contextvars
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, warn
from formulabench.rlang.environments import Arguments, Language
from formulabench.rlang.formatting import Style, deparse, format_cells
from formulabench.rlang.frames import flat_columns, is_automatic, row_names
from formulabench.rlang.limits import MAX_ENTRIES, MAX_ONE_BY_ONE, checked_length
from formulabench.rlang.tree import Chain, deparse_number, operator_of
from formulabench.rlang.values import as_factor, cells, describe, gaps, length, vector
from formulabench.rlang.vectors import (
    ATOMIC,
    NAN,
    Array,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    Vector,
    coded_text,
    is_factor,
    is_frame,
    is_nan,
    is_text,
    list_of,
    text,
)

TYPES = ("logical", "integer", "double", "character", "list")
NUMBER_TYPES: dict[str, type[Vector]] = {"logical": Logical, "integer": Integer, "double": Double}
HANDLING_WARNINGS = contextvars.ContextVar("handling_warnings", default=False)
TRUTH = {**dict.fromkeys(["T", "TRUE", "true", "True"], 1.0), **dict.fromkeys(["F", "FALSE", "false", "False"], 0.0)}
_is_decimal = re.compile(
    r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.IGNORECASE
).fullmatch
_is_hexadecimal = re.compile(r"[-+]?0x[0-9a-f]{1,200}", re.IGNORECASE).fullmatch


def caution(message: str) -> None:
    """A warning of R's that only matters to a script's handler. Elsewhere the NA in the result says it."""
    if HANDLING_WARNINGS.get():
        warn(message)


def _number_in(label: str) -> float:
    if _is_decimal(label := label.strip()):
        return float(label)
    return float.fromhex(label) if _is_hexadecimal(label) else NAN if label == "NaN" else np.nan


def as_numeric(x: Any) -> Array:
    """Text is read as numbers, and a factor gives its codes."""
    if isinstance(x, Factor) and x.text:
        found = np.array([*map(_number_in, x.levels), np.nan])[x.codes]
        if HANDLING_WARNINGS.get() and (np.isnan(found) & (x.codes >= 0)).any():
            caution("NAs introduced by coercion")
        return found
    if isinstance(x, Factor):
        return np.where(x.codes < 0, np.nan, x.codes + 1.0)
    return coerce(x, "double").values if isinstance(x, List | None) else vector(x).values


def without_levels(x: Any) -> Any:
    """A factor as its codes. Anything else is returned as it is."""
    return Integer(as_numeric(x), x.attributes) if is_factor(x) else x


def as_character(x: Any) -> Factor:
    if isinstance(x, Factor):
        return x.bare() if x.text else coded_text(x.codes, x.levels)
    if isinstance(x, Language):
        node = x.node
        parts = node.split() if isinstance(node, Chain) else node.children
        return text([getattr(node, "name", None) or operator_of(node) or node.text, *(part.text for part in parts)])
    if isinstance(x, List):
        return text(_entry_text(item) for item in x.values)
    if x is None:
        return text([])
    if isinstance(x := vector(x), Logical | Dates) or (isinstance(x, Integer) and (np.abs(x.values) > 2**53).any()):
        return as_character(as_factor(x))
    codes, distinct = (np.zeros(1, np.intp), x.values) if x.size == 1 else pd.factorize(x.values)
    checked_length(len(distinct), MAX_ONE_BY_ONE)
    spell = "{:.0f}".format if isinstance(x, Integer) else deparse_number
    labels = [spell(value + 0.0) if value == value else None for value in distinct.tolist()]
    if (nan := is_nan(x.values)).any():
        codes, labels = np.where(nan, len(labels), codes), [*labels, "NaN"]
    return coded_text(codes, labels)


def _entry_text(x: Any) -> str | None:
    if isinstance(x, ATOMIC) and x.size == 1:
        return as_character(without_levels(x)).labels(None if is_text(x) else "NA")[0]
    return getattr(getattr(x, "node", None), "name", None) or deparse(x)


def strings(x: Any) -> list[str]:
    """Each value as text."""
    return [x] if isinstance(x, str) else as_character(x).labels()


def string(x: Any) -> str:
    if len(found := strings(x)) != 1:
        raise FormulaBenchError("This argument needs a single piece of text.")
    return found[0]


def entries(x: Any) -> Iterator[Any]:
    """The values that a loop over `x` sees, one at a time."""
    if isinstance(x, List | None):
        return iter(() if x is None else x.values)
    if is_text(x):
        return (text([label]) for label in x.labels(None))
    whole = vector(x)
    return (whole.like(cell) for cell in whole.values.reshape(-1, 1))


def coerce(x: Any, kind: str) -> Vector:
    """The values in one of `TYPES`, without attributes."""
    if kind == "character":
        return as_character(x)
    if kind == "list":
        if not isinstance(x, Vector | None):
            return list_of([x])
        checked_length(0 if x is None else x.size, MAX_ENTRIES)
        return x.bare() if isinstance(x, List) else list_of(entries(x))
    if x is None:
        return NUMBER_TYPES[kind](np.zeros(0))
    if isinstance(x, List):
        if not all(isinstance(item, ATOMIC) and item.size == 1 for item in x.values):
            raise FormulaBenchError(f"The entries of {describe(x)} are not single values. Use unlist().")
        return NUMBER_TYPES[kind](np.array([coerce(item, kind).values[0] for item in x.values], float))
    if kind == "logical" and isinstance(x, Factor):
        return Logical(np.array([*(TRUTH.get(level, np.nan) for level in x.levels), np.nan])[x.codes])
    values = as_numeric(x)
    if kind == "double" or x.type in ("logical", kind):
        return NUMBER_TYPES[kind](values)
    if kind == "logical":
        return Logical(np.where(np.isnan(values), np.nan, values != 0))
    return Integer(np.where(np.isfinite(values), np.trunc(values), np.nan))


def common_type(vectors: Sequence[Any]) -> str:
    return TYPES[max((TYPES.index(x.type) if isinstance(x, Vector) else 4 for x in vectors), default=0)]


def shared_levels(factors: Sequence[Factor]) -> tuple[list[Array], tuple[str, ...]]:
    """The codes of each in the levels of all, of which the first's come first."""
    first, *others = factors
    if sum(len(x.levels) for x in others) <= 4:  # a few searches are quicker than a dict of many levels
        levels = first.levels
        levels += tuple(dict.fromkeys(level for x in others for level in x.levels if level not in levels))
        find: Any = levels.index
    else:
        levels = tuple(dict.fromkeys(itertools.chain.from_iterable(x.levels for x in factors)))
        find = {level: code for code, level in enumerate(levels)}.get
    kind = np.min_scalar_type(-len(levels) - 1)
    recoded = [np.array([*map(find, x.levels), -1], kind)[x.codes] for x in others]
    return [first.codes.astype(kind, copy=False), *recoded], levels


def unified(vectors: Sequence[Any]) -> tuple[list[Array], Vector]:
    """The values of each in their highest type, and a vector whose `like` wraps such values."""
    if vectors and all(map(is_factor, vectors)):
        codes, levels = shared_levels(vectors)
        same = all(x.levels == levels for x in vectors)
        return codes, Factor(codes[0], levels, same and all(x.ordered for x in vectors))
    kind = common_type(vectors)
    if kind == "character":
        codes, levels = shared_levels([as_character(without_levels(x)) for x in vectors])
        (model := Factor(codes[0], levels, text=True)).unsorted = True
        return codes, model
    if kind == "list":
        return [coerce(x, kind).values for x in vectors], list_of([])
    dates = vectors and isinstance(vectors[0], Dates)
    return list(map(as_numeric, vectors)), (Dates if dates else NUMBER_TYPES[kind])(np.zeros(0))


def concatenate(parts: Sequence[Any]) -> Any:
    """One vector without names, or NULL."""
    if not (parts := [x for x in parts if x is not None]):
        return None
    checked_length(sum(map(size_of, parts)))
    arrays, model = unified(parts)
    return model.like(np.concatenate(arrays))


def size_of(x: Any) -> int:
    """R's `length`."""
    return x.size if isinstance(x, Vector) else int(x is not None)


def _leaves(x: Any) -> list[Any]:
    return [leaf for item in x.values for leaf in _leaves(item)] if isinstance(x, List) else [x]


def _names_under(name: str | None, x: Any, recursive: bool) -> list[str]:
    """The names that `c(name = x)` gives."""
    if recursive and isinstance(x, List):
        own = [each for key, item in x.items() for each in _names_under(key, item, True)]
    else:
        own = x.names.labels(None) if isinstance(x, Vector) and x.names is not None else [""] * size_of(x)
    if not name:
        return own
    several = (own.count("") if recursive and isinstance(x, List) else len(own)) > 1
    return [f"{name}.{each or 'NA'}" if each != "" else name + str(i) * several for i, each in enumerate(own, 1)]


def _has_names(x: Any, recursive: bool) -> bool:
    if not isinstance(x, Vector):
        return False
    return x.names is not None or (recursive and isinstance(x, List) and any(_has_names(v, True) for v in x.values))


def combine(dots: Arguments, recursive: bool = False, use_names: bool = True) -> Any:
    """R's `c`."""
    parts = [leaf for _, x in dots for leaf in _leaves(x)] if recursive else [x for _, x in dots]
    joined = concatenate(parts)
    if not size_of(joined) or not use_names or not any(name or _has_names(x, recursive) for name, x in dots):
        return joined
    return joined.named(each for name, x in dots for each in _names_under(name, x, recursive))


def _aligned(x: Vector) -> Factor:
    """Numbers as text of one format and width, as R makes them beside columns of text."""
    shown = format_cells(x, Style())
    width = max(map(len, shown), default=0)
    return text(None if gap else cell.rjust(width) for cell, gap in zip(shown, gaps(x), strict=True))


def as_matrix(x: Any) -> Vector:
    if not is_frame(x):
        x = as_character(x).named(x.names) if is_factor(x) else vector(x)
        return x if len(x.dim) == 2 else x.bare().shaped((x.size, 1), [x.names, None])
    pairs = flat_columns(x)
    columns = [column for _, column in pairs]
    if any(isinstance(column, Factor | Dates) for column in columns):
        columns = [_aligned(each) if type(each) in (Integer, Double) else as_character(each) for each in columns]
    rows = None if is_automatic(own := x.attributes["row.names"]) and not own.picked else row_names(x)
    joined = concatenate(columns) or Logical(np.zeros(0))
    return joined.shaped((length(x), len(pairs)), [rows, [name for name, _ in pairs]])


def numeric_matrix(x: Any) -> Array:
    return cells(x := as_matrix(x)).reshape(x.dim, order="F")


def sort_keys(x: Any) -> Array:
    """Numbers that have the order and the ties of the values, with NaN for NA."""
    if isinstance(x, List):
        raise FormulaBenchError(f"The entries of {describe(x)} have no order. Use unlist(), or pick a column.")
    return np.where(gaps(x), np.nan, as_factor(x).codes) if isinstance(x, Factor) else as_numeric(x)


def identity_codes(x: Any) -> Array:
    """Integers that are equal where the elements are, or the rows of a data frame. NA equals NA."""
    if is_frame(x):
        rows = np.zeros(length(x), np.intp)
        for codes in (identity_codes(column).astype(np.intp) + 2 for _, column in flat_columns(x)):
            rows = pd.factorize(rows * (codes.max(initial=0) + 1) + codes)[0]
        return rows
    if isinstance(x, List):
        return text(deparse(item) if isinstance(item, Vector | None) else str(id(item)) for item in x.values).codes
    if isinstance(x := vector(x), Factor):
        return x.codes
    return np.where(is_nan(x.values), -2, pd.factorize(x.values + 0.0)[0])


def match(x: Any, table: Any) -> Array:
    """The first place of each value in the table, from 0, or -1."""
    x, table = (as_character(v) if isinstance(v, Factor | List | None) else vector(v) for v in (x, table))
    if isinstance(x, Factor) or isinstance(table, Factor):
        x, table = as_character(x), as_character(table)
        first = {label: place for place, label in reversed(list(enumerate(table.labels(None))))}
        return np.array([*(first.get(level, -1) for level in x.levels), first.get(None, -1)])[x.codes]
    codes = identity_codes(Double(np.concatenate([table.values, x.values]))) + 2
    places = np.full(codes.max(initial=0) + 1, -1)
    places[codes[: table.size][::-1]] = np.arange(table.size)[::-1]
    return places[codes[table.size :]]
