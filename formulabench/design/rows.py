"""Which rows a model uses. A selection is a rule, so it can be compared, cached, and applied to any part."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.indexing import positions
from formulabench.rlang.tree import Call, Node, reads_rows
from formulabench.rlang.values import Array


class Selection(NamedTuple):
    subset: Node | None = None
    complete: frozenset[Node] = frozenset()  # must not be missing; lists only expressions that have missing values

    @property
    def reads(self) -> list[Node | None]:
        return [self.subset, *self.complete]

    def chosen(self, part: Dataset) -> Array | None:
        """The indices of the rows in the subset, or None for all."""
        if self.subset is None:
            return None
        index = part.evaluate(self.subset)
        if not isinstance(index, values.Logical | values.Integer | values.Double):
            raise FormulaBenchError("subset must be a condition, or row numbers.", self.subset.span)
        if part.partial and not (isinstance(index, values.Logical) and reads_rows(self.subset)):
            raise FormulaBenchError("The rows of a Dask DataFrame have no numbers. Give a condition.", self.subset.span)
        if part.origin is None or isinstance(index, values.Logical) or _uses_which(self.subset):
            return positions(index, part.count)
        position = np.full(len(part.given_index), -1)  # row numbers count the rows as given, before any were excluded
        position[part.origin] = np.arange(part.count)
        return (picks := position[positions(index, len(position))])[picks >= 0]

    def rows(self, part: Dataset) -> Array | None:
        """The indices of the complete rows in the subset, or None for all."""

        def find() -> Array | None:
            chosen = self.chosen(part)
            if not self.complete:
                return chosen
            present = ~any_missing(part, self.complete)
            return np.flatnonzero(present) if chosen is None else chosen[present[chosen]]

        return part.cached(self, find) if self.subset or self.complete else None


def _uses_which(subset: Node) -> bool:
    return any(isinstance(node, Call) and node.function.startswith("which") for node in subset.walk())


def any_missing(part: Dataset, exprs: Iterable[Node]) -> Array:
    missing = np.zeros(part.count, bool)
    for expr in exprs:
        missing |= values.missing(part.value(expr))
    return missing


def complete_for(part: Dataset, exprs: Iterable[Node]) -> Selection:
    """The rows on which all the expressions have a value."""
    return Selection(None, frozenset(expr for expr in exprs if not all_finite(part, expr)))


def all_finite(part: Dataset, expr: Node) -> bool:
    """True if no value is missing or infinite."""
    if (found := part.shared.get(("all_finite", expr))) is None:
        value = part.value(expr)
        if isinstance(value, values.Factor):
            found = value.codes.min(initial=0) >= 0
        else:
            found = np.count_nonzero(np.isfinite(cells := values.cells(value))) == len(cells)
        part.shared["all_finite", expr] = found
    return found
