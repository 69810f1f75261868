"""Bindings for the classical tests, and the fields of their results."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.effects.adjustments import adjusted_p
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.classical import association, location, shape
from formulabench.inference.htest import RELATIONS, HTest
from formulabench.models import Fit
from formulabench.models.distributions import check_level
from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.paste.stats.samples import Sample, complete, groups_of, is_formula, samples_of
from formulabench.rlang.calls import Callback, binder
from formulabench.rlang.classes import expose, field
from formulabench.rlang.coercion import as_matrix
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.environments import Arguments, Environment, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Double, Integer, is_frame, is_matrix

bind = binder("Classical tests")
_FROM = "=data ~subset ?na.action"


def _side(alternative: str) -> str:
    return one_of("alternative", alternative, RELATIONS)


def _one_or_two(x: Promise, y: Promise | None, paired: bool, **source: Any) -> tuple[dict[str, Array], str]:
    """The samples of a test, and their name. A pair gives its differences."""
    samples = samples_of(x, y, **source)
    name = (" by " if is_formula(x) else " and ").join(each.name for each in samples)
    if paired:
        if is_formula(x) or len(samples) != 2:
            raise FormulaBenchError("A paired test needs two vectors, as in t.test(before, after, paired = TRUE).")
        first, second = complete(samples)
        return {"x": first.numbers - second.numbers}, name
    if not is_formula(x) or len(samples) == 1:
        return {key: each.present for key, each in zip("xy", samples, strict=False)}, name
    if len(groups := groups_of(samples)) != 2:
        raise FormulaBenchError(f"The grouping factor must have 2 levels, and has {len(groups)}.")
    return groups, name


@bind("t.test", f"~x ~y alternative mu paired var.equal conf.level {_FROM}")
def t_test(
    x: Promise,
    y: Promise | None = None,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    var_equal: bool = False,
    conf_level: float = 0.95,
    **source: Any,
) -> HTest:
    check_level(conf_level)
    groups, name = _one_or_two(x, y, paired, **source)
    return location.t_test(groups, name, _side(alternative), mu, paired, var_equal, conf_level)


@bind("wilcox.test", f"~x ~y alternative mu paired exact correct !conf.int {_FROM}")
def wilcox_test(
    x: Promise,
    y: Promise | None = None,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    exact: bool | None = None,
    correct: bool = True,
    **source: Any,
) -> HTest:
    groups, name = _one_or_two(x, y, paired, **source)
    first, second = [*groups.values(), None][:2]
    assert first is not None
    shift = paired or second is not None
    return location.wilcox_test(first, second, name, _side(alternative), mu, shift, exact, correct)


@bind("var.test", f"~x ~y ratio alternative conf.level {_FROM}")
def var_test(
    x: Promise,
    y: Promise | None = None,
    ratio: float = 1,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    **source: Any,
) -> HTest:
    return location.var_test(*_one_or_two(x, y, False, **source), _side(alternative), ratio, conf_level)


def _several(x: Promise, g: Promise | None, joint: str = "by", **source: Any) -> tuple[dict[str, Array], str]:
    samples = samples_of(x, g, **source)
    return groups_of(samples), f" {joint if is_formula(x) else 'and'} ".join(each.name for each in samples)


def _group_test(test: str, x: Promise, g: Promise | None = None, **source: Any) -> HTest:
    return location.group_test(test, *_several(x, g, **source))


for _name in ("kruskal", "bartlett", "fligner"):
    bind(f"{_name}.test", f"~x ~g {_FROM}")(functools.partial(_group_test, _name))


@bind("oneway.test", "~formula data ~subset ?na.action var.equal")
def oneway_test(formula: Promise, var_equal: bool = False, **source: Any) -> HTest:
    return location.oneway_test(*_several(formula, None, "and", **source), var_equal)


@bind("leveneTest", "~y ~group 'center data")
def levene_test(
    session: Session, y: Promise, group: Promise | None = None, center: Any = None, data: Any = None
) -> Any:
    if isinstance(fit := y.force(), Fit):
        if not all(variable.levels for variable in fit.recipe.variables):
            raise FormulaBenchError("Levene's test needs a model of factors only. Use ncvTest().")
        groups = groups_of(
            [Sample(*column) for column in model_frame(session, fit).items() if column[0] != "(weights)"]
        )
    else:
        groups = _several(y, group, data=data)[0]
    middle = one_of("center", center.node.text.strip("\"'") if center else "median", ["median", "mean"])
    return location.levene_test(groups, middle)


def _pairwise(x: Promise, g: Promise, method: str, adjust: str, test: Callable[..., Any]) -> Any:
    groups, name = _several(x, g)
    adjust = one_of("p.adjust.method", adjust, ["holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "none"])
    found = location.pairwise(groups, test(groups), lambda p: adjusted_p(p, adjust))
    return location.Pairwise(method, name, found, adjust)


@bind("pairwise.t.test", "~x ~g p.adjust.method pool.sd paired alternative var.equal")
def pairwise_t_test(
    x: Promise,
    g: Promise,
    p_adjust_method: str = "holm",
    pool_sd: bool = True,
    paired: bool = False,
    alternative: str = "two.sided",
    var_equal: bool = False,
) -> Any:
    def alone(first: Array, second: Array) -> float:
        groups = {"x": first - second} if paired else {"x": first, "y": second}
        return location.t_test(groups, "", _side(alternative), 0, paired, var_equal, 0.95).p_value

    if paired and len(complete(samples_of(x, g))[0].numbers) < x.force().size:
        raise Refusal("Paired tests need every value. Leave out the subjects that lack one.")
    if pool_sd and not paired:
        pooled = functools.partial(location.pooled_t, alternative=_side(alternative))
        return _pairwise(x, g, "t tests with pooled SD", p_adjust_method, pooled)
    return _pairwise(
        x, g, "paired t tests" if paired else "t tests with non-pooled SD", p_adjust_method, lambda _: alone
    )


@bind("pairwise.wilcox.test", "~x ~g p.adjust.method !paired alternative exact correct")
def pairwise_wilcox_test(
    x: Promise,
    g: Promise,
    p_adjust_method: str = "holm",
    alternative: str = "two.sided",
    exact: bool | None = None,
    correct: bool = True,
) -> Any:
    def test(first: Array, second: Array) -> float:
        return location.wilcox_test(first, second, "", _side(alternative), 0, True, exact, correct).p_value

    return _pairwise(x, g, "Wilcoxon rank sum test", p_adjust_method, lambda _: test)


@bind("p.adjust", "p method")
def p_adjust(p: Any, method: str = "holm") -> Any:
    return Double(adjusted_p(cells(p), method), p.attributes)


@bind("cor.test", f"~x ~y alternative method exact conf.level {_FROM} ?use")
def cor_test(
    x: Promise,
    y: Promise | None = None,
    alternative: str = "two.sided",
    method: str = "pearson",
    exact: bool | None = None,
    conf_level: float = 0.95,
    **source: Any,
) -> HTest:
    check_level(conf_level)
    first, second = complete(samples_of(x, y, count=2, **source))
    method, name = one_of("method", method, ["pearson", "kendall", "spearman"]), f"{first.name} and {second.name}"
    return association.cor_test(first.numbers, second.numbers, name, _side(alternative), method, exact, conf_level)


def _counts(x: Promise, y: Promise | None) -> tuple[Any, str]:
    """A table as it was given, or that of two factors."""
    table = as_matrix(x.force()) if is_frame(x.force()) else x.force()
    if y is None or is_matrix(table):
        return table, x.node.text
    return x.session.apply(x.session.functions["table"], [(None, x), (None, y)], None, x.env), f"{x.node} and {y.node}"


def _array(table: Any) -> Array:
    if len(table.dim) > 2:
        raise FormulaBenchError("This needs a table of one or two factors.")
    return np.atleast_1d(cells(table).reshape(table.dim or -1, order="F").squeeze())


@bind("chisq.test", "~x ~y correct p rescale.p !simulate.p.value")
def chisq_test(
    x: Promise, y: Promise | None = None, correct: bool = True, p: Array | None = None, rescale_p: bool = False
) -> HTest:
    table, name = _counts(x, y)
    test = association.chisq_test(_array(table), name, correct, p / p.sum() if p is not None and rescale_p else p)
    layout = {key: item for key, item in table.attributes.items() if key in ("names", "dim", "dimnames")}
    shaped = {key: Double(each.ravel("F"), layout) for key, each in test.more.items()}
    return dataclasses.replace(test, more=shaped | {"observed": table})


@bind("fisher.test", "~x ~y =alternative =conf.level")
def fisher_test(
    x: Promise, y: Promise | None = None, alternative: str = "two.sided", conf_level: float = 0.95
) -> HTest:
    check_level(conf_level)
    table, name = _counts(x, y)
    return association.fisher_test(_array(table), name, _side(alternative), conf_level)


def _trials(x: Promise, n: Promise | None, joint: str) -> tuple[Array, Array, str]:
    """From the successes and the trials, or from the successes beside the failures."""
    if n is not None:
        return cells(x.force()), cells(n.force()), f"{x.node} {joint} {n.node}"
    if (counts := np.atleast_2d(_array(x.force()))).shape[1] != 2:
        raise FormulaBenchError("Give the trials as n, or two columns: the successes and the failures.")
    return counts[:, 0], counts.sum(axis=1), x.node.text


@bind("prop.test", "~x ~n p alternative conf.level correct")
def prop_test(
    x: Promise,
    n: Promise | None = None,
    p: float | None = None,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    correct: bool = True,
) -> HTest:
    successes, trials, name = _trials(x, n, "out of")
    if successes.shape != trials.shape or (p is not None and (len(trials) > 1 or not 0 < p < 1)):
        raise Refusal("prop.test() needs as many x as n. It takes p, between 0 and 1, for one sample only.")
    return association.prop_test(successes, trials, name, p, _side(alternative), conf_level, correct)


@bind("binom.test", "~x ~n p alternative conf.level")
def binom_test(
    x: Promise, n: Promise | None = None, p: float = 0.5, alternative: str = "two.sided", conf_level: float = 0.95
) -> HTest:
    check_level(conf_level)
    successes, trials, name = _trials(x, n if x.force().size == 1 else None, "and")
    if len(trials) != 1 or (np.append(successes, trials) % 1 != 0).any():
        raise FormulaBenchError("binom.test() needs one whole number of successes, and one of trials.")
    return association.binom_test(int(successes[0]), int(trials[0]), name, p, _side(alternative), conf_level)


@bind("hoslem.test", "~x ~y g")
def hoslem_test(x: Promise, y: Promise, g: int = 10) -> HTest:
    outcomes, chances = complete(samples_of(x, y, count=2))
    return association.hosmer_lemeshow(outcomes.numbers, chances.numbers, f"{x.node}, {y.node}", g)


def _of_one(test: Callable[[Array, str], HTest], x: Promise) -> Any:
    return test(Sample(x.node.text, x.force()).present, x.node.text)


for _name in ("shapiro.test", "ad.test", "jarque.bera.test"):
    bind(_name, "~x")(functools.partial(_of_one, getattr(shape, _name.replace(".", "_"))))


@bind("ks.test", "~x ~y ... !alternative exact")
def ks_test(
    session: Session, env: Environment, x: Promise, y: Promise, dots: Arguments, exact: bool | None = None
) -> HTest:
    sample = Sample(x.node.text, x.force()).present
    if isinstance(y.force(), Double | Integer):
        other = Sample(y.node.text, y.force()).present
        return shape.ks_test_of_two(sample, other, f"{x.node} and {y.node}", exact)
    chances = Callback(session.function_of(y.force(), env), session, env)(sample, dots=dots)
    return shape.ks_test(cells(chances), x.node.text, exact)


@bind("Box.test", "~x lag type fitdf")
def box_test(x: Promise, lag: int = 1, type: str = "Box-Pierce", fitdf: int = 0) -> HTest:
    type = one_of("type", type, ["Box-Pierce", "Ljung-Box"])
    return shape.box_test(Sample(x.node.text, x.force()).numbers, x.node.text, lag, type, fitdf)


expose(location.Pairwise, "pairwise.htest", "data.name p.adjust.method")
field(location.Pairwise, "p.value")(lambda _, result: from_matrix(result.p_value))
expose(HTest, fields="data.name")
field(HTest, "statistic")(lambda _, test: pd.Series({test.symbol: test.statistic}) if test.symbol else None)
field(HTest, "parameter")(lambda _, test: pd.Series(test.parameter) if test.parameter else None)
field(HTest, "estimate")(lambda _, test: pd.Series(test.estimate) if test.estimate else None)
field(HTest, "alternative")(lambda _, test: test.more.get("side", test.alternative))
for _name in ("stderr", "observed", "expected", "residuals", "stdres"):
    field(HTest, _name)(lambda _, test, name=_name: test.more.get(name))


@field(HTest, "conf.int")
def _conf_int(_: Session, test: HTest) -> Any:
    return test.conf_int and Double(np.array(test.conf_int, float), {"conf.level": to_r(test.conf_level)})
