"""Summaries of fits, in R's layout."""

import itertools
import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.models.parameters import SMOOTH, Parameters
from formulabench.rlang.vectors import index_of
from formulabench.tables import Table, render
from formulabench.tables.numbers import format_column, zapsmall


class Printout:
    """A result that a notebook shows as it prints."""

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


def named_vector(names: Sequence[Any], values: Any, digits: int = 4, gap: int = 1) -> str:
    """Names above values, wrapped as R wraps them."""
    names, cells = [str(name) for name in names], format_column(values, digits)
    width = max(map(len, [*names, *cells]), default=1)
    step = max(1, shutil.get_terminal_size((200, 24)).columns // (width + gap))
    rows = (texts[at : at + step] for at in range(0, len(names), step) for texts in (names, cells))
    return "\n".join((" " * gap).join(text.rjust(width) for text in row) for row in rows)


def quartiles(residuals: Any) -> str:
    return named_vector(["Min", "1Q", "Median", "3Q", "Max"], zapsmall(np.quantile(residuals, np.arange(5) / 4), 5))


class Summary(Printout):
    """A fit's parameters with their tests. Subclasses change the lines before and after them."""

    def __init__(self, fit: Any, parameters: Parameters | None = None) -> None:
        self.fit, self._parameters = fit, fit.parameters if parameters is None else parameters
        self.dispersion = self._parameters.dispersion
        self.sigma = float(np.sqrt(self.dispersion))

    @cached_property
    def call(self) -> str:
        return self.fit.call

    @cached_property
    def _shown(self) -> Array:
        return np.array([label.component != SMOOTH for label in self._parameters.described], bool)

    @cached_property
    def df(self) -> Any:
        return self.fit.rank, self.fit.df_residual, int(self._shown.sum())

    def _table(self, rows: Array) -> Table:
        table = self.fit.tested(self._parameters).table()
        if self.fit.estimate_heading != "Estimate":
            table.columns = [self.fit.estimate_heading, *table.columns[1:]]
        return table if rows.all() else table[rows].copy()

    @cached_property
    def _all(self) -> Table:
        return self._table(self._shown)

    @cached_property
    def coefficients(self) -> Table:
        table = self._table(self._shown & ~self._parameters.aliased)
        table.notes = tuple(self.caveats())
        return table

    @property
    def aliased(self) -> pd.Series:
        return pd.Series(self._parameters.aliased, self._parameters.names, copy=True)

    @property
    def cov_unscaled(self) -> pd.DataFrame:
        factor = self._parameters.unscaled_factor[kept := ~self._parameters.aliased]
        names = list(itertools.compress(self._parameters.names, kept))
        return pd.DataFrame(factor @ factor.T, index_of(names), index_of(names), copy=False)

    def before(self) -> list[str]:
        return []

    def after(self) -> list[str]:
        df = self.fit.df_residual
        degrees = [f"Residual degrees of freedom: {round(df, 2):,}"] if np.isfinite(df) else []
        method = render.wrap([self.fit.about_errors]) if self.fit.about_errors and not self._parameters.method else []
        return [*self.fit.footer()[1:], *degrees, *self.omitted(), *method]

    def caveats(self) -> list[str]:
        return [*self.fit.caveats(), *self._parameters.caveats()]

    def remarks(self) -> list[str]:
        return list(dict.fromkeys([*self.caveats(), *self.fit.notes]))

    def omitted(self) -> list[str]:
        count = self.fit.design.omitted if self.fit.has_rows else 0
        return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] if count else []

    def body(self) -> list[str]:
        count = self._parameters.aliased.sum()
        undefined = f" ({count} not defined because of singularities)" if count else ""
        return [f"Coefficients:{undefined}", render.text(self._all.grid())] if len(self._all) else ["No Coefficients"]

    def __repr__(self) -> str:
        remarks = render.wrap(self.remarks())
        lines = ["Call:", self.call, "", *self.before(), *self.body(), "", *self.after()]
        return "\n".join([*lines, "", *remarks] if remarks else lines)
