"""The Durbin-Watson test.

The statistic is e'Ae / e'e, where A sums squared steps between neighbours. With Q an orthonormal basis of the design,
its distribution is set by the eigenvalues of A outside Q, and its mean and variance by a few traces.
"""

from typing import Any

import numpy as np

from formulabench.diagnostics.assumptions import in_sequence, linear_model
from formulabench.engine.blocks import BLOCK_VALUES
from formulabench.engine.columns import Array
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.htest import HTest
from formulabench.models.estimate import FittedRows
from formulabench.options import checks_options

MAX_EXACT = 2_000  # rows; the exact distribution takes a square matrix of them
_ALTERNATIVES = {"greater": "greater than", "two.sided": "not", "less": "less than"}


@checks_options
def dwtest(model: Any, order_by: Any = None, alternative: str = "greater", exact: bool | None = None) -> HTest:
    """Test whether neighbouring errors are correlated. `alternative` is "greater", "two.sided" or "less".

    As in R, the p-value is exact for fewer than 100 rows, and otherwise from a normal approximation.

    >>> test = fb.dwtest(fb.lm("dist ~ speed", fb.data("cars")))
    >>> round(test.statistic, 4), round(test.p_value, 5)
    (1.6762, 0.09522)
    """
    fit, alternative = linear_model(model, "dwtest()"), one_of("alternative", alternative, _ALTERNATIVES)
    if exact and fit.nobs > MAX_EXACT:
        raise FormulaBenchError(f"The exact test takes up to {MAX_EXACT:,} rows. With more, exact=False is as good.")
    if fit.df_residual < 2:
        raise FormulaBenchError("dwtest() needs two residual degrees of freedom. Use fewer terms.")
    rows, order = in_sequence(fit, order_by, "dwtest()")
    residuals = rows.residuals("pearson")[order]
    statistic = float((np.diff(residuals) ** 2).sum() / (residuals @ residuals))
    exact = fit.nobs < 100 if exact is None else exact
    below, above = (_exact if exact else _normal)(rows, order, statistic)
    p = {"greater": below, "less": above, "two.sided": 2 * min(below, above)}[alternative]
    claim = f"true autocorrelation is {_ALTERNATIVES[alternative]} 0"
    return HTest("Durbin-Watson test", fit.name or fit.formula, "DW", statistic, {}, float(p), claim)


def _basis(rows: FittedRows, indices: Array) -> Array:
    """Some rows of Q, transposed."""
    weights = rows.observed.weights
    basis = rows.estimate.parameters.unscaled_factor.T @ rows.columns.compact(indices).dense().T
    return basis if weights is None else basis * np.sqrt(weights[indices])


@one_blas_thread
def _normal(rows: FittedRows, order: Array, statistic: float) -> tuple[float, float]:
    from scipy.special import ndtr

    count, rank = len(order), rows.estimate.parameters.unscaled_factor.shape[1]
    padded, size = np.pad(order, 1, "edge"), BLOCK_VALUES // (rank + 1) + 1
    inner, outer = np.zeros((rank, rank)), 0.0  # Q'AQ, and the squared norm of AQ
    for start in range(0, count, size):
        steps = np.diff(_basis(rows, padded[start : start + size + 2]))
        inner += steps[:, 1:] @ steps[:, 1:].T
        outer += (np.diff(steps) ** 2).sum()
    df, first, second = count - rank, 2 * (count - 1) - inner.trace(), 6 * count - 8 - 2 * outer + (inner**2).sum()
    z = (statistic - first / df) / np.sqrt(2 * (second - first**2 / df) / (df * (df + 2)))
    return ndtr(z), ndtr(-z)


def _exact(rows: FittedRows, order: Array, statistic: float) -> tuple[float, float]:
    basis = _basis(rows, order)
    steps = np.diff(np.linalg.qr(basis.T, "complete")[0][:, len(basis) :], axis=0)
    weights = np.linalg.eigvalsh(steps.T @ steps) - statistic
    small = _negative(weights if weights.sum() > 0 else -weights)  # the other tail is near or above a half
    return (small, 1 - small) if weights.sum() > 0 else (1 - small, small)


def _negative(weights: Array) -> float:
    """The probability that a weighted sum of squared normals is negative.

    It inverts the moment generating function along a line through the saddle point, so a tiny tail keeps its digits.
    """
    from scipy import integrate, optimize

    if weights.min() >= 0:
        return 0.0
    weights = weights / -weights.min()

    def log_integrand(s: Any) -> Any:
        return -0.5 * np.log(1 + 2 * s * weights).sum() - np.log(s)

    saddle = optimize.minimize_scalar(log_integrand, bounds=(0, 0.5), method="bounded").x
    peak = log_integrand(saddle)
    area = integrate.quad(lambda t: np.exp(log_integrand(saddle + 1j * t) - peak).real, 0, np.inf, limit=200)[0]
    return np.exp(peak) * area / np.pi
