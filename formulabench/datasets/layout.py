"""Where the table is in a sheet or a text file: its header, its row names, and the rows that are not data.

Rows are counted from 1, as a spreadsheet shows them.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from formulabench.datasets.options import Options, doubt
from formulabench.errors import FormulaBenchError

SAMPLE = 1000  # rows from which the layout is judged
_TOTALS = 'Give totals="drop" to leave the row out, or totals="keep" if it is data.'
_is_number = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?").fullmatch
_is_summary = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE).fullmatch


def cleaned(cell: str) -> str:
    """Without the differences that cannot be seen: stray and no-break spaces, and accents stored apart."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u202f", " ").strip()


def find_header(rows: Mapping[int, Sequence[str]], options: Options) -> int:
    """The row of the column names, or 0 for none. `rows` are the first that have anything in them."""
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
    has_gaps = any(cell in options.na or cell.upper() == "N/A" for cell in rows[full] if cell)
    if rows[header][0] and not numeric[full] and not has_gaps and len(numeric.get(full + 1, ())) > 1:
        header = full
    below = [numeric[number] for number in rows if number > header]
    if below and numeric[header] and numeric[header] >= set.intersection(*below):
        raise FormulaBenchError(
            f"Row {header} has numbers where column names should be. If they are the names, give header={header}; "
            "if there are none, header=False."
        )
    return header


def label(body: pd.DataFrame, names: Sequence[str], options: Options) -> tuple[pd.DataFrame, pd.Series | None]:
    """Name the columns, drop empty rows and nameless empty columns, and set apart R's row names."""
    present = body.notna()
    kept = [i for i, name in enumerate(names) if name or present.iloc[:, i].any()]
    body = body.iloc[:, kept].set_axis([names[i] or f"V{i + 1}" for i in kept], axis="columns")
    if not (rows := present.any(axis="columns")).all():
        body = body[rows].apply(_whole_again) if rows.any() else body[rows]
    if not options.totals:
        _refuse_summary_label(body)
    elif options.totals == "drop":
        body = body.iloc[:-1]
    if len(kept) > 1 and not names[kept[0]] and (first := body.iloc[:, 0]).is_unique and first.notna().all():
        return body.iloc[:, 1:], first
    return body, None


def _whole_again(column: pd.Series) -> pd.Series:
    """An empty row made floats of the integers."""
    whole = column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.astype(np.int64) if whole else column


def _refuse_summary_label(body: pd.DataFrame) -> None:
    for _, column in body.items() if len(body) > 2 else ():
        if isinstance(last := column.iloc[-1], str) and _is_summary(last.strip()) and (column == last).sum() == 1:
            raise doubt(column, [last], f"seems to sum up the table. {_TOTALS}")


def refuse_totals(body: pd.DataFrame) -> None:
    """A last row of sums that no word marks."""
    numbers = body.select_dtypes("number")
    last, above = numbers.iloc[-1:].sum(min_count=1), numbers.iloc[:-1]
    summed = np.isclose(last, above.sum(), rtol=1e-9, atol=0)
    # Few or small counts add up by chance.
    telling = [match and column.nunique() > 4 for match, (_, column) in zip(summed, above.items(), strict=True)]
    if sum(telling) > 1 or (any(telling) and body.iloc[-1].isna().any()):
        raise FormulaBenchError(f"Row {body.index[-1]} is the sum of the rows above it. {_TOTALS}")
