"""Likelihood ratio tests between models of which some have random effects, as in lme4."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from formulabench.collection.model_list import ModelList
from formulabench.collection.validity import on_boundary
from formulabench.engine.columns import Array
from formulabench.inference.nested import nested, random_terms_of
from formulabench.models.distributions import chisq_test
from formulabench.models.fit import Fit
from formulabench.tables import Table

_BOUNDARY = (
    "A variance of 0 lies on the boundary of its range, so the p-value of a test of one is too large, by up to a "
    "factor of 2 for each variance."
)


def _variances(fit: Fit) -> int:
    return sum(len(recipe.names) for _, recipe in random_terms_of(fit))


def boundary_notes(fits: Iterable[Fit], plain: bool = True) -> list[str]:
    """For tests of each model against the one before: `plain` chi-squared ones, or else those of `ratio_tests`."""
    pairs = list(itertools.pairwise(fits))
    notes = [_BOUNDARY] * any(_variances(a) != _variances(b) for a, b in pairs)
    theta = "An infinite theta lies on the boundary, so the p-value of its test is too large, by up to a factor of 2."
    return notes + [theta] * (plain and any(itertools.starmap(on_boundary, pairs)))


def ratio_tests(fits: Sequence[Fit], ratio: Array, df: Array) -> tuple[Array, list[str]]:
    """The p-values, and any note. Where theta may be infinite, a ratio has one df fewer half of the time."""
    edge = np.array([False, *itertools.starmap(on_boundary, itertools.pairwise(fits))])
    fewer = np.where(np.abs(df) == 1, ratio == 0, chisq_test(ratio, df - np.sign(df)))
    note = "An infinite theta lies on the boundary, so the p-value is from a mixture of two chi-squared distributions."
    return np.where(edge, (chisq_test(ratio, df) + fewer) / 2, chisq_test(ratio, df)), [note] * bool(edge.any())


def likelihood_ratio_table(model_list: ModelList, test: bool) -> Table:
    """In the order of the models' sizes."""
    named = dict(sorted(model_list.fits.items(), key=lambda item: item[1].likelihood_df))
    fits = list(named.values())
    npar, logs = np.array([(fit.likelihood_df, fit.log_likelihood) for fit in fits]).T
    df, chisq = np.diff(npar, prepend=np.nan), np.maximum(2 * np.diff(logs, prepend=np.nan), 0)
    within = np.array([True, *itertools.starmap(nested, itertools.pairwise(fits))])
    columns = {"npar": npar, **{name: [fit.criterion(name) for fit in fits] for name in ("AIC", "BIC")}}
    columns |= {"logLik": logs, "-2*log(L)": -2 * logs, "Chisq": chisq, "Df": df}
    apart = "; ".join(f"{a} and {b}" for a, b in itertools.compress(itertools.pairwise(named), ~within[1:]))
    notes = [f"Not nested, so there is no test between: {apart}."] * bool(apart)
    if test:
        p, about_theta = ratio_tests(fits, chisq, df)
        columns["Pr(>Chisq)"] = np.where(within, p, np.nan)
        notes += [*boundary_notes(fits, False), *about_theta]
    heading = ["Models:", *(f"{name}: {fit.formula}" for name, fit in named.items())]
    return Table.of(columns, list(named), heading=heading, notes=[*notes, *model_list.notes], layout="anova")
