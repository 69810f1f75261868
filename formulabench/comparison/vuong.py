"""Vuong's (1989) test of which of two models that are not nested lies closer to the truth."""

from typing import Any

import numpy as np

from formulabench.collection.model_list import as_model_list
from formulabench.collection.same_rows import over_both, same_weights
from formulabench.collection.validity import for_likelihoods
from formulabench.design.recipe import Frame
from formulabench.errors import FormulaBenchError
from formulabench.inference.nested import nested
from formulabench.models.abilities import Multilevel
from formulabench.models.distributions import t_tails
from formulabench.models.estimate import FittedRows
from formulabench.options import checks_options
from formulabench.tables import Table


@checks_options
def vuong(*models: Any) -> Table:
    """Test two models by the differences of their rows' log-likelihoods: raw, and with the penalties of AIC and BIC.

    Each p-value is one-sided, in favour of the model that is ahead.

    >>> breaks = fb.data("warpbreaks")
    >>> test = fb.vuong(fb.glm_nb("breaks ~ tension", breaks), fb.glm_nb("breaks ~ wool", breaks))
    >>> test.loc["Raw", "H_A"], round(float(test.loc["Raw", "p-value"]), 2)
    ('Model 1 > Model 2', 0.06)
    """
    model_list = for_likelihoods(as_model_list(*models))
    if len(model_list.fits) != 2:
        raise FormulaBenchError(f"vuong() compares two models, and there are {len(model_list.fits)}.")
    (one, a), (other, b) = model_list.fits.items()
    if not all(fit.likelihood and fit.likelihood.maximised for fit in (a, b)) or not same_weights(a, b):
        raise FormulaBenchError("vuong() needs two maximised likelihoods, with the same weights. Use compare().")
    if any(isinstance(fit, Multilevel) for fit in (a, b)):
        raise FormulaBenchError(
            "vuong() needs independent rows, and those of a group share their effects. Use compare()."
        )
    if a.spec.method == b.spec.method and nested(a, b):
        raise FormulaBenchError(f"{one} and {other} are nested, so Vuong's statistic is not normal. Use anova().")
    estimates, frequencies = (a.estimate, b.estimate), a.likelihood.weights_are == "frequencies"

    def of_part(*frames: Frame) -> Any:
        first, second = map(FittedRows, frames, estimates)
        used = first.prior_weights > 0
        with np.errstate(all="ignore"):
            log_ratios = (first.estimate.log_density(first) - second.estimate.log_density(second))[used]
        weights = first.prior_weights[used] if frequencies else np.ones(len(log_ratios))
        return weights.sum(), log_ratios.sum(), (log_ratios**2 / weights).sum()

    n, total, squares = np.sum(over_both(a, b, of_part), axis=0)
    if not (spread := np.sqrt(max(squares - total**2 / n, 0) * n / (n - 1))) > 1e-5:
        raise FormulaBenchError(f"{one} and {other} give every row the same probability, so neither is the closer.")
    z = (total - (a.likelihood_df - b.likelihood_df) * np.array([0, 1, np.log(n) / 2])) / spread
    ahead = [f"{one} > {other}" if each > 0 else f"{other} > {one}" for each in z]
    notes = model_list.notes
    if a.discrete and a.has_parts != b.has_parts:
        notes.insert(0, "A plain count model is a limit of its zero-inflated one. Between those two, prefer AIC.")
    heading = ["Vuong's test of non-nested models", "", f"{one}: {a.formula}", f"{other}: {b.formula}"]
    columns = {"Vuong z-statistic": z, "H_A": ahead, "p-value": t_tails(z, np.inf) / 2}
    return Table.of(columns, ["Raw", "AIC-corrected", "BIC-corrected"], heading=heading, notes=notes, digits=5)
