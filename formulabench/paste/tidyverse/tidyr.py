"""The rest of tidyr: missing values, grids, nested tables, and a column of text taken apart."""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import one_of
from formulabench.paste.tidyverse.joins import bind_cols
from formulabench.paste.tidyverse.masks import Groups
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.tidyverse.readr import guessed
from formulabench.paste.tidyverse.selection import check_distinct, others, selected
from formulabench.paste.tidyverse.tibbles import (
    Columns,
    columns_of,
    combined,
    first_rows,
    frame,
    group_codes,
    group_names,
    grouped,
    rebuilt,
    taken,
    tibble,
)
from formulabench.paste.tidyverse.vectors import coalesce
from formulabench.rlang.base.functionals import collected
from formulabench.rlang.base.patterns import regex
from formulabench.rlang.base.sorting import members, ordering
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_character, string
from formulabench.rlang.environments import Promise, Promises
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.values import cells, gaps, length, vector
from formulabench.rlang.vectors import Double, Integer, List, is_factor, is_frame, is_text, text, with_contrast

bind = binder("tidyr")


@bind("replace_na")
def replace_na(data: Any, replace: Any) -> Any:
    if is_frame(data):
        columns = columns_of(data)
        return rebuilt(
            data, columns | {key: replace_na(columns[key], x) for key, x in replace.items() if key in columns}
        )
    if is_factor(data):
        replace = data.like(np.array([data.levels.index(one_of("level", string(replace), data.levels))]))
    out = with_contrast(coalesce(data, replace), getattr(data, "contrast", None))
    return Integer(out.values) if type(data) is Integer and not (out.values % 1).any() else out


@bind("fill", "data ~... .direction")
def fill(data: Any, dots: Promises, _direction: str = "down") -> List:
    groups = Groups(data)
    codes = group_codes((groups.columns[name] for name in groups.names), groups.count)
    steps = {"down": ["ffill"], "up": ["bfill"], "downup": ["ffill", "bfill"], "updown": ["bfill", "ffill"]}
    for name, x in selected(groups.columns, dots).items():
        source = pd.Series(np.arange(groups.count)).mask(gaps(x))
        for step in steps[one_of(".direction", _direction, steps)]:
            source = source.groupby(codes).transform(step)
        groups.columns[name] = pick_rows(x, source.fillna(-1).to_numpy(np.intp))
    return rebuilt(data, groups.columns)


def _grid(parts: list[tuple[str, Any]]) -> List:
    """Every combination. The first varies slowest."""
    sizes = [length(x) for _, x in parts]
    checked_length(math.prod(sizes) * len(sizes))
    places = np.indices(sizes).reshape(len(sizes), -1)
    picked = [(name, pick_rows(x, at)) for (name, x), at in zip(parts, places, strict=True)]
    return tibble(columns_of(bind_cols([(name, x if is_frame(x) else tibble({name: x})) for name, x in picked])))


def _distinct(x: Any) -> Any:
    """In order. A factor has all its levels."""
    if is_factor(x):
        return x.like(np.append(np.arange(len(x.levels)), x.codes[x.codes < 0][:1]))
    if not is_frame(x) and isinstance(x, List):
        return x
    columns = list(x.values) if is_frame(x) else [x]
    firsts = first_rows(group_codes(columns, length(x)))
    return pick_rows(x, firsts[ordering([each.at(firsts) for each in columns])])


bind("expand_grid", "~...")(lambda dots: _grid([(name or x.label, vector(x.force())) for name, x in dots]))
bind("crossing", "~...")(lambda dots: _grid([(name or x.label, _distinct(vector(x.force()))) for name, x in dots]))


@bind("nest", ".data ~... ~.by .key")
def nest(_data: Any, dots: Promises, _by: Promise | None = None, _key: str = "data") -> List:
    columns = columns_of(frame(_data))
    outer = list(selected(columns, _by)) or group_names(_data)
    inner = {name: selected(columns, x) for name, x in dots if name}
    if not inner:
        inner[_key] = selected(columns, dots) if dots else others(columns, outer)
    keys = selected(columns, _by) or others(columns, (name for each in inner.values() for name in each))
    firsts = first_rows(codes := group_codes(keys.values(), length(_data)))
    groups = members(codes, len(firsts))
    nested = {name: collected(tibble(taken(each, rows)) for rows in groups) for name, each in inner.items()}
    return grouped(tibble(taken(keys, firsts) | nested), [name for name in group_names(_data) if name in keys])


def _in_place(columns: Columns, new: dict[str, Columns]) -> Columns:
    """Some columns, each replaced by several."""
    pairs = [pair for name, x in columns.items() for pair in new.get(name, {name: x}).items()]
    check_distinct(name for name, _ in pairs)
    return dict(pairs)


@bind("unnest", "data ~cols names_sep")
def unnest(data: Any, cols: Promise, names_sep: str | None = None) -> List:
    columns = columns_of(frame(data))
    lists = {name: x for name, x in selected(columns, cols).items() if isinstance(x, List)}
    if len(sizes := {tuple(map(length, x.values)) for x in lists.values()}) > 1:
        raise Refusal("The columns to unnest must have entries of the same sizes. Take one at a time.")
    checked_length(sum(counts := sizes.pop() if sizes else (1,) * length(data)))
    rows, new = np.repeat(np.arange(length(data)), counts), {}
    for name, x in lists.items():
        joined: Any = combined(list(x.values)) or Double(np.zeros(0))
        prefix = name + names_sep if names_sep else ""
        new[name] = {prefix + key: each for key, each in joined.items()} if is_frame(joined) else {name: joined}
    out = _in_place(columns | taken(others(columns, lists), rows), new)
    return grouped(tibble(out, len(rows)), group_names(data))


@bind("separate", "data ~col into sep remove convert extra fill")
def separate(
    data: Any,
    col: Promise,
    into: list[str],
    sep: Any = None,
    remove: bool = True,
    convert: bool = False,
    extra: str = "warn",
    fill: str = "warn",
) -> List:
    columns = columns_of(frame(data))
    [(name, x)] = selected(columns, col).items()

    def pieces(label: str) -> list[Any]:
        if sep is not None and not is_text(sep):
            ends = [None, *map(int, cells(sep)), None]
            return [label[start:end] for start, end in itertools.pairwise(ends)]
        pattern = regex(r"[\W_]+" if sep is None else string(sep))
        found = pattern.split(label, (len(into) - 1) * (extra == "merge"))[: len(into)]
        absent = [None] * (len(into) - len(found))
        return [*absent, *found] if fill == "left" else [*found, *absent]

    split = list(map(pieces, (labels := as_character(x)).levels))
    new = {key: pick_rows(text(each[j] for each in split), labels.codes) for j, key in enumerate(into) if key != "NA"}
    new = {key: guessed(each, integers=True) if convert else each for key, each in new.items()}
    return rebuilt(data, _in_place(columns, {name: new if remove else {name: x} | new}))


define(
    "tidyr",
    """
    unite <- function(data, col, ..., sep = "_", remove = TRUE, na.rm = FALSE) {
        name <- as.character(substitute(col)); stopifnot(!na.rm)
        parts <- names(if (...length()) select(ungroup(data), ...) else data)
        joined <- do.call(paste, c(unname(as.list(data)[parts]), sep = sep))
        before <- names(data)[seq_len(min(match(parts, names(data))) - 1)]
        after <- setdiff(names(data), c(before, name, if (remove) parts)); data[[name]] <- joined
        data[c(setdiff(before, name), name, after)]
    }
    """,
)
define(
    "Data frames",
    """
    melt <- function(data, id.vars = NULL, measure.vars = NULL, variable.name = "variable", value.name = "value") {
        stopifnot(is.data.frame(data)); data <- as.data.frame(data)
        named <- function(x) if (is.numeric(x)) names(data)[x] else x
        labels <- function(x) if (is.factor(x)) as.character(x) else x
        ids <- named(id.vars); measured <- named(measure.vars)
        if (is.null(ids)) ids <- if (length(measured)) setdiff(names(data), measured) else
            names(Filter(Negate(is.numeric), data))
        if (is.null(measured)) measured <- setdiff(names(data), ids)
        long <- data[rep(seq_len(nrow(data)), length(measured)), ids, drop = FALSE]; rownames(long) <- NULL
        long[[variable.name]] <- factor(rep(measured, each = nrow(data)), measured)
        long[[value.name]] <- do.call(c, unname(lapply(data[measured], labels)))
        long
    }
    """,
)
