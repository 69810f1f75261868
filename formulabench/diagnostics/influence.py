"""What leaving out one row would change. All of it follows from the row's residual and leverage, with no refit."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from formulabench.diagnostics.footing import classical
from formulabench.engine.columns import Array, Rows
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import one_of
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.model_list import as_fit


def projections(rows: FittedRows, matrix: Array) -> Iterator[tuple[Rows, Array]]:
    """(X @ matrix).T, a block at a time, with the indices of the block's rows."""
    layout = rows.layout
    local = [chunk.to_local(matrix) for chunk in layout.chunks]
    with one_blas_thread:  # a block is too small to repay starting more
        for block in layout.blocks:
            yield block.indices, layout.load(block).times(local[block.chunk])


class Deletion:
    """The measures for some rows of a fit with this deviance. For a GLM they are one-step approximations."""

    def __init__(self, rows: FittedRows, deviance: float) -> None:
        self.rows, self.estimate, self.deviance, self.hat = rows, rows.estimate, deviance, rows.leverage
        self.rank = rows.estimate.cov_factor.shape[1]
        self.room = np.where(self.hat < 1, 1 - self.hat, np.nan)  # a row that fixes its own fit cannot be judged
        self.linear = rows.family.name == "gaussian" and rows.family.canonical

    @cached_property
    def pearson(self) -> Array:
        return self.rows.residuals("pearson")

    @cached_property
    def residual(self) -> Array:
        return self.pearson if self.linear else self.rows.residuals("deviance")

    @cached_property
    def sigma(self) -> Array:
        """The residual standard deviation without the row."""
        left = self.deviance - np.where(self.hat < 1, self.residual**2 / self.room, 0)
        if self.linear:  # where the other rows fit exactly, rounding decides the sign
            left = np.maximum(left, 0)
        return np.sqrt(left / (self.estimate.df_residual - 1 or np.nan))

    def rstandard(self, type: str = "deviance") -> Array:
        if type == "predictive":
            return self.residual / self.room
        return (self.pearson if type == "pearson" else self.residual) / np.sqrt(self.estimate.dispersion * self.room)

    def rstudent(self) -> Array:
        change = np.sign(self.residual) * np.sqrt(self.residual**2 + self.hat * self.pearson**2 / self.room)
        return change if self.rows.family.name in ("binomial", "poisson") else change / self.sigma

    def cooks_distance(self) -> Array:
        return (self.pearson / self.room) ** 2 * self.hat / (self.estimate.dispersion * self.rank)

    def dffits(self) -> Array:
        return self.residual * np.sqrt(self.hat) / (self.sigma * self.room)

    def covratio(self) -> Array:
        return (self.sigma**2 * self.estimate.df_residual / self.deviance) ** self.rank / self.room

    def dfbeta(self, scaled: bool = False) -> dict[str, Array]:
        kept, root = ~np.isnan(self.estimate.coefficients), self.estimate.cov_factor
        directions = root @ root[kept].T / (np.linalg.norm(root[kept], axis=1) if scaled else 1)
        pull = np.sqrt(self.rows.working_weights) * self.residual / self.room / (self.sigma if scaled else 1)
        pull[self.hat == 1] = 0
        out = np.empty((self.rank, len(pull)))
        for indices, block in projections(self.rows, directions):
            out[:, indices] = block * pull[indices]
        return dict(zip(np.array(self.estimate.recipe.names, object)[kept], out, strict=True))


def measured(fit: Fit, measure: Callable[[Deletion], Array | Mapping[str, Array]]) -> Any:
    """A measure for each row, with the data's index. As in R, rows with a weight of zero are left out."""
    deviance = fit.deviance

    def work(rows: FittedRows) -> Array | Mapping[str, Array]:
        with np.errstate(all="ignore"):
            return measure(Deletion(rows, deviance))

    out = fit.per_row(work)
    return out if fit.nobs == fit.design.count else out[fit.per_row(lambda rows: rows.prior_weights) != 0]


def hatvalues(model: Any) -> Any:
    """The leverages: how far each row decides its own fitted value.

    >>> fb.hatvalues(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmax()
    'Lincoln Continental'
    """
    fit = as_fit(model)  # a ridge or a gp is linear in the response too
    fit = fit if fit.estimate.loss == "squares" else classical(fit, "hatvalues()")
    return measured(fit, lambda rows: rows.hat).fillna(0)


def rstandard(model: Any, type: str = "deviance") -> Any:
    """Residuals scaled to a variance of one: "deviance" or "pearson". "predictive" gives leave-one-out errors.

    >>> round(float(fb.rstandard(fb.lm("mpg ~ wt", fb.data("mtcars")))["Fiat 128"]), 3)
    2.335
    """
    type = one_of("type of residual", type, ["deviance", "pearson", "predictive", "sd.1"])
    return measured(classical(model, "rstandard()"), lambda rows: rows.rstandard(type))


def rstudent(model: Any) -> Any:
    """Residuals scaled by the error variance of the fit without their row.

    >>> round(float(fb.rstudent(fb.lm("mpg ~ wt", fb.data("mtcars")))["Fiat 128"]), 3)
    2.538
    """
    return measured(classical(model, "rstudent()"), Deletion.rstudent)


def cooks_distance(model: Any) -> Any:
    """How far each row moves all the coefficients, on the scale of an F statistic.

    >>> fb.cooks_distance(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmax()
    'Chrysler Imperial'
    """
    return measured(classical(model, "cooks_distance()"), Deletion.cooks_distance)


def dffits(model: Any) -> Any:
    """How far each row moves its own fitted value, in standard errors.

    >>> round(float(fb.dffits(fb.lm("mpg ~ wt", fb.data("mtcars"))).max()), 2)
    1.1
    """
    return measured(classical(model, "dffits()"), Deletion.dffits)


def covratio(model: Any) -> Any:
    """The determinant of the coefficients' covariance without each row, over that with it.

    >>> fb.covratio(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmin()
    'Fiat 128'
    """
    return measured(classical(model, "covratio()"), Deletion.covratio)


def dfbeta(model: Any) -> Any:
    """How far each row moves each coefficient: the estimate with the row, less that without it.

    >>> fb.dfbeta(fb.lm("mpg ~ wt", fb.data("mtcars"))).loc["Fiat 128"].round(2).to_dict()
    {'(Intercept)': 1.04, 'wt': -0.25}
    """
    return measured(classical(model, "dfbeta()"), Deletion.dfbeta).fillna(0)


def dfbetas(model: Any) -> Any:
    """`dfbeta`, in standard errors.

    >>> fb.dfbetas(fb.lm("mpg ~ wt", fb.data("mtcars")))["wt"].idxmax()
    'Chrysler Imperial'
    """
    return measured(classical(model, "dfbetas()"), lambda rows: rows.dfbeta(scaled=True)).fillna(0)
