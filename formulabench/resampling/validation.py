"""Losses on validation rows, which no model was fitted to.

As in cross-validation, a row with a level that a model has not seen is predicted by the model without that term.
"""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from formulabench.design.learning import learn
from formulabench.design.new_data import as_fitted
from formulabench.design.recipe import Frame, Variable
from formulabench.design.rows import Selection, complete_for
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.abilities import groupings_of
from formulabench.models.fit import Fit
from formulabench.models.losses import LIKELIHOOD, SQUARED, Loss
from formulabench.models.prediction import new_rows, with_columns
from formulabench.resampling.scores import Predictor, Sums, about_new_groups, observed, width_of
from formulabench.rlang.tree import Node
from formulabench.rlang.values import as_factor

Unseen = dict[Variable, Node]  # the factors that have new levels, each with an expression that can give those


def _predictor(fit: Fit, densities: bool = False) -> Predictor:
    estimate = replace(fit.estimate, recipe=replace(fit.recipe, weights=None))
    return Predictor(estimate, fit.scale, fit.likelihood if densities else None)


def _has_unseen(part: Dataset, factors: Unseen) -> Array:
    found = np.zeros(part.count, bool)
    for variable, expr in factors.items():
        given = as_factor(part.value(expr))
        found |= (given.codes >= 0) & (given.relevel(variable.levels or ()).codes < 0)
    return found


def _unseen_factors(part: Dataset, factors: Unseen) -> dict[int, Node]:
    """Those of the factors, given as they were written, that have new levels here; by position."""
    found = {}
    for at, (variable, written) in enumerate(factors.items()):
        try:
            if _has_unseen(part, {variable: variable.expr}).any():
                found[at] = variable.expr
        except FormulaBenchError:  # a learned factor() refuses a new level
            found[at] = written
    return found


class Validation:
    """The rows are those that are complete for every model. `failed` says why a model cannot predict them."""

    def __init__(self, fits: Mapping[str, Fit], source: Source) -> None:
        self.fits, self.remarks, self.failed = fits, list[str](), dict[str, FormulaBenchError]()
        reads = {name: [fit.scale.base, *fit.recipe.predictors] for name, fit in fits.items()}
        if source.stage == "raw":  # all at once, since an assignment may read a column that a later one replaces
            latest = max((fit.recipe.assigned for fit in fits.values()), key=lambda assigned: len(assigned.steps))
            source = as_fitted(source, [expr for exprs in reads.values() for expr in exprs], latest)
        for name, fit in fits.items():
            source = with_columns(source, fit.estimate, reads[name], "validation data", name)
        self._each = source.over(lambda part: part, {expr: None for exprs in reads.values() for expr in exprs})
        self._unseen: dict[str, Unseen] = {}
        incomplete = set[Node]()
        for name in fits:
            try:
                incomplete |= self._check(name, reads[name])
            except FormulaBenchError as error:
                self.failed[name] = error
        if len(self.failed) == len(fits):
            name, first = next(iter(self.failed.items()))
            raise FormulaBenchError(f"{name} cannot predict the validation data. {first.message}", first.span)
        self._selection = selection = Selection(None, frozenset(incomplete))
        total, self.count = np.sum(self._each(lambda part: (part.count, Frame(part, selection).count)), axis=0)
        for name, fit in fits.items():
            for groups in groupings_of(fit) if self.count and name not in self.failed else ():
                new = sum(self._each(lambda part: (groups.codes(Frame(part, selection)) < 0).sum()))  # noqa: B023
                self.remarks += [f"The validation rows {about_new_groups(groups.name, new / self.count)}"]
        if 0 < self.count < total:
            self.remarks += [
                f"Validation uses the {self.count:,} of its {total:,} rows that are complete for every model."
            ]

    def _check(self, name: str, reads: list[Node]) -> set[Node]:
        """Find a model's unseen levels, and try its columns. Returns the expressions that have missing values."""
        fit = self.fits[name]
        written = {node.text: expr for node, expr in fit.design.plan.exprs.items()}
        factors = {v: written.get(v.label, v.expr) for v in fit.recipe.variables if v.levels}
        for smooth in fit.recipe.variables:
            inputs = {node.text: node for node in written[smooth.label].walk()} if smooth.factors else {}
            factors |= {v: inputs.get(v.names[0], v.expr) for v in smooth.factors}
        found = {key: x for each in self._each(lambda part: _unseen_factors(part, factors)) for key, x in each.items()}
        self._unseen[name] = unseen = {v: found[at] for at, v in enumerate(factors) if at in found}
        new = dict.fromkeys(v.label for v in unseen)
        instead = {v.expr: unseen.get(v) or written[v.label] for v in fit.recipe.variables if v.label in new}
        reads = [instead.get(node, node) for node in reads]

        def check(part: Dataset) -> tuple[frozenset[Node], int, int]:
            selection, lacking = complete_for(part, reads), _has_unseen(part, unseen)
            rows = new_rows(fit.estimate, part.take(np.flatnonzero(~lacking)) if unseen else part, reads)
            observed(rows.frame, replace(fit.recipe, weights=None), fit.scale), rows.columns
            return selection.complete, int(lacking.sum()), part.count

        incomplete, lacking, total = zip(*self._each(check), strict=True)
        if 2 * sum(lacking) > sum(total) and not fit.recipe.all_random(new):
            raise FormulaBenchError(f"Most of those rows have a level of {listing(new)} that it has not seen.")
        if unseen:
            self.remarks += [
                f"{name} has not seen the level of {listing(new)} in {sum(lacking):,} of the validation rows, and "
                "predicts them without it."
            ]
        return set().union(*incomplete)

    def mean(self, name: str, loss: Loss) -> float:
        """Only a binomial's trials are weights, and for the squared error not even those."""
        fit, unseen, selection = self.fits[name], self._unseen[name], self._selection
        model = smaller = _predictor(fit, loss == LIKELIHOOD)
        if unseen:
            plan = fit.design.plan.with_formula(fit.design.plan.formula.without([[v.label] for v in unseen]))
            smaller = _predictor(fit.refit(learn(plan, fit.design.source)), loss == LIKELIHOOD)

        def predict(part: Dataset) -> Array:
            out = smaller(part)
            if unseen:
                seen = np.flatnonzero(~_has_unseen(part, unseen))
                out[seen] = model(part.take(seen))
            return out

        def of_part(part: Dataset) -> Sums:
            part = part if (complete := selection.rows(part)) is None else part.take(complete)
            data = observed(Frame(part, Selection()), model.estimate.recipe, model.scale)
            trials = np.ones(part.count) if data.trials is None else data.trials
            weights = np.sign(trials) if loss == SQUARED else trials
            return Sums.of(loss, data.y, weights, [(trials > 0, [predict(part)])], width_of(model.estimate.recipe))

        return float(functools.reduce(Sums.plus, self._each(of_part)).means[0])
