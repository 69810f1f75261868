"""Code as the tidyverse passes it on: `{{ x }}`, `!!x`, `vars()`, and formulas that stand for functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from formulabench.rlang.calls import BINDINGS, Callback, Function, binder, method, snake_case
from formulabench.rlang.environments import Arguments, Closure, Environment, Language, Promise, Promises
from formulabench.rlang.formatting import as_code
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.quoting import rewritten
from formulabench.rlang.tree import Call, Chain, Inlined, Name, Node, operator_of
from formulabench.rlang.workspace import Workspace

[_LAMBDA] = parse_script("function(..., .x = ..1, .y = ..2, . = ..1) NULL")


class Columnar(Environment):
    """Where an expression sees a table. `n()` and `starts_with()` look for the nearest."""

    def evaluate(self, promise: Promise) -> Any:
        """Another expression that sees the same table."""
        raise NotImplementedError


def nearest(env: Environment, kind: type[Columnar], places: str) -> Any:
    if (found := next((each for each in env.chain() if isinstance(each, kind)), None)) is None:
        raise Refusal(f"This can only be used inside {places}.")
    return found


def _embraced(node: Node, promise: Promise) -> Promise | None:
    """The argument that `{{ x }}` stands for, as the caller wrote it."""
    match node:
        case Call(function="{", children=[Call(function="{", children=[Name(name=name) as inner])]):
            held = (promise.env.holder(name) or promise.env).variables.get(name)
            return resolved(held if isinstance(held, Promise) else Promise(inner, promise.env, promise.session))
    return None


def resolved(promise: Promise) -> Promise:
    """With each `{{ x }}` and `!!x` put in its place."""
    if "{{" not in promise.node.text and "!!" not in promise.node.text:
        return promise

    def injected(node: Node) -> Node:
        if isinstance(node, Chain):  # `!!` binds tighter than it parses
            first, *rest = node.children
            return Chain([injected(first), *(rewritten(each, replacement) for each in rest)], node.operators)
        if operator_of(node) == "!":
            raise Refusal("!!! is not supported. Use all_of() for names, or do.call().")
        return as_code(promise.session.evaluate(node, promise.env))

    def replacement(node: Node) -> Node | None:
        if inner := _embraced(node, promise):
            later = Function("{{", lambda env: nearest(env, Columnar, "a verb").evaluate(inner), signature="")
            call = Call("", [Inlined("", later)])
            call.text = inner.node.text
            return call
        match node:
            case Call(function="!", children=[Call(function="!", children=[operand])]):
                return injected(operand)
        return None

    return _embraced(promise.node, promise) or Promise(
        rewritten(promise.node, replacement), promise.env, promise.session
    )


@dataclass(frozen=True, repr=False)
class Quoted:
    """What `vars()` was given."""

    in_words = "a list of variables"
    dots: Promises

    def __repr__(self) -> str:
        return f"vars({', '.join(x.node.text for _, x in self.dots)})"


binder("dplyr")("vars", "~...")(lambda dots: Quoted([(name, resolved(x)) for name, x in dots]))


def as_function(session: Workspace, x: Any, env: Environment) -> Callback:
    """From a function, its name, or a formula such as `~ .x + 1`."""
    if isinstance(x, Language) and isinstance(x.node, Call) and x.node.function == "~":
        assert isinstance(_LAMBDA, Call)
        x = Closure(Call("function", [*_LAMBDA.arguments[:-1], x.node.children[0]]), x.env or env)
    return Callback(session.function_of(x, env), session, env)


def calls_functions(names: str) -> None:
    """Tell `skip` that these bindings call what they are given, as a parameter of type `Callback` would."""
    for name in names.split():
        BINDINGS[name].takes_function = True


def run_code(session: Workspace, code: Node, **variables: Any) -> Any:
    """Evaluate R of our own, which sees none of the script's variables."""
    return session.evaluate(code, Environment(None, variables))


def define(group: str, code: str, of: str = "", **declared: Any) -> None:
    """Bind functions that only rephrase others, from R such as `between <- function(x, left, right) ...`.

    With `of`, they are the methods for that class.
    """
    bind = binder(group, silent=None, **declared)
    for statement in parse_script(code):
        name, node = statement.children
        assert isinstance(node, Call)
        closure = Closure(node, Environment())
        signature = " ".join(f"~{formal}" for formal in closure.formals)
        enter = method(name.text, of, signature, silent=None) if of else bind(name.text, signature)
        enter(_calling(closure))


def _calling(closure: Closure) -> Callable[..., Any]:
    formals = {snake_case(formal): formal for formal in closure.formals}

    def run(session: Workspace, env: Environment, dots: Arguments = (), **given: Promise) -> Any:  # type: ignore[assignment]
        return session.apply(closure, [*((formals[key], x) for key, x in given.items()), *dots], None, env)

    return run
