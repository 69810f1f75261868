"""Bindings that summarise data: counts, correlations, and R's `summary` of a vector or a data frame."""

import math
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste import objects
from formulabench.paste.frames import side_by_side, symbols
from formulabench.paste.objects import Arguments, RMatrix, is_table, size, to_user, unnamed, vector
from formulabench.paste.printing import in_blocks, printed
from formulabench.paste.session import Session
from formulabench.paste.table import binder
from formulabench.rlang import values
from formulabench.rlang.operators import checked_length
from formulabench.rlang.values import Factor, Logical, from_python, numbers
from formulabench.tables.numbers import format_column, zapsmall

_NUMBERS = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]

bind = binder("Summaries of data")


def _as_groups(x: Any) -> Factor:
    """A factor keeps its empty levels."""
    return x if isinstance(x, Factor) and not x.text else FUNCTIONS["factor"]([("x", x)])


@bind("table", "~... !useNA !exclude !dnn")
def table(session: Session, dots: Arguments) -> Any:
    parts = symbols(session, dots)
    parts = list(parts[0][1].items()) if is_table(parts[0][1]) else parts
    factors = [_as_groups(vector(x)) for _, x in parts]
    if len(factors) > 2 or len({size(factor) for factor in factors}) > 1:
        raise FormulaBenchError("A table has one or two variables here, of the same length.")
    axes = [pd.Index(factor.levels, name=name) for factor, (name, _) in zip(factors, parts, strict=True)]
    shape, codes = [len(axis) for axis in axes], np.array([factor.codes for factor in factors])
    cells = np.ravel_multi_index(tuple(codes[:, (codes >= 0).all(axis=0)]), shape)
    counts = np.bincount(cells, minlength=checked_length(math.prod(shape))).reshape(shape).astype(float)
    return (RMatrix if len(axes) == 2 else pd.Series)(counts, *axes)


@bind("prop.table proportions", "x margin")
def prop_table(x: Any, margin: Any = None) -> Any:
    if margin is None:
        return x / x.to_numpy().sum()
    axis = values.whole(margin, 1, 2) - 1
    return x.div(x.sum(axis=1 - axis), axis=axis)


@bind("cor", "x y use method")
def cor(x: Any, y: Any = None, use: Any = "everything", method: Any = "pearson") -> Any:
    both = side_by_side([("x", x), ("y", y)], matrix=False)
    both = both.set_axis(range(both.shape[1]), axis=1).apply(lambda column: numbers(from_python(column)))
    rule = one_of("use", to_user(use), ["everything", "complete.obs", "pairwise.complete.obs"])
    both = both.dropna() if rule == "complete.obs" else both
    kind = one_of("method", to_user(method), ["pearson", "kendall", "spearman"])
    found = both.corr(kind, min_periods=len(both) if rule == "everything" else 1).to_numpy()
    if not is_table(x) and not is_table(y):
        return from_python(found[0, 1])
    rows, columns = (z.columns if is_table(z) else unnamed(1) for z in (x, x if y is None else y))
    return RMatrix(found[: len(rows), -len(columns) :], rows, columns)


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
    return [*format_column(zapsmall(facts.iloc[:count], 7), 4), *(f"{x:.0f}" for x in facts.iloc[count:])]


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
