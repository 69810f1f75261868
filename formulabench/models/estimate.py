"""What a fit has learned, apart from its rows; and what that says about any rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.blocks import Layout
from formulabench.engine.columns import Array, Columns
from formulabench.engine.families import Family, Observed, Proportion
from formulabench.engine.irls import working
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang import values
from formulabench.rlang.tree import Node


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that prediction with intervals needs. It holds no rows, so it can be sent to a worker or saved."""

    recipe: Recipe
    family: Family
    coefficients: Array  # NaN where aliased
    cov_factor: Array  # F @ F.T * dispersion is their covariance
    dispersion: float
    df_residual: float
    null_space: Array  # a new row that is not orthogonal to these cannot be predicted
    assigned: Mapping[str, Node]  # how to compute a workbench's assigned columns
    previous: Array | None = None  # where a GLM took its last weights; None for its starting values
    loss: str = "squares"  # or "robust" or "quantile", whose fits are not linear in the response

    @property
    def df(self) -> float:
        """Of the t distribution for tests and intervals; infinite where the dispersion is known."""
        return self.df_residual if self.family.estimates_dispersion else np.inf

    def means(self, rows: "FittedRows") -> Array:
        """The linear predictor, before any offset."""
        return rows.layout.times(np.nan_to_num(self.coefficients))

    def variances(self, rows: "FittedRows") -> Array:
        return rows.layout.squared_norms(self.cov_factor)


def check_response(recipe: Recipe, family: Family) -> None:
    response, counts = recipe.response, isinstance(family, Proportion)
    if response.levels is not None and not counts:
        hint = ' For a yes-or-no response, use glm(..., family="binomial").' if len(response.levels) == 2 else ""
        raise FormulaBenchError(
            f"The response {response.label} is text or a factor ({', '.join(map(repr, response.levels[-3:]))}), "
            f"and must be numeric.{hint}",
            response.expr.span,
        )
    if len(response.names) > 1 + counts:
        raise FormulaBenchError(
            f"The response {response.label} has {len(response.names)} columns. Fit one model for each, or for "
            'cbind(successes, failures), use family="binomial".',
            response.expr.span,
        )


def observe(frame: Frame, recipe: Recipe) -> Observed:
    """The response as numbers, with its weights and offset."""
    value, weights, trials = frame.value(recipe.response.expr), frame.numbers(recipe.weights), None
    if recipe.response.levels is not None:  # the first level is failure, and all the others success
        y = (values.as_factor(value).relevel(recipe.response.levels[:1]).codes < 0).astype(float)
    elif isinstance(value, values.Matrix) and len(value.columns) == 2:
        if min(column.min(initial=0) for column in value.columns) < 0:
            raise FormulaBenchError(f"The response {recipe.response.label} has negative counts.")
        trials = value.columns[0] + value.columns[1]
        y, weights = value.columns[0] / np.where(trials > 0, trials, 1), trials if weights is None else weights * trials
    else:
        y = values.numbers(value)
    return Observed(y, weights, frame.numbers(recipe.offset), trials, bool(((y == 0) | (y == 1)).all()))


class FittedRows:
    """Per-row results on one part of the data. Each is computed when it is first asked for."""

    def __init__(self, frame: Frame, estimate: Estimate) -> None:
        self.frame, self.estimate, self.family = frame, estimate, estimate.family

    @cached_property
    def observed(self) -> Observed:
        return observe(self.frame, self.estimate.recipe)

    @property
    def y(self) -> Array:
        return self.observed.y

    @property
    def prior_weights(self) -> Array:
        return np.ones(self.frame.count) if self.observed.weights is None else self.observed.weights

    @cached_property
    def columns(self) -> Columns:
        return self.frame.columns(self.estimate.recipe.terms)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.columns)

    def eta_at(self, coefficients: Array) -> Array:
        return self._with_offset(self.layout.times(np.nan_to_num(coefficients)))

    def by_term(self) -> dict[str, Array]:
        """Each term's columns times their coefficients."""
        recipe, coefficients = self.estimate.recipe, np.nan_to_num(self.estimate.coefficients)
        terms = [(at, term) for at, term in enumerate(recipe.terms) if term.variables]
        return {t.label: Layout(self.frame.columns([t])).times(coefficients[recipe.assign == at]) for at, t in terms}

    def _with_offset(self, eta: Array) -> Array:
        offset = self.frame.numbers(self.estimate.recipe.offset)
        return eta if offset is None else eta + offset

    @cached_property
    def eta(self) -> Array:
        return self._with_offset(self.estimate.means(self))

    @cached_property
    def mu(self) -> Array:
        with np.errstate(all="ignore"):
            return self.family.link.inverse(self.eta)

    @cached_property
    def working_weights(self) -> Array:
        """Those of the last iteration, which R uses for covariances and leverages."""
        family, previous = self.family, self.estimate.previous
        if family.link.name == "identity" and family.canonical:
            return self.prior_weights
        with np.errstate(all="ignore"):
            eta = family.link(family.start(self.observed)) if previous is None else self.eta_at(previous)
            return working(family, self.observed, eta, family.link.inverse(eta))[0] ** 2

    @cached_property
    def variances(self) -> Array:
        """Of the linear predictor, in units of the dispersion."""
        return self.estimate.variances(self)

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the smoother. It is NaN where there is none, and so no shortcut to leaving a row out."""
        if self.estimate.loss != "squares":
            return np.full(self.frame.count, np.nan)
        leverage = self.working_weights * self.variances
        return np.where(leverage > 1 - 1e-10, 1.0, leverage)  # ten digits are certain, so this is 1

    def residuals(self, type: str = "deviance") -> Array:
        raw = self.y - self.mu
        match one_of("type of residual", type, ["deviance", "pearson", "working", "response"]):
            case "deviance":
                halves = self.family.half_deviances(self.observed, self.mu)
                return np.sign(raw) * np.sqrt(2 * np.maximum(halves, 0) * self.prior_weights)
            case "pearson":
                return raw * np.sqrt(self.prior_weights / self.family.variance(self.mu))
            case "working":
                return raw / self.family.link.slope(self.eta, self.mu)
        return raw
