"""The distributions behind the links of a probability, with no margin at their ends and both tails kept exact."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.links import LINKS, Link, LogLog

Function = Callable[[Array], Array]


class Latent(NamedTuple):
    link: Link
    cdf: Function
    sf: Function
    pdf: Function
    log_slope: Function  # of the density

    def __reduce__(self) -> tuple[Callable[[str], "Latent"], tuple[str]]:
        return _named, (self.link.name,)

    def density(self, x: Array) -> tuple[Array, Array]:
        """And its derivative. Both vanish at infinity."""
        density = self.pdf(x := np.clip(x, -1e100, 1e100))
        return density, np.where(density > 0, density * self.log_slope(x), 0)

    def between(self, low: Array, high: Array) -> Array:
        """The probability of an interval, from the nearer tail."""
        return np.where(low > 0, self.sf(low) - self.sf(high), self.cdf(high) - self.cdf(low))


def _named(name: str) -> Latent:
    return LATENT[name]


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _logistic_density(x: Array) -> Array:
    tail = np.exp(-np.abs(x))
    return tail / (1 + tail) ** 2


def _normal(x: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(x)


def _cauchy(x: Array) -> Array:
    return np.arctan2(1, -x) / np.pi


def _gumbel_min(x: Array) -> Array:
    return -np.expm1(-np.exp(x))


def _gumbel_max(x: Array) -> Array:
    return np.exp(-np.exp(-x))


def _gumbel_density(x: Array) -> Array:
    return np.exp(x - np.exp(x))


def _mirrored(function: Function) -> Function:
    return lambda x: function(-x)


LATENT = {
    each.link.name: each
    for each in [
        Latent(LINKS["logit"], _logistic, _mirrored(_logistic), _logistic_density, lambda x: -np.tanh(x / 2)),
        Latent(
            LINKS["probit"], _normal, _mirrored(_normal), lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi), np.negative
        ),
        Latent(
            LINKS["cauchit"],
            _cauchy,
            _mirrored(_cauchy),
            lambda x: 1 / (np.pi * (1 + x * x)),
            lambda x: -2 * x / (1 + x * x),
        ),
        Latent(LINKS["cloglog"], _gumbel_min, _mirrored(_gumbel_max), _gumbel_density, lambda x: -np.expm1(x)),
        Latent(
            LogLog("loglog"), _gumbel_max, _mirrored(_gumbel_min), _mirrored(_gumbel_density), lambda x: np.expm1(-x)
        ),
    ]
}
