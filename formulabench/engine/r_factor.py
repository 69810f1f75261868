"""The engine's one operation: reduce weighted rows to an R factor R with R'R = X'WX.

Cross-products and Cholesky are several times as fast as Householder QR, but square the condition number. So each
chunk tries them, keeps the result if enough digits provably survive, and otherwise goes over its rows again by QR.
Chunks and partitions are then merged by QR, which loses nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.blocks import Block, Layout
from formulabench.engine.codes import Within
from formulabench.engine.columns import Array, Columns
from formulabench.engine.threads import one_blas_thread, parallel

EPSILON = float(np.finfo(float).eps)
DIGITS = 10  # that must survive in anything that is reported


class Weighing(NamedTuple):
    """What a pass makes of one block."""

    root: Array | None = None  # of the weights
    target: Array | None = None  # one more column, already scaled by `root`; its own diagonal entry is not kept
    total: float = 0.0  # summed over the blocks


class Reduction(NamedTuple):
    r_factor: Array
    total: float
    digits: float


@one_blas_thread
def householder(rows: Array) -> Array:
    """The square triangular factor of some rows."""
    from scipy.linalg import lapack

    size = rows.shape[1]
    out = np.zeros((size, size))
    if rows.size:
        out[: len(rows)] = np.triu(lapack.dgeqrf(rows, lwork=64 * size)[0][:size])
    return out


def merge(factors: Sequence[Array]) -> Array:
    """The R factor of all the rows behind several R factors."""
    return factors[0] if len(factors) == 1 else householder(np.vstack(factors))


def cholesky(products: Array) -> tuple[Array, float]:
    """The R factor, and the digits that survive in it."""
    from scipy.linalg import lapack

    lengths = np.sqrt(products.diagonal())
    if not lengths.all():  # a column of zeros stands aside
        r_factor, digits = cholesky(products + np.diag(lengths == 0))
        return r_factor * (lengths != 0), digits
    if not len(lengths):
        return products, np.inf
    r_factor, failed = lapack.dpotrf(products)
    # With the columns scaled, each product is off by about one rounding, which the norm of the inverse magnifies.
    reciprocal = 0.0 if failed or not math.isfinite(lengths @ lengths) else lapack.dpocon(r_factor / lengths, 1.0)[0]
    return r_factor, math.log10(reciprocal / EPSILON) if reciprocal > 0 else 0.0


@one_blas_thread
def reduce(layout: Layout, weigh: Callable[[Block], Weighing], digits: float = DIGITS) -> Reduction:
    """One pass over the rows. The layout must have some."""

    @np.errstate(all="ignore")  # a step may overflow, which its caller sees in the result
    def cross(block: Block) -> tuple[int, Array, float]:
        loaded = layout.load(block)
        root, target, total = weigh(block)
        products = loaded.products(root, target)
        if target is not None:
            products[-1, -1] *= 2  # so a target that the columns fit exactly does not fail the guard
        return block.chunk, products, total

    sums: dict[int, Array] = {}
    total, r_factors, worst = 0.0, {}, np.inf
    for at, products, part in parallel(cross, layout.blocks):
        sums[at], total = sums[at] + products if at in sums else products, total + part
    for at, products in sums.items():
        coding = layout.chunks[at].coding
        r_factor, left = cholesky(coding.recode(products) if coding else products)
        if left >= digits or not math.isfinite(total):
            r_factors[at], worst = r_factor, min(worst, left)
    if len(r_factors) < len(sums):
        r_factors |= _by_qr(layout, weigh, {at: products for at, products in sums.items() if at not in r_factors})
    factors = [chunk.to_design(r_factors[at]) for at, chunk in enumerate(layout.chunks)]
    return Reduction(factors[0] if layout.chunks[0].lift is None else householder(np.vstack(factors)), total, worst)


def _by_qr(layout: Layout, weigh: Callable[[Block], Weighing], failed: dict[int, Array]) -> dict[int, Array]:
    """The R factors of the chunks whose cross-products failed the guard."""
    coding = layout.chunks[0].coding
    within = Within(coding, failed[0]) if coding else None

    @np.errstate(all="ignore")
    def factorise(block: Block) -> tuple[int, Array]:
        loaded: Any = layout.load(block)
        root, target, _ = weigh(block)
        rows = within.weighted(loaded, root, target) if within else loaded.weighted(root, target)
        return block.chunk, householder(rows.T)

    held: dict[int, list[Array]] = {at: [] for at in failed}
    for at, r_factor in parallel(factorise, [block for block in layout.blocks if block.chunk in failed]):
        held[at] = [*held[at], r_factor] if len(held[at]) < 8 else [merge([*held[at], r_factor])]
    return {at: householder(within.whole(merge(parts))) if within else merge(parts) for at, parts in held.items()}


def r_factor_of(columns: Columns, weights: Array | None = None) -> Array:
    """The R factor of some columns, with one weight for each row that counts."""
    if not columns.count:
        return np.zeros((columns.width, columns.width))
    root = None if weights is None else np.sqrt(weights)
    return reduce(Layout(columns), lambda block: Weighing(None if root is None else root[block.indices])).r_factor
