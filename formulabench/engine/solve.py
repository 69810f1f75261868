"""Least squares on an R factor, with R's rule for aliased columns. Nothing here costs anything per row."""

from dataclasses import dataclass

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.threads import cached_property, one_blas_thread

LM_TOLERANCE = 1e-7  # R's: a column goes when less than this share of its length is its own
GLM_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class Solution:
    width: int
    kept: Array  # the columns that are not aliased
    r_factor: Array  # of those columns
    effects: Array  # the response along each of them, after those before it
    rss: float
    whole: Array  # the R factor of all the columns

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def coefficients(self) -> Array:
        """One for every column; zero where it is aliased."""
        from scipy.linalg import lapack

        out = np.zeros(self.width)
        if self.rank:
            out[self.kept] = lapack.dtrtrs(self.r_factor, self.effects)[0]
        return out

    @cached_property
    @one_blas_thread
    def cov_factor(self) -> Array:
        """A matrix with cov_factor @ cov_factor.T = inverse(X'WX), and a zero row for each aliased column."""
        from scipy.linalg import lapack

        out = np.zeros((self.width, self.rank))
        if self.rank:
            out[self.kept] = lapack.dtrtri(self.r_factor)[0]
        return out

    @property
    def variances(self) -> Array:
        """The diagonal of inverse(X'WX)."""
        return np.einsum("ij,ij->i", self.cov_factor, self.cov_factor)

    @property
    def null_space(self) -> Array:
        """For each aliased column, a combination of columns that is zero on every fitted row, to a unit scale."""
        if self.rank == self.width:
            return np.zeros((self.width, 0))
        gone = np.setdiff1d(np.arange(self.width), self.kept)
        out = np.eye(self.width)[:, gone] - self.cov_factor @ ((self.whole @ self.cov_factor).T @ self.whole[:, gone])
        lengths = np.linalg.norm(self.whole[:, gone], axis=0)
        return out / np.where(lengths > 0, lengths, 1e-6)

    def with_aliased(self, values: Array) -> Array:
        """One value for every column, with NaN where it is aliased."""
        out = np.full(self.width, np.nan)
        out[self.kept] = values[self.kept]
        return out


@one_blas_thread
def solve(
    r_factor: Array, columns: Array | None = None, tolerance: float = LM_TOLERANCE, among: Array | None = None
) -> Solution:
    """Regress the last of `columns` on the others (by default, of all the R factor's columns).

    `among` are the only ones that may be kept, where some are already known to be aliased.
    """
    if columns is not None and not np.array_equal(columns, np.arange(len(r_factor))):
        r_factor = householder(r_factor[:, columns])
    width = len(r_factor) - 1
    whole = r_factor[:width, :width]
    floor = tolerance * np.sqrt(np.vecdot(whole.T, whole.T))
    kept = floor.nonzero()[0] if among is None else among[floor[among] > 0]
    if len(kept) < width:
        r_factor = householder(r_factor[:, [*kept, width]])
    while len(aliased := (np.abs(r_factor.diagonal()[:-1]) < floor[kept]).nonzero()[0]):
        from scipy.linalg import qr_delete

        r_factor = qr_delete(np.eye(len(r_factor)), r_factor, aliased[0], which="col", check_finite=False)[1][:-1]
        kept = np.delete(kept, aliased[0])
    return Solution(width, kept, r_factor[:-1, :-1], r_factor[:-1, -1], float(r_factor[-1, -1] ** 2), whole)
