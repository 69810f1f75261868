"""Intervals and tests, one coefficient at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.covariance import caveats, with_vcov
from formulabench.kinds import as_fit
from formulabench.models.abilities import Intervals, Multilevel
from formulabench.models.distributions import check_level
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters
from formulabench.options import check_options, checks_options, listed, options_of
from formulabench.tables import Table


def _on_df(fit: Fit, parameters: Parameters, df: float | None) -> Parameters:
    """R's `confint` and `coeftest` take the normal distribution for every GLM, whatever its dispersion."""
    if not len(parameters) and fit.recipe.names:
        raise FormulaBenchError(f"A fit by {fit.kind}() has no coefficients. Use predict() or plot_fits().")
    if df is None:
        return replace(parameters, df=parameters.large_sample_df)
    return replace(parameters, df=df if df > 0 else np.inf, satterthwaite=None)


def _require_errors(fit: Fit, parameters: Parameters, purpose: str) -> None:
    if len(parameters) and parameters.cov_factor is None and parameters.given_errors is None and fit.about_errors:
        raise FormulaBenchError(f"{purpose} needs standard errors. {fit.about_errors} Use cross_validate().")


def _indices(parm: Any, fit: Fit) -> Array:
    """Of the coefficients that `parm` names: one, several, or by default all."""
    if parm is None:
        return fit.reported
    wanted = list(parm) if pd.api.types.is_list_like(parm) else [parm]
    for name in wanted:
        if isinstance(name, float) and 0 < name < 1:
            raise FormulaBenchError(f"The second argument names coefficients. Write level={name}.")
    return np.array([fit.parameters.index(name) for name in wanted], np.intp)


def _read_method(fit: Fit, method: str | None, parameters: Parameters) -> str:
    chosen = one_of("method", str(method or ("wald" if parameters.method else "profile")).lower(), ["profile", "wald"])
    if chosen == "profile" and parameters.method != fit.parameters.method:
        raise FormulaBenchError('A profile interval comes from the likelihood, and has no use for vcov. Use "wald".')
    return chosen


def interval_method(fit: Fit, method: str | None, parameters: Parameters) -> str:
    """In words: the fit's own method, or "Wald"."""
    chosen = _read_method(fit, method, parameters)
    if isinstance(fit, Multilevel) and method and chosen == "profile":  # which is too slow to be the default
        return "profile likelihood"
    return fit.interval_method if chosen == "profile" and isinstance(fit, Intervals) else "Wald"


def limits_of(
    fit: Fit, indices: Array, level: float, method: str | None, parameters: Parameters, df: float | None = None
) -> Array:
    """The lower and upper limits of some of the `parameters`, which are the fit's with any other errors."""
    parameters = _on_df(fit, parameters, df)
    own = interval_method(fit, method, parameters) != "Wald"
    if own and isinstance(fit, Multilevel):
        return fit.profile([parameters.names[at] for at in indices], level)[0].to_numpy()
    if own and isinstance(fit, Intervals):
        return fit.limits(indices, level, parameters.df)
    return parameters.limits(level)[indices]


def confint(
    model: Any,
    parm: Any = None,
    level: float = 0.95,
    *,
    method: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
    df: float | None = None,
    **options: Any,
) -> Table:
    """Confidence intervals for the coefficients, or for those that `parm` names.

    For a GLM or a mixed model the `method` is "profile" (of the likelihood) or "wald". With `vcov` or `cluster`, as for
    `summary`, they are Wald intervals from that covariance. `df` is as for `coeftest`.

    >>> fb.confint(fb.glm("am ~ wt", fb.data("mtcars"), "binomial")).round(2)
                2.5 % 97.5 %
    (Intercept)  5.21  23.63
    wt          -7.70  -1.83
    """
    check_options(options, [*options_of(confint), *options_of(type(fit := as_fit(model)).at)])
    parameters = with_vcov(fit := fit.at(**options), vcov, cluster)
    _require_errors(fit, parameters, "confint()")
    check_level(level)
    headings = [fit.limit_heading.format(percent) for percent in (50 - 50 * level, 50 + 50 * level)]
    if isinstance(fit, Multilevel) and df is None and _read_method(fit, method, parameters) == "profile":
        table, notes = fit.profile(None if parm is None else listed(parm), level)
        return Table.of(table.set_axis(headings, axis=1), notes=[*notes, *caveats(fit)])
    own, indices = interval_method(fit, method, parameters) != "Wald", _indices(parm, fit)
    limits, names = limits_of(fit, indices, level, method, parameters, df), pd.Index(fit.parameters.names)[indices]
    notes = caveats(fit, parameters)
    if (unbounded := np.isinf(limits).any(axis=1)).any():
        notes.append(f"The data sets no bound, as happens under separation, on: {listing(names[unbounded])}.")
    if own and (lost := (fit.parameters.errors[indices] > 0) & np.isnan(limits).any(axis=1)).any():
        notes.append(f"The profile could not be followed to a limit of: {listing(names[lost])}.")
    if not fit.has_rows and "profile" in getattr(fit, "interval_method", ""):
        notes.append("These are Wald intervals, since a loaded fit has no rows to profile.")
    return Table.of(dict(zip(headings, limits.T, strict=True)), names, notes=notes)


@checks_options
def confint_default(model: Any, parm: Any = None, level: float = 0.95) -> Table:
    """Wald intervals from the normal distribution, whatever the model.

    >>> fb.confint_default(fb.lm("mpg ~ wt", fb.data("mtcars")), "wt").round(2)
       2.5 % 97.5 %
    wt -6.44  -4.25
    """
    return confint(model, parm, level, method="wald", df=np.inf)


@checks_options
def coeftest(model: Any, vcov: Any = None, df: float | None = None, *, cluster: Any = None) -> Table:
    """Tests of the coefficients with another covariance, as `summary` takes it.

    They are t tests on `df` degrees of freedom, or z tests for a GLM and where `df` is 0 or infinite. As in
    lmtest, `df` is by default the residual one, even for clusters.

    >>> fb.coeftest(fb.lm("mpg ~ wt", fb.data("mtcars")), vcov=fb.vcovHC)
    t test of coefficients:
    <BLANKLINE>
                Estimate Std. Error t value  Pr(>|t|)
    (Intercept) 37.28513    2.42678 15.3640 9.253e-16 ***
    wt          -5.34447    0.73811 -7.2408 4.636e-08 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    given, own = with_vcov(fit := as_fit(model), vcov, cluster), fit.parameters.large_sample_df
    _require_errors(fit, given, "coeftest()")
    clustered = given.df != own and given is not fit.parameters
    parameters, notes = _on_df(fit, given, own if clustered and df is None else df), caveats(fit, given)
    if not clustered and given.indefinite is None:  # lmtest's printout is then whole
        notes = [note for note in notes if note not in given.caveats()]
    if clustered and df is None:
        notes.append(f"With few clusters, these p-values are too small. Give df={given.df}, or use summary().")
    heading = [f"{'z' if parameters.df == np.inf else 't'} test of coefficients:", ""]
    table = parameters.table(heading=heading, notes=notes, digits=5)
    return table if given is fit.parameters else table[~parameters.aliased]
