"""MASS's `lm.ridge`: one of our ridge fits for each `lambda`, with fields on MASS's scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.errors import unknown
from formulabench.paste.fitting import bind_model
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import method
from formulabench.rlang.classes import expose
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.limits import Refusal

MAX_PENALTIES = 20_000
_FIELDS = ["coef", "scales", "Inter", "lambda", "ym", "xm", "GCV"]


@dataclass(frozen=True, repr=False)
class Ridges:
    in_words = "several ridge fits"
    fits: list[Any]

    def __repr__(self) -> str:
        return f"<{len(self.fits)} ridge fits>"


expose(Ridges, "ridgelm")


def _fit(formula: Any, data: Any, **options: Any) -> Any:
    penalties = np.ravel(options.pop("lambda", 0)).tolist()
    if not 0 < len(penalties) <= MAX_PENALTIES:
        raise Refusal(f"lm.ridge() takes from 1 to {MAX_PENALTIES:,} values of lambda.")
    fits = [fb.ridge(formula, data, each, **options) for each in penalties]
    return Ridges(fits) if len(fits) > 1 else fits[0]


bind_model("lm.ridge", "formula data subset na.action lambda ?model ?x ?y contrasts", _fit)


def _fits(x: Any) -> list[Any]:
    return x.fits if isinstance(x, Ridges) else [x]


def _labels(session: Session, x: Any) -> list[str]:
    return strings(session.built_in("format", session.globals, np.array([fit.penalty for fit in _fits(x)], float)))


@method("coef", "Ridges", "object")
@method("coefficients", "Ridges", "object")
def _coefficients(session: Session, object: Ridges) -> Any:
    table = pd.DataFrame([fb.coef(fit) for fit in object.fits], _labels(session, object))
    return from_matrix(table.rename(columns={"(Intercept)": ""}))


@method("print", "Ridges", "x ?...", silent=True)
def _print(session: Session, x: Ridges) -> Ridges:
    session.show(_coefficients(session, x))
    return x


method("names", "ridgelm", "x")(lambda x: _FIELDS)


@method("$", "ridgelm", "x name")
def _field(session: Session, x: Any, name: str) -> Any:
    if name not in _FIELDS:  # R's object may well have it
        raise Refusal(unknown("field", name, _FIELDS).message)
    fits = _fits(x)
    first, free = fits[0], int(fits[0].recipe.intercept)
    columns = pd.DataFrame(fb.model_matrix(first)).iloc[:, free:]
    scales = np.sqrt(((columns - free * columns.mean()) ** 2).mean())
    match name:
        case "coef":
            table = pd.DataFrame([fb.coef(fit).iloc[free:] * scales for fit in fits], _labels(session, x))
            return from_matrix(table.T) if len(fits) > 1 else table.iloc[0]
        case "GCV":  # MASS does not count the intercept, nor multiply by the rows
            found = np.array([fit.deviance / (fit.df_residual + free) ** 2 for fit in fits])
            return to_r(found).named(_labels(session, x))
        case "lambda":
            return np.array([fit.penalty for fit in fits], float)
        case "xm":
            return columns.mean() if free else np.nan
        case "ym":
            return fb.coef(first) @ fb.model_matrix(first).mean(axis=0) if free else np.nan
    return scales if name == "scales" else free


define(
    "",
    r"""
    select <- function(obj) cat("smallest value of GCV  at", format(obj$lambda[which.min(obj$GCV)]), "\n")
    plot <- function(x, ...) matplot(x$lambda, t(x$coef), type = "l", ...)
    """,
    of="Ridges",
)
