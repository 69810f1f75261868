"""The measures of fit under a table of models. They are the scorecard's, but each on its model's own rows and scale."""

import functools
from dataclasses import replace

import numpy as np

from formulabench.comparison.comparison import Comparison
from formulabench.comparison.statistics import STATISTICS, find_statistics
from formulabench.comparison.validity import for_likelihoods
from formulabench.errors import FormulaBenchError
from formulabench.models.model_list import ModelList
from formulabench.models.scales import Scale

_DEFAULT = ["n", "R2", "deviance", "AIC", "BIC"]
_RELATIVE = ("delta_AIC", "delta_AICc", "delta_BIC", "weight", "QAIC")  # these depend on the other models
_LIKELIHOODS = {"AIC", "AICc", "BIC", "neg2LogL"}


def _alone(model_list: ModelList, name: str, wanted: list[str], default: bool) -> list[float]:
    fit = model_list.fits[name]
    comparison = Comparison(replace(model_list, fits={name: fit}))
    measures = comparison.measures[name]
    comparison.column("box_cox")  # kept, for the scale is about to be forgotten
    measures.scale = Scale(fit.design.recipe.response.expr)  # as in R, the R² of log(y) is that of log(y)
    skipped = list(_RELATIVE)
    if default:  # which has R² or the deviance, not both
        skipped.append("deviance" if measures.least_squares else "R2")
    return [np.nan if each in skipped else comparison.column(each)[0] for each in wanted]


def foot_of(model_list: ModelList, foot: list[str] | None) -> tuple[dict[str, list[float]], list[str]]:
    """The rows by their labels, and what must be said of them."""
    if foot == []:
        return {}, []
    wanted = [statistic.name for statistic in find_statistics(foot or _DEFAULT)]
    jobs = [functools.partial(_alone, model_list, name, wanted, foot is None) for name in model_list.fits]
    columns = next(iter(model_list.fits.values())).design.source.together(jobs)
    rows = {name: list(values) for name, values in zip(wanted, zip(*columns, strict=True), strict=True)}
    as_they_are = replace(model_list, owner=None)  # with no owner to refit them, models on different rows are refused
    if relative := rows.keys() & _RELATIVE:
        comparison = Comparison(as_they_are)
        rows |= {name: list(comparison.column(name)) for name in relative}
    rows = {name: values for name, values in rows.items() if foot is not None or not np.isnan(values).all()}
    notes = []
    if criteria := [STATISTICS[name].label for name in rows if name in _LIKELIHOODS]:
        try:
            for_likelihoods(as_they_are)
        except FormulaBenchError:
            which = " and ".join(criteria)
            notes = [f"{which} cannot rank models that differ in response, rows or kind of likelihood."]
    return {"N" if name == "n" else STATISTICS[name].label: values for name, values in rows.items()}, notes
