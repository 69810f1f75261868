"""Checks for factors with too many levels, and for numeric columns that were read as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulabench.design.plan import Plan
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError, listing
from formulabench.rlang.tree import Call, Name, Node, names_in

MAX_COLUMNS = 10_000  # the R factor alone is then 800 MB
_MANY_LEVELS = 15  # text with fewer distinct values is a factor, even if they look like numbers
_FORMATTED_NUMBER = r"\s*-?[$€£]?-?\d[\d,]*(?:\.\d+)?\s*%?\s*"  # such as $1,200, 3,5 or 12%
_QUICK_ROWS = 25_000  # levels for this many rows are labelled and sorted well within a second
_SAMPLE_ROWS = 2_000  # at least 5% of this many rows repeat a value, unless there are over 20,000 levels


def check_width(count: int, what: str) -> None:
    if count > MAX_COLUMNS:
        raise FormulaBenchError(
            f"{what} makes {count:,} columns, and the limit is {MAX_COLUMNS:,}. Merge levels, or drop interactions."
        )


def check_levels(written: Node, levels: Sequence[str], text: bool, rows: int) -> None:
    if text and len(levels) >= _MANY_LEVELS:
        _refuse_misread_numbers(written, pd.Series(levels), rows)
    check_width(len(levels) - 1, f"{written} alone")


def _refuse_misread_numbers(written: Node, levels: pd.Series, rows: int) -> None:
    non_numeric = levels[pd.to_numeric(levels, errors="coerce").isna()]
    words = (~non_numeric.str.fullmatch(_FORMATTED_NUMBER)).sum()
    if words <= len(levels) / 5 and (len(non_numeric) or len(levels) > rows / 2):
        cause = f"because of {listing(map(repr, non_numeric), 3)}. Correct that, and" if len(non_numeric) else "so"
        raise FormulaBenchError(
            f"{written} holds numbers but is text, {cause} convert it with as.numeric({written}). "
            f"If its {len(levels):,} values are levels, write factor({written}).",
            written.span,
        )


def check_level_counts(plan: Plan, source: Source) -> None:
    """Count the values of a column that may have a level for every row, before the slow work of naming them."""
    if not isinstance(source, Dataset) or source.count <= _QUICK_ROWS:
        return
    for written in dict.fromkeys(variable for term in plan.formula.terms for variable in term):
        match plan.exprs[written]:
            case Call(function="factor" | "as.factor" | "ordered", children=(Name(name=name),)):
                text = False
            case Name(name=name) if pd.api.types.is_string_dtype(source.column(name).dtype):
                text = True
            case _:
                continue
        sample = source.column(name).iloc[:: source.count // _SAMPLE_ROWS]
        if sample.nunique() < 0.95 * sample.count() or (text and not any(isinstance(cell, str) for cell in sample)):
            continue
        plain = names_in(*(expr for expr in plan.exprs.values() if isinstance(expr, Name)))
        present = np.logical_and.reduce([source.column(each).notna() for each in (name, *plain)])
        cells, chosen = source.column(name).where(present), Selection(plan.subset).chosen(source)
        cells = (cells if chosen is None else cells.iloc[chosen]).dropna()
        if len(distinct := cells.drop_duplicates()) > _QUICK_ROWS:
            check_levels(written, distinct.astype(str).array if text else distinct.array, text, len(cells))
