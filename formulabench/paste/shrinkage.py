"""Bindings for glmnet, which takes a matrix where other fitters take a formula, and gives a column for each penalty."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench import rng
from formulabench.errors import FormulaBenchError
from formulabench.kinds import cv_glmnet, glmnet
from formulabench.models.abilities import PenaltyPath
from formulabench.options import check_options, whole_number
from formulabench.paste import objects
from formulabench.paste.objects import RMatrix, to_option, to_user
from formulabench.paste.table import MAKE_MODELS, binder
from formulabench.rlang import values

bind = binder("Fitting")
_MORE = "standardize intercept penalty.factor ?thresh ?maxit control"
_GLMNET = f"x y family weights offset alpha nlambda lambda.min.ratio lambda {_MORE}"
_CV_GLMNET = f"x y weights offset lambda type.measure nfolds foldid family alpha nlambda lambda.min.ratio {_MORE}"
_COLUMNS = {"weights": "weights", "offset": "offset", "foldid": "folds"}
_RESPONSE, _OFFSET = ".y", ".offset"


def _matrix(name: str, x: Any) -> pd.DataFrame:
    if not isinstance(x, pd.DataFrame):
        raise FormulaBenchError(f"{name} needs a matrix, such as model.matrix(y ~ ., d)[, -1].")
    names = objects.names_of(x) or [f"V{j + 1}" for j in range(x.shape[1])]
    return pd.DataFrame(np.column_stack(objects.bare(x).columns), x.index, names)


def _per_row(name: str, given: Any, rows: pd.DataFrame) -> Any:
    column = values.to_python(objects.vector(given))
    if len(column) != len(rows):
        raise FormulaBenchError(f"{name} has {len(column):,} values, but the matrix has {len(rows):,} rows.")
    return column


def _fit(fitter: Callable[..., Any], x: Any = None, y: Any = None, intercept: Any = True, **given: Any) -> Any:
    check_options(
        objects.names_of(given.pop("control", None)) or (), ["thresh", "maxit"], "control"
    )  # the fit is exact
    data = _matrix("x", x)
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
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


MAKE_MODELS.update(["glmnet", "cv.glmnet"])
bind("glmnet", _GLMNET)(functools.partial(_fit, glmnet))
bind("cv.glmnet", _CV_GLMNET)(functools.partial(_fit, cv_glmnet))


def _by_penalty(fit: PenaltyPath, s: Any, ask: Callable[[Any], pd.Series]) -> RMatrix:
    """A column for each penalty asked for; by default, for the chosen one or else for all."""
    if s is None and not fit.cross_validated:
        asked = {f"s{i}": each for i, each in enumerate(fit.lambda_)}
    else:
        penalties = np.ravel("lambda.1se" if s is None else to_option(s)).tolist()
        asked = {each if isinstance(each, str) else f"s={each:.7g}": each for each in penalties}
    return RMatrix({name: ask(fit.at(s=each)) for name, each in asked.items()})


def coefficients(fit: PenaltyPath, s: Any = None) -> RMatrix:
    found = _by_penalty(fit, s, lambda at: at.coefficients).rename(lambda name: name.strip("`"))
    return found if fit.recipe.intercept else found.reindex(["(Intercept)", *found.index], fill_value=0.0)


def predictions(fit: PenaltyPath, newx: Any, s: Any = None, newoffset: Any = None, **given: Any) -> RMatrix:
    """As in R, the columns of `newx` go by position."""
    options = {key: to_user(value) for key, value in given.items() if value is not False}
    if options.get("type") in ("coef", "coefficients"):
        return coefficients(fit, s)
    rows, names = _matrix("newx", newx), [name.strip("`") for name in fit.beta.index]
    if rows.shape[1] != len(names):
        raise FormulaBenchError(f"newx has {rows.shape[1]:,} columns, and the fit has {len(names):,}.")
    rows.columns = names
    if fit.recipe.offset:
        if newoffset is None:
            raise FormulaBenchError("The fit has an offset. Give that of the new rows as newoffset=.")
        rows[_OFFSET] = _per_row("newoffset", newoffset, rows)
    return _by_penalty(fit, s, lambda at: at.predict(rows, **options))
