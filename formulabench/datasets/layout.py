"""Locating the table in a sheet or a text file: its header, its row names, and its empty rows and columns.

Rows are counted from 1, as a spreadsheet shows them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.datasets.options import Options
from formulabench.errors import FormulaBenchError

SAMPLE_ROWS = 1000  # rows from which the layout is judged
QUOTED_NA = "NA\u200b"  # the label, where a file tells it from a missing value. `cleaned` removes the mark
COUNTRY_CODE = "[A-Z]{2}"  # NA is Namibia
is_number = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?").fullmatch
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff\xad")


class Grid(NamedTuple):
    """A table as it was written, and what its file shows about how to read it."""

    body: pd.DataFrame
    names: list[str]
    marks: set[str]  # the decimal marks that it may have
    codes: Collection[str]  # cells that look like numbers, but are written as labels are
    like_na: str = COUNTRY_CODE  # a pattern for the labels among which NA could be one more
    quoted: Collection[str] = ()  # columns that are in quotes where numbers are bare, as R writes text


def cleaned(cell: str) -> str:
    """Remove invisible differences: surrounding, no-break and zero-width spaces, and decomposed accents."""
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def words(row: Sequence[str]) -> list[str]:
    """The names in a row of one cell, were it a header with another separator than the rows below."""
    return re.split(r"[\s,;|]+", row[0]) if len(row) == 1 else []


def has_values(row: Sequence[str], options: Options) -> bool:
    """True if the row has a number or a missing value, as a header seldom does."""
    return any(is_number(cell) or cell in options.na or cell.upper() == "N/A" for cell in row if cell)


def find_header(rows: Mapping[int, Sequence[str]], options: Options) -> int:
    """The row of the column names, or 0 for none. `rows` are the first non-empty rows."""
    if not rows:
        raise FormulaBenchError("It is empty.")
    if options.header is not None:
        if options.header and options.header not in rows:
            raise FormulaBenchError(f"Row {options.header} has no column names. Give another as header=.")
        return int(options.header)
    filled = {number: {i for i, cell in enumerate(row) if cell} for number, row in rows.items()}
    numeric = {number: {i for i, cell in enumerate(row) if is_number(cell)} for number, row in rows.items()}
    usual = {i for i, count in Counter(i for row in filled.values() for i in row).items() if count > len(rows) / 2}
    width = Counter(map(len, reversed([*rows.values()]))).most_common(1)[0][0]
    full = max((n for n in rows if len(rows[n]) == width), key=lambda number: len(filled[number]))
    widest = len(filled[full])
    # A title leaves most of its row empty. Prose that was split into cells may not, but words above numbers win.
    header = next(n for n in rows if len(filled[n]) > widest / 2 or (widest == 2 and filled[n] == {1}))
    proof = 0 if has_values(rows[full], options) else len(numeric.get(full + 1, ()))
    if rows[header][0] and (proof > 1 or (proof and len(filled[header]) > width)):
        header = full
    below = [number for number in rows if number > header]
    if above := max((n for n in rows if n < header), default=0):
        only_adds_notes = filled[above] | {0} >= usual and len(filled[above]) < len(filled[header])
        like_data = not any(numeric[n] - numeric[header] for n in below)
        if only_adds_notes or (like_data and above == header - 1 and len(words(rows[above])) == width):
            advice = f"Give header={above} or header={header}."
            raise FormulaBenchError(f"Row {above} or {header} could hold the names. {advice}")
    if numeric[header] and numeric[header] >= set.intersection(*(numeric[n] for n in below or [header])):
        lower = "" if not below or numeric[below[0]] else f"if the names are below, header={below[0]}; "
        raise FormulaBenchError(
            f"Row {header} has numbers where column names should be. If they are the names, give header={header}; "
            f"{lower}if there are none, header=False."
        )
    return header


def without_rows(body: pd.DataFrame, unwanted: Any) -> pd.DataFrame:
    """Drop rows. A column that was float only because of missing values in them becomes integer again."""
    return body[~unwanted].apply(_restore_integers) if 0 < unwanted.sum() < len(body) else body[~unwanted]


def _restore_integers(column: pd.Series) -> pd.Series:
    integral = column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.astype(np.int64) if integral else column


def name_columns(body: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, pd.Series | None]:
    """Name the columns, drop nameless empty ones, and split off R's row names."""
    kept = [i for i, name in enumerate(names) if name or body.iloc[:, i].notna().any()]
    body = body.iloc[:, kept].set_axis([names[i] or f"V{i + 1}" for i in kept], axis="columns")
    if len(kept) > 1 and not names[kept[0]] and (first := body.iloc[:, 0]).is_unique and first.notna().all():
        return body.iloc[:, 1:], first.mask(first == QUOTED_NA, "NA") if first.dtype.kind == "O" else first
    return body, None


def refuse_second_header(body: pd.DataFrame, names: Sequence[str], options: Options) -> None:
    """Refuse a repeated header row, as in concatenated files or the pages of a printout."""
    named = [i for i, name in enumerate(names) if name]
    for i in named:
        body = body[body.iloc[:, i] == names[i]] if len(body) else body
    if len(named) > 1 and len(body):
        raise FormulaBenchError(
            f"Row {body.index[0]} repeats the header. Give {options.adding('skip', *body.index[:50].tolist())}."
        )
