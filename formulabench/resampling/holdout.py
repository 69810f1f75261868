"""Each model's predictions of the rows that it did not see: by a shortcut where one is exact, and else by refitting.

All the models predict the same rows. Where a fold leaves one of them unable to use a term on some row, as for a level
that occurs nowhere else, that row is predicted by the model without the term.
"""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing
from formulabench.models.abilities import is_linear_model
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.scales import read_scale
from formulabench.progress import progress
from formulabench.resampling.cv_models import CVModel
from formulabench.resampling.folds import Folds
from formulabench.resampling.scores import Predictor, in_original_units, width_of
from formulabench.resampling.shortcuts import by_coefficients, by_leverages, fold_coefficients, same_in_every_fold
from formulabench.resampling.splits import Factors, Split, unseen_levels
from formulabench.resampling.subsets import OfPart, per_part
from formulabench.rlang import values
from formulabench.rlang.tree import Node

MAX_REFITS = 50_000  # of one model
Piece = OfPart[tuple[Array | slice, Array]]  # some rows, and the columns of a `Predictor` there
Labels = tuple[str, ...]  # of the variables of a term


@dataclass
class Predictions:
    width: int
    pieces: list[Piece] = field(default_factory=list)
    fallbacks: list[Piece] = field(default_factory=list)  # for the rows that the others leave
    dropped: dict[Labels, str] = field(default_factory=dict)  # the terms that those lack, and why
    error: FormulaBenchError | None = None
    unconverged: int = 0  # folds

    def __call__(self, part: Dataset) -> Array:
        out = np.full((part.count, self.width), np.nan, order="F")
        for indices, predicted in (piece(part) for piece in self.pieces):
            out[indices] = predicted
        for indices, predicted in (piece(part) for piece in self.fallbacks):
            out[indices] = np.where(np.isnan(out[indices]), predicted, out[indices])
        return out


def check_refits(count: int) -> None:
    if count > MAX_REFITS:
        raise FormulaBenchError(
            f"That would refit a model {count:,} times, and the limit is {MAX_REFITS:,}. Use fewer folds, such as 10."
        )


def splits_for(
    models: Mapping[str, CVModel], folds: Folds, counts: OfPart[Array], reads: list[Node]
) -> tuple[Split, dict[str, tuple[Split, list[Labels]]]]:
    """The split of them all; and each model's own, which does not hold out the unseen levels of the terms named."""
    first = next(iter(models.values()))
    rows, recipe = first.rows, first.fit.recipe
    own = {
        name: [((m.rows, *sorted(v.expr.text for v in term)), term) for term in m.factors()]
        for name, m in models.items()
    }
    terms: dict[tuple[object, ...], Factors] = {key: term for each in own.values() for key, term in each}
    if recipe.categorical:  # no model can predict a category that it has not seen
        terms[rows,] = (recipe.response,)
    reads = [*reads, *folds.reads, *(variable.expr for term in terms.values() for variable in term)]
    jobs = [functools.partial(unseen_levels, term, key[0], folds, counts, reads) for key, term in terms.items()]  # type: ignore[arg-type]
    marks = {key: mark for key, mark in zip(terms, rows.together(jobs), strict=True) if mark}
    always = [marks[rows,]] if (rows,) in marks else []

    @functools.cache
    def split(*keys: tuple[object, ...]) -> Split:
        return Split.of(rows, folds, counts, reads, [*always, *(marks[key] for key in keys)])

    def of_model(name: str) -> tuple[Split, list[Labels]]:
        """Several terms may read one factor, as f and s(x, by=f) do."""
        unseen = {tuple(v.label for v in term): key for key, term in own[name] if key in marks}
        return split(*dict.fromkeys(unseen.values())), list(unseen)

    return split(), {name: of_model(name) for name in own}


def _shortcut(model: CVModel, split: Split, due: Array) -> tuple[list[Piece], Array]:
    """The predictions that need no refitting, and the folds that still do."""
    fit, rows, estimate, scale = model.fit, model.rows, model.fit.estimate, model.fit.scale
    one_out = isinstance(rows, Dataset) and split.folds.count == rows.count and not split.folds.forward
    if isinstance(rows, Dataset) and one_out and not model.search and is_linear_model(fit) and same_in_every_fold(fit):
        found, held = by_leverages(FittedRows(Frame(rows, Selection()), estimate)), split.held(rows)
        known = np.flatnonzero(held >= 0), in_original_units(scale, found[held >= 0, None])
        return [lambda _: known], held[np.isnan(found) & (held >= 0)]
    if (coefficients := fold_coefficients(model, split)) is None:
        return [], due

    left = np.isnan(coefficients.sum(axis=1))

    def piece(part: Dataset) -> tuple[Array, Array]:
        found = in_original_units(scale, by_coefficients(estimate, coefficients, split, part))
        held = split.held(part)
        return (known := np.flatnonzero((held >= 0) & ~left[held])), found[known, None]

    return [per_part(rows, piece)], due[left[due]]


def _fold_piece(model: CVModel, fit: Fit, split: Split, fold: int, densities: bool) -> Piece:
    # The fold may have learned its own transform.
    scale = read_scale(fit.recipe.response.expr, until=[model.fit.scale.base, fit.scale.base])
    predictor = Predictor(fit.estimate, scale, (fit.likelihood or model.fit.likelihood) if densities else None)

    def piece(part: Dataset) -> tuple[Array, Array]:
        indices = split.test(fold, part)
        return indices, predictor(part.take(indices))

    return per_part(model.rows, piece)


def _missing_terms(model: CVModel, fit: Fit, split: Split, fold: int) -> list[Labels]:
    """The variables that a fold's fit cannot compute on some test row, as outside the range of its `cut(x, 3)`."""
    known, assigned = set(model.fit.recipe.predictors), fit.recipe.assigned
    if not (doubtful := [v for v in fit.recipe.variables if model.search or (v.levels and v.expr not in known)]):
        return []

    def of_part(part: Dataset) -> list[bool]:
        test = part.take(split.test(fold, part)).with_assigned([v.expr for v in doubtful], assigned)
        return [bool(test.count and values.missing(test.value(v.expr)).any()) for v in doubtful]

    missing = np.any(model.rows.over(lambda part: part, split.reads)(of_part), axis=0)
    return [(variable.label,) for variable, lacking in zip(doubtful, missing, strict=True) if lacking]


def _without(fit: Fit, dropped: list[Labels], training: Source) -> Fit:
    plan = fit.design.plan
    return fit.on(training.with_assigned(plan.reads, fit.recipe.assigned), plan.formula.without(dropped))


def held_out(
    models: Mapping[str, CVModel], whole: Split, own: Mapping[str, tuple[Split, list[Labels]]], densities: set[str]
) -> dict[str, Predictions]:
    """The splits are those of `splits_for`. The models named in `densities` give their log densities too."""
    rows = next(iter(models.values())).rows
    if not (sizes := whole.sizes(rows)).any():
        raise FormulaBenchError("No row can be held out. Divide the rows in another way.")
    results = {name: Predictions(width_of(model.fit.recipe) + (name in densities)) for name, model in models.items()}

    def plan(name: str) -> list[tuple[int, str, bool, bool]]:
        """For each fold that needs work: whether the model is refitted, and whether it has unseen levels there."""
        (split, unseen), result = own[name], results[name]
        seen = split.sizes(rows) if unseen else sizes
        if 2 * seen.sum() < sizes.sum() and not models[name].fit.recipe.all_random(map(":".join, unseen)):
            result.error = FormulaBenchError(
                f"For most rows, each level of {listing(map(':'.join, unseen))} lies within one fold, so nothing "
                "predicts it. Divide the rows in another way, or take that term out."
            )
            return []
        due, short = np.flatnonzero(seen), set(np.flatnonzero(seen < sizes).tolist())
        if name not in densities:
            result.pieces, due = _shortcut(models[name], split, due)
        refitted = {*due.tolist(), *(short if models[name].search else ())}
        check_refits(len(refitted | short))
        return [(fold, name, fold in refitted, fold in short) for fold in refitted | short]

    jobs = sorted(job for each in rows.together([functools.partial(plan, name) for name in models]) for job in each)
    training = functools.lru_cache(2)(lambda name, fold, rows: (own[name][0] if name else whole).training(fold, rows))

    def run(fold: int, name: str, refitted: bool, short: bool) -> None:
        model, result, (split, unseen), fit = models[name], results[name], own[name], models[name].fit
        dropped = dict.fromkeys(unseen if short else (), "level")
        if refitted:  # the models of one fold share its rows
            fit = model.refit(training(name if unseen else None, fold, model.rows))
            result.pieces.append(_fold_piece(model, fit, split, fold, name in densities))
            result.unconverged += not fit.converged
            dropped |= dict.fromkeys(_missing_terms(model, fit, whole, fold), "value")
        if dropped:
            smaller = _without(fit, list(dropped), training(None, fold, model.rows))
            result.fallbacks.append(_fold_piece(model, smaller, whole, fold, name in densities))
            result.dropped |= dropped

    def attempt(fold: int, name: str, *work: bool) -> None:
        try:
            if results[name].error is None:
                run(fold, name, *work)
        except FormulaBenchError as error:
            results[name].error = FormulaBenchError(f"In fold {fold + (not whole.folds.forward)}: {error.message}")
        advance(1)

    with progress("Cross-validating", len(jobs), "fit") as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", FormulaBenchWarning)  # the fit to all the rows has said it once
        rows.together([functools.partial(attempt, *job) for job in jobs])
    return results
