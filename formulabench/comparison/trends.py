"""Trends in a series, their forecasts, and the four kinds side by side."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.comparison.comparison import Comparison
from formulabench.comparison.options import whole_number
from formulabench.comparison.statistics import find_statistic
from formulabench.comparison.timeline import in_order
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, one_of, warn
from formulabench.models import accessors
from formulabench.models.fitting import lm
from formulabench.models.kinds.scurve import fit_s_curve
from formulabench.models.model_list import as_model_list
from formulabench.rlang.operators import MAX_LENGTH
from formulabench.tables import Table, render

MEASURES = ["MAPE", "MAD", "MSD"]


class Trend:
    """A fitted trend. This base is the straight line; other kinds change the model, or the way back from it."""

    kind, form, size, formula = "linear", "{} + {} * t", 2, "y ~ t"

    def __init__(self, series: Any) -> None:
        self.series, self.timeline = in_order(_read(series, self.kind, self.size))
        present = self.series.notna().to_numpy()
        self._t, self._y = self.timeline.t[present], self.series.to_numpy()[present]
        self.coefficients = pd.Series(self._fit(), [f"b{j}" for j in range(self.size)])
        self.fitted_values = pd.Series(self._curve(self.timeline.t), self.series.index)
        self.residuals = self.series - self.fitted_values.to_numpy()
        errors = np.abs(self.residuals.to_numpy()[present])
        self.MAPE = float(100 * np.mean(errors / np.abs(self._y))) if self._y.all() else np.nan
        self.MAD, self.MSD = float(errors.mean()), float(np.mean(errors**2))

    def _fit(self) -> Any:
        self._model = lm(self.formula, {"t": self._t, "y": self._y})
        return self._model.estimate.coefficients

    def _curve(self, t: Array) -> Array:
        return self._model.predict({"t": t}, type="original").to_numpy()

    def _ahead(self, t: Array, level: float) -> pd.DataFrame:
        return self._model.predict({"t": t}, type="original", interval="prediction", level=level)

    def forecast(self, h: int = 1, level: float = 0.95) -> pd.DataFrame:
        """The next `h` steps as `fit`, between the `lwr` and `upr` of a prediction interval."""
        h = whole_number("h", h, 1, MAX_LENGTH)
        return self._ahead(self.timeline.t[-1] + np.arange(1, h + 1), level).set_axis(self.timeline.after(h))

    @property
    def equation(self) -> str:
        return "y = " + self.form.format(*(f"{b:.6g}" for b in self.coefficients)).replace("+ -", "- ")

    @cached_property
    def notes(self) -> list[str]:
        problem = find_statistic("MAPE").conflict(Comparison(as_model_list(lm("y ~ 1", {"y": self._y}))))
        return [f"Do not judge by MAPE: {problem}."] if problem else []

    @property
    def measures(self) -> str:
        return ", ".join(f"{name} {getattr(self, name):.4g}".replace("nan", "undefined") for name in MEASURES)

    def __repr__(self) -> str:
        return "\n".join([f"{self.kind.capitalize()} trend: {self.equation}", self.measures, *render.wrap(self.notes)])


class Quadratic(Trend):
    kind, form, size, formula = "quadratic", "{} + {} * t + {} * t^2", 3, "y ~ t + I(t^2)"


class Exponential(Trend):
    kind, form, formula = "exponential", "{} * {}^t", "log(y) ~ t"

    def _fit(self) -> Any:
        if (lowest := self._y.min()) <= 0:
            raise FormulaBenchError(
                f"An exponential trend needs positive values, and one is {lowest:g}. Try another kind."
            )
        return np.exp(super()._fit())


class Saturating(Trend):
    kind, form, size = "s-curve", "1 / ({} + {} * {}^t)", 3

    def _fit(self) -> Any:
        self._shape = fit_s_curve(self._t, self._y)
        return self._shape.coefficients

    def _curve(self, t: Array) -> Array:
        return self._shape(t)

    def _ahead(self, t: Array, level: float) -> pd.DataFrame:
        """Near its estimate, the curve is a linear model in its own gradient, and that model gives the interval."""
        shape = self._shape
        tangent = lm("e ~ 0 + .", pd.DataFrame(shape.gradient(self._t)).assign(e=self._y - shape(self._t)))
        band = tangent.predict(pd.DataFrame(shape.gradient(t)), interval="prediction", level=level)
        if (past := shape.denominator(t) * shape.denominator(self._t[-1:]) <= 0).any():
            warn(f"The S-curve passes through infinity before step {past.argmax() + 1}, so the forecast ends there.")
        return band.add(np.where(past, np.nan, shape(t) - band["fit"]), axis=0)


TRENDS = {kind.kind: kind for kind in (Trend, Quadratic, Exponential, Saturating)}
accessors.summary.register(Trend, lambda model: model)
accessors.coef.register(Trend, lambda model: model.coefficients)
accessors.fitted.register(Trend, lambda model: model.fitted_values)
accessors.residuals.register(Trend, lambda model: model.residuals)


def _read(values: Any, kind: str, size: int) -> pd.Series:
    if hasattr(values, "dask") or np.ndim(values) != 1:
        raise FormulaBenchError('A trend needs one column of numbers in memory, such as data["sales"].')
    series = pd.Series(values).infer_objects()
    if series.dtype.kind not in "fiu" and series.notna().any():
        raise FormulaBenchError(f"A trend needs numbers, and this series holds {series.dtype}. Convert it first.")
    if np.isinf(series := series.astype(float)).any():
        raise FormulaBenchError("The series has infinite values. Make them missing (NaN) to leave them out.")
    if (count := series.count()) <= size:
        raise FormulaBenchError(f"There are too few values: the {kind} trend needs {size + 1}, and there are {count}.")
    return series


def trend(series: Any, kind: str = "linear") -> Trend:
    """Fit a "linear", "quadratic", "exponential" or "s-curve" trend in t = 1, 2, ... to a series.

    The result has `coefficients`, `fitted_values`, `residuals`, `MAPE`, `MAD` and `MSD`. Its `forecast(h)` carries the
    index forward, and `plot(result, h)` draws it all.

    >>> gnp = fb.data("longley").set_index("Year")["GNP"]
    >>> fb.trend(gnp, "quadratic")
    Quadratic trend: y = 214.139 + 19.7593 * t + 0.0599494 * t^2
    MAPE 2.125, MAD 7.445, MSD 86.06
    >>> fb.trend(gnp, "quadratic").forecast(2).round(1)
            fit    lwr    upr
    Year
    1963  567.4  538.1  596.6
    1964  589.2  556.5  621.9
    """
    return TRENDS[one_of("kind of trend", str(kind).lower().replace("_", "-"), TRENDS)](series)


def trend_analysis(series: Any) -> Table:
    """MAPE, MAD and MSD of the four trends, where lower is better. One that cannot be fitted is blank, with the reason.

    >>> fb.trend_analysis(fb.data("longley")["GNP"])
                 MAPE    MAD    MSD
    linear      2.168  7.530  87.35
    quadratic   2.125  7.445  86.06
    exponential 3.311 12.008 188.33
    s-curve     2.227  7.784  94.38
    Lowest MAPE: quadratic. Lowest MAD: quadratic. Lowest MSD: quadratic.
    """
    fits, failures = {"linear": Trend(series)}, []
    for kind in list(TRENDS)[1:]:
        try:
            fits[kind] = trend(series, kind)
        except FormulaBenchError as error:
            failures.append(f"{kind} could not be fitted: {error.message}")
    scores = pd.DataFrame([[getattr(fit, name) for name in MEASURES] for fit in fits.values()], list(fits), MEASURES)
    warnings, rounding = fits["linear"].notes, 1e-10 * fits["linear"].series.abs().max()
    sizes = {"MAPE": 1e-8, "MAD": rounding, "MSD": rounding**2}  # a tie goes to the kind that comes first
    lowest = {name: (scores[name] <= scores[name].min() + sizes[name]).idxmax() for name in MEASURES[bool(warnings) :]}
    said = " ".join(f"Lowest {name}: {kind}." for name, kind in lowest.items())
    return Table.of(scores.reindex(TRENDS), notes=[said, *warnings, *failures], digits=4, na_rep="")
