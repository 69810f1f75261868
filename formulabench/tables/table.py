"""The table type: a DataFrame with a heading, notes and R's number formats."""

import inspect
import re
import shutil
from collections.abc import Callable, Iterable
from typing import IO, Any, ClassVar, TypeVar

import pandas as pd

from formulabench.files import PathLike, write_file
from formulabench.tables import latex, markup, render, stacked
from formulabench.tables.grid import Grid
from formulabench.tables.layouts import grid_of

F = TypeVar("F", bound=Callable[..., Any])
Destination = PathLike | IO[str] | None

MAX_PRINTED_ROWS = 200  # at the prompt; a rendered table has them all


def _with_pandas_signature(method: F) -> F:
    """Make `help()` and completion list the options of the DataFrame method, whichever pandas is installed."""
    vars(method)["__signature__"] = inspect.signature(getattr(pd.DataFrame, method.__name__))
    return method


def _return_or_write(text: str, buf: Destination) -> str | None:
    """As in pandas: return the text if `buf` is None, and otherwise write it to that buffer or path."""
    if buf is None:
        return text
    if hasattr(buf, "write"):
        buf.write(text)
    else:
        write_file(buf, text)
    return None


def _escaped(value: Any) -> Any:
    return re.sub(r"[|<\\]", r"\\\g<0>", value) if isinstance(value, str) else value


class Table(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints as R prints, with its heading and notes. Its values stay numbers.

    >>> table = fb.anova(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> table.heading[0], round(float(table.loc["wt", "F value"]), 2)
    ('Analysis of Variance Table', 91.38)
    """

    _metadata: ClassVar[list[str]] = ["heading", "notes", "layout", "digits", "na_rep", "latex_label"]
    heading: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    layout: str = "frame"  # or "coefficients", "anova", "scores" or "estimates" (see layouts.py), or "models"
    digits: int | None = None
    na_rep: str = "NA"  # how a missing value shows
    latex_label: str | None = None

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @classmethod
    def of(
        cls,
        data: Any,
        index: Any = None,
        columns: Any = None,
        *,
        heading: Iterable[str] = (),
        notes: Iterable[str] = (),
        layout: str = "frame",
        digits: int | None = None,
        na_rep: str | None = None,
    ) -> "Table":
        table = cls(data, index, columns)
        if na_rep is None:
            na_rep = "" if layout == "anova" else "NA"
        table.heading, table.notes = tuple(heading), tuple(notes)
        table.layout, table.digits, table.na_rep = layout, digits, na_rep
        return table

    def grid(self) -> Grid:
        """The cells as text."""
        if self.layout != "models":
            return grid_of(self, self.layout, self.digits, self.na_rep)
        if stacked.has_layout(self):
            return stacked.grid_of(self, self.digits)
        return grid_of(self, "frame", None, self.na_rep)

    def to_text(self) -> str:
        """See `fb.to_text`."""
        return render.text(self.grid(), self.heading, self.notes) + "\n"

    @_with_pandas_signature
    def to_markdown(self, buf: Destination = None, **options: Any) -> str | None:
        """The text of `fb.to_markdown`, returned or written to `buf`. With any other option, pandas' own output."""
        if options:
            frame = pd.DataFrame(self)
            if options.get("tablefmt", "pipe") in ("pipe", "github"):  # where the bars of Pr(>|t|) would end a cell
                frame = frame.map(_escaped).rename(index=_escaped, columns=_escaped)
            return frame.to_markdown(buf, **options)
        return _return_or_write(markup.markdown(self.grid(), self.heading, self.notes) + "\n", buf)

    @_with_pandas_signature
    def to_html(self, buf: Destination = None, **options: Any) -> str | None:
        """The text of `fb.to_html`, returned or written to `buf`. With any other option, pandas' own output."""
        if options:
            return pd.DataFrame(self).to_html(buf, **options)
        return _return_or_write(markup.html(self.grid(), self.heading, self.notes) + "\n", buf)

    @_with_pandas_signature
    def to_latex(self, buf: Destination = None, **options: Any) -> str | None:
        """The text of `fb.to_latex`, returned or written to `buf`. With any other option, pandas' own output.

        Unlike in pandas, `escape` is on by default, since names such as `I(x^2)` and `log_income` are text, not LaTeX.
        """
        if options:
            return pd.DataFrame(self).to_latex(buf, **{"escape": True, **options})
        return _return_or_write(latex.latex(self.grid(), self.heading, self.notes, self.latex_label) + "\n", buf)

    def _truncated(self) -> "Table":
        if len(self) <= MAX_PRINTED_ROWS or self.layout == "models":  # its footer must show
            return self
        top = self.head(MAX_PRINTED_ROWS)
        top.notes = (f"... and {len(self) - MAX_PRINTED_ROWS:,} more rows.", *self.notes)
        return top

    def __repr__(self) -> str:
        table = self._truncated()
        return render.text(table.grid(), table.heading, table.notes, shutil.get_terminal_size((200, 24)).columns)

    def _repr_html_(self) -> str:
        table = self._truncated()
        return markup.html(table.grid(), table.heading, table.notes)

    def _repr_latex_(self) -> None:
        """Under some of its options pandas would offer a notebook its own rendering, without the notes."""

    _repr_data_resource_ = _repr_latex_
