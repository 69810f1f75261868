"""Learners: functions that need whole columns. This module has their interface, and the summary statistics.

A learner reads its data through `over`, so that the data may be in parts. It returns a constant, or else a `Learned`
call of a row-wise function with the learned state as constant arguments.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from formulabench.engine.descriptive import quantiles
from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import Functions
from formulabench.rlang.tree import Node
from formulabench.rlang.values import Array, Vector, cells, flag, length, number, numbers

T = TypeVar("T")
LEARNERS = Functions()
FROZEN = Functions()  # the row-wise functions that learners return; their names begin with a dot


@dataclass(frozen=True)
class DataArgument:
    """An argument that reads the data, not yet evaluated."""

    node: Node
    source: Any
    in_words = "one value for each row, where constants are needed"


class Learned(NamedTuple):
    function: str
    data: Sequence[Any]  # each a `DataArgument`, a vector or another `Learned` call
    state: dict[str, Any]


def over(x: DataArgument | Vector, work: Callable[[Vector], T]) -> list[T]:
    if not isinstance(x, DataArgument):
        return [work(x)]
    node = x.node
    return x.source.over(lambda part: part.evaluate(node), [node])(work)


def whole_column(x: Any, purpose: str, advice: str = "Give the values as numbers.") -> Any:
    return x.source.in_memory(purpose, advice).evaluate(x.node) if isinstance(x, DataArgument) else x


def numeric_values(x: Vector | Array, drop_missing: bool = True) -> Array:
    values = cells(x)
    return values[~np.isnan(values)] if drop_missing and np.isnan(values.sum()) else values


class Moments(NamedTuple):
    size: int
    mean: float
    squares: float  # the sum of squares about the mean

    @property
    def variance(self) -> float:
        return self.squares / (self.size - 1) if self.size > 1 else np.nan


def moments(x: DataArgument | Vector, drop_missing: bool = True, column: int | None = None) -> Moments:
    def of_part(part: Any) -> tuple[int, Any, Any]:
        values = numeric_values(part if column is None else part.columns[column], drop_missing)
        deviations = values - (mean := values.mean() if len(values) else 0.0)
        return len(values), mean, deviations @ deviations

    sizes, means, squares = np.array(over(x, of_part)).T
    mean = means @ (sizes / sizes.sum())
    return Moments(int(sizes.sum()), float(mean), float(squares.sum() + sizes @ (means - mean) ** 2))


def extremes(*xs: DataArgument | Vector, drop_missing: bool = True) -> Array:
    def of_part(part: Vector) -> tuple[float, float]:
        values = numeric_values(part, drop_missing)
        return values.min(initial=np.inf), values.max(initial=-np.inf)

    ends = np.array([pair for x in xs for pair in over(x, of_part)])
    return np.array([ends[:, 0].min(), ends[:, 1].max()])


def finite_range(x: DataArgument | Vector) -> Array:
    if not np.isfinite(ends := extremes(x)).all():
        raise FormulaBenchError("The values are infinite, or all missing. Leave those rows out of the data first.")
    return ends


def _scalar(value: float) -> Array:
    return np.array([value], float)


@LEARNERS.add("mean", "np.mean")
def mean(x: Any, trim: Any = 0, na_rm: Any = False) -> Array:
    if not number(trim):
        return _scalar(moments(x, flag(na_rm)).mean)
    values = np.sort(numeric_values(whole_column(x, "A trimmed mean"), flag(na_rm)))
    cut = min(int(len(values) * number(trim)), (len(values) - 1) // 2)
    return _scalar(np.nan if np.isnan(values[-1:]).all() else values[cut : len(values) - cut].mean())  # NaN sorts last


@LEARNERS.add("quantile")
def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = False, names: Any = True) -> Array:
    values = numeric_values(whole_column(x, "A quantile"), flag(na_rm))
    return quantiles(values, numbers(probs))


@LEARNERS.add("sum")
def sum_(*xs: Any, na_rm: Any = False) -> Array:
    drop = flag(na_rm)
    return _scalar(sum(total for x in xs for total in over(x, lambda part: numeric_values(part, drop).sum())))


LEARNERS.add("var")(lambda x, na_rm=False: _scalar(moments(x, flag(na_rm)).variance))
LEARNERS.add("sd")(lambda x, na_rm=False: _scalar(moments(x, flag(na_rm)).variance ** 0.5))
LEARNERS.add("median")(lambda x, na_rm=False: quantile(x, 0.5, na_rm))
LEARNERS.add("IQR")(lambda x, na_rm=False: np.diff(quantile(x, (0.25, 0.75), na_rm)))
LEARNERS.add("range")(lambda *xs, na_rm=False: extremes(*xs, drop_missing=flag(na_rm)))
LEARNERS.add("min")(lambda *xs, na_rm=False: extremes(*xs, drop_missing=flag(na_rm))[:1])
LEARNERS.add("max")(lambda *xs, na_rm=False: extremes(*xs, drop_missing=flag(na_rm))[1:])
LEARNERS.add("length")(lambda x: _scalar(sum(over(x, length))))
