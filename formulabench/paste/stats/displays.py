"""Bindings that show a model's predictions: effects, ggeffects, visreg and sjPlot; and multcomp's hypotheses."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.effects.adjustments import read_adjustment
from formulabench.effects.contrasts import Means, headings
from formulabench.effects.displays import Display, Predictors
from formulabench.effects.hypotheses import Comparisons, Hypotheses
from formulabench.effects.quantities import unchanged
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds import as_fit
from formulabench.paste.delegating import to_option, to_options
from formulabench.paste.fields import model_frame
from formulabench.paste.graphics.device import device_of
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.unfollowed import lose_stream
from formulabench.plots.mean_lines import plot_mean_lines
from formulabench.rlang.calls import PLOT, binder, method
from formulabench.rlang.classes import expose, field
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_frame, from_matrix, to_r, to_user
from formulabench.rlang.environments import Arguments, Environment, Language
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import columns_in, names_in, operator_of
from formulabench.rlang.vectors import Integer, List

bind = binder("Means and effects")
expose(Display, "eff")
_RESCALINGS = ("log", "log2", "log10", "log1p", "sqrt", "scale")
_OTHERS = {"ggpredict": "reference", "predict_response": "reference", "ggeffect": "effects", "ggemmeans": "equal"}


def _by_name(x: Any) -> dict[str, Any]:
    found = {} if x is None else to_user(x)
    if not isinstance(found, dict | pd.Series):
        raise FormulaBenchError("Values to hold need their names, as in list(x = 1).")
    return dict(found.items())


def _effects(model: Any, terms: list[list[str]] | None, xlevels: Any = None) -> Display:
    predictors, given = Predictors(as_fit(model)), _by_name(xlevels)
    for name, column in predictors.columns.items():
        if np.ndim(count := given.get(name, ())) == 0 and 1 < count <= 1000:  # one number is a count
            given[name] = np.linspace(column.low, column.high, int(count))
    each = [{name: given.get(name) for name in names} for names in terms or predictors.of_terms()]
    return predictors.display(each, "effects", {})


@bind("effect", "term mod vcov. xlevels ?residuals ?partial.residuals")
def effect(term: str, mod: Any, vcov: Any = None, xlevels: Any = None) -> Display:
    if vcov is not None:
        raise Refusal("effect() uses the model's own covariance. For another, use emmeans() with vcov. =.")
    return _effects(mod, [list(dict.fromkeys(names_in(parse(term))))], xlevels)


bind("Effect", "focal.predictors mod xlevels ?residuals ?partial.residuals")(
    lambda focal_predictors, mod, xlevels=None: _effects(mod, [strings(focal_predictors)], xlevels)
)
bind("allEffects", "mod xlevels ?residuals ?partial.residuals ?default.levels")(
    lambda mod, xlevels=None: _effects(mod, None, xlevels)
)


def _by_predictor(mod: Any, names: list[str] | None, xlevels: Any) -> Display:
    """Each predictor, with those that it interacts with."""
    predictors = Predictors(as_fit(mod))
    terms = predictors.of_terms()
    each = [[name, *(other for term in terms if name in term for other in term)] for name in names or predictors.names]
    return _effects(mod, [list(dict.fromkeys(own)) for own in each], xlevels)


@bind("predictorEffect", "predictor mod xlevels ?residuals ?partial.residuals")
def predictor_effect(predictor: str, mod: Any, xlevels: Any = None) -> Display:
    return _by_predictor(mod, [predictor], xlevels)


@bind("predictorEffects", "mod predictors xlevels ?residuals ?partial.residuals")
def predictor_effects(mod: Any, predictors: Any = None, xlevels: Any = None) -> Display:
    names = names_in(predictors.node) if isinstance(predictors, Language) else strings(predictors)
    return _by_predictor(mod, [name for name in names if name != "."], xlevels)


method("summary", "eff", "object")(lambda object: object)


@method("as.data.frame", "eff", "x ?...")
@method("data.frame", "eff", "x")
def _effect_frame(x: Display) -> Any:
    names = {"estimate": "fit", "std.error": "se", "conf.low": "lower", "conf.high": "upper"}
    frames = {}
    for quantities in (table.quantities for table in x.tables):
        numbers = pd.DataFrame(quantities.columns())[list(names)].rename(columns=names)
        frames[":".join(quantities.labels)] = quantities.labels.reset_index(drop=True).join(numbers)
    return frames if len(frames) > 1 else next(iter(frames.values()))


def _medians(predictors: Predictors) -> dict[str, float]:
    """ggeffects holds a column of integers at its median, unless the model has only its logarithm, root or the like."""
    plain = columns_in(v.expr for v in predictors.fit.recipe.variables if operator_of(v.expr) not in _RESCALINGS)
    held = plain.keys() & {*predictors.names} - predictors.factors
    columns = {name: predictors.fit.design.frame("A median").value(plain[name]) for name in held}
    return {name: float(np.median(x.values)) for name, x in columns.items() if type(x) is Integer}


def _predictions(style: str, model: Any, terms: Any = None, condition: Any = None, ci_level: float = 0.95) -> Display:
    predictors = Predictors(as_fit(model))
    written = names_in(terms.node) if isinstance(terms, Language) else strings(terms)
    each = [dict(map(predictors.read, written))] if written else [{name: None} for name in predictors.names]
    held = _medians(predictors) if style != "effects" else {}
    return predictors.display(each, style, held | _by_name(condition), level=ci_level)


def _ggpredict(style: str, model: Any, ci_level: float = 0.95, type: str = "fixed", **given: Any) -> Any:
    """A data frame with ggeffects' columns, which keeps its display for `plot`."""
    one_of("type", "fixed" if type == "fe" else type, ["fixed"])
    display = _predictions(style, model, ci_level=ci_level, **given)
    if len(display.tables) > 1:
        return display
    quantities = display.tables[0].quantities
    found, errors = quantities.columns(), replace(quantities, transform=unchanged).tests["std.error"]
    along, *others = (column for _, column in quantities.labels.reset_index(drop=True).items())
    columns = {"x": along, "predicted": found["estimate"], "std.error": errors}
    columns |= {
        "conf.low": found["conf.low"],
        "conf.high": found["conf.high"],
        "group": pd.Categorical(["1"] * len(along)),
    }
    columns |= {
        name: pd.Categorical(x, x.unique()) for name, x in zip(["group", "facet", "panel"], others, strict=False)
    }
    frame = pd.DataFrame(columns).sort_values("x", kind="stable", ignore_index=True)
    return from_frame(frame).having({"class": ("ggeffects", "data.frame"), "display": display})


for _name, _style in _OTHERS.items():
    bind(_name, "model terms ci_level type condition ?verbose")(functools.partial(_ggpredict, _style))


@method("print", "ggeffects", "x ?...", silent=True)
def _print(session: Session, x: Any) -> Any:
    session.show(x.having({"class": ("data.frame",), "display": None}))
    return x


@method("plot", "eff ggeffects", "x main ?...")
def _plot(x: Any, main: str | None = None) -> Any:
    display = x if isinstance(x, Display) else x.attributes.get("display")
    if not isinstance(display, Display):
        raise Refusal("This needs all that ggpredict() gave. Draw a part of it with ggplot().")
    return plot_mean_lines(display.curves, title=main)


@bind("visreg", "fit xvar by !breaks type !data !trans scale !xtrans !alpha ?nn cond ?...", silent=True, writes=(PLOT,))
def visreg(
    session: Session,
    fit: Any,
    xvar: Any = None,
    by: str | None = None,
    type: str = "conditional",
    scale: str = "linear",
    cond: Any = None,
) -> Display:
    one_of("type", type, ["conditional"])
    predictors = Predictors(as_fit(fit))
    each = [dict.fromkeys(filter(None, [name, by])) for name in strings(xvar) or predictors.names]
    display = predictors.display(each, "mode", _by_name(cond))
    if scale != "response" and (family := as_fit(fit).family) and family.link.name != "identity":
        display = Display(*([_as_linear(x) for x in tables] for tables in (display.tables, display.curves)))
    figure, along = _plot(display), display.curves[0].quantities.labels.iloc[:, 0]
    (device := device_of(session)).adopt(figure, ax := figure.axes[-1])
    ax.set(xlim=ax.get_xlim())  # which fixes them
    device.as_in_r = len(figure.axes) == 1 and along.dtype.kind in "fiu"
    return display


def _as_linear(means: Means) -> Means:
    linear = replace(means.quantities, transform=unchanged, measure="Linear predictor", notes=())
    return Means.showing(linear, headings(linear, "emmean", tests=False))


@bind("plot_predictions", "model condition type conf_level ?points ?rug ?gray")
def plot_predictions(model: Any, condition: Any, type: str = "response", conf_level: float = 0.95) -> Any:
    """Other numbers are at their means, and other factors at their modes."""
    given = [(name, x) for name, x in condition.items()] if isinstance(condition, List) else [("", condition)]
    focal: dict[str, Any] = {}
    for name, x in given:
        focal |= {name: np.ravel(to_option(x)).tolist()} if name else dict.fromkeys(strings(x))
    curves = Predictors(as_fit(model)).display([focal], "mode", {}, level=conf_level).curves
    linear = one_of("type", type, ["response", "link"]) == "link"
    return plot_mean_lines([_as_linear(each) for each in curves] if linear else curves)


@bind("plot_model", "model type !transform terms ?...")
def plot_model(model: Any, type: str = "est", terms: Any = None) -> Any:
    styles = {"pred": "reference", "eff": "effects", "emm": "equal"}
    match one_of("type", type, ["est", "std", "re", "diag", "int", *styles]):
        case "est" | "std" as kind:
            ratios = {"trans": np.exp} if as_fit(model).logarithmic else {}
            return fb.coefplot(model, intercept=False, standardize=kind == "std", keep=to_option(terms), **ratios)
        case "re":
            return fb.plot(fb.ranef(model))
        case "diag":
            return fb.plot(model, which=[1, 2, 3])
        case "int":
            predictors = Predictors(as_fit(model))
            crossed = [dict.fromkeys(names) for names in predictors.of_terms() if len(names) > 1]
            return _plot(predictors.display(crossed, "reference", _medians(predictors)))
        case kind:
            return _plot(_predictions(styles[kind], model, terms))


expose(Hypotheses, "glht")
expose(Comparisons, "mcp")
field(Hypotheses, "confint")(lambda _, x: from_matrix(x.confint))
field(Hypotheses, "linfct")(
    lambda _, x: from_matrix(
        pd.DataFrame(x.quantities.totals[:, 1:], x.quantities.names, x.quantities.parameters.names)
    )
)
_TESTED = {"coefficients": "estimate", "sigma": "std.error", "tstat": "statistic", "pvalues": "p.value"}
field(Hypotheses, "test")(lambda _, x: {name: x.column(own) for name, own in _TESTED.items()})
for _name in ("coef", "coefficients"):
    method(_name, "glht", "object")(lambda object: object.column("estimate"))
bind("adjusted", "type")(lambda type=None: type or "single-step")
bind("univariate")(lambda: "none")


@bind("mcp", "... !interaction_average !covariate_average")
def mcp(dots: Arguments) -> Comparisons:
    if not dots or not all(name for name, _ in dots):
        raise FormulaBenchError('mcp() needs a factor by name, as in mcp(group = "Tukey").')
    return Comparisons({str(name): to_option(x) for name, x in dots})


@bind("glht", "model linfct !alternative rhs vcov.")
def glht(session: Session, env: Environment, model: Any, **given: Any) -> Hypotheses:
    return Hypotheses.of(as_fit(model), **to_options(given, session, env))


def jointly(session: Session, x: Hypotheses) -> Hypotheses:
    """R integrates at random over three hypotheses or more."""
    if len(x.quantities.names) > 2:
        lose_stream(session, "the single-step adjustment of glht()")
    return x


@method("summary", "glht", "object test")
def _tests(session: Session, object: Hypotheses, test: str = "single-step") -> Hypotheses:
    adjust = read_adjustment("mvt" if test == "single-step" else test)
    object = jointly(session, object) if adjust == "mvt" else object
    return object.having(False, **{"adjust": adjust} if adjust != object.quantities.adjust else {})


@method("confint", "glht", "object ?parm level")
def _intervals(session: Session, object: Hypotheses, level: float = 0.95) -> Hypotheses:
    return jointly(session, object).having(True, level=level, adjust="mvt")


@method("cld", "glht", "object level ?decreasing")
def _letters(session: Session, object: Hypotheses, level: float = 0.05) -> Any:
    return to_r(jointly(session, object).letters(level)).having({"class": ("cld",), "tests": object})


define("", "print <- function(x, ...) { print(x$mcletters$Letters); invisible(x) }", of="cld")


@method("$", "cld", "x name")
def _of_letters(x: Any, name: str) -> Any:
    one_of("field", name, ["mcletters"])
    return {"Letters": x.having({"class": None, "tests": None})}


@method("plot", "cld", "x ~...", silent=True)
def _plot_letters(session: Session, env: Environment, x: Any, dots: Arguments) -> None:
    """A box for each level, with its letters."""
    frame = model_frame(session, (tests := x.attributes["tests"]).quantities.fit)
    groups = next(each for each in frame.values if {*getattr(each, "levels", ())} == {*tests.levels})
    boxes = session.built_in("split", env, frame.values[0], groups)
    names = [f"{level}\n{own}" for level, own in zip(tests.levels, x.labels(), strict=True)]
    session.functions["boxplot"]([(None, boxes.named(names)), *dots], session, env)


@method("plot", "glht", "x ?...", silent=True)
def _plot_hypotheses(session: Session, x: Hypotheses) -> None:
    session.show(fb.plot(jointly(session, x).estimates()))
