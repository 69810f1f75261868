"""Bindings for `loess` and `smooth.spline`."""

import weakref
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import read_formula
from formulabench.diagnostics.smoothers import Loess, SmoothingSpline
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.session import Session
from formulabench.paste.stats.samples import Sample, complete, is_complete, is_formula, samples_of
from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import expose
from formulabench.rlang.coercion import numeric_matrix, string
from formulabench.rlang.conversion import to_frame, to_index
from formulabench.rlang.environments import Language, Promise, enclosed
from formulabench.rlang.frames import data_frame
from formulabench.rlang.indexing import subset as pick
from formulabench.rlang.tree import Node
from formulabench.rlang.values import number
from formulabench.rlang.vectors import Integer, List, is_frame

bind = binder("Smoothers")
expose(Loess, "loess", "enp fitted n one.delta robust trace.hat two.delta")
expose(SmoothingSpline, "smooth.spline", "cv.crit lev pen.crit spar yin")
_PREDICTORS: weakref.WeakKeyDictionary[Loess, tuple[list[Node], Any]] = weakref.WeakKeyDictionary()  # and their scope

bind("loess.control", "surface ?statistics ?trace.hat cell")(lambda **given: given)


@bind("loess", "~formula data ~weights ~subset ?na.action ?model span !enp.target degree family control surface")
def loess(
    formula: Promise,
    data: Any = None,
    weights: Promise | None = None,
    subset: Promise | None = None,
    span: float = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    control: Any = None,
    **settings: Any,
) -> Loess:
    if not is_formula(formula) or len(samples := samples_of(formula, data=data)) < 2:
        raise FormulaBenchError("loess() needs a formula, such as y ~ x.")
    settings, count = dict(control.items() if control else ()) | settings, samples[0].value.size
    given = weights and (weights.within(data) if data else weights.force())
    samples += [Sample("weights", given or Integer(np.ones(count))), Sample("rows", Integer(np.arange(count) + 0.0))]
    if subset:
        is_complete(samples)
        rows = subset.within(data) if data else subset.force()
        samples = [Sample(name, pick(value.bare(), [rows])) for name, value in samples]
    y, *x, w, places = (each.numbers for each in complete(samples))
    index = to_index(data.attributes["row.names"] if is_frame(data) else None, count)[places.astype(int)]
    direct = (
        "surface" in settings and one_of("surface", string(settings["surface"]), ["interpolate", "direct"]) == "direct"
    )
    cell = None if direct else number(settings["cell"]) if "cell" in settings else 0.2
    robust = one_of("family", family, ["gaussian", "symmetric"]) == "symmetric"
    fit = Loess(np.column_stack(x), pd.Series(y, index), w, span, degree, robust, cell)
    written: Language = formula.force()
    predictors = read_formula(written.node, [name for name, _ in data.items()] if data else []).variables[1:]
    _PREDICTORS[fit] = list(predictors), written.env or formula.env
    return fit


@method("predict", "loess", "object newdata se ?na.action ?interval")
def _predict(session: Session, object: Loess, newdata: Any = None, se: bool = False) -> Any:
    index: Any = None
    x = object.x
    if isinstance(newdata, List):
        nodes, env = _PREDICTORS[object]
        columns = [Sample(node.text, session.evaluate(node, enclosed(newdata, env))) for node in nodes]
        is_complete(columns)
        x, index = np.column_stack([each.numbers for each in columns]), to_frame(newdata).index
    elif newdata is not None:
        x = numeric_matrix(newdata)
    if x.shape[1] != object.x.shape[1]:
        raise FormulaBenchError(f"newdata needs {object.x.shape[1]} columns.")
    named = index is not None and len(index) == len(x)
    found = {
        key: pd.Series(each, index) if named and np.ndim(each) else each for key, each in object.predict(x, se).items()
    }
    return found if se else found["fit"]


@bind("smooth.spline", "~x ~y w df spar !lambda cv all.knots nknots ?keep.data")
def smooth_spline(
    x: Promise,
    y: Promise | None = None,
    w: Array | None = None,
    df: float | None = None,
    spar: float | None = None,
    cv: bool = False,
    all_knots: bool = False,
    nknots: int | None = None,
) -> SmoothingSpline:
    if y is None and isinstance(x.force(), List):
        samples = [Sample(*column) for column in data_frame(x.force().items()).items()[:2]]
    else:
        samples = samples_of(x, y, count=2)[:: -1 if is_formula(x) else 1]
    if not is_complete(samples).all():
        raise FormulaBenchError("smooth.spline() takes no missing values.")
    along, response = (each.numbers for each in samples)
    if w is not None and len(w) != len(along):
        raise FormulaBenchError("w needs a weight for each value of x.")
    weights = np.ones(len(along)) if w is None else w
    return SmoothingSpline(along, response, weights, len(along) if all_knots else nknots, spar, df, cv)


@method("predict", "smooth.spline", "object x deriv ?newdata")
def _spline_at(object: SmoothingSpline, x: Array | None = None, deriv: int = 0) -> Any:
    if deriv not in range(4):
        raise FormulaBenchError("deriv must be from 0 to 3.")
    along = object.x if x is None else x
    return {"x": along, "y": object.predict(along, deriv)}


_SMOOTHERS = "loess smooth.spline"
for _generic in ("fitted", "fitted.values"):
    method(_generic, _SMOOTHERS, "object")(lambda object: object.fitted)
for _generic in ("residuals", "resid"):
    method(_generic, _SMOOTHERS, "object")(lambda object: object.residuals)
method("summary", "loess", "object")(lambda object: object)
define(
    "Smoothers",
    """
    loess.smooth <- function(x, y, span = 2 / 3, degree = 1, family = "symmetric", evaluation = 50) {
        known <- !is.na(x + y); rows <- data.frame(x = as.vector(x[known]), y = as.vector(y[known]))
        along <- seq(min(rows$x), max(rows$x), length.out = evaluation)
        list(x = along, y = unname(predict(loess(y ~ x, rows, span = span, degree = degree, family = family), along)))
    }
    """,
)
