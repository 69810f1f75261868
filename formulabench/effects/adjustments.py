"""Adjusting the p-values and intervals of a family of tests for their number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.distributions import f_tail, t_critical, t_tails

_IN_STATSMODELS = {"holm": "holm", "hochberg": "simes-hochberg", "hommel": "hommel", "fdr": "fdr_bh", "BY": "fdr_by"}
_IN_STATSMODELS |= {name: name for name in ("holm-sidak", "fdr_tsbh", "fdr_tsbky")}
_SIMULTANEOUS = ("tukey", "dunnett", "mvt", "scheffe", "sidak", "bonferroni")  # these have intervals of their own
_SYNONYMS = {"dunnettx": "dunnett", "bh": "fdr", "by": "BY"} | {
    theirs: ours for ours, theirs in _IN_STATSMODELS.items()
}
MAX_MVT = 200  # tests in a family
_Z, _DZ = np.linspace(-9, 9, 145, retstep=True)  # the trapezoid rule converges geometrically on such integrands


def read_adjustment(adjust: Any) -> str:
    name = str(adjust).lower()
    return one_of("adjustment", _SYNONYMS.get(name, name), ["none", *_SIMULTANEOUS, *_IN_STATSMODELS])


def adjusted_p(p: Array, method: str) -> Array:
    """R's `p.adjust`. Missing values stay so, and are not counted."""
    from statsmodels.stats.multitest import multipletests

    method = one_of("method", _SYNONYMS.get(method.lower(), method), ["none", "bonferroni", *_IN_STATSMODELS])
    out, known = p.astype(float), ~np.isnan(p)
    if method != "none" and known.any():
        out[known] = multipletests(p[known], method=_IN_STATSMODELS.get(method, method))[1]
    return out


def _studentised(tail: Callable[[Array], Array], q: Array, df: float) -> Array:
    """The tail of a statistic of normal variables, once it is divided by an estimate of their standard deviation."""
    from scipy.special import chdtri, gammaincinv

    if df > 1e8:
        return tail(q)
    low, high = np.log([2 * gammaincinv(df / 2, 1e-18) / df, chdtri(df, 1e-18) / df]) / 2
    logs = np.linspace(low, high, max(48, int((high - low) / 0.07)))
    density = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.array([density @ tail(each * np.exp(logs)) for each in q]) / density.sum()


def _expected_failure(miss: Array, power: float, z: Array, weight: Any = 1) -> Array:
    """The normal mean of `weight * (1 - (1 - miss)^power)`, with no digits lost where that is tiny."""
    with np.errstate(divide="ignore"):
        failure = -np.expm1(power * np.log1p(-np.minimum(miss, 1)))
    return (weight * failure * np.exp(-(z**2) / 2)).sum(axis=-1) * _DZ / np.sqrt(2 * np.pi)


def tukey_tail(q: Array, means: float, df: float) -> Array:
    """Of the studentised range."""
    from scipy.special import ndtr

    def of_range(width: Array) -> Array:
        lowest = _Z - np.minimum(width[:, None], 40) / 2
        above = ndtr(-lowest)
        return _expected_failure(
            ndtr(-lowest - width[:, None]) / above, means - 1, lowest, means * above ** (means - 1)
        )

    return np.minimum(_studentised(of_range, q, df), 1)


def dunnett_tail(t: Array, count: int, df: float) -> Array:
    """Of the largest size among t statistics that share a control, and so have a correlation of one half."""
    from scipy.special import ndtr

    def of_largest(limit: Array) -> Array:
        reach = np.sqrt(2) * limit[:, None]
        return _expected_failure(ndtr(_Z - reach) + ndtr(-_Z - reach), count, _Z)

    return np.minimum(_studentised(of_largest, t, df), 1)


def _largest_cosines(factor: Array) -> tuple[int, Array, Array]:
    """The rank; and over evenly spread directions, the values and shares of the largest cosine with any test.

    Given its direction, a vector of t statistics has a length that follows from F (Genz and Bretz 2009, 4.1.1).
    That holds where the tests are linearly dependent too, as all pairs are.
    """
    from scipy.special import ndtri
    from scipy.stats import qmc

    if len(factor) > MAX_MVT:
        raise FormulaBenchError(f'adjust="mvt" takes up to {MAX_MVT} tests in a family. Use "sidak" or "holm".')
    left, sizes, _ = np.linalg.svd(factor / np.linalg.norm(factor, axis=1, keepdims=True), full_matrices=False)
    unit = (left * sizes)[:, sizes > 1e-8 * sizes[0]]
    directions = ndtri(qmc.Sobol(unit.shape[1], seed=0).random_base2(17) + 2.0**-31)
    largest = np.concatenate([np.abs(part @ unit.T).max(axis=1) for part in np.split(directions, 32)])
    largest /= np.linalg.norm(directions, axis=1)
    counts = np.bincount(bins := (largest * 4096).astype(int))
    return unit.shape[1], np.bincount(bins, largest)[counts > 0] / counts[counts > 0], counts[counts > 0] / len(bins)


class TestFamily:
    """Some tests, by a factor of the covariance of their estimates. `means` counts those that Tukey's compares."""

    def __init__(self, adjust: str, factor: Array, means: float = 2) -> None:
        self.adjust, self.factor, self.means = adjust if len(factor) > 1 else "none", factor, means

    @cached_property
    def _cosines(self) -> tuple[int, Array, Array]:
        return _largest_cosines(self.factor)

    def _tail(self, t: Array, df: float) -> Array:
        count = len(self.factor)
        match self.adjust:
            case "tukey":
                return tukey_tail(np.sqrt(2) * t, self.means, df)
            case "dunnett":
                return dunnett_tail(t, count, df)
            case "mvt":
                rank, cosines, shares = self._cosines
                tails = f_tail((t[:, None] / cosines) ** 2 / rank, rank, df) @ shares
                return np.clip(tails, t_tails(t, df), count * t_tails(t, df))  # which hold where sampling is coarse
            case "scheffe":
                rank = np.linalg.matrix_rank(self.factor, rtol=1e-8)
                return f_tail(t**2 / rank, rank, df)
            case "sidak":
                with np.errstate(divide="ignore"):
                    return -np.expm1(count * np.log1p(-t_tails(t, df)))
        return np.minimum(count * t_tails(t, df), 1)

    def p_values(self, t: Array, df: Array) -> Array:
        if self.adjust == "none":
            return t_tails(t, df)
        if self.adjust in _IN_STATSMODELS:
            return adjusted_p(t_tails(t, df), self.adjust)
        return _by_df(lambda at, each: self._tail(np.abs(t[at]), each), df)

    def critical(self, level: float, df: Array) -> Array:
        """The half-widths of the intervals, in standard errors. A stepwise method has Bonferroni's."""
        from scipy.optimize import brentq

        def find(_: Array, df: float) -> float:
            single = t_critical(level, df)
            if self.adjust == "none":
                return single
            high = 2 * t_critical(1 - (1 - level) / (len(self.factor) + self.means**2), df) + np.sqrt(len(self.factor))
            return brentq(lambda t: self._tail(np.array([t]), df)[0] - (1 - level), single / 2, high, xtol=1e-10)

        return _by_df(find, df)


def _by_df(compute: Callable[[Array, float], Any], df: Array) -> Array:
    out = np.empty(len(df))
    for each in np.unique(df := df.round(8)):
        out[df == each] = compute(df == each, each)
    return out


def adjustment_note(adjust: str, count: int, means: int) -> str:
    family = f"a family of {means} means" if adjust == "tukey" else f"{count} tests"
    if adjust in _SIMULTANEOUS:
        return f"Intervals and p-values are adjusted by the {adjust} method, for {family}."
    return f"P-values are adjusted by the {adjust} method for {family}, and intervals by Bonferroni's."
