"""dplyr's functions of vectors: choosing values, shifting them and ranking them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.masks import current
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.tidyverse.tibbles import combined, common_size, group_codes, ranks, sized
from formulabench.rlang.base.series import lagged
from formulabench.rlang.base.sorting import by_appearance
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_numeric, match
from formulabench.rlang.environments import Arguments, Environment, Language
from formulabench.rlang.indexing import pick, pick_rows
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Call, Chain
from formulabench.rlang.values import describe, gaps, length, missing, vector, whole
from formulabench.rlang.vectors import (
    NA,
    Array,
    Factor,
    Integer,
    List,
    Logical,
    is_factor,
    is_frame,
    is_text,
    text,
    with_contrast,
)

bind = binder("dplyr")


def chosen(conditions: Sequence[Array], values: Sequence[Any], otherwise: Any, count: int) -> Any:
    """For each row, the value of the first condition that holds."""
    values = [NA if x is None else vector(x).bare() for x in (*values, otherwise)]
    for x in values:
        sized(x, 1 if x.size == 1 else count, "Each value")
    which = np.select([np.broadcast_to(each, count) for each in conditions], range(len(conditions)), len(conditions))
    sizes = np.array([x.size for x in values])
    return pick(
        with_contrast(combined(values)), (sizes.cumsum() - sizes)[which] + np.arange(count) * (sizes[which] > 1)
    )


def _condition(x: Any) -> Array:
    if not isinstance(x, Logical):
        raise FormulaBenchError(f"A condition must be TRUE or FALSE, not {describe(x)} of another type.")
    return x.values


@bind("if_else")
def if_else(condition: Any, true: Any, false: Any, missing: Any = None) -> Any:
    test = _condition(condition)
    return chosen([test == 1, test == 0], [true, false], missing, len(test))


def _sides(session: Session, dots: Arguments) -> list[list[Any]]:
    """The values of the left sides of formulas, and those of the right."""
    cases = [x for _, x in dots if x is not None]
    if not cases or not all(isinstance(x, Language) and x.env and isinstance(x.node, Chain) for x in cases):
        raise FormulaBenchError('Each case must be a formula with two sides, as in x > 0 ~ "positive".')
    return [[session.evaluate(x.node.split()[side], x.env) for x in cases] for side in (0, 1)]


@bind("case_when", "... .default")
def case_when(session: Session, dots: Arguments, _default: Any = None) -> Any:
    tests, values = _sides(session, dots)
    count = common_size([*tests, *(x for x in values if x is not None)])
    return chosen([_condition(sized(x, count, "Each condition")) == 1 for x in tests], values, _default, count)


@bind("case_match", ".x ... .default")
def case_match(session: Session, _x: Any, dots: Arguments, _default: Any = None) -> Any:
    olds, values = _sides(session, dots)
    return chosen([match(_x, old) >= 0 for old in olds], values, _default, _x.size)


@bind("coalesce")
def coalesce(*values: Any) -> Any:
    return chosen([~gaps(x) for x in values], values, None, common_size(values))


@bind("recode", ".x ... .default .missing")
def recode(_x: Any, dots: Arguments, _default: Any = None, _missing: Any = None) -> Any:
    if any(not name and (isinstance(_x, Factor) or (is_text(x) and "=" in x.labels()[0])) for name, x in dots):
        raise Refusal("recode() is dplyr's, and takes pairs such as old = \"new\". car's is not supported.")
    x = text(_x.levels) if is_factor(_x) else _x
    old, new = text(name or str(j) for j, (name, _) in enumerate(dots, 1)), [value for _, value in dots]
    found = match(x, old) if is_text(x) else match(x, vector(as_numeric(old)))
    rest = _default or (x if is_text(x) == is_text(new[0]) else None)
    out = chosen([gaps(x), *(found == j for j in range(old.size))], [_missing, *new], rest, x.size)
    if not is_factor(_x):
        return out
    out = with_contrast(by_appearance(out, _x.ordered), _x.contrast) if is_text(out) else out
    return pick(out, _x.codes.astype(np.intp))


def _shifted(
    sign: int, session: Session, call: Call | None, x: Any, n: Any = 1, default: Any = None, order_by: Any = None
) -> Any:
    package = getattr(call, "package", "")
    if sign > 0 and package != "dplyr::" and (package or "dplyr" not in session.packages):
        return lagged(x, whole(n, -(2**31), 2**31))
    count = length(x)
    order = np.arange(count) if order_by is None else np.argsort(ranks(order_by), kind="stable")
    source = np.argsort(order) - sign * whole(n, 0, 2**31)
    inside = (source >= 0) & (source < count)
    out = pick_rows(x.bare(), np.where(inside, order[source.clip(0, max(count - 1, 0))], -1))
    return out if default is None else chosen([inside], [out], default, count)


bind("lag", "x n default order_by")(functools.partial(_shifted, 1))
bind("lead", "x n default order_by")(functools.partial(_shifted, -1))


@bind("nth", "x n order_by default na_rm")
def nth(x: Any, n: int, order_by: Any = None, default: Any = None, na_rm: bool = False) -> Any:
    order = np.arange(length(x)) if order_by is None else np.argsort(ranks(order_by), kind="stable")
    order = order[~missing(x)[order]] if na_rm else order
    if not 0 < abs(n) <= len(order):
        return default or pick_rows(x if is_frame(x) else x.bare(), np.array([-1]))
    found = pick_rows(x if is_frame(x) else x.bare(), order[[n - (n > 0)]])
    return found.values[0] if isinstance(x, List) and not is_frame(x) else found


bind("first", "x order_by default na_rm")(functools.partial(nth, n=1))
bind("last", "x order_by default na_rm")(functools.partial(nth, n=-1))


def _rank(ties: str, env: Environment, x: Any = None) -> Integer:
    if x is None:
        return Integer(np.arange(len(current(env).places)) + 1.0)
    return Integer(pd.Series(ranks(x)).rank(method=ties).to_numpy(float))


for _name, _ties in {"row_number": "first", "min_rank": "min", "dense_rank": "dense"}.items():
    bind(_name, "x")(functools.partial(_rank, _ties))


@bind("ntile", "x n")
def ntile(env: Environment, n: int, x: Any = None) -> Integer:
    """The larger bins come first."""
    place = _rank("first", env, x).values
    size, larger = divmod(int((~np.isnan(place)).sum()), n)
    boundary = larger * (size + 1)
    return Integer(np.ceil(np.where(place <= boundary, place / (size + 1), larger + (place - boundary) / max(size, 1))))


@bind("n_distinct", "... na.rm")
def n_distinct(dots: Arguments, na_rm: bool = False) -> int:
    columns = [column for _, x in dots for column in (x.values if is_frame(x) else [x])]
    codes = group_codes(columns, length(columns[0]))
    return len(np.unique(codes[~np.logical_or.reduce(list(map(missing, columns)))] if na_rm else codes))


define(
    "dplyr",
    """
    between <- function(x, left, right) x >= left & x <= right
    na_if <- function(x, y) replace(x, which(x == y), NA)
    cummean <- function(x) cumsum(x) / seq_along(x)
    percent_rank <- function(x) (min_rank(x) - 1) / (sum(!is.na(x)) - 1)
    sym <- function(x) as.name(x)
    """,
)
define(
    "ggplot2",
    """
    cut_number <- function(x, n, ...) cut(x, quantile(x, seq(0, 1, length.out = n + 1), na.rm = TRUE),
        include.lowest = TRUE, ...)
    cut_interval <- function(x, n, ...) cut(x, seq(min(x, na.rm = TRUE), max(x, na.rm = TRUE), length.out = n + 1),
        include.lowest = TRUE, ...)
    """,
)
