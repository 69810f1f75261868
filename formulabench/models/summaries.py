"""Summaries of fits, in R's layout."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.models.distributions import f_tail, t_tails
from formulabench.tables import Table, render
from formulabench.tables.numbers import format_number, format_p, format_together, zap

if TYPE_CHECKING:
    from formulabench.models.fit import Fit


def named_vector(names: Sequence[Any], values: Any, digits: int = 4, gap: int = 1) -> str:
    """Names above values, wrapped as R wraps them."""
    names, cells = [str(name) for name in names], format_together(values, digits)
    width = max(map(len, [*names, *cells]), default=1)
    step = max(1, shutil.get_terminal_size((200, 24)).columns // (width + gap))
    rows = (texts[at : at + step] for at in range(0, len(names), step) for texts in (names, cells))
    return "\n".join((" " * gap).join(text.rjust(width) for text in row) for row in rows)


def coefficient_table(names: Sequence[str], estimates: Array, errors: Array, df: float, **extras: Any) -> Table:
    """Estimates with their t tests or, for infinite `df`, z tests."""
    letter = "z" if df == np.inf else "t"
    with np.errstate(all="ignore"):
        ratios = estimates / errors
    columns = {
        "Estimate": estimates,
        "Std. Error": errors,
        f"{letter} value": ratios,
        f"Pr(>|{letter}|)": t_tails(ratios, df),
    }
    return Table.of(columns, names, layout="coefficients", **extras)


class Summary:
    """A fit's coefficients with their tests. Subclasses add the lines before and after them."""

    def __init__(self, fit: "Fit", dispersion: float | None = None) -> None:
        estimate = fit.estimate
        self.fit, self.call, self.dispersion = fit, fit.call, dispersion or estimate.dispersion
        errors = fit.standard_errors * np.sqrt(dispersion / estimate.dispersion if dispersion else 1)
        df = np.inf if dispersion else estimate.df
        self._all = coefficient_table(fit.design.recipe.names, estimate.coefficients, errors, df)
        self._gone = np.isnan(fit.estimate.coefficients)
        self.coefficients: Table = self._all[~self._gone] if self._gone.any() else self._all.copy(deep=False)
        self.coefficients.notes = tuple(fit.caveats())
        self.df = (fit.rank, fit.df_residual, len(self._gone))

    @property
    def aliased(self) -> pd.Series:
        return pd.Series(self._gone, self._all.index)

    @property
    def cov_unscaled(self) -> pd.DataFrame:
        root, names = self.fit.estimate.cov_factor[~self._gone], self.coefficients.index
        return pd.DataFrame(root @ root.T, names, names)

    def before(self) -> list[str]:
        return []

    def after(self) -> list[str]:
        return []

    def remarks(self) -> list[str]:
        return [*self.fit.caveats(), *self.fit.notes]

    def omitted(self) -> list[str]:
        count = self.fit.design.omitted
        return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] if count else []

    def __repr__(self) -> str:
        gone = f" ({self._gone.sum()} not defined because of singularities)" if self._gone.any() else ""
        table = [f"Coefficients:{gone}", render.text(self._all.grid())] if len(self._gone) else ["No Coefficients"]
        remarks = render.wrap(self.remarks())
        lines = ["Call:", self.call, "", *self.before(), *table, "", *self.after()]
        return "\n".join([*lines, "", *remarks] if remarks else lines)

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


class LinearSummary(Summary):
    def __init__(self, fit: "Fit", explained: float) -> None:
        super().__init__(fit)
        self.sigma = float(np.sqrt(self.dispersion))
        self.r_squared = self.adj_r_squared = 0.0
        self.fstatistic: pd.Series | None = None
        if slopes := fit.rank - fit.design.recipe.intercept:
            with np.errstate(all="ignore"):
                total = np.float64(explained + fit.deviance)
                self.r_squared = float(explained / total)
                self.adj_r_squared = float(1 - self.dispersion / (total / (fit.df_residual + slopes)))
                f = explained / slopes / np.float64(self.dispersion)
            self.fstatistic = pd.Series([f, slopes, fit.df_residual], ["value", "numdf", "dendf"])

    @property
    def residuals(self) -> Any:
        """Times the roots of any weights."""
        return self.fit.per_row(lambda rows: rows.residuals("pearson"))

    def before(self) -> list[str]:
        fit = self.fit
        if not isinstance(fit.design.source, Dataset):  # exact quartiles need all the rows at once
            return []
        rows = fit.rows("Residuals")
        title = "Weighted Residuals:" if fit.design.recipe.weights and np.ptp(rows.prior_weights) else "Residuals:"
        if fit.df_residual > 5:
            quartiles = zap(np.quantile(rows.residuals("pearson"), [0, 0.25, 0.5, 0.75, 1]), 5)
            return [title, named_vector(["Min", "1Q", "Median", "3Q", "Max"], quartiles), ""]
        if fit.df_residual > 0:
            return [title, named_vector(rows.frame.index, rows.residuals("pearson")), ""]
        return [title, f"ALL {fit.rank} residuals are 0: no residual degrees of freedom!", ""]

    def after(self) -> list[str]:
        sigma = format_number(float(f"{self.sigma:.4g}"))
        lines = [f"Residual standard error: {sigma} on {self.fit.df_residual} degrees of freedom", *self.omitted()]
        if self.fstatistic is not None:
            f, top, bottom = self.fstatistic
            p = format_p([f_tail(f, top, bottom)])[0]
            lines += [
                f"Multiple R-squared:  {self.r_squared:.4g},\tAdjusted R-squared:  {self.adj_r_squared:.4g}",
                f"F-statistic: {f:.4g} on {top:.0f} and {bottom:.0f} DF,  p-value: {p}",
            ]
        return lines
