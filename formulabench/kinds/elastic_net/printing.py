"""The printouts of a path, of its cross-validation, and of the model at one penalty."""

from typing import Any

import numpy as np

from formulabench.models.summaries import Summary
from formulabench.tables import Table, render


def path_table(fit: Any) -> str:
    columns = {"Df": fit.df, "%Dev": np.round(100 * fit.dev_ratio, 2), "Lambda": fit.lambda_}
    return str(Table.of(columns, range(1, len(fit.df) + 1), digits=4))


def choices_table(fit: Any) -> str:
    errors = fit.errors
    at = np.array([errors.choice("lambda.min"), errors.choice("lambda.1se")])
    columns = {"Lambda": fit.lambda_[at], "Index": at + 1, "Measure": errors.mean[at], "SE": errors.se[at]}
    return f"Measure: {errors.name}\n\n{Table.of(columns | {'Nonzero': fit.df[at]}, ['min', '1se'], digits=4)}"


class ShrinkageSummary(Summary):
    """The estimates alone. Those that are zero are counted, and not printed."""

    def __init__(self, fit: Any) -> None:
        super().__init__(fit)
        estimates = {"Estimate": fit.parameters.estimates}
        self.coefficients = Table.of(estimates, fit.parameters.names, digits=4, notes=self.caveats())

    def body(self) -> list[str]:
        kept = self.coefficients[self.coefficients["Estimate"].to_numpy() != 0]
        kept.notes, zeros = (), len(self.coefficients) - len(kept)
        return ["Coefficients:" + f" ({zeros:,} more set to zero)" * bool(zeros), render.text(kept.grid())]
