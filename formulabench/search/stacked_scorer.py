"""Scoring small GLMs in one iteration, without a fit for each."""

import numpy as np

from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.stack import Stack
from formulabench.models.abilities import Stacking
from formulabench.models.fit import Fit
from formulabench.search.criteria import Criterion, Totals
from formulabench.search.scorer import Scorer, Scores
from formulabench.search.space import Space


class StackedScorer(Scorer):
    batch = 1024

    def __init__(self, space: Space, criterion: Criterion, fit: Stacking, stack: Stack) -> None:
        super().__init__(space, criterion, fit)
        self.stack, self.log_likelihood_at = stack, fit.log_likelihood_at
        self._latest: dict[bytes, Array] = {}  # the scores of the last step's neighbours

    @classmethod
    def of(cls, space: Space, criterion: Criterion, fit: Fit) -> "StackedScorer | None":
        """None unless the models can be stacked, and their deviances settle the criterion."""
        if not (isinstance(fit, Stacking) and isinstance(space.design.source, Dataset) and criterion.of_totals):
            return None
        stack = fit.stack(space.design.frame("A search"), space.coded)
        return None if stack is None or fit.log_likelihood_at(np.ones(1)) is None else cls(space, criterion, fit, stack)

    def scores(self, models: Array, order: Array | None = None, coefficients: Array | None = None) -> Scores:
        assert self.criterion.of_totals
        found = self.stack.fit(columns := self.space.columns(models, order))
        rank = columns.sum(axis=1).astype(float)
        totals = Totals(found.deviance, rank, np.asarray(self.log_likelihood_at(found.deviance)))
        numbers = np.array([*totals[:3], self.criterion.of_totals(totals)])
        left = np.isnan(numbers[3]) | (rank >= self.space.design.nobs)
        self.advance(len(models) - int(left.sum()))
        if coefficients is not None:
            np.copyto(coefficients, found.coefficients, where=columns & ~left[:, None])
        if left.any():
            own = None if coefficients is None else coefficients[left]
            numbers[:, left] = super().scores(models[left], order, own)
            if coefficients is not None:
                coefficients[left] = own
        return Scores(*numbers)

    def neighbours(self, current: Array, models: Array, order: Array, every: bool = True) -> Scores:
        own = self._latest.get(current.tobytes(), self._numbers(self.reference))
        numbers = np.array(self.scores(models, order))
        self._latest = dict(zip(map(np.ndarray.tobytes, models), numbers.T, strict=True))
        return Scores(*np.column_stack([own, numbers]))
