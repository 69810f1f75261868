"""Many small GLMs in one iteration.

Models, folds and a search's candidates differ only in their columns and in the rows that count. So their linear
predictors are the rows of one matrix, and all their cross-products are one matrix product: that of their working
weights with the products of each pair of columns. Each is dropped as it converges.

The stack follows R's path only where that is plain. A member whose step would be halved, or whose columns are nearly
aliased, is left to `irls`.
"""

from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array, Columns
from formulabench.engine.families import Family, Observed
from formulabench.engine.irls import STEP_DIGITS, Control, Progress, working
from formulabench.engine.products import inner_products
from formulabench.engine.r_factor import EPSILON
from formulabench.engine.threads import one_blas_thread

_MAX_PRODUCTS = 600_000  # of a pair of columns in a row. With more, they outgrow the cache
_CELLS = 2**15  # of the linear predictors that are worked on at once, so that they stay in the cache


class Stacked(NamedTuple):
    """A row for each member, and a column for each of the stack's. All is NaN for one that was left."""

    coefficients: Array
    deviance: Array
    iterations: Array
    previous: Array  # the coefficients before the last step
    variances: Array  # unscaled, from the step that led to those

    def progress(self, member: int, columns: Array) -> Progress | None:
        """Where `irls` can take over, to make the last step to all its digits."""
        if not self.iterations[member] > 1:
            return None
        return Progress(
            self.previous[member, columns], int(self.iterations[member]) - 1, self.variances[member, columns]
        )


def is_small(count: int, width: int) -> bool:
    """True if so many rows and columns are worth stacking."""
    return 0 < count * width * (width + 1) // 2 <= _MAX_PRODUCTS


def _hashed(x: Array) -> Array:
    """0 and 1 as they are, and for any other value a number from 1 to 2, so that no row can swamp a sum."""
    out, others = x.copy(), (x != 0) & (x != 1)
    bits = x[others].view(np.uint64)
    bits ^= bits >> 32
    bits *= 0x9E3779B97F4A7C15  # Fibonacci hashing, whose high bits are the best mixed
    out[others] = (bits >> 12 | np.float64(1).view(np.uint64)).view(float)
    return out


class Stack:
    def __init__(self, columns: Columns, data: Observed, family: Family, control: Control, floor: float = 0.1) -> None:
        self.x, self.data, self.family, self.control, self.floor = columns.dense().T, data, family, control, floor
        # Indicators make many pairs alike, or zero. A randomly weighted sum tells them apart, and each is kept once.
        with np.errstate(all="ignore"), one_blas_thread:
            hashed = _hashed(self.x)
            sums = (hashed * np.random.default_rng(0).uniform(1, 2, columns.count)) @ hashed.T
            rows, others = np.triu_indices(len(sums))
            _, first, kinds = np.unique(sums[rows, others], return_index=True, return_inverse=True)
            self.pairs = np.empty((len(first), columns.count))
            for out, one, other in zip(self.pairs, rows[first].tolist(), others[first].tolist(), strict=True):
                np.multiply(self.x[one], self.x[other], out=out)
        self.pair_of = np.empty(sums.shape, np.intp)
        self.pair_of[rows, others] = self.pair_of[others, rows] = kinds

    @one_blas_thread
    def fit(self, column_mask: Array, row_mask: Array | None = None) -> Stacked:
        """The masks have a row for each member. By default, every row of the data counts."""
        shapes = [column_mask.shape, len(column_mask), len(column_mask), column_mask.shape, column_mask.shape]
        out = Stacked(*(np.full(shape, np.nan) for shape in shapes))
        size = max(_CELLS // max(self.x.shape[1], column_mask.shape[1] ** 2), 8)
        with np.errstate(all="ignore"):
            for members in np.split(np.arange(len(column_mask)), range(size, len(column_mask), size)):
                self._iterate(members, column_mask, row_mask, out)
        return out

    def _iterate(self, members: Array, column_mask: Array, row_mask: Array | None, out: Stacked) -> None:
        family, data, epsilon = self.family, self.data, self.control.epsilon
        if row_mask is not None:
            data = data._replace(weights=data.weighted(row_mask[members].astype(float)))
        eta = np.tile(family.link(family.start(self.data)), (len(members), 1))
        coefficients = previous = variances = earlier = np.zeros((len(members), len(self.x)))
        before = np.full(len(members), np.nan)
        for iteration in range(self.control.maxit + 1):
            if not family.valid(mu := family.link.inverse(eta)):
                return
            deviance: Any = family.deviance(data, mu)
            converged = np.abs(deviance - before) <= epsilon * (np.abs(deviance) + self.floor)
            if not (going := ~converged & (deviance < (before if iteration > 1 else np.inf))).all():
                done = members[converged]
                out.deviance[done], out.iterations[done] = deviance[converged], iteration
                out.coefficients[done], out.previous[done] = coefficients[converged], previous[converged]
                out.variances[done] = earlier[converged]
                if not going.any():
                    return
                state = members, eta, mu, deviance, coefficients, variances
                members, eta, mu, deviance, coefficients, variances = (each[going] for each in state)
                if row_mask is not None and data.weights is not None:
                    data = data._replace(weights=data.weights[going])
            previous, earlier, before = coefficients, variances, deviance
            step, variances = self._step(*working(family, data, eta, mu, not iteration), column_mask[members])
            coefficients = previous + step
            eta = data.plus_offset(coefficients @ self.x)

    def _step(self, weights: Array, scores: Array, column_mask: Array) -> tuple[Array, Array]:
        """Each member's step, which is NaN if it would have too few digits; and its unscaled variances."""
        products = inner_products(weights, self.pairs)[:, self.pair_of]
        scale = np.where(column_mask, products.diagonal(0, 1, 2), np.inf) ** -0.5
        products *= scale[:, None] * scale[:, :, None]
        np.einsum("mii->mi", products)[:] = 1 + 16 * EPSILON  # so that none is exactly singular
        inverses = np.linalg.inv(products)
        step = scale * np.vecdot(inverses, (scale * (scores @ self.x.T))[:, None])
        inflation = inverses.diagonal(0, 1, 2)
        step[~(np.abs(inflation).max(1) * EPSILON < 10.0**-STEP_DIGITS)] = np.nan
        return step, inflation * scale**2
