"""What a question needs of a fit: the right kind, a covariance, or further variables on its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.formula import Formula
from formulabench.design.functions import freeze
from formulabench.design.learning import Design, learn
from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.linear import LinearFit
from formulabench.models.model_list import as_fit
from formulabench.models.spec import specify
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node

Classical = LinearFit | GeneralizedFit


def is_classical(fit: Fit) -> bool:
    return fit.kind in ("lm", "glm", "glm_nb")


def classical(model: Any, purpose: str) -> Classical:
    """A fit by least squares or maximum likelihood, or else a refusal."""
    fit = as_fit(model)
    if not (is_classical(fit) and isinstance(fit, Classical)):
        raise FormulaBenchError(
            f"{purpose} does not apply to a fit by {fit.kind}(). Fit the formula with lm() or glm() for that."
        )
    return fit


def without_aliases(fit: Fit, purpose: str) -> None:
    if gone := list(fit.coefficients.index[np.isnan(fit.estimate.coefficients)]):
        raise FormulaBenchError(
            f"{purpose} is not defined with aliased coefficients: {listing(gone)}. Take their terms out of the formula."
        )


def fits_exactly(fit: Classical) -> bool:
    """Are the residuals only rounding, thirteen digits below the fitted values?"""
    return not fit.df_residual or fit.deviance <= 1e-26 * (fit.solution.effects @ fit.solution.effects)


def covariance(fit: Fit, vcov: Any) -> Array:
    """A matrix that the user gave, or a function for one, with a row for every coefficient and zeros where aliased."""
    given = vcov(fit) if callable(vcov) else vcov
    names, kept = pd.Index(fit.design.recipe.names), ~np.isnan(fit.estimate.coefficients)
    matrix = np.asarray(given, float) if np.ndim(given) == 2 else np.empty(0)
    covered = np.ones_like(kept) if len(matrix) == len(names) else kept
    labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if matrix.shape != (covered.sum(),) * 2 or (labelled and not given.index.equals(names[covered])):
        raise FormulaBenchError(
            f"vcov must be a matrix with a row and a column for each of {listing(names[kept])}, such as vcovHC(fit)."
        )
    out = np.zeros((len(names),) * 2)
    out[np.ix_(kept, kept)] = matrix[np.ix_(kept[covered], kept[covered])]
    return out


def standard_errors(fit: Fit, vcov: Any) -> Array:
    if vcov is None:
        return fit.standard_errors
    with np.errstate(invalid="ignore"):
        return np.sqrt(covariance(fit, vcov).diagonal()) + 0 * fit.estimate.coefficients


def bind(fit: Fit, name: str, given: Any) -> Node:
    """One more variable: a column's name, R text, or Python values."""
    source = fit.design.source
    if isinstance(given, str):
        given = Name(given) if given in source.column_indices else given.strip().removeprefix("~")
    elif isinstance(given, list | np.ndarray) and np.shape(given) == (fit.design.count,):  # for the fit's rows alone
        given = pd.Series(given, fit.design.frame(f"{name} from Python values").index)
    return freeze(Binder(source, fit.spec.arguments.get("env")).argument(name, given), source)


def present(frame: Frame, name: str, expr: Node) -> values.Vector:
    """The values of such a variable, which every row of the fit must have."""
    value = frame.value(expr)
    if isinstance(value, values.Matrix) or values.missing(value).any():
        raise FormulaBenchError(f"{name} needs one value for each row of the fit, and none may be missing.")
    return value


def read_scope(fit: Fit, scope: Any) -> Formula:
    """A formula or one term, in which a dot stands for the fit's terms."""
    if not isinstance(scope, str | Node | Formula):
        raise FormulaBenchError(f'A scope of terms is a formula, such as "~ . + x". Got {scope!r}.')
    text = str(scope)
    return fit.design.plan.formula.update(text if "~" in text else f"~ {text}")


def widened(fit: Fit, formula: Formula) -> Design:
    """The design of a formula with further variables, on those of the fit's rows that have them."""
    design = fit.design
    plan = specify(formula, design.source, fit.spec.kind, **{**fit.spec.arguments, "start": None}).plan
    wider = learn(replace(plan, complete=design.plan.complete), design.source)
    return replace(wider, recipe=replace(wider.recipe, response=design.recipe.response))
