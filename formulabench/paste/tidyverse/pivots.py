"""Tables between their long and wide forms."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.tidyverse.quoting import as_function, calls_functions
from formulabench.paste.tidyverse.selection import check_distinct, others, selected, selection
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
    sliced,
    taken,
    tibble,
)
from formulabench.paste.tidyverse.vectors import chosen
from formulabench.rlang.base.patterns import regex
from formulabench.rlang.base.sorting import members
from formulabench.rlang.calls import binder
from formulabench.rlang.checking import root
from formulabench.rlang.coercion import as_character, strings
from formulabench.rlang.environments import Environment, Promise, Promises
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.limits import Refusal, check_columns, checked_length
from formulabench.rlang.values import gaps, length
from formulabench.rlang.vectors import NA, Array, Factor, List, is_text, text
from formulabench.rlang.workspace import Workspace

bind = binder("tidyr")


def _finished(data: List, *parts: Columns) -> List:
    check_distinct(name for part in parts for name in part)
    columns = {name: x for part in parts for name, x in part.items()}
    return grouped(tibble(columns), [name for name in group_names(data) if name in parts[0]])


def _for_column(option: Any, name: str) -> Any:
    """An option that is for all the columns, or a list by their names."""
    return option.get(name) if isinstance(option, List) else option


def _pieces(name: str, count: int, sep: Any, pattern: str | None) -> list[str | None]:
    if pattern:
        found: list[Any] = list(match.groups()) if (match := regex(pattern).search(name)) else []
    elif count > 1 and not is_text(sep):
        raise Refusal("Several names_to need a names_pattern, or a names_sep that is text.")
    else:
        found = regex(strings(sep)[0]).split(name) if count > 1 else [name]
    return (found + [None] * count)[:count]


@bind(
    "pivot_longer",
    """data ~cols names_to names_prefix names_sep names_pattern names_transform values_to values_drop_na
    values_transform""",
)
def pivot_longer(
    session: Workspace,
    env: Environment,
    data: Any,
    cols: Promise,
    names_to: list[str] = ["name"],  # noqa: B006
    names_prefix: str = "",
    names_sep: Any = None,
    names_pattern: str | None = None,
    names_transform: Any = None,
    values_to: str = "value",
    values_drop_na: bool = False,
    values_transform: Any = None,
) -> List:
    def transformed(x: Any, option: Any, name: str) -> Any:
        return as_function(session, f, env)(x) if (f := _for_column(option, name)) else x

    columns, count = columns_of(frame(data)), length(data)
    if not (wide := list(selection(columns, cols))):
        raise FormulaBenchError("pivot_longer() needs at least one column in cols.")
    prefix = regex(f"^{names_prefix}")
    pieces = [_pieces(prefix.sub("", name), len(names_to), names_sep, names_pattern) for name in wide]
    keys = {name: text(each[j] for each in pieces) for j, name in enumerate(names_to) if name != "NA"}
    targets = keys.pop(".value").labels() if ".value" in keys else [values_to] * len(wide)
    codes = group_codes(keys.values(), len(wide)) if keys else np.arange(len(wide))
    kinds = int(codes.max()) + 1
    rows, kind = np.divmod(np.arange(checked_length(count * kinds)), kinds)
    sources = dict(zip(zip(targets, codes, strict=True), wide, strict=True))
    values = {}
    for target in dict.fromkeys(targets):
        parts = (columns.get(sources.get((target, j), ""), NA.at(np.zeros(count, int))) for j in range(kinds))
        values[target] = combined([transformed(x, values_transform, target) for x in parts])
    keys = {name: transformed(x, names_transform, name) for name, x in taken(keys, first_rows(codes)).items()}
    values = taken(values, kind * count + rows)
    out = _finished(data, taken(others(columns, wide), rows), taken(keys, kind), values)
    empty = np.logical_and.reduce([gaps(x) for x in values.values()])
    return sliced(out, np.flatnonzero(~empty)) if values_drop_na else out


@bind("gather", "data 'key 'value ~... na.rm factor_key")
def gather(
    data: Any, dots: Promises, key: Any = None, value: Any = None, na_rm: bool = False, factor_key: bool = False
) -> List:
    columns, count = columns_of(frame(data)), length(data)
    names = [root(x.node) if x else default for x, default in ((key, "key"), (value, "value"))]
    wide = selected(columns, dots) if dots else columns
    kind, rows = np.divmod(np.arange(checked_length(count * len(wide))), max(count, 1))
    parts = list(wide.values())
    if any(isinstance(x, Factor) for x in parts) and len({getattr(x, "levels", None) for x in parts}) > 1:
        parts = list(map(as_character, parts))
    keys = text(wide).at(kind) if not factor_key else Factor(kind, tuple(wide))
    long = dict(zip(names, [keys, values := combined(parts)], strict=True))
    out = rebuilt(data, taken(others(columns, wide), rows) | long, len(rows))
    return sliced(out, np.flatnonzero(~gaps(values))) if na_rm else out


def _widened(ids: Columns, keys: Columns, x: Any, fill: Any, summary: Any, sort: tuple[bool, bool]) -> tuple[Any, ...]:
    """The rows of `ids` that remain, and the keys and the values of each new column."""
    rows, kinds = (group_codes(each.values(), length(x), how) for each, how in zip((ids, keys), sort, strict=True))
    shape = int(kinds.max(initial=-1)) + 1, int(rows.max(initial=-1)) + 1
    check_columns(shape[0])
    place: Array = np.full(checked_length(shape[0] * shape[1]), -1)
    filled, cell = np.unique(kinds * shape[1] + rows, return_inverse=True)
    if summary:
        x, place[filled] = (
            combined([summary(pick_rows(x, at)) for at in members(cell, len(filled))]),
            range(len(filled)),
        )
    elif len(filled) < len(cell):
        raise Refusal("Several rows have the same keys. Summarise them first, or give values_fn.")
    else:
        place[filled[cell]] = np.arange(len(cell))
    columns = [pick_rows(x, at) for at in place.reshape(shape)]
    if fill is not None:
        columns = [chosen([at >= 0], [x], fill, shape[1]) for x, at in zip(columns, place.reshape(shape), strict=True)]
    labels = zip(*map(strings, taken(keys, first_rows(kinds)).values()), strict=True)
    return taken(ids, first_rows(rows)), dict(zip(labels, columns, strict=True))


@bind(
    "pivot_wider",
    "data ~id_cols ~names_from names_prefix names_sep names_sort ~values_from values_fill values_fn",
)
def pivot_wider(
    session: Workspace,
    env: Environment,
    data: Any,
    id_cols: Promise | None = None,
    names_from: Promise | None = None,
    names_prefix: str = "",
    names_sep: str = "_",
    names_sort: bool = False,
    values_from: Promise | None = None,
    values_fill: Any = None,
    values_fn: Any = None,
) -> List:
    columns = columns_of(frame(data))
    keys, values = (
        selected(columns, given) if given else {default: columns[one_of("column", default, columns)]}
        for given, default in ((names_from, "name"), (values_from, "value"))
    )
    ids = others(columns, [*keys, *values])
    ids = selected(ids, id_cols) if id_cols else ids

    def name(value: str, labels: tuple[str, ...]) -> str:
        return (value + names_sep) * (len(values) > 1) + names_prefix + names_sep.join(labels)

    parts = []
    for value, x in values.items():
        summary = (f := _for_column(values_fn, value)) and as_function(session, f, env)
        kept, wide = _widened(ids, keys, x, _for_column(values_fill, value), summary, (False, names_sort))
        parts += [{name(value, labels): column} for labels, column in wide.items()]
    return _finished(data, kept, *parts)


@bind("spread", "data ~key ~value fill")
def spread(data: Any, key: Promise, value: Promise, fill: Any = None) -> List:
    columns = columns_of(frame(data))
    keys, values = selected(columns, key), selected(columns, value)
    [x] = values.values()
    x = x if fill is None else chosen([gaps(x)], [fill], x, x.size)
    kept, wide = _widened(others(columns, [*keys, *values]), keys, x, fill, None, (True, True))
    out = _finished(data, kept, *({label: column} for (label,), column in wide.items()))
    return rebuilt(data, columns_of(out), length(out))


calls_functions("pivot_longer pivot_wider")
