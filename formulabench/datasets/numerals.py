"""Numbers as people write them. A spelling is read only where it can mean one thing."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from formulabench.datasets.options import Options, doubt

_PLAIN = str.maketrans("−０１２３４５６７８９．", "-0123456789.")  # noqa: RUF001
_THOUSANDS = {".": ", '’", ",": ". '’"}  # for each decimal mark
_SPELLINGS = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eE][-+]?[0-9]+)?|[-+]?(?i:inf|infinity)"
    for mark, groups in _THOUSANDS.items()
}
_MONEY = "[$€£¥₹]"
_DRESSED = re.compile(r"(?P<before>[^\w.,]*)(?P<number>[.,]?\d(?:[\d., '’]*\d)?) ?(?P<after>\D{0,8})")
_FEW = 5  # distinct cells: more words than this are no slips of the pen, and more amounts are no levels


def marks_in(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cells prove, if they are mostly numbers."""
    distinct = {re.sub(_MONEY, "", cell).strip() for cell in set(cells) if cell}
    point, comma = ({*filter(re.compile(_SPELLINGS[mark]).fullmatch, distinct)} for mark in ".,")
    if 2 * len(point | comma) <= len(distinct):
        return set()
    return {mark for mark, proof in ((".", point - comma), (",", comma - point)) if proof}


def as_numbers(
    column: pd.Series, cells: pd.Series, exact: pd.Series, marks: set[str], options: Options
) -> pd.Series | None:
    """The values of a column's distinct `cells`, or None if they are text.

    `exact` are the cells that a sheet holds as true numbers, and `marks` the decimal marks of the rest of the file.
    """
    name, forced = column.name, column.name in options.numbers
    if not cells.str.contains(r"\d|[０-９]").any() and not forced:  # noqa: RUF001
        return None
    plain = cells if cells.str.isascii().all() else cells.str.translate(_PLAIN)
    if len({*plain[plain.str.contains(_MONEY)].str.extract(f"({_MONEY})")[0]}) == 1:
        plain = plain.str.replace(f" ?{_MONEY} ?", "", regex=True)
    plain = _undressed(plain) if forced else plain
    fits = {mark: plain.str.fullmatch(spelling) for mark, spelling in _SPELLINGS.items()}
    if not (numeric := fits["."] | fits[","]).all():
        if not forced and _is_text(column, cells, numeric):
            return None
        odd = cells[~numeric]
        problem = (
            f"is not a plain number. If it means missing, give na={[*options.na, odd.iloc[0]]}; to drop a unit or "
            f"read (5) as -5, numbers=[{name!r}]; to keep the column as text, text=[{name!r}]."
        )
        if (row := (column == odd.index[0]).idxmax()) == column.index[0]:
            problem += f" If the row holds units, give skip=[{row}]; if the column names, header={row}."
        elif row == column.index[-1]:
            problem += f" If the row is a footnote, give skip=[{row}]."
        raise doubt(column, odd.index, problem)
    known = cells.index.isin(exact)
    values = _read(column, plain[~known], {mark: fit[~known] for mark, fit in fits.items()}, marks, options)
    return pd.concat([values, cells[known].astype(float)]) if known.any() else values


def _read(
    column: pd.Series, plain: pd.Series, fits: dict[str, pd.Series], marks: set[str], options: Options
) -> pd.Series:
    mark = options.decimal or max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        problem = f"is not a number if the decimal mark is {mark!r}. Mend it, or give text=[{column.name!r}]."
        raise doubt(column, plain.index[~fits[mark]], problem)
    if not options.decimal and fits["."].all() and fits[","].all():
        unsure = plain.str.contains("[.,]" if marks else ",")
        if len(marks) != 1 and unsure.any():
            problem = 'could have a decimal mark or a thousands mark. Give decimal="." or decimal=",".'
            raise doubt(column, plain.index[unsure], problem)
        mark = min(marks, default=".")
    return plain.str.replace(f"[{_THOUSANDS[mark]}]", "", regex=True).str.replace(mark, ".").astype(float)


def _undressed(cells: pd.Series) -> pd.Series:
    """Without the commonest unit, and with accountants' negatives made plain."""
    cells = cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    units = cells.str.extract(r"\d(\D+)$")[0].str.strip().mode()
    return cells.str.removesuffix(units.iloc[0]).str.strip() if len(units) else cells


def _is_text(column: pd.Series, cells: pd.Series, numeric: pd.Series) -> bool:
    """Labels, some of which look like numbers? Or numbers, with units or slips among them?"""
    some = cells[~numeric].iloc[:: len(cells) // 2000 + 1]
    parts = some.str.extract(f"^{_DRESSED.pattern}$")
    units = parts["after"].dropna()
    # Signs, brackets or one unit around a number. "Age 5" and "5 Main Street" are words.
    dressed = (parts["after"] == units.mode().iloc[0]) | ~parts["after"].str.contains(r"\w") if len(units) else False
    share = float(np.mean(dressed & parts["number"].notna()))
    amounts = int(numeric.sum()) + share * (~numeric).sum()
    words = len(cells) - amounts
    if not numeric.any():  # a few amounts that repeat, such as doses, are levels
        return amounts <= words or len(cells) <= min(2 * _FEW, column.count() / 2)
    rows = column.isin(cells.index[~numeric]).sum() / column.count()
    return (words >= amounts and rows > 0.5) or (words > _FEW and rows * (1 - share) > 0.1)
