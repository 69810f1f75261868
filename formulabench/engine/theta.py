"""The negative binomial's theta, by maximum likelihood in turn with the coefficients."""

from dataclasses import replace

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import NegativeBinomial, Observed, Poisson
from formulabench.engine.irls import Control, Each, Iterated, irls, total

MAX_THETA = 1e7  # beyond this the counts are Poisson, to the digits that the score equation has


def _moments(_: NegativeBinomial, data: Observed, fit: tuple[Array, Array]) -> list[float]:
    return [data.total(np.ones_like(data.y)), data.total((data.y / fit[1] - 1) ** 2)]


def _derivatives(family: NegativeBinomial, data: Observed, fit: tuple[Array, Array]) -> list[float]:
    """The score and the observed information of theta."""
    from scipy.special import digamma, polygamma

    y, mu, theta = data.y, fit[1], family.theta
    counts, indices = np.unique(y, return_inverse=True)  # the special functions are slow, and counts repeat
    first = (digamma(counts + theta) - digamma(theta))[indices]
    second = (polygamma(1, theta) - polygamma(1, counts + theta))[indices]
    score = first - np.log1p(mu / theta) + (mu - y) / (mu + theta)
    return [data.total(score), data.total(second - mu / (theta * (mu + theta)) + (mu - y) / (mu + theta) ** 2)]


def _best_theta(each: Each, family: NegativeBinomial, coefficients: Array) -> tuple[NegativeBinomial, float]:
    """Newton's method on log(theta). Also the information at the result."""
    for _ in range(50):
        score, information = total(each, _derivatives, family, coefficients)
        curvature = family.theta * information - score
        step = float(np.clip(score / curvature, -1, 1) if curvature > 0 else np.sign(score))
        family = replace(family, theta=float(min(family.theta * np.exp(step), MAX_THETA)))
        if abs(step) < 1e-5 or family.theta == MAX_THETA:  # the next step would be its square
            break
    return family, information


def estimate_theta(
    each: Each, family: NegativeBinomial, control: Control, start: Array | None
) -> tuple[NegativeBinomial, Iterated, float]:
    """The family at its best theta, the fit there, and theta's standard error."""
    fit = irls(each, Poisson("poisson", family.link, 1), control, start)
    weight, spread = total(each, _moments, family, fit.coefficients)
    family, settled = replace(family, theta=float(min(weight / max(spread, 1e-300), MAX_THETA))), False
    diverging = fit.diverging
    for _ in range(max(control.maxit, 2)):
        before = family.theta
        family, information = _best_theta(each, family, fit.coefficients)
        fit = irls(each, family, control, fit.coefficients)
        if settled := abs(family.theta / before - 1) < 1e-7 * max(1, before):
            break
    error = information**-0.5 if information > 0 and family.theta < MAX_THETA else np.nan
    return family, replace(fit, converged=fit.converged and settled, diverging=diverging), error
