"""The drop-in-deviance rule: each added coefficient must lower the deviance by two."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.comparison.anova import drops, misfits
from formulabench.comparison.nesting import nested
from formulabench.comparison.validity import for_deviances
from formulabench.errors import FormulaBenchError
from formulabench.models.distributions import f_tail
from formulabench.models.lineup import gather
from formulabench.tables import Table


def drop_in_deviance(*models: Any) -> Table:
    """Each model against the one before. It is `Preferred` if the `Drop` is at least what is `Needed`.

    Where the dispersion is estimated, the drop is divided by that of the larger model, and the test is F. A pair that
    is not nested gets no p-value.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "am ~ wt", "power": "am ~ wt + hp"}, family="binomial")
    >>> fb.drop_in_deviance(wb)[["Drop", "Needed", "Preferred"]].iloc[1].tolist()
    [np.float64(9.11...), np.float64(2.0), 'power']
    """
    lineup = for_deviances(gather(*models), "drop_in_deviance()")
    names, fits = list(lineup.fits), list(lineup.fits.values())
    if len(fits) < 2:
        raise FormulaBenchError("drop_in_deviance() needs at least two models. For the terms of one, use anova().")
    left, estimated = [fit.df_residual for fit in fits], fits[0].family.estimates_dispersion
    larger = [max(pair, key=lambda fit: fit.rank).estimate for pair in itertools.pairwise(fits)]
    within = [nested(*pair) for pair in itertools.pairwise(fits)]
    with np.errstate(all="ignore"):
        df, drop = drops(left), drops(misfits(fits)) / [np.nan, *(estimate.dispersion for estimate in larger)]
        p = [
            f_tail(drop[i] / df[i], abs(df[i]), e.df) if ok else np.nan
            for i, (e, ok) in enumerate(zip(larger, within, strict=True), 1)
        ]
    columns = {
        "Resid. Df": left,
        "Resid. Dev": [fit.deviance for fit in fits],
        "Df": df,
        "Drop": drop,
        "Needed": 2 * df,
        "Pr(>F)" if estimated else "Pr(>Chi)": [np.nan, *p],
        "Nested": pd.array([None, *within], "boolean"),
        "Preferred": [None if np.isnan(drop[i]) else names[i - (drop[i] < 2 * df[i]).item()] for i in range(len(fits))],
    }
    notes = ["A model is preferred to the one before if Drop >= Needed, which is 2 for each added coefficient."]
    notes += ["Drop is divided by the dispersion of the larger model."] * estimated
    notes += ["Drop is twice the gain in log-likelihood, since each model has its own theta."] * (
        fits[0].kind == "glm_nb"
    )
    heading = ["Drop in deviance", "", *lineup.key]
    return Table.of(columns, names, heading=heading, notes=[*notes, *lineup.notes], layout="anova")
