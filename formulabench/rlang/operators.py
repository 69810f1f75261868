"""R's operators, with its recycling rule and its three-valued logic."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.collation import collation_key
from formulabench.rlang.dates import parse_dates
from formulabench.rlang.values import (
    Array,
    Dates,
    Factor,
    Logical,
    Matrix,
    Vector,
    as_factor,
    factor_of,
    from_python,
    length,
    missing,
    number,
    numbers,
    recycle,
    take,
    truth_values,
)

MAX_LENGTH = 50_000_000  # of a vector that an R expression creates
MAX_LEVELS = 1_000_000  # of a factor that an R expression creates


def checked_length(count: float) -> int:
    if not 0 <= count <= MAX_LENGTH:
        raise FormulaBenchError(f"A vector of {count:,.0f} values is not possible. The limit is {MAX_LENGTH:,}.")
    return int(count)


def recycle_all(*vectors: Vector) -> list[Vector]:
    """Recycled to one length. Single values are left for NumPy to broadcast."""
    lengths = [length(x) for x in vectors]
    count = max(lengths) if all(lengths) else 0
    return [x if size == 1 else recycle(x, count) for x, size in zip(vectors, lengths, strict=True)]


def elementwise(function: Callable[..., Array], *vectors: Vector) -> Vector:
    """Apply a NumPy function. A matrix keeps its shape."""
    recycled = recycle_all(*vectors)
    if (shape := next((x for x in recycled if isinstance(x, Matrix)), None)) is None:
        return function(*map(numbers, recycled))
    columns = [x.columns if isinstance(x, Matrix) else [numbers(x)] * len(shape.columns) for x in recycled]
    if len(set(map(len, columns))) > 1:
        raise FormulaBenchError("The matrices have different numbers of columns.")
    return Matrix(tuple(map(function, *columns)), shape.names)


def _power(x: Array, y: Array) -> Array:
    return x ** (y[0] if len(y) == 1 else y)  # NumPy has fast loops for a scalar power


def _compare(test: np.ufunc, x: Vector, y: Vector) -> Logical:
    x, y = recycle_all(x, y)
    a, b = _ranks(x, y, test not in (np.equal, np.not_equal))
    return Logical(np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b)))


def _ranks(x: Vector, y: Vector, in_order: bool) -> list[Array]:
    """Convert two vectors to numbers that have the same order and ties."""
    if not isinstance(x, Factor) and not isinstance(y, Factor):
        return [numbers(x), numbers(y)]
    if isinstance(x, Dates) or isinstance(y, Dates):
        return [as_date(x).values, as_date(y).values]
    factors = [as_factor(x), as_factor(y)]
    levels = sorted({*factors[0].levels, *factors[1].levels}, key=collation_key)
    if in_order and (ordered := next((f for f in factors if f.ordered), None)):
        levels = list(ordered.levels)
    elif in_order and not all(isinstance(v, Factor) and v.text for v in (x, y)):
        raise FormulaBenchError("Only numbers, dates, text and ordered factors have an order, each among its kind.")
    return [np.where(codes < 0, np.nan, codes) for codes in (f.relevel(levels).codes for f in factors)]


def as_date(x: Vector) -> Dates:
    if not isinstance(x, Factor):
        return Dates(numbers(x))
    stamps = parse_dates(pd.Series(x.levels, dtype=object))
    if stamps.isna().any():
        raise FormulaBenchError(f"{x.levels[stamps.isna().argmax()]!r} is not a date. Write it as 2024-12-31.")
    return Dates(np.append(numbers(from_python(stamps)), np.nan)[x.codes])


def _logic(decisive: bool, x: Vector, y: Vector) -> Logical:
    """`&` is decided by one FALSE, and `|` by one TRUE, even if the other operand is NA."""
    a, b = map(truth_values, recycle_all(x, y))
    return Logical(np.where((a == decisive) | (b == decisive), float(decisive), a * b))


def _is_in(x: Vector, table: Vector) -> Logical:
    if isinstance(x, Factor) or isinstance(table, Factor):
        factor = as_factor(x)
        wanted = set(as_factor(table).used())
        return Logical(np.array([*(v in wanted for v in factor.levels), missing(table).any()], float)[factor.codes])
    return Logical((np.isin(numbers(x), numbers(table)) | (missing(x) & missing(table).any())).astype(float))


def colon(first: Any, last: Any) -> Array:
    start, distance = number(first), number(last) - number(first)
    return start + np.sign(distance) * np.arange(checked_length(abs(distance) + 1 + 1e-10), dtype=float)


def cross_factors(slow: Factor, fast: Factor, separator: str = ":") -> Factor:
    """A factor with a level for each pair of levels."""
    if (count := len(slow.levels) * len(fast.levels)) > MAX_LEVELS:
        raise FormulaBenchError(f"This would make {count:,} levels, and the limit is {MAX_LEVELS:,}.")
    longest_label = sum(max(map(len, names), default=0) for names in (slow.levels, fast.levels, [separator]))
    if count * longest_label > 200 * MAX_LEVELS:
        raise FormulaBenchError(f"The names of these {count:,} levels would be too long. Use shorter labels.")
    a, b = (as_factor(x).codes for x in recycle_all(slow, fast))
    codes = np.where((a < 0) | (b < 0), -1, a.astype(np.intp) * len(fast.levels) + b)
    return factor_of(codes, [one + separator + other for one in slow.levels for other in fast.levels])


def _colon_or_cross(x: Vector, y: Vector) -> Vector:
    return cross_factors(x, y) if isinstance(x, Factor) and isinstance(y, Factor) else colon(x, y)


def positions(index: Vector, count: int) -> Array:
    """The indices, from 0, that an R index picks: a mask, row numbers from 1, or negative numbers to leave out."""
    if isinstance(index, Logical):
        return np.flatnonzero(numbers(recycle(index, count)) == 1) if count else np.arange(0)
    picks = np.trunc(numbers(index))
    picks = picks[(picks != 0) & ~np.isnan(picks)]
    if (picks > count).any():
        raise FormulaBenchError(f"There is no row {picks.max():,.0f}: there are only {count:,}.")
    if not (picks < 0).any():
        return picks.astype(np.intp) - 1
    if (picks > 0).any():
        raise FormulaBenchError("Row numbers must be all positive (to keep) or all negative (to leave out).")
    return np.delete(np.arange(count), -picks[picks >= -count].astype(np.intp) - 1)


def _index(x: Vector, *indices: Vector | None) -> Vector:
    match x, indices:
        case Matrix(), (rows, columns):
            picks = range(len(x.columns)) if columns is None else positions(columns, len(x.columns))
            if not len(picks):
                raise FormulaBenchError("The index picks no column.")
            x = Matrix(tuple(x.columns[j] for j in picks), tuple(x.names[j] for j in picks))
        case _, (rows,):
            pass
        case _:
            raise FormulaBenchError("A vector takes one index, and a matrix two.")
    return x if rows is None else take(x, positions(rows, length(x)))


_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": _power, "%%": np.mod, "%/%": np.floor_divide
}  # fmt: skip
_TESTS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{symbol: functools.partial(elementwise, function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: functools.partial(_compare, test) for symbol, test in _TESTS.items()},
    **{symbol: functools.partial(_logic, symbol[0] == "|") for symbol in ("&", "&&", "|", "||")},
    "%in%": _is_in,
    ":": _colon_or_cross,
}
SYNTAX: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "+": lambda x: elementwise(np.positive, x),
    "-": lambda x: elementwise(np.negative, x),
    "!": lambda x: Logical(1 - truth_values(x)),
    "[": _index,
}
