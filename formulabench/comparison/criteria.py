"""Information criteria."""

from typing import Any

from formulabench.collection.model_list import as_model_list
from formulabench.collection.same_rows import on_same_rows
from formulabench.collection.validity import for_likelihoods
from formulabench.options import checks_options
from formulabench.tables import Table


def _criterion(name: str, models: tuple[Any, ...], k: float = 2) -> Any:
    model_list = on_same_rows(as_model_list(*models))
    if len(model_list.fits) == 1 and model_list.loose:
        return next(iter(model_list.fits.values())).reported_criterion(name, k)
    fits = (model_list := for_likelihoods(model_list)).fits
    scores = [fit.criterion(name, k) for fit in fits.values()]
    blank = [f"{label} has no likelihood." for label, fit in fits.items() if not fit.likelihood]
    columns = {"df": [fit.likelihood_df for fit in fits.values()], name: scores}
    return Table.of(columns, list(fits), heading=model_list.key, notes=[*blank, *model_list.notes])


@checks_options
def AIC(*models: Any, k: float = 2) -> Any:
    """Akaike's criterion, with the penalty `k` for each parameter: a number for one fit, and a table for several.

    >>> cars = fb.data("mtcars")
    >>> fb.AIC({"weight": fb.lm("mpg ~ wt", cars), "power": fb.lm("mpg ~ wt + hp", cars)})
           df      AIC
    weight  3 166.0294
    power   4 156.6523
    """
    return _criterion("AIC", models, k)


@checks_options
def AICc(*models: Any) -> Any:
    """AIC, corrected for a small sample. It is NaN unless the rows outnumber the parameters by more than one.

    >>> round(fb.AICc(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    166.89
    """
    return _criterion("AICc", models)


@checks_options
def BIC(*models: Any) -> Any:
    """Schwarz's criterion, whose penalty for each parameter is log(n).

    >>> round(fb.BIC(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    170.43
    """
    return _criterion("BIC", models)
