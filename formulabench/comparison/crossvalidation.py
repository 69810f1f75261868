"""Cross-validation of several models on the same folds."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.entrants import Field, field_of, with_searches
from formulabench.comparison.folds import Scheme
from formulabench.comparison.holdout import held_out
from formulabench.comparison.losses import Sums, read_loss
from formulabench.comparison.measures import on_one_scale
from formulabench.comparison.searches import Search
from formulabench.comparison.splits import split_for
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.model_list import ModelList, as_model_list
from formulabench.tables import Table


class Outcome(NamedTuple):
    columns: dict[str, Array]
    failed: dict[str, str]  # the models that have no loss, and why
    title: str
    remarks: list[str]


def run(field: Field, scheme: Scheme, loss: Any = None) -> Outcome:
    entrants, outcome = field.entrants, field.outcome
    measure = read_loss(loss, [entrant.fit for entrant in entrants.values()])
    splits = [
        split_for(list(entrants.values()), folds, lambda part: outcome(part)[1] > 0, field.reads)
        for folds in scheme.divide(field.rows)
    ]
    rounds = [held_out(entrants, split) for split in splits]
    failed = {name: found.error.message for each in rounds for name, found in each.items() if found.error}
    repeats = [
        (split.held, [None if name in failed else found for name, found in each.items()])
        for split, each in zip(splits, rounds, strict=True)
    ]

    def of_part(part: Dataset) -> Sums:
        lost = np.full(part.count, np.inf)
        scored = [(held(part) >= 0, [found(part) if found else lost for found in each]) for held, each in repeats]
        return Sums.of(measure, *outcome(part), scored)

    sums = functools.reduce(Sums.plus, field.rows.over(lambda part: part, splits[0].reads)(of_part))
    if not sums.rows:
        raise FormulaBenchError("No held-out row has the values that every model needs to predict it.")
    for name, count in zip(entrants, sums.failures, strict=True):
        if count:
            failed.setdefault(name, f"The loss is not finite for {count:,} of the held-out rows.")
    remarks = []
    if rare := dict.fromkeys(term for split in splits for term in split.rare):
        remarks.append(f"Rows whose level of {listing(rare)} would be missing from training are not held out.")
    if sums.unpredicted:
        remarks.append(f"{sums.unpredicted:,} rows are not scored, because some model cannot predict them.")
    for name, entrant in entrants.items():
        if entrant.fit.spec.notes and not entrant.search:
            remarks.append(f"{name} was selected on these same rows, which flatters it. Pass the search instead.")
        if count := sum(each[name].unconverged for each in rounds):
            remarks.append(f"{name} did not converge in {count:,} of the folds.")
    title = f"{scheme.title(splits[0].folds, sums.rows)}: mean {measure.label} on {sums.rows:,} rows"
    return Outcome(sums.columns(), failed, title, remarks)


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


def _conclusions(names: list[str], delta: Array, error: Array) -> Iterator[str]:
    if np.isfinite(delta).sum() > 1:
        best = np.nanargmin(delta)
        yield f"{names[best]} has the lowest loss."
        if close := [name for at, name in enumerate(names) if at != best and delta[at] <= 2 * error[at]]:
            yield f"Within two standard errors of it: {listing(close)}."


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
    column of times. `loss` is "squared", "absolute", "deviance", "log", "misclassification", or a function of the
    responses and predictions that gives a value for each row. A model may be a search: a function from rows of `data`
    to a fit, which is then repeated in every fold.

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
    model_list, field = ModelList({}), None
    if fits or not searches:
        model_list, weighted = on_one_scale(as_model_list(*fits, tolerant=True))
        field = field_of(model_list.fits, weighted)
    if repeated := model_list.fits.keys() & searches.keys():
        raise FormulaBenchError(f"A fit and a search are both named {min(repeated)!r}. Rename one.")
    if searches or field is None:
        field = with_searches(field, searches, data)
    if set(order) == set(field.entrants):
        field = field._replace(entrants={name: field.entrants[name] for name in order})
    stratify, rolling = (None if option is False else option for option in (stratify, rolling))
    if stratify is True:
        stratify = field.outcome(field.rows.in_memory("stratify="))[0]
    outcome = run(field, Scheme(k, repeats, folds, groups, stratify, rolling, seed), loss)
    failures = [f"{name} could not be cross-validated. {reason}" for name, reason in outcome.failed.items()]
    if len(failures) == len(names := list(field.entrants)):
        raise FormulaBenchError(failures[0])
    said = _conclusions(names, outcome.columns["delta"], outcome.columns["delta_se"])
    notes = [*said, *outcome.remarks, *failures, *model_list.notes]
    return Table.of(outcome.columns, names, heading=[outcome.title, *model_list.key], notes=notes, digits=4, na_rep="")
