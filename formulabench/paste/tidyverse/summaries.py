"""Groups, and the verbs that reduce each to a row."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.tidyverse.masks import Groups, computed, current
from formulabench.paste.tidyverse.quoting import calls_functions, define
from formulabench.paste.tidyverse.selection import others, selection
from formulabench.paste.tidyverse.tibbles import (
    ROWWISE,
    columns_of,
    combined,
    common_size,
    frame,
    group_names,
    grouped,
    rebuilt,
    sized,
    sliced,
    taken,
    tibble,
)
from formulabench.rlang.base.functionals import collected
from formulabench.rlang.calls import binder
from formulabench.rlang.classes import class_of
from formulabench.rlang.environments import Promise, Promises
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, length, vector
from formulabench.rlang.vectors import Double, Integer, List, is_factor, list_of, text

bind = binder("dplyr")
bind("n", "")(lambda env: len(current(env).places))
bind("group_vars", "x")(lambda x: text(group_names(frame(x))))


@bind("group_by", ".data ~... .add .drop")
def group_by(_data: Any, dots: Promises, _add: bool = False, _drop: bool = True) -> List:
    columns, names = computed(_data, dots)
    if not _drop and any(is_factor(columns[name]) for name in names):
        raise Refusal(".drop = FALSE is not supported. table() counts the empty levels too.")
    return grouped(tibble(columns, length(_data)), list(dict.fromkeys(group_names(_data) * _add + names)))


@bind("ungroup", "x ~...")
def ungroup(x: Any, dots: Promises) -> List:
    gone = selection(columns_of(frame(x)), dots)
    return grouped(x, [name for name in group_names(x) if gone and name not in gone])


@bind("rowwise", "data ~...")
def rowwise(data: Any, dots: Promises) -> List:
    return grouped(data, group_names(frame(data)) or list(selection(columns_of(data), dots)), rowwise=True)


@bind("group_split", ".tbl ~... .keep")
def group_split(_tbl: Any, dots: Promises, _keep: bool = True) -> List:
    groups = Groups(group_by(_tbl, dots) if dots else _tbl)
    columns = groups.columns if _keep else others(groups.columns, groups.names)
    return collected(tibble(taken(columns, rows), len(rows)) for rows in groups.rows[: groups.size])


def _summary(data: List, groups: Groups, dots: Promises, one_row: bool) -> List:
    for name, parts in groups.results(dots):
        if any(x is not None for x in parts):
            groups.summaries[name] = list(map(vector, parts))
    by_group = [[parts[group] for parts in groups.summaries.values()] for group in range(len(groups.rows))]
    sizes = list(map(common_size, by_group))
    if one_row and groups.size and set(sizes) != {1}:
        raise FormulaBenchError("summarise() needs one value for each group. For more or fewer, use reframe().")
    rows = np.repeat(np.arange(groups.size), sizes[: groups.size])
    columns = {
        name: combined([sized(x, size, name) for x, size in zip(parts, sizes, strict=True)])
        for name, parts in groups.summaries.items()
    }
    return rebuilt(data, taken(groups.keys, rows) | taken(columns, np.arange(len(rows))), len(rows))


@bind("summarise summarize", ".data ~... ~.by .groups")
def summarise(_data: Any, dots: Promises, _by: Promise | None = None, _groups: str | None = None) -> List:
    out, names = _summary(_data, Groups(_data, _by), dots, True), group_names(_data)
    kept = {"drop_last": names[:-1], "drop": [], "keep": names, "rowwise": names}
    how = _groups or ("keep" if ROWWISE in class_of(_data) else "drop_last")
    return grouped(out, kept[one_of(".groups", how, kept)], how == "rowwise")


@bind("reframe", ".data ~... ~.by")
def reframe(_data: Any, dots: Promises, _by: Promise | None = None) -> List:
    return grouped(_summary(_data, Groups(_data, _by), dots, False), [])


define(
    "dplyr",
    """
    group_map <- function(.data, .f, ..., .keep = FALSE) {
        keys <- group_vars(.data); f <- as_mapper(.f)
        lapply(group_split(.data), function(rows) f(rows[setdiff(names(rows), keys[!.keep])], rows[1, keys], ...))
    }
    nest_by <- function(.data, ..., .key = "data", .keep = FALSE) {
        stopifnot(.key == "data", !.keep); groups <- group_by(.data, ..., .add = TRUE); keys <- group_vars(groups)
        rowwise(arrange(ungroup(nest(groups)), across(all_of(keys))), all_of(keys))
    }
    group_modify <- function(.data, .f, ...) {
        keys <- group_vars(.data); .f <- as_mapper(.f)
        parts <- lapply(group_split(.data), function(rows)
            bind_cols(rows[1, keys], as_tibble(.f(rows[setdiff(names(rows), keys)], rows[1, keys], ...))))
        group_by(bind_rows(parts), across(all_of(keys)))
    }
    """,
)
calls_functions("group_map group_modify")


@bind("do", ".data ~...")
def do(session: Any, env: Any, _data: Any, dots: Promises) -> List:
    """`.` is the rows of a group. One expression without a name gives a data frame; named ones give list columns."""
    if dots and all(name for name, _ in dots):
        groups = Groups(_data)
        each = [{".": tibble(taken(groups.columns, rows))} for rows in groups.rows]
        keys = taken({name: groups.columns[name] for name in groups.names}, np.array([x[0] for x in groups.rows], int))
        found = {str(name): list_of(promise.within(rows) for rows in each) for name, promise in dots}
        return session.built_in("rowwise", env, tibble(keys | found))
    if len(dots) != 1:
        raise Refusal("do() takes one expression that gives a data frame, or expressions that all have names.")
    groups, parts = Groups(_data), []
    for rows in groups.rows:
        own = columns_of(frame(dots[0][1].within({".": tibble(taken(groups.columns, rows))})))
        keys = taken({name: groups.columns[name] for name in groups.names}, rows[:1].repeat(common_size(own.values())))
        parts.append(tibble(others(keys, own) | own))
    return rebuilt(_data, columns_of(out := combined(parts)), length(out))


def _counts(x: Any, dots: Promises, wt: Promise | None, name: str | None) -> tuple[Groups, str, Any]:
    """The groups, the name for their counts, and those."""
    groups = Groups(group_by(x, dots, _add=True))
    if wt is None or wt.node.text == "NULL":
        counts: Any = Integer(np.array([len(rows) for rows in groups.rows], float))
    else:
        weights = groups.each(wt)
        kind = Double if type(weights[0]) is Double else Integer
        counts = kind(np.array([np.nansum(cells(each)) for each in weights]))
    if name is None:
        name = "n"
        while name in groups.names:
            name += "n"
    return groups, name, counts.at(slice(groups.size))


def _sorted(data: List, name: str, sort: bool) -> List:
    return sliced(data, np.argsort(-data.get(name).values, kind="stable")) if sort else data


@bind("count", "x ~... ~wt sort name !.drop")
def count(x: Any, dots: Promises, wt: Promise | None = None, sort: bool = False, name: str | None = None) -> List:
    groups, name, counts = _counts(x, dots, wt, name)
    return _sorted(rebuilt(x, groups.keys | {name: counts}, groups.size), name, sort)


@bind("tally", "x ~wt sort name")
def tally(x: Any, wt: Promise | None = None, sort: bool = False, name: str | None = None) -> List:
    return grouped(count(x, [], wt, sort, name), group_names(x)[:-1])


@bind("add_count add_tally", "x ~... ~wt sort name")
def add_count(x: Any, dots: Promises, wt: Promise | None = None, sort: bool = False, name: str | None = None) -> List:
    groups, name, counts = _counts(x, dots, wt, name)
    column = groups.whole(name, [counts.at([group]) for group in range(groups.size)] or [counts])
    return _sorted(rebuilt(x, groups.columns | {name: column}), name, sort)
