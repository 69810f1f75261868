"""Bindings for data frames and matrices."""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste import indexing, objects, replacing
from formulabench.paste.indexing import ALL
from formulabench.paste.objects import (
    Arguments,
    RMatrix,
    assemble,
    is_matrix,
    is_table,
    names_of,
    size,
    unnamed,
    vector,
)
from formulabench.paste.session import Session
from formulabench.paste.table import binder
from formulabench.rlang import values
from formulabench.rlang.functions import as_numeric
from formulabench.rlang.operators import checked_length
from formulabench.rlang.tree import RESERVED, Name, Node, names_in
from formulabench.rlang.values import Factor, Logical, flag, from_python, number, numbers

bind = binder("Data frames and matrices")


def _rows(x: Any, picks: Any) -> Any:
    return indexing.get(x, [picks, ALL] if is_table(x) else [picks], drop=False)


def _row_numbers(x: Any) -> values.Array:
    return np.arange(1.0, (len(x) if is_table(x) else size(x)) + 1)


def _complete(x: Any) -> Logical:
    return from_python(x.notna().all(axis=1) if is_table(x) else ~values.missing(vector(x)))


def _margin(totals: pd.Series) -> Any:
    return vector(totals) if totals.index.name == objects.UNNAMED else totals.rename_axis(None)


bind("nrow", "x")(lambda x: from_python(len(x)) if is_table(x) else None)
bind("ncol", "x")(lambda x: from_python(x.shape[1]) if is_table(x) else None)
bind("dim", "x")(lambda x: from_python(x.shape) if is_table(x) else None)
bind("colnames", "x")(lambda x: objects.as_strings(names_of(x)) if is_table(x) else None)
bind("rownames row.names", "x")(
    lambda x: objects.as_strings(objects.labels_of(objects.rows_of(x))) if is_table(x) else None
)
bind("head", "x n")(lambda x, n=6: _rows(x, _row_numbers(x)[: int(number(n))]))
bind("tail", "x n")(lambda x, n=6: _rows(x, _row_numbers(x)[::-1][: int(number(n))][::-1]))
bind("complete.cases", "x")(_complete)
bind("na.omit na.exclude", "object")(lambda object: _rows(object, _complete(object)))
bind("as.data.frame", "x")(lambda x: side_by_side([("x", x)], matrix=False, stem="V"))
bind("as.matrix", "x")(lambda x: side_by_side([("", x)], matrix=True))
bind("t", "x")(lambda x: RMatrix(x).T if is_table(x) else side_by_side([("", x)], True).T)
bind("diag", "x")(lambda x: objects.named(np.diag(x.to_numpy(float)), x.index if x.index.equals(x.columns) else None))
bind("colMeans", "x na.rm")(lambda x, na_rm=False: _margin(x.astype(float).mean(skipna=flag(na_rm))))
bind("colSums", "x na.rm")(lambda x, na_rm=False: _margin(x.astype(float).sum(skipna=flag(na_rm))))


def make_names(names: Iterable[str]) -> list[str]:
    """Names made syntactic and distinct, as R makes those of columns."""
    made: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name)
        stem += "." if stem in RESERVED else ""
        numbered = (f"{stem}.{count}" if count else stem for count in itertools.count())
        name = next(each for each in numbered if each not in made)
        made[name] = None
    return list(made)


def with_factors(frame: pd.DataFrame) -> pd.DataFrame:
    columns = [Factor(x.codes, x.levels) if isinstance(x, Factor) and x.text else x for x in objects.columns_of(frame)]
    return assemble(columns, frame.index, frame.columns)


def _named_columns(name: str, x: Any, stem: str | None) -> list[tuple[str, Any]]:
    """`stem` numbers the columns that have no names, as a data frame must."""
    if not is_table(x) and not isinstance(x, dict):
        return [] if x is None else [(name, vector(x))]
    if stem and is_matrix(x) and x.columns.name not in (None, objects.UNNAMED):
        raise FormulaBenchError("A table of counts cannot be turned into a data frame here.")
    columns = objects.columns_of(x) if is_table(x) else [vector(item) for item in x.values()]
    names = names_of(x) or [f"{stem}{place + 1}" if stem else "" for place in range(len(columns))]
    return list(zip(names, columns, strict=True))


def side_by_side(parts: Sequence[tuple[str, Any]], matrix: bool, stem: str = "X") -> pd.DataFrame:
    """Vectors and tables side by side. The first that has row names gives them."""
    pairs = [pair for name, x in parts for pair in _named_columns(name, x, None if matrix else stem)]
    labelled = [x for _, x in parts if isinstance(x, pd.DataFrame | pd.Series)]
    indices = [objects.rows_of(x) for x in labelled if x.index.name != objects.UNNAMED]
    count, names = max((size(x) for _, x in pairs), default=0), [name for name, _ in pairs]
    index = next((x.rename(None) for x in indices if len(x) == count), unnamed(count) if matrix else range(count))
    columns = [x for _, x in pairs]
    if matrix and any(isinstance(x, Factor) and x.text for x in columns):
        columns = [values.as_text(values.as_factor(x)) for x in columns]
    elif matrix:
        columns = [as_numeric(x) for x in columns]
    return assemble(columns, index, names if any(names) or not matrix else unnamed(len(names)), matrix)


@bind("data.frame", "~... row.names check.names stringsAsFactors")
def data_frame(
    session: Session, dots: Arguments, row_names: Any = None, check_names: Any = True, strings_as_factors: Any = False
) -> pd.DataFrame:
    frame = side_by_side(session.labelled(dots), matrix=False)
    frame = frame.set_axis(make_names(frame.columns), axis=1) if flag(check_names) else frame
    frame = frame if row_names is None else replacing.rename(frame, row_names, 0)
    return with_factors(frame) if flag(strings_as_factors) else frame


def symbols(session: Session, dots: Arguments) -> list[tuple[str, Any]]:
    """Values under their given names, or under their own if they are variables."""
    return [(name or (node.name if isinstance(node, Name) else ""), session(node)) for name, node in dots]


@bind("cbind", "~...")
def cbind(session: Session, dots: Arguments) -> pd.DataFrame:
    parts = symbols(session, dots)
    if all(is_matrix(x) or not is_table(x) for _, x in parts):
        return side_by_side(parts, matrix=True)
    names = [name or node.text for (name, _), (_, node) in zip(parts, dots, strict=True)]
    return side_by_side([(name, x) for name, (_, x) in zip(names, parts, strict=True)], matrix=False)


@bind("rbind", "~...")
def rbind(session: Session, dots: Arguments) -> pd.DataFrame:
    parts = [(name, x) for name, x in symbols(session, dots) if size(x)]
    if all(is_matrix(x) or not is_table(x) for _, x in parts):
        return side_by_side([(name, RMatrix(x).T if is_table(x) else x) for name, x in parts], matrix=True).T
    frames = [x for _, x in parts]
    if not all(is_table(x) and set(x.columns) == set(frames[0].columns) for x in frames):
        raise FormulaBenchError("rbind() joins data frames that have the same columns.")
    checked_length(sum(x.size for x in frames))
    out = pd.concat(map(pd.DataFrame, frames), ignore_index=all(x.index.dtype.kind in "iu" for x in frames))
    for name in frames[0].select_dtypes("category"):  # pandas would make text of factors whose levels differ
        levels = dict.fromkeys(level for x in frames for level in values.as_factor(from_python(x[name])).levels)
        out[name] = pd.Categorical(out[name], list(levels), frames[0][name].cat.ordered)
    return out


@bind("matrix", "data nrow ncol byrow")
def matrix(data: Any = None, nrow: Any = None, ncol: Any = None, byrow: Any = False) -> pd.DataFrame:
    cells = np.array([np.nan]) if data is None else numbers(vector(data))
    rows = math.ceil(len(cells) / (1 if ncol is None else number(ncol))) if nrow is None else int(number(nrow))
    columns = math.ceil(len(cells) / rows) if ncol is None else int(number(ncol))
    cells = values.recycle(cells, checked_length(rows * columns))  # type: ignore[assignment]
    return objects.to_r(cells.reshape((rows, columns), order="C" if flag(byrow) else "F"))


def _in_order_given(x: Any) -> Any:
    """Text as a factor whose levels are in the order of their appearance."""
    if not isinstance(x, Factor) or not x.text:
        return x
    return Factor(x.codes, x.levels).relevel(list(dict.fromkeys(values.labels(x))))


@bind("expand.grid", "...")
def expand_grid(dots: Arguments) -> pd.DataFrame:
    sizes = [size(x) for _, x in dots]
    picks = np.unravel_index(np.arange(checked_length(math.prod(sizes))), sizes, "F")
    axes = [_in_order_given(vector(x)) for _, x in dots]
    names = [name or f"Var{place}" for place, (name, _) in enumerate(dots, 1)]
    return assemble(list(map(values.take, axes, picks)), range(len(picks[0])), names)


@bind("with", "data ~expr")
def with_(session: Session, data: Any, expr: Node) -> Any:
    if not objects.is_plain(data):  # of a model, only the fields that are used are computed
        data = {name: indexing.field(data, name) for name in names_in(expr) if name in indexing.fields_of(data)}
    with session.inside(dict(data) if isinstance(data, dict) else data):
        return session(expr)


@bind("transform", "_data ~...")
def transform(session: Session, _data: pd.DataFrame, dots: Arguments) -> pd.DataFrame:
    with session.inside(_data):
        made = session.labelled(dots)
    return functools.reduce(lambda frame, new: replacing.put(frame, [from_python(new[0])], new[1]), made, _data)


@bind("subset", "x ~subset ~select")
def subset(session: Session, x: Any, subset: Node | None = None, select: Node | None = None) -> Any:
    with session.inside(x if is_table(x) else {}):
        keep = from_python(True) if subset is None else vector(session(subset))
    if not isinstance(keep, Logical):
        raise FormulaBenchError("subset() needs a condition. For row numbers, write d[rows, ].")
    x = _rows(x, Logical(np.nan_to_num(keep.values)))
    if select is None:
        return x
    with session.inside({name: from_python(place) for place, name in enumerate(x.columns, 1)}):
        return indexing.get(x, [session(select)])


@bind("droplevels", "x")
def droplevels(x: Any) -> Any:
    return objects.cellwise(lambda part: part.relevel(part.used()) if isinstance(part, Factor) else part, [x])
