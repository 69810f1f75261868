"""R's questions of one fitted model."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.formula import read_formula
from formulabench.design.learning import learn
from formulabench.errors import FormulaBenchError, checks_options, one_of
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit, GeneralizedSummary
from formulabench.models.linear import LinearFit
from formulabench.models.model_list import as_fit
from formulabench.models.spec import specify
from formulabench.models.summaries import Summary
from formulabench.rlang.tree import Chain, Literal
from formulabench.tables.numbers import format_number


@functools.singledispatch
@checks_options
def summary(model: Any, dispersion: float | None = None) -> Any:
    """The coefficients with their tests, and the measures of fit. It prints as R's does.

    For a GLM, `dispersion` is taken as known, in place of the family's or the estimated one.

    >>> s = fb.summary(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> s.coefficients
                Estimate Std. Error t value Pr(>|t|)
    (Intercept)  37.2851     1.8776  19.858  < 2e-16 ***
    wt           -5.3445     0.5591  -9.559 1.29e-10 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    >>> round(s.adj_r_squared, 4)
    0.7446
    """
    fit = as_fit(model)
    if dispersion is None:
        return fit.summary()
    if not isinstance(fit, GeneralizedFit) or not dispersion > 0:
        raise FormulaBenchError("dispersion= takes a positive number, and applies to a GLM.")
    return GeneralizedSummary(fit, dispersion)


@functools.singledispatch
def coef(model: Any) -> Any:
    """The coefficients, NaN where aliased. Of a summary, its table.

    >>> fb.coef(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 37.29, 'wt': -5.34}
    """
    return (model if isinstance(model, Summary) else as_fit(model)).coefficients


@functools.singledispatch
def predict(model: Any, newdata: Any = None, **options: Any) -> Any:
    """Predictions for new rows, or for the fitted ones: a Series, or with intervals or errors a DataFrame.

    `type` is "link", "response", "original" to undo a transform of the response such as log(y), or "terms" for a
    column for each term. The other options are `interval` ("confidence" or "prediction"), `level`, `se_fit`, and the
    `weights` of new rows.

    >>> fit = fb.lm("mpg ~ wt", fb.data("mtcars"))
    >>> fb.predict(fit, {"wt": [3]}, interval="prediction").round(2)
         fit    lwr    upr
    0  21.25  14.93  27.57
    """
    return as_fit(model).predict(newdata, **options)


@functools.singledispatch
def vcov(model: Any) -> pd.DataFrame:
    """The covariance of the coefficients, NaN where aliased.

    >>> fb.vcov(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2)
                 (Intercept)    wt
    (Intercept)         3.53 -1.01
    wt                 -1.01  0.31
    """
    estimate = as_fit(model).estimate
    gaps, names = 0 * estimate.coefficients, estimate.recipe.names
    return pd.DataFrame(
        estimate.cov_factor @ estimate.cov_factor.T * estimate.dispersion + gaps + gaps[:, None], names, names
    )


@functools.singledispatch
def fitted(model: Any) -> Any:
    """The fitted means, with the data's index.

    >>> round(float(fb.fitted(fb.lm("mpg ~ wt", fb.data("mtcars")))["Valiant"]), 2)
    18.79
    """
    return as_fit(model).fitted_values


@functools.singledispatch
@checks_options
def residuals(model: Any, type: str | None = None) -> Any:
    """Residuals of a `type`: "response" (the default, but for a GLM "deviance"), "pearson", "working" or "partial".

    >>> round(float(fb.residuals(fb.lm("mpg ~ wt", fb.data("mtcars")))["Valiant"]), 2)
    -0.69
    """
    fit = as_fit(model)
    if type == "partial":
        effects = fit.term_effects()
        return fit.per_row(lambda rows: {term: x + rows.residuals("working") for term, x in effects(rows).items()})
    chosen = type or ("deviance" if fit.kind.startswith("glm") else "response")
    return fit.per_row(lambda rows: rows.residuals(chosen))


resid, coefficients, fitted_values = residuals, coef, fitted


def weights(model: Any, type: str = "prior") -> Any:
    """The "prior" weights, or the "working" ones of a GLM's last iteration. A linear model without any gives None.

    >>> float(fb.weights(fb.lm("mpg ~ wt", fb.data("mtcars"), weights="carb"))["Mazda RX4"])
    4.0
    """
    fit = as_fit(model)
    prior = one_of("type of weights", type, ["prior", "working"]) == "prior"
    return fit.prior_weights if prior and isinstance(fit, GeneralizedFit) else fit.weights


def formula(model: Any) -> str:
    """The formula, with any dot spelled out.

    >>> fb.formula(fb.lm("Volume ~ .", fb.data("trees")))
    'Volume ~ Girth + Height'
    """
    return as_fit(model).formula


@functools.singledispatch
def nobs(model: Any) -> int:
    """The number of rows used, less any with a weight of zero.

    >>> fb.nobs(fb.lm("Ozone ~ Wind", fb.data("airquality")))
    116
    """
    return as_fit(model).nobs


@functools.singledispatch
def deviance(model: Any) -> Any:
    """The deviance; for a linear model, the residual sum of squares.

    >>> round(fb.deviance(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    278.32
    """
    return as_fit(model).deviance


@functools.singledispatch
def df_residual(model: Any) -> float:
    """The residual degrees of freedom.

    >>> fb.df_residual(fb.lm("mpg ~ wt", fb.data("mtcars")))
    30
    """
    return as_fit(model).df_residual


def sigma(model: Any) -> float:
    """The residual standard deviation; for a GLM, the root of the dispersion that its summary shows.

    >>> round(fb.sigma(fb.lm("mpg ~ wt", fb.data("mtcars"))), 3)
    3.046
    """
    return float(np.sqrt(as_fit(model).estimate.dispersion))


class LogLik(float):
    df: float
    nobs: int

    def __repr__(self) -> str:
        return f"'log Lik.' {format_number(self)} (df={self.df:g})"


def logLik(model: Any) -> LogLik:
    """The log-likelihood: a float that also has `df` and `nobs`.

    >>> fb.logLik(fb.lm("mpg ~ wt", fb.data("mtcars")))
    'log Lik.' -80.01471 (df=3)
    """
    fit = as_fit(model)
    value = LogLik(fit.log_likelihood)
    value.df, value.nobs = fit.parameters, fit.nobs
    return value


@checks_options
def extractAIC(model: Any, scale: float = 0, k: float = 2) -> tuple[float, float]:
    """The degrees of freedom and the AIC that `step` uses. For a linear model, it is `AIC` less a constant.

    >>> df, aic = fb.extractAIC(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> df, round(aic, 2)
    (2, 73.22)
    """
    fit: Fit = as_fit(model)
    if not isinstance(fit, LinearFit):
        return fit.rank, fit.aic + (k - 2) * fit.rank - 2 * (fit.kind == "glm_nb")
    with np.errstate(divide="ignore"):
        misfit = fit.deviance / scale - fit.nobs if scale else fit.nobs * np.log(fit.deviance / fit.nobs)
    return fit.rank, float(misfit + k * fit.rank)


def model_matrix(model: Any, data: Any = None, **options: Any) -> pd.DataFrame:
    """The design matrix of a fit, or of a formula on `data` with the options of `lm`. It has patsy's `design_info`.

    >>> x = fb.model_matrix("~ factor(cyl)", fb.data("mtcars"))
    >>> x.design_info.column_names
    ['(Intercept)', 'factor(cyl)6', 'factor(cyl)8']
    """
    from patsy import DesignInfo

    if isinstance(model, str):
        source = as_source(data)
        written = read_formula(model, source.columns)
        whole = written if written.response else read_formula(Chain([Literal(0.0), written.right], ["~"]))
        design = learn(specify(whole, source, **options).plan, source)
    elif data is not None or options:
        raise FormulaBenchError("With a fit, model_matrix() takes nothing else. For other data, give a formula.")
    else:
        design = as_fit(model).design
    frame, names = design.frame("model_matrix()"), design.recipe.names
    matrix = pd.DataFrame(frame.columns(design.recipe.terms).dense(), frame.index, names, copy=False)
    if names and len(set(names)) == len(names):
        object.__setattr__(matrix, "design_info", DesignInfo(names))  # pandas would take it for a column
    return matrix
