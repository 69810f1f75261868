"""Folds as training and test rows, and the rows whose level a model's training rows would lack."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulabench.design.factors import encode_factor
from formulabench.design.recipe import Frame, Variable
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.models.abilities import Groups
from formulabench.resampling.folds import Folds
from formulabench.resampling.subsets import OfPart, per_part, subset_of
from formulabench.rlang.tree import Node

Factors = tuple[Variable, ...]  # those of one term


class Split(NamedTuple):
    folds: Folds
    counts: OfPart[Array]  # marks the rows that have weight
    held: OfPart[Array]  # the fold in which each row is held out, or -1
    grouped: OfPart[tuple[Array, Array]]  # the indices of the rows in the order of `held`, and where each fold begins
    reads: list[Node]

    @classmethod
    def of(
        cls, rows: Source, folds: Folds, counts: OfPart[Array], reads: list[Node], kept: Sequence[OfPart[Array]] = ()
    ) -> "Split":
        """The rows that any of `kept` marks are never held out."""

        def held_out(part: Dataset) -> Array:
            own = folds.labels(part).astype(np.intp)
            stays = functools.reduce(np.logical_or, [mark(part) for mark in kept], ~counts(part))
            return np.where(stays | ((own == 0) & folds.forward), -1, own)

        held = per_part(rows, held_out)
        return cls(folds, counts, held, per_part(rows, lambda part: grouping(held(part), folds.count)), reads)

    def sizes(self, rows: Source) -> Array:
        """The number of test rows in each fold."""
        return np.sum(rows.over(self.grouped, self.reads)(lambda grouped: np.diff(grouped[1])), axis=0)

    def test(self, fold: int, part: Dataset) -> Array:
        order, edges = self.grouped(part)
        return order[edges[fold] : edges[fold + 1]]

    def trains(self, fold: int | Array, part: Dataset) -> Array:
        """Marks the training rows of a fold, or of each in a column of folds."""
        labels = self.folds.labels(part)
        return labels < fold if self.folds.forward else (labels != fold) | ((self.held(part) < 0) & self.counts(part))

    def training(self, fold: int, rows: Source) -> Source:
        return subset_of(rows, lambda part: np.flatnonzero(self.trains(fold, part)), self.reads)


def grouping(labels: Array, count: int) -> tuple[Array, Array]:
    """Indices in the order of their labels, and the start of each label from 0 to `count`."""
    order = np.argsort(labels.astype(np.min_scalar_type(-count - 1)), kind="stable")  # a radix sort, for small labels
    return order, np.cumsum(np.bincount(labels + 1, minlength=count + 1))


def _cells(factors: Sequence[Variable] | Groups, part: Dataset) -> Array:
    """Each row's combination of levels. A missing level makes a combination of its own."""
    if not isinstance(factors, Sequence):
        return factors.codes(Frame(part, Selection())) + 1
    cells = np.zeros(part.count, np.intp)
    for variable in factors:
        levels = variable.levels or ()
        cells = cells * (len(levels) + 1) + encode_factor(part.value(variable.expr), levels).codes + 1
    return cells


def unseen_levels(
    factors: Sequence[Variable] | Groups, rows: Source, folds: Folds, counts: OfPart[Array], reads: list[Node]
) -> OfPart[Array] | None:
    """Marks the rows whose level occurs in no fold that would train for them; None if there are no such rows."""
    size = (
        int(np.prod([len(v.levels or ()) + 1 for v in factors])) if isinstance(factors, Sequence) else len(factors) + 1
    )

    def extent(part: Dataset) -> tuple[Array, Array]:
        first, last, used = np.full(size, folds.count), np.full(size, -1), counts(part)
        cells, labels = _cells(factors, part)[used], folds.labels(part)[used].astype(first.dtype)
        np.minimum.at(first, cells, labels)
        np.maximum.at(last, cells, labels)
        return first, last

    firsts, lasts = zip(*rows.over(lambda part: part, reads)(extent), strict=True)
    first, last = np.min(firsts, axis=0), np.max(lasts, axis=0)
    alone = (first > 0) & (last >= 0) if folds.forward else first == last
    if not alone.any():
        return None
    unseen_in = np.where(alone, first, -1)
    return per_part(rows, lambda part: unseen_in[_cells(factors, part)] == folds.labels(part))
