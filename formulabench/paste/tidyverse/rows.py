"""The verbs that pick and order rows."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.random_numbers import sample
from formulabench.paste.tidyverse.masks import Groups, computed
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.tidyverse.selection import selected
from formulabench.paste.tidyverse.tibbles import (
    columns_of,
    first_rows,
    frame,
    group_codes,
    group_names,
    ranks,
    rebuilt,
    sliced,
)
from formulabench.rlang.base.sorting import ordering
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import concatenate
from formulabench.rlang.environments import Promise, Promises
from formulabench.rlang.indexing import places
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, describe, length, missing, vector
from formulabench.rlang.vectors import Array, Double, List, Logical, is_frame

bind = binder("dplyr")


@bind("filter", ".data ~... ~.by ?.preserve")
def filter_(_data: Any, dots: Promises, _by: Promise | None = None) -> List:
    if not is_frame(_data):
        advice = "That of stats is not supported: for a moving average, use rowMeans(embed(x, k))."
        raise Refusal(f"filter() is dplyr's, and needs a data frame, not {describe(_data)}. {advice}")
    groups = Groups(_data, _by)
    keep = np.ones(groups.count, bool)
    for name, condition in dots:
        if name:
            raise FormulaBenchError(f"filter() takes conditions. Did you mean {name} == {condition.node}?")
        if not isinstance(found := groups.whole(condition.label, groups.each(condition)), Logical):
            raise FormulaBenchError(f"filter() takes conditions, but {condition.node} is not TRUE or FALSE.")
        keep &= found.values == 1
    return sliced(_data, np.flatnonzero(keep))


@bind("drop_na", "data ~...")
def drop_na(data: Any, dots: Promises) -> List:
    columns = selected(columns_of(frame(data)), dots) or columns_of(data)
    return sliced(data, np.flatnonzero(~functools.reduce(np.logical_or, map(missing, columns.values()))))


def _order(keys: Iterable[Any]) -> Array:
    return ordering([Double(ranks(x)) for x in keys])


bind("desc", "x")(lambda x: -ranks(x))


@bind("arrange", ".data ~... .by_group")
def arrange(_data: Any, dots: Promises, _by_group: bool = False) -> List:
    columns, names = computed(_data, [(None, x) for _, x in dots])
    names = group_names(_data) * _by_group + names
    return sliced(_data, _order(columns[name] for name in names)) if names else _data


@bind("distinct", ".data ~... .keep_all")
def distinct(_data: Any, dots: Promises, _keep_all: bool = False) -> List:
    columns, names = computed(_data, dots)
    names = [name for name in group_names(_data) if name not in names] + names if dots else list(columns)
    keys = {name: columns[name] for name in names}
    return sliced(rebuilt(_data, columns if _keep_all else keys), first_rows(group_codes(keys.values(), length(_data))))


def _within(data: List, groups: Groups, choose: Callable[[int, int], Any]) -> List:
    """`choose` gets the number of a group and its size, and gives places in it."""
    return sliced(data, np.concatenate([rows[choose(j, len(rows))] for j, rows in enumerate(groups.rows)]))


@bind("slice", ".data ~... ~.by ?.preserve")
def slice_(_data: Any, dots: Promises, _by: Promise | None = None) -> List:
    groups = Groups(_data, _by)
    indices = [groups.each(x) for _, x in dots]

    def choose(group: int, size: int) -> Array:
        if isinstance(index := concatenate([each[group] for each in indices]), Logical):
            raise FormulaBenchError("slice() takes row numbers. For a condition, use filter().")
        found = places(index and Double(cells(index)), size)
        return found[(found >= 0) & (found < size)]

    return _within(_data, groups, choose)


def _how_many(size: int, n: float | None, prop: float | None, replace: bool = False) -> int:
    """A negative number says how many to leave out."""
    wanted = prop * size if prop is not None else 1 if n is None else n
    wanted = max(0, size + math.ceil(max(wanted, -size))) if wanted < 0 else wanted
    return int(wanted if replace else min(wanted, size))


def _end(last: bool, _data: Any, n: float | None = None, prop: float | None = None, by: Any = None) -> List:
    def choose(_: int, size: int) -> slice:
        count = _how_many(size, n, prop)
        return slice(size - count, size) if last else slice(count)

    return _within(_data, Groups(_data, by), choose)


def _extremes(
    sign: int,
    _data: Any,
    order_by: Promise,
    n: float | None = None,
    prop: float | None = None,
    by: Promise | None = None,
    with_ties: bool = True,
    na_rm: bool = False,
) -> List:
    groups = Groups(_data, by)
    values = groups.each(order_by)

    def choose(group: int, size: int) -> Array:
        keys = sign * ranks(values[group])
        order, count = np.argsort(keys, kind="stable"), _how_many(size, n, prop)
        if with_ties and count:
            count = int(np.searchsorted(keys[order], keys[order[count - 1]], "right"))
        return order[: min(count, (~np.isnan(keys)).sum()) if na_rm else count]

    return _within(_data, groups, choose)


for _name, _last in {"slice_head": False, "slice_tail": True}.items():
    bind(_name, ".data n prop ~by")(functools.partial(_end, _last))
for _name, _sign in {"slice_min": 1, "slice_max": -1}.items():
    bind(_name, ".data ~order_by n prop ~by with_ties na_rm")(functools.partial(_extremes, _sign))


def _sample(data: Any, by: Any, count: Callable[[int], int], weight: Any, replace: bool) -> List:
    groups = Groups(data, by)
    weights = groups.each(weight) if weight else [None] * len(groups.rows)

    def choose(group: int, size: int) -> Array:
        if not size:
            return np.arange(0)
        return (
            cells(sample(vector(size), count(size), replace, weights[group] and cells(weights[group]))).astype(int) - 1
        )

    return _within(data, groups, choose)


@bind("slice_sample", ".data n prop ~by ~weight_by replace", draws=True)
def slice_sample(
    _data: Any,
    n: float | None = None,
    prop: float | None = None,
    by: Promise | None = None,
    weight_by: Promise | None = None,
    replace: bool = False,
) -> List:
    return _sample(_data, by, lambda size: _how_many(size, n, prop, replace), weight_by, replace)


@bind("sample_n", "tbl size replace ~weight", draws=True)
def sample_n(tbl: Any, size: int, replace: bool = False, weight: Any = None) -> List:
    return _sample(tbl, None, lambda _: size, weight, replace)


@bind("sample_frac", "tbl size replace ~weight", draws=True)
def sample_frac(tbl: Any, size: float = 1, replace: bool = False, weight: Any = None) -> List:
    return _sample(tbl, None, lambda count: round(count * size), weight, replace)


define(
    "dplyr",
    """
    top_n <- function(x, n, wt = !!as.name(names(x)[ncol(x)]))
        filter(x, min_rank(if (!!(n > 0)) desc({{ wt }}) else {{ wt }}) <= !!abs(n))
    """,
)
