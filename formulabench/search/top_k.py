"""Keeping the best few of the models that go by, and the greedy searches that need no more than that."""

import numpy as np

from formulabench.engine.columns import Array
from formulabench.search.candidates import Candidates
from formulabench.search.linear_scorer import LinearScorer


def fewer_first(losses: Array, models: Array) -> Array:
    """Losses, nudged so that of two that differ only by rounding, the smaller model's is the lower."""
    return losses + 1e-12 * np.abs(losses) * models.sum(axis=1)


class TopK:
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
        indices = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        self.models, self.losses = models[order[indices < self.count]], losses[order[indices < self.count]]
        for last in order[indices == self.count - 1]:
            self.cutoffs[groups[last] if self.by_size else self.cutoffs > -np.inf] = losses[last]


def greedy(scorer: LinearScorer, among: Candidates, top_k: TopK, forward: bool) -> list[int]:
    """Add or drop the best term until none is left, offering every model that is tried. Gives the terms in turn."""
    space, turns = among.space, list[int]()
    current, indices = (among.forced if forward else among.allowed), np.arange(len(among.forced))
    while True:
        room = current.sum() < among.largest
        moves = np.flatnonzero(among.free & (space.addable(current) & room if forward else space.droppable(current)))
        models = current ^ (moves[:, None] == indices)
        losses = scorer.criterion.loss(scorer.neighbours(current, models, indices).value)
        top_k.offer(np.vstack([current, models]), losses)
        if np.isnan(losses[1:]).all():
            return turns
        best = np.nanargmin(losses[1:])
        current, turns = models[best], [*turns, moves[best]]
