"""The measures of fit under a table of models. They are the scorecard's, but each on its model's own rows and scale."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList, models_named
from formulabench.collection.validity import for_likelihoods
from formulabench.comparison.comparison import Comparison
from formulabench.comparison.measures import Measures
from formulabench.comparison.statistics import STATISTICS, find_statistics
from formulabench.errors import FormulaBenchError
from formulabench.inference.covariance import denominator_df
from formulabench.models.abilities import Deviance, refit_notes
from formulabench.models.distributions import f_tail
from formulabench.models.parameters import Parameters
from formulabench.models.scales import Scale

_DEFAULT = ["n", "R2", "marginal_R2", "conditional_R2", "ICC", "deviance", "AIC", "BIC"]
_RELATIVE = ("delta_AIC", "delta_AICc", "delta_BIC", "weight", "QAIC")  # these depend on the other models
_LIKELIHOODS = {"AIC", "AICc", "BIC", "neg2LogL"}


def _alone(model_list: ModelList, name: str, errors: Parameters, wanted: list[str], default: bool) -> list[float]:
    fit = model_list.fits[name]
    if not fit.has_rows or fit.response == "multivariate":
        return [fit.nobs if each == "n" else np.nan for each in wanted]
    comparison = Comparison(model_list.only([name]))
    # As in R, the R² of log(y) is that of log(y).
    measures = comparison.measures[name] = Measures(name, fit, scale=Scale(fit.recipe.response.expr))
    skipped = list(_RELATIVE)
    if default:  # which has R² or the deviance, not both
        skipped += ["deviance"] if measures.least_squares else ["R2"]
    found = {each: np.nan if each in skipped else STATISTICS[each].column(comparison)[0] for each in wanted}
    if errors.method and isinstance(fit, Deviance) and measures.least_squares:
        f, df = fit.with_parameters(errors).overall_f()
        found |= {"F": f, "p_value": f_tail(f, df, denominator_df(fit, errors))}
    return [found[each] for each in wanted]


def _cell(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    return np.nan if value is None or value is pd.NA else float(value) if isinstance(value, Real) else str(value)


def added_rows(models: Collection[str], given: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    """The user's rows. Each is a list, a dict by model or glob, or one value for all."""
    if not isinstance(given := {} if given is None else given, Mapping):
        raise FormulaBenchError('add_rows takes a dict of labels and cells, such as {"State effects": ["No", "Yes"]}.')
    rows = {}
    for label, cells in given.items():
        if isinstance(cells, Mapping):
            own = {name: cell for names, cell in cells.items() for name in models_named(models, names)}
            cells = map(own.get, models)
        cells = list(cells) if pd.api.types.is_list_like(cells) else [cells] * len(models)
        if len(cells) != len(models):
            raise FormulaBenchError(
                f"The row {label!r} has {len(cells)} cells for {len(models)} models. Give one each, or a dict by model."
            )
        rows[str(label)] = list(map(_cell, cells))
    return rows


def foot_of(
    model_list: ModelList, errors: Mapping[str, Parameters], foot: list[str] | None
) -> tuple[dict[str, list[float]], list[str]]:
    """The rows by their labels, and what must be said of them."""
    if foot == []:
        return {}, []
    wanted = [statistic.name for statistic in find_statistics(foot or _DEFAULT)]
    jobs = [functools.partial(_alone, model_list, name, errors[name], wanted, foot is None) for name in model_list.fits]
    columns = model_list.together(jobs)
    rows = {name: list(values) for name, values in zip(wanted, zip(*columns, strict=True), strict=True)}
    as_they_are = replace(model_list, owner=None)  # with no owner to refit them, models on different rows are refused
    if relative := rows.keys() & _RELATIVE:
        comparison = Comparison(as_they_are)
        rows |= {name: list(STATISTICS[name].column(comparison)) for name in relative}
    rows = {name: values for name, values in rows.items() if foot is not None or not np.isnan(values).all()}
    notes = []
    own = [fit.foot() if foot is None else {} for fit in model_list.fits.values()]
    above = {label: [each.get(label, np.nan) for each in own] for each in own for label in each}
    if criteria := [STATISTICS[name].label for name in rows if name in _LIKELIHOODS and not np.isnan(rows[name]).all()]:
        scored = [name for name, fit in model_list.fits.items() if fit.has_rows and fit.likelihood]
        notes += refit_notes(model_list.fits)
        try:
            for_likelihoods(as_they_are.only(scored))
        except FormulaBenchError:
            which = " and ".join(criteria)
            notes += [f"{which} cannot rank models that differ in response, rows or kind of likelihood."]
    return above | {"N" if name == "n" else STATISTICS[name].label: values for name, values in rows.items()}, notes
