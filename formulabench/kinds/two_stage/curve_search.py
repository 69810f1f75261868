"""One curve fitted in many groups at once, by Levenberg and Marquardt's method with a damping for each group.

SciPy's search takes one problem at a time, and milliseconds for each. Here one evaluation of the curve serves every
group that is still moving. The few that this leaves unsettled are for `nls` itself to try.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.grouped import full_rank, r_factors
from formulabench.engine.threads import cached_property
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.solver import GOAL, TOLERANCE, Observations
from formulabench.models.abilities import ROUNDING

_LEAST, _FIRST, _MOST = 1e-20, 1e-3, 1e8  # dampings; past the last, no step helps


class Points(NamedTuple):
    """Each group's parameters at some values."""

    values: Array
    r_factors: Array  # of the gradient and the residuals
    rss: Array  # infinite where the curve or its gradient is not finite

    def take(self, groups: Array, other: "Points", better: Array) -> None:
        """Move some groups to the other points, where those are better."""
        for own, new in zip(self, other, strict=True):
            own[groups[better]] = new[better]


@dataclass(frozen=True, eq=False)
class Problems:
    curve: Curve
    data: Observations
    codes: Array  # of each row's group, in order
    count: int
    lower: Array
    upper: Array

    @cached_property
    def rounding(self) -> Array:
        """The sums of squares that arithmetic alone could leave."""
        return np.bincount(self.codes, (ROUNDING * self.data.sqrt_weights * self.data.y) ** 2, self.count)

    @np.errstate(all="ignore")
    def at(self, groups: Array, values: Array) -> Points:
        indices = np.full(self.count, -1)
        indices[groups] = np.arange(len(groups))
        own = np.flatnonzero(indices[self.codes] >= 0)
        data, codes = self.data.at(own), indices[self.codes[own]]
        rows = self.curve.tangent(data.inputs, values[codes].T, len(own))
        rows[:, -1] = data.y - rows[:, -1]
        rows *= data.sqrt_weights[:, None]
        lost = ~np.isfinite(np.vecdot(rows, rows))
        rows[lost] = 0
        rss = np.bincount(codes, np.where(lost, np.inf, rows[:, -1] ** 2), len(groups))
        return Points(values, r_factors(rows, codes, len(groups)), rss)

    def within(self, points: Points, offset: float) -> Array:
        """Marks the groups whose relative offset, as `nls` has it, is below a limit."""
        gain = np.sum(points.r_factors[:, :-1, -1] ** 2, axis=1)
        return (points.rss < np.inf) & (gain <= np.maximum(offset**2 * (points.rss - gain), self.rounding))

    def converged(self, points: Points) -> Array:
        return self.within(points, TOLERANCE) & full_rank(points.r_factors[:, :-1, :-1])

    def minimise(self, start: Array, maxiter: int) -> Points:
        """From one start for all, or a row for each."""
        best = self.at(np.arange(self.count), np.array(np.broadcast_to(start, (self.count, len(self.lower)))))
        damping, units = np.full(self.count, _FIRST), np.zeros(best.values.shape)
        for _ in range(maxiter):
            moving = np.flatnonzero(~self.within(best, GOAL) & (best.rss < np.inf) & (damping < _MOST))
            if not len(moving):
                break
            stack = best.r_factors[moving, :-1]
            units[moving] = np.maximum(units[moving], np.linalg.norm(stack[:, :, :-1], axis=1))
            steps = _damped(stack, np.sqrt(damping[moving, None]) * np.where(units[moving] > 0, units[moving], 1))
            tried = self.at(moving, np.clip(best.values[moving] + steps, self.lower, self.upper))
            better = tried.rss < best.rss[moving]
            # At the end the sum of squares is flat to its last digit, and only the offset can tell a gain.
            offsets = (np.linalg.norm(each[:, : steps.shape[1], -1], axis=1) for each in (tried.r_factors, stack))
            better |= (tried.rss <= best.rss[moving] * (1 + 1e-13)) & np.less(*offsets)
            best.take(moving, tried, better)
            damping[moving] = np.maximum(damping[moving] * np.where(better, 0.2, 8), _LEAST)
        return best


def _damped(stack: Array, penalties: Array) -> Array:
    """Gauss and Newton's steps, with a ridge on each parameter."""
    width = penalties.shape[1]
    reduced: Any = np.linalg.qr(np.hstack([stack, penalties[:, :, None] * np.eye(width, width + 1)]), mode="r")
    return np.linalg.solve(reduced[:, :width, :width], reduced[:, :width, width:])[..., 0]
