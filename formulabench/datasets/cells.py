"""Type inference for a column: numbers, dates, logical values or labels. Each distinct cell is parsed once."""

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from formulabench.datasets.dates import as_dates
from formulabench.datasets.layout import QUOTED_NA, Grid, cleaned
from formulabench.datasets.numerals import as_numbers
from formulabench.datasets.options import Options, cell_error

# These mean missing in a column of numbers or dates. In a column of labels, they are ordinary labels.
_NA_STRINGS = {"na", "n/a", "nan", "null", ".", "?", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_LOGICALS = {"true": True, "false": False}
_MAX_LEVELS = 100  # more labels than this, if they rarely repeat, are names or free text


def read_column(column: pd.Series, grid: Grid, options: Options) -> pd.Series:
    if column.name not in options.text and (typed := column.infer_objects()).dtype.kind != "O":
        return typed
    as_text = column.astype(str).where(column.notna())
    codes, distinct = pd.factorize(as_text)
    cells = pd.Series(distinct, distinct)
    cells = cells.str.strip() if all(map(str.isascii, distinct.tolist())) else cells.map(cleaned)
    missing = cells.isin(["", *options.na]) & (cells.index != QUOTED_NA)
    cells, absent = cells[~missing], cells.index[missing & (cells == "NA")]
    if column.name in options.text:
        values = cells
    else:
        exact = as_text[column.map(type) == float] if column.dtype == object else as_text[:0]  # noqa: E721
        values = _values(as_text, cells, exact, grid, options)
    if len(absent) and not options.na_given and is_string_dtype(values) and values.str.fullmatch(grid.like_na).all():
        raise cell_error(as_text, absent, "could be a label. If it is, give na=[]; if it means missing, na=['NA'].")
    out = pd.Series(values.reindex(distinct).array.take(codes, allow_fill=True), column.index, name=column.name)
    return out.astype(bool) if out.dtype == "boolean" and not out.hasnans else out


def _values(column: pd.Series, cells: pd.Series, exact: pd.Series, grid: Grid, options: Options) -> pd.Series:
    lower = cells.str.lower()
    given = ~lower.isin(_NA_STRINGS)
    if not given.any():
        return cells if len(cells) else pd.Series(np.nan, cells.index)
    if len(cells) == 2 and {*cells} == {"T", "F"}:  # a lone F is more likely a sex
        return (cells == "T").astype("boolean")
    if lower[given].isin(_LOGICALS).all():
        return lower.map(_LOGICALS).astype("boolean")
    if (dates := as_dates(column, cells[given], options)) is not None:
        return dates
    if (numbers := as_numbers(column, cells[given], exact, grid, options)) is not None:
        return numbers
    return _labels(column, cells, lower, options)


def _labels(column: pd.Series, cells: pd.Series, lower: pd.Series, options: Options) -> pd.Series:
    if options.case == "keep" or (not options.case and len(cells) > max(_MAX_LEVELS, len(column) / 2)):
        return cells
    if (normalised := lower.str.replace(" +", " ", regex=True)).is_unique:
        return cells
    counts = column.value_counts().reindex(cells.index).sort_values(ascending=False, kind="stable")
    commonest = cells[counts.index].groupby(normalised).transform("first").reindex(cells.index)
    if not options.case and len(rare := commonest[commonest != cells]):
        advice = 'Give case="merge" for one level, or case="keep" for two.'
        raise cell_error(column, rare.index[:1], f"differs from {rare.iloc[0]!r} only in case or spacing. {advice}")
    return commonest
