"""Each model's predictions of the rows that it did not see: by a shortcut where one is exact, and else by refitting."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from formulabench.comparison.shortcuts import by_coefficients, by_leverages, fold_coefficients, same_in_every_fold
from formulabench.comparison.splits import Entrant, Split
from formulabench.comparison.subsets import OfPart, settled
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows
from formulabench.models.scales import Scale, read_scale, scale_of
from formulabench.progress import progress

MAX_REFITS = 50_000  # of one model
Piece = OfPart[tuple[Array, Array]]  # some indices, and the predictions there


@dataclass
class Predictions:
    """In the original units. NaN stands for a row with a missing predictor, and infinity for any other failure."""

    pieces: list[Piece] = field(default_factory=list)
    error: FormulaBenchError | None = None
    unconverged: int = 0  # folds

    def __call__(self, part: Dataset) -> Array:
        out = np.full(part.count, np.nan)
        for piece in self.pieces:
            indices, values = piece(part)
            out[indices] = values
        return out


def _undone(scale: Scale, predictions: Array) -> Array:
    original = scale.inverse(predictions)
    return np.where(np.isnan(original), np.inf, original)


def predict_rows(estimate: Estimate, scale: Scale, part: Dataset) -> Array:
    part = part.with_assigned(estimate.recipe.predictors, estimate.assigned)
    rows, out = new_rows(estimate, part, estimate.recipe.predictors), np.full(part.count, np.nan)
    if rows.frame.count:
        out[slice(None) if rows.frame.rows is None else rows.frame.rows] = _undone(scale, rows.mu)
    return out


def check_refits(count: int) -> None:
    if count > MAX_REFITS:
        raise FormulaBenchError(
            f"That would refit a model {count:,} times, and the limit is {MAX_REFITS:,}. Use fewer folds, such as 10."
        )


def _shortcut(entrant: Entrant, split: Split, due: Array) -> tuple[list[Piece], Array]:
    """The predictions that need no refitting, and the folds that still do."""
    fit, rows, estimate, scale = entrant.fit, entrant.rows, entrant.fit.estimate, scale_of(entrant.fit)
    one_out = isinstance(rows, Dataset) and split.folds.count == rows.count and not split.folds.forward
    if isinstance(rows, Dataset) and one_out and not entrant.search and same_in_every_fold(fit):
        values, held = by_leverages(FittedRows(Frame(rows, Selection()), estimate)), split.held(rows)
        known = np.arange(rows.count), _undone(scale, values)
        return [lambda _: known], held[np.isnan(values) & (held >= 0)]
    if (coefficients := fold_coefficients(entrant, split)) is None:
        return [], due

    def piece(part: Dataset) -> tuple[Array, Array]:
        return np.arange(part.count), _undone(scale, by_coefficients(estimate, coefficients, split, part))

    return [settled(rows, piece)], due[:0]


def _fold_piece(entrant: Entrant, fit: Fit, split: Split, fold: int) -> Piece:
    estimate, bases = fit.estimate, [scale_of(entrant.fit).base, scale_of(fit).base]
    scale = read_scale(estimate.recipe.response.expr, until=bases)  # the fold may have learned its own transform

    def piece(part: Dataset) -> tuple[Array, Array]:
        indices = split.test(fold, part)
        return indices, predict_rows(estimate, scale, part.take(indices))

    return settled(entrant.rows, piece)


def held_out(entrants: Mapping[str, Entrant], split: Split) -> dict[str, Predictions]:
    rows = next(iter(entrants.values())).rows
    sizes = rows.over(split.grouped, split.reads)(lambda grouped: np.diff(grouped[1]))
    if not len(due := np.flatnonzero(np.sum(sizes, axis=0))):
        raise FormulaBenchError(
            f"No row can be held out: each level of {', '.join(split.rare)} lies within one fold. Divide the rows in "
            "another way, or take that term out."
        )
    found = rows.together([functools.partial(_shortcut, entrant, split, due) for entrant in entrants.values()])
    check_refits(max(len(left) for _, left in found))
    results = {name: Predictions(pieces) for name, (pieces, _) in zip(entrants, found, strict=True)}
    jobs = sorted((fold, name) for name, (_, left) in zip(entrants, found, strict=True) for fold in left.tolist())
    training = functools.lru_cache(1)(split.training)  # the models of one fold share its rows

    def run(fold: int, name: str) -> None:
        entrant, result = entrants[name], results[name]
        try:
            if result.error is None:
                fit = entrant.refit(training(fold, entrant.rows))
                result.pieces.append(_fold_piece(entrant, fit, split, fold))
                result.unconverged += not fit.converged
        except FormulaBenchError as error:
            result.error = FormulaBenchError(f"In fold {fold + (not split.folds.forward)}: {error.message}")
        advance(1)

    with progress("Cross-validating", len(jobs), "fit") as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", FormulaBenchWarning)  # the fit to all the rows has said it once
        rows.together([functools.partial(run, *job) for job in jobs])
    return results
