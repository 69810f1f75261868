"""Bindings for glmnet, which takes a matrix where other fitters take a formula, and gives a column for each penalty."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench import rng
from formulabench.errors import FormulaBenchError
from formulabench.kinds.elastic_net.fit import cv_glmnet, glmnet
from formulabench.models.abilities import PenaltyPath
from formulabench.options import check_options, whole_number
from formulabench.paste.delegating import to_option
from formulabench.rlang import values
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_matrix, numeric_matrix, strings
from formulabench.rlang.conversion import from_matrix, to_index, to_user
from formulabench.rlang.vectors import is_frame, is_matrix

bind = binder("Fitting")
_MORE = "standardize intercept penalty.factor ?thresh ?maxit control"
_GLMNET = f"x y family weights offset alpha nlambda lambda.min.ratio lambda {_MORE}"
_CV_GLMNET = f"x y weights offset lambda type.measure nfolds foldid family alpha nlambda lambda.min.ratio {_MORE}"
_COLUMNS = {"weights": "weights", "offset": "offset", "foldid": "folds"}
_RESPONSE, _OFFSET = ".y", ".offset"


def _matrix(name: str, x: Any) -> pd.DataFrame:
    if not is_matrix(x) and not is_frame(x):
        raise FormulaBenchError(f"{name} needs a matrix, such as model.matrix(y ~ ., d)[, -1].")
    x = as_matrix(x)
    names = [own or f"V{j + 1}" for j, own in enumerate(x.colnames)]
    return pd.DataFrame(numeric_matrix(x), to_index(x.dimnames[0], x.dim[0]), names, copy=True)


def _per_row(name: str, given: Any, rows: pd.DataFrame) -> Any:
    column = values.to_python(values.vector(as_matrix(given) if is_frame(given) else given).bare())
    if len(column) != len(rows):
        raise FormulaBenchError(f"{name} has {len(column):,} values, but the matrix has {len(rows):,} rows.")
    return column


def _fit(fitter: Callable[..., Any], x: Any = None, y: Any = None, intercept: Any = True, **given: Any) -> Any:
    control = given.pop("control", None)
    check_options(strings(control and control.names), ["thresh", "maxit"], "control")  # the fit is exact
    data = _matrix("x", x)
    if (is_matrix(y) or is_frame(y)) and as_matrix(y).dim[1] > 1:
        raise FormulaBenchError("y needs one column. For counts, give the shares of successes, and weights=.")
    data[_RESPONSE] = _per_row("y", y, data)
    options = {own: _per_row(key, given.pop(key), data) for key, own in _COLUMNS.items() if given.get(key) is not None}
    options |= {key + "_" * (key == "lambda"): to_option(value) for key, value in given.items() if value is not None}
    if fitter is cv_glmnet and "folds" not in options:  # from R's stream, so that set.seed() gives R's folds
        folds = np.arange(len(data)) % whole_number("nfolds", options.get("nfolds", 10), 3)
        options["folds"] = rng.sample(folds)
    formula = f"{_RESPONSE} ~ ." + " - 1" * (not values.flag(intercept))
    if "offset" in options:
        data[_OFFSET], formula = options.pop("offset"), f"{formula} - {_OFFSET} + offset({_OFFSET})"
    return fitter(formula, data, **options)


bind("glmnet", _GLMNET)(functools.partial(_fit, glmnet))
bind("cv.glmnet", _CV_GLMNET, draws=True)(functools.partial(_fit, cv_glmnet))


def _by_penalty(fit: PenaltyPath, s: Any, ask: Callable[[Any], pd.Series]) -> pd.DataFrame:
    """A column for each penalty asked for; by default, for the chosen one or else for all."""
    if s is None and not fit.cross_validated:
        asked = {f"s{i}": each for i, each in enumerate(fit.lambda_)}
    else:
        penalties = np.ravel("lambda.1se" if s is None else to_option(s)).tolist()
        asked = {each if isinstance(each, str) else f"s={each:.7g}": each for each in penalties}
    return pd.DataFrame({name: ask(fit.at(s=each)) for name, each in asked.items()})


def coefficients(fit: PenaltyPath, s: Any = None) -> Any:
    found = _by_penalty(fit, s, lambda at: at.coefficients).rename(lambda name: name.strip("`"))
    return from_matrix(found if fit.recipe.intercept else found.reindex(["(Intercept)", *found.index], fill_value=0.0))


def predictions(fit: PenaltyPath, newx: Any, s: Any = None, newoffset: Any = None, **given: Any) -> Any:
    """As in R, the columns of `newx` go by position."""
    options = {key: to_user(value) for key, value in given.items() if value is not False}
    if options.get("type") in ("coef", "coefficients"):
        return coefficients(fit, s)
    if options.get("type") == "nonzero":
        held = _by_penalty(fit, s, lambda at: at.coefficients[fit.beta.index] != 0)
        return {name: np.flatnonzero(column) + 1 for name, column in held.items()}
    rows, names = _matrix("newx", newx), [name.strip("`") for name in fit.beta.index]
    if rows.shape[1] != len(names):
        raise FormulaBenchError(f"newx has {rows.shape[1]:,} columns, and the fit has {len(names):,}.")
    rows.columns = names
    if fit.recipe.offset:
        if newoffset is None:
            raise FormulaBenchError("The fit has an offset. Give that of the new rows as newoffset=.")
        rows[_OFFSET] = _per_row("newoffset", newoffset, rows)
    return from_matrix(_by_penalty(fit, s, lambda at: at.predict(rows, **options)))
