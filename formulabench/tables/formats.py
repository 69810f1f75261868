"""The public functions that render and export tables."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pandas as pd

from formulabench.errors import FormulaBenchError, one_of
from formulabench.files import PathLike, as_path, write_file
from formulabench.options import checks_options
from formulabench.tables import excel, word
from formulabench.tables.table import Table


def as_table(table: Any) -> Table:
    """A DataFrame, a Series or the coefficients of a summary, as a Table."""
    if isinstance(table, pd.Series):
        return Table(table.to_frame("" if table.name is None else table.name))
    if isinstance(table, pd.DataFrame):
        return table if isinstance(table, Table) else Table(table)
    if isinstance(coefficients := getattr(table, "coefficients", None), Table):
        return coefficients
    raise FormulaBenchError(
        f"A table is needed here, not a {type(table).__name__}. To make one of models, use model_table() or compare()."
    )


@checks_options
def to_text(table: Any) -> str:
    """The table as it prints, but with every row and on lines of any length.

    >>> print(fb.to_text(fb.data("BOD").head(2)))
      Time demand
    0    1    8.3
    1    2   10.3
    """
    return as_table(table).to_text()


@checks_options
def to_markdown(table: Any) -> str:
    """The table, with its heading and notes, as GitHub's Markdown.

    >>> print(fb.to_markdown(fb.data("BOD").head(2)))
    |    |   Time |   demand |
    |:---|-------:|---------:|
    | 0  |      1 |      8.3 |
    | 1  |      2 |     10.3 |
    """
    return cast(str, as_table(table).to_markdown())


@checks_options
def to_html(table: Any) -> str:
    """The table, with its heading and notes, as a fragment of HTML that needs no style sheet.

    >>> "<table" in fb.to_html(fb.data("BOD"))
    True
    """
    return cast(str, as_table(table).to_html())


@checks_options
def to_latex(table: Any) -> str:
    r"""The table, with its caption and notes, for `\input`. The first line names the packages that it needs.

    >>> print(fb.to_latex(fb.data("BOD")))
    % In the preamble: \usepackage{booktabs, graphicx}
    \begin{table}[htbp]
    ...
    """
    return cast(str, as_table(table).to_latex())


def _escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula when it opens the CSV file."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-+=@]", value) else value


def _csv(table: Table) -> str:
    """The values in full, under one row of names, for other programs to read."""
    names = [": ".join(filter(None, map(str, name))) if isinstance(name, tuple) else name for name in table.columns]
    frame = pd.DataFrame(table).set_axis(range(len(names)), axis=1)
    cells = frame.rename_axis([None] * table.index.nlevels).reset_index()
    for position in cells.select_dtypes(exclude="number"):
        cells[position] = cells[position].astype(object).map(_escape_formula)
    header = [_escape_formula("" if name is None else name) for name in [*table.index.names, *names]]
    return cells.to_csv(header=header, index=False, lineterminator="\r\n")  # so a cell with CR or LF is quoted


TEXT_FORMATS: dict[str, Callable[[Table], str]] = {
    "text": to_text,
    "markdown": to_markdown,
    "html": to_html,
    "latex": to_latex,
    "csv": _csv,
}
_EXTENSIONS = {".txt": "text", ".md": "markdown", ".html": "html", ".htm": "html", ".tex": "latex", ".csv": "csv"}
# Each writer with its row and column limits: for Excel, what a sheet holds; for Word, hundreds of pages.
_DOCUMENTS = {".xlsx": (excel.workbook, 1_000_000, 16_000), ".docx": (word.document, 20_000, 1_000)}


def render_as(table: Any, name: str) -> str:
    return TEXT_FORMATS[one_of("format", name, TEXT_FORMATS)](as_table(table))


@checks_options
def export(table: Any, path: PathLike) -> Path:
    """Write a table in the format of the path's extension: .txt, .md, .html, .tex, .csv, .xlsx or .docx.

    >>> fb.export(fb.anova(fb.lm("mpg ~ wt", fb.data("mtcars"))), "anova.tex").name
    'anova.tex'
    """
    table, extension = as_table(table), as_path(path).suffix.lower()
    if extension in _DOCUMENTS:
        build, rows, columns = _DOCUMENTS[extension]
        if len(table) > rows or table.shape[1] > columns:
            raise FormulaBenchError(f"A {extension} table may have {rows:,} rows and {columns:,} columns. Use .csv.")
        build(table.grid(), table.heading, table.notes).save(content := io.BytesIO())
        return write_file(path, content.getvalue())
    if extension not in _EXTENSIONS:
        known = ", ".join([*_EXTENSIONS, *_DOCUMENTS])
        raise FormulaBenchError(f"Unknown extension {extension!r} in {path}. End the name with one of: {known}.")
    return write_file(path, render_as(table, _EXTENSIONS[extension]))
