"""Duan's (1983) smearing: the mean of a response whose transform was modelled.

Undoing a transform turns a mean into something like a median. The mean is the average, over all the residuals, of the
prediction plus that residual with the transform undone.
"""

from typing import NamedTuple

import numpy as np

from formulabench.design.source import Each
from formulabench.engine.columns import Array
from formulabench.errors import warn
from formulabench.models.estimate import FittedRows
from formulabench.models.scales import Scale

_BINS = 256  # under a logarithm, residuals that span 10 units then give seven digits


class Smear(NamedTuple):
    """A few hundred errors that stand for all the residuals, and how many each stands for."""

    errors: Array
    counts: Array

    @classmethod
    def of(cls, each: Each[FittedRows]) -> "Smear":
        """`each` is a fit's `reduce`. Errors are those of a row with a weight of 1."""

        def of_part(rows: FittedRows) -> Smear:
            errors = ((rows.y - rows.mu) * np.sqrt(rows.prior_weights))[rows.prior_weights > 0]
            return cls(errors, np.ones(len(errors))).condensed()

        return cls(*map(np.concatenate, zip(*each(of_part), strict=True))).condensed()

    def condensed(self) -> "Smear":
        """Each narrow bin becomes two errors with its mean and variance."""
        if len(self.errors) <= 2 * _BINS:
            return self
        bins = np.unique(np.digitize(self.errors, np.histogram_bin_edges(self.errors, _BINS)), return_inverse=True)[1]
        counts = np.bincount(bins, self.counts)
        means = np.bincount(bins, self.counts * self.errors) / counts
        spreads = np.sqrt(np.bincount(bins, self.counts * (self.errors - means[bins]) ** 2) / counts)
        return Smear(np.append(means - spreads, means + spreads), np.tile(counts / 2, 2))

    def mean(self, scale: Scale, centre: Array, precisions: Array | float) -> Array:
        """In the original units, of rows whose predictions on the model's scale are `centre`."""
        spread, total = 1 / np.sqrt(precisions), np.zeros(len(centre))
        for error, count in zip(self.errors, self.counts, strict=True):
            total += count * scale.inverse(centre + spread * error)
        low, high = (scale.inverse(centre + spread * error) for error in (self.errors.min(), self.errors.max()))
        # Across the pole of a transform such as 1/y, the order of the two is reversed.
        if (lacking := ~np.isfinite(total) | (low > high if scale.increasing else low < high)).any():
            warn(
                f"{lacking.sum():,} of the rows have no mean, since their errors reach past the range of the "
                'transform. Use type="original" for a typical value.'
            )
        return np.where(lacking, np.nan, total / self.counts.sum())
