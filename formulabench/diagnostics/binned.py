"""Residuals averaged within bins (Gelman and Hill 2007), which show a pattern where single ones are only 0 or 1."""

import math
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.inference.variables import bind, present
from formulabench.kinds import as_fit
from formulabench.options import checks_options, whole_number
from formulabench.rlang.values import numbers
from formulabench.tables import Table


def _bins(x: Array, count: int) -> Array:
    """Each value's bin, from 0. They are of equal size, but that ties stay together."""
    starts = np.sort(x)[len(x) * np.arange(1, count) // count]
    return np.unique(np.searchsorted(starts, x, "right"), return_inverse=True)[1]


@checks_options
def binned_residuals(model: Any, x: Any = None, nclass: int | None = None) -> Table:
    """The mean residual, `ybar`, in `nclass` bins of the fitted values, or of a variable `x`.

    If the model is right, about 95% lie within `bound` of zero: two standard errors, by the model's own variance.
    `2se` is the same from the bin's spread, as in R's arm. `binnedplot` draws them.

    >>> fit = fb.glm("case ~ spontaneous + age", fb.data("infert"), "binomial")
    >>> fb.binned_residuals(fit, "age", nclass=3)["ybar"].round(3).tolist()
    [0.013, -0.004, -0.004]
    """
    fit = as_fit(model)
    if fit.response == "multivariate" or fit.tau not in (None, 0.5):
        raise FormulaBenchError("Binned residuals need a model of the mean of one response. Use residuals().")
    rows = fit.rows("Binning the residuals")
    residuals, used = rows.residuals("response"), rows.prior_weights > 0
    along = (rows.mu if x is None else numbers(present(rows.frame, "x", bind(fit, "x", x))))[used]
    variance = rows.estimate.response_variance(rows)
    variance = variance if variance is None else variance[used]
    table = bin_means(along, residuals[used], rows.prior_weights[used], variance, nclass)
    table.notes += tuple(fit.caveats())
    return table


def bin_means(along: Array, residuals: Array, weights: Array, variance: Array | None, nclass: int | None) -> Table:
    count = len(along)
    if nclass is None:
        nclass = math.isqrt(count) if count >= 100 else 10 if count > 10 else max(count // 2, 1)
    bins = _bins(along, whole_number("nclass", nclass, 1, count, " with these rows"))
    sizes, totals = np.bincount(bins), np.bincount(bins, weights)

    def mean(values: Array) -> Array:
        return np.bincount(bins, weights * values) / totals

    ybar, ends = mean(residuals), pd.Series(along).groupby(bins)
    spread = mean(weights * (residuals - ybar[bins]) ** 2) * sizes / np.where(sizes > 1, sizes - 1, np.nan)
    columns = {"xbar": mean(along), "ybar": ybar, "n": sizes, "x.lo": ends.min(), "x.hi": ends.max()}
    columns["2se"] = 2 * np.sqrt(spread / totals)
    columns["bound"] = columns["2se"] if variance is None else 2 * np.sqrt(mean(variance) / totals)
    outside = np.count_nonzero(np.abs(ybar) > columns["bound"])
    note = f"Outside the bounds: {outside:,} of {len(sizes):,} bins. About 5% would be if the model were right."
    return Table.of(columns, notes=[note], digits=4, na_rep="")
