"""R factors shared between models. Those on the same rows and weights take their columns from one pass."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import INTERCEPT, Frame, Term, columns_of
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import Solution, solve
from formulabench.errors import FormulaBenchError
from formulabench.models.families import GAUSSIAN

_KEPT = 16  # R factors remembered for each set of rows
_FREE_WIDTH = 64  # a union up to this wide costs little more than reading the rows


class Shared(NamedTuple):
    r_factor: Array
    terms: dict[Hashable, Term]  # in the order of its columns

    def columns(self, terms: Iterable[Term]) -> Array:
        return columns_of(terms, self.terms.values())


def _rows(design: Design) -> Hashable:
    return "R factors", design.selection, design.recipe.weights


def shared_r_factor(design: Design, terms: Sequence[Term]) -> Shared:
    """An R factor that holds the terms, on the design's rows and weights. Only a new one costs a pass."""
    wanted = {term.key: term for term in terms}
    for known in design.source.shared.get(_rows(design), ()):
        if wanted.keys() <= known.terms.keys():
            return known
    ordered = sorted(wanted.values(), key=lambda term: bool(term.variables))  # the intercept first, for centring
    weights, reads = design.recipe.weights, [variable.expr for term in ordered for variable in term.variables]
    each = design.over(lambda frame: frame, reads)
    r_factor = merge(each(lambda frame: r_factor_of(frame.columns(ordered), frame.numbers(weights))))
    found = Shared(r_factor, {term.key: term for term in ordered})
    design.source.shared[_rows(design)] = (found, *design.source.shared.get(_rows(design), ())[: _KEPT - 1])
    return found


def least_squares_factor(design: Design) -> tuple[Array, Array]:
    """A shared R factor, and the indices in it of the design's columns and then its target."""
    terms = [*design.recipe.terms, design.recipe.target]
    shared = shared_r_factor(design, terms)
    return shared.r_factor, shared.columns(terms)


def least_squares_start(design: Design, purpose: str) -> Solution:
    """Least squares, which settles the aliased columns and is where a robust fit begins."""
    solution = solve(*least_squares_factor(design))
    if not 0 < solution.rank < design.nobs:
        raise FormulaBenchError(
            f"{purpose} needs at least one coefficient, and more rows than coefficients. "
            f"There are {design.nobs} rows for {solution.rank}."
        )
    return solution


def column_basis(design: Design) -> Solution:
    """The weighted columns alone, whatever the response: which are aliased, and the R factor of the others."""
    terms = [*design.recipe.terms, INTERCEPT]
    shared = shared_r_factor(design, terms)
    return solve(shared.r_factor, shared.columns(terms))


def log_weights(design: Design) -> float:
    """What the weights add to the log-likelihood of normal errors."""
    if (weights := design.recipe.weights) is None:
        return 0.0

    def of_part(frame: Frame) -> float:
        return GAUSSIAN.log_terms(Observed(np.empty(0), frame.numbers(weights)), np.empty(0))

    return design.source.once(
        ("log weights", design.selection, weights), lambda: sum(design.over(lambda frame: frame)(of_part))
    )


def normal_log_likelihood(design: Design, rss: Any) -> Any:
    return GAUSSIAN.log_likelihood(log_weights(design), rss, design.nobs, design.nobs)


def share(designs: Sequence[Design]) -> None:
    """Prepare the R factors of several linear models on one source, in as few unions as are worth it."""
    unions: list[tuple[Design, dict[Hashable, Term]]] = []
    for design in sorted(designs, key=lambda design: -len(design.recipe.assign)):
        own = {term.key: term for term in design.recipe.terms}
        for first, terms in unions:
            room = max(_FREE_WIDTH, 1.5 * len(first.recipe.assign))
            alike = (_rows(first), first.recipe.target.key) == (_rows(design), design.recipe.target.key)
            if alike and sum(term.width for term in (terms | own).values()) <= room:
                terms |= own
                break
        else:
            unions.append((design, own))
    jobs = [functools.partial(shared_r_factor, first, [*own.values(), first.recipe.target]) for first, own in unions]
    if 0 < len(jobs) <= _KEPT:
        designs[0].source.together(jobs)
