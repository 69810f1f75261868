"""Link functions. Like R's, they keep the mean a rounding error away from the edge of its range.

That margin determines where a fit with separation stops, so it is needed to match R's results.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import EPSILON


@dataclass(frozen=True)
class Link:
    """The identity, and the base of the others."""

    name: str = "identity"

    def __call__(self, mu: Array) -> Array:
        return mu

    def inverse(self, eta: Array) -> Array:
        """The mean; NaN where the linear predictor is not valid."""
        return eta

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        """d mu / d eta."""
        return np.ones_like(eta)


class Log(Link):
    def __call__(self, mu: Array) -> Array:
        return np.log(mu)

    def inverse(self, eta: Array) -> Array:
        mu = np.exp(eta)
        return np.maximum(mu, EPSILON, out=mu)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return mu


class Logit(Link):
    def __call__(self, mu: Array) -> Array:
        return np.log(mu / (1 - mu))

    def inverse(self, eta: Array) -> Array:
        odds = np.exp(eta)
        if np.count_nonzero(np.abs(eta) > 30):
            odds = np.where(eta < -30, EPSILON, np.where(eta > 30, 1 / EPSILON, odds))
        odds /= 1 + odds
        return odds

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return mu * (1 - mu)


class Probit(Link):
    def __call__(self, mu: Array) -> Array:
        from scipy.special import ndtri

        return ndtri(mu)

    def inverse(self, eta: Array) -> Array:
        from scipy.special import ndtr

        return np.clip(ndtr(eta), EPSILON, 1 - EPSILON)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return np.maximum(np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi), EPSILON)


class Cauchit(Link):
    def __call__(self, mu: Array) -> Array:
        return np.tan(np.pi * (mu - 0.5))

    def inverse(self, eta: Array) -> Array:
        return np.clip(np.arctan2(1, -eta) / np.pi, EPSILON, 1 - EPSILON)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return np.maximum(1 / (np.pi * (1 + eta**2)), EPSILON)


class CLogLog(Link):
    def __call__(self, mu: Array) -> Array:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Array) -> Array:
        return np.clip(-np.expm1(-np.exp(eta)), EPSILON, 1 - EPSILON)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return np.maximum(np.exp(eta - np.exp(eta)), EPSILON)


class LogLog(CLogLog):
    def __call__(self, mu: Array) -> Array:
        return -super().__call__(1 - mu)

    def inverse(self, eta: Array) -> Array:
        return np.clip(np.exp(-np.exp(-eta)), EPSILON, 1 - EPSILON)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return super().mu_eta(-eta, mu)


@dataclass(frozen=True)
class Power(Link):
    exponent: float = 1.0

    def __call__(self, mu: Array) -> Array:
        return mu**self.exponent

    def inverse(self, eta: Array) -> Array:
        return 1 / eta if self.exponent == -1 else np.where(eta > 0, eta, np.nan) ** (1 / self.exponent)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return mu / (self.exponent * eta)


@dataclass(frozen=True)
class StatsmodelsLink(Link):
    """A link of statsmodels that R does not have."""

    link: Any = None

    def __call__(self, mu: Array) -> Array:
        return self.link(mu)

    def inverse(self, eta: Array) -> Array:
        return self.link.inverse(eta)

    def mu_eta(self, eta: Array, mu: Array) -> Array:
        return self.link.inverse_deriv(eta)


LINKS = {
    link.name: link
    for link in (
        *(Link(), Log("log"), Logit("logit"), Probit("probit"), Cauchit("cauchit"), CLogLog("cloglog")),
        *(Power("sqrt", 0.5), Power("inverse", -1), Power("1/mu^2", -2)),
    )
}
