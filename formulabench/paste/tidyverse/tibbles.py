"""Tibbles and their groups, and the strict rules by which the tidyverse recycles and combines vectors."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, series
from formulabench.rlang.calls import BINDINGS, METHODS, method
from formulabench.rlang.classes import class_of
from formulabench.rlang.coercion import as_character, concatenate, identity_codes, sort_keys
from formulabench.rlang.environments import Arguments
from formulabench.rlang.frames import data_frame, numbered
from formulabench.rlang.indexing import pick, pick_rows
from formulabench.rlang.joining import joined_column
from formulabench.rlang.limits import MAX_CELLS, checked_length
from formulabench.rlang.values import describe, gaps, length, recycle, vector
from formulabench.rlang.vectors import (
    Array,
    Dates,
    Factor,
    List,
    Logical,
    is_factor,
    is_frame,
    is_matrix,
    is_text,
    text,
    with_contrast,
)
from formulabench.tables import Table

Columns = dict[str, Any]
TIBBLE = ("tbl_df", "tbl", "data.frame")
GROUPED, ROWWISE = "grouped_df", "rowwise_df"


def tibble(columns: Columns, count: int | None = None) -> List:
    return data_frame(columns.items(), count).having({"class": TIBBLE})


def frame(x: Any) -> List:
    """The first argument of a verb."""
    if not is_frame(x):
        raise FormulaBenchError(f"A data frame is needed here, not {describe(x)}.")
    if len(columns_of(x)) < x.size:
        raise FormulaBenchError("Two columns have the same name. Rename one first.")
    return x


def columns_of(data: List) -> Columns:
    return dict(data.items())


def group_names(data: List) -> list[str]:
    names = data.attributes.get("groups") if {GROUPED, ROWWISE} & set(class_of(data)) else None
    return [name for name in names.labels() if name in columns_of(data)] if is_text(names) and names else []


def grouped(data: List, names: Sequence[str], rowwise: bool = False) -> List:
    """With these groups in place of its own. Only a tibble has groups."""
    own = (ROWWISE,) if rowwise else (GROUPED,) if names else ()
    if not own and "tbl_df" not in class_of(data):
        return data
    return data.having({"class": own + TIBBLE, "groups": text(names) if own else None, "row.names": _numbers(data)})


def _is_tibble(data: List) -> bool:
    """Our tables whose rows have no names, as those of `tidy`, are tibbles in R."""
    return "tbl_df" in class_of(data) or (isinstance(data.origin, Table) and type(data.origin.index) is pd.RangeIndex)


def _as_tibble(data: List) -> List:
    return data if "tbl_df" in class_of(data) else data.having({"class": TIBBLE, "row.names": _numbers(data)})


def _numbers(data: List) -> Factor:
    return numbered(length(data))


def rebuilt(data: List, columns: Columns, count: int | None = None) -> List:
    """A table of the same kind, with the groups that remain. It has the same rows, unless `count` gives new ones."""
    out = data_frame(columns.items(), data.attributes["row.names"] if count is None else count)
    out = _as_tibble(out) if _is_tibble(data) else out
    return grouped(out, [name for name in group_names(data) if name in columns], ROWWISE in class_of(data))


def sliced(data: List, rows: Array) -> List:
    """Some rows. They keep their names, but not their numbers."""
    out = pick_rows(_as_tibble(data) if _is_tibble(data) else data, rows)
    return out.having({"row.names": _numbers(out)}) if getattr(data.attributes["row.names"], "numbered", False) else out


def taken(columns: Columns, rows: Array) -> Columns:
    """The place -1 gives NA."""
    checked_length(len(rows) * len(columns), MAX_CELLS)
    return {name: pick_rows(x, rows) for name, x in columns.items()}


def sized(x: Any, count: int, what: str) -> Any:
    """Only a single value is recycled."""
    if length(x) not in (1, count):
        raise FormulaBenchError(f"{what} must have {count:,} values or one, but it has {length(x):,}.")
    return x if length(x) == count else pick_rows(x, np.zeros(count, np.intp)) if is_frame(x) else recycle(x, count)


def common_size(values: Iterable[Any]) -> int:
    return next((size for size in map(length, values) if size != 1), 1)


def _kind(x: Any) -> str:
    words = {Factor: "text", Dates: "dates", List: "lists"}
    return next((word for kind, word in words.items() if isinstance(x, kind)), "numbers")


def combined(parts: Sequence[Any]) -> Any:
    """One after another. Unlike `c`, it keeps a factor's labels, and will not turn numbers into text."""
    parts = [vector(x) for x in parts if x is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    if all(map(is_frame, parts)):
        return bound_rows(parts)
    if all(map(is_matrix, parts)):
        return joined_column(list(parts))
    blank = [type(x) is Logical and bool(gaps(x).all()) for x in parts]  # NA, which takes any type
    typed = [x for x, is_blank in zip(parts, blank, strict=True) if not is_blank] or parts
    if len(kinds := dict.fromkeys(map(_kind, typed))) > 1:
        raise FormulaBenchError(f"The values cannot be combined, since they are {series(kinds)}. Convert one first.")
    parts = [pick(typed[0], np.full(x.size, -1)) if is_blank else x for x, is_blank in zip(parts, blank, strict=True)]
    if all(is_factor(x) and x.levels is parts[0].levels for x in parts):  # the groups of one factor, however wide
        return parts[0].like(np.concatenate([x.values for x in parts]))
    return concatenate(list(map(as_character, parts)) if any(map(is_text, parts)) else parts)


def bound_rows(parts: Sequence[List]) -> List:
    """Columns are matched by name, and those that a part lacks are NA."""
    tables, sizes = list(map(columns_of, parts)), list(map(length, parts))
    names = dict.fromkeys(name for table in tables for name in table)
    checked_length(sum(sizes) * len(names))

    def column(name: str) -> Any:
        pairs = zip(tables, sizes, strict=True)
        found = combined([table[name] if name in table else Logical(np.full(size, np.nan)) for table, size in pairs])
        return with_contrast(found) if len(parts) > 1 else found

    return tibble({name: column(name) for name in names}, sum(sizes))


def ranks(x: Any) -> Array:
    """Numbers in the order of the values. The tidyverse sorts text by its code points, with capitals first."""
    return sort_keys(x.relevel(sorted(x.levels)) if is_text(x) else x)


def group_codes(keys: Iterable[Any], count: int, sort: bool = False) -> Array:
    """The group of each row, from 0: in the order of the keys with NA last, or else as the groups first appear."""
    keys = [ranks(x) if sort and not isinstance(x, List) else identity_codes(x) for x in keys]
    if any(len(key) != count for key in keys):
        raise FormulaBenchError("Rows cannot be grouped by a matrix. Pick one of its columns.")
    if not keys or not count:
        return np.zeros(count, np.intp)
    table = pd.DataFrame(dict(enumerate(keys)), copy=False)
    return table.groupby(list(table.columns), sort=sort, dropna=False).ngroup().to_numpy()


def first_rows(codes: Array) -> Array:
    """Of each group."""
    return np.unique(codes, return_index=True)[1]


def unique_names(names: Sequence[str]) -> list[str]:
    """A name that is blank or repeated gets its place, as in `x...2`."""
    repeated = pd.Index(names).duplicated(keep=False)
    return [f"{name}...{j + 1}" if repeated[j] or not name else name for j, name in enumerate(names)]


@METHODS.add("[.tbl_df", signature="x ... drop", gaps=True)  # `method` would slow every other `[`
def _subset(x: List, dots: Arguments, drop: Any = False) -> Any:
    """One column stays a tibble."""
    return BINDINGS["["].run(x, dots, drop)


@method("transform", "tbl_df", "_data ~...")
def _transform(_data: List, dots: Arguments) -> List:
    """It gives a plain data frame, without the groups."""
    return BINDINGS["transform"].run(data_frame(_data.items(), length(_data)), dots)
