"""Response features: numbers that describe a local curve, and the way back from them to the curve.

Given the place of its peak, each feature says one thing of a curve: that a coefficient, or the value or the slope at
some point, is so much. For a linear local model those equations are linear. For any other, Newton's method solves them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds.two_stage.feature_text import TURNS, Feature
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.records import Record

_GRID = 33  # points in each test, among which the highest brackets the peak
_STEP = 5e-4  # of the input's range. The differences below are exact up to quartics, so it can be this long
_STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
_SOLVED = 1e-9  # the error of a feature, as a share of the terms that make it up


@dataclass(frozen=True, eq=False)
class Features:
    local: LocalModel
    each: Sequence[Feature]
    low: float = np.nan  # the range of the input
    high: float = np.nan
    known: Array | None = None  # for a nonlinear curve, rows of features and then their coefficients, to start from

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.each]

    @property
    def are_coefficients(self) -> bool:
        return all(feature.coefficient is not None for feature in self.each)

    def _step(self, x: Array) -> Array:
        """Shorter near zero for a positive input, whose logarithm or root the curve may take."""
        width = self.high - self.low
        return _STEP * np.clip(x, min(self.low, width), width) if self.low > 0 else np.full(x.shape, _STEP * width)

    def _slope(self, x: Array, coefficients: Array) -> tuple[Array, Array]:
        """The derivative of `tangent_at` in the input."""
        step, weights = self._step(x), np.array(list(_STENCIL.values()))
        points = np.concatenate([x + k * step for k in _STENCIL])
        slopes, values = self.local.tangent_at(points, np.tile(coefficients, (len(weights), 1)))
        slopes, values = (np.tensordot(weights, a.reshape(len(weights), len(x), -1), 1) for a in (slopes, values))
        return slopes / step[:, None], values[:, 0] / step

    def _turn(self, sign: int, coefficients: Array, grid: Array) -> Array:
        """Each curve's highest (or lowest) point along its row of the grid; NaN where that is at an end."""
        grid = np.clip(
            grid, *(end + side * 2 * self._step(end) for end, side in ((grid[:, :1], 1), (grid[:, -1:], -1)))
        )
        heights = sign * self.local.tangent_at(grid.ravel(), coefficients.repeat(_GRID, axis=0))[1].reshape(grid.shape)
        top = np.take_along_axis(grid, np.nan_to_num(heights, nan=-np.inf).argmax(axis=1)[:, None], 1)
        low = np.where(grid < top, grid, grid[:, :1]).max(axis=1)
        high = np.where(grid > top, grid, grid[:, -1:]).min(axis=1)
        least = 1e-9 * np.abs(heights).max(axis=1) / (self.high - self.low)  # a slope that rounding could not give
        turns = (sign * self._slope(low, coefficients)[1] > least) & (
            sign * self._slope(high, coefficients)[1] < -least
        )
        for _ in range(44):
            rising = sign * self._slope(middle := (low + high) / 2, coefficients)[1] > 0
            low, high = np.where(rising, middle, low), np.where(rising, high, middle)
        return np.where(turns, (low + high) / 2, np.nan)

    @np.errstate(all="ignore")
    def of(self, coefficients: Array, grid: Array | None) -> Array:
        """A row of features for each row of coefficients. `grid` has the points at which each may have its peak."""
        out = np.zeros(coefficients.shape)
        for j, feature in enumerate(self.each):
            if feature.turn and feature.at is None:
                assert grid is not None
                out[:, j] = self._turn(TURNS[feature.turn], coefficients, grid)
        return out + np.where(self._places, 0, self._equations(coefficients, out)[1])

    @property
    def _places(self) -> Array:
        """Marks the features that are the place of a peak or a trough."""
        return np.array([bool(feature.turn) and feature.at is None for feature in self.each])

    def _equations(self, coefficients: Array, features: Array) -> tuple[Array, Array]:
        """The Jacobians and values of what the features fix. For a place, that is the slope there, which must be 0."""
        count, width = coefficients.shape
        jacobians, values = np.zeros((count, width, width)), np.empty((count, width))
        places = {self.each[j].turn: features[:, j] for j in np.flatnonzero(self._places).tolist()} | {
            "": np.zeros(count)
        }
        for j, (_, index, turn, at) in enumerate(self.each):
            if index is not None:
                jacobians[:, j, index], values[:, j] = 1, coefficients[:, index]
            elif at is None:
                jacobians[:, j], values[:, j] = self._slope(places[turn], coefficients)
            else:
                jacobians[:, j], values[:, j] = self.local.tangent_at(places[turn] + at, coefficients)
        return jacobians, values

    @np.errstate(all="ignore")
    def check(self, coefficients: Array, features: Array, cov_factors: Array) -> None:
        """Refuse features that leave the curve free to move. Standard errors as units keep scaling out of it."""
        jacobians = self._equations(coefficients, features)[0] @ cov_factors
        scaled = np.nan_to_num(jacobians / np.linalg.norm(jacobians, axis=2, keepdims=True))
        if not np.median(np.linalg.svd(scaled, compute_uv=False)[:, -1]) > 1e-8:
            raise FormulaBenchError(
                f"The features {listing(self.names)} do not determine the local curve, since one of them follows from "
                "the others. Put a coefficient, or the value at another point, in its place."
            )

    def starting_from(self, features: Array, coefficients: Array) -> "Features":
        needed = self.local.curve and not self.are_coefficients
        return replace(self, known=np.hstack([features, coefficients])) if needed else self

    @np.errstate(all="ignore")
    def coefficients(self, features: Array) -> Array:
        """Of the curve that has each row of features; NaN where there is none."""
        if self.are_coefficients or not len(features):
            return features[:, np.argsort([feature.coefficient or 0 for feature in self.each])]
        codes = pd.DataFrame(features).groupby(list(range(len(self.each))), dropna=False).ngroup().to_numpy()
        distinct = np.empty((codes.max() + 1, len(self.each)))
        distinct[codes] = features
        goal = np.where(self._places, 0, distinct)
        if self.local.curve is None:
            return _solved(self._equations(np.zeros(goal.shape), distinct)[0], goal)[codes]
        return self._newton(distinct, goal)[codes]

    def _newton(self, features: Array, goal: Array) -> Array:
        """From the test whose features are nearest. A step that does not help is halved."""
        from scipy.spatial import KDTree

        assert self.known is not None
        theirs, starts = np.hsplit(self.known, 2)
        spread = np.where(np.ptp(theirs, axis=0) > 0, theirs.std(axis=0), 1)
        best = starts[KDTree(theirs / spread).query(np.where(np.isfinite(features), features, 0) / spread)[1]]
        jacobians, values = self._equations(best, features)
        sizes = np.vecdot(np.abs(jacobians), np.abs(best)[:, None]) + np.abs(values)
        sizes[sizes == 0] = 1
        error, length = np.linalg.norm((goal - values) / sizes, axis=1), np.ones(len(best))
        for _ in range(100):
            if not len(at := np.flatnonzero((error > 1e-15) & (length > np.where(error > _SOLVED, 1e-6, 0.9)))):
                break
            tried = best[at] + length[at, None] * _solved(jacobians[at], (goal - values)[at])
            slopes, found = self._equations(tried, features[at])
            left = np.linalg.norm((goal[at] - found) / sizes[at], axis=1)
            better = left < error[at]
            for old, new in ((best, tried), (jacobians, slopes), (values, found), (error, left)):
                old[at[better]] = new[better]
            length[at] = np.where(better, 1, length[at] / 2)
        return np.where((error <= _SOLVED)[:, None], best, np.nan)

    def record(self) -> Record:
        known = None if self.known is None else write_numbers(self.known)
        return {
            "local": self.local.record(),
            "each": self.each,
            "range": write_numbers([self.low, self.high]),
            "known": known,
        }

    @classmethod
    def restore(cls, local: LocalModel, record: Record) -> "Features":
        known = None if record["known"] is None else read_numbers(record["known"])
        low, high = read_numbers(record["range"])
        return cls(local, [Feature(*each) for each in record["each"]], low, high, known)


def grid_of(x: Array, codes: Array, count: int) -> Array:
    """For each test, points that are spread as its own values are."""
    sizes = np.bincount(codes, minlength=count)
    ranks = (np.cumsum(sizes) - sizes)[:, None] + np.outer(np.maximum(sizes - 1, 0), np.linspace(0, 1, _GRID))
    return np.interp(ranks, np.arange(len(x)), x[np.lexsort([x, codes])])


def _solved(matrices: Array, right: Array) -> Array:
    """NaN where a matrix is singular."""
    sound: Any = np.isfinite(matrices).all(axis=(1, 2))
    sound[sound] = np.linalg.slogdet(matrices[sound]).sign != 0
    out = np.full(right.shape, np.nan)
    out[sound] = np.linalg.solve(matrices[sound], right[sound, :, None])[..., 0]
    return out
