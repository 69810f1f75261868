"""Any kind of fit in three shapes, with broom's column names: by coefficient, by model, and by row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.design.as_source import as_source
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.diagnostics.influence import Deletion
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.coefficients import limits_of
from formulabench.inference.covariance import caveats, notes_on_errors, with_vcov
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance
from formulabench.models.estimate import IDENTITY, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters
from formulabench.models.prediction import on_new_rows
from formulabench.options import checks_options
from formulabench.rlang.tree import Name, names_in
from formulabench.tables import Table

_RATIOS = {"estimate", "conf.low", "conf.high"}  # the columns that are exponentiated
_PREDICTED = {"fit": ".fitted", "lwr": ".lower", "upr": ".upper", "se_fit": ".se.fit"}


def _stacked(models: tuple[Any, ...], describe: Callable[[Fit], tuple[dict[str, Any], Parameters | None]]) -> Table:
    """The rows of one fit; or those of several, with a column of their names."""
    model_list = as_model_list(*models)
    fits, found = model_list.fits, {name: describe(fit) for name, fit in model_list.fits.items()}
    if model_list.loose and len(fits) == 1:
        ((columns, parameters),) = found.values()
        return Table.of(columns, notes=caveats(next(iter(fits.values())), parameters))
    frames = [pd.DataFrame({"model": name, **columns}) for name, (columns, _) in found.items()]
    notes = [*model_list.notes, *notes_on_errors(fits, {name: each for name, (_, each) in found.items() if each})]
    return Table.of(pd.concat(frames, ignore_index=True), notes=notes)


@checks_options
def tidy(
    *models: Any,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    vcov: Any = None,
    cluster: Any = None,
) -> Table:
    """A row for each coefficient.

    `exponentiate` gives odds or rate ratios, and `vcov` and `cluster` are as for `summary`.

    >>> fb.tidy(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(3)
      term        estimate std.error statistic p.value
    0 (Intercept)   37.285     1.878    19.858       0
    1 wt            -5.344     0.559    -9.559       0
    """

    def describe(fit: Fit) -> tuple[dict[str, Any], Parameters]:
        parameters = with_vcov(fit, vcov, cluster)
        tests = fit.tested(parameters).tests().values()
        columns = dict(zip(["estimate", "std.error", "statistic", "p.value"], tests, strict=True))
        if conf_int:
            every = np.arange(len(parameters))
            limits = limits_of(fit, every, conf_level, None, parameters) if len(every) else np.zeros((0, 2))
            columns |= {"conf.low": limits[:, 0], "conf.high": limits[:, 1]}
        if exponentiate and fit.logarithmic:
            with np.errstate(all="ignore"):
                columns |= {name: np.exp(columns[name]) for name in columns.keys() & _RATIOS}
        components = [label.component for label in parameters.labels or ()]
        return ({"component": components} if any(components) else {}) | {"term": parameters.names} | columns, parameters

    return _stacked(models, describe)


@checks_options
def glance(*models: Any) -> Table:
    """One row for each model. It only shows them: `compare` checks that their numbers can be ranked.

    >>> fb.glance(fb.lm("mpg ~ wt", fb.data("mtcars")))[["r.squared", "sigma", "AIC", "nobs"]]
      r.squared    sigma      AIC nobs
    0 0.7528328 3.045882 166.0294   32
    """
    return _stacked(models, lambda fit: ({name: [value] for name, value in _measures(fit).items()}, None))


def _measures(fit: Fit) -> dict[str, Any]:
    return fit.glance() | {
        "logLik": own.value if (own := fit.reported_likelihood) else np.nan,
        "AIC": fit.reported_criterion("AIC"),
        "BIC": fit.reported_criterion("BIC"),
        "deviance": fit.deviance,
        "df.residual": fit.df_residual,
        "nobs": fit.nobs,
    }


@checks_options
def augment(
    model: Any,
    newdata: Any = None,
    *,
    data: Any = None,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str | None = None,
    type_residuals: str = "deviance",
) -> Any:
    """The model's data with `.fitted`, `.resid` and the measures of influence; or new rows with `.fitted`.

    The columns are those that the model reads. To keep them all, give the data that it was fitted to as `data`.

    >>> list(fb.augment(fb.lm("mpg ~ wt", fb.data("mtcars"))))
    ['mpg', 'wt', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid']
    """
    fit, chosen = as_fit(model), one_of("type of residual", type_residuals, ["deviance", "pearson"])
    has_residuals = bool(fit.estimate.residual_types) and not fit.recipe.categorical
    predicted = fit.predict(newdata, type=type_predict, interval=interval, level=conf_level, se_fit=se_fit)
    predicted = (predicted.to_frame("fit") if predicted.ndim == 1 else predicted).rename(columns=_PREDICTED)
    if newdata is not None:
        additive = fit.response == "numeric" and fit.residual_type == "response" and fit.estimate.link == IDENTITY
        source, response = as_source(newdata, new=True), fit.recipe.response.expr
        out = source.frame.assign(**dict(predicted.items()))
        if not (has_residuals and additive and all(map(source.has, names_in(response)))):
            return out
        return out.assign(**{".resid": on_new_rows(fit.estimate, source, lambda rows: rows.y - rows.mu, response)})
    source, selection = fit.design.source, fit.design.selection
    read = [Name(name) for name in (names_in(*fit.design.reads) if data is None else _columns_of(data, source))]
    deletion = Deletion.of(fit) if isinstance(fit, Deviance) else None
    residual = chosen if fit.residual_type == "deviance" else "response"
    shown = Selection(selection.subset) if fit.design.plan.na_action == "exclude" else selection

    def own_rows(part: Dataset) -> pd.DataFrame:
        rows, columns = shown.rows(part), [at[0] for each in read if (at := part.column_indices.get(each.name))]
        return part.frame.iloc[slice(None) if rows is None else rows, columns]

    def measures(rows: FittedRows) -> dict[str, Any]:
        out = {".resid": rows.residuals(residual)} if has_residuals else {}
        if deletion:
            with np.errstate(all="ignore"):
                each = deletion(rows)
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
