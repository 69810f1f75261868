"""Bindings that compare, search and draw models."""

from collections.abc import Callable
from typing import Any

import formulabench as fb
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.paste import indexing, objects
from formulabench.paste.checking import ONLY_MODELS
from formulabench.paste.fitting import as_formula, bind_model
from formulabench.paste.objects import Arguments, to_option, to_r
from formulabench.paste.results import delegate
from formulabench.paste.session import RANDOM, Session
from formulabench.paste.table import binder
from formulabench.rlang.tree import Argument, Call, Node
from formulabench.rlang.values import flag
from formulabench.tables import Table


def _several(function: Callable[..., Any]) -> Callable[..., Any]:
    """Call a function of several models, which are named as they are written."""

    def run(session: Session, dots: Arguments, **given: Any) -> Any:
        fits = []
        for name, x in session.labelled(dots):
            entries = x.items() if isinstance(x, dict) else [(name, x)]
            fits += [as_fit(fit).named(key if isinstance(key, str) else fit.name) for key, fit in entries]
        return to_r(function(*fits, **{key: to_option(x) for key, x in given.items()}))

    return run


bind = binder("Comparing and searching")
bind("anova", "~... test")(_several(fb.anova))
bind("AIC", "~... k")(_several(fb.AIC))
bind("BIC", "~...")(_several(fb.BIC))
bind("AICc", "~...")(_several(fb.AICc))
bind_model("regsubsets", "formula data weights nbest nvmax force.in force.out method ?really.big subset", fb.regsubsets)


@bind("dredge", "global.model !beta !evaluate rank fixed ?trace")
def dredge(global_model: Any, rank: Any = "AICc", **given: Any) -> Any:
    return delegate(fb.dredge)(model=global_model, by=rank, **given)


@bind("model.avg", "object ~subset")
def model_avg(session: Session, object: Any, subset: Node | None = None) -> Any:
    if subset is not None:
        with session.inside(object):
            object = indexing.get(object, [session(subset), indexing.ALL])
    return fb.model_avg(object)


@bind("step stepAIC", "object scope scale direction trace !keep steps k")
def step(session: Session, object: Any, trace: Any = True, **given: Any) -> Any:
    chosen = delegate(fb.step)(object=object, trace=flag(trace), **given)
    if call := session.calls.get(object.design):
        arguments = [Argument("formula", as_formula(chosen)), *call.arguments[1:]]
        session.calls[chosen.design] = Call(call.function, arguments)
    return chosen


@bind("cv.glm", "data glmfit !cost K")
def cv_glm(session: Session, data: Any, glmfit: Any, K: Any = None) -> Any:
    session.require_fresh(RANDOM)
    return fb.cv_glm(data, glmfit, K=to_option(K))


bind = binder("Plots")
_LOOK = """title xlab ylab innerCI outerCI lwdInner lwdOuter pointSize dodgeHeight color shape linetype textAngle
numberAngle zeroColor zeroLWD zeroType single ncol sort decreasing names intercept coefficients predictors strict
newNames plot drop by plot.shapes plot.linetypes horizontal factors only shorten interceptName alpha scales
secret.weapon legend.position legend.reverse"""
bind("multiplot", f"~... {_LOOK}")(_several(fb.multiplot))
bind("coefplot", f"model {_LOOK}")(delegate(fb.coefplot))
bind("termplot", "model partial.resid ?rug terms se transform.x plot")(delegate(fb.termplot))
bind("avPlots", "model terms intercept ?layout ?ask")(delegate(fb.avPlots))
bind("crPlots", "model terms smooth ?layout ?ask")(delegate(fb.crPlots))


@bind("plot", "x which id.n main add.smooth cook.levels xvar label ?pch ?col ?cex ?las", silent=True)
def plot(session: Session, x: Any, **given: Any) -> None:
    if isinstance(x, Node) or (objects.is_plain(x) and not isinstance(x, Table)):
        raise FormulaBenchError(f"{ONLY_MODELS}.")
    session.show(delegate(fb.plot)(x=x, **given))


@bind("boxcox", "object lambda plotit ~data", silent=True)
def profile(session: Session, object: Any, plotit: Any = True, data: Node | None = None, **given: Any) -> Any:
    if isinstance(object, Node):
        object = session(Call("lm", [object, *([data] if data else [])]))
    found = fb.boxcox(object, to_option(given.get("lambda")))
    if flag(plotit):
        plot(session, found)
    return found
