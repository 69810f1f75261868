"""R's questions of one fitted model."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.formula import read_formula
from formulabench.design.learning import Design, learn
from formulabench.design.new_data import as_fitted
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.covariance import with_errors
from formulabench.kinds import as_fit, fit_model
from formulabench.models.abilities import LeastSquares, refusal
from formulabench.models.fit import Fit
from formulabench.models.fitting import specify
from formulabench.models.likelihood import step_criterion
from formulabench.models.summaries import Printout
from formulabench.options import check_options, checks_options
from formulabench.rlang.tree import Chain, Literal, Node
from formulabench.tables.numbers import format_number


@functools.singledispatch
def summary(model: Any, **options: Any) -> Any:
    """The coefficients with their tests, and the measures of fit. It prints as R's does.

    `vcov` is "HC0" to "HC5", "NeweyWest", a matrix, or a function of the fit. `cluster` is a column, or a formula of
    several; its tests have one degree of freedom fewer than there are clusters. For a GLM, `dispersion` is taken as
    known, in place of the family's or the estimated one.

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
    return with_errors(as_fit(model), options.pop("vcov", None), options.pop("cluster", None)).summary(**options)


@functools.singledispatch
def coef(model: Any, **options: Any) -> Any:
    """The coefficients, NaN where aliased. Of a summary, its table; of an average, `full=True` counts zeros.

    >>> fb.coef(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 37.29, 'wt': -5.34}
    """
    if isinstance(model, Printout) and not isinstance(model, Fit) and hasattr(model, "coefficients"):
        check_options(options, [])
        return model.coefficients
    return as_fit(model).at(**options).coef


def predict(model: Any, newdata: Any = None, *, vcov: Any = None, cluster: Any = None, **options: Any) -> Any:
    """Predictions for new rows, or for the fitted ones: a Series, or with intervals or errors a DataFrame.

    `type` is "link", "response", "original" to undo a transform of the response such as log(y), or "terms" for a
    column for each term; for categories, "class" or "probs". The other options are `interval` ("confidence" or
    "prediction"), `level`, `se_fit`, the `weights` of new rows, and `vcov` and `cluster` as for `summary`.
    `type="mean"` undoes a transform by smearing.

    >>> fit = fb.lm("mpg ~ wt", fb.data("mtcars"))
    >>> fb.predict(fit, {"wt": [3]}, interval="prediction").round(2)
         fit    lwr    upr
    0  21.25  14.93  27.57
    """
    return with_errors(as_fit(model), vcov, cluster).predict(newdata, **options)


@checks_options
def vcov(model: Any) -> pd.DataFrame:
    """The covariance of the coefficients, NaN where aliased.

    >>> fb.vcov(fb.lm("mpg ~ wt", fb.data("mtcars"))).round(2)
                 (Intercept)    wt
    (Intercept)         3.53 -1.01
    wt                 -1.01  0.31
    """
    parameters = as_fit(model).parameters
    factor, aliased = parameters.scaled_factor(), np.where(parameters.aliased, np.nan, 0)
    return pd.DataFrame(factor @ factor.T + aliased + aliased[:, None], parameters.names, parameters.names)


@checks_options
def fitted(model: Any) -> Any:
    """The fitted means, with the data's index.

    >>> round(float(fb.fitted(fb.lm("mpg ~ wt", fb.data("mtcars")))["Valiant"]), 2)
    18.79
    """
    return as_fit(model).fitted_values


@checks_options
def residuals(model: Any, type: str | None = None, seed: int | None = 0) -> Any:
    """Residuals of a `type`: "response" (the default, but for a GLM "deviance"), "pearson", "working" or "partial".

    "quantile" residuals are standard normal if the model is right. Those of counts are randomised, by `seed`.

    >>> round(float(fb.residuals(fb.lm("mpg ~ wt", fb.data("mtcars")))["Valiant"]), 2)
    -0.69
    """
    return as_fit(model).residuals_of(type, seed)


resid, coefficients, fitted_values = residuals, coef, fitted


@checks_options
def weights(model: Any, type: str = "prior") -> Any:
    """The "prior" weights, or the "working" ones of a GLM's last iteration. A linear model without any gives None.

    >>> float(fb.weights(fb.lm("mpg ~ wt", fb.data("mtcars"), weights="carb"))["Mazda RX4"])
    4.0
    """
    fit = as_fit(model)
    prior = one_of("type of weights", type, ["prior", "working"]) == "prior"
    return fit.prior_weights if prior and fit.residual_type == "deviance" else fit.weights


@checks_options
def formula(model: Any) -> str:
    """The formula, with any dot spelled out.

    >>> fb.formula(fb.lm("Volume ~ .", fb.data("trees")))
    'Volume ~ Girth + Height'
    """
    return as_fit(model).formula


@checks_options
def nobs(model: Any) -> int:
    """The number of rows used, less any with a weight of zero.

    >>> fb.nobs(fb.lm("Ozone ~ Wind", fb.data("airquality")))
    116
    """
    return as_fit(model).nobs


@checks_options
def deviance(model: Any) -> Any:
    """The deviance; for a linear model, the residual sum of squares.

    >>> round(fb.deviance(fb.lm("mpg ~ wt", fb.data("mtcars"))), 2)
    278.32
    """
    return as_fit(model).deviance


@checks_options
def df_residual(model: Any) -> float:
    """The residual degrees of freedom.

    >>> fb.df_residual(fb.lm("mpg ~ wt", fb.data("mtcars")))
    30
    """
    return as_fit(model).df_residual


@checks_options
def sigma(model: Any) -> float:
    """The residual standard deviation; for a GLM, the root of the dispersion that its summary shows.

    >>> round(fb.sigma(fb.lm("mpg ~ wt", fb.data("mtcars"))), 3)
    3.046
    """
    fit = as_fit(model)
    if fit.estimate.error_variance is not None:
        return float(np.sqrt(fit.estimate.error_variance))
    if fit.parameters.asymptotic or fit.parameters.dispersion != 1:
        return float(np.sqrt(fit.parameters.dispersion))
    raise refusal(fit, "sigma()", "an error variance or a dispersion, as lm() and glm() have")


class LogLik(float):
    df: float
    nobs: int

    def __repr__(self) -> str:
        return f"'log Lik.' {format_number(self)} (df={self.df:g})"


@checks_options
def logLik(model: Any) -> LogLik:
    """The log-likelihood: a float that also has `df` and `nobs`.

    >>> fb.logLik(fb.lm("mpg ~ wt", fb.data("mtcars")))
    'log Lik.' -80.01471 (df=3)
    """
    fit = as_fit(model)
    value = LogLik(own.value if (own := fit.reported_likelihood) else np.nan)
    value.df, value.nobs = own.df if own else fit.npar, fit.nobs
    return value


def restricted_log_likelihood(fit: Fit) -> LogLik:
    """Of a linear model, to set beside that of a mixed model by REML."""
    counts, value = np.array([fit.nobs, fit.df_residual]), logLik(fit)
    full, restricted = counts * (np.log(2 * np.pi * fit.deviance / counts) + 1)
    factor = fit.parameters.unscaled_factor[~fit.parameters.aliased]
    out = LogLik(value + (full - restricted + np.linalg.slogdet(factor @ factor.T)[1]) / 2)
    out.df, out.nobs = value.df, fit.df_residual
    return out


@checks_options
def extractAIC(model: Any, scale: float = 0, k: float = 2) -> tuple[float, float]:
    """The degrees of freedom and the AIC that `step` uses. For a linear model, it is `AIC` less a constant.

    >>> df, aic = fb.extractAIC(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> df, round(aic, 2)
    (2, 73.22)
    """
    fit = as_fit(model)
    if isinstance(fit, LeastSquares):
        return fit.rank, float(step_criterion(fit.deviance, fit.rank, fit.nobs, k, scale))
    uncounted = len(fit.likelihood.ancillary) if fit.likelihood else 0  # R counts a variance here, but not a theta
    return fit.rank, fit.aic + (k - 2) * fit.rank - 2 * uncounted


def design_of(formula: str | Node, data: Any, all_levels: bool = False, **options: Any) -> Design:
    """For a formula that need have no response. With `all_levels`, a level without rows has its column too."""
    source = as_source(data)
    written = read_formula(formula, source.columns)
    whole = written if written.response else read_formula(Chain([Literal(0.0), written.right], ["~"]))
    return learn(specify(whole, source, **options).plan, source, all_levels=all_levels)


def model_matrix(model: Any, data: Any = None, **options: Any) -> pd.DataFrame:
    """The design matrix of a fit, or of a formula on `data` with the options of `lm`. It has patsy's `design_info`.

    >>> x = fb.model_matrix("~ factor(cyl)", fb.data("mtcars"))
    >>> x.design_info.column_names
    ['(Intercept)', 'factor(cyl)6', 'factor(cyl)8']
    """
    from patsy import DesignInfo

    if isinstance(model, str | Node):
        design = design_of(model, data, **options)
    elif data is not None or options:
        raise FormulaBenchError("With a fit, model_matrix() takes nothing else. For other data, give a formula.")
    else:
        design = as_fit(model).design
    frame, names = design.frame("model_matrix()"), design.recipe.names
    matrix = pd.DataFrame(frame.columns(design.recipe.terms).dense(), frame.index, names, copy=False)
    if names and len(set(names)) == len(names):
        object.__setattr__(matrix, "design_info", DesignInfo(names))  # pandas would take it for a column
    return matrix


def update(model: Any, formula: Any = None, data: Any = None, **changes: Any) -> Fit:
    """Fit again with changes. In the formula, a dot stands for what was there. An option set to None is removed.

    >>> fit = fb.lm("mpg ~ wt + hp", fb.data("mtcars"))
    >>> fb.update(fit, ". ~ . - hp + qsec").formula
    'mpg ~ wt + qsec'
    """
    if hasattr(formula, "columns"):
        raise FormulaBenchError("Give new data by name, as in update(fit, data=new).")
    fit = as_fit(model)
    spec, old, source = fit.spec, fit.design.plan.formula, fit.design.source
    new = old if formula is None else old.update(formula)
    if data is not None and (stale := spec.plan.supplied.keys() - changes.keys()):
        raise FormulaBenchError(
            f"The fit's {min(stale)} were values for its own rows. Give {min(stale)}= for the new data."
        )
    gains_family = changes.get("family") is not None and "family" not in spec.kind.options(spec.model)
    kept = spec.arguments if formula is None else spec.arguments_for(new)
    arguments = {"model": None if gains_family else spec.model, **kept, **changes}
    if data is not None:
        data = as_fitted(as_source(data), [*new.variables, *new.offsets, *spec.plan.reads], source.assigned)
    return fit_model(new, (source.shortened_from or source) if data is None else data, **arguments)
