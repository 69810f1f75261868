"""R's `summary` of a vector or a data frame."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.paste import objects
from formulabench.paste.printing import in_blocks, printed
from formulabench.rlang import values
from formulabench.rlang.values import Factor, Logical
from formulabench.tables.numbers import format_together, zap

_NUMBERS = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]


class Printout(str):
    """Text that shows without quotes."""

    __repr__ = str.__str__


class Facts(pd.Series):  # type: ignore[misc]
    """A named vector that prints with four digits. What is computed from it is an ordinary one."""

    def __repr__(self) -> str:
        return printed(pd.Series(pd.Categorical(_cells(self)), self.index))


def _facts(x: Any, most: int) -> pd.Series:
    gaps = values.missing(x)
    if isinstance(x, Factor) and x.text:
        return pd.Series({"Length": str(len(gaps)), "Class": "character", "Mode": "character"})
    if isinstance(x, Factor | Logical):
        factor = values.as_factor(x)
        facts = pd.Series(np.bincount(factor.codes[~gaps], minlength=len(factor.levels)), factor.levels, float)
        if len(facts) > (room := most - gaps.any()):
            facts = facts.sort_values(ascending=False, kind="stable")
            facts = pd.concat([facts.iloc[: room - 1], pd.Series({"(Other)": facts.iloc[room - 1 :].sum()})])
    else:
        present = pd.Series(values.numbers(x)[~gaps])
        facts = pd.Series([*present.quantile([0, 0.25, 0.5]), present.mean(), *present.quantile([0.75, 1])], _NUMBERS)
    return pd.concat([facts, pd.Series({"NA's": float(gaps.sum())})]) if gaps.any() else facts


def _cells(facts: pd.Series) -> list[str]:
    if facts.dtype.kind != "f":
        return list(facts)
    count = len(_NUMBERS) if facts.index[0] == _NUMBERS[0] else 0
    return [*format_together(zap(facts.iloc[:count], 7), 4), *(f"{x:.0f}" for x in facts.iloc[count:])]


def summary(x: Any) -> Any:
    if not isinstance(x, pd.DataFrame):
        return _facts(objects.vector(x), 100).pipe(Facts)
    columns = []
    for name, column in zip(objects.names_of(x) or [], objects.columns_of(x), strict=True):
        facts = _facts(column, 7)
        cells = _cells(facts)
        left, right = max(map(len, facts.index)), max(map(len, cells))
        lines = [
            f"{label:<{left}}:{cell:>{right}}  " if label != "NA's" else f"{label:<{left}}:{cell:<{right}}  "
            for label, cell in zip(facts.index, cells, strict=True)
        ]
        columns.append([name.center(len(lines[0])), *lines])
    height = max(map(len, columns))
    return Printout(in_blocks([""] * height, [column + [""] * (height - len(column)) for column in columns]))
