"""What a script has besides the plain vectors of `rlang`.

A named vector is a Series, a data frame a DataFrame, a matrix an `RMatrix`, a list a dict whose unnamed entries are
keyed by their place, and a formula its node.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import LogLik
from formulabench.rlang import values
from formulabench.rlang.calls import Function
from formulabench.rlang.functions import BASE
from formulabench.rlang.operators import checked_length
from formulabench.rlang.tree import Node
from formulabench.rlang.values import Dates, Factor, Logical, Matrix, from_python, to_python
from formulabench.tables import Table

VECTORS = (np.ndarray, Logical, Dates, Factor)
UNNAMED = "[]"  # the name of a matrix's axis that has no labels
MAX_COLUMNS = 10_000

Arguments = list[tuple[str | None, Any]]


class RMatrix(pd.DataFrame):  # type: ignore[misc]
    """Unlike a data frame's, its columns keep the row names when they are taken out."""

    @property
    def _constructor(self) -> type["RMatrix"]:
        return RMatrix


class FunctionName(NamedTuple):
    """A function that is named but not called, as in `family = binomial`."""

    name: str


def is_table(x: Any) -> bool:
    return isinstance(x, pd.DataFrame)


def is_matrix(x: Any) -> bool:
    return isinstance(x, RMatrix) or (isinstance(x, Table) and x.layout == "coefficients")


def is_plain(x: Any) -> bool:
    """Is it data, as against a model or a result with fields?"""
    return x is None or isinstance(x, (dict, pd.Series, pd.DataFrame, *VECTORS))


def unnamed(count: int) -> pd.Index:
    return pd.RangeIndex(count, name=UNNAMED)


def plain_frame(x: pd.DataFrame) -> pd.DataFrame:
    """Of no subclass, but with its factors' contrasts."""
    out = pd.DataFrame(x)
    out.attrs = {key: value for key, value in x.attrs.items() if key == "contrasts"}
    return out


def rows_of(x: pd.Series | pd.DataFrame) -> pd.Index:
    """The index, with a table's own numbering as text so that it is not taken for row numbers."""
    return x.index.astype(str) if isinstance(x, Table) else x.index


def labels_of(index: pd.Index) -> list[str]:
    """Row numbers count from 0 in pandas and from 1 in R. The data keeps the first, and a script sees the second."""
    return [str(label) for label in (index + 1 if index.dtype.kind in "iu" and index.name is None else index)]


def names_of(x: Any) -> list[str] | None:
    if isinstance(x, dict):
        return [key if isinstance(key, str) else "" for key in x] if any(isinstance(key, str) for key in x) else None
    index = x.columns.astype(str) if isinstance(x, pd.DataFrame) else x.index if isinstance(x, pd.Series) else None
    return None if index is None or index.name == UNNAMED else labels_of(index)


def size(x: Any) -> int:
    """R's `length`."""
    if isinstance(x, pd.DataFrame):
        return x.size if is_matrix(x) else x.shape[1]
    if isinstance(x, dict | pd.Series):
        return len(x)
    return values.length(x) if is_plain(x) else 1


def _check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise FormulaBenchError(f"A table of {count:,} columns is not possible. The limit is {MAX_COLUMNS:,}.")


def columns_of(frame: pd.DataFrame) -> list[Any]:
    _check_width(frame.shape[1])
    return [from_python(column) for _, column in frame.items()]


def bare(x: Any) -> Any:
    """Without names, as the functions of formulas take it."""
    if isinstance(x, pd.DataFrame):
        return Matrix(tuple(map(values.numbers, columns_of(x))), tuple(names_of(x) or [""] * x.shape[1]))
    return from_python(x) if isinstance(x, pd.Series | float) else x


def vector(x: Any) -> Any:
    """The values as one plain vector, column after column."""
    if isinstance(x, pd.DataFrame) and x.shape[1] == 1:
        return columns_of(x)[0]
    if isinstance(x, pd.DataFrame) and x.shape[1]:
        return from_python(pd.concat([pd.Series(to_python(column)) for column in columns_of(x)]))
    if not isinstance(x := bare(x), VECTORS):
        raise FormulaBenchError(f"A vector is needed here, not {describe(x)}.")
    return x


def describe(x: Any) -> str:
    if isinstance(x, FunctionName):
        return f"the function {x.name}"
    kinds = {type(None): "NULL", dict: "a list", RMatrix: "a matrix", pd.DataFrame: "a data frame", Node: "a formula"}
    kinds |= dict.fromkeys([*VECTORS, pd.Series], "a vector")
    return next((word for kind, word in kinds.items() if isinstance(x, kind)), "a model or a result")


def texts(x: Any) -> list[str]:
    return [] if x is None else values.labels(vector(x))


def as_strings(items: Iterable[str] | None) -> Any:
    return None if items is None else from_python(pd.Series(list(items), dtype="str"))


def named(x: Any, index: Any) -> Any:
    if index is None or getattr(index, "name", None) == UNNAMED:
        return x
    return pd.Series(to_python(x), index)


def assemble(columns: Sequence[Any], index: Any, names: Any, matrix: bool = False) -> pd.DataFrame:
    """Vectors, recycled to the rows of `index`, as a data frame or a matrix."""
    _check_width(len(columns))
    checked_length(len(index) * len(columns))
    cells = {place: to_python(values.recycle(column, len(index))) for place, column in enumerate(columns)}
    frame = (RMatrix if matrix else pd.DataFrame)(cells, index).set_axis(names, axis=1)
    return values.with_contrasts(frame, zip(frame.columns, columns, strict=True))


def share(x: Any, place: int, rows: int) -> Any:
    """The part of a value that falls to one column of a table, which R fills column by column."""
    if isinstance(x, pd.DataFrame):
        return from_python(x.iloc[:, place])
    if isinstance(x, dict):
        return vector(list(x.values())[place % len(x)])
    x = vector(x)
    return values.take(x, (place * rows + np.arange(rows)) % size(x)) if size(x) > 1 else x


def cellwise(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Apply a function of vectors. The result keeps the shape and the names of the first operand that has them."""
    if tables := [x for x in operands if isinstance(x, pd.DataFrame)]:
        if any(x.shape != tables[0].shape for x in tables):
            raise FormulaBenchError("The tables differ in shape.")
        rows, count = tables[0].shape
        columns = [function(*(share(x, place, rows) for x in operands)) for place in range(count)]
        matrix = is_matrix(tables[0]) or all(isinstance(column, Logical) for column in columns)
        index = rows_of(tables[0])
        numbered = matrix and not is_matrix(tables[0]) and index.equals(pd.RangeIndex(rows))
        return assemble(columns, unnamed(rows) if numbered else index, tables[0].columns, matrix)
    result = function(*map(bare, operands))
    like = next((x for x in operands if isinstance(x, pd.Series) and len(x) == size(result)), None)
    return result if like is None else named(result, like.index)


def apply_formula_function(function: Function, arguments: Arguments) -> Any:
    """Call a function that knows nothing of names or tables."""
    keys, operands = [key for key, _ in arguments], [value for _, value in arguments]
    if function.name not in ("scale", "poly"):  # to the others, a table is its cells
        by_cell = function.name in BASE and function.rowwise and not function.name.startswith("as.")
        operands = [vector(x) if isinstance(x, pd.DataFrame) and not by_cell else x for x in operands]
        if by_cell or function.name in ("cumsum", "rank"):
            return cellwise(lambda *parts: function(zip(keys, parts, strict=True)), operands)
    result = function(zip(keys, map(bare, operands), strict=True))
    if not isinstance(result, Matrix):
        return result
    rows = values.length(result)
    index = next((x.index for x in operands if isinstance(x, pd.DataFrame) and len(x) == rows), unnamed(rows))
    return assemble(result.columns, index, result.names if any(result.names) else unnamed(len(result.names)), True)


def to_r(x: Any) -> Any:
    """A result from Python, as a script holds it."""
    if isinstance(x, dict):
        return {key: to_r(item) for key, item in x.items()}
    if isinstance(x, np.ndarray) and x.ndim == 2:
        _check_width(x.shape[1])
        return RMatrix(x, unnamed(len(x)), unnamed(x.shape[1]))
    return x if isinstance(x, pd.Series | LogLik) or hasattr(x, "_fields") else from_python(x)


def to_option(x: Any) -> Any:
    """An argument for one of the package's functions. Names on numbers are dropped, since R goes by position."""
    if isinstance(x, pd.Series) and x.dtype != "category" and pd.api.types.infer_dtype(x) == "string":
        return dict(x)
    return to_user(bare(x) if isinstance(x, pd.Series) else x, whole=True)


def to_user(x: Any, whole: bool = False) -> Any:
    """A script's value for Python. A single value is a scalar; with `whole`, whole numbers are integers."""
    if isinstance(x, dict):
        items = {key: to_user(item, whole) for key, item in x.items()}
        return items if names_of(x) else list(items.values())
    if isinstance(x, RMatrix):
        return x.to_numpy() if x.index.name == x.columns.name == UNNAMED else pd.DataFrame(x)
    if isinstance(x, Node | FunctionName):
        return x.text if isinstance(x, Node) else x.name
    if not isinstance(x, VECTORS):
        return x
    out = to_python(x)
    if whole and isinstance(x, np.ndarray) and (np.abs(x) < 2**53).all() and (x == np.trunc(x)).all():
        out = x.astype(np.int64)
    return out.tolist()[0] if len(out) == 1 else out.tolist() if isinstance(x, Factor) and x.text else out
