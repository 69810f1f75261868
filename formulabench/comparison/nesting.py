"""Is one model a special case of another? That depends on their column spaces, not on how they are written."""

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array, Columns
from formulabench.engine.solve import LM_TOLERANCE, solve
from formulabench.engine.triangle import merge, triangle_of
from formulabench.models.fit import Fit
from formulabench.models.pairs import over_both, same_place
from formulabench.models.sharing import shared_triangle


def nested(a: Fit, b: Fit) -> bool:
    """Does the smaller of two models on the same rows lie within the larger?"""
    small, large = sorted((a, b), key=lambda fit: fit.rank)
    inner, outer = small.design.recipe, large.design.recipe
    if same_place(a, b) and inner.offset == outer.offset:
        have = {term.key for term in outer.terms}
        if not (extra := [term for term in inner.terms if term.key not in have]):
            return True
        shared = shared_triangle(large.design, [*outer.terms, *extra])
        return _spans(shared.triangle, shared.columns(outer.terms), shared.columns(extra))

    def together(one: Frame, other: Frame) -> Array:
        offsets = [0 if (x := frame.numbers(r.offset)) is None else x for frame, r in ((one, outer), (other, inner))]
        shift = np.zeros(one.count) + offsets[0] - offsets[1]  # the larger must be able to make up the difference
        terms = [*one.columns(outer.terms).compact().terms, *other.columns(inner.terms).beside(shift).terms]
        return triangle_of(Columns(terms, one.count), one.numbers(outer.weights))

    triangle = merge(over_both(large, small, together))
    return _spans(triangle, *np.split(np.arange(len(triangle)), [len(outer.assign)]))


def _spans(triangle: Array, basis: Array, others: Array) -> bool:
    """Would all the other columns be aliased, after the basis?"""
    kept = solve(triangle, np.concatenate([basis, others, others[-1:]]), LM_TOLERANCE).kept
    return bool((kept < len(basis)).all())
