"""Gaussian process regression, on scikit-learn. Its inputs are the columns of the formula, standardised."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, require
from formulabench.models.abilities import Leverage
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.parameters import Parameters
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary, named_vector
from formulabench.options import checks_options

MAX_ROWS, MAX_COLUMNS = 5_000, 50  # time grows with the cube of the rows, and memory with their square
TUNING_ROWS = 500  # the kernel is learned on a fixed sample of this many, and then applied to all
_BLOCK = 2_000  # rows predicted at once


@dataclass(frozen=True, eq=False)
class GaussianProcess(Estimate):
    """Unlike other estimates, this one holds its rows, inside the regressor."""

    regressor: Any
    inputs: Array  # the columns that vary
    centre: Array
    scale: Array

    residual_types = RESIDUAL_TYPES

    def _blocks(self, rows: FittedRows) -> list[Array]:
        x = (rows.x[:, self.inputs] - self.centre) / self.scale
        return [x[at : at + _BLOCK] for at in range(0, len(x), _BLOCK)]

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        return rows.plus_offset(np.concatenate([[], *map(self.regressor.predict, self._blocks(rows))]))

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        errors = np.concatenate([[], *(self.regressor.predict(x, return_std=True)[1] for x in self._blocks(rows))])
        return np.maximum(errors**2 / self.parameters.dispersion - 1, 0)  # scikit-learn's errors include the noise


def _regressor(x: Array, y: Array) -> Any:
    """A smooth curve with a length scale for each column, plus noise, plus a constant whose prior is nearly flat."""
    process = require("sklearn.gaussian_process", "gp")
    kernels, tuned = process.kernels, []
    rows = np.random.default_rng(0).permutation(len(y))[:TUNING_ROWS]
    for length in (1.0, 0.1):  # from a long scale alone, the search can mistake a fast wave for noise
        lengths = np.full(x.shape[1], length * np.sqrt(x.shape[1]))
        curve = kernels.ConstantKernel(1, (1e-4, 1e4)) * kernels.RBF(lengths, (1e-3, 1e3))
        kernel = curve + kernels.WhiteKernel(0.1, (1e-6, 10)) + kernels.ConstantKernel(100, "fixed")
        with warnings.catch_warnings(action="ignore"):  # a scale at its bound only says that a column does not matter
            tuned.append(process.GaussianProcessRegressor(kernel, alpha=0, normalize_y=True).fit(x[rows], y[rows]))
    kernel = max(tuned, key=lambda one: one.log_marginal_likelihood_value_).kernel_
    return process.GaussianProcessRegressor(kernel, alpha=0, optimizer=None, normalize_y=True).fit(x, y)


class GaussianProcessFit(Leverage, kind="gp"):
    about_errors = "Intervals come from the posterior, with the kernel taken as known."

    def __init__(self, spec: Spec, design: Design) -> None:
        from scipy.linalg import lapack

        super().__init__(spec, design)
        recipe, width = design.recipe, len(design.recipe.names)
        if recipe.weights:
            raise FormulaBenchError("gp() takes no weights, since its noise has one variance. Leave them out.")
        if not 3 <= self.nobs <= MAX_ROWS or width - recipe.intercept > MAX_COLUMNS:
            raise FormulaBenchError(
                f"gp() takes 3 to {MAX_ROWS:,} rows and up to {MAX_COLUMNS} columns, and this model has {self.nobs:,} "
                f"and {width - recipe.intercept:,}. Fit a sample or fewer terms, or use lm() with ns()."
            )
        x, data = self.arrays()
        y, inputs = data.less_offset, np.flatnonzero(np.ptp(x, axis=0))
        if not inputs.size or not np.ptp(y):
            raise FormulaBenchError("gp() needs a response that varies, and at least one predictor that does.")
        centre, scale = x[:, inputs].mean(axis=0), x[:, inputs].std(axis=0)
        x = (x[:, inputs] - centre) / scale
        regressor = _regressor(x, y)
        curve, noise = regressor.kernel_.k1.k1, regressor.kernel_.k1.k2.noise_level
        self.length_scales = pd.Series(curve.k2.length_scale * scale, [recipe.names[j] for j in inputs])
        self.rank = self.nobs - noise * np.sum(lapack.dtrtri(regressor.L_, lower=1)[0] ** 2)  # the smoother's trace
        self.deviance = float(np.sum((y - regressor.predict(x)) ** 2))
        variance = noise * y.var()
        parameters = Parameters.none(recipe, dispersion=variance, df=self.df_residual)
        self.estimate = GaussianProcess(recipe, parameters, regressor, inputs, centre, scale, error_variance=variance)

    def details(self) -> dict[str, float]:
        return {"Effective parameters": self.rank, "Standard deviation of the noise": self.parameters.dispersion**0.5}

    @checks_options
    def summary(self) -> Summary:
        return GaussianProcessSummary(self)

    def __repr__(self) -> str:
        return repr(self.summary())


class GaussianProcessSummary(Summary):
    def body(self) -> list[str]:
        return ["Length scales:", named_vector(self.fit.length_scales.index, self.fit.length_scales, gap=2)]


def gp(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a Gaussian process: a smooth surface over the formula's columns, for up to 5,000 rows and 50 columns.

    It has `length_scales` in place of coefficients, and its `rank` is its effective number of parameters. The options
    are those of `lm`, less `weights`. It needs the `gp` extra.

    >>> fit = fb.gp("mpg ~ hp", fb.data("mtcars"))
    >>> fb.predict(fit, {"hp": [100, 200]}).round(1).tolist()
    [23.4, 14.7]
    """
    return fit_model(formula, data, "gp", **options)
