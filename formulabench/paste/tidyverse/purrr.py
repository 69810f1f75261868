"""purrr's `map` family, as base R's `lapply` and `Map`."""

from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.paste.tidyverse.quoting import as_function, calls_functions, define
from formulabench.paste.tidyverse.tibbles import combined
from formulabench.rlang.calls import Function, binder
from formulabench.rlang.coercion import coerce, size_of
from formulabench.rlang.environments import Environment
from formulabench.rlang.indexing import element
from formulabench.rlang.vectors import ATOMIC, List
from formulabench.rlang.workspace import Workspace

bind = binder("purrr")
_TYPES = {"dbl": "double", "int": "integer", "lgl": "logical", "chr": "character"}


@bind("as_mapper", ".f")
def as_mapper(session: Workspace, env: Environment, _f: Any) -> Any:
    """A name or a number picks that entry."""
    if isinstance(_f, ATOMIC):
        return Function("pluck", lambda x: element(x, [_f], session))
    return as_function(session, _f, env).function


@bind("list_simplify", "x ptype")
def list_simplify(x: List, ptype: Any = None) -> Any:
    if any(size_of(each) != 1 for each in x.values):
        raise FormulaBenchError("Each result must be a single value. For others, use map().")
    out = combined(list(x.values)) or ptype
    if ptype is not None and out.type != ptype.type:
        exact = (
            "character" not in (out.type, ptype.type) and not (coerce(out, ptype.type).values - out.values > 0).any()
        )
        if not exact or (ptype.type != "double" and (out.values % 1 > 0).any()):
            raise FormulaBenchError(f"The results are of type {out.type}, where {ptype.type} is needed.")
        out = coerce(out, ptype.type)
    return out.bare().named(x.names)


_MAPS = {
    "map": (".x, .f, ...", "lapply(.x, as_mapper(.f), ...)"),
    "map2": (
        ".x, .y, .f, ...",
        "setNames(mapply(as_mapper(.f), .x, .y, MoreArgs = list(...), SIMPLIFY = FALSE), names(.x))",
    ),
}
_RESULTS = {"": "{}", "_dfc": "bind_cols({})"} | {f"_{k}": f"list_simplify({{}}, {v}())" for k, v in _TYPES.items()}
for _name, (_formals, _body) in _MAPS.items():
    for _suffix, _result in _RESULTS.items():
        define("purrr", f"{_name}{_suffix} <- function({_formals}) {_result.format(_body)}")
    for _suffix in ("_df", "_dfr"):
        define("purrr", f"{_name}{_suffix} <- function({_formals}, .id = NULL) bind_rows({_body}, .id = .id)")
    calls_functions(" ".join(_name + suffix for suffix in [*_RESULTS, "_df", "_dfr"]))

define(
    "purrr",
    """
    set_names <- function(x, nm = x) setNames(x, nm)
    walk <- function(.x, .f, ...) { map(.x, .f, ...); invisible(.x) }
    imap <- function(.x, .f, ...) map2(.x, if (is.null(names(.x))) seq_along(.x) else names(.x), .f, ...)
    pmap <- function(.l, .f, ...) setNames(nm = names(.l[[1]]),
        do.call(mapply, c(list(as_mapper(.f), MoreArgs = list(...), SIMPLIFY = FALSE, USE.NAMES = FALSE), as.list(.l))))
    pmap_dbl <- function(.l, .f, ...) list_simplify(pmap(.l, .f, ...), double())
    reduce <- function(.x, .f, ..., .init, .dir = "forward") {
        stopifnot(.dir == "forward"); f <- as_mapper(.f)
        Reduce(function(x, y) f(x, y, ...), if (missing(.init)) .x else c(list(.init), as.list(.x)))
    }
    keep <- function(.x, .p, ...) .x[map_lgl(.x, .p, ...)]
    discard <- function(.x, .p, ...) .x[!map_lgl(.x, .p, ...)]
    pluck <- function(.x, ..., .default = NULL) Reduce(function(x, at) x[[at]], list(...), .x) %||% .default
    list_rbind <- function(x, names_to = NULL) bind_rows(x, .id = names_to)
    """,
)
calls_functions("as_mapper walk imap pmap pmap_dbl reduce keep discard")
