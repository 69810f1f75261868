"""Tests of each term after the others, whatever their order in the formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.diagnostics.footing import Classical, classical, without_aliases
from formulabench.diagnostics.robust import adjusted
from formulabench.diagnostics.submodels import Step, gains
from formulabench.diagnostics.wald import covariance_root, whitened
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.models.distributions import chisq_tail, f_tail
from formulabench.tables import Table


def Anova(
    model: Any,
    type: int | str = 2,
    *,
    test_statistic: str | None = None,
    vcov: Any = None,
    white_adjust: bool | str = False,
) -> Table:
    """Type II tests each term after all those that do not contain it, and type III after all the others.

    `test_statistic` is "F" for a linear model, and "LR" (the default), "Wald" or "F" for a GLM. With `vcov`, as for
    `coeftest`, the tests are Wald's. `white_adjust=True` is short for `vcov=vcovHC`.

    >>> fb.Anova(fb.lm("mpg ~ wt + hp", fb.data("mtcars")))
    Anova Table (Type II tests)
    <BLANKLINE>
    Response: mpg
               Sum Sq Df F value   Pr(>F)
    wt        252.627  1  37.561 1.12e-06 ***
    hp         83.274  1  12.381 0.001451 **
    Residuals 195.048 29
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    fit = classical(model, "Anova()")
    vcov = adjusted(fit, vcov, white_adjust)
    terms, linear = fit.design.recipe.terms, fit.kind == "lm"
    if str(type) not in ("2", "3", "II", "III"):
        raise FormulaBenchError(f"type must be 2 or 3, not {type!r}. For type I, the terms in order, use anova().")
    third = str(type) in ("3", "III") or not any(term.variables for term in terms)
    tests = ["F"] if linear else ["LR", "Wald", "F"] if vcov is None else ["Wald"]
    test = one_of("test_statistic", test_statistic or tests[0], tests)
    if third:
        without_aliases(fit, "A type III test")
    tested = [term for term in terms if term.variables or (third and (linear or test == "Wald"))]
    steps = [([t for t in terms if t is not term and (third or not term.within(t))], term) for term in tested]
    by_wald = test == "Wald" or vcov is not None
    columns = _wald(fit, steps, test, vcov) if by_wald else _refitted(fit, steps, test)
    if third and test == "F" and not linear:
        columns = {name.replace("F value", "F values"): values for name, values in columns.items()}  # R's heading
    title = "Anova" if linear and not by_wald else "Analysis of Deviance"
    heading = [
        f"{title} Table (Type {'III' if third else 'II'} tests)",
        "",
        f"Response: {fit.design.recipe.response.label}",
    ]
    heading += ["Error estimate based on Pearson residuals", ""] * (test == "F" and not linear)
    labels = [term.label for term in tested] + ["Residuals"] * (test == "F")
    return Table.of(columns, labels, heading=heading, notes=[*_advice(fit, third), *fit.caveats()], layout="anova")


def _advice(fit: Classical, third: bool) -> list[str]:
    crossed = (variable for term in fit.design.recipe.terms if len(term.variables) > 1 for variable in term.variables)
    uneven = {v.label: None for v in crossed if v.contrast is not None and not np.allclose(v.contrast.sum(axis=0), 0)}
    note = f"The lower-order terms are tested at the reference level of {listing(uneven)}."
    return [f'{note} For tests of averages, use "contr.sum".'] if third and uneven else []


def _f_test(fit: Classical, chisq: Array, df: Array) -> list[Array]:
    """Degrees of freedom, F and its p-value, each with a last place for the residuals."""
    f = np.append(chisq / np.where(df > 0, df, np.nan), np.nan)
    return [df := np.append(df, fit.df_residual), f, f_tail(f, df, fit.df_residual)]


def _refitted(fit: Classical, steps: Sequence[Step], test: str) -> dict[str, Array]:
    found = gains(fit, fit.design, steps)
    drop = np.where(found.df > 0, found.drop, np.nan)
    with np.errstate(all="ignore"):
        if test == "LR":
            chisq = drop / fit.estimate.dispersion
            return {"LR Chisq": chisq, "Df": found.df, "Pr(>Chisq)": chisq_tail(chisq, found.df)}
        error = (
            fit.deviance if fit.kind == "lm" else sum(fit.reduce(lambda rows: (rows.residuals("pearson") ** 2).sum()))
        )
        df, f, p = _f_test(fit, drop * fit.df_residual / error, found.df)
    return {"Sum Sq": np.append(drop, error), "Df": df, "F value": f, "Pr(>F)": p}


def _wald(fit: Classical, steps: Sequence[Step], test: str, vcov: Any) -> dict[str, Array]:
    without_aliases(fit, "A Wald test of each term")
    recipe, root, squares = fit.design.recipe, covariance_root(fit, vcov), []
    for others, term in steps:  # the terms that are left out go first, so that this one is tested given that they are 0
        order = [*(t for t in recipe.terms if t not in others and t is not term), term]
        own = np.concatenate([np.flatnonzero(recipe.assign == recipe.terms.index(t)) for t in order])
        squares.append((whitened(fit.estimate.coefficients[own], root[own])[-term.width :] ** 2).sum())
    chisq, df = np.array(squares), np.array([term.width for _, term in steps])
    if test == "F":
        return dict(zip(["Df", "F", "Pr(>F)"], _f_test(fit, chisq, df), strict=True))
    return {"Df": df, "Chisq": chisq, "Pr(>Chisq)": chisq_tail(chisq, df)}
