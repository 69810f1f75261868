"""Control flow, function definitions, formulas and pipes. These get the call itself, and evaluate what they choose."""

import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang import limits
from formulabench.rlang.calls import BINDINGS, Function, binder
from formulabench.rlang.checking import root
from formulabench.rlang.coercion import coerce, entries, size_of, string, without_levels
from formulabench.rlang.environments import MISSING, Closure, Environment, Jump, Language, Promise, enclosed, forced
from formulabench.rlang.limits import Refusal
from formulabench.rlang.quoting import piped
from formulabench.rlang.skipping import may_end
from formulabench.rlang.tree import Call, Chain, Name, Node
from formulabench.rlang.values import describe, number
from formulabench.rlang.vectors import ATOMIC, Logical, is_factor, is_text
from formulabench.rlang.workspace import Workspace

T = TypeVar("T")
GROUP = "Syntax"


def syntax(names: str, **declared: Any) -> Callable[[T], T]:
    def enter(run: Any) -> Any:
        for name in names.split():
            BINDINGS[name] = Function(name, run, signature="~...", group=GROUP, syntax=run, **declared)
        return run

    return enter


def truth(x: Any, where: str) -> float:
    """1, 0 or NaN."""
    if not isinstance(x, ATOMIC) or x.size != 1:
        found = f"{x.size:,} values" if isinstance(x, ATOMIC) else describe(x)
        raise FormulaBenchError(f"{where} needs a single TRUE or FALSE, but got {found}. any() and all() give one.")
    return float((x if type(x) is Logical else coerce(x, "logical")).values[0])


def _holds(session: Workspace, test: Node, env: Environment) -> bool:
    if (value := truth(session.evaluate(test, env), "The condition")) != value:
        raise FormulaBenchError("The condition is a missing value, where TRUE or FALSE is needed.", test.span)
    return value == 1


@syntax("{")
def _braces(session: Workspace, node: Call, env: Environment) -> Any:
    value, session.visible = None, True
    for statement in node.children:
        value = session.evaluate(statement, env)
    return value


@syntax("(")
def _brackets(session: Workspace, node: Call, env: Environment) -> Any:
    value, session.visible = session.evaluate(node.children[0], env), True
    return value


@syntax("if")
def _if(session: Workspace, node: Call, env: Environment) -> Any:
    test, *branches = node.children
    chosen, session.visible = branches if _holds(session, test, env) else branches[1:], False
    return session.evaluate(chosen[0], env) if chosen else None


def _turn(session: Workspace, body: Node, env: Environment) -> bool:
    """Run the body of a loop once. False if it breaks."""
    session.count_steps()
    try:
        session.evaluate(body, env)
    except Jump as jump:
        if jump.word == "return" or jump.env is not env:
            raise
        return jump.word == "next"
    return True


@syntax("for", writes=lambda call: [root(call)])
def _for(session: Workspace, node: Call, env: Environment) -> None:
    variable, source, body = node.children
    items, name = session.evaluate(source, env), root(variable)
    for item in entries(coerce(items, "character") if is_factor(items) else items):
        env.variables[name] = item if isinstance(item, ATOMIC) else session.labelled(name, item)
        if not _turn(session, body, env):
            break
    session.visible = False


@syntax("while repeat")
def _while(session: Workspace, node: Call, env: Environment) -> None:
    *test, body = node.children
    turns, deadline = 0, time.monotonic() + limits.MAX_OPEN_SECONDS
    while (not test or _holds(session, test[0], env)) and _turn(session, body, env):
        if (turns := turns + 1) == limits.MAX_IDLE_TURNS and not may_end(session, node, env):
            raise Refusal("This loop never ends: it has no break, and changes nothing in its condition.")
        if time.monotonic() > deadline:
            raise Refusal(
                f"The limit is {limits.MAX_OPEN_SECONDS:,} seconds for a while or a repeat. Does the loop end? "
                "A for loop may take longer."
            )
    session.visible = False


@syntax("break next")
def _leave(session: Workspace, node: Call, env: Environment) -> None:
    raise Jump(node.function, env)


@syntax("return")
def _return(session: Workspace, node: Call, env: Environment) -> None:
    if len(node.children) > 1:
        raise FormulaBenchError("return() takes one value. Put several in a list.")
    session.visible = True
    raise Jump("return", env, session.evaluate(node.children[0], env) if node.children else None)


@syntax("function")
def _function(session: Workspace, node: Call, env: Environment) -> Closure:
    session.visible = True
    return Closure(node, env)


@syntax("~")
def _formula(session: Workspace, node: Node, env: Environment) -> Language:
    session.visible = True
    return Language(node, env)


@syntax("?")
def _help(session: Workspace, node: Node, env: Environment) -> None:
    session.visible = False


@syntax("&& ||")
def _short_circuit(session: Workspace, node: Chain, env: Environment) -> Logical:
    operator, (left, right) = node.operators[-1], node.split()
    decisive = float(operator == "||")
    if (value := truth(session.evaluate(left, env), operator)) != decisive:
        other = truth(session.evaluate(right, env), operator)
        value = other if other == decisive or value == value else value
    session.visible = True
    return Logical(np.array([value]))


@binder("Functions")("switch", "EXPR ~...", silent=None, gaps=True)
def switch(session: Workspace, EXPR: Any, dots: list[tuple[str | None, Any]]) -> Any:
    if size_of(EXPR) != 1:
        raise FormulaBenchError("switch() needs a single value to choose by.")
    if is_text(EXPR):
        names = [name for name, _ in dots]
        wanted = string(EXPR) if string(EXPR) in names else None
        chosen = [x for _, x in dots[names.index(wanted) :] if x is not MISSING] if wanted in names else []
    else:
        place = int(number(without_levels(EXPR)))
        chosen = [x for _, x in dots[place - 1 : place] if place > 0]
    session.visible = False
    return forced(chosen[0]) if chosen else None


@syntax("|>")
def _pipe(session: Workspace, node: Chain, env: Environment) -> Any:
    return session.evaluate(piped(*node.split(), "|>"), env)


def _assigned_by_pipe(call: Node) -> Iterable[str]:
    return [root(call)] if "%<>%" in getattr(call, "operators", ()) else []


@syntax("%>% %T>% %$% %<>%", writes=_assigned_by_pipe)
def _magrittr(session: Workspace, node: Chain, env: Environment) -> Any:
    operator, (left, right) = node.operators[-1], node.split()
    if node.operators[0] == "%<>%":
        pipeline = Chain(node.children, ["%>%", *node.operators[1:]], node.span)
        return session.evaluate(Chain([node.children[0], pipeline], ["<-"], node.span), env)
    value = session.evaluate(left, env)
    inner = Environment(enclosed(value, env) if operator == "%$%" else env, {".": value})
    result = session.evaluate_returning(piped(Name("."), right, operator), inner)
    if operator == "%T>%":
        result, session.visible = value, True
    return result


bind = binder("Functions")
bind("invisible", silent=True)(lambda x=None: x)
bind("force")(lambda x: x)
bind("%||%", "x ~y")(lambda x, y: Promise.force(y) if x is None else x)
