"""Bindings that compare, search and draw models."""

from dataclasses import replace
from typing import Any

import numpy as np

import formulabench as fb
from formulabench.engine.descriptive import interpolated
from formulabench.inference.kenward_roger import KenwardRoger
from formulabench.inference.partial_tests import read_type
from formulabench.kinds import as_fit
from formulabench.models.abilities import Multilevel
from formulabench.paste.delegating import delegate, is_kenward_roger, labelling, named_fits, several, to_options
from formulabench.paste.graphics.device import device_of
from formulabench.paste.revisiting import with_present_data
from formulabench.paste.session import Session
from formulabench.paste.stats.nested import is_comparable, own_likelihood_ratios
from formulabench.rlang.calls import PLOT, Callback, binder
from formulabench.rlang.conversion import to_r, to_user
from formulabench.rlang.environments import MISSING, Environment, Language, Promise, Promises
from formulabench.rlang.indexing import subset
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Double, Integer

bind = binder("Comparing and searching")
bind("AIC", "~... k")(several(fb.AIC))
bind("BIC", "~...")(several(fb.BIC))
bind("AICc", "~...")(several(fb.AICc))


@bind("anova", "~... test dispersion type refit ddf")
def anova(dots: Promises, refit: bool = True, ddf: str = "Satterthwaite", **given: Any) -> Any:
    fits = named_fits(dots)
    if is_kenward_roger(ddf) and len(fits) == 1:
        return KenwardRoger(fits[0]).term_tests(read_type(to_options(given).get("type", 3), 1))
    if not refit and len(fits) > 1 and any(isinstance(fit, Multilevel) and fit.REML for fit in fits):
        if not is_comparable(fits):
            raise Refusal("REML compares only models with the same fixed effects, so leave out refit =.")
        return own_likelihood_ratios(fits)
    return fb.anova(*fits, **to_options(given))


@bind("dredge", "global.model !beta !evaluate rank fixed ?trace")
def dredge(session: Session, env: Environment, global_model: Any, rank: Any = "AICc", **given: Any) -> Any:
    return delegate(fb.dredge)(model=with_present_data(session, env, global_model), by=rank, **given)


@bind("model.avg", "object ~subset")
def model_avg(object: Any, subset_: Promise | None = None) -> Any:
    return fb.model_avg(to_user(subset(object, [subset_.within(object), MISSING]) if subset_ else object))


@bind("get.models", "object ~subset")
def get_models(object: Any, subset_: Promise) -> Any:
    rows = subset_.within(object)
    every = rows.size == 1 and rows.type == "logical" and cells(rows)[0] != 0  # TRUE or NA
    return fb.get_models(to_user(object if every else subset(object, [rows, MISSING])), name="")


@bind("step stepAIC", "object scope scale direction trace !keep steps k ?test ?data")
def step(session: Session, env: Environment, object: Any, trace: bool = True, **given: Any) -> Any:
    chosen = fb.step(
        with_present_data(session, env, to_user(object), given.get("scope")), trace=trace, **to_options(given)
    )
    if made := session.calls.get(object.design):
        arguments = [Argument("formula", parse(chosen.formula)), *made.call.arguments[1:]]
        session.calls[chosen.design] = made._replace(call=Call(made.call.function, arguments))
    return chosen


bind = binder("Plots", writes=(PLOT,))
_LOOK = """title xlab ylab innerCI outerCI lwdInner lwdOuter pointSize dodgeHeight color shape linetype textAngle
numberAngle zeroColor zeroLWD zeroType single ncol sort decreasing names intercept coefficients predictors strict
newNames plot drop by plot.shapes plot.linetypes horizontal factors only shorten interceptName alpha scales
secret.weapon legend.position legend.reverse"""
bind("multiplot", f"~... {_LOOK}")(several(fb.multiplot))
bind("coefplot", f"model {_LOOK}")(delegate(fb.coefplot))
bind("avPlots", "model terms intercept ?...")(labelling(fb.avPlots))
bind("crPlots", "model terms smooth ?...")(delegate(fb.crPlots))


@bind("termplot", "model partial.resid ?rug terms se transform.x plot ?...")
def termplot(model: Any, terms: Any = None, **given: Any) -> Any:
    if isinstance(terms, Double | Integer):  # places, counted from 1
        recipe = as_fit(model).recipe
        terms = subset(to_r([term.label for term in recipe.terms[recipe.intercept :]]), [terms])
    return delegate(fb.termplot)(model=model, terms=terms, **given)


@bind("boxcox", "object lambda plotit interp ~data ?xlab ?ylab ?main", silent=True)
def profile(
    session: Session,
    env: Environment,
    object: Any,
    lambda_: Any = None,
    plotit: bool = True,
    interp: bool | None = None,
    data: Promise | None = None,
) -> Any:
    if isinstance(object, Language):
        object = Callback(session.function_of("lm", None), session, env)(object, dots=[(None, data or MISSING)])
    powers = np.arange(-20, 21) / 10 if lambda_ is None else cells(lambda_)
    found = fb.boxcox(object, powers)
    if (plotit and len(powers) < 100) if interp is None else interp:
        x = np.linspace(powers.min(), powers.max(), 100)
        found = replace(found, x=x, y=interpolated(found.x, found.y, x))
    if plotit:
        session.built_in("plot", env, found)
        device_of(session).as_in_r = True
    return found
