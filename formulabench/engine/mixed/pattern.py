"""Where the cross-products Z'WZ of the random effects are not zero.

A *cell* is a combination of levels, one of each grouping factor, and Z'WZ is a sum of one small matrix for each cell.
The factors that are nested in one another form a *chain*, from the finest up. Eliminating those in that order makes no
new entries, so it costs the same for each level. The other factors are *crossed*, and share one dense matrix.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.mixed.batches import product
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError

MAX_CROSSED = 10_000  # effects; each copy of their dense matrix then takes 800 MB


class Sum:
    """Adds up the arrays that have the same label."""

    def __init__(self, labels: Array, count: int) -> None:
        self.labels, self.count = labels, count

    @cached_property
    def one_each(self) -> bool:
        return len(self.labels) == self.count and bool((self.labels == np.arange(self.count)).all())

    def __call__(self, arrays: Array) -> Array:
        if self.one_each:
            return arrays
        shape, size = arrays.shape[1:], math.prod(arrays.shape[1:])
        labels = self.labels if size == 1 else (self.labels[:, None] * size + np.arange(size)).ravel()
        np.add.at(out := np.zeros(self.count * size), labels, arrays.ravel())
        return out.reshape(self.count, *shape)


def cells_of(codes: Sequence[Array], levels: Sequence[int]) -> tuple[Sum, Array]:
    """The sum of rows into cells, and each cell's level of each factor."""
    if len(codes) == 1:
        return Sum(codes[0], levels[0]), np.arange(levels[0])[None]
    cells = codes[0]
    for more, count in zip(codes[1:], levels[1:], strict=True):
        distinct, cells = np.unique(cells * count + more, return_inverse=True)
    found = np.empty((len(codes), len(distinct)), np.intp)
    found[:, cells] = codes
    return Sum(cells, len(distinct)), found


class Factor(NamedTuple):
    levels: int
    columns: slice  # among the random effects of one row
    effects: slice  # among those of all the levels, which lie level by level

    @property
    def width(self) -> int:
        return self.columns.stop - self.columns.start

    @property
    def size(self) -> int:
        return self.levels * self.width

    def of(self, effects: Array) -> Array:
        """Its part of some vectors of effects: by level, column and vector."""
        return effects[self.effects].reshape(self.levels, self.width, math.prod(effects.shape[1:]))

    def indices(self, codes: Array) -> Array:
        """Of the effects of some levels."""
        return np.arange(self.effects.start, self.effects.stop).reshape(self.levels, self.width).take(codes, axis=0)


def factors_of(levels: Sequence[int], widths: Sequence[int]) -> list[Factor]:
    columns, effects = (np.cumsum([0, *sizes]).tolist() for sizes in (widths, np.multiply(levels, widths)))
    return [Factor(n, slice(*columns[i : i + 2]), slice(*effects[i : i + 2])) for i, n in enumerate(levels)]


def indices_of(factors: Sequence[Factor], codes: Sequence[Array] | Array) -> Array:
    """Of the effects of some rows or cells, from their levels of each factor."""
    parts = [factor.indices(each) for factor, each in zip(factors, codes, strict=True)]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def times(factors: Sequence[Factor], matrix: Array, effects: Array) -> Array:
    """Each level's effects, multiplied by its factor's block of a matrix."""
    out = np.empty(effects.shape)
    for factor in factors:
        block, own = matrix[factor.columns, factor.columns], factor.of(effects)
        if factor.width == 1:  # for which matmul is slow
            np.multiply(block, own, out=factor.of(out))
        elif own.shape[2] == 1:  # one product for all the levels
            np.matmul(own[..., 0], block.T, out=factor.of(out)[..., 0])
        else:
            factor.of(out)[:] = product(block[None], own)
    return out


class ChainFactor(NamedTuple):
    """One factor of the chain. Its *entries* are the pairs of a level and a crossed effect that share a cell."""

    factor: Factor
    parents: Sum  # into the levels of the next factor
    levels: Sum  # of the entries
    crossed: Array  # for each entry, its crossed effect
    parent_entries: Sum

    def matrix(self, entries: Array, size: int) -> Any:
        """With a row for each of the factor's effects, and a column for each of `size` crossed ones."""
        from scipy.sparse import csr_array

        width, height = self.factor.width, self.factor.size
        rows = (self.levels.labels[:, None] * width + np.arange(width)).ravel()
        columns = np.repeat(self.crossed, width)
        if height * size > 8 * entries.size + 20_000:
            return csr_array((entries.ravel(), (rows, columns)), (height, size))
        out = np.zeros((height, size))
        out[rows, columns] = entries.ravel()
        return out


class Pattern:
    def __init__(self, factors: Sequence[Factor], cells: Array) -> None:
        """`cells` has a row of levels for each factor."""
        from scipy.sparse import coo_array

        self.factors, self.cells = factors, cells
        chains = (self._chain_from(first) for first in range(len(factors)))
        chain = max(chains, key=lambda chain: sum(factors[at].size for at in chain))
        others = [at for at in range(len(factors)) if at not in chain]
        self.crossed = factors_of([factors[at].levels for at in others], [factors[at].width for at in others])
        self.crossed_as_given, self.size = [factors[at] for at in others], sum(f.size for f in self.crossed)
        if self.size > MAX_CROSSED:
            raise FormulaBenchError(
                f"Beside the largest grouping factor, the crossed ones have {self.size:,} random effects, and the "
                f"limit is {MAX_CROSSED:,}. Drop a crossed factor or its slopes, or merge levels."
            )
        width = np.arange(factors[-1].columns.stop)
        self.nested_columns, self.crossed_columns = (
            np.concatenate([width[:0], *(width[factors[at].columns] for at in each)]) for each in (chain, others)
        )
        indices = indices_of(factors, cells)
        pairs = [each.astype(np.int32).ravel() for each in np.broadcast_arrays(indices[:, :, None], indices[:, None])]
        self._matrix = coo_array((np.zeros(len(pairs[0]), bool), tuple(pairs)), (factors[-1].effects.stop,) * 2)
        self.crossed_indices = indices_of(self.crossed, cells[others]) if others else indices[:, :0]
        self.finest = Sum(cells[chain[0]], factors[chain[0]].levels)
        self.entries, keys = _distinct((self.finest.labels[:, None] * self.size + self.crossed_indices).ravel())
        self.chain = []
        for at, above in zip(chain, [*chain[1:], None], strict=True):
            parents, (levels, crossed) = self._parents(at, above), np.divmod(keys, self.size or 1)
            parent_entries, keys = _distinct(parents.labels[levels] * self.size + crossed)
            self.chain.append(
                ChainFactor(factors[at], parents, Sum(levels, factors[at].levels), crossed, parent_entries)
            )

    def matrix(self, products: Array) -> Any:
        """Z'WZ, from z'wz for each cell. A copy spares SciPy's checks of the indices."""
        out = copy.copy(self._matrix)
        out.data = products.ravel()
        return out

    def _parents(self, at: int, above: int | None) -> Sum:
        labels = np.zeros(self.factors[at].levels, np.intp)
        if above is None:
            return Sum(labels, 1)
        labels[self.cells[at]] = self.cells[above]
        return Sum(labels, self.factors[above].levels)

    def _chain_from(self, first: int) -> list[int]:
        chain = [first]
        for at in sorted(range(len(self.factors)), key=lambda at: -self.factors[at].levels):
            if at not in chain and (self._parents(chain[-1], at).labels[self.cells[chain[-1]]] == self.cells[at]).all():
                chain.append(at)
        return chain


def _distinct(keys: Array) -> tuple[Sum, Array]:
    distinct, labels = np.unique(keys, return_inverse=True)
    return Sum(labels, len(distinct)), distinct
