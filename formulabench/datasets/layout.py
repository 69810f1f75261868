"""Locating the table in a sheet or a text file: its header, its row names, and its empty rows and columns.

Rows are counted from 1, as a spreadsheet shows them.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.datasets.options import Options
from formulabench.errors import FormulaBenchError

SAMPLE_ROWS = 1000  # rows from which the layout is judged
_is_number = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?").fullmatch
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff\xad")


def cleaned(cell: str) -> str:
    """Remove invisible differences: surrounding, no-break and zero-width spaces, and decomposed accents."""
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def find_header(rows: Mapping[int, Sequence[str]], options: Options) -> int:
    """The row of the column names, or 0 for none. `rows` are the first non-empty rows."""
    if not rows:
        raise FormulaBenchError("It is empty.")
    if options.header is not None:
        if options.header and options.header not in rows:
            raise FormulaBenchError(f"Row {options.header} has no column names. Give another as header=.")
        return int(options.header)
    filled = {number: {i for i, cell in enumerate(row) if cell} for number, row in rows.items()}
    numeric = {number: {i for i, cell in enumerate(row) if _is_number(cell)} for number, row in rows.items()}
    widest = max(map(len, filled.values()))
    # A title leaves most of its row empty. Notes on a narrow table may not, but a full row of words below them wins.
    header = next(n for n in rows if len(filled[n]) > widest / 2 or (widest == 2 and filled[n] == {1}))
    full = next(number for number in rows if len(filled[number]) == widest)
    has_missing = any(cell in options.na or cell.upper() == "N/A" for cell in rows[full] if cell)
    if rows[header][0] and not numeric[full] and not has_missing and len(numeric.get(full + 1, ())) > 1:
        header = full
    below = [numeric[number] for number in rows if number > header]
    if below and numeric[header] and numeric[header] >= set.intersection(*below):
        raise FormulaBenchError(
            f"Row {header} has numbers where column names should be. If they are the names, give header={header}; "
            "if there are none, header=False."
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
        return body.iloc[:, 1:], first
    return body, None


def refuse_second_header(body: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a repeated header row, as in concatenated files or the pages of a printout."""
    named = [i for i, name in enumerate(names) if name]
    for i in named:
        body = body[body.iloc[:, i] == names[i]]
    if len(named) > 1 and len(body):
        raise FormulaBenchError(f"Row {body.index[0]} repeats the header. Give skip={body.index.tolist()[:50]}.")
