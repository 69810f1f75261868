"""The printouts of separate and two-stage fits. The first follow nlme's."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.models.summaries import Summary
from formulabench.tables import Table, render
from formulabench.tables.numbers import format_number

_SHOWN = 60  # groups; a printout of more has the first of them


def _more(fit: Any, where: str) -> list[str]:
    hidden = len(fit.levels) - _SHOWN
    return [f"... and {hidden:,} more groups. See {where}."] if hidden > 0 else []


def _tables(titled: Iterable[tuple[str, Table]], legend: str) -> list[str]:
    """Tables of tests, with one legend."""
    lines = [line for title, table in titled for line in (title, render.text(table.grid()._replace(legend="")))]
    return [*lines, "---", legend] if legend else lines


def list_printout(fit: Any) -> str:
    table = Table.of(fit.coef[:_SHOWN].rename_axis(None), heading=["Call:", fit.call, "", "Coefficients:"])
    after = [
        f"Degrees of freedom: {fit.nobs} total; {fit.df_residual} residual",
        f"Residual standard error: {format_number(np.sqrt(fit.parameters.dispersion))}",
    ]
    return "\n".join([repr(table), *_more(fit, "coef()"), "", *after, *render.wrap(fit.caveats())])


class ListSummary(Summary):
    """`coefficients` has a row for each group and coefficient. `by_coefficient` has a table for each coefficient."""

    @property
    def by_coefficient(self) -> dict[str, Table]:
        names = self.fit.estimate.local.names
        return {name: self._all[j :: len(names)].set_axis(self.fit.levels) for j, name in enumerate(names)}

    def body(self) -> list[str]:
        shown = {f"   {name}": table[:_SHOWN].rename_axis(None) for name, table in self.by_coefficient.items()}
        legend = next(filter(None, (table.grid().legend for table in shown.values())), "")
        return ["Coefficients:", *_tables(shown.items(), legend), *_more(self.fit, ".by_coefficient")]

    def after(self) -> list[str]:
        error = f"Residual standard error: {format_number(self.sigma)} on {self.fit.df_residual} degrees of freedom"
        own = [] if self.fit.pool else ["Each group's standard errors rest on its own variance."]
        return [error, *self.omitted(), *own]


def _stages(fit: Any) -> list[str]:
    local, used = fit.local, len(fit.feature_values.dropna())
    columns = {
        "Global model": [fit.chosen[name] for name in fit.features],
        "Alternatives": [len(each) for each in fit.alternatives.values()],
        "RMSE": [format_number(value, 4) for value in fit.feature_RMSE],
    }
    table = Table.of(pd.DataFrame(columns, list(fit.features)))
    table = table if max(columns["Alternatives"]) > 1 else table.drop(columns="Alternatives")
    tests = f"{len(local.levels):,} tests ({local.grouping.label})"
    tests += f", of which {used:,} give features" * (used < len(local.levels))
    return [f"{fit.nobs:,} rows in {tests}.", "", "Response features:", repr(table), ""]


def _errors(fit: Any) -> list[str]:
    return [f"{name}: {format_number(value, 4)}" for name, value in fit.details().items()]


def two_stage_printout(fit: Any) -> str:
    return "\n".join(["Call:", fit.call, "", *_stages(fit), *_errors(fit), *render.wrap(fit.caveats())])


class TwoStageSummary(Summary):
    def before(self) -> list[str]:
        return _stages(self.fit)

    def body(self) -> list[str]:
        owners, tables = np.array([label.component for label in self._parameters.described]), []
        for name, model in self.fit.features.items():
            if len(own := model.estimate.parameters):
                df = f", on {own.df:.4g} degrees of freedom" * bool(np.isfinite(own.df))
                tables.append((f"Coefficients of {name}{df}:", self._all[owners == name].set_axis(own.names)))
        return _tables(tables, self._all.grid().legend) if tables else ["No Coefficients"]

    def after(self) -> list[str]:
        held_out = self.fit.held_out
        value = held_out.problem or format_number(held_out.RMSE, 4)
        return [*_errors(self.fit), *render.wrap([f"PRESS RMSE, with {held_out.scheme}: {value}"]), *self.omitted()]
