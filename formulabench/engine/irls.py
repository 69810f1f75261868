"""Iteratively reweighted least squares, with R's starting values, step halving and stopping rule.

One pass over the rows gives both the deviance at the current coefficients and the R factor for the next. The rows may
be split into parts: `each(f)` runs `f` on every part, and returns the results in order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.blocks import Block, Layout
from formulabench.engine.columns import Array, Columns, combinations, distinct_factors, joint_codes, numbers_of
from formulabench.engine.families import Family, Observed
from formulabench.engine.r_factor import DIGITS, BlockWeights, Reduction, merge, r_factor_of, reduce
from formulabench.engine.solve import GLM_TOLERANCE, LM_TOLERANCE, Solution, solve
from formulabench.engine.threads import one_blas_thread, parallel
from formulabench.errors import FormulaBenchError

_MAX_HALVINGS = 60  # after this many, a step is below rounding error
_MERGED_ROWS = 2000  # with fewer, merging equal rows saves nothing
STEP_DIGITS = 5  # enough for intermediate steps, since each corrects the last; the final one needs DIGITS


class Control(NamedTuple):
    maxit: int = 25
    epsilon: float = 1e-8
    monotone: bool = False  # also halve a step that raises the deviance, which R does not


class Progress(NamedTuple):
    """A point on the way, from which the iterations go on."""

    coefficients: Array | None = None  # None for R's starting values
    iterations: int = 0
    variances: Array | None = None  # unscaled, from the step that led here


class Part:
    """One part of the rows, laid out for repeated passes."""

    def __init__(self, columns: Columns, observed: Observed, merges: bool = False) -> None:
        """If it `merges`, weights may stand for repeated rows."""
        self.given = observed
        columns, observed = (merges and _merged(columns, observed)) or (columns, observed)
        self.layout, self.data = Layout(columns, keep=True), observed
        self.observed = dict(
            zip(self.layout.blocks, parallel(lambda b: observed.at(b.indices), self.layout.blocks), strict=True)
        )

    def predictor(self, family: Family, coefficients: Array | None) -> Callable[[Block], tuple[Array, Array]]:
        """A block's linear predictor and mean: at the coefficients, or else at R's starting values."""
        local = [] if coefficients is None else [chunk.to_local(coefficients) for chunk in self.layout.chunks]

        def predict(block: Block) -> tuple[Array, Array]:
            data = self.observed[block]
            eta = self.layout.load(block).times(local[block.chunk]) if local else family.link(family.start(data))
            if local and data.offset is not None:
                eta += data.offset
            return eta, family.link.inverse(eta)

        return predict

    def step(self, family: Family, coefficients: Array | None, digits: float) -> Reduction:
        """The deviance at the coefficients, and the R factor of the working residuals there."""
        if not self.layout.blocks:
            return Reduction(np.zeros((self.layout.width + 1,) * 2), 0.0, np.inf)
        predict = self.predictor(family, coefficients)

        def weigh(block: Block) -> BlockWeights:
            data, (eta, mu) = self.observed[block], predict(block)
            return BlockWeights(*working(family, data, eta, mu, coefficients is None), _deviance(family, data, mu))

        return reduce(self.layout, weigh, digits)

    def total(self, measure: Callable[..., Any], family: Family, *coefficients: Array | None) -> Any:
        """The sum over blocks of `measure(family, data, (eta, mu), ...)`, with a pair for each of the coefficients."""
        predictors = [self.predictor(family, each) for each in coefficients]

        def work(block: Block) -> Any:
            with np.errstate(all="ignore"):
                return np.asarray(measure(family, self.observed[block], *(predict(block) for predict in predictors)))

        return sum(parallel(work, self.layout.blocks))


def _merged(columns: Columns, data: Observed) -> tuple[Columns, Observed] | None:
    """One row for each cell and count, where all the predictors are factors. The iterates are the same."""
    if columns.count < _MERGED_ROWS or any(map(numbers_of, columns.terms)):
        return None
    if data.weights is not None or data.offset is not None or not (factors := distinct_factors(columns.terms)):
        return None
    size = combinations(factors) * (data.y.max() + 1)
    if not size < columns.count / 2 or not (data.binary or (data.y.min() >= 0 and not (data.y % 1).any())):
        return None
    keys = joint_codes(factors, columns.locate(slice(None))) + data.y.astype(np.intp) * combinations(factors)
    counts, examples = np.bincount(keys), np.empty(int(size), np.intp)
    examples[keys] = np.arange(columns.count)
    kept = examples[found := counts.nonzero()[0]]
    return columns.compact(kept), Observed(data.y[kept], counts[found] * 1.0, binary=data.binary, merged=True)


Each = Callable[[Callable[[Part], Any]], list[Any]]


def working(family: Family, data: Observed, eta: Array, mu: Array, first: bool = False) -> tuple[Array, Array]:
    """The working weights, and the scores: those weights times the working residuals.

    No coefficients give R's starting values, so the `first` step takes the whole working response.
    """
    weights, scores = family.variance(mu), data.y - mu
    if not family.canonical:
        ratio = (slope := family.link.mu_eta(eta, mu)) / weights
        weights, scores = ratio * slope, ratio * scores
    if first:
        scores += weights * (eta if data.offset is None else eta - data.offset)
    return data.weighted(weights), data.weighted(scores)


def _deviance(family: Family, data: Observed, mu: Array) -> float:
    return family.deviance(data, mu) if family.valid(mu) else np.nan


def total(each: Each, measure: Callable[..., Any], family: Family, *coefficients: Array | None) -> Any:
    return sum(each(lambda part: part.total(measure, family, *coefficients)))


@dataclass(frozen=True, eq=False)
class IRLSResult:
    coefficients: Array
    previous: Array | None  # the coefficients at which the last weights were computed; None for the starting values
    solution: Solution  # of the last step
    deviance: float
    iterations: int
    converged: bool
    boundary: bool  # True if the last step was halved
    unstable: bool  # True if the deviance ended above an earlier value, or kept oscillating
    diverging: Array  # a mask of the coefficients that tend to infinity


class NoValidStart(FormulaBenchError):
    """The first step left the family's valid range, and there are no earlier coefficients to halve towards."""


@one_blas_thread
def irls(
    each: Each, family: Family, control: Control, start: Array | Progress | None = None, floor: float = 0.1
) -> IRLSResult:
    """Fit a GLM. `floor` is added to the deviance in the stopping rule."""
    old, done, variances = start if isinstance(start, Progress) else Progress(start)
    tolerance = min(LM_TOLERANCE, GLM_TOLERANCE * control.epsilon / 1e-8)
    independent = None  # as found by the first step: under extreme weights, rounding can hide an aliased column

    def evaluate(coefficients: Array | None, digits: float = STEP_DIGITS) -> Reduction:
        r_factors, totals, accuracy = zip(*each(lambda part: part.step(family, coefficients, digits)), strict=True)
        return Reduction(merge(r_factors), sum(totals), min(accuracy))

    def solve_step(current: Reduction, coefficients: Array | None) -> Solution:
        r_factor = current.r_factor.copy()
        if coefficients is not None:
            r_factor[:, -1] += r_factor[:, :-1] @ coefficients
        return solve(r_factor, None, tolerance, independent)

    def deviance_at(coefficients: Array) -> float:
        return float(total(each, lambda f, data, fit: _deviance(f, data, fit[1]), family, coefficients))

    def negligible(change: Any, deviance: float) -> bool:
        return abs(change) <= control.epsilon * (abs(deviance) + floor)

    current, previous_solution, deviances = evaluate(old, DIGITS if done else STEP_DIGITS), None, []
    if len(current.r_factor) == 1:  # no columns, so nothing to iterate
        empty = np.zeros(0)
        deviance = float(total(each, lambda f, data, fit: f.deviance(data, fit[1]), family, empty))
        return IRLSResult(empty, empty, solve_step(current, empty), deviance, 0, True, False, False, empty)
    for iteration in range(done + 1, control.maxit + 1):
        if not math.isfinite(current.total + current.r_factor.sum()):
            raise NoValidStart(f"No valid coefficients were found for {family}. Give start=, or try another link.")
        solution = solve_step(current, old)
        independent = solution.kept if independent is None else independent
        new, halvings = solution.coefficients, 0
        # If the predicted drop in deviance meets the stopping rule, the next R factor will not be needed.
        effects = current.r_factor[:-1, -1]
        last = iteration == control.maxit or negligible(effects @ effects, current.total)
        proposed = None if last else evaluate(new)
        max_deviance = current.total * (1 + control.epsilon) if control.monotone and old is not None else np.inf
        while not (deviance := proposed.total if proposed else deviance_at(new)) < max_deviance:
            if old is None or (halvings := halvings + 1) > _MAX_HALVINGS:
                raise NoValidStart(f"The fit left the valid range of {family}. Give start=, or try another link.")
            new, proposed = (new + old) / 2, None
        deviances.append(deviance)
        converged = negligible(deviance - current.total, deviance) and not (control.monotone and halvings)
        if converged or iteration == control.maxit:
            break
        current, old, previous_solution = proposed or evaluate(new), new, solution
    if current.digits < DIGITS:
        solution = solve_step(evaluate(old, DIGITS), old)
        if not halvings and np.isfinite(refined := deviance_at(solution.coefficients)):
            new, deviance = solution.coefficients, refined
    # Near a maximum the weights are stable. A diverging coefficient's variance grows about e-fold at each step.
    variances = previous_solution.variances if previous_solution else variances
    diverging = solution.variances > 1.5 * (solution.variances if variances is None else variances)
    oscillating = not converged and deviances != sorted(deviances, reverse=True)
    unstable = oscillating or not negligible((deviances[-1] - min(deviances)) / 100, deviance)
    return IRLSResult(new, old, solution, deviance, iteration, converged, halvings > 0, unstable, diverging & converged)


def constant_mean_start(each: Each, family: Family, mean: float) -> Array:
    """The coefficients that come closest to giving every row the same mean, despite any offset."""

    def of_part(part: Part) -> Array:
        columns, offset = part.layout.columns, part.data.offset
        with np.errstate(all="ignore"):
            target = family.link(np.full(columns.count, mean)) - (0 if offset is None else offset)
        return r_factor_of(columns.with_columns(target), part.data.weights)

    return solve(merge(each(of_part))).coefficients
