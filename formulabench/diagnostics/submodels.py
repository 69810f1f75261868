"""What one term gains over some others: the step behind `drop1`, `add1` and `Anova`."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Term
from formulabench.diagnostics.footing import Classical
from formulabench.engine.columns import Array
from formulabench.engine.solve import solve
from formulabench.models.fit import Fit
from formulabench.models.linear import LinearFit
from formulabench.models.pairs import rao_score
from formulabench.models.sharing import shared_r_factor, target

Step = tuple[Sequence[Term], Term]  # some terms, and one more


class Gains(NamedTuple):
    """One value for each step."""

    df: Array
    drop: Array  # in deviance
    deviance: Array  # with the term
    score: Array  # Rao's, if it was asked for


def gains(fit: Classical, design: Design, steps: Sequence[Step], score: bool = False) -> Gains:
    """The terms are the design's, and keep its coding. It is the fit's own design, or a wider one."""
    rows = _linear(design, steps) if isinstance(fit, LinearFit) else _generalized(fit, design, steps, score)
    return Gains(*np.reshape(rows, (len(steps), len(Gains._fields))).T)


def _linear(design: Design, steps: Sequence[Step]) -> Sequence[tuple[float, ...]]:
    shared, rows = shared_r_factor(design, [*design.recipe.terms, target(design)]), []
    for others, term in steps:
        solution = solve(shared.r_factor, shared.columns([*others, term, target(design)]))
        own = solution.effects[solution.kept >= solution.width - term.width]  # a sum, so that no digits cancel
        rows.append((len(own), float(own @ own), solution.rss, np.nan))
    return rows


def _generalized(fit: Fit, design: Design, steps: Sequence[Step], score: bool) -> Sequence[tuple[float, ...]]:
    pairs = [(frozenset(others), frozenset([*others, term])) for others, term in steps]
    fits = {frozenset(fit.design.recipe.terms): fit}
    held = fit.with_terms(fit.design.recipe.terms) if fit.kind == "glm_nb" else fit  # which holds theta
    needed = [terms for terms in dict.fromkeys(terms for pair in pairs for terms in pair) if terms not in fits]
    designs = (design.with_terms(filter(terms.__contains__, design.recipe.terms)) for terms in needed)
    fits |= zip(needed, design.source.together([functools.partial(held.refit, d) for d in designs]), strict=True)
    rows = []
    for small, large in ((fits[a], fits[b]) for a, b in pairs):
        rao = rao_score(small, large) if score else np.nan
        rows.append((large.rank - small.rank, max(small.deviance - large.deviance, 0), large.deviance, rao))
    return rows
