"""Estimates that predict from X @ coefficients: with additive errors, or through a family's link."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from formulabench.engine.blocks import Layout
from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.engine.irls import working
from formulabench.errors import warn
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows
from formulabench.models.parameters import Parameters


@dataclass(frozen=True, eq=False)
class LinearEstimate(Estimate):
    """Its parameters are the coefficients of the design's columns."""

    null_space: Array  # a new row that is not orthogonal to these cannot be predicted

    residual_types: ClassVar[tuple[str, ...]] = RESIDUAL_TYPES

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        if type == "response":
            return self.link.inverse(rows.eta if coefficients is None else self.predict(rows, "link", coefficients))
        chosen = self.parameters.estimates if coefficients is None else coefficients
        return rows.plus_offset(rows.layout.times(np.nan_to_num(chosen)))

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        return rows.layout.squared_norms(self.parameters.unscaled_factor)

    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        return (weights if type == "link" else weights * self.link.mu_eta(rows.eta, rows.mu)) @ rows.x

    def estimable(self, combinations: Array) -> Array:
        return orthogonal(combinations, self.null_space)

    def by_term(self, rows: FittedRows) -> dict[str, Array]:
        coefficients, assign = np.nan_to_num(self.parameters.estimates), self.recipe.assign
        terms = [(at, term) for at, term in enumerate(self.recipe.terms) if term.variables]
        return {term.label: Layout(rows.frame.columns([term])).times(coefficients[assign == at]) for at, term in terms}

    def check(self, rows: FittedRows) -> None:
        warn_if_aliased(rows, self.null_space)


def orthogonal(combinations: Array, null_space: Array) -> Array:
    sizes = np.abs(combinations) @ np.abs(null_space)
    return (np.abs(combinations @ null_space) <= 1e-6 * sizes + 1e-9).all(axis=1)


def warn_if_aliased(rows: FittedRows, null_space: Array) -> None:
    if null_space.size and (doubtful := (rows.layout.squared_norms(null_space) > 1e-12).sum()):
        warn(f"{doubtful:,} of the predictions depend on an aliased coefficient, so they are arbitrary.")


@dataclass(frozen=True, eq=False)
class FamilyEstimate(LinearEstimate):
    family: Family
    ml_dispersion: float = np.nan  # the dispersion that the likelihood takes
    previous: Array | None = None  # where IRLS took its last weights; None for its starting values
    scale: float | None = None  # the response's dispersion, where the covariance is not a multiple of it, as in a GEE

    @classmethod
    def of(cls, parameters: Parameters, null_space: Array, family: Family, **more: Any) -> "FamilyEstimate":
        """`parameters` has the residual degrees of freedom, which do not count where the dispersion is known."""
        if not family.estimates_dispersion:
            parameters = replace(parameters, df=np.inf)
        variance = parameters.dispersion if family.linear else None
        return cls(parameters.recipe, parameters, null_space, family, link=family.link, error_variance=variance, **more)

    def log_density(self, rows: FittedRows) -> Array:
        return self.family.log_densities(rows.observed, rows.mu, self.ml_dispersion)

    def distribution(self, rows: FittedRows) -> tuple[Any, Array] | None:
        return self.family.distribution(rows.observed, rows.mu, self.scale or self.parameters.dispersion)

    @property
    def counts(self) -> bool:
        return self.family.response == "count"

    def response_variance(self, rows: FittedRows) -> Array:
        return (self.scale or self.parameters.dispersion) * self.family.variance(rows.mu)

    def working_weights(self, rows: FittedRows) -> Array:
        """Those of the last iteration, which R uses for covariances and leverages."""
        family, link = self.family, self.link
        if link.name == "identity" and family.canonical:
            return rows.prior_weights
        with np.errstate(all="ignore"):
            started = self.previous is None
            eta = link(family.start(rows.observed)) if started else self.predict(rows, "link", self.previous)
            return working(family, rows.observed, eta, link.inverse(eta))[0]

    def residuals(self, rows: FittedRows, type: str) -> Array:
        raw = rows.y - rows.mu
        match type:
            case "deviance":
                halves = self.family.half_deviances(rows.observed, rows.mu)
                return np.sign(raw) * np.sqrt(2 * np.maximum(halves, 0) * rows.prior_weights)
            case "pearson":
                return raw * np.sqrt(rows.prior_weights / self.family.variance(rows.mu))
            case "working":
                return raw / self.link.mu_eta(rows.eta, rows.mu)
        return raw
