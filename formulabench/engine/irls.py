"""Iteratively reweighted least squares, with R's starting values, step halving and stopping rule.

One pass over the rows gives both the deviance at the current coefficients and the R factor for the next. The rows may
be in many indices: `each(f)` runs `f` on every part of them, and returns the results in order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.blocks import Block, Layout
from formulabench.engine.columns import Array, Columns
from formulabench.engine.families import Family, Observed
from formulabench.engine.r_factor import DIGITS, Reduction, Weighing, merge, r_factor_of, reduce
from formulabench.engine.solve import GLM_TOLERANCE, LM_TOLERANCE, Solution, solve
from formulabench.engine.threads import one_blas_thread, parallel
from formulabench.errors import FormulaBenchError

_HALVINGS = 60  # by then a step is lost in rounding
STEP_DIGITS = 5  # enough on the way, since each step corrects the last; the final one is held to DIGITS


class Control(NamedTuple):
    maxit: int = 25
    epsilon: float = 1e-8
    careful: bool = False  # also halve a step that raises the deviance, which R does not


class Part:
    """Some rows, laid out for repeated passes."""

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

        def weigh(block: Block) -> Weighing:
            data, (eta, mu) = self.observed[block], predict(block)
            root, target = working(family, data, eta, mu)
            if coefficients is None:  # no coefficients give the starting values, so the whole of eta is the target
                target += root * (eta if data.offset is None else eta - data.offset)
            return Weighing(root, target, _deviance(family, data, mu))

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
    """The roots of the working weights, and the working residuals scaled by them."""
    spread = np.sqrt(family.variance(mu))
    root, target = spread if family.canonical else family.link.slope(eta, mu) / spread, data.y - mu
    target /= spread
    if data.weights is None:
        return root, target
    prior = np.sqrt(data.weights)
    return root * prior, target * prior


def _deviance(family: Family, data: Observed, mu: Array) -> float:
    return family.deviance(data, mu) if family.valid(mu) else np.nan


def total(each: Each, measure: Callable[..., Any], family: Family, *coefficients: Array | None) -> Any:
    return sum(each(lambda part: part.total(measure, family, *coefficients)))


@dataclass(frozen=True, eq=False)
class Iterated:
    coefficients: Array
    previous: Array | None  # where the last weights were computed; None for the starting values
    solution: Solution  # of the last step
    deviance: float
    iterations: int
    converged: bool
    boundary: bool  # was the last step halved?
    strayed: bool  # did it end above a deviance that it had reached, or keep swinging?
    diverging: Array  # coefficients on their way to infinity


class NoValidStart(FormulaBenchError):
    """The first step left the range of the family, and there is nowhere to step back to."""


@one_blas_thread
def irls(each: Each, family: Family, control: Control, start: Array | None = None, floor: float = 0.1) -> Iterated:
    """Fit a GLM. `floor` is added to the deviance in the stopping rule."""

    tolerance = min(LM_TOLERANCE, GLM_TOLERANCE * control.epsilon / 1e-8)
    independent = None  # as found by the first step: under extreme weights, rounding can hide an aliased column

    def visit(coefficients: Array | None, digits: float = STEP_DIGITS) -> Reduction:
        r_factors, totals, left = zip(*each(lambda part: part.step(family, coefficients, digits)), strict=True)
        return Reduction(merge(r_factors), sum(totals), min(left))

    def advance(here: Reduction, coefficients: Array | None) -> Solution:
        r_factor = here.r_factor.copy()
        if coefficients is not None:
            r_factor[:, -1] += r_factor[:, :-1] @ coefficients
        return solve(r_factor, None, tolerance, independent)

    def deviance_at(coefficients: Array) -> float:
        return float(total(each, lambda f, data, fit: _deviance(f, data, fit[1]), family, coefficients))

    def settled(change: Any, deviance: float) -> bool:
        return abs(change) <= control.epsilon * (abs(deviance) + floor)

    here, old, earlier, path = visit(start), start, None, []
    if len(here.r_factor) == 1:  # no columns, so nothing to iterate
        none = np.zeros(0)
        deviance = float(total(each, lambda f, data, fit: f.deviance(data, fit[1]), family, none))
        return Iterated(none, none, advance(here, none), deviance, 0, True, False, False, none)
    for iteration in range(1, control.maxit + 1):
        if not math.isfinite(here.total + here.r_factor.sum()):
            raise NoValidStart(f"No valid coefficients were found for {family}. Give start=, or try another link.")
        solution = advance(here, old)
        independent = solution.kept if independent is None else independent
        new, halvings = solution.coefficients, 0
        # The step predicts its own gain. Where that says it is the last, its R factor will not be needed.
        last = iteration == control.maxit or settled(here.r_factor[:-1, -1] @ here.r_factor[:-1, -1], here.total)
        there = None if last else visit(new)
        ceiling = here.total * (1 + control.epsilon) if control.careful and old is not None else np.inf
        while not (deviance := there.total if there else deviance_at(new)) < ceiling:
            if old is None or (halvings := halvings + 1) > _HALVINGS:
                raise NoValidStart(f"The fit left the valid range of {family}. Give start=, or try another link.")
            new, there = (new + old) / 2, None
        path.append(deviance)
        converged = settled(deviance - here.total, deviance) and not (control.careful and halvings)
        if converged or iteration == control.maxit:
            break
        here, old, earlier = there or visit(new), new, solution
    if here.digits < DIGITS:
        solution = advance(visit(old, DIGITS), old)
        if not halvings and np.isfinite(polished := deviance_at(solution.coefficients)):
            new, deviance = solution.coefficients, polished
    # Near a maximum the weights have settled. On the way to infinity, a variance grows about e-fold at each step.
    diverging = solution.variances > 1.5 * (earlier or solution).variances
    swinging = not converged and path != sorted(path, reverse=True)
    strayed = swinging or not settled((path[-1] - min(path)) / 100, deviance)
    return Iterated(new, old, solution, deviance, iteration, converged, halvings > 0, strayed, diverging & converged)


def flat_start(each: Each, family: Family, mean: float) -> Array:
    """The coefficients that come closest to giving every row the same mean, despite any offset."""

    def of_part(part: Part) -> Array:
        columns, offset = part.layout.columns, part.data.offset
        with np.errstate(all="ignore"):
            target = family.link(np.full(columns.count, mean)) - (0 if offset is None else offset)
        return r_factor_of(columns.beside(target), part.data.weights)

    return solve(merge(each(of_part))).coefficients
