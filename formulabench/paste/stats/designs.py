"""Tables of means and effects from an analysis of variance."""

from typing import Any

import numpy as np

import formulabench as fb
from formulabench.errors import one_of
from formulabench.kinds import as_fit
from formulabench.models.abilities import is_linear_model
from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define, run_code
from formulabench.rlang.calls import binder
from formulabench.rlang.conversion import to_r
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import is_factor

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
