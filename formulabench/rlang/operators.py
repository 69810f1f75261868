"""R's operators, with its recycling rule and its three-valued logic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import BASE
from formulabench.rlang.coercion import as_character, as_matrix, caution, concatenate, match, shared_levels
from formulabench.rlang.collation import collation_key
from formulabench.rlang.dates import parse_dates
from formulabench.rlang.environments import MISSING, Language
from formulabench.rlang.limits import MAX_LEVELS, Refusal, checked_length
from formulabench.rlang.values import (
    as_factor,
    cells,
    check_recycling,
    factor_of,
    from_python,
    length,
    number,
    numbers,
    recycle,
    truth_values,
    vector,
)
from formulabench.rlang.vectors import (
    NAN,
    NO_ATTRIBUTES,
    Array,
    Attributes,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    Vector,
    is_factor,
    is_frame,
    is_nan,
    is_text,
    list_of,
)

SHAPE = ("names", "dim", "dimnames")
MAX_INTEGER = 2**31 - 1
bind = BASE.binder("Operators")


def stretched(arrays: Sequence[Array]) -> Sequence[Array]:
    """Recycled to one length. Single values are left for NumPy to broadcast."""
    sizes = [len(x) for x in arrays]
    if not (count := max(sizes) if all(sizes) else 0):
        return [x[:0] for x in arrays]
    for size in sizes:
        check_recycling(size, count)
    return [x if size in (1, count) else np.tile(x, count // size) for x, size in zip(arrays, sizes, strict=True)]


def shared_attributes(operands: Sequence[Any], size: int, only: Sequence[str] | None = None) -> Attributes:
    """What a result takes from the operands that are as long as it is. The first of them comes first."""
    found = NO_ATTRIBUTES
    for x in operands if size or only else operands[:1]:
        if isinstance(x, Vector) and x.attributes and x.size == size:
            if x.dim and found.get("dim", x.dim) != x.dim:
                raise FormulaBenchError("The matrices differ in shape: they are non-conformable.")
            found = {name: value for name, value in x.attributes.items() if not only or name in only} | found
        elif isinstance(x, Vector) and x.dim and 1 < x.size < size:
            raise FormulaBenchError("The matrix has fewer values than the other operand: they are non-conformable.")
    return {name: value for name, value in found.items() if name != "names"} if "dim" in found else found


def by_column(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Apply a function to the columns of data frames. Logical results make a matrix, as in R."""
    frame, *others = filter(is_frame, operands)
    if any((x.size, length(x)) != (frame.size, length(frame)) for x in others):
        raise FormulaBenchError("The data frames differ in shape.")
    columns = [function(*(column_share(x, j, length(frame)) for x in operands)) for j in range(frame.size)]
    out = List(list_of(columns).values, frame.attributes)
    return as_matrix(out) if columns and all(isinstance(column, Logical) for column in columns) else out


def column_share(x: Any, place: int, rows: int) -> Any:
    """The part of a value that falls to one column of a table, which R fills column by column."""
    if isinstance(x, List):
        return x.values[place % x.size]
    return x.at((place * rows + np.arange(rows)) % x.size) if (x := vector(x)).size > 1 else x.bare()


def _has_nan(x: Array) -> bool:
    return len(x) > 0 and (low := x[0] if len(x) == 1 else x[x.argmin()]) != low


def _marked(result: Array, arrays: Sequence[Array]) -> Array:
    """Tell a NaN that this result has made from an NA that it has passed on."""
    if _has_nan(result):
        was_na = functools.reduce(np.logical_or, (np.isnan(x) & ~is_nan(x) for x in arrays))
        return np.where(np.isnan(result), np.where(was_na, np.nan, NAN), result)
    return result


def elementwise(function: Callable[..., Array], *operands: Any, kind: type[Vector] = Double) -> Any:
    """Apply a NumPy function. The result keeps the shape and the names of the operands."""
    if any(map(is_frame, operands)):
        return by_column(functools.partial(elementwise, function, kind=kind), operands)
    arrays = stretched([np.zeros(0) if x is None else cells(x) for x in operands])
    result = np.asarray(function(*arrays), float)
    if kind is Double and (marked := _marked(result, arrays)) is not result:
        if len(arrays) == 1 and (is_nan(marked) & ~np.isnan(arrays[0])).any():
            caution("NaNs produced")
        result = marked
    return kind(result, shared_attributes(operands, len(result), SHAPE if kind is Logical else None))


def whole_if(x: Any, *operands: Any) -> Any:
    """As integers, if the operands are. Where R would overflow to NA, the result stays a double."""
    if type(x) is not Double or not all(isinstance(each, Integer | Logical) for each in operands):
        return x
    if x.values.min(initial=0) >= -MAX_INTEGER and x.values.max(initial=0) <= MAX_INTEGER:
        return Integer(x.values, x.attributes)
    finite = np.where(np.isfinite(x.values), x.values, np.nan)
    return x if (np.abs(finite) > MAX_INTEGER).any() else Integer(finite, x.attributes)


def _power(x: Array, y: Array) -> Array:
    return x ** (y[0] if len(y) == 1 else y)  # NumPy has fast loops for a scalar power


def _arithmetic(function: Callable[..., Array], closed: bool, unary: Any = None) -> Callable[..., Any]:
    """`closed` is true if integers give integers."""

    def run(e1: Any, e2: Any = MISSING) -> Any:
        if e2 is MISSING:
            return whole_if(elementwise(unary or function, e1), e1)
        plain = type(e1) is Double or type(e2) is Double or not closed
        if plain and _broadcast(e1, e2) and not _has_nan(value := function(e1.values, e2.values)):
            return Double(value)
        result = elementwise(function, e1, e2)
        return whole_if(result, e1, e2) if closed else result

    return run


def _broadcast(x: Any, y: Any) -> bool:
    """True for plain numbers that NumPy matches up as R does."""
    return _is_plain(x) and _is_plain(y) and (len(x.values) == len(y.values) or 1 in (len(x.values), len(y.values)))


def _is_plain(x: Any) -> bool:
    return type(x) in (Double, Integer) and not x.attributes


def _comparison(test: np.ufunc) -> Callable[[Any, Any], Any]:
    def run(e1: Any, e2: Any) -> Any:
        if _broadcast(e1, e2) and not _has_nan(e1.values) and not _has_nan(e2.values):
            return Logical(test(e1.values, e2.values).astype(float))
        if is_frame(e1) or is_frame(e2):
            return by_column(run, [e1, e2])
        a, b = stretched(_ranks(_comparable(e1), _comparable(e2), test not in (np.equal, np.not_equal)))
        result = np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))
        return Logical(result, shared_attributes([e1, e2], len(result), SHAPE))

    return run


def _comparable(x: Any) -> Any:
    if isinstance(x, List) and all(isinstance(item, Vector) and item.size == 1 for item in x.values):
        x = concatenate(list(x.values))
    return Logical(np.zeros(0)) if x is None else from_python(x.node.text) if isinstance(x, Language) else x


def _ranks(x: Any, y: Any, in_order: bool) -> list[Array]:
    """Convert two vectors to numbers that have the same order and ties."""
    if not isinstance(x, Factor) and not isinstance(y, Factor):
        return [cells(x), cells(y)]
    if isinstance(x, Dates) or isinstance(y, Dates):
        return [as_date(x).values, as_date(y).values]
    labelled = as_factor if is_factor(x) or is_factor(y) else as_character
    factors = [v if isinstance(v, Factor) else labelled(v) for v in (x, y)]
    codes, levels = shared_levels(factors)
    if in_order and (ordered := next((f for f in factors if f.ordered), None)):
        codes = [f.relevel(ordered.levels).codes for f in factors]
    elif in_order and is_text(x) and is_text(y):
        codes = [f.relevel(sorted(levels, key=collation_key)).codes for f in factors]
    elif in_order:
        raise Refusal("Only numbers, dates, text and ordered factors have an order, each among its kind.")
    return [np.where(each < 0, np.nan, each) for each in codes]


def as_date(x: Any) -> Dates:
    if not isinstance(x, Factor):
        return Dates(numbers(x))
    stamps = parse_dates(pd.Series(x.levels, dtype=object))
    if stamps.isna().any():
        raise FormulaBenchError(f"{x.levels[stamps.isna().argmax()]!r} is not a date. Write it as 2024-12-31.")
    return Dates(np.append(numbers(from_python(stamps)), np.nan)[x.codes])


def _logic(decisive: bool) -> Callable[[Any, Any], Any]:
    """`&` is decided by one FALSE, and `|` by one TRUE, even if the other operand is NA."""

    def decide(x: Array, y: Array) -> Array:
        a, b = truth_values(x), truth_values(y)
        return np.where((a == decisive) | (b == decisive), float(decisive), a * b)

    return lambda e1, e2: elementwise(decide, e1, e2, kind=Logical)


@bind("%in%")
def is_in(x: Any, table: Any) -> Logical:
    if isinstance(x, Double | Integer) and isinstance(table, Double | Integer) and not np.isnan(table.values).any():
        return Logical(np.isin(x.values, table.values).astype(float))
    return Logical((match(x, table) >= 0).astype(float))


def colon(first: Any, last: Any) -> Vector:
    start, distance = number(first), number(last) - number(first)
    values = start + np.sign(distance) * np.arange(checked_length(abs(distance) + 1 + 1e-10), dtype=float)
    return (Integer if start.is_integer() and abs(start) + abs(distance) <= MAX_INTEGER else Double)(values)


def cross_factors(slow: Factor, fast: Factor, separator: str = ":") -> Factor:
    """A factor with a level for each pair of levels."""
    if (count := len(slow.levels) * len(fast.levels)) > MAX_LEVELS:
        raise FormulaBenchError(f"This would make {count:,} levels, and the limit is {MAX_LEVELS:,}.")
    longest_label = sum(max(map(len, names), default=0) for names in (slow.levels, fast.levels, [separator]))
    if count * longest_label > 200 * MAX_LEVELS:
        raise FormulaBenchError(f"The names of these {count:,} levels would be too long. Use shorter labels.")
    a, b = (recycle(x, max(slow.size, fast.size)).codes for x in (slow, fast))
    codes = np.where((a < 0) | (b < 0), -1, a.astype(np.intp) * len(fast.levels) + b)
    return factor_of(codes, [one + separator + other for one in slow.levels for other in fast.levels])


@bind(":")
def _colon_or_cross(from_: Any, to: Any) -> Vector:
    crossing = isinstance(from_, Factor) and isinstance(to, Factor)
    return cross_factors(as_factor(from_), as_factor(to)) if crossing else colon(from_, to)


bind("+")(_arithmetic(np.add, True, np.positive))
bind("-")(_arithmetic(np.subtract, True, np.negative))
bind("*")(_arithmetic(np.multiply, True))
bind("/")(_arithmetic(np.divide, False))
bind("^")(_arithmetic(_power, False))
bind("%%")(_arithmetic(np.mod, True))
bind("%/%")(_arithmetic(lambda x, y: np.where(np.isinf(x), x / y, np.floor_divide(x, y)), True))
bind("==")(_comparison(np.equal))
bind("!=")(_comparison(np.not_equal))
bind("<")(_comparison(np.less))
bind(">")(_comparison(np.greater))
bind("<=")(_comparison(np.less_equal))
bind(">=")(_comparison(np.greater_equal))
bind("& &&")(_logic(False))  # a script has its own && and ||, for single values
bind("| ||")(_logic(True))
bind("!")(lambda x: elementwise(lambda v: 1 - truth_values(v), x, kind=Logical))
bind("(")(lambda x: x)
