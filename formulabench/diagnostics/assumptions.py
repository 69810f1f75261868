"""Tests of a linear model's assumptions. Most are one more regression, of something made from its residuals.

A weighted fit is tested as the equal-variance model that it stands for: each row times the root of its weight.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import INTERCEPT, Term
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import Solution, solve
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.htest import HTest
from formulabench.inference.variables import bind, present, read_scope
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, refusal
from formulabench.models.distributions import chisq_tail, f_test
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.options import checks_options, whole_number
from formulabench.rlang import values
from formulabench.tables.numbers import format_number, format_p

MAX_LAGGED = 500_000_000  # values: the rows times the order of bgtest


class VarianceTest(HTest):
    """It prints as car's does, and has its fields too. `data_name` holds the variance formula."""

    ChiSquare = property(lambda self: self.statistic)
    Df = property(lambda self: self.parameter["df"])
    p = property(lambda self: self.p_value)

    def __repr__(self) -> str:
        numbers = f"Chisquare = {format_number(self.statistic)}, Df = {self.Df}, p = {format_p([self.p], 5)[0]}"
        return f"{self.method}\nVariance formula: {self.data_name}\n{numbers}"


def linear_model(model: Any, purpose: str) -> Deviance:
    """A linear model that has residuals to test."""
    fit = as_fit(model)
    if not (isinstance(fit, Deviance) and fit.family.linear):
        raise refusal(fit, purpose, "a least-squares fit, by lm()")
    if fit.exact:
        raise FormulaBenchError(f"The model fits exactly, so {purpose} has no residuals to test. Use fewer terms.")
    return fit


def in_sequence(fit: Fit, order_by: Any, purpose: str) -> tuple[FittedRows, Array]:
    """The rows, and the indices of those with any weight: in the order of the data, or of a variable."""
    rows = fit.rows(purpose)
    order = np.flatnonzero(rows.prior_weights)
    if order_by is None:
        return rows, order
    key = present(rows.frame, "order_by", bind(fit, "order_by", order_by))
    keys = key.codes if isinstance(key, values.Factor) else values.numbers(key)
    return rows, order[np.argsort(keys[order], kind="stable")]


def _regress(
    fit: Fit, design: Design, terms: Sequence[Term], further: Callable[[FittedRows], list[Array]], weighted: bool = True
) -> Solution:
    """An auxiliary regression: of the last `further` column, on the terms and the other `further` columns."""
    estimate = fit.estimate

    def of_part(rows: FittedRows) -> Array:
        weights = rows.observed.weights
        if weights is not None and not weighted:
            weights = weights > 0
        return r_factor_of(rows.frame.columns(terms).with_columns(*further(rows)), weights)

    return solve(merge(design.over(lambda frame: FittedRows(frame, estimate), fit.design.reads)(of_part)))


def _gain(solution: Solution, known: int, purpose: str) -> tuple[float, int]:
    """The sum of squares, and the degrees of freedom, of the columns after the first few."""
    if not len(effects := solution.effects[solution.kept >= known]):
        raise FormulaBenchError(f"{purpose} has nothing to test: its columns add nothing here. Add a predictor.")
    return float(effects @ effects), len(effects)


def _added_columns(fit: Fit, solution: Solution, method: str, symbol: str) -> HTest:
    """The F test of the columns after the model's own."""
    squares, df = _gain(solution, len(fit.recipe.names), f"The {method}")
    if (left := fit.nobs - solution.rank) < 1:
        raise FormulaBenchError(f"The {method} needs more than {solution.rank} rows. Use fewer terms or a lower order.")
    f, p = map(float, f_test(squares, df, solution.rss / left, left))
    return HTest(method, fit.name or fit.formula, symbol, f, {"df1": df, "df2": left}, p)


def _chisq(fit: Fit, method: str, symbol: str, statistic: float, df: float) -> HTest:
    return HTest(method, fit.name or fit.formula, symbol, statistic, {"df": df}, float(chisq_tail(statistic, df)))


def _variance_regression(fit: Fit, design: Design, along_fitted: bool = False) -> Solution:
    """Of the squared residuals over their mean: on the design's terms, or else on the fitted values."""
    if design.nobs != fit.nobs:
        raise FormulaBenchError("The variance formula has missing values in rows of the fit. Refit it without those.")
    terms, variance = () if along_fitted else design.recipe.terms[design.recipe.intercept :], fit.deviance / fit.nobs

    def further(rows: FittedRows) -> list[Array]:
        return [*([rows.mu] if along_fitted else []), rows.residuals("pearson") ** 2 / variance]

    return _regress(fit, design, [INTERCEPT, *terms], further, weighted=False)


@checks_options
def bptest(model: Any, varformula: Any = None, studentize: bool = True) -> HTest:
    """Breusch and Pagan's test: does the variance follow the predictors, or the terms of `varformula`?

    >>> fb.bptest(fb.lm("dist ~ speed", fb.data("cars")))
        studentized Breusch-Pagan test
    <BLANKLINE>
    data:  dist ~ speed
    BP = 3.2149, df = 1, p-value = 0.07297
    """
    fit = linear_model(model, "bptest()")
    design = fit.design if varformula is None else fit.widened(read_scope(fit, varformula))
    solution = _variance_regression(fit, design)
    squares, df = _gain(solution, 1, "bptest()")
    statistic = fit.nobs * squares / (squares + solution.rss) if studentize else squares / 2
    return _chisq(fit, "studentized " * studentize + "Breusch-Pagan test", "BP", statistic, df)


@checks_options
def ncvTest(model: Any, var_formula: Any = None) -> VarianceTest:
    """The score test of constant variance: does it follow the fitted values, or the terms of `var_formula`?

    >>> fb.ncvTest(fb.lm("mpg ~ wt + hp", fb.data("mtcars")))
    Non-constant Variance Score Test
    Variance formula: ~ fitted.values
    Chisquare = 0.7012015, Df = 1, p = 0.40238
    """
    fit = linear_model(model, "ncvTest()")
    scope = None if var_formula is None else read_scope(fit, var_formula)
    solution = _variance_regression(fit, fit.widened(scope) if scope else fit.design, along_fitted=not scope)
    squares, df = _gain(solution, 1, "ncvTest()")
    shown, p = " + ".join(scope.labels) if scope else "fitted.values", float(chisq_tail(squares / 2, df))
    return VarianceTest("Non-constant Variance Score Test", f"~ {shown}", "Chisquare", squares / 2, {"df": df}, p)


@checks_options
def bgtest(model: Any, order: int = 1, order_by: Any = None, type: str = "Chisq") -> HTest:
    """Breusch and Godfrey's test of serial correlation, up to the lag `order`. `type` is "Chisq" or "F".

    >>> round(fb.bgtest(fb.lm("Employed ~ GNP", fb.data("longley")), order=2).p_value, 2)
    0.27
    """
    fit, type = linear_model(model, "bgtest()"), one_of("type", type, ["Chisq", "F"])
    most = min(fit.df_residual - 1, max(1, MAX_LAGGED // fit.design.count))
    order = whole_number("order", order, 1, most, " with these rows")
    rows, indices = in_sequence(fit, order_by, "bgtest()")
    residuals, lags = rows.residuals("pearson")[indices], np.zeros((order, rows.frame.count))
    for lag, column in enumerate(lags, 1):
        column[indices[lag:]] = residuals[:-lag] / np.sqrt(rows.prior_weights[indices[lag:]])
    solution = _regress(fit, fit.design, fit.recipe.terms, lambda _: [*lags, rows.residuals("response")])
    method = f"Breusch-Godfrey test for serial correlation of order up to {order}"
    test = _added_columns(fit, solution, method, "LM test")
    if type == "F":
        return test
    statistic, df = fit.nobs * float(solution.effects @ solution.effects) / fit.deviance, test.parameter["df1"]
    return _chisq(fit, method, test.symbol, statistic, df)


@checks_options
def resettest(model: Any, power: int | Iterable[int] = (2, 3), type: str = "fitted") -> HTest:
    """Ramsey's test of the form: do powers add anything?

    They are of the "fitted" values, of each numeric "regressor", or of their first principal component, "princomp".

    >>> round(fb.resettest(fb.lm("mpg ~ wt", fb.data("mtcars"))).p_value, 3)
    0.013
    """
    fit, type = linear_model(model, "resettest()"), one_of("type", type, ["fitted", "regressor", "princomp"])
    recipe, powers = fit.recipe, sorted(set(power)) if isinstance(power, Iterable) else [power]
    if not all(k in range(2, 21) for k in powers):
        raise FormulaBenchError(f"power takes whole numbers from 2 to 20, such as [2, 3]. Got {power!r}.")
    numeric = [term for term in recipe.terms if len(term.variables) == 1 and term.variables[0].levels is None]

    def bases(rows: FittedRows) -> Array:
        return rows.mu[None] if type == "fitted" else rows.frame.columns(numeric).dense().T

    means = sum(fit.reduce(lambda rows: bases(rows) @ (rows.prior_weights > 0)[:, None])) / fit.nobs
    mixing = None
    if type == "princomp" and numeric:
        scatter = sum(fit.reduce(lambda rows: (x := (bases(rows) - means) * (rows.prior_weights > 0)) @ x.T))
        mixing = np.linalg.eigh(scatter)[1][:, -1:].T
    # R leaves regressors uncentred. With every lower power present that is the same test, but loses a year's digits.
    complete = powers == list(range(2, len(powers) + 2))
    centred = type == "princomp" or (recipe.intercept and (type == "fitted" or complete))

    def further(rows: FittedRows) -> list[Array]:
        x = bases(rows) - means * centred
        x = x if mixing is None else mixing @ x
        raised = [functools.reduce(np.multiply, [base] * int(k)) for k in powers for base in x]
        return [*raised, rows.residuals("response")]

    return _added_columns(fit, _regress(fit, fit.design, recipe.terms, further), "RESET test", "RESET")
