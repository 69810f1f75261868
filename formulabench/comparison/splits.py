"""Folds as training and test rows. A row whose level training would lack is never held out, for any model."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulabench.comparison.folds import Folds
from formulabench.comparison.searches import Repeated
from formulabench.comparison.subsets import OfPart, kept, settled
from formulabench.design.factors import code_by
from formulabench.design.recipe import Variable
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.models.fit import Fit
from formulabench.rlang.tree import Node


class Entrant(NamedTuple):
    """A model to be cross-validated."""

    fit: Fit  # to all the rows
    rows: Source  # those that count, in the order that all entrants share
    search: Repeated | None = None  # what is repeated in each fold, if not the fit itself

    def refit(self, training: Source) -> Fit:
        return self.search(training.frame) if self.search else self.fit.on(training)  # type: ignore[arg-type]

    def factors(self) -> list[tuple[Variable, ...]]:
        """Of each term. A search may choose any that it was offered."""
        design = self.fit.design
        groups = [term.variables for term in design.recipe.terms]
        groups += [(variable,) for variable in design.variables.values() if self.search]
        return [found for group in groups if (found := tuple(variable for variable in group if variable.levels))]


class Split(NamedTuple):
    folds: Folds
    counts: OfPart[Array]  # marks the rows that have weight
    held: OfPart[Array]  # the fold in which each row is held out, or -1
    grouped: OfPart[tuple[Array, Array]]  # the indices of the rows in the order of `held`, and where each fold begins
    reads: list[Node]
    rare: list[str]  # the terms that keep rows from being held out

    def test(self, fold: int, part: Dataset) -> Array:
        order, edges = self.grouped(part)
        return order[edges[fold] : edges[fold + 1]]

    def training(self, fold: int, rows: Source) -> Source:
        def pick(part: Dataset) -> Array:
            labels = self.folds.labels(part)
            stays = (self.held(part) < 0) & self.counts(part)
            return np.flatnonzero(labels < fold if self.folds.forward else (labels != fold) | stays)

        return kept(rows, pick, self.reads)


def grouping(labels: Array, count: int) -> tuple[Array, Array]:
    """Places in the order of their labels, and the start of each label from 0 to `count`."""
    order = np.argsort(labels.astype(np.min_scalar_type(-count - 1)), kind="stable")  # a radix sort, for small labels
    return order, np.cumsum(np.bincount(labels + 1, minlength=count + 1))


def _cells(factors: Sequence[Variable], part: Dataset) -> Array:
    """Each row's combination of levels. A missing level makes a combination of its own."""
    cells = np.zeros(part.count, np.intp)
    for variable in factors:
        levels = variable.levels or ()
        cells = cells * (len(levels) + 1) + code_by(part.value(variable.expr), levels).codes + 1
    return cells


def _stranded(
    factors: Sequence[Variable], rows: Source, folds: Folds, counts: OfPart[Array], reads: list[Node]
) -> OfPart[Array] | None:
    """Marks the rows whose level occurs in no fold that would train for them; None if there are no such rows."""
    size = int(np.prod([len(variable.levels or ()) + 1 for variable in factors]))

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
    stranded_in = np.where(alone, first, -1)
    return settled(rows, lambda part: stranded_in[_cells(factors, part)] == folds.labels(part))


def split_for(entrants: Sequence[Entrant], folds: Folds, counts: OfPart[Array], reads: Sequence[Node]) -> Split:
    """`counts` marks the rows that have weight, and `reads` is what it reads."""
    terms = {
        (entrant.rows, *sorted(variable.expr.text for variable in factors)): (factors, entrant.rows)
        for entrant in entrants
        for factors in entrant.factors()
    }
    needed = [*reads, *folds.reads, *(variable.expr for factors, _ in terms.values() for variable in factors)]
    rows = entrants[0].rows
    found = rows.together([functools.partial(_stranded, *term, folds, counts, needed) for term in terms.values()])
    labels = [":".join(variable.label for variable in factors) for factors, _ in terms.values()]
    marks = [mark for mark in found if mark]

    def held_out(part: Dataset) -> Array:
        own = folds.labels(part).astype(np.intp)
        stays = functools.reduce(np.logical_or, [mark(part) for mark in marks], ~counts(part))
        return np.where(stays | ((own == 0) & folds.forward), -1, own)

    held = settled(rows, held_out)
    rare = list(dict.fromkeys(label for label, mark in zip(labels, found, strict=True) if mark))
    return Split(folds, counts, held, settled(rows, lambda part: grouping(held(part), folds.count)), needed, rare)
