"""Cross-products for factors with many levels, computed from their integer codes.

The *raw* columns of a block are its dense ones, then one indicator per level (times any numbers) for each wide term.
Their cross-products are weighted counts and grouped sums, which `contrast_map` converts to those of the design.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.engine.columns import (
    Array,
    Coded,
    Numbers,
    Rows,
    Term,
    combinations,
    expand,
    factors_of,
    joint_codes,
    numbers_of,
    split,
    width,
)
from formulabench.engine.products import cross_products
from formulabench.engine.threads import cached_property


class Coding:
    """The linear map from the raw columns to the design's: raw @ contrast_map = design."""

    def __init__(self, terms: Sequence[Term], wide: Sequence[bool]) -> None:
        from scipy import sparse

        self.terms = [term for term, coded in zip(terms, wide, strict=True) if coded]
        is_coded = np.repeat(wide, [width(term) for term in terms])
        self.dense, self.coded, self.width = np.flatnonzero(~is_coded), np.flatnonzero(is_coded), len(is_coded)
        parts = [sparse.eye_array(len(self.dense), format="csc")]
        for term in self.terms:
            contrasts = [sparse.csc_array(factor.coding) for factor in reversed(factors_of(term))]
            joint: Any = sparse.eye_array(width(numbers_of(term)))
            for contrast in contrasts:
                joint = sparse.kron(joint, contrast)
            parts.append(joint.tocsc()[:, split(term, Numbers) * width(factors_of(term)) + split(term, Coded)])
        self.starts = np.cumsum([part.shape[0] for part in parts]).tolist()  # each wide term's first raw column
        order = np.argsort(np.concatenate([self.dense, self.coded]))
        self.contrast_map = sparse.block_diag(parts, format="csc")[:, order].tocsr()

    def recode(self, products: Array) -> Array:
        """Convert cross-products of the raw columns (and target, if any) to those of the design's columns."""
        for _ in range(2):
            raw = self.contrast_map.shape[0]
            products = np.vstack([self.contrast_map.T @ products[:raw], products[raw:]]).T
        return products


class CodedBlock:
    def __init__(self, numbers: Array, coding: Coding, rows: Rows) -> None:
        self.numbers, self.coding, self.rows = numbers, coding, rows
        self.groups: list[tuple[slice, Array, Array | None]] = []  # raw columns, codes, numeric multiplier
        for term, start in zip(coding.terms, coding.starts, strict=False):
            codes, levels = joint_codes(factors_of(term), rows), combinations(factors_of(term))
            for values in expand([numbers_of(term)], rows, len(codes)) if numbers_of(term) else [None]:
                self.groups.append((slice(start, start + levels), codes, values))
                start += levels

    def times(self, local: Array) -> Array:
        out = local[: len(self.numbers)].T @ self.numbers
        for span, codes, values in self.groups:
            effect = local[span].take(codes, axis=0).T
            out += effect if values is None else effect * values
        return out

    def quadratic(self, gram: Array) -> Array:
        """The quadratic form s' gram s for each row, where s holds its non-dense raw columns. Only uses look-ups."""
        out = np.zeros(self.numbers.shape[1])
        for (span, codes, values), (other, others, weights) in itertools.product(self.groups, repeat=2):
            found = gram[span, other][codes, others]
            out += found * (1 if values is None else values) * (1 if weights is None else weights)
        return np.maximum(out, 0)

    @cached_property
    def _by_row(self) -> tuple[Array, Array]:
        """The dense columns row by row, and the start of each row in a sparse matrix with one entry for each."""
        return np.ascontiguousarray(self.numbers.T), np.arange(self.numbers.shape[1] + 1)

    def products(self, weights: Array | None, scores: Array | None) -> Array:
        from scipy.sparse import csc_array

        raw, (size, count), (rows, starts) = self.coding.contrast_map.shape[0], self.numbers.shape, self._by_row
        out = np.zeros((raw + (scores is not None),) * 2)
        dense = [*range(size), *[raw] * (scores is not None)]
        out[np.ix_(dense, dense)] = cross_products(self.numbers, weights, scores)
        weights = np.ones(count) if weights is None else weights
        for i, (span, codes, values) in enumerate(self.groups):
            levels, own = span.stop - span.start, weights if values is None else weights * values
            out[span, :size] = csc_array((own, codes, starts), (levels, count)) @ rows
            out[:size, span] = out[span, :size].T
            if scores is not None:
                out[raw, span] = out[span, raw] = np.bincount(
                    codes, scores if values is None else scores * values, levels
                )
            for other, others, factor in self.groups[: i + 1]:
                height, both = other.stop - other.start, own if factor is None else own * factor
                if others is codes:
                    np.fill_diagonal(out[span, other], np.bincount(codes, both, levels))
                else:
                    out[span, other] = np.bincount(codes * height + others, both, levels * height).reshape(
                        levels, height
                    )
                out[other, span] = out[span, other].T
        return out


class WithinTransform:
    """The within transformation, which lets QR on coded rows skip the columns of the widest factor.

    X'WX is the sum of its parts between that factor's levels and within them. The first comes from the grouped sums in
    `products`. The second is the QR of the other columns, each centred on its mean within the row's level.
    """

    def __init__(self, coding: Coding, products: Array) -> None:
        self.coding, raw = coding, coding.contrast_map.shape[0]
        widths = [width(term) for term in coding.terms]
        self.widest = max(
            (i for i, term in enumerate(coding.terms) if not numbers_of(term)), key=widths.__getitem__, default=None
        )
        others = np.repeat([i != self.widest for i in range(len(widths))], widths)
        self.columns = np.concatenate(
            [coding.dense, coding.coded[others], coding.width + np.arange(len(products) - raw)]
        )
        first, last = (0, 0) if self.widest is None else coding.starts[self.widest : self.widest + 2]
        sums = np.hstack([products[first:last, :raw] @ coding.contrast_map, products[first:last, raw:]])
        sizes = np.maximum(products.diagonal()[first:last, None], np.finfo(float).tiny)
        self.means = (sums[:, self.columns] / sizes).T
        self.between = np.divide(sums, np.sqrt(sizes), out=sums)

    def weighted(self, block: CodedBlock, sqrt_weights: Array | None, target: Array | None) -> Array:
        count, terms = block.numbers.shape[1], self.coding.terms
        others = expand([term for i, term in enumerate(terms) if i != self.widest], block.rows, count)
        out = np.vstack([block.numbers, others, *([] if target is None else [np.zeros(count)])])
        if self.widest is not None:
            out -= self.means.take(joint_codes(factors_of(terms[self.widest]), block.rows), axis=1)
        if sqrt_weights is not None:
            out *= sqrt_weights
        if target is not None:
            out[-1] += target
        return out

    def full_factor(self, r_factor: Array) -> Array:
        """A factor of X'WX, from the R factor of the within-level part."""
        within = np.zeros((len(r_factor), self.between.shape[1]))
        within[:, self.columns] = r_factor
        return np.vstack([self.between, within])
