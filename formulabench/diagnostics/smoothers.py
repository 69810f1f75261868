"""Scatterplot smoothers, with R's fields. They show a shape, and are no models to compare: `gam` fits those."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.loess import LocalRegression, traces
from formulabench.engine.smoothing_spline import SPAR, Smoother, knot_count
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.models.summaries import Printout
from formulabench.tables.numbers import format_number

_ROBUST_FITS = 4


def _check(weights: Array, *values: Array) -> None:
    if not all(np.isfinite(each).all() for each in (weights, *values)) or (weights < 0).any() or not weights.any():
        raise FormulaBenchError("A smoother needs finite values, and weights that are not negative.")


class Loess(Printout):
    def __init__(
        self, x: Array, y: pd.Series, weights: Array, span: float, degree: int, robust: bool, cell: float | None
    ) -> None:
        _check(weights, x, y.to_numpy())
        if not (span > 0 and degree in (0, 1, 2) and 1 <= x.shape[1] <= 4 and np.ptp(x, axis=0).all()):
            raise FormulaBenchError("loess() needs 1 to 4 predictors that vary, a span above 0 and a degree up to 2.")
        self.n, self.x, self.y, self.weights, self._extrapolates = len(x), x, y, weights, cell is None
        trimmed = np.sort(x, axis=0)[(cut := int(np.ceil(0.1 * len(x)))) : len(x) - cut]
        self.divisor = trimmed.std(axis=0, ddof=1) if x.shape[1] > 1 else np.ones(1)
        if not (self.divisor > 0).all():
            raise FormulaBenchError("A predictor of loess() is constant but for a few rows. Leave it out.")
        self.robust, self._is_robust = np.ones(len(x)), robust
        for turn in range(_ROBUST_FITS if robust else 1):
            if turn:
                size = np.abs(self.residuals.to_numpy())
                self.robust = (1 - np.minimum(size / (6 * np.median(size) or np.inf), 1) ** 2) ** 2
            self._local = LocalRegression.of(x / self.divisor, weights * self.robust, span, degree, cell)
            self._factors = self._local.factors(self._local.x)
            self.fitted = self._through(*self._factors)
        if not robust:
            self.trace_hat, self.one_delta, self.two_delta = traces(*self._factors)
            self.enp = self.one_delta - self.n + 2 * self.trace_hat
            self.s = float(np.sqrt(weights @ self.residuals**2 / self.one_delta))

    def _through(self, left: Array | None, right: Array) -> Array:
        return right @ self.y.to_numpy() if left is None else left @ (right @ self.y.to_numpy())

    @property
    def residuals(self) -> pd.Series:
        return self.y - self.fitted

    def predict(self, x: Array, se: bool) -> dict[str, Array | float]:
        """As in R, an interpolated fit has no value beyond the data, and nor has a row with a gap."""
        known = np.isfinite(x).all(axis=1)
        if not self._extrapolates:
            known &= ((x >= self.x.min(axis=0)) & (x <= self.x.max(axis=0))).all(axis=1)
        (left, right), out = self._local.factors(x[known] / self.divisor), np.full((2, len(x)), np.nan)
        out[0, known] = self._through(left, right)
        if not se:
            return {"fit": out[0]}
        if self._is_robust:
            raise FormulaBenchError('A robust loess has no standard errors. Use family = "gaussian".')
        spread = right / np.sqrt(np.where(self.weights > 0, self.weights, np.inf))
        variances = (spread**2).sum(axis=1) if left is None else np.vecdot(left @ (spread @ spread.T), left)
        out[1, known] = self.s * np.sqrt(variances)
        return {"fit": out[0], "se.fit": out[1], "residual.scale": self.s, "df": self.one_delta**2 / self.two_delta}

    def __repr__(self) -> str:
        lines = [f"Number of Observations: {self.n}"]
        if not self._is_robust:
            lines += [f"Equivalent Number of Parameters: {self.enp:.2f}", f"Residual Standard Error: {self.s:.4g}"]
        return "\n".join(lines)


class SmoothingSpline(Printout):
    """`x` has the distinct values, and `y` the fit there. Without `spar` or `df`, cross-validation chooses."""

    def __init__(
        self, x: Array, y: Array, weights: Array, knots: int | None, spar: float | None, df: float | None, cv: bool
    ) -> None:
        _check(weights, x, y)
        weights, tolerance = (
            weights * np.count_nonzero(weights) / weights.sum(),
            1e-6 * np.ptp(np.quantile(x, [0.25, 0.75])),
        )
        if not tolerance > 0:
            raise FormulaBenchError("Half the values of x are equal, so there is no spline to fit.")
        _, first, self._at = np.unique(np.round((x - x.mean()) / tolerance), True, True)
        self.x, self.w, self._data, self._cv = x[first], np.bincount(self._at, weights), (y, weights), cv
        self.yin = np.bincount(self._at, weights * y) / np.where(self.w > 0, self.w, 1)
        self._smoother = Smoother(self.x, self.yin, self.w, min(knots or knot_count(len(first)), len(first)))
        self.spar = spar if spar is not None else self._with_df(df) if df is not None else _least(self._criterion)
        self.df, self.lambda_ = self._smoother.df(self.spar), self._smoother.penalty(self.spar)
        self.y, self.cv_crit = self.predict(self.x), self._criterion(self.spar)
        self.pen_crit = float(self.w @ (self.yin - self.y) ** 2)

    def _with_df(self, df: float) -> float:
        if not 1 < df <= len(self.x):
            raise FormulaBenchError(f"df must be above 1, and at most the {len(self.x):,} distinct values of x.")
        from scipy.optimize import brentq

        most, fewest = map(self._smoother.df, SPAR)
        return float(brentq(lambda spar: self._smoother.df(spar) - np.clip(df, fewest, most), *SPAR))

    def _criterion(self, spar: float) -> float:
        (y, weights), smoother = self._data, self._smoother
        residuals = y - (smoother.design @ smoother.coefficients(spar))[self._at]
        each = weights / np.where(self.w > 0, self.w, 1)[self._at]
        leverage = smoother.leverages(spar)[self._at] * each if self._cv else smoother.df(spar) / weights.sum()
        return float(np.average((residuals / (1 - leverage)) ** 2, weights=weights))

    @cached_property
    def lev(self) -> Array:
        return self._smoother.leverages(self.spar)

    @property
    def fitted(self) -> Array:
        return self.y[self._at]

    @property
    def residuals(self) -> Array:
        return self._data[0] - self.fitted

    def predict(self, x: Array, deriv: int = 0) -> Array:
        return self._smoother.at(self.spar, x, deriv)

    def __repr__(self) -> str:
        return (
            f"Smoothing Parameter  spar= {format_number(self.spar)}  lambda= {format_number(self.lambda_)}\n"
            f"Equivalent Degrees of Freedom (Df): {format_number(self.df)}\n"
            f"Penalized Criterion (RSS): {format_number(self.pen_crit)}\n"
            f"{'PRESS(l.o.o. CV)' if self._cv else 'GCV'}: {format_number(self.cv_crit)}"
        )


def _least(criterion: Callable[[float], float]) -> float:
    from scipy.optimize import minimize_scalar

    return float(minimize_scalar(criterion, bounds=SPAR, method="bounded").x)
