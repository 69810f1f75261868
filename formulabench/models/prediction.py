"""Predictions, with their errors and intervals."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from formulabench.design.as_source import as_source
from formulabench.design.binding import Binder
from formulabench.design.functions import across_rows
from formulabench.design.recipe import Frame
from formulabench.design.rows import complete_for
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, checks_options, one_of, warn
from formulabench.models.distributions import t_critical
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.scales import Scale, read_scale
from formulabench.rlang.tree import Name, Node, Supplied, names_in
from formulabench.rlang.values import numbers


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


def on_new_rows(estimate: Estimate, newdata: Any, work: Callable[[FittedRows], Any], also: Node | None = None) -> Any:
    """Per-row results on other data, NaN where a row is incomplete. `also` is one more expression that `work` reads."""
    reads = [*estimate.recipe.predictors, *([also] if also else [])]
    source = as_source(newdata, new=True).with_assigned(reads, estimate.assigned)
    for name in names_in(*reads):
        if name not in source.column_indices:
            raise FormulaBenchError(f"The new data has no column {name!r}, which the model needs.")
        source.check_column(Name(name))

    def build(part: Dataset) -> Any:
        rows = new_rows(estimate, part, reads)
        if estimate.null_space.size and (doubtful := (rows.layout.squared_norms(estimate.null_space) > 1e-12).sum()):
            warn(f"{doubtful:,} of the predictions depend on an aliased coefficient, so they are arbitrary.")
        with np.errstate(all="ignore"):
            return rows.frame.labelled(work(rows), padded=True)

    return source.map_partitions(build, reads)


@checks_options
def predict_from(
    estimate: Estimate,
    newdata: Any,
    *,
    type: str = "link",
    interval: str | None = None,
    level: float = 0.95,
    se_fit: bool = False,
    weights: Any = None,
) -> Any:
    """`newdata` may also be a fit's `per_row`, for its own rows."""
    family, own = estimate.family, callable(newdata)
    type = one_of("type of prediction", type, ["link", "response", "original"])
    response, expr = type != "link", estimate.recipe.response.expr
    scale = read_scale(expr) if type == "original" else Scale(expr)
    interval = one_of("interval", interval or "none", ["none", "confidence", "prediction"])
    critical = t_critical(level, estimate.df) if interval != "none" else 0.0
    if interval == "prediction" and (family.name, family.link.name) != ("gaussian", "identity"):
        raise FormulaBenchError(f'Prediction intervals need a linear model, not {family}. Use interval="confidence".')
    if interval == "prediction" and estimate.loss == "quantile":
        raise FormulaBenchError("rq() has no prediction intervals. Fit a low and a high tau, such as 0.05 and 0.95.")
    if weights is not None and own:
        raise FormulaBenchError("weights= is for new rows. The fitted rows have their own.")
    newdata = newdata if own else as_source(newdata, new=True)
    precision = estimate.recipe.weights if own else None
    if weights is not None:
        precision = Binder(newdata).argument("weights", weights)
    if interval == "prediction" and estimate.recipe.weights and not precision:
        warn("The fit is weighted, and each new row is taken to have a weight of 1. Give weights= to change that.")

    def work(rows: FittedRows) -> Array | dict[str, Array]:
        out = {"fit": scale.inverse(rows.mu) if response else rows.eta}
        if interval == "none" and not se_fit:
            return out["fit"]
        if interval != "none":
            noise = 0.0 if interval == "confidence" else 1 / _precisions(rows, precision, own)
            reach = critical * np.sqrt((rows.variances + noise) * estimate.dispersion)
            ends = [rows.eta - reach, rows.eta + reach]
            ends = [scale.inverse(family.link.inverse(end)) for end in ends] if response else ends
            out |= {"lwr": np.minimum(*ends), "upr": np.maximum(*ends)}
        if se_fit:
            slope = np.abs(family.link.slope(rows.eta, rows.mu)) if response else 1
            out["se_fit"] = slope / np.exp(scale.log_slope(out["fit"])) * np.sqrt(rows.variances * estimate.dispersion)
        return out

    if own:
        return newdata(work)
    return on_new_rows(estimate, newdata, work, None if isinstance(precision, Supplied) else precision)


def _precisions(rows: FittedRows, weights: Node | None, own: bool) -> Any:
    if isinstance(weights, Supplied) and not own:
        return numbers(weights.value)[slice(None) if rows.frame.rows is None else rows.frame.rows]
    return 1.0 if weights is None else rows.frame.numbers(weights)
