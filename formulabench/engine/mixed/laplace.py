"""The likelihood of a generalized linear mixed model, by Laplace's approximation, with its exact gradient.

As in lme4, the determinant takes the expected information of the effects at their mode. It moves with that mode, and
one more solve with the observed information tells the effect of that on every parameter at once.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.engine.mixed.factorization import Factorization
from formulabench.engine.mixed.pattern import Factor, Pattern, times
from formulabench.engine.mixed.rows import Each, GroupedRows
from formulabench.engine.mixed.search import Evaluation
from formulabench.engine.theta import theta_derivatives
from formulabench.engine.threads import cached_property

_SETTLED, _NEAR = 1e-10, 1e-7  # steps of the modes, in the linear predictor
_STEP = 1e-5  # in the linear predictor, for the second derivative of a link


class Working:
    """The derivatives of each row's log density in its linear predictor."""

    def __init__(self, rows: GroupedRows, family: Any, coefficients: Array, effects: Array) -> None:
        self.family, self.coefficients, self.effects, data = family, coefficients, effects, rows.data
        self.eta = data.plus_offset(coefficients @ rows.x + rows.from_effects @ effects)
        self.mu = family.link.inverse(self.eta)
        self.variance, self.residuals = family.variance(self.mu), data.weighted(data.y - self.mu)
        self.expected = self.observed = data.weighted(self.variance)
        self.score, self.ratio, self.bend = self.residuals, 1.0, 0.0
        if not family.canonical:  # the ratio of d mu / d eta to the variance is not 1, and it bends
            self.ratio, self.bend = self._ratio(0), (self._ratio(_STEP) - self._ratio(-_STEP)) / (2 * _STEP)
            self.score, self.expected = self.residuals * self.ratio, self.expected * self.ratio**2
            self.observed = self.expected - self.residuals * self.bend

    def _ratio(self, shift: float) -> Any:
        mu = self.family.link.inverse(eta := self.eta + shift)
        return self.family.link.mu_eta(eta, mu) / self.family.variance(mu)

    @property
    def excess(self) -> Array:
        """The share of a negative binomial's variance that is beyond the Poisson's."""
        return 1 - self.mu / self.variance

    @property
    def expected_slope(self) -> Array:
        return self.expected * (2 * self.bend / self.ratio + self.ratio * self.family.variance_slope(self.mu))


class Mode(NamedTuple):
    """Of the effects."""

    solved: Array
    effects: Array
    factorization: Factorization  # with the observed information


class Laplace:
    """A likelihood for the search. Its other parameters are the fixed effects, and then any log(theta)."""

    def __init__(self, each: Each, factors: list[Factor], family: Any, estimates_theta: bool = False) -> None:
        self.each, self.family, self.estimates_theta = each, family, estimates_theta
        cells = each(lambda rows: rows.cells)
        self.pattern, self.ends = Pattern(factors, np.hstack(cells)), np.cumsum([0, *(x.shape[1] for x in cells)])
        self.last = np.zeros(factors[-1].effects.stop)  # the modes, from which the next search sets out

    def __call__(self, covariance: Array, others: Array) -> "Approximation":
        if not self.estimates_theta:
            return Approximation(self, self.family, covariance, others)
        return Approximation(self, replace(self.family, theta=float(np.exp(others[-1]))), covariance, others[:-1])


class Approximation(Evaluation):
    def __init__(self, model: Laplace, family: Family, covariance: Array, coefficients: Array) -> None:
        self.model, self.family, self.coefficients, self.value = model, family, coefficients, np.nan
        mode = self._find_mode(covariance, model.last) or self._find_mode(covariance, np.zeros(len(model.last)))
        if mode is None:
            return
        self.solved, self.effects, self.factorization = mode
        if not family.canonical:
            products = self._pass(self.effects, lambda rows, at: rows.products(at.expected))
            self.factorization = Factorization(model.pattern, np.concatenate(products), covariance)
        logs = sum(self._pass(self.effects, lambda rows, at: family.log_terms(rows.data, at.mu)))
        self.value = logs - (self.solved @ self.effects + self.factorization.log_determinant) / 2
        if np.isfinite(self.value):
            model.last = self.effects
            self._differentiate(mode.factorization)

    def _pass(self, effects: Array, work: Callable[[GroupedRows, Working], Any]) -> list[Any]:
        family, coefficients = self.family, self.coefficients

        @np.errstate(all="ignore")
        def run(rows: GroupedRows) -> Any:
            if not (rows.working and rows.working.effects is effects and rows.working.coefficients is coefficients):
                rows.working = Working(rows, family, coefficients, effects)
            return work(rows, rows.working)

        return self.model.each(run)

    def _linearised(self, effects: Array) -> tuple[float, Array, Array]:
        """The deviance, the scores of the effects, and their observed information by cell."""

        def of_rows(rows: GroupedRows, at: Working) -> tuple[float, Array, Array]:
            deviance = at.family.deviance(rows.data, at.mu) if at.family.valid(at.mu) else np.nan
            return deviance, rows.to_effects @ at.score, rows.products(at.observed)

        deviances, scores, products = zip(*self._pass(effects, of_rows), strict=True)
        return float(sum(deviances)), np.sum(scores, axis=0), np.concatenate(products)

    def _find_mode(self, covariance: Array, last: Array) -> Mode | None:
        """By Newton's method. The effects are S times `solved`, so their penalty needs no inverse of S."""
        pattern, (deviance, scores, products) = self.model.pattern, self._linearised(last)
        factorization = Factorization(pattern, products, covariance)
        step = np.nan_to_num(factorization.solve(scores + factorization.cross_products(last[:, None])[:, 0]))
        # The last modes belong to another covariance, so any first step from them is taken.
        solved, least = np.zeros(len(step)), 1e300 if last.any() or np.isnan(deviance) else deviance
        size = np.inf  # of the last step
        for _ in range(200):
            effects = times(pattern.factors, covariance, solved + step)
            deviance, scores, products = self._linearised(effects)
            penalised = deviance + (solved + step) @ effects
            if not penalised <= (least + 1e-11 * (least + 1) if size > _NEAR else np.inf):
                if np.abs(step := step / 2).max() < _SETTLED:
                    break
                continue
            solved, least, factorization = solved + step, penalised, Factorization(pattern, products, covariance)
            step, moves = factorization.solve_with_effects(scores - solved)
            before, size = size, np.abs(moves).max() / (1 + np.abs(effects).max())
            if not size > _SETTLED or _NEAR > size > before / 2:  # or only rounding is left
                return Mode(solved + step, effects, factorization)
        return None

    def _differentiate(self, observed: Factorization) -> None:
        by_cell = np.split(self.factorization.by_cell(self.inverse), self.model.ends[1:-1])
        estimates_theta = self.model.estimates_theta

        def with_modes_held(rows: GroupedRows, at: Working) -> tuple[Array, Array]:
            halves = rows.quadratic(by_cell[rows.number]) / 2
            pull, in_theta = -halves * at.expected_slope, []
            if estimates_theta:
                score = theta_derivatives(at.family, rows.data, (at.eta, at.mu))[0] * at.family.theta
                in_theta = [score - (halves * at.expected) @ at.excess]
            return rows.to_effects @ pull, np.append(rows.x @ (at.score + pull), in_theta)

        pulls, gradients = zip(*self._pass(self.effects, with_modes_held), strict=True)
        adjoint, shift = observed.solve_with_effects(np.sum(pulls, axis=0))

        def through_modes(rows: GroupedRows, at: Working) -> Array:
            moved = rows.from_effects @ shift
            return np.append(
                rows.x @ (at.observed * -moved), [(moved * at.score) @ at.excess] if estimates_theta else []
            )

        self.gradient = np.sum([*gradients, *self._pass(self.effects, through_modes)], axis=0)
        self.slope = (self.scatter - self.traces) / 2 + self.over_levels(adjoint, self.solved)

    @cached_property
    def products(self) -> tuple[Array, Array]:
        zx, xx = zip(*self._pass(self.effects, lambda rows, at: rows.products_with(rows.x, at.expected)), strict=True)
        return np.sum(zx, axis=0), np.sum(xx, axis=0)

    @property
    def other_information(self) -> Array:
        from scipy.linalg import block_diag

        if not self.model.estimates_theta:
            return self.fixed_information
        as_if_normal = sum(self._pass(self.effects, lambda rows, at: rows.data.total(at.excess**2) / 2))
        return block_diag(self.fixed_information, [float(as_if_normal)])
