"""Losses: the standards by which predictions are judged."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Family, Observed
from formulabench.errors import FormulaBenchError

MEAN, MEDIAN, PROBABILITIES = "the mean", "the median", "probabilities"  # what a model may predict
NEAR_ZERO = 0.05  # of the mean size of the response: an error on such a row counts twentyfold in MAPE


@dataclass(frozen=True)
class Loss:
    """`of_rows` takes the responses and their predictions, which for categories have a column for each."""

    label: str
    of_rows: Callable[[Array, Array], Any] = field(compare=False)
    shape: Hashable = None  # what tells two losses of one label apart


def _indicators(y: Array, p: Array) -> Array:
    return y[:, None] == np.arange(p.shape[1])


def _yes_or_no(y: Array) -> Array:
    if y.min(initial=0) < 0 or y.max(initial=0) > 1:
        raise FormulaBenchError('That loss needs a response from 0 to 1. Use loss="squared" or "absolute".')
    return y


def _squared(y: Array, p: Array) -> Array:
    return (y - p) ** 2 if p.ndim == 1 else ((_indicators(y, p) - p) ** 2).sum(axis=1)


def _absolute(y: Array, p: Array) -> Array:
    if p.ndim > 1:
        raise FormulaBenchError('Categories have no absolute error. Use loss="brier", "log" or "misclassification".')
    return np.abs(y - p)


def _misclassified(y: Array, p: Array) -> Array:
    return np.abs(_yes_or_no(y) - (p > 0.5)) if p.ndim == 1 else y != p.argmax(axis=1)


def _log_loss(y: Array, p: Array) -> Array:
    from scipy.special import xlog1py, xlogy

    return -xlogy(_yes_or_no(y), p) - xlog1py(1 - y, -p) if p.ndim == 1 else -np.log(p[_indicators(y, p)])


SQUARED, ABSOLUTE = Loss("squared error", _squared), Loss("absolute error", _absolute)
LOG, MISCLASSIFICATION = Loss("log loss", _log_loss), Loss("misclassification", _misclassified)
LIKELIHOOD = Loss("-2 log-likelihood", lambda _, log_density: -2 * log_density)  # log densities stand for predictions


def quantile_name(tau: float) -> str:
    return MEDIAN if tau == 0.5 else f"the {tau:g} quantile"


def check_loss(tau: float) -> Loss:
    """The loss that a quantile minimises."""
    return Loss(f"check loss (tau = {tau:g})", lambda y, p: (y - p) * (tau - (y < p)))


def _deviances(family: Family, y: Array, mu: Array) -> Array:
    return 2 * family.half_deviances(Observed(y), mu)


def deviance_loss(family: Family, label: str = "deviance") -> Loss:
    """Families with the same variance function have the same deviance, whatever their links."""
    shape = (family.response, family.power, getattr(family, "theta", None))
    return SQUARED if shape == ("numeric", 0, None) else Loss(label, functools.partial(_deviances, family), shape)


def mape_problem(smallest: float, mean_size: float, changes_sign: bool) -> str | None:
    """Why percentage errors mislead, if they do. The sizes are those of the responses."""
    near = smallest <= NEAR_ZERO * mean_size or changes_sign
    return "it is inflated by responses near zero. Use MAD or MSD" if near else None
