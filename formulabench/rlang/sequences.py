"""The functions of base R that create or transform a sequence, for formulas and scripts. None is row-wise."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.calls import BASE
from formulabench.rlang.coercion import as_numeric, identity_codes, size_of, sort_keys, strings
from formulabench.rlang.indexing import pick, pick_named, pick_rows, subset
from formulabench.rlang.limits import MAX_ENTRIES, MAX_LENGTH, MAX_LEVELS, checked_length
from formulabench.rlang.operators import colon, elementwise, whole_if
from formulabench.rlang.values import cells, factor_of, length, number, vector, whole
from formulabench.rlang.vectors import (
    Array,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    Vector,
    is_frame,
    is_matrix,
    with_contrast,
)

bind = BASE.binder("Sequences and sorting", rowwise=False)


def counted(places: Array) -> Integer:
    """Places from 0, as R counts them."""
    return Integer(places + 1.0)


def _places_in(x: Any, places: Array) -> Integer:
    return counted(places).named(x.names and pick(x.names, places))


bind("seq_along")(lambda along_with: counted(np.arange(size_of(along_with))))
bind("seq_len")(lambda length_out: counted(np.arange(checked_length(number(length_out)))))
bind("rev")(lambda x: x and _reversed(x))


def _reversed(x: Vector) -> Any:
    picks = np.arange(x.size)[::-1]
    return (
        x.like(x.values[picks], x.attributes).named(x.names and x.names.at(picks))
        if is_frame(x)
        else pick_named(x, picks)
    )


def _cumulative(function: np.ufunc, closed: bool = True) -> Callable[[Any], Any]:
    def run(x: Any) -> Any:
        found = Double(function.accumulate(np.zeros(0) if x is None else cells(x))).named(x and x.names)
        return whole_if(found, x) if closed else found

    return run


bind("cumsum")(_cumulative(np.add))
bind("cumprod")(_cumulative(np.multiply, closed=False))
bind("cummax")(_cumulative(np.maximum))
bind("cummin")(_cumulative(np.minimum))


@bind("which")
def which(x: Any, arr_ind: bool = False, useNames: bool = True) -> Any:
    if not isinstance(x, Logical):
        raise FormulaBenchError("which() needs a logical vector, such as x > 0.")
    places = np.flatnonzero(x.values == 1)
    if not arr_ind or not x.dim:
        return _places_in(x, places) if useNames else counted(places)
    axes = np.unravel_index(places, x.dim, order="F")
    names = ["row", "col"] if len(axes) == 2 else [f"dim{k + 1}" for k in range(len(axes))]
    rows = x.dimnames[0] and pick(x.dimnames[0], axes[0])
    return counted(np.concatenate(axes)).shaped((len(places), len(axes)), [rows, names])


def _which_extreme(sign: int) -> Callable[[Any], Integer]:
    def run(x: Any) -> Integer:
        keys = sign * as_numeric(x)
        places = np.flatnonzero(keys == np.fmax.reduce(keys, initial=-np.inf))[:1]
        return _places_in(vector(x), places) if len(places) else counted(places)

    return run


bind("which.max")(_which_extreme(1))
bind("which.min")(_which_extreme(-1))


@bind("head")
def head(x: Any, n: float = 6) -> Any:
    return x and pick_rows(vector(x), np.arange(length(x))[: int(np.clip(n, -MAX_LENGTH, 2**53))])


@bind("tail")
def tail(x: Any, n: float = 6) -> Any:
    rows = np.arange(length(x))[::-1][: int(np.clip(n, -MAX_LENGTH, 2**53))][::-1]
    part = x and pick_rows(vector(x), rows)
    if is_matrix(x) and x.dimnames[0] is None:
        labels = [f"[{row + 1},]" for row in rows]
        return part.shaped(part.dim, [[label.rjust(len(labels[-1])) for label in labels], x.dimnames[1]])
    return part


@bind("duplicated")
def duplicated(x: Any, fromLast: bool = False) -> Array:
    if is_matrix(x):
        codes = np.unique(identity_codes(x.bare()).reshape(x.dim, order="F"), axis=0, return_inverse=True)[1].ravel()
    else:
        codes = np.arange(0) if x is None else identity_codes(x)
    return pd.Index(codes).duplicated("last" if fromLast else "first")


@bind("unique")
def unique(x: Any, fromLast: bool = False) -> Any:
    rows = np.flatnonzero(~duplicated(x, fromLast))
    return x and (pick_rows(x, rows) if is_frame(x) or is_matrix(x) else with_contrast(pick(x, rows)))


@bind("diff")
def diff(x: Any, lag: Any = 1, differences: Any = 1) -> Any:
    step = whole(lag, 1, MAX_LENGTH)
    for _ in range(min(whole(differences, 1, MAX_LENGTH), length(x))):
        if not len(rows := np.arange(length(x) - step)):
            return subset(x, [None])
        x = whole_if(elementwise(np.subtract, pick_rows(x, rows + step), pick_rows(x, rows)), x)
    return x


@bind("rank", "x !na.last ties.method")
def rank(x: Any, ties_method: str = "average") -> Any:
    """As in R, missing values come last, in their order."""
    method: Any = one_of("ties.method", ties_method, ["average", "first", "min", "max"])
    ranks = pd.Series(sort_keys(x)).rank(method=method).to_numpy()
    missing = np.isnan(ranks)
    ranks = np.where(missing, (~missing).sum() + missing.cumsum(), ranks)
    return (Double if method == "average" else Integer)(ranks).named(vector(x).names)


@bind("gl")
def gl(n: Any, k: Any, length_: Any = None, labels: list[str] | None = None, ordered: bool = False) -> Factor:
    count, run = whole(n, 1, MAX_LEVELS), whole(k, 1, MAX_LENGTH)
    names = strings(counted(np.arange(count))) if labels is None else labels
    if len(names) != count:
        raise FormulaBenchError(f"There are {len(names)} labels for {count} levels.")
    size = checked_length(count * run if length_ is None else number(length_))
    return factor_of(np.arange(size) // run % count, names, ordered)


@bind("seq seq.int")
def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None, along_with: Any = None) -> Any:
    if along_with is not None:
        length_out = size_of(along_with)
    if to is None and by is None and length_out is None:
        is_end = size_of(from_) == 1 and isinstance(from_, Double | Integer)
        return colon(1, from_) if is_end else counted(np.arange(size_of(from_)))
    start, step = 1.0 if from_ is None else number(from_), 1.0 if by is None else number(by)
    if length_out is not None:
        count = checked_length(np.ceil(number(length_out)))
        if to is None:
            found = start + step * np.arange(count)
        else:
            found = np.linspace(number(to) - step * (count - 1) if from_ is None else start, number(to), count)
        whole_steps = by is None and (found % 1 == 0).all()
    elif by is None:
        return colon(start, to)
    elif (distance := (1.0 if to is None else number(to)) - start) == 0:
        return from_
    elif step == 0 or distance / step < 0:
        raise FormulaBenchError("In seq(), 'by' must lead from 'from' towards 'to'.")
    else:
        found = start + step * np.arange(checked_length(distance / step + 1 + 1e-10))
        found, whole_steps = (np.minimum if step > 0 else np.maximum)(found, 1.0 if to is None else number(to)), False
    if isinstance(from_, Dates):
        return Dates(found)
    return whole_if(Double(found)) if whole_steps else whole_if(Double(found), from_, by)


@bind("rep rep.int")
def rep(x: Any, times: Any = 1, length_out: Any = None, each: Any = 1) -> Any:
    if x is None:
        return None
    limit = MAX_ENTRIES if isinstance(x := vector(x), List) else MAX_LENGTH
    checked_length(x.size * number(each), limit)
    rows, counts = np.repeat(np.arange(x.size), checked_length(number(each))), cells(times)
    if length_out is not None:
        rows = np.resize(rows if len(rows) else -1, checked_length(number(length_out), limit))
    elif len(counts) not in (1, len(rows)) or not (counts >= 0).all():
        raise FormulaBenchError("In rep(), 'times' must be one count, or one for each value.")
    else:
        checked_length(counts.sum() * (len(rows) if len(counts) == 1 else 1), limit)
        rows = np.tile(rows, int(counts[0])) if len(counts) == 1 else np.repeat(rows, counts.astype(np.intp))
    return with_contrast(pick(x, rows)).named(x.names and pick(x.names, rows))


bind("rep_len")(lambda x, length_out: rep(x.bare(), length_out=length_out))
