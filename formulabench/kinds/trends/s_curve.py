"""The S-curve 1 / (b0 + b1 * b2^t), by nonlinear least squares.

It is fitted as size / (a + b * exp(rate * (t - middle) / span)), in which a, b and the rate are of modest size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from formulabench.design.recipe import Recipe
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, warn
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.estimate import CurveEstimate
from formulabench.kinds.nonlinear.self_starting import spread_over
from formulabench.kinds.nonlinear.solver import TOLERANCE, Observations, Problem
from formulabench.models.estimate import FittedRows
from formulabench.models.parameters import Parameters
from formulabench.rlang.parser import parse
from formulabench.rlang.values import Double

_RATES = np.geomspace(0.1, 300, 24)  # tried as starts: by how much log(b2^t) changes over the whole series
_MAXITER = 200  # from so good a start, a longer search is running off to infinity
_TRIED = 6  # of the best starts, from each of which a search is run


@dataclass(frozen=True, eq=False)
class SCurveEstimate(CurveEstimate):
    def check(self, rows: FittedRows) -> None:
        if (past := np.isnan(rows.mu)).any():
            warn(f"The S-curve passes through infinity before step {past.argmax() + 1}, so the forecast ends there.")


class SCurve(NamedTuple):
    estimate: SCurveEstimate
    deviance: float
    converged: bool
    coefficients: Array  # b0, b1 and b2
    jacobian: Array  # their derivatives in a, b and the rate


def _curve(size: float, middle: float, span: float, last: float) -> Curve:
    """It has no value beyond a pole. So no search puts one among the points, and a forecast ends at it."""
    here, end = (f"(a + b * exp(pmin(rate * (({t} - {middle}) / {span}), 300)))" for t in ("t", last))
    body = f"ifelse({here} * {end} > 0, 1, NaN) * {size} / {here}"
    return Curve(parse(body), {"a": 1, "b": 1, "rate": 1})


@np.errstate(all="ignore")
def fit_s_curve(recipe: Recipe, t: Array, y: Array) -> SCurve:
    if not y.any():
        raise FormulaBenchError("Every value is zero, which an S-curve never is. Try another kind.")
    data = Observations({"t": Double(t)}, y, np.ones(len(y)))
    few = data.at(sample := spread_over(t))
    z = few.y / (size := few.y[np.abs(few.y).argmax()] or 1.0)
    middle, span = t[sample][np.abs(z - 0.5).argmin()], t[-1] - t[0]
    curve, starts = _curve(size, middle, span, t[-1]), []
    for rate in (*-_RATES, *_RATES):
        # For a given rate, 1/z is linear in a and b, and an error in it is one in z divided by z^2.
        columns = np.column_stack([z**2, z**2 * np.exp(rate * (t[sample] - middle) / span)])
        starts += [np.array([1, 1, rate]), np.append(np.linalg.lstsq(columns, z)[0], rate)]
    tried = curve({"t": np.tile(t[sample], len(starts))}, np.repeat(starts, len(z), axis=0).T, len(starts) * len(z))
    misses = np.sum((few.y - tried.reshape(len(starts), -1)) ** 2, axis=1)
    start = Problem.of(curve, few).best_from(np.array(starts)[np.argsort(misses)[:_TRIED]]).values
    problem = Problem.of(curve, data)
    best = problem.minimise(problem.at(start), _MAXITER)[0]

    (a, b, rate), tangent = best.values, best.step()
    variance = best.rss / (df := len(y) - tangent.rank)
    parameters = Parameters(recipe, best.values, tangent.cov_factor, variance, df)
    estimate = SCurveEstimate(recipe, parameters, curve, best.rss / len(y), error_variance=variance)
    shift, b2 = np.exp(-rate * middle / span) / size, np.exp(rate / span)
    jacobian = np.array([[1 / size, 0, 0], [0, shift, -b * shift * middle / span], [0, 0, b2 / span]])
    converged = problem.relative_offset(best) < TOLERANCE
    return SCurve(estimate, best.rss, converged, np.array([a / size, b * shift, b2]), jacobian)
