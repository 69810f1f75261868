"""A kind of model from outside the package: proportional odds. docs/architecture.md shows this file."""

from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from statsmodels.tools.numdiff import approx_hess

import formulabench as fb
from formulabench.models import Estimate, Fit, Label, Likelihood, Parameters


def probabilities(x, offset, coefficients):
    """The thresholds take the place of the intercept, which is the first column."""
    slopes, thresholds = np.split(coefficients, [x.shape[1] - 1])
    below = expit(thresholds - (x[:, 1:] @ slopes + offset)[:, None])
    return np.diff(below, prepend=0, append=1)


class OrdinalEstimate(Estimate):
    def predict(self, rows, type, coefficients=None):
        chosen = self.parameters.estimates if coefficients is None else coefficients
        return probabilities(rows.x, rows.plus_offset(0), chosen)


class OrdinalFit(Fit, kind="ordinal"):
    response = "categorical"
    r_signature = "ordinal formula data weights subset"

    def __init__(self, spec, design):
        super().__init__(spec, design)
        (x, data), names, levels = self.arrays(), self.recipe.names, self.recipe.response.levels
        if not self.recipe.intercept:
            raise fb.FormulaBenchError("ordinal() needs an intercept, for its thresholds.")

        def cost(coefficients):
            chances = probabilities(x, 0 if data.offset is None else data.offset, coefficients)
            return -data.total(np.log(np.maximum(chances[np.arange(len(x)), data.y.astype(int)], 1e-300)))

        found = minimize(cost, np.append(np.zeros(len(names) - 1), np.arange(len(levels) - 1)), jac="3-point")
        labels = [Label(name, column) for column, name in enumerate(names) if column]
        labels += [Label(f"{a}|{b}", component="threshold") for a, b in pairwise(levels)]
        covariance = np.linalg.inv(approx_hess(found.x, cost))
        self.estimate = OrdinalEstimate(self.recipe, Parameters.of(self.recipe, found.x, covariance, labels=labels))
        self.likelihood = Likelihood(-found.fun, len(labels), "mass", "Ordinal")

    def record(self):
        return {}

    @classmethod
    def restore(cls, parameters, record):
        return OrdinalEstimate(parameters.recipe, parameters)
