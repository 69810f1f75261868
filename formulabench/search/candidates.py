"""The admissible models of a space, in which every term has its margins. They are counted before any is fitted."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.search.space import Space

_CHUNK = 2**14
_COUNTED_CHUNKS = 128  # of over half a chunk each, so a count that stops early has passed a million


class Candidates(NamedTuple):
    space: Space
    forced: Array  # the terms in every model, with their margins
    allowed: Array  # the terms in any, likewise
    largest: int  # the most terms in one, counting the forced

    @property
    def free(self) -> Array:
        return self.allowed & ~self.forced

    def may_take(self, models: Array, term: int) -> Array:
        return models[:, self.space.within[:, term]].all(axis=1) & (models.sum(axis=1) < self.largest)

    def chunks(self) -> Iterator[Array]:
        """Every model once, a few thousand at a time."""
        free, pending = np.flatnonzero(self.free), [(self.forced[None], 0)]
        if np.tril(self.space.within).any():  # smooths keep the order in which they were written
            free = free[self.space.within[:, free].sum(axis=0).argsort(kind="stable")]
        while pending:
            models, depth = pending.pop()
            if depth == len(free):
                yield models
                continue
            grown = models[self.may_take(models, free[depth])]  # margins come first, so they are already decided
            grown[:, free[depth]] = True
            models = np.vstack([models, grown])
            pending += [(part, depth + 1) for part in np.array_split(models, 1 + (len(models) > _CHUNK))]

    def counted(self, limit: int, advice: str) -> int:
        """The number of models, or a refusal. Only margins are enumerated: the other terms come and go freely."""
        within = self.space.within
        inner = within[:, self.free].any(axis=1)
        chunks, total = self._replace(allowed=inner | self.forced).chunks(), 0
        needs = within[:, self.free & ~inner].astype(np.float32)
        for models in itertools.islice(chunks, _COUNTED_CHUNKS):
            base = len(inner) + 1  # a case is one number: the terms that are available, and the room for them
            cases = (~models @ needs == 0).sum(axis=1) * base + np.minimum(self.largest - models.sum(axis=1), base - 1)
            for case, times in zip(*np.unique(cases, return_counts=True), strict=True):
                available, room = divmod(int(case), base)
                total += int(times) * _subsets(available, room)
            if total > limit**2:
                break
        if total > limit:
            about = "" if next(chunks, None) is None else "more than "
            count = f"{about}{total:,}" if total < 10**15 else f"more than 10^{math.floor(math.log10(total))}"
            raise FormulaBenchError(f"There are {count} candidate models, and the limit is {limit:,}. {advice}")
        return total


def _subsets(count: int, most: int) -> int:
    return 2**count if most >= count else sum(math.comb(count, size) for size in range(most + 1))
