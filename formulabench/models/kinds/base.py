"""What the other kinds share: a numeric response, and a summary that names the method of its errors."""

import abc
import numbers
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.solve import Solution, solve
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import Estimate, check_response
from formulabench.models.fit import Fit
from formulabench.models.linear import GAUSSIAN, r_factor_for
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary
from formulabench.tables import render


def read_number(name: str, value: Any, valid: Callable[[float], bool], needed: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not valid(float(value)):
        raise FormulaBenchError(f"{name} must be {needed}. Got {value!r}.")
    return float(value)


class KindFit(Fit):
    """A model of a numeric response. Its `deviance` is the weighted residual sum of squares."""

    rank: Any  # a float where it is an effective number
    errors: ClassVar[str]  # how the standard errors are made
    first_column: ClassVar[str] = "Estimate"

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        check_response(design.recipe, GAUSSIAN)

    @abc.abstractmethod
    def measures(self) -> dict[str, float]:
        """The numbers that belong to this kind, by the names that its printouts give them."""

    def summary(self) -> Summary:
        return KindSummary(self)

    def _footer(self) -> list[str]:
        return ["", *(f"{name}: {value:.4g}" for name, value in self.measures().items())]

    def _learned(self, coefficients: Array, root: Array, dispersion: float, null_space: Array, **more: Any) -> Estimate:
        recipe, assigned, df = self.design.recipe, self.design.source.assigned, self.nobs - self.rank
        return Estimate(recipe, GAUSSIAN, coefficients, root, dispersion, df, null_space, assigned, **more)

    def _start(self) -> Solution:
        """Least squares, which settles the aliased columns and is where a robust fit begins."""
        solution = solve(*r_factor_for(self.design))
        if not 0 < solution.rank < self.nobs:
            raise FormulaBenchError(
                f"{self.kind}() needs at least one coefficient, and more rows than coefficients. "
                f"There are {self.nobs} rows for {solution.rank}."
            )
        return solution


class KindSummary(Summary):
    fit: KindFit

    def __init__(self, fit: KindFit) -> None:
        super().__init__(fit)
        self.sigma = float(np.sqrt(self.dispersion))
        self._all.columns = self.coefficients.columns = [fit.first_column, *self._all.columns[1:]]

    def after(self) -> list[str]:
        degrees = f"Residual degrees of freedom: {round(self.fit.df_residual, 2):,}"
        return [*self.fit._footer()[1:], degrees, *self.omitted(), *render.wrap([self.fit.errors])]
