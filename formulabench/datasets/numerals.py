"""Parsing formatted numbers. A format is accepted only where it is unambiguous."""

import re
from collections.abc import Iterable

import pandas as pd

from formulabench.datasets.layout import Grid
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
_is_choices = re.compile(r"[1-9]\d?(,[1-9]\d?)*").fullmatch  # as a survey writes them: 1,3
_FEW = 5  # distinct cells: more words than this are not typos; over twice as many amounts are not factor levels


def decimal_marks(columns: Iterable[Iterable[str]], in_doubt: str = ".,") -> set[str]:
    """The decimal marks that the columns prove, or those `in_doubt` if the only sign could be a list of choices."""
    proven, choices = set(), False
    for cells in columns:
        distinct = {re.sub(_CURRENCY, "", cell).strip() for cell in set(cells) if cell}
        point, comma = ({*filter(re.compile(_PATTERNS[mark]).fullmatch, distinct)} for mark in ".,")
        if comma - point and all(map(_is_choices, comma | point)):
            choices = True
        elif 2 * len(point | comma) > len(distinct):
            proven |= {mark for mark, evidence in ((".", point - comma), (",", comma - point)) if evidence}
    return proven or set(in_doubt if choices else ())


def as_numbers(column: pd.Series, cells: pd.Series, exact: pd.Series, grid: Grid, options: Options) -> pd.Series | None:
    """The values of a column's distinct `cells`, or None if they are text. `exact` are a sheet's true numbers."""
    name, forced = column.name, column.name in options.numbers
    if not cells.str.contains(r"\d|[０-９]").any() and not forced:  # noqa: RUF001
        return None
    plain = cells if all(map(str.isascii, cells.tolist())) else cells.str.translate(_TO_ASCII)
    if len({*plain[plain.str.contains(_CURRENCY)].str.extract(f"({_CURRENCY})")[0]}) == 1:
        plain = plain.str.replace(f" ?{_CURRENCY} ?", "", regex=True)
    plain = _without_units(plain) if forced else plain
    matches = {mark: plain.str.fullmatch(pattern) for mark, pattern in _PATTERNS.items()}
    as_text, as_number = options.adding("text", name), options.adding("numbers", name)
    if not (numeric := matches["."] | matches[","]).all():
        if not forced and (name in grid.quoted or _is_text(column, cells, numeric)):
            return None
        odd = cells[~numeric]
        unit = "" if forced or not re.search(r"\d", odd.iloc[0]) else f"to drop a unit or read (5) as -5, {as_number}; "
        problem = (
            f"is not a plain number. If it means missing, give {options.adding('na', odd.iloc[0])}; "
            f"{unit}to keep the column as text, {as_text}."
        )
        if (row := int((column == odd.index[0]).idxmax())) == column.index[0]:
            problem += f" If the row holds units, give {options.adding('skip', row)}; if the names, header={row}."
        elif row == column.index[-1]:
            problem += f" If the row is a footnote, give {options.adding('skip', row)}."
        raise cell_error(column, odd.index, problem)
    known = cells.index.isin(exact)
    values = _read(column, plain[~known], {mark: match[~known] for mark, match in matches.items()}, grid.marks, options)
    values = pd.concat([values, cells[known].astype(float)]) if known.any() else values
    # Labels differ by their zeros, or in digits that a float does not hold.
    spelled = values[~cells.duplicated() & cells.str.fullmatch(r"[\d.]+([eE]\d+)?")].astype(float)
    same = spelled[spelled.duplicated(keep=False)]
    if not forced and len(lost := same[cells[same.index].isin(grid.codes) | (same.abs() >= 2**53)]):
        if name in grid.quoted:
            return None
        other = same.index[same == lost.iloc[0]].drop(lost.index[0])[0]
        problem = f"is the same number as {other!r}. If they are labels, give {as_text}; if numbers, {as_number}."
        raise cell_error(column, lost.index[:1], problem)
    return values


def _read(
    column: pd.Series, plain: pd.Series, matches: dict[str, pd.Series], marks: set[str], options: Options
) -> pd.Series:
    marks = {options.decimal} if options.decimal else marks
    mark = min(marks) if len(marks) == 1 else max(matches, key=lambda mark: matches[mark].sum())
    if not matches[mark].all():
        other = [f'decimal="{mark}"' for mark in matches if matches[mark].all() and not options.decimal]
        advice = f"Correct it, or give {' or '.join([*other, options.adding('text', column.name)])}."
        raise cell_error(
            column, plain.index[~matches[mark]], f"is not a number if the decimal mark is {mark!r}. {advice}"
        )
    fits_both = len(marks) != 1 and (matches["."] & matches[","]).all()
    if fits_both and (either := plain.str.contains("[.,]" if marks else ",")).any():
        problem = 'could have a decimal mark or a thousands mark. Give decimal="." or decimal=",".'
        raise cell_error(column, plain.index[either], problem)
    digits = plain.str.replace(f"[{_THOUSANDS[mark]}]", "", regex=True).str.replace(mark, ".")
    return pd.to_numeric(digits) if digits.str.fullmatch("[0-9]{1,19}").all() else digits.astype(float)


def _without_units(cells: pd.Series) -> pd.Series:
    """Remove the commonest unit, and rewrite accounting negatives such as (5) and 5- as -5."""
    cells = cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    units = cells.str.extract(r"\d(\D+)$")[0].str.strip().mode()
    return cells.str.removesuffix(units.iloc[0]).str.strip() if len(units) else cells


def _is_text(column: pd.Series, cells: pd.Series, numeric: pd.Series) -> bool:
    """True if the column holds labels, some of which look like numbers; False if numbers with units or typos."""
    some = cells[~numeric].iloc[:: len(cells) // 2000 + 1]
    parts = some.str.extract(f"^{_FORMATTED.pattern}$")
    # Signs, brackets or one unit around a number. "Age 5" and "5 Main Street" are words.
    formatted = parts["after"].isin(parts["after"].mode()[:1]) | ~parts["after"].str.contains(r"\w", na=False)
    share = (formatted & parts["number"].notna()).mean()
    amounts = int(numeric.sum()) + share * (~numeric).sum()
    words = len(cells) - amounts
    if not numeric.any():  # a few amounts that repeat, such as doses, are levels
        return amounts <= words or len(cells) <= min(2 * _FEW, column.count() / 2)
    rows = column.isin(cells.index[~numeric]).sum() / column.count()
    return (words >= amounts and rows > 0.5) or (words > _FEW and rows * (1 - share) > 0.1)
