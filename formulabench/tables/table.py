"""The one table type."""

from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from formulabench.tables import render
from formulabench.tables.styles import Grid, grid_of

SHOWN_ROWS = 200  # at the prompt; a rendered table has them all


class Table(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints as R prints, with its heading and notes. Its values stay numbers.

    >>> table = fb.anova(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> table.heading[0], round(float(table.loc["wt", "F value"]), 2)
    ('Analysis of Variance Table', 91.38)
    """

    _metadata: ClassVar[list[str]] = ["heading", "notes", "layout", "digits", "gap"]
    heading: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    layout: str = "frame"  # or "coefficients" or "anova": see styles.py
    digits: int | None = None
    gap: str = "NA"  # how a missing value shows

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @classmethod
    def of(
        cls,
        data: Any,
        index: Any = None,
        *,
        heading: Iterable[str] = (),
        notes: Iterable[str] = (),
        layout: str = "frame",
        digits: int | None = None,
        gap: str | None = None,
    ) -> "Table":
        table = cls(data, index=index)
        blank = gap if gap is not None else "" if layout == "anova" else "NA"
        table.heading, table.notes, table.layout = tuple(heading), tuple(notes), layout
        table.digits, table.gap = digits, blank
        return table

    def grid(self) -> Grid:
        """The cells as text."""
        return grid_of(self, self.layout, self.digits, self.gap)

    def _shown(self) -> "Table":
        if len(self) <= SHOWN_ROWS:
            return self
        top = self.head(SHOWN_ROWS)
        top.notes = (f"... and {len(self) - SHOWN_ROWS:,} more rows.", *self.notes)
        return top

    def __repr__(self) -> str:
        table = self._shown()
        return render.text(table.grid(), table.heading, table.notes)

    def _repr_html_(self) -> str:
        table = self._shown()
        return render.html(table.grid(), table.heading, table.notes)
