"""The printouts of a mixed model, in the layout of lme4 and lmerTest."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset
from formulabench.kinds.mixed.components import Components, components, components_grid
from formulabench.models.abilities import overdispersion_notes
from formulabench.models.summaries import Summary, named_vector, quartiles
from formulabench.tables import render
from formulabench.tables.grid import Grid

_CORRELATED = 12  # the most fixed effects whose correlations are printed


def _heading(fit: Any, more: str = "") -> list[str]:
    family = [] if fit.family.linear else [f" Family: {fit.family.title}  ( {fit.family.link.name} )"]
    return [fit.title + more, *family, f"Formula: {fit.formula}"]


def _criteria(fit: Any, decimals: int) -> str:
    own = fit.reported_likelihood
    if own.measure == "REML":
        return f"REML criterion at convergence: {-2 * own.value:.{min(decimals, 3)}f}"
    numbers = [*(fit.reported_criterion(name) for name in ("AIC", "BIC")), own.value, -2 * own.value]
    cells = [*(f"{x:.{decimals}f}" for x in numbers), str(fit.df_residual)]
    return render.text(Grid(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], [cells], ["right"] * 5, stubs=0))


def _random(fit: Any, variances: bool) -> list[str]:
    table = render.text(components_grid(components(fit.estimate), variances, 4))
    groups = "; ".join(f"{grouping.name}, {len(grouping)}" for grouping in fit.groupings)
    return [
        "Random effects:",
        *(f" {line}" for line in table.splitlines()),
        f"Number of obs: {fit.nobs}, groups:  {groups}",
    ]


def printout(fit: Any) -> str:
    fixed = fit.coefficients.dropna()
    body = (
        ["Fixed Effects:", named_vector(fixed.index, fixed, gap=2)] if len(fixed) else ["No fixed effect coefficients"]
    )
    return "\n".join([*_heading(fit), _criteria(fit, 4), *_random(fit, False), *body, *render.wrap(fit.caveats())])


class MixedSummary(Summary):
    def __init__(self, fit: Any) -> None:
        super().__init__(fit)
        if self._parameters.satterthwaite:
            df = self._parameters.df_of()
            self._all.insert(2, "df", np.where(self._parameters.aliased, np.nan, df))
            self.coefficients.insert(2, "df", df[~self._parameters.aliased])
        self.varcor, self.logLik = Components.of(components(fit.estimate)), fit.reported_likelihood.value
        self.ngrps = pd.Series({grouping.name: len(grouping) for grouping in fit.groupings})

    @property
    def residuals(self) -> Any:
        """Pearson's, in units of sigma."""
        return self.fit.residuals_of("pearson") / self.sigma

    def _correlations(self) -> list[str]:
        names = list(self.coefficients.index)
        if not 1 < len(names) <= _CORRELATED or self._parameters.cov_factor is None:
            return []
        covariance = self.cov_unscaled.to_numpy()
        matrix = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        rows = [
            [name, *(f"{x:.3f}" if j < i else "" for j, x in enumerate(matrix[i, :-1]))] for i, name in enumerate(names)
        ]
        header = ["", *(name.replace("(Intercept)", "(Intr)") for name in names[:-1])]
        return [
            "",
            "Correlation of Fixed Effects:",
            render.text(Grid(header, rows[1:], ["left", *["right"] * len(rows[1:])]), width=render.WIDTH),
        ]

    def __repr__(self) -> str:
        fit, residuals = self.fit, []
        if isinstance(fit.design.source, Dataset):  # exact quartiles need all the rows at once
            rows = fit.rows("Residuals")
            residuals = [
                "Scaled residuals:",
                quartiles(rows.residuals("pearson")[rows.prior_weights > 0] / self.sigma),
                "",
            ]
        heading = _heading(fit, ". t-tests use Satterthwaite's method" * bool(self._parameters.satterthwaite))
        fixed = "\n".join(self.body()).replace("Coefficients", "Fixed effects", 1)
        remarks = render.wrap(self.remarks())
        lines = [*heading, "", _criteria(fit, 1), "", *residuals, *_random(fit, True), *self.omitted(), "", fixed]
        return "\n".join([*lines, *self._correlations(), *(["", *remarks] if remarks else [])])

    def caveats(self) -> list[str]:
        return [*super().caveats(), *overdispersion_notes({} if self._parameters.method else {"The fit": self.fit})]
