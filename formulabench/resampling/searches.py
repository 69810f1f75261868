"""A search, which is any function from a DataFrame to a fit, repeated on folds or bootstrap samples."""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import pandas as pd

from formulabench.design.source import snapshot
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.fit import Fit
from formulabench.tables import Table

Search = Callable[[pd.DataFrame], Any]


class Repeated:
    """`fit` is the search's answer on all the rows. Call it with other rows to search those."""

    def __init__(self, search: Search, rows: pd.DataFrame) -> None:
        self.search, self.rows = search, rows
        self.fit = self._answer(rows)

    def _answer(self, rows: pd.DataFrame) -> Fit:
        with contextlib.redirect_stdout(io.StringIO()):  # the trace of `step`
            found: Any = self.search(snapshot(rows))
        return as_fit(found.best() if isinstance(found, Table) and hasattr(type(found), "best") else found)

    def __call__(self, rows: pd.DataFrame) -> Fit:
        fit = self._answer(rows)
        used = fit.design.source.in_memory("Repeating a search").frame
        if len(used) >= len(self.rows) and used.equals(self.fit.design.source.frame) and not rows.equals(self.rows):
            raise FormulaBenchError(
                "The search ignores the rows that it is given, and fits the whole data. Use its argument, as in "
                'lambda rows: step(lm("y ~ .", rows)).'
            )
        return fit
