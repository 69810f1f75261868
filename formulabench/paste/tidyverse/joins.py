"""Two tables as one: joins, `bind_rows` and `bind_cols`."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.selection import check_distinct, others
from formulabench.paste.tidyverse.tibbles import (
    bound_rows,
    columns_of,
    combined,
    common_size,
    first_rows,
    frame,
    group_codes,
    rebuilt,
    sized,
    sliced,
    taken,
    tibble,
    unique_names,
)
from formulabench.rlang.calls import binder, method
from formulabench.rlang.checking import root
from formulabench.rlang.coercion import entries, strings
from formulabench.rlang.environments import Arguments, Environment, Promises
from formulabench.rlang.frames import spread
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.tree import Chain, operator_of
from formulabench.rlang.values import length, vector
from formulabench.rlang.vectors import Array, Factor, List, is_frame, is_matrix, text

bind = binder("dplyr")


@bind("join_by", "'...")
def join_by(dots: Promises) -> Factor:
    sides = [x.node.split() if isinstance(x.node, Chain) else (x.node, x.node) for _, x in dots]
    if any(operator_of(x.node) not in ("", "==") for _, x in dots) or any(end.children for x in sides for end in x):
        raise Refusal("join_by() takes names, and a == b. Join on those, and then filter().")
    return text(root(right) for _, right in sides).named(root(left) for left, _ in sides)


def _pairs(x: List, y: List, by: Any) -> dict[str, str]:
    """The name in `y` of each key of `x`."""
    left, right = columns_of(frame(x)), columns_of(frame(y))
    theirs = [name for name in left if name in right] if by is None else strings(by)
    if not theirs and by is None:
        raise FormulaBenchError("The tables have no column in common. Name the keys with by =.")
    ours = strings(by.names) if by and by.names else theirs
    return {one_of("column", a or b, left): one_of("column", b, right) for a, b in zip(ours, theirs, strict=True)}


def _keys(x: List, y: List, pairs: dict[str, str]) -> tuple[dict[str, Any], Array, Array]:
    """The keys of both tables, one after the other, and a code for each row of each."""
    keys = {left: combined([x.get(left), y.get(right)]) for left, right in pairs.items()}
    codes = group_codes(keys.values(), length(x) + length(y))
    return keys, codes[: length(x)], codes[length(x) :]


def join(how: str, x: Any, y: Any, by: Any = None, suffix: Any = None, keep: bool | None = None) -> List:
    keys, left, right = _keys(x, y, pairs := _pairs(x, y, by))
    checked_length(np.bincount(right, minlength=len(left))[left].sum())
    tables = pd.DataFrame({"key": left}).reset_index(names="x"), pd.DataFrame({"key": right}).reset_index(names="y")
    found = pd.merge(*tables, how=how, on="key").sort_values(["x", "y"])  # the rows that only y has come last
    rows_x, rows_y = found[["x", "y"]].fillna(-1).to_numpy(np.intp).T
    ours, theirs = taken(columns_of(x), rows_x), taken(others(columns_of(y), () if keep else pairs.values()), rows_y)
    if not keep:
        ours |= taken(keys, np.where(rows_x < 0, rows_y + len(left), rows_x))
    ends, shared = strings(suffix) or [".x", ".y"], ours.keys() & theirs.keys()
    names = [name + ends[0] * (name in shared and bool(keep or name not in pairs)) for name in ours]
    names += [name + ends[1] * (name in shared) for name in theirs]
    check_distinct(names)
    return rebuilt(x, dict(zip(names, [*ours.values(), *theirs.values()], strict=True)), len(found))


def _matched(wanted: bool, x: Any, y: Any, by: Any = None) -> List:
    _, left, right = _keys(x, y, _pairs(x, y, by))
    return sliced(x, np.flatnonzero(np.isin(left, right) == wanted))


for _name, _how in {"left": "left", "right": "right", "inner": "inner", "full": "outer"}.items():
    bind(f"{_name}_join", "x y by ?copy suffix keep ?relationship")(functools.partial(join, _how))
bind("semi_join", "x y by")(functools.partial(_matched, True))
bind("anti_join", "x y by")(functools.partial(_matched, False))


def _parts(dots: Arguments) -> list[tuple[str, Any]]:
    """A list of tables stands for those."""

    def is_collection(x: Any) -> bool:
        return isinstance(x, List) and not is_frame(x) and (not x.names or all(isinstance(v, List) for v in x.values))

    parts = [pair for name, x in dots for pair in (x.items() if is_collection(x) else [(name or "", x)])]
    return [(name, x) for name, x in parts if x is not None]


def _as_table(x: Any) -> List:
    """A vector or a list with names is a row."""
    if is_frame(x):
        return frame(x)
    if vector(x).names is None:
        raise FormulaBenchError("bind_rows() takes data frames, or vectors and lists with names.")
    return tibble(dict(zip(x.names.labels(), entries(x), strict=True)))


@bind("bind_rows", "... .id")
def bind_rows(dots: Arguments, _id: str | None = None) -> List:
    parts = _parts(dots)
    if parts and all(name and not is_frame(x) and vector(x).names is None for name, x in parts):
        return bind_cols(dots)
    out = bound_rows(tables := [_as_table(x) for _, x in parts])
    labels = text(name if all(name for name, _ in parts) else str(j) for j, (name, _) in enumerate(parts, 1))
    first = {_id: pick_rows(labels, np.repeat(np.arange(len(tables)), list(map(length, tables))))} if _id else {}
    joined = rebuilt(tables[0] if tables else out, first | columns_of(out), length(out))
    rows = [table.attributes["row.names"] for table in tables]
    if "tbl_df" in joined.attributes["class"] or all(getattr(each, "numbered", False) for each in rows):
        return joined
    names = [
        name for each in rows for name in ([""] * each.size if getattr(each, "numbered", False) else each.labels())
    ]
    return joined.having({"row.names": text(unique_names(names))})


@bind("bind_cols", "... ?.name_repair")
def bind_cols(dots: Arguments) -> List:
    parts, pairs = _parts(dots), list[tuple[str, Any]]()
    for name, x in parts:
        if is_matrix(x):
            pairs += [(own, column) for own, (_, column) in zip(x.colnames, spread(x), strict=True)]
        else:
            pairs += x.items() if isinstance(x, List) else [(name, vector(x))]
    count = common_size(x for _, x in pairs)
    names = unique_names([name for name, _ in pairs])
    columns = {name: sized(x, count, name) for name, (_, x) in zip(names, pairs, strict=True)}
    first = next((x for _, x in parts if is_frame(x)), None)
    return tibble(columns) if first is None else rebuilt(first, columns, None if length(first) == count else count)


# Base R's own would drop the groups, and a later summary would be of all the rows.
method("rbind", "grouped_df", "...")(bind_rows)
method("cbind", "grouped_df", "...")(bind_cols)


def _as_sets(name: str, session: Session, env: Environment, call: Any, x: List, y: Any) -> Any:
    """dplyr takes a table for a set of rows, and base R for a set of columns."""
    package = getattr(call, "package", "")
    if name != "union_all" and package != "dplyr::" and (package or "dplyr" not in session.packages):
        return session.functions[name]([(None, x), (None, y)], session, env)
    if columns_of(frame(x)).keys() != columns_of(frame(y)).keys():
        raise FormulaBenchError(f"{name}() needs two tables with the same columns.")
    both = bind_rows([(None, x), (None, y)])
    left, right = np.split(codes := group_codes(both.values, length(both)), [length(x)])
    if name == "setequal":
        return set(left) == set(right)
    if name.startswith("union"):
        return both if name == "union_all" else sliced(both, np.sort(first_rows(codes)))
    rows = np.sort(first_rows(left))
    return sliced(x, rows[np.isin(left[rows], right) == (name == "intersect")])


for _name in ("union", "intersect", "setdiff", "setequal"):
    method(_name, "data.frame", "x y")(functools.partial(_as_sets, _name))
bind("union_all", "x y")(functools.partial(_as_sets, "union_all"))
