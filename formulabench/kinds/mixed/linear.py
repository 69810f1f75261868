"""Linear mixed models."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.formula import random_terms
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.engine.mixed.linear import Linear, Sums, covariance_changes
from formulabench.engine.mixed.pattern import Pattern
from formulabench.engine.mixed.search import Coordinates, Result
from formulabench.engine.solve import solve
from formulabench.engine.threads import cached_property, one_blas_thread, parallel
from formulabench.errors import FormulaBenchError
from formulabench.kinds.mixed.fit import Columns, MixedFit
from formulabench.kinds.mixed.satterthwaite import Satterthwaite, term_tests
from formulabench.models.abilities import ROUNDING
from formulabench.models.families import GAUSSIAN, read_family
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import least_squares_factor, log_weights
from formulabench.models.spec import Spec
from formulabench.options import true_or_false
from formulabench.rlang.tree import Node
from formulabench.tables import Table

_BLOCK_CELLS = 400_000  # of the model matrix
_EXACT = 1e-10  # a share of the variance, below which cross-products leave the rest no digits


@one_blas_thread
def _sums(columns: Columns, coefficients: Array) -> Sums:
    """Of the residuals from some whitened `coefficients`, which lose fewer digits than the response would."""
    read, factors = columns.reader(), columns.factors
    size = max(_BLOCK_CELLS // (len(coefficients) + 8), 2 * factors[-1].effects.stop)

    def of_frame(frame: Frame) -> Sums:
        block = read(frame)

        def of_block(first: int) -> Sums:
            rows = block(slice(first, first + size))
            return Sums.of(rows, rows.data.less_offset - coefficients @ rows.x)

        return Sums.total(list(parallel(of_block, range(0, frame.count or 1, size))), factors)

    return Sums.total(columns.design.over(lambda frame: frame)(of_frame), factors)


class LinearMixedFit(MixedFit, kind="lmer"):
    r_class = "lmerMod merMod"
    r_signature = "lmer formula data REML ?control ?start ?verbose subset weights na.action offset contrasts"
    family = GAUSSIAN

    @classmethod
    def claims_formula(cls, right: Node, options: Mapping[str, Any]) -> bool:
        return bool(random_terms(right)) and read_family(options.get("family", GAUSSIAN), options.get("env")).linear

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], maxit: int = 200, REML: bool = True, family: Any = GAUSSIAN
    ) -> dict[str, Any]:
        if not read_family(family, env).linear:
            raise FormulaBenchError(f"lmer() has normal errors. For {read_family(family, env)}, use glmer().")
        return super().configure(env, maxit) | {"REML": true_or_false("REML", REML)}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        pooled = solve(*least_squares_factor(design))  # first, since its R factor serves the columns too
        self.REML, columns = spec.settings["REML"], self.columns(design.nobs)
        self.title = f"Linear mixed model fit by {'REML' if self.REML else 'maximum likelihood'}"
        self._factor = columns.fixed.factor
        if pooled.rank >= self.nobs or pooled.rss <= ROUNDING**2 * (pooled.effects @ pooled.effects):
            raise FormulaBenchError(
                f"The fixed effects of {self.formula} fit every row, so no variance is left to share out."
            )
        self._pooled = pooled.effects / np.sqrt(design.nobs)  # its coefficients, whitened
        sums = _sums(columns, self._pooled)
        self._likelihood = functools.partial(Linear, Pattern(columns.factors, sums.cells), sums)
        self._terms = columns.terms
        result = self._maximise(self.REML)
        found: Any = result.evaluation
        if not found.dispersion > _EXACT * pooled.rss / self.nobs:
            raise FormulaBenchError(
                f"The groups' effects fit every row of {self.recipe.response.label} to within 1/100,000 of its spread, "
                "as they do if it is the same throughout each group. Then keep one row for each group, and use lm()."
            )
        estimates = np.where(columns.fixed.aliased, np.nan, self._factor @ (self._pooled + found.coefficients))
        self._best, factor = result._replace(evaluation=None), self._factor @ found.fixed_factor  # type: ignore[arg-type]
        df = Satterthwaite(
            factor, functools.partial(covariance_changes, result.coordinates, result.maximum.coefficients)
        )
        parameters = Parameters(
            self.recipe, estimates, factor, found.dispersion, self.nobs - pooled.rank, satterthwaite=df
        )
        self.conclude(columns, result, GAUSSIAN, parameters)
        # REML depends on the scale of the columns, and R takes them as they are.
        unwhitened = np.log(np.abs(pooled.r_factor.diagonal()) / np.sqrt(self.nobs)).sum() if self.REML else 0
        self._reported = self._likelihood_of(found.value - unwhitened, "REML" if self.REML else "density")

    def _maximise(self, restricted: bool) -> Result:
        return self.maximise(functools.partial(self._likelihood, restricted), self._terms, np.zeros(0))

    def _likelihood_of(self, value: float, measure: str) -> Likelihood:
        df, value = self.rank + self.variance_parameters + 1, float(value + log_weights(self.design))
        return Likelihood(value, df, measure, GAUSSIAN.name, GAUSSIAN.weights_are)

    @cached_property
    def _by_maximum_likelihood(self) -> Result:
        return self._maximise(False)._replace(evaluation=None) if self.REML else self._best  # type: ignore[arg-type]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Always that of a fit by maximum likelihood, since no other can be compared."""
        maximum = self._by_maximum_likelihood.maximum
        if not maximum.converged and self.converged:
            raise FormulaBenchError(
                f"The refit of {self.formula} by maximum likelihood did not converge. Raise maxit=."
            )
        return self._likelihood_of(maximum.point.value, "density")

    @property
    def reported_likelihood(self) -> Likelihood:
        return self._reported

    @property
    def deviance(self) -> float:
        return -2 * self.reported_likelihood.value

    def term_tests(self, type: int) -> Table:
        return term_tests(self, type)

    def distribution_variance(self) -> float:
        weights = self.recipe.weights and sum(
            self.reduce(lambda rows: (1 / rows.prior_weights[rows.prior_weights > 0]).sum())
        )
        return self.parameters.dispersion * (weights / self.nobs if weights else 1)

    def for_profiles(self) -> tuple[Coordinates, Array, Array, Array]:
        coordinates, maximum, _ = self._by_maximum_likelihood
        found: Any = coordinates.evaluate(maximum.coefficients)
        at = np.concatenate([maximum.coefficients, found.coefficients, [np.log(found.dispersion) / 2]])
        return coordinates, at, self._factor, self._pooled


def lmer(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a linear mixed model, by REML or, with `REML=False`, by maximum likelihood.

    Random terms are `(1 | g)`, `(x | g)`, `(x || g)` for no correlation, and `(1 | a/b)` for b within a. Tests have
    Satterthwaite's degrees of freedom. `predict` takes `re_form` and `allow_new_levels`. The other options are those
    of `lm`, and `maxit`.

    >>> fit = fb.lmer("yield ~ N + (1 | block)", fb.data("npk"))
    >>> fb.summary(fit).coefficients.round(2)
                Estimate Std. Error    df t value Pr(>|t|)
    (Intercept)    52.07       1.92  8.17   27.06  <2e-16 ***
    N1              5.62       1.84 17.00    3.06    0.01 **
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    return fit_model(formula, data, "lmer", **options)
