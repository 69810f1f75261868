"""Rows in cache-sized blocks, arranged so that factor terms are cheap to multiply.

Blocks are grouped into chunks. Inside a chunk, the design matrix is a linear map of a few *local* columns, and all
work per row is done on those. There are three arrangements:

* dense: one chunk, whose local columns are the design's own;
* cells: with few combinations of levels, the rows are sorted into one chunk for each, in which factors are constant.
  Rows that already come in long runs of the same levels stay where they are;
* codes: where cells would be slower, one chunk whose wide factor terms stay integer codes. Their cross-products are
  weighted counts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.engine.codes import CodedBlock, Coding
from formulabench.engine.columns import (
    Array,
    Coded,
    Columns,
    Numbers,
    Rows,
    Term,
    combinations,
    distinct_factors,
    expand,
    factors_of,
    joint_codes,
    numbers_of,
    split,
    width,
)
from formulabench.engine.products import cross_products
from formulabench.engine.threads import cached_property, one_blas_thread, parallel

BLOCK_VALUES = 2**19  # 4 MB of local columns
BLOCK_ROWS = (4096, 65536)  # fewer rows waste BLAS; more push the vectors of IRLS out of the cache
ROWS_PER_CELL = 4000  # a cell's fixed cost in Python is about that of this many rows
ROWS_PER_RUN = 32_000  # each run of equal levels is at least one block, so shorter ones are worth sorting
DENSE_WORK = 4_000_000  # below this many multiplications, setting up cells or codes costs more than it saves
MERGE_WORK = 200  # the most multiplications per row that merging the cells' R factors may take
WIDE = 4  # a factor term with more columns than this is faster as codes than as dense columns

Groups = list[tuple[int, range | Array]]  # the index of a chunk, and some of its rows


@dataclass(frozen=True, eq=False)
class Chunk:
    terms: Sequence[Term]  # the dense local columns
    centre: Array  # subtracted from them; zero unless the first is the constant
    design_map: Array | None = None  # local columns @ design_map = design columns
    coding: Coding | None = None

    @cached_property
    def shifted(self) -> bool:
        return bool(self.centre.any())

    def to_local(self, coefficients: Array) -> Array:
        """Convert coefficients of the design's columns to coefficients of the local columns."""
        local = coefficients if self.design_map is None else self.design_map @ coefficients
        local = local if self.coding is None else self.coding.contrast_map @ local
        if self.shifted:
            local = np.concatenate([local[:1] + self.centre @ local[: len(self.centre)], local[1:]])
        return local

    def to_design(self, r_factor: Array) -> Array:
        """Convert the R factor of the centred local columns (and target, if any) to a factor of the design's X'WX."""
        count = len(self.centre) if self.coding is None else self.coding.width
        if self.shifted:
            r_factor[0, slice(count) if self.coding is None else self.coding.dense] += r_factor[0, 0] * self.centre
        if self.design_map is None:
            return r_factor
        return np.hstack([r_factor[:, :count] @ self.design_map, r_factor[:, count:]])


class DenseBlock:
    def __init__(self, numbers: Array) -> None:
        self.numbers = numbers

    def times(self, local: Array) -> Array:
        return local.T @ self.numbers

    def weighted(self, sqrt_weights: Array | None, target: Array | None) -> Array:
        """The transposed rows times `sqrt_weights`, with the already scaled target as one more column."""
        if target is None:
            return self.numbers if sqrt_weights is None else self.numbers * sqrt_weights
        out = np.empty((len(self.numbers) + 1, len(target)))
        np.multiply(self.numbers, 1.0 if sqrt_weights is None else sqrt_weights, out=out[:-1])
        out[-1] = target
        return out

    def products(self, weights: Array | None, scores: Array | None) -> Array:
        return cross_products(self.numbers, weights, scores)


@dataclass(eq=False)
class Block:
    chunk: int
    indices: Rows  # among the selected rows
    count: int
    cached: Any = None  # the loaded block, if the layout keeps it


class Layout:
    """Columns arranged in blocks. With `keep`, a block is built once, for a fit that makes many passes."""

    def __init__(self, columns: Columns, keep: bool = False) -> None:
        self.columns, self.keep, self.width = columns, keep, columns.width
        factors = distinct_factors(columns.terms)
        worthwhile = factors and columns.count * self.width**2 > DENSE_WORK
        if worthwhile and _use_cells(columns, combinations(factors), keep):
            self.chunks, groups = self._cells(factors)
        else:
            wide = [bool(worthwhile) and width(factors_of(term)) > WIDE for term in columns.terms]
            dense = [term for term, coded in zip(columns.terms, wide, strict=True) if not coded]
            self.chunks = [Chunk(dense, self._centre(dense), coding=Coding(columns.terms, wide) if any(wide) else None)]
            groups = [(0, range(columns.count))]
        size = min(max(BLOCK_VALUES // (len(self.chunks[0].centre) + 1), BLOCK_ROWS[0]), BLOCK_ROWS[1])
        if self.chunks[0].coding:
            size = max(size, min(self.width**2 // 16, 2**18))  # each block allocates a full cross-product matrix
        self.blocks = [Block(i, *piece) for i, group in groups for piece in _split_evenly(group, size)]

    def _cells(self, factors: list[Coded]) -> tuple[list[Chunk], Groups]:
        """A chunk for each combination of levels that occurs, and the indices of its rows."""
        cells = combinations(factors)
        codes = joint_codes(factors, self.columns.locate(slice(None)), np.min_scalar_type(cells))
        firsts, groups = _runs(codes, cells) or _sorted(codes, cells)
        first_rows = self.columns.locate(firsts)
        local: dict[tuple[tuple[int, ...], ...], Term] = {(): ()}
        sources, values = [], []
        for term in self.columns.terms:
            key = tuple(tuple(map(id, part.columns)) for part in numbers_of(term))
            local.setdefault(key, numbers_of(term))
            sources.append(sum(map(width, list(local.values())[: list(local).index(key)])) + split(term, Numbers))
            values.append(expand([factors_of(term)], first_rows, len(firsts))[split(term, Coded)])
        terms = list(local.values())
        centre = self._centre(terms)
        selector = np.arange(len(centre))[:, None] == np.concatenate(sources)
        return [Chunk(terms, centre, selector * value) for value in np.vstack(values).T], groups

    def _centre(self, terms: Sequence[Term]) -> Array:
        """A typical value of each column that lies far from zero, such as a year. Subtracting it is nearly exact."""
        count = min(self.columns.count, 15)
        if not terms or terms[0] or not count:
            return np.zeros(sum(map(width, terms)))
        indices = np.arange(count) * self.columns.count // count
        sample = np.sort(expand(terms, self.columns.locate(indices), count))
        median = sample[:, count // 2]
        centre = np.where(sample[:, -1] - sample[:, 0] < np.abs(median), median, 0)
        centre[0] = 0
        return centre

    def load(self, block: Block) -> DenseBlock | CodedBlock:
        if block.cached is not None:
            return block.cached
        chunk, rows = self.chunks[block.chunk], self.columns.locate(block.indices)
        numbers = expand(chunk.terms, rows, block.count)
        for j in chunk.centre.nonzero()[0]:
            numbers[j] -= chunk.centre[j]
        loaded = DenseBlock(numbers) if chunk.coding is None else CodedBlock(numbers, chunk.coding, rows)
        if self.keep:
            block.cached = loaded
        return loaded

    def times(self, coefficients: Array) -> Array:
        """X @ coefficients."""
        local = [chunk.to_local(coefficients) for chunk in self.chunks]
        return self._fill(lambda loaded, i: loaded.times(local[i]))

    def squared_norms(self, matrix: Array) -> Array:
        """The squared norm of each row of X @ matrix. With a covariance factor: leverages, or prediction variances."""
        local = [chunk.to_local(matrix) for chunk in self.chunks]
        dense = len(self.chunks[0].centre)
        if dense >= matrix.shape[1]:
            return self._fill(lambda loaded, i: _sums_of_squares(loaded.times(local[i])))
        # The dense columns span a subspace of dimension `dense`. In its orthogonal complement, a row's norm depends
        # only on the coded terms.
        bases = [np.linalg.qr(each[:dense].T)[0] for each in local]
        projected = [each @ basis for each, basis in zip(local, bases, strict=True)]
        if self.chunks[0].coding is None:
            return self._fill(lambda loaded, i: _sums_of_squares(loaded.times(projected[i])))
        complement = local[0] - projected[0] @ bases[0].T
        gram = complement @ complement.T
        return self._fill(lambda loaded, _: _sums_of_squares(loaded.times(projected[0])) + loaded.quadratic(gram))

    @one_blas_thread
    def _fill(self, values: Callable[[Any, int], Array]) -> Array:
        """One value for each row, from a function of a loaded block and the index of its chunk."""
        out = np.empty(self.columns.count)

        def fill(block: Block) -> None:
            out[block.indices] = values(self.load(block), block.chunk)

        for _ in parallel(fill, self.blocks):
            pass
        return out


def _use_cells(columns: Columns, cells: int, keep: bool) -> bool:
    """True if cells are large and cheap to merge. For a single pass, sorting must also be faster than using codes."""
    numbers = sum(width(term) for term in columns.terms if not factors_of(term))
    groups = sum(width(numbers_of(term)) for term in columns.terms if factors_of(term))
    few = cells <= min(columns.count / ROWS_PER_CELL, 2**16)
    return few and cells * numbers * columns.width**2 <= MERGE_WORK * columns.count and (keep or 2 * groups >= numbers)


def _runs(codes: Array, cells: int) -> tuple[Array, Groups] | None:
    """Each cell's first row, and the runs of equal codes, if they are long. These are read without gathering."""
    changes = codes[1:] != codes[:-1]
    if np.count_nonzero(changes) >= cells + len(codes) / ROWS_PER_RUN:
        return None
    starts = np.append(0, np.flatnonzero(changes) + 1)
    _, first, chunks = np.unique(codes[starts], return_index=True, return_inverse=True)
    return starts[first], list(zip(chunks.tolist(), map(range, starts, [*starts[1:], len(codes)]), strict=True))


def _sorted(codes: Array, cells: int) -> tuple[Array, Groups]:
    """Each cell's first row, and all its rows."""
    order = np.argsort(codes, kind="stable")  # a radix sort, for codes this small
    edges = np.unique([*np.searchsorted(codes[order], np.arange(cells, dtype=codes.dtype)), len(order)])
    return order[edges[:-1]], list(enumerate(np.split(order, edges[1:-1])))


def _sums_of_squares(values: Array) -> Array:
    return np.einsum("ij,ij->j", values, values)


def _split_evenly(indices: range | Array, size: int) -> list[tuple[Rows, int]]:
    """Split the indices into nearly equal pieces of at most `size`, each with its length."""
    count = -(-len(indices) // size)
    pieces = [indices[len(indices) * i // count : len(indices) * (i + 1) // count] for i in range(count)]
    return [(slice(p.start, p.stop) if isinstance(p, range) else p, len(p)) for p in pieces]
