"""Sandwich covariances, for errors of unequal variance, in clusters or in series."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import read_formula
from formulabench.engine.columns import Array
from formulabench.engine.families import fractional
from formulabench.engine.r_factor import r_factor_of
from formulabench.errors import FormulaBenchError, one_of, series
from formulabench.inference.scores import whitened_scores, with_scores, working_scores
from formulabench.inference.variables import bind, present
from formulabench.kinds import as_fit
from formulabench.models.abilities import LeastSquares
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.options import checks_options, whole_number
from formulabench.rlang import values
from formulabench.rlang.tree import Node, names_in, shown

MAX_CLUSTER_VALUES = 10**8  # HC2 and HC3 hold a square of products for each cluster

# The power of 1 - leverage that divides a squared residual, given the leverage and the largest one, over their mean.
_POWERS: dict[str, Callable[[Array, float], Any]] = {
    "HC2": lambda ratio, top: 1,
    "HC3": lambda ratio, top: 2,
    "HC4": lambda ratio, top: np.minimum(ratio, 4),
    "HC4m": lambda ratio, top: np.minimum(ratio, 1) + np.minimum(ratio, 1.5),
    "HC5": lambda ratio, top: np.minimum(ratio, max(4, 0.7 * top)) / 2,
}
HC_TYPES = ("HC0", "HC1", *_POWERS)


def _sandwich(fit: Fit, meat: Array, method: str, **about: Any) -> pd.DataFrame:
    """From the meat in whitened coordinates, where the bread is the identity and no digits cancel."""
    kept = ~fit.parameters.aliased
    factor, names = fit.parameters.unscaled_factor[kept], pd.Index(fit.parameters.names)[kept]
    out = pd.DataFrame(factor @ meat @ factor.T, names, names)
    out.attrs = {"method": method, **about}
    return out


@checks_options
def vcovHC(model: Any, type: str = "HC3") -> pd.DataFrame:
    """The covariance of the coefficients under unequal variances: "HC0" to "HC5", "HC4m", or "const" for the usual.

    >>> fb.vcovHC(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2)
                 (Intercept)    wt
    (Intercept)         5.89 -1.74
    wt                 -1.74  0.54
    """
    type = one_of("type", type, ["const", "HC", *HC_TYPES])
    fit = with_scores(model, "vcovHC()", type)
    if type == "const":
        return _sandwich(fit, np.eye(fit.parameters.unscaled_factor.shape[1]) * fit.parameters.dispersion, "classical")
    mean = fit.rank / fit.nobs or 1
    top = max(fit.reduce(lambda rows: rows.leverage.max(initial=0))) / mean if type == "HC5" else 0

    # Outside a family, whole weights are frequencies: each of a row's cases has its own score.
    counted = fit.recipe.weights and not fit.family and fit.likelihood.weights_are == "frequencies"
    counted = counted and not any(fit.reduce(lambda rows: fractional(rows.prior_weights).any()))

    def of_part(rows: FittedRows) -> Any:
        if not isinstance(rows.estimate, FamilyEstimate):
            cases = np.maximum(rows.prior_weights, 1) if counted else np.ones(rows.frame.count)
            return sum(block / cases[at] @ block.T for at, block in whitened_scores(rows))
        squares = working_scores(rows) ** 2
        if type in _POWERS:
            if (alone := rows.leverage == 1).any():
                raise FormulaBenchError(
                    f"{type} is not defined, because row {rows.frame.index[alone.argmax()]} has a leverage of 1: it "
                    'alone decides a coefficient. Use type="HC1", or merge its level with another.'
                )
            squares /= (1 - rows.leverage) ** _POWERS[type](rows.leverage / mean, top)
        half = r_factor_of(rows.columns, squares) @ rows.estimate.parameters.unscaled_factor
        return half.T @ half

    small_sample = fit.nobs / (fit.df_residual or np.nan) if type == "HC1" else 1
    return _sandwich(fit, np.sum(fit.reduce(of_part), axis=0) * small_sample, f"robust {type}")


def read_white_adjust(model: Any, vcov: Any, white_adjust: bool | str) -> Any:
    """`vcov`, or the covariance that car's `white.adjust` stands for: "hc0" to "hc4", and "hc3" if it is true."""
    if not white_adjust:
        return vcov
    if vcov is not None:
        raise FormulaBenchError("Give vcov or white_adjust, not both.")
    kind = "hc3" if white_adjust is True else one_of("white_adjust", white_adjust, [f"hc{k}" for k in range(5)])
    return vcovHC(model, kind.upper())


@checks_options
def vcovCL(
    model: Any, cluster: Any = None, type: str | None = None, cadjust: bool = True, fix: bool = False
) -> pd.DataFrame:
    """The covariance of the coefficients where errors are correlated within clusters.

    `cluster` is a column, a formula such as "~ firm + year", or values for each row. `type` is "HC0" to "HC3": by
    default "HC1" for a linear model and "HC0" for a GLM. `cadjust` multiplies by G / (G - 1) for G clusters. `fix`
    sets the negative eigenvalues that several ways of clustering can give to zero.

    >>> fit = fb.lm("weight ~ Time", fb.data("ChickWeight"))
    >>> round(float(fb.vcovCL(fit, "Chick").loc["Time", "Time"]), 3)
    0.281
    """
    default = "HC1" if isinstance(fit := as_fit(model), LeastSquares) else "HC0"
    type = one_of("type", type or default, HC_TYPES[:4])
    fit = with_scores(fit, "vcovCL()", type)
    ways = [bind(fit, "cluster", way) for way in _ways(cluster, fit)]
    small_sample = (fit.nobs - 1) / (fit.df_residual or np.nan) if type == "HC1" else 1
    if not ways:  # every row is a cluster
        return vcovHC(fit, "HC0" if type == "HC1" else type) * _adjustment(fit.nobs, type, cadjust) * small_sample
    meat: Any = 0
    counts: list[int] = []
    for size in range(1, len(ways) + 1):  # rows that share several clusters must count once: inclusion and exclusion
        for chosen in itertools.combinations(ways, size):
            scores = _cluster_scores(fit, chosen, type)
            meat -= (-1) ** size * scores.T @ scores * _adjustment(len(scores), type, cadjust)
            counts.append(len(scores))
    by = series(f"{_name(way)} ({count:,} clusters)" for way, count in zip(ways, counts, strict=False))
    method = f"clustered by {by}" + f", of type {type}" * (type != default)
    out = _sandwich(fit, meat * small_sample, method, clusters=min(counts))
    if fix:
        sizes, axes = np.linalg.eigh(out)
        out.iloc[:] = axes * np.maximum(sizes, 0) @ axes.T
    return out


def _name(way: Node) -> str:
    return shown(way) if names_in(way) else "the values given"


def _adjustment(count: int, type: str, cadjust: bool) -> float:
    if count < 2:
        raise FormulaBenchError(
            "All the rows are in one cluster. Clustered errors need at least two, and many to be good."
        )
    return (count / (count - 1)) ** (bool(cadjust) - (type in ("HC2", "HC3")))


def _ways(cluster: Any, fit: Fit) -> list[Any]:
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


def _cluster_scores(fit: Fit, ways: tuple[Node, ...], type: str) -> Array:
    """A row of summed scores for each cluster. HC2 and HC3 divide them by a power of I less the cluster's leverage."""
    estimate, rank, by_leverage = fit.estimate, fit.parameters.unscaled_factor.shape[1], type in ("HC2", "HC3")
    each = fit.design.over(lambda frame: FittedRows(frame, estimate), ways)
    parts = each(functools.partial(_cluster_sums, ways=ways, by_leverage=by_leverage))
    levels = list(range(len(ways)))
    sums = (parts[0] if len(parts) == 1 else pd.concat(parts).groupby(level=levels, observed=True).sum()).to_numpy()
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
    groups, rank = (
        keys.groupby(list(keys), sort=False, observed=True),
        rows.estimate.parameters.unscaled_factor.shape[1],
    )
    codes = groups.ngroup().to_numpy()
    if by_leverage and groups.ngroups * rank**2 > MAX_CLUSTER_VALUES:
        raise FormulaBenchError(
            f'{groups.ngroups:,} clusters with {rank:,} coefficients are too many for HC2 and HC3. Use type="HC1".'
        )
    sums = np.zeros((1 + rank + by_leverage * rank**2, groups.ngroups))
    np.add.at(sums[0], codes, rows.prior_weights)
    for indices, block in whitened_scores(rows):
        for total, column in zip(sums[1:], block, strict=False):
            np.add.at(total, codes[indices], column)
    for indices, block in rows.projections(rows.estimate.parameters.unscaled_factor) if by_leverage else ():
        pairs = itertools.product(block * rows.working_weights[indices], block)
        for total, (one, other) in zip(sums[1 + rank :], pairs, strict=True):
            np.add.at(total, codes[indices], one * other)
    return pd.DataFrame(sums.T, groups.size().index)


@checks_options
def NeweyWest(
    model: Any, lag: int | None = None, order_by: Any = None, prewhite: bool = True, adjust: bool = False
) -> pd.DataFrame:
    """The covariance of the coefficients where errors are correlated in the order of the rows, or of `order_by`.

    By default, `lag` is chosen as by Newey and West (1994). `prewhite` first removes a VAR(1) from the scores, and
    `adjust` multiplies by n / (n - p).

    >>> fit = fb.lm("Employed ~ GNP", fb.data("longley"))
    >>> round(float(fb.coeftest(fit, fb.NeweyWest(fit, lag=2)).loc["GNP", "Std. Error"]), 4)
    0.0017
    """
    from statsmodels.stats.sandwich_covariance import S_hac_simple

    fit = with_scores(model, "NeweyWest()")
    rows, width = fit.rows("NeweyWest()"), fit.parameters.unscaled_factor.shape[1]
    scores, recolour = np.empty((rows.frame.count, width)), np.eye(width)
    for indices, block in whitened_scores(rows):
        scores[indices] = block.T
    order = np.flatnonzero(rows.prior_weights > 0)
    if order_by is not None:
        times = values.to_python(present(rows.frame, "order_by", bind(fit, "order_by", order_by)))
        order = order[pd.Series(times).iloc[order].argsort(kind="stable")]
    scores = scores[order]
    if prewhite:
        if len(scores) <= width + 1:
            raise FormulaBenchError("There are too few rows to prewhiten the scores. Give prewhite=False.")
        slopes = np.linalg.lstsq(scores[:-1], scores[1:])[0]
        scores, recolour = scores[1:] - scores[:-1] @ slopes, np.linalg.inv(recolour - slopes)
    lag = _bandwidth(fit, scores, prewhite) if lag is None else whole_number("lag", lag, 0, len(scores) - 1)
    meat = recolour.T @ S_hac_simple(scores, lag) @ recolour * (fit.nobs / (fit.df_residual or np.nan) if adjust else 1)
    return _sandwich(fit, meat, f"Newey-West, with lag {lag}")


def _bandwidth(fit: Fit, scores: Array, prewhite: bool) -> int:
    """For Bartlett's kernel, from the autocovariances of the sum of the slopes' scores."""
    kept = ~fit.parameters.aliased
    slopes = np.array([term is None or bool(term.variables) for term in fit.parameters.terms], float)[kept]
    total = scores @ np.linalg.lstsq(fit.parameters.unscaled_factor[kept], slopes if slopes.any() else slopes + 1)[0]
    lags = np.arange(1, int((3 if prewhite else 4) * (fit.nobs / 100) ** (2 / 9)) + 1)
    products = np.array([total[lag:] @ total[:-lag] for lag in lags])
    ratio = 2 * lags @ products / (total @ total + 2 * products.sum() or np.inf)
    return min(int(1.1447 * (ratio**2 * fit.nobs) ** (1 / 3)), len(scores) - 1)
