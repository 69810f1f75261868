"""Fits and searches on the same rows in the same order, with the response that they must all predict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.searches import Repeated, Search
from formulabench.comparison.splits import Entrant
from formulabench.comparison.subsets import OfPart, kept, settled
from formulabench.comparison.validation import observed
from formulabench.design.as_source import as_source
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection, complete_for
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit
from formulabench.models.pairs import over_both, same_selection
from formulabench.models.scales import scale_of
from formulabench.rlang.tree import Node


class Field(NamedTuple):
    entrants: dict[str, Entrant]
    rows: Source
    outcome: OfPart[tuple[Array, Array]]  # the response in its original units, and the weight of each row's loss
    reads: list[Node]


def _outcome(fit: Fit, rows: Source, weights: Node | None, weighted: bool) -> OfPart[tuple[Array, Array]]:
    recipe, scale = replace(fit.design.recipe, weights=weights), scale_of(fit)

    def of_part(part: Dataset) -> tuple[Array, Array]:
        data = observed(Frame(part, Selection()), recipe, scale)
        prior = np.ones(part.count) if data.weights is None else data.weights
        return data.y, prior if weighted else np.sign(prior)

    return settled(rows, of_part)


def _rows_of(fit: Fit, first: Fit, reads: list[Node]) -> Source:
    """A fit's rows in the order of the first's."""
    source, selection = fit.design.source, fit.design.selection
    if not isinstance(source, Dataset):
        return kept(source, selection.rows, [*selection.reads, *reads[:1]])  # a pass must read some column
    return kept(source, lambda _: over_both(first, fit, lambda _, other: other.rows)[0])


def field_of(fits: Mapping[str, Fit], weighted: bool) -> Field:
    """Of fits that are known to be on the same rows."""
    first, entrants = next(iter(fits.values())), dict[str, Entrant]()
    reads = [node for fit in fits.values() for node in fit.design.reads if node]
    for name, fit in fits.items():
        twin = next((other.rows for other in entrants.values() if same_selection(other.fit, fit)), None)
        entrants[name] = Entrant(fit, twin or _rows_of(fit, first, reads))
    rows = next(iter(entrants.values())).rows
    return Field(entrants, rows, _outcome(first, rows, first.design.recipe.weights, weighted), reads)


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


def with_searches(field: Field | None, searches: Mapping[str, Search], data: Any) -> Field:
    """Each search is run once on all the rows, to learn its response and its factors."""
    purpose = "Cross-validating a search"
    if data is not None:
        rows = as_source(data).in_memory(purpose)
        rows = rows if field is None else _matched(rows, field.rows.in_memory(purpose))
    elif field is not None:
        rows = field.rows.in_memory(purpose)
    else:
        raise FormulaBenchError("A search needs rows to run on. Give data=.")
    repeated = {name: Repeated(search, rows.frame) for name, search in searches.items()}
    if field is None:  # the rows that count are those that have a response
        first = next(iter(repeated.values())).fit
        base = scale_of(first).base
        known = rows.with_assigned([base], first.estimate.assigned)
        if (indices := complete_for(known, [base]).rows(known)) is not None:
            rows, known = rows.take(indices), known.take(indices)
        field = Field({}, rows, _outcome(first, known, None, True), [])
    entrants = dict(field.entrants)
    for name, search in repeated.items():
        fit = search.fit
        own = Dataset(rows.frame, new=True).with_assigned(fit.design.reads, fit.estimate.assigned)
        if not np.allclose(_outcome(fit, own, None, True)(own)[0], field.outcome(rows)[0], rtol=1e-12, atol=0):
            raise FormulaBenchError(f"{name} has a different response from the other models. Give them all the same.")
        entrants[name] = Entrant(fit, own, search)
    return field._replace(entrants=entrants)
