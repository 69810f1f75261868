"""Bindings for emmeans and marginaleffects."""

import re
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.effects.contrasts import Means, headings, level_names
from formulabench.effects.displays import Predictors
from formulabench.effects.letters import with_letters
from formulabench.effects.means import MeansAndContrasts, read_specs
from formulabench.effects.tukey import TukeyTables
from formulabench.errors import FormulaBenchError
from formulabench.inference.kenward_roger import KenwardRoger
from formulabench.kinds import as_fit
from formulabench.models.abilities import Multilevel
from formulabench.paste.delegating import delegate, is_kenward_roger, standing_for, to_option, to_options
from formulabench.paste.session import Session
from formulabench.paste.stats.nested import for_means
from formulabench.paste.unfollowed import lose_stream
from formulabench.plots.mean_lines import plot_mean_lines
from formulabench.rlang.calls import Callback, binder, method
from formulabench.rlang.classes import expose
from formulabench.rlang.conversion import from_matrix, to_r, to_user
from formulabench.rlang.environments import Environment
from formulabench.rlang.formatting import as_node
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Name
from formulabench.rlang.values import cells, flag, truth_values
from formulabench.rlang.vectors import List, Logical, Vector, list_of

bind = binder("Means and effects")
_DF = "emmeans.lmer.df"  # the option that emm_options() sets
expose(Means, "emmGrid")
expose(MeansAndContrasts, "emm_list")
expose(TukeyTables, "TukeyHSD")

# R's means are a recipe, which summary() and others follow with options of their own. Here each is computed again.
_AGAIN: weakref.WeakKeyDictionary[Vector, Callable[..., Any]] = weakref.WeakKeyDictionary()


def repeatable(compute: Callable[..., Any], **options: Any) -> Any:
    found = to_r(compute(**options))

    def again(**changes: Any) -> Any:
        return repeatable(compute, **options | changes)

    _AGAIN[found] = again
    for name, part in found.items() if isinstance(found.origin, dict) else ():
        _AGAIN[part] = lambda name=name, **changes: again(**changes).get(name)
    return found


def _changed(x: Any, **changes: Any) -> Any:
    if changes and x not in _AGAIN:
        raise Refusal(f"Give {', '.join(changes)} = to emmeans() itself, or use all that it gave, unchanged.")
    return _AGAIN[x](**changes) if changes else x


def _tested(session: Session, model: Any, mode: str | None = None) -> Any:
    """With the degrees of freedom that were asked for, here or in `emm_options`."""
    if not (isinstance(model, Multilevel) and model.parameters.satterthwaite):
        return model
    if model.r_class == "lme":
        if mode and "sat" in mode:
            lose_stream(session, "Satterthwaite's method for lme()")
        return for_means(model, mode)
    return KenwardRoger(model).tested() if is_kenward_roger(mode or session.options.get(_DF, "sat")) else model


def _reduced(session: Session, env: Environment, model: Any, how: Any) -> dict[str, Any]:
    """The values of the covariates: by one function, by a function for each, or with FALSE all that occur."""
    predictors, rows = Predictors(fit := as_fit(model)), fit.design.frame("cov.reduce")
    if isinstance(how, Logical):
        how = session.built_in("match.fun", env, "mean" if flag(how) else "unique")
    each = how.items() if isinstance(how, List) else [(x, how) for x in predictors.names if x not in predictors.factors]
    found = {name: Callback(session.function_of(f, env), session, env)(rows.value(Name(name))) for name, f in each}
    return {name: to_r(np.sort(cells(x))) for name, x in found.items()}


def _means(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(
        session: Session, env: Environment, object: Any, lmer_df: str = "", infer: Any = False, **given: Any
    ) -> Any:
        if "contr" in given:
            first = run(
                session, env, object, lmer_df, **{k: x for k, x in given.items() if k not in ("contr", "adjust")}
            )
            second = contrast(first, given["contr"], **{k: x for k, x in given.items() if k == "adjust"})
            return to_r(MeansAndContrasts(emmeans=to_user(first), contrasts=to_user(second)))
        model = _tested(session, to_user(object), lmer_df or to_option(given.pop("mode", None)))
        if (reduce := given.pop("cov_reduce", None)) is not None:
            given["at"] = to_r(
                _reduced(session, env, model, reduce) | dict(given["at"].items() if given.get("at") else ())
            )
        options = to_options(given, session, env)
        return _summary(session, repeatable(lambda **options: function(model, **options), **options), infer)

    return run


_SHOWN = "level adjust vcov. lmer.df =mode =cov.reduce infer ?data"
bind("emmeans lsmeans", f"object specs by at weights type offset =contr {_SHOWN}")(_means(fb.emmeans))
bind("emtrends lstrends", f"object specs var by at weights {_SHOWN}")(_means(fb.emtrends))


@bind("emm_options", "lmer.df ?...", silent=True)
def emm_options(session: Session, lmer_df: str | None = None) -> None:
    if lmer_df is not None:
        is_kenward_roger(lmer_df)
        session.options[_DF] = lmer_df


@bind("contrast", "object method by adjust ref type level ?infer ?name")
def contrast(object: Any, method: Any = "eff", **given: Any) -> Any:
    def compute(type: str | None = None, ref: Any = None, **options: Any) -> Any:
        means = to_user(_changed(object, **{"type": type} if type else {}))
        table = means.get("emmeans") if isinstance(means, dict) else means
        if isinstance(ref, int) and isinstance(table, Means):  # a place, counted from 1
            names = list(dict.fromkeys(level_names(table.quantities.labels.drop(columns=list(table.within)))))
            ref = names[ref - 1] if 0 < ref <= len(names) else ref
        return fb.contrast(means, to_option(method), ref=ref, **options)

    if isinstance(method, List) and method.names is None:  # R names each after its code
        method = method.named([as_node(each).text for each in method.values])
    if "by" in given and given["by"] is None:
        given["by"] = list_of([])
    return repeatable(compute, **to_options(given))


@method("pairs", "emmGrid emm_list", "x reverse by simple adjust type level ?infer")
def pairs(x: Any, reverse: bool = False, simple: list[str] | None = None, **given: Any) -> Any:
    if simple and isinstance(x.origin, Means):
        given["by"] = to_r([name for name in x.origin.quantities.labels if name not in simple])
    return contrast(x, "revpairwise" if reverse else "pairwise", **given)


def adjusted(session: Session, x: Any) -> Any:
    """R's "mvt" draws random numbers each time that it adjusts."""
    tables = x.origin.values() if isinstance(x.origin, dict) else [x.origin]
    if any(isinstance(table, Means) and table.quantities.adjust == "mvt" for table in tables):
        lose_stream(session, 'adjust = "mvt"')
    return x


def _with_tests(x: Any) -> Any:
    if isinstance(x.origin, dict):
        tables = type(x.origin)({name: to_user(_with_tests(part)) for name, part in x.items()})
        return to_r(tables)
    if not isinstance(table := x.origin, Means) or "p.value" in table:
        return x
    quantities = table.quantities
    return Means.showing(quantities, headings(quantities, table.columns[quantities.labels.shape[1]], tests=True))


@method("summary", "emmGrid emm_list", "object infer level adjust type")
@method("confint", "emmGrid emm_list", "object ?parm level adjust type")
def _summary(session: Session, object: Any, infer: Any = False, **given: Any) -> Any:
    found = adjusted(session, _changed(object, **to_options(given)))
    return _with_tests(found) if truth_values(to_r(infer))[-1] == 1 else found


bind("test", "object adjust type")(lambda session, object, **given: _summary(session, object, True, **given))


@method("print", "emmGrid", "x ?...", silent=True)
def _print(session: Session, env: Environment, x: Any) -> Any:
    if isinstance(adjusted(session, x).origin, pd.DataFrame):
        print(repr(x.origin.set_axis([""] * len(x.origin))))
    else:
        session.show(x.having({"class": ("data.frame",)}), env)
    return x


@method("print", "emm_list", "x ?...", silent=True)
def _print_each(session: Session, env: Environment, x: Any) -> Any:
    session.show(x.having({"class": None}), env)
    return x


@method("cld", "emmGrid emm_list", "object ?details sort alpha Letters reversed adjust level ?...")
def _letters(
    session: Session,
    object: Any,
    sort: bool = True,
    alpha: float = 0.05,
    Letters: Any = None,
    reversed: bool = False,
    **given: Any,
) -> Any:
    means = to_user(_changed(object, **to_options({"level": given.pop("level")} if "level" in given else {})))
    means = means["emmeans"] if isinstance(means, dict) else means
    adjusted(session, object)
    if to_option(given.get("adjust")) == "mvt":
        lose_stream(session, 'adjust = "mvt"')
    return with_letters(means, to_option(Letters), alpha, sort, reversed, **to_options(given))


@bind("cld", "object ...")
def cld(object: Any, dots: Any) -> None:
    raise FormulaBenchError("cld() needs the result of emmeans() or of glht().")


@method("plot", "emmGrid emm_list", "x xlab ?...")
def _plot(session: Session, x: Any, xlab: str | None = None) -> Any:
    means = to_user(adjusted(session, x))
    return fb.plot(means["emmeans"] if isinstance(means, dict) else means, xlab=xlab)


@bind("emmip", "object formula type CIs at plotit ?...")
def emmip(session: Session, object: Any, formula: Any, CIs: bool = False, plotit: bool = True, **given: Any) -> Any:
    """The formula is `lines ~ along | panels`."""
    specs, model = read_specs(formula.node, None), _tested(session, to_user(object))
    lines = read_specs(f"~ {specs.contrast or 1}", None).primary
    if len(specs.primary) != 1:
        raise Refusal("emmip() draws along one predictor. Put any others after a bar, as in a ~ b | c.")
    if isinstance(model, Means):
        raise Refusal("Give emmip() the model itself, with any at =.")
    means = fb.emmeans(model, [*specs.primary, *lines, *specs.by], **to_options(given))
    return plot_mean_lines([means], CIs) if plotit else means


@bind("TukeyHSD", "x which ordered conf.level")
def tukey_hsd(x: Any, **given: Any) -> Any:
    tables = fb.TukeyHSD(to_user(x), **to_options(given))
    return standing_for(tables, list_of(map(from_matrix, tables.values()), tables))


_AVERAGES = "by newdata type wts vcov conf_level re.form"
bind("avg_slopes", f"model variables {_AVERAGES}")(delegate(fb.avg_slopes))
bind("avg_predictions", f"model variables {_AVERAGES}")(delegate(fb.avg_predictions))
bind("avg_comparisons", f"model variables comparison {_AVERAGES}")(delegate(fb.avg_comparisons))


@bind("datagrid", "... model")
def datagrid(dots: Any, model: Any = None) -> Any:
    if model is None:
        raise FormulaBenchError("datagrid() needs its model, as in datagrid(x = 1:3, model = m).")
    return fb.datagrid(model, {name: to_option(x) for name, x in dots})


@method("as.data.frame", "emmGrid", "x ?...")
def _as_frame(session: Session, x: List) -> List:
    return adjusted(session, x).having({"class": ("data.frame",)})


@bind("hypotheses", "model hypothesis vcov conf_level")
def hypotheses(
    session: Session, env: Environment, model: Any, hypothesis: str, conf_level: float = 0.95, **given: Any
) -> Any:
    """An equation in the coefficients, by their names or as b1, b2 and so on."""
    fit, (left, _, right) = as_fit(to_user(model)), hypothesis.partition("=")
    places = {f"b{at}": f"`{name}`" for at, name in enumerate(fit.parameters.names, 1)}
    difference = re.sub(r"\bb\d+\b", lambda found: places.get(found[0], found[0]), f"({left}) - ({right or 0})")
    found = fb.deltaMethod(fit, difference, level=conf_level, rhs=0, **to_options(given, session, env))
    names = ["estimate", "std.error", "conf.low", "conf.high", "statistic", "p.value"]
    table = pd.DataFrame(found).drop(columns="Hypothesis", errors="ignore").set_axis(names, axis=1)
    return table.set_axis(pd.Index([hypothesis], name="hypothesis")).reset_index()
