"""Penalties in coordinates where all of them are diagonal.

A margin's penalty is diagonal along its eigenvectors, and so all those of a tensor product are along the products of
these. Centring only shifts each direction by an unpenalised one. So the total penalty is a vector, its determinant is a
product, and no smoothing parameter is so large that rounding lets it leak into another term.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.kinds.additive.bases import Basis


class Penalties(NamedTuple):
    axes: Array  # coefficients = axes @ coordinates. The unpenalised are orthonormal, and orthogonal to the rest
    diagonals: Array  # a row for each penalty
    sp: Array  # the smoothing parameter of each; negative if it is to be estimated

    @property
    def free(self) -> Array:
        """Marks the coordinates that no penalty touches."""
        return self.diagonals.sum(axis=0) == 0

    def with_sp(self, sp: Array) -> "Penalties":
        """A penalty whose smoothing parameter is zero is none."""
        out = Penalties(self.axes.copy(), self.diagonals[sp != 0], sp[sp != 0])
        if not sp.all():
            out.axes[:, out.free] = flat = np.linalg.qr(self.axes[:, out.free])[0]
            out.axes[:, ~out.free] -= flat @ flat.T @ self.axes[:, ~out.free]
        return out

    def with_null_space(self) -> "Penalties":
        """One more penalty, on all that the others leave free, so that the whole smooth can shrink to zero."""
        if not (len(self.sp) and self.free.any()):
            return self
        return Penalties(self.axes, np.vstack([self.diagonals, self.free]), np.append(self.sp, -1))

    def constrained(self, sums: Array) -> "Penalties":
        """For the coefficients of `centring(sums)`."""
        free, along = self.free, sums @ self.axes
        flat, share = self.axes[:, free], along[free]
        bent = self.axes[:, ~free] - np.outer(flat @ share / (share @ share), along[~free])
        axes = centring(sums).T @ np.hstack([bent, flat @ centring(share)])
        return Penalties(axes, np.pad(self.diagonals[:, ~free], [(0, 0), (0, len(share) - 1)]), self.sp)


def centring(sums: Array) -> Array:
    """Orthonormal combinations of some columns, each of which adds up to zero."""
    return np.linalg.qr(sums[:, None], "complete")[0][:, 1:]


def penalties_of(margins: Sequence[Basis], row_norm: float) -> Penalties:
    """One for each margin. As in mgcv, its 1-norm is the square of the largest 1-norm of a row of the basis."""
    axes, sizes, norms = [], [], []
    for margin in margins:
        _, lengths, directions = np.linalg.svd(margin.root)
        axes.append(directions.T)
        sizes.append(np.pad(lengths[: margin.rank] ** 2, (0, len(directions) - margin.rank)))
        norms.append(np.linalg.norm(margin.root.T @ margin.root, 1))
    diagonals = np.reshape(np.meshgrid(*sizes, indexing="ij"), (len(margins), -1))
    scaled = diagonals * (row_norm**2 / np.array(norms))[:, None]
    return Penalties(functools.reduce(np.kron, axes), scaled, np.full(len(margins), -1.0))
