"""Weighted cross-products of dense columns, by whichever BLAS routine is the fastest for their shape."""

import functools

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.threads import one_blas_thread

SLIM = 5  # up to this many long columns, one at a time is the fastest
LONG = 2000  # rows
_SMALL = 10**6  # multiplications, up to which OpenBLAS takes its small kernels
_TILE_ROWS, _TILE_COLUMNS, _TILED_WIDTH = 1000, 8, 100  # which stay under that
_TILED_VALUES = 60_000  # with fewer, the calls cost more than the tiles save


@functools.cache
def has_small_kernels() -> bool:
    """With AVX-512, OpenBLAS multiplies small matrices without packing them first, and up to three times as fast."""
    kernels = {getattr(library, "architecture", None) for library in one_blas_thread.libraries}
    return bool(kernels) and kernels <= {"SkylakeX", "Cooperlake", "SapphireRapids"}


def inner_products(few: Array, many: Array) -> Array:
    """few @ many.T"""
    band = _SMALL // max(few.size, 1)
    if not (len(few) <= 2 * _TILE_COLUMNS <= band < len(many) and has_small_kernels()):
        return few @ many.T
    return np.hstack([few @ many[first : first + band].T for first in range(0, len(many), band)])


def _in_tiles(x: Array, weights: Array | None) -> Array:
    (size, count), tiles = x.shape, -(-x.shape[1] // _TILE_ROWS)
    end, out = count - count % tiles, np.zeros((size, size))

    def weighted(columns: slice, rows: slice) -> Array:
        return x[columns, rows] if weights is None else x[columns, rows] * weights[rows]

    def tiled(values: Array) -> Array:
        return values.reshape(len(values), tiles, -1).swapaxes(0, 1)

    # The last column stays apart, since NumPy would give a tile times its own transpose to another routine.
    for first in range(0, size - 1, _TILE_COLUMNS):
        band = slice(first, min(first + _TILE_COLUMNS, size - 1))
        out[band, first:] = (tiled(weighted(band, slice(end))) @ tiled(x[first:, :end]).mT).sum(axis=0)
    out[-1, -1:] = weighted(slice(-1, None), slice(end)) @ x[-1, :end]
    out += weighted(slice(None), slice(end, None)) @ x[:, end:].T
    return np.where(np.tri(size, dtype=bool), out.T, out)


def cross_products(x: Array, weights: Array | None, scores: Array | None = None) -> Array:
    """X'WX from the transposed X, bordered by any X' scores. The last corner is then zero."""
    size, count = x.shape
    padding = size % 4 == 3  # BLAS takes columns by fours, and is slower on three than on four
    if SLIM < size <= _TILED_WIDTH and x.size > _TILED_VALUES and has_small_kernels():
        products = _in_tiles(x, weights)
    elif count < LONG or (weights is None and size > SLIM and not padding):
        products = (x if weights is None else x * weights) @ x.T
    elif size > SLIM:  # a symmetric product takes half the multiplications
        rows = np.empty((size + padding, count))
        np.multiply(x, 1.0 if weights is None else np.sqrt(weights), out=rows[:size])
        rows[size:] = 0
        products = (rows @ rows.T)[:size, :size]
    else:
        products = np.empty((size, size))
        for j, column in enumerate(x):
            products[j, j:] = products[j:, j] = x[j:] @ (column if weights is None else column * weights)
    if scores is None:
        return products
    out = np.zeros((size + 1, size + 1))
    out[:size, :size] = products
    out[size, :size] = out[:size, size] = x @ scores
    return out
