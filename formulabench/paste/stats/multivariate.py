"""Bindings for the multivariate analysis of variance."""

from typing import Any

import formulabench as fb
from formulabench.errors import FormulaBenchError
from formulabench.inference.multivariate import TESTS, manova_table
from formulabench.paste.delegating import standing_for
from formulabench.paste.fitting import bind_model
from formulabench.rlang.calls import method
from formulabench.rlang.conversion import from_matrix, to_r
from formulabench.rlang.environments import Arguments
from formulabench.rlang.limits import Refusal


def _manova(*arguments: Any, **options: Any) -> fb.Fit:
    fit: Any = fb.aov(*arguments, **options)
    if fit.response != "multivariate":
        raise FormulaBenchError("manova() needs several responses, as in cbind(a, b) ~ g.")
    fit.r_class = "manova maov aov mlm lm"
    return fit


bind_model("manova", "formula data contrasts subset weights na.action", _manova)


def _table(fit: Any, test: str, intercept: bool) -> Any:
    return manova_table(fit, next((each for each in TESTS if each.startswith(test)), test), intercept)


@method("summary", "manova", "object test intercept")
def _summary(object: Any, test: str = "Pillai", intercept: bool = False) -> Any:
    table = _table(object, test, intercept)
    return standing_for(table, to_r({"stats": from_matrix(table)}))


@method("anova", "MultipleFit", "object ... test")
def _anova(object: Any, dots: Arguments, test: str = "Pillai") -> Any:
    if dots:
        raise Refusal("anova() takes one model of several responses. Put the terms to be tested last.")
    return _table(object, test, True)


@method("summary.aov", "MultipleFit", "object")
def _each(object: Any) -> Any:
    return {f" Response {name}": fb.anova(fit) for name, fit in object.items()}
