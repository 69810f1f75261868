"""What a fitted curve says about any rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.factors import encode_factor
from formulabench.design.recipe import Frame, Recipe, Variable
from formulabench.engine.columns import Array
from formulabench.errors import prefixed
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.solver import Observations
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows, observe
from formulabench.models.families import GAUSSIAN
from formulabench.rlang.values import Double, Factor, Logical, Vector, numbers


def inputs_of(frame: Frame, recipe: Recipe) -> dict[str, Vector]:
    """By their labels. A factor has the codes that it had in the fit."""

    def read(variable: Variable) -> Vector:
        value = frame.value(variable.expr)
        with prefixed(f"In {variable.label}:"):
            if variable.levels is None:
                return Double(
                    numbers(value) if frame.count else np.zeros(0)
                )  # a column without values may be of any type
            if isinstance(value, Logical):
                return value
            return Factor(encode_factor(value, variable.levels, None).codes, variable.levels)

    return {variable.label: read(variable) for variable in recipe.variables}


def observations_of(frame: Frame, recipe: Recipe, y: Array | None = None) -> Observations:
    """The rows that have weight. `y` stands in for the response."""
    data = observe(frame, recipe)
    y = (data if y is None else data._replace(y=y)).less_offset
    inputs = inputs_of(frame, recipe)
    if data.weights is None:
        return Observations(inputs, y, np.broadcast_to(1.0, len(y)))
    return Observations(inputs, y, np.sqrt(data.weights)).at(np.flatnonzero(data.weights))


@dataclass(frozen=True, eq=False)
class CurveEstimate(Estimate):
    curve: Curve
    ml_dispersion: float = np.nan  # the variance that the likelihood takes

    residual_types = RESIDUAL_TYPES

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        values = self.parameters.estimates if coefficients is None else coefficients
        return rows.plus_offset(self.curve(inputs_of(rows.frame, self.recipe), values, rows.frame.count))

    def log_density(self, rows: FittedRows) -> Array:
        return GAUSSIAN.log_densities(rows.observed, rows.mu, self.ml_dispersion)

    def gradient(self, rows: FittedRows) -> Array:
        inputs = inputs_of(rows.frame, self.recipe)
        return self.curve.tangent(inputs, self.parameters.estimates, rows.frame.count)[:, :-1]

    def scores(self, rows: FittedRows) -> Array:
        return self.gradient(rows) * (rows.prior_weights * (rows.y - rows.mu))[:, None]

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        return ((self.gradient(rows) @ self.parameters.unscaled_factor) ** 2).sum(axis=1)

    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        return weights @ self.gradient(rows)
