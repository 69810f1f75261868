"""The test columns that R adds to a table of deviances."""

from typing import Any

import numpy as np

from formulabench.comparison.validity import over_both
from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array, Columns, Numbers
from formulabench.engine.solve import GLM_TOLERANCE, solve
from formulabench.engine.triangle import merge, triangle_of
from formulabench.errors import one_of
from formulabench.models.distributions import chisq_tail, f_tail
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit


def read_test(test: Any, fit: Fit) -> str:
    """R's default is F where the dispersion is estimated, and chi-squared elsewhere."""
    if test is None or test is True:
        return "F" if fit.family.estimates_dispersion else "Chisq"
    chosen = one_of("test", test or "none", ["F", "Chisq", "LRT", "Rao", "Cp", "none"])
    return "Chisq" if chosen == "LRT" else chosen


def significance(test: str, df: Array, drop: Array, deviances: Array, left: Array, largest: Fit) -> dict[str, Array]:
    """For drops in deviance (or in Rao's score) on `df`, scaled by the dispersion of the largest model."""
    scale = largest.estimate.dispersion
    with np.errstate(all="ignore"):
        if test == "F":
            f = np.where((df != 0) & (drop / df >= 0), drop / df / scale, np.nan)
            return {"F": f, "Pr(>F)": f_tail(f, np.abs(df), largest.estimate.df)}
        if test == "Cp":
            return {"Cp": deviances + 2 * scale * (largest.nobs - left)}
        p = {"Pr(>Chi)": chisq_tail(drop / scale * np.sign(df), np.abs(df))}
    return {"Chisq": p, "Rao": {"Rao": drop, **p}}.get(test, {})


def rao_score(small: Fit, large: Fit) -> float:
    """What the larger model's columns explain of the smaller one's working residuals."""
    estimate, recipe = small.estimate, large.design.recipe

    def of_part(one: Frame, other: Frame) -> Array:
        rows = FittedRows(one, estimate)
        terms = [*other.columns(recipe.terms).compact().terms, (Numbers((rows.residuals("working"),)),)]
        return triangle_of(Columns(terms, one.count), rows.working_weights)

    effects = solve(merge(over_both(small, large, of_part)), tolerance=GLM_TOLERANCE).effects[recipe.intercept :]
    return float(effects @ effects)
