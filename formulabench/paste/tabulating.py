"""Bindings that summarise data in a small table: counts, group means and correlations."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.frames import side_by_side, symbols
from formulabench.paste.objects import Arguments, RMatrix, is_table, size, to_user, unnamed, vector
from formulabench.paste.session import Session
from formulabench.paste.table import binder
from formulabench.rlang import values
from formulabench.rlang.operators import checked_length
from formulabench.rlang.tree import Argument, Call, Name, Node
from formulabench.rlang.values import Factor, flag, from_python, number, numbers, to_python

bind = binder("Summaries of data")


def _as_groups(x: Any) -> Factor:
    """A factor keeps its empty levels."""
    return x if isinstance(x, Factor) and not x.text else FUNCTIONS["factor"]([("x", x)])


def _groups(parts: Sequence[tuple[str | None, Any]]) -> list[pd.Series]:
    if not 1 <= len(parts) <= 2:
        raise FormulaBenchError("A table has one or two variables here.")
    factors = [_as_groups(vector(x)) for _, x in parts]
    checked_length(math.prod(len(f.levels) for f in factors))
    if len({size(f) for f in factors}) > 1:
        raise FormulaBenchError("The variables differ in length.")
    return [pd.Series(to_python(factor), name=name) for factor, (name, _) in zip(factors, parts, strict=True)]


def _spread(cells: pd.Series) -> Any:
    """One value for each combination of levels, as a named vector or a matrix."""
    table = cells.unstack() if cells.index.nlevels > 1 else cells
    table = table.set_axis(table.index.astype(str))
    return RMatrix(table.set_axis(table.columns.astype(str), axis=1)) if is_table(table) else table


def _totals(parts: list[tuple[str, Any]], weights: Any = None) -> Any:
    groups = _groups(parts)
    counts = pd.Series(1.0 if weights is None else numbers(vector(weights)), groups[0].index)
    return _spread(counts.groupby(groups, observed=False).sum())


@bind("table", "~... !useNA !exclude !dnn")
def table(session: Session, dots: Arguments) -> Any:
    parts = symbols(session, dots)
    return _totals(list(parts[0][1].items()) if is_table(parts[0][1]) else parts)


@bind("xtabs", "formula data")
def xtabs(session: Session, formula: Node, data: Any = None) -> Any:
    *counts, right = formula.children
    with session.inside({} if data is None else data):
        terms = [right] if isinstance(right, Name | Call) else right.children
        return _totals(session.labelled([(None, term) for term in terms]), *map(session, counts))


@bind("prop.table proportions", "x margin")
def prop_table(x: Any, margin: Any = None) -> Any:
    if margin is None:
        return x / x.to_numpy().sum()
    axis = values.whole(margin, 1, 2) - 1
    return x.div(x.sum(axis=1 - axis), axis=axis)


@bind("tapply", "X INDEX ~FUN ~...")
def tapply(session: Session, X: Any, INDEX: Any, FUN: Node, dots: Arguments) -> Any:
    def summarise(part: pd.Series) -> float:
        with session.inside({".group": from_python(part)}):
            return number(vector(session(Call(FUN.text, [Name(".group"), *(Argument(*each) for each in dots)]))))

    groups = _groups([(None, x) for x in (INDEX.values() if isinstance(INDEX, dict) else [INDEX])])
    cells = pd.Series(to_python(vector(X))).groupby(groups, observed=True).apply(summarise)
    return _spread(cells)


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


@bind("var", "x !y na.rm")
def var(x: Any, na_rm: Any = False) -> Any:
    if not is_table(x):
        return FUNCTIONS["var"]([("x", vector(x)), ("na.rm", na_rm)])
    rows = x.dropna() if flag(na_rm) else x
    return RMatrix(rows.cov(min_periods=len(rows)))
