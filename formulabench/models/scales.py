"""Recognising a response such as `log(y + 1)` as a transform of `y`, so that it can be undone.

An expression is peeled from the outside for as long as each layer is a known one-to-one function of one operand that
reads the data. What is left is the base. Models with the same base can be judged on one scale.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import FittedRows
from formulabench.rlang.evaluator import constant
from formulabench.rlang.tree import Call, Chain, Node, reads_rows
from formulabench.rlang.values import number, numbers

Step = tuple[str, float]  # an operation, and its constant


class Operation(NamedTuple):
    apply: Callable[[Array, float], Array]
    undo: Callable[[Array, float], Array]
    slope: Callable[[Array, float], Any]


def _root(z: Array, power: float) -> Array:
    """Only an odd power reaches below zero. For the others, a prediction there stands for the end of the range."""
    return np.sign(z) * np.abs(z) ** (1 / power) if power % 2 == 1 else np.maximum(z, 0) ** (1 / power)


_OPERATIONS = {
    "+": Operation(np.add, np.subtract, lambda x, c: 1.0),
    "*": Operation(np.multiply, np.divide, lambda x, c: c),
    "^": Operation(np.power, _root, lambda x, c: c * x ** (c - 1)),
    "log": Operation(lambda x, _: np.log(x), lambda z, _: np.exp(z), lambda x, _: 1 / x),
    "log1p": Operation(lambda x, _: np.log1p(x), lambda z, _: np.expm1(z), lambda x, _: 1 / (1 + x)),
    "exp": Operation(lambda x, _: np.exp(x), lambda z, _: np.log(np.maximum(z, 0)), lambda x, _: np.exp(x)),
    "asinh": Operation(lambda x, _: np.arcsinh(x), lambda z, _: np.sinh(z), lambda x, _: 1 / np.hypot(1, x)),
    "asin": Operation(
        lambda x, _: np.arcsin(x), lambda z, _: np.sin(z.clip(-np.pi / 2, np.pi / 2)), lambda x, _: (1 - x**2) ** -0.5
    ),
    "qlogis": Operation(
        lambda x, _: np.log(x / (1 - x)), lambda z, _: 1 / (1 + np.exp(-z)), lambda x, _: 1 / (x * (1 - x))
    ),
}
_CALLS: dict[str, list[Step]] = {
    **{name: [] for name in ("(", "I", "+")},
    **{name: [(name, 0)] for name in ("log", "log1p", "exp", "asinh", "asin", "qlogis")},
    "-": [("*", -1)],
    "sqrt": [("^", 0.5)],
    "square": [("^", 2)],
    "log2": [("log", 0), ("*", 1 / np.log(2))],
    "log10": [("log", 0), ("*", 1 / np.log(10))],
}


@dataclass(frozen=True)
class Scale:
    """How a model's response comes from its base: by these steps, in order."""

    base: Node
    steps: tuple[Step, ...] = ()

    @property
    def plain(self) -> bool:
        return not self.steps

    @property
    def power(self) -> float:
        """In the sense of Box and Cox, so 0 for a logarithm. NaN for a transform outside that family."""
        curved = [{"^": c, "log": 0, "log1p": 0}.get(name, np.nan) for name, c in self.steps if name not in "+*"]
        return float(curved[0]) if len(curved) == 1 else np.nan if curved else 1.0

    @property
    def increasing(self) -> bool:
        return sum(name in "*^" and c < 0 for name, c in self.steps) % 2 == 0

    @property
    def shape(self) -> tuple[Step, ...]:
        """The steps, less a final change of units."""
        curved = [i for i, (name, _) in enumerate(self.steps, 1) if name not in "+*"]
        return self.steps[: max(curved, default=0)]

    def original(self, rows: FittedRows) -> Array:
        """The response in its original units."""
        return rows.y if self.plain else numbers(rows.frame.value(self.base))

    def inverse(self, z: Array) -> Array:
        """From the model's scale to the original units."""
        with np.errstate(all="ignore"):
            for name, c in reversed(self.steps):
                z = _OPERATIONS[name].undo(z, c)
        return z

    def log_slope(self, y: Array) -> Array:
        """The log Jacobian at each original value: what turns a density of the response into one of the base."""
        total = np.zeros(len(y))
        with np.errstate(all="ignore"):
            for name, c in self.steps:
                total += np.log(np.abs(_OPERATIONS[name].slope(y, c)))
                y = _OPERATIONS[name].apply(y, c)
        return total


def _chain_steps(node: Chain, position: int) -> list[Step]:
    steps: list[Step] = []
    if position:
        before = Chain(node.children[:position], node.operators[: position - 1]) if position > 1 else node.children[0]
        c = np.float64(number(constant(before)))
        first: dict[str, list[Step]] = {"-": [("*", -1), ("+", c)], "/": [("^", -1), ("*", c)]}
        first["^"] = [("*", np.log(c)), ("exp", 0)]
        steps += first.get(node.operators[position - 1], [(node.operators[position - 1], c)])
    for operator, operand in zip(node.operators[position:], node.children[position + 1 :], strict=True):
        c = np.float64(number(constant(operand)))
        steps.append({"-": ("+", -c), "/": ("*", 1 / c)}.get(operator, (operator, c)))
    return steps


def _call_steps(node: Call) -> list[Step] | None:
    match node.function.removeprefix("np."), [number(constant(child)) for child in node.children[1:]]:
        case name, []:
            return _CALLS.get(name)
        case "log", [base]:
            return [("log", 0), ("*", 1 / np.log(base))]
        case "power", [power]:
            return [("^", power)]
        case ".scale", [center, spread]:
            return [("+", -center), ("*", 1 / np.float64(spread))]
    return None


def _peel(node: Node) -> tuple[Node, list[Step]] | None:
    """The operand of the outermost layer, and what the layer does to it; None unless that can be undone."""
    indices = [position for position, child in enumerate(node.children) if reads_rows(child)]
    steps = None
    try:
        with np.errstate(all="ignore"):
            if isinstance(node, Chain) and len(indices) == 1:
                steps = _chain_steps(node, indices[0])
            elif isinstance(node, Call) and indices == [0] and not node.target:
                steps = _call_steps(node)
    except FormulaBenchError:  # the other operands are not single numbers
        return None
    if steps is None or any(n not in _OPERATIONS or not np.isfinite(c) or (n in "*^" and not c) for n, c in steps):
        return None
    return node.children[indices[0]], steps


def read_scale(response: Node, until: Container[Node] = ()) -> Scale:
    """The scale of a frozen expression, peeled no further than any of `until`."""
    steps: list[Step] = []
    while response not in until and (layer := _peel(response)):
        response, steps = layer[0], layer[1] + steps
    return Scale(response, tuple((name, float(c)) for name, c in steps))


def scale_of(design: Design) -> Scale:
    """The scale of a numeric response. An even power of negative values cannot be undone, so it stays in the base."""
    node = design.recipe.response.expr
    while layer := _peel(node):
        if any(name == "^" and c % 2 == 0 for name, c in layer[1]) and _goes_negative(design, layer[0]):
            break
        node = layer[0]
    return read_scale(design.recipe.response.expr, [node])


def _goes_negative(design: Design, expr: Node) -> bool:
    def look() -> bool:
        return any(design.over(lambda frame: numbers(frame.value(expr)))(lambda x: (x < 0).any()))

    return design.source.once(("negative", design.selection, expr), look)
