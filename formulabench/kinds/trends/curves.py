"""Trends in a series, and their forecasts."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from formulabench.design.learning import Design, learn
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, one_of, warn
from formulabench.kinds.linear import LinearFit
from formulabench.kinds.trends.s_curve import fit_s_curve
from formulabench.kinds.trends.timeline import Timeline, in_order
from formulabench.models.abilities import Forecast
from formulabench.models.families import GAUSSIAN
from formulabench.models.fit import Fit
from formulabench.models.fitting import specify
from formulabench.models.likelihood import Likelihood
from formulabench.models.losses import mape_problem
from formulabench.models.parameters import Label, Parameters
from formulabench.models.shared_factors import normal_log_likelihood
from formulabench.models.spec import Spec
from formulabench.models.summaries import named_vector
from formulabench.options import checks_options, whole_number
from formulabench.rlang.limits import MAX_LENGTH
from formulabench.tables import render

MEASURES = ["MAPE", "MAD", "MSD"]
_CORRELATED = 0.2  # a lesser autocorrelation hardly narrows an interval, however sure it is
_EXACT = 1e-9  # errors below this share of the values are those of arithmetic, or of the S-curve's search


class Trend(Forecast):
    """A model of y in t = 1, 2, ... This base is the straight line; the others change the curve."""

    kind, form, size, written = "linear", "{} + {} * t", 2, "y ~ t"
    null: tuple[int, ...] = (0, 0)  # where each coefficient has no effect; for the seasons, as for the last
    seasonal_form = " + season"
    parameters: Parameters = None  # type: ignore[assignment]

    def __init__(self, spec: Spec, design: Design, timeline: Timeline, label: Any, season: int | None) -> None:
        """`spec` is that of `written` and any seasons, as a linear model. `label` is the name of the series."""
        self.season, self.ranges = season, {}  # a forecast is meant to leave the range of t
        self._spec, self.design, self.nobs, self.timeline = spec, design, design.nobs, timeline
        self.series, self._t = design.source.frame["y"].rename(label), design.source.frame["t"].to_numpy()
        present = self.series.notna().to_numpy()
        y = self.series.to_numpy()[present]
        estimates, jacobian = self._fit(self._t[present], y)
        fitted, labels = self.estimate.parameters, [Label(f"b{j}", component=self.kind) for j in range(self.size)]
        labels += [Label(f"season{j}", component=self.kind) for j in range(1, season or 0)]
        self.parameters = replace(
            fitted,
            estimates=estimates,
            cov_factor=jacobian @ fitted.unscaled_factor,
            labels=labels,
            null=np.array(self.null + self.null[-1:] * (len(labels) - self.size)),
        )
        self.likelihood = Likelihood.of(GAUSSIAN, normal_log_likelihood(design, self.deviance), len(labels))
        errors, sizes = np.abs(self.residuals.to_numpy()[present]), np.abs(y)
        self.MAPE = float(100 * np.mean(errors / sizes)) if y.all() else np.nan
        self.MAD, self.MSD = float(errors.mean()), float(np.mean(errors**2))
        problem = mape_problem(sizes.min(), sizes.mean(), y.min() < 0 < y.max())
        self.notes = (f"Do not judge by MAPE: {problem}.",) if problem else ()
        self.equation = "y = " + self.form.format(*(f"{b:.6g}" for b in estimates)).replace("+ -", "- ")
        self.equation += self.seasonal_form if season else ""
        self.measures = ", ".join(f"{name} {getattr(self, name):.4g}".replace("nan", "undefined") for name in MEASURES)

    def _fit(self, t: Array, y: Array) -> tuple[Array, Array]:
        """Set the estimate. Returns the coefficients of `form`, and their derivatives in the estimate's."""
        line = LinearFit(self._spec, self.design)
        self.estimate, self.deviance = line.estimate, line.deviance
        return line.parameters.estimates, np.eye(len(self.recipe.names))

    @property
    def spec(self) -> NoReturn:  # type: ignore[override]
        raise FormulaBenchError(
            "A trend has a fixed curve, and no terms to change. Use trend(), or lm() with a formula."
        )

    def refit(self, design: Design) -> Fit:
        spec = self._spec if design.recipe.names == self.recipe.names else self.spec
        return type(self)(spec, design, self.timeline, self.series.name, self.season)

    @property
    def description(self) -> str:
        return f"{self.kind} trend" + (f" with {self.season} seasons" if self.season else "")

    @property
    def call(self) -> str:
        season = f", season = {self.season}" if self.season else ""
        return f"trend({'y' if self.series.name is None else self.series.name}, kind = {self.kind}{season})"

    @property
    def seasonal(self) -> pd.Series:
        """The effect of each season, counted from the first value: they sum to 0, or as factors multiply to 1."""
        if not self.season:
            raise FormulaBenchError("This trend has no seasons. Give their number, as in trend(series, season=12).")
        effects = self.estimate.parameters.estimates[self.size :]
        seasons = pd.RangeIndex(1, self.season + 1, name="season")
        return pd.Series(self.scale.inverse(np.append(effects, -effects.sum())), seasons)

    @cached_property
    def autocorrelation(self) -> float:
        """Of the errors one step apart, on the scale of the fit. NaN if they are only rounding."""
        rows = self.rows("A trend")
        errors, adjacent = rows.y - rows.mu, np.diff(self._t[self.series.notna()]) == 1
        if not adjacent.any() or errors @ errors <= (_EXACT**2) * (rows.y @ rows.y):
            return np.nan
        return float((errors[1:] * errors[:-1])[adjacent].sum() / (errors @ errors) * (self.nobs - 1) / adjacent.sum())

    def caveats(self, name: str = "The fit") -> list[str]:
        """Independent errors leave an autocorrelation near -size / n, with a standard error near 1 / sqrt(n)."""
        if not self.autocorrelation > max(_CORRELATED, 2 / np.sqrt(self.nobs) - self.size / self.nobs):
            return super().caveats(name)
        cure = "another kind" if self.season else "season= or another kind"
        return [
            *super().caveats(name),
            f"{name} has correlated errors ({self.autocorrelation:.2f} from one step to the next), so its intervals "
            f"are too narrow. Try {cure}, or a model of time series.",
        ]

    @property
    def fitted_values(self) -> pd.Series:
        """In the units of the series, at its missing values too."""
        return self.predict({"t": self._t}, type="original").set_axis(self.series.index)

    def residuals_of(self, type: str | None, seed: int | None = 0) -> pd.Series:
        if type == "quantile":
            found = np.full(len(self.series), np.nan)
            found[self.series.notna()] = super().residuals_of(type, seed)
            return pd.Series(found, self.series.index)
        return self.series - self.fitted_values.to_numpy()

    @checks_options
    def forecast(self, h: int = 1, level: float = 0.95) -> pd.DataFrame:
        """The next `h` steps as `fit`, between the `lwr` and `upr` of a prediction interval."""
        t = self.timeline.t[-1] + np.arange(1, whole_number("h", h, 1, MAX_LENGTH) + 1)
        ahead = self.predict({"t": t}, type="original", interval="prediction", level=level)
        for caveat in self.caveats():
            warn(caveat)
        return ahead.set_axis(self.timeline.after(len(t)))

    def __repr__(self) -> str:
        seasons = ["Seasons:", named_vector(self.seasonal.index, self.seasonal)] if self.season else []
        notes = render.wrap([*self.notes, *self.caveats()])
        return "\n".join([f"{self.kind.capitalize()} trend: {self.equation}", *seasons, self.measures, *notes])


class Quadratic(Trend):
    kind, form, size, written = "quadratic", "{} + {} * t + {} * t^2", 3, "y ~ t + I(t^2)"
    null = (0, 0, 0)


class Exponential(Trend):
    kind, form, written = "exponential", "{} * {}^t", "log(y) ~ t"
    null, about_errors = (0, 1), "The growth factor b1, and any seasonal factor, is tested against 1."
    seasonal_form = " * season"

    def _fit(self, t: Array, y: Array) -> tuple[Array, Array]:
        estimates = np.exp(super()._fit(t, y)[0])
        return estimates, np.diag(estimates)


class Saturating(Trend):
    kind, form, size = "s-curve", "1 / ({} + {} * {}^t)", 3
    null, about_errors = (0, 0, 1), "The growth factor b2 is tested against 1."

    def _fit(self, t: Array, y: Array) -> tuple[Array, Array]:
        found = fit_s_curve(self.recipe, t, y)
        self.estimate, self.deviance, self.converged = found.estimate, found.deviance, found.converged
        return found.coefficients, found.jacobian


TRENDS = {curve.kind: curve for curve in (Trend, Quadratic, Exponential, Saturating)}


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


def _seasonal_term(season: int, t: Array) -> str:
    """For a series that has values at `t`. Its effects sum to zero, so that the curve runs through the seasons."""
    if len(absent := np.setdiff1d(np.arange(season), (t - 1) % season)):
        raise FormulaBenchError(f"The series has no value in season {listing(absent + 1)}. Check season={season}.")
    return f" + C(factor((t - 1) %% {season}), contr.sum)"


@checks_options
def trend(series: Any, kind: str = "linear", season: int | None = None) -> Trend:
    """Fit a "linear", "quadratic", "exponential" or "s-curve" trend in t = 1, 2, ... to a series.

    `season` is the number of steps in a cycle, such as 12 for months. Each then has an effect, in `seasonal`.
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
    curve = TRENDS[one_of("kind of trend", str(kind).lower().replace("_", "-"), TRENDS)]
    season = None if season is None else whole_number("season", season, 2)
    if season and curve is Saturating:
        raise FormulaBenchError("An S-curve has no seasonal term. Leave out season=, or try another kind.")
    series, timeline = in_order(_read(series, curve.kind, curve.size + (season or 1) - 1))
    if curve is Exponential and (lowest := series.min()) <= 0:
        raise FormulaBenchError(f"An exponential trend needs positive values, and one is {lowest:g}. Try another kind.")
    source = Dataset(pd.DataFrame({"t": timeline.t, "y": series.to_numpy()}, series.index))
    seasons = _seasonal_term(season, timeline.t[series.notna()]) if season else ""
    spec = specify(curve.written + seasons, source, "lm")
    return curve(spec, learn(spec.plan, source), timeline, series.name, season)
