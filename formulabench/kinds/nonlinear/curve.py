"""A curve in R text, with its derivatives in the parameters.

Each operation hands on its value and its slopes, by the chain rule. So no step size has to suit a parameter's units,
which a difference quotient would need where a midpoint is 2e9 give or take 10.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.functions import FormulaEvaluator
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node, substituted
from formulabench.rlang.values import Double, Factor, Integer, Vector, from_python, numbers

_STEP = 6e-6  # the cube root of the precision, which suits a central difference
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}
_PARTIALS: dict[tuple[str, int, int], Callable[..., Any]] = {
    # By function, number of arguments and argument; from the function's value and then its arguments.
    **dict.fromkeys([("(", 1, 0), ("I", 1, 0), ("+", 1, 0), ("+", 2, 0), ("+", 2, 1), ("-", 2, 0)], lambda *_: 1.0),
    **dict.fromkeys([("-", 1, 0), ("-", 2, 1)], lambda *_: -1.0),
    ("*", 2, 0): lambda f, a, b: b,
    ("*", 2, 1): lambda f, a, b: a,
    ("/", 2, 0): lambda f, a, b: 1 / b,
    ("/", 2, 1): lambda f, a, b: -f / b,
    ("^", 2, 0): lambda f, a, b: b * a ** (b - 1),
    ("^", 2, 1): lambda f, a, b: f * np.log(a),
    ("exp", 1, 0): lambda f, a: f,
    ("expm1", 1, 0): lambda f, a: np.exp(a),
    ("log", 1, 0): lambda f, a: 1 / a,
    ("log2", 1, 0): lambda f, a: 1 / (a * np.log(2)),
    ("log10", 1, 0): lambda f, a: 1 / (a * np.log(10)),
    ("log1p", 1, 0): lambda f, a: 1 / (1 + a),
    ("sqrt", 1, 0): lambda f, a: 0.5 / f,
    ("abs", 1, 0): lambda f, a: np.sign(a),
    ("sin", 1, 0): lambda f, a: np.cos(a),
    ("cos", 1, 0): lambda f, a: -np.sin(a),
    ("plogis", 1, 0): lambda f, a: f / (1 + np.exp(a)),
    ("pnorm", 1, 0): lambda f, a: np.exp(-(a**2) / 2) / np.sqrt(2 * np.pi),
    **{(name, 2, 0): lambda f, a, b: f == a for name in ("pmin", "pmax")},
    **{(name, 2, 1): lambda f, a, b: f != a for name in ("pmin", "pmax")},
}


class Dual(NamedTuple):
    """A dual number, as in forward automatic differentiation."""

    value: Any
    slopes: Mapping[int, Any] = {}  # in each parameter that it depends on


def _unwrapped(x: Any) -> Any:
    """Numbers as an array, to take slopes of."""
    return numbers(x) if isinstance(x, Double | Integer) else x


def _chain_rule(name: str, run: Callable[[list[Any]], Any], arguments: Sequence[Dual]) -> Dual:
    plain = [argument.value for argument in arguments]
    value, slopes = run(plain), dict[int, Any]()
    for at, argument in enumerate(arguments):
        if not (argument.slopes and isinstance(value, np.ndarray)):  # what is true or false has no slope
            continue
        if rule := _PARTIALS.get((name, len(plain), at)):
            partial = rule(value, *map(numbers, plain))
        else:
            step = _STEP * np.where(argument.value == 0, 1, np.abs(argument.value))
            high, low = (run([*plain[:at], argument.value + side * step, *plain[at + 1 :]]) for side in (1, -1))
            partial = (high - low) / (2 * step)
        for j, slope in argument.slopes.items():
            product = partial * slope
            product[np.isnan(product)] = 0  # 0 * Inf, where the curve has gone flat, as x^b has at x = 0
            slopes[j] = slopes[j] + product if j in slopes else product
    return Dual(value, slopes)


class _Differentiator:
    def __init__(self, inputs: Mapping[str, Vector | Array], parameters: Mapping[str, Dual]) -> None:
        self.inputs, self.parameters = inputs, parameters
        self.evaluator = FormulaEvaluator(lambda node: from_python(inputs[node.name]))

    def __call__(self, node: Node) -> Dual:
        match node:
            case Name(name=name) if name in self.parameters:
                return self.parameters[name]
            case Call(function="[", children=(Name(name=name), index)) if name in self.parameters:
                return self.element(name, self(index).value, node)
            case Chain(operators=(operator, *_)) if operator in _COMPARISONS:
                plain = {name: Dual(each.value) for name, each in self.parameters.items()}
                return Dual(_Differentiator(self.inputs, plain).chain(node).value)
            case Chain():
                return self.chain(node)
            case Call():
                return self.call(node)
        return Dual(_unwrapped(self.evaluator(node)))

    def chain(self, node: Chain) -> Dual:
        out = self(node.children[0])
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            out = self.operate(operator, out, self(operand))
        return out

    def operate(self, operator: str, left: Dual, right: Dual) -> Dual:
        function = self.evaluator.operator(operator, None)
        return _chain_rule(operator, lambda pair: _unwrapped(function.run(*map(from_python, pair))), [left, right])

    def call(self, node: Call) -> Dual:
        names, arguments = [name for name, _ in node.arguments], list(map(self, node.children))
        for name in self.parameters if node.target else ():  # the user's function gets a scalar for a constant
            node = substituted(node, Name(name), Literal(0.0))  # type: ignore[assignment]

        def run(values: list[Any]) -> Any:
            return _unwrapped(self.evaluator.call_with(node, list(zip(names, map(from_python, values), strict=True))))

        return _chain_rule("" if node.target else node.function, run, arguments)

    def element(self, name: str, index: Vector, node: Node) -> Dual:
        """`a[group]`: one value of the parameter for each level."""
        values, slopes = self.parameters[name]
        at = index.codes if isinstance(index, Factor) else numbers(index).astype(int) - 1
        if (len(index.levels) != len(values)) if isinstance(index, Factor) else ((at < 0) | (at >= len(values))).any():
            raise FormulaBenchError(
                f"{name} needs one start for each group in these rows, and has {len(values)}.", node.span
            )
        return Dual(values[at], {j: slope[at] for j, slope in slopes.items()})


@dataclass(frozen=True, eq=False)
class Curve:
    body: Node  # whose names are parameters and inputs
    sizes: Mapping[str, int]  # of each parameter: 1, unless it has a value for each group

    @property
    def names(self) -> list[str]:
        return [f"{name}{k + 1}" if size > 1 else name for name, size in self.sizes.items() for k in range(size)]

    def _run(self, inputs: Mapping[str, Vector | Array], values: Array, differentiate: bool) -> Dual:
        """`values` may be a matrix, with a column of them for each row: a way to try many at once."""
        parameters, first = {}, 0
        for name, size in self.sizes.items():
            slopes = dict(enumerate(np.eye(size), first)) if differentiate else {}
            parameters[name], first = Dual(values[first : first + size].ravel(), slopes), first + size
        with np.errstate(all="ignore"):
            return _Differentiator(inputs, parameters)(self.body)

    def __call__(self, inputs: Mapping[str, Vector | Array], values: Array, count: int) -> Array:
        return self._for_rows(self._run(inputs, values, False).value, count)

    def tangent(self, inputs: Mapping[str, Vector | Array], values: Array, count: int) -> Array:
        """For each of `count` rows, the slope in each parameter and then the value."""
        found, out = self._run(inputs, values, True), np.zeros((count, len(values) + 1), order="F")
        out[:, -1] = self._for_rows(found.value, count)
        for j, slope in found.slopes.items():
            out[:, j] = slope
        return out

    def _for_rows(self, found: Any, count: int) -> Array:
        if len(value := numbers(found)) not in (1, count):
            raise FormulaBenchError(f"The curve gives {len(value):,} values for {count:,} rows. It needs one for each.")
        return value + np.zeros(count)
