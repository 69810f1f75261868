"""The four trends of a series, side by side."""

from typing import Any

import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.kinds.trends.curves import MEASURES, TRENDS, trend
from formulabench.options import checks_options
from formulabench.tables import Table


@checks_options
def trend_analysis(series: Any, season: int | None = None) -> Table:
    """MAPE, MAD and MSD of the four trends, where lower is better. One that cannot be fitted is blank, with the reason.

    >>> fb.trend_analysis(fb.data("longley")["GNP"])
                 MAPE    MAD    MSD
    linear      2.168  7.530  87.35
    quadratic   2.125  7.445  86.06
    exponential 3.311 12.008 188.33
    s-curve     2.227  7.784  94.38
    Lowest MAPE: quadratic. Lowest MAD: quadratic. Lowest MSD: quadratic.
    """
    fits, failures = {"linear": trend(series, season=season)}, []
    for kind in list(TRENDS)[1:]:
        try:
            fits[kind] = trend(series, kind, season)
        except FormulaBenchError as error:
            failures.append(f"{kind} could not be fitted: {error.message}")
    scores = pd.DataFrame([[getattr(fit, name) for name in MEASURES] for fit in fits.values()], list(fits), MEASURES)
    warnings, rounding = fits["linear"].notes, 1e-10 * fits["linear"].series.abs().max()
    sizes = {"MAPE": 1e-8, "MAD": rounding, "MSD": rounding**2}  # a tie goes to the kind that comes first
    lowest = {name: (scores[name] <= scores[name].min() + sizes[name]).idxmax() for name in MEASURES[bool(warnings) :]}
    said = " ".join(f"Lowest {name}: {kind}." for name, kind in lowest.items())
    return Table.of(scores.reindex(TRENDS), notes=[said, *warnings, *failures], digits=4, na_rep="")
