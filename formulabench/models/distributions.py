"""Tail areas and quantiles, from `scipy.special`, which imports in a fraction of the time of `scipy.stats`.

Tails are computed as tails, never as one minus a probability. Infinite degrees of freedom are allowed.
"""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError


def t_tails(t: Any, df: Any) -> Any:
    """The two-sided p-value."""
    from scipy import special

    return 2 * (special.ndtr(-np.abs(t)) if np.all(df == np.inf) else special.stdtr(df, -np.abs(t)))


def z_tail(z: float, alternative: str) -> tuple[float, str]:
    """The p-value against "less", "greater" or "two.sided", and R's words for that alternative."""
    from scipy.special import ndtr

    if alternative == "two.sided":
        return float(t_tails(z, np.inf)), "not equal to"
    return float(ndtr(z if alternative == "less" else -z)), f"{alternative} than"


def check_level(level: float) -> None:
    if isinstance(level, str) or not 0 < level < 1:
        raise FormulaBenchError(f"level must be between 0 and 1, such as 0.95. Got {level!r}.")


def t_critical(level: float, df: Any) -> Any:
    """The half-width of a central interval, in standard errors."""
    from scipy import special

    check_level(level)
    return -special.ndtri((1 - level) / 2) if np.all(df == np.inf) else -special.stdtrit(df, (1 - level) / 2)


def count_limits(mu: Any, variance: Any, mu_variance: Any, level: float) -> list[Any]:
    """A prediction interval for a count that has this variance about a mean which is itself an estimate.

    Under Jeffreys' prior a Poisson mean has a gamma posterior, so a new count is negative binomial. Any further
    variance of the count widens that. The limits are whole numbers, so they cover more than `level` of small counts.
    """
    from scipy.stats import nbinom

    mean = mu + mu_variance / (2 * mu)
    excess = np.maximum(variance / mu - 1, 0) + mu_variance / mu  # of the variance over the mean, as a share of it
    excess = np.maximum(excess, 1e-10)  # at 0 it is a Poisson, which this parameterisation cannot reach
    return [nbinom.ppf(prob, mean / excess, 1 / (1 + excess)) for prob in ((1 - level) / 2, (1 + level) / 2)]


def chisq_tail(x: Any, df: Any) -> Any:
    """NaN where there is nothing to test: no degrees of freedom, or a negative statistic."""
    from scipy import special

    return np.where((np.asarray(df) > 0) & (np.asarray(x) >= 0), special.chdtrc(df, x), np.nan)[()]


def f_tail(f: Any, df: Any, df_residual: Any) -> Any:
    from scipy import special

    if np.ndim(df_residual) == 0 and df_residual == np.inf:
        return chisq_tail(np.multiply(f, df), df)
    return np.where((np.asarray(df) > 0) & (np.asarray(f) >= 0), special.fdtrc(df, df_residual, f), np.nan)[()]


@np.errstate(all="ignore")
def f_test(drop: Any, df: Any, scale: Any, df_scale: Any) -> tuple[Any, Any]:
    """F and its p-value, for a drop in deviance on `df`. Both are negative where the smaller model comes second."""
    mean = np.divide(drop, df)
    f = np.where((np.asarray(df) != 0) & (mean >= 0), mean / scale, np.nan)[()]
    return f, f_tail(f, np.abs(df), df_scale)


@np.errstate(all="ignore")
def chisq_test(drop: Any, df: Any, scale: Any = 1) -> Any:
    """The p-value of the same drop, where the scale is known."""
    return chisq_tail(np.divide(drop, scale) * np.sign(df), np.abs(df))
