"""Least squares in each of many groups of rows. Groups of like size are stacked, and a stack is one call of LAPACK."""

from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.solve import LM_TOLERANCE, solve
from formulabench.engine.threads import one_blas_thread


@one_blas_thread
def r_factors(rows: Array, codes: Array, count: int) -> Array:
    """The square R factor of each group's rows. The `codes` of the groups count from 0, and are in order."""
    sizes, width = np.bincount(codes, minlength=count), rows.shape[1]
    position = np.arange(len(codes)) - (np.cumsum(sizes) - sizes)[codes]
    powers = np.ceil(np.log2(np.maximum(sizes, width)))  # so the rows of zeros that fill a stack are under half of it
    out = np.empty((count, width, width))
    for power in np.unique(powers):
        chosen = powers == power
        own, stack = chosen[codes], np.zeros((chosen.sum(), max(sizes[chosen].max(), width), width))
        stack[(np.cumsum(chosen) - 1)[codes[own]], position[own]] = rows[own]
        out[chosen] = np.linalg.qr(stack, mode="r")
    return out


class Solutions(NamedTuple):
    """As `Solution`, with a first axis for the groups."""

    coefficients: Array  # zero where aliased
    aliased: Array
    cov_factors: Array  # square, with a row and a column of zeros for each aliased coefficient
    null_spaces: Array  # square too, filled out with zeros
    rss: Array

    @property
    def ranks(self) -> Array:
        return np.sum(~self.aliased, axis=1)


def full_rank(squares: Array) -> Array:
    """For each of some R factors, whether R's rule keeps all its columns."""
    diagonals = np.abs(np.diagonal(squares, axis1=1, axis2=2))
    return (diagonals > LM_TOLERANCE * np.linalg.norm(squares, axis=1)).all(axis=1)


@one_blas_thread
def solve_each(stack: Array) -> Solutions:
    """From the R factors of [X y], regress each group's y on its X."""
    squares, effects = stack[:, :-1, :-1], stack[:, :-1, -1]
    full, (coefficients, factors) = full_rank(squares), map(np.zeros_like, (effects, squares))
    factors[full] = np.linalg.inv(squares[full])
    coefficients[full] = np.linalg.solve(squares[full], effects[full, :, None])[..., 0]
    out = Solutions(coefficients, np.zeros(effects.shape, bool), factors, np.zeros_like(squares), stack[:, -1, -1] ** 2)
    for i in np.flatnonzero(~full):
        one = solve(stack[i])
        out.coefficients[i], out.rss[i] = one.coefficients, one.rss
        out.aliased[i] = np.isnan(one.with_aliased(one.coefficients))
        out.cov_factors[i][:, one.kept], out.null_spaces[i, :, one.rank :] = one.cov_factor, one.null_space
    return out
