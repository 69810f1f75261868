"""The measures of fit under a table of models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from formulabench.comparison.criteria import AIC, BIC, AICc
from formulabench.comparison.validity import for_likelihoods
from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.linear import LinearFit
from formulabench.models.lineup import Lineup
from formulabench.reports.terms import Names, listed

_OWN: dict[str, tuple[str, Callable[[Fit], float]]] = {
    "n": ("N", lambda fit: fit.nobs),
    "R2": ("R²", lambda fit: vars(fit.summary())["r_squared"] if isinstance(fit, LinearFit) else np.nan),
    "deviance": ("Deviance", lambda fit: fit.deviance if isinstance(fit, GeneralizedFit) else np.nan),
    "AIC": ("AIC", AIC),
    "BIC": ("BIC", BIC),
}


def foot_of(lineup: Lineup, foot: Names) -> tuple[dict[str, list[float]], list[str]]:
    rows = {_OWN[name][0]: [_OWN[name][1](fit) for fit in lineup.fits.values()] for name in _OWN}
    return {k: v for k, v in rows.items() if not np.isnan(v).all()}, []
