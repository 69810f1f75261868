"""Stepwise search, with the path and the trace of R's `step`."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.formula import Formula, label
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.fit import Fit
from formulabench.models.lineup import as_fit
from formulabench.progress import progress
from formulabench.search.criteria import read_criterion, step_aic
from formulabench.search.judge import Judge, Scores
from formulabench.search.linear import judge_for
from formulabench.search.results import Path
from formulabench.search.scope import Scope, read_scope
from formulabench.tables import Table
from formulabench.tables.numbers import format_number

_TIE = 1e-11  # scores this close, relative to their size, differ by rounding alone; the first of them wins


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
    its `k` and `scale`, unless `by` names a statistic of the scorecard; validation_RMSE needs `validation`. The rows
    are fixed once for the whole scope. `env` holds what the scope names besides columns.

    >>> chosen = fb.step(fb.lm("mpg ~ wt + hp + drat + qsec", fb.data("mtcars")), k=4, trace=False)
    >>> chosen.formula
    'mpg ~ wt + qsec'
    >>> chosen.anova["Step"].tolist()
    ['', '- hp', '- drat']
    """
    direction = one_of(
        "direction", direction or ("backward" if scope is None else "both"), ["both", "backward", "forward"]
    )
    for name, value in {"k": k, "scale": scale, "steps": steps}.items():
        if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
            raise FormulaBenchError(f"{name} must be a number, zero or more. Got {value!r}.")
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
    walk = _Walk(within, judge_for(within.space, criterion, fit), direction, bool(trace))
    remarks = [
        *within.notes,
        *["AIC is extractAIC()'s, which for a linear model differs from AIC() by a constant."]
        * (by is None and fit.kind == "lm" and not scale),
    ]
    walk.say(*remarks)
    with progress("step", unit="step") as advance:
        while walk.advance(len(walk.path) < steps):
            advance(1)
    walk.say(*walk.judge.notes)
    chosen = within.space.selected(walk.formula, "step()", [*within.notes, *walk.judge.notes])
    chosen.anova = walk.table([*remarks, *walk.judge.notes])
    return chosen


class _Walk:
    def __init__(self, scope: Scope, judge: Judge, direction: str, trace: bool) -> None:
        self.scope, self.space, self.judge, self.trace = scope, scope.space, judge, trace
        self.drops, self.adds = direction != "forward", direction != "backward" and scope.grows
        self.formula: Formula = scope.start.design.plan.formula
        self.path: list[tuple[float, float, float]] = []  # each model's rank, deviance and score
        self.moves = [""]

    def say(self, *lines: object) -> None:
        if self.trace and lines:
            print(*lines, "", sep="\n")

    def advance(self, may_move: bool) -> bool:
        """Score the current model and its neighbours, and move to the best. False at the end."""
        space, terms = self.space, self.formula.terms
        own = np.array([space.places[frozenset(term)] for term in terms], int)
        current = space.marked(terms)
        order = np.append(own, np.flatnonzero(~current))
        order = order[np.argsort(space.degrees[order], kind="stable")]  # as in R, a new term comes last of its degree
        drops = own[space.droppable(current & ~self.scope.lower)[own] & self.drops & may_move]
        changes = np.append(drops, np.flatnonzero(space.addable(current) & self.adds & may_move))
        scores = self.judge.neighbours(
            current, current ^ (changes[:, None] == np.arange(len(current))), order, self.trace
        )
        name, value = self.judge.criterion.name, scores.value[0]
        if np.isnan(value):
            raise FormulaBenchError(f"{self.formula} has no {name}. Start from a smaller model, or choose another by=.")
        name = "AIC" if name == "Cp" else name  # as R has it
        shown = format_number(round(value, 2) if "IC" in name else float(f"{value:.5g}"))
        self.say(f"{'Step' if self.path else 'Start'}:  {name}={shown}", self.formula)
        self.path.append((scores.rank[0], scores.deviance[0], value))
        labels = dict(zip(own, map(label, terms), strict=True))
        moves = ["<none>", *(f"- {labels[i]}" if current[i] else f"+ {space.labels[i]}" for i in changes)]
        if not (best := self._best(scores, len(drops), moves)):
            return False
        self.moves.append(moves[best])
        if current[change := changes[best - 1]]:
            self.formula = self.formula.with_terms(t for t, i in zip(terms, own, strict=True) if i != change)
        else:  # the first rewriting sorts the terms, and the second writes them out in that order
            self.formula = self.formula.with_terms(self.formula.with_terms([*terms, space.terms[change]]).terms)
        return True

    def _best(self, scores: Scores, drops: int, moves: list[str]) -> int:
        """The place of the move to make, where 0 is none."""
        change = scores.rank - scores.rank[0]
        same = (change == 0) & np.isclose(scores.deviance, scores.deviance[0], rtol=1e-7, atol=0)
        if len(idle := np.flatnonzero(same[1 : drops + 1])):  # as in R, wholly aliased terms go first, from the last
            return int(idle[-1]) + 1
        same[0] = False
        losses = np.where(same, np.nan, self.judge.criterion.loss(scores.value))
        if self.trace and len(moves) > 1:
            self.say(self._options(scores, moves, np.argsort(losses, kind="stable")[: np.sum(~np.isnan(losses))]))
        least = np.nanmin(losses)
        return int(np.argmax((losses == least) | (losses <= least + _TIE * abs(least))))

    def _options(self, scores: Scores, moves: list[str], ranked: Array) -> Table:
        def gaps(values: Array) -> Array:
            return np.append(np.nan, np.abs(values[1:] - values[0]))

        columns = {"Df": gaps(scores.rank), "Deviance": scores.deviance}
        if self.scope.start.kind == "lm":
            columns = {"Df": gaps(scores.rank), "Sum of Sq": gaps(scores.deviance), "RSS": scores.deviance}
        return Table.of({**columns, self.judge.criterion.name: scores.value}, moves, layout="anova").iloc[ranked]

    def table(self, notes: list[str]) -> Table:
        rank, deviance, value = np.array(self.path).T
        left = self.scope.start.nobs - rank
        columns = {"Step": self.moves, "Df": np.diff(left, prepend=np.nan)}
        change = np.where(np.isclose(deviance[1:], deviance[:-1], rtol=1e-13, atol=0), 0, np.abs(np.diff(deviance)))
        columns |= {"Deviance": np.append(np.nan, change), "Resid. Df": left, "Resid. Dev": deviance}
        return Path.of({**columns, self.judge.criterion.name: value}, range(1, len(left) + 1), notes=notes)
