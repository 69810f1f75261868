"""Any kind of fit in three shapes, with broom's column names: by coefficient, by model, and by row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.diagnostics.coefficients import confint
from formulabench.diagnostics.footing import is_classical, standard_errors
from formulabench.diagnostics.influence import Deletion
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.models.distributions import f_tail, t_tails
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.model_list import as_fit, as_model_list
from formulabench.models.prediction import on_new_rows
from formulabench.models.summaries import LinearSummary
from formulabench.rlang.tree import Name, names_in
from formulabench.tables import Table

_PREDICTED = {"fit": ".fitted", "lwr": ".lower", "upr": ".upper", "se_fit": ".se.fit"}


def _stacked(models: tuple[Any, ...], describe: Callable[[Fit], dict[str, Any]]) -> Table:
    """The rows of one fit; or those of several, with a column of their names."""
    model_list = as_model_list(*models)
    if model_list.loose and len(model_list.fits) == 1:
        (fit,) = model_list.fits.values()
        return Table.of(describe(fit), notes=fit.caveats())
    frames = [pd.DataFrame({"model": name, **describe(fit)}) for name, fit in model_list.fits.items()]
    return Table.of(pd.concat(frames, ignore_index=True), notes=model_list.notes)


def tidy(
    *models: Any, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False, vcov: Any = None
) -> Table:
    """A row for each coefficient. `exponentiate` gives odds or rate ratios, and `vcov` is as for `coeftest`.

    >>> fb.tidy(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(3)
      term        estimate std.error statistic p.value
    0 (Intercept)   37.285     1.878    19.858       0
    1 wt            -5.344     0.559    -9.559       0
    """

    def describe(fit: Fit) -> dict[str, Any]:
        estimates, errors = fit.estimate.coefficients, standard_errors(fit, vcov)
        limits = confint(fit, level=conf_level, vcov=vcov).to_numpy().T if conf_int else ()
        with np.errstate(all="ignore"):
            shown = [np.exp(values) if exponentiate else values for values in (estimates, *limits)]
            ratios = estimates / errors
        return {
            "term": fit.design.recipe.names,
            "estimate": shown[0],
            "std.error": errors,
            "statistic": ratios,
            "p.value": t_tails(ratios, fit.estimate.df),
            **dict(zip(["conf.low", "conf.high"], shown[1:], strict=False)),
        }

    return _stacked(models, describe)


def glance(*models: Any) -> Table:
    """One row for each model. It only shows them: `compare` checks that their numbers can be ranked.

    >>> fb.glance(fb.lm("mpg ~ wt", fb.data("mtcars")))[["r.squared", "sigma", "AIC", "nobs"]]
      r.squared    sigma      AIC nobs
    0 0.7528328 3.045882 166.0294   32
    """
    return _stacked(models, lambda fit: {name: [value] for name, value in _measures(fit).items()})


def _measures(fit: Fit) -> dict[str, Any]:
    own: dict[str, Any] = {"sigma": np.sqrt(fit.estimate.dispersion)}
    if isinstance(fit, GeneralizedFit):
        own = {"null.deviance": fit.null_deviance, "df.null": fit.df_null}
    elif fit.kind == "lm" and isinstance(summary := fit.summary(), LinearSummary):
        f, df, left = [np.nan] * 3 if summary.fstatistic is None else summary.fstatistic
        own = {"r.squared": summary.r_squared, "adj.r.squared": summary.adj_r_squared, **own}
        own |= {"statistic": f, "p.value": f_tail(f, df, left), "df": df}
    return own | {
        "logLik": fit.log_likelihood,
        "AIC": fit.aic,
        "BIC": fit.parameters * np.log(fit.nobs) - 2 * fit.log_likelihood,
        "deviance": fit.deviance,
        "df.residual": fit.df_residual,
        "nobs": fit.nobs,
    }


def augment(
    model: Any,
    newdata: Any = None,
    *,
    data: Any = None,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str = "link",
    type_residuals: str = "deviance",
) -> Any:
    """The model's data with `.fitted`, `.resid` and the measures of influence; or new rows with `.fitted`.

    The columns are those that the model reads. To keep them all, give the data that it was fitted to as `data`.

    >>> list(fb.augment(fb.lm("mpg ~ wt", fb.data("mtcars"))))
    ['mpg', 'wt', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid']
    """
    fit, chosen = as_fit(model), one_of("type of residual", type_residuals, ["deviance", "pearson"])
    predicted = fit.predict(newdata, type=type_predict, interval=interval, level=conf_level, se_fit=se_fit)
    predicted = (predicted.to_frame("fit") if predicted.ndim == 1 else predicted).rename(columns=_PREDICTED)
    if newdata is not None:
        source, response = as_source(newdata, new=True), fit.design.recipe.response.expr
        out = source.frame.assign(**dict(predicted.items()))
        if isinstance(fit, GeneralizedFit) or not {*names_in(response)} <= source.column_indices.keys():
            return out
        return out.assign(**{".resid": on_new_rows(fit.estimate, source, lambda rows: rows.y - rows.mu, response)})
    source, selection = fit.design.source, fit.design.selection
    read = [Name(name) for name in (names_in(*fit.design.reads) if data is None else _columns_of(data, source))]
    deviance, judged = fit.deviance, is_classical(fit)
    residual = chosen if isinstance(fit, GeneralizedFit) else "response"
    shown = Selection(selection.subset) if fit.design.plan.na_action == "exclude" else selection

    def own_rows(part: Dataset) -> pd.DataFrame:
        rows = shown.rows(part)
        return part.frame.iloc[
            slice(None) if rows is None else rows, [part.column_indices[each.name][0] for each in read]
        ]

    def measures(rows: FittedRows) -> dict[str, Any]:
        out = {".resid": rows.residuals(residual)}
        if judged:
            with np.errstate(all="ignore"):
                each = Deletion(rows, deviance)
                out |= {".hat": each.hat, ".sigma": each.sigma, ".cooksd": each.cooks_distance()}
                out[".std.resid"] = each.rstandard(chosen)
        return out

    columns = dict([*predicted.items(), *fit.per_row(measures).items()])
    return source.map_partitions(own_rows, [*fit.design.reads, *read]).assign(**columns)


def _columns_of(data: Any, source: Source) -> list[str]:
    """The names of the columns of `data`. Their values come from the fit's own copy, so they must be in it."""
    names = list(as_source(data, new=True).column_indices)
    if absent := [name for name in names if name not in source.column_indices]:
        raise FormulaBenchError(f"data= takes the data of the fit, which has no {listing(absent)}. Use newdata=.")
    return names
