"""Sorting, matching, sets and groups."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.functionals import collected
from formulabench.rlang.base.types import as_vector
from formulabench.rlang.calls import Callback, binder, method
from formulabench.rlang.coercion import concatenate, identity_codes, match, size_of, sort_keys, without_levels
from formulabench.rlang.environments import Arguments, Environment, Language, Promise
from formulabench.rlang.frames import data_frame
from formulabench.rlang.indexing import field, pick, pick_named, pick_rows
from formulabench.rlang.limits import MAX_ENTRIES, checked_length
from formulabench.rlang.operators import is_in
from formulabench.rlang.replacing import put
from formulabench.rlang.sequences import counted, duplicated, unique
from formulabench.rlang.tree import names_in
from formulabench.rlang.values import as_factor, cells, gaps, length, recycle, vector
from formulabench.rlang.vectors import (
    ATOMIC,
    NA,
    Array,
    Double,
    Factor,
    Integer,
    List,
    Vector,
    is_factor,
    is_frame,
    is_matrix,
    list_of,
    text,
)
from formulabench.rlang.workspace import Workspace

TABLE = {"class": ("table",)}

bind = binder("Sequences and sorting")


def ordering(keys: list[Any], decreasing: Any = False, na_last: Any = True) -> Array:
    """The places, from 0, in a stable order. If `na_last` is NA, those with a missing key are left out."""
    if len({size_of(x) for x in keys}) > 1:
        raise FormulaBenchError("The vectors to order by differ in length.")
    columns, last = [], cells(na_last)[0]
    for x, down in zip(keys, np.resize(cells(decreasing), len(keys)), strict=True):
        values = sort_keys(x) * (-1 if down else 1)
        columns += [np.isnan(values) == (last != 0), np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)]
    order = np.lexsort(columns[::-1]) if keys else np.arange(0)
    return order[~np.logical_or.reduce(columns[::2])[order]] if np.isnan(last) else order


@bind("order", "... na.last decreasing ?method")
def order(dots: Arguments, na_last: Any = True, decreasing: Any = False) -> Integer:
    return counted(ordering([x for _, x in dots], decreasing, na_last))


@bind("sort", "x decreasing na.last ?method")
def sort(x: Any, decreasing: Any = False, na_last: Any = np.nan) -> Any:
    return x and pick_named(x, ordering([x], decreasing, na_last))


bind("is.unsorted")(lambda x: NA if size_of(x) > 1 and gaps(x).any() else bool((np.diff(sort_keys(x)) < 0).any()))
bind("anyDuplicated")(lambda x: int(np.append(np.flatnonzero(duplicated(x)), -1)[0] + 1))


@bind("match")
def match_(x: Any, table: Any, nomatch: Any = np.nan) -> Integer:
    places = match(x, table)
    return Integer(np.where(places < 0, cells(nomatch)[0], places + 1.0))


def _among(x: Any, y: Any, wanted: bool) -> Any:
    x = x if is_factor(x) and is_factor(y) else as_vector(x)
    return x and unique(pick(x, np.flatnonzero(is_in(x, y).values == wanted)))


def _union(x: Any, y: Any) -> Any:
    return unique(concatenate([x, y] if is_factor(x) and is_factor(y) else [as_vector(x), as_vector(y)]))


bind("union")(_union)
bind("intersect")(
    lambda x, y: (
        y and x and concatenate([found := _among(x, y, True), pick(found if is_factor(y) else y, np.arange(0))])
    )
)
bind("setdiff")(lambda x, y: _among(x, y, False))
bind("setequal")(lambda x, y: bool(is_in(x, y).values.all() and is_in(y, x).values.all()))
bind("is.element")(lambda el, table: is_in(el, table))


@bind("tabulate")
def tabulate(bin: Any, nbins: float | None = None) -> Array:
    codes = np.nan_to_num(sort_keys(bin) + is_factor(bin))
    count = checked_length(nbins if nbins is not None else len(bin.levels) if is_factor(bin) else codes.max(initial=1))
    return np.bincount(codes[(codes >= 1) & (codes < count + 1)].astype(np.intp) - 1, minlength=count)


@bind("rle")
def rle(x: Any) -> List:
    codes = identity_codes(x)
    ends = np.flatnonzero(np.append((codes[1:] != codes[:-1]) | gaps(x)[1:], [True][: x.size]))
    lengths = Integer(np.diff(ends, prepend=-1).astype(float))
    return list_of([lengths, pick_named(x, ends)], ["lengths", "values"]).having({"class": ("rle",)})


@bind("sequence")
def sequence(nvec: Array) -> Integer:
    counts = nvec.astype(np.intp)
    return counted(np.arange(checked_length(nvec.sum())) - np.repeat(counts.cumsum() - counts, counts))


def as_groups(x: Any) -> Factor:
    """A factor keeps its empty levels, and anything else has those that occur."""
    if is_factor(x):
        return x
    factor = as_factor(vector(x).bare())
    return Factor(factor.codes, factor.levels).relevel(factor.used())


def by_appearance(x: Factor, ordered: bool = False) -> Factor:
    """A factor with the levels that occur, in the order in which they first do."""
    return Factor(x.codes, x.levels, ordered).relevel([x.levels[code] for code in pd.unique(x.codes[x.codes >= 0])])


def cell_codes(factors: list[Factor]) -> tuple[Array, list[int]]:
    """The cell of each row in the table of these factors, or -1, and the table's shape."""
    if len({factor.size for factor in factors}) != 1:
        raise FormulaBenchError("The factors must all have the same length.")
    shape, codes = [len(factor.levels) for factor in factors], np.array([factor.codes for factor in factors], np.intp)
    checked_length(math.prod(shape))
    return np.where((codes < 0).any(axis=0), -1, np.cumprod([1, *shape[:-1]]) @ codes), shape


def tabulated(variables: Sequence[tuple[str, Any]], weights: Array | None = None) -> Vector:
    """The count of each cell of these named factors, or the sum of the weights there."""
    codes, shape = cell_codes(factors := [as_groups(x) for _, x in variables])
    totals = np.bincount(codes[codes >= 0], None if weights is None else weights[codes >= 0], math.prod(shape))
    table = (Integer if weights is None else Double)(totals.astype(float))
    return table.shaped(shape, [x.levels for x in factors], [name for name, _ in variables]).having(TABLE)


def members(codes: Array, count: int) -> list[Array]:
    """The places of the rows in each of `count` groups."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(checked_length(count, MAX_ENTRIES))))[1:]


def _factors(by: Any) -> list[Factor]:
    return [as_groups(x) for x in (by.values if isinstance(by, List) else [by])]


bind = binder("The apply family")


@bind("split")
def split(x: Any, f: Any, drop: bool = False, sep: str = ".") -> List:
    if isinstance(f, Language):
        f = list_of(field(x, name) for name in names_in(f.node))
    count = length(x) if is_frame(x) else size_of(x)
    factors = [recycle(factor.bare(), count) for factor in _factors(f)]
    codes, shape = cell_codes(factors)
    groups = members(codes, math.prod(shape))
    names = [sep.join(each[::-1]) for each in itertools.product(*(factor.levels for factor in factors[::-1]))]
    kept = [(name, rows) for name, rows in zip(names, groups, strict=True) if len(rows) or not drop]
    take = pick_rows if is_frame(x) else pick_named
    return collected((take(x, rows) for _, rows in kept), text(name for name, _ in kept))


@bind("tapply", "X INDEX FUN ~... simplify")
def tapply(X: Any, INDEX: Any, FUN: Callback, dots: Arguments, simplify: bool = True) -> Any:
    codes, shape = cell_codes(factors := _factors(INDEX))
    take, count = (pick_rows, length(X)) if is_frame(X) else (pick_named, size_of(X))
    if len(codes) != count:
        raise FormulaBenchError("In tapply(), the values and the factors must have the same length.")
    groups = members(codes, math.prod(shape))
    results = collected(FUN(take(X, rows), dots=dots) if len(rows) else None for rows in groups)
    filled = [x for x, rows in zip(results.values, groups, strict=True) if len(rows)]
    if simplify and filled and all(isinstance(x, ATOMIC) and x.size == 1 for x in filled):
        present = np.array([len(rows) > 0 for rows in groups])
        results = pick(concatenate(list(map(without_levels, filled))), np.where(present, present.cumsum() - 1, -1))
    titles = INDEX.names.labels() if isinstance(INDEX, List) and INDEX.names else None
    return results.shaped(shape, [factor.levels for factor in factors], titles)


@bind("by", "data ~INDICES FUN ~... simplify")
def by(data: Any, INDICES: Promise, FUN: Callback, dots: Arguments, simplify: bool = True) -> Any:
    groups = INDICES.force()
    groups = (
        groups if isinstance(groups, List) else list_of([groups], ["INDICES" if is_matrix(data) else INDICES.label])
    )
    rows = data_frame([("", data)]) if is_matrix(data) else data
    return tapply(rows, groups, FUN, dots, simplify).having({"class": ("by",)})


@method("print", "by", "x ?...", silent=True)
def _print_by(session: Workspace, env: Environment, x: Any) -> Any:
    levels = [axis.labels() for axis in x.dimnames]
    for place, cell in enumerate(itertools.product(*levels[::-1])):
        if place:
            print("-" * int(0.75 * session.style.columns))
        for title, level in zip(x.titles or [""] * len(cell), cell[::-1], strict=True):
            print(f"{title}: {level}")
        session.show(x.values[place] if isinstance(x, List) else x.at([place]), env)
    return x


@bind("ave", "x ... FUN")
def ave(session: Workspace, env: Environment, x: Any, dots: Arguments, FUN: Callback | None = None) -> Any:
    summarise = FUN or Callback(session.functions["mean"], session, env)
    codes, shape = cell_codes([as_groups(each) for _, each in dots]) if dots else (np.zeros(size_of(x), np.intp), [1])
    if len(codes) != size_of(x):
        raise FormulaBenchError("In ave(), the values and the factors must have the same length.")
    groups = [rows for rows in members(codes, math.prod(shape)) if len(rows)]
    results = [recycle(vector(summarise(pick_named(x, rows))).bare(), len(rows)) for rows in groups]
    return put(x, [counted(np.concatenate(groups))], concatenate(results)) if groups else x
