"""Bindings that compare, search and draw models."""

from collections.abc import Callable
from typing import Any

import formulabench as fb
from formulabench.kinds import as_fit
from formulabench.paste.delegating import delegate, to_option, to_options
from formulabench.paste.fitting import bind_model
from formulabench.paste.session import Session
from formulabench.rlang.calls import Callback, binder
from formulabench.rlang.conversion import to_user
from formulabench.rlang.environments import MISSING, Environment, Language, Promise
from formulabench.rlang.indexing import subset
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call
from formulabench.rlang.vectors import List, Vector, is_frame
from formulabench.tables import Table


def _several(function: Callable[..., Any]) -> Callable[..., Any]:
    """Call a function of several models, which are named as they are written."""

    def run(dots: list[tuple[str | None, Promise]], **given: Any) -> Any:
        fits = []
        for name, promise in dots:
            x = promise.force()
            entries = x.items() if isinstance(x, List) and not is_frame(x) else [(name or promise.label, x)]
            fits += [(fit := as_fit(to_user(each))).named(key or fit.name) for key, each in entries]
        return function(*fits, **to_options(given))

    return run


bind = binder("Comparing and searching")
bind("anova", "~... test dispersion type ?refit ?ddf")(_several(fb.anova))
bind("AIC", "~... k")(_several(fb.AIC))
bind("BIC", "~...")(_several(fb.BIC))
bind("AICc", "~...")(_several(fb.AICc))
bind_model("regsubsets", "formula data weights nbest nvmax force.in force.out method ?really.big subset", fb.regsubsets)


@bind("dredge", "global.model !beta !evaluate rank fixed ?trace")
def dredge(global_model: Any, rank: Any = "AICc", **given: Any) -> Any:
    return delegate(fb.dredge)(model=global_model, by=rank, **given)


@bind("model.avg", "object ~subset")
def model_avg(object: Any, subset_: Promise | None = None) -> Any:
    return fb.model_avg(to_user(subset(object, [subset_.within(object), MISSING]) if subset_ else object))


@bind("step stepAIC", "object scope scale direction trace !keep steps k ?test")
def step(session: Session, object: Any, trace: bool = True, **given: Any) -> Any:
    chosen = fb.step(to_user(object), trace=trace, **to_options(given))
    if made := session.calls.get(object.design):
        arguments = [Argument("formula", parse(chosen.formula)), *made.call.arguments[1:]]
        session.calls[chosen.design] = made._replace(call=Call(made.call.function, arguments))
    return chosen


bind = binder("Plots")
_LOOK = """title xlab ylab innerCI outerCI lwdInner lwdOuter pointSize dodgeHeight color shape linetype textAngle
numberAngle zeroColor zeroLWD zeroType single ncol sort decreasing names intercept coefficients predictors strict
newNames plot drop by plot.shapes plot.linetypes horizontal factors only shorten interceptName alpha scales
secret.weapon legend.position legend.reverse"""
bind("multiplot", f"~... {_LOOK}")(_several(fb.multiplot))
bind("coefplot", f"model {_LOOK}")(delegate(fb.coefplot))
bind("termplot", "model partial.resid ?rug terms se transform.x plot")(delegate(fb.termplot))
bind("avPlots", "model terms intercept ?...")(delegate(fb.avPlots))
bind("crPlots", "model terms smooth ?...")(delegate(fb.crPlots))


@bind("plot", "x which id.n main add.smooth cook.levels xvar label ?pch ?col ?cex ?las", silent=True)
def plot(session: Session, x: Any, **given: Any) -> None:
    if isinstance(x, Language | Vector | None) and not isinstance(getattr(x, "origin", None), Table):
        raise Refusal("plot() draws models only. Draw data in Python, from the variables that are returned.")
    session.show(delegate(fb.plot)(x=x, **given))


@bind("boxcox", "object lambda plotit ~data", silent=True)
def profile(
    session: Session,
    env: Environment,
    object: Any,
    lambda_: Any = None,
    plotit: bool = True,
    data: Promise | None = None,
) -> Any:
    if isinstance(object, Language):
        object = Callback(session.function_of("lm", None), session, env)(object, dots=[(None, data or MISSING)])
    found = fb.boxcox(object, to_option(lambda_))
    if plotit:
        plot(session, found)
    return found
