"""Likelihood ratio tests of a mixed model's random terms, as lmerTest's `ranova` makes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from formulabench.design.formula import Formula
from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import logLik, update
from formulabench.inference.multilevel import boundary_notes
from formulabench.kinds import as_fit
from formulabench.kinds.linear import lm
from formulabench.kinds.mixed.terms import Written, written_terms
from formulabench.models.abilities import Multilevel, needing, refusal
from formulabench.models.distributions import chisq_test
from formulabench.models.fit import Fit
from formulabench.models.spec import PLAN_OPTIONS
from formulabench.tables import Table


def _reductions(term: Written, reduce_terms: bool) -> Iterator[tuple[str, list[Written]]]:
    """Each row's name, and what is left of the term."""
    effects: Formula = term.effects
    if not (reduce_terms and effects.terms):
        yield term.text, []
        return
    for name, dropped in zip(effects.labels, effects.terms, strict=True):
        if not any(set(dropped) < set(other) for other in effects.terms):
            left = effects.with_terms(each for each in effects.terms if each is not dropped)
            yield f"{name} in {term.text}", [term._replace(effects=left)] * bool(left.terms or left.intercept)


def _refit(fit: Multilevel, formula: str, has_groups: bool) -> Fit:
    """On the same rows."""
    shared = {name: x for name, x in fit.spec.arguments.items() if name in PLAN_OPTIONS}
    smaller = update(fit, formula) if has_groups else lm(formula, fit.design.source, **shared)
    if smaller.nobs != fit.nobs:
        raise FormulaBenchError(f"{formula} has rows that the model lacks. Fit the model to na.omit() of its data.")
    return smaller


def _likelihood(fit: Fit, restricted: bool) -> tuple[float, float]:
    """The count of parameters and the value. That of a linear model is restricted here, if the others are."""
    own = logLik(fit)
    if isinstance(fit, Multilevel) or not restricted:
        return own.df, own
    n, df, factor = fit.nobs, fit.df_residual, fit.parameters.unscaled_factor[~fit.parameters.aliased]
    rescaled = own + (n * np.log(fit.deviance / n) - df * np.log(fit.deviance / df)) / 2
    return own.df, rescaled + (n - df) * (1 + np.log(2 * np.pi)) / 2 + np.linalg.slogdet(factor)[1]


def ranova(model: Any, reduce_terms: bool = True) -> Table:
    """Each random slope is taken out in turn, and so is each term that has none."""
    fit = needing(Multilevel, as_fit(model), "ranova()")
    if not fit.family.linear:
        raise refusal(fit, "ranova()", "normal errors, as lmer() has. Compare two fits with anova()")
    formula = fit.design.plan.formula
    terms, parts = written_terms(formula.specials), [*formula.labels, *(f"offset({x})" for x in formula.offsets)]
    fixed = f"{formula.response} ~ {' + '.join([str(int(formula.intercept)), *parts])}"
    fits: dict[str, Fit] = {"<none>": fit}
    for at, term in enumerate(terms):
        for name, left in _reductions(term, reduce_terms):
            kept = [each.text for each in (*terms[:at], *left, *terms[at + 1 :])]
            fits[name] = _refit(fit, " + ".join([fixed, *kept]), bool(kept))
    npar, logs = np.transpose([_likelihood(each, fit.REML) for each in fits.values()])
    ratio, df = (np.append(np.nan, x[0] - x[1:]) for x in (2 * logs, npar))
    columns = {"npar": npar, "logLik": logs, "AIC": 2 * (npar - logs), "LRT": ratio, "Df": df}
    heading = ["ANOVA-like table for random-effects: Single term deletions", "", "Model:", fit.formula]
    columns["Pr(>Chisq)"] = chisq_test(np.maximum(ratio, 0), df)
    return Table.of(columns, list(fits), heading=heading, notes=boundary_notes(fits.values()), layout="anova")
