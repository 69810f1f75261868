"""Tests of correlation, of tables of counts and of proportions."""

import itertools
from typing import Any

import numpy as np
import scipy  # which loads scipy.stats only when a test needs it

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, warn
from formulabench.inference.htest import RELATIONS, HTest, claim, interval, side, tail
from formulabench.models.distributions import chisq_tail

_ENUMERATED, _EXPANDED, _EXACT_KENDALL = 9, 1290, 50  # R's limits on the pairs, for each way to a p-value


def _spearman_tail(s: float, n: int) -> float:
    """The probability of a sum of squared rank differences of at least `s`, by Best and Roberts (1975)."""
    if n <= _ENUMERATED:
        return float(np.mean(((np.array(list(itertools.permutations(range(n)))) - np.arange(n)) ** 2).sum(1) >= s))
    b = 1 / n
    x = (6 * (s - 1) * b / (n * n - 1) - 1) * np.sqrt(n - 1)
    series = [
        0.2274 + b * (0.2531 + 0.1745 * b),
        -0.0758 + b * (0.1033 + 0.3932 * b),
        -b * (0.0879 + 0.0151 * b),
        b * (0.0072 - 0.0831 * b),
        0.0131 * b * b,
        -0.00046 * b * b,
    ]
    return float(np.clip(scipy.stats.norm.sf(x) + x * b * np.polyval(series[::-1], x * x) * np.exp(-x * x / 2), 0, 1))


def cor_test(x: Array, y: Array, name: str, alternative: str, method: str, exact: bool | None, level: float) -> HTest:
    if (n := len(x)) < 3 or not (np.ptp(x) and np.ptp(y)):
        raise FormulaBenchError("A test of correlation needs three or more pairs, and neither may be constant.")
    untied, more = len(np.unique(x)) == len(np.unique(y)) == n, {"side": alternative}
    r: Any
    p: Any
    if method == "pearson":
        found = scipy.stats.pearsonr(x, y, alternative=side(alternative))
        r, limits = found.statistic, tuple(found.confidence_interval(level)) if n > 3 else None
        parts: Any = {"df": n - 2}, found.pvalue, claim("correlation", alternative, 0), {"cor": r}, limits, level, more
        return HTest("Pearson's product-moment correlation", name, "t", r * np.sqrt((n - 2) / (1 - r * r)), *parts)
    if method == "spearman":
        (r, p), most = scipy.stats.spearmanr(x, y, alternative=side(alternative)), (n**3 - n) / 3
        s = most * (1 - r) / 2
        if untied and exact is not False and n <= _EXPANDED:
            tails = {"less": _spearman_tail(round(s), n), "greater": _spearman_tail(most - round(s), n)}
            p = tails.get(alternative, min(1, 2 * min(tails.values())))
        said = claim("rho", alternative, 0)
        return HTest("Spearman's rank correlation rho", name, "S", s, {}, p, said, {"rho": r}, more=more)
    exact = untied and (n < _EXACT_KENDALL if exact is None else exact and n < 10 * _EXACT_KENDALL)
    r, p = scipy.stats.kendalltau(x, y, method="exact" if exact else "asymptotic", alternative=side(alternative))
    z = np.sign(r) * scipy.stats.norm.isf(scipy.stats.kendalltau(x, y, method="asymptotic")[1] / 2)
    symbol, statistic = ("T", round((r + 1) * n * (n - 1) / 4)) if exact else ("z", z)
    said = claim("tau", alternative, 0)
    return HTest("Kendall's rank correlation tau", name, symbol, statistic, {}, p, said, {"tau": r}, more=more)


def _check_counts(counts: Array) -> None:
    if not (np.isfinite(counts).all() and (counts >= 0).all() and counts.any()):
        raise FormulaBenchError("Counts must be finite and not negative, and one at least above zero.")


def _pearson(observed: Array, expected: Array, yates: float) -> float:
    if (expected < 5).any():
        warn("Some expected counts are below 5, so the chi-squared approximation may be poor.")
    return float(((np.abs(observed - expected) - yates) ** 2 / expected).sum())


def chisq_test(counts: Array, name: str, correct: bool, p: Array | None) -> HTest:
    """Of independence in a matrix; or of the probabilities `p` of a vector, by default equal."""
    _check_counts(counts)
    total, yates = counts.sum(), 0.0
    if counts.ndim == 2:
        rows, columns = counts.sum(1, keepdims=True) / total, counts.sum(0) / total
        expected, room, df = total * rows * columns, (1 - rows) * (1 - columns), (len(rows) - 1) * (len(columns) - 1)
        yates = min(0.5, np.abs(counts - expected).min()) if correct and df == 1 else 0
        method = "Pearson's Chi-squared test" + " with Yates' continuity correction" * bool(yates)
    else:
        p = np.full(len(counts), 1 / len(counts)) if p is None else p
        if p.shape != counts.shape or len(p) < 2 or (p < 0).any() or not np.isclose(p.sum(), 1, 0, 1.5e-8):
            raise FormulaBenchError("This needs two or more counts, and probabilities for them that sum to 1.")
        expected, room, df, method = total * p, 1 - p, len(p) - 1, "Chi-squared test for given probabilities"
    statistic, residuals = _pearson(counts, expected, yates), (counts - expected) / np.sqrt(expected)
    more = {"observed": counts, "expected": expected, "residuals": residuals, "stdres": residuals / np.sqrt(room)}
    return HTest(method, name, "X-squared", statistic, {"df": df}, chisq_tail(statistic, df), more=more)


def fisher_test(counts: Array, name: str, alternative: str, level: float) -> HTest:
    _check_counts(counts)
    if counts.shape != (2, 2) or counts.sum() > 1e6:
        raise FormulaBenchError("Fisher's test takes a 2 by 2 table of up to a million. Use chisq.test().")
    whole: Any = counts.round().astype(int)
    ratio, p = scipy.stats.contingency.odds_ratio(whole), scipy.stats.fisher_exact(whole, side(alternative))[1]
    low, high = ratio.confidence_interval(level, side(alternative))
    parts = claim("odds ratio", alternative, 1), {"odds ratio": ratio.statistic}, (low, high), level
    return HTest("Fisher's Exact Test for Count Data", name, "", np.nan, {}, p, *parts)


def binom_test(x: int, n: int, name: str, p: float, alternative: str, level: float) -> HTest:
    if not (0 <= x <= n and n > 0 and 0 <= p <= 1):
        raise FormulaBenchError("This needs from 0 to n successes, and p from 0 to 1.")
    found, subject = scipy.stats.binomtest(x, n, p, side(alternative)), "probability of success"
    low, high = found.proportion_ci(level)
    parts: Any = (
        {"number of trials": n},
        found.pvalue,
        claim(subject, alternative, p),
        {subject: x / n},
        (low, high),
        level,
    )
    return HTest("Exact binomial test", name, "number of successes", x, *parts)


def prop_test(x: Array, n: Array, name: str, p: float | None, alternative: str, level: float, correct: bool) -> HTest:
    """One proportion against `p`, with Wilson's interval; or whether several are equal."""
    _check_counts(counts := np.column_stack([x, n - x]))
    count, shares = len(x), x / n
    null = x.sum() / n.sum() if count > 1 else 0.5 if p is None else p
    gap, unit = (shares[0] - null, 1 / n[0]) if count == 1 else (shares[0] - shares[1], (1 / n).sum())
    yates = min(0.5, abs(gap) / unit) if correct and count < 3 else 0
    statistic, df = _pearson(counts, np.outer(n, [null, 1 - null]), yates), max(1, count - 1)
    alternative = alternative if count < 3 else "two.sided"
    p_value = (
        chisq_tail(statistic, df) if count > 2 else tail(scipy.stats.norm, np.sign(gap) * statistic**0.5, alternative)
    )

    def limit(prob: float) -> float:
        z = scipy.stats.norm.ppf(prob)
        if count == 2:
            return np.clip(gap + z * np.sqrt((shares * (1 - shares) / n).sum()) + np.sign(z) * yates * unit, -1, 1)
        return _wilson(shares[0] + np.sign(z) * yates * unit, z, unit)

    limits = interval(limit, alternative, level) if count < 3 else None
    method = f"{count}-sample {'proportions test' if count == 1 else 'test for equality of proportions'}"
    method += f" with{'' if yates else 'out'} continuity correction"
    name += f", null probability {null:g}" * (count == 1)
    said = f"true p is {RELATIONS[alternative]} {null:g}" if count == 1 else alternative
    estimates = {"p": shares[0]} if count == 1 else {f"prop {at}": each for at, each in enumerate(shares, 1)}
    return HTest(method, name, "X-squared", statistic, {"df": df}, p_value, said, estimates, limits, level)


def _wilson(share: float, z: float, unit: float) -> float:
    """One end of the score interval, where `unit` is one over the trials."""
    if np.isinf(z):
        return float(z > 0)
    share, pull = np.clip(share, 0, 1), z * z * unit
    return float(np.clip((share + pull / 2 + z * np.sqrt(unit * (share * (1 - share) + pull / 4))) / (1 + pull), 0, 1))


def hosmer_lemeshow(y: Array, probs: Array, name: str, groups: int) -> HTest:
    """In groups cut at the quantiles of the predicted probabilities."""
    if not (np.isin(y, (0, 1)).all() and ((probs >= 0) & (probs <= 1)).all() and 2 < groups <= len(y)):
        raise FormulaBenchError("This needs outcomes of 0 or 1, their probabilities, and from 3 groups to one a row.")
    cuts = np.unique(np.quantile(probs, np.linspace(0, 1, groups + 1)))
    bins = np.unique(np.searchsorted(cuts[1:], probs), return_inverse=True)[1]
    observed, expected = (np.column_stack([np.bincount(bins, 1 - x), np.bincount(bins, x)]) for x in (y, probs))
    statistic, df = ((observed - expected) ** 2 / expected).sum(), len(observed) - 2
    method, more = "Hosmer and Lemeshow goodness of fit (GOF) test", {"observed": observed, "expected": expected}
    return HTest(method, name, "X-squared", statistic, {"df": df}, chisq_tail(statistic, df), more=more)
