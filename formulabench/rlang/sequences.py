"""The functions of base R that create or transform a sequence. None is row-wise."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import Functions
from formulabench.rlang.operators import MAX_LENGTH, MAX_LEVELS, checked_length, colon
from formulabench.rlang.values import (
    Array,
    Factor,
    Vector,
    as_factor,
    factor_of,
    labels,
    length,
    number,
    numbers,
    take,
    whole,
)

SEQUENCES = Functions()
add = functools.partial(SEQUENCES.add, rowwise=False)

add("seq_along")(lambda along_with: np.arange(1.0, length(along_with) + 1))
add("seq_len")(lambda length_out: np.arange(1.0, checked_length(number(length_out)) + 1))
add("cumsum")(lambda x: np.cumsum(numbers(x)))
add("which")(lambda x: np.flatnonzero(numbers(x) == 1) + 1.0)
add("which.max")(lambda x: np.nanargmax(numbers(x), keepdims=True) + 1.0)
add("which.min")(lambda x: np.nanargmin(numbers(x), keepdims=True) + 1.0)
add("rev")(lambda x: take(x, np.arange(length(x))[::-1]))
add("head")(lambda x, n=6: take(x, np.arange(length(x))[: int(number(n))]))
add("tail")(lambda x, n=6: take(x, np.arange(length(x))[::-1][: int(number(n))][::-1]))
add("unique")(lambda x: take(x, np.flatnonzero(~pd.Series(as_factor(x).codes).duplicated())))


@add("diff")
def diff(x: Vector, lag: Any = 1) -> Array:
    values, step = numbers(x), whole(lag, 1, length(x))
    return values[step:] - values[:-step]


@add("rank")
def rank(x: Vector) -> Array:
    """As in R, missing values come last, in their order."""
    ranks = pd.Series(numbers(x)).rank().to_numpy()
    missing = np.isnan(ranks)
    return np.where(missing, (~missing).sum() + missing.cumsum(), ranks)


@add("gl")
def gl(n: Any, k: Any, length_: Any = None, labels_: Any = None) -> Factor:
    count, run = whole(n, 1, MAX_LEVELS), whole(k, 1, MAX_LENGTH)
    names = labels(np.arange(1.0, count + 1) if labels_ is None else labels_)
    if len(names) != count:
        raise FormulaBenchError(f"There are {len(names)} labels for {count} levels.")
    size = checked_length(count * run if length_ is None else number(length_))
    return factor_of(np.arange(size) // run % count, names)


@add("seq")
def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None, along_with: Any = None) -> Array:
    if along_with is not None:
        length_out = length(along_with)
    if to is None and by is None and length_out is None:
        return colon(1, from_ if length(from_) == 1 else length(from_))
    start, step = 1.0 if from_ is None else number(from_), 1.0 if by is None else number(by)
    if length_out is not None:
        count = checked_length(np.ceil(number(length_out)))
        if to is None:
            return start + step * np.arange(count)
        return np.linspace(number(to) - step * (count - 1) if from_ is None else start, number(to), count)
    if by is None:
        return colon(start, to)
    if step == 0 or (steps := (number(to) - start) / step) < 0:
        raise FormulaBenchError("In seq(), 'by' must lead from 'from' towards 'to'.")
    return start + step * np.arange(checked_length(steps + 1 + 1e-10))


@add("rep")
def rep(x: Vector, times: Any = 1, length_out: Any = None, each: Any = 1) -> Vector:
    checked_length(length(x) * number(each))
    rows, counts = np.repeat(np.arange(length(x)), checked_length(number(each))), numbers(times)
    if length_out is not None and len(rows):
        return take(x, np.resize(rows, checked_length(number(length_out))))
    if len(counts) not in (1, len(rows)) or not (counts >= 0).all():
        raise FormulaBenchError("In rep(), 'times' must be one count, or one for each value.")
    checked_length(counts.sum() * (len(rows) if len(counts) == 1 else 1))
    repeats = counts.astype(np.intp)
    return take(x, np.tile(rows, repeats[0]) if len(counts) == 1 else np.repeat(rows, repeats))
