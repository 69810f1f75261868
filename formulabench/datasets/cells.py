"""A column of cells as numbers, dates, truth values or labels. The work is done once for each distinct cell."""

import numpy as np
import pandas as pd

from formulabench.datasets.dates import as_dates
from formulabench.datasets.layout import cleaned
from formulabench.datasets.numerals import as_numbers
from formulabench.datasets.options import Options, doubt

# Missing among numbers or dates. Among labels, each is a label.
_NO_VALUE = {"na", "n/a", "nan", "null", ".", "?", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_TRUTHS = {"true": True, "false": False}
_MOST_LEVELS = 100  # more labels than this, if they rarely repeat, are names or free text


def read_column(column: pd.Series, marks: set[str], options: Options) -> pd.Series:
    """`marks` are the decimal marks that the file may have."""
    if column.name not in options.text and (typed := column.infer_objects()).dtype.kind != "O":
        return typed
    spelled = column.astype("str")
    codes, distinct = pd.factorize(spelled)
    cells = pd.Series(distinct, distinct)
    cells = cells.str.strip() if cells.str.isascii().all() else cells.map(cleaned)
    cells = cells[~cells.isin(["", *options.na])]
    if column.name in options.text:
        values = cells
    else:
        exact = spelled[column.map(type) == float] if column.dtype == object else spelled[:0]  # noqa: E721
        values = _values(spelled, cells, exact, marks, options)
    out = pd.Series(values.reindex(distinct).array.take(codes, allow_fill=True), column.index, name=column.name)
    return out.astype(bool) if out.dtype == "boolean" and not out.hasnans else out


def _values(column: pd.Series, cells: pd.Series, exact: pd.Series, marks: set[str], options: Options) -> pd.Series:
    lower = cells.str.lower()
    given = ~lower.isin(_NO_VALUE)
    if not given.any():
        return cells if len(cells) else pd.Series(np.nan, cells.index)
    if len(cells) == 2 and {*cells} == {"T", "F"}:  # a lone F is more likely a sex
        return (cells == "T").astype("boolean")
    if lower[given].isin(_TRUTHS).all():
        return lower.map(_TRUTHS).astype("boolean")
    if (dates := as_dates(column, cells[given], options)) is not None:
        return dates
    if (numbers := as_numbers(column, cells[given], exact, marks, options)) is not None:
        return numbers
    return _labels(column, cells, lower, options)


def _labels(column: pd.Series, cells: pd.Series, lower: pd.Series, options: Options) -> pd.Series:
    if options.case == "keep" or (not options.case and len(cells) > max(_MOST_LEVELS, len(column) / 2)):
        return cells
    if (alike := lower.str.replace(" +", " ", regex=True)).is_unique:
        return cells
    counts = column.value_counts().reindex(cells.index).sort_values(ascending=False, kind="stable")
    usual = cells[counts.index].groupby(alike).transform("first").reindex(cells.index)
    if not options.case and len(rare := usual[usual != cells]):
        advice = 'Give case="merge" for one level, or case="keep" for two.'
        raise doubt(column, rare.index[:1], f"differs from {rare.iloc[0]!r} only in case or spacing. {advice}")
    return usual
