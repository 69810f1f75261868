"""Variance inflation."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, warn
from formulabench.inference.covariance import refuse_aliased
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, Multilevel, needing
from formulabench.options import checks_options
from formulabench.tables import Table


@checks_options
def vif(model: Any) -> Any:
    """How much its correlation with the others inflates each term's variance.

    A Series or, if a term has several columns, a table of Fox and Monette's generalized factors.

    >>> fb.vif(fb.lm("mpg ~ wt + hp + qsec", fb.data("mtcars"))).round(2).to_dict()
    {'wt': 2.53, 'hp': 4.92, 'qsec': 2.87}
    """
    fit = as_fit(model)
    recipe = (fit if isinstance(fit, Multilevel) else needing(Deviance, fit, "vif()")).recipe
    refuse_aliased(fit, "vif()")
    if len(terms := recipe.terms[recipe.intercept :]) < 2:
        raise FormulaBenchError("vif() needs a model with at least two terms.")
    if not recipe.intercept:
        warn("The model has no intercept, so the variance inflation factors may mean little.")

    def log_volume(columns: Array) -> float:
        return 2 * np.log(np.abs(householder(columns).diagonal())).sum()

    # The volume of a term's columns, times that of its coefficients, is 1 if it is orthogonal to the other terms.
    cov_factor = fit.parameters.unscaled_factor
    r_factor = fit.solution.r_factor if isinstance(fit, Deviance) else householder(np.linalg.inv(cov_factor))
    centred, owns = r_factor[recipe.intercept :], (recipe.assign == recipe.terms.index(term) for term in terms)
    factors = np.exp([log_volume(centred[:, own]) + log_volume(cov_factor[own].T) for own in owns])
    labels, df = [term.label for term in terms], np.array([term.width for term in terms])
    if (df == 1).all():
        return pd.Series(factors, labels)
    return Table.of({"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}, labels)
