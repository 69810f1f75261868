"""Many small least-squares problems at once, each on some columns of one R factor. Python never loops over them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array

_BATCH_VALUES = 2**20  # 8 MB of gathered columns


class Batch(NamedTuple):
    """Problems of one rank."""

    which: Array
    kept: Array  # each one's columns, less the aliased
    r_factors: Array  # of those columns and the response

    @property
    def rank(self) -> int:
        return self.kept.shape[1]

    @property
    def rss(self) -> Array:
        return self.r_factors[:, -1, -1] ** 2

    @property
    def effects(self) -> Array:
        return self.r_factors[:, :-1, -1]

    @property
    def coefficients(self) -> Array:
        out = self.effects.copy()
        for j in reversed(range(self.rank)):
            out[:, j] /= self.r_factors[:, j, j]
            out[:, :j] -= self.r_factors[:, :j, j] * out[:, j, None]
        return out

    @property
    def cov_factors(self) -> Array:
        """Covariance factors F, with F @ F.T = inverse(X'WX)."""
        return np.linalg.inv(self.r_factors[:, :-1, :-1])


def factorise(matrix: Array, chosen: Array, floor: Array) -> Iterator[Batch]:
    """Regress the matrix's last column on each row's choice of the others.

    As in `engine.solve`, the first column with less than its `floor` left to itself is aliased, and then the next.
    """
    chosen, columns = chosen & (floor > 0), np.ascontiguousarray(matrix.T)
    counts = chosen.sum(axis=1)
    while (count := counts.max(initial=-1)) >= 0:
        group, size = np.flatnonzero(counts == count), max(1, _BATCH_VALUES // (len(matrix) * (count + 1)))
        for which in (group[at : at + size] for at in range(0, len(group), size)):
            kept = chosen[which].nonzero()[1].reshape(len(which), count)
            gathered = columns[np.hstack([kept, np.full((len(which), 1), -1)])]
            r_factors = np.asarray(np.linalg.qr(gathered.transpose(0, 2, 1), mode="r"))
            short = np.abs(r_factors.diagonal(axis1=1, axis2=2)[:, :count]) < floor[kept]
            counts[which] = -1
            if not (again := short.any(axis=1)).any():
                yield Batch(which, kept, r_factors)
                continue
            chosen[which[again], kept[again, short[again].argmax(axis=1)]] = False
            counts[which[again]] = count - 1
            yield Batch(which[~again], kept[~again], r_factors[~again])
