"""Evaluation of a syntax tree, with a fixed table of functions. Nothing here can reach Python's `eval`."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang.calls import Function
from formulabench.rlang.functions import BASE, cbind
from formulabench.rlang.operators import BINARY
from formulabench.rlang.tree import EMPTY, Call, Chain, Literal, Name, Node, Supplied, reads_rows
from formulabench.rlang.values import Logical, from_python, length, matrix_of, to_python

BUILT_IN = {"T": True, "F": False, "True": True, "False": False, "pi": math.pi, "np.pi": math.pi}


class Evaluator:
    """Evaluates nodes. `lookup` gives the value of a name."""

    def __init__(self, lookup: Callable[[Name | Supplied], Any], functions: Mapping[str, Function]) -> None:
        self.lookup, self.functions = lookup, functions

    def __call__(self, node: Node) -> Any:
        with self.blaming(node):
            match node:
                case Name() | Supplied():
                    return self.lookup(node)
                case Literal():
                    return Logical(np.array([np.nan])) if node.text == "NA" else from_python(node.value)
                case Chain():
                    return self.chain(node)
                case Call():
                    return self.call(node)
        return None

    @contextlib.contextmanager
    def blaming(self, node: Node) -> Iterator[None]:
        """Give an error this node's span, unless an inner node has already set one."""
        try:
            yield
        except FormulaBenchError as error:
            error.span = error.span or node.span
            raise

    def chain(self, node: Chain) -> Any:
        value = self(node.children[0])
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            value = self.operate(operator, value, self(operand))
        return value

    def operate(self, operator: str, left: Any, right: Any) -> Any:
        if operator not in BINARY:
            hint = " To compare, write '=='." if operator == "=" else ""
            raise FormulaBenchError(f"The operator {operator!r} cannot be used here.{hint}")
        with np.errstate(all="ignore"):  # as in R, NaN and Inf are values; the fit deals with them
            return BINARY[operator](left, right)

    def call(self, node: Call) -> Any:
        if not node.target and node.function != "cbind" and node.function not in self.functions:
            raise unknown_function(node, self.functions)
        if node.function != "[" and EMPTY in node.children:
            raise FormulaBenchError(f"{node.function}() has an empty argument. Remove the extra comma.")
        return self.apply(node, [(name, self(value)) for name, value in node.arguments])

    def apply(self, node: Call, arguments: list[tuple[str | None, Any]]) -> Any:
        try:
            if node.target:
                return _call_python(node, arguments)
            if node.function == "cbind":
                names = [name or getattr(value, "name", "") for name, value in node.arguments]
                return cbind(names, [value for _, value in arguments])
            with np.errstate(all="ignore"):
                return self.functions[node.function](arguments)
        except FormulaBenchError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise FormulaBenchError(f"{node.function}() cannot use these arguments: {error}") from error


def _call_python(node: Call, arguments: list[tuple[str | None, Any]]) -> Any:
    """The user's own function gets arrays for columns, and scalars for constants."""
    by_position, by_name = [], {}
    for (name, value), source in zip(arguments, node.children, strict=True):
        plain = to_python(value)[0] if length(value) == 1 and not reads_rows(source) else to_python(value)
        if isinstance(plain, np.ndarray):
            plain = plain.copy()  # so that the function cannot change the data
        if name:
            by_name[name] = plain
        else:
            by_position.append(plain)
    result = node.target(*by_position, **by_name)
    return matrix_of(result) if isinstance(result, pd.DataFrame) else from_python(result)


_ELSEWHERE = {
    "Surv": 'For a Cox model, make the time the response, and give model=sm.PHReg, status="the event".',
    "Error": "Error() stands alone among the terms of aov(), as in y ~ a * b + Error(block / a).",
    **dict.fromkeys(["s", "te"], "That writes a smooth for gam(). Use a spline such as ns(x, 4), or gp()."),
}


def unknown_function(node: Call, functions: Mapping[str, Function]) -> FormulaBenchError:
    if node.function in _ELSEWHERE:
        return FormulaBenchError(_ELSEWHERE[node.function], node.span)
    error = unknown("function", node.function, sorted(n for n in [*functions, "cbind"] if n[0].isalpha()), node.span)
    error.message += f" A function of your own goes in env={{{node.function!r}: ...}}."
    return error


def constant(node: Node, env: Mapping[str, Any] | None = None) -> Any:
    """The value of an option, such as the 2 in `negative.binomial(2)`."""

    known = {**BUILT_IN, **(env or {})}

    def lookup(name: Name | Supplied) -> Any:
        if name.name not in known:
            raise FormulaBenchError(f"A value is needed here, not the name {name.name!r}.")
        return from_python(known[name.name])

    return Evaluator(lookup, BASE)(node)
