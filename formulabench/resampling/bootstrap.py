"""R's `boot`, with its resamples, and the intervals of Davison and Hinkley (1997), chapter 5."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, warn
from formulabench.models.distributions import check_level
from formulabench.models.summaries import Printout
from formulabench.rng import MAX_DRAWS, sample
from formulabench.tables import Table

INTERVALS = {"norm": "Normal", "basic": "Basic", "stud": "Studentized", "perc": "Percentile", "bca": "BCa"}
_FIELDS = {"norm": "normal", "basic": "basic", "stud": "student", "perc": "percent", "bca": "bca"}


def resamples(strata: Array, count: int) -> Array:
    """A row of indices for each resample. As in R, all are drawn at once, a stratum at a time and column by column."""
    if not 0 < count * len(strata) <= MAX_DRAWS:
        raise FormulaBenchError(f"The rows times the resamples must be from 1 to {MAX_DRAWS:,}. Change R.")
    out = np.empty((count, len(strata)), np.int32)
    for stratum in np.unique(strata):
        own = np.flatnonzero(strata == stratum)
        out[:, own] = sample(own, count * len(own), True).reshape(count, -1, order="F") if len(own) > 1 else own
    return out


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Printout):
    call: str
    t0: Array
    t: Array  # a row for each resample
    names: list[str] | None
    indices: Array | None = None  # None for a parametric one
    strata: Array | None = None

    @property
    def R(self) -> int:
        return len(self.t)

    def statistics(self) -> pd.DataFrame:
        draws = pd.DataFrame(self.t)
        found = pd.DataFrame({"original": self.t0, "bias": draws.mean() - self.t0, "std. error": draws.std()})
        return found.rename(lambda at: f"t{at + 1}*")

    def frequencies(self) -> Array:
        """How often each resample has each row."""
        if self.indices is None:
            raise FormulaBenchError("A parametric bootstrap has no rows that it drew, which this needs.")
        return np.array([np.bincount(each, minlength=len(each)) for each in self.indices])

    def _acceleration(self, t: Array) -> float:
        """From each row's influence, as the regression of the statistic on the frequencies estimates it."""
        counts, finite = self.frequencies(), np.isfinite(t)
        if finite.sum() < counts.shape[1]:
            raise FormulaBenchError('A BCa interval needs more resamples than rows. Raise R, or give type = "perc".')
        counts, t = counts[finite], t[finite]
        influence = pd.Series(np.linalg.lstsq(counts - counts.mean(axis=0), t - t.mean(), 1e-10)[0]).groupby(
            self.strata
        )
        centred = (influence.obj - influence.transform("mean")) * influence.transform("size")
        return float((centred**3).sum() / 6 / (centred**2).sum() ** 1.5)

    def interval(self, type: str, index: int, level: float, variance: int | None = None) -> list[float]:
        """The limits, after their ranks among the resamples for any type but "norm"."""
        from scipy.special import ndtr, ndtri

        check_level(level)
        t0, finite, probs = self.t0[index], np.isfinite(self.t[:, index]), np.array([1 - level, 1 + level]) / 2
        if not np.ptp(t := self.t[finite, index]) > 0:
            raise FormulaBenchError("The statistic is the same in every resample, so it has no interval.")
        if type == "norm":
            return list(2 * t0 - t.mean() + t.std(ddof=1) * ndtri(probs))
        if type == "bca":
            if not np.isfinite(bias := ndtri(np.mean(t < t0))):
                raise FormulaBenchError('Every resample lies to one side of the estimate. Give type = "perc".')
            z = bias + ndtri(probs)
            probs = ndtr(bias + z / (1 - self._acceleration(self.t[:, index]) * z))
        if type in ("perc", "bca"):
            return list(np.concatenate(_quantiles(t, probs)))
        if type == "stud" and variance is None:
            raise FormulaBenchError("A studentized interval needs the variances, as the second of two indices.")
        scale, scales = (np.sqrt(self.t0[variance]), np.sqrt(self.t[finite, variance])) if type == "stud" else (1, 1)
        ranks, errors = _quantiles((t - t0) / scales, probs[::-1])
        return [*ranks, *(t0 - scale * errors)]

    def __repr__(self) -> str:
        stratified = self.strata is not None and np.ptp(self.strata) > 0
        kind = "PARAMETRIC" if self.indices is None else "STRATIFIED" if stratified else "ORDINARY NONPARAMETRIC"
        heading = [f"{kind} BOOTSTRAP", "", "Call:", self.call, "", "Bootstrap Statistics :"]
        return repr(Table.of(self.statistics(), heading=heading))


def _quantiles(t: Array, probs: Array) -> tuple[Array, Array]:
    """Their ranks, and the values, which are interpolated on the normal scale."""
    from scipy.special import ndtri

    t = np.sort(t[np.isfinite(t)])
    ranks = (len(t) + 1) * probs
    if ranks.min() <= 1 or ranks.max() >= len(t):
        warn("An interval ends at the most extreme resample. Raise R.")
    return ranks.round(2), np.interp(ndtri(probs), ndtri(np.arange(1, len(t) + 1) / (len(t) + 1)), t)


class BootstrapIntervals(Printout):
    """As in R, each type is an attribute: a matrix with a row for each level, which comes first in it."""

    def __init__(self, boot: Bootstrap, types: list[str], index: int, levels: Array, variance: int | None) -> None:
        self.R, self.t0 = boot.R, boot.t0[index]
        self._found = {
            type: np.array([[level, *boot.interval(type, index, level, variance)] for level in levels])
            for type in types
        }
        vars(self).update({_FIELDS[type]: matrix for type, matrix in self._found.items()})

    def __repr__(self) -> str:
        limits = {INTERVALS[type]: matrix[:, -2:] for type, matrix in self._found.items()}
        decimals = int(np.clip(4 - np.ceil(np.log10(max(np.abs(each).max() for each in limits.values()))), 0, 4))
        cells = {
            name: [f"({low: .{decimals}f}, {high: .{decimals}f} )" for low, high in each]
            for name, each in limits.items()
        }
        levels = [f"{100 * level:g}%" for level in next(iter(self._found.values()))[:, 0]]
        heading = ["BOOTSTRAP CONFIDENCE INTERVAL CALCULATIONS", f"Based on {self.R} bootstrap replicates", ""]
        return repr(Table.of(cells, levels, heading=[*heading, "Intervals :"]))
