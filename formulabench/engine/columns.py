"""An implicit design matrix: each term is stored as the numeric columns and factor codes that it comes from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = slice | Array
_ONE = np.ones((1, 1))


class Numbers(NamedTuple):
    """A numeric variable of one or more columns."""

    columns: tuple[Array, ...]

    @property
    def width(self) -> int:
        return len(self.columns)

    def at(self, rows: Rows) -> Array:
        return self.columns[0][rows][None] if self.width == 1 else np.array([c[rows] for c in self.columns])


class Coded(NamedTuple):
    """A factor: each row's level, and each level's row of the contrast matrix."""

    codes: Array
    coding: Array

    @property
    def width(self) -> int:
        return self.coding.shape[1]

    def at(self, rows: Rows) -> Array:
        return self.coding.T.take(self.codes[rows], axis=1)


Term = tuple[Numbers | Coded, ...]  # the product of its variables; the intercept is the empty product


def width(term: Term) -> int:
    return math.prod([part.width for part in term])


def numbers_of(term: Term) -> tuple[Numbers, ...]:
    return tuple(part for part in term if isinstance(part, Numbers))


def factors_of(term: Term) -> tuple[Coded, ...]:
    return tuple(part for part in term if isinstance(part, Coded))


def distinct_factors(terms: Sequence[Term]) -> list[Coded]:
    return list({id(factor.codes): factor for term in terms for factor in factors_of(term)}.values())


def expand(terms: Sequence[Term], rows: Rows, count: int) -> Array:
    """The transposed design matrix of `count` rows. As in R, a term's first variable varies fastest."""
    out, at = np.empty((sum(map(width, terms)), count)), 0
    for term in terms:
        product = term[0].at(rows) if term else _ONE
        for part in term[1:]:
            product = (part.at(rows)[:, None] * product).reshape(part.width * len(product), count)
        out[at : at + len(product)] = product
        at += len(product)
    return out


def split(term: Term, kind: type) -> Array:
    """For each column of a term, its column in the product of the term's variables of one kind."""
    index, stride = np.zeros(1, np.intp), 1
    for part in term:
        chosen = isinstance(part, kind)
        index = (np.arange(part.width)[:, None] * (stride * chosen) + index).ravel()
        stride *= part.width if chosen else 1
    return index


@dataclass(frozen=True, eq=False)
class Columns:
    """Terms, and the selected rows of their arrays: `rows`, or else all `count` of them."""

    terms: Sequence[Term]
    count: int
    rows: Array | None = None

    @property
    def width(self) -> int:
        return sum(map(width, self.terms))

    def locate(self, indices: Rows) -> Rows:
        """Convert indices among the selected rows to indices into the arrays."""
        return indices if self.rows is None else self.rows[indices]

    def dense(self) -> Array:
        return expand(self.terms, self.locate(slice(None)), self.count).T

    def compact(self, indices: Rows = slice(None)) -> "Columns":
        """The same columns, with the rows at `indices` extracted into separate arrays."""
        rows = self.locate(indices)

        def copy(part: Numbers | Coded) -> Numbers | Coded:
            if isinstance(part, Coded):
                return Coded(part.codes[rows], part.coding)
            return Numbers(tuple(column[rows] for column in part.columns))

        count = len(range(self.count)[indices]) if isinstance(indices, slice) else len(indices)
        return Columns([tuple(map(copy, term)) for term in self.terms], count)

    def with_columns(self, *further: Array) -> "Columns":
        """Append numeric columns, each with one value per selected row."""
        return Columns([*self.compact().terms, *((Numbers((column,)),) for column in further)], self.count)


def joint_codes(factors: Sequence[Coded], rows: Rows, dtype: Any = np.intp) -> Array:
    """One code for each combination of levels, the first factor varying fastest."""
    codes = factors[-1].codes[rows].astype(dtype)
    for factor in factors[-2::-1]:
        codes *= len(factor.coding)
        np.add(codes, factor.codes[rows], out=codes, casting="unsafe")
    return codes


def combinations(factors: Sequence[Coded]) -> int:
    return math.prod([len(factor.coding) for factor in factors])
