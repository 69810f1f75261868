"""What a search ranks its models by: `extractAIC`, or any statistic of the scorecard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench.collection.model_list import ModelList
from formulabench.collection.validity import has_ancillary, has_likelihood
from formulabench.comparison.comparison import Comparison, Statistic
from formulabench.comparison.measures import Measures
from formulabench.comparison.statistics import find_statistic
from formulabench.design.as_source import as_source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.inference.accessors import extractAIC
from formulabench.models.abilities import Deviance, LeastSquares
from formulabench.models.fit import Fit
from formulabench.models.likelihood import CRITERIA, criterion, step_criterion
from formulabench.resampling.validation import Validation
from formulabench.search.space import Space

WEIGHED = (*CRITERIA, "QAIC")  # the criteria that give Akaike weights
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
    # Where it is known, the same for many models at once. Its loss never falls as the deviance or the rank grows.
    of_totals: Callable[[Totals], Array] | None = None
    loss: Callable[[Array], Array] = np.positive  # the lowest is the best
    needs_press: bool = False


def _need_likelihood(fit: Fit, name: str) -> None:
    if not has_likelihood(fit):
        other = 'by="QAIC" or ' if isinstance(fit, Deviance) and not fit.likelihood else ""
        what = fit.family.name if isinstance(fit, Deviance) else fit.kind
        raise FormulaBenchError(f'This {what} model has no {name}. Search with {other}by="cv".')


def step_aic(fit: Fit, k: float, scale: float) -> Criterion:
    """The criterion of `extractAIC`."""
    linear, n = isinstance(fit, LeastSquares), fit.nobs
    if scale and not linear:
        raise FormulaBenchError("scale= is the error variance of a linear model. Leave it out for other kinds.")
    _need_likelihood(fit, "AIC")

    def of_totals(totals: Totals) -> Array:
        if linear:
            return step_criterion(totals.deviance, totals.rank, n, k, scale)
        return extractAIC(fit, k=0)[1] + criterion("AIC", totals.log_likelihood - fit.log_likelihood, totals.rank, n, k)

    return Criterion("Cp" if scale else "AIC", lambda each: extractAIC(each, scale, k)[1], of_totals)


def information(name: str, fit: Fit) -> Criterion:
    """AIC, AICc or BIC, as the function of that name gives it."""
    _need_likelihood(fit, name)
    n, extra = fit.nobs, fit.likelihood_df - fit.rank
    return Criterion(
        name,
        lambda each: each.criterion(name),
        lambda totals: criterion(name, totals.log_likelihood, totals.rank + extra, n),
    )


def read_criterion(by: Any, space: Space, fit: Fit, validation: Any = None) -> Criterion:
    """A statistic of the scorecard. `fit` is any model of the space."""
    statistic, measures = find_statistic(by), Measures("", fit)
    name = "AICc" if statistic.name == "weight" else statistic.name
    if name.removeprefix("delta_") in CRITERIA:
        return information(name.removeprefix("delta_"), fit)
    if statistic.better is None:
        raise FormulaBenchError(f'{name} describes a model and does not rank it. Search by another, such as "AICc".')
    if not statistic.applies(measures):
        raise FormulaBenchError(f'{name} needs {statistic.needs}. Search by another statistic, such as "cv".')
    if conflict := statistic.conflict(Comparison(ModelList({"": fit}))):
        raise FormulaBenchError(f"{name} cannot rank these models: {conflict}.")
    if has_ancillary(fit) and name in ("deviance", "pseudo_R2"):
        own = listing(fit.likelihood.ancillary)
        raise FormulaBenchError(f'{name} cannot rank models that each have their own {own}. Search by "AICc" or "cv".')
    validated = name.startswith("validation")
    if validated and validation is None:
        raise FormulaBenchError(f"{name} needs rows to judge the models on. Give validation=.")
    # Beside the largest model, every candidate has one dispersion, and is judged on the same validation rows.
    beside = {"the largest model": fit.refit(space.design)} if validated or name == "QAIC" else {}
    rows = None if validation is None else as_source(validation, new=True)
    if validated and rows:
        Validation(beside, rows)  # which refuses rows that the largest model cannot predict

    def of_fit(each: Fit) -> float:
        comparison = Comparison(ModelList({"A candidate": each, **beside}), rows)
        return float(statistic.column(comparison.among("A candidate") if validated else comparison)[0])

    quick = isinstance(fit, LeastSquares) and (name in _OF_PRESS or (name in _OF_RSS and measures.scale.plain))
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
