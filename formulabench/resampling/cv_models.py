"""Fits and searches on the same rows in the same order, with the response that they must all predict."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.collection.same_rows import over_both, same_selection
from formulabench.collection.validity import share_weights
from formulabench.design.as_source import as_source
from formulabench.design.learning import learn
from formulabench.design.new_data import as_fitted
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection, complete_for
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.engine.families import fractional
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.abilities import LocalCurves, needing
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.resampling.scores import observed
from formulabench.resampling.searches import Repeated, Search
from formulabench.resampling.splits import Factors
from formulabench.resampling.subsets import OfPart, per_part, subset_of
from formulabench.rlang.tree import Node
from formulabench.rlang.values import as_factor

_TABLE_ROWS = 20_000  # with more, no one row counts for much
MAX_CASES = 2_000_000


class CVModel(NamedTuple):
    fit: Fit  # to all the rows
    rows: Source  # those that count, in the order that all the models share
    search: Repeated | None = None  # what is repeated in each fold, if not the fit itself

    def refit(self, training: Source) -> Fit:
        return self.search(training.frame) if self.search else self.fit.on(training)

    def groups(self) -> Array:
        """Each row's, in a model that has a curve for each group."""
        grouping = needing(LocalCurves, self.fit, "Holding out its groups").grouping
        return as_factor(self.rows.in_memory("Holding out groups").value(grouping.expr)).codes

    def factors(self) -> list[Factors]:
        """Of each term. A search may choose any that it was offered."""
        design = self.fit.design
        groups = [term.variables for term in design.recipe.terms]
        groups += [(variable,) for variable in design.variables.values() if self.search]
        groups += [(design.recipe.grouping,)] if design.recipe.grouping else []
        groups += [(factor,) for variable in design.recipe.variables for factor in variable.factors]
        return [found for group in groups if (found := tuple(variable for variable in group if variable.levels))]


class CVModels(NamedTuple):
    models: dict[str, CVModel]
    rows: Source
    outcome: OfPart[tuple[Array, Array]]  # the first model's: see `outcome_of`
    reads: list[Node]


def outcome_of(fit: Fit, rows: Source, weighted: bool = True) -> OfPart[tuple[Array, Array]]:
    """The response in its original units, and each row's weight. Unless `weighted`, only trials are weights."""
    recipe, scale = fit.recipe if weighted else replace(fit.recipe, weights=None), fit.scale

    def of_part(part: Dataset) -> tuple[Array, Array]:
        data = observed(Frame(part, Selection()), recipe, scale)
        return data.y, np.ones(part.count) if data.weights is None else data.weights

    return per_part(rows, of_part)


def _rows_of(fit: Fit, first: Fit, reads: list[Node]) -> Source:
    """A fit's rows in the order of the first's."""
    source, selection = fit.design.source, fit.design.selection
    if not isinstance(source, Dataset):
        return subset_of(source, selection.rows, [*selection.reads, *reads[:1]])  # a pass must read some column
    return subset_of(source, lambda _: over_both(first, fit, lambda _, other: other.rows)[0])


def _frequencies(models: Mapping[str, CVModel]) -> Array | None:
    """The weights, if the rows are the cells of a table. Holding out a whole cell would favour the worst model."""
    fits, (first, *_) = {name: model.fit for name, model in models.items()}, models.values()
    if not (isinstance(first.rows, Dataset) and first.fit.recipe.weights and first.rows.count <= _TABLE_ROWS):
        return None
    data = observe(Frame(first.rows, Selection()), first.fit.recipe)
    weights, discrete = np.asarray(data.weights), all(fit.response != "numeric" for fit in fits.values())
    counted = discrete and data.trials is None and not (fractional(weights).any() or fractional(data.y).any())
    if not (counted and weights[weights > 0].mean() >= 2 and share_weights(fits)):
        return None
    if weights.sum() > MAX_CASES:
        raise FormulaBenchError(
            f"The weights count {weights.sum():,.0f} cases to divide among the folds, and the limit is {MAX_CASES:,}. "
            "Rank the models by AIC, or hold out whole rows with folds=."
        )
    return weights.round().astype(int)


def _by_cases(models: Mapping[str, CVModel], frequencies: Array) -> dict[str, CVModel]:
    repeated = functools.cache(lambda rows: rows.take(np.repeat(np.arange(len(frequencies)), frequencies)))

    def refitted(fit: Fit, rows: Source) -> CVModel:
        return CVModel(fit.refit(learn(replace(fit.design.plan, weights=None, subset=None, complete=()), rows)), rows)

    with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):  # the fit has said it once
        return {name: refitted(fit, repeated(rows)) for name, (fit, rows, _) in models.items()}


def cv_models_of(fits: Mapping[str, Fit], by_cases: bool = False) -> CVModels:
    """Of fits that are known to be on the same rows. `by_cases` gives a table of frequencies a row for each case."""
    first, models = next(iter(fits.values())), dict[str, CVModel]()
    reads = [node for fit in fits.values() for node in fit.design.reads if node]
    for name, fit in fits.items():
        twin = next((other.rows for other in models.values() if same_selection(other.fit, fit)), None)
        models[name] = CVModel(fit, twin or _rows_of(fit, first, reads))
    if by_cases and (frequencies := _frequencies(models)) is not None:
        models = _by_cases(models, frequencies)
    first, rows, _ = next(iter(models.values()))
    return CVModels(models, rows, outcome_of(first, rows), reads)


def _matched(data: Dataset, rows: Dataset) -> Dataset:
    """The rows of the data that the fits use."""
    index, wanted = data.frame.index, rows.frame.index
    if index.equals(rows.given_index) and rows.origin is not None:
        return data.take(rows.origin)
    if index.equals(wanted):
        return data
    if not index.is_unique or (indices := index.get_indexer(wanted)).min() < 0:
        raise FormulaBenchError("data= does not hold the rows of the fits. Give the data that they were fitted to.")
    return data.take(indices)


def with_searches(given: CVModels | None, searches: Mapping[str, Search], data: Any) -> CVModels:
    """Each search is run once on all the rows, to learn its response and its factors."""
    purpose = "Cross-validating a search"
    if data is not None:
        rows = as_source(data).in_memory(purpose)
        rows = rows if given is None else _matched(rows, given.rows.in_memory(purpose))
    elif given is not None:
        rows = given.rows.in_memory(purpose)
    else:
        raise FormulaBenchError("A search needs rows to run on. Give data=.")
    repeated = {name: Repeated(search, rows.frame) for name, search in searches.items()}
    if given is None:  # the rows that count are those that have a response
        first = next(iter(repeated.values())).fit
        base = first.scale.base
        known = rows.with_assigned([base], first.recipe.assigned)
        if (indices := complete_for(known, [base]).rows(known)) is not None:
            rows, known = rows.take(indices), known.take(indices)
        given = CVModels({}, rows, outcome_of(first, known, False), [])
    models = dict(given.models)
    for name, search in repeated.items():
        fit = search.fit
        own = as_fitted(Dataset(rows.frame, new=True), fit.design.reads, fit.recipe.assigned).in_memory(purpose)
        if not np.allclose(outcome_of(fit, own, False)(own)[0], given.outcome(rows)[0], rtol=1e-12, atol=0):
            raise FormulaBenchError(f"{name} has a different response from the other models. Give them all the same.")
        models[name] = CVModel(fit, own, search)
    return given._replace(models=models)
