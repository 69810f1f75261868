"""What a fit has learned, apart from its rows; and what that says about any rows."""

import abc
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.blocks import Layout
from formulabench.engine.columns import Array, Columns, Rows
from formulabench.engine.families import Observed, fractional
from formulabench.engine.links import LINKS, Link
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.models.distributions import count_limits
from formulabench.models.families import GAUSSIAN
from formulabench.models.parameters import Parameters
from formulabench.options import checks_options
from formulabench.rlang import values

IDENTITY = LINKS["identity"]
RESIDUAL_TYPES = ("deviance", "pearson", "working", "response")
STEP = 1e-4  # in standard errors: a central difference then has about eight digits


@dataclass(frozen=True, eq=False)
class Estimate(abc.ABC):
    """All that prediction needs. It is sent to workers and saved, so it holds no rows unless its method must."""

    recipe: Recipe
    parameters: Parameters
    link: Link = field(default=IDENTITY, kw_only=True)  # from "response" to "link", where intervals are symmetric
    error_variance: float | None = field(default=None, kw_only=True)  # of additive errors, for prediction intervals

    types: ClassVar[tuple[str, ...]] = ("link", "response")  # of prediction; the first is the default
    residual_types: ClassVar[tuple[str, ...]] = ("response",)

    @abc.abstractmethod
    def predict(self, rows: "FittedRows", type: str, coefficients: Array | None = None) -> Array:
        """A value for each row or, for categories, a column for each level. `coefficients` replace the estimates."""

    @checks_options
    def at(self) -> Self:
        """With another choice of what to predict, among a subclass's options."""
        return self

    @property
    def for_tests(self) -> Parameters:
        """The parameters with the errors that tables show, where predictions use others."""
        return self.parameters

    def for_population(self, named: Sequence[str] = ()) -> Self:
        """With any random effects at zero, but for those of the grouping columns that are named."""
        return self

    def by_group(self) -> Any:
        """For each grouping factor of its random effects, a table of each level's coefficients."""
        return {}

    def log_density(self, rows: "FittedRows") -> Array:
        """Each row's term of the log-likelihood. For categories, it follows from their probabilities."""
        if not self.recipe.categorical:
            raise FormulaBenchError('The model gives no density for new rows. Use another loss, such as "squared".')
        return rows.observed.weighted(np.log(rows.mu[np.arange(len(rows.y)), rows.y.astype(int)]))

    def distribution(self, rows: "FittedRows") -> tuple[Any, Array] | None:
        """Each row's, as SciPy's, and the value that was drawn from it. Additive errors are taken to be normal."""
        variance = self.error_variance
        return None if variance is None else GAUSSIAN.distribution(rows.observed, rows.mu, variance)

    def quantiles(self, rows: "FittedRows", probs: Sequence[float]) -> list[Array]:
        """Of each row's distribution, for a model whose errors are neither additive nor those of a family."""
        raise FormulaBenchError(
            "This model has no prediction intervals, which need a linear model or another with additive errors, or a "
            'distribution of counts or proportions. Use interval="confidence", or fit rq() with a low and a high tau, '
            "such as 0.05 and 0.95."
        )

    @property
    def counts(self) -> bool:
        """True if the response is a count, with a `response_variance` that describes its scatter."""
        return False

    def response_variance(self, rows: "FittedRows") -> Array | None:
        """Of a row with a weight of 1, where the model says how it follows the mean."""
        return None

    def variances(self, rows: "FittedRows", type: str = "link") -> Array:
        """Of the predictions, in units of the dispersion: here by the delta method."""
        factor, centre = self.parameters.scaled_factor(), np.nan_to_num(self.parameters.estimates)
        ends = ([self.predict(rows, type, centre + side * step) for side in (1, -1)] for step in STEP * factor.T)
        squares = sum(((high - low) ** 2 for high, low in ends), np.zeros(1))
        return squares / (2 * STEP) ** 2 / (self.parameters.dispersion or 1)

    def between_variances(self, rows: "FittedRows") -> Any:
        """Of the random effects that the predictions leave at zero, on the scale of the link."""
        return 0.0

    def df_of(self, rows: "FittedRows") -> Any:
        """For the intervals of its predictions."""
        return self.parameters.df

    def count_limits(self, rows: "FittedRows", variances: Array, exposures: Any, level: float) -> list[Array]:
        """From the variances of the linear predictor. With exposures, the response is a count over its exposure."""
        slope = self.link.mu_eta(rows.eta, rows.mu) if "link" in self.types else 1
        moments = exposures * rows.mu, exposures * self.response_variance(rows), (exposures * slope) ** 2 * variances
        return [end / exposures for end in count_limits(*moments, level)]

    def jacobian(self, rows: "FittedRows", type: str, weights: Any) -> Array:
        """The derivatives of `weights @ predictions`, along a last axis: here by central differences."""
        centre, errors = np.nan_to_num(self.parameters.estimates), self.parameters.errors
        out = np.zeros((weights.shape[0], *rows.mu.shape[1:], len(centre)))
        for j in np.flatnonzero(errors > 0):
            step = np.eye(len(centre))[j] * (size := STEP * min(errors[j], 1 + abs(centre[j])))
            high, low = (self.predict(rows, type, centre + side * step) for side in (1, -1))
            out[..., j] = weights @ (high - low) / (2 * size)
        return out

    def scores(self, rows: "FittedRows") -> Array | None:
        """Each row's derivatives of its log density, times the dispersion; None to have them found by differences."""
        return None

    def estimable(self, combinations: Array) -> Array:
        """For each row of combinations of the parameters, whether the data can tell its value."""
        return np.ones(len(combinations), bool)

    def working_weights(self, rows: "FittedRows") -> Array:
        return rows.prior_weights

    def residuals(self, rows: "FittedRows", type: str) -> Array:
        """Of additive errors whose weights are precisions."""
        raw = rows.y - rows.mu
        return raw * np.sqrt(rows.prior_weights) if type in ("deviance", "pearson") else raw

    def by_term(self, rows: "FittedRows") -> dict[str, Array]:
        """Each term's part of the linear predictor."""
        raise FormulaBenchError("The prediction of this model is not a sum of terms. Use plot_fits() to see it.")

    def check(self, rows: "FittedRows") -> None:  # noqa: B027
        """Warn of new rows about which the model cannot speak."""


def observe(frame: Frame, recipe: Recipe) -> Observed:
    """The response as numbers, with its weights and offset. Categories count from 0."""
    response = recipe.response
    value, weights, trials = frame.value(response.expr), frame.numbers(recipe.weights), None
    if response.levels is not None:
        factor = values.as_factor(value)
        if (codes := factor.relevel(response.levels).codes).min(initial=0) < 0:
            new = sorted(set(factor.used(None)) - set(response.levels))
            raise FormulaBenchError(f"The response {response.label} has no level {listing(map(repr, new))}.")
        y = (codes if recipe.categorical else codes > 0).astype(float)  # else the first level is failure
    elif values.is_matrix(value) and len(value.columns) == 2:
        if min(column.min(initial=0) for column in value.columns) < 0:
            raise FormulaBenchError(f"The response {response.label} has negative counts.")
        trials = value.columns[0] + value.columns[1]
        y, weights = value.columns[0] / np.where(trials > 0, trials, 1), trials if weights is None else weights * trials
    else:
        y = values.numbers(value)
    return Observed(y, weights, frame.numbers(recipe.offset), trials, bool(((y == 0) | (y == 1)).all()))


def leave_one_out(residuals: Array, leverage: Array, limit: float = 1) -> Array:
    """The errors of a linear smoother that has not seen each row. NaN where the leverage reaches the limit."""
    return residuals / np.where(leverage < limit, 1 - leverage, np.nan)


class FittedRows:
    """Per-row results on one part of the data. Each is computed when it is first asked for."""

    def __init__(self, frame: Frame, estimate: Estimate) -> None:
        self.frame, self.estimate = frame, estimate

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

    @cached_property
    def x(self) -> Array:
        """The model matrix."""
        return self.columns.dense()

    def plus_offset(self, eta: Array) -> Array:
        offset = self.frame.numbers(self.estimate.recipe.offset)
        return eta if offset is None else eta + offset

    def projections(self, matrix: Array) -> Iterator[tuple[Rows, Array]]:
        """(X @ matrix).T, a block at a time, with the indices of the block's rows."""
        local = [chunk.to_local(matrix) for chunk in self.layout.chunks]
        with one_blas_thread:  # a block is too small to repay starting more
            for block in self.layout.blocks:
                yield block.indices, self.layout.load(block).times(local[block.chunk])

    @cached_property
    def eta(self) -> Array:
        return self.estimate.predict(self, "link")

    @cached_property
    def mu(self) -> Array:
        with np.errstate(all="ignore"):
            return self.estimate.predict(self, "response")

    @cached_property
    def working_weights(self) -> Array:
        return self.estimate.working_weights(self)

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the smoother, for a fit that has `Leverage`."""
        leverage = self.working_weights * self.estimate.variances(self)
        return np.where(leverage > 1 - 1e-10, 1.0, leverage)  # ten digits are certain, so this is 1

    def residuals(self, type: str, seed: int | None = 0) -> Array:
        if self.estimate.recipe.categorical or not self.estimate.residual_types:
            raise FormulaBenchError(
                f"A model of {self.estimate.recipe.response.label} as categories or survival times has no residuals. "
                "Use fitted() or cross_validate()."
            )
        type = one_of("type of residual", type, (*self.estimate.residual_types, "quantile"))
        return self._quantile_residuals(seed) if type == "quantile" else self.estimate.residuals(self, type)

    @np.errstate(all="ignore")
    def _quantile_residuals(self, seed: int | None) -> Array:
        """Dunn and Smyth's (1996): normal scores of the responses, each count at a random place within its step."""
        from scipy.special import ndtri

        if (found := self.estimate.distribution(self)) is None:
            raise FormulaBenchError(
                "Quantile residuals need the whole distribution of the response, which this model does not give. Use "
                'type="response", or a family that is not quasi.'
            )
        (law, y), used = found, self.prior_weights > 0
        if hasattr(law, "pmf"):
            if fractional(y[used]).any():
                raise FormulaBenchError(
                    "Quantile residuals need whole counts. Give an exposure as an offset, or trials as weights."
                )
            # The responses join the seed, so that no two partitions draw alike, nor like data simulated from it.
            entropy = None if seed is None else [seed, zlib.crc32(self.y.tobytes())]
            y, place = np.rint(y), np.random.default_rng(entropy).random(len(y))
            mass = law.pmf(y)
            below, above = law.cdf(y - 1) + place * mass, law.sf(y) + (1 - place) * mass
        else:
            below, above = law.cdf(y), law.sf(y)
        tail = np.maximum(np.minimum(below, above), np.finfo(float).tiny)  # the nearer one, which keeps its digits
        return np.where(used, np.sign(above - below) * ndtri(tail), np.nan)
