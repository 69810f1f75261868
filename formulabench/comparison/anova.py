"""Analysis of variance and of deviance: term by term for one model, or step by step between several."""

import functools
import itertools
from typing import Any

import numpy as np

from formulabench.comparison.nesting import nested
from formulabench.comparison.significance import read_test, significance
from formulabench.comparison.validity import for_deviances
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, checks_options
from formulabench.models.distributions import chisq_tail, f_tail
from formulabench.models.fit import Fit
from formulabench.models.linear import LinearFit
from formulabench.models.model_list import ModelList, as_model_list
from formulabench.models.pairs import rao_score
from formulabench.tables import Table


@checks_options
def anova(*models: Any, test: str | bool | None = None, dispersion: float | None = None) -> Table:
    """For one model, its terms added in order. For several, each against the one before.

    `test` is "F", "Chisq" (or "LRT"), "Rao", "Cp", or False for none. The default is F where the dispersion is
    estimated, and chi-squared elsewhere. For GLMs, `dispersion` is taken as known, in place of the largest model's.

    >>> cars = fb.data("mtcars")
    >>> fb.anova(fb.lm("mpg ~ wt", cars), fb.lm("mpg ~ wt + hp", cars))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: mpg ~ wt
    Model 2: mpg ~ wt + hp
      Res.Df    RSS Df Sum of Sq      F   Pr(>F)
    1     30 278.32
    2     29 195.05  1    83.274 12.381 0.001451 **
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    model_list = for_deviances(as_model_list(*models), "anova()")
    first, *others = model_list.fits.values()
    if dispersion is not None and not (first.kind == "glm" and dispersion > 0):
        raise FormulaBenchError("dispersion= takes a positive number, and applies to a GLM.")
    chosen = read_test("Chisq" if dispersion and test is None else test, first)
    if others:
        return _between(model_list, chosen, dispersion)
    return (
        _linear_terms(first, model_list)
        if isinstance(first, LinearFit)
        else _terms(first, model_list, chosen, dispersion)
    )


def drops(values: Any) -> Array:
    """Each value less the next, with a gap in the first place."""
    return np.append(np.nan, -np.diff(np.asarray(values, float)))


def misfits(fits: list[Fit]) -> Array:
    """The deviances or, since those of different thetas are on different scales, -2 log L."""
    return np.array([-2 * fit.log_likelihood if fit.kind == "glm_nb" else fit.deviance for fit in fits])


def _linear_terms(fit: LinearFit, model_list: ModelList) -> Table:
    recipe, solution = fit.design.recipe, fit.solution
    owners, size = recipe.assign[solution.kept], len(recipe.terms)
    counts, squares = np.bincount(owners, minlength=size), np.bincount(owners, solution.effects**2, size)
    shown = [at for at, term in enumerate(recipe.terms) if term.variables and counts[at]]
    df, total = np.append(counts[shown], fit.df_residual), np.append(squares[shown], fit.deviance)
    with np.errstate(all="ignore"):
        f = np.append((total / df)[:-1] / fit.estimate.dispersion, np.nan)
        columns = {
            "Df": df,
            "Sum Sq": total,
            "Mean Sq": total / df,
            "F value": f,
            "Pr(>F)": f_tail(f, df, fit.df_residual),
        }
    heading = ["Analysis of Variance Table", "", f"Response: {recipe.response.label}"]
    labels = [*(recipe.terms[at].label for at in shown), "Residuals"]
    return Table.of(columns, labels, heading=heading, notes=model_list.notes, layout="anova")


def _terms(fit: Fit, model_list: ModelList, test: str, dispersion: float | None) -> Table:
    recipe = fit.design.recipe
    counts = range(recipe.intercept, len(recipe.terms))
    jobs = [functools.partial(fit.with_terms, recipe.terms[:count]) for count in counts]
    fits = [*fit.design.source.together(jobs), fit]
    left, deviances = np.array([f.df_residual for f in fits]), np.array([f.deviance for f in fits])
    df, drop = drops(left), np.maximum(drops(deviances), 0)
    columns = {"Df": df, "Deviance": drop, "Resid. Df": left, "Resid. Dev": deviances}
    columns |= significance(test, df, _scores(fits) if test == "Rao" else drop, deviances, left, fit, dispersion)
    heading = [
        *("Analysis of Deviance Table", "", f"Model: {fit.family.title}, link: {fit.family.link.name}", ""),
        *(f"Response: {recipe.response.label}", "", "Terms added sequentially (first to last)", ""),
    ]
    held = ["Theta is held at the full model's estimate."] if fit.kind == "glm_nb" else []
    labels = ["NULL", *(term.label for term in recipe.terms if term.variables)]
    return Table.of(columns, labels, heading=heading, notes=[*held, *model_list.notes], layout="anova")


def _scores(fits: list[Fit]) -> Array:
    scores = [rao_score(a, b) if a.rank < b.rank else -rao_score(b, a) for a, b in itertools.pairwise(fits)]
    return np.array([np.nan, *scores])


def _between(model_list: ModelList, test: str, dispersion: float | None) -> Table:
    fits = list(model_list.fits.values())
    left, deviances = np.array([fit.df_residual for fit in fits]), misfits(fits)
    df, drop = drops(left), drops(deviances)
    if fits[0].kind == "glm_nb":
        title, thetas = "Likelihood ratio tests of Negative Binomial Models", [vars(fit)["theta"] for fit in fits]
        columns = {"theta": np.array(thetas), "Resid. df": left, "2 x log-lik.": -deviances, "df": df, "LR stat.": drop}
        columns["Pr(Chi)"] = chisq_tail(drop * np.sign(df), np.abs(df))
    else:
        linear = all(isinstance(fit, LinearFit) for fit in fits)
        title = f"Analysis of {'Variance' if linear else 'Deviance'} Table"
        names = ["Res.Df", "RSS", "Df", "Sum of Sq"] if linear else ["Resid. Df", "Resid. Dev", "Df", "Deviance"]
        columns = dict(zip(names, [left, deviances, df, drop], strict=True))
        gains = _scores(fits) if test == "Rao" else drop
        columns |= significance(test, df, gains, deviances, left, fits[left.argmin()], dispersion)
    labels = [f"Model {position + 1}" for position in range(len(fits))] if model_list.loose else list(model_list.fits)
    heading = [title, "", *(f"{label}: {fit.formula}" for label, fit in zip(labels, fits, strict=True))]
    steps = zip(itertools.pairwise(labels), itertools.pairwise(fits), strict=True)
    apart = "; ".join(f"{a} and {b}" for (a, b), pair in steps if not nested(*pair))
    notes = [f"Not nested, so the test between them is not valid: {apart}."] if apart else []
    index = range(1, len(fits) + 1) if model_list.loose else labels
    return Table.of(columns, index, heading=heading, notes=[*notes, *model_list.notes], layout="anova")
