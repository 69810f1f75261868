"""The engine's one operation: reduce weighted rows to a triangle R with R'R = X'WX.

Cross-products and Cholesky are several times as fast as Householder QR, but square the condition number. So each
chunk tries them, keeps the result if enough digits provably survive, and otherwise goes over its rows again by QR.
Chunks and partitions are then merged by QR, which loses nothing.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.blocks import Block, Layout
from formulabench.engine.columns import Array, Columns
from formulabench.engine.threads import parallel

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
    if not len(lengths):
        return products, np.inf
    scale = 1 / np.where(lengths == 0, 1, lengths)
    scaled = products * scale * scale[:, None]
    scaled.flat[:: len(scale) + 1] = 1  # a column of zeros stands aside, and is zero again below
    factor, failed = lapack.dpotrf(scaled)
    # Each scaled product is off by about one rounding, and the norm of the inverse says how far that is magnified.
    reciprocal = 0.0 if failed or not lengths.sum() < np.inf else lapack.dpocon(factor, 1.0)[0]
    return factor * lengths, np.log10(reciprocal / EPSILON) if reciprocal > 0 else 0.0


def reduce(layout: Layout, weigh: Callable[[Block, Any], Weighing], digits: float = DIGITS) -> Reduction:
    """One pass over the rows. The layout must have some."""

    def cross(block: Block) -> tuple[int, Array, Weighing]:
        loaded = layout.load(block)
        with np.errstate(all="ignore"):
            root, target, total = weigh(block, loaded)
            return (
                block.chunk,
                loaded.products(root, target),
                Weighing(None, None if target is None else target[:0], total),
            )

    def factorise(block: Block) -> Array:
        loaded = layout.load(block)
        return householder(loaded.weighted(*weigh(block, loaded)[:2]).T)

    sums: dict[int, Array] = {}
    total, targeted = 0.0, False
    for at, products, weighing in parallel(cross, layout.blocks):
        sums[at] = sums[at] + products if at in sums else products
        total, targeted = total + weighing.total, weighing.target is not None
    triangles, worst = {}, np.inf
    for at, products in sums.items():
        if coding := layout.chunks[at].coding:
            products = coding.recode(products)
        if targeted:
            products[-1, -1] *= 2  # so a target that the columns fit exactly does not fail the guard
        with np.errstate(all="ignore"):
            triangle, left = cholesky(products)
        if left >= digits or not np.isfinite(total):
            triangles[at], worst = triangle, min(worst, left)
    again = [block for block in layout.blocks if block.chunk not in triangles]
    results = zip(again, parallel(factorise, again), strict=True)
    for at, group in itertools.groupby(results, lambda pair: pair[0].chunk):
        triangles[at] = _merge_stream(triangle for _, triangle in group)
    factors = [chunk.to_design(triangles[at]) for at, chunk in enumerate(layout.chunks)]
    return Reduction(factors[0] if layout.chunks[0].lift is None else householder(np.vstack(factors)), total, worst)


def _merge_stream(triangles: Iterable[Array]) -> Array:
    held: list[Array] = []
    for triangle in triangles:
        held = [*held, triangle] if len(held) < 8 else [merge([*held, triangle])]
    return merge(held)


def triangle_of(columns: Columns, weights: Array | None = None) -> Array:
    """The triangle of some columns, with one weight for each row that counts."""
    if not columns.count:
        return np.zeros((columns.width, columns.width))
    root = None if weights is None else np.sqrt(weights)
    return reduce(Layout(columns), lambda block, _: Weighing(None if root is None else root[block.places])).triangle
