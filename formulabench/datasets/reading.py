"""Reading a file as a DataFrame. If it is ambiguous, the error names the cell and the option that resolves it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from formulabench.datasets import layout, parquet, rfiles
from formulabench.datasets.cells import read_column
from formulabench.datasets.delimited import DECOMPRESSORS, read_delimited
from formulabench.datasets.options import Options
from formulabench.datasets.sheets import read_labelled, read_sheet
from formulabench.datasets.totals import total_rows
from formulabench.errors import FormulaBenchError, listing, unknown, warn
from formulabench.files import PathLike, as_path
from formulabench.options import checks_options

_FORMATS = {
    "text": (".csv", ".tsv", ".txt", ".tab", ".dat"),
    "Excel": (".xlsx", ".xlsm"),
    "Parquet": (".parquet", ".pq"),
    "Stata": (".dta",),
    "SPSS": (".sav", ".zsav"),
    "R": (".rda", ".rdata", ".rds"),
}
_MAX_ERRORS = 5  # columns that one error message reports


@checks_options
def read_data(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    header: int | None = None,
    skip: Collection[int] = (),
    totals: str | None = None,
    na: str | Collection[str] | None = None,
    dates: str | None = None,
    case: str | None = None,
    text: str | Collection[str] = (),
    numbers: str | Collection[str] = (),
    table: str | None = None,
    since: int | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (compressed too), Excel, Parquet, Stata, SPSS, or R's `.rda` or `.rds`, by the extension.

    A text file or a sheet may be untidy, with titles, totals or formatted numbers. Where it could be read in two ways,
    the error names the cell and the option that resolves it. Rows are counted from 1, as a spreadsheet shows them.

    - `sep`, `encoding`: of a text file. `decimal`: "." or ",".
    - `header`: the row of the column names, or False. `skip`: rows to leave out.
    - `totals`: "drop" or "keep" the rows that seem to be totals, means or other summaries.
    - `na`: what means missing, besides an empty cell. By default NA does, unless it could be a label.
    - `dates`: "dmy", "mdy" or "ymd". `since`: the earliest year that a two-digit year can mean.
    - `case`: "merge" or "keep" labels that differ only in case.
    - `text`: columns to keep as text. `numbers`: columns to read as numbers, dropping their unit.
    - `table`: the sheet, or the data frame of an `.rda` file.

    >>> from pathlib import Path
    >>> _ = Path("trial.csv").write_text("Trial 7\\n\\ndose;weight\\nNone;1,5\\nHigh;NA\\n")
    >>> fb.read_data("trial.csv")
       dose  weight
    0  None     1.5
    1  High     NaN
    """
    gaps, text, numbers = map(_texts, ("NA" if na is None else na, text, numbers))
    options = Options(
        sep, decimal, encoding, header, skip, totals, gaps, dates, case, text, numbers, table, since, na is not None
    )
    file = as_path(path)
    compression = file.suffix.lower() if file.suffix.lower() in DECOMPRESSORS else ""
    extension = (file.with_suffix("") if compression else file).suffix.lower() or (compression and ".csv")
    kind = next((kind for kind, known in _FORMATS.items() if extension in known), None)
    try:
        if file.is_dir():
            raise FormulaBenchError("It is a folder. For one of Parquet files, give its path to Workbench() or lm().")
        if not file.exists():
            raise FormulaBenchError("There is no such file.")
        if not kind or (compression and kind != "text"):
            known = " ".join(extension for group in _FORMATS.values() for extension in group)
            raise FormulaBenchError(f"Its extension {extension + compression!r} is unknown. Save it as one of: {known}")
        return _read(file, kind, extension, compression, options)
    except FormulaBenchError as error:
        raise FormulaBenchError(f"Cannot read {path}. {error.message}") from None
    except OSError as error:
        raise FormulaBenchError(f"Cannot read {path}. {error.strerror or error}.") from error
    except Exception as error:  # each library has errors of its own for a damaged file
        raise FormulaBenchError(f"Cannot read {path} as {kind} data. It may be damaged: {error}") from error


def _texts(given: Any) -> list[str]:
    return list(map(str, given)) if pd.api.types.is_list_like(given) else [] if given is None else [str(given)]


def _read(file: Path, kind: str, extension: str, compression: str, options: Options) -> pd.DataFrame:
    match kind:
        case "text":
            content = DECOMPRESSORS[compression](file.read_bytes()) if compression else file.read_bytes()
            return _parse_table(read_delimited(content, options, spaced=extension not in (".csv", ".tsv")), options)
        case "Excel":
            return _parse_table(read_sheet(file, options), options)
        case "Parquet":
            return parquet.read_file(file)
        case "R":
            return rfiles.read_table(file, options.table)
    return read_labelled(file)


def _parse_table(grid: layout.Grid, options: Options) -> pd.DataFrame:
    body, names = grid.body, grid.names
    for name in {*options.text, *options.numbers}.difference(names):
        raise unknown("column", name, names)
    layout.refuse_second_header(body, names, options)
    frame, errors = _convert_columns(body, grid, options)
    totals = [] if options.totals == "keep" else total_rows(body, frame.select_dtypes("number"))
    if totals and not options.totals:
        rows = f"Rows {listing(totals)} seem" if len(totals) > 1 else f"Row {totals[0]} seems"
        raise FormulaBenchError(f'{rows} to summarise other rows. Give totals="drop" or, for data, totals="keep".')
    if totals:
        frame, errors = _convert_columns(layout.without_rows(body, body.index.isin(totals)), grid, options)
    elif options.totals == "drop":
        warn("No row seems to be a total, so none was dropped. To leave one out, use skip=.")
    if errors:
        raise FormulaBenchError("\n".join(errors[:_MAX_ERRORS]))
    return frame


def _convert_columns(body: pd.DataFrame, grid: layout.Grid, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The converted columns, and an error message for each ambiguous column, which is left unconverted."""
    body, row_names = layout.name_columns(body, grid.names)
    columns, errors = [], []
    for _, column in body.items():
        try:
            columns.append(read_column(column, grid, options))
        except FormulaBenchError as error:
            columns.append(column)
            errors.append(error.message)
    frame = pd.concat(columns, axis="columns")
    # Row names that are just R's or pandas' row numbers become the default index, as for any other file.
    if row_names is None or any(np.array_equal(row_names, np.arange(len(frame)) + first) for first in (0, 1)):
        return frame.reset_index(drop=True), errors
    return frame.set_axis(pd.Index(row_names.infer_objects().array)), errors
