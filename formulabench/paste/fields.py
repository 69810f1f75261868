"""The classes of models and results, and the only attributes of theirs that a script can read."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from formulabench.engine.families import Family
from formulabench.inference.htest import HTest
from formulabench.models import Fit
from formulabench.models.summaries import Summary
from formulabench.paste.bases import with_learned
from formulabench.paste.session import Session
from formulabench.rlang.calls import Function, method
from formulabench.rlang.classes import LAYOUTS, expose, field
from formulabench.rlang.conversion import from_matrix
from formulabench.rlang.environments import Language
from formulabench.rlang.frames import data_frame
from formulabench.rlang.operators import elementwise
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Name, names_in
from formulabench.rlang.vectors import Array, Labels, List

FIELDS = """adj.r.squared aic aliased anova coefficients converged cov.unscaled delta deviance df df.null df.residual
dispersion fitted.values formula fstatistic GCV iter K linear.predictors null.deviance p.value parameter prior.weights
r.squared rank residuals s SE.theta sigma statistic tau theta w weights x xlevels y
ChiSquare Df p a0 beta cvlo cvm cvsd cvup dev.ratio glmnet.fit lambda lambda.1se lambda.min nulldev nzero
pseudo.r.squared standard.errors zeta cov.scaled deviance.resid varcor ngrps logLik
dev.expl edf gcv.ubre method n p.coeff p.pv p.t p.table r.sq residual.df s.pv s.table scale sig2 sp sp.criterion
alternatives chosen feature.RMSE feature.values features local local.RMSE PRESS.RMSE RMSE"""
_MATRICES = ("beta", "coefficients", "cov.scaled", "cov.unscaled", "p.table", "s.table", "standard.errors")


def _as_in_r(name: str, value: Any) -> Any:
    if isinstance(value, pd.Series) and name != "coefficients":
        return value.dropna()  # under na.exclude, only functions such as resid() put the gaps back
    return from_matrix(value) if name in _MATRICES else value


def _class_of(fit: Fit) -> str:
    return fit.r_class or fit.kind


expose(object, fields=FIELDS, convert=_as_in_r)
expose(Fit, _class_of, "family")
expose(Summary, lambda summary: f"summary.{_class_of(summary.fit).split()[0]}")
expose(HTest, "htest")
expose(Family, "family")


def _lm_layout(fit: Fit) -> list[str]:
    recipe = fit.recipe
    middle = "fitted.values effects weights rank" if recipe.weights else "effects rank fitted.values"
    optional = {
        "na.action": fit.design.omitted,
        "offset": recipe.offset,
        "contrasts": any(v.levels for v in recipe.variables),
    }
    first = f"coefficients residuals {middle} assign qr df.residual".split()
    return [
        *first,
        *filter(optional.get, optional),
        "xlevels",
        "call",
        "terms",
        "model",
        *["anova"] * (fit.anova is not None),
    ]


def _summary_layout(summary: Summary) -> list[str]:
    fit = summary.fit
    absent = {
        "weights": not fit.recipe.weights,
        "fstatistic": fit.rank == fit.recipe.intercept,
        "na.action": not fit.design.omitted,
    }
    every = "call terms weights residuals coefficients aliased sigma df r.squared adj.r.squared fstatistic cov.unscaled"
    return [name for name in [*every.split(), "na.action"] if not absent.get(name)]


LAYOUTS.update({"lm": _lm_layout, "summary.lm": _summary_layout})


@field(Fit, "call")
def _call(session: Session, fit: Fit) -> Language:
    return Language(session.calls[fit.design].call if fit.design in session.calls else parse(fit.call))


@field(Fit, "model")
def model_frame(session: Session, fit: Fit) -> List:
    rows, recipe = fit.design.frame("The model frame"), fit.recipe
    columns = [(variable.label, variable.expr) for variable in (recipe.response, *recipe.variables)]
    groups = dict.fromkeys(names_in(*recipe.random_groups))
    columns += [(name, Name(name)) for name in groups if name not in dict(columns)]
    columns += [("(weights)", recipe.weights)] if recipe.weights else []
    return data_frame(((label, with_learned(rows.value(expr), expr)) for label, expr in columns), Labels(rows.index))


@method("print", "family", "x ?...", silent=True)
def _print_family(x: Family) -> Family:
    print(f"\nFamily: {x.name} \nLink function: {x.link.name} \n")
    return x


def _curve(name: str, of: Callable[[Family, Array], Array]) -> None:
    """A function of a family, as one that a script can call."""
    field(Family, name)(lambda _, family: Function(name, lambda x: elementwise(lambda values: of(family, values), x)))


field(Family, "family")(lambda _, family: family.name)
field(Family, "link")(lambda _, family: family.link.name)
_curve("linkfun", lambda family, mu: family.link(mu))
_curve("linkinv", lambda family, eta: family.link.inverse(eta))
_curve("mu.eta", lambda family, eta: family.link.mu_eta(eta, family.link.inverse(eta)))
_curve("variance", lambda family, mu: family.variance(mu) + 0 * mu)
field(Summary, "call")(lambda session, summary: _call(session, summary.fit))
