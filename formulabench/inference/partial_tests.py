"""Tests of each term after the others, whatever their order in the formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.collection.validity import refuse_penalised
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.covariance import caveats, denominator_df, refuse_aliased, with_vcov
from formulabench.inference.nested import Step, dispersion_of, gains, testable
from formulabench.inference.sandwich import read_white_adjust
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, LeastSquares, Multilevel, Stratified, refit_notes
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters, whitened
from formulabench.options import checks_options
from formulabench.tables import Table


@checks_options
def Anova(
    model: Any,
    type: int | str = 2,
    *,
    test_statistic: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
    white_adjust: bool | str = False,
) -> Table:
    """Type II tests each term after all those that do not contain it, and type III after all the others.

    `test_statistic` is "F" for a linear model, and "LR" (the default), "Wald" or "F" for a GLM. Any other fit with a
    covariance takes "Wald". That is the default for `glmer`; for `lmer` it is "F", on Satterthwaite's degrees of
    freedom. With `vcov` or `cluster`, as for `summary`, the tests are Wald's. `white_adjust=True` is short for
    `vcov=vcovHC`.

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
    if isinstance(as_fit(model), Stratified):
        raise FormulaBenchError("The terms of a fit with Error() are tested within their strata. Use anova().")
    refuse_penalised(as_fit(model), "Anova()")
    fit = as_fit(model) if test_statistic == "Wald" else testable(model, 'Anova() without test_statistic="Wald"')
    parameters = with_vcov(fit, read_white_adjust(fit, vcov, white_adjust), cluster)
    own = parameters is fit.parameters
    terms, linear = fit.design.recipe.terms, isinstance(fit, LeastSquares)
    type_3 = read_type(type, 2) == 3 or not any(term.variables for term in terms)
    tests = ["F"] if linear else ["LR", "Wald", *["F"] * isinstance(fit, Deviance)] if own else ["Wald", "F"]
    tests = tests[::-1] if tests[0] == "Wald" and parameters.df < np.inf else tests  # which few clusters need
    if multilevel := isinstance(fit, Multilevel) and own:
        tests = [*["F"] * bool(parameters.satterthwaite), "Wald", "LR"]
    test_statistic = "Wald" if test_statistic == "Chisq" else test_statistic
    test = one_of("test_statistic", test_statistic or tests[0], tests)
    if isinstance(fit, Multilevel) and multilevel and test == "F":
        return fit.term_tests(2 + type_3)
    if type_3:
        refuse_aliased(fit, "A type III test")
    chosen = [term for term in terms if term.variables or (type_3 and (linear or test == "Wald"))]
    steps = [([t for t in terms if t is not term and (type_3 or not term.within(t))], term) for term in chosen]
    by_wald = test == "Wald" or not own
    columns = _wald(fit, steps, test, parameters) if by_wald else _by_submodels(fit, steps, test)
    if type_3 and test == "F" and not linear:
        columns = {name.replace("F value", "F values"): values for name, values in columns.items()}  # R's heading
    title = "Anova" if linear and not by_wald else "Analysis of Deviance"
    heading = [f"{title} Table (Type {'III' if type_3 else 'II'} tests)", "", f"Response: {fit.recipe.response.label}"]
    heading += ["Error estimate based on Pearson residuals", ""] * (test == "F" and not linear)
    labels = [term.label for term in chosen] + ["Residuals"] * (test == "F")
    notes = [*(_coding_advice(fit) if type_3 else ()), *caveats(fit, parameters, scaled=test == "F")]
    notes += [] if by_wald else refit_notes({"the model": fit})
    return Table.of(columns, labels, heading=heading, notes=notes, layout="anova")


def read_type(type: Any, least: int) -> int:
    for number in range(least, 4):
        if str(type).removesuffix(".0") in (str(number), "I" * number):
            return number
    advice = " For type I, the terms in order, use anova()." * (least > 1)
    raise FormulaBenchError(f"type must be {'1, ' * (least == 1)}2 or 3, not {type!r}.{advice}")


def _coding_advice(fit: Fit) -> list[str]:
    """A type III test of a main effect depends on the contrasts of the factors that it is crossed with."""
    crossed = (variable for term in fit.recipe.terms if len(term.variables) > 1 for variable in term.variables)
    uneven = {v.label: None for v in crossed if v.contrast is not None and not np.allclose(v.contrast.sum(axis=0), 0)}
    note = f"The lower-order terms are tested at the reference level of {listing(uneven)}."
    return [f'{note} For tests of averages, use "contr.sum".'] if uneven else []


def _f_columns(drop: Array, df: Array, scale: float, left: float) -> list[Array]:
    """Degrees of freedom, F and its p-value, each with a last entry for the residuals."""
    df = np.append(df, left)
    return [df, *f_test(np.append(drop, np.nan), df, scale, left)]


def _by_submodels(fit: Fit, steps: Sequence[Step], test: str) -> dict[str, Array]:
    found = gains(fit, fit.design, steps)
    drop = np.where(found.df > 0, found.drop, np.nan)
    with np.errstate(all="ignore"):
        if test == "LR":
            chisq = drop / dispersion_of(fit)[0]
            return {"LR Chisq": chisq, "Df": found.df, "Pr(>Chisq)": chisq_test(chisq, found.df)}
        pearson = not isinstance(fit, LeastSquares)
        error = sum(fit.reduce(lambda rows: (rows.residuals("pearson") ** 2).sum())) if pearson else fit.deviance
        df, f, p = _f_columns(drop, found.df, np.divide(error, fit.df_residual), fit.df_residual)
    return {"Sum Sq": np.append(drop, error), "Df": df, "F value": f, "Pr(>F)": p}


def _wald(fit: Fit, steps: Sequence[Step], test: str, parameters: Parameters) -> dict[str, Array]:
    refuse_aliased(fit, "A Wald test of each term")
    unit, owners, z = np.eye(len(parameters)), parameters.terms, []
    if not any(owners):
        raise FormulaBenchError(
            f"The coefficients of {fit.call} belong to no term. Use summary() or linearHypothesis()."
        )
    for others, term in steps:  # the terms that are left out go first, so that this one is tested given that they are 0
        order = [*(t for t in fit.recipe.terms if t not in others and t is not term), term]
        own = [i for t in order for i, owner in enumerate(owners) if owner is t]
        z.append(whitened(parameters.estimates[own], parameters.factor_of(unit[own]))[len(own) - owners.count(term) :])
    chisq, df = np.array([each @ each for each in z]), np.array(list(map(len, z)))
    if test == "F":
        return dict(zip(["Df", "F", "Pr(>F)"], _f_columns(chisq, df, 1, denominator_df(fit, parameters)), strict=True))
    return {"Df": df, "Chisq": chisq, "Pr(>Chisq)": chisq_test(chisq, df)}
