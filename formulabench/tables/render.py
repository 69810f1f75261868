"""A grid of cells, with its heading and notes, as plain text."""

import math
import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any

from formulabench.tables.grid import Grid, side_of

WIDTH = 100
_SPACE = "\uffff"  # stands in for the spaces that tabulate would strip; `one_line` leaves none in a cell


def wrap(notes: Sequence[str]) -> list[str]:
    return [textwrap.fill(note, WIDTH, break_long_words=False, break_on_hyphens=False) for note in notes]


def columns(rows: Sequence[Sequence[str]], align: Sequence[str], form: Any, header: Sequence[str] = ()) -> str:
    """Cells padded into columns, in one of tabulate's formats."""
    from tabulate import tabulate

    sides = ["right" if side == "decimal" else side for side in align]
    kept = [[cell.replace(" ", _SPACE) for cell in row] for row in rows]
    return tabulate(kept, header, form, colalign=sides if rows else None, disable_numparse=True).replace(_SPACE, " ")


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
    rows = [
        [
            cell if side_of(cell, side) == side else cell.center(width)
            for cell, side, width in zip(row, grid.align, widths, strict=True)
        ]
        for row in grid.rows
    ]
    # The header goes in as a row, because tabulate pads a header by two spaces and R by none.
    lines = columns([header, *rows], grid.align, simple_separated_format(gap)).split("\n")
    if grid.foot is not None:
        rule = "-" * len(gap.join(header))
        lines = [lines[0], rule, *lines[1 : grid.foot + 1], rule, *lines[grid.foot + 1 :], rule]
    above = gap.join(label.center(len(gap.join(header[at : at + count]))) for label, at, count in grid.spans)
    return [above.rstrip(), *lines] if grid.groups else lines


def preformatted(printout: str) -> str:
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(printout)}</pre>'
