"""Making data frames, and picking or changing their rows and columns."""

import math
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.attributes import set_row_names
from formulabench.rlang.base.sorting import as_groups, by_appearance
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import size_of, string, strings
from formulabench.rlang.environments import MISSING, Arguments, Promise, Promises
from formulabench.rlang.frames import data_frame, make_names, make_unique, with_columns
from formulabench.rlang.functions import complete_cases
from formulabench.rlang.indexing import element, pick_rows, subset
from formulabench.rlang.joining import frame_of
from formulabench.rlang.limits import checked_length
from formulabench.rlang.replacing import put, put_element
from formulabench.rlang.tree import operator_of
from formulabench.rlang.values import flag, length, vector
from formulabench.rlang.vectors import Factor, Integer, List, Logical, is_factor, is_frame, is_matrix, is_text, text

bind = binder("Data frames")


def with_factors(frame: List) -> List:
    return with_columns(frame, lambda x: as_groups(x) if is_text(x) else x)


def _finished(frame: List, row_names: Any, check_names: bool, strings_as_factors: bool) -> List:
    if row_names is not MISSING and size_of(row_names) == 1 != length(frame):  # it picks a column
        frame, row_names = put(frame, [row_names], None), element(frame, [row_names])
    frame = frame if row_names is MISSING else set_row_names(frame, row_names)
    frame = frame.named(make_names(name for name, _ in frame.items())) if check_names else frame
    return with_factors(frame) if strings_as_factors else frame


@bind("data.frame", "~... row.names ?check.rows check.names ?fix.empty.names stringsAsFactors")
def data_frame_(
    dots: Promises, row_names: Any = MISSING, check_names: bool = True, strings_as_factors: bool = False
) -> List:
    parts = [(name, x.node.children[0].text if operator_of(x.node) == "I" else x.label, x.force()) for name, x in dots]
    for place, (name, label, x) in enumerate(parts):
        if is_matrix(x) and operator_of(dots[place][1].node) == "I":  # which keeps a matrix as one column
            parts[place] = (None, "", data_frame([(name or label, x)], x.dimnames[0] or length(x)))
    frame = frame_of(parts)
    if not frame.size and row_names is not MISSING:
        frame = data_frame([], size_of(row_names))
    return _finished(frame, row_names, check_names, strings_as_factors)


@bind("as.data.frame", "~x row.names ?optional stringsAsFactors")
def as_data_frame(x: Promise, row_names: Any = None, strings_as_factors: bool = False) -> List:
    value = x.force()
    frame = (
        value.having({"class": ("data.frame",)})
        if is_frame(value)
        else frame_of([(None, "" if is_matrix(value) else x.label, value)], "V")
    )
    listed = isinstance(value, List) and not is_frame(value)
    return _finished(frame, row_names or MISSING, listed, strings_as_factors)


@bind("expand.grid", "... ?KEEP.OUT.ATTRS stringsAsFactors")
def expand_grid(dots: Arguments, strings_as_factors: bool = True) -> List:
    given = list(dots[0][1].items()) if len(dots) == 1 and isinstance(dots[0][1], List) else dots
    sizes = [size_of(x) for _, x in given]
    checked_length(math.prod(sizes) * len(sizes))
    columns = []
    for place, (name, x) in enumerate(given):
        x = by_appearance(x) if is_text(x) and strings_as_factors else x
        picks = np.arange(math.prod(sizes)) // max(1, math.prod(sizes[:place])) % max(1, sizes[place])
        columns.append((name or f"Var{place + 1}", vector(x).at(picks)))
    return data_frame(columns)


@bind("transform", "_data ~...")
def transform(_data: List, dots: Promises) -> List:
    for name, value in [(name or x.label, x.within(_data)) for name, x in dots]:
        _data = put_element(_data, [text([name])], value)
    return _data


@bind("subset", "x ~subset ~select drop")
def subset_(x: Any, subset_: Promise | None = None, select: Promise | None = None, drop: bool = False) -> Any:
    keep = MISSING if subset_ is None else subset_.within(x if is_frame(x) else None)
    if keep is not MISSING:
        if not isinstance(keep, Logical):
            raise FormulaBenchError("subset() needs a condition. For row numbers, write d[rows, ].")
        keep = Logical(np.nan_to_num(keep.values))
    if not is_frame(x) and not is_matrix(x):
        return subset(x, [keep])
    names = [name for name, _ in x.items()] if is_frame(x) else x.colnames
    numbers = {name: Integer(np.array([place + 1.0])) for place, name in enumerate(names)}
    return subset(x, [keep, MISSING if select is None else select.within(numbers)], drop)


def _without_gaps(action: str, object: Any) -> Any:
    if object is None or (kept := complete_cases(object).values).all():
        return object
    gone, rows = np.flatnonzero(kept == 0), object.attributes.get("row.names") or (object.dimnames or [object.names])[0]
    note = Integer(gone + 1.0).named(rows and rows.at(gone)).having({"class": (action,)})
    return pick_rows(object, np.flatnonzero(kept)).having({"na.action": note})


bind("na.omit")(lambda object: _without_gaps("omit", object))
bind("na.exclude")(lambda object: _without_gaps("exclude", object))


@bind("droplevels")
def droplevels(x: Any) -> Any:
    if is_factor(x):  # as in R, it loses its contrasts even if no level goes
        return Factor(x.codes, x.levels, x.ordered).relevel(x.used()).named(x.names)
    return with_columns(x, droplevels) if is_frame(x) else x


bind("make.names")(lambda names, unique=False: text(make_names(strings(names), flag(unique))))
bind("make.unique")(lambda names, sep=".": text(make_unique(strings(names), string(sep))))
