"""A grid as an Excel sheet, in which numbers are numbers and text is never a formula."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from formulabench.errors import require
from formulabench.tables.grid import Grid, Numeric, lines_of, side_of, split_title

_NOTES_WIDTH = 60  # the minimum, in characters
_NUMBER = re.compile(r"([(\[]?)-?\d+(\.\d+)?(e[-+]\d+)?([*)\],]*)( *)")


def _number_format(cell: str) -> str:
    """The format in which Excel shows the number as the cell does, with its brackets and stars."""
    if not (found := _NUMBER.fullmatch(cell)):
        return "0.0E+00"  # the cell is a bound, such as <2e-16
    before, decimals, exponent, after, padding = found.groups("")
    digits = "0" + re.sub(r"\d", "0", decimals) + ("E+00" if exponent else "")
    before, after = (f'"{marks}"' if marks else "" for marks in (before, after))
    return ";".join(before + sign + digits + after + "_0" * len(padding) for sign in ("", "-"))


def _split_interval(cell: str) -> list[str]:
    """An interval takes two cells, one above the other."""
    if isinstance(cell, Numeric) and len(cell.values) > 1:
        return [Numeric(text, x) for text, x in zip(cell.split(" "), cell.values, strict=True)]
    return [cell]


class _Sheet:
    """Writes a worksheet, row by row."""

    def __init__(self, sheet: Any, grid: Grid) -> None:
        from openpyxl.styles import Alignment, Font, Side

        self.sheet, self.grid, self.row = sheet, grid, 0
        self.widths = [min(width + 3, 100) for width in grid.widths]
        self.rule, self.bold = Side("thin"), Font(name="Calibri", size=11, bold=True)
        self.sides = {side: Alignment(side.replace("decimal", "right")) for side in (*grid.align, "left", "center")}
        self.sides["wrapped"] = Alignment("left", "top", wrap_text=True)

    def put(self, column: int, text: str, side: str) -> Any:
        cell = self.sheet.cell(self.row, column + 1)
        if isinstance(text, Numeric) and text.values and math.isfinite(text.values[0]):
            cell.value, cell.number_format = text.values[0], _number_format(text)
        elif text:
            cell.value, cell.data_type, cell.quotePrefix = text.strip(), "s", True  # never a formula, even if edited
        cell.alignment = self.sides[side_of(text, side)]
        return cell

    def merge(self, column: int, count: int) -> None:
        self.sheet.merge_cells(None, self.row, column + 1, self.row, column + count)

    def paragraph(self, text: str) -> Any:
        self.row += 1
        cell, width = self.put(0, text, "wrapped"), sum(self.widths)
        self.merge(0, len(self.widths) + max(0, (_NOTES_WIDTH - width) // 9))  # an empty column is 9 wide
        self.sheet.row_dimensions[self.row].height = 15 * math.ceil(len(text) / max(width, _NOTES_WIDTH - 5))
        return cell

    def line(self, texts: list[str]) -> list[Any]:
        """Write one row of the grid, which may take two rows of the sheet. Returns the cells of the last."""
        for row in itertools.zip_longest(*map(_split_interval, texts), fillvalue=""):
            self.row += 1
            cells = [self.put(column, text, self.grid.align[column]) for column, text in enumerate(row)]
        return cells

    def table(self) -> None:
        from openpyxl.styles import Border

        grid, rule = self.grid, self.rule
        if grid.groups:
            self.row += 1
        for label, first, count in grid.spans:
            cell = self.put(first, label, "center")
            cell.font, cell.border = self.bold, Border(top=rule, bottom=rule if label else None)
            self.merge(first, count)
        for cell in self.line(grid.header):
            cell.font, cell.border = self.bold, Border(top=None if grid.groups else rule, bottom=rule)
        for count, texts in enumerate(grid.rows, 1):
            for cell in self.line(texts):
                if count in (grid.foot, len(grid.rows)):
                    cell.border = Border(bottom=rule)


def workbook(grid: Grid, heading: Sequence[str], notes: Sequence[str]) -> Any:
    openpyxl = require("openpyxl", "excel")
    book = openpyxl.Workbook()
    sheet, out = book.active, _Sheet(book.active, grid)
    title, lines = split_title(heading)
    if title:
        out.paragraph(title).font = out.bold
    for line in lines:
        out.paragraph(line)
    out.table()
    for note in lines_of([grid.legend, *notes]):
        out.paragraph(note)
    for at, width in enumerate(out.widths, 1):
        sheet.column_dimensions[openpyxl.utils.get_column_letter(at)].width = width
    sheet.title, sheet.sheet_view.showGridLines = "Table", False
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    return book
