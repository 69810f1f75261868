"""Logistic regression under Jeffreys' penalty (Firth 1993), whose estimates are finite even under separation.

Intervals and tests are from the profile of the penalised likelihood (Heinze and Schemper 2002).
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.newton import Block, Derivatives, Point
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.kinds.newton.bases import Basis, blocks_of, in_turn
from formulabench.kinds.newton.fit import profiled, response_totals, warn_unless_converged
from formulabench.kinds.saving import SavesLinear
from formulabench.models.abilities import Intervals, Restrictions
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.distributions import chisq_tail, t_critical
from formulabench.models.estimate import Estimate
from formulabench.models.families import read_family
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.spec import Spec
from formulabench.options import whole_number

_BINOMIAL = read_family("binomial")


def _log_likelihood(y: Array, etas: Sequence[Array]) -> Derivatives:
    eta = etas[0]
    logs = np.logaddexp(0, eta)
    return Derivatives(y * eta - logs, [y - np.exp(eta - logs)], [[-np.exp(eta - 2 * logs)]])


def _penalised(each: newton.Each, coefficients: Array) -> Point:
    """The penalty acts as half a success and half a failure for each unit of leverage."""
    plain = newton.objective(each, _log_likelihood)(coefficients)
    if not np.isfinite(plain.information).all():
        return plain
    factor = newton.inverse_factor(plain.information)

    def of_block(block: Block) -> Point:
        columns, _, offset = block.predictors[0]
        variances = -_log_likelihood(block.data.y, [coefficients @ columns + offset]).second[0][0]
        leverages = block.data.weighted(variances) * ((factor.T @ columns) ** 2).sum(axis=0)
        halves = block.data._replace(y=np.full(len(leverages), 0.5), weights=leverages)
        return newton.point_of(block._replace(data=halves), _log_likelihood, coefficients)

    sign, size = np.linalg.slogdet(plain.information)
    more = newton.total(each, of_block, len(coefficients))._replace(value=size / 2 if sign > 0 else -np.inf)
    return Point.total([plain, more], len(coefficients))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Profiled(Parameters):
    """Its z values are the signed roots of penalised likelihood ratios."""

    chisq: Array

    def tests(self) -> dict[str, Array]:
        if self.method:  # other errors, for Wald's tests
            return super().tests()
        z = np.sign(self.estimates) * np.sqrt(self.chisq)
        return {
            "Estimate": self.estimates,
            "Std. Error": self.errors,
            "z value": z,
            "Pr(>|z|)": chisq_tail(self.chisq, 1),
        }


class FirthFit(SavesLinear, Intervals, Restrictions, kind="logistf"):
    r_signature = (
        "logistf formula data !pl !alpha ?control ?plcontrol !modcontrol !firth !init weights na.action offset"
    )
    response, interval_method = "binomial", "penalised profile likelihood"
    about_errors = "Tests and intervals are from the profile of the penalised likelihood."

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 300) -> dict[str, Any]:
        return {"maxit": whole_number("maxit", maxit, 1)}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        recipe = self.recipe
        weight, successes, outside = response_totals(design, lambda data: [data.y, (data.y < 0) | (data.y > 1)])
        if outside:
            raise FormulaBenchError(f"The response {recipe.response.label} must be 0 or 1, or a factor, for logistf().")
        self._basis = basis = Basis.of(design, recipe.terms, weight)
        start = np.log((successes + 0.5) / (weight - successes + 0.5)) * basis.constant
        self._best = best = newton.maximise(self._objective(), start, spec.settings["maxit"])
        self.iter, self.converged = best.iterations, best.converged
        warn_unless_converged(self)
        estimates = np.where(basis.aliased, np.nan, basis.factor @ best.coefficients)
        parameters = Parameters(recipe, estimates, basis.factor @ best.cov_factor)
        self.estimate = FamilyEstimate.of(parameters, basis.null_space, _BINOMIAL, previous=np.nan_to_num(estimates))

    def _objective(self) -> newton.Objective:
        each = blocks_of(self.design, [self._basis], lambda _, *parts: in_turn(*parts))
        return functools.partial(_penalised, each)

    def _ratio(self, evaluate: newton.Objective, matrix: Array) -> float:
        found = newton.constrained(evaluate, self._best, matrix, np.zeros(len(matrix)))
        return max(2 * (self._best.point.value - found.point.value), 0) if found.converged else np.nan

    def likelihood_ratio(self, indices: Array) -> float:
        return self._ratio(self._objective(), self._basis.factor[indices])

    def tested(self, parameters: Parameters) -> Parameters:
        return parameters if parameters.method else self._profiled

    @cached_property
    def _profiled(self) -> _Profiled:
        evaluate, own = self._objective(), self.parameters
        chisq = [self._ratio(evaluate, row[None]) if row.any() else np.nan for row in self._basis.factor]
        return _Profiled(self.recipe, own.estimates, own.cov_factor, chisq=np.array(chisq))

    def record(self) -> Record:
        return {**super().record(), "chisq": write_numbers(self._profiled.chisq)}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        own = _Profiled(
            parameters.recipe, parameters.estimates, parameters.cov_factor, chisq=read_numbers(record["chisq"])
        )
        return super().restore(own, record)

    def limits(self, indices: Array, level: float, df: float) -> Array:
        return profiled(
            self.design.source, self._objective(), self._best, self._basis.factor[indices], t_critical(level, df)
        )

    @cached_property
    def likelihood(self) -> Likelihood | None:
        """Without its penalty, which depends on the terms and on their units."""
        value = sum(self.reduce(lambda rows: rows.estimate.log_density(rows)[rows.prior_weights > 0].sum()))
        return Likelihood.of(_BINOMIAL, value, self.rank, maximised=False)


def logistf(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a logistic regression with Firth's correction, which gives finite estimates under separation.

    The options are those of `lm`, and `maxit`.

    >>> fit = fb.logistf("I(Species == 'setosa') ~ Petal.Length", fb.data("iris"))
    >>> fb.confint(fit).round(2)
                 2.5 % 97.5 %
    (Intercept)    6.61  22.44
    Petal.Length -10.38  -2.48
    """
    return fit_model(formula, data, "logistf", **options)
