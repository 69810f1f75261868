"""Information criteria."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.comparison.validity import for_likelihoods
from formulabench.errors import checks_options
from formulabench.models.model_list import as_model_list
from formulabench.tables import Table

Penalty = Callable[[Any, Any], Any]  # of the number of parameters and the number of rows


def _small_sample(k: Any, n: Any) -> Any:
    return 2 * k + 2 * k * (k + 1) / np.where(n - k - 1 > 0, n - k - 1, np.nan)


PENALTIES: dict[str, Penalty] = {"AIC": lambda k, n: 2 * k, "AICc": _small_sample, "BIC": lambda k, n: k * np.log(n)}


def _criterion(name: str, models: tuple[Any, ...], penalty: Penalty) -> Any:
    model_list = for_likelihoods(as_model_list(*models))
    fits = model_list.fits.values()
    scores = [float(penalty(fit.parameters, fit.nobs) - 2 * fit.log_likelihood) for fit in fits]
    if len(scores) == 1 and model_list.loose:
        return scores[0]
    blank = [f"{label} has no likelihood." for label, fit in model_list.fits.items() if np.isnan(fit.log_likelihood)]
    columns = {"df": [fit.parameters for fit in fits], name: scores}
    return Table.of(columns, list(model_list.fits), heading=model_list.key, notes=[*blank, *model_list.notes])


@checks_options
def AIC(*models: Any, k: float = 2) -> Any:
    """Akaike's criterion, with the penalty `k` for each parameter: a number for one fit, and a table for several.

    >>> cars = fb.data("mtcars")
    >>> fb.AIC({"weight": fb.lm("mpg ~ wt", cars), "power": fb.lm("mpg ~ wt + hp", cars)})
           df      AIC
    weight  3 166.0294
    power   4 156.6523
    """
    return _criterion("AIC", models, lambda parameters, _: k * parameters)


def AICc(*models: Any) -> Any:
    """AIC, corrected for a small sample. It is NaN unless the rows outnumber the parameters by more than one.

    >>> round(fb.AICc(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    166.89
    """
    return _criterion("AICc", models, PENALTIES["AICc"])


def BIC(*models: Any) -> Any:
    """Schwarz's criterion, whose penalty for each parameter is log(n).

    >>> round(fb.BIC(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    170.43
    """
    return _criterion("BIC", models, PENALTIES["BIC"])
