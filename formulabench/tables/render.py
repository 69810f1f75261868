"""A grid of cells, with its heading and notes, as plain text, Markdown or HTML."""

import math
import re
import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any

from formulabench.tables.grid import WRAPPED, Grid, Numeric, lines_of, one_line, titled

WIDTH = 100
_MARKUP = re.compile(
    r"""[\\`\[\]<|&$^@{]
    | (?<!\ )[*~] | [*~](?!\ )       # between spaces, as in a formula, these are plain
    | (?<![^\W_])_ | _(?![^\W_])     # and so is this, inside a word
    | ^[-+>=:\#] | \#$ | :(?=//) | (?<=www)\.""",
    re.VERBOSE,
)
_RULE = "1px solid currentColor"


def wrap(notes: Sequence[str]) -> list[str]:
    return [textwrap.fill(note, WIDTH, break_long_words=False, break_on_hyphens=False) for note in notes]


def columns(rows: Sequence[Sequence[str]], align: Sequence[str], form: Any, header: Sequence[str] = ()) -> str:
    """Cells padded into columns, in one of tabulate's formats."""
    from tabulate import tabulate

    sides = ["right" if side == "point" else side for side in align]
    return tabulate(
        rows, header, form, colalign=sides if rows else None, disable_numparse=True, preserve_whitespace=True
    )


def text(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = (), width: float = math.inf) -> str:
    lines = [line for panel in grid.panels(width) for line in _text_panel(panel)]
    return "\n".join([*heading, *lines, *(["---", grid.legend] if grid.legend else []), *wrap(notes)])


def _text_panel(grid: Grid) -> list[str]:
    from tabulate import simple_separated_format

    widths, gap = grid.widths, " " if grid.foot is None else "  "
    for label, first, count in grid.spans:
        widths[first] += max(0, len(label) - len(gap.join(" " * width for width in widths[first : first + count])))
    header = [
        {"left": name.ljust, "right": name.rjust}.get(side, name.center)(width)
        for name, side, width in zip(grid.header, grid.align, widths, strict=True)
    ]
    # The header goes in as a row, because tabulate pads a header by two spaces and R by none.
    lines = columns([header, *grid.rows], grid.align, simple_separated_format(gap)).split("\n")
    if grid.foot is not None:
        rule = "-" * len(gap.join(header))
        lines = [lines[0], rule, *lines[1 : grid.foot + 1], rule, *lines[grid.foot + 1 :], rule]
    above = gap.join(label.center(len(gap.join(header[at : at + count]))) for label, at, count in grid.spans)
    return [above.rstrip(), *lines] if grid.groups else lines


def markdown_text(cell: str) -> str:
    if isinstance(cell, Numeric):
        return cell.strip()
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(cell).strip()))


def markdown(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    """A pipe table. It has no spanning cells, so a group's label goes before the name of each of its columns."""
    title, lines = titled(heading)
    labels = zip(grid.groups or [""] * len(grid.header), grid.header, strict=True)
    header = [markdown_text(f"{group}: {name}" if group and name else name) for group, name in labels]
    align = [side.replace("point", "center") for side in grid.align]  # a reader of Markdown drops the padding
    body = columns([list(map(markdown_text, row)) for row in grid.rows], align, "pipe", header)
    above, below = (list(map(markdown_text, lines_of(texts))) for texts in (lines, [grid.legend, *notes]))
    parts = [title and f"**{markdown_text(title)}**", "  \n".join(above), body, "  \n".join(below)]
    return "\n\n".join(filter(None, parts))


def html(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = (), width: float = math.inf) -> str:
    """A fragment in ASCII with its styles inline, so it looks the same in a notebook, in a page and on its own."""

    def paragraph(lines: Sequence[str], style: str = "") -> str:
        return f'<p style="margin:.4em 0;{style}">{"<br>".join(map(escape, lines))}</p>' if any(lines) else ""

    title, lines = titled(heading)
    parts = [
        '<div class="formulabench tex2jax_ignore mathjax_ignore">',  # or a notebook would read `d$x + d$y` as maths
        paragraph([title], "font-weight:bold"),
        paragraph(lines),
        *(_html_panel(panel) for panel in grid.panels(width, 2, WRAPPED) if grid.rows or any(grid.header)),
        paragraph(lines_of([grid.legend, *notes]), "font-size:.9em;max-width:60em"),
        "</div>",
    ]
    return "\n".join(filter(None, parts)).encode("ascii", "xmlcharrefreplace").decode()


def _html_panel(grid: Grid) -> str:
    def cell(tag: str, content: str, side: str) -> str:
        shown = escape(content)
        if side == "point" and isinstance(content, Numeric):
            body, tail, room = content.hanging()
            shown = f'{escape(body)}<span style="display:inline-block;width:{room:g}ch;text-align:left">{tail}</span>'
        if side in ("point", "center") and isinstance(content, Numeric):  # elsewhere, a number may be pasted into code
            shown = re.sub(r"(?<![a-z])-", "−", shown)
        style = "padding:.15em .6em;text-align:" + side.replace("point", "center" if "col" in tag else "right")
        style += ";font-weight:normal" * ("row" in tag) + ";white-space:nowrap" * (len(content) <= WRAPPED)
        return f'<{tag} style="{style}">{shown}</{tag[:2]}>'

    def row(tags: list[str], cells: list[str], ruled: bool = False) -> str:
        style = "background:none" + f";border-top:{_RULE}" * ruled
        return f'<tr style="{style}">{"".join(map(cell, tags, cells, grid.align))}</tr>'

    def span(label: str, count: int) -> str:
        shown = label and f'<div style="border-bottom:{_RULE}">{escape(label)}</div>'
        return f'<th colspan="{count}" style="padding:.15em .6em;text-align:center">{shown}</th>'

    spans = "".join(span(label, count) for label, _, count in grid.spans)
    tags = ['th scope="row"'] * grid.stubs + ["td"] * len(grid.header)
    lines = [
        '<div style="overflow-x:auto" tabindex="0">',
        '<table style="border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;margin:.4em 0;'
        'font-variant-numeric:tabular-nums;table-layout:auto">',
        f"<thead>{spans and f'<tr>{spans}</tr>'}",
        row(['th scope="col"'] * len(grid.header), grid.header),
        "</thead><tbody>",
        *(row(tags, cells, at in (0, grid.foot)) for at, cells in enumerate(grid.rows)),
        "</tbody></table></div>",
    ]
    return "\n".join(lines)


def preformatted(printout: str) -> str:
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(printout)}</pre>'
