"""Bindings that ask questions of fitted models. Nearly all only hand their arguments to the package's function."""

import functools
from collections.abc import Callable
from typing import Any

import pandas as pd

import formulabench as fb
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.accessors import restricted_log_likelihood
from formulabench.inference.kenward_roger import KenwardRoger
from formulabench.models import Fit
from formulabench.models.abilities import Deviance, Intervals, LeastSquares, PenaltyPath, is_linear_model
from formulabench.paste import describing, shrinkage
from formulabench.paste.delegating import delegate, is_kenward_roger, standing_for, to_option, to_options
from formulabench.paste.formulas import new_rows
from formulabench.paste.revisiting import revisiting
from formulabench.paste.session import Session
from formulabench.rlang.calls import Callback, binder, snake_case
from formulabench.rlang.classes import FUNCTION_TYPES, is_opaque
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_frame, from_matrix, to_r, to_user
from formulabench.rlang.environments import MISSING, Arguments, Environment
from formulabench.rlang.frames import row_names
from formulabench.rlang.indexing import dropped, field, subset
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import flag, whole
from formulabench.rlang.vectors import Double, Integer, List, is_matrix, is_text
from formulabench.tables import Table

bind = binder("One model")
_GROUPS = "=re.form =allow.new.levels"
_UNUSED = "?exact ?x ?y ?na.action"  # glmnet needs its data again to be exact
bind("fitted fitted.values", "object")(delegate(fb.fitted))
bind("residuals resid", "object type")(delegate(fb.residuals, from_matrix))
bind("extractAIC", "fit scale k")(delegate(fb.extractAIC))
for _name in ("nobs", "deviance", "df.residual", "sigma", "vcov"):
    bind(_name, "object")(delegate(getattr(fb, _name.replace(".", "_")), from_matrix))
bind("drop1", "object scope scale test k")(delegate(fb.drop1))
bind("add1 addterm", "object scope scale test k")(revisiting(delegate(fb.add1), "scope"))
bind("Anova", "mod type test.statistic vcov. white.adjust")(delegate(fb.Anova))
bind("tidy", "x conf.int conf.level exponentiate")(delegate(fb.tidy))
bind("glance", "x")(delegate(fb.glance))


@bind("logLik", "object REML")
def log_likelihood(object: Any, REML: bool | None = None) -> Any:
    fit = to_user(object)
    if REML is None or getattr(fit, "REML", False) == REML:
        return fb.logLik(fit)
    if not (REML and is_linear_model(fit)):
        raise Refusal("For the other likelihood, fit the model again with that REML =.")
    return restricted_log_likelihood(fit)


def _with_row_names(table: pd.DataFrame) -> Any:
    """As in broom, they are the first column, unless they only count the rows."""
    if table.index.equals(pd.RangeIndex(len(table))) or ".rownames" in table:
        return to_r(table)
    (named := table.copy()).insert(0, ".rownames", strings(row_names(from_frame(table))))
    return to_r(named)


bind("augment", "x data newdata se_fit interval conf.level type.predict type.residuals")(
    delegate(fb.augment, _with_row_names)
)


@bind("summary", "object dispersion ?correlation ddf se digits maxsum")
def summary(session: Session, object: Any, ddf: str = "Satterthwaite", se: str = "nid", **given: Any) -> Any:
    if is_kenward_roger(ddf):
        found = fb.summary(KenwardRoger(to_user(object)).tested())
        text = describing.Lines(repr(found).replace("Satterthwaite", "Kenward-Roger").splitlines())
        return standing_for(text, to_r({"coefficients": from_matrix(found.coefficients)}))
    one_of("se", se, ["nid"])  # of a quantile regression
    if isinstance(getattr(object, "origin", None), Table):  # that of regsubsets() already holds what R's summary does
        return object
    if is_opaque(object):
        given.pop("digits", None)
    return (
        delegate(fb.summary)(object=object, **given)
        if is_opaque(object)
        else describing.summary(session, object, **given)
    )


@bind("coef coefficients", "object id full s ?exact ?digits")
def coef(object: Any, id: Any = None, **given: Any) -> Any:
    if isinstance(object, PenaltyPath):
        return shrinkage.coefficients(object, given.get("s", id))
    if isinstance(object, Fit) and id is None and not given and (found := object.coef_vector()):
        return Double(found[0]).named(found[1] or None)
    if isinstance(object, List) and object.get("coefficients") is not None:  # a model that the script has made by hand
        return field(object, "coefficients")
    if is_matrix(object) and getattr(object.origin, "layout", "") == "coefficients":  # from coeftest()
        return subset(object, [MISSING, to_r(1)], drop=False).bare().named(object.dimnames[0])
    if id is not None:  # of a search: the model in that row
        table = to_user(object)
        [object] = fb.get_models(table.iloc[[whole(id, 1, len(table)) - 1]]).values()
    return delegate(fb.coef, from_matrix)(object=object, **given)


def _confint(function: Callable[..., Any], object: Any, parm: Any = None, **given: Any) -> Any:
    if isinstance(parm, Double | Integer):  # places, counted from 1
        parm = subset(to_r(fb.coef(to_user(object))), [parm]).names
    limits = delegate(function, from_matrix)(object=object, parm=parm, **given)
    profiled = function is fb.confint and isinstance(object, Intervals) and object.parameters.asymptotic
    return dropped(limits) if profiled else limits


bind("confint", "object parm level")(functools.partial(_confint, fb.confint))
bind("confint.default", "object parm level")(functools.partial(_confint, fb.confint_default))


@bind("predict", f"object newdata se.fit interval level type weights =terms =s =newx =newoffset {_GROUPS} {_UNUSED}")
def predict(
    session: Session, env: Environment, object: Any, newdata: Any = None, se_fit: Any = False, **given: Any
) -> Any:
    if is_text(se_fit):  # the third argument is the type, except for a linear model
        given["type"], se_fit = se_fit, False
    if isinstance(object, PenaltyPath):
        return shrinkage.predictions(object, given.pop("newx", newdata), se_fit=se_fit, **given)
    if "terms" in given:
        chosen, found = given.pop("terms"), predict(session, env, object, newdata, se_fit, **given)
        if not is_matrix(found) or to_option(given.get("type")) != "terms":
            raise Refusal('terms = goes with type = "terms", and without errors.')
        return subset(found, [MISSING, chosen], drop=False)
    options = to_options(given) | ({"se_fit": True} if flag(se_fit) else {})
    rows = new_rows(session, env, object, newdata) or to_options({"newdata": newdata})["newdata"]
    found = fb.predict(to_user(object), rows, **options)
    if not flag(se_fit):
        return from_matrix(found)
    errors = found.pop("se_fit") if len(found) > 1 else found.pop("se_fit").item()  # R leaves a lone one unnamed
    fit = from_matrix(found) if found.shape[1] > 1 else found["fit"]
    df = {"df": object.df_residual} if isinstance(object, LeastSquares) else {}
    scale = {"residual.scale": fb.sigma(object)} if isinstance(object, Deviance) else {}
    return {"fit": fit, "se.fit": errors, **df, **scale}


bind = binder("Diagnostics")
for _name in ("hatvalues", "rstudent", "cooks.distance", "dffits", "dfbeta", "dfbetas", "covratio", "vif"):
    bind(_name, "model")(delegate(getattr(fb, snake_case(_name)), from_matrix))
bind("rstandard", "model type")(delegate(fb.rstandard))
bind("vcovHC", "x type")(delegate(fb.vcovHC, from_matrix))
bind("vcovCL", "x cluster type cadjust fix")(revisiting(delegate(fb.vcovCL, from_matrix), "cluster"))
bind("hccm", "model type")(delegate(lambda fit, type="hc3": fb.vcovHC(fit, str(type).upper()), from_matrix))
bind("coefci", "x parm level vcov. df")(delegate(functools.partial(fb.confint, method="wald"), from_matrix))
bind("sandwich", "x")(delegate(functools.partial(fb.vcovHC, type="HC0"), from_matrix))
bind("ncvTest", "model var.formula")(revisiting(delegate(fb.ncvTest), "var_formula"))
bind("dispersiontest", "object trafo alternative")(delegate(fb.dispersiontest))


@bind("linearHypothesis", "model hypothesis.matrix rhs test vcov. white.adjust ?type ?verbose")
def linear_hypothesis(session: Session, env: Environment, model: Any, hypothesis_matrix: Any, **given: Any) -> Any:
    return delegate(fb.linearHypothesis)(session, env, model=model, hypothesis=hypothesis_matrix, **given)


@bind("coeftest", "x vcov. df ~...")
def coeftest(session: Session, env: Environment, x: Any, dots: Arguments, vcov: Any = None, df: Any = None) -> Any:
    if isinstance(vcov, FUNCTION_TYPES):  # it gets the further arguments
        vcov = Callback(vcov, session, env)(x, dots=dots)
    elif dots:
        raise FormulaBenchError("Further arguments of coeftest() go to a function given as vcov.")
    return fb.coeftest(x, to_user(vcov), to_option(df))


bind("nominal_test", "object")(delegate(fb.nominal_test))
bind("rootogram", "object newdata max plot")(delegate(fb.rootogram))
bind("vuong", "m1 m2 ?digits")(lambda m1, m2: fb.vuong(m1, m2))
bind("NeweyWest", "x lag order.by prewhite adjust")(delegate(fb.NeweyWest, from_matrix))


@bind("deltaMethod", "object g. vcov. level rhs")
def delta_method(session: Session, env: Environment, object: Any, g: Any, **given: Any) -> Any:
    return delegate(fb.deltaMethod)(session, env, object=object, g=g, **given)


@bind("waldtest", "object ... vcov test")
def waldtest(session: Session, env: Environment, object: Any, dots: Any, vcov: Any = None, test: Any = None) -> Any:
    return fb.waldtest(object, *_models_or_terms(dots), **to_options({"vcov": vcov, "test": test or "F"}, session, env))


@bind("lrtest", "object ...")
def lrtest(object: Any, dots: Any) -> Any:
    return fb.lrtest(object, *_models_or_terms(dots))


def _models_or_terms(dots: Any) -> list[Any]:
    return [x if isinstance(x, fb.Fit) else str(to_option(x)) for _, x in dots]
