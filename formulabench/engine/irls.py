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
from formulabench.engine.columns import Array, Columns
from formulabench.engine.families import Family, Observed
from formulabench.engine.r_factor import DIGITS, BlockWeights, Reduction, merge, r_factor_of, reduce
from formulabench.engine.solve import GLM_TOLERANCE, LM_TOLERANCE, Solution, solve
from formulabench.engine.threads import one_blas_thread, parallel
from formulabench.errors import FormulaBenchError

_MAX_HALVINGS = 60  # after this many, a step is below rounding error
STEP_DIGITS = 5  # enough for intermediate steps, since each corrects the last; the final one needs DIGITS


class Control(NamedTuple):
    maxit: int = 25
    epsilon: float = 1e-8
    monotone: bool = False  # also halve a step that raises the deviance, which R does not


class Part:
    """One part of the rows, laid out for repeated passes."""

    def __init__(self, columns: Columns, observed: Observed) -> None:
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
            sqrt_weights, target = working(family, data, eta, mu)
            if coefficients is None:  # no coefficients give the starting eta, so use the full working response
                target += sqrt_weights * (eta if data.offset is None else eta - data.offset)
            return BlockWeights(sqrt_weights, target, _deviance(family, data, mu))

        return reduce(self.layout, weigh, digits)

    def total(self, measure: Callable[..., Any], family: Family, *coefficients: Array | None) -> Any:
        """The sum over blocks of `measure(family, data, (eta, mu), ...)`, with a pair for each of the coefficients."""
        predictors = [self.predictor(family, each) for each in coefficients]

        def work(block: Block) -> Any:
            with np.errstate(all="ignore"):
                return np.asarray(measure(family, self.observed[block], *(predict(block) for predict in predictors)))

        return sum(parallel(work, self.layout.blocks))


Each = Callable[[Callable[[Part], Any]], list[Any]]


def working(family: Family, data: Observed, eta: Array, mu: Array) -> tuple[Array, Array]:
    """The square roots of the working weights, and the working residuals scaled by them."""
    sd = np.sqrt(family.variance(mu))
    sqrt_weights, target = sd if family.canonical else family.link.mu_eta(eta, mu) / sd, data.y - mu
    target /= sd
    if data.weights is None:
        return sqrt_weights, target
    sqrt_prior = np.sqrt(data.weights)
    return sqrt_weights * sqrt_prior, target * sqrt_prior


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
def irls(each: Each, family: Family, control: Control, start: Array | None = None, floor: float = 0.1) -> IRLSResult:
    """Fit a GLM. `floor` is added to the deviance in the stopping rule."""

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

    current, old, previous_solution, deviances = evaluate(start), start, None, []
    if len(current.r_factor) == 1:  # no columns, so nothing to iterate
        empty = np.zeros(0)
        deviance = float(total(each, lambda f, data, fit: f.deviance(data, fit[1]), family, empty))
        return IRLSResult(empty, empty, solve_step(current, empty), deviance, 0, True, False, False, empty)
    for iteration in range(1, control.maxit + 1):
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
    diverging = solution.variances > 1.5 * (previous_solution or solution).variances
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
