"""Families: how the variance follows the mean, and the deviance and likelihood that go with that."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from formulabench.engine.columns import Array, Rows
from formulabench.engine.links import Link

_TINY = 1e-300  # stands in for 0 inside a logarithm that is multiplied by 0


class Observed(NamedTuple):
    """The response, and what else each row brings."""

    y: Array
    weights: Array | None = None  # prior weights, times any trials
    offset: Array | None = None
    trials: Array | None = None  # where the response was cbind(successes, failures)
    binary: bool = False  # True if every y is 0 or 1
    merged: bool = False  # True if the weights count equal rows, which had none

    def at(self, indices: Rows) -> "Observed":
        weights, offset, trials = [None if x is None else x[indices] for x in self[1:4]]
        return Observed(self.y[indices], weights, offset, trials, self.binary, self.merged)

    @property
    def less_offset(self) -> Array:
        return self.y if self.offset is None else self.y - self.offset

    @property
    def yes_or_no(self) -> bool:
        """True for single trials, which cannot be overdispersed."""
        return self.binary and self.trials is None

    def plus_offset(self, values: Any) -> Any:
        return values if self.offset is None else values + self.offset

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def per_weight(self, value: float) -> Any:
        return value if self.weights is None else value / self.weights

    def total(self, values: Array) -> Any:
        """The weighted sum of one value for each row; or of each row of such values."""
        sums = values.sum(-1) if self.weights is None else np.vecdot(values, self.weights)
        return sums if sums.ndim else float(sums)


@dataclass(frozen=True)
class Family:
    """A distribution and a link. This base has the variance mu^power, as the quasi and Tweedie families do."""

    name: str
    link: Link
    power: float = 0.0

    estimates_dispersion: ClassVar[bool] = True
    likelihood: ClassVar[str | None] = None  # "density" or "mass"; the two are never compared
    weights_are: ClassVar[str] = "precisions"  # or "frequencies", or "trials"
    extra_parameters: ClassVar[int] = 0  # counted in the likelihood, beside the coefficients
    normal: ClassVar[bool] = False

    def __repr__(self) -> str:
        if self.name == "quasi":
            return f'quasi(link = "{self.link.name}", variance = "{self.variance_name}")'
        return f'{self.name}({self._arguments}link = "{self.link.name}")'

    @property
    def _arguments(self) -> str:
        return f"var.power = {self.power!r}, " if self.name == "tweedie" else ""

    @property
    def title(self) -> str:
        """The name that R prints."""
        return self.name

    @property
    def variance_name(self) -> str:
        return {0.0: "constant", 1.0: "mu"}.get(self.power, f"mu^{self.power:g}")

    @property
    def response(self) -> str:
        """What it models: "numeric", "count" or "binomial"."""
        return "count" if self.power == 1 else "numeric"

    @property
    def linear(self) -> bool:
        """True for normal errors with the identity link: the linear model."""
        return self.normal and self.canonical

    @property
    def canonical(self) -> bool:
        """True if the slope of the inverse link is the variance function."""
        return (self.power, self.link.name) in ((0, "identity"), (1, "log"))

    def range_problem(self, lowest: float, highest: float) -> str | None:
        """What the response must be, if it is not."""
        if self.power >= 2 and lowest <= 0:
            return "positive"
        return "zero or more, never negative" if self.power > 0 and lowest < 0 else None

    def valid(self, mu: Array) -> bool:
        return not self.power or bool(mu.min(initial=1) > 0)

    def start(self, data: Observed) -> Array:
        return data.y + 0.1 * (data.y == 0) if self.power else data.y

    def variance(self, mu: Array) -> Array:
        return mu if self.power == 1 else mu**self.power

    def variance_slope(self, mu: Array) -> Array:
        return self.power * mu ** (self.power - 1) if self.power else np.zeros_like(mu)

    def half_deviances(self, data: Observed, mu: Array) -> Array:
        """Half of each row's deviance, before its weight."""
        y, p = data.y, self.power
        if p == 0:
            return 0.5 * (y - mu) ** 2
        if p == 1:
            return y * np.log(np.maximum(y, _TINY) / mu) - (y - mu)
        if p == 2:
            return (y - mu) / mu - np.log(y / mu)
        if p == 3:
            return 0.5 * (y - mu) ** 2 / (y * mu**2)
        return y ** (2 - p) / ((1 - p) * (2 - p)) - y * mu ** (1 - p) / (1 - p) + mu ** (2 - p) / (2 - p)

    def deviance(self, data: Observed, mu: Array) -> float:
        return 2 * data.total(self.half_deviances(data, mu))

    def log_terms(self, data: Observed, mu: Array) -> float:
        """The part of the log-likelihood that is a sum over rows, for `log_likelihood` to finish."""
        return float(self.log_densities(data, mu, 1.0).sum()) if self.likelihood else np.nan

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        """Each row's term of the log-likelihood, with its weight."""
        return np.full(len(mu), np.nan)

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array] | None:
        """Each row's, as SciPy's, and the value that was drawn from it. None where only two moments are modelled."""
        return None

    def log_likelihood(self, terms: float, deviance: float, count: float, weight: float) -> float:
        """From the summed `log_terms`, the number of rows with any weight, and their total weight."""
        return terms


class Gaussian(Family):
    likelihood, extra_parameters, normal = "density", 1, True

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        variances = data.per_weight(dispersion)
        return -0.5 * ((data.y - mu) ** 2 / variances + np.log(2 * np.pi * variances))

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        from scipy.stats import norm

        return norm(mu, np.sqrt(data.per_weight(dispersion))), data.y

    def log_terms(self, data: Observed, mu: Array) -> float:
        return 0.0 if data.weights is None else 0.5 * float(np.log(data.weights[data.weights > 0]).sum())

    def log_likelihood(self, terms: float, deviance: float, count: float, weight: float) -> float:
        with np.errstate(divide="ignore"):
            return terms - count / 2 * (np.log(2 * np.pi * deviance / count) + 1)


class Gamma(Family):
    likelihood, extra_parameters, weights_are = "density", 1, "frequencies"

    def log_terms(self, data: Observed, mu: Array) -> float:
        return -data.total(np.log(data.y))

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        from scipy.special import gammaln

        shape, ratio = 1 / np.float64(dispersion), data.y / mu
        return data.weighted(shape * (np.log(shape * ratio) - ratio) - np.log(data.y) - gammaln(shape))

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        from scipy.stats import gamma

        return gamma(1 / data.per_weight(dispersion), scale=mu * data.per_weight(dispersion)), data.y

    def log_likelihood(self, terms: float, deviance: float, count: float, weight: float) -> float:
        from scipy.special import gammaln

        shape = np.divide(weight, deviance)  # R's estimate, which is not quite the maximum
        return terms + weight * (shape * np.log(shape) - shape - gammaln(shape) - 0.5)


class InverseGaussian(Family):
    likelihood, extra_parameters, weights_are = "density", 1, "frequencies"

    def log_terms(self, data: Observed, mu: Array) -> float:
        return -1.5 * data.total(np.log(data.y))

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        spread = np.log(2 * np.pi * dispersion * data.y**3) / 2
        return data.weighted(-self.half_deviances(data, mu) / dispersion - spread)

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        from scipy.stats import invgauss

        return invgauss(mu * data.per_weight(dispersion), scale=1 / data.per_weight(dispersion)), data.y

    def log_likelihood(self, terms: float, deviance: float, count: float, weight: float) -> float:
        return terms - weight / 2 * (np.log(2 * np.pi * deviance / weight) + 1)


def fractional(counts: Array) -> Array:
    """Marks the values that are not whole numbers, but for rounding."""
    return np.abs(counts - np.rint(counts)) > 1e-7 * np.maximum(counts, 1)


def _log_factorial(counts: Array) -> Array:
    from scipy.special import gammaln

    if (top := counts.max(initial=0)) < len(counts) and ((whole := counts.astype(np.intp)) == counts).all():
        return gammaln(np.arange(top + 1) + 1)[whole]  # a look-up is ten times as fast
    return gammaln(counts + 1)


class QuasiPoisson(Family):
    def start(self, data: Observed) -> Array:
        return data.y + 0.1


class Poisson(QuasiPoisson):
    estimates_dispersion, likelihood, weights_are = False, "mass", "frequencies"

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        logs = data.weighted(data.y * np.log(mu) - mu - _log_factorial(data.y))
        logs[fractional(data.y)] = -np.inf  # a fraction has no probability
        return logs

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        from scipy.stats import poisson

        return poisson(mu), data.y


class Proportion(Family):
    """The variance mu(1 - mu)."""

    variance_name, response = "mu(1-mu)", "binomial"

    @property
    def canonical(self) -> bool:
        return self.link.name == "logit"

    def range_problem(self, lowest: float, highest: float) -> str | None:
        return "between 0 and 1" if lowest < 0 or highest > 1 else None

    @property
    def _bounded(self) -> bool:
        return self.link.name in ("logit", "probit", "cauchit", "cloglog")

    def valid(self, mu: Array) -> bool:
        return self._bounded or bool(mu.min(initial=0.5) > 0 and mu.max(initial=0.5) < 1)

    def start(self, data: Observed) -> Array:
        if self.name == "quasi":
            return np.clip(data.y, 0.001, 0.999)
        size = data.trials if data.trials is not None else 1 if data.weights is None or data.merged else data.weights
        return (size * data.y + 0.5) / (size + 1)

    def variance(self, mu: Array) -> Array:
        out = 1 - mu
        out *= mu
        return out

    def variance_slope(self, mu: Array) -> Array:
        return 1 - 2 * mu

    def half_deviances(self, data: Observed, mu: Array) -> Array:
        y, rest = data.y, 1 - data.y
        return y * np.log(np.maximum(y, _TINY) / mu) + rest * np.log(np.maximum(rest, _TINY) / (1 - mu))

    def deviance(self, data: Observed, mu: Array) -> float:
        if not data.binary:
            return super().deviance(data, mu)
        prob = 1 - data.y - mu  # of what was observed, but for its sign: that takes one logarithm instead of two
        if data.weights is None and prob.size > 4000 and self._bounded:  # 16 probabilities multiply without underflow
            whole = len(data.y) // 16 * 16
            products = prob[..., :whole].reshape(*mu.shape[:-1], 16, -1).prod(-2)
            prob = np.concatenate([products, prob[..., whole:]], -1)
        return -2 * data.total(np.log(np.abs(prob, out=prob), out=prob))


class Binomial(Proportion):
    estimates_dispersion, likelihood, weights_are = False, "mass", "trials"

    def log_terms(self, data: Observed, mu: Array) -> float:
        return -self.deviance(data, mu) / 2 if data.weights is None and data.binary else super().log_terms(data, mu)

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        weights = np.ones_like(mu) if data.weights is None else data.weights
        size = weights if data.trials is None else data.trials
        trials, successes = np.rint(size), np.rint(size * data.y)
        ways = _log_factorial(trials) - _log_factorial(successes) - _log_factorial(trials - successes)
        logs = ways + successes * np.log(mu) + (trials - successes) * np.log1p(-mu)
        return logs * weights / np.maximum(size, _TINY)

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        """The weight of a plain yes or no counts like rows, and that of a proportion is its trials."""
        from scipy.stats import binom

        size = data.trials if data.trials is not None else 1 if data.binary or data.weights is None else data.weights
        return binom(np.rint(size), mu), size * data.y


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Family):
    """With a given theta. Like R, it still estimates a dispersion."""

    theta: float = 1.0
    likelihood, weights_are, canonical = "mass", "frequencies", False

    @property
    def _arguments(self) -> str:
        return f"theta = {self.theta!r}, "

    @property
    def title(self) -> str:
        return f"Negative Binomial({round(self.theta, 4):.10g})"

    def start(self, data: Observed) -> Array:
        return data.y + (data.y == 0) / 6

    def variance(self, mu: Array) -> Array:
        return mu + mu**2 / self.theta

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * mu / self.theta

    def half_deviances(self, data: Observed, mu: Array) -> Array:
        y = data.y
        return y * np.log(np.maximum(y, _TINY) / mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta))

    def log_densities(self, data: Observed, mu: Array, dispersion: float) -> Array:
        from scipy.special import betaln

        y, theta = data.y, self.theta
        ways = -betaln(y + 1, theta) - np.log(y + theta)
        return data.weighted(ways - theta * np.log1p(mu / theta) - y * np.log1p(theta / mu))

    def distribution(self, data: Observed, mu: Array, dispersion: float) -> tuple[Any, Array]:
        from scipy.stats import nbinom

        return nbinom(self.theta, self.theta / (self.theta + mu)), data.y


class EstimatedNegativeBinomial(NegativeBinomial):
    """With theta at its maximum likelihood."""

    estimates_dispersion, extra_parameters = False, 1
