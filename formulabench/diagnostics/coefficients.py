"""Intervals, tests and variance inflation, one coefficient or term at a time."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.diagnostics.footing import classical, fits_exactly, standard_errors, without_aliases
from formulabench.diagnostics.profile import profile_limits
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, listing, one_of, unknown, warn
from formulabench.models.distributions import t_critical
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.model_list import as_fit
from formulabench.models.summaries import coefficient_table
from formulabench.tables import Table


def _reference_df(fit: Fit, df: float | None) -> float:
    """R's `confint` and `coeftest` take the normal distribution for every GLM, whatever its dispersion."""
    if df is not None:
        return df if df > 0 else np.inf
    return np.inf if isinstance(fit, GeneralizedFit) else fit.estimate.df


def indices_of(parm: Any, names: list[str]) -> Array:
    """The indices of the coefficients that `parm` names: one, several, or by default all."""
    if parm is None:
        return np.arange(len(names))
    wanted = list(parm) if pd.api.types.is_list_like(parm) else [parm]
    for name in wanted:
        if isinstance(name, float) and 0 < name < 1:
            raise FormulaBenchError(f"The second argument names coefficients. Write level={name}.")
        if name not in names:
            raise unknown("coefficient", name, names)
    return np.array([names.index(name) for name in wanted], np.intp)


def interval_table(limits: Array, names: Any, level: float, notes: Any = ()) -> Table:
    """Lower and upper limits, under R's headings."""
    headings = [f"{percent:.10g} %" for percent in (50 - 50 * level, 50 + 50 * level)]
    return Table.of(dict(zip(headings, limits.T, strict=True)), names, notes=notes)


@functools.singledispatch
def confint(
    model: Any,
    parm: Any = None,
    level: float = 0.95,
    *,
    method: str | None = None,
    vcov: Any = None,
    df: float | None = None,
) -> Table:
    """Confidence intervals for the coefficients, or for those that `parm` names.

    For a GLM the `method` is "profile" (of the likelihood) or "wald". With `vcov`, a matrix or a function such as
    `vcovHC`, they are Wald intervals from that covariance. `df` is as for `coeftest`.

    >>> fb.confint(fb.glm("am ~ wt", fb.data("mtcars"), "binomial")).round(2)
                2.5 % 97.5 %
    (Intercept)  5.21  23.63
    wt          -7.70  -1.83
    """
    fit = as_fit(model)
    method = one_of("method", str(method or ("profile" if vcov is None else "wald")).lower(), ["profile", "wald"])
    if method == "profile" and vcov is not None:
        raise FormulaBenchError('A profile interval comes from the likelihood, and has no use for vcov. Use "wald".')
    indices, critical = indices_of(parm, fit.design.recipe.names), t_critical(level, _reference_df(fit, df))
    names, errors = fit.coefficients.index[indices], standard_errors(fit, vcov)[indices]
    limits = fit.estimate.coefficients[indices, None] + critical * np.outer(errors, [-1, 1])
    notes = fit.caveats()
    free = (errors > 0) & (method == "profile")
    if isinstance(fit, GeneralizedFit) and free.any() and not (fit.family.estimates_dispersion and fits_exactly(fit)):
        limits[free] = profile_limits(fit, indices[free].tolist(), critical)
        if (endless := np.isinf(limits).any(axis=1)).any():
            notes.append(f"The data sets no bound, as happens under separation, on: {listing(names[endless])}.")
        if (lost := free & np.isnan(limits).any(axis=1)).any():
            notes.append(f"The profile could not be followed to a limit of: {listing(names[lost])}.")
    return interval_table(limits, names, level, notes)


def confint_default(model: Any, parm: Any = None, level: float = 0.95) -> Table:
    """Wald intervals from the normal distribution, whatever the model.

    >>> from formulabench.diagnostics import confint_default
    >>> confint_default(fb.lm("mpg ~ wt", fb.data("mtcars")), "wt").round(2)
       2.5 % 97.5 %
    wt -6.44  -4.25
    """
    return confint(as_fit(model), parm, level, method="wald", df=np.inf)


def coeftest(model: Any, vcov: Any = None, df: float | None = None) -> Table:
    """Tests of the coefficients with another covariance: a matrix, or a function of the fit such as `vcovHC`.

    They are t tests on `df` degrees of freedom, or z tests for a GLM and where `df` is 0 or infinite.

    >>> fb.coeftest(fb.lm("mpg ~ wt", fb.data("mtcars")), vcov=fb.vcovHC)
    t test of coefficients:
    <BLANKLINE>
                Estimate Std. Error t value  Pr(>|t|)
    (Intercept) 37.28513    2.42678 15.3640 9.253e-16 ***
    wt          -5.34447    0.73811 -7.2408 4.636e-08 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    fit = as_fit(model)
    df = _reference_df(fit, df)
    names, estimates, errors = fit.design.recipe.names, fit.estimate.coefficients, standard_errors(fit, vcov)
    heading = [f"{'z' if df == np.inf else 't'} test of coefficients:", ""]
    table = coefficient_table(names, estimates, errors, df, heading=heading, notes=fit.caveats(), digits=5)
    return table if vcov is None else table[~np.isnan(estimates)]


def vif(model: Any) -> Any:
    """How much its correlation with the others inflates each term's variance.

    A Series or, if a term has several columns, a table of Fox and Monette's generalized factors.

    >>> fb.vif(fb.lm("mpg ~ wt + hp + qsec", fb.data("mtcars"))).round(2).to_dict()
    {'wt': 2.53, 'hp': 4.92, 'qsec': 2.87}
    """
    fit = classical(model, "vif()")
    recipe, solution = fit.design.recipe, fit.solution
    without_aliases(fit, "vif()")
    if len(terms := recipe.terms[recipe.intercept :]) < 2:
        raise FormulaBenchError("vif() needs a model with at least two terms.")
    if not recipe.intercept:
        warn("The model has no intercept, so the variance inflation factors may mean little.")

    def log_volume(columns: Array) -> float:
        return 2 * np.log(np.abs(householder(columns).diagonal())).sum()

    # The volume of a term's columns, times that of its coefficients, is 1 if it is orthogonal to the other terms.
    centred, owns = solution.r_factor[recipe.intercept :], (recipe.assign == recipe.terms.index(term) for term in terms)
    factors = np.exp([log_volume(centred[:, own]) + log_volume(solution.cov_factor[own].T) for own in owns])
    labels, df = [term.label for term in terms], np.array([term.width for term in terms])
    if (df == 1).all():
        return pd.Series(factors, labels)
    return Table.of({"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}, labels)
