"""Whole values between Python and a script, with their names: Series, DataFrames, dicts and arrays."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.classes import Builtin
from formulabench.rlang.coercion import as_matrix
from formulabench.rlang.environments import Closure, Environment, Language
from formulabench.rlang.formatting import deparse
from formulabench.rlang.frames import data_frame, flat_columns
from formulabench.rlang.values import describe, from_column, from_python, to_python, with_contrasts
from formulabench.rlang.vectors import (
    Double,
    Factor,
    Integer,
    Labels,
    List,
    Vector,
    index_of,
    is_frame,
    is_text,
    list_of,
    text,
)

_SMALL = 100_000  # cells, below which one copy is quicker than pandas' work on each column


@functools.singledispatch
def to_r(x: Any) -> Any:
    """A Python value as a script holds it. What has no R form is returned as it is, and is opaque."""
    return from_python(x)


@to_r.register(list)
@to_r.register(tuple)
def _sequence(x: Any) -> Any:
    if hasattr(x, "_fields"):  # a record
        return x
    if x and all(isinstance(item, str) for item in x):
        return text(x)
    return from_python(x) if all(map(np.isscalar, x)) else list_of(map(to_r, x))


@to_r.register(dict)
def _dict(x: dict[Any, Any]) -> List:
    return list_of(map(to_r, x.values()), map(str, x) if x else None)


@to_r.register(np.ndarray)
def _array(x: Any) -> Vector:
    return from_python(x.ravel()) if x.ndim < 2 else from_python(x.ravel("F")).shaped(x.shape)


@to_r.register(pd.Series)
def _series(x: pd.Series) -> Vector:
    found = _column(x)
    return found.like(found.values, {"names": Labels(x.index)})


@to_r.register(pd.DataFrame)
def from_frame(x: pd.DataFrame) -> List:
    frame = data_frame(((str(name), _column(column)) for name, column in x.items()), Labels(x.index))
    frame.origin = x
    return frame


def _column(x: pd.Series) -> Vector:
    try:
        return from_column(x)
    except FormulaBenchError:  # the other columns are still of use
        return list_of(x)


def from_matrix(x: Any) -> Any:
    """As `to_r`, but a DataFrame becomes a matrix."""
    if not isinstance(x, pd.DataFrame):
        return to_r(x)
    numeric = (held := x.to_numpy()).dtype.kind in "fiu"
    cells = Double(np.asarray(held, float).ravel("F")) if numeric else as_matrix(from_frame(x)).bare()
    return cells.shaped(x.shape, [Labels(x.index), map(str, x.columns.tolist())])


def to_index(names: Factor | None, count: int = 0, title: str | None = None) -> pd.Index:
    if isinstance(names, Labels):
        return names.index
    return pd.RangeIndex(count) if names is None else pd.Index(names.labels(), name=title or None)


def to_frame(x: Any) -> pd.DataFrame:
    """A data frame, a matrix or a list of columns as a DataFrame, which must not be changed."""
    if isinstance(x, Vector) and isinstance(x.origin, pd.DataFrame):
        return x.origin
    if isinstance(x, Vector) and len(x.dim) == 2:
        axes = map(to_index, x.dimnames, x.dim, x.titles or ["", ""])
        return pd.DataFrame(np.asarray(to_python(x.bare())).reshape(x.dim, order="F"), *axes)
    if not isinstance(x, List) or not all(isinstance(column, Vector) for column in x.values):
        raise FormulaBenchError(f"A data frame is needed here, not {describe(x)}.")
    whole = x if is_frame(x) else data_frame(x.items())
    pairs = flat_columns(whole)
    rows, names = to_index(whole.attributes["row.names"]), index_of([name for name, _ in pairs])
    if 0 < len(rows) * len(pairs) < _SMALL and all(type(column) is Double for _, column in pairs):
        frame = pd.DataFrame(np.array([column.values for _, column in pairs]).T, rows, names, copy=False)
    else:
        frame = pd.DataFrame({place: _cells(column) for place, (_, column) in enumerate(pairs)}, rows, copy=False)
        frame.columns = names
    whole.origin = with_contrasts(frame, pairs)
    return whole.origin


def _cells(x: Vector) -> Any:
    if isinstance(x, List):
        return np.fromiter(map(to_user, x.values), object)
    exact = isinstance(x, Integer) and np.abs(x.values).max(initial=0) < 2**63  # which NA is not
    return x.values.astype(np.int64) if exact else to_python(x)


def to_user(x: Any, whole: bool = False) -> Any:
    """A script's value for Python. A single value is a scalar; with `whole`, whole numbers are integers."""
    if not isinstance(x, Vector):
        return deparse(x) if isinstance(x, Language | Builtin | Closure | Environment) else x
    if x.origin is not None and type(x.origin) is not pd.DataFrame:
        return x.origin
    if is_frame(x) or (len(x.dim) == 2 and "dimnames" in x.attributes):
        return to_frame(x).copy()
    if isinstance(x, List):
        keyed: dict[Any, Any] = {}
        for place, (name, item) in enumerate(x.items()):
            keyed[name if name and name not in keyed else place] = to_user(item, whole)
        return list(keyed.values()) if x.names is None else keyed
    out = to_python(x.bare()).copy()
    if len(x.dim) > 1:
        return np.asarray(out).reshape(x.dim, order="F")
    if x.names is not None:
        return pd.Series(out, to_index(x.names, title=(x.titles or [""])[0]))
    if whole and type(x) in (Double, Integer) and (np.abs(out) < 2**53).all() and (out == np.trunc(out)).all():
        out = out.astype(np.int64)
    return out.tolist()[0] if len(out) == 1 else out.tolist() if is_text(x) else out
