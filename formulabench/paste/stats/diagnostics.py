"""Bindings for the checks of a model in stats, car, MASS and faraway that need more than a call of ours."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench import rng
from formulabench.diagnostics.influence import measured
from formulabench.diagnostics.outliers import large_influence, outlier_test
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.models.abilities import is_linear_model
from formulabench.paste.delegating import delegate, standing_for, to_option, with_row_numbers
from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.paste.stats.samples import Sample
from formulabench.plots.columns import (
    largest,
    plot_against,
    plot_half_normal,
    plot_influence,
    plot_intervals,
    plot_quantiles,
)
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_frame, to_r
from formulabench.rlang.environments import Environment, Language, Promise
from formulabench.rlang.limits import checked_length
from formulabench.rlang.values import number, whole
from formulabench.rlang.vectors import Integer, Labels, list_of
from formulabench.tables import Table

bind = binder("Diagnostics")
bind("stdres", "object")(delegate(fb.rstandard))
bind("studres", "object")(delegate(fb.rstudent))


def _of_formula(test: Callable[..., Any], session: Session, env: Environment, formula: Any, **given: Any) -> Any:
    """lmtest's tests take a formula with its data too."""
    data = {"data": given.pop("data")} if "data" in given else {}
    fit = session.built_in("lm", env, formula, **data) if isinstance(formula, Language) else formula
    return delegate(test)(model=fit, **given)


for _name, _options in {
    "bptest": "varformula studentize",
    "dwtest": "order.by alternative !iterations exact",
    "bgtest": "order order.by type",
    "resettest": "power type",
}.items():
    bind(_name, f"formula {_options} ~data")(functools.partial(_of_formula, getattr(fb, _name)))


@bind("durbinWatsonTest dwt", "model !max.lag simulate reps alternative")
def durbin_watson(model: Any, simulate: bool = True, reps: int = 1000, alternative: str = "two.sided") -> Any:
    """With the exact p-value, where car simulates one. Its draws are made all the same, so that later ones are R's."""
    sides = {"two.sided": "two.sided", "positive": "greater", "negative": "less"}
    test = fb.dwtest(model, alternative=sides[one_of("alternative", alternative, sides)])
    rng.sample(model.nobs, checked_length(model.nobs * reps * simulate), replace=True)
    return standing_for(test, to_r({"dw": test.statistic, "p": test.p_value, "alternative": alternative}))


@method("vif", "matrix data.frame", "object")
def _vif_of_columns(object: Any) -> Any:
    """faraway's, of predictors that have no model yet. Any response gives the same."""
    columns = to_frame(object)
    plain = columns.set_axis([f"x{at}" for at in range(columns.shape[1])], axis=1)
    return fb.vif(fb.lm("y ~ .", plain.astype(float).assign(y=range(len(plain))))).set_axis(columns.columns)


def _with_row_names(x: Any) -> Any:
    """With its rows named as the script names them."""
    return x.set_axis(Labels(x.index).labels())


@bind("outlierTest", "model cutoff n.max ?labels")
def outlier_test_(model: Any, cutoff: float = 0.05, n_max: float = 10) -> Any:
    table = _with_row_names(outlier_test(model, cutoff, int(min(n_max, 1e9))))
    return standing_for(table, to_r(dict(zip(["rstudent", "p", "bonf.p"], (x for _, x in table.items()), strict=True))))


@bind("lm.influence influence", "model ?do.coef")
def influence(model: Any) -> Any:
    found = {"hat": fb.hatvalues(model), "coefficients": from_matrix(fb.dfbeta(model))}
    found["sigma"] = measured(model, "influence()", lambda rows: rows.sigma)
    kinds = {"wt.res": "pearson"} if is_linear_model(model) else {"dev.res": "deviance", "pear.res": "pearson"}
    return found | {name: fb.residuals(model, type)[found["hat"].index] for name, type in kinds.items()}


@bind("influence.measures", "model")
def influence_measures(model: Any) -> Any:
    """R's two matrices, and then the columns of our table."""
    table = fb.influence_measures(model)
    measures = pd.DataFrame(table).drop(columns="inf")
    large = pd.DataFrame(large_influence(measures, model.rank, model.df_residual, model.nobs))
    parts = {"infmat": from_matrix(measures), "is.inf": from_matrix(large)}
    out = list_of([*parts.values(), *(to_r(x) for _, x in table.items())], [*parts, *table]).having(
        {"class": ("infl",)}
    )
    out.origin = table
    return out


@method("print", "infl", "x ?...", silent=True)
def _print_measures(x: Any) -> Any:
    print(_with_row_names(x.origin))
    return x


@method("summary", "infl", "object ?...")
def _influential(object: Any) -> Any:
    rows = to_frame(object.get("infmat"))[to_frame(object.get("is.inf")).any(axis=1)]
    return Table.of(_with_row_names(rows).round(2), heading=["Potentially influential observations:", ""])


def _series(x: Promise, ylab: Any) -> pd.Series:
    """Its present values, labelled by their names or their places."""
    sample = Sample(x.node.text, x.force())
    labels = sample.value.names.labels() if sample.value.names is not None else range(1, len(sample.numbers) + 1)
    return pd.Series(sample.numbers, labels, name=" ".join(strings(ylab)) or sample.name)


@bind("qqPlot", "~x distribution envelope ylab main id simulate reps ?...")
def qq_plot(
    session: Session,
    x: Promise,
    distribution: str | None = None,
    envelope: Any = 0.95,
    ylab: Any = None,
    main: str | None = None,
    id: Any = True,
    simulate: bool = True,
    reps: int = 100,
) -> Any:
    """It gives the places of the two most extreme values."""
    if is_fit := isinstance(fit := x.force(), Fit):
        y, df = _with_row_names(fb.rstudent(fit)).rename("Studentized residuals"), fit.df_residual - 1
        rng.rnorm(checked_length(fit.nobs * reps * simulate))  # car simulates its band, and later draws follow those
    else:
        y, df = _series(x, ylab), np.inf
    if distribution and one_of("distribution", distribution, ["norm", "t"] if is_fit else ["norm"]) == "norm":
        df = np.inf
    places, y = np.flatnonzero(y.notna()) + 1.0, y.dropna()
    asked = to_option(to_r(id))
    count = asked.get("n", 2) if isinstance(asked, dict) else 2 * bool(asked)
    named = largest((y - y.mean() * (not is_fit)).abs(), count)
    named = np.sort(named) if is_fit else named
    level = number(to_r(envelope)) if not isinstance(to_option(to_r(envelope)), dict) else 0.95
    session.show(plot_quantiles(y, df, named, 0.95 if level == 1 else level, main))
    plain = list(map(str, y.index[named])) == [f"{at:.0f}" for at in places[named]]
    return Integer(places[named]).named(None if plain else y.index[named]) if count else None


@bind("halfnorm", "~x nlab labs ylab main ?...", silent=True)
def halfnorm(
    session: Session, x: Promise, nlab: int = 2, labs: Any = None, ylab: Any = None, main: str | None = None
) -> None:
    y = _series(x, ylab or to_r("Sorted data"))
    session.show(plot_half_normal(y.set_axis(strings(labs) or range(1, len(y) + 1)).dropna(), nlab, main))


@bind("influencePlot", "model main ?...")
def influence_plot(session: Session, model: Any, main: str | None = None) -> Any:
    measures = {"StudRes": fb.rstudent(model), "Hat": fb.hatvalues(model), "CookD": fb.cooks_distance(model)}
    table = pd.DataFrame(measures)
    named = np.unique([largest(x.abs(), 2) for _, x in table.items()])
    session.show(plot_influence(_with_row_names(table), named, main))
    return table.iloc[named]


def _residuals_against(session: Session, model: Any, predictors: bool) -> None:
    fit = as_fit(model)
    frame = to_frame(model_frame(session, fit))
    names = [term.label for term in fit.recipe.terms if predictors and term.label in frame]
    columns = {name: frame[name] for name in names} | {"Linear predictor": fb.predict(fit)[frame.index]}
    session.show(plot_against(fb.residuals(fit, "pearson")[frame.index], columns))


bind("residualPlot", "model ?...", silent=True)(lambda session, model: _residuals_against(session, model, False))
bind("residualPlots", "model ?...", silent=True)(lambda session, model: _residuals_against(session, model, True))


bind("avPlot", "model variable ?...")(
    lambda model, variable: fb.avPlots(with_row_numbers(model), terms=to_option(variable))
)
bind("crPlot", "model variable ?...")(lambda model, variable: fb.crPlots(model, terms=to_option(variable)))


@bind("prplot", "g i")
def prplot(g: Any, i: Any) -> Any:
    terms = as_fit(g).recipe.terms[g.recipe.intercept :]
    return fb.crPlots(g, terms=terms[whole(i, 1, len(terms)) - 1].label, smooth=False)


@bind("check_model resid_panel appraise glm.diag.plots", "model ?...")
@method("autoplot", "Fit", "model which ?...")
def _panels(model: Any, which: Any = None) -> Any:
    """Other packages' panels of checks are ours."""
    return fb.plot(with_row_numbers(model), **{"which": to_option(which)} if which else {})


@bind("autoplot", "object ?...")
def autoplot(object: Any) -> None:
    raise FormulaBenchError("autoplot() draws the checks of a model. Draw data with plot() or ggplot().")


@method("plot", "TukeyHSD", "x ?...", silent=True)
def _plot_differences(session: Session, x: Any) -> None:
    for name, table in x.items():
        session.show(plot_intervals(to_frame(table), "Family-wise confidence intervals", f"Differences in {name}"))
