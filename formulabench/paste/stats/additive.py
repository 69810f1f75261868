"""Bindings for mgcv. `gam` itself is bound with the other kinds."""

from typing import Any

import numpy as np

import formulabench as fb
from formulabench.kinds import as_fit
from formulabench.models.abilities import Smooths, needing
from formulabench.models.estimate import FittedRows
from formulabench.models.prediction import on_new_rows
from formulabench.paste.delegating import to_option, to_options
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.unfollowed import lose_stream
from formulabench.rlang.calls import Callback, binder, method, refuse
from formulabench.rlang.classes import field
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.environments import Arguments, Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import is_matrix

bind = binder("Additive models")
field(Smooths, "edf")(lambda _, fit: fit.coefficient_edf)
field(Smooths, "Vp")(lambda _, fit: fb.vcov(fit).to_numpy())
# AIC() adds to the edf for the errors of the smoothing parameters, and this field does not.
field(Smooths, "aic")(lambda _, fit: 2 * (fit.rank + fit.family.estimates_dispersion - fit.log_likelihood))
refuse("lo", "use mgcv's s(x), or loess() for one smooth alone")
refuse("bam", 'use gam() with method = "REML"')
refuse("gamm gamm4", 'use gam(), with s(g, bs = "re") for a random effect')
refuse("nb", "give its theta, as in negative.binomial(2), which glm.nb() can estimate")
refuse("vis.gam", "use plot_contour()")
bind("gam.control", "maxit ?...")(lambda **given: given)


def _columns(rows: FittedRows) -> dict[int, Any]:
    return dict(enumerate(rows.x.T))


@method("predict", "Smooths", "object newdata type se.fit exclude ...")
def _predict(
    session: Session, env: Environment, object: Any, dots: Arguments, newdata: Any = None, **given: Any
) -> Any:
    type = to_option(given.get("type"))
    if type == "lpmatrix":
        rows = to_options({"newdata": newdata})["newdata"]
        x = fb.model_matrix(object) if rows is None else on_new_rows(object.estimate, rows, _columns)
        return from_matrix(x.set_axis(object.parameters.names, axis=1))
    if excluded := strings(given.pop("exclude", None)):
        if {*excluded} != {each.label for each in object.smooths if any(v.random for v in each.term.variables)}:
            raise Refusal('exclude takes all the random effects, and no other smooth. Use type = "terms".')
        given["re_form"] = to_r(np.nan)
    options = [(name.replace("_", "."), x) for name, x in given.items()]
    found = session.functions["predict"]([(None, object), (None, newdata), *options, *dots], session, env)
    if type != "terms" or not is_matrix(found):
        return found
    labels = {smooth.term.label: smooth.label.partition("):")[0].rstrip(")") + ")" for smooth in object.smooths}
    return found.shaped(found.dim, [found.dimnames[0], [labels.get(name, name) for name in found.colnames]])


@bind("k.check", "b ?subsample ?n.rep")
def k_check(session: Session, b: Any) -> Any:
    lose_stream(session, "k.check()")
    return from_matrix(needing(Smooths, as_fit(b), "k.check()").k_check)


@bind("gam.check", "b ?...", silent=True)
def gam_check(session: Session, b: Any) -> None:
    table = needing(Smooths, as_fit(b), "gam.check()").k_check
    lose_stream(session, "gam.check()")
    print(f"Method: {b.method}", *(b.caveats() or [f"full convergence after {b.iter} iterations."]), "", sep="\n")
    print("Basis dimension (k) checking results. With a k-index below 1, a low p-value may mean that k is too low.\n")
    print(table, *b.basis_notes(), sep="\n")
    session.show(fb.plot(b, which=[2, 1, 3]))


@bind("draw", "object select constant fun !parametric residuals !unconditional !overall_uncertainty ?...")
def draw(
    object: Any, select: Any = None, constant: float = 0, fun: Callback | None = None, residuals: bool = False
) -> Any:
    """gratia's, which is drawn when it is printed."""
    fit, trans = needing(Smooths, as_fit(object), "draw()"), fun and (lambda x: cells(fun(x)))
    return fb.plot(fit, select=to_option(select), shift=constant, trans=trans, residuals=residuals)


@bind("plot.gam plot.Gam", "~...", silent=True)
def plot_gam(session: Session, env: Environment, dots: Arguments) -> None:
    session.apply(session.functions["plot"], dots, None, env)


define(  # the test functions of Gu and Wahba (1991)
    "Additive models",
    """
    gamSim <- function(eg = 1, n = 400, dist = "normal", scale = 2, verbose = TRUE) {
        stopifnot(eg == 1); if (verbose) cat("Gu & Wahba 4 term additive model\\n")
        x0 <- runif(n); x1 <- runif(n); x2 <- runif(n); x3 <- runif(n)
        f0 <- 2 * sin(pi * x0); f1 <- exp(2 * x1)
        f2 <- 0.2 * x2^11 * (10 * (1 - x2))^6 + 10 * (10 * x2)^3 * (1 - x2)^10; f <- f0 + f1 + f2
        dist <- match.arg(dist, c("normal", "poisson", "binary"))
        f <- switch(dist, normal = f, poisson = f * scale, binary = (f - 5) * scale)
        y <- switch(dist, normal = f + rnorm(n, 0, scale), poisson = rpois(n, exp(f)), binary = rbinom(n, 1, plogis(f)))
        data.frame(y, x0, x1, x2, x3, f, f0, f1, f2, f3 = 0)
    }
    """,
    draws=True,
)
