"""A partition's columns in few bytes, for a job that passes over them many times."""

import functools
from collections.abc import Collection, Hashable, Iterable

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError
from formulabench.rlang.tree import Name, Node
from formulabench.rlang.values import Array, Factor, Vector, as_factor, columns_of


class Packed:
    """Text is held as codes, and numbers in the narrowest type that loses nothing."""

    def __init__(self, part: Dataset, names: Collection[str], factors: Iterable[Node]) -> None:
        """The rows are sorted by any `factors`, so that no model has to sort them into cells."""
        rows = part.frame.iloc[:, [at for at, name in enumerate(part.columns) if name in names]].copy(deep=False)
        self.new, self.number, self.assigned = part.new, part.number, part.assigned
        self.types, self.text = dict[Hashable, np.dtype](), dict[Hashable, tuple[str, ...]]()
        for label, dtype in rows.dtypes.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "if":
                self.types[label], rows[label] = dtype, _narrowed(rows[label].to_numpy())
            elif isinstance(value := _value(part, Name(str(label))), Factor) and value.text:
                self.text[label], rows[label] = value.levels, pd.Categorical.from_codes(value.codes, value.levels)
        if keys := [as_factor(value) for expr in factors if (value := _value(part, expr)) is not None]:
            keys.sort(key=lambda factor: -len(factor.levels))  # the fewest levels get the longest runs
            rows = rows.take(np.lexsort([_narrowed(factor.codes) for factor in keys]))
            rows = rows if part.index_levels else rows.reset_index(drop=True)
        self.rows = rows.copy()  # a view would hold on to the columns that were left out
        self.computed: dict[Node, Vector] = {}

    def compute(self, exprs: Iterable[Node], room: int) -> None:
        """Also hold the values of expressions such as a spline's basis, while the whole takes at most `room` bytes."""
        part, room = self.unpack(), room - self.__sizeof__()
        for expr in exprs:
            if room > 0 and (value := _value(part, expr)) is not None and (size := _bytes(value)) <= room:
                self.computed[expr], room = part.evaluate(expr), room - size

    def __sizeof__(self) -> int:
        """By this, a worker decides when to spill."""
        return int(self.rows.memory_usage(deep=True).sum()) + sum(map(_bytes, self.computed.values()))

    def unpack(self) -> Dataset:
        part = Dataset(self.rows.astype(self.types), self.new, partial=True)
        part.number, part.assigned = self.number, self.assigned
        for label, levels in self.text.items():
            part.provide(str(label), Factor(self.rows[label].array.codes, levels, text=True))
        for expr in self.computed:
            part.cached(expr, functools.partial(self.computed.get, expr))
        return part


def _value(part: Dataset, expr: Node) -> Vector | None:
    try:
        return part.value(expr)
    except FormulaBenchError:  # the model that reads it gets the error, and the others go on
        return None


def _bytes(value: Vector) -> int:
    return value.codes.nbytes if isinstance(value, Factor) else sum(column.nbytes for column in columns_of(value))


@np.errstate(all="ignore")
def _narrowed(numbers: Array) -> Array:
    bits = f"u{numbers.itemsize}"  # which also tell -0 from 0, and NA from NaN
    for dtype in (np.int8, np.int16, np.int32, np.float32):
        if np.dtype(dtype).itemsize < numbers.itemsize and all(
            np.array_equal(some.astype(dtype).astype(some.dtype).view(bits), some.view(bits))
            for some in (numbers[:100], numbers)
        ):
            return numbers.astype(dtype)
    return numbers
