"""Stepwise search, with the path and the trace of R's `step`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from formulabench.design.formula import Formula, label
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds import as_fit
from formulabench.models.abilities import LeastSquares, overdispersion_notes, refit_notes
from formulabench.models.fit import Fit
from formulabench.models.likelihood import CRITERIA
from formulabench.options import checks_options, real_number
from formulabench.progress import progress
from formulabench.search.criteria import read_criterion, step_aic
from formulabench.search.linear_scorer import scorer_for
from formulabench.search.results import Path
from formulabench.search.scope import Scope, read_scope
from formulabench.search.scorer import Scorer, Scores
from formulabench.search.space import Written
from formulabench.tables import Table
from formulabench.tables.numbers import format_number

_CONSTANT = "AIC is extractAIC()'s, which for a linear model differs from AIC() by a constant."
_TIE = 1e-11  # scores this close, relative to their size, differ by rounding alone; the first of them wins
_SAME = 1e-7  # at one rank, deviances this close are those of one model, even if IRLS found them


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
    walk = _Walk(within, scorer_for(within.space, criterion, fit), direction, bool(trace))
    remarks = [*within.notes, _CONSTANT] if by is None and isinstance(fit, LeastSquares) and not scale else within.notes
    walk.say(*remarks)
    with progress("step") as walk.scorer.advance:
        while walk.advance(len(walk.moves) <= steps):
            pass
    walk.say(*walk.scorer.notes)
    chosen = within.space.selected(walk.formula, "step()", [*within.notes, *walk.scorer.notes])
    of_likelihood = [*refit_notes({"each model": fit}), *overdispersion_notes({"The chosen model": chosen})]
    of_likelihood *= criterion.name in CRITERIA
    walk.say(*of_likelihood)
    chosen.anova = walk.table([*remarks, *walk.scorer.notes, *of_likelihood])
    return chosen


class _Walk:
    """The current model, and the moves that led to it."""

    def __init__(self, scope: Scope, scorer: Scorer, direction: str, trace: bool) -> None:
        self.scope, self.space, self.scorer, self.trace = scope, scope.space, scorer, trace
        self.drops, self.adds = direction != "forward", direction != "backward" and scope.grows
        self.first = scope.start.design.plan.formula
        self.terms: dict[int, Written] = self._indexed(self.first.terms)  # in order, by their indices in the space
        self.written = self.first.terms  # the same, as the formula's text has them
        self.path: list[tuple[float, float, float]] = []  # each model's rank, deviance and score
        self.moves = [""]

    def _indexed(self, terms: Iterable[Written]) -> dict[int, Written]:
        return {self.space.indices[frozenset(term)]: term for term in terms}

    @property
    def formula(self) -> Formula:
        return self.first.with_terms(self.written) if len(self.moves) > 1 else self.first

    def say(self, *lines: object) -> None:
        if self.trace and lines:
            print(*lines, "", sep="\n")

    def advance(self, may_move: bool) -> bool:
        """Score the current model and its neighbours, and move to the best. False at the end."""
        space, own = self.space, np.array(list(self.terms), int)
        current = np.zeros(len(space.terms), bool)
        current[own] = True
        order = np.concatenate([own, (~current).nonzero()[0]])
        order = order[space.degrees[order].argsort(kind="stable")]  # as in R, a new term comes last of its degree
        drops = adds = own[:0]
        if may_move and self.drops:
            drops = own[space.droppable(current & ~self.scope.lower)[own]]
        if may_move and self.adds:
            adds = space.addable(current).nonzero()[0]
        changes = np.concatenate([drops, adds])
        models = current ^ (changes[:, None] == np.arange(len(current)))
        scores = self.scorer.neighbours(current, models, order, every=self.trace)
        self._record(scores)
        if not (best := self._best(scores, changes, len(drops))):
            return False
        change = changes[best - 1]
        self.moves.append(self._describe(change))
        if self.terms.pop(change, None) is None:
            self.terms = self._indexed(self.first.with_terms([*self.terms.values(), space.terms[change]]).terms)
        self.written = tuple(self.terms.values())
        if space.degrees.max() > 1:  # in the new formula, the variables of an interaction may come in another order
            self.terms = self._indexed(self.formula.terms)
        return True

    def _describe(self, change: int) -> str:
        return f"- {label(self.terms[change])}" if change in self.terms else f"+ {self.space.labels[change]}"

    def _record(self, scores: Scores) -> None:
        name, value = self.scorer.criterion.name, scores.value[0]
        if np.isnan(value):
            raise FormulaBenchError(f"{self.formula} has no {name}. Start from a smaller model, or choose another by=.")
        if self.trace:
            name = "AIC" if name == "Cp" else name  # as R has it
            shown = format_number(round(value, 2)) if "IC" in name else format_number(value, 5)
            self.say(f"{'Step' if self.path else 'Start'}:  {name}={shown}", self.formula)
        self.path.append((scores.rank[0], scores.deviance[0], value))

    def _best(self, scores: Scores, changes: Array, drops: int) -> int:
        """The index of the best score, where 0 is the current model's."""
        rank, deviance = scores.rank, scores.deviance
        same = (rank == rank[0]) & (np.abs(deviance - deviance[0]) <= _SAME * deviance[0])
        if len(aliased := same[1 : drops + 1].nonzero()[0]):  # as in R, wholly aliased terms go first, from the last
            return int(aliased[-1]) + 1
        same[0] = False
        losses = np.where(same, np.nan, self.scorer.criterion.loss(scores.value))
        if self.trace and len(changes):
            ranked = losses.argsort(kind="stable")[: np.sum(~np.isnan(losses))]
            self.say(self._trace_table(scores, changes).iloc[ranked])
        least = np.fmin.reduce(losses)
        return int(np.argmax(losses <= least + _TIE * abs(least)))

    def _trace_table(self, scores: Scores, changes: Array) -> Table:
        def differences(values: Array) -> Array:
            return np.append(np.nan, np.abs(values[1:] - values[0]))

        columns = {"Df": differences(scores.rank)}
        if isinstance(self.scope.start, LeastSquares):
            columns |= {"Sum of Sq": differences(scores.deviance), "RSS": scores.deviance}
        else:
            columns["Deviance"] = scores.deviance
        moves = ["<none>", *map(self._describe, changes)]
        return Table.of({**columns, self.scorer.criterion.name: scores.value}, moves, layout="anova")

    def table(self, notes: list[str]) -> Table:
        rank, deviance, value = np.array(self.path).T
        left, change = self.scope.start.nobs - rank, np.abs(np.diff(deviance, prepend=np.nan))
        columns = {
            "Step": self.moves,
            "Df": np.diff(left, prepend=np.nan),
            "Deviance": np.where(change <= 1e-13 * deviance, 0, change),  # dropping an aliased term changes nothing
            "Resid. Df": left,
            "Resid. Dev": deviance,
            self.scorer.criterion.name: value,
        }
        return Path.of(columns, range(1, len(left) + 1), notes=notes)
