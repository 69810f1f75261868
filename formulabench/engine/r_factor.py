"""The engine's core operation: reduce weighted rows to an R factor R with R'R = X'WX.

Cross-products and Cholesky are several times as fast as Householder QR, but square the condition number. So each
chunk tries them, keeps the result if its condition estimate leaves enough accurate digits, and otherwise uses QR.
Chunks and partitions are then merged by QR, which loses no accuracy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.blocks import Block, Layout
from formulabench.engine.codes import WithinTransform
from formulabench.engine.columns import Array, Columns
from formulabench.engine.products import cross_products
from formulabench.engine.threads import one_blas_thread, parallel

EPSILON = float(np.finfo(float).eps)
DIGITS = 10  # accurate digits required of any reported result
_UNFITTED = 1e200  # stands in for a target's sum of squares, so that the target has no say in the accuracy
_SMALL_WORK = 100_000  # multiplications, which take less time than laying the rows out in blocks


class BlockWeights(NamedTuple):
    """The weights, scores and scalar summand of one block in one pass."""

    weights: Array | None = None
    scores: Array | None = None  # the weights times a target: one more column, whose own diagonal entry is not kept
    total: float = 0.0  # summed over the blocks

    def scaled(self) -> tuple[Any, Any]:
        """The square roots of the weights, and the target times those."""
        if self.weights is None:
            return None, self.scores
        roots = np.sqrt(self.weights)
        return roots, None if self.scores is None else self.scores / np.where(roots > 0, roots, 1)


class Reduction(NamedTuple):
    r_factor: Array
    total: float
    digits: float


@one_blas_thread
def householder(rows: Array) -> Array:
    """The square R factor of a matrix, by Householder QR."""
    from scipy.linalg import lapack

    size = rows.shape[1]
    out = np.zeros((size, size))
    if rows.size:
        packed = lapack.dgeqrf(rows, lwork=64 * size)[0][:size]
        np.copyto(out[: len(rows)], packed, where=~np.tri(len(packed), size, -1, dtype=bool))
    return out


def merge(factors: Sequence[Array]) -> Array:
    """The R factor of several sets of rows stacked together, from the R factor of each."""
    return factors[0] if len(factors) == 1 else householder(np.vstack(factors))


def cholesky(products: Array) -> tuple[Array, float]:
    """The Cholesky factor of a cross-product matrix, and an estimate of its accurate digits."""
    from scipy.linalg import lapack

    norms = np.sqrt(np.abs(products.diagonal()))  # a step past a family's range has negative weights
    if np.count_nonzero(norms) < len(norms):  # give each zero column a unit diagonal, and zero it again afterwards
        r_factor, digits = cholesky(products + np.diag(norms == 0))
        return r_factor * (norms != 0), digits
    if not len(norms):
        return products, np.inf
    r_factor, failed = lapack.dpotrf(products)
    # With the columns scaled, each product is off by about one rounding, which the norm of the inverse magnifies.
    rcond = 0.0 if failed or not math.isfinite(norms @ norms) else lapack.dpocon(r_factor / norms, 1.0)[0]
    return r_factor, math.log10(rcond / EPSILON) if rcond > 0 else 0.0


@one_blas_thread
def reduce(layout: Layout, weigh: Callable[[Block], BlockWeights], digits: float = DIGITS) -> Reduction:
    """The R factor of the weighted rows, in one pass. The layout must have at least one row."""

    def of_block(block: Block) -> tuple[int, Array, float, bool]:
        with np.errstate(all="ignore"):  # a step may overflow, which its caller sees in the result
            loaded = layout.load(block)
            weights, scores, total = weigh(block)
            return block.chunk, loaded.products(weights, scores), total, scores is not None

    sums: dict[int, Array] = {}
    total, r_factors, min_accuracy, has_target = 0.0, {}, np.inf, False
    for i, products, part, has_target in parallel(of_block, layout.blocks):  # noqa: B007
        sums[i], total = sums[i] + products if i in sums else products, total + part
    for i, products in sums.items():
        if has_target:
            products[-1, -1] = _UNFITTED
        coding = layout.chunks[i].coding
        r_factor, accuracy = cholesky(coding.recode(products) if coding else products)
        if has_target:
            r_factor[-1, -1] = 0
        if accuracy >= digits or not math.isfinite(total):
            r_factors[i], min_accuracy = r_factor, min(min_accuracy, accuracy)
    if failed := [i for i in sums if i not in r_factors]:
        coding = layout.chunks[0].coding
        del r_factor  # for the widest designs, each of these takes 800 MB
        within = WithinTransform(coding, products) if coding else None
        del sums, products
        r_factors |= _by_qr(layout, weigh, failed, within)
    factors = [chunk.to_design(r_factors[i]) for i, chunk in enumerate(layout.chunks)]
    merged = factors[0] if layout.chunks[0].design_map is None else householder(np.vstack(factors))
    return Reduction(merged, total, min_accuracy)


def _by_qr(
    layout: Layout, weigh: Callable[[Block], BlockWeights], failed: list[int], within: WithinTransform | None
) -> dict[int, Array]:
    """The R factors of the chunks whose cross-products failed the accuracy check."""

    @np.errstate(all="ignore")
    def factorise(block: Block) -> tuple[int, Array]:
        loaded: Any = layout.load(block)
        sqrt_weights, target = weigh(block).scaled()
        rows = within.weighted(loaded, sqrt_weights, target) if within else loaded.weighted(sqrt_weights, target)
        return block.chunk, householder(rows.T)

    pending: dict[int, list[Array]] = {i: [] for i in failed}
    for i, r_factor in parallel(factorise, [block for block in layout.blocks if block.chunk in failed]):
        pending[i] = [*pending[i], r_factor] if len(pending[i]) < 8 else [merge([*pending[i], r_factor])]
    return {
        i: householder(within.full_factor(merge(parts))) if within else merge(parts) for i, parts in pending.items()
    }


def r_factor_of(columns: Columns, weights: Array | None = None) -> Array:
    """The R factor of some columns, with one weight per selected row."""
    if not columns.count:
        return np.zeros((columns.width, columns.width))
    if columns.count * columns.width**2 < _SMALL_WORK:
        with np.errstate(all="ignore"):
            r_factor, digits = cholesky(cross_products(columns.dense().T, weights))
        if digits >= DIGITS + 2:  # else centring would be of use
            return r_factor

    def weigh(block: Block) -> BlockWeights:
        return BlockWeights(None if weights is None else weights[block.indices])

    return reduce(Layout(columns), weigh).r_factor
