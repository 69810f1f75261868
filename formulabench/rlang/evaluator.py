"""The interpreter as a formula has it: with no environment, and no function that assigns, loops or defines another."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang.calls import Function
from formulabench.rlang.functions import BASE
from formulabench.rlang.interpreter import Interpreter
from formulabench.rlang.tree import EMPTY, INDIRECT, Call, Name, Node, Supplied, reads_rows
from formulabench.rlang.values import from_python, length, matrix_of, to_python

BUILT_IN = {"T": True, "F": False, "True": True, "False": False, "pi": math.pi, "np.pi": math.pi}


class Evaluator(Interpreter):
    """`lookup` gives the value of a name."""

    def __init__(self, lookup: Callable[[Name | Supplied], Any], functions: Mapping[str, Function]) -> None:
        super().__init__(functions)
        self.lookup = lookup

    def __call__(self, node: Node) -> Any:
        with np.errstate(all="ignore"):  # as in R, NaN and Inf are values; the fit deals with them
            return self.evaluate(node, None)

    def outside(self, node: Name | Supplied) -> Any:
        return self.lookup(node)

    def call(self, node: Call, env: None) -> Any:
        if not node.target and node.function not in self.functions:
            raise unknown_function(node, self.functions)
        if node.function != "[" and EMPTY in node.children:
            raise FormulaBenchError(f"{node.function}() has an empty argument. Remove the extra comma.")
        return (
            self.call_with(node, self.arguments(node.arguments, env, True)) if node.target else super().call(node, env)
        )

    def call_with(self, node: Call, arguments: list[tuple[str | None, Any]]) -> Any:
        """Call the node's function with these values."""
        return _call_python(node, arguments) if node.target else self.functions[node.function](arguments, self)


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
    if node.function == INDIRECT:
        return FormulaBenchError(f"An operator is missing after {node.children[0]}.", node.span)
    error = unknown("function", node.function, sorted(name for name in functions if name[0].isalpha()), node.span)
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
