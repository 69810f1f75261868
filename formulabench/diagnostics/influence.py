"""What leaving out one row would change. All of it follows from the row's residual and leverage, with no refit."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.engine.threads import cached_property
from formulabench.errors import one_of
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, Leverage, needing
from formulabench.models.estimate import FittedRows, leave_one_out
from formulabench.models.fit import Fit
from formulabench.options import checks_options


class Deletion:
    """The measures for some rows of a fit. For a GLM they are one-step approximations."""

    def __init__(self, rows: FittedRows, family: Family, deviance: float, df: float) -> None:
        self.rows, self.family, self.deviance, self.df, self.hat = rows, family, deviance, df, rows.leverage
        self.parameters, self.linear = rows.estimate.parameters, family.linear
        self.factor = self.parameters.unscaled_factor
        self.rank = self.factor.shape[1]
        self.room = np.where(self.hat < 1, 1 - self.hat, np.nan)  # a row with unit leverage cannot be judged

    @classmethod
    def of(cls, fit: Deviance) -> Callable[[FittedRows], "Deletion"]:
        """A function of the rows that holds no fit, and so can be sent to a worker."""
        return functools.partial(cls, family=fit.family, deviance=fit.deviance, df=fit.df_residual)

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
        return np.sqrt(left / (self.df - 1 or np.nan))

    def rstandard(self, type: str = "deviance") -> Array:
        if type == "predictive":
            return leave_one_out(self.residual, self.hat)
        return (self.pearson if type == "pearson" else self.residual) / np.sqrt(self.parameters.dispersion * self.room)

    def rstudent(self) -> Array:
        change = np.sign(self.residual) * np.sqrt(self.residual**2 + self.hat * self.pearson**2 / self.room)
        known = not (self.family.estimates_dispersion or self.family.extra_parameters)
        return change if known else change / self.sigma

    def cooks_distance(self) -> Array:
        return (self.pearson / self.room) ** 2 * self.hat / (self.parameters.dispersion * self.rank)

    def dffits(self) -> Array:
        return self.residual * np.sqrt(self.hat) / (self.sigma * self.room)

    def covratio(self) -> Array:
        return (self.sigma**2 * self.df / self.deviance) ** self.rank / self.room

    def dfbeta(self, scaled: bool = False) -> dict[str, Array]:
        kept, factor = ~self.parameters.aliased, self.factor
        directions = factor @ factor[kept].T / (np.linalg.norm(factor[kept], axis=1) if scaled else 1)
        pull = np.sqrt(self.rows.working_weights) * self.residual / self.room / (self.sigma if scaled else 1)
        pull[self.hat == 1] = 0
        out = np.empty((self.rank, len(pull)))
        for indices, block in self.rows.projections(directions):
            out[:, indices] = block * pull[indices]
        return dict(zip(np.array(self.parameters.names, object)[kept], out, strict=True))


def _on_weighted_rows(fit: Fit, work: Callable[[FittedRows], Array | Mapping[str, Array]]) -> Any:
    """As in R, rows with a weight of zero are left out."""
    out = fit.per_row(work)
    return out if fit.nobs == fit.design.count else out[fit.per_row(lambda rows: rows.prior_weights) != 0]


def measured(model: Any, purpose: str, measure: Callable[[Deletion], Array | Mapping[str, Array]]) -> Any:
    """A measure for each row, with the data's index."""
    deletion = Deletion.of(fit := needing(Deviance, as_fit(model), purpose))

    def work(rows: FittedRows) -> Array | Mapping[str, Array]:
        with np.errstate(all="ignore"):
            return measure(deletion(rows))

    return _on_weighted_rows(fit, work)


@checks_options
def hatvalues(model: Any) -> Any:
    """The leverages: how far each row decides its own fitted value.

    >>> fb.hatvalues(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmax()
    'Lincoln Continental'
    """
    return _on_weighted_rows(needing(Leverage, as_fit(model), "hatvalues()"), lambda rows: rows.leverage).fillna(0)


@checks_options
def rstandard(model: Any, type: str = "deviance") -> Any:
    """Residuals scaled to a variance of one: "deviance" or "pearson". "predictive" gives leave-one-out errors.

    >>> round(float(fb.rstandard(fb.lm("mpg ~ wt", fb.data("mtcars")))["Fiat 128"]), 3)
    2.335
    """
    type = one_of("type of residual", type, ["deviance", "pearson", "predictive", "sd.1"])
    return measured(model, "rstandard()", lambda rows: rows.rstandard(type))


@checks_options
def rstudent(model: Any) -> Any:
    """Residuals scaled by the error variance of the fit without their row.

    >>> round(float(fb.rstudent(fb.lm("mpg ~ wt", fb.data("mtcars")))["Fiat 128"]), 3)
    2.538
    """
    return measured(model, "rstudent()", Deletion.rstudent)


@checks_options
def cooks_distance(model: Any) -> Any:
    """How far each row moves all the coefficients, on the scale of an F statistic.

    >>> fb.cooks_distance(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmax()
    'Chrysler Imperial'
    """
    return measured(model, "cooks_distance()", Deletion.cooks_distance)


@checks_options
def dffits(model: Any) -> Any:
    """How far each row moves its own fitted value, in standard errors.

    >>> round(float(fb.dffits(fb.lm("mpg ~ wt", fb.data("mtcars"))).max()), 2)
    1.1
    """
    return measured(model, "dffits()", Deletion.dffits)


@checks_options
def covratio(model: Any) -> Any:
    """The determinant of the coefficients' covariance without each row, over that with it.

    >>> fb.covratio(fb.lm("mpg ~ wt", fb.data("mtcars"))).idxmin()
    'Fiat 128'
    """
    return measured(model, "covratio()", Deletion.covratio)


@checks_options
def dfbeta(model: Any) -> Any:
    """How far each row moves each coefficient: the estimate with the row, less that without it.

    >>> fb.dfbeta(fb.lm("mpg ~ wt", fb.data("mtcars"))).loc["Fiat 128"].round(2).to_dict()
    {'(Intercept)': 1.04, 'wt': -0.25}
    """
    return measured(model, "dfbeta()", Deletion.dfbeta).fillna(0)


@checks_options
def dfbetas(model: Any) -> Any:
    """`dfbeta`, in standard errors.

    >>> fb.dfbetas(fb.lm("mpg ~ wt", fb.data("mtcars")))["wt"].idxmax()
    'Chrysler Imperial'
    """
    return measured(model, "dfbetas()", lambda rows: rows.dfbeta(scaled=True)).fillna(0)
