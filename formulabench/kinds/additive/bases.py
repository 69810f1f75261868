"""Spline bases and their penalties, from the distinct values of a smooth's variables.

The coefficients are those that mgcv uses. That matters beyond `coef`: the scale of a smoothing parameter, and the
meaning of ML and of `select`, depend on them.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from formulabench.design.smooths import thin_plate_kernel
from formulabench.engine.columns import Array
from formulabench.rlang.tree import Argument, Call, Literal, Node, Supplied, deparse_number
from formulabench.rng import seeded_indices

MAX_KNOTS = 2_000  # of a thin plate spline; from more distinct values, these are drawn
BLOCK = 8192  # rows
_LANCZOS = 200  # knots, from which finding only the leading eigenvectors is faster


def state(name: str, numbers: Array) -> Argument:
    """Learned numbers as an argument. They are too many to spell out in the expression's text."""
    flat = np.ascontiguousarray(numbers, float).ravel()
    digest = hashlib.sha1(flat.tobytes(), usedforsecurity=False).hexdigest()[:16]
    return Argument(name, Supplied(name, flat, digest, per_row=False))


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions whose values are linear in `coefficients`, which has a column for each."""

    function: str  # that evaluates them
    arguments: tuple[Argument | Node, ...]
    coefficients: Array
    root: Array  # the penalty is root.T @ root
    rank: int  # of the penalty
    knots: Array | None = None  # of a natural cubic spline

    @property
    def expr(self) -> Node:
        return Call(self.function, [*self.arguments, state("coefficients", self.coefficients)])

    def by_piece(self, ordered: Array) -> Iterator[Array]:
        """A natural spline at sorted values, in transposed blocks. That is several times as fast as in any order."""
        assert self.knots is not None
        pieces = self.coefficients.reshape(len(self.knots) + 1, 4, -1)
        runs = np.split(ordered, ordered.searchsorted(self.knots))
        for piece, origin, run in zip(pieces, [self.knots[0], *self.knots], runs, strict=True):
            for start in range(0, len(run), BLOCK):
                t = run[start : start + BLOCK] - origin
                yield piece.T @ np.array([np.ones(len(t)), t, square := t * t, square * t])

    def times(self, matrix: Array) -> "Basis":
        """Some combinations of the functions."""
        return replace(self, coefficients=self.coefficients @ matrix, root=self.root @ matrix)


def _cubics(
    x: Node, knots: Array, pieces: Array, cyclic: bool = False
) -> tuple[str, tuple[Argument | Node, ...], Array]:
    """Cubic pieces as `.cubic` takes them, continued in straight lines. `pieces[i, j]` multiplies t^j in piece i."""
    (a, b, c, d), last = pieces[-1], knots[-1] - knots[-2]
    before, after = np.zeros((2, 1, *pieces.shape[1:]))
    before[0, :2] = pieces[0, :2]
    after[0, :2] = a + last * (b + last * (c + last * d)), b + last * (2 * c + 3 * last * d)
    arguments = (x, state("knots", knots), Argument("cyclic", Literal(cyclic)))
    return ".cubic", arguments, np.concatenate([before, pieces, after]).reshape(-1, pieces.shape[2])


def spread_knots(distinct: Array, count: int) -> Array:
    """Evenly through sorted values, from the first to the last."""
    return np.interp(np.linspace(0, len(distinct) - 1, count), np.arange(len(distinct)), distinct)


def cubic(x: Node, knots: Array, cyclic: bool) -> Basis:
    """Each function is 1 at one knot and 0 at the others. The penalty is the integral of the squared curvature."""
    from scipy.interpolate import CubicSpline

    heights = np.eye(len(knots) - cyclic)[np.arange(len(knots)) % (len(knots) - cyclic)]
    spline, widths = CubicSpline(knots, heights, bc_type="periodic" if cyclic else "natural"), np.diff(knots)
    # The curvature is linear in each piece, so its square's integral comes from its mean and its slope there.
    level = np.sqrt(widths)[:, None] * spline(knots[:-1] + widths / 2, 2)
    tilt = np.sqrt(widths**3 / 12)[:, None] * 6 * spline.c[0]
    pieces = spline.c[::-1].transpose(1, 0, 2)
    return Basis(
        *_cubics(x, knots, pieces, cyclic), np.vstack([level, tilt]), len(knots) - 2, None if cyclic else knots
    )


def _thinned(points: Array) -> Array:
    """mgcv's own draw, which puts points in the plane in the order of their text."""
    if len(points) <= MAX_KNOTS:
        return points
    if points.shape[1] > 1:
        points = points[np.argsort([" ".join(map(deparse_number, point)) for point in points.tolist()])]
    return np.unique(points[seeded_indices(len(points), MAX_KNOTS, 1)], axis=0)


def _truncated(kernel: Array, planes: Array, k: int) -> tuple[Array, Array]:
    """Wood's (2003) best k functions: weights on the knots for those that bend, and the root of their penalty."""
    from scipy.sparse.linalg import eigsh

    if len(kernel) < max(_LANCZOS, 10 * k):
        sizes, vectors = np.linalg.eigh(kernel)
    else:
        unit = np.abs(kernel).max()  # its test of convergence is absolute for small eigenvalues
        sizes, vectors = eigsh(kernel / unit, k, v0=np.random.default_rng(0).normal(size=len(kernel)))
        sizes = sizes * unit
    largest = np.argsort(-np.abs(sizes))[:k]
    order = largest[np.argsort(-sizes[largest])]
    sizes, vectors = sizes[order], vectors[:, order]
    vectors *= np.sign(np.cos(np.arange(len(vectors))) @ vectors)  # any rule will do that fixes the signs
    # The weights must be orthogonal to the planes.
    allowed = np.linalg.qr((vectors.T @ planes)[::-1], "complete")[0][::-1, ::-1][:, : k - planes.shape[1]]
    bending, axes = np.linalg.eigh(allowed.T * sizes @ allowed)
    root = np.sqrt(np.maximum(bending, 1e-16 * bending[-1]))[:, None] * axes.T
    return vectors @ allowed, np.pad(root, [(0, 0), (0, planes.shape[1])])


def thin_plate(inputs: tuple[Node, ...], distinct: Array, centre: Array, k: int) -> Basis:
    """`distinct` has a column for each of one or two variables. The last functions are 1 and the centred variables."""
    from scipy.interpolate import PPoly
    from scipy.linalg import block_diag

    knots = _thinned(distinct - centre)
    planes = np.column_stack([np.ones(len(knots)), knots])
    if len(inputs) == 2:
        weights, root = _truncated(thin_plate_kernel(knots, knots), planes, k)
        arguments = (*inputs, state("center", centre), state("knots", knots))
        return Basis(".thin.plate", arguments, block_diag(weights, np.eye(3)), root, k - 3)
    x = knots[:, 0]
    gaps = np.abs(x - x[:, None])
    weights, root = (each / gaps[0, -1] ** 3 for each in _truncated(gaps * gaps * gaps / 12, planes, k))
    # On a line, this is a cubic spline whose third derivative steps by each knot's weight. So a row costs no more
    # for there being many knots.
    bent = PPoly(weights.cumsum(axis=0)[None, :-1], x).antiderivative(3).c[::-1].transpose(1, 0, 2)
    height, slope = gaps[0] ** 3 @ weights / 12, -(gaps[0] ** 2) @ weights / 4  # at the first knot
    pieces = np.pad(bent, [(0, 0), (0, 0), (0, 2)])
    pieces[:, 0] += np.hstack([height + np.outer(gaps[0, :-1], slope), planes[:-1]])
    pieces[:, 1] += [*slope, 0, 1]
    return Basis(*_cubics(inputs[0], x + centre, pieces), root, k - 2)
