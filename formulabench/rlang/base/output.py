"""Printing, and the options that govern it."""

import contextlib
import io
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import strings, without_levels
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments, Environment, Language, Promises
from formulabench.rlang.formatting import Style, deparse, format_cells
from formulabench.rlang.limits import check_text
from formulabench.rlang.printing import frame_lines, print_value
from formulabench.rlang.tree import Node
from formulabench.rlang.values import describe, flag, whole
from formulabench.rlang.vectors import ATOMIC, Dates, Double, List, Vector, is_frame, named_list, text
from formulabench.rlang.workspace import Workspace

OPTIONS = "the options"  # state that can go stale: those options that change a fit
bind = binder("Printing and options", silent=True)
_DEFAULTS = {"digits": 7, "scipen": 0, "width": 80, "contrasts": ["contr.treatment", "contr.poly"]}


@bind("print print.default print.data.frame", "x digits quote na.print right row.names ?...")
def print_(
    session: Workspace,
    env: Environment,
    x: Any,
    digits: Any = None,
    quote: bool = True,
    na_print: str | None = None,
    right: bool | None = None,
    row_names: bool = True,
) -> Any:
    style = session.style._replace(quote=quote, na=na_print, right=bool(right))
    style = style._replace(digits=whole(digits, 1, 22)) if digits else style
    if is_frame(x) and (right is False or not row_names):
        print("\n".join(frame_lines(x, style._replace(right=right is not False), row_names)))
    else:
        print_value(x, style, lambda item: session.show(item, env))
    return x


@method("print", "noquote", "x ?...", silent=True)
def _print_bare(session: Workspace, env: Environment, x: Vector) -> Vector:
    print_(session, env, x.having({"class": None}), quote=False)
    return x


def _words(x: Any, style: Style) -> list[str]:
    if x is None or (isinstance(x, Language) and x.type == "symbol"):
        return strings(x)
    if isinstance(x, List) and all(isinstance(item, ATOMIC) and item.size == 1 for item in x.values):
        return [word for item in x.values for word in _words(item, style)]
    if not isinstance(x, ATOMIC):
        raise FormulaBenchError(f"cat() cannot print {describe(x)}. Use print().")
    x = Double(x.values) if isinstance(x, Dates) else without_levels(x)
    return [format_cells(x.at([k]), style)[0] for k in range(x.size)] if isinstance(x, Double) else strings(x)


@bind("cat", "... !file sep fill !labels !append")
def cat(session: Workspace, dots: Arguments, sep: Any = " ", fill: Any = False) -> None:
    words, joints = [word for _, x in dots for word in _words(x, session.style)], strings(sep) or [""]
    parts = [joints[(k - 1) % len(joints)] * (k > 0) + word for k, word in enumerate(words)]
    print("".join(parts), end="\n" * (flag(fill) or any("\n" in joint for joint in joints)))


@bind("writeLines", "text !con sep")
def write_lines(text: list[str], sep: str = "\n") -> None:
    print("".join(line + sep for line in text), end="")


@bind("dput", "x")
def dput(x: Any) -> Any:
    print(deparse(x))
    return x


@bind("capture.output", "~... !file", silent=False)
def capture_output(session: Workspace, env: Environment, dots: Promises) -> Any:
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        for _, code in dots:
            value = code.force()
            if session.visible:
                session.show(value, env)
    check_text(max(map(len, lines := stream.getvalue().splitlines()), default=0))
    return text(lines)


def _options_set(call: Node) -> list[str]:
    """Only a few options change a fit. An unnamed argument is a list that may hold them."""
    names = {name for name, _ in getattr(call, "arguments", [(None, call)])}
    return [OPTIONS] if names & {None, "contrasts", "na.action"} else []


@bind("options", "...", writes=_options_set)
def options(session: Workspace, dots: Arguments) -> List:
    """An option that nothing here reads is kept, and has no effect."""
    given = [pair for name, x in dots for pair in ([(name, x)] if name else x.items() if isinstance(x, List) else [])]
    before, old = dict(session.options), named_list((name, get_option(session, name)) for name, _ in given)
    if len(strings(dict(given).get("contrasts"))) not in (0, 2):
        raise FormulaBenchError('options(contrasts = ) needs two names, such as c("contr.sum", "contr.poly").')
    session.options.update(given)
    try:
        session.style  # noqa: B018  (which checks them)
    except FormulaBenchError:
        session.options = before
        raise
    return old


@bind("getOption", silent=False)
def get_option(session: Workspace, x: str, default: Any = None) -> Any:
    return session.options.get(x) or to_r(_DEFAULTS.get(x, default))


def default_na_action(session: Workspace) -> str:
    """The name of what `options(na.action = )` has chosen, or a blank."""
    chosen = session.options.get("na.action")
    return getattr(chosen, "name", None) or "".join(strings(chosen))
