"""Least squares on an R factor, with R's rule for aliased columns. The cost does not depend on the row count."""

from dataclasses import dataclass

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.threads import cached_property, one_blas_thread

LM_TOLERANCE = 1e-7  # as in R: a column is aliased if its residual norm is below this fraction of its norm
GLM_TOLERANCE = 1e-11
_PANEL = 64  # columns whose reflections are applied to the later ones at once, as a matrix product


@dataclass(frozen=True, eq=False)
class Solution:
    width: int
    kept: Array  # the columns that are not aliased
    r_factor: Array  # of those columns
    effects: Array  # Q'y for those columns, as in R's effects()
    rss: float
    full_r_factor: Array  # the R factor of all the columns

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def coefficients(self) -> Array:
        """One coefficient per column; zero for an aliased column."""
        from scipy.linalg import lapack

        out = np.zeros(self.width)
        if self.rank:
            out[self.kept] = lapack.dtrtrs(self.r_factor, self.effects)[0]
        return out

    @cached_property
    def cov_factor(self) -> Array:
        """A matrix with cov_factor @ cov_factor.T = inverse(X'WX), and a zero row for each aliased column."""
        from scipy.linalg import lapack

        out = np.zeros((self.width, self.rank))
        if self.rank:
            out[self.kept] = (one_blas_thread(lapack.dtrtri) if self.rank > _PANEL else lapack.dtrtri)(self.r_factor)[0]
        return out

    @property
    def variances(self) -> Array:
        """The diagonal of inverse(X'WX)."""
        return np.vecdot(self.cov_factor, self.cov_factor)

    @property
    def null_space(self) -> Array:
        """For each aliased column, a combination that is zero on the fitted rows, divided by that column's norm."""
        if self.rank == self.width:
            return np.zeros((self.width, 0))
        aliased = np.setdiff1d(np.arange(self.width), self.kept)
        full = self.full_r_factor
        out = self.cov_factor @ -((full @ self.cov_factor).T @ full[:, aliased])
        out[aliased, np.arange(len(aliased))] = 1
        norms = np.sqrt(np.vecdot(full.T, full.T))[aliased]
        out /= np.where(norms > 0, norms, 1e-6)
        return out

    def with_aliased(self, values: Array) -> Array:
        """One value for every column, with NaN where it is aliased."""
        if self.rank == self.width:
            return values.copy()
        out = np.full(self.width, np.nan)
        out[self.kept] = values[self.kept]
        return out


def solve(
    r_factor: Array, columns: Array | None = None, tolerance: float = LM_TOLERANCE, among: Array | None = None
) -> Solution:
    """Regress the last of `columns` on the others (by default, of all the R factor's columns).

    If `among` is given, only those columns may be kept: the others are already known to be aliased.
    """
    if columns is not None and columns.tolist() != list(range(len(r_factor))):
        r_factor = householder(r_factor[:, columns])
    width = len(r_factor) - 1
    full = r_factor[:width, :width]
    threshold = tolerance * np.sqrt(np.vecdot(full.T, full.T))
    kept = threshold.nonzero()[0] if among is None else among[threshold[among] > 0]
    if len(kept) < width or np.count_nonzero(np.abs(full.diagonal()) < threshold):
        kept, r_factor = _without_aliased(r_factor, kept, threshold)
    return Solution(width, kept, r_factor[:-1, :-1], r_factor[:-1, -1], float(r_factor[-1, -1] ** 2), full)


@one_blas_thread
def _without_aliased(r_factor: Array, candidates: Array, threshold: Array) -> tuple[Array, Array]:
    """The candidates that are not aliased with earlier ones, and the R factor of those and the last column.

    This is QR from left to right, a panel of columns at a time. Below the first `len(kept)` rows, each column holds its
    residual on the columns kept so far.
    """
    from scipy.linalg import lapack

    height = np.flatnonzero(r_factor.any(axis=1)).max(initial=0) + 1  # wide data leaves most rows zero
    work, kept = np.array(r_factor[:height], order="F"), list[int]()
    for start in range(0, len(candidates), _PANEL):
        panel = candidates[start : start + _PANEL]
        rows, later = slice(len(kept), panel[-1] + 1), slice(panel[-1] + 1, None)
        panel = panel[np.linalg.norm(work[rows, panel], axis=0) >= threshold[panel]]
        while len(panel):
            reflectors, scales = lapack.dgeqrf(work[rows, panel])[:2]
            residuals = np.zeros(len(panel))
            residuals[: len(scales)] = np.abs(reflectors.diagonal())
            if not (aliased := residuals < threshold[panel]).any():
                rest = work[rows, later]
                work[rows, later] = lapack.dormqr("L", "T", reflectors, scales, rest, 64 * (rest.shape[1] + 65))[0]
                work[rows, panel] = np.triu(reflectors)
                kept += panel.tolist()
                break
            panel = np.delete(panel, aliased.argmax())
    rank = len(kept)
    out = np.zeros((rank + 1, rank + 1))
    out[:rank], out[rank, rank] = work[:rank, [*kept, -1]], np.linalg.norm(work[rank:, -1])
    return np.array(kept, np.intp), out
