"""A grid, with its heading and notes, as Markdown or HTML."""

import math
import re
from collections.abc import Sequence
from html import escape

from formulabench.tables.grid import WRAP_WIDTH, Grid, Numeric, lines_of, one_line, side_of, split_title
from formulabench.tables.render import columns

_MARKUP = re.compile(
    r"""[\\`\[\]<|&$^@{]
    | (?<!\ )[*~] | [*~](?!\ )       # between spaces, as in a formula, these are plain
    | (?<![^\W_])_ | _(?![^\W_])     # and so is this, inside a word
    | ^[-+>=:\#] | \#$ | :(?=//) | (?<=www)\.""",
    re.VERBOSE,
)
_RULE = "1px solid currentColor"
_PADDING = "padding:.15em .6em"


def markdown_text(cell: str) -> str:
    if isinstance(cell, Numeric):
        return cell.strip()
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(cell).strip()))


def markdown(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    """A pipe table. It has no spanning cells, so a group's label goes before the name of each of its columns."""
    title, lines = split_title(heading)
    labels = zip(grid.groups or [""] * len(grid.header), grid.header, strict=True)
    header = [markdown_text(f"{group}: {name}" if group and name else name) for group, name in labels]
    align = [side.replace("decimal", "center") for side in grid.align]  # Markdown renderers drop the padding
    body = columns([list(map(markdown_text, row)) for row in grid.rows], align, "pipe", header)
    above, below = (list(map(markdown_text, lines_of(texts))) for texts in (lines, [grid.legend, *notes]))
    parts = [title and f"**{markdown_text(title)}**", "  \n".join(above), body, "  \n".join(below)]
    return "\n\n".join(filter(None, parts))


def html(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = (), width: float = math.inf) -> str:
    """A fragment in ASCII with its styles inline, so it looks the same in a notebook, in a page and on its own."""

    def paragraph(lines: Sequence[str], style: str = "") -> str:
        return f'<p style="margin:.4em 0;{style}">{"<br>".join(map(escape, lines))}</p>' if any(lines) else ""

    title, lines = split_title(heading)
    parts = [
        '<div class="formulabench tex2jax_ignore mathjax_ignore">',  # or a notebook would read `d$x + d$y` as maths
        paragraph([title], "font-weight:bold"),
        paragraph(lines),
        *(_html_panel(panel) for panel in grid.panels(width, 2, WRAP_WIDTH) if grid.rows or any(grid.header)),
        paragraph(lines_of([grid.legend, *notes]), "font-size:.9em;max-width:60em"),
        "</div>",
    ]
    return "\n".join(filter(None, parts)).encode("ascii", "xmlcharrefreplace").decode()


def _cell(tag: str, content: str, side: str) -> str:
    """`tag` is "td", or for a header its scope: "col" or "row"."""
    shown, side = escape(content), side_of(content, side)
    if side == "decimal" and isinstance(content, Numeric):
        body, tail, tail_width = content.split_suffix()
        shown = f'{escape(body)}<span style="display:inline-block;width:{tail_width:g}ch;text-align:left">{tail}</span>'
    if side in ("decimal", "center") and isinstance(content, Numeric):  # elsewhere, a number may be pasted into code
        shown = re.sub(r"(?<![a-z])-", "−", shown)
    style = f"{_PADDING};text-align:" + side.replace("decimal", "center" if tag == "col" else "right")
    if tag == "row":
        style += ";font-weight:normal"
    if len(content) <= WRAP_WIDTH:
        style += ";white-space:nowrap"
    return f'<td style="{style}">{shown}</td>' if tag == "td" else f'<th scope="{tag}" style="{style}">{shown}</th>'


def _span(label: str, count: int) -> str:
    shown = label and f'<div style="border-bottom:{_RULE}">{escape(label)}</div>'
    return f'<th colspan="{count}" style="{_PADDING};text-align:center">{shown}</th>'


def _html_panel(grid: Grid) -> str:
    def row(tags: list[str], cells: list[str], ruled: bool = False) -> str:
        rule = f";border-top:{_RULE}" if ruled else ""
        return f'<tr style="background:none{rule}">{"".join(map(_cell, tags, cells, grid.align))}</tr>'

    spans = "".join(_span(label, count) for label, _, count in grid.spans)
    tags = ["row"] * grid.stubs + ["td"] * len(grid.header)
    lines = [
        '<div style="overflow-x:auto" tabindex="0">',
        '<table style="border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;margin:.4em 0;'
        'font-variant-numeric:tabular-nums;table-layout:auto">',
        f"<thead>{spans and f'<tr>{spans}</tr>'}",
        row(["col"] * len(grid.header), grid.header),
        "</thead><tbody>",
        *(row(tags, cells, at in (0, grid.foot)) for at, cells in enumerate(grid.rows)),
        "</tbody></table></div>",
    ]
    return "\n".join(lines)
