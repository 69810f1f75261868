"""Bindings that ask questions of fitted models. Nearly all only hand their arguments to the package's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench import comparison, diagnostics, models, plots, search
from formulabench.design.contrasts import Scheme, contrast_matrix
from formulabench.errors import FormulaBenchError
from formulabench.models.lineup import as_fit
from formulabench.paste import describing, objects
from formulabench.paste.fitting import as_formula
from formulabench.paste.objects import Arguments, FunctionName, RMatrix, to_r, to_user
from formulabench.paste.session import Session
from formulabench.paste.table import binder
from formulabench.rlang.tree import Argument, Call, Name, Node
from formulabench.rlang.values import as_factor, flag
from formulabench.tables import Table


def _python(x: Any) -> Any:
    return to_user(x, whole=True)


def _plain_matrix(x: Any) -> Any:
    """R prints these with all their digits, and without stars."""
    return RMatrix(x) if isinstance(x, pd.DataFrame) else to_r(x)


def delegate(function: Callable[..., Any], convert: Callable[[Any], Any] = to_r, **renamed: str) -> Callable[..., Any]:
    """Call one of the package's functions: the first argument by position, and the rest by name."""

    def run(**given: Any) -> Any:
        first, *others = given.items()
        return convert(function(_python(first[1]), **{renamed.get(key, key): _python(x) for key, x in others}))

    return run


def several(function: Callable[..., Any]) -> Callable[..., Any]:
    """Call a function of several models, which are named as they are written."""

    def run(session: Session, dots: Arguments, **given: Any) -> Any:
        fits = []
        for name, x in session.labelled(dots):
            entries = x.items() if isinstance(x, dict) else [(name, x)]
            fits += [as_fit(fit).named(key if isinstance(key, str) else fit.name) for key, fit in entries]
        return to_r(function(*fits, **{key: _python(x) for key, x in given.items()}))

    return run


bind = binder("One model")
bind("coef coefficients", "object")(delegate(models.coef, _plain_matrix))
bind("vcov", "object")(delegate(models.vcov, _plain_matrix))
bind("fitted fitted.values", "object")(delegate(models.fitted))
bind("residuals resid", "object type")(delegate(models.residuals))
bind("extractAIC", "fit scale k")(delegate(models.extractAIC))
bind("model.matrix", "object")(delegate(models.model_matrix, _plain_matrix))
for _name in ("nobs", "deviance", "df.residual", "sigma", "logLik"):
    bind(_name, "object")(delegate(getattr(models, _name.replace(".", "_"))))
bind("confint", "object parm level")(delegate(diagnostics.confint, _plain_matrix))
bind("confint.default", "object parm level")(
    delegate(lambda fit, **given: diagnostics.confint(fit, method="wald", **given), _plain_matrix)
)
bind("drop1", "object scope scale test k")(delegate(diagnostics.drop1))
bind("add1", "object scope scale test k")(delegate(diagnostics.add1))
bind("tidy", "x conf.int conf.level exponentiate")(delegate(diagnostics.tidy))
bind("glance", "x")(delegate(diagnostics.glance))
bind("augment", "x newdata se_fit interval conf.level type.predict type.residuals")(delegate(diagnostics.augment))


@bind("summary", "object")
def summary(object: Any) -> Any:
    return (
        describing.summary(object)
        if objects.is_plain(object) and not isinstance(object, Table)
        else models.summary(object)
    )


@bind("predict", "object newdata se.fit interval level type weights")
def predict(object: Any, newdata: Any = None, se_fit: Any = False, **given: Any) -> Any:
    if isinstance(newdata, dict):
        newdata = {
            name: np.atleast_1d(x) if np.isscalar(x := to_user(objects.bare(item))) else x
            for name, item in newdata.items()
        }
    found = models.predict(object, newdata, se_fit=flag(se_fit), **{key: _python(x) for key, x in given.items()})
    if not flag(se_fit):
        return _plain_matrix(found)
    errors = found.pop("se_fit")
    fit = RMatrix(found) if found.shape[1] > 1 else found["fit"]
    df = {"df": object.df_residual} if object.kind == "lm" else {}
    return to_r({"fit": fit, "se.fit": errors, **df, "residual.scale": models.sigma(object)})


@bind("contrasts", "x")
def contrasts(x: Any) -> RMatrix:
    factor = as_factor(objects.vector(x))
    matrix, names = contrast_matrix(Scheme("poly" if factor.ordered else "treatment"), factor.levels)
    return RMatrix(matrix, list(factor.levels), list(names))


bind = binder("Diagnostics")
for _name in ("hatvalues", "rstudent", "cooks.distance", "dffits", "dfbeta", "dfbetas", "covratio", "vif"):
    bind(_name, "model")(delegate(getattr(diagnostics, _name.replace(".", "_")), _plain_matrix))
bind("rstandard", "model type")(delegate(diagnostics.rstandard))
bind("vcovHC", "x type")(delegate(diagnostics.vcovHC, _plain_matrix))
bind("sandwich", "x")(delegate(lambda fit: diagnostics.vcovHC(fit, "HC0"), _plain_matrix))
bind("vcovCL", "x cluster type cadjust")(delegate(diagnostics.vcovCL, _plain_matrix))


@bind("coeftest", "x ~vcov. df ~...")
def coeftest(session: Session, x: Any, dots: Arguments, vcov: Node | None = None, df: Any = None) -> Any:
    covariance = vcov and session(vcov)
    if isinstance(covariance, FunctionName):  # it gets the further arguments
        with session.inside({".model": x}):
            covariance = session(Call(covariance.name, [Name(".model"), *(Argument(*each) for each in dots)]))
    elif dots:
        raise FormulaBenchError("Further arguments of coeftest() go to a function given as vcov.")
    return diagnostics.coeftest(x, to_user(covariance), to_user(df))


bind = binder("Several models")
bind("anova", "~... test")(several(comparison.anova))
bind("AIC", "~... k")(several(comparison.AIC))
bind("BIC", "~...")(several(comparison.BIC))
bind("AICc", "~...")(several(comparison.AICc))


@bind("step stepAIC", "object scope scale direction trace !keep steps k")
def step(session: Session, object: Any, trace: Any = True, **given: Any) -> Any:
    chosen = search.step(object, trace=flag(trace), **{key: _python(x) for key, x in given.items()})
    if call := session.calls.get(object.design):
        session.calls[chosen.design] = Call(
            call.function, [Argument("formula", as_formula(chosen)), *call.arguments[1:]]
        )
    return chosen


bind = binder("Plots")
_LOOK = """title xlab ylab innerCI outerCI lwdInner lwdOuter pointSize dodgeHeight color shape linetype textAngle
numberAngle zeroColor zeroLWD zeroType single ncol sort decreasing names intercept coefficients predictors strict newNames
plot drop by plot.shapes plot.linetypes horizontal"""
bind("multiplot", f"~... {_LOOK}")(several(plots.multiplot))
bind("coefplot", f"model {_LOOK}")(delegate(plots.coefplot))


@bind("plot", "x which id.n main add.smooth cook.levels", silent=True)
def plot(session: Session, x: Any, **given: Any) -> None:
    if isinstance(x, Node) or (objects.is_plain(x) and not isinstance(x, Table)):
        raise FormulaBenchError("plot() draws models only. Draw data in Python, from the variables that are returned.")
    session.show(delegate(plots.plot)(x=x, **given))
