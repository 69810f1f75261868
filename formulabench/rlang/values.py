"""A vector as a column: its rows, numbers and labels, and its conversion from and to NumPy and pandas."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.collation import collation_key
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Literal
from formulabench.rlang.vectors import (
    ATOMIC as ATOMIC,
    Array as Array,
    Dates as Dates,
    Double as Double,
    Factor as Factor,
    Integer as Integer,
    List,
    Logical as Logical,
    Vector as Vector,
    coded_text,
    is_frame,
    is_matrix as is_matrix,
    level_label as level_label,
    matrix as matrix,
)

NUMBERS = (Logical, Integer, Double)  # each can hold the values of those before it
_DAY = pd.Timedelta(days=1).as_unit("s")


def describe(x: Any) -> str:
    """What a value is, in words for an error."""
    if not isinstance(x, Vector):
        return "NULL" if x is None else getattr(type(x), "in_words", "a model or a result")
    if isinstance(x, List):
        return "a data frame" if is_frame(x) else "a list"
    if isinstance(x, Factor):
        return "text" if x.text else "a factor"
    return "a matrix" if is_matrix(x) else "a vector"


def vector(x: Any) -> Vector:
    """The value if it is a vector or a list. Python's numbers and arrays count too, since defaults use them."""
    if isinstance(x, Vector) or isinstance(x := from_python(x), Vector):
        return x
    is_list_in_r = x is not None and not hasattr(type(x), "in_words")  # as a model is
    raise (Refusal if is_list_in_r else FormulaBenchError)(f"A vector is needed here, not {describe(x)}.")


def length(x: Any) -> int:
    """The number of rows, as in R's NROW. R's `length` is a vector's `size`."""
    if type(x) is Double and not x.attributes:
        return len(x.values)
    if x is None:
        return 0
    if not (x := vector(x)).attributes:
        return x.size
    return x.attributes["row.names"].size if is_frame(x) else (x.dim or (x.size,))[0]


def columns_of(x: Any) -> tuple[Array, ...]:
    return x.columns if is_matrix(x) and not isinstance(x, Factor | List) else (numbers(x),)


def take(x: Any, rows: Any) -> Any:
    """Some rows of a vector or a matrix, with their names."""
    if not (x := vector(x)).attributes:
        return x.at(rows)
    if not is_matrix(x):
        return x.at(rows).named(x.names and x.names.at(rows))
    part, (row_names, column_names) = x.array.T[:, rows], x.dimnames
    return x.like(part.ravel()).shaped(part.shape[::-1], [row_names and row_names.at(rows), column_names])


def check_recycling(size: int, count: int) -> None:
    if size != count and (size == 0 or count % size):
        raise Refusal(f"Lengths differ: {size:,} values cannot be matched with {count:,}.")


def recycle(x: Any, count: int) -> Any:
    """Repeated to this many rows."""
    if (size := length(x)) == count:
        return x
    check_recycling(size, count)
    return take(x, np.arange(count) % max(size, 1))


def recycled(*arrays: Array) -> list[Array]:
    """To the longest, whether or not the lengths divide. If any is empty, all are."""
    count = max(map(len, arrays)) * all(map(len, arrays))
    return [np.resize(x, count) for x in arrays]


def gaps(x: Vector) -> Array:
    """True for each element that is NA."""
    if isinstance(x, List):
        return np.array([isinstance(item, ATOMIC) and item.size == 1 and gaps(item)[0] for item in x.values], bool)
    return x.codes < 0 if isinstance(x, Factor) else np.isnan(x.values)


def missing(x: Any) -> Array:
    """True for each row that has an NA."""
    found = gaps(x := vector(x))
    return np.logical_or.reduce(found.reshape(x.dim[::-1])) if is_matrix(x) else found


def cells(x: Any) -> Array:
    """All the values of a vector or a matrix, as numbers."""
    if isinstance(x, NUMBERS):
        return x.values
    if isinstance(x, np.ndarray):
        return x
    if isinstance(x, int | float | tuple):
        return np.array(x, float, ndmin=1)
    if isinstance(x, Factor):
        example = f" (such as {x.levels[-1]!r})" if x.levels else ""
        raise FormulaBenchError(f"This needs numeric values, but got {describe(x)}{example}. as.numeric() converts.")
    raise FormulaBenchError(f"This needs a numeric vector, but got {describe(x)}.")


def numbers(x: Any) -> Array:
    """One number for each row."""
    values = cells(x)
    if is_matrix(x) and x.dim[1] != 1:
        raise FormulaBenchError("This needs a numeric vector, but got a matrix.")
    return values


def truth_values(x: Any) -> Array:
    """Coerce to logical values, stored as 0, 1 or NaN."""
    return x.values if isinstance(x, Logical) else np.sign(np.abs(cells(x)))


def number(x: Any) -> float:
    if len(values := cells(x)) != 1 or (value := float(values[0])) != value:
        raise FormulaBenchError("This argument needs a single number.")
    return value


def whole(x: Any, low: int, high: int) -> int:
    if not low <= (value := number(x)) <= high:
        raise FormulaBenchError(f"This argument must be from {low:,} to {high:,}, but it is {value:g}.")
    return int(value)


def flag(x: Any) -> bool:
    return bool(number(x))


def labels(x: Any) -> list[str]:
    """Each value as the name of its level."""
    return (x if isinstance(x, Factor) else as_factor(x)).labels()


def _sorted_codes(x: Array) -> tuple[Array, Array]:
    """With the distinct values. Marking whole numbers in a narrow range takes a third of the time of hashing them."""
    many = x.ndim == 1 and x.dtype == float and len(x) > 1000
    narrow = many and abs(low := x.min()) < 1e15 and (span := x.max() - low) < len(x)
    if not (narrow and ((whole := x.astype(np.intp)) == x).all()):
        return pd.factorize(x, sort=True)
    whole -= int(low)
    seen = np.zeros(int(span) + 1, bool)
    seen[whole] = True
    return (seen.cumsum(dtype=np.int32) - 1).take(whole), np.flatnonzero(seen) + low


def as_factor(x: Any) -> Factor:
    """Distinct values as levels, sorted as R sorts them."""
    match x:
        case Factor():
            return as_text(x) if x.unsorted else x
        case Logical():
            return Factor(np.where(np.isnan(x.values), -1, x.values).astype(np.int8), ("FALSE", "TRUE"))
    codes, distinct = _sorted_codes(cells(x))
    if isinstance(x, Dates):
        known = (days := _timestamps(distinct)).notna()
        codes = np.append(np.where(known, known.cumsum() - 1, -1), -1)[codes]
        return factor_of(codes, [level_label(day) for day in days[known]])
    if np.abs(distinct[np.isfinite(distinct)]).max(initial=0) > 2**53:
        raise FormulaBenchError("Numbers past 2^53 may not be told apart as levels. Make the column text first.")
    if (np.abs(distinct) < 1e5).all() and not (distinct % 1).any():  # from 1e+05 on, R may write an exponent
        return factor_of(codes, list(map(str, distinct.astype(int).tolist())))
    return factor_of(codes, [level_label(value) for value in distinct])


def factor_of(codes: Array, names: Sequence[str], ordered: bool = False) -> Factor:
    """A factor from codes into names that may repeat."""
    factor = Factor(codes.astype(np.min_scalar_type(-len(names) - 1), copy=False), tuple(names), ordered)
    return factor.relevel(tuple(dict.fromkeys(names)))


def with_missing_level(x: Factor) -> Factor:
    """NA as one more level, the last."""
    return factor_of(np.where(x.codes < 0, len(x.levels), x.codes.astype(np.intp)), [*x.levels, "NA"], x.ordered)


def as_text(x: Factor) -> Factor:
    """Text with sorted levels."""
    return Factor(x.codes, x.levels, text=True, attributes=x.attributes).relevel(sorted(x.levels, key=collation_key))


def from_python(x: Any) -> Any:
    """A Python scalar, sequence, array or column as an R vector without names. Anything else is returned as it is."""
    if isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype.kind in _KINDS:
        return _KINDS[x.dtype.kind](np.asarray(x, float))
    if isinstance(x, bool | np.bool_):
        return Logical(np.array([float(x)]))
    if isinstance(x, int | float | np.number):
        return (Integer if isinstance(x, int | np.integer) else Double)(np.array([float(x)]))
    if isinstance(x, str):
        return Factor(np.zeros(1, np.int8), (x,), text=True)
    if isinstance(x, tuple) and all(isinstance(item, float) for item in x):
        return Double(np.array(x, float))
    if isinstance(x, np.ndarray) and x.ndim == 2:
        return matrix(numbers(from_python(column)) for column in x.T)
    if isinstance(x, pd.Series | list | tuple | range | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        found = from_column(x if isinstance(x, pd.Series) else pd.Series(x))
        return as_factor(found) if isinstance(found, Factor) else found
    if isinstance(x, set | frozenset):
        return from_python(sorted(x, key=str))
    return x


def matrix_of(frame: pd.DataFrame) -> Double:
    if not frame.shape[1]:
        raise FormulaBenchError("The table has no columns.")
    return matrix((numbers(from_column(column)) for _, column in frame.items()), tuple(map(str, frame.columns)))


_KINDS: dict[str, type[Vector]] = {
    **dict.fromkeys(["b", "boolean"], Logical),
    **dict.fromkeys(["i", "u", "integer"], Integer),
    **dict.fromkeys(["f", "floating", "mixed-integer-float", "decimal", "empty"], Double),
}


def from_column(column: pd.Series) -> Vector:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        x = factor_of(column.array.codes, [level_label(level) for level in dtype.categories.tolist()], dtype.ordered)
        own = column.attrs.get("contrasts", {}).get(column.name)
        x.contrast = own["contrast"] if own and tuple(own["levels"]) == x.levels else None
        return x
    if isinstance(dtype, pd.PeriodDtype):
        return from_column(column.dt.start_time)
    kind = pd.api.types.infer_dtype(column, skipna=True) if dtype.kind == "O" else dtype.kind
    if kind in _KINDS:
        plain = isinstance(dtype, np.dtype) and dtype.kind != "O"
        return _KINDS[kind](np.asarray(column.values, float) if plain else column.to_numpy(float, na_value=np.nan))
    if kind in ("M", "date", "datetime", "datetime64"):
        stamps = column.astype("datetime64[us, UTC]") if dtype.kind == "O" else pd.to_datetime(column, utc=True)
        return Dates(_days(pd.DatetimeIndex(stamps) - pd.Timestamp(0, tz="UTC").as_unit("s")))
    if kind in ("m", "timedelta"):
        return Double(_days(pd.TimedeltaIndex(column)))
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise FormulaBenchError("Each cell must hold one number, date or piece of text.") from None
    if kind == "c":
        raise FormulaBenchError("Complex numbers cannot be modelled. Use their real and imaginary parts.")
    return coded_text(codes, [level_label(value) for value in distinct.tolist()])


def _days(spans: pd.TimedeltaIndex) -> Array:
    """The same to the last bit in any resolution, although a count of nanoseconds has too many digits for a float."""
    coarse = spans.as_unit("us")
    return (coarse / _DAY + (spans - coarse) / _DAY).to_numpy(float, copy=True)


def _timestamps(days: Array) -> pd.DatetimeIndex:
    if (np.abs(days) > 1e8).any():  # past the reach of microseconds. As in R, a year that is no integer is NA
        return pd.DatetimeIndex(
            np.where(np.abs(days) < 7.8e11, np.round(days * 86_400), np.nan).astype("datetime64[s]")
        )
    return pd.DatetimeIndex(np.round(days * 86_400_000).astype("datetime64[ms]")).as_unit("us")


def to_python(x: Any) -> Any:
    """An R vector as an array that pandas takes for a column."""
    match x:
        case Vector(dim=(_, count)) if count != 1:
            return np.asarray(to_python(x.bare())).reshape(x.dim, order="F")
        case Logical():
            is_missing = np.isnan(x.values)
            return pd.arrays.BooleanArray(x.values == 1, is_missing) if is_missing.any() else x.values == 1
        case Dates():
            return _timestamps(x.values).array
        case Factor():
            column = pd.Categorical.from_codes(x.codes, pd.Index(x.levels, dtype="str"), x.ordered)
            return pd.Series(column).astype(column.categories.dtype).array if x.text else column
        case Vector():
            return x.values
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
