"""Excel workbooks, and the labelled files of Stata and SPSS."""

import warnings
from pathlib import Path

import pandas as pd

from formulabench.datasets.layout import SAMPLE_ROWS, cleaned, find_header
from formulabench.datasets.numerals import decimal_marks_in
from formulabench.datasets.options import Options, choose_table
from formulabench.errors import listing, require, warn


def read_sheet(path: Path, options: Options) -> tuple[pd.DataFrame, list[str], set[str]]:
    """The body, the names of its columns, and the decimal marks that its text may have."""
    require("openpyxl", "excel")
    with warnings.catch_warnings(), pd.ExcelFile(path, engine="openpyxl") as book:
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which hold no data

        def cells(name: str, rows: int | None = None) -> pd.DataFrame:
            na_values = ["", *options.na]
            return pd.read_excel(
                book, name, header=None, nrows=rows, dtype=object, keep_default_na=False, na_values=na_values
            )

        def is_table(name: str) -> bool:
            top = cells(name, 50)
            has_values = top.map(lambda cell: pd.notna(cell) and not isinstance(cell, str)).any(axis=None)
            return bool(has_values and (top.count() > 2).sum() > 1)

        names = book.sheet_names
        tables = names if options.table or len(names) == 1 else [*filter(is_table, names)] or names
        grid = cells(choose_table("sheet", tables, options.table))
    grid = grid.set_axis(grid.index + 1).drop(list(options.skip), errors="ignore")
    top = grid.dropna(how="all").head(SAMPLE_ROWS).dropna(how="all", axis="columns")
    header = find_header({number: _texts(row) for number, *row in top.itertuples()}, options)
    names = _texts(grid.loc[header].tolist()) if header else [f"V{i + 1}" for i in range(grid.shape[1])]
    texts = ([cleaned(x) for x in column.loc[header + 1 :] if isinstance(x, str)] for _, column in top.items())
    return grid.loc[header + 1 :], names, set().union(*map(decimal_marks_in, texts))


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
