"""Linear models, by least squares on a shared R factor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.source import Dataset
from formulabench.engine.solve import solve
from formulabench.engine.threads import cached_property
from formulabench.kinds.box_cox import Powered, read_power, transformed
from formulabench.kinds.multiple_responses import MultipleFit
from formulabench.kinds.saving import SavesLinear
from formulabench.kinds.statsmodels.conversion import as_result
from formulabench.models.abilities import LeastSquares
from formulabench.models.distributions import f_tail
from formulabench.models.families import GAUSSIAN
from formulabench.models.fit import Fit, check_response
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import least_squares_factor, normal_log_likelihood, share
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary, named_vector, quartiles
from formulabench.options import checks_options
from formulabench.rlang.vectors import index_of
from formulabench.tables.numbers import format_number, format_p


class LinearFit(SavesLinear, LeastSquares, kind="lm"):
    r_signature = "lm formula data subset weights na.action !method ?model ?x ?y ?qr contrasts offset"
    hidden_fields = ("df_null",)  # so that m$df is R's
    family = GAUSSIAN

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        return super().claims(model, options) or (model is None and "family" not in options)

    @classmethod
    def configure(cls, env: Mapping[str, Any], box_cox: Any = None) -> dict[str, Any]:
        return {} if box_cox is None else {"box_cox": read_power(box_cox)}

    @classmethod
    def prepare(cls, models: Sequence[tuple[Spec, Design]]) -> None:
        numeric = [(s, d) for s, d in models if d.recipe.response.levels is None and len(d.recipe.response.names) == 1]
        share([design for spec, design in numeric if not spec.settings])

    @classmethod
    def fit(cls, spec: Spec, design: Design) -> Fit:
        return MultipleFit(spec, design) if len(design.recipe.response.names) > 1 else cls(spec, design)

    def __init__(self, spec: Spec, design: Design) -> None:
        if "box_cox" in spec.settings:
            check_response(design.recipe, self.response)
            design = transformed(design, spec.settings["box_cox"])
        super().__init__(spec, design)
        self.solution = solve(*least_squares_factor(design))
        self.rank, self.learns_response = self.solution.rank, spec.settings.get("box_cox") == "auto"
        self.deviance = self.solution.rss if self.nobs > self.rank else 0.0
        self.notes += tuple(self.footer()[1:])

    @cached_property
    def estimate(self) -> FamilyEstimate:
        solution, df = self.solution, self.df_residual
        coefficients, variance = solution.with_aliased(solution.coefficients), self.deviance / df if df else np.nan
        parameters = Parameters(self.recipe, coefficients, solution.cov_factor, variance, df)
        return FamilyEstimate.of(parameters, solution.null_space, GAUSSIAN, ml_dispersion=self.deviance / self.nobs)

    @cached_property
    def likelihood(self) -> Likelihood | None:
        return Likelihood.of(GAUSSIAN, normal_log_likelihood(self.design, self.deviance), self.npar)

    @property
    def box_cox(self) -> float | None:
        """The power that `box_cox=` gave or estimated."""
        return response.power if isinstance(response := self.recipe.response, Powered) else None

    @property
    def explained(self) -> float:
        effects = self.solution.effects[self.recipe.intercept :]  # a sum of squares, so that no digits cancel
        return float(effects @ effects)

    @property
    def null_deviance(self) -> float:
        return self.deviance + self.explained

    @checks_options
    def summary(self) -> "LinearSummary":
        return LinearSummary(self)

    def glance(self) -> dict[str, Any]:
        summary, (f, df) = LinearSummary(self), self.overall_f()
        f, slopes = (f, df) if df else (np.nan, np.nan)
        test = {"statistic": f, "p.value": f_tail(f, slopes, self.df_residual), "df": slopes}
        return {"r.squared": summary.r_squared, "adj.r.squared": summary.adj_r_squared, "sigma": summary.sigma, **test}

    def to_statsmodels(self) -> Any:
        return as_result(self)

    def footer(self) -> list[str]:
        scale = f'The response is {self.recipe.response.label}. To undo that, predict with type="original".'
        return [] if self.box_cox is None else ["", scale]


class LinearSummary(Summary):
    def __init__(self, fit: LinearFit) -> None:
        super().__init__(fit)
        self.r_squared = self.adj_r_squared = 0.0
        self._f = fit.overall_f()
        if self._f[1]:
            with np.errstate(all="ignore"):
                total = np.float64(fit.null_deviance)
                self.r_squared = float(fit.explained / total)
                self.adj_r_squared = float(1 - self.dispersion / (total / fit.df_null))

    @property
    def fstatistic(self) -> pd.Series | None:
        values = np.array([*self._f, self.fit.parameters.df])
        return pd.Series(values, index_of(["value", "numdf", "dendf"]), copy=False) if self._f[1] else None

    @property
    def residuals(self) -> Any:
        """Times the square roots of any weights."""
        return self.fit.per_row(lambda rows: rows.residuals("pearson"))

    def before(self) -> list[str]:
        fit = self.fit
        if not isinstance(fit.design.source, Dataset):  # exact quartiles need all the rows at once
            return []
        rows = fit.rows("Residuals")
        title = "Weighted Residuals:" if fit.design.recipe.weights and np.ptp(rows.prior_weights) else "Residuals:"
        if fit.df_residual > 5:
            return [title, quartiles(rows.residuals("pearson")), ""]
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


@checks_options
def lm(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: str | None = None,
    box_cox: float | str | None = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a linear model by least squares.

    `weights`, `offset` and `subset` are R text, or one value for each row. `contrasts` maps a factor to a name such as
    "contr.sum", a matrix or a patsy contrast. `na_action` is "omit" (the default), "exclude" or "fail". `box_cox` is a
    power for the response, or "auto". `env` holds the values and functions that the formula names besides columns.

    With `cbind(y1, y2)` on the left, the result maps each response to its fit, and `coef`, `fitted`, `residuals` and
    `predict` give a column for each.

    >>> fb.lm("mpg ~ wt + factor(cyl)", fb.data("mtcars"))
    Call:
    lm(formula = mpg ~ wt + factor(cyl))
    <BLANKLINE>
    Coefficients:
     (Intercept)            wt  factor(cyl)6  factor(cyl)8
          33.991        -3.206        -4.256        -6.071
    """
    return fit_model(model="lm", **locals())
