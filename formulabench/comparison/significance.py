"""The test columns that R adds to a table of deviances."""

from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import one_of
from formulabench.models.distributions import chisq_tail, f_tail
from formulabench.models.fit import Fit


def read_test(test: Any, fit: Fit) -> str:
    """R's default is F where the dispersion is estimated, and chi-squared elsewhere."""
    if test is None or test is True:
        return "F" if fit.family.estimates_dispersion else "Chisq"
    chosen = one_of("test", test or "none", ["F", "Chisq", "LRT", "Rao", "Cp", "none"])
    return "Chisq" if chosen == "LRT" else chosen


def significance(
    test: str, df: Array, drop: Array, deviances: Array, left: Array, largest: Fit, dispersion: float | None = None
) -> dict[str, Array]:
    """For drops in deviance (or in Rao's score) on `df`, scaled by a known dispersion or the largest model's."""
    scale, scale_df = (dispersion, np.inf) if dispersion else (largest.estimate.dispersion, largest.estimate.df)
    with np.errstate(all="ignore"):
        if test == "F":
            f = np.where((df != 0) & (drop / df >= 0), drop / df / scale, np.nan)
            return {"F": f, "Pr(>F)": f_tail(f, np.abs(df), scale_df)}
        if test == "Cp":
            return {"Cp": deviances + 2 * scale * (largest.nobs - left)}
        p = {"Pr(>Chi)": chisq_tail(drop / scale * np.sign(df), np.abs(df))}
    return {"Chisq": p, "Rao": {"Rao": drop, **p}}.get(test, {})
