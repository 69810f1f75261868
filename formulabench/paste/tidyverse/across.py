"""One function on several columns: `across`, and its forerunners such as `mutate_if`."""

import functools
import re
from typing import Any

from formulabench.paste.tidyverse.masks import Mask, current
from formulabench.paste.tidyverse.quoting import Quoted, as_function, calls_functions, define
from formulabench.paste.tidyverse.selection import Selection, as_promise, check_distinct, others, selection
from formulabench.paste.tidyverse.tibbles import columns_of, combined, common_size, frame, group_names, sized, tibble
from formulabench.rlang.calls import BASE, binder
from formulabench.rlang.environments import Arguments, Environment, Promise, Promises
from formulabench.rlang.formatting import as_node
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Argument, Call
from formulabench.rlang.values import vector
from formulabench.rlang.vectors import List, text
from formulabench.rlang.workspace import Workspace

bind = binder("dplyr")


def _picked(mask: Mask, columns: Promise | None) -> Selection:
    """Among the columns that are not groups. It is the same for every group, so it is only worked out once."""
    groups = mask.groups
    key = columns and (columns.node, columns.env.parent if isinstance(columns.env, Mask) else columns.env)
    if key not in groups.selections:
        visible = others(groups.columns | {name: parts[0] for name, parts in groups.summaries.items()}, groups.names)
        outside = columns and key and Promise(*key, columns.session)
        groups.selections[key] = selection(visible, outside) if outside else {name: name for name in visible}
    return groups.selections[key]


def _filled(template: str, column: str, function: str) -> str:
    def word(found: re.Match[str]) -> str:
        if found[1].lstrip(".") not in ("col", "fn"):
            raise Refusal(f".names may hold {{.col}} and {{.fn}}, but not {found[0]}. Use rename_with() afterwards.")
        return column if "col" in found[1] else function

    return re.sub(r"\{([^{}]*)\}", word, template)


@bind("across", "~.cols .fns ~... .names")
def across(
    session: Workspace,
    env: Environment,
    dots: Arguments,
    _cols: Any = None,
    _fns: Any = None,
    _names: str | None = None,
) -> List:
    mask, several = current(env), isinstance(_fns, List)
    functions = [(name or str(j), f) for j, (name, f) in enumerate(_fns.items() if several else [("", _fns)], 1)]
    template = _names or ("{.col}_{.fn}" if several else "{.col}")
    results = []
    for old, new in _picked(mask, _cols).items():
        x = mask.groups.column(old, mask.group)
        for name, f in functions:
            value = x if f is None else as_function(session, f, env)(x, dots=dots)
            results.append((_filled(template, new, name), vector(value)))
    check_distinct(name for name, _ in results)
    count = common_size(x for _, x in results)
    return tibble({name: sized(x, count, name) for name, x in results}, count)


def _of_all(operator: str, session: Workspace, env: Environment, **given: Any) -> Any:
    start = vector(operator == "&")
    return functools.reduce(BASE[operator].run, across(session, env, **given).values, start)


bind("if_any", "~.cols .fns ~...")(functools.partial(_of_all, "|"))
bind("if_all", "~.cols .fns ~...")(functools.partial(_of_all, "&"))
bind("c_across", "~cols")(lambda session, env, cols=None: combined(list(across(session, env, [], cols).values)))


@bind("pick", "~...")
def pick(session: Workspace, env: Environment, dots: Promises) -> List:
    columns = Call("c", [Argument(name, x.node) for name, x in dots])
    return across(session, env, [], Promise(columns, dots[0][1].env if dots else env, session))


def _scoped(
    verb: str, session: Workspace, env: Environment, _tbl: Any, _funs: Any, dots: Arguments, **which: Any
) -> Any:
    """`mutate_if(d, test, f)` is `mutate(d, across(where(test), f))`, but for the names and order of the results."""
    columns = others(columns_of(frame(_tbl)), group_names(_tbl))
    if "_predicate" in which:
        test = Promise(Call("where", [as_node(which["_predicate"])], package="dplyr::"), env, session)
        which["_vars"] = Quoted([(None, test)])
    names = list(selection(columns, as_promise(session, which["_vars"])) if which else columns)
    functions = _funs.items() if isinstance(_funs, List) else [("", _funs)]
    parts: Arguments = []
    for j, (name, f) in enumerate(functions, 1):
        name = name or f"fn{j}" * (len(functions) > 1)
        template = "{.col}" if not name else name if len(names) == 1 else f"{{.col}}_{name}"
        given = [as_node(text(names)), as_node(f), Argument(".names", as_node(text([template])))]
        given += [Argument(key, as_node(x)) for key, x in dots]
        parts.append((None, Call("across", given, package="dplyr::")))  # type: ignore[arg-type]
    together = Call("bind_cols", [call for _, call in parts], package="dplyr::")  # so each sees the old columns
    return session.apply(session.functions[verb], [(None, _tbl), (None, Promise(together, env, session))], None, env)


for _verb in ("mutate", "transmute", "summarise", "summarize"):
    for _suffix, _which in {"all": "", "at": ".vars", "if": ".predicate"}.items():
        bind(f"{_verb}_{_suffix}", f".tbl {_which} .funs ...")(functools.partial(_scoped, _verb))
        calls_functions(f"{_verb}_{_suffix}")

define("dplyr", "select_if <- function(.tbl, .predicate) select(.tbl, where(.predicate))")
calls_functions("across if_any if_all select_if")
