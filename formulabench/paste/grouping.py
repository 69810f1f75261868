"""Bindings that summarise by group, or move between groups and columns."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.model_frames import complete, variables_of
from formulabench.paste.session import Session
from formulabench.rlang.base.data_frames import subset_
from formulabench.rlang.base.functionals import collected, simplified
from formulabench.rlang.base.series import is_series
from formulabench.rlang.base.sorting import as_groups, by_appearance, ordering, split, tapply
from formulabench.rlang.calls import Callback, binder
from formulabench.rlang.coercion import concatenate, size_of, strings, without_levels
from formulabench.rlang.environments import Arguments, Environment, Language, Promise
from formulabench.rlang.frames import data_frame, flat_columns, make_names, spread
from formulabench.rlang.indexing import pick, pick_rows
from formulabench.rlang.joining import frame_of, stacked, transposed
from formulabench.rlang.limits import Refusal
from formulabench.rlang.operators import whole_if
from formulabench.rlang.tree import DOT, Chain, Name, names_in
from formulabench.rlang.values import cells, length
from formulabench.rlang.vectors import (
    ATOMIC,
    Array,
    Double,
    Factor,
    List,
    is_factor,
    is_frame,
    is_matrix,
    text,
)

Columns = list[tuple[str, Any]]
bind = binder("Data frames")


def _groups(by: Columns) -> list[Array]:
    """The rows of each combination that occurs, with the first factor varying fastest."""
    codes = np.array([as_groups(x).codes for _, x in by], np.intp).reshape(len(by), -1)
    rows = np.flatnonzero((codes >= 0).all(axis=0))
    rows = rows[np.lexsort(codes[:, rows])]
    return np.split(rows, np.flatnonzero(np.diff(codes[:, rows]).any(axis=0)) + 1) if len(rows) else []


def _aggregated(columns: Columns, by: Columns, FUN: Callback, dots: Arguments, simplify: bool) -> List:
    if len(counts := {length(x) for _, x in [*columns, *by]}) > 1:
        raise FormulaBenchError("In aggregate(), the values and the groups must have the same length.")
    if not (groups := _groups(by) if by else [np.arange(counts.pop())]):
        raise FormulaBenchError("There are no rows to aggregate.")

    def summarised(x: Any) -> Any:
        results = collected(FUN(pick_rows(x, rows), dots=dots) for rows in groups)
        found = simplified(results) if simplify else results
        return transposed(found) if is_matrix(found) else found.bare()

    first = np.array([rows[0] for rows in groups])
    return data_frame([*((name, pick(x, first)) for name, x in by), *((name, summarised(x)) for name, x in columns)])


@bind("aggregate", "x by FUN ~... data ~subset 'na.action simplify !drop formula")
def aggregate(
    session: Session,
    env: Environment,
    dots: Arguments,
    x: Any = None,
    by: Any = None,
    FUN: Any = None,
    data: Any = None,
    subset: Promise | None = None,
    na_action: Promise | None = None,
    simplify: bool = True,
    formula: Any = None,
) -> List:
    if formula is not None:  # its name before R 4.2
        x, by, FUN = formula, x, FUN or by
    if data is not None:  # which moves the others along
        by, FUN = data, FUN or by
    x, by = (by, x) if isinstance(by, Language) else (x, by)
    function = Callback(session.function_of(FUN, env), session, env)
    if isinstance(x, Language):
        columns, groups = _sides(session, x, by, subset, na_action)
        return _aggregated(columns, groups, function, dots, simplify)
    if is_series(x):
        raise Refusal("aggregate() of a series is not supported. Use tapply(x, floor(time(x)), FUN).")
    if not isinstance(by, List):
        raise FormulaBenchError("In aggregate(), by must be a list, as in by = list(d$group).")
    groups = [(name or f"Group.{place}", each) for place, (name, each) in enumerate(by.items(), 1)]
    return _aggregated(
        flat_columns(frame_of([(None, "" if is_matrix(x) else "x", x)], "V")), groups, function, dots, simplify
    )


def _sides(session: Session, formula: Language, data: Any, subset: Any, na_action: Any) -> tuple[Columns, Columns]:
    """The columns to summarise, and those to group by. A dot on the left is all the others."""
    if not isinstance(formula.node, Chain):
        raise FormulaBenchError("In aggregate(), the formula needs both its sides.")
    left, right = formula.node.children
    others = [name for name, _ in data.items() if name not in names_in(right)] if left == DOT else []
    if others:
        formula = Language(
            Chain([Name(others[0]), Chain([*map(Name, others), right], ["+"] * len(others))], ["~"]), formula.env
        )
    columns = complete(variables_of(session, formula, data, subset)[1], na_action).items()
    values, groups = columns[: len(others) or 1], columns[len(others) or 1 :]
    if others:  # as if joined by cbind()
        return [(name, without_levels(x)) for name, x in values], groups
    return spread(values[0][1], stem="V") if is_matrix(values[0][1]) else values, groups


@bind("rowsum")
def rowsum(x: Any, group: Any, reorder: bool = True, na_rm: bool = False) -> Any:
    factor = as_groups(group)
    if factor.size != length(x) or (factor.codes < 0).any():
        raise Refusal("rowsum() needs a group for each row, and none that is NA.")
    factor = factor.relevel(factor.used()) if reorder else by_appearance(factor)
    codes, levels = factor.codes, factor.levels

    def total(column: Any) -> Any:
        values = cells(column)
        return whole_if(Double(np.bincount(codes, np.where(na_rm & np.isnan(values), 0, values))), column)

    if is_frame(x):
        return data_frame(((name, total(column)) for name, column in x.items()), text(levels))
    columns = [column for _, column in spread(x)] if is_matrix(x) else [x]
    names = x.dimnames[1] if is_matrix(x) else None
    return concatenate(list(map(total, columns))).shaped((len(levels), len(columns)), [levels, names])


@bind("reorder", "x X FUN ~... order decreasing")
def reorder(
    session: Session,
    env: Environment,
    x: Any,
    X: Any,
    dots: Arguments,
    FUN: Callback | None = None,
    order: bool | None = None,
    decreasing: bool = False,
) -> Factor:
    scores = tapply(X, factor := as_groups(x), FUN or Callback(session.functions["mean"], session, env), dots)
    out = factor.relevel([factor.levels[place] for place in ordering([scores], decreasing)])
    return Factor(
        out.codes, out.levels, factor.ordered if order is None else order, attributes={"scores": scores}
    ).named(x.names)


@bind("stack", "x ~select")
def stack(x: List, select: Promise | None = None) -> List:
    x = subset_(x, select=select) if select else x
    parts = [(name, each) for name, each in x.items() if isinstance(each, ATOMIC) and not is_factor(each)]
    if not parts or not all(name for name, _ in parts):
        raise FormulaBenchError("stack() needs named vectors of numbers or text.")
    names = text(name for name, _ in parts)
    groups = Factor(np.repeat(names.codes, [size_of(each) for _, each in parts]), names.levels)
    return data_frame([("values", concatenate([each for _, each in parts])), ("ind", groups)])


@bind("unstack")
def unstack(session: Session, x: List, form: Any = None) -> List:
    values, groups = (x if form is None else variables_of(session, form, x)[1]).values[:2]
    parts = split(values, groups)
    return (
        frame_of([(None, "", parts)]).named(make_names(strings(parts.names)))
        if len(set(map(size_of, parts.values))) == 1
        else parts
    )


@bind("unsplit", "value f drop")
def unsplit(value: List, f: Any, drop: bool = False) -> Any:
    count = length(f.values[0] if isinstance(f, List) else f)
    places = concatenate(list(split(Double(np.arange(count, dtype=float)), f, drop).values)).values
    joined = (
        stacked([("", part) for part in value.values]) if is_frame(value.values[0]) else concatenate(list(value.values))
    )
    if length(joined) != count or len(places) != count:
        raise FormulaBenchError("The parts do not have the rows of these groups.")
    return pick_rows(joined, np.argsort(places))
