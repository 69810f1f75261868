"""Bindings that summarise data: counts, correlations, and R's `summary` of a vector or a data frame."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design import learners
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.session import Session
from formulabench.rlang import values
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import class_of, mode_of
from formulabench.rlang.coercion import as_matrix
from formulabench.rlang.conversion import to_r, to_user
from formulabench.rlang.frames import flat_columns, spread
from formulabench.rlang.printing import in_blocks, print_value
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import (
    NAN,
    Dates,
    Double,
    Factor,
    List,
    Logical,
    Vector,
    is_frame,
    is_matrix,
    is_text,
    text,
)
from formulabench.tables.numbers import format_column, zapsmall

_NUMBERS = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]
TABLE = {"class": ("table",)}

bind = binder("Summaries of data")


@bind("mean", "x trim na.rm")
def mean(x: Any, trim: Any = 0, na_rm: bool = False) -> Any:
    present = learners.numeric_values(x, na_rm)
    found = np.array([present.mean(dtype=np.longdouble) if len(present) else NAN], float)  # R's last digit needs that
    found = learners.mean(present, trim) if values.number(trim) and len(present) else found
    return (Dates if isinstance(x, Dates) else Double)(found)


@bind("quantile", "x probs na.rm names")
def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False, names: bool = True) -> Any:
    if not na_rm and values.gaps(x).any():
        raise FormulaBenchError("quantile() needs na.rm = TRUE where values are missing.")
    found = Double(learners.quantile(x, cells(probs), na_rm))
    return found.named(f"{100 * p:.7g}%" for p in cells(probs)) if names else found


def _association(x: Any, y: Any, use: str, method: str | None) -> Any:
    """Correlations by `method`, or else covariances."""
    left, right = as_matrix(x), as_matrix(x if y is None else y)
    if left.dim[0] != right.dim[0]:
        raise FormulaBenchError("x and y must have the same number of rows.")
    both = pd.DataFrame(np.column_stack([cells(z).reshape(z.dim, order="F") for z in ([left, right] if y else [left])]))
    rule = one_of("use", use, ["everything", "complete.obs", "pairwise.complete.obs"])
    both = both.dropna() if rule == "complete.obs" else both
    least = max(2, len(both) * (rule == "everything"))
    found = (both.cov(least) if method is None else both.corr(method, least)).to_numpy()[: left.dim[1], -right.dim[1] :]
    out = Double(found.ravel("F"))
    return out.shaped(found.shape, [left.dimnames[1], right.dimnames[1]]) if _is_table(x) or _is_table(y) else out


def _is_table(x: Any) -> bool:
    return is_frame(x) or is_matrix(x)


@bind("cor")
def cor(x: Any, y: Any = None, use: str = "everything", method: str = "pearson") -> Any:
    return _association(x, y, use, one_of("method", method, ["pearson", "kendall", "spearman"]))


@bind("cov")
def cov(x: Any, y: Any = None, use: str = "everything") -> Any:
    return _association(x, y, use, None)


@bind("var")
def var(x: Any, y: Any = None, na_rm: bool = False, use: str | None = None) -> Any:
    if y is None and use is None and not _is_table(x):
        return learners.moments(x, na_rm).variance
    return cov(x, y, use or ("complete.obs" if na_rm else "everything"))


class Printout:
    """Text that shows without quotes."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _facts(x: Vector, most: int) -> pd.Series:
    if is_text(x) or isinstance(x, List):
        return pd.Series({"Length": str(x.size), "Class": class_of(x)[0], "Mode": mode_of(x)})
    gaps = values.gaps(x)
    if isinstance(x, Factor | Logical):
        factor = values.as_factor(x)
        facts = pd.Series(np.bincount(factor.codes[~gaps], minlength=len(factor.levels)), factor.levels, float)
        if len(facts) > (room := most - gaps.any()):
            facts = facts.sort_values(ascending=False, kind="stable")
            facts = pd.concat([facts.iloc[: room - 1], pd.Series({"(Other)": facts.iloc[room - 1 :].sum()})])
    else:
        present = pd.Series(x.values[~gaps])
        facts = pd.Series([*present.quantile([0, 0.25, 0.5]), present.mean(), *present.quantile([0.75, 1])], _NUMBERS)
    return pd.concat([facts, pd.Series({"NA's": float(gaps.sum())})]) if gaps.any() else facts


def _cells(facts: pd.Series) -> list[str]:
    if facts.dtype.kind != "f":
        return list(facts)
    count = len(_NUMBERS) if facts.index[0] == _NUMBERS[0] else 0
    return [*format_column(zapsmall(facts.iloc[:count], 7), 4), *(f"{x:.0f}" for x in facts.iloc[count:])]


@method("print", "summaryDefault", "x ?...", silent=True)
def _print_facts(session: Session, x: Vector) -> Vector:
    shown = x if is_text(x) else text(_cells(to_user(x))).named(x.names)
    print_value(shown.having(TABLE), session.style, session.show)
    return x


def summary(session: Session, x: Any) -> Any:
    if not _is_table(x):
        return to_r(_facts(values.vector(x), 100)).having({"class": ("summaryDefault", "table")})
    columns = []
    for name, column in flat_columns(x) if is_frame(x) else spread(x, stem="V"):
        facts = _facts(column, 7)
        shown = _cells(facts)
        left, right = max(map(len, facts.index)), max(map(len, shown))
        lines = [
            f"{label:<{left}}:{cell:>{right}}  " if label != "NA's" else f"{label:<{left}}:{cell:<{right}}  "
            for label, cell in zip(facts.index, shown, strict=True)
        ]
        columns.append([name.center(len(lines[0])), *lines])
    height = max(map(len, columns))
    padded = [column + [""] * (height - len(column)) for column in columns]
    return Printout(in_blocks([""] * height, padded, session.style.columns))
