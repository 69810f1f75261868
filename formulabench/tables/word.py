"""A grid as a Word document. Sizes are in points."""

from collections.abc import Sequence
from typing import Any

from formulabench.errors import require
from formulabench.tables.grid import WRAP_WIDTH, Grid, Numeric, fraction_width, lines_of, split_title

_TEXT_WIDTH = 468  # between the margins


def document(grid: Grid, heading: Sequence[str], notes: Sequence[str]) -> Any:
    docx = require("docx", "word")
    out, points, panels = docx.Document(), docx.shared.Pt, grid.panels(115, 2, WRAP_WIDTH)
    widest = max(sum(panel.widths) + 2 * len(panel.widths) for panel in panels)
    size = max(8, min(11, int(_TEXT_WIDTH / (0.52 * widest))))  # a character takes about half its height
    normal, page = out.styles["Normal"], out.sections[0]
    page.left_margin = page.right_margin = points(72)
    normal.font.name, normal.font.size = "Times New Roman", points(size)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = points(1), 1
    title, lines = split_title(heading)
    for line in filter(None, [title, *lines]):
        paragraph = out.add_paragraph()
        paragraph.add_run(line).bold = line is title
        paragraph.paragraph_format.keep_with_next = True
    for panel in panels:
        _fill(out.add_table(0, len(panel.header)), panel, size)
        out.add_paragraph().paragraph_format.line_spacing = points(6)
    for note in lines_of([grid.legend, *notes]):
        out.add_paragraph().add_run(note).font.size = points(max(8, size - 2))
    out.core_properties.author = out.core_properties.comments = ""
    return out


def _widths(grid: Grid, size: int) -> list[float]:
    """A table may reach a little into the margins. Beyond that, its widest column wraps."""
    widths = [size * (0.6 if side == "left" else 0.5) * n + 12 for n, side in zip(grid.widths, grid.align, strict=True)]
    if 0 < (excess := sum(widths) - _TEXT_WIDTH - 36) < max(widths) - 72:
        widths[widths.index(max(widths))] -= excess
    return widths


def _fill(table: Any, grid: Grid, size: int) -> None:
    from docx.enum.table import WD_TABLE_ALIGNMENT
    from docx.shared import Pt

    widths = _widths(grid, size)
    table.autofit, table.alignment = False, WD_TABLE_ALIGNMENT.CENTER if sum(widths) > _TEXT_WIDTH else None
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    above = table.add_row().cells if grid.groups else []
    for label, first, count in grid.spans:
        _write(cell := above[first].merge(above[first + count - 1]), label, "center", size)
        _rule(cell, top=True, bottom=bool(label))
    for at, texts in enumerate([grid.header, *grid.rows]):
        for cell, text, side in zip(table.add_row().cells, texts, grid.align, strict=True):
            _write(cell, text, side, size)
            _rule(cell, top=not (at or above), bottom=at in (0, grid.foot, len(grid.rows)))
    for row in table.rows[: 2 if above else 1]:  # they repeat on each page
        row._tr.get_or_add_trPr().append(_element("tblHeader"))


def _write(cell: Any, text: str, side: str, size: int) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
    from docx.shared import Pt

    paragraph = cell.paragraphs[0]
    if side == "decimal" and isinstance(text, Numeric):  # Word lines a cell up on its decimal tab
        body, _, tail_width = text.split_suffix()
        after = Pt(0.5 * size * (tail_width + fraction_width(body) + 2) + 2)
        paragraph.paragraph_format.tab_stops.add_tab_stop(cell.width - after, WD_TAB_ALIGNMENT.DECIMAL)
    else:
        paragraph.alignment = WD_ALIGN_PARAGRAPH[side.replace("decimal", "center").upper()]
    paragraph.add_run(text.strip().replace("-", "−") if isinstance(text, Numeric) else text)


def _rule(cell: Any, **edges: bool) -> None:
    if rules := "".join(f'<w:{edge} w:val="single" w:sz="6"/>' for edge, ruled in edges.items() if ruled):
        cell._tc.get_or_add_tcPr().append(_element("tcBorders", rules))


def _element(tag: str, content: str = "") -> Any:
    """A raw XML element, for features that python-docx lacks."""
    from docx.oxml import ns, parse_xml

    return parse_xml(f"<w:{tag} {ns.nsdecls('w')}>{content}</w:{tag}>")
