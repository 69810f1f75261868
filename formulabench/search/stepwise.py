"""Stepwise search."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds import as_fit
from formulabench.models.abilities import LeastSquares, overdispersion_notes
from formulabench.models.fit import Fit
from formulabench.models.likelihood import CRITERIA
from formulabench.options import checks_options, real_number
from formulabench.progress import progress
from formulabench.search.criteria import read_criterion, step_aic
from formulabench.search.linear_scorer import scorer_for
from formulabench.search.scope import read_scope
from formulabench.search.walk import Walk

_CONSTANT = "AIC is extractAIC()'s, which for a linear model differs from AIC() by a constant."


@checks_options
def step(
    model: Any,
    scope: Any = None,
    *,
    direction: str | None = None,
    k: float = 2,
    by: str | None = None,
    scale: float = 0,
    steps: int = 1000,
    trace: bool = True,
    validation: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Add or drop one term at a time while the model improves. The result's `anova` is the path.

    `scope` is the largest model, as a formula in which a dot stands for the first, or a dict of "lower" and "upper".
    `direction` is "both", "forward" or "backward" (the default without a scope). The criterion is `extractAIC`'s, with
    its `k` and `scale`, unless `by` names a statistic of the scorecard; validation_RMSE and validation_loss need
    `validation`. The rows are fixed once for the whole scope. `env` holds what the scope names besides columns.

    >>> chosen = fb.step(fb.lm("mpg ~ wt + hp + drat + qsec", fb.data("mtcars")), k=4, trace=False)
    >>> chosen.formula
    'mpg ~ wt + qsec'
    >>> chosen.anova["Step"].tolist()
    ['', '- hp', '- drat']
    """
    default = "backward" if scope is None else "both"
    direction = one_of("direction", direction or default, ["both", "backward", "forward"])
    for name, value in {"k": k, "scale": scale, "steps": steps}.items():
        real_number(name, value, lambda x: 0 <= x < np.inf, "a number, zero or more")
    if by is not None and (k != 2 or scale):
        raise FormulaBenchError("k= and scale= belong to the default criterion. Give them or by=, not both.")
    within = read_scope(as_fit(model), scope, env)
    fit = within.start
    if fit.rank >= fit.nobs:
        raise FormulaBenchError(
            f"The model has as many coefficients as rows ({fit.nobs:,}), so it fits perfectly. Start from a small "
            f'model and go forward, as in step(lm("{fit.design.plan.formula.response} ~ 1", data), scope=fit).'
        )
    criterion = step_aic(fit, k, scale) if by is None else read_criterion(by, within.space, fit, validation)
    walk = Walk(within, scorer_for(within.space, criterion, fit), direction, bool(trace))
    remarks = [*within.notes, _CONSTANT] if by is None and isinstance(fit, LeastSquares) and not scale else within.notes
    walk.say(*remarks)
    with progress("step") as walk.scorer.advance:
        while walk.advance(len(walk.moves) <= steps):
            pass
    walk.say(*walk.scorer.notes)
    chosen = within.space.selected(walk.formula, "step()", [*within.notes, *walk.scorer.notes])
    overdispersed = overdispersion_notes({"The chosen model": chosen}) if criterion.name in CRITERIA else []
    walk.say(*overdispersed)
    chosen.anova = walk.table([*remarks, *walk.scorer.notes, *overdispersed])
    return chosen
