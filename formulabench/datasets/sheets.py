"""Excel workbooks, and the labelled files of Stata and SPSS."""

import warnings
from pathlib import Path
from xml.etree.ElementTree import iterparse

import pandas as pd

from formulabench.datasets.layout import SAMPLE_ROWS, Grid, cleaned, find_header
from formulabench.datasets.numerals import decimal_marks
from formulabench.datasets.options import Options, choose_table
from formulabench.errors import FormulaBenchError, listing, require, warn


def read_sheet(path: Path, options: Options) -> Grid:
    openpyxl = require("openpyxl", "excel")
    with warnings.catch_warnings(), pd.ExcelFile(path, engine="openpyxl") as book:
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which hold no data

        def cells(name: str, rows: int | None = None) -> pd.DataFrame:
            return pd.read_excel(book, name, header=None, nrows=rows, dtype=object, na_filter=False)

        def is_table(name: str) -> bool:
            """Notes are one column of sentences, none of which repeats."""
            columns = [filled for _, column in cells(name, 50).items() if len(filled := column[column != ""]) > 2]
            return len(columns) > 1 or any(not c.is_unique or {*map(type, c)} != {str} for c in columns)

        names = book.sheet_names
        tables = names if options.table or len(names) == 1 else [*filter(is_table, names)] or names
        grid = cells(name := choose_table("sheet", tables, options.table))
        merged, uncomputed = _merged_and_uncomputed(path, name)
    grid = grid.set_axis(grid.index + 1)
    empty = grid.map(lambda cell: isinstance(cell, str) and not cleaned(cell))
    ranges = [
        (left - 1, first, right - 1, last)
        for left, first, right, last in map(openpyxl.utils.range_boundaries, merged)
        if left <= grid.shape[1] and first <= len(grid)
    ]
    grid = grid.mask(empty)
    for left, first, _, last in ranges:
        grid.loc[first:last, left] = grid.loc[first, left]
    grid = grid[~empty.all(axis="columns") | (grid.shape[1] == 1)].drop(list(options.skip), errors="ignore")
    top = grid.dropna(how="all").head(SAMPLE_ROWS).dropna(how="all", axis="columns")
    header = find_header({number: _texts(row) for number, *row in top.itertuples()}, options)
    for cell in uncomputed:
        if (row := openpyxl.utils.coordinate_to_tuple(cell)[0]) >= header and row not in options.skip:
            raise FormulaBenchError(f"Cell {cell} has a formula without its value. Open the file in Excel and save it.")
    for left, first, right, last in ranges:
        if first > header and right - left + 1 < top.shape[1]:  # one across the table is a heading
            for column in grid.columns[left + 1 : right + 1]:
                grid.loc[first:last, column] = grid.loc[first:last, left]
    names = _texts(grid.loc[header].tolist()) if header else [f"V{i + 1}" for i in range(grid.shape[1])]
    body = grid.loc[header + 1 :]
    numeric_na = pd.to_numeric(pd.Series(options.na, dtype=object), errors="coerce")
    body = body.mask(body.isin(numeric_na.tolist()))
    texts = [[cleaned(x) for x in column if isinstance(x, str)] for _, column in body.items()]
    marks = decimal_marks(
        cells[:SAMPLE_ROWS] for name, cells in zip(names, texts, strict=True) if name not in options.text
    )
    return Grid(body, names, marks, set().union(*texts))


def _merged_and_uncomputed(path: Path, name: str) -> tuple[list[str], list[str]]:
    """The merged ranges of a sheet, and its formulas without values. openpyxl shows neither while it streams values."""
    from openpyxl.reader.excel import ExcelReader

    merged, formulas, reader = [], {}, ExcelReader(path, keep_links=False)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        target = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == name)
        recomputes = b'fullCalcOnLoad="1"' in archive.read(reader.parser.workbook_part_name)
        for _, element in iterparse(archive.open(target)):
            if element.tag.endswith("}mergeCell"):
                merged.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                for cell in element.iterfind("*/{*}f/.."):
                    formulas[cell.get("r", "A1")] = cell.findtext("{*}v") or cell.get("t") == "str"
                element.clear()
    # XlsxWriter stores 0 for every formula, and asks Excel to compute them on opening.
    zeros = recomputes and {*formulas.values()} == {"0"}
    return merged, [cell for cell, value in formulas.items() if zeros or not value]


def _texts(row: list[object]) -> list[str]:
    return ["" if pd.isna(cell) else cleaned(str(cell)) for cell in row]


def read_labelled(path: Path) -> pd.DataFrame:
    """A column whose values all have labels becomes a factor, with its levels in the order of their codes."""
    pyreadstat = require("pyreadstat", "spss")
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    frame, metadata = read(path, dates_as_pandas_datetime=True)
    frame, partial = frame.infer_objects().replace("", None).infer_objects(), []
    for name, labels in metadata.variable_value_labels.items():
        used = sorted(frame[name].dropna().unique())
        if all(code in labels for code in used) and len({labels[code] for code in used}) == len(used):
            frame[name] = pd.Categorical(frame[name], used).rename_categories(labels)
        elif any(code in labels for code in used):
            partial.append(name)
    if partial:
        warn(f"Only some values have labels of their own in {listing(partial)}, so the codes are read as they are.")
    return frame
