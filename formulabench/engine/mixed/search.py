"""The search for the covariance of the random effects, by Newton's method with exact gradients.

Each term's covariance is F F', and the entries of a triangle in F are free of bounds. So a singular covariance is an
ordinary maximum, which is reached as fast as any other. The curvature is the average information of Gilmour, Thompson
and Cullis (1995), corrected by the gradients seen so far.
"""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.mixed.factorization import Factorization, Inverse
from formulabench.engine.mixed.pattern import times
from formulabench.engine.newton import Maximum, Point
from formulabench.engine.threads import cached_property, one_blas_thread

_STEPS = 1e-3, 0.3  # in standard errors, for differences of gradients; the longer, the more there is rounding
_TURNS = 16  # of rescaling, before Newton's method
_SWAMPING, _LARGE = 1.5, 30.0  # standard deviations: a factor of growth, and a multiple of the error's
_QUICK = 25  # iterations, after which the curvature is measured and no longer guessed
_NEGLIGIBLE = 1e-9  # a variance, beside that of the estimate of one level's effect
_FEW_EFFECTS = 300  # with up to so many, there may well be several maxima, and more starts cost little


class Confounded(Exception):
    """The fixed effects span some of a term's random ones."""

    def __init__(self, term: int) -> None:
        self.term = term


class Evaluation(abc.ABC):
    """A log-likelihood at one covariance of the effects, and one value of any other parameters."""

    value: float
    slope: Array  # its derivatives in the covariance
    gradient: Array  # and in the other parameters
    factorization: Factorization
    solved: Array  # Z' inv(V) times the residuals
    effects: Array  # as predicted
    products: tuple[Array, Array]  # Z'WX and X'WX
    dispersion = 1.0
    rounding = 0.0  # the error of the value

    @cached_property
    def inverse(self) -> Inverse:
        return self.factorization.inverse()

    @cached_property
    def of_columns(self) -> tuple[Array, Array]:
        return self.factorization.solve_with_effects(self.products[0])

    @property
    def solved_columns(self) -> Array:
        """Z' inv(V) X."""
        return self.of_columns[0]

    @property
    def sensitivity(self) -> Array:
        """How the predicted effects fall as the fixed effects rise."""
        return self.of_columns[1]

    @cached_property
    def fixed_information(self) -> Array:
        """X' inv(V) X."""
        return self.products[1] - self.products[0].T @ self.sensitivity

    @cached_property
    def fixed_factor(self) -> Array:
        """F, where F @ F.T is its inverse."""
        return newton.inverse_factor(self.fixed_information)

    def over_levels(self, one: Array, other: Array) -> Array:
        """For each factor, the sum of the outer products of each level's parts of some vectors."""
        out = np.zeros_like(self.factorization.covariance)
        for factor in self.factorization.pattern.factors:
            left, right = (factor.of(each).transpose(1, 2, 0).reshape(factor.width, -1) for each in (one, other))
            out[factor.columns, factor.columns] = left @ right.T
        return out

    @cached_property
    def scatter(self) -> Array:
        return self.over_levels(self.solved, self.solved) / self.dispersion

    @cached_property
    def restricted_traces(self) -> Array:
        """What the scatter is expected to be, where the fixed effects are estimated."""
        columns = self.solved_columns @ self.fixed_factor
        return self.inverse.traces - self.over_levels(columns, columns)

    @property
    def traces(self) -> Array:
        """Those of the determinant that the likelihood has."""
        return self.inverse.traces

    def about(self, changes: Array) -> Array:
        """The average information about some changes of the covariance."""
        factors = self.factorization.pattern.factors
        return self.information(np.column_stack([times(factors, change, self.solved) for change in changes]))

    def information(self, moves: Array) -> Array:
        """The same, from the products of the changes with `solved`."""
        fixed = self.fixed_factor.T @ (self.solved_columns.T @ moves)
        return (moves.T @ self.factorization.solve(self.factorization.cross_products(moves)) - fixed.T @ fixed) / (
            2 * self.dispersion
        )

    @property
    def other_information(self) -> Array:
        return np.zeros((0, 0))


Likelihood = Callable[[Array, Array], Evaluation]  # from the covariance and the other parameters


class Coordinates:
    """The free entries of a triangle for each term, followed by the other parameters. F is `basis` times that."""

    def __init__(self, likelihood: Likelihood, terms: Sequence[slice], basis: Array) -> None:
        self.likelihood, self.terms, self.basis = likelihood, terms, basis
        free = np.zeros(basis.shape, bool)
        for term in terms:
            free[term, term] = True
        self.rows, self.columns = np.nonzero(np.tril(free))
        self.size = len(self.rows)

    def at_basis(self, others: Array) -> Array:
        return np.append(self.rows == self.columns, others).astype(float)

    def factor(self, at: Array) -> Array:
        triangle = np.zeros_like(self.basis)
        triangle[self.rows, self.columns] = at[: self.size]
        return self.basis @ triangle

    def evaluate(self, at: Array) -> Evaluation:
        factor = self.factor(at)
        with np.errstate(all="ignore"):  # a wild step gives NaN, and is then halved
            return self.likelihood(factor @ factor.T, at[self.size :])

    def chain(self, at: Array, slope: Array) -> Array:
        """From derivatives in the covariance to those in the triangles."""
        return (self.basis.T @ (slope + slope.T) @ self.factor(at))[self.rows, self.columns]

    def gradient(self, at: Array, found: Evaluation) -> Array:
        return np.append(self.chain(at, found.slope), found.gradient)

    def changes(self, at: Array) -> Array:
        """The derivative of the covariance in each entry."""
        halves = self.basis.T[self.rows, :, None] * self.factor(at).T[self.columns, None]
        return halves + halves.mT

    def information(self, at: Array, found: Evaluation) -> Array:
        out = np.zeros((len(at), len(at)))
        bend = (self.basis.T @ (found.slope + found.slope.T) @ self.basis)[np.ix_(self.rows, self.rows)]
        out[: self.size, : self.size] = found.about(self.changes(at)) - bend * (self.columns[:, None] == self.columns)
        out[self.size :, self.size :] = found.other_information
        return out

    def measured(
        self, at: Array, found: Evaluation, also: Callable[[Any], Array] = lambda _: np.zeros(0)
    ) -> tuple[Array, Array]:
        """The information and the derivatives of `also`, by differences along the axes of the average information."""
        steps = newton.inverse_factor(guess := self.information(at, found)).T
        steps *= np.clip(np.cbrt(found.rounding), *_STEPS) / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1)

        def values(at: Array) -> Array:
            found = self.evaluate(at)
            return np.append(self.gradient(at, found), also(found)) if np.isfinite(found.value) else np.full(1, np.nan)

        rises = np.broadcast_arrays(*(values(at + step) - values(at - step) for step in steps))
        slopes = np.linalg.solve(2 * steps, rises)
        if not np.isfinite(slopes).all():  # at the edge of what a link allows
            return guess, slopes
        return -(slopes[:, : len(at)] + slopes[:, : len(at)].T) / 2, slopes[:, len(at) :]


class Result(NamedTuple):
    coordinates: Coordinates
    maximum: Maximum
    evaluation: Evaluation

    @property
    def others(self) -> Array:
        return self.maximum.coefficients[self.coordinates.size :]


class _Objective:
    """For Newton's method. Each gradient that is near the last one corrects the information, by the SR1 update."""

    def __init__(self, coordinates: Coordinates, first: Evaluation) -> None:
        self.coordinates, self.measures, self.correction = coordinates, False, np.zeros(1)
        self.last: tuple[Array, Array] | None = None
        self.known: Evaluation | None = first

    def __call__(self, at: Array) -> Point:
        coordinates = self.coordinates
        if self.last is not None or self.known is None:
            self.known = None  # which may be large
            self.known = coordinates.evaluate(at)
        if not np.isfinite((found := self.known).value):
            return Point(-np.inf, at * np.nan, np.eye(len(at)))
        gradient = coordinates.gradient(at, found)
        if self.measures:
            return Point(found.value, gradient, coordinates.measured(at, found)[0])
        information = coordinates.information(at, found)
        if self.last is not None:
            step, fall = at - self.last[0], self.last[1] - gradient
            missed = fall - (information + self.correction) @ step
            if np.abs(step).max() > 0.1:
                self.correction = np.zeros(1)
            elif abs(missed @ step) > 1e-3 * np.linalg.norm(missed) * np.linalg.norm(step):
                self.correction = self.correction + np.outer(missed, missed) / (missed @ step)
        self.last = at, gradient
        return Point(found.value, gradient, information + self.correction)


def _root(matrix: Array, power: float) -> Array:
    sizes, axes = np.linalg.eigh(matrix)
    return axes * np.maximum(sizes, 1e-14 * sizes.max() + 1e-290) ** power @ axes.T


def _principal(factor: Array) -> Array:
    """The same covariance, with the largest axis first. A zero then falls in the last corner of the triangle."""
    axes, sizes, _ = np.linalg.svd(factor)
    return axes * sizes


def _approach(
    likelihood: Likelihood, terms: Sequence[slice], basis: Array, others: Array
) -> tuple[Coordinates, Array, Evaluation]:
    """Far from the maximum, it is quicker to rescale each term until its effects scatter as they should."""
    for turns_left in range(_TURNS, -1, -1):
        coordinates = Coordinates(likelihood, terms, basis)
        found, basis, settled = coordinates.evaluate(at := coordinates.at_basis(others)), basis.copy(), True
        if not np.isfinite(found.value):  # as where a link's range is narrow
            basis /= 10
            continue
        changes = []
        for index, term in enumerate(terms):
            own, whole = basis[term, term], _root(found.inverse.traces[term, term], -0.5)
            if (
                turns_left == _TURNS
                and np.linalg.eigvalsh(whole @ found.restricted_traces[term, term] @ whole)[0] < 1e-8
            ):
                raise Confounded(index)
            expected, seen = (own.T @ each[term, term] @ own for each in (found.traces, found.scatter))
            change = _root(expected, -0.5) @ _root(seen + 0.01 * expected, 0.5)
            changes.append(np.linalg.svd(change))
            axes, sizes, _ = changes[-1]
            informed = np.einsum("ai,ab,bi->i", axes, expected, axes) > 1  # and not already as good as zero
            settled &= bool((sizes < _SWAMPING).all() and (sizes[informed] > 0.7).all())
        if settled or not turns_left:
            break
        # While one variance is far too small, the error's makes up for it, and so all the others seem too large.
        least = float(any(sizes[0] > _SWAMPING for _, sizes, _ in changes))
        for term, (axes, sizes, _) in zip(terms, changes, strict=True):
            basis[term, term] = _principal(basis[term, term] @ axes * np.maximum(sizes, least))
        factor = newton.inverse_factor(found.other_information)
        step = factor @ (found.gradient @ factor)
        others = others + step / max(1, np.abs(step).max(initial=0))
    return coordinates, at, found


def _climb(coordinates: Coordinates, start: Array, first: Evaluation, maxit: int, rounding: float = 0.0) -> Result:
    objective = _Objective(coordinates, first)
    climb = functools.partial(newton.maximise, objective, rounding=max(first.rounding, rounding))
    best = climb(start, min(_QUICK, maxit))
    if not best.converged and np.isfinite(best.point.value) and maxit > best.iterations:
        objective.measures, so_far = True, best.iterations
        best = climb(best.coefficients, maxit - so_far)
        best = best._replace(iterations=best.iterations + so_far)
    known = objective.known if objective.known and objective.known.value == best.point.value else None
    if not np.isfinite((found := known or coordinates.evaluate(best.coefficients)).value):
        best = best._replace(point=best.point._replace(value=-np.inf))
    return Result(coordinates, best, found)


@one_blas_thread
def maximise(likelihood: Likelihood, terms: Sequence[slice], others: Array, maxit: int) -> Result:
    """The columns of each term, and the other parameters, should be scaled so that 1 is a usual size."""
    best = _climb(*_approach(likelihood, terms, unit := np.eye(terms[-1].stop), others), maxit)
    if not np.isfinite(best.maximum.point.value) or len(best.evaluation.solved) > _FEW_EFFECTS:
        return best
    if np.linalg.norm(best.maximum.cov_factor[: best.coordinates.size], axis=1).max() < 0.25 and not singular_terms(
        best
    ):
        return best
    scales = [unit * 0.05, unit * 5]
    for term in terms if len(terms) > 1 else ():
        scales.append(alone := unit * 0.05)
        alone[term, term] *= 40
    sizes, rounding = np.linalg.norm(basis := best.coordinates.basis, axis=0), best.evaluation.rounding
    basis, tie = unit if sizes.max() < _LARGE else basis / np.where(sizes < _LARGE, sizes, 1), 1e-7 + 2 * rounding
    for scale in scales:
        start = (coordinates := Coordinates(likelihood, terms, basis @ scale)).at_basis(best.others)
        other = _climb(coordinates, start, coordinates.evaluate(start), maxit, rounding)
        best = max(best, other, key=lambda x: x.maximum.point.value + tie * (x.maximum.converged + (x is best) / 2))
    return best


def _axes(result: Result, term: slice) -> tuple[Array, Array]:
    """The principal axes of a term's covariance, and which of them are as good as zero."""
    axes, found = _principal(result.coordinates.factor(result.maximum.coefficients)[term, term]), result.evaluation
    levels = next(f.levels for f in found.factorization.pattern.factors if term.start < f.columns.stop)
    return axes, np.einsum("ai,ab,bi->i", axes, found.inverse.traces[term, term], axes) < _NEGLIGIBLE * levels


def singular_terms(result: Result) -> list[int]:
    return [at for at, term in enumerate(result.coordinates.terms) if _axes(result, term)[1].any()]


def covariance_of(result: Result) -> Array:
    """With exact zeros."""
    out = np.zeros_like(result.coordinates.basis)
    for term in result.coordinates.terms:
        axes, zero = _axes(result, term)
        out[term, term] = axes[:, ~zero] @ axes[:, ~zero].T
    return out


def undetermined_terms(result: Result) -> list[int]:
    """Those whose covariance can change while the likelihood does not."""
    coordinates, found = result.coordinates, result.evaluation
    changes, scale = coordinates.changes(result.maximum.coefficients), np.sqrt(np.abs(found.inverse.traces.diagonal()))
    scaled = (changes * scale * scale[:, None]).reshape(len(changes), -1)
    axes, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    if not (real := sizes > 1e-3).any():  # from a variance of zero, the first step changes nothing
        return []
    changes = np.tensordot((axes[:, real] / sizes[real]).T, changes, 1)
    sizes, axes = np.linalg.eigh(found.about(changes))
    flat = np.tensordot(axes[:, sizes < 1e-9 / len(found.solved)].T, changes, 1) * scale * scale[:, None]
    return [at for at, term in enumerate(coordinates.terms) if np.abs(flat[:, term, term]).max(initial=0) > 0.01]
