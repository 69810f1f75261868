"""Cross-validation of several models on the same folds."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.collection.validity import on_one_scale, share_weights
from formulabench.design.source import Dataset
from formulabench.diagnostics.discrimination import check_yes_or_no
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, series
from formulabench.models.abilities import LocalCurves, groupings_of, tells_apart
from formulabench.models.losses import LIKELIHOOD, MEAN, MEDIAN, SQUARED, Loss
from formulabench.options import checks_options
from formulabench.resampling.auc import auc_columns, misordered_pairs
from formulabench.resampling.cv_models import CVModels, cv_models_of, outcome_of, with_searches
from formulabench.resampling.folds import Scheme
from formulabench.resampling.holdout import held_out, splits_for
from formulabench.resampling.scores import AUC, Clusters, Sums, about_new_groups, read_loss, width_of
from formulabench.resampling.searches import Search
from formulabench.resampling.splits import unseen_levels
from formulabench.tables import Table

_FALLBACKS = {"level": "a row's level of {} would be missing from training", "value": "a held-out row has no {}"}


def _held_and_marked(marks: tuple[Array, Array]) -> tuple[int, int]:
    return (marks[0] & marks[1]).sum(), marks[0].sum()


class CrossValidation:
    """Every model's held-out predictions, which any loss can then score. No model's depend on another."""

    def __init__(self, given: CVModels, scheme: Scheme, densities: set[str]) -> None:
        self.given, self.scheme, outcome = given, scheme, given.outcome
        self.splits, self.rounds = [], []
        for folds in scheme.divide(given.rows):
            whole, own = splits_for(given.models, folds, lambda part: outcome(part)[1] > 0, given.reads)
            self.splits.append(whole)
            self.rounds.append(held_out(given.models, whole, own, densities))
        self.failed = {name: found.error.message for each in self.rounds for name, found in each.items() if found.error}

    def sums(self, names: list[str], loss: Loss, weighted: bool) -> Sums:
        """With the first model's weights, if they are `weighted`."""
        first, folds = self.given.models[names[0]], self.splits[0].folds
        leads = first.search or first is next(iter(self.given.models.values()))
        outcome, width = self.given.outcome if leads else outcome_of(first.fit, first.rows), width_of(first.fit.recipe)
        repeats = [
            (split.held, [None if name in self.failed else each[name] for name in names])
            for split, each in zip(self.splits, self.rounds, strict=True)
        ]

        def of_part(part: Dataset) -> Sums:
            (y, weights), lost = outcome(part), np.broadcast_to(np.inf, (part.count, width))
            weights = weights if weighted else np.sign(weights)
            scored = [(held(part), [found(part) if found else lost for found in each]) for held, each in repeats]
            clusters = folds.clusters and Clusters(folds.clusters.labels(part), folds.clusters.count, folds.forward)
            if loss != AUC:
                return Sums.of(loss, y, weights, [(held >= 0, each) for held, each in scored], width, clusters)
            check_yes_or_no(first.fit, y, weights, "The AUC")
            probs = [(held, [found[:, width - 1] for found in each]) for held, each in scored]
            return misordered_pairs(y, weights, probs, clusters)

        if loss == AUC:
            return of_part(self.given.rows.in_memory("The AUC"))
        return functools.reduce(Sums.plus, self.given.rows.over(lambda part: part, self.splits[0].reads)(of_part))

    def failures(self, names: list[str], sums: Sums) -> dict[str, str]:
        """The models that have no loss, and why."""
        return {
            name: self.failed.get(name, f"The loss is not finite for {count:,} of the held-out rows.")
            for name, count in zip(names, sums.failures, strict=True)
            if count
        }

    def title(self, measure: str, rows: int) -> str:
        return f"{self.scheme.title(self.splits[0].folds, rows)}: {measure} on {rows:,} rows"

    def _about_groups(self) -> Iterator[str]:
        """Whether the models of grouped rows have seen the groups of the rows that they predict."""
        split, said = self.splits[0], dict[str, list[str]]()
        for name, (fit, rows, _) in self.given.models.items():
            for groups in groupings_of(fit) if name not in self.failed else ():
                share, marks = 0.0, unseen_levels(groups, rows, split.folds, split.counts, split.reads)
                if marks:
                    counts = rows.over(lambda part: (split.held(part) >= 0, marks(part)), split.reads)(_held_and_marked)  # noqa: B023
                    share = np.divide(*np.sum(counts, axis=0))
                said.setdefault(about_new_groups(groups.name, share), []).append(name)
        yield from (f"For {series(names)}, the held-out rows {note}" for note, names in said.items())
        by_rows = split.folds.clusters is None and self.scheme.folds is None
        curves = {name: fit for name, (fit, *_) in self.given.models.items() if isinstance(fit, LocalCurves)}
        for name, fit in curves.items():
            if by_rows and not tells_apart(fit, fit.grouping):
                group = fit.grouping.label
                yield f"Other rows of each {group} stay in training, which flatters {name} as a model of a new {group}."
        if (self.scheme.groups is None and said) or (by_rows and curves):
            yield "To predict new groups, give groups= to cross_validate()."

    def remarks(self, loss: Loss) -> Iterator[str]:
        fits = {name: model.fit for name, model in self.given.models.items()}
        for name, model in self.given.models.items():
            dropped = {":".join(term): what for each in self.rounds for term, what in each[name].dropped.items()}
            for what, cause in _FALLBACKS.items():
                if terms := [term for term in dropped if dropped[term] == what]:
                    yield f"Where {cause.format(listing(terms))}, {name} predicts it without that term."
            yield from model.fit.caveats(name) if model.search else ()
            if model.fit.selected and not model.search:
                yield f"{name} was selected on these same rows, which flatters it. Pass the search instead."
            if count := sum(each[name].unconverged for each in self.rounds):
                yield f"{name} did not converge in {count:,} of the folds."
        yield from self._about_groups()
        if loss == SQUARED and {fit.predicts for fit in fits.values()} == {MEAN, MEDIAN}:
            yield 'Beside a model of the mean, medians are judged by squared error. See loss="absolute" too.'
        masses = {name: fit.loss for name, fit in fits.items() if fit.discrete}
        if loss not in (LIKELIHOOD, AUC) and len(set(masses.values())) > 1:
            yield f"This loss sees only means. To judge the distributions, cross-validate {series(masses)} alone."


def _sorted_out(models: tuple[Any, ...]) -> tuple[list[Any], dict[str, Search], list[str]]:
    """The fits and the searches apart, and the names that were given, in their order."""
    fits, searches, order = list[Any](), dict[str, Search](), list[str]()
    for model in (each for given in models for each in (given if isinstance(given, list | tuple) else [given])):
        if callable(model):
            searches[f"Search {len(searches) + 1}"] = model
        elif isinstance(model, Mapping) and not hasattr(model, "pick"):
            searches |= {str(name): each for name, each in model.items() if callable(each)}
            if own := {name: each for name, each in model.items() if not callable(each)}:
                fits.append(own)
            order += map(str, model)
        else:
            fits.append(model)
    return fits, searches, order


def _conclusions(names: list[str], delta: Array, error: Array, loss: Loss) -> Iterator[str]:
    if np.isfinite(delta).sum() > 1:
        best = np.nanargmin(delta)
        yield f"{names[best]} has the {'highest AUC' if loss == AUC else 'lowest loss'}."
        if close := [name for at, name in enumerate(names) if at != best and delta[at] <= 2 * error[at]]:
            yield f"Within two standard errors of it: {listing(close)}."


@checks_options
def cross_validate(
    *models: Any,
    k: int | str | None = None,
    repeats: int = 1,
    folds: Any = None,
    groups: Any = None,
    stratify: Any = None,
    rolling: Any = None,
    loss: str | Callable[[Array, Array], Array] | None = None,
    seed: int | None = 0,
    data: Any = None,
) -> Table:
    """Each model's mean loss on rows that it did not see, and its paired difference from the best, on the same folds.

    `k` is the number of folds, by default 10, or "loo" to leave out one row at a time. `folds` gives each row's fold,
    `groups` the rows that stay together, and `stratify` what to balance (True for the response); each is a column, or
    a value for each row. `rolling` predicts each block from the earlier ones: True for the order of the rows, or a
    column of times. `loss` is by default the one that suits all the models; or "squared", "absolute", "deviance",
    "likelihood", "log", "misclassification", "auc", or a function of the responses and predictions that gives a value
    for each row. A model may be a search: a function from rows of `data` to a fit, which is repeated in every fold.

    >>> cars = fb.data("mtcars")
    >>> fb.cross_validate({"weight": fb.lm("mpg ~ wt", cars), "power": fb.lm("mpg ~ wt + hp", cars)}, k="loo")
    Leave-one-out cross-validation: mean squared error on 32 rows
             loss    se delta delta_se
    weight 10.251 2.666 2.547     1.19
    power   7.703 2.164 0.000     0.00
    power has the lowest loss.
    """
    fits, searches, order = _sorted_out(models)
    if data is not None and not searches:
        raise FormulaBenchError("data= is for searches. A fit is cross-validated on its own rows.")
    model_list, given = ModelList({}), None
    if fits or not searches:
        model_list = on_one_scale(as_model_list(*fits, tolerant=True))
        at_random = all(option is None or option is False for option in (folds, groups, rolling)) and k != "loo"
        given = cv_models_of(model_list.fits, at_random and not searches and not np.ndim(stratify))
    if repeated := model_list.fits.keys() & searches.keys():
        raise FormulaBenchError(f"A fit and a search are both named {min(repeated)!r}. Rename one.")
    if searches or given is None:
        given = with_searches(given, searches, data)
    names = order if set(order) == set(given.models) else list(given.models)
    stratify, rolling = (None if option is False else option for option in (stratify, rolling))
    if stratify is True:
        stratify = given.outcome(given.rows.in_memory("stratify="))[0]
    scheme = Scheme(k, repeats, folds, groups, stratify, rolling, seed)
    measure = read_loss(loss, {name: given.models[name].fit for name in names})
    result = CrossValidation(given, scheme, set(names if measure == LIKELIHOOD else ()))
    sums = result.sums(names, measure, not model_list.fits or share_weights(model_list.fits))
    failures = [f"{name} could not be cross-validated. {why}" for name, why in result.failures(names, sums).items()]
    if len(failures) == len(names):
        raise FormulaBenchError(failures[0])
    columns = auc_columns(sums) if measure == AUC else sums.columns()
    notes = [*_conclusions(names, columns["delta"], columns["delta_se"], measure), *result.remarks(measure)]
    heading = [result.title(f"mean {measure.label}", sums.rows), *model_list.key]
    return Table.of(columns, names, heading=heading, notes=[*notes, *failures, *model_list.notes], digits=4, na_rep="")
