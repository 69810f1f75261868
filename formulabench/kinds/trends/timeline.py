"""The time axis of a series: t = 1, 2, ... for its values, and the labels that come after its last."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError

_MONTHLY = ["MS", "ME", pd.DateOffset(months=1), "BMS", "BME"]
_MAX_STEPS = 20_000_000  # from the first date to the last


class Timeline(NamedTuple):
    t: Array
    last: Any  # the last label
    step: Any  # a number, or a frequency of dates
    name: Any
    labelled: bool = True  # or else the labels say nothing of time, and t stands in for them

    @classmethod
    def of(cls, index: pd.Index, indices: Array, unit: Any) -> "Timeline":
        """From each label's position, in some unit. The step is the largest multiple of it that meets them all."""
        stride = int(np.gcd.reduce(indices - indices[0]))
        return cls((indices - indices[0]) / stride + 1, index[-1], unit * stride, index.name)

    def after(self, count: int) -> pd.Index:
        if isinstance(self.last, pd.Timestamp | pd.Period):
            spread: Callable[..., pd.Index] = pd.period_range if isinstance(self.last, pd.Period) else pd.date_range
            return spread(self.last, periods=count + 1, freq=self.step, name=self.name)[1:]
        return pd.Index(self.last + self.step * np.arange(1, count + 1), name=self.name)


def _of_dates(dates: pd.DatetimeIndex) -> Timeline:
    """By the calendar that needs the fewest steps to meet every date."""
    if dates.freq:
        return Timeline.of(dates, np.arange(len(dates)), dates.freq)
    shortest = (dates[1:] - dates[:-1]).min()
    days = (shortest + pd.Timedelta(hours=1)).days  # a change of clocks makes one day short
    units = [*(_MONTHLY if days > 25 else []), *(["D", "B"] if days else [])]
    units += [shortest] if (dates[-1] - dates[0]) / shortest < _MAX_STEPS else []
    grids = (pd.date_range(dates[0], dates[-1], freq=unit) for unit in units)
    found = [
        Timeline.of(dates, indices, grid.freq) for grid in grids if (indices := grid.get_indexer(dates)).min() >= 0
    ]
    if not found:
        raise FormulaBenchError('The dates have no regular step. Give them one, as in series.resample("D").mean().')
    return min(found, key=lambda timeline: timeline.t[-1])


def in_order(series: pd.Series) -> tuple[pd.Series, Timeline]:
    """The series from early to late. Among dates, or whole numbers with a name such as Year, a gap counts as time."""
    index = series.index
    if index.inferred_type == "date":
        series = series.set_axis(index := pd.to_datetime(index))
    ordered = index.is_unique and (index.is_monotonic_increasing or index.is_monotonic_decreasing)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or (index.dtype.kind in "iu" and index.name and ordered):
        if index.hasnans or not index.is_unique:
            raise FormulaBenchError("Some dates are missing or repeated. Give one value for each date.")
        series = series.sort_index()
        if isinstance(index := series.index, pd.DatetimeIndex):
            return series, _of_dates(index)
        unit = index.freq.base if isinstance(index, pd.PeriodIndex) else 1
        return series, Timeline.of(index, index.astype("int64").to_numpy(), unit)
    t = np.arange(1.0, len(series) + 1)
    if (
        index.dtype.kind in "iuf"
        and ordered
        and (steps := np.diff(index))[0] > 0
        and np.allclose(steps, steps[0], atol=0)
    ):
        return series, Timeline(t, index[-1], steps[0], index.name)
    return series, Timeline(t, len(t), 1, "t", labelled=False)
