"""Scoring linear models on one R factor of all the columns. Only PRESS goes back to the rows."""

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import LM_TOLERANCE, solve
from formulabench.models.abilities import LeastSquares
from formulabench.models.fit import Fit
from formulabench.models.shared_factors import normal_log_likelihood, shared_r_factor
from formulabench.search.criteria import Criterion, Totals
from formulabench.search.press import press
from formulabench.search.scorer import Scorer, Scores
from formulabench.search.space import Space
from formulabench.search.squares import factorise
from formulabench.search.stacked_scorer import StackedScorer

_ROUNDING = 1e-14  # of the response's length: residuals below it are noise, so such fits are equally perfect


def scorer_for(space: Space, criterion: Criterion, fit: Fit) -> Scorer:
    """The quickest scorer that can score these models."""
    if not isinstance(fit, LeastSquares):
        return StackedScorer.of(space, criterion, fit) or Scorer(space, criterion, fit)
    linear = LinearScorer(space, criterion, fit)  # its R factor serves the fits of the other too
    return linear if criterion.of_totals else Scorer(space, criterion, fit)


class LinearScorer(Scorer):
    def __init__(self, space: Space, criterion: Criterion, fit: Fit) -> None:
        super().__init__(space, criterion, fit)
        if not criterion.needs_press:
            self.limit, self.batch = 2**20, 2**14
        terms = [*space.coded, space.design.recipe.target]
        shared = shared_r_factor(space.design, terms)
        self.r_factor = householder(shared.r_factor[:, shared.columns(terms)])
        *lengths, response = np.linalg.norm(self.r_factor, axis=0)
        self.floor = LM_TOLERANCE * np.array(lengths)
        self._least = max((_ROUNDING * response) ** 2, np.finfo(float).tiny)

    def of_squares(self, rss: Array, rank: Array, deleted: Array | None = None) -> Scores:
        assert self.criterion.of_totals
        rss = np.maximum(rss, self._least)
        totals = Totals(rss, rank, normal_log_likelihood(self.space.design, rss), deleted)
        return Scores(*totals[:3], self.criterion.of_totals(totals))

    def _finish(self, rss: Array, rank: Array, models: Array, columns: Array) -> Scores:
        scale = self.reference.scale if self.criterion.needs_press else None
        deleted = None if scale is None else press(self.space, self.r_factor, columns, scale)
        self.advance(len(models))
        return self._checked(self.of_squares(rss, rank, deleted), models, rank < columns.sum(axis=1))

    def scores(self, models: Array, order: Array | None = None, coefficients: Array | None = None) -> Scores:
        columns, (rss, rank) = self.space.columns(models, order), np.empty((2, len(models)))
        for batch in factorise(self.r_factor, columns, self.floor):
            rss[batch.which], rank[batch.which] = batch.rss, batch.rank
            if coefficients is not None:
                coefficients[batch.which[:, None], batch.kept] = batch.coefficients
        return self._finish(rss, rank, models, columns)

    def neighbours(self, current: Array, models: Array, order: Array, every: bool = True) -> Scores:
        """One solution serves them all: each costs only a factorisation of the columns that come or go."""
        models = np.vstack([current, models])
        columns = self.space.columns(models, order)
        own, gone, new = columns[0].nonzero()[0], columns[0] & ~columns, columns & ~columns[0]
        base = solve(self.r_factor, np.append(own, -1))
        rss, rank = np.full(len(models), base.rss), np.full(len(models), base.rank)
        loses, gains = gone.any(axis=1), new.any(axis=1)
        adds = np.flatnonzero(gains & ~loses)
        if len(adds):  # the new columns, less what the current ones explain
            basis = np.linalg.qr(self.r_factor[:, own[base.kept]])[0]
            for batch in factorise(self.r_factor - basis @ (basis.T @ self.r_factor), new[adds], self.floor):
                rss[adds[batch.which]], rank[adds[batch.which]] = batch.rss, base.rank + batch.rank
        # What a term alone explains is the part of the effects along its rows of the inverse R factor.
        plain = loses & ~gains & (base.rank == base.width)
        single = plain & (gone.sum(axis=1) == 1)
        if single.any():
            rss[single] += (base.coefficients**2 / base.variances)[gone[single][:, own].argmax(axis=1)]
            rank[single] -= 1
        if len(drops := np.flatnonzero(plain & ~single)):
            dual = np.vstack([np.column_stack([base.cov_factor.T, base.effects]), np.zeros(base.rank + 1)])
            for batch in factorise(dual, gone[drops][:, own], np.full(base.rank, np.finfo(float).tiny)):
                rss[drops[batch.which]] += (batch.effects**2).sum(axis=1)
                rank[drops[batch.which]] -= batch.rank
        for position in np.flatnonzero(loses & ~plain):  # another term is recoded, or an aliased column may come back
            solution = solve(self.r_factor, np.append(columns[position].nonzero()[0], -1))
            rss[position], rank[position] = solution.rss, solution.rank
        return self._finish(rss, rank, models, columns)
