"""A model's likelihood, and the information criteria that follow from it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Family


class Likelihood(NamedTuple):
    """Two likelihoods of one response can be ranked only if their measures are equal."""

    value: float  # the logarithm
    df: float  # the parameters that it counts, with any variance
    measure: str  # "density" or "mass"; or words for another, such as "REML likelihood of y ~ x"
    distribution: str  # its name, for printouts
    weights_are: str = "frequencies"  # or "precisions", or "trials"
    maximised: bool = True  # False under a penalty, which rules out likelihood ratio tests
    ancillary: Mapping[str, float] = {}  # estimated parameters that change the deviance itself, such as theta
    limit: str = ""  # the distribution that it becomes where those reach their boundary

    @classmethod
    def of(cls, family: Family, value: float, npar: float, **more: Any) -> "Likelihood | None":
        """Of a family, with `npar` parameters for the mean. A quasi family has none."""
        df = npar + family.extra_parameters
        return (
            cls(float(value), df, family.likelihood, family.name, family.weights_are, **more)
            if family.likelihood
            else None
        )


def _small_sample(df: Any, n: Any) -> Any:
    return 2 * df + 2 * df * (df + 1) / np.where(n - df - 1 > 0, n - df - 1, np.nan)


_PENALTIES: dict[str, Callable[[Any, Any], Any]] = {"AICc": _small_sample, "BIC": lambda df, n: df * np.log(n)}
CRITERIA = ("AIC", *_PENALTIES)


def criterion(name: str, log_likelihood: Any, df: Any, n: int, k: float = 2) -> Any:
    """AIC (with the penalty `k`), AICc or BIC, of one model or of an array of them."""
    return (k * df if name == "AIC" else _PENALTIES[name](df, n)) - 2 * log_likelihood


def step_criterion(deviance: Any, rank: Any, n: int, k: float, scale: float = 0) -> Any:
    """What R's `step` minimises for a linear model: AIC less a constant or, with a known `scale`, Mallows' Cp."""
    with np.errstate(divide="ignore"):
        return (deviance / scale - n if scale else n * np.log(deviance / n)) + k * rank


def akaike_weights(scores: Array) -> Array:
    """NaN for a model without a score."""
    relative = np.exp((np.nanmin(scores) - scores) / 2)
    return relative / np.nansum(relative)
