"""Tests of a nested mixed model on the degrees of freedom of the level at which each term varies.

The rule is that of Pinheiro and Bates, *Mixed-Effects Models in S and S-PLUS*, section 2.4.2.
"""

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.inference.accessors import model_matrix, vcov
from formulabench.models.abilities import Multilevel
from formulabench.models.distributions import f_tail
from formulabench.tables import Table


def _terms(fit: Multilevel) -> dict[str, Array]:
    """The columns of each."""
    labels = np.array([term.label if term and term.variables else "(Intercept)" for term in fit.parameters.terms])
    return {label: np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())}


def containment_df(fit: Multilevel) -> Array:
    """For each coefficient. The intercept has those of the rows."""
    x, rows = pd.DataFrame(np.asarray(model_matrix(fit))), fit.design.frame("Containment")
    nested = sorted(fit.groupings, key=len)
    varies = np.array([(x.groupby(groups.codes(rows)).nunique() > 1).any() for groups in nested])
    levels, terms = np.zeros(x.shape[1], int), _terms(fit)
    for columns in terms.values():
        levels[columns] = varies[:, columns].any(axis=1).sum()
    counts = np.diff([1, *map(len, nested), fit.nobs]) + (not fit.recipe.intercept)
    intercept = terms.get("(Intercept)", np.zeros(0, int))
    counts -= np.bincount(np.delete(levels, intercept), minlength=len(counts))
    levels[intercept] = len(nested)
    return np.where(counts > 0, counts, np.nan)[levels]


def containment_tests(fit: Multilevel, sequential: bool, inflation: float = 1) -> Table:
    """Wald's F test of each term, after those before it or after all the others. `inflation` multiplies variances."""
    estimates, covariance = fit.parameters.estimates, np.asarray(vcov(fit)) * inflation
    effects, df, rows = np.linalg.cholesky(np.linalg.inv(covariance)).T @ estimates, containment_df(fit), {}
    for label, at in _terms(fit).items():
        alone = estimates[at] @ np.linalg.solve(covariance[np.ix_(at, at)], estimates[at])
        ratio = (effects[at] @ effects[at] if sequential else alone) / len(at)
        rows[label] = len(at), df[at[0]], ratio, f_tail(ratio, len(at), df[at[0]])
    return Table.of(list(rows.values()), list(rows), ["numDF", "denDF", "F-value", "p-value"], layout="anova")
