"""Minimising a penalised deviance, for given smoothing parameters. The penalty is diagonal (see penalties.py).

For a linear model everything follows from one R factor, and costs nothing per row. Other families take Newton steps,
each a pass over the rows.
"""

import abc
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine import irls
from formulabench.engine.columns import Array
from formulabench.engine.families import Family, Observed
from formulabench.engine.irls import Each, Part
from formulabench.engine.links import Power
from formulabench.engine.r_factor import DIGITS, BlockWeights, merge, reduce
from formulabench.engine.threads import cached_property

_STEP = 2e-4  # in the linear predictor: a first or a second difference then has about eight digits
# Under separation an unpenalised coordinate has no finite best value, and REML falls without end as it runs off. A
# penalty this slight stops it, and moves any other estimate only in its tenth digit.
_RIDGE = 1e-10
_MAX_STEPS, _MAX_HALVINGS = 200, 40


class Expansion(NamedTuple):
    """The deviance about some coordinates, to second order."""

    coordinates: Array
    deviance: float
    score: Array  # minus half its gradient
    expected: Array  # half its Hessian, with Fisher's weights
    observed: Array


class Problem(abc.ABC):
    quadratic = True  # False if the weights move with the coefficients

    @abc.abstractmethod
    def at(self, coordinates: Array) -> Expansion: ...

    def trace_slopes(self, at: Expansion, observed: bool, factor: Array, moves: Array) -> Any:
        """How trace(factor' X'WX factor) changes through the weights, along each column of `moves`."""
        return 0.0


class Linear(Problem):
    def __init__(self, x: Array, y: Array, floor: float) -> None:
        """`x` and `y` are the columns of an R factor."""
        self.x, self.y, self.floor, self.products = x, y, floor, x.T @ x

    def at(self, coordinates: Array) -> Expansion:
        left = self.y - self.x @ coordinates
        return Expansion(coordinates, left @ left + self.floor, left @ self.x, self.products, self.products)


class Frozen(Problem):
    """Another problem with its weights held where they are, which makes it cheap to explore."""

    def __init__(self, origin: Expansion) -> None:
        self.origin = origin

    def at(self, coordinates: Array) -> Expansion:
        origin = self.origin
        score = origin.score - origin.expected @ (move := coordinates - origin.coordinates)
        deviance = max(origin.deviance - move @ (origin.score + score), 1e-12 * origin.deviance)
        return Expansion(coordinates, deviance, score, origin.expected, origin.expected)


@np.errstate(all="ignore")
def _weights(family: Family, data: Observed, eta: Array, observed: bool) -> tuple[Array, Array]:
    """The working weights and their derivatives in eta: by differences, which serve any link."""
    link = family.link
    step = _STEP * (np.abs(eta) if isinstance(link, Power) or link.name == "identity" else 1)
    mus = [(x, link.inverse(x)) for x in (eta - step, eta, eta + step)]
    if observed and not family.canonical:
        low, middle, high = (irls.working(family, data, *pair)[1] for pair in mus)  # the scores
        return (low - high) / (2 * step), np.nan_to_num((2 * middle - low - high) / step**2)
    low, middle, high = (irls.working(family, data, *pair)[0] for pair in mus)
    return middle, np.nan_to_num((high - low) / (2 * step))


def _eta(part: Part, coefficients: Array) -> Array:
    return part.data.plus_offset(part.layout.times(coefficients))


class Generalized(Problem):
    quadratic = False

    def __init__(self, each: Each, family: Family, axes: Array, free: Array, start: Array, floor: float) -> None:
        """The coefficients are `axes @ coordinates`. The `free` coordinates are whitened at the `start`."""
        self.each, self.family, self.axes, self.start, self.floor = each, family, axes, start, floor
        self.ridge = _RIDGE * free

    def at(self, coordinates: Array) -> Expansion:
        family, coefficients = self.family, self.axes @ coordinates
        factors, totals, _ = zip(*self.each(lambda part: part.step(family, coefficients, DIGITS)), strict=True)
        r_factor = merge(factors)
        if not np.isfinite(sum(totals) + r_factor.sum()):  # the means have left the family's range
            return Expansion(coordinates, np.inf, *[np.zeros(0)] * 3)
        x, pull = r_factor[:-1, :-1] @ self.axes, self.ridge * (move := coordinates - self.start)
        expected = x.T @ x + np.diag(self.ridge)
        observed = expected if family.canonical else self._observed(coefficients) + np.diag(self.ridge)
        deviance = sum(totals) + pull @ move + self.floor
        return Expansion(coordinates, deviance, r_factor[:-1, -1] @ x - pull, expected, observed)

    def _observed(self, coefficients: Array) -> Array:
        """Some of these weights may be negative, so the rows of each sign have an R factor of their own."""
        family, axes = self.family, self.axes

        def of_part(part: Part) -> Array:
            weights = np.nan_to_num(_weights(family, part.data, _eta(part, coefficients), True)[0])
            out = np.zeros((axes.shape[1],) * 2)
            for sign in (1, -1):
                if (own := np.maximum(sign * weights, 0)).any():
                    x = reduce(part.layout, lambda block: BlockWeights(own[block.indices])).r_factor @ axes
                    out += sign * x.T @ x
            return out

        return np.sum(self.each(of_part), axis=0)

    def trace_slopes(self, at: Expansion, observed: bool, factor: Array, moves: Array) -> Any:
        family, coefficients, factor, moves = self.family, *(self.axes @ x for x in (at.coordinates, factor, moves))

        def of_part(part: Part) -> list[Array]:
            slopes = _weights(family, part.data, _eta(part, coefficients), observed)[1]
            slopes *= part.layout.squared_norms(factor)
            return [slopes @ part.layout.times(move) for move in moves.T]

        return np.sum(self.each(of_part), axis=0) if factor.size else 0.0


class Factorised:
    """A matrix of products with the penalty on its diagonal. It raises LinAlgError unless that is positive definite."""

    def __init__(self, products: Array, penalty: Array) -> None:
        self.upper = np.linalg.cholesky(products + np.diag(penalty)).T
        self.log_determinant = 2 * np.log(self.upper.diagonal()).sum()

    def solve(self, right: Array) -> Array:
        from scipy.linalg import lapack

        return lapack.dpotrs(self.upper, right)[0] if right.size else right

    @cached_property
    def inverse_factor(self) -> Array:
        from scipy.linalg import lapack

        return lapack.dtrtri(self.upper)[0] if self.upper.size else self.upper

    @cached_property
    def inverse(self) -> Array:
        return self.inverse_factor @ self.inverse_factor.T


@dataclass(frozen=True, eq=False)
class Minimum:
    at: Expansion
    penalty: Array
    observed: Factorised
    converged: bool

    @property
    def value(self) -> float:
        return self.at.deviance + self.penalty @ self.at.coordinates**2

    @cached_property
    def expected(self) -> Factorised:
        at = self.at
        return self.observed if at.observed is at.expected else Factorised(at.expected, self.penalty)

    @cached_property
    def edf(self) -> Array:
        """What each coordinate keeps of its degree of freedom."""
        factor = self.expected.inverse_factor
        return 1 - self.penalty * np.einsum("ij,ij->i", factor, factor)


def _curvature(at: Expansion, penalty: Array) -> Factorised:
    try:
        return Factorised(at.observed, penalty)
    except np.linalg.LinAlgError:  # far from the minimum, only Fisher's weights are sure to lead downhill
        return Factorised(at.expected, penalty)


def minimise(problem: Problem, penalty: Array, at: Expansion) -> Minimum:
    """Newton's method from `at`. It raises LinAlgError if the penalty is too slight to settle the coordinates."""

    def value(point: Expansion) -> float:
        return point.deviance + penalty @ point.coordinates**2

    curvature, before = _curvature(at, penalty), np.inf
    for _ in range(_MAX_STEPS):
        step = curvature.solve(pull := at.score - penalty * at.coordinates)
        if problem.quadratic:
            return Minimum(problem.at(at.coordinates + step), penalty, curvature, True)
        gain = step @ pull / value(at)
        if gain < 1e-19 or before / 1.5 < gain < 1e-13:  # all is found, or all that rounding allows
            return Minimum(at, penalty, curvature, True)
        trials = (problem.at(at.coordinates + step / 2**halvings) for halvings in range(_MAX_HALVINGS))
        if (better := next((each for each in trials if value(each) <= value(at) * (1 + 1e-12)), None)) is None:
            return Minimum(at, penalty, curvature, gain < 1e-9)
        at, curvature, before = better, _curvature(better, penalty), gain
    return Minimum(at, penalty, curvature, False)
