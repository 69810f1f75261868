"""Bindings that ask questions of fitted models. Nearly all only hand their arguments to the package's function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.design.contrasts import contrast_matrix, own_contrast
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import Intervals, LeastSquares, PenaltyPath
from formulabench.paste import describing, indexing, objects, shrinkage
from formulabench.paste.frames import side_by_side
from formulabench.paste.objects import Arguments, FunctionName, RMatrix, to_option, to_r, to_user
from formulabench.paste.session import Session
from formulabench.paste.table import binder, snake_case
from formulabench.rlang.tree import Argument, Call, Name
from formulabench.rlang.values import as_factor, flag, whole
from formulabench.tables import Table


def plain(x: Any) -> Any:
    """A result that is a mere matrix in R, and so prints with all its digits and no stars."""
    return RMatrix(x) if isinstance(x, pd.DataFrame) else to_r(x)


def delegate(function: Callable[..., Any], convert: Callable[[Any], Any] = to_r) -> Callable[..., Any]:
    """Call one of the package's functions: the first argument by position, and the rest by name."""

    def run(**given: Any) -> Any:
        first = given.pop(next(iter(given)))
        return convert(function(first, **{key: to_option(x) for key, x in given.items()}))

    return run


bind = binder("One model")
bind("fitted fitted.values", "object")(delegate(fb.fitted))
bind("residuals resid", "object type")(delegate(fb.residuals))
bind("extractAIC", "fit scale k")(delegate(fb.extractAIC))
for _name in ("nobs", "deviance", "df.residual", "sigma", "logLik", "vcov"):
    bind(_name, "object")(delegate(getattr(fb, _name.replace(".", "_")), plain))
bind("model.matrix", "object data")(delegate(lambda x, **given: fb.model_matrix(to_user(x), **given), plain))
bind("drop1", "object scope scale test k")(delegate(fb.drop1))
bind("add1", "object scope scale test k")(delegate(fb.add1))
bind("Anova", "mod type test.statistic vcov. white.adjust")(delegate(fb.Anova))
bind("tidy", "x conf.int conf.level exponentiate")(delegate(fb.tidy))
bind("glance", "x")(delegate(fb.glance))
bind("augment", "x newdata se_fit interval conf.level type.predict type.residuals")(delegate(fb.augment))


@bind("summary", "object dispersion ?infer")
def summary(object: Any, **given: Any) -> Any:
    if isinstance(object, Table):  # that of regsubsets() already holds what R's summary of it does
        return object
    return describing.summary(object) if objects.is_plain(object) else delegate(fb.summary)(object=object, **given)


@bind("coef coefficients", "object id full s ?exact")
def coef(object: Any, id: Any = None, **given: Any) -> Any:
    if isinstance(object, PenaltyPath):
        return shrinkage.coefficients(object, given.get("s", id))
    if id is not None:  # of a search: the model in that row
        [object] = fb.get_models(object.iloc[[whole(objects.bare(id), 1, len(object)) - 1]]).values()
    return delegate(fb.coef, plain)(object=object, **given)


def _confint(function: Callable[..., Any], object: Any, parm: Any = None, **given: Any) -> Any:
    if isinstance(parm, np.ndarray):  # places, counted from 1
        parm = objects.as_strings(indexing.get(fb.coef(object), [parm]).index)
    limits = RMatrix(delegate(function)(object=object, parm=parm, **given))
    profiled = function is fb.confint and isinstance(object, Intervals) and object.parameters.asymptotic
    return limits.iloc[0].rename(None) if profiled and len(limits) == 1 else limits


bind("confint", "object parm level")(functools.partial(_confint, fb.confint))
bind("confint.default", "object parm level")(functools.partial(_confint, fb.confint_default))


@bind("predict", "object newdata se.fit interval level type weights =s =newx =newoffset ?exact")
def predict(object: Any, newdata: Any = None, se_fit: Any = False, **given: Any) -> Any:
    if isinstance(object, PenaltyPath):
        return shrinkage.predictions(object, given.pop("newx", newdata), se_fit=se_fit, **given)
    newdata = side_by_side([("", newdata)], matrix=False) if isinstance(newdata, dict) else newdata
    options = {key: to_option(x) for key, x in given.items()} | ({"se_fit": True} if flag(se_fit) else {})
    found = fb.predict(object, newdata, **options)
    if not flag(se_fit):
        return plain(found)
    errors = found.pop("se_fit") if len(found) > 1 else found.pop("se_fit").item()  # R leaves a lone one unnamed
    fit = RMatrix(found) if found.shape[1] > 1 else found["fit"]
    df = {"df": object.df_residual} if isinstance(object, LeastSquares) else {}
    return to_r({"fit": fit, "se.fit": errors, **df, "residual.scale": fb.sigma(object)})


@bind("contrasts", "x")
def contrasts(x: Any) -> RMatrix:
    factor = as_factor(objects.vector(x))
    matrix, names = contrast_matrix(own_contrast(factor.contrast, factor.levels), factor.levels, factor.ordered)
    return RMatrix(matrix, list(factor.levels), list(names))


bind = binder("Diagnostics")
for _name in ("hatvalues", "rstudent", "cooks.distance", "dffits", "dfbeta", "dfbetas", "covratio", "vif"):
    bind(_name, "model")(delegate(getattr(fb, snake_case(_name)), plain))
bind("influence.measures", "model")(delegate(fb.influence_measures))
bind("rstandard", "model type")(delegate(fb.rstandard))
bind("vcovHC", "x type")(delegate(fb.vcovHC, plain))
bind("vcovCL", "x cluster type cadjust fix")(delegate(fb.vcovCL, plain))
bind("sandwich", "x")(delegate(functools.partial(fb.vcovHC, type="HC0"), plain))
bind("bptest", "formula varformula studentize")(delegate(fb.bptest))
bind("ncvTest", "model var.formula")(delegate(fb.ncvTest))
bind("dispersiontest", "object trafo alternative")(delegate(fb.dispersiontest))
bind("dwtest", "formula order.by alternative !iterations exact")(delegate(fb.dwtest))
bind("bgtest", "formula order order.by type")(delegate(fb.bgtest))
bind("resettest", "formula power type")(delegate(fb.resettest))


@bind("linearHypothesis", "model hypothesis.matrix rhs test vcov. white.adjust")
def linear_hypothesis(model: Any, hypothesis_matrix: Any, **given: Any) -> Any:
    return delegate(fb.linearHypothesis)(model=model, hypothesis=hypothesis_matrix, **given)


@bind("coeftest", "x vcov. df ~...")
def coeftest(session: Session, x: Any, dots: Arguments, vcov: Any = None, df: Any = None) -> Any:
    if isinstance(vcov, FunctionName):  # it gets the further arguments
        with session.inside({".model": x}):
            vcov = session(Call(vcov.name, [Name(".model"), *(Argument(*each) for each in dots)]))
    elif dots:
        raise FormulaBenchError("Further arguments of coeftest() go to a function given as vcov.")
    return fb.coeftest(x, to_user(vcov), to_option(df))


bind("nominal_test", "object")(delegate(fb.nominal_test))
bind("rootogram", "object newdata max plot")(delegate(fb.rootogram, lambda x: x))
bind("vuong", "m1 m2 ?digits")(lambda m1, m2: fb.vuong(m1, m2))
bind("NeweyWest", "x lag order.by prewhite adjust")(delegate(fb.NeweyWest, plain))


@bind("deltaMethod", "object g. vcov. level rhs")
def delta_method(object: Any, g: Any, **given: Any) -> Any:
    return delegate(fb.deltaMethod)(object=object, g=g, **given)


@bind("waldtest", "object ... vcov test")
def waldtest(session: Session, object: Any, dots: Any, vcov: Any = None, test: Any = None) -> Any:
    def covariance(fit: Any) -> Any:
        with session.inside({".model": fit}):
            return to_user(session(Call(vcov.name, [Name(".model")])))

    given = covariance if isinstance(vcov, FunctionName) else to_user(vcov)
    return fb.waldtest(object, *_models_or_terms(dots), vcov=given, test=to_option(test) or "F")


@bind("lrtest", "object ...")
def lrtest(object: Any, dots: Any) -> Any:
    return fb.lrtest(object, *_models_or_terms(dots))


def _models_or_terms(dots: Any) -> list[Any]:
    return [x if isinstance(x, fb.Fit) else str(to_option(x)) for _, x in dots]


bind = binder("Means and effects")
_AVERAGES = "by newdata type wts vcov conf_level"
bind("TukeyHSD", "x which ordered conf.level")(delegate(fb.TukeyHSD, lambda tables: tables))
bind("emmeans lsmeans", "object specs by at weights type offset level adjust vcov.")(delegate(fb.emmeans, lambda x: x))
bind("emtrends", "object specs var by at weights level adjust vcov.")(delegate(fb.emtrends, lambda x: x))
bind("contrast", "object method by adjust")(delegate(fb.contrast))
bind("pairs", "x reverse by adjust")(delegate(fb.pairs))
bind("avg_slopes", f"model variables {_AVERAGES}")(delegate(fb.avg_slopes))
bind("avg_predictions", f"model variables {_AVERAGES}")(delegate(fb.avg_predictions))
bind("avg_comparisons", f"model variables comparison {_AVERAGES}")(delegate(fb.avg_comparisons))


@bind("datagrid", "... model")
def datagrid(dots: Any, model: Any = None) -> Any:
    if model is None:
        raise FormulaBenchError("datagrid() needs its model, as in datagrid(x = 1:3, model = m).")
    return to_r(fb.datagrid(model, {name: to_option(x) for name, x in dots}))
