"""The engine's one operation: reduce weighted rows to a triangle R with R'R = X'WX.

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
    triangle: Array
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
    """The triangle of all the rows behind several triangles."""
    return factors[0] if len(factors) == 1 else householder(np.vstack(factors))


def cholesky(products: Array) -> tuple[Array, float]:
    """The triangle, and the digits that survive in it."""
    from scipy.linalg import lapack

    lengths = np.sqrt(products.diagonal())
    if not lengths.all():  # a column of zeros stands aside
        triangle, digits = cholesky(products + np.diag(lengths == 0))
        return triangle * (lengths != 0), digits
    if not len(lengths):
        return products, np.inf
    triangle, failed = lapack.dpotrf(products)
    # With the columns scaled, each product is off by about one rounding, which the norm of the inverse magnifies.
    reciprocal = 0.0 if failed or not math.isfinite(lengths @ lengths) else lapack.dpocon(triangle / lengths, 1.0)[0]
    return triangle, math.log10(reciprocal / EPSILON) if reciprocal > 0 else 0.0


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
    total, triangles, worst = 0.0, {}, np.inf
    for at, products, part in parallel(cross, layout.blocks):
        sums[at], total = sums[at] + products if at in sums else products, total + part
    for at, products in sums.items():
        coding = layout.chunks[at].coding
        triangle, left = cholesky(coding.recode(products) if coding else products)
        if left >= digits or not math.isfinite(total):
            triangles[at], worst = triangle, min(worst, left)
    if len(triangles) < len(sums):
        triangles |= _by_qr(layout, weigh, {at: products for at, products in sums.items() if at not in triangles})
    factors = [chunk.to_design(triangles[at]) for at, chunk in enumerate(layout.chunks)]
    return Reduction(factors[0] if layout.chunks[0].lift is None else householder(np.vstack(factors)), total, worst)


def _by_qr(layout: Layout, weigh: Callable[[Block], Weighing], failed: dict[int, Array]) -> dict[int, Array]:
    """The triangles of the chunks whose cross-products failed the guard."""
    coding = layout.chunks[0].coding
    within = Within(coding, failed[0]) if coding else None

    @np.errstate(all="ignore")
    def factorise(block: Block) -> tuple[int, Array]:
        loaded: Any = layout.load(block)
        root, target, _ = weigh(block)
        rows = within.weighted(loaded, root, target) if within else loaded.weighted(root, target)
        return block.chunk, householder(rows.T)

    held: dict[int, list[Array]] = {at: [] for at in failed}
    for at, triangle in parallel(factorise, [block for block in layout.blocks if block.chunk in failed]):
        held[at] = [*held[at], triangle] if len(held[at]) < 8 else [merge([*held[at], triangle])]
    return {at: householder(within.whole(merge(parts))) if within else merge(parts) for at, parts in held.items()}


def triangle_of(columns: Columns, weights: Array | None = None) -> Array:
    """The triangle of some columns, with one weight for each row that counts."""
    if not columns.count:
        return np.zeros((columns.width, columns.width))
    root = None if weights is None else np.sqrt(weights)
    return reduce(Layout(columns), lambda block: Weighing(None if root is None else root[block.places])).triangle
