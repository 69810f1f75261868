"""R's self-starting curves. Each is linear in some parameters, so a grid need only cover the others."""

import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.functions import FUNCTIONS, FormulaEvaluator
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.solver import Observations, Problem
from formulabench.rlang.calls import match_arguments
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Name, Node
from formulabench.rlang.values import Double, numbers

SAMPLE = 500  # rows that starts are tried on
_SORTED = 50_000  # rows that those are taken from
_TRIED = 4  # of the best points of a grid, from each of which a search is run
_RATES = np.geomspace(0.3, 300, 13)  # by how much an exponent changes over the range of the input


def _middles_and_rates(x: Array) -> Iterable[tuple[float, float]]:
    middles = [*np.quantile(x, np.linspace(0, 1, 13)), *(x.min() + np.ptp(x) * np.array([-0.5, 0.25, 0.5, 0.75, 1.5]))]
    return itertools.product(middles, np.append(_RATES, -_RATES) / np.ptp(x))


def _logistic(x: Array) -> Any:
    return [(middle, 1 / rate) for middle, rate in _middles_and_rates(x)]


def _four_parameter(x: Array) -> Any:
    return [pair for pair in _logistic(x) if pair[1] > 0]  # a negative scale only swaps A and B


def _gompertz(x: Array) -> Any:
    """With a negative b2, it is no longer S-shaped, but R's function allows that."""
    return [(sign * np.exp(rate * middle), np.exp(-rate)) for middle, rate in _middles_and_rates(x) for sign in (1, -1)]


def _gompertz_moved(by: float, asym: float, b2: float, b3: float) -> Any:
    return asym, b2 / b3**by, b3


def _asymptotic(x: Array) -> Any:
    return np.log(np.geomspace(0.03, 1000, 40) / np.ptp(x))[:, None]


def _asymptotic_moved(by: float, asym: float, r0: float, lrc: float) -> Any:
    return asym, asym + (r0 - asym) * np.exp(np.exp(lrc) * by), lrc


def _michaelis_menten(x: Array) -> Any:
    return np.outer([1, -1], np.geomspace(1e-5, 100, 40) * np.abs(x).max()).reshape(-1, 1)


class SelfStart(NamedTuple):
    formals: tuple[str, ...]  # the input, the linear parameters, and then the others
    body: Node
    grid: Callable[[Array], Any]  # from the input, rows of values for those others
    moved: Callable[..., Any] | None = None  # from a distance and the parameters, those of the curve moved right

    def of(self, arguments: dict[str, Node]) -> Node:
        def filled(node: Node) -> Node:
            return Call("(", [arguments[node.name]]) if isinstance(node, Name) else node.map(filled)

        return Call("(", [filled(self.body)])

    @np.errstate(all="ignore")
    def start(self, data: Observations, lower: Array, upper: Array) -> Array:
        """From rows whose one input is the curve's."""
        (name, *parameters), [x] = self.formals, map(numbers, data.inputs.values())
        if len(np.unique(x)) < len(parameters):
            raise FormulaBenchError(
                f"A curve with {len(parameters)} parameters needs as many distinct values of its input. Fit a simpler."
            )
        if self.moved and x.min() > np.ptp(x) and np.isinf([lower, upper]).all():
            # Far from zero, as with years, a parameter is huge, and a search would crawl along a bent valley.
            near = self.start(data._replace(inputs={name: x - x.min()}), lower, upper)
            return np.array(self.moved(x.min(), *near))
        curve, grid = Curve(self.body, dict.fromkeys(parameters, 1)), np.array(self.grid(x)).T
        linear, tries = len(parameters) - len(grid), grid.shape[1]
        starts = np.vstack([np.ones((linear, tries)), grid])
        tangents = curve.tangent({name: np.tile(x, tries)}, starts.repeat(len(x), axis=1), tries * len(x))
        columns = tangents[:, :linear].reshape(tries, len(x), -1) * data.sqrt_weights[:, None]
        y = data.y * data.sqrt_weights
        columns[~np.isfinite((columns**2).sum(axis=(1, 2)))] = 0
        starts[:linear] = (np.linalg.pinv(columns) @ y).T
        misses = np.sum((y - np.einsum("tnp,pt->tn", columns, starts[:linear])) ** 2, axis=1)
        problem = Problem.of(curve, data._replace(inputs={name: Double(x)}), lower, upper)
        return problem.best_from(starts.T[np.argsort(misses, kind="stable")[:_TRIED]]).values


CURVES: dict[str, SelfStart] = {}


def _define(name: str, formals: str, body: str, grid: Callable[[Array], Any], moved: Any = None) -> None:
    """It is also a plain function, of formulas and of scripts."""
    CURVES[name] = curve = SelfStart(tuple(formals.split()), parse(body), grid, moved)

    def run(*values: Any) -> Any:
        return FormulaEvaluator(lambda node: values[curve.formals.index(node.name)])(curve.body)

    parameters = [inspect.Parameter(formal, inspect.Parameter.POSITIONAL_OR_KEYWORD) for formal in curve.formals]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    FUNCTIONS.add(name, group="The functions of formulas")(run)


_define("SSlogis", "input Asym xmid scal", "Asym * plogis((input - xmid) / scal)", _logistic)
_define("SSfpl", "input A B xmid scal", "A + (B - A) * plogis((input - xmid) / scal)", _four_parameter)
_define("SSgompertz", "x Asym b2 b3", "Asym * exp(-b2 * b3^x)", _gompertz, _gompertz_moved)
_define("SSasymp", "input Asym R0 lrc", "Asym + (R0 - Asym) * exp(-exp(lrc) * input)", _asymptotic, _asymptotic_moved)
_define("SSmicmen", "input Vm K", "Vm * input / (K + input)", _michaelis_menten)


def arguments_of(call: Call) -> dict[str, Node]:
    """Of a call of one of the curves, in the order of its formals."""
    formals = CURVES[call.function].formals
    if len(given := match_arguments(call.function, formals, call.arguments)[0]) < len(formals):
        raise FormulaBenchError(f"{call.function}() needs all of: {', '.join(formals)}.", call.span)
    return {formal: given[formal] for formal in formals}


def own_parameters(right: Node) -> list[str]:
    """The names of the parameters, if this is one of the curves with a name for each, so that it can start itself."""
    if not (isinstance(right, Call) and right.function in CURVES):
        return []
    given = list(arguments_of(right).values())[1:]
    names = list(dict.fromkeys(node.name for node in given if isinstance(node, Name)))
    return names if len(names) == len(given) else []


def spelled_out(node: Node) -> Node:
    """With arithmetic in place of each of the curves."""
    node = node.map(spelled_out)
    if isinstance(node, Call) and node.function in CURVES and not node.target:
        return CURVES[node.function].of(arguments_of(node))
    return node


def spread_over(x: Array) -> Array:
    """The indices of a sample that runs evenly through the sorted values."""
    few = np.arange(len(x)) if len(x) <= _SORTED else np.random.default_rng(0).integers(len(x), size=_SORTED)
    ranks = np.linspace(0, len(few) - 1, min(len(few), SAMPLE)).round().astype(int)
    return few[np.argsort(x[few], kind="stable")[ranks]]
