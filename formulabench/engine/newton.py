"""Newton's method for a likelihood with several linear predictors.

A kind gives each row's log-likelihood, and its first and second derivatives in those predictors. Cross-products of the
columns do the rest, a block of rows at a time. The columns should be whitened: then no digits are lost to the squares,
and the size of a step is that of its change in the predictors.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.threads import one_blas_thread, parallel

_MAX_STEP = 4.0  # further than this, a quadratic says little of a likelihood
_SETTLED, _NEAR = 1e-13, 1e-6  # squared distances from the maximum, in standard errors
_VAST = 300.0  # a standard error of a linear predictor
_FLAT = 1e-10  # of the log-likelihood: a gain that no longer matters along a ridge to infinity


class Derivatives(NamedTuple):
    """For each row."""

    value: Array
    first: Any  # by predictor
    second: Any  # by pair of predictors, of which only [k][m] with m <= k is read


LogLikelihood = Callable[[Array, Sequence[Array]], Derivatives]  # from the response and the linear predictors


class Predictor(NamedTuple):
    columns: Array  # transposed
    indices: slice  # of their coefficients, which predictors may share
    offset: Any = 0.0


class Block(NamedTuple):
    data: Observed
    predictors: Sequence[Predictor]


class Point(NamedTuple):
    """The log-likelihood at some coefficients."""

    value: float
    gradient: Array
    information: Array  # the negative Hessian

    @classmethod
    def total(cls, points: Iterable["Point"], size: int) -> "Point":
        out = [0.0, np.zeros(size), np.zeros((size, size))]
        for point in points:
            out = [a + b for a, b in zip(out, point, strict=True)]  # type: ignore[operator]
        return cls(*out)  # type: ignore[arg-type]


Each = Callable[[Callable[[list[Block]], Any]], list[Any]]
Objective = Callable[[Array], Point]


def point_of(block: Block, log_likelihood: LogLikelihood, coefficients: Array) -> Point:
    data, predictors, size = block.data, block.predictors, len(coefficients)
    gradient, information = np.zeros(size), np.zeros((size, size))
    value, first, second = log_likelihood(
        data.y, [coefficients[at] @ columns + offset for columns, at, offset in predictors]
    )
    for k, (columns, at, _) in enumerate(predictors):
        gradient[at] += columns @ data.weighted(first[k])
        earlier, ends = predictors[: k + 1], np.cumsum([0, *(len(each.columns) for each in predictors[: k + 1])])
        weighted = np.empty((ends[-1], len(data.y)))  # one tall product runs faster than several small ones
        for m, (curvature, others) in enumerate(zip(second[k], earlier, strict=False)):
            np.multiply(others.columns, data.weighted(curvature), out=weighted[ends[m] : ends[m + 1]])
        for m, products in enumerate(np.split(weighted @ columns.T, ends[1:-1])):
            information[earlier[m].indices, at] -= products
            if m < k:
                information[at, earlier[m].indices] -= products.T
    return Point(data.total(value), gradient, information)


def total(each: Each, work: Callable[[Block], Point], size: int) -> Point:
    """One pass over the rows."""

    def quietly(block: Block) -> Point:
        with np.errstate(all="ignore"):  # a wild step gives NaN, and is then halved
            return work(block)

    return Point.total(each(lambda blocks: Point.total(parallel(quietly, blocks), size)), size)


def objective(each: Each, log_likelihood: LogLikelihood) -> Objective:
    return lambda coefficients: total(
        each, lambda block: point_of(block, log_likelihood, coefficients), len(coefficients)
    )


def inverse_factor(information: Array) -> Array:
    """F, where F @ F.T is the inverse. Where the likelihood is not concave, curvatures count by their size."""
    sizes, axes = np.linalg.eigh(information)
    return axes / np.sqrt(np.maximum(np.abs(sizes), 1e-15 * np.abs(sizes).max(initial=1e-290)))


class Maximum(NamedTuple):
    coefficients: Array
    point: Point
    cov_factor: Array
    earlier_factor: Array  # one step before
    iterations: int
    converged: bool

    def diverging(self, combinations: Array) -> Array:
        """Near a maximum the curvature is stable. Along a ridge to infinity, variances grow at every step.

        Far enough along one, the likelihood is flat to the last digit.
        """
        flat = np.linalg.norm(self.cov_factor, axis=0) > _VAST
        unknown = np.sum((combinations @ self.cov_factor[:, flat]) ** 2, axis=1)
        now, before = (np.sum((combinations @ each) ** 2, axis=1) for each in (self.cov_factor, self.earlier_factor))
        return (now > 1.5 * before) | (unknown > now / 2)


def _finite(point: Point) -> bool:
    return all(np.isfinite(part).all() for part in (point.value, point.gradient, point.information))


@one_blas_thread
def maximise(
    evaluate: Objective,
    start: Array,
    maxit: int = 100,
    settled: float = _SETTLED,
    free: Array | None = None,
    rounding: float = 0.0,
) -> Maximum:
    """From the start, along the columns of `free`; by default in any direction.

    `rounding` is the error of a log-likelihood that loses digits to cancellation.
    """
    settled = max(settled, min(rounding**2, _NEAR))
    at, point, free = start, evaluate(start), np.eye(len(start)) if free is None else free
    factor = earlier = free
    for iteration in itertools.count():
        if not _finite(point):
            return Maximum(at, point._replace(value=-np.inf), factor, factor, iteration, False)
        factor = free @ inverse_factor(free.T @ point.information @ free)
        found = Maximum(at, point, factor, earlier if iteration else factor, iteration, True)
        distance, scale = (slope := point.gradient @ factor) @ slope, abs(point.value) + 1
        if distance < settled or (distance < _FLAT * scale and found.diverging(free.T).any()):
            return found
        if iteration == maxit:
            break
        # Where the likelihood is flat, its slope is rounding error.
        step, earlier = factor @ np.where(slope**2 > settled / len(slope) / 100, slope, 0), factor
        step *= min(1, _MAX_STEP * max(1, np.abs(at).max() / 8) / np.abs(step).max())
        for _ in range(40):
            if _finite(proposed := evaluate(at + step)) and proposed.value >= point.value - 1e-14 * scale - rounding:
                break
            step /= 2
        else:  # only rounding is left, or else the way is blocked
            return found._replace(converged=bool(distance < _NEAR))
        at, point = at + step, proposed
    return found._replace(converged=False)


def constrained(evaluate: Objective, best: Maximum, matrix: Array, values: Array) -> Maximum:
    """The maximum where `matrix @ coefficients` has some values."""
    from scipy.linalg import null_space

    shift = best.cov_factor @ np.linalg.lstsq(matrix @ best.cov_factor, values - matrix @ best.coefficients)[0]
    start = best.coefficients + shift
    if np.abs(shift).max() >= 1:  # which may lie far out of range
        near_zero = np.linalg.lstsq(matrix, values)[0]
        start = start if evaluate(start).value > evaluate(near_zero).value else near_zero
    return maximise(evaluate, start, 300, free=null_space(matrix))


@one_blas_thread
def profile_limit(evaluate: Objective, best: Maximum, combination: Array, critical: float) -> float:
    """The value of a combination of the coefficients at which the signed root of the likelihood ratio is `critical`."""
    from scipy.linalg import null_space

    found, free, side = best, null_space(combination[None]), np.sign(critical)
    centre, error = combination @ best.coefficients, np.linalg.norm(combination @ best.cov_factor)
    inside, outside, distance = 0.0, np.inf, min(abs(critical) * error, _MAX_STEP * np.linalg.norm(combination))
    for _ in range(60):
        # Along the path of conditional maxima, as far as the last curvature tells it.
        path = (factor := inverse_factor(found.point.information)) @ (combination @ factor)
        move = path * (centre + side * distance - combination @ found.coefficients) / (combination @ path)
        tried = maximise(evaluate, found.coefficients + move, 300, 1e-10, free)
        root = np.sqrt(2 * max(best.point.value - tried.point.value, 0))
        inside, outside = (distance, outside) if root < abs(critical) else (inside, distance)
        found, proposed = tried if tried.converged else found, np.nan
        slope = -side * (tried.point.gradient @ combination) / (combination @ combination)
        if tried.converged and slope > 0:
            proposed = distance + (abs(critical) - root) * root / slope
            if abs(abs(critical) - root) < 1e-4:  # and Newton's last step squares that
                return centre + side * proposed
        if outside == np.inf and distance > 1e3 * np.linalg.norm(combination):
            return side * np.inf
        bounded = inside < proposed < min(outside, 3 * distance)
        distance = proposed if bounded else 3 * distance if outside == np.inf else (inside + outside) / 2
    return np.nan
