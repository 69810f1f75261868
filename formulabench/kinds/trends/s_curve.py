"""The S-curve 1 / (b0 + b1 * b2^t), by nonlinear least squares."""

from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError

_RATES = np.geomspace(0.1, 300, 24)  # tried as starts: by how much log(b2^t) changes over the whole series
_SAMPLE = 1000  # points that the starts are tried on


class SCurve(NamedTuple):
    """The curve as size / (a + b * exp(rate * (t - middle) / span)), in which a, b and the rate are of modest size."""

    size: float
    middle: float
    span: float
    values: Array  # a, b and the rate

    def denominator(self, t: Array) -> Array:
        return self.values[0] + self.values[1] * self._growth(t)

    def _growth(self, t: Array) -> Array:
        return np.exp(np.minimum(self.values[2] * (t - self.middle) / self.span, 300))

    def __call__(self, t: Array) -> Array:
        return self.size / self.denominator(t)

    def gradient(self, t: Array) -> Array:
        growth = self._growth(t)
        inner = np.column_stack([np.ones(len(t)), growth, self.values[1] * growth * (t - self.middle) / self.span])
        return -self.size * inner / self.denominator(t)[:, None] ** 2

    def coefficients(self) -> tuple[Array, Array]:
        """b0, b1 and b2, and their derivatives in `values`."""
        a, b, rate = self.values
        shift, b2 = np.exp(-rate * self.middle / self.span) / self.size, np.exp(rate / self.span)
        slopes = [[1 / self.size, 0, 0], [0, shift, -b * shift * self.middle / self.span], [0, 0, b2 / self.span]]
        return np.array([a / self.size, b * shift, b2]), np.array(slopes)

    def deviance(self, t: Array, y: Array) -> float:
        return float(np.sum(self._errors(t, y) ** 2))

    def _errors(self, t: Array, y: Array) -> Array:
        """Huge where the curve has a pole among the points, so that no search steps there."""
        whole = self.denominator(t[[0, -1]]).prod() > 0
        return (self(t) - y) / self.size if whole else np.full(len(t), 1e50)

    def improved(self, t: Array, y: Array) -> "SCurve":
        from scipy.optimize import least_squares

        def errors(values: Array) -> Array:
            return self._replace(values=values)._errors(t, y)

        def slopes(values: Array) -> Array:
            return self._replace(values=values).gradient(t) / self.size

        found = least_squares(errors, self.values, slopes, method="lm", x_scale="jac", ftol=1e-14, xtol=1e-12)
        return self._replace(values=found.x)


def fit_s_curve(t: Array, y: Array) -> SCurve:
    if not y.any():
        raise FormulaBenchError("Every value is zero, which an S-curve never is. Try another kind.")
    few = np.linspace(0, len(t) - 1, min(len(t), _SAMPLE)).round().astype(int)
    few_t, few_y = t[few], y[few]
    size = few_y[np.abs(few_y).argmax()] or 1.0
    z = few_y / size
    shape = SCurve(size, few_t[np.abs(z - 0.5).argmin()], t[-1] - t[0], np.zeros(3))
    starts = []
    with np.errstate(all="ignore"):
        for rate in (*-_RATES, *_RATES):
            logistic = shape._replace(values=np.array([1, 1, rate]))
            # For a given rate, 1/z is linear in a and b, and an error in it is one in z divided by z^2.
            columns = np.column_stack([z**2, z**2 * logistic._growth(few_t)])
            starts += [logistic, shape._replace(values=np.append(np.linalg.lstsq(columns, z)[0], rate))]
        starts.sort(key=lambda s: s.deviance(few_t, few_y))
        best = min((start.improved(few_t, few_y) for start in starts[:6]), key=lambda s: s.deviance(few_t, few_y))
        return best.improved(t, y)
