"""An analysis of variance from a linear model, and its tables of means and effects."""

from dataclasses import replace
from typing import Any

import numpy as np

import formulabench as fb
from formulabench.errors import one_of
from formulabench.kinds import as_fit
from formulabench.models.abilities import is_linear_model
from formulabench.paste.fields import model_frame
from formulabench.paste.fitting import run_again
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define, run_code
from formulabench.rlang.calls import BINDINGS, binder
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.tree import Call
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import is_factor

_AOV = "aov"
_OF_FORMULA = BINDINGS[_AOV]


def _aov(session: Session, **given: Promise) -> Any:
    """Given an `lm` alone, it fits that model's rows, with its weights."""
    if list(given) != ["formula"] or not isinstance(fit := given["formula"].force(), fb.Fit):
        return _OF_FORMULA.run(session, **given)
    if not is_linear_model(fit) or not (made := session.calls.get(fit.design)):
        raise Refusal("aov() takes a formula, or an lm() that this script has fitted.")
    env = given["formula"].env
    again = run_again(session, Call(_AOV, made.call.arguments), env, made.home() or env, [])
    if not (fb.coef(again).round(9).equals(fb.coef(fit).round(9)) and again.nobs == fit.nobs):
        raise Refusal("The model's data has changed since it was fitted. Give aov() a formula and data.")
    return again


BINDINGS[_AOV] = replace(_OF_FORMULA, run=_aov)

# In an orthogonal design, a term's effects are the means of what the earlier terms leave.
[_SWEEP] = parse_script("""{
    y <- frame[[1]]; left <- y - mean(y); tables <- if (means) list(`Grand mean` = mean(y)) else list(); n <- list()
    for (term in names(terms)) {
        by <- frame[terms[[term]]]
        tables[[term]] <- tapply(if (means) y else left, by, mean); n[[term]] <- table(by)
        left <- left - ave(left, do.call(interaction, unname(as.list(by))))
    }
    if (all(sapply(n, function(x) all(x == x[1])))) n <- sapply(n, max)
    list(left = left, found = structure(list(tables = tables, n = n), class = "tables_aov"))
}""")


@binder("Means and effects")("model.tables", "x type !se")
def model_tables(session: Session, x: Any, type: str = "effects") -> Any:
    fit, type = as_fit(x), next((each for each in ("effects", "means") if each.startswith(type)), type)
    if is_linear_model(fit) and fit.recipe.intercept and not fit.recipe.weights:
        frame = model_frame(session, fit)
        terms = {term.label: to_r([each.label for each in term.variables]) for term in fit.recipe.terms[1:]}
        if terms and all(is_factor(column) or column.type == "character" for column in frame.values[1:]):
            means = to_r(one_of("type", type, ["effects", "means"]) == "means")
            swept = run_code(session, _SWEEP, frame=frame, terms=to_r(terms), means=means)
            left = cells(swept.get("left"))
            if np.allclose(left, fb.residuals(fit).dropna(), 0, 1e-9 * np.ptp(cells(frame.values[0]))):
                return swept.get("found")
    raise Refusal("model.tables() takes an orthogonal design of factors, with one error. For others, use emmeans().")


define(
    "",
    r"""
    print <- function(x, digits = 4, ...) {
        cat(if (names(x$tables)[1] == "Grand mean") "Tables of means\n" else "Tables of effects\n")
        for (term in names(x$tables)) {
            cat("\n", term, "\n"); found <- x$tables[[term]]
            if (term == "Grand mean") cat(format(found), "\n") else print(zapsmall(found), digits = digits)
        }
        invisible(x)
    }
    """,
    of="tables_aov",
)
