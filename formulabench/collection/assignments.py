"""Assigned columns, which learn from the rows in use and are computed on all the rows.

So `mean(x)`, `scale(x)` and `rank(x)` ignore an excluded row, while a lag or `1:32` still keeps each row in its place.
"""

from typing import Any, NamedTuple

import numpy as np

from formulabench.design.binding import Binder
from formulabench.design.functions import FUNCTIONS, freeze
from formulabench.design.source import Dataset, Source
from formulabench.rlang import values
from formulabench.rlang.indexing import positions
from formulabench.rlang.tree import EMPTY, Argument, Call, Chain, Literal, Node, reads_rows
from formulabench.rlang.values import Array


class Assignment(NamedTuple):
    column: str
    written: Node | None  # to learn from again; None if only what it once learned from all the rows is known
    frozen: Node | None = None  # None until it has learned


def assign(given: Source, assignment: Assignment, kept: Array | None) -> tuple[Source, Node]:
    """The data with the column, and the frozen expression. `kept` has the indices of the rows in use, if not all."""
    name, written, frozen = assignment
    if kept is None or written is None:
        frozen = frozen or freeze(written or EMPTY, given)
        return given.assign(name, frozen), frozen
    rows = _RowsInUse(given.in_memory("exclude()"), kept)
    frozen = frozen or freeze(_with_lengths(written, given), rows)
    return given.assign(name, frozen, rows.for_all(frozen)), frozen


def _with_lengths(node: Node, given: Source, in_position: bool = False) -> Node:
    """Where `length(x)` gives a position, as in `x[-length(x)]` or `1:length(x)`, it counts all the rows."""
    match node:
        case Call(function="length", target=None) if in_position:
            return freeze(node, given)
        case Call(function=name, target=None) if name in FUNCTIONS and not FUNCTIONS[name].rowwise:
            in_position = True
        case Chain(operators=(":", *_)):
            in_position = True
    return node.map(lambda child: _with_lengths(child, given, in_position))


class _RowsInUse(Dataset):
    """What a learner reads: the values that an expression has at the rows in use."""

    def __init__(self, given: Dataset, kept: Array) -> None:
        super().__init__(given.frame.iloc[kept])
        self.given, self.origin, self.kept = given, kept, kept

    def evaluate(self, expr: Node) -> Any:
        match expr:
            case Call(function="[", children=(x, index)) if index != EMPTY and not reads_rows(index):
                rows = positions(self.given.evaluate(index), self.given.count)
                if values.length(whole := self.given.evaluate(self.for_all(x))) == self.given.count:
                    return values.take(whole, rows if len(rows) == 1 else rows[np.isin(rows, self.kept)])
        whole = self.given.evaluate(self.for_all(expr))
        return values.take(whole, self.kept) if values.length(whole) == self.given.count else super().evaluate(expr)

    def for_all(self, node: Node) -> Node:
        """A frozen expression that is missing at an excluded row, if that has no rank or has an unseen level."""
        match node:
            case Call(function="rank", target=None, children=(x,)) if reads_rows(x):
                if values.length(ranked := self.evaluate(x)) == self.count:
                    ranks = np.full(self.given.count, np.nan)
                    ranks[self.kept] = FUNCTIONS["rank"]([(None, ranked)]).values
                    return Binder(self.given).supply("rank", ranks)
            case Call(function=".factor") if "closed" not in dict(node.arguments):
                node = Call(node.function, [*node.arguments, Argument("closed", Literal(False))], node.span)
        return node.map(self.for_all)
