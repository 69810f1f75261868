"""Algebra on one small matrix for each level. NumPy's own pays for a BLAS call on each, however small it is."""

import functools
import operator

import numpy as np

from formulabench.engine.columns import Array

_MANY, _SMALL = 100, 3  # levels and rows, for which it is quicker to run along the levels


def _levels_last(matrices: Array) -> Array:
    return np.ascontiguousarray(matrices.transpose(1, 2, 0))


def _times(left: Array, right: Array) -> Array:
    if max(len(left), len(right)) < _MANY or not 0 < left.shape[2] <= _SMALL:
        return left @ right
    columns, rows = _levels_last(left).swapaxes(0, 1)[:, :, None], _levels_last(right)
    return functools.reduce(operator.iadd, map(np.multiply, columns, rows)).transpose(2, 0, 1)


def product(*matrices: Array) -> Array:
    return functools.reduce(_times, matrices)


def inverses(matrices: Array) -> tuple[Array, float]:
    """With the sum of the log determinants, which is NaN if any is negative."""
    if matrices.shape[1] == 1:
        return 1 / matrices, float(np.log(matrices).sum())
    if matrices.shape[1] == 2:
        (a, b), (c, d) = _levels_last(matrices)
        if ((determinants := a * d - b * c) > 0).all():
            return (np.array([[d, -b], [-c, a]]) / determinants).transpose(2, 0, 1), float(np.log(determinants).sum())
    signs, logs = np.linalg.slogdet(matrices)
    return (np.linalg.inv(matrices), float(logs.sum())) if (signs > 0).all() else (matrices * np.nan, np.nan)
