"""The model with each term dropped, or with each of some others added."""

from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from formulabench.design.formula import label
from formulabench.design.learning import Design
from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of, unknown
from formulabench.inference.accessors import extractAIC
from formulabench.inference.covariance import caveats
from formulabench.inference.nested import Gains, deviance_of, dispersion_of, gains, testable
from formulabench.inference.variables import read_scope
from formulabench.models.abilities import Deviance, LeastSquares, needing, refit_notes
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.fit import Fit
from formulabench.models.likelihood import step_criterion
from formulabench.options import checks_options, real_number
from formulabench.rlang.tree import Node
from formulabench.tables import Table


@checks_options
def drop1(model: Any, scope: Any = None, *, test: str | None = None, scale: float = 0, k: float = 2) -> Table:
    """The fit without each term that no interaction contains, or without each term in `scope`.

    `scope` is a formula or a list of terms. `test` is "F", "Chisq" (or "LRT"), or for a GLM "Rao". `scale` is a known
    dispersion, and `k` the penalty in the AIC.

    >>> fb.drop1(fb.lm("mpg ~ wt + factor(cyl)", fb.data("mtcars")))
    Single term deletions
    <BLANKLINE>
    Model:
    mpg ~ wt + factor(cyl)
                Df Sum of Sq    RSS    AIC
    <none>                   183.06 63.810
    wt           1   118.204 301.26 77.752
    factor(cyl)  2    95.263 278.32 73.217
    """
    fit = testable(model, "drop1()")
    test, terms, own = _read_test(test, fit), fit.recipe.terms, _by_variables(fit.design)
    if scope is None:
        chosen = [term for term in own.values() if not any(term.within(other) for other in terms)]
    else:
        written = _terms_of(fit, scope)
        for absent in (term for term in written if _key(term) not in own):
            raise unknown("term", label(absent), [term.label for term in own.values()])
        chosen = [own[_key(term)] for term in written]
    steps = [([t for t in terms if t is not term], term) for term in chosen]
    found = gains(fit, fit.design, steps, test == "Rao")
    return _table(fit, [term.label for term in chosen], found, -1, test, scale, k)


@checks_options
def add1(model: Any, scope: Any, *, test: str | None = None, scale: float = 0, k: float = 2) -> Table:
    """The fit with each term of `scope` whose margins it has. The options are those of `drop1`.

    In a formula, a dot stands for the present terms. Terms in a list are tried whatever their margins.

    >>> fb.add1(fb.lm("mpg ~ wt + hp", fb.data("mtcars")), "~ .^2 + qsec").index.tolist()
    ['<none>', 'qsec', 'wt:hp']
    """
    fit = testable(model, "add1()")
    test, formula, own = _read_test(test, fit), fit.design.plan.formula, _by_variables(fit.design)
    new = {_key(term): term for term in _terms_of(fit, scope) if _key(term) not in own}
    if not is_list_like(scope):
        new = {key: term for key, term in new.items() if not any(other < key for other in new)}
    if not new:
        raise FormulaBenchError('The scope has no term that the model lacks. Write it as in "~ . + x".')
    design = fit.widened(formula.with_terms([*formula.terms, *new.values()]))
    base = fit if design.nobs == fit.nobs else fit.refit(design.with_formula(formula))
    # Each term is coded as it would be if it alone were added.
    added = [_by_variables(design.with_formula(formula.with_terms([*formula.terms, new[key]])))[key] for key in new]
    terms = base.recipe.terms
    found = gains(base, design.with_terms([*terms, *added]), [(terms, term) for term in added], test == "Rao")
    table = _table(base, [label(term) for term in new.values()], found, 1, test, scale, k)
    if base is not fit:
        table.notes += (f"Refitted on the {base.nobs:,} of its {fit.nobs:,} rows that have every added variable.",)
    return table


def _terms_of(fit: Fit, scope: Any) -> list[tuple[Node, ...]]:
    formulas = [read_scope(fit, item) for item in (scope if is_list_like(scope) else [scope])]
    for call in {call for formula in formulas for call in formula.specials} - {*fit.design.plan.formula.specials}:
        raise FormulaBenchError(f"A scope holds fixed terms. To test {call}, fit a model with it, and use anova().")
    return [term for formula in formulas for term in formula.terms]


def _key(variables: tuple[Node, ...]) -> frozenset[str]:
    """a:b and b:a are one term."""
    return frozenset(variable.text for variable in variables)


def _by_variables(design: Design) -> dict[frozenset[str], Term]:
    return {frozenset(v.label for v in term.variables): term for term in design.recipe.terms if term.variables}


def _read_test(test: str | None, fit: Fit) -> str:
    family, linear = isinstance(fit, Deviance), isinstance(fit, LeastSquares)
    return one_of("test", test or "none", ["none", "Chisq", "LRT", *["F"] * family, *["Rao"] * (family and not linear)])


def _table(fit: Fit, labels: list[str], found: Gains, sign: int, test: str, scale: float, k: float) -> Table:
    """`sign` is 1 where the terms are added, and -1 where they are dropped."""

    def below_none(values: Array) -> Array:
        """Blank in the first row, "<none>"."""
        return np.append(np.nan, values)

    real_number("scale", scale, lambda x: x >= 0, "a dispersion, or 0 to estimate it")
    family = fit.family if isinstance(fit, Deviance) else None
    if scale:  # a likelihood ratio has no dispersion to divide by
        needing(Deviance, fit, "scale=")
    linear, df, drop = isinstance(fit, LeastSquares), below_none(found.df), below_none(found.drop)
    deviance = np.append(deviance_of(fit), found.deviance + found.drop * (sign < 0))
    rank, dispersion = fit.rank + sign * np.nan_to_num(df), scale or dispersion_of(fit)[0]
    with np.errstate(all="ignore"):
        scaled = step_criterion(deviance, 0, fit.nobs, 0, scale if family and family.normal else dispersion)
        aic = scaled + k * rank
        if linear:
            columns = {"Df": df, "Sum of Sq": drop, "RSS": deviance, "Cp" if scale else "AIC": aic}
        else:
            columns = {"Df": df} | ({"Deviance": deviance} if family else {})
            columns |= (
                {"AIC": aic - aic[0] + extractAIC(fit, k=k)[1]} if fit.likelihood and fit.likelihood.maximised else {}
            )
        if test == "F":
            left = fit.df_residual - df * (sign > 0)
            columns["F value"], columns["Pr(>F)"] = f_test(drop, df, below_none(found.deviance) / left, left)
        elif test != "none":
            statistic = below_none(found.score / dispersion if test == "Rao" else np.abs(scaled[1:] - scaled[0]))
            names = ("Rao score", "scaled Rao sc.") if test == "Rao" else ("LRT", "scaled dev.")
            columns |= {} if linear else {names[dispersion != 1]: statistic}
            columns["Pr(>Chi)"] = chisq_test(statistic, df)
    heading = [f"Single term {'additions' if sign > 0 else 'deletions'}", "", "Model:", fit.formula]
    heading += ["", f"scale:  {scale:g}", ""] if scale else []
    notes = [*refit_notes({"each model": fit}), *caveats(fit, scaled=bool(scale))]
    if test == "F" and family and not family.estimates_dispersion:
        notes.append(f"The F test estimates a dispersion, which the {family.name} family does not have.")
    return Table.of(columns, ["<none>", *labels], heading=heading, notes=notes, layout="anova")
