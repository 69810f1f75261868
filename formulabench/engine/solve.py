"""Least squares on a triangle, with R's rule for aliased columns. Nothing here costs anything per row."""

from dataclasses import dataclass

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.threads import kept_once, one_blas_thread
from formulabench.engine.triangle import householder

LM_TOLERANCE = 1e-7  # R's: a column goes when less than this share of its length is its own
GLM_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class Solution:
    width: int
    kept: Array  # the columns that are not aliased
    triangle: Array  # of those columns
    effects: Array  # the response along each of them, after those before it
    rss: float
    whole: Array  # the triangle of all the columns

    @property
    def rank(self) -> int:
        return len(self.kept)

    @kept_once
    def coefficients(self) -> Array:
        """One for every column; zero where it is aliased."""
        from scipy.linalg import lapack

        out = np.zeros(self.width)
        if self.rank:
            out[self.kept] = lapack.dtrtrs(self.triangle, self.effects)[0]
        return out

    @kept_once
    @one_blas_thread
    def root(self) -> Array:
        """A matrix with root @ root.T = inverse(X'WX), and a zero row for each aliased column."""
        from scipy.linalg import lapack

        out = np.zeros((self.width, self.rank))
        if self.rank:
            out[self.kept] = lapack.dtrtri(self.triangle)[0]
        return out

    @property
    def variances(self) -> Array:
        """The diagonal of inverse(X'WX)."""
        return np.einsum("ij,ij->i", self.root, self.root)

    @property
    def null_space(self) -> Array:
        """For each aliased column, a combination of columns that is zero on every fitted row, to a unit scale."""
        if self.rank == self.width:
            return np.zeros((self.width, 0))
        gone = np.setdiff1d(np.arange(self.width), self.kept)
        out = np.eye(self.width)[:, gone] - self.root @ ((self.whole @ self.root).T @ self.whole[:, gone])
        lengths = np.linalg.norm(self.whole[:, gone], axis=0)
        return out / np.where(lengths > 0, lengths, 1e-6)

    def with_gaps(self, values: Array) -> Array:
        """One value for every column, with NaN where it is aliased."""
        out = np.full(self.width, np.nan)
        out[self.kept] = values[self.kept]
        return out


@one_blas_thread
def solve(
    triangle: Array, columns: Array | None = None, tolerance: float = LM_TOLERANCE, among: Array | None = None
) -> Solution:
    """Regress the last of `columns` on the others (by default, of all the triangle's columns).

    `among` are the only ones that may be kept, where some are already known to be aliased.
    """
    if columns is not None and not np.array_equal(columns, np.arange(len(triangle))):
        triangle = householder(triangle[:, columns])
    width = len(triangle) - 1
    whole = triangle[:width, :width]
    floor = tolerance * np.sqrt(np.vecdot(whole.T, whole.T))
    kept = floor.nonzero()[0] if among is None else among[floor[among] > 0]
    if len(kept) < width:
        triangle = householder(triangle[:, [*kept, width]])
    while len(aliased := (np.abs(triangle.diagonal()[:-1]) < floor[kept]).nonzero()[0]):
        from scipy.linalg import qr_delete

        triangle = qr_delete(np.eye(len(triangle)), triangle, aliased[0], which="col", check_finite=False)[1][:-1]
        kept = np.delete(kept, aliased[0])
    return Solution(width, kept, triangle[:-1, :-1], triangle[:-1, -1], float(triangle[-1, -1] ** 2), whole)
