"""Ridge regression. It works on the shared R factor, so trying a penalty costs nothing per row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import LM_TOLERANCE, solve
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.kinds.saving import SavesLinear
from formulabench.models.abilities import Leverage
from formulabench.models.families import GAUSSIAN
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import least_squares_factor, normal_log_likelihood
from formulabench.models.spec import Spec
from formulabench.options import real_number


def penalty_by_gcv(x: Array, y: Array, rows: int) -> float:
    """The penalty with the least GCV, from a factor of the centred, scaled columns and the rows that centring left."""
    from scipy.optimize import minimize_scalar

    axes, lengths, _ = np.linalg.svd(x, full_matrices=False)
    real = lengths > LM_TOLERANCE * lengths[0]
    axes, squares = axes[:, real], lengths[real] ** 2
    along = axes.T @ y
    outside = np.sum((y - axes @ along) ** 2)

    def gcv(log_penalty: float) -> float:
        lost = 1 / (1 + squares * np.exp(-log_penalty))  # the share of each axis that the penalty takes
        return (outside + np.sum((lost * along) ** 2)) / (rows - len(squares) + lost.sum()) ** 2

    grid = np.linspace(np.log(squares[-1] * 1e-6), np.log(squares[0] * 1e6), 100)  # GCV can have several minima
    at = int(np.argmin([gcv(value) for value in grid]))
    bounds = grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]
    return float(np.exp(minimize_scalar(gcv, bounds=bounds, method="bounded", options={"xatol": 1e-7}).x))


class RidgeFit(SavesLinear, Leverage, kind="ridge"):
    r_class = "ridgelm"
    hidden_fields = None  # those of R's lm.ridge are on another scale
    about_errors = "Standard errors are Bayesian, with the penalty as a normal prior. The tests are approximate."

    @classmethod
    def configure(cls, env: Mapping[str, Any], penalty: Any = "gcv") -> dict[str, Any]:
        if isinstance(penalty, str) and penalty.lower() in ("gcv", "auto"):
            return {"penalty": None}
        return {"penalty": real_number("penalty", penalty, lambda x: 0 <= x < np.inf, 'a number from 0 up, or "gcv"')}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        shared, columns = least_squares_factor(design)
        r_factor, free = householder(shared[:, columns]), int(design.recipe.intercept)
        x, y = r_factor[:, :-1], r_factor[:, -1]
        spreads = np.linalg.norm(x[free:], axis=0)  # below the intercept's row, the columns are centred
        varies = spreads > LM_TOLERANCE * np.linalg.norm(x, axis=0)
        scales = np.where(varies, spreads, 0) / np.sqrt(self.nobs)
        if self.nobs < 2:
            raise FormulaBenchError("There are too few rows: ridge() needs at least 2.")
        self.penalty: float = spec.settings["penalty"]
        if self.penalty is None:
            self.penalty = (
                penalty_by_gcv(x[free:, varies] / scales[varies], y[free:], self.nobs - free) if any(varies) else 0
            )
        # The penalty is one more row of data for each column, which says that its coefficient is zero.
        prior = np.diag(np.append(np.sqrt(self.penalty) * scales, 0))
        solution = solve(householder(np.vstack([r_factor, prior])))
        self.rank = solution.rank - float(np.sum((prior[:-1, :-1] @ solution.cov_factor) ** 2))
        self.deviance = float(np.sum((y - x @ solution.coefficients) ** 2))
        variance = self.deviance / (self.nobs - self.rank) if self.nobs > self.rank else np.nan
        coefficients = solution.with_aliased(solution.coefficients)
        parameters = Parameters(design.recipe, coefficients, solution.cov_factor, variance, self.df_residual)
        ml_dispersion = self.deviance / self.nobs
        self.estimate = FamilyEstimate.of(parameters, solution.null_space, GAUSSIAN, ml_dispersion=ml_dispersion)

    @cached_property
    def likelihood(self) -> Likelihood | None:
        return Likelihood.of(GAUSSIAN, normal_log_likelihood(self.design, self.deviance), self.rank, maximised=False)

    def details(self) -> dict[str, float]:
        chosen = ", chosen by GCV" if self.spec.settings["penalty"] is None else ""
        sigma = np.sqrt(self.parameters.dispersion)
        return {f"Penalty{chosen}": self.penalty, "Effective parameters": self.rank, "Residual standard error": sigma}


def ridge(
    formula: Any, data: Any = None, penalty: float | str | None = None, *, lambda_: float | None = None, **options: Any
) -> Fit:
    """Fit a ridge regression. Columns are scaled as in MASS's `lm.ridge`, and an intercept is not penalised.

    `penalty`, or `lambda_`, is that function's `lambda`. By default, it is the one with the least GCV. The other
    options are those of `lm`, and the fit's `rank` is its effective number of parameters.

    >>> fit = fb.ridge("mpg ~ wt + hp", fb.data("mtcars"), penalty=5)
    >>> fb.coef(fit).round(3).to_dict(), round(fit.rank, 2)
    ({'(Intercept)': 35.54, 'wt': -3.356, 'hp': -0.032}, 2.6)
    """
    if penalty is not None and lambda_ is not None:
        raise FormulaBenchError("lambda_= is R's name for penalty=. Give one of them.")
    return fit_model(formula, data, "ridge", penalty=lambda_ if penalty is None else penalty, **options)
