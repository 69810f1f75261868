"""Bindings for the models of glmmTMB that `lmer`, `glmer` and `glm` can fit."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

import formulabench as fb
from formulabench.design.formula import random_terms
from formulabench.models import Fit
from formulabench.models.abilities import Multilevel
from formulabench.models.families import read_family
from formulabench.paste.delegating import delegate, standing_for, to_option
from formulabench.paste.formulas import as_formula
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, method, refuse
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.environments import Arguments, Environment, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Argument, Call
from formulabench.rlang.values import flag

_CLASS = "glmmTMB"
_PLAIN = {"ziformula": "0", "dispformula": "1"}
refuse("nbinom1 nbinom2", "use glm.nb() or glmer.nb()")


def _is_normal(family: Promise | None, mixed: bool, restricted: bool) -> bool:
    """Other families are refused: with them glmmTMB has other errors, and another approximation to the likelihood."""
    if not (family and "nbinom" in family.node.text):
        found = read_family(to_option(family.force()) if family else "gaussian")
        canonical = (found.name, found.link.name) in (("poisson", "log"), ("binomial", "logit"))
        if (found.linear and mixed) or (canonical and not restricted):
            return found.linear
    raise Refusal("glmmTMB() cannot fit this model here. Use lm(), glm(), glm.nb(), glmer() or glmer.nb().")


@binder("Mixed models")(
    "glmmTMB", "~formula ~data 'family ~ziformula ~dispformula ~weights ~offset ~contrasts ~na.action ?control ~REML"
)
def glmm_tmb(session: Session, env: Environment, **given: Promise) -> Any:
    written = [Argument(name.replace("_", "."), x.node) for name, x in given.items()]
    for name in given.keys() & _PLAIN.keys():
        if as_formula(session, given.pop(name).force(), env).node.children[-1].text != _PLAIN[name]:
            raise Refusal(f"glmmTMB() takes no {name}. For extra zeros, there is zeroinfl().")
    mixed = bool(random_terms(as_formula(session, given["formula"].force(), env).node.children[-1]))
    restricted = "REML" in given and flag(given.pop("REML").force())
    if _is_normal(given.get("family"), mixed, restricted):
        if "weights" in given:
            raise Refusal("The weights of glmmTMB() count rows. Repeat the rows, or for precisions use lmer().")
        given.pop("family", None)
        fit = session.built_in("lmer", env, **given, REML=restricted)
        fit = fit.with_parameters(replace(fit.parameters, df=np.inf, satterthwaite=None))  # its tests are z tests
    else:
        fit = session.built_in("glmer" if mixed else "glm", env, **given)
    session.calls[fit.design] = session.calls[fit.design]._replace(call=Call(_CLASS, written))
    fit.r_class = _CLASS
    return fit


def _conditional(name: str, session: Session, env: Environment, object: Fit, dots: Arguments) -> Any:
    """These come as a list with an entry for each part of the model."""
    own = "coef" if name == "fixef" and not isinstance(object, Multilevel) else name
    return {"cond": session.functions[own]([(None, object), *dots], session, env)}


for _name in ("fixef", "ranef", "coef", "VarCorr", "vcov"):
    method(_name, _CLASS, "object ...")(functools.partial(_conditional, _name))
for _name in ("residuals", "resid"):
    method(_name, _CLASS, "object type")(lambda object, type="response": fb.residuals(object, to_option(to_r(type))))
method("sigma", _CLASS, "object")(lambda object: fb.sigma(object) if object.family.linear else 1.0)
method("Anova", _CLASS, "mod type")(delegate(functools.partial(fb.Anova, test_statistic="Wald")))


@method("summary", _CLASS, "object")
def _summary(object: Fit) -> Any:
    found = fb.summary(object)
    return standing_for(found, to_r({"coefficients": {"cond": from_matrix(found.coefficients)}}))


@method("confint", _CLASS, "object parm level")
def _confint(object: Fit, parm: list[str] | None = None, level: float = 0.95) -> Any:
    """Wald's, of the coefficients."""
    table = fb.confint(object, None if parm == ["beta_"] else parm, level, method="wald")
    return from_matrix(table.assign(Estimate=fb.summary(object).coefficients.iloc[:, 0]).dropna(subset="Estimate"))


@method("simulate", _CLASS, "object ?...")
def _simulate(object: Fit) -> None:
    raise Refusal("The draws would not be those of glmmTMB. Fit the model with glmer() or lmer().")


@method("deviance", _CLASS, "object")
def _deviance(object: Fit) -> float:
    """Given the random effects."""
    return float((fb.residuals(object, "deviance") ** 2).sum())


@method("predict", _CLASS, "object newdata se.fit ...")
def _predict(session: Session, env: Environment, object: Fit, dots: Arguments, **given: Any) -> Any:
    population = any(name == "re.form" and x is not None for name, x in dots)
    if flag(given.get("se_fit", False)) and isinstance(object, Multilevel) and not population:
        raise Refusal("The errors of a group's predictions would not be those of glmmTMB. Give re.form = NA.")
    options = [(name.replace("_", "."), x) for name, x in given.items()]
    return session.functions["predict"]([(None, object), *options, *dots], session, env)
