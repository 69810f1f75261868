"""stringr's commonest functions, as base R's. They take one pattern, and NA stays NA."""

import re
from typing import Any

from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import ANY_FUNCTION, EVERY_VARIABLE, binder
from formulabench.rlang.coercion import string
from formulabench.rlang.environments import Arguments, Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Literal, Node
from formulabench.rlang.values import length
from formulabench.rlang.vectors import text
from formulabench.rlang.workspace import Workspace


def _changed(call: Node) -> list[str]:
    """Its text is code, which may assign unless it is seen not to."""
    texts = [x for name, x in getattr(call, "arguments", ()) if not name]
    plain = texts and all(isinstance(x, Literal) and not re.search(r"\{(?![\w.$ ]*\})", x.text) for x in texts)
    return [ANY_FUNCTION, *[EVERY_VARIABLE] * (not plain)]


@binder("stringr")("glue str_glue", "... .sep", writes=_changed)
def glue(session: Workspace, env: Environment, dots: Arguments, _sep: str = "") -> Any:
    """What lies between braces is code, which also sees the named arguments. Doubled braces stand for themselves."""
    scope = Environment(env, {name: x for name, x in dots if name})
    template = _sep.join(string(x) for name, x in dots if not name)
    parts = re.split(r"(\{\{|\}\}|\{[^{}]*\})", template)
    if re.search(r"[{}]|\n(\s|$)|^\s*\n", "_".join(parts[::2])) or any(name[0] == "." for name in scope.variables):
        raise Refusal("glue() takes no options, braces within braces, or lines to trim. Use paste0().")
    values = [
        part if not at % 2 else part[0] if part in ("{{", "}}") else session.evaluate(parse(part[1:-1]), scope)
        for at, part in enumerate(parts)
    ]
    joined = session.built_in("paste0", env, *values)  # type: ignore[attr-defined]
    return (joined if all(map(length, values)) else text([])).having({"class": ("glue",)})


define("", r"print <- function(x, ...) { writeLines(unclass(x)); invisible(x) }", of="glue")
define(
    "stringr",
    r"""
    str_detect <- function(string, pattern, negate = FALSE)
        replace(xor(grepl(pattern, string), negate), is.na(string), NA)
    str_replace <- function(string, pattern, replacement) sub(pattern, replacement, string)
    str_replace_all <- function(string, pattern, replacement) gsub(pattern, replacement, string)
    str_remove <- function(string, pattern) sub(pattern, "", string)
    str_remove_all <- function(string, pattern) gsub(pattern, "", string)
    str_c <- function(..., sep = "", collapse = NULL) {
        found <- paste(..., sep = sep); found[Reduce(`|`, lapply(list(...), is.na))] <- NA
        if (is.null(collapse)) found else if (anyNA(found)) NA_character_ else paste(found, collapse = collapse)
    }
    str_sub <- function(string, start = 1, end = -1)
        substring(string, start + (start < 0) * (nchar(string) + 1), end + (end < 0) * (nchar(string) + 1))
    str_length <- function(string) replace(nchar(string), is.na(string), NA)
    str_trim <- function(string, side = "both") trimws(string, side)
    str_extract <- function(string, pattern) {
        at <- regexpr(pattern, string); ifelse(at > 0, substring(string, at, at + attr(at, "match.length") - 1), NA)
    }
    str_to_lower <- function(string) tolower(string)
    str_to_upper <- function(string) toupper(string)
    """,
)
define(
    "Data frames",
    r"""
    clean_names <- function(dat) {
        x <- gsub("#", "_number_", gsub("%", "_percent_", gsub("['\"]", "", names(dat))))
        stopifnot(!grepl("[^ -~]", x))
        x <- gsub("([A-Z])([A-Z][a-z])", "\\1_\\2", gsub("([a-z][0-9]*)([A-Z])", "\\1_\\2", x))
        x <- gsub("^_|_$", "", gsub("[^a-z0-9]+", "_", tolower(x))); x <- ifelse(grepl("^[a-z]", x), x, paste0("x", x))
        while (anyDuplicated(x)) {
            count <- ave(seq_along(x), x, FUN = seq_along); x <- ifelse(count > 1, paste0(x, "_", count), x)
        }
        setNames(dat, x)
    }
    """,
)
