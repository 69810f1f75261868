"""The algebra of V = inv(W) + Z S Z', where S is the covariance of the random effects.

With M = Z'WZ, all of it follows from I + M S. That needs no inverse or root of S, so a variance of zero is no special
case. Its determinant is that of W V; solving it turns Z'W r into Z' inv(V) r; and S inv(I + M S) is the covariance of
the effects given the data. The chain is eliminated a factor at a time, all its levels in one batched call. The same
steps in reverse give those entries of the covariance that lie on the pattern (Takahashi, Fagan and Chen 1973).
"""

from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.mixed.batches import inverses, product
from formulabench.engine.mixed.pattern import ChainFactor, Pattern, Sum, times
from formulabench.engine.threads import CORES, parallel

_CELLS = 250_000  # of a dense product that is only sampled
_ROTATED = 30.0  # a covariance of two effects. Rounding grows with its square, unless the effects are first rotated


class Step(NamedTuple):
    """The elimination of one factor. The arrays have a matrix for each level."""

    link: ChainFactor
    own: Array  # its cross-products, after the factors below it
    above: Array  # those with the factors above it
    entries: Array  # those with the crossed effects
    side: Any  # the same, as a matrix
    inverse: Array  # of I + own @ S
    covariance: Array  # of its effects, given all the others


class Inverse(NamedTuple):
    """In the blocks of the factors, or by cell."""

    traces: Array  # Z' inv(V) Z, summed over the levels: the derivative of the log determinant in S
    covariances: list[Array]  # for each factor, of each level's effects
    nested: Array  # for each of the finest levels, of its effects and those above it
    entries: Array  # of those with the crossed effects
    crossed: Array


def _dense_inverse(matrix: Array) -> tuple[Array, float]:
    """In place, since the matrix may fill a good part of the memory."""
    from scipy.linalg import lapack

    factors, pivots, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
    log_determinant = float(np.log(np.abs(factors.diagonal())).sum())
    return lapack.dgetri(factors, pivots, lwork=64 * len(matrix), overwrite_lu=True)[0].T, log_determinant


def _part(products: Array, rows: Array, columns: Array) -> Array:
    return products[:, rows[:, None], columns]


def _principal_axes(pattern: Pattern, covariance: Array) -> tuple[Array, Array]:
    """With the diagonal covariance along them."""
    axes, variances = np.zeros_like(covariance), np.zeros(len(covariance))
    for at in (factor.columns for factor in pattern.factors):
        variances[at], axes[at, at] = np.linalg.eigh(covariance[at, at])
    return axes, np.diag(np.maximum(variances, 0))


class Factorization:
    def __init__(self, pattern: Pattern, products: Array, covariance: Array) -> None:
        """`products` has z'wz for each cell. `covariance` is that of a row's effects, with a block for each factor."""
        self.pattern, self.products, self.covariance = pattern, products, covariance
        self._axes: Array | None = None
        if _ROTATED < np.abs(covariance - np.diag(covariance.diagonal())).max() < np.inf:
            self._axes, covariance = _principal_axes(pattern, covariance)
            products = product(self._axes.T[None], products, self._axes[None])
        self._rotated_covariance = covariance
        nested, crossed, size = pattern.nested_columns, pattern.crossed_columns, pattern.size
        self.steps, self.log_determinant = list[Step](), 0.0
        own, entries = pattern.finest(_part(products, nested, nested)), np.zeros((0, len(nested)))
        if size:
            entries = pattern.entries(_part(products, crossed, nested).reshape(-1, len(nested)))
            pairs = pattern.crossed_indices[:, :, None] * size + pattern.crossed_indices[:, None]
            dense = Sum(pairs.ravel(), size**2)(_part(products, crossed, crossed).ravel()).reshape(size, size)
        for link in pattern.chain:
            k, block = link.factor.width, covariance[None, link.factor.columns, link.factor.columns]
            inverse, logs = inverses(np.eye(k) + product(own[:, :k, :k], block))
            side: Any = link.matrix(entries[:, :k], size) if size else None
            step = Step(link, own[:, :k, :k], own[:, :k, k:], entries[:, :k], side, inverse, product(block, inverse))
            if step.above.size:
                own = link.parents(own[:, k:, k:] - product(step.above.mT, step.covariance, step.above))
            if size:
                scaled = np.einsum("eab,eb->ea", step.covariance[link.levels.labels], step.entries)
                _subtract_product(dense, side.T, link.matrix(scaled, size))
                entries = link.parent_entries(
                    entries[:, k:] - np.einsum("ea,eab->eb", scaled, step.above[link.levels.labels])
                )
            self.steps.append(step)
            self.log_determinant += logs
        if size:
            self._crossed_covariance, self._dense = covariance[np.ix_(crossed, crossed)], dense
            matrix = self._crossed_times(dense)
            matrix.flat[:: size + 1] += 1
            self._transposed_inverse, logs = _dense_inverse(matrix)
            self.log_determinant += logs

    def _crossed_times(self, effects: Array) -> Array:
        return times(self.pattern.crossed, self._crossed_covariance, effects)

    def _rotated(self, effects: Array, back: bool = False) -> Array:
        axes = self._axes
        return effects if axes is None else times(self.pattern.factors, axes if back else axes.T, effects)

    def _rotated_back(self, matrices: Array, columns: slice = slice(None)) -> Array:
        return matrices if self._axes is None else (own := self._axes[columns, columns]) @ matrices @ own.T

    def cross_products(self, effects: Array) -> Array:
        """M times the columns of a matrix."""
        return self.pattern.matrix(self.products) @ effects

    def solve(self, right: Array) -> Array:
        """inv(I + M S) times a vector, or the columns of a matrix."""
        return self._rotated(self._solve(self._rotated(right)), back=True)

    def solve_with_effects(self, right: Array) -> tuple[Array, Array]:
        """That, and S times it: the predicted effects."""
        solved = self._solve(self._rotated(right))
        effects = times(self.pattern.factors, self._rotated_covariance, solved)
        return self._rotated(solved, back=True), self._rotated(effects, back=True)

    def _solve(self, right: Array) -> Array:
        pattern, shape = self.pattern, right.shape
        right = right[:, None] if right.ndim == 1 else right
        out, count, lefts = np.empty(right.shape), right.shape[1], []
        crossed = np.concatenate([right[:0], *(right[factor.effects] for factor in pattern.crossed_as_given)])
        carried = np.zeros((pattern.finest.count, len(pattern.nested_columns), count))
        for step in self.steps:
            factor = step.link.factor
            lefts.append(left := carried[:, : factor.width] + factor.of(right))
            if not (pattern.size or step.above.size):
                break
            alone = product(step.covariance, left)
            carried = step.link.parents(carried[:, factor.width :] - product(step.above.mT, alone))
            if pattern.size:
                crossed -= step.side.T @ alone.reshape(factor.size, count)
        if pattern.size:
            crossed = self._transposed_inverse.T @ crossed
            for given, factor in zip(pattern.crossed_as_given, pattern.crossed, strict=True):
                out[given.effects] = crossed[factor.effects]
            crossed = self._crossed_times(crossed)
        above = np.zeros((1, 0, count))
        for step, left in zip(self.steps[::-1], lefts[::-1], strict=True):
            factor, above = step.link.factor, above[step.link.parents.labels]
            if above.size:
                left = left - product(step.above, above)
            if pattern.size:
                left = left - (step.side @ crossed).reshape(left.shape)
            factor.of(out)[:] = product(step.inverse, left)
            if step is not self.steps[0]:
                above = np.concatenate([product(step.covariance, left), above], axis=1)
        return out.reshape(shape)

    def inverse(self) -> Inverse:
        pattern, traces, covariances = self.pattern, np.zeros_like(self.covariance), {}
        crossed = self._crossed_times(self._transposed_inverse.T) if pattern.size else np.zeros((0, 0))
        for given, factor in zip(pattern.crossed_as_given, pattern.crossed, strict=True):
            rows = factor.of(self._transposed_inverse.T), factor.of(self._dense)
            traces[given.columns, given.columns] = np.einsum("gam,gbm->ab", *rows)
            indices = factor.indices(np.arange(factor.levels))
            covariances[given.columns.start] = crossed[indices[:, :, None], indices[:, None]]
        nested, entries = np.zeros((1, 0, 0)), np.zeros((pattern.chain[-1].parent_entries.count, 0))
        for link, own, above, own_entries, side, inverse, alone in self.steps[::-1]:
            # The other effects reach a level through one vector: `above` and `side`, times those effects.
            nested, columns = nested[link.parents.labels], link.factor.columns
            if not (pattern.size or above.size):  # there are none
                traces[columns, columns] = product(inverse, own).sum(axis=0)
                covariances[columns.start] = nested = alone
                continue
            with_above, variance = product(above, nested), np.zeros(1)
            if pattern.size:
                entries, levels = entries[link.parent_entries.labels], link.levels.labels
                with_crossed = np.einsum("eab,eb->ea", above[levels], entries) + _sampled(link, side, crossed)
                with_above += link.levels(own_entries[:, :, None] * entries[:, None])
                variance = link.levels(with_crossed[:, :, None] * own_entries[:, None])
                entries = np.hstack([-np.einsum("eab,eb->ea", alone[levels], with_crossed), entries])
            variance = variance + product(with_above, above.mT)
            traces[columns, columns] = product(inverse, own - product(variance, inverse.mT)).sum(axis=0)
            covariances[columns.start], between = alone + product(alone, variance, alone), -product(alone, with_above)
            halves = [covariances[columns.start], between], [between.mT, nested]
            nested = np.concatenate([np.concatenate(half, axis=2) for half in halves], axis=1)
        by_factor = [self._rotated_back(covariances[f.columns.start], f.columns) for f in pattern.factors]
        return Inverse(self._rotated_back(traces), by_factor, nested, entries, crossed)

    def by_cell(self, inverse: Inverse) -> Array:
        """The covariance of each cell's effects, given the data."""
        pattern, out = self.pattern, np.empty_like(self.products)
        nested, crossed, indices = pattern.nested_columns, pattern.crossed_columns, pattern.crossed_indices
        out[:, nested[:, None], nested] = inverse.nested[pattern.finest.labels]
        if pattern.size:
            between = inverse.entries[pattern.entries.labels].reshape(len(out), len(crossed), len(nested))
            out[:, crossed[:, None], nested], out[:, nested[:, None], crossed] = between, between.mT
            out[:, crossed[:, None], crossed] = inverse.crossed[indices[:, :, None], indices[:, None]]
        return self._rotated_back(out)


def _subtract_product(dense: Array, left: Any, right: Any) -> None:
    """In place, a band of rows on each thread."""
    left, size = left if isinstance(left, np.ndarray) else left.tocsr(), max(-(-len(dense) // CORES), 200)

    def subtract(first: int) -> None:
        band = left[first : first + size] @ right
        dense[first : first + size] -= band if isinstance(band, np.ndarray) else band.toarray()

    list(parallel(subtract, range(0, len(dense), size)))


def _sampled(link: ChainFactor, side: Any, crossed: Array) -> Array:
    """`side @ crossed` at the entries alone. They are in the order of their levels."""
    levels, width, size = link.levels.labels, link.factor.width, max(_CELLS // (len(crossed) * link.factor.width), 64)

    def sample(first: int) -> Array:
        at = slice(*np.searchsorted(levels, [first, first + size]))
        band = (side[first * width : (first + size) * width] @ crossed).reshape(-1, width, len(crossed))
        return band[levels[at] - first, :, link.crossed[at]]

    return np.concatenate(list(parallel(sample, range(0, link.factor.levels, size))))
