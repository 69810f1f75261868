"""Parsing formatted numbers. A format is accepted only where it is unambiguous."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from formulabench.datasets.options import Options, cell_error

_TO_ASCII = str.maketrans("−０１２３４５６７８９．", "-0123456789.")  # noqa: RUF001
_THOUSANDS = {".": ", '’", ",": ". '’"}  # for each decimal mark
_PATTERNS = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eE][-+]?[0-9]+)?|[-+]?(?i:inf|infinity)"
    for mark, groups in _THOUSANDS.items()
}
_CURRENCY = "[$€£¥₹]"
_FORMATTED = re.compile(r"(?P<before>[^\w.,]*)(?P<number>[.,]?\d(?:[\d., '’]*\d)?) ?(?P<after>\D{0,8})")
_FEW = 5  # distinct cells: more words than this are not typos; over twice as many amounts are not factor levels


def decimal_marks_in(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells show unambiguously, if they are mostly numbers."""
    distinct = {re.sub(_CURRENCY, "", cell).strip() for cell in set(cells) if cell}
    point, comma = ({*filter(re.compile(_PATTERNS[mark]).fullmatch, distinct)} for mark in ".,")
    if 2 * len(point | comma) <= len(distinct):
        return set()
    return {mark for mark, evidence in ((".", point - comma), (",", comma - point)) if evidence}


def as_numbers(
    column: pd.Series, cells: pd.Series, exact: pd.Series, marks: set[str], options: Options
) -> pd.Series | None:
    """The values of a column's distinct `cells`, or None if they are text.

    `exact` are the cells that a sheet holds as true numbers, and `marks` the decimal marks of the rest of the file.
    """
    name, forced = column.name, column.name in options.numbers
    if not cells.str.contains(r"\d|[０-９]").any() and not forced:  # noqa: RUF001
        return None
    plain = cells if cells.str.isascii().all() else cells.str.translate(_TO_ASCII)
    if len({*plain[plain.str.contains(_CURRENCY)].str.extract(f"({_CURRENCY})")[0]}) == 1:
        plain = plain.str.replace(f" ?{_CURRENCY} ?", "", regex=True)
    plain = _without_units(plain) if forced else plain
    matches = {mark: plain.str.fullmatch(pattern) for mark, pattern in _PATTERNS.items()}
    if not (numeric := matches["."] | matches[","]).all():
        if not forced and _is_text(column, cells, numeric):
            return None
        non_numeric = cells[~numeric]
        problem = (
            f"is not a plain number. If it means missing, give na={[*options.na, non_numeric.iloc[0]]}; "
            f"to drop a unit or read (5) as -5, numbers=[{name!r}]; to keep the column as text, text=[{name!r}]."
        )
        if (row := (column == non_numeric.index[0]).idxmax()) == column.index[0]:
            problem += f" If the row holds units, give skip=[{row}]; if the column names, header={row}."
        elif row == column.index[-1]:
            problem += f" If the row is a footnote, give skip=[{row}]."
        raise cell_error(column, non_numeric.index, problem)
    known = cells.index.isin(exact)
    values = _read(column, plain[~known], {mark: match[~known] for mark, match in matches.items()}, marks, options)
    return pd.concat([values, cells[known].astype(float)]) if known.any() else values


def _read(
    column: pd.Series, plain: pd.Series, matches: dict[str, pd.Series], marks: set[str], options: Options
) -> pd.Series:
    mark = options.decimal or max(matches, key=lambda mark: matches[mark].sum())
    if not matches[mark].all():
        problem = f"is not a number if the decimal mark is {mark!r}. Correct it, or give text=[{column.name!r}]."
        raise cell_error(column, plain.index[~matches[mark]], problem)
    if not options.decimal and matches["."].all() and matches[","].all():
        ambiguous = plain.str.contains("[.,]" if marks else ",")
        if len(marks) != 1 and ambiguous.any():
            problem = 'could have a decimal mark or a thousands mark. Give decimal="." or decimal=",".'
            raise cell_error(column, plain.index[ambiguous], problem)
        mark = min(marks, default=".")
    return plain.str.replace(f"[{_THOUSANDS[mark]}]", "", regex=True).str.replace(mark, ".").astype(float)


def _without_units(cells: pd.Series) -> pd.Series:
    """Remove the commonest unit, and rewrite accounting negatives such as (5) and 5- as -5."""
    cells = cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    units = cells.str.extract(r"\d(\D+)$")[0].str.strip().mode()
    return cells.str.removesuffix(units.iloc[0]).str.strip() if len(units) else cells


def _is_text(column: pd.Series, cells: pd.Series, numeric: pd.Series) -> bool:
    """True if the column holds labels, some of which look like numbers; False if numbers with units or typos."""
    some = cells[~numeric].iloc[:: len(cells) // 2000 + 1]
    parts = some.str.extract(f"^{_FORMATTED.pattern}$")
    units = parts["after"].dropna()
    # Signs, brackets or one unit around a number. "Age 5" and "5 Main Street" are words.
    formatted = (parts["after"] == units.mode().iloc[0]) | ~parts["after"].str.contains(r"\w") if len(units) else False
    share = float(np.mean(formatted & parts["number"].notna()))
    amounts = int(numeric.sum()) + share * (~numeric).sum()
    words = len(cells) - amounts
    if not numeric.any():  # a few amounts that repeat, such as doses, are levels
        return amounts <= words or len(cells) <= min(2 * _FEW, column.count() / 2)
    rows = column.isin(cells.index[~numeric]).sum() / column.count()
    return (words >= amounts and rows > 0.5) or (words > _FEW and rows * (1 - share) > 0.1)
