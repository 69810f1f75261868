"""The multivariate analysis of variance: sequential tests of terms on several responses at once."""

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.accessors import model_matrix
from formulabench.models import Fit
from formulabench.models.distributions import f_tail
from formulabench.tables import Table

TESTS = ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")


def _approximation(test: str, roots: Array, q: int, df: int) -> tuple[float, float, float, float]:
    """The statistic, and an F with its degrees of freedom (Rencher, *Methods of Multivariate Analysis*, 6.1)."""
    p = len(roots)
    below: float
    s, wide = min(p, q), max(p, q)
    match test:
        case "Pillai":
            value, below = np.sum(roots / (1 + roots)), s * (df - p + s)
            odds, above = value / (s - value), p * q
        case "Wilks":
            t = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1
            value, below = np.prod(1 / (1 + roots)), (df - (p - q + 1) / 2) * t - (p * q - 2) / 2
            odds, above = value ** (-1 / t) - 1, p * q
        case "Hotelling-Lawley":
            value, below = roots.sum(), s * (df - p - 1) + 2
            odds, above = value / s, p * q
        case _:
            value, below = roots.max(), df - wide + q
            odds, above = value, wide
    return value, odds * below / above, above, below


def manova_table(fit: Fit, test: str = "Pillai", intercept: bool = False) -> Table:
    """Of a linear model with several responses."""
    from scipy.linalg import eigvalsh

    one_of("test", test, TESTS)
    first, errors = next(iter(fit.values())), fit.residuals.dropna()  # type: ignore[attr-defined]
    kept, root = ~first.parameters.aliased, np.sqrt(first.rows("manova()").prior_weights)[:, None]
    x, errors = np.asarray(model_matrix(first))[:, kept] * root, errors.to_numpy() * root
    if np.linalg.matrix_rank(errors / np.linalg.norm(errors, axis=0).clip(1e-300), 1e-7) < errors.shape[1]:
        raise FormulaBenchError("The residuals of the responses are collinear. Leave one response out.")
    effects = np.linalg.qr(x, "r") @ np.asarray(fit.coefficients)[kept]
    labels = np.array([term.label if term.variables else "(Intercept)" for term in first.parameters.terms])[kept]
    rows = {}
    for label in (each for each in dict.fromkeys(labels.tolist()) if intercept or each != "(Intercept)"):
        own = effects[labels == label]
        found = _approximation(test, eigvalsh(own.T @ own, errors.T @ errors), len(own), fit.df_residual)
        rows[label] = [len(own), *found, f_tail(*found[1:])]
    rows["Residuals"] = [fit.df_residual, *[np.nan] * 5]
    columns = ["Df", test, "approx F", "num Df", "den Df", "Pr(>F)"]
    return Table.of(list(rows.values()), list(rows), columns, layout="anova")
