"""The best linear models by branch and bound, with whole terms and their margins.

The terms are decided one by one, the strongest first. A node of the tree is a model so far, with the triangle of the
undecided columns and the response after regression on it. Taking the next column only strips the triangle's first row
and column. The last diagonal entry is the residual with all that is undecided taken too, which no model below the node
can beat. Nodes at one depth have triangles of one size, so they advance together as one array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.triangle import householder
from formulabench.models.fit import Fit
from formulabench.progress import progress
from formulabench.search.candidates import Candidates
from formulabench.search.linear import LinearJudge

_NODE_VALUES = 2**19  # 4 MB of triangles advance at once, and at most that much waits at each depth


def limit_for(full: Fit) -> int:
    """The most candidates. Bounds cut little where there are more columns than rows, since those fit perfectly."""
    return 2**40 if full.df_residual else 2**26


def fewer_first(losses: Array, models: Array) -> Array:
    """Losses, nudged so that of two that differ only by rounding, the smaller model's is the lower."""
    return losses + 1e-12 * np.abs(losses) * models.sum(axis=1)


class Leaders:
    """The best few models seen so far: of each size, or else of all."""

    def __init__(self, among: Candidates, count: int, by_size: bool) -> None:
        self.count, self.by_size = count, by_size
        self.models, self.losses = np.empty((0, len(among.forced)), bool), np.empty(0)
        sizes = np.arange(len(among.forced) + 2)
        wanted = (sizes >= among.forced.sum() + by_size) & (sizes <= among.largest)
        self.cutoffs = np.where(wanted, np.inf, -np.inf)  # the loss that a model of each size must beat

    def offer(self, models: Array, losses: Array) -> None:
        losses = fewer_first(losses, models)
        if not (good := losses < self.cutoffs[models.sum(axis=1)]).any():
            return
        models, losses = np.vstack([self.models, models[good]]), np.append(self.losses, losses[good])
        packed = np.packbits(models, axis=1)
        distinct = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]
        groups = models.sum(axis=1) * self.by_size
        order = distinct[np.lexsort([losses[distinct], groups[distinct]])]
        places = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        self.models, self.losses = models[order[places < self.count]], losses[order[places < self.count]]
        for last in order[places == self.count - 1]:
            self.cutoffs[groups[last] if self.by_size else self.cutoffs > -np.inf] = losses[last]


def greedy(judge: LinearJudge, among: Candidates, leaders: Leaders, forward: bool) -> list[int]:
    """Add or drop the best term until none is left, offering every model that is tried. Gives the terms in turn."""
    space, turns = among.space, list[int]()
    current, places = (among.forced if forward else among.allowed), np.arange(len(among.forced))
    while True:
        room = current.sum() < among.largest
        moves = np.flatnonzero(among.free & (space.addable(current) & room if forward else space.droppable(current)))
        models = current ^ (moves[:, None] == places)
        losses = judge.criterion.loss(judge.neighbours(current, models, places).value)
        leaders.offer(np.vstack([current, models]), losses)
        if np.isnan(losses[1:]).all():
            return turns
        best = np.nanargmin(losses[1:])
        current, turns = models[best], [*turns, moves[best]]


class _Nodes(NamedTuple):
    """The last axis of each counts the nodes."""

    models: Array
    ranks: Array
    triangles: Array

    def where(self, which: Array) -> "_Nodes":
        return _Nodes(*(part.take(which, axis=-1) for part in self))

    def past(self, wanted: Array, floor: float) -> "_Nodes":
        """One column further. A node takes it if it wants it, and it is not aliased."""
        taken = wanted & (np.abs(self.triangles[0, 0]) > floor)
        rest = self.triangles[1:, 1:]
        if not taken.all():
            rest = _with_row(rest, np.where(taken, 0, self.triangles[0, 1:]))
        return _Nodes(self.models, self.ranks + taken, rest)


def _with_row(triangles: Array, rows: Array) -> Array:
    """Triangles with one more row each rotated into them."""
    out = np.zeros(triangles.shape)
    for j in range(len(out)):
        upper, lower = triangles[j, j:], rows[j:]
        length = np.hypot(upper[0], lower[0])
        none = length == 0
        length += none
        cos, sin = (upper[0] + none) / length, lower[0] / length
        np.multiply(cos, upper, out=out[j, j:])
        out[j, j:] += sin * lower
        lower *= cos
        lower -= sin * upper
    return out


def branch_and_bound(judge: LinearJudge, among: Candidates, leaders: Leaders) -> None:
    """Leave the best of all the candidates with the leaders."""
    space, turns = among.space, greedy(judge, among, leaders, forward=True)
    order = [*np.flatnonzero(among.forced), *turns, *np.setdiff1d(np.flatnonzero(among.free), turns)]
    if not space.steady:  # a term's coding is known only when those before it are decided
        order.sort()
    columns = [np.flatnonzero(space.owner == term) for term in (-1, *order)]
    triangle = householder(judge.triangle[:, [*np.concatenate(columns), -1]])
    root = _Nodes(np.zeros((len(among.forced), 1), bool), np.zeros(1, int), triangle[..., None])
    for column in columns.pop(0):
        root = root.past(np.ones(1, bool), judge.floor[column])

    def losses(nodes: _Nodes, rss: Array) -> Array:
        values = judge.criterion.loss(judge.of_squares(rss, nodes.ranks).value)
        return np.where(nodes.ranks < space.design.nobs, values, np.nan)

    def children(nodes: _Nodes, depth: int) -> Iterator[_Nodes]:
        """With the term, and without it. Each model is offered when its last term comes."""
        term = order[depth]
        grown = nodes.where(np.flatnonzero(among.forced[term] | among.may_take(nodes.models.T | among.forced, term)))
        grown.models[term] = True
        used = space.columns(grown.models.T)
        for column in columns[depth]:
            grown = grown.past(used[:, column], judge.floor[column])
        if not among.forced[order[depth + 1 :]].any():
            leaders.offer(grown.models.T, losses(grown, (grown.triangles[:, -1] ** 2).sum(axis=0)))
        yield grown
        if not among.forced[term]:
            for column in columns[depth]:
                nodes = nodes.past(np.zeros(len(nodes.ranks), bool), judge.floor[column])
            yield nodes

    pending = [(root, 0)] * bool(order)
    with progress("Searching subsets") as advance:
        while pending:
            nodes, depth = pending.pop()
            left, bounds = len(order) - depth, losses(nodes, nodes.triangles[-1, -1] ** 2)
            # A node lives if its bound beats the cutoff of some size that it can still reach.
            ahead = np.minimum(np.arange(depth + 1)[:, None] + np.arange(1, left + 1), len(leaders.cutoffs) - 1)
            alive = np.flatnonzero(bounds < leaders.cutoffs[ahead].max(axis=1)[nodes.models.sum(axis=0)])
            if len(alive) > max(1, _NODE_VALUES // len(nodes.triangles) ** 2):
                halves = np.array_split(alive[np.argsort(-bounds[alive])], 2)
                pending += [(nodes.where(half), depth) for half in halves]
            elif len(alive):
                parts = list(children(nodes.where(alive), depth))
                below = _Nodes(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
                pending += [(below, depth + 1)] * (left > 1)
                advance(len(alive))
