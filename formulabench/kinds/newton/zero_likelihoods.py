"""The log-likelihoods of counts with too many or too few zeros.

The linear predictors are those of the count and of the zeros, and then for a negative binomial the logarithm of theta.
Each piece has its derivatives in all of them, so that the pieces combine by the rules of calculus.
"""

from collections.abc import Sequence

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.latent import Latent
from formulabench.engine.newton import Derivatives

_SUMMED = 10_000  # up to this count, ratios of gamma functions are summed, which keeps their digits for any theta


def _blank(value: Array, size: int) -> Derivatives:
    return Derivatives(value, np.zeros((size, len(value))), np.zeros((size, size, len(value))))


def _rising(y: Array, theta: float) -> Array:
    """The logarithm of theta (theta + 1) ... (theta + y - 1) / theta^y, and its two derivatives in log(theta)."""
    from scipy.special import digamma, gammaln, polygamma

    if (top := int(y.max(initial=0))) > _SUMMED:
        first = theta * (digamma(y + theta) - digamma(theta))
        second = first + theta**2 * (polygamma(1, y + theta) - polygamma(1, theta))
        return np.array([gammaln(y + theta) - gammaln(theta) - y * np.log(theta), first - y, second])
    steps = np.arange(top) / theta
    sums = np.cumsum([np.log1p(steps), -steps / (1 + steps), steps / (1 + steps) ** 2], axis=1)
    return np.hstack([np.zeros((3, 1)), sums])[:, y.astype(np.intp)]


def count(y: Array, etas: Sequence[Array], theta: float | None) -> Derivatives:
    """A Poisson's, or with a `theta` a negative binomial's. Their log(y!) is left out."""
    eta, mu = etas[0], np.exp(etas[0])
    if theta is None:
        out = _blank(y * eta - mu, len(etas))
        out.first[0], out.second[0, 0] = y - mu, -mu
        return out
    (rising, slope, curvature), logs, share = _rising(y, theta), np.log1p(mu / theta), mu / (theta + mu)
    out = _blank(rising + y * eta - (theta + y) * logs, len(etas))
    out.first[0], out.second[0, 0] = (y - mu) * (1 - share), -(theta + y) * share * (1 - share)
    if len(etas) > 2:
        out.first[2] = slope + (theta + y) * share - theta * logs
        out.second[2, 0] = out.second[0, 2] = out.first[0] * share
        out.second[2, 2] = curvature + out.second[0, 0] + theta * (2 * share - logs)
    return out


def binary(latent: Latent, success: Array, etas: Sequence[Array], at: int = 1) -> Derivatives:
    eta = etas[at]
    prob = np.where(success, latent.cdf(eta), latent.sf(eta))
    out, (first, second) = (
        _blank(np.log(prob), len(etas)),
        np.divide(latent.density(eta), np.where(success, prob, -prob)),
    )
    out.first[at], out.second[at, at] = first, second - first**2
    return out


def _plus(a: Derivatives, b: Derivatives) -> Derivatives:
    return Derivatives(*map(np.add, a, b))


def _at(rows: Array, piece: Derivatives) -> Derivatives:
    return Derivatives(*(each[..., rows] for each in piece))


def _replaced(whole: Derivatives, rows: Array, piece: Derivatives) -> Derivatives:
    for into, each in zip(whole, piece, strict=True):
        into[..., rows] = each
    return whole


def _mixed(a: Derivatives, b: Derivatives) -> Derivatives:
    """Of the sum of two probabilities."""
    value = np.logaddexp(a.value, b.value)
    one, other = np.exp(a.value - value), np.exp(b.value - value)
    for piece, share in ((a, one), (b, other)):  # what has no probability has no derivatives
        piece.first[..., share == 0], piece.second[..., share == 0] = 0, 0
    gap = a.first - b.first
    second = one * a.second + other * b.second + one * other * gap * gap[:, None]
    return Derivatives(value, one * a.first + other * b.first, second)


def _truncation(zero: Derivatives) -> Derivatives:
    """Of 1 / (1 - P(0))."""
    odds = 1 / np.expm1(-zero.value)
    second = odds * zero.second + (odds * zero.first) * ((1 + odds) * zero.first[:, None])
    return Derivatives(-np.log(-np.expm1(zero.value)), odds * zero.first, second)


def separate(latent: Latent, theta: float | None, y: Array, etas: Sequence[Array]) -> Derivatives:
    """Two GLMs side by side, from which to start."""
    return _plus(count(y, etas, theta), binary(latent, y == 0, etas))


def inflated(latent: Latent, theta: float | None, y: Array, etas: Sequence[Array]) -> Derivatives:
    counted, zeros = _plus(count(y, etas, theta), binary(latent, np.zeros(len(y), bool), etas)), np.flatnonzero(y == 0)
    always = binary(latent, np.ones(len(zeros), bool), [eta[zeros] for eta in etas])
    return _replaced(counted, zeros, _mixed(always, _at(zeros, counted)))


def hurdle(latent: Latent, theta: float | None, y: Array, etas: Sequence[Array]) -> Derivatives:
    crossed, positive = binary(latent, y > 0, etas), np.flatnonzero(y)
    y, etas = y[positive], [eta[positive] for eta in etas]
    truncated = _plus(count(y, etas, theta), _truncation(count(0 * y, etas, theta)))
    return _replaced(crossed, positive, _plus(_at(positive, crossed), truncated))
