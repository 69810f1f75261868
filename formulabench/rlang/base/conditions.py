"""Errors, warnings and messages, and their handlers."""

import sys
import warnings
from collections.abc import Collection
from typing import Any

from formulabench.errors import FormulaBenchError, FormulaBenchWarning, warn
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import own_class
from formulabench.rlang.coercion import HANDLING_WARNINGS, string, strings
from formulabench.rlang.environments import Arguments, Environment, Frame, Promise, Promises
from formulabench.rlang.limits import Refusal, check_text
from formulabench.rlang.vectors import List, Logical, named_list, text
from formulabench.rlang.workspace import Workspace

bind = binder("Conditions")


class Stopped(FormulaBenchError):
    """From `stop`, with the condition that a handler gets."""

    def __init__(self, condition: List) -> None:
        super().__init__(string(condition.get("message")))
        self.condition = condition


class _Signal(BaseException):
    """A warning or a message on its way to a handler. It is no error, so nothing else may catch it."""

    def __init__(self, condition: List) -> None:
        self.condition = condition


def condition_of(message: str, kind: str) -> List:
    classes = (f"simple{kind.title()}", kind, "condition")
    return named_list([("message", text([message])), ("call", None)]).having({"class": classes})


def _condition(dots: Arguments, kind: str, end: str = "") -> List:
    if len(dots) == 1 and "condition" in own_class(dots[0][1]):
        return dots[0][1]
    words = [word for _, x in dots for word in strings(x)]
    check_text(sum(map(len, words)))
    return condition_of("".join(words) + end, kind)


def _signal(session: Workspace, condition: List) -> bool:
    """Go to the innermost handler of the condition. False if the innermost is one that only silences it."""
    for classes, silences in reversed(session.handlers):
        if any(name in classes for name in own_class(condition)):
            if silences:
                return False
            raise _Signal(condition)
    return True


@bind("stop", "... ?call. ?domain")
def stop(dots: Arguments) -> None:
    raise Stopped(_condition(dots, "error"))


@bind("warning", "... ?call. ?immediate. ?domain", silent=True)
def warning(session: Workspace, dots: Arguments) -> Any:
    if _signal(session, condition := _condition(dots, "warning")):
        warn(string(condition.get("message")))
    return condition.get("message")


@bind("message", "... ?domain appendLF", silent=True)
def message(session: Workspace, dots: Arguments, append_lf: bool = True) -> None:
    if _signal(session, condition := _condition(dots, "message", "\n" * append_lf)):
        print(string(condition.get("message")), end="", file=sys.stderr)


@bind("stopifnot", "~...", silent=True)
def stopifnot(dots: Promises) -> None:
    for name, test in dots:
        if not isinstance(value := test.force(), Logical) or not (value.values == 1).all():
            verdict = "are not all TRUE" if isinstance(value, Logical) and value.size > 1 else "is not TRUE"
            raise Stopped(condition_of(name or f"{test.node} {verdict}", "error"))


def _handled(session: Workspace, expr: Promise, classes: Collection[str], silences: bool) -> Any:
    """Evaluate with a handler in place. The package's own warnings, which are Python's, reach it too."""
    of_warnings = "warning" in classes or "condition" in classes
    session.handlers.append((classes, silences))
    token = HANDLING_WARNINGS.set(not silences if of_warnings else HANDLING_WARNINGS.get())
    try:
        if not of_warnings:
            return expr.force()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if silences else "error", FormulaBenchWarning)
            return expr.force()
    finally:
        HANDLING_WARNINGS.reset(token)
        session.handlers.pop()


@bind("suppressWarnings", "~expr ?classes", silent=None)
def suppress_warnings(session: Workspace, expr: Promise) -> Any:
    return _handled(session, expr, ["warning"], True)


@bind("suppressMessages suppressPackageStartupMessages", "~expr ?classes", silent=None)
def suppress_messages(session: Workspace, expr: Promise) -> Any:
    return _handled(session, expr, ["message"], True)


def _caught(error: BaseException) -> List:
    if isinstance(error, Stopped | _Signal):
        return error.condition
    return condition_of(str(error), "warning") if isinstance(error, Warning) else condition_of(error.message, "error")  # type: ignore[attr-defined]


@bind("tryCatch", "~expr ... ~finally", silent=None)
def try_catch(
    session: Workspace, env: Environment, dots: Arguments, expr: Promise | None = None, finally_: Promise | None = None
) -> Any:
    handlers = {name: handler for name, handler in reversed(dots) if name}
    try:
        return expr and _handled(session, expr, handlers, False)
    except Refusal:
        raise
    except (FormulaBenchError, FormulaBenchWarning, _Signal) as error:
        condition = _caught(error)
        if (name := next((name for name, _ in dots if name in own_class(condition)), None)) is None:
            raise
        return session.apply(session.function_of(handlers[name], env), [(None, condition)], None, env)
    finally:
        if finally_:
            visible = session.visible
            finally_.force()
            session.visible = visible


@bind("try", "~expr silent", silent=None)
def try_(session: Workspace, expr: Promise, silent: bool = False) -> Any:
    try:
        return expr.force()
    except Refusal:
        raise
    except FormulaBenchError as error:
        report, session.visible = f"Error : {error.message}\n", False
        if not silent:
            print(report, end="", file=sys.stderr)
        return text([report]).having({"class": ("try-error",), "condition": _caught(error)})


@bind("on.exit", "~expr add after", silent=True)
def on_exit(env: Environment, expr: Promise | None = None, add: bool = False, after: bool = True) -> None:
    if isinstance(env, Frame):
        old, new = env.exits if add else (), (expr,) if expr else ()
        env.exits = old + new if after else new + old


bind("conditionMessage")(lambda c: c.get("message"))
bind("conditionCall")(lambda c: c.get("call"))
bind("simpleError", "message ?call")(lambda message: condition_of(string(message), "error"))
bind("simpleWarning", "message ?call")(lambda message: condition_of(string(message), "warning"))
bind("warnings", "?...", silent=True)(lambda: None)


@method("print", "condition", "x ?...", silent=True)
def _print(x: List) -> List:
    print(f"<{own_class(x)[0]}: {string(x.get('message'))}>")
    return x
