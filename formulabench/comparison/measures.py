"""What the statistics of one model are made from. Everything that needs its rows comes from one pass."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from formulabench.diagnostics.discrimination import Ranking
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import Deviance, Leverage, is_linear_model
from formulabench.models.estimate import FittedRows, leave_one_out
from formulabench.models.fit import Fit
from formulabench.models.losses import MEAN, MEDIAN, check_loss, mape_problem
from formulabench.models.scales import Scale
from formulabench.models.shared_factors import normal_log_likelihood

T = TypeVar("T")


class Blank(FormulaBenchError):
    """Why a statistic has no value for a model."""


def or_blank(compute: Callable[..., T], *arguments: Any) -> T:
    """A refusal leaves one cell blank, and the rest of the table standing."""
    try:
        return compute(*arguments)
    except FormulaBenchError as error:
        raise Blank(error.message.rstrip(".")) from None


class RowSums(NamedTuple):
    """Sums over the rows that have weight. Errors are in the original units."""

    weight: float
    total: float  # of the response
    spread: float  # its sum of squares about the mean
    squares: float  # of the errors, weighted
    press: float  # NaN where there is no exact shortcut
    unit_leverage: float  # rows
    plain_squares: float
    absolute: float
    relative: float
    size: float  # of the response
    positive: float
    fractions: float  # responses other than 0 and 1
    pearson: float  # on the model's own scale, as is the next
    jumps: float  # squared, from one residual to the next
    smallest: float  # size of a response
    first: float  # residual
    last: float

    def plus(self, later: "RowSums") -> "RowSums":
        both = RowSums(*np.add(self, later))
        step = self.total / self.weight - later.total / later.weight
        return both._replace(
            spread=both.spread + step**2 * self.weight * later.weight / both.weight,
            jumps=both.jumps + (later.first - self.last) ** 2,
            smallest=min(self.smallest, later.smallest),
            first=self.first,
            last=later.last,
        )


@one_blas_thread  # its products are too small to share out
def _row_sums(rows: FittedRows, scale: Scale, weighted: bool, press: bool) -> RowSums | None:
    prior = rows.observed.weights if rows.frame.count else np.zeros(0)
    if prior is not None and not prior.any():
        return None
    used = slice(None) if prior is None or prior.all() else prior > 0
    weights = prior[used] if weighted and prior is not None else None

    residual_type = "pearson" if "pearson" in rows.estimate.residual_types else "response"

    def product(a: Array, b: Array) -> Any:
        return a @ (b if weights is None else weights * b)

    with np.errstate(all="ignore"):
        y, mu, pearson = scale.original(rows)[used], rows.mu[used], rows.residuals(residual_type)[used]
        errors, size, jumps = np.abs(y - scale.inverse(mu)), np.abs(y), np.diff(pearson)
        weight, total = (len(y), y.sum()) if weights is None else (weights.sum(), np.dot(weights, y))
        centred, deleted, unit_leverage = y - total / weight, np.nan, 0
        if press:
            z, leverage = rows.y[used], rows.leverage[used]
            missed = y - scale.inverse(z - leave_one_out(z - mu, leverage))
            deleted, unit_leverage = product(missed, missed), int(np.count_nonzero(leverage >= 1))
        return RowSums(
            weight=weight,
            total=total,
            spread=product(centred, centred),
            squares=product(errors, errors),
            press=deleted,
            unit_leverage=unit_leverage,
            plain_squares=errors @ errors,
            absolute=errors.sum(),
            relative=(errors / size).sum(),
            size=size.sum(),
            positive=(y > 0).sum(),
            fractions=((y != 0) & (y != 1)).sum(),
            pearson=np.dot(pearson, pearson),
            jumps=np.dot(jumps, jumps),
            smallest=size.min(),
            first=pearson[0],
            last=pearson[-1],
        )


class Measures:
    """One model's measures, each computed when it is first asked for."""

    def __init__(self, name: str, fit: Fit, weighted: bool = True, scale: Scale | None = None) -> None:
        self.name, self.fit, self.weighted, self.scale = name, fit, weighted, scale or fit.scale
        self.n, self.p, self.intercept = fit.nobs, fit.npar, fit.recipe.intercept
        self.by_deviance = fit if isinstance(fit, Deviance) else None
        self.least_squares = is_linear_model(fit)
        self.centred = fit.loss is not None and fit.predicts in (MEAN, MEDIAN)  # so that its errors mean something
        self.linear = self.centred and fit.additive
        self.smoother = self.linear and isinstance(fit, Leverage) and not fit.picks_columns
        self._own_units = self.least_squares and self.scale.plain and weighted  # so the fit's own sums will do

    @cached_property
    def row_sums(self) -> RowSums:
        work = functools.partial(_row_sums, scale=self.scale, weighted=self.weighted, press=self.smoother)
        return functools.reduce(RowSums.plus, filter(None, or_blank(self.fit.reduce, work)))

    @property
    def rss(self) -> float:
        return np.float64(self.fit.deviance if self._own_units else self.row_sums.squares)

    @property
    def sst(self) -> float:
        if self._own_units and self.by_deviance:
            return np.float64(self.by_deviance.null_deviance)
        return self.row_sums.spread + (0 if self.intercept else self.row_sums.total**2 / self.row_sums.weight)

    @property
    def exact(self) -> bool:
        return bool(self.least_squares and self.by_deviance and self.fit.deviance <= self.by_deviance.rounding)

    @property
    def log_likelihood(self) -> float:
        """Exact fits all get that of one tiny error, so that their parameters rank them, and not their rounding."""
        if self.exact and self.by_deviance:
            return normal_log_likelihood(self.fit.design, self.by_deviance.rounding)
        return self.fit.log_likelihood

    @property
    def counted(self) -> float:
        if np.isnan(self.p):
            raise Blank("its parameters cannot be counted")
        return self.p

    def spare(self, more: float = 0) -> float:
        """The rows beyond the parameters, and beyond `more`."""
        if self.n - self.counted - more <= 0:
            raise Blank("there are too few rows for so many parameters")
        return self.n - self.p - more

    @property
    def press(self) -> float:
        if not self.smoother:
            raise Blank("leaving a row out has no exact shortcut in this kind of model; see cv")
        if self.row_sums.unit_leverage:
            raise Blank("a row has a leverage of 1, so the other rows cannot predict it")
        return self.row_sums.press

    @property
    def mape_problem(self) -> str | None:
        return mape_problem(self.row_sums.smallest, self.row_sums.size / self.n, 0 < self.row_sums.positive < self.n)

    @cached_property
    def mean_loss(self) -> float:
        """Of a model of a quantile, in the original units."""
        fit, scale, weighted = self.fit, self.scale, self.weighted
        assert fit.tau
        loss = check_loss(fit.tau if scale.increasing else 1 - fit.tau)

        def of_part(rows: FittedRows) -> tuple[float, float]:
            weights = rows.prior_weights if weighted else np.sign(rows.prior_weights)
            return loss.of_rows(scale.original(rows), scale.inverse(rows.mu)) @ weights, weights.sum()

        return np.divide(*np.sum(self.fit.reduce(of_part), axis=0))

    @property
    def durbin_watson(self) -> float:
        self.spare()
        return self.row_sums.jumps / self.row_sums.pearson

    @property
    def auc(self) -> float:
        return Ranking.of_rows(or_blank(self.fit.rows, "Ranking the fitted values"), self.weighted).auc
