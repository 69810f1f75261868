"""Evaluation of formulas and scripts alike, with fixed tables of functions. Nothing here can reach Python's `eval`."""

import math
import re
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang import limits
from formulabench.rlang.calls import BASE, GENERICS, METHODS, RANDOM, Function, match_arguments
from formulabench.rlang.classes import FUNCTION_TYPES, method_classes, own_class
from formulabench.rlang.coercion import string
from formulabench.rlang.environments import (
    DOTS,
    MISSING,
    Arguments,
    Closure,
    Dots,
    Environment,
    Frame,
    Indirect,
    Jump,
    Language,
    Promise,
    Stale,
    Unshared,
    dot,
    dots_of,
    forced,
)
from formulabench.rlang.formatting import as_node
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import EMPTY, INDIRECT, Argument, Call, Chain, Inlined, Literal, Name, Node, Supplied
from formulabench.rlang.values import NUMBERS, describe, from_python
from formulabench.rlang.vectors import NAN, Double, Integer, List, Logical, is_text, text

TOO_DEEP = f"Functions call each other too deep: the limit is {limits.MAX_CALL_DEPTH:,}. Does the recursion end?"


class Interpreter:
    """Evaluates nodes in environments. A subclass says what a name means if no environment has it."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.functions = functions
        self.visible = True  # whether the last value would be printed
        self.depth = self.steps = self.draws = 0  # `draws` counts the calls of functions that draw
        self.deadline = math.inf  # of the statement that is running
        self.stale: dict[str, Stale] = {}  # state, such as the random numbers, that a skipped line would have changed

    def outside(self, node: Any) -> Any:
        raise NotImplementedError

    def evaluate(self, node: Any, env: Any) -> Any:
        kind = type(node)
        try:
            if kind is Name:
                name, start = node.name, env
                while env is not None and name not in env.variables:
                    env = env.parent
                if env is None or node.package:
                    if name[:2] == ".." and name[2:].isdecimal() and start is not None:
                        return dot(start, int(name[2:]))
                    value = self.outside(node)
                elif isinstance(value := env.variables[name], Indirect):
                    value = value.read(env, name)
            elif kind is Call:
                return self.call(node, env)
            elif kind is Chain:
                return self.chain(node, env)
            elif kind is Literal:
                value = node.vector = node.vector or _literal(node)
            elif kind is Inlined or kind is Supplied:
                value = node.value if kind is Inlined else self.outside(node)
            elif node is EMPTY:
                value = None
            else:
                raise Refusal(no_value(node))
        except FormulaBenchError as error:
            error.span = error.span or node.span
            raise
        except MemoryError as error:
            raise Refusal(f"There is not enough memory for this. {error}", node.span) from error
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error) as error:
            who = f"{node.function}()" if kind is Call and node.function[:1].isalpha() else "This"
            raise Refusal(f"{who} cannot use these arguments: {error}", node.span) from error
        self.visible = True
        return value

    def find_function(self, name: str, env: Any) -> Any:
        """As in R, a variable that holds no function is passed over. None if there is no such function."""
        while env is not None:
            if name in env.variables:
                value = env.variables[name]
                if isinstance(value, Stale):
                    if value.may_be_function or name not in self.functions:
                        value.read(env, name)
                elif isinstance(value, Indirect) and not isinstance(value, Unshared) and value is not MISSING:
                    value = value.read(env, name)
                if isinstance(value, FUNCTION_TYPES):
                    return value
            env = env.parent
        return self.functions.get(name)

    def function_of(self, x: Any, env: Any) -> Any:
        """A function, given as itself or by its name."""
        if isinstance(x, FUNCTION_TYPES):
            return x
        if not isinstance(x, str) and not is_text(x) and not (isinstance(x, Language) and x.type == "symbol"):
            raise FormulaBenchError(f"A function is needed here, not {describe(x)}.")
        name = x.node.name if isinstance(x, Language) else string(x)  # type: ignore[attr-defined]
        if (found := self.find_function(name, env)) is None:
            raise self.unknown_function(Call(name or "?", []))
        return found

    def unknown_function(self, node: Call) -> FormulaBenchError:
        return Refusal(f"{node.function}() is not supported.", node.span)

    def chain(self, node: Chain, env: Any) -> Any:
        last = self.find_function(node.operators[-1], env)
        if isinstance(last, Function) and last.syntax:
            return last.syntax(self, node, env)
        if len(node.operators) == 1 or node.operators[0][0] in "%|&":  # among which some operator may be lazy
            left, right = node.split()
            if not isinstance(last, Function):
                operands: Arguments = [(None, Promise(left, env, self)), (None, Promise(right, env, self))]
                return self.apply(last or self.operator(node.operators[-1], env), operands, node, env)
            if len(node.operators) < limits.MAX_NESTING:
                return self.operate(last, self.evaluate(left, env), self.evaluate(right, env), env)
        value = self.evaluate(node.children[0], env)
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            value = self.operate(self.operator(operator, env), value, self.evaluate(operand, env), env)
        return value

    def operator(self, name: str, env: Any) -> Any:
        if (found := self.find_function(name, env)) is None:
            hint = " To compare, write '=='." if name == "=" else ""
            raise Refusal(f"The operator {name!r} cannot be used here.{hint}")
        return found

    def operate(self, operator: Any, left: Any, right: Any, env: Any) -> Any:
        plain = type(left) in NUMBERS and type(right) in NUMBERS and not left.attributes and not right.attributes
        if plain and type(operator) is Function and operator is BASE.get(operator.name):
            self.visible = True
            return operator.run(left, right)
        operands: Arguments = [(None, left), (None, right)]
        if env is not None and isinstance(operator, Function):
            for x in (left, right):
                if found := self.find_method(operator.name, method_classes(x), env):
                    return self.apply(found[0], operands, None, env, (operator.name, found[1]))
        return self.apply(operator, operands, None, env, ("", ()))

    def call(self, node: Call, env: Any) -> Any:
        arguments = node.arguments
        if node.function == INDIRECT:
            function, arguments = self.evaluate(node.children[0], env), arguments[1:]
            if not isinstance(function, FUNCTION_TYPES):
                raise FormulaBenchError(f"{node.children[0]} is {describe(function)}, and not a function.")
        elif (function := self.find_function(node.function, None if node.package else env)) is None:
            raise self.unknown_function(node)
        elif type(function) is Function and function.syntax:
            return function.syntax(self, node, env)
        eager = type(function) is Function and function.eager and function.name not in GENERICS
        return self.apply(function, self.arguments(arguments, env, eager), node, env)

    def arguments(self, written: tuple[Argument, ...], env: Any, eager: bool = False) -> Arguments:
        """The values or else the promises, with the caller's `...` in its place."""
        found: Arguments = []
        for name, node in written:
            if node.text == DOTS and env is not None:
                found += [(key, forced(x)) for key, x in dots_of(env)] if eager else dots_of(env)
            elif node is EMPTY:
                found.append((name, MISSING))
            else:
                found.append((name, self.evaluate(node, env) if eager else Promise(node, env, self)))
        return found

    def find_method(self, generic: str, classes: tuple[str, ...], env: Any) -> tuple[Any, tuple[str, ...]] | None:
        """The method for the first class that has one, and the classes after that. A script's own comes first."""
        for place, name in enumerate(f"{generic}.{each}" for each in classes):
            if found := (env.holder(name) and self.find_function(name, env)) or METHODS.get(name):
                return found, classes[place + 1 :]
        return None

    def apply(self, function: Any, arguments: Arguments, call: Any, env: Any, dispatched: Any = None) -> Any:
        """Call a function. `dispatched` is the generic and the classes left, if it was chosen as a method."""
        if type(function) is Closure:
            return self.apply_closure(function, arguments, call, env, dispatched)
        generic = function.name in GENERICS
        if dispatched is None and env is not None and arguments and (generic or function.strict_in_first):
            x = dispatch_value(function.formals, arguments)
            if (generic or own_class(x)) and (found := self.find_method(function.name, method_classes(x), env)):
                return self.apply(found[0], arguments, call, env, (function.name, found[1]))
        self.draws += function.draws
        if self.stale:
            for state in self.stale.keys() & {*function.reads, *[RANDOM] * function.draws}:
                self.stale[state].read(None, state)
        if function.run is function.syntax:
            nodes = [Argument(name, EMPTY if x is MISSING else as_node(forced(x))) for name, x in arguments]
            binary = len(nodes) == 2 and not function.name[0].isalpha() and function.name not in "{$@"
            node = Chain([x for _, x in nodes], [function.name]) if binary else Call(function.name, nodes)
            return function.syntax(self, node, env)
        value = function(arguments, self, env, call)
        if type(value) is List:
            value.extent  # noqa: B018  (which checks the limits)
        if function.silent is not None:
            self.visible = not function.silent
        return value

    def count_steps(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > limits.MAX_STEPS:
            raise Refusal(
                f"This would take too many turns of loops and calls of functions: the limit is {limits.MAX_STEPS:,} "
                "in one statement. Does the loop end?"
            )
        if time.monotonic() > self.deadline:
            raise Refusal(f"This takes too long: the limit is {limits.MAX_SECONDS:,} seconds for one statement.")

    def apply_closure(self, function: Closure, arguments: Arguments, call: Any, env: Any, dispatched: Any) -> Any:
        self.count_steps()
        if self.depth >= limits.MAX_CALL_DEPTH:
            raise Refusal(TOO_DEEP)
        frame = Frame(function, arguments, call, env)
        frame.dispatched, variables = dispatched, frame.variables
        given, dots = match_arguments(getattr(call, "function", "") or "function", list(function.formals), arguments)
        for name, default in function.formals.items():
            if name == DOTS:
                variables[name] = Dots(dots)
            elif (value := given.get(name, MISSING)) is not MISSING:
                variables[name] = value
            else:
                variables[name] = frame.defaults[name] = MISSING if default is EMPTY else Promise(default, frame, self)
        self.depth += 1
        try:
            return self.evaluate_returning(function.body, frame)
        finally:
            self.depth -= 1
            visible = self.visible
            for promise in frame.exits:
                promise.force()
            self.visible = visible

    def evaluate_returning(self, node: Node, env: Environment) -> Any:
        """As `evaluate`, but `return` ends it."""
        try:
            return self.evaluate(node, env)
        except Jump as jump:
            if jump.word != "return" or jump.env is not env:
                raise
            return jump.value


def dispatch_value(formals: Mapping[str, Any], arguments: Arguments) -> Any:
    """The value of the first formal argument, whose class picks the method."""
    if arguments[0][0] is None and len(arguments) == 1:
        return None if arguments[0][1] is MISSING else forced(arguments[0][1])
    first = next(iter(formals), "")
    named = (x for name, x in arguments if name and first.startswith(name))
    x = next(named, next((x for name, x in arguments if not name), arguments[0][1]))
    return None if x is MISSING else forced(x)


def no_value(node: Node) -> str:
    return "'_' only stands for the left side of |>." if node.text == "_" else "Complex numbers are not supported."


def _literal(node: Literal) -> Any:
    value = node.value
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return text(value)  # type: ignore[arg-type]
    if not isinstance(value, float):
        return Double(np.array([value], float)) if type(value) is int else from_python(value)
    if node.text == "NA_character_":
        return text([None])
    kind = Logical if node.text == "NA" else Integer if node.text.endswith(("L", "NA_integer_")) else Double
    return kind(np.array([NAN if node.text == "NaN" else value]))
