"""R's vectors, and their conversion from and to Python values.

Numbers are a plain float array with NaN for NA, so small integers never overflow. A scalar is a vector of length one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from formulabench.errors import FormulaBenchError
from formulabench.rlang.collation import collation_key
from formulabench.rlang.tree import Literal, deparse_number

Array = NDArray[Any]
_DAY = pd.Timedelta(days=1).as_unit("s")


@dataclass(frozen=True, eq=False)
class Logical:
    values: Array  # 0, 1 or NaN


@dataclass(frozen=True, eq=False)
class Dates:
    values: Array  # days since 1970


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor or, where `text` is set, a character vector: both are codes into distinct labels, with -1 for NA."""

    codes: Array
    levels: tuple[str, ...]
    ordered: bool = False
    text: bool = False
    contrast: Any = None  # its own, from an R file: a name, or a list of [name, column]

    def relevel(self, levels: Sequence[str]) -> "Factor":
        """The same labels coded by other levels. A label that is not among them becomes NA."""
        if tuple(levels) == self.levels:
            return self
        lookup = {level: code for code, level in enumerate(levels)}
        recode = np.array([*(lookup.get(level, -1) for level in self.levels), -1], np.min_scalar_type(-len(levels) - 1))
        return replace(self, codes=recode[self.codes], levels=tuple(levels), contrast=None)

    def used(self, rows: Array | None = None) -> tuple[str, ...]:
        """The levels that occur, among `rows` if given."""
        codes = self.codes if rows is None else self.codes[rows]
        seen = np.zeros(len(self.levels) + 1, bool)
        for part in (codes[:: max(1, len(codes) // 4096)], codes):  # a sample usually holds them all
            seen[part] = True
            if seen[:-1].all():
                return self.levels
        return tuple(level for level, occurs in zip(self.levels, seen, strict=False) if occurs)


@dataclass(frozen=True, eq=False)
class Matrix:
    columns: tuple[Array, ...]
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, columns: Iterable[Array]) -> "Matrix":
        columns = tuple(columns)
        return cls(columns, tuple(str(i + 1) for i in range(len(columns))))


Vector = Array | Logical | Dates | Factor | Matrix
VECTORS = (np.ndarray, Logical, Dates, Factor, Matrix)


def length(x: Vector | None) -> int:
    """The number of rows."""
    match x:
        case None:
            return 0
        case Factor():
            return len(x.codes)
        case Matrix():
            return len(x.columns[0])
    return len(numbers(x))


def columns_of(x: Vector) -> tuple[Array, ...]:
    return x.columns if isinstance(x, Matrix) else (numbers(x),)


def take(x: Vector, rows: Array) -> Vector:
    match x:
        case Factor():
            return replace(x, codes=x.codes[rows])
        case Matrix():
            return replace(x, columns=tuple(column[rows] for column in x.columns))
        case Logical() | Dates():
            return replace(x, values=x.values[rows])
    return x[rows]


def recycle(x: Vector, count: int) -> Vector:
    if (size := length(x)) == count:
        return x
    if size == 0 or count % size:
        raise FormulaBenchError(f"Lengths differ: {size:,} values cannot be matched with {count:,}.")
    return take(x, np.arange(count) % size)


def missing(x: Vector) -> Array:
    match x:
        case Factor():
            return x.codes < 0
        case Matrix():
            return np.logical_or.reduce([np.isnan(column) for column in x.columns])
    return np.isnan(numbers(x))


def numbers(x: Any) -> Array:
    """Coerce a vector to a numeric array. Python numbers are accepted too, since argument defaults use them."""
    match x:
        case np.ndarray():
            return x
        case Logical() | Dates():
            return x.values
        case Matrix(columns=(only,)):
            return only
        case int() | float() | tuple():
            return np.array(x, float, ndmin=1)
        case Factor():
            kind = "text" if x.text else "a factor"
            example = f" (such as {x.levels[-1]!r})" if x.levels else ""
            raise FormulaBenchError(f"This needs numeric values, but got {kind}{example}. as.numeric() converts.")
    found = {
        "NoneType": "NULL",
        "Matrix": "a matrix",
        "DataArgument": "one value for each row, where constants are needed",
    }
    raise FormulaBenchError(f"This needs a numeric vector, but got {found.get(type(x).__name__, type(x).__name__)}.")


def truth_values(x: Any) -> Array:
    """Coerce to logical values, stored as 0, 1 or NaN."""
    return np.sign(np.abs(numbers(x)))


def number(x: Any) -> float:
    if len(values := numbers(x)) != 1 or np.isnan(values[0]):
        raise FormulaBenchError("This argument needs a single number.")
    return float(values[0])


def whole(x: Any, low: int, high: int) -> int:
    if not low <= (value := number(x)) <= high:
        raise FormulaBenchError(f"This argument must be from {low:,} to {high:,}, but it is {value:g}.")
    return int(value)


def flag(x: Any) -> bool:
    return bool(number(x))


def labels(x: Any) -> list[str]:
    """Each value as text."""
    factor = as_factor(x)
    return [factor.levels[code] if code >= 0 else "NA" for code in factor.codes]


def as_factor(x: Any) -> Factor:
    """Distinct values as levels, sorted as R sorts them."""
    match x:
        case Factor():
            return x
        case Logical():
            return Factor(np.where(np.isnan(x.values), -1, x.values).astype(np.int8), ("FALSE", "TRUE"))
    codes, distinct = pd.factorize(numbers(x), sort=True)
    if isinstance(x, Dates):
        return factor_of(codes, [level_label(day) for day in _timestamps(distinct)])
    if np.abs(distinct[np.isfinite(distinct)]).max(initial=0) > 2**53:
        raise FormulaBenchError("Numbers past 2^53 may not be told apart as levels. Make the column text first.")
    return factor_of(codes, [level_label(value) for value in distinct])


def factor_of(codes: Array, names: Sequence[str], ordered: bool = False) -> Factor:
    """A factor from codes into names that may repeat."""
    factor = Factor(codes.astype(np.min_scalar_type(-len(names) - 1), copy=False), tuple(names), ordered)
    return factor.relevel(tuple(dict.fromkeys(names)))


def with_missing_level(x: Factor) -> Factor:
    """NA as one more level, the last."""
    return factor_of(np.where(x.codes < 0, len(x.levels), x.codes.astype(np.intp)), [*x.levels, "NA"], x.ordered)


def as_text(x: Factor) -> Factor:
    return Factor(x.codes, x.levels, text=True).relevel(sorted(x.levels, key=collation_key))


def level_label(value: object) -> str:
    match value:
        case bool() | np.bool_():
            return str(value).upper()
        case float() | np.floating() | int() | np.integer():  # 100000 and 1e5 must name one level
            long_code = 1e15 <= abs(float(value)) < 2**64  # an identifier, in which every digit matters
            return str(int(value)) if long_code else deparse_number(float(value))
        case pd.Timestamp():
            return str(value).removesuffix(" 00:00:00")
    return str(value)


def from_python(x: Any) -> Any:
    """A Python scalar, sequence, array or column as an R vector. Anything else is returned as it is."""
    if isinstance(x, bool | np.bool_):
        return Logical(np.array([float(x)]))
    if isinstance(x, int | float | np.number):
        return np.array([float(x)])
    if isinstance(x, str):
        return Factor(np.zeros(1, np.int8), (x,), text=True)
    if isinstance(x, np.ndarray) and x.ndim == 2:
        return Matrix.numbered(numbers(from_python(column)) for column in x.T)
    if isinstance(x, pd.Series):
        return _from_column(x)
    if isinstance(x, list | tuple | range | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return _from_column(pd.Series(x))
    if isinstance(x, set | frozenset):
        return from_python(sorted(x, key=str))
    return x


def matrix_of(frame: pd.DataFrame) -> Matrix:
    return Matrix(tuple(numbers(_from_column(column)) for _, column in frame.items()), tuple(map(str, frame.columns)))


def _from_column(column: pd.Series) -> Vector:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        x = factor_of(column.array.codes, [level_label(level) for level in dtype.categories.tolist()], dtype.ordered)
        own = column.attrs.get("contrasts", {}).get(column.name)
        return replace(x, contrast=own["contrast"]) if own and tuple(own["levels"]) == x.levels else x
    if isinstance(dtype, pd.PeriodDtype):
        return _from_column(column.dt.start_time)
    kind = pd.api.types.infer_dtype(column, skipna=True) if dtype.kind == "O" else dtype.kind
    if kind in ("f", "i", "u", "b") and isinstance(dtype, np.dtype):
        values = np.asarray(column.array, float)
        return Logical(values) if kind == "b" else values
    if kind in ("f", "i", "u", "b", "boolean", "floating", "integer", "mixed-integer-float", "decimal", "empty"):
        values = column.to_numpy(float, na_value=np.nan)
        return Logical(values) if kind in ("b", "boolean") else values
    if kind in ("M", "date", "datetime", "datetime64"):
        stamps = column.astype("datetime64[us, UTC]") if dtype.kind == "O" else pd.to_datetime(column, utc=True)
        return Dates(_days(pd.DatetimeIndex(stamps) - pd.Timestamp(0, tz="UTC").as_unit("s")))
    if kind in ("m", "timedelta"):
        return _days(pd.TimedeltaIndex(column))
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise FormulaBenchError("Each cell must hold one number, date or piece of text.") from None
    if kind == "c":
        raise FormulaBenchError("Complex numbers cannot be modelled. Use their real and imaginary parts.")
    return as_text(factor_of(codes, [level_label(value) for value in distinct.tolist()]))


def _days(spans: pd.TimedeltaIndex) -> Array:
    """The same to the last bit in any resolution, although a count of nanoseconds has too many digits for a float."""
    coarse = spans.as_unit("us")
    return (coarse / _DAY + (spans - coarse) / _DAY).to_numpy(float, copy=True)


def _timestamps(days: Array) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(days * 86_400_000).astype("datetime64[ms]")).as_unit("us")


def to_python(x: Any) -> Any:
    """An R vector as an array that pandas takes for a column."""
    match x:
        case Logical():
            is_missing = np.isnan(x.values)
            return pd.arrays.BooleanArray(x.values == 1, is_missing) if is_missing.any() else x.values == 1
        case Dates():
            return _timestamps(x.values).array
        case Factor():
            column = pd.Categorical.from_codes(x.codes, pd.Index(x.levels, dtype="str"), x.ordered)
            return pd.Series(column).astype(column.categories.dtype).array if x.text else column
        case Matrix():
            return x.columns[0] if len(x.columns) == 1 else np.column_stack(x.columns)
    return x


def with_contrasts(frame: pd.DataFrame, columns: Iterable[tuple[Any, Any]]) -> pd.DataFrame:
    """Note in a new frame's `attrs` the contrasts of the vectors that were put in it, which a column cannot hold."""
    noted = dict(frame.attrs.get("contrasts", {}))
    for name, x in columns:
        noted.pop(name, None)
        if isinstance(x, Factor) and x.contrast and not x.text:
            noted[name] = {"levels": list(x.levels), "contrast": x.contrast}
    if noted or "contrasts" in frame.attrs:
        frame.attrs = {**frame.attrs, "contrasts": noted}
    return frame


def to_series(x: Any, index: Any = None) -> pd.Series:
    """A vector as a Series, with its contrast if it has one."""
    return with_contrasts(pd.Series(to_python(x), index), [(None, x)])


def to_literal(x: Any) -> Literal:
    """A short vector as a node."""
    if isinstance(x, Factor):
        return Literal(tuple(labels(x)))
    convert = bool if isinstance(x, Logical) and not missing(x).any() else float
    return Literal(tuple(map(convert, numbers(x))))
