"""Two fits side by side on their rows."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import GLM_TOLERANCE, solve
from formulabench.models.estimate import FittedRows, observe
from formulabench.models.fit import Fit

T = TypeVar("T")


def same_selection(a: Fit, b: Fit) -> bool:
    """Are the rows the same by construction?"""
    return a.design.source == b.design.source and a.design.selection == b.design.selection


def over_both(a: Fit, b: Fit, work: Callable[[Frame, Frame], T]) -> list[T]:
    """The results of `work` on each part of two fits' rows, which are paired by their labels."""
    recipes, selections = (a.design.recipe, b.design.recipe), (a.design.selection, b.design.selection)
    if a.design.source != b.design.source:
        one, other = (fit.design.frame("Comparing fits of different data") for fit in (a, b))
        return [work(one, _paired(one, other, recipes))]
    each = a.design.over(lambda one: (one, _paired(one, Frame(one.part, selections[1]), recipes)), b.design.reads)
    return each(lambda pair: work(*pair))


def _paired(one: Frame, other: Frame, recipes: tuple[Recipe, Recipe]) -> Frame:
    """The other's rows in the order of the first's."""
    if one.count != other.count or (one.part is other.part and one.rows is other.rows) or one.index.equals(other.index):
        return other
    codes = np.split(pd.factorize(one.index.append(other.index))[0], 2)
    ys = observe(one, recipes[0]).y, observe(other, recipes[1]).y  # to pair repeated labels
    mine, theirs = (np.lexsort([y, code]) for y, code in zip(ys, codes, strict=True))
    order = theirs[np.argsort(mine)]
    other.rows = order if other.rows is None else other.rows[order]
    return other


def rao_score(small: Fit, large: Fit) -> float:
    """What the larger model's columns explain of the smaller one's working residuals."""
    estimate, recipe = small.estimate, large.design.recipe

    def of_part(one: Frame, other: Frame) -> Array:
        rows = FittedRows(one, estimate)
        return r_factor_of(other.columns(recipe.terms).beside(rows.residuals("working")), rows.working_weights)

    effects = solve(merge(over_both(small, large, of_part)), tolerance=GLM_TOLERANCE).effects[recipe.intercept :]
    return float(effects @ effects)
