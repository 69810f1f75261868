"""Bindings for other packages' summaries of a model: faraway's, arm's and broom's."""

import functools
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.errors import one_of
from formulabench.inference.htest import HTest
from formulabench.kinds import as_fit
from formulabench.kinds.linear import LinearSummary
from formulabench.models.abilities import Deviance, LeastSquares, needing
from formulabench.paste.delegating import delegate, standing_for, to_options
from formulabench.paste.describing import Lines
from formulabench.paste.session import Session
from formulabench.paste.stats.displays import jointly
from formulabench.paste.stats.means import adjusted
from formulabench.rlang.calls import BASE, binder, method
from formulabench.rlang.classes import class_of
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_frame, to_r, to_user
from formulabench.rlang.environments import Arguments, Environment, forced
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import list_of
from formulabench.tables import Table, render

bind = binder("One model")
bind("weights", "object type")(delegate(fb.weights))
bind("dropterm", "object scope scale test k")(delegate(fb.drop1))
bind("Confint", "object parm level vcov.")(delegate(fb.confint, from_matrix))
bind("summ", "object")(delegate(fb.summary))


@bind("family", "object")
def family(object: Any) -> Any:
    if (found := as_fit(object).family) is None:
        raise Refusal(f"{object.call} has no family.")
    return found


def linear_summary(fit: Any) -> LinearSummary:
    """That of `lm`, for an analysis of variance too."""
    return LinearSummary(fit)


def _listed(table: Any) -> Any:
    """R's summary of an analysis of variance is a list of its table."""
    return standing_for(table, list_of([to_r(table)])) if isinstance(table, Table) else table


method("summary", "aov", "object")(lambda object: _listed(fb.summary(object)))
bind("summary.aov", "object")(lambda object: _listed(fb.anova(needing(LeastSquares, as_fit(object), "summary.aov()"))))
bind("summary.lm", "object")(lambda object: linear_summary(needing(LeastSquares, as_fit(object), "summary.lm()")))
bind("summary.glm", "object dispersion")(delegate(fb.summary))


def _method_by_name(name: str, session: Session, env: Environment, dots: Arguments) -> Any:
    """R would also run `predict.lm` on a glm, and give other numbers than `predict` does."""
    generic, _, wanted = name.partition(".")
    first = next((x for key, x in dots if key in (None, "object")), None)
    methods = [f"{generic}.{each}" for each in class_of(forced(first))]
    if next(filter(_METHODS.__contains__, methods), None) != name:
        raise Refusal(f"{name}() takes a model of class {wanted}. Use {generic}().")
    return session.apply(session.functions[generic], dots, None, env)


_METHODS = """predict.lm residuals.lm confint.lm predict.glm residuals.glm confint.glm predict.gam residuals.gam
summary.gam anova.gam vcov.gam predict.glmnet coef.glmnet""".split()  # noqa: SIM905
for _name in _METHODS:
    bind(_name, "~...")(functools.partial(_method_by_name, _name))


@bind("sumary", "object dispersion ?digits")
@bind("display", "object ?digits ?detail")
def sumary(object: Any, **given: Any) -> Any:
    """A summary without its call and its residuals."""
    fit = as_fit(object)
    if not isinstance(fit, Deviance):
        return fit.summary()
    found: Any = linear_summary(fit) if isinstance(fit, LeastSquares) else fb.summary(fit, **to_options(given))
    size = f"n = {fit.nobs}, p = {fit.rank}"
    if isinstance(fit, LeastSquares):
        foot = [f"{size}, Residual SE = {found.sigma:.5f}, R-Squared = {found.r_squared:.2f}"]
    else:
        foot = [f"Dispersion parameter = {found.dispersion:.5f}"] * (found.dispersion != 1) + [size]
        null = found.null_deviance
        foot += [f"Deviance = {fit.deviance:.5f} Null Deviance = {null:.5f} (Difference = {null - fit.deviance:.5f})"]
    table = Table.of(found.coefficients, layout="coefficients", digits=5)
    return Lines([render.text(table.grid()._replace(legend="")), "", *foot, *render.wrap(found.remarks())])


@bind("dose.p", "obj cf p")
def dose_p(obj: Any, cf: Any = None, p: Any = None) -> Any:
    fit, chances = as_fit(obj), np.ravel(0.5 if p is None else to_user(p.bare()))
    a, b = (fb.coef(fit).index[int(at) - 1].replace("(Intercept)", "Intercept") for at in (cf.values if cf else (1, 2)))
    doses = [fb.deltaMethod(fit, f"({eta!r} - `{a}`) / `{b}`").iloc[0, :2] for eta in fit.family.link(chances).tolist()]
    return from_matrix(pd.DataFrame(np.array(doses), [f"p = {each:g}:" for each in chances], ["Dose", "SE"]))


binder("Mathematics")("ilogit invlogit inv.logit", "x")(BASE["plogis"].run)


@binder("Mathematics")("logit", "x")
def logit(session: Session, x: Any) -> Any:

    if "carData" in session.packages and ((cells(x) <= 0) | (cells(x) >= 1)).any():
        raise Refusal("car's logit() rescales percentages, 0 and 1. Give shares between 0 and 1.")
    return BASE["qlogis"].run(x)


# broom
_TIDY = {
    "Df": "df", "Sum Sq": "sumsq", "Sum of Sq": "sumsq", "Mean Sq": "meansq", "Res.Df": "df.residual", "RSS": "rss",
    "Resid. Df": "df.residual", "Resid. Dev": "residual.deviance", "Deviance": "deviance", "F value": "statistic",
    "F": "statistic", "Chisq": "statistic", "LR Chisq": "statistic", "Estimate": "estimate", "Std. Error": "std.error",
    "t value": "statistic", "z value": "statistic", "diff": "estimate", "lwr": "conf.low", "upr": "conf.high",
    "p adj": "adj.p.value",
}  # fmt: skip


def _tidy(frame: pd.DataFrame, rows: str = "term") -> pd.DataFrame:
    names = {name: "p.value" if name.startswith("Pr(") else _TIDY.get(name, name) for name in frame}
    return pd.DataFrame(frame).rename(columns=names).rename(str).rename_axis(rows).reset_index()


method("tidy", "anova matrix", "x")(lambda x: _tidy(to_frame(x)))
method("tidy", "aov", "x")(lambda x: _tidy(fb.anova(x)))


@method("tidy", "glht", "x ?conf.int")
def _tidy_hypotheses(session: Session, x: Any) -> Any:
    return pd.DataFrame(jointly(session, x).estimates()).rename(columns={"p.value": "adj.p.value"})


@method("tidy", "emmGrid", "x ?conf.int")
def _tidy_means(session: Session, x: Any) -> Any:
    quantities = to_user(adjusted(session, x)).quantities
    return quantities.labels.reset_index(drop=True).assign(**quantities.columns())


@method("tidy", "TukeyHSD", "x")
def _tidy_differences(x: Any) -> Any:
    tables = {name: _tidy(to_frame(table), "contrast") for name, table in x.items()}
    found = pd.concat(tables, names=["term"]).reset_index(0).reset_index(drop=True)
    found.insert(2, "null.value", 0.0)
    return found


@method("tidy", "htest", "x")
@method("glance", "htest", "x")
def _tidy_test(x: HTest) -> Any:
    values = list(x.estimate.values())
    row = {"estimate": values[0]} if len(values) == 1 else {f"estimate{at}": v for at, v in enumerate(values, 1)}
    row = {"estimate": values[0] - values[1], **row} if len(values) == 2 and x.symbol == "t" else row
    row |= {"statistic": x.statistic} if x.symbol else {}
    row |= {"p.value": x.p_value}
    row |= {"parameter" if len(x.parameter) == 1 else name.replace(" ", "."): df for name, df in x.parameter.items()}
    row |= dict(zip(["conf.low", "conf.high"], x.conf_int or (), strict=False))
    side = {"alternative": x.more["side"]} if "side" in x.more else {}
    return pd.DataFrame([{**row, "method": x.method, **side}])


@method("tidy", "MultinomialFit", "x conf.int conf.level exponentiate")
def _tidy_categories(x: Any, **given: Any) -> Any:
    table = pd.DataFrame(fb.tidy(x, **to_options(given))).rename(columns={"component": "y.level"})
    pairs = zip(table["y.level"], table["term"], strict=True)
    return table.assign(term=[term.removeprefix(f"{level}:") for level, term in pairs])


@method("tidy", "Multilevel", "x effects conf.int conf.level exponentiate")
def _tidy_mixed(x: Any, effects: Any = None, **given: Any) -> Any:
    """As broom.mixed has it: the coefficients, and then the standard deviations and correlations."""
    random = pd.DataFrame(fb.VarCorr(x))
    terms = ("cor__" + random["var1"] + "." + random["var2"].astype("string")).fillna(
        "sd__" + random["var1"].fillna("Observation")
    )
    fixed = pd.DataFrame(fb.tidy(x, **to_options(given)))
    if "df" in (tests := fb.summary(x).coefficients):
        fixed.insert(4, "df", fixed["term"].map(tests["df"]))
    names = {"grpvar": "group", "grp": "level", "term": "term", "condval": "estimate", "condsd": "std.error"}
    parts = {
        "fixed": fixed,
        "ran_pars": pd.DataFrame({"group": random["grp"], "term": terms.astype(object), "estimate": random["sdcor"]}),
        "ran_vals": pd.DataFrame(fb.ranef(x).to_frame())[list(names)].rename(columns=names),
    }
    chosen = {name: parts[one_of("effects", name, parts)] for name in strings(effects) or ["fixed", "ran_pars"]}
    found = pd.concat(chosen, names=["effect"]).reset_index(0).reset_index(drop=True)
    return found[sorted(found, key=lambda name: (name != "effect", name != "group"))]
