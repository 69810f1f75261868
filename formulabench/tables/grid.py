"""A table as text, built once and ready for any renderer."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

WRAP_WIDTH = 45  # outside plain text, a cell that is longer than this may take several lines
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class Numeric(str):
    """A formatted number, with its values. Any other cell is the user's text, and must be escaped."""

    values: tuple[float, ...]

    def __new__(cls, text: str, *values: float) -> Self:
        cell = super().__new__(cls, text)
        cell.values = values
        return cell

    def split_suffix(self) -> tuple[str, str, float]:
        """The text up to the last digit, the stars or bracket after it, and their padded width in digits."""
        body = self.rstrip(" *)]")
        tail = self[len(body) :]
        return body, tail.rstrip(), len(tail) - 0.5 * ("." not in body)  # a point is half as wide as a digit


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: list[str]  # "left", "right", "center", or "decimal" (padded on the right to align decimal points)
    legend: str = ""  # of the significance stars, where there are any
    stubs: int = 1  # the first columns, which hold the row labels
    groups: Sequence[str] = ()  # if there are any, the label above each column
    foot: int | None = None  # the row above which a rule goes

    @property
    def widths(self) -> list[int]:
        return [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]

    @property
    def spans(self) -> list[tuple[str, int, int]]:
        """Each run of columns under one label: the label, the first column and the count."""
        runs = itertools.groupby(range(len(self.groups)), lambda at: self.groups[at])
        return [(label, first, 1 + len(rest)) for label, (first, *rest) in runs]

    def panels(self, max_width: float, gap: int = 1, wrap_width: float = math.inf) -> list["Grid"]:
        """Split a wide table, as R does, into panels that fit `max_width`, each with the row labels."""
        widths, labels = [min(width, wrap_width) + gap for width in self.widths], list(range(self.stubs))
        pieces = [labels.copy()]
        for at in range(self.stubs, len(widths)):
            full = pieces[-1] != labels and sum(widths[j] for j in [*pieces[-1], at]) - gap > max_width
            if full and self.header[at]:  # stars have no header, and stay with their p-values
                pieces.append(labels.copy())
            pieces[-1].append(at)
        return [self._select_columns(piece) for piece in pieces]

    def _select_columns(self, indices: list[int]) -> "Grid":
        header, align, groups, *rows = (
            [cells[at] for at in indices] if cells else []
            for cells in (self.header, self.align, self.groups, *self.rows)
        )
        return self._replace(header=header, align=align, groups=groups, rows=rows)


def side_of(cell: str, side: str) -> str:
    """Text among aligned numbers is centred."""
    return "center" if side == "decimal" and cell and not isinstance(cell, Numeric) else side


def fraction_width(number: str) -> int:
    """The count of characters from the decimal point on."""
    return len(number.lstrip("(<-0123456789"))


def one_line(text: object) -> str:
    """Replace control characters with spaces: line breaks would end a row, and Word and Excel refuse the others."""
    return _CONTROLS.sub(" ", str(text))


def lines_of(texts: Sequence[str]) -> list[str]:
    return [one_line(line).strip() for text in texts for line in text.splitlines() if line.strip()]


def split_title(heading: Sequence[str]) -> tuple[str, list[str]]:
    """The title, which is a first line that is alone or followed by a blank one, and the other lines."""
    lines = lines_of(heading)
    return (lines[0], lines[1:]) if lines and not any(heading[1:2]) else ("", lines)
