"""Bindings for the checks of a yes-or-no prediction: pROC's curves and arm's binned residuals."""

from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.diagnostics.binned import bin_means
from formulabench.diagnostics.discrimination import delong_test
from formulabench.diagnostics.score_curves import ScoreCurve
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.delegating import standing_for, to_option
from formulabench.paste.session import Session
from formulabench.paste.stats.samples import Sample, complete, samples_of
from formulabench.plots.checks import plot_bins
from formulabench.rlang import values
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import expose, field
from formulabench.rlang.coercion import as_numeric, strings
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.vectors import is_frame, is_text

bind = binder("Classification")
_SCORES = "~response ~predictor data levels direction percent"
_LOOK = "?quiet ?auc ?ci ?na.rm ?legacy.axes ?print.auc ?print.auc.y ?print.auc.x ?col ?lwd ?lty ?xlab ?ylab ?main ?add"
_LOOK += " ?print.thres ?show.thres ?grid ?auc.polygon"

expose(ScoreCurve, "roc", "direction levels predictor")
for _name, _column in {
    "thresholds": "threshold",
    "specificities": "specificity",
    "sensitivities": "sensitivity",
}.items():
    field(ScoreCurve, _name)(lambda _, roc, column=_column: roc.curve[column].to_numpy())


def _curve(
    response: Promise,
    predictor: Promise | None = None,
    data: Any = None,
    levels: Any = None,
    direction: str = "auto",
    percent: Any = False,
) -> ScoreCurve:
    if isinstance(first := response.force(), ScoreCurve):
        return first
    if isinstance(first, fb.Fit):
        raise FormulaBenchError("roc() takes the outcomes and their scores, as in roc(m$y, fitted(m)).")
    if is_frame(first):
        raise Refusal("Give the columns of the data frame, as in roc(d$y, d$score), or a formula.")
    outcome, score = complete(samples_of(response, predictor, data=data, count=2))
    factor = values.as_factor(outcome.value)
    pair = strings(levels) or list(factor.used())
    if len(pair) != 2:
        raise FormulaBenchError(f"{outcome.name} has {len(pair)} levels. Name the control and the case in levels =.")
    codes, unit = factor.relevel(pair).codes, 100 if values.flag(percent) else 1
    scores = as_numeric(score.value) if getattr(score.value, "ordered", False) else score.numbers
    used, names = codes >= 0, (outcome.name, score.name)
    return ScoreCurve.of(scores[used], codes[used] == 1, strings(to_r(direction))[0], (pair[0], pair[1]), names, unit)


@bind("roc", f"{_SCORES} plot {_LOOK}")
def roc(session: Session, plot: bool = False, **given: Any) -> ScoreCurve:
    curve = _curve(**given)
    return _plot(session, curve) if plot else curve


@method("plot", "roc", "x main ?...", silent=True)
def _plot(session: Session, x: ScoreCurve, main: str | None = None) -> ScoreCurve:
    session.show(fb.plot(x.area(), main=main))
    return x


bind("plot.roc", f"{_SCORES} {_LOOK}", silent=True)(lambda session, **given: _plot(session, _curve(**given)))


@field(ScoreCurve, "auc")
def _area(_: Any, curve: ScoreCurve) -> Any:
    return standing_for(_PrintedAs(curve.ranking.auc * curve.percent, repr(curve).splitlines()[-1]))


class _PrintedAs(float):
    """A number that prints as a sentence."""

    sentence: str

    def __new__(cls, value: float, sentence: str) -> "_PrintedAs":
        out = super().__new__(cls, value)
        out.sentence = sentence
        return out

    def __repr__(self) -> str:
        return self.sentence


bind("auc", f"{_SCORES} ?quiet")(lambda **given: _area(None, _curve(**given)))


@bind("ci.auc", f"{_SCORES} conf.level ?quiet")
def ci_auc(conf_level: float = 0.95, **given: Any) -> Any:
    curve = _curve(**given)
    area = curve.area(conf_level)
    low, high = area.interval
    printed = _PrintedAs(area.auc, f"{100 * conf_level:g}% CI: {curve.shown(low)}-{curve.shown(high)} (DeLong)")
    return standing_for(printed, to_r(np.array([low, area.auc, high]) * curve.percent))


@bind("coords", "roc x input ret best.method ?transpose")
def coords(roc: Any, x: Any = None, input: str = "threshold", ret: Any = None, best_method: str = "youden") -> Any:
    if not isinstance(roc, ScoreCurve):
        raise FormulaBenchError("coords() needs the result of roc().")
    one_of("input", input, ["threshold"])
    if x is None or is_text(x):
        best = one_of("x", to_option(x) or "all", ["all", "best"]) == "best"
        found = roc.best(best_method) if best else roc.curve
    else:
        found = roc.at(values.numbers(x))
    return pd.DataFrame(found[[one_of("ret", name, found.columns) for name in strings(ret)] or found.columns])


@bind("roc.test", "~roc1 ~roc2 method alternative")
def roc_test(roc1: Promise, roc2: Promise, method: str = "delong", alternative: str = "two.sided") -> Any:
    first, second = roc1.force(), roc2.force()
    one_of("method", method, ["delong"])
    both = isinstance(first, ScoreCurve) and isinstance(second, ScoreCurve)
    if not (both and np.array_equal(first.is_case, second.is_case)):
        raise Refusal("roc.test() compares two results of roc() on the same outcomes.")
    return delong_test({"roc1": first.ranking, "roc2": second.ranking}, alternative, f"{roc1.label} and {roc2.label}")


@bind("binnedplot", "x y nclass xlab ?ylab main ?...", silent=True)
def binnedplot(
    session: Session, x: Any, y: Any = None, nclass: Any = None, xlab: Any = None, main: str | None = None
) -> None:
    if y is None:
        session.show(fb.binnedplot(x, nclass=to_option(nclass), main=main))
        return
    along: Array
    along, residuals = (each.numbers for each in complete([Sample("x", x), Sample("y", y)]))
    table = bin_means(along, residuals, np.ones(len(along)), None, to_option(nclass))
    session.show(plot_bins(table, main or "Binned residual plot", "".join(strings(xlab)) or "Expected values"))


@bind("ggroc", "data ?...")
def ggroc(data: Any) -> Any:
    if not isinstance(data, ScoreCurve):
        raise Refusal("ggroc() takes one result of roc().")
    return fb.plot(data.area())
