"""Quantile regression.

The answer is a corner of a linear program, and the iterations of statsmodels only come near it. So they give the start,
and the program is then solved on the rows close to that fit. Each other row enters by its sign alone, which is checked
afterwards (Portnoy and Koenker 1997). Counts can put a third of the rows exactly on the fit, so they have a check of
their own.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import Solution, solve
from formulabench.errors import FormulaBenchError
from formulabench.kinds.saving import SavesLinear
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import least_squares_start
from formulabench.models.spec import Spec
from formulabench.options import real_number

_FEW = 1000  # rows that are solved at once, with no start
_THIN = 0.1  # the share of the rows below which a column is worth keeping sparse
_SKEW = 1e3  # the condition number that the program's tolerances can bear


def _basis(x: Array, start: Solution) -> Array:
    """Combinations of the columns that are orthonormal, or nearly so where that keeps the zeros of a factor."""
    thin = np.count_nonzero(x, axis=0)[start.kept] < _THIN * len(x)
    inverse = np.diag(1 / np.linalg.norm(start.r_factor, axis=0))
    inverse[np.ix_(~thin, ~thin)] = np.linalg.inv(householder(start.r_factor[:, ~thin]))
    if not thin.any() or np.linalg.cond(start.r_factor @ inverse) > _SKEW:
        return start.cov_factor
    return np.eye(start.width)[:, start.kept] @ inverse


def _unit(residuals: Array) -> float:
    """A typical size, since the tolerances of both solvers are absolute."""
    return float(np.median(np.abs(residuals[residuals != 0]))) if residuals.any() else 1.0


def _rough(x: Array, y: Array, tau: float, rows: Array) -> Array:
    from statsmodels.regression.quantile_regression import QuantReg

    with warnings.catch_warnings(action="ignore"):  # it need not converge
        return QuantReg(y[rows] / (unit := _unit(y[rows])), x[rows]).fit(tau, max_iter=30).params * unit


def _held_by_ties(x: Array, residuals: Array, tau: float) -> bool:
    """True if a fit that passes through many rows is the only solution.

    It is if those rows can balance the others with signs strictly between tau - 1 and tau. Newton's method looks for
    such signs in the form of a logistic curve.
    """
    from scipy.special import expit

    tied, signs = x[residuals == 0], np.where(residuals > 0, tau, tau - 1)
    pull, slopes = signs @ x, np.zeros(x.shape[1])
    for _ in range(20):
        shares = expit(tied @ slopes)
        gap, curvature = pull + shares @ tied, (tied.T * (shares * (1 - shares))) @ tied
        if np.linalg.eigvalsh(curvature)[0] < 1:  # the tied rows leave some direction free, or are nearly used up
            return False
        if np.abs(gap).max() < 1e-7:
            return True
        slopes -= np.linalg.solve(curvature, gap)
    return False


def _residuals(x: Array, y: Array, coefficients: Array) -> Array:
    """With zeros in place of rounding errors."""
    residuals = y - x @ coefficients
    return np.where(np.abs(residuals) < 1e-14 * (np.abs(x) @ np.abs(coefficients)), 0, residuals)


def _corner(x: Array, y: Array, tau: float) -> tuple[Array, bool]:
    """The coefficients, for columns from `_basis`, and whether they are sure to be the only solution."""
    from scipy.optimize import linprog

    count, width = x.shape
    reach = np.sqrt(np.einsum("ij,ij->i", x, x)) + 1e-300
    size = max(_FEW, int(np.sqrt(width) * count ** (2 / 3)))
    if 4 * size > count:  # the start would cost more than it saves
        size = count
    start = np.zeros(width)
    if size < count:
        sample = np.random.default_rng(0).choice(count, size, replace=False)
        if 2 * len(np.unique(y[sample].astype(np.float32))) < size:  # with many ties, a sample's solution may be exact
            start = _polished(x[sample], y[sample], tau)[0]
            if _held_by_ties(x, _residuals(x, y, start), tau):
                return start, True
        start = _rough(x, y, tau, sample)
    residuals = y - x @ start
    distance, signs = np.abs(residuals) / reach, np.where(residuals > 0, tau, tau - 1)
    near = np.zeros(count, bool)
    while True:
        near[np.argpartition(distance, min(size, count) - 1)[:size]] = True
        unit, pull = _unit(residuals[near]), np.where(near, 0, signs) @ x
        dual = linprog(
            -residuals[near] / unit,
            A_eq=x[near].T,
            b_eq=-pull,
            bounds=(tau - 1, tau),
            method="highs-ipm",
            options={"presolve": False, "dual_feasibility_tolerance": 1e-10},
        )
        if not dual.success or dual.x is None:  # the near rows cannot balance the others
            if near.all():
                raise FormulaBenchError(f"rq() found no solution, so check for extreme values. {dual.message}")
            size *= 2
            continue
        step = -dual.eqlin.marginals * unit
        crossed = ~near & ((residuals - x @ step) * np.sign(signs) < -1e-9 * unit)
        if not crossed.any():
            return start + step, np.sum((dual.x > tau - 1 + 1e-9) & (dual.x < tau - 1e-9)) >= width
        if crossed.sum() > size:
            size *= 2
        else:
            near |= crossed


def _polished(x: Array, y: Array, tau: float) -> tuple[Array, Array, bool]:
    """The coefficients, the residuals, and whether they are unique. Residuals far smaller than y are solved again."""
    coefficients, residuals = np.zeros(x.shape[1]), y
    for _ in range(3):
        unit, (step, unique) = _unit(residuals), _corner(x, residuals, tau)
        coefficients += step
        residuals = _residuals(x, y, coefficients)
        if _unit(residuals) > 1e-3 * unit:
            break
    return coefficients, residuals, unique


def _bandwidth(tau: float, count: int) -> float:
    """Hall and Sheather's (1988), halved until it fits between 0 and 1."""
    from scipy.special import ndtri

    z = ndtri(tau)
    width = (1.5 * ndtri(0.975) ** 2 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1) / count) ** (1 / 3)
    while width >= min(tau, 1 - tau):
        width /= 2
    return width


def _sandwich(x: Array, y: Array, tau: float) -> Array:
    """A factor of the covariance. Each row's density comes from the distance between two neighbouring quantiles."""
    width = _bandwidth(tau, len(y))
    spacings = x @ (_corner(x, y, tau + width)[0] - _corner(x, y, tau - width)[0])
    densities = 2 * width / np.where(spacings > 1e-8 * _unit(y), spacings, np.inf)
    bread = solve(householder(np.column_stack([x * np.sqrt(densities)[:, None], y])))
    inverse = bread.cov_factor @ bread.cov_factor.T if bread.rank == x.shape[1] else np.full((x.shape[1],) * 2, np.nan)
    return np.sqrt(tau * (1 - tau)) * inverse @ householder(x).T


class QuantileFit(SavesLinear, kind="rq"):
    r_signature, saved_loss = "rq formula tau data subset weights na.action contrasts", "quantile"
    about_errors = 'Standard errors are a sandwich with local densities, as with se = "nid" in R.'
    estimate_heading = "Value"
    tau: float

    @classmethod
    def configure(cls, env: Mapping[str, Any], tau: Any = 0.5) -> dict[str, Any]:
        return {"tau": real_number("tau", tau, lambda x: 0 < x < 1, "one number between 0 and 1")}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        (x, data), start = self.arrays(), least_squares_start(design, "rq()")
        self.tau, self.rank = spec.settings["tau"], start.rank
        weights = np.ones(len(x)) if data.weights is None else data.weights
        shares, basis = weights / weights.mean(), _basis(x, start) * np.sqrt(weights.sum())
        y = data.less_offset * shares
        x = x @ basis * shares[:, None]  # columns of one size, whatever the units of the data
        solution, residuals, unique = _polished(x, y, self.tau)
        self.rho = float(residuals @ (self.tau - (residuals < 0)) * weights.mean())
        self.deviance = float(np.sum(residuals**2 / shares) * weights.mean())
        variance, factor = self.deviance / self.df_residual, basis @ _sandwich(x, residuals, self.tau)
        recipe, coefficients = design.recipe, start.with_aliased(basis @ solution)
        parameters = Parameters(recipe, coefficients, factor / (np.sqrt(variance) or 1), variance, self.df_residual)
        self.estimate = LinearEstimate(recipe, parameters, start.null_space)
        if not unique:
            self.notes += ("The solution may not be unique: other coefficients may fit as well.",)
        if np.isnan(factor).any():
            self.notes += ("There are no standard errors, since neighbouring quantiles coincide in too many rows.",)

    def details(self) -> dict[str, float]:
        return {"Quantile (tau)": self.tau, "Sum of check losses": self.rho}


def rq(formula: Any, data: Any = None, tau: float | None = None, **options: Any) -> Fit:
    """Fit a quantile of the response, by default its median, as quantreg's `rq` does. The options are those of `lm`.

    >>> fb.coef(fb.rq("dist ~ speed", fb.data("cars"), tau=0.9)).round(3).to_dict()
    {'(Intercept)': -8.857, 'speed': 4.714}
    """
    return fit_model(formula, data, "rq", tau=tau, **options)
