"""The verbs that make, pick and change columns."""

from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.paste.counting import long_table
from formulabench.paste.tidyverse.masks import Groups
from formulabench.paste.tidyverse.quoting import as_function, calls_functions, define, resolved
from formulabench.paste.tidyverse.selection import check_distinct, others, selected, selection
from formulabench.paste.tidyverse.tibbles import (
    Columns,
    columns_of,
    combined,
    common_size,
    frame,
    group_names,
    grouped,
    rebuilt,
    sized,
    tibble,
    unique_names,
)
from formulabench.rlang.base.data_frames import as_data_frame
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import as_character, strings
from formulabench.rlang.environments import Arguments, Environment, Language, Promise, Promises
from formulabench.rlang.frames import row_names
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Call, Literal, names_in
from formulabench.rlang.values import length, vector
from formulabench.rlang.vectors import List, is_frame, list_of, text
from formulabench.rlang.workspace import Workspace

bind = binder("dplyr")
_PLACE = "~.before ~.after"


def _placed(columns: Columns, moved: Columns, before: Promise | None, after: Promise | None) -> Columns:
    """By default they come first."""
    names = list(columns)
    marks = [names.index(name) for name in selection(columns, before or after)]
    at = 0 if not marks else min(marks) if before else max(marks) + 1
    return {name: columns[name] for name in names[:at] if name not in moved} | moved | others(columns, moved)


@bind("mutate", f".data ~... ~.by !.keep {_PLACE}")
def mutate(_data: Any, dots: Promises, _by: Any = None, _before: Any = None, _after: Any = None) -> List:
    groups, old = Groups(_data, _by), columns_of(_data)
    groups.mutate(dots)
    columns = groups.columns
    if _before or _after:
        columns = _placed(columns, others(columns, old), _before, _after)
    return rebuilt(_data, columns)


@bind("transmute", ".data ~...")
def transmute(_data: Any, dots: Promises) -> List:
    made = (groups := Groups(_data)).mutate(dots)
    return rebuilt(_data, {name: groups.columns[name] for name in [*others(groups.keys, made), *made]})


def _renamed(data: List, names: dict[str, str]) -> List:
    """With only these columns."""
    check_distinct(names.values())
    columns = columns_of(data)
    data = data.having({"groups": text(names[name] for name in own)}) if (own := group_names(data)) else data
    out = rebuilt(data, {new: columns[old] for old, new in names.items()})
    return grouped(out, [names[name] for name in own]) if "grouped_df" in data.attributes["class"] else out


@method("names<-", "grouped_df", "x value")
@method("colnames<-", "grouped_df", "x value")
def _set_names(x: List, value: list[str]) -> List:
    """The groups follow their columns."""
    if len(value) != x.size:
        raise FormulaBenchError(f"There are {len(value):,} names for {x.size:,} columns.")
    return _renamed(x, dict(zip(columns_of(x), value, strict=True)))


@bind("select", ".data ~...")
def select(_data: Any, dots: Promises) -> List:
    picked = selection(columns_of(frame(_data)), dots)
    return _renamed(_data, {name: name for name in group_names(_data) if name not in picked} | picked)


@bind("rename", ".data ~...")
def rename(_data: Any, dots: Promises) -> List:
    columns = columns_of(frame(_data))
    return _renamed(_data, {name: name for name in columns} | selection(columns, dots))


@bind("rename_with", ".data .fn ~.cols ~...")
def rename_with(session: Workspace, env: Environment, _data: Any, _fn: Any, dots: Arguments, _cols: Any = None) -> List:
    columns = columns_of(frame(_data))
    old = list(selection(columns, _cols) if _cols else columns)
    new = strings(as_function(session, _fn, env)(text(old), dots=dots))
    return _renamed(_data, {name: name for name in columns} | dict(zip(old, new, strict=True)))


calls_functions("rename_with")


@bind("relocate", f".data ~... {_PLACE}")
def relocate(_data: Any, dots: Promises, _before: Any = None, _after: Any = None) -> List:
    picked = selection(columns := columns_of(frame(_data)), dots)
    order = _placed(columns, {name: columns[name] for name in picked}, _before, _after)
    return _renamed(_data, {name: picked.get(name, name) for name in order})


@bind("pull", ".data ~var ~name")
def pull(_data: Any, var: Promise | None = None, name: Promise | None = None) -> Any:
    columns = columns_of(frame(_data))

    def one(promise: Promise) -> Any:
        match promise.node:
            case Call(function="-", children=[Literal(value=float(place))]):  # counted from the right
                return _data.values[-int(place)]
        if len(found := selected(columns, promise)) != 1:
            raise FormulaBenchError("pull() takes one column.")
        return next(iter(found.values()))

    x = one(var) if var else _data.values[-1]
    return x.named(as_character(one(name))) if name else x


bind = binder("Tibbles")


@bind("tibble data_frame", "~... ?.name_repair")
def tibble_(dots: Promises) -> List:
    """A column may use those before it."""
    columns: Columns = {}
    for name, promise in ((name, resolved(x)) for name, x in dots):
        x = promise.within(columns)
        if name and is_frame(x):
            raise Refusal("A column cannot be a data frame. Leave out its name, or put it in list().")
        new = columns_of(x) if is_frame(x) else {} if x is None else {name or promise.label: vector(x)}
        check_distinct([*columns, *new])
        count = common_size((columns := columns | new).values())
        columns = {key: sized(column, count, key) for key, column in columns.items()}
    return tibble(columns)


@bind("tribble")
def tribble(*cells: Any) -> List:
    names = [names_in(x.node)[0] for x in cells if isinstance(x, Language)]
    if not names or len(cells) % len(names):
        raise FormulaBenchError("tribble() takes names such as ~x, and then whole rows.")
    columns = [cells[len(names) + j :: len(names)] for j in range(len(names))]
    joined = [combined(x) if x and all(length(cell) == 1 for cell in x) else list_of(x) for x in columns]
    return tibble(dict(zip(names, joined, strict=True)))


@bind("as_tibble as.tibble", "~x rownames ?.name_repair")
def as_tibble(x: Promise, rownames: str | None = None) -> List:
    value = x.force()
    if "table" in getattr(value, "attributes", {}).get("class", ()):
        return tibble(columns_of(long_table(value, "n", strings_as_factors=False)))
    if not isinstance(value, List) and not vector(value).dim:
        return tibble({"value": value})
    data = value if isinstance(value, List) else as_data_frame(x)
    columns = dict(zip(unique_names([name for name, _ in data.items()]), data.values, strict=True))
    count = length(data) if is_frame(data) else common_size(columns.values())
    first = {rownames: text(row_names(data).labels())} if rownames else {}
    return tibble(first | {name: sized(column, count, name) for name, column in columns.items()}, count)


define(
    "Tibbles",
    """
    is_tibble <- function(x) inherits(x, "tbl_df")
    remove_rownames <- function(.data) { rownames(.data) <- NULL; .data }
    rownames_to_column <- function(.data, var = "rowname")
        remove_rownames(mutate(.data, setNames(tibble(!!rownames(.data)), !!var), .before = 1))
    rowid_to_column <- function(.data, var = "rowid")
        remove_rownames(mutate(.data, setNames(tibble(row_number()), !!var), .before = 1))
    column_to_rownames <- function(.data, var = "rowname") {
        .data <- as.data.frame(.data); rownames(.data) <- .data[[var]]; .data[[var]] <- NULL; .data
    }
    enframe <- function(x, name = "name", value = "value") {
        out <- tibble(.name = if (is.null(names(x))) seq_along(x) else names(x), .value = unname(x))
        setNames(if (is.null(name)) out[2] else out, c(name, value))
    }
    deframe <- function(x) if (ncol(x) == 1) x[[1]] else setNames(x[[2]], x[[1]])
    add_row <- function(.data, ...) remove_rownames(bind_rows(.data, tibble(...)))
    """,
)
