"""`anova` of additive models. A penalised fit has no exact likelihood ratio test, so these are approximate."""

import itertools
from collections.abc import Sequence

import numpy as np

from formulabench.collection.model_list import ModelList
from formulabench.collection.same_rows import against_first, on_same_rows, same_weights
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.nested import terms_within
from formulabench.models.abilities import Deviance, Smooth, Smooths
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.fit import Fit
from formulabench.options import real_number
from formulabench.tables import Table

_LEAST_DF = 0.1  # below this, two fits are as good as the same, and rounding would decide the test


def _check(model_list: ModelList) -> None:
    for name, fit in model_list.fits.items():
        if not isinstance(fit, Smooths | Deviance):
            raise FormulaBenchError(
                f"anova() has no test between an additive model and {name}, which is fitted by {fit.kind}(). "
                "Use compare()."
            )
    for both, a, b in against_first(model_list):
        if a.family != b.family or not same_weights(a, b):
            raise FormulaBenchError(
                f"anova() needs one family, link and set of weights, but those of {both} differ. Use compare()."
            )


def _smooths(fit: Fit) -> Sequence[Smooth]:
    return fit.smooths if isinstance(fit, Smooths) else ()


def _covers(outer: Smooth, inner: Smooth) -> bool:
    """True if one smooth can take the shapes of another, although their bases differ."""
    splits = inner.by is None and outer.by_level is not None
    return (
        {*inner.inputs} <= {*outer.inputs} and (inner.by == outer.by or splits) and not (inner.levels or outer.levels)
    )


def _within(small: Fit, large: Fit) -> bool:
    covered = {inner.term for inner in _smooths(small) if any(_covers(outer, inner) for outer in _smooths(large))}
    return terms_within(small, large, [term for term in small.recipe.terms if term not in covered])


def _obstacle(small: Fit, large: Fit, df: float) -> str | None:
    """Why the step from one to the other has no test."""
    fewer, more = ({smooth.label for smooth in _smooths(fit) if smooth.vanishes} for fit in (small, large))
    if fewer != more:
        return (
            "they differ in a term that its penalty can remove, such as a random effect; see anova() of the one with it"
        )
    if df < _LEAST_DF:
        return "they have nearly the same degrees of freedom"
    return None if _within(small, large) else "the one with fewer degrees of freedom does not lie within the other"


def anova_of_smooths(model_list: ModelList, test: str | bool | None, dispersion: float | None) -> Table:
    """The terms of one model; or the deviances of several, of which some may be GLMs."""
    first, *others = (model_list := on_same_rows(model_list)).fits.values()
    if isinstance(first, Smooths) and not others:
        if dispersion is not None or test is not None:
            raise FormulaBenchError("The terms of one additive model have their own tests. Give no test or dispersion.")
        table = first.term_tests()
        table.notes += tuple(model_list.notes)
        return table
    _check(model_list)
    fits = [first, *others]
    left = np.array([fit.nobs - (fit.test_df if isinstance(fit, Smooths) else fit.rank) for fit in fits], float)
    deviances, largest = np.array([fit.deviance for fit in fits]), fits[left.argmin()].parameters
    df, drop = (np.append(np.nan, -np.diff(x)) for x in (left, deviances))
    scale, df_scale = largest.dispersion, left.min() if largest.df < np.inf else np.inf
    if dispersion is None:
        model_list = model_list.with_likelihood_notes()
    else:
        scale, df_scale = real_number("dispersion", dispersion, lambda x: x > 0, "a positive number"), np.inf
    default = "F" if df_scale < np.inf else "Chisq"
    test = one_of("test", default if test is None or test is True else test or "none", ["F", "Chisq", "LRT", "none"])
    labels = [f"Model {i + 1}" for i in range(len(fits))] if model_list.loose else list(model_list.fits)
    notes, tested = ["The tests are approximate, and their p-values tend to be a little too small."], df.copy()
    for i, pair in enumerate(itertools.pairwise(fits), 1):
        small, large = pair[:: 1 if df[i] >= 0 else -1]
        if obstacle := _obstacle(small, large, abs(df[i])):
            tested[i] = np.nan
            notes.append(f"{labels[i - 1]} and {labels[i]} have no test, since {obstacle}.")
    columns = {"Resid. Df": left, "Resid. Dev": deviances, "Df": df, "Deviance": drop}
    if test == "F":
        columns["F"], columns["Pr(>F)"] = f_test(drop, tested, scale, df_scale)
    elif test != "none":
        columns["Pr(>Chi)"] = chisq_test(drop, tested, scale)
    heading = [
        "Analysis of Deviance Table",
        "",
        *(f"{label}: {fit.formula}" for label, fit in zip(labels, fits, strict=True)),
    ]
    index = range(1, len(fits) + 1) if model_list.loose else labels
    return Table.of(
        columns, index, heading=heading, notes=[*notes * (test != "none"), *model_list.notes], layout="anova"
    )
