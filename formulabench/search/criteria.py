"""What a search ranks its models by."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.criteria import PENALTIES
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.accessors import extractAIC
from formulabench.models.fit import Fit


class Totals(NamedTuple):
    """Of several models."""

    deviance: Array
    rank: Array
    log_likelihood: Array


class Criterion(NamedTuple):
    name: str
    of_fit: Callable[[Fit], float]
    # Where it is known, the same for many models at once. It must not fall as the misfit or the rank grows.
    of_totals: Callable[[Totals], Array] | None = None
    loss: Callable[[Array], Array] = lambda values: values  # the lowest is the best


def _need_likelihood(fit: Fit, name: str) -> None:
    if np.isnan(fit.log_likelihood) or fit.log_likelihood == -np.inf:
        what = fit.family.name if fit.kind == "glm" else fit.kind
        raise FormulaBenchError(f'This {what} model has no {name}. Search by prediction error, with by="CV_RMSE".')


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


def read_criterion(by: Any, fit: Fit) -> Criterion:
    """A statistic of the scorecard, for models like this one."""
    name = one_of("criterion", by, PENALTIES)
    _need_likelihood(fit, name)
    penalty, n, extra = PENALTIES[name], fit.nobs, fit.parameters - fit.rank
    return Criterion(
        name,
        lambda each: float(penalty(each.parameters, n) - 2 * each.log_likelihood),
        lambda totals: penalty(totals.rank + extra, n) - 2 * totals.log_likelihood,
    )
