"""Tests of a sample's distribution, and of the independence of a series."""

import numpy as np
import scipy  # which loads scipy.stats only when a test needs it

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.inference.htest import HTest


def _check(x: Array, least: int, most: float = np.inf) -> None:
    if not (least <= len(x) <= most and np.ptp(x) > 0 and np.isfinite(x).all()):
        count = f"from {least} to {most:,}" if most < np.inf else f"{least} or more"
        raise FormulaBenchError(f"This test needs {count} finite values, which are not all equal. Got {len(x):,}.")


def shapiro_test(x: Array, name: str) -> HTest:
    _check(x, 3, 5000)
    statistic, p = scipy.stats.shapiro(x)
    return HTest("Shapiro-Wilk normality test", name, "W", statistic, {}, p)


def ad_test(x: Array, name: str) -> HTest:
    from statsmodels.stats.diagnostic import normal_ad

    _check(x, 8)
    statistic, p = normal_ad(x)
    return HTest("Anderson-Darling normality test", name, "A", statistic, {}, p)


def jarque_bera_test(x: Array, name: str) -> HTest:
    _check(x, 2)
    statistic, p = scipy.stats.jarque_bera(x)
    return HTest("Jarque Bera Test", name, "X-squared", float(statistic), {"df": 2}, float(p))


def ks_test(probs: Array, name: str, exact: bool | None) -> HTest:
    """Of one sample, given as the values of the distribution function that it is tested against."""
    _check(probs, 2)
    exact = len(probs) < 100 and len(np.unique(probs)) == len(probs) if exact is None else exact
    statistic, p = scipy.stats.ks_1samp(probs, scipy.stats.uniform.cdf, method="exact" if exact else "asymp")
    method = f"{'Exact' if exact else 'Asymptotic'} one-sample Kolmogorov-Smirnov test"
    return HTest(method, name, "D", float(statistic), {}, float(p), "two-sided")


def ks_test_of_two(x: Array, y: Array, name: str, exact: bool | None) -> HTest:
    _check(both := np.concatenate([x, y]), 2)
    exact = len(x) * len(y) < 10_000 if exact is None else exact
    if exact and len(np.unique(both)) < len(both):
        raise FormulaBenchError("There is no exact test of two samples with ties. Give exact = FALSE.")
    statistic, p = scipy.stats.ks_2samp(x, y, method="exact" if exact else "asymp")
    p = p if exact else scipy.stats.kstwobign.sf(statistic * np.sqrt(len(x) * len(y) / len(both)))
    method = f"{'Exact' if exact else 'Asymptotic'} two-sample Kolmogorov-Smirnov test"
    return HTest(method, name, "D", statistic, {}, p, "two-sided")


def box_test(x: Array, name: str, lag: int, type: str, fitdf: int) -> HTest:
    from statsmodels.stats.diagnostic import acorr_ljungbox

    if not lag > fitdf >= 0:
        raise FormulaBenchError("lag must be above fitdf, which cannot be negative.")
    _check(x, lag + 1)
    found = acorr_ljungbox(x, [lag], boxpierce=True, model_df=fitdf).iloc[0]
    method, stem = ("Box-Pierce test", "bp") if type == "Box-Pierce" else ("Box-Ljung test", "lb")
    return HTest(method, name, "X-squared", found[f"{stem}_stat"], {"df": lag - fitdf}, found[f"{stem}_pvalue"])
