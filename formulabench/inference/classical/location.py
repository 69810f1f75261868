"""Tests of means, of ranks and of spreads, in one sample or several."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats only when a test needs it

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, warn
from formulabench.inference.htest import HTest, claim, interval, side, tail
from formulabench.models.distributions import f_tail
from formulabench.models.summaries import Printout
from formulabench.tables import Table
from formulabench.tables.numbers import format_p

Groups = Mapping[str, Array]
_EXACT_RANKS = 50  # R's limit on each sample for Wilcoxon's exact distribution


def _check(groups: Groups, least: int, count: int = 1) -> list[Array]:
    if len(groups) < count or any(len(x) < least for x in groups.values()):
        raise FormulaBenchError(f"This test needs {count} or more groups, of {least} or more values each.")
    return list(groups.values())


def t_test(
    groups: Groups, name: str, alternative: str, mu: float, paired: bool, var_equal: bool, level: float
) -> HTest:
    """The groups are "x" and "y", or the levels of a factor. Paired values come as their differences."""
    x, *others = _check(groups, 1 if var_equal and len(groups) > 1 else 2)
    if not any(np.ptp(each) for each in groups.values()):
        raise FormulaBenchError("The data are constant, so there is no t test.")
    if others:
        found: Any = scipy.stats.ttest_ind(x - mu, others[0], equal_var=var_equal, alternative=side(alternative))
        method, loose = f"{'' if var_equal else 'Welch '}Two Sample t-test", list(groups) == ["x", "y"]
        subject = "difference in means" + " between group {} and group {}".format(*groups) * (not loose)
        means = {f"mean {'of' if loose else 'in group'} {key}": each.mean() for key, each in groups.items()}
    else:
        found = scipy.stats.ttest_1samp(x - mu, 0, alternative=side(alternative))
        method, subject = ("Paired t-test", "mean difference") if paired else ("One Sample t-test", "mean")
        means = {subject if paired else "mean of x": x.mean()}
    low, high = np.add(found.confidence_interval(level), mu)
    sizes, squares = np.transpose([(len(each), len(each) * each.var()) for each in groups.values()])
    error = np.sqrt(((squares.sum() / found.df if var_equal else squares / (sizes - 1)) / sizes).sum())
    more = {"stderr": error, "side": alternative}
    parts = {"df": found.df}, found.pvalue, claim(subject, alternative, mu), means, (low, high), level, more
    return HTest(method, name, "t", found.statistic, *parts)


def wilcox_test(
    x: Array, y: Array | None, name: str, alternative: str, mu: float, shift: bool, exact: bool | None, correct: bool
) -> HTest:
    """As in R, ties or zeros call for the normal approximation."""
    x, samples = x - mu, _check({"x": x} if y is None else {"x": x, "y": y}, 1)
    ranked = np.abs(x) if y is None else np.concatenate([x, y])
    tied = len(np.unique(ranked)) < len(ranked) or (y is None and not ranked.all())
    exact = max(map(len, samples)) < _EXACT_RANKS if exact is None else exact
    if exact and tied:
        warn("With ties or zeros, the p-value is approximate.")
    exact = exact and not tied
    if exact and max(map(len, samples)) > 20 * _EXACT_RANKS:
        raise FormulaBenchError(f"An exact test takes up to {20 * _EXACT_RANKS:,} values. Give exact = FALSE.")
    how: dict[str, Any] = {"alternative": side(alternative), "method": "exact" if exact else "asymptotic"}
    if y is None:
        how["method"] = how["method"].replace("asymptotic", "approx")
        statistic, p = (
            scipy.stats.rankdata(np.abs(x[x != 0]))[x[x != 0] > 0].sum(),
            scipy.stats.wilcoxon(x, correction=correct, **how)[1],
        )
    else:
        statistic, p = scipy.stats.mannwhitneyu(x, y, use_continuity=correct, **how)
    method = f"Wilcoxon {'signed rank' if y is None else 'rank sum'} "
    method += "exact test" if exact else "test" + " with continuity correction" * correct
    said = claim("location shift" if shift else "location", alternative, mu)
    return HTest(method, name, "V" if y is None else "W", statistic, {}, p, said, more={"side": alternative})


def var_test(groups: Groups, name: str, alternative: str, ratio: float, level: float) -> HTest:
    x, y = _check(groups, 2, 2)
    estimate, law = x.var(ddof=1) / y.var(ddof=1), scipy.stats.f(len(x) - 1, len(y) - 1)
    df, subject = {"num df": len(x) - 1.0, "denom df": len(y) - 1.0}, "ratio of variances"
    limits = interval(lambda prob: estimate / law.isf(prob), alternative, level)
    said, p = claim(subject, alternative, ratio), tail(law, estimate / ratio, alternative)
    method = "F test to compare two variances"
    return HTest(method, name, "F", estimate / ratio, df, p, said, {subject: estimate}, limits, level)


_OF_GROUPS = {  # by SciPy's names, with the fewest values that a group needs
    "kruskal": ("Kruskal-Wallis rank sum test", "Kruskal-Wallis chi-squared", 1),
    "bartlett": ("Bartlett test of homogeneity of variances", "Bartlett's K-squared", 2),
    "fligner": ("Fligner-Killeen test of homogeneity of variances", "Fligner-Killeen:med chi-squared", 1),
}


def group_test(test: str, groups: Groups, name: str) -> HTest:
    method, symbol, least = _OF_GROUPS[test]
    statistic, p = getattr(scipy.stats, test)(*_check(groups, least, 2))
    return HTest(method, name, symbol, statistic, {"df": len(groups) - 1}, p)


def oneway_test(groups: Groups, name: str, var_equal: bool) -> HTest:
    from statsmodels.stats.oneway import anova_oneway

    found = anova_oneway(_check(groups, 2, 2), use_var="equal" if var_equal else "unequal")
    method = "One-way analysis of means" + " (not assuming equal variances)" * (not var_equal)
    return HTest(
        method, name, "F", found.statistic, dict(zip(["num df", "denom df"], found.df, strict=True)), found.pvalue
    )


def levene_test(groups: Groups, center: str) -> Table:
    how: Any = center
    f = scipy.stats.levene(*_check(groups, 1, 2), center=how).statistic
    df = [len(groups) - 1, sum(map(len, groups.values())) - len(groups)]
    columns = {"Df": df, "F value": [f, np.nan], "Pr(>F)": [f_tail(f, *df), np.nan]}
    heading = [f"Levene's Test for Homogeneity of Variance (center = {center})"]
    return Table.of(columns, ["group", " "], heading=heading, layout="anova")


@dataclass(frozen=True, repr=False, eq=False)
class Pairwise(Printout):
    """`p_value` is a lower triangle."""

    method: str
    data_name: str
    p_value: pd.DataFrame
    p_adjust_method: str

    def __repr__(self) -> str:
        cells = np.reshape(format_p(self.p_value.to_numpy().ravel(), 2, "-"), self.p_value.shape)
        table = Table.of(pd.DataFrame(cells, self.p_value.index, self.p_value.columns))
        top = [f"\tPairwise comparisons using {self.method}", "", f"data:  {self.data_name}", ""]
        return "\n".join([*top, repr(table), "", f"P value adjustment method: {self.p_adjust_method}"])


def pairwise(groups: Groups, test: Callable[[Array, Array], float], adjust: Callable[[Array], Array]) -> pd.DataFrame:
    """The adjusted p-value of each group against each earlier one."""
    names, samples = list(groups), _check(groups, 1, 2)
    if len(names) > 200:
        raise FormulaBenchError(f"Pairwise tests take up to 200 groups, and there are {len(names):,}.")
    earlier, later = np.transpose(list(itertools.combinations(range(len(names)), 2)))
    out = np.full((len(names),) * 2, np.nan)
    out[later, earlier] = adjust(np.array([test(samples[i], samples[j]) for i, j in zip(later, earlier, strict=True)]))
    return pd.DataFrame(out, names, names).iloc[1:, :-1]


def pooled_t(groups: Groups, alternative: str) -> Callable[[Array, Array], float]:
    """The p-value of two of the groups, by the variance within all of them."""
    df = sum(len(x) - 1 for x in groups.values())
    variance = sum(x.var() * len(x) for x in groups.values()) / np.float64(df)
    return lambda x, y: tail(
        scipy.stats.t(df), (x.mean() - y.mean()) / np.sqrt(variance / len(x) + variance / len(y)), alternative
    )
