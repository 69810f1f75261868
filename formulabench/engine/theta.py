"""The negative binomial's theta, by maximum likelihood, alternating with IRLS for the coefficients."""

from dataclasses import replace

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import NegativeBinomial, Observed, Poisson
from formulabench.engine.irls import Control, Each, IRLSResult, irls, total

MAX_THETA = 1e7  # beyond this the model equals the Poisson, to the precision of the score equation


def _moments(_: NegativeBinomial, data: Observed, fit: tuple[Array, Array]) -> list[float]:
    return [data.total(np.ones_like(data.y)), data.total((data.y / fit[1] - 1) ** 2)]


def theta_derivatives(family: NegativeBinomial, data: Observed, fit: tuple[Array, Array]) -> list[float]:
    """The score and the observed information of theta."""
    from scipy.special import digamma, polygamma

    y, mu, theta = data.y, fit[1], family.theta
    counts, indices = np.unique(y, return_inverse=True)  # the special functions are slow, and counts repeat
    first = (digamma(counts + theta) - digamma(theta))[indices]
    second = (polygamma(1, theta) - polygamma(1, counts + theta))[indices]
    score = first - np.log1p(mu / theta) + (mu - y) / (mu + theta)
    return [data.total(score), data.total(second - mu / (theta * (mu + theta)) + (mu - y) / (mu + theta) ** 2)]


def _maximise_theta(each: Each, family: NegativeBinomial, coefficients: Array) -> tuple[NegativeBinomial, float]:
    """Newton's method on log(theta). Returns the updated family and the observed information."""
    for _ in range(50):
        score, information = total(each, theta_derivatives, family, coefficients)
        curvature = family.theta * information - score
        step = float(np.clip(score / curvature, -1, 1) if curvature > 0 else np.sign(score))
        family = replace(family, theta=float(min(family.theta * np.exp(step), MAX_THETA)))
        if abs(step) < 1e-5 or family.theta == MAX_THETA:  # convergence is quadratic
            break
    return family, information


def estimate_theta(
    each: Each, family: NegativeBinomial, control: Control, start: Array | None
) -> tuple[NegativeBinomial, IRLSResult, float]:
    """The family at the estimated theta, the fit with it, and theta's standard error."""
    fit = irls(each, Poisson("poisson", family.link, 1), control, start)
    weight, squares = total(each, _moments, family, fit.coefficients)
    family, converged = replace(family, theta=float(min(weight / max(squares, 1e-300), MAX_THETA))), False
    diverging = fit.diverging
    for _ in range(max(control.maxit, 2)):
        previous = family.theta
        family, information = _maximise_theta(each, family, fit.coefficients)
        fit = irls(each, family, control, fit.coefficients)
        if converged := abs(family.theta / previous - 1) < 1e-7 * max(1, previous):
            break
    std_error = information**-0.5 if information > 0 and family.theta < MAX_THETA else np.nan
    return family, replace(fit, converged=fit.converged and converged, diverging=diverging), std_error
