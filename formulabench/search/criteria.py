"""What a search ranks its models by: `extractAIC`, or any statistic of the scorecard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.comparison import Comparison
from formulabench.comparison.criteria import PENALTIES
from formulabench.comparison.measures import Measures
from formulabench.comparison.statistics import Statistic, find_statistic
from formulabench.design.as_source import as_source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.accessors import extractAIC
from formulabench.models.fit import Fit
from formulabench.models.model_list import ModelList
from formulabench.search.space import Space

WEIGHED = (*PENALTIES, "QAIC")  # the criteria that give Akaike weights
_OF_RSS = ("RSS", "RMSE", "GCV", "R2", "adj_R2")
_OF_PRESS = ("PRESS_RMSE", "PRESS_R2", "weighted_PRESS")


class Totals(NamedTuple):
    """Of several models."""

    deviance: Array
    rank: Array
    log_likelihood: Array
    press: Array | None = None


class Criterion(NamedTuple):
    name: str
    of_fit: Callable[[Fit], float]
    # Where it is known, the same for many models at once. Its loss never falls as the misfit or the rank grows.
    of_totals: Callable[[Totals], Array] | None = None
    loss: Callable[[Array], Array] = np.positive  # the lowest is the best
    needs_press: bool = False


def _need_likelihood(fit: Fit, name: str) -> None:
    if np.isnan(fit.log_likelihood) or fit.log_likelihood == -np.inf:
        what = fit.family.name if fit.kind == "glm" else fit.kind
        other = "" if fit.family.likelihood else 'by="QAIC" or '
        raise FormulaBenchError(f'This {what} model has no {name}. Search with {other}by="cv".')


def step_aic(fit: Fit, k: float, scale: float) -> Criterion:
    """The criterion of `extractAIC`."""
    if scale and fit.kind != "lm":
        raise FormulaBenchError("scale= is the error variance of a linear model. Leave it out for other kinds.")
    _need_likelihood(fit, "AIC")
    n = fit.nobs

    def of_totals(totals: Totals) -> Array:
        if fit.kind != "lm":
            return extractAIC(fit, k=0)[1] + 2 * (fit.log_likelihood - totals.log_likelihood) + k * totals.rank
        return (totals.deviance / scale - n if scale else n * np.log(totals.deviance / n)) + k * totals.rank

    return Criterion("Cp" if scale else "AIC", lambda each: extractAIC(each, scale, k)[1], of_totals)


def information(name: str, fit: Fit) -> Criterion:
    """AIC, AICc or BIC, as the function of that name gives it."""
    _need_likelihood(fit, name)
    penalty, n, extra = PENALTIES[name], fit.nobs, fit.parameters - fit.rank
    return Criterion(
        name,
        lambda each: float(penalty(each.parameters, n) - 2 * each.log_likelihood),
        lambda totals: penalty(totals.rank + extra, n) - 2 * totals.log_likelihood,
    )


def read_criterion(by: Any, space: Space, fit: Fit, validation: Any = None) -> Criterion:
    """A statistic of the scorecard. `fit` is any model of the space."""
    statistic, measures = find_statistic(by), Measures(fit)
    name = "AICc" if statistic.name == "weight" else statistic.name
    if name.removeprefix("delta_") in PENALTIES:
        return information(name.removeprefix("delta_"), fit)
    if statistic.better is None:
        raise FormulaBenchError(f'{name} describes a model and does not rank it. Search by another, such as "AICc".')
    if not statistic.applies(measures):
        raise FormulaBenchError(f'{name} needs {statistic.needs}. Search by another statistic, such as "cv".')
    if conflict := statistic.conflict(Comparison(ModelList({"": fit}))):
        raise FormulaBenchError(f"{name} cannot rank these models: {conflict}.")
    if fit.kind == "glm_nb" and name in ("deviance", "pseudo_R2"):
        raise FormulaBenchError(f'{name} cannot rank models that each have their own theta. Search by "AICc" or "cv".')
    if name == "validation_RMSE" and validation is None:
        raise FormulaBenchError("validation_RMSE needs rows to judge the models on. Give validation=.")
    # Beside the largest model, every candidate has one dispersion, and is judged on the same held-out rows.
    has_factors = any(variable.levels for variable in space.design.recipe.variables)
    in_company = name in ("QAIC", "validation_RMSE") or (name == "cv" and has_factors)
    beside = {"the largest model": space.fit(space.design)} if in_company else {}
    rows = None if validation is None else as_source(validation, new=True)

    def of_fit(each: Fit) -> float:
        return float(Comparison(ModelList({"A candidate": each, **beside}), rows).column(name)[0])

    quick = fit.kind == "lm" and (name in _OF_PRESS or (name in _OF_RSS and measures.scale.plain))
    loss = np.positive if statistic.better == "lower" else np.negative
    return Criterion(name, of_fit, _Many(statistic, measures) if quick else None, loss, quick and name in _OF_PRESS)


class _Many:
    """Stands in for the `Measures` of many linear models, so that a statistic's own formula scores them all at once."""

    def __init__(self, statistic: Statistic, one: Measures) -> None:
        self.compute: Any = statistic.compute
        self.n, self.intercept, self.sst, self.extra = one.n, one.intercept, one.sst, one.p - one.fit.rank

    def spare(self, more: float = 0) -> Array:
        return np.where(self.n - self.p > more, self.n - self.p - more, np.nan)

    def __call__(self, totals: Totals) -> Array:
        self.p, self.rss, self.press = totals.rank + self.extra, totals.deviance, totals.press
        with np.errstate(all="ignore"):
            return self.compute(self, None)
