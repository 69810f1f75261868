"""Local regression, after Cleveland and Grosse (1991), "Computational methods for local regression".

The fit at any point is linear in the response. With one predictor it is computed, with its slope, only at the ends of
cells that hold few rows, and a cubic joins those. So the smoother matrix has low rank, and is kept as two factors.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError

MAX_WEIGHTS = 25_000_000  # the rows times the points at which there is a fit
_MARGIN = 0.005  # of the range, by which the outer cells reach beyond the data


def _cuts(ordered: Array, most: int, low: float = -np.inf, high: float = np.inf) -> list[float]:
    """Cells are halved until they hold at most so many values, at the step between values that is nearest the middle.

    As in R, one is looked for only as far as both sides reach. Without any, a cut may fall among equal values.
    """
    if len(ordered) <= max(most, 1):
        return []
    middle, steps = (len(ordered) - 1) // 2, np.flatnonzero(np.diff(ordered) > 0)
    distances = np.abs(steps - middle - 0.25)
    last = steps[distances.argmin()] if (distances < len(ordered) - 1.25 - middle).any() else middle
    if (cut := ordered[last]) in (low, high):
        return []
    return [*_cuts(ordered[: last + 1], most, low, cut), cut, *_cuts(ordered[last + 1 :], most, cut, high)]


@dataclass(frozen=True, eq=False)
class LocalRegression:
    x: Array  # a column for each predictor, in the units of the distances
    weights: Array
    span: float
    degree: int
    vertices: Array | None = None  # None to fit at every point that is asked for

    @classmethod
    def of(cls, x: Array, weights: Array, span: float, degree: int, cell: float | None) -> "LocalRegression":
        """`cell` is the share of the span that a cell may hold, or None for no interpolation."""
        if cell is None or x.shape[1] > 1:
            return cls(x, weights, span, degree)
        ordered, margin = np.sort(x[:, 0]), _MARGIN * np.ptp(x)
        cuts = _cuts(ordered, int(len(x) * span * cell))
        return cls(x, weights, span, degree, np.array([ordered[0] - margin, *cuts, ordered[-1] + margin]))

    def _local(self, point: Array) -> Array:
        """The weights of the responses in the value at a point and, below them, in the slope there."""
        n, dimensions = self.x.shape
        distances, count = np.linalg.norm(self.x - point, axis=1), min(n, int(n * self.span + 1e-5))
        reach = np.partition(distances, count - 1)[count - 1] * max(1, self.span) ** 0.5 if count else 0
        if not reach > 0:
            raise FormulaBenchError("The span is too small: some neighbourhoods have no width. Raise span.")
        near = np.flatnonzero(distances < reach)
        roots, u = (
            np.sqrt(self.weights[near] * (1 - (distances[near] / reach) ** 3) ** 3),
            (self.x[near] - point) / reach,
        )
        powers = (itertools.combinations_with_replacement(range(dimensions), k) for k in range(self.degree + 1))
        design = np.column_stack([roots * u[:, list(each)].prod(axis=1) for each in itertools.chain(*powers)])
        sizes, out = np.linalg.norm(design, axis=0), np.zeros((2, n))
        sizes[sizes == 0] = 1
        solved = (np.linalg.pinv(design / sizes, 1e-13) / sizes[:, None] * roots)[:2]
        out[: len(solved), near] = solved / np.array([[1], [reach]])[: len(solved)]
        return out

    def factors(self, points: Array) -> tuple[Array | None, Array]:
        """Their product takes the responses to the fit at the points. The first is None for the identity."""
        from scipy.interpolate import CubicHermiteSpline

        at = points if self.vertices is None else self.vertices[:, None]
        if len(at) * max(len(self.x), len(points)) > MAX_WEIGHTS:
            raise FormulaBenchError(f"{len(at):,} local fits to {len(self.x):,} rows are too many. Use gam().")
        if self.vertices is None:
            return None, np.array([self._local(point)[0] for point in at]).reshape(len(at), len(self.x))
        unit = np.eye(2 * len(at))
        cubics = CubicHermiteSpline(self.vertices, unit[::2], unit[1::2], extrapolate=False)
        return cubics(points[:, 0]), np.vstack([self._local(point) for point in at])


def traces(left: Array | None, right: Array) -> tuple[float, float, float]:
    """Of the smoother matrix L; of M = (I - L)'(I - L); and of M squared."""
    n = right.shape[1]
    if left is None:
        square = (np.eye(n) - right).T @ (np.eye(n) - right)
        return np.trace(right), np.trace(square), (square**2).sum()
    unit, both = np.eye(len(right)), np.hstack([left, right.T])
    small = np.block([[0 * unit, -unit], [-unit, left.T @ left]]) @ (both.T @ both)  # has the spectrum of M - I
    return (left * right.T).sum(), n + np.trace(small), n + 2 * np.trace(small) + (small * small.T).sum()
