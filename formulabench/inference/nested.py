"""Nested models: whether one lies within another, and what the larger gains."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.collection.same_rows import over_both, same_selection
from formulabench.collection.validity import has_ancillary, has_nested_tests, refuse_penalised
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Recipe, Term
from formulabench.engine.columns import Array, Columns
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import GLM_TOLERANCE, LM_TOLERANCE, solve
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, Groups, LeastSquares, Multilevel, Nonlinear, Restrictions, refusal
from formulabench.models.distributions import f_test
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.shared_factors import shared_r_factor

Step = tuple[Sequence[Term], Term]  # some terms, and one more


def testable(model: Any, purpose: str) -> Fit:
    """A fit that can be tested against its submodels, or else a refusal."""
    refuse_penalised(fit := as_fit(model), purpose)
    if not (has_nested_tests(fit) or isinstance(fit, Restrictions)):
        raise refusal(fit, purpose, "a deviance or a maximised likelihood, as lm() and glm() have")
    return fit


def deviance_of(fit: Fit, held: bool = True) -> float:
    """What nested tests compare: the family's deviance, or else -2 log L. With a theta, only if that is `held`."""
    own = isinstance(fit, Deviance | Nonlinear) and (held or not has_ancillary(fit))
    return fit.deviance if own else -2 * fit.log_likelihood


def dispersion_of(fit: Fit) -> tuple[float, float]:
    """The scale of a drop in deviance, and its degrees of freedom: infinite where it is known."""
    return (fit.parameters.dispersion, fit.parameters.df) if isinstance(fit, Deviance | Nonlinear) else (1.0, np.inf)


def nested(a: Fit, b: Fit) -> bool:
    """True if the smaller of two models lies within the larger: by column space, however they are written."""
    small, large = sorted(
        (a, b), key=lambda fit: (fit.rank, getattr(fit, "variance_parameters", 0), has_ancillary(fit))
    )
    if isinstance(a, Nonlinear) or isinstance(b, Nonlinear):
        return _reproduces(large, small)
    if has_ancillary(small) and not has_ancillary(large):
        return False

    def covered(groups: Groups, inner: Recipe) -> bool:
        alike = (outer for others, outer in random_terms_of(large) if _same_groups(small, groups, large, others))
        return any(_within(small, large, inner, outer) for outer in alike)

    parts = zip(small.by_component(), large.by_component(), strict=True)
    fixed = all(_within(small, large, inner, outer) for inner, outer in parts)
    return fixed and all(itertools.starmap(covered, random_terms_of(small)))


def random_terms_of(fit: Fit) -> Sequence[tuple[Groups, Recipe]]:
    return fit.by_random_term() if isinstance(fit, Multilevel) else ()


def _same_groups(a: Fit, one: Groups, b: Fit, other: Groups) -> bool:
    """True if two factors divide the rows alike, whatever they are called."""

    def pairs(first: Frame, second: Frame) -> Array:
        mine, theirs = one.codes(first), other.codes(second)
        return np.unique((mine * len(other) + theirs)[(mine >= 0) & (theirs >= 0)])

    return len(one) == len(other) == len(np.unique(np.concatenate(over_both(a, b, pairs))))


def terms_within(small: Fit, large: Fit, terms: Sequence[Term]) -> bool:
    """True if the columns of one model span some of the terms of another, and make up for its offset."""
    return _within(small, large, replace(small.recipe, terms=tuple(terms)), large.recipe)


def _within(small: Fit, large: Fit, inner: Recipe, outer: Recipe) -> bool:
    if same_selection(small, large) and inner.offset == outer.offset:
        have = {term.key for term in outer.terms}
        if not (extra := [term for term in inner.terms if term.key not in have]):
            return True
        shared = shared_r_factor(large.design, [*outer.terms, *extra])
        return _spans(shared.r_factor, shared.columns(outer.terms), shared.columns(extra))

    def together(one: Frame, other: Frame) -> Array:
        offsets = [0 if (x := frame.numbers(r.offset)) is None else x for frame, r in ((one, outer), (other, inner))]
        shift = np.zeros(one.count) + offsets[0] - offsets[1]  # the larger must be able to make up the difference
        terms = [*one.columns(outer.terms).compact().terms, *other.columns(inner.terms).with_columns(shift).terms]
        return r_factor_of(Columns(terms, one.count), one.numbers(outer.weights))

    r_factor = merge(over_both(large, small, together))
    return _spans(r_factor, *np.split(np.arange(len(r_factor)), [len(outer.assign)]))


def _reproduces(large: Fit, small: Fit) -> bool:
    """Curves have no columns to compare. So the larger model is fitted to the smaller one's fitted values."""
    estimate, recipe = small.estimate, large.recipe

    def each(work: Callable[[Frame, Array], Any]) -> list[Any]:
        return over_both(large, small, lambda one, other: work(one, FittedRows(other, estimate).mu))

    def linear(frame: Frame, y: Array) -> Array:
        y = y - (0 if (offset := frame.numbers(recipe.offset)) is None else offset)
        return r_factor_of(frame.columns(recipe.terms).with_columns(y), frame.numbers(recipe.weights))

    left = large.distance(each) if isinstance(large, Nonlinear) else solve(merge(each(linear))).rss
    return left <= 1e-10 * small.deviance


def _spans(r_factor: Array, basis: Array, others: Array) -> bool:
    """True if all the other columns would be aliased, after the basis."""
    kept = solve(r_factor, np.concatenate([basis, others, others[-1:]]), LM_TOLERANCE).kept
    return bool((kept < len(basis)).all())


def rao_score(small: Fit, large: Fit) -> float:
    """What the larger model's columns explain of the smaller one's working residuals."""
    estimate, recipe = small.estimate, large.recipe

    def of_part(one: Frame, other: Frame) -> Array:
        rows = FittedRows(one, estimate)
        return r_factor_of(other.columns(recipe.terms).with_columns(rows.residuals("working")), rows.working_weights)

    effects = solve(merge(over_both(small, large, of_part)), tolerance=GLM_TOLERANCE).effects[recipe.intercept :]
    return float(effects @ effects)


class Gains(NamedTuple):
    """One value for each step."""

    df: Array
    drop: Array  # in deviance
    deviance: Array  # with the term
    score: Array  # Rao's, if it was asked for


def gains(fit: Fit, design: Design, steps: Sequence[Step], score: bool = False) -> Gains:
    """What one term adds to some others. They keep the coding of the design: the fit's own, or a wider one."""
    if isinstance(fit, LeastSquares):
        rows = _by_r_factor(design, steps)
    else:
        rows = (
            _by_restricting(fit, design, steps)
            if isinstance(fit, Restrictions)
            else _by_refitting(fit, design, steps, score)
        )
    return Gains(*np.reshape(rows, (len(steps), len(Gains._fields))).T)


def _by_r_factor(design: Design, steps: Sequence[Step]) -> Sequence[tuple[float, ...]]:
    shared, rows = shared_r_factor(design, [*design.recipe.terms, design.recipe.target]), []
    for others, term in steps:
        solution = solve(shared.r_factor, shared.columns([*others, term, design.recipe.target]))
        own = solution.effects[solution.kept >= solution.width - term.width]  # a sum, so that no digits cancel
        rows.append((len(own), float(own @ own), solution.rss, np.nan))
    return rows


def _by_restricting(fit: Restrictions, design: Design, steps: Sequence[Step]) -> Sequence[tuple[float, ...]]:
    whole: Any = fit if design is fit.design else fit.refit(design)
    owners, estimated = whole.parameters.terms, ~whole.parameters.aliased

    @functools.cache
    def fall(*terms: Term) -> Array:
        """In the degrees of freedom and in twice the log-likelihood, where only these terms are left."""
        zero = np.flatnonzero(estimated & [owner not in terms for owner in owners])
        return np.array([len(zero), whole.likelihood_ratio(zero) if len(zero) else 0])

    base = deviance_of(fit) - fall(*fit.recipe.terms)[1]
    return [(*fall(*others) - fall(*others, term), base + fall(*others, term)[1], np.nan) for others, term in steps]


def _by_refitting(fit: Fit, design: Design, steps: Sequence[Step], score: bool) -> Sequence[tuple[float, ...]]:
    pairs = [(frozenset(others), frozenset([*others, term])) for others, term in steps]
    fits = {frozenset(fit.recipe.terms): fit}
    held = fit.with_terms(fit.recipe.terms) if has_ancillary(fit) else fit  # which holds theta
    needed = [terms for terms in dict.fromkeys(terms for pair in pairs for terms in pair) if terms not in fits]
    designs = (design.with_terms(filter(terms.__contains__, design.recipe.terms)) for terms in needed)
    fits |= zip(needed, design.source.together([functools.partial(held.refit, d) for d in designs]), strict=True)
    rows = []
    for small, large in ((fits[a], fits[b]) for a, b in pairs):
        rao, left = rao_score(small, large) if score else np.nan, deviance_of(large)
        rows.append((large.rank - small.rank, max(deviance_of(small) - left, 0), left, rao))
    return rows


def overall_p_value(fit: Fit) -> float:
    """Of all the terms together, allowing for any overdispersion: by the deviance, or else by Wald. NaN for neither."""
    parameters, scale = fit.parameters, fit.overdispersion or 1
    if not any(term.variables for term in fit.recipe.terms):
        return 1.0
    if isinstance(fit, Deviance):
        dispersion, df = dispersion_of(fit)
        return float(f_test(max(fit.explained, 0), fit.rank - fit.recipe.intercept, scale * dispersion, df)[1])
    try:
        statistic, count, df = parameters.overall_test()
        return float(f_test(statistic, count, scale, df)[1])
    except FormulaBenchError:  # it has no covariance, or a singular one
        return np.nan
