"""Predictions, with their errors and intervals."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.binding import Binder
from formulabench.design.functions import across_rows
from formulabench.design.new_data import as_fitted
from formulabench.design.recipe import Frame
from formulabench.design.rows import complete_for
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of, warn
from formulabench.models.distributions import check_level, t_critical
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.extrapolation import Ranges, warn_if_far
from formulabench.models.scales import Scale, read_scale
from formulabench.models.smearing import Smear
from formulabench.options import checks_options
from formulabench.rlang.tree import Name, Node, Supplied, names_in
from formulabench.rlang.values import numbers


class Fitted(Protocol):
    """What prediction asks of the rows that an estimate was fitted to."""

    @property
    def ranges(self) -> Ranges: ...

    @property
    def smear(self) -> Smear | None: ...


def new_rows(estimate: Estimate, part: Dataset, reads: Iterable[Node]) -> FittedRows:
    """What an estimate says about other rows: those on which `reads` all have a value."""
    for expr in estimate.recipe.predictors:
        if name := across_rows(expr):
            raise FormulaBenchError(
                f"{name} looks across the rows, so new rows would change its meaning. Compute it as a column, both in "
                "the data and in the new data.",
                expr.span,
            )
    return FittedRows(Frame(part, complete_for(part, reads)), estimate)


def with_columns(source: Source, estimate: Estimate, reads: list[Node], data: str, model: str) -> Source:
    """Other rows with the assigned columns that `reads` need; or a refusal that names the data and the model."""
    assigned = estimate.recipe.assigned
    source = as_fitted(source, reads, assigned)
    for name in names_in(*reads):
        if not source.has(name):
            steps = assigned.leading_to([name])
            computable = source.stage is None and steps and all(step.recipe for step in steps)
            advice = " To compute it from rows like the original data, give fb.as_raw(rows)." if computable else ""
            if name in names_in(*estimate.recipe.random_groups) and data == "new data":
                advice += ' To predict without the effects of the groups, give re_form="NA".'
            raise FormulaBenchError(f"The {data} has no column {name!r}, which {model} needs.{advice}")
        source.check_column(Name(name))
    return source


def on_new_rows(
    estimate: Estimate,
    newdata: Any,
    work: Callable[[FittedRows], Any],
    also: Node | None = None,
    ranges: Ranges | None = None,
) -> Any:
    """Per-row results on other data, NaN where a row is incomplete. `also` is one more expression that `work` reads."""
    reads = [*estimate.recipe.predictors, *([also] if also else [])]

    def build(part: Dataset) -> Any:
        rows = new_rows(estimate, part, reads)
        estimate.check(rows)
        with np.errstate(all="ignore"):
            found = rows.frame.labelled(work(rows), padded=True)
        warn_if_far(rows.frame, estimate.recipe, ranges or {})
        return found

    source = with_columns(as_source(newdata, new=True), estimate, reads, "new data", "the model")
    return source.map_partitions(build, reads)


def categories(rows: FittedRows, type: str) -> Any:
    """The most probable level of each row, or the probability of each level."""
    levels = rows.estimate.recipe.response.levels or ()
    if type == "class":
        return pd.Categorical.from_codes(rows.mu.argmax(axis=1), levels)
    return dict(zip(levels, rows.mu.T, strict=True))


@checks_options
def predict_from(
    estimate: Estimate,
    newdata: Any,
    fitted: Fitted,
    /,
    *,
    type: str | None = None,
    interval: str | None = None,
    level: float = 0.95,
    se_fit: bool = False,
    weights: Any = None,
) -> Any:
    """`newdata` may also be a fit's `per_row`, for its own rows."""
    own, recipe = callable(newdata), estimate.recipe
    types = ("class", "probs", "response") if recipe.categorical else (*estimate.types, "original", "mean")
    interval = one_of("interval", interval or "none", ["none", "confidence", "prediction"])
    of_count = interval == "prediction" and estimate.counts
    type = one_of("type of prediction", type or ("response" if of_count else types[0]), types)
    if recipe.categorical and (se_fit or interval != "none"):
        raise FormulaBenchError("Predicted categories have no intervals. Leave out interval= and se_fit=.")
    if interval != "none":
        check_level(level)
    if interval == "prediction":
        _check_prediction_interval(estimate, type, own)
    smear = fitted.smear if type == "mean" else None
    if smear and (se_fit or interval == "confidence"):
        raise FormulaBenchError(
            'A smeared mean has no standard error or confidence interval here. Use type="original", or model the mean '
            'itself, as with glm(..., family=Gamma("log")).'
        )
    if weights is not None and own:
        raise FormulaBenchError("weights= is for new rows. The fitted rows have their own.")
    newdata = newdata if own else as_source(newdata, new=True)
    precision = recipe.weights if own else None
    if weights is not None:
        precision = Binder(newdata).argument("weights", weights)
    if (interval == "prediction" or smear) and recipe.weights and not precision:
        warn("The fit is weighted, and each new row is taken to have a weight of 1. Give weights= to change that.")
    undone = type in ("original", "mean")
    scale = read_scale(recipe.response.expr) if undone else Scale(recipe.response.expr)
    type = "response" if undone else type
    linked = type == "response" and "link" in estimate.types  # so that an interval is made on the link's scale

    def work(rows: FittedRows) -> Any:
        if recipe.categorical:
            return categories(rows, type)
        predicted, precisions = estimate.predict(rows, type), _precisions(rows, precision, own)
        out = {"fit": smear.mean(scale, predicted, precisions) if smear else scale.inverse(predicted)}
        if interval == "none" and not se_fit:
            return out["fit"]
        centre = rows.eta if linked else predicted
        variances = estimate.variances(rows, "link" if linked else type) * estimate.parameters.dispersion
        slope = np.abs(estimate.link.mu_eta(rows.eta, rows.mu)) if linked else 1
        if of_count:
            out |= _limits(
                scale, estimate.count_limits(rows, variances + estimate.between_variances(rows), precisions, level)
            )
        elif interval == "prediction" and estimate.error_variance is None:
            out |= _limits(scale, estimate.quantiles(rows, [(1 - level) / 2, (1 + level) / 2]))
        elif interval != "none":
            critical, noise = t_critical(level, estimate.df_of(rows)), 0.0
            if interval == "prediction":
                noise = estimate.error_variance / precisions + estimate.between_variances(rows)
            ends = [centre + side * critical * np.sqrt(variances + noise) for side in (-1, 1)]
            out |= _limits(scale, [estimate.link.inverse(end) if linked else end for end in ends])
        if se_fit:
            out["se_fit"] = slope / np.exp(scale.log_slope(out["fit"])) * np.sqrt(variances)
        return out

    if own:
        return newdata(work)
    return on_new_rows(estimate, newdata, work, None if isinstance(precision, Supplied) else precision, fitted.ranges)


def _check_prediction_interval(estimate: Estimate, type: str, own: bool) -> None:
    if (
        not estimate.counts
        and estimate.error_variance is None
        and type not in (estimate.types[0], "response", "original")
    ):
        raise FormulaBenchError('A prediction interval is of a new response. Use type="response".')
    if estimate.counts and type == "link":
        raise FormulaBenchError('A new count has no interval on the scale of the link. Use type="response".')
    if estimate.counts and own and estimate.recipe.weights:
        raise FormulaBenchError(
            "The weights of counts may be frequencies or exposures, and a prediction interval depends on which. Give "
            "the rows as newdata, with weights=1 for frequencies, or the exposures as weights=."
        )


def _limits(scale: Scale, ends: list[Array]) -> dict[str, Array]:
    one, other = map(scale.inverse, ends)
    return {"lwr": np.minimum(one, other), "upr": np.maximum(one, other)}


def _precisions(rows: FittedRows, weights: Node | None, own: bool) -> Any:
    if isinstance(weights, Supplied) and not own:
        return numbers(weights.value)[slice(None) if rows.frame.rows is None else rows.frame.rows]
    return 1.0 if weights is None else rows.frame.numbers(weights)
