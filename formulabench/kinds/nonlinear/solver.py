"""The least sum of squares about a curve, and the profile limits of its parameters.

One pass reduces the rows to the R factor of [gradient, residuals]. That has the same sum of squares and the same
linear approximation as the rows, so SciPy's trust region search runs on it, however many they are, and on Dask too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.source import Each
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder, merge
from formulabench.engine.solve import Solution, solve
from formulabench.engine.threads import one_blas_thread
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.models.abilities import ROUNDING
from formulabench.rlang.values import Vector, take

TOLERANCE = 1e-5  # R's, for the relative offset: the part of the residuals that a step could still remove
MAXITER = 1000  # evaluations of the curve
GOAL = 1e-8  # the relative offset at which the search stops of itself
_BLOCK = 16_384  # rows whose intermediate values stay in the cache
_ROUNDS = 8  # fresh starts of the search, each in the units of the point that the last one reached
_FARTHEST = 1e6  # standard errors, past which a profile is taken never to rise
_PROFILE_STEPS = 100


class Observations(NamedTuple):
    """Some rows, all of which have weight."""

    inputs: Mapping[str, Vector]
    y: Array
    sqrt_weights: Array

    def at(self, rows: Array) -> "Observations":
        inputs = {name: take(x, rows) for name, x in self.inputs.items()}
        return Observations(inputs, self.y[rows], self.sqrt_weights[rows])

    def blocks(self) -> Iterable["Observations"]:
        if (count := len(self.y)) <= _BLOCK:
            return [self] * bool(count)
        return (self.at(np.arange(at, min(at + _BLOCK, count))) for at in range(0, count, _BLOCK))


class Point(NamedTuple):
    """The parameters at some values."""

    values: Array
    r_factor: Array  # of the gradient and the residuals
    rss: float  # infinite where the curve or its gradient is not finite
    rounding: float  # the sum of squares that arithmetic alone could leave

    @property
    def descent(self) -> Array:
        """Half the rate at which the sum of squares falls, in each parameter."""
        return self.r_factor[:, -1] @ self.r_factor[:, :-1]

    def step(self, free: Array | None = None) -> Solution:
        """Gauss and Newton's, in some of the parameters."""
        return solve(self.r_factor, None if free is None else np.flatnonzero(np.append(free, True)))


class _Reached(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Problem:
    curve: Curve
    each: Each[Observations]
    lower: Array | float = -np.inf
    upper: Array | float = np.inf

    @classmethod
    def of(cls, curve: Curve, data: Observations, *bounds: Array) -> "Problem":
        return cls(curve, lambda work: [work(data)], *bounds)

    def at(self, values: Array) -> Point:
        curve = self.curve

        @np.errstate(all="ignore")
        def of_block(data: Observations) -> tuple[Array, float]:
            rows = curve.tangent(data.inputs, values, len(data.y))
            rows[:, -1] = data.y - rows[:, -1]
            rows *= data.sqrt_weights[:, None]
            return householder(rows), float(np.sum((ROUNDING * data.sqrt_weights * data.y) ** 2))

        parts = self.each(lambda data: list(map(of_block, data.blocks())))
        r_factors, roundings = zip(*(block for part in parts for block in part), strict=True)
        squares = np.einsum("ij,ij->j", r_factor := merge(r_factors), r_factor)
        return Point(values, r_factor, float(squares[-1]) if np.isfinite(squares).all() else np.inf, sum(roundings))

    def free(self, point: Point) -> Array:
        """Marks the parameters that no bound holds back."""
        low, high, descent = point.values <= self.lower, point.values >= self.upper, point.descent
        return ~((low & (descent <= 0)) | (high & (descent >= 0)))

    def relative_offset(self, point: Point) -> float:
        """Bates and Watts's measure of convergence, which R uses; but 0 where only rounding is left to gain."""
        step = point.step(self.free(point))
        gain = float(step.effects @ step.effects)
        return 0.0 if gain <= point.rounding else np.sqrt(gain / step.rss) if step.rss else np.inf

    @one_blas_thread
    def minimise(self, point: Point, maxiter: int = MAXITER) -> tuple[Point, int]:
        """The best point that a search from this one finds, and the evaluations that it took."""
        used = 0
        for _ in range(_ROUNDS):
            if used >= maxiter or point.rss == np.inf or self.relative_offset(point) < GOAL:
                break
            before, (point, count) = point, self._search(point, maxiter - used)
            used += count
            if point.rss >= before.rss * (1 - 1e-12):
                break
        return point, used

    @np.errstate(all="ignore")
    def _search(self, start: Point, maxiter: int) -> tuple[Point, int]:
        """In coordinates that begin at 1, and in each of which a unit moves the curve as far as the residuals are."""
        from scipy.optimize import least_squares

        free, size, visited = self.free(start), np.sqrt(start.rss), [start]
        origin, lengths = start.values[free], np.linalg.norm(start.r_factor[:, :-1][:, free], axis=0)
        units = np.where(lengths > 1e-100 * size, size / lengths, np.where(origin == 0, 1, np.abs(origin)))
        lower, upper = (np.broadcast_to(bound, len(free))[free] for bound in (self.lower, self.upper))

        def visit(x: Array) -> Point:
            values = start.values.copy()
            values[free] = np.clip(origin + (x - 1) * units, lower, upper)
            if not np.array_equal(values, visited[-1].values):
                visited.append(point := self.at(values))
                lowest = point.rss <= min(each.rss for each in visited) * (1 + 1e-13)
                if lowest and self.relative_offset(point) < GOAL:
                    raise _Reached
            return visited[-1]

        def residuals(x: Array) -> Array:
            point = visit(x)
            return point.r_factor[:, -1] / size * (1 if point.rss < np.inf else np.nan)

        def gradient(x: Array) -> Array:
            return -visit(x).r_factor[:, :-1][:, free] * units / size

        bounds = 1 + (lower - origin) / units, 1 + (upper - origin) / units
        stops: dict[str, Any] = {"ftol": 1e-15, "xtol": 1e-12, "gtol": None, "max_nfev": maxiter + 1}
        try:
            least_squares(residuals, np.ones(len(origin)), gradient, bounds, x_scale="jac", **stops)
        except _Reached:
            return visited[-1], len(visited) - 1
        return self._on_bounds(min(visited, key=lambda point: point.rss)), len(visited) - 1

    def _on_bounds(self, point: Point) -> Point:
        """The search only draws near to a bound. Put on it the parameters that are all but there."""
        wall = np.where(point.descent > 0, self.upper, self.lower)
        near = np.abs(wall - point.values) * np.linalg.norm(point.r_factor[:, :-1], axis=0) < 1e-4 * np.sqrt(point.rss)
        moved = self.at(np.where(near, wall, point.values)) if near.any() else point
        return moved if moved.rss <= point.rss * (1 + 1e-12) else point

    def best_from(self, starts: Iterable[Array], maxiter: int = 100) -> Point:
        found = (self.minimise(self.at(np.clip(start, self.lower, self.upper)), maxiter)[0] for start in starts)
        return min(found, key=lambda point: point.rss)

    @np.errstate(all="ignore")
    def limit(self, best: Point, j: int, side: int, rise: float) -> float:
        """How far one parameter can go, with the others free, before the sum of squares has risen by so much.

        The root of the rise is nearly linear in the parameter, so Newton's method finds that. The limit may be the
        parameter's bound, or infinite; it is NaN where the profile cannot be followed.
        """
        own, centre, goal = np.arange(len(best.values)) == j, best.values[j], np.sqrt(rise)
        wall = np.broadcast_to(self.upper if side > 0 else self.lower, len(own))[j]
        wald, room = goal * np.sqrt(best.step().variances[j]), abs(wall - centre)
        inner, inside, outside, distance, rising = best, 0.0, np.inf, wald / 3, True
        for _ in range(_PROFILE_STEPS):
            distance = min(distance, room)
            point = self._holding(own, wall if distance == room else centre + side * distance, inner)
            if point.rss < best.rss - 1e-3 * rise:  # so the fit is only a local minimum
                break
            height, slope = np.sqrt(max(point.rss - best.rss, 0)), -side * point.descent[j]
            falling = slope * distance < -1e-6 * rise
            if height > goal * (1 + 1e-7) or (rising and falling and distance > 1.001 * inside):
                outside = distance  # past the limit; or past a peak that may hide it, as at a pole of the curve
            elif height > goal * (1 - 1e-7) or distance == room:
                return float(point.values[j])
            elif distance > _FARTHEST * wald:
                return side * np.inf
            else:
                low_peak = height < 0.99 * goal and outside < 1.001 * distance
                inner, inside, rising = point, distance, not (falling or low_peak)
                outside = np.inf if low_peak else outside
            distance += (goal - height) * height / slope if slope > 0 else np.inf
            if not inside < distance < min(outside, 3 * inside or np.inf):
                distance = min((inside + outside) / 2, 3 * inside or np.inf)
        return np.nan

    def _holding(self, own: Array, value: float, near: Point) -> Point:
        """The best point with one parameter at a value. The others start along the tangent, or else where they were."""
        held = replace(self, lower=np.where(own, value, self.lower), upper=np.where(own, value, self.upper))
        along = near.values.copy()
        trace = solve(near.r_factor, np.append(np.flatnonzero(~own), np.flatnonzero(own))).coefficients
        along[~own] -= trace * (value - near.values[own])
        starts = (held.at(np.clip(start, held.lower, held.upper)) for start in (along, near.values))
        return held.minimise(min(starts, key=lambda point: point.rss), 100)[0]
