"""The covariance that Wald's tests and intervals take: the fit's own, or one that the user gives."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.abilities import overdispersion_notes
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters, factorised


def refuse_aliased(fit: Fit, purpose: str) -> None:
    if aliased := list(pd.Index(fit.parameters.names)[fit.parameters.aliased]):
        raise FormulaBenchError(
            f"{purpose} is not defined with aliased coefficients: {listing(aliased)}. Take their terms out."
        )


def _given(fit: Fit, vcov: Any) -> Array:
    """A matrix that the user gave, or a function for one, with a row for every coefficient and zeros where aliased."""
    given = vcov(fit) if callable(vcov) else vcov
    names, kept = pd.Index(fit.parameters.names), ~fit.parameters.aliased
    matrix = np.asarray(given, float) if np.ndim(given) == 2 else np.empty(0)
    covered = np.ones_like(kept) if len(matrix) == len(names) else kept
    labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if matrix.shape != (covered.sum(),) * 2 or (labelled and not given.index.equals(names[covered])):
        raise FormulaBenchError(
            f"vcov must be a matrix with a row and a column for each of {listing(names[kept])}, such as vcovHC(fit)."
        )
    out = np.zeros((len(names),) * 2)
    out[np.ix_(kept, kept)] = matrix[np.ix_(kept[covered], kept[covered])]
    return out


def with_vcov(fit: Fit, vcov: Any) -> Parameters:
    """The fit's parameters, with the errors of any `vcov`."""
    if vcov is None:
        return fit.parameters
    with np.errstate(invalid="ignore"):
        return fit.parameters.with_errors(np.sqrt(_given(fit, vcov).diagonal()))


def covariance_factor(fit: Fit, vcov: Any) -> Array:
    """F, where F @ F.T is the covariance."""
    if vcov is None:
        return fit.parameters.scaled_factor()
    if (factor := factorised(_given(fit, vcov))) is None:
        raise FormulaBenchError(
            "vcov is no covariance matrix: it gives some combination a negative or missing variance."
        )
    return factor


def caveats(fit: Fit, robust: bool) -> list[str]:
    """For a table of tests. They are `robust` to overdispersion if they have their own covariance or scale."""
    return fit.caveats() if robust else [*fit.caveats(), *overdispersion_notes({"The fit": fit})]


def whitened(differences: Array, factor: Array) -> Array:
    """Independent z values, each for one difference after those before it. Their squares add up to Wald's statistic."""
    from scipy.linalg import solve_triangular

    r_factor = householder(factor.T)
    if not (np.abs(r_factor.diagonal()) > 1e-10 * np.linalg.norm(factor, axis=1)).all():
        raise FormulaBenchError(
            "The hypothesis cannot be tested, because its covariance is singular. One restriction may repeat the "
            "others, or there may be too few rows or clusters."
        )
    return solve_triangular(r_factor, differences, trans="T")
