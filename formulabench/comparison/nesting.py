"""Is one model a special case of another? That depends on their column spaces, not on how they are written."""

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array, Columns
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import LM_TOLERANCE, solve
from formulabench.models.fit import Fit
from formulabench.models.pairs import over_both, same_selection
from formulabench.models.sharing import shared_r_factor


def nested(a: Fit, b: Fit) -> bool:
    """Does the smaller of two models on the same rows lie within the larger?"""
    small, large = sorted((a, b), key=lambda fit: fit.rank)
    inner, outer = small.design.recipe, large.design.recipe
    if same_selection(a, b) and inner.offset == outer.offset:
        have = {term.key for term in outer.terms}
        if not (extra := [term for term in inner.terms if term.key not in have]):
            return True
        shared = shared_r_factor(large.design, [*outer.terms, *extra])
        return _spans(shared.r_factor, shared.columns(outer.terms), shared.columns(extra))

    def together(one: Frame, other: Frame) -> Array:
        offsets = [0 if (x := frame.numbers(r.offset)) is None else x for frame, r in ((one, outer), (other, inner))]
        shift = np.zeros(one.count) + offsets[0] - offsets[1]  # the larger must be able to make up the difference
        terms = [*one.columns(outer.terms).compact().terms, *other.columns(inner.terms).beside(shift).terms]
        return r_factor_of(Columns(terms, one.count), one.numbers(outer.weights))

    r_factor = merge(over_both(large, small, together))
    return _spans(r_factor, *np.split(np.arange(len(r_factor)), [len(outer.assign)]))


def _spans(r_factor: Array, basis: Array, others: Array) -> bool:
    """Would all the other columns be aliased, after the basis?"""
    kept = solve(r_factor, np.concatenate([basis, others, others[-1:]]), LM_TOLERANCE).kept
    return bool((kept < len(basis)).all())
