"""Weighted cross-products of dense columns, by whichever BLAS routine is the fastest for their shape."""

import numpy as np

from formulabench.engine.columns import Array

SLIM = 5  # up to this many long columns, one at a time is the fastest
LONG = 4000  # rows
NARROW = 12  # up to this many columns, the symmetric product saves less than the square roots of the weights cost


def cross_products(x: Array, weights: Array | None, scores: Array | None = None) -> Array:
    """X'WX from the transposed X, bordered by any X' scores. The last corner is then zero."""
    size = len(x)
    if size > NARROW:
        rows = x if weights is None else x * np.sqrt(weights)
        products = rows @ rows.T
    elif size > SLIM or x.shape[1] < LONG:
        products = (x if weights is None else x * weights) @ x.T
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
