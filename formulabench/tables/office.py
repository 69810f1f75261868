"""A grid as an Excel sheet or a Word document."""

import io
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from formulabench.errors import require
from formulabench.tables.grid import WRAPPED, Grid, Numeric, lines_of, titled

_LINE = 468  # points between the margins of the Word page


def _saved(document: Any) -> bytes:
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _number_format(cell: str) -> str:
    """The format in which Excel shows the number as the cell does, with its brackets and stars."""
    found = re.fullmatch(r"([(\[]?)-?\d+(\.\d+)?(e[-+]\d+)?([*)\],]*)( *)", cell)
    if not found:
        return "0.0E+00"  # it shows as a bound
    before, decimals, exponent, after, padding = found.groups("")
    digits = "0" + re.sub(r"\d", "0", decimals) + "E+00" * bool(exponent)
    before, after = (f'"{marks}"' if marks else "" for marks in (before, after))
    return ";".join(before + sign + digits + after + "_0" * len(padding) for sign in ("", "-"))


def _one_number_each(row: list[str]) -> list[list[str]]:
    """The row or, if it holds intervals, a row for each of their ends."""

    def ends(cell: str) -> list[str]:
        if isinstance(cell, Numeric) and len(cell.values) > 1:
            return [Numeric(text, x) for text, x in zip(cell.split(" "), cell.values, strict=True)]
        return [cell]

    return [list(cells) for cells in itertools.zip_longest(*map(ends, row), fillvalue="")]


def excel(grid: Grid, heading: Sequence[str], notes: Sequence[str]) -> bytes:
    openpyxl = require("openpyxl", "excel")
    styles, book = openpyxl.styles, openpyxl.Workbook()
    sheet, rule, bold = book.active, styles.Side("thin"), styles.Font(name="Calibri", size=11, bold=True)
    (title, lines), notes, place = titled(heading), lines_of([grid.legend, *notes]), itertools.count(1)
    sides = {side: styles.Alignment(side.replace("point", "right")) for side in (*grid.align, "left", "center")}

    def put(row: int, column: int, text: str, side: str) -> Any:
        cell = sheet.cell(row, column + 1)
        if isinstance(text, Numeric) and text.values and math.isfinite(text.values[0]):
            cell.value, cell.number_format = text.values[0], _number_format(text)
        elif text:
            cell.value, cell.data_type, cell.quotePrefix = text.strip(), "s", True  # never a formula, even if edited
        cell.alignment = sides[side]
        return cell

    def paragraph(text: str) -> Any:
        cell, across = put(next(place), 0, text, "left"), max(len(widths), len(widths) + (60 - sum(widths)) // 9)
        sheet.merge_cells(start_row=cell.row, end_row=cell.row, start_column=1, end_column=across)
        cell.alignment = styles.Alignment("left", "top", wrap_text=True)
        sheet.row_dimensions[cell.row].height = 15 * math.ceil(len(text) / max(sum(widths), 55))
        return cell

    widths = [min(width + 3, 100) for width in grid.widths]
    if title:
        paragraph(title).font = bold
    for line in lines:
        paragraph(line)
    top = next(place) if grid.groups else 0
    for label, at, count in grid.spans:
        cell = put(top, at, label, "center")
        cell.font, cell.border = bold, styles.Border(top=rule, bottom=rule if label else None)
        sheet.merge_cells(start_row=top, end_row=top, start_column=at + 1, end_column=at + count)
    for at, cells in enumerate([grid.header, *grid.rows]):
        for part in _one_number_each(cells):
            row = next(place)
            written = [put(row, column, text, grid.align[column]) for column, text in enumerate(part)]
        for cell in written if at in (0, grid.foot, len(grid.rows)) else ():
            cell.border = styles.Border(top=None if at or top else rule, bottom=rule)
        for cell in () if at else written:
            cell.font = bold
    for note in notes:
        paragraph(note)
    for at, width in enumerate(widths, 1):
        sheet.column_dimensions[openpyxl.utils.get_column_letter(at)].width = width
    sheet.title, sheet.sheet_view.showGridLines = "Table", False
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    return _saved(book)


def word(grid: Grid, heading: Sequence[str], notes: Sequence[str]) -> bytes:
    docx = require("docx", "word")
    document, points = docx.Document(), docx.shared.Pt
    panels, normal, page = grid.panels(115, 2, WRAPPED), document.styles["Normal"], document.sections[0]
    page.left_margin = page.right_margin = points(72)
    widest = max(sum(panel.widths) + 2 * len(panel.widths) for panel in panels)
    size = max(8, min(11, int(_LINE / (0.52 * widest))))  # a character takes about half its height
    normal.font.name, normal.font.size = "Times New Roman", points(size)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = points(1), 1
    title, lines = titled(heading)
    for line in filter(None, [title, *lines]):
        paragraph = document.add_paragraph()
        paragraph.add_run(line).bold, paragraph.paragraph_format.keep_with_next = line is title, True
    for panel in panels:
        _word_table(docx, document, panel, size)
        document.add_paragraph().paragraph_format.line_spacing = points(6)
    for note in lines_of([grid.legend, *notes]):
        document.add_paragraph().add_run(note).font.size = points(max(8, size - 2))
    document.core_properties.author = document.core_properties.comments = ""
    return _saved(document)


def _word_table(docx: Any, document: Any, grid: Grid, size: int) -> None:
    def element(markup: str) -> Any:
        return docx.oxml.parse_xml(markup.replace(" ", f" {docx.oxml.ns.nsdecls('w')} ", 1))

    def write(cell: Any, text: str, side: str, edges: dict[str, bool]) -> None:
        paragraph = cell.paragraphs[0]
        paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH[side.replace("point", "right").upper()]
        if side == "point" and isinstance(text, Numeric):  # Word lines a cell up on its decimal tab
            body, _, room = text.hanging()
            after = room + len(body.lstrip("(<-0123456789")) + 2
            stop = cell.width - docx.shared.Pt(0.5 * size * after + 2)
            paragraph.alignment = None
            paragraph.paragraph_format.tab_stops.add_tab_stop(stop, docx.enum.text.WD_TAB_ALIGNMENT.DECIMAL)
        elif side == "point":
            paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH.CENTER
        paragraph.add_run(text.strip().replace("-", "−") if isinstance(text, Numeric) else text)
        if rules := "".join(f'<w:{edge} w:val="single" w:sz="6"/>' for edge, ruled in edges.items() if ruled):
            cell._tc.get_or_add_tcPr().append(element(f"<w:tcBorders >{rules}</w:tcBorders>"))

    table = document.add_table(0, len(grid.header))
    table.autofit = False
    widths = [size * (0.6 if side == "left" else 0.5) * n + 12 for n, side in zip(grid.widths, grid.align, strict=True)]
    spare = _LINE + 36 - sum(widths)  # it may reach a little into the margins
    widths[widths.index(max(widths))] += min(spare, 0) if max(widths) + spare > 72 else 0  # the widest one wraps
    table.alignment = docx.enum.table.WD_TABLE_ALIGNMENT.CENTER if sum(widths) > _LINE else None
    for column, width in zip(table.columns, widths, strict=True):
        column.width = docx.shared.Pt(width)
    above = table.add_row().cells if grid.groups else []
    for label, at, count in grid.spans:
        write(above[at].merge(above[at + count - 1]), label, "center", {"top": True, "bottom": bool(label)})
    for at, texts in enumerate([grid.header, *grid.rows]):
        edges = {"top": not (at or above), "bottom": at in (0, grid.foot, len(grid.rows))}
        for cell, text, side in zip(table.add_row().cells, texts, grid.align, strict=True):
            write(cell, text, side, edges)
    for row in table.rows[: 1 + bool(above)]:  # they repeat on each page
        row._tr.get_or_add_trPr().append(element("<w:tblHeader />"))
