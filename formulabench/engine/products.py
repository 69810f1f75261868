"""Weighted cross-products of dense columns, by whichever BLAS routine is the fastest for their shape."""

import numpy as np

from formulabench.engine.columns import Array

SLIM = 5  # up to this many long columns, one at a time is the fastest
LONG = 2000  # rows


def cross_products(x: Array, weights: Array | None, scores: Array | None = None) -> Array:
    """X'WX from the transposed X, bordered by any X' scores. The last corner is then zero."""
    size, count = x.shape
    padding = size % 4 == 3  # BLAS takes columns by fours, and is slower on three than on four
    if count < LONG or (weights is None and size > SLIM and not padding):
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
