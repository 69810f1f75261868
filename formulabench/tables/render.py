"""A grid of cells, with its heading and notes, as a document."""

import textwrap
from collections.abc import Sequence
from html import escape

from formulabench.tables.styles import Grid

WIDTH = 100


def wrap(notes: Sequence[str]) -> list[str]:
    return [textwrap.fill(note, WIDTH, break_long_words=False, break_on_hyphens=False) for note in notes]


def text(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    from tabulate import simple_separated_format, tabulate

    # The header goes in as a row, because tabulate pads a header by two spaces and R by none.
    body = tabulate(
        [grid.header, *grid.rows],
        tablefmt=simple_separated_format(" "),
        colalign=grid.align,
        disable_numparse=True,
    )
    return "\n".join([*heading, body, *(["---", grid.legend] if grid.legend else []), *wrap(notes)])


def html(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    def lines(texts: Sequence[str]) -> str:
        return f"<p>{'<br>'.join(escape(line) for line in texts if line)}</p>" if any(texts) else ""

    body = tabulate(grid.rows, grid.header, "html", colalign=grid.align if grid.rows else None, disable_numparse=True)
    return f"<div>{lines(heading)}{body}{lines([grid.legend, *notes])}</div>"


def preformatted(printout: str) -> str:
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(printout)}</pre>'
