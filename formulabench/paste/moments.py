"""Bindings that summarise data: their centre, their spread and their correlations."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design import learners
from formulabench.engine.descriptive import box, quantiles
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.session import Session
from formulabench.rlang import values
from formulabench.rlang.base.algebra import solve
from formulabench.rlang.calls import Function, binder
from formulabench.rlang.coercion import as_matrix, numeric_matrix
from formulabench.rlang.joining import transposed
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import NAN, Array, Dates, Double, from_array, is_frame, is_matrix
from formulabench.tables.numbers import P_FLOOR, format_p

_QUANTILES = (
    "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull",
    "linear", "median_unbiased", "normal_unbiased",
)  # fmt: skip

_METHODS = ("pearson", "kendall", "spearman")
_USES = ("everything", "complete.obs", "pairwise.complete.obs", "na.or.complete", "all.obs")
bind = binder("Summaries of data")


def _in_units_of(x: Any, found: Array) -> Double:
    """Dates stay dates, and a difftime keeps its units."""
    kept = {name: x.attributes[name] for name in ("class", "units") if "units" in x.attributes}
    return (Dates if isinstance(x, Dates) else Double)(found, kept)


@bind("mean", "x trim na.rm")
def mean(x: Any, trim: Any = 0, na_rm: bool = False) -> Any:
    present = learners.numeric_values(x, na_rm)
    found = np.array([present.mean(dtype=np.longdouble) if len(present) else NAN], float)  # R's last digit needs that
    found = learners.mean(present, trim) if values.number(trim) and len(present) else found
    return _in_units_of(x, found)


@bind("quantile")
def quantile(
    x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False, names: bool = True, type: Any = 7
) -> Any:
    if not na_rm and values.gaps(x).any():
        raise FormulaBenchError("quantile() needs na.rm = TRUE where values are missing.")
    present, rule = cells(x)[~values.gaps(x)], _QUANTILES[values.whole(type, 1, 9) - 1]
    found = _in_units_of(x, quantiles(present, cells(probs), rule))
    return found.named(f"{100 * p:.7g}%" for p in cells(probs)) if names else found


@bind("median", "x na.rm")
def median(x: Any, na_rm: bool = False) -> Any:
    present = learners.numeric_values(x, na_rm)
    return _in_units_of(x, np.array([np.median(present) if len(present) else np.nan]))


@bind("IQR", "x na.rm type")
def interquartile_range(x: Any, na_rm: bool = False, type: Any = 7) -> Array:
    return np.diff(quantile(x, (0.25, 0.75), na_rm, False, type).values)


@bind("weighted.mean", "x w ?... na.rm")
def weighted_mean(x: Array, w: Array | None = None, na_rm: bool = False) -> float:
    if len(weights := np.ones(len(x)) if w is None else w) != len(x):
        raise FormulaBenchError("x and w must have the same length.")
    kept = (weights != 0) & ~(na_rm & np.isnan(x))
    return float(np.average(x[kept], weights=weights[kept])) if weights[kept].sum() else NAN


@bind("mad")
def mad(x: Any, center: float | None = None, constant: float = 1.4826, na_rm: bool = False) -> Any:
    present = learners.numeric_values(x, na_rm)
    return (
        constant * np.median(np.abs(present - (np.median(present) if center is None else center)))
        if len(present)
        else np.nan
    )


@bind("fivenum")
def fivenum(x: Array, na_rm: bool = True) -> Array:
    return box(x, 0).stats if na_rm or not np.isnan(x).any() else np.full(5, np.nan)


@bind("cov2cor")
def cov2cor(V: Any) -> Any:
    from statsmodels.stats.moment_helpers import cov2corr

    found = cov2corr((V := as_matrix(V)).array)
    np.fill_diagonal(found, 1)
    return Double(found.ravel("F"), V.attributes)


@bind("mahalanobis")
def mahalanobis(x: Any, center: Array, cov: Any, inverted: bool = False) -> Any:
    rows = as_matrix(x) if _is_table(x) else transposed(x)
    away = numeric_matrix(rows) - center
    return Double((away @ (as_matrix(cov) if inverted else solve(cov)).array * away).sum(axis=1)).named(
        rows.dimnames[0]
    )


def _association(x: Any, y: Any, use: str, method: str, scaled: bool) -> Any:
    """Correlations if `scaled`, or else covariances."""
    left, right = as_matrix(x), as_matrix(x if y is None else y)
    if left.dim[0] != right.dim[0]:
        raise FormulaBenchError("x and y must have the same number of rows.")
    checked_length((left.dim[1] + right.dim[1] * (y is not None)) ** 2)
    both = pd.DataFrame(np.column_stack([numeric_matrix(z) for z in ([left, right] if y else [left])]))
    rule, method = one_of("use", use, _USES), one_of("method", method, _METHODS)
    if rule == "all.obs" and both.isna().any(axis=None):
        raise FormulaBenchError('Values are missing, which use = "all.obs" does not allow.')
    both = both.dropna() if rule in ("complete.obs", "na.or.complete") else both
    least = max(2, len(both) * (rule == "everything"))
    found = (both.corr(method, least) if scaled else _covariances(both, method, rule, least)).to_numpy()[
        : left.dim[1], -right.dim[1] :
    ]
    if scaled and y is None and len(both) > 1 and rule in ("everything", "all.obs"):
        found = np.where(np.eye(len(found)), 1, found)
    return from_array(found, [left.dimnames[1], right.dimnames[1]]) if _is_table(x) or _is_table(y) else found.item()


def _covariances(columns: pd.DataFrame, method: str, rule: str, least: int) -> pd.DataFrame:
    if method == "pearson":
        return columns.cov(least)
    if rule == "pairwise.complete.obs":
        raise FormulaBenchError('Covariances of ranks cannot have use = "pairwise.complete.obs".')
    if method == "spearman":
        return columns.rank().cov(least)
    untied = np.array([len(x) ** 2 - (x.value_counts() ** 2).sum() for _, x in columns.items()], float)  # ordered pairs
    return columns.corr(method, least) * np.sqrt(np.outer(untied, untied))


def _is_table(x: Any) -> bool:
    return is_frame(x) or is_matrix(x)


@bind("cor")
def cor(x: Any, y: Any = None, use: str = "everything", method: str = "pearson") -> Any:
    return _association(x, y, use, method, scaled=True)


@bind("cov")
def cov(x: Any, y: Any = None, use: str = "everything", method: str = "pearson") -> Any:
    return _association(x, y, use, method, scaled=False)


@bind("var")
def var(x: Any, y: Any = None, na_rm: bool = False, use: str | None = None) -> Any:
    if y is None and use is None and not _is_table(x):
        return learners.moments(x, na_rm).variance
    return cov(x, y, use or ("complete.obs" if na_rm else "everything"))


@bind("format.pval", "pv digits eps")
def format_pval(session: Session, pv: Array, digits: int | None = None, eps: float = P_FLOOR) -> list[str]:
    return format_p(pv, digits or max(1, session.style.digits - 2), floor=eps)


@dataclass(eq=False, repr=False, kw_only=True)
class Ecdf(Function):
    steps: Array  # the sorted values


@bind("ecdf")
def ecdf(x: Array) -> Function:
    ordered = np.sort(x[~np.isnan(x)])
    share = functools.partial(np.searchsorted, ordered, side="right")
    return Ecdf("ecdf", lambda v: np.where(np.isnan(cells(v)), np.nan, share(cells(v)) / len(ordered)), steps=ordered)


@bind("approx", "x y xout !method n !yleft !yright rule")
def approx(x: Array, y: Array, xout: Array | None = None, n: int = 50, rule: int = 1) -> Any:
    """Tied values of x take their mean."""
    means = pd.Series(y, x).dropna().groupby(level=0).mean()
    at = np.linspace(means.index[0], means.index[-1], checked_length(n)) if xout is None else xout
    outside = np.nan if rule == 1 else None
    return {"x": at, "y": np.interp(at, means.index, means, outside, outside)}


def _shape(power: int, session: Session, call: Any, x: Any, na_rm: bool = False, type: int | None = None) -> float:
    """e1071 has three types, and subtracts 3 from the kurtosis. The package moments has the first, and does not."""
    from scipy import stats

    loaded = [name for name in session.packages if name in ("e1071", "moments")]
    package = getattr(call, "package", "").rstrip(":") or "".join(loaded[-1:])
    if package not in ("e1071", "moments"):
        raise Refusal("Packages define this in several ways. Load e1071 or moments.")
    found = cells(x)[~np.isnan(cells(x))] if na_rm else cells(x)
    type = int(one_of("type", str(type or (3 if package == "e1071" else 1)), ["1", "2", "3"]))
    excess = 3 * (power == 4)
    value = stats.skew(found, bias=type != 2) if power == 3 else stats.kurtosis(found, bias=type != 2) + excess
    return value * (1 - (type == 3) / len(found)) ** (power / 2) - excess * (package == "e1071")


bind("skewness", "x na.rm type")(functools.partial(_shape, 3))
bind("kurtosis", "x na.rm type")(functools.partial(_shape, 4))
