"""The options of `read_data`, and the errors that ask for one."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from formulabench.errors import FormulaBenchError, listing, unknown

_CHOICES = {
    "decimal": (".", ","),
    "dates": ("dmy", "mdy", "ymd"),
    "case": ("merge", "keep"),
    "totals": ("drop", "keep"),
}


@dataclass(frozen=True)
class Options:
    """See `read_data`."""

    sep: str | None
    decimal: str | None
    encoding: str
    header: int | None
    skip: Collection[int]
    totals: str | None
    na: Collection[str]
    dates: str | None
    case: str | None
    text: Collection[str]
    numbers: Collection[str]
    table: str | None
    since: int | None
    na_given: bool

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise FormulaBenchError(f"{name} must be {' or '.join(map(repr, choices))}.")
        if self.sep is not None and (not isinstance(self.sep, str) or len(self.sep) != 1 or self.sep in '"\r\n'):
            raise FormulaBenchError('sep must be one character, such as ";".')
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise FormulaBenchError("header must be the row of the column names, counted from 1, or False.")
        if not (pd.api.types.is_list_like(self.skip) and all(isinstance(row, int) and row > 0 for row in self.skip)):
            raise FormulaBenchError("skip must be a list of rows, counted from 1. To skip a title, use header=.")
        if self.since is not None and not (isinstance(self.since, int) and 1000 <= self.since <= 9000):
            raise FormulaBenchError("since must be a year, such as 1930.")

    def adding(self, name: str, *values: object) -> str:
        """Advice to extend a list. It repeats what was given, or following it would undo earlier advice."""
        return f"{name}={[*getattr(self, name), *values]}"


def cell_error(column: pd.Series, cells: Collection[object], problem: str) -> FormulaBenchError:
    """The error for the first of some cells. A column is indexed by its rows in the file until it has been read."""
    row = column.isin(cells).idxmax()
    return FormulaBenchError(f"Row {row}, column {column.name!r}: {str(column[row])[:60]!r} {problem}")


def choose_table(kind: str, names: list[str], wanted: str | None) -> str:
    if wanted is not None and wanted not in names:
        raise unknown(kind, wanted, names)
    if wanted is None and len(names) != 1:
        advice = f": {listing(names)}. Choose one with table={names[0]!r}." if names else "."
        raise FormulaBenchError(f"It holds {len(names) or 'no'} {kind}s{advice}")
    return wanted or names[0]
