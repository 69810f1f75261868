"""The walk of a stepwise search, with the path and the trace of R's `step`."""

from collections.abc import Iterable

import numpy as np

from formulabench.design.formula import Formula, label
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import LeastSquares
from formulabench.search.results import Path
from formulabench.search.scope import Scope
from formulabench.search.scorer import Scorer, Scores
from formulabench.search.space import Written
from formulabench.tables import Table
from formulabench.tables.numbers import format_number

_TIE = 1e-11  # scores this close, relative to their size, differ by rounding alone; the first of them wins
_SAME = 1e-7  # at one rank, deviances this close are those of one model, even if IRLS found them


class Walk:
    def __init__(self, scope: Scope, scorer: Scorer, direction: str, trace: bool) -> None:
        self.scope, self.space, self.scorer, self.trace = scope, scope.space, scorer, trace
        self.drops, self.adds = direction != "forward", direction != "backward" and scope.grows
        self.first = scope.start.design.plan.formula
        self.terms: dict[int, Written] = self._placed(self.first.terms)  # in order, by their indices in the space
        self.written = self.first.terms  # the same, as the formula's text has them
        self.path: list[tuple[float, float, float]] = []  # each model's rank, deviance and score
        self.moves = [""]

    def _placed(self, terms: Iterable[Written]) -> dict[int, Written]:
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
        self._arrive(scores)
        if not (best := self._best(scores, changes, len(drops))):
            return False
        change = changes[best - 1]
        self.moves.append(self._describe(change))
        if self.terms.pop(change, None) is None:
            self.terms = self._placed(self.first.with_terms([*self.terms.values(), space.terms[change]]).terms)
        self.written = tuple(self.terms.values())
        if space.degrees.max() > 1:  # in the new formula, the variables of an interaction may come in another order
            self.terms = self._placed(self.formula.terms)
        return True

    def _describe(self, change: int) -> str:
        return f"- {label(self.terms[change])}" if change in self.terms else f"+ {self.space.labels[change]}"

    def _arrive(self, scores: Scores) -> None:
        name, value = self.scorer.criterion.name, scores.value[0]
        if np.isnan(value):
            raise FormulaBenchError(f"{self.formula} has no {name}. Start from a smaller model, or choose another by=.")
        if self.trace:
            name = "AIC" if name == "Cp" else name  # as R has it
            shown = format_number(round(value, 2)) if "IC" in name else format_number(value, 5)
            self.say(f"{'Step' if self.path else 'Start'}:  {name}={shown}", self.formula)
        self.path.append((scores.rank[0], scores.deviance[0], value))

    def _best(self, scores: Scores, changes: Array, drops: int) -> int:
        """The place of the best score, where 0 is the current model's."""
        rank, deviance = scores.rank, scores.deviance
        same = (rank == rank[0]) & (np.abs(deviance - deviance[0]) <= _SAME * deviance[0])
        if len(idle := same[1 : drops + 1].nonzero()[0]):  # as in R, wholly aliased terms go first, from the last
            return int(idle[-1]) + 1
        same[0] = False
        losses = np.where(same, np.nan, self.scorer.criterion.loss(scores.value))
        if self.trace and len(changes):
            self.say(self._options(scores, changes).iloc[losses.argsort(kind="stable")[: np.sum(~np.isnan(losses))]])
        least = np.fmin.reduce(losses)
        return int(np.argmax(losses <= least + _TIE * abs(least)))

    def _options(self, scores: Scores, changes: Array) -> Table:
        def gaps(values: Array) -> Array:
            return np.append(np.nan, np.abs(values[1:] - values[0]))

        columns = {"Df": gaps(scores.rank), "Deviance": scores.deviance}
        if isinstance(self.scope.start, LeastSquares):
            columns = {"Df": gaps(scores.rank), "Sum of Sq": gaps(scores.deviance), "RSS": scores.deviance}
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
