"""Sandwich covariances, for errors of unequal variance or in clusters."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import read_formula
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.variables import bind, present
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, LeastSquares, needing
from formulabench.models.estimate import FittedRows
from formulabench.options import checks_options
from formulabench.rlang import values
from formulabench.rlang.tree import Node

MAX_CLUSTER_VALUES = 10**8  # HC2 and HC3 hold a square of products for each cluster

# The power of 1 - leverage that divides a squared residual, given the leverage and the largest one, over their mean.
_POWERS: dict[str, Callable[[Array, float], Any]] = {
    "HC2": lambda ratio, top: 1,
    "HC3": lambda ratio, top: 2,
    "HC4": lambda ratio, top: np.minimum(ratio, 4),
    "HC4m": lambda ratio, top: np.minimum(ratio, 1) + np.minimum(ratio, 1.5),
    "HC5": lambda ratio, top: np.minimum(ratio, max(4, 0.7 * top)) / 2,
}


def _scores(rows: FittedRows) -> Array:
    """Each row's score is this, times its row of the design."""
    return rows.working_weights * rows.residuals("working")


def _sandwich(fit: Deviance, meat: Array) -> pd.DataFrame:
    """From the meat in the basis X @ cov_factor, where the bread is the identity and no digits cancel."""
    kept = fit.solution.kept
    factor, names = fit.parameters.unscaled_factor[kept], fit.coefficients.index[kept]
    return pd.DataFrame(factor @ meat @ factor.T, names, names)


@checks_options
def vcovHC(model: Any, type: str = "HC3") -> pd.DataFrame:
    """The covariance of the coefficients under unequal variances: "HC0" to "HC5", "HC4m", or "const" for the usual.

    >>> fb.vcovHC(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2)
                 (Intercept)    wt
    (Intercept)         5.89 -1.74
    wt                 -1.74  0.54
    """
    fit = needing(Deviance, as_fit(model), "vcovHC()")
    type = one_of("type", type, ["const", "HC", "HC0", "HC1", *_POWERS])
    if type == "const":
        return _sandwich(fit, np.eye(fit.rank) * fit.parameters.dispersion)
    mean = fit.rank / fit.nobs or 1
    top = max(fit.reduce(lambda rows: rows.leverage.max(initial=0))) / mean if type == "HC5" else 0

    def of_part(rows: FittedRows) -> Array:
        squares = _scores(rows) ** 2
        if type in _POWERS:
            if (alone := rows.leverage == 1).any():
                raise FormulaBenchError(
                    f"{type} is not defined, because row {rows.frame.index[alone.argmax()]} has a leverage of 1: it "
                    'alone decides a coefficient. Use type="HC1", or merge its level with another.'
                )
            squares /= (1 - rows.leverage) ** _POWERS[type](rows.leverage / mean, top)
        return r_factor_of(rows.columns, squares)

    half = merge(fit.reduce(of_part)) @ fit.parameters.unscaled_factor
    return _sandwich(fit, half.T @ half * (fit.nobs / (fit.df_residual or np.nan) if type == "HC1" else 1))


def read_white_adjust(model: Any, vcov: Any, white_adjust: bool | str) -> Any:
    """`vcov`, or the covariance that car's `white.adjust` stands for: "hc0" to "hc4", and "hc3" if it is true."""
    if not white_adjust:
        return vcov
    if vcov is not None:
        raise FormulaBenchError("Give vcov or white_adjust, not both.")
    kind = "hc3" if white_adjust is True else one_of("white_adjust", white_adjust, [f"hc{k}" for k in range(5)])
    return vcovHC(model, kind.upper())


@checks_options
def vcovCL(model: Any, cluster: Any = None, type: str | None = None, cadjust: bool = True) -> pd.DataFrame:
    """The covariance of the coefficients where errors are correlated within clusters.

    `cluster` is a column, a formula such as "~ firm + year", or values for each row. `type` is "HC0" to "HC3": by
    default "HC1" for a linear model and "HC0" for a GLM. `cadjust` multiplies by G / (G - 1) for G clusters.

    >>> fit = fb.lm("weight ~ Time", fb.data("ChickWeight"))
    >>> round(float(fb.vcovCL(fit, "Chick").loc["Time", "Time"]), 3)
    0.281
    """
    fit = needing(Deviance, as_fit(model), "vcovCL()")
    type = one_of("type", type or ("HC1" if isinstance(fit, LeastSquares) else "HC0"), ["HC0", "HC1", "HC2", "HC3"])
    ways = [bind(fit, "cluster", way) for way in _ways(cluster, fit)]
    small_sample = (fit.nobs - 1) / (fit.df_residual or np.nan) if type == "HC1" else 1
    if not ways:  # every row is a cluster
        return vcovHC(fit, "HC0" if type == "HC1" else type) * _adjustment(fit.nobs, type, cadjust) * small_sample
    meat = np.zeros((fit.rank, fit.rank))
    for size in range(1, len(ways) + 1):  # rows that share several clusters must count once: inclusion and exclusion
        for chosen in itertools.combinations(ways, size):
            scores = _cluster_scores(fit, chosen, type)
            meat -= (-1) ** size * scores.T @ scores * _adjustment(len(scores), type, cadjust)
    return _sandwich(fit, meat) * small_sample


def _adjustment(count: int, type: str, cadjust: bool) -> float:
    if count < 2:
        raise FormulaBenchError(
            "All the rows are in one cluster. Clustered errors need at least two, and many to be good."
        )
    return (count / (count - 1)) ** (bool(cadjust) - (type in ("HC2", "HC3")))


def _ways(cluster: Any, fit: Deviance) -> list[Any]:
    """The variables that the rows are clustered by."""
    if isinstance(cluster, str) and not fit.design.source.has(cluster):
        if not (variables := read_formula("~" + cluster.strip().removeprefix("~")).variables):
            raise FormulaBenchError(f'cluster={cluster!r} names no variable. Write it as in "~ firm + year".')
        return list(variables)
    if isinstance(cluster, pd.DataFrame | Mapping):
        return [column for _, column in cluster.items()]
    several = isinstance(cluster, list | tuple) and len(cluster) < fit.design.count
    if several and all(isinstance(way, str) or np.ndim(way) for way in cluster):
        return list(cluster)
    return [] if cluster is None else [cluster]


def _cluster_scores(fit: Deviance, ways: tuple[Node, ...], type: str) -> Array:
    """A row of summed scores for each cluster. HC2 and HC3 divide them by a power of I less the cluster's leverage."""
    estimate, rank, by_leverage = fit.estimate, fit.rank, type in ("HC2", "HC3")
    each = fit.design.over(lambda frame: FittedRows(frame, estimate), ways)
    parts = each(functools.partial(_cluster_sums, ways=ways, by_leverage=by_leverage))
    sums = (parts[0] if len(parts) == 1 else pd.concat(parts).groupby(level=list(range(len(ways)))).sum()).to_numpy()
    sums = sums[sums[:, 0] > 0, 1:]
    if not by_leverage:
        return sums
    leverages, axes = np.linalg.eigh(sums[:, rank:].reshape(len(sums), rank, rank))
    room = np.where(leverages < 1 - 1e-10, 1 - leverages, np.inf)  # along a cluster's own effect, its score is zero
    along = np.einsum("gij,gi->gj", axes, sums[:, :rank]) / (room if type == "HC3" else np.sqrt(room))
    return np.einsum("gij,gj->gi", axes, along)


def _cluster_sums(rows: FittedRows, ways: tuple[Node, ...], by_leverage: bool) -> pd.DataFrame:
    """By cluster: the weight, the scores and, if `by_leverage`, the products of the columns."""
    keys = pd.DataFrame({i: values.to_python(present(rows.frame, "cluster", way)) for i, way in enumerate(ways)})
    groups, rank = keys.groupby(list(keys), sort=False), rows.estimate.parameters.unscaled_factor.shape[1]
    codes, scores, weights = groups.ngroup().to_numpy(), _scores(rows), rows.working_weights
    if by_leverage and groups.ngroups * rank**2 > MAX_CLUSTER_VALUES:
        raise FormulaBenchError(
            f'{groups.ngroups:,} clusters with {rank:,} coefficients are too many for HC2 and HC3. Use type="HC1".'
        )
    sums = np.zeros((1 + rank + by_leverage * rank**2, groups.ngroups))
    np.add.at(sums[0], codes, rows.prior_weights)
    for indices, block in rows.projections(rows.estimate.parameters.unscaled_factor):
        clusters, factors = codes[indices], [scores[indices], *(block * weights[indices] if by_leverage else ())]
        for total, (factor, column) in zip(sums[1:], itertools.product(factors, block), strict=True):
            np.add.at(total, clusters, factor * column)
    return pd.DataFrame(sums.T, groups.size().index)
