"""Losses on validation rows, which no model was fitted to."""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit
from formulabench.models.losses import LIKELIHOOD, SQUARED, Loss
from formulabench.models.prediction import new_rows, with_columns
from formulabench.resampling.scores import Predictor, Sums, observed, width_of
from formulabench.rlang.tree import Node


class Validation:
    """The rows are those that are complete for every model. `failed` says why a model cannot predict them."""

    def __init__(self, fits: Mapping[str, Fit], source: Source) -> None:
        self.fits = fits
        self._models = models = {
            name: Predictor(replace(fit.estimate, recipe=replace(fit.recipe, weights=None)), fit.scale)
            for name, fit in fits.items()
        }
        reads = {name: [fit.scale.base, *fit.recipe.predictors] for name, fit in fits.items()}
        for name, fit in fits.items():
            source = with_columns(source, fit.estimate, reads[name], "validation data", name)
        self._each = source.over(lambda part: part, {expr: None for exprs in reads.values() for expr in exprs})

        def check(part: Dataset) -> tuple[set[Node], dict[str, FormulaBenchError]]:
            incomplete, errors = set[Node](), {}
            for name, (estimate, scale, _) in models.items():
                try:
                    rows = new_rows(estimate, part, reads[name])
                    observed(rows.frame, estimate.recipe, scale), rows.columns
                    incomplete |= rows.frame.selection.complete
                except FormulaBenchError as error:
                    errors[name] = error
            return incomplete, errors

        incomplete, errors = zip(*self._each(check), strict=True)
        self.failed = {name: error for each in errors for name, error in each.items()}
        if len(self.failed) == len(fits):
            name, error = next(iter(self.failed.items()))
            raise FormulaBenchError(f"{name} cannot predict the validation data. {error.message}", error.span)
        self._selection = selection = Selection(None, frozenset().union(*incomplete))
        total, self.count = np.sum(self._each(lambda part: (part.count, Frame(part, selection).count)), axis=0)
        note = f"Validation uses the {self.count:,} of its {total:,} rows that are complete for every model."
        self.remarks = [note] if 0 < self.count < total else []

    def mean(self, name: str, loss: Loss) -> float:
        """Only a binomial's trials are weights, and for the squared error not even those."""
        model, selection = self._models[name], self._selection
        model = model._replace(likelihood=self.fits[name].likelihood if loss == LIKELIHOOD else None)

        def of_part(part: Dataset) -> Sums:
            part = part if (complete := selection.rows(part)) is None else part.take(complete)
            data = observed(Frame(part, Selection()), model.estimate.recipe, model.scale)
            weights = np.ones(part.count) if data.trials is None else data.trials
            repeat = (weights > 0, [model(part)])
            return Sums.of(
                loss,
                data.y,
                np.sign(weights) if loss == SQUARED else weights,
                [repeat],
                width_of(model.estimate.recipe),
            )

        return float(functools.reduce(Sums.plus, self._each(of_part)).means[0])
