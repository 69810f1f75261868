"""The search for smoothing parameters: Newton's method in their logarithms, restarted from any other valley."""

import contextlib
import copy
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.kinds.additive.criteria import Criterion, Slopes
from formulabench.kinds.additive.penalised import Expansion, Frozen, Minimum, Problem, minimise

_REACH = 21.0  # this far beyond the balance of penalty and data, a direction is all kept or all lost, to nine digits
_LONGEST = 4.0  # step
_SETTLED, _CLOSE = 1e-9, 1e-5  # gains in log-likelihood: at which to stop; and small enough, if rounding forbids more
_PATIENCE = 12  # iterations with the weights held fixed in the Hessian
_SPACING = 1.0  # of a scan
_VALLEYS = 4  # that are followed from one scan
_NEAR = 4.0  # a valley that a scan finds this little above the best may be the deeper, once all else has adapted


class Trial(NamedTuple):
    logs: Array  # of the smoothing parameters that are estimated
    minimum: Minimum
    value: float
    converged: bool = False
    iterations: int = 0


def _balances(information: Array, penalty: Array) -> Array:
    """The logarithms of the smoothing parameters at which a penalty equals the data, for each coordinate with any."""
    ratios = information[penalty > 0] / penalty[penalty > 0]
    return np.log(ratios[ratios > 1e-26 * ratios.max()]) if ratios.any() else np.zeros(1)


class Search:
    def __init__(self, problem: Problem, criterion: Criterion, diagonals: Array, sp: Array, start: Expansion) -> None:
        """`sp` is negative for each of the `diagonals` whose smoothing parameter is to be estimated."""
        self.problem, self.criterion, self.start = problem, criterion, start
        self.diagonals, self.fixed = diagonals[sp < 0], sp[sp > 0] @ diagonals[sp > 0]
        balances = [_balances(start.expected.diagonal(), row) for row in self.diagonals]
        self.lowest, self.middle, self.highest = (np.array(list(map(f, balances))) for f in (min, np.median, max))

    def shares(self, logs: Array) -> Array:
        return np.exp(logs)[:, None] * self.diagonals

    def trial(self, logs: Array, near: Expansion) -> Trial | None:
        logs = np.clip(logs, self.lowest - _REACH, self.highest + _REACH)
        with contextlib.suppress(np.linalg.LinAlgError):
            minimum = minimise(self.problem, self.fixed + np.exp(logs) @ self.diagonals, near)
            if np.isfinite(value := self.criterion.value(minimum)):
                return Trial(logs, minimum, value)
        return None

    def slopes(self, at: Trial, exact: bool = False) -> Slopes:
        """An `exact` Hessian allows for the weights, by differences of the gradient."""
        found = self.criterion.slopes(self.problem, at.minimum, self.shares(at.logs))
        if not exact or self.problem.quadratic:
            return found
        rows, step = found.hessian.copy(), 1e-4
        for k, unit in enumerate(np.eye(len(rows))):
            if (moved := self.trial(at.logs - step * unit, at.minimum.at)) and moved.logs[k] < at.logs[k]:
                rows[k] = (found.gradient - self.slopes(moved).gradient) / (at.logs[k] - moved.logs[k])
        flatter = np.abs(rows.diagonal())[:, None] < np.abs(rows.diagonal())  # whose own gradient has the finer digits
        return Slopes(found.gradient, np.where(flatter, rows.T, rows) / 2 + np.where(flatter, rows.T, rows).T / 2)

    def _step(self, at: Trial, exact: bool) -> tuple[Array, float]:
        """Newton's step, turned downhill where the curvature is negative; and the gain that it promises."""
        (gradient, hessian), step = self.slopes(at, exact), np.zeros(len(at.logs))
        blocked = np.where(gradient < 0, at.logs >= self.highest + _REACH, at.logs <= self.lowest - _REACH)
        if (free := ~blocked & (np.abs(gradient) > _SETTLED / 10)).any():
            sizes, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
            along = gradient[free] @ axes
            step[free] = -axes @ (along / np.maximum(np.abs(sizes), np.abs(along) / _LONGEST + 1e-300))
        return step, -float(step @ gradient)

    def descend(self, at: Trial, maxit: int) -> Trial:
        last = np.zeros(len(at.logs))
        for iteration in range(maxit + 1):
            step, gain = self._step(at, iteration >= _PATIENCE)
            if gain < _SETTLED or iteration == maxit:
                break
            # On the way to a straight line the criterion flattens exponentially, and every step is 1. So leap.
            tail = (np.abs(step - 1) < 0.1) & (np.abs(last - 1) < 0.2)
            steps = [np.where(tail, _LONGEST, step)] * bool(tail.any()) + [
                step / 3**i for i in range(3 if gain < _CLOSE else 12)
            ]
            trials = (self.trial(at.logs + each, at.minimum.at) for each in steps)
            if (better := next((each for each in trials if each and each.value < at.value), None)) is None:
                return at._replace(converged=gain < _CLOSE and at.minimum.converged, iterations=iteration)
            at, last = better, step
        return at._replace(converged=gain < _SETTLED and at.minimum.converged, iterations=iteration)

    def _scan(self, origin: Trial, along: list[int]) -> Iterator[Trial]:
        """The minima on a grid of some of the logarithms, but for the one that the origin lies in."""
        from scipy.ndimage import minimum_filter

        spacing = _SPACING * len(along)
        grids = [np.arange(self.lowest[k] - 6, self.highest[k] + 7, spacing) for k in along]
        points = np.tile(origin.logs, (*map(len, grids), 1))
        points[..., along] = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        values = np.reshape(
            [self._value(logs, origin) for logs in points.reshape(-1, len(origin.logs))], points.shape[:-1]
        )
        here = np.clip(origin.logs[along], *np.transpose([grid[[0, -1]] for grid in grids]))
        apart = np.abs(points[..., along] - here).max(axis=-1) > spacing
        lowest = (values == minimum_filter(values, 3, mode="nearest")) & (values < origin.value + _NEAR) & apart
        for logs in points[lowest][np.argsort(values[lowest])[:_VALLEYS]]:
            yield from filter(None, [self.trial(logs, origin.minimum.at)])

    def _swaps(self, origin: Trial) -> Iterator[Trial]:
        """Starts at which the straight smooths may bend in place of one that does, if that one gains little by it."""
        straight = origin.logs > self.highest + 6
        for k in np.flatnonzero(~straight) if straight.any() else ():
            logs = np.where(np.arange(len(straight)) == k, self.highest + 12, origin.logs)
            if self._value(logs, origin) < origin.value + 2 * _NEAR:
                yield from filter(None, [self.trial(np.where(straight, self.lowest - 2, logs), origin.minimum.at)])

    def _value(self, logs: Array, near: Trial) -> float:
        return found.value if (found := self.trial(logs, near.minimum.at)) else np.inf

    def _local_minima(self, best: Trial, maxit: int) -> Iterator[Array]:
        """Other minima: along each axis, in the plane of two penalties that share coefficients, and by swaps.

        They are sought with the weights held fixed, which keeps this off the rows.
        """
        held = copy.copy(self)
        held.problem = Frozen(best.minimum.at)
        if (origin := held.trial(best.logs, held.problem.at(best.minimum.at.coordinates))) is None:
            return
        known = [held.descend(origin, maxit).value]
        pairs = np.argwhere(np.triu(self.diagonals @ self.diagonals.T > 0)).tolist()
        for start in itertools.chain(*(held._scan(origin, sorted(set(pair))) for pair in pairs), held._swaps(origin)):
            found = held.descend(start, maxit)
            if found.value < origin.value + _NEAR and np.abs(np.subtract(known, found.value)).min() > _CLOSE:
                known.append(found.value)
                yield found.logs

    def best(self, maxit: int) -> Trial | None:
        """None if the criterion has no value anywhere."""
        starts = (self.trial(self.middle + shift, self.start) for shift in (0, 4, 12, 30))
        if (first := next(filter(None, starts), None)) is None:
            return None
        best, seen = self.descend(first, maxit), None
        while best is not seen and best.converged:
            seen = best
            for logs in self._local_minima(seen, maxit):
                other = (start := self.trial(logs, seen.minimum.at)) and self.descend(start, maxit)
                if other and other.converged and other.value < best.value - _CLOSE:
                    best = other
        return best
