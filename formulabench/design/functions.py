"""The full table of formula functions, and the freezing of those that learn from the data.

Freezing rewrites an expression so that it no longer depends on whole columns: `x - mean(x)` becomes `x - 3.217`, and
`scale(x)` becomes `.scale(x, center = 3.217, scale = 0.978)`. The result is still R text, so it can be saved.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.design import bases, factors, smooths  # noqa: F401  (importing them registers their functions)
from formulabench.design.learners import FROZEN, LEARNERS, DataArgument, Learned
from formulabench.rlang.calls import Function, Functions
from formulabench.rlang.conversion import to_r
from formulabench.rlang.evaluator import Evaluator
from formulabench.rlang.functions import BASE
from formulabench.rlang.tree import EMPTY, Argument, Call, Chain, Literal, Name, Node, Supplied, reads_rows
from formulabench.rlang.values import length, to_literal


def applied(result: Any) -> Any:
    if not isinstance(result, Learned):
        return result
    state = [(name, to_r(value)) for name, value in result.state.items()]
    return FUNCTIONS[result.function]([*((None, applied(x)) for x in result.data), *state])


def _learn_and_apply(learner: Function) -> Function:
    """Learn from the values, and apply the result to the same values."""
    run = functools.wraps(learner.run)(lambda *a, **k: applied(learner.run(*a, **k)))
    return Function(learner.name, run, group="The functions of formulas")


FUNCTIONS: Functions = Functions(
    {**BASE, **FROZEN, **{name: _learn_and_apply(learner) for name, learner in LEARNERS.items()}}
)


class FormulaEvaluator(Evaluator):
    """Evaluates with the full table of functions."""

    def __init__(self, lookup: Callable[[Name | Supplied], Any]) -> None:
        super().__init__(lookup, FUNCTIONS)


def _as_node(result: Any, original: Node) -> Node:
    if isinstance(result, DataArgument):
        return result.node
    if not isinstance(result, Learned):
        return to_literal(result)
    state = [Argument(name, to_literal(to_r(value))) for name, value in result.state.items()]
    return Call(result.function, [*(_as_node(x, original) for x in result.data), *state], original.span)


def _across_rows(node: Node) -> str | None:
    """The name of the node's operation, if its result for one row depends on other rows."""
    match node:
        case Chain():
            return "%in%" if "%in%" in node.operators and reads_rows(node.children[-1]) else None
        case Call(function="[", children=(x, rows, *_)):
            return "Indexing" if reads_rows(x) and rows != EMPTY else None
        case Call(function=name, target=None) if name in FUNCTIONS and not FUNCTIONS[name].rowwise:
            return f"{name}()" if reads_rows(node) else None
    return None


def across_rows(expr: Node) -> str | None:
    """The first operation in a frozen expression that is not row-wise, and so cannot be applied to new rows."""
    return next(filter(None, map(_across_rows, expr.walk())), None)


class _Freezer(Evaluator):
    """Calls learners, passing each argument that reads the data as an unevaluated `DataArgument`."""

    def __init__(self, source: Any) -> None:
        super().__init__(lambda node: getattr(node, "value", None), {**FUNCTIONS, **LEARNERS})
        self.source = source

    def evaluate(self, node: Node, env: None) -> Any:
        return DataArgument(node, self.source) if reads_rows(node) else FormulaEvaluator(self.lookup)(node)

    def freeze(self, node: Node) -> Node:
        node = node.map(self.freeze)
        if not reads_rows(node):
            return node
        if isinstance(node, Call) and not node.target and node.function in LEARNERS:
            with np.errstate(all="ignore"):
                return _as_node(super().evaluate(node, None), node)
        if isinstance(node, Call) and node.target and not isinstance(node.target, np.ufunc):
            self.source.in_memory(f"{node.function}() of a column", "Compute it as a column first.")
        if name := _across_rows(node):
            rows = self.source.in_memory(f"{name} of a column", "Compute it as a column first.")
            if name == "Indexing" and length(value := rows.evaluate(node)) == 1 < rows.count:
                return to_literal(value)  # x[1] is learned, as mean(x) is
        inequality = isinstance(node, Chain) and node.operators[0] in ("<", ">", "<=", ">=")
        if inequality and any(isinstance(child, Literal) and isinstance(child.value, str) for child in node.children):
            return node.map(self.with_frozen_levels)
        if isinstance(node, Chain) and node.operators[0] == ":":  # of two factors, whose levels set those of the result
            return node.map(self.with_frozen_levels)
        return node

    def with_frozen_levels(self, node: Node) -> Node:
        return _as_node(factors.freeze_levels(self(node)), node) if reads_rows(node) else node


def freeze(expr: Node, source: Any) -> Node:
    return _Freezer(source).freeze(expr)
