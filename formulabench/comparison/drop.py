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
from formulabench.models.model_list import as_model_list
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
    model_list = for_deviances(as_model_list(*models), "drop_in_deviance()")
    names, fits = list(model_list.fits), list(model_list.fits.values())
    if len(fits) < 2:
        raise FormulaBenchError("drop_in_deviance() needs at least two models. For the terms of one, use anova().")
    left, estimated = [fit.df_residual for fit in fits], fits[0].family.estimates_dispersion
    larger = [max(pair, key=lambda fit: fit.rank).estimate for pair in itertools.pairwise(fits)]
    within = [nested(*pair) for pair in itertools.pairwise(fits)]
    with np.errstate(all="ignore"):
        df, drop = drops(left), drops(misfits(fits)) / [np.nan, *(estimate.dispersion for estimate in larger)]
        tails = [f_tail(drop[i] / df[i], abs(df[i]), estimate.df) for i, estimate in enumerate(larger, 1)]
    steps = zip(itertools.pairwise(names), drop[1:], df[1:], strict=True)
    preferred = [None if np.isnan(gain) else new if gain >= 2 * added else old for (old, new), gain, added in steps]
    columns = {
        "Resid. Df": left,
        "Resid. Dev": [fit.deviance for fit in fits],
        "Df": df,
        "Drop": drop,
        "Needed": 2 * df,
        "Pr(>F)" if estimated else "Pr(>Chi)": [np.nan, *np.where(within, tails, np.nan)],
        "Nested": pd.array([None, *within], "boolean"),
        "Preferred": [None, *preferred],
    }
    notes = ["A model is preferred to the one before if Drop >= Needed, which is 2 for each added coefficient."]
    if estimated:
        notes.append("Drop is divided by the dispersion of the larger model.")
    if fits[0].kind == "glm_nb":
        notes.append("Drop is twice the gain in log-likelihood, since each model has its own theta.")
    heading = ["Drop in deviance", "", *model_list.key]
    return Table.of(columns, names, heading=heading, notes=[*notes, *model_list.notes], layout="anova")
