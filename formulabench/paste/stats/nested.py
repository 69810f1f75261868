"""Bindings for nlme's `lme`: the model that `lmer` fits, with nlme's tests."""

import functools
import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.design.formula import random_terms
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.accessors import restricted_log_likelihood
from formulabench.inference.containment import containment_df, containment_tests
from formulabench.inference.nested import nested
from formulabench.kinds.two_stage.estimate import FewestDf
from formulabench.models.abilities import Multilevel, is_linear_model
from formulabench.models.distributions import chisq_tail
from formulabench.paste.delegating import is_kenward_roger, named_fits, to_option
from formulabench.paste.describing import Lines
from formulabench.paste.formulas import as_formula
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import binder, method, refuse
from formulabench.rlang.classes import field
from formulabench.rlang.coercion import string
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.environments import Arguments, Environment, Language, Promise, Promises
from formulabench.rlang.indexing import subset
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call, Chain, Literal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import List
from formulabench.tables import Table
from formulabench.tables.numbers import format_column

bind = binder("Mixed models")
_CLASS = "lme"
field(Multilevel, "sigma")(lambda _, fit: fb.sigma(fit))
refuse("intervals", "it takes an lme(). Use confint()")


def _random_terms(session: Session, env: Environment, random: Any) -> list[str]:
    """From `~ x | g`, or from `list(g = ~ x, h = ~ 1)`, where each factor is within those before it."""
    named = random.items() if isinstance(random, List) else [("", random)]
    sides = [as_formula(session, each, env).node.children[-1] for _, each in named]
    if all(isinstance(side, Chain) and side.operators == ("|",) for side in sides) and len(sides) == 1:
        return [f"({sides[0]})"]
    if not all(groups := [name for name, _ in named]):
        raise Refusal("random = needs its groups, as in ~ 1 | g, or list(g = ~ 1, h = ~ 1).")
    return [f"({side} | {':'.join(reversed(groups[: at + 1]))})" for at, side in enumerate(sides)]


@bind(
    "lme", "fixed ~data ~random !correlation !weights ~subset method ~na.action ?control ~contrasts ?keep.data =formula"
)
def lme(
    session: Session,
    env: Environment,
    fixed: Any = None,
    random: Promise | None = None,
    method: Any = None,
    formula: Any = None,
    **given: Promise,
) -> Any:
    """`update` gives `formula`, which may have the old random terms."""
    if (fixed is None and formula is None) or random is None:
        raise FormulaBenchError("lme() needs a formula and random =, such as ~ 1 | g.")
    whole = as_formula(session, fixed or formula, env)
    if old := random_terms(whole.node.children[-1]):
        less = Language(parse(" - ".join([". ~ .", *(term.text for term in old)])), whole.env)
        whole = session.built_in("update", env, whole, less)
    whole = Language(parse(" + ".join([whole.node.text, *_random_terms(session, env, random.force())])), whole.env)
    criterion = one_of("method", string(method) if method else "REML", ["REML", "ML"])
    fit = session.built_in("lmer", env, whole, **given, REML=criterion == "REML")
    if fit.parameters.aliased.any():
        raise FormulaBenchError("The fixed effects are collinear. Leave a term out, or use lmer().")
    made = session.calls[fit.design]
    arguments = [each for each in made.call.arguments if each.name != "REML"]
    arguments += [Argument("random", random.node), Argument("method", Literal(criterion))]
    session.calls[fit.design] = made._replace(call=Call("lme", arguments))
    fit.r_class = _CLASS
    return fit


def _inflation(fit: Multilevel) -> float:
    """After maximum likelihood, nlme's tests take the residual variance on its degrees of freedom."""
    return 1 if fit.REML else fit.nobs / (fit.nobs - fit.rank)


def _tested(fit: Multilevel, df: Any, inflation: float) -> Any:
    dispersion = fit.parameters.dispersion * inflation
    return fit.with_parameters(replace(fit.parameters, dispersion=dispersion, satterthwaite=df))


def _by_containment(fit: Multilevel, inflation: float) -> Any:
    return _tested(fit, FewestDf(containment_df(fit)), inflation)


def for_means(fit: Any, mode: str | None = None) -> Any:
    """In emmeans, what involves the intercept has the degrees of freedom of the outermost groups."""
    if mode and not "containment".startswith(mode):
        if is_kenward_roger(mode.removeprefix("appx-")):
            raise Refusal("For Kenward-Roger's degrees of freedom, fit the model with lmer().")
        return _tested(fit, fit.parameters.satterthwaite, _inflation(fit))
    df = containment_df(fit)
    df[: int(fit.recipe.intercept)] = min(map(len, fit.groupings)) - 1
    fewest = FewestDf(df)
    return _tested(fit, lambda rows: fewest(np.where(np.abs(rows) > 1e-12, rows, 0)), _inflation(fit))


def _criteria(fit: Any) -> dict[str, float]:
    """By REML, nlme's BIC counts the rows less the coefficients."""
    own, count = fit.reported_likelihood, fit.nobs - fit.rank * fit.REML
    return {"AIC": 2 * own.df - 2 * own.value, "BIC": np.log(count) * own.df - 2 * own.value, "logLik": own.value}


@method("BIC", _CLASS, "~...")
def _bic(dots: Promises) -> Any:
    first, *others = named_fits(dots)
    return fb.BIC(first, *others) if others else _criteria(first)["BIC"]


def _coefficients(fit: Multilevel) -> pd.DataFrame:
    table = pd.DataFrame(fb.summary(_by_containment(fit, _inflation(fit))).coefficients)
    return table.set_axis(["Value", "Std.Error", "DF", "t-value", "p-value"], axis=1)


@method("summary", _CLASS, "object")
def _summary(object: Multilevel) -> Any:
    table, criteria = _coefficients(object), _criteria(object)
    parts = [
        f"Linear mixed-effects model fit by {'REML' if object.REML else 'maximum likelihood'}",
        repr(Table.of(criteria, [""])),
        f"\nRandom effects:\n{fb.VarCorr(object)!r}",
        f"\nFixed effects:  {object.formula}\n{Table.of(table.round({'p-value': 4}))!r}",
        f"\nNumber of Observations: {object.nobs}",
        "Number of Groups: " + "; ".join(f"{groups.name}, {len(groups)}" for groups in object.groupings),
    ]
    fields = {**criteria, "sigma": fb.sigma(object), "tTable": from_matrix(table)}
    out = to_r(fields).having({"class": ("summary.lme",)})
    out.origin = Lines([*parts, *object.caveats()])
    return out


for _name in ("coef", "coefficients"):
    method(_name, "summary.lme", "object")(lambda object: object.get("tTable"))


def _by_group(name: str, session: Session, env: Environment, object: Any) -> Any:
    """With one grouping factor, nlme gives its table alone."""
    tables = session.functions[name]([(None, object)], session, env)
    if tables.size > 1:
        raise Refusal(f"With nested groups, {name}() would not have nlme's layout. Fit the model with lmer().")
    table = tables.values[0]
    return table.having({"class": ("ranef.lme", "data.frame"), "all": tables}) if name == "ranef" else table


for _name, _own in {"coef": "coef", "coefficients": "coef", "ranef": "ranef", "random.effects": "ranef"}.items():
    method(_name, _CLASS, "object")(functools.partial(_by_group, _own))
for _name in ("plot", "dotplot"):
    method(_name, "ranef.lme", "x ?...")(lambda x: fb.plot(x.attributes["all"].origin))


@method("residuals", _CLASS, "object level type")
@method("resid", _CLASS, "object level type")
def _residuals(session: Session, env: Environment, object: Any, level: Any = None, type: str = "response") -> Any:
    types = ["response", "pearson", "normalized"]
    scaled = one_of("type", next((each for each in types if each.startswith(type)), type), types) != "response"
    left = fb.residuals(object, "response")
    if level is not None:
        left = left + fb.fitted(object) - cells(session.built_in("fitted", env, object, level))
    return left / (fb.sigma(object) if scaled else 1)


@method("VarCorr", _CLASS, "x")
def _components(x: Multilevel) -> Any:
    """nlme's is a matrix of text. With more than one random effect, it is lme4's table."""
    if len(table := fb.VarCorr(x)) > 2:
        return table
    names = [table["var1"].iloc[0], "Residual"]
    columns = {
        "Variance": format_column(table["vcov"].to_numpy(), 7),
        "StdDev": format_column(table["sdcor"].to_numpy(), 7),
    }
    return from_matrix(pd.DataFrame(columns, names, dtype=object)).having({"class": ("VarCorr.lme",)})


define("", "print <- function(x, ...) { print(unclass(x), quote = FALSE); invisible(x) }", of="VarCorr.lme")
method("[", "VarCorr.lme", "x ...", gaps=True)(
    lambda x, dots: subset(x.having({"class": None}), [at for _, at in dots])
)


@method("tidy", _CLASS, "x ...")
def _tidy(session: Session, env: Environment, x: Multilevel, dots: Arguments) -> Any:
    if not x.REML and any(name == "conf.int" for name, _ in dots):
        raise Refusal('After method = "ML", take the limits from intervals(which = "fixed").')
    tested = _by_containment(x, _inflation(x))
    tested.r_class = type(x).r_class
    return session.apply(session.functions["tidy"], [(None, tested), *dots], None, env)


@method("glance", _CLASS, "x")
def _glance(x: Multilevel) -> Any:
    return fb.glance(x).assign(**_criteria(x))


@method("intervals", _CLASS, "object level which")
def _intervals(object: Multilevel, level: float = 0.95, which: str = "all") -> Any:
    if which != "fixed":
        raise Refusal('intervals() takes which = "fixed". For the variances, confint() has profile intervals.')
    limits = _by_containment(object, 1).parameters.limits(level)
    table = {"lower": limits[:, 0], "est.": object.parameters.estimates, "upper": limits[:, 1]}
    return {"fixed": from_matrix(pd.DataFrame(table, object.parameters.names))}


@method("anova", _CLASS, "~... type")
def _anova(dots: Promises, type: Any = None) -> Table:
    fits: list[Any] = named_fits(dots)
    if len(fits) == 1:
        kind = to_option(type) or "sequential"
        kind = one_of("type", "marginal" if "marginal".startswith(kind) else kind, ["sequential", "marginal"])
        return containment_tests(fits[0], kind == "sequential", _inflation(fits[0]))
    return own_likelihood_ratios(fits, True) if is_comparable(fits) else fb.anova(*fits)


def own_likelihood_ratios(fits: list[Any], as_nlme: bool = False) -> Table:
    """Each against the one before, without a refit. A linear model takes the others' kind of likelihood."""
    fb.anova(*fits)  # which refuses models that cannot be compared
    restricted = any(getattr(fit, "REML", False) for fit in fits)
    own = [restricted_log_likelihood(x) if restricted and is_linear_model(x) else fb.logLik(x) for x in fits]
    df, logs, count = np.array([x.df for x in own]), np.array(own), fits[0].nobs - fits[0].rank * restricted * as_nlme
    within = [False, *(nested(a, b) or nested(b, a) for a, b in itertools.pairwise(fits))]
    steps, ratios = (np.where(within, np.abs(np.diff(x, prepend=0)), np.nan) for x in (df, 2 * logs))
    columns = {"df": df, "AIC": 2 * (df - logs), "BIC": np.log(count) * df - 2 * logs, "logLik": logs}
    columns |= {"L.Ratio": ratios, "p-value": chisq_tail(ratios, steps)}
    return Table.of(columns, [fit.name for fit in fits], na_rep="")


def is_comparable(fits: list[Any]) -> bool:
    """True for models of as many rows that are all by ML, or all by REML with the same fixed effects."""
    kinds = {fit.REML for fit in fits if isinstance(fit, Multilevel)}
    if len(kinds) != 1 or not all(isinstance(fit, Multilevel) or is_linear_model(fit) for fit in fits):
        return False
    columns = [frozenset(x.tobytes() for x in np.asarray(fb.model_matrix(fit)).T) for fit in fits if True in kinds]
    return len({fit.nobs for fit in fits}) == 1 and len(set(columns)) <= 1
