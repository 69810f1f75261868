"""A frame that is saved as people save it reads back to the same fits, at once or by the advice of the errors."""

import ast
import csv
import re

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.datasets.frames import assert_same_fits, random_frame

pytestmark = pytest.mark.filterwarnings("error")
TITLES = [[], [], ["Trial 7"], ["Field trial of two crops, sown in spring", ""]]
DIALECTS = [
    (",", ".", "csv"),
    (";", ",", "csv"),
    (";", ".", "csv"),
    ("\t", ".", "tsv"),
    ("\t", ",", "txt"),
    (" ", ".", "dat"),
]
DATES = {"%Y-%m-%d": None, "%d/%m/%Y": "dmy", "%m/%d/%Y": "mdy", "%d.%m.%y": "dmy", "%d-%b-%y": None}


def read_as_advised(path, true):
    """Follow the errors, taking from each only an option whose value the author of the file knows to be `true`."""
    options = {}
    while True:
        try:
            return fb.read_data(path, **options)
        except fb.FormulaBenchError as error:
            offered = re.findall(r"""(\w+)=(\[.*?\]|".*?"|'.*?'|\d+)""", error.message)
            offered = [(name, ast.literal_eval(value)) for name, value in offered]
            new = [(name, value) for name, value in offered if true.get(name) == value != options.get(name)]
            # Of a year or a sheet, the advice can only give an example.
            new += [(name, true[name]) for name in {"since", "table"} & dict(offered).keys() - options.keys()]
            assert new, f"With {options}, no advice is true of the file: {error}"
            options.update(new[:1])


def chooser(seed):
    rng = np.random.default_rng([seed, 1])
    return lambda choices: choices[rng.integers(len(choices))]


def facts(frame, title, gap):
    year = frame["day"].min().year
    return {"text": ["code"], "header": len(title) + 1, "since": year, "na": [gap] if gap else []}


def gap_for(frame, one_of):
    return "" if (frame["word"] == "NA").any() else one_of(["", "NA"])


@pytest.mark.parametrize("seed", range(60))
def test_text(tmp_path, seed):
    frame, one_of = random_frame(seed), chooser(seed)
    sep, decimal, suffix = one_of(DIALECTS)
    title, date_format, gap = one_of(TITLES), one_of([*DATES]), gap_for(frame, one_of)
    written = frame.assign(day=frame["day"].dt.strftime(date_format))
    if one_of([False, True]):
        marks = str.maketrans(",.", ".," if decimal == "," else ",.")
        for name in "x", "count":
            written[name] = frame[name].map(lambda number: f"{number:,}".translate(marks), na_action="ignore")
    # Between spaces, an empty cell needs its quotes.
    quoting = one_of([csv.QUOTE_MINIMAL] * (sep != " " or gap != "") + [csv.QUOTE_ALL])
    table = written.to_csv(sep=sep, decimal=decimal, na_rep=gap, quoting=quoting, index=one_of([False, sep != " "]))
    path = tmp_path / f"data.{suffix}"
    path.write_text("\n".join([*title, table]), one_of(["utf-8", "utf-8-sig"]), newline=one_of(["\n", "\r\n"]))
    true = facts(frame, title, gap) | {"decimal": decimal, "dates": DATES[date_format]}
    assert_same_fits(read_as_advised(path, true), frame, levels=False)


@pytest.mark.parametrize("seed", range(20))
def test_excel(tmp_path, seed):
    frame, one_of = random_frame(seed).sort_values("group", ignore_index=True), chooser(seed)
    title, gap, margin = one_of(TITLES), gap_for(frame, one_of), one_of([0, 2])
    with pd.ExcelWriter(tmp_path / "data.xlsx", engine="openpyxl") as book:
        extra = one_of([{}, {"Notes": ["Typed in May.", "Not checked."]}, {"code": [1, 2, 3], "meaning": [*"abc"]}])
        pd.DataFrame(extra).to_excel(book, sheet_name="about", index=False)
        frame.to_excel(book, sheet_name="data", index=False, na_rep=gap, startrow=len(title), startcol=margin)
        sheet = book.sheets["data"]
        for row, line in enumerate(title, 1):
            sheet.cell(row, 1, line)
        if one_of([False, True]):
            column, top = margin + frame.columns.get_loc("group") + 1, len(title) + 2
            for rows in frame.groupby("group", observed=True).indices.values():
                sheet.merge_cells(None, top + rows[0], column, top + rows[-1], column)
    true = facts(frame, title, gap) | {"table": "data", "decimal": "."}
    assert_same_fits(read_as_advised(tmp_path / "data.xlsx", true), frame, levels=False)
