"""Tests of whole smooths (Wood 2013, Biometrika 100, pages 221 and 1005), and the check of a basis's size."""

from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import EPSILON, householder
from formulabench.models.distributions import f_tail, z_tail


class Test(NamedTuple):
    df: float
    statistic: float  # on the scale of chi-squared
    p_value: float


def mixture_tail(x: float, weights: Array, df_scale: float) -> float:
    """The probability that a weighted sum of squared normals exceeds x, times a variance estimated on `df_scale`.

    It inverts the moment generating function along a ray from the saddlepoint, so a far tail keeps its digits.
    """
    from scipy.optimize import minimize_scalar

    if not 0 < x < np.inf:
        return float(x <= 0) if x == x else np.nan
    x, weights = x / weights.max(), weights / weights.max()

    def exponent(t: Array) -> Array:
        scale = -t * x if df_scale == np.inf else -df_scale / 2 * np.log1p(2 * t * x / df_scale)
        return scale - np.log1p(-2 * np.multiply.outer(t, weights)).sum(axis=-1) / 2

    upper = x > weights.sum()  # else the lower tail is the one to integrate
    ends = (0, 0.5) if upper else (-min(df_scale, 2 * len(weights) + 4) / (2 * x), 0)
    saddle = minimize_scalar(lambda t: exponent(t) - np.log(abs(t)), bounds=ends, method="bounded").x
    # Leaning right damps the waves that a precise scale sets off. An imprecise one has none, and would not damp it.
    spacing, angle = 0.05, 1.25 if df_scale > 20 * weights.sum() else np.pi / 2
    ray = min(abs(saddle), 0.5 - saddle) * np.exp(np.arange(-30, 60, spacing) + 1j * angle)
    tail = (np.exp(exponent(saddle + ray)) / (saddle + ray) * ray).imag.sum() * spacing / np.pi
    return float(np.clip(tail + (not upper), 0, 1))


def curve_test(x: Array, coefficients: Array, factor: Array, df: float, df_scale: float) -> Test:
    """Wald's test of the curve's values, in about `df` of the directions in which they vary most.

    `x` is a factor of the smooth's weighted columns, and `factor` one of its coefficients' covariance.
    """
    r_factor = householder(x)
    axes, lengths, _ = np.linalg.svd(r_factor @ factor, full_matrices=False)
    axes *= np.where(axes[0] < 0, -1, 1)
    if not (rank := int(np.sum(lengths > lengths[0] * EPSILON**0.45))):
        return Test(df, np.nan, np.nan)
    z, df = (r_factor @ coefficients @ axes[:, :rank]) / lengths[:rank], min(df, rank)
    whole, fraction = int(df), df % 1
    if not (whole and fraction):
        statistic = z[: whole or 1] @ z[: whole or 1]
        return Test(whole or 1, statistic, float(f_tail(statistic / (whole or 1), whole or 1, df_scale)))
    # The last two directions share the fraction. The sign of their product is arbitrary, so both are taken.
    squares = z[:whole] @ z[:whole] + fraction * z[whole] ** 2
    product = np.sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole]
    weights = np.append(np.ones(whole - 1), (1 + fraction + np.array([1, -1]) * np.sqrt(1 - fraction**2)) / 2)
    tails = [mixture_tail(squares + side * product, weights, np.round(df_scale) or 1) for side in (1, -1)]
    return Test(df, squares + product, sum(tails) / 2)


def variance_test(coefficients: Array, spread: Array, null_covariance: Array, df_scale: float) -> Test:
    """For a smooth that its penalty can take whole: a quadratic form in its coefficients, against its null law.

    `spread` is the inverse of the form's matrix.
    """
    from scipy.linalg import eigh

    weights, axes = eigh(null_covariance, spread)
    if not weights.max() > EPSILON**1.5:  # the other terms leave it nothing to explain
        return Test(0, np.nan, np.nan)
    errors = np.sqrt(null_covariance.diagonal()) + 1e-150  # scaled, so that the rank does not depend on the penalty
    rank = np.linalg.matrix_rank(null_covariance / errors / errors[:, None], rtol=1e-11, hermitian=True)
    statistic = float(np.sum((coefficients @ axes) ** 2))
    return Test(rank, statistic, mixture_tail(statistic, weights[weights > 0], np.round(df_scale) or 1))


def neighbour_test(points: Array, residuals: Array) -> tuple[float, float]:
    """The variance of residuals about their neighbours, as a share of all; and the p-value of its being so low."""
    from scipy.spatial import KDTree

    spans = np.ptp(points, axis=0)
    ordered = residuals[KDTree(points / np.where(spans > 0, spans, 1), leafsize=1).indices]  # leaf by leaf
    ordered -= ordered.mean()  # a wrong level is no fault of the basis
    products = ordered[1:] * ordered[:-1]
    with np.errstate(all="ignore"):
        index = np.mean(np.diff(ordered) ** 2) / (2 * np.mean(ordered**2))
        return index, z_tail(products.sum() / np.linalg.norm(products), "greater")[0]
