"""Starting a GLM from a model near it. It saves passes, and never changes where a fit ends."""

import contextlib

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import solve
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.search.space import Space, columns_of

_PATIENCE = 10  # iterations; a warm start that needs more is no better than R's


class WarmStart:
    """One pass gives the reference's working response against every column, and so each model's first iteration."""

    def __init__(self, space: Space, reference: Fit) -> None:
        self.space, self.reference, self.working = space, reference, None
        if isinstance(reference, GeneralizedFit) and _interior(reference):
            estimate, terms = reference.estimate, space.coded

            def r_factor(rows: FittedRows) -> Array:
                offset = rows.observed.offset
                target = rows.eta + rows.residuals("working") - (0 if offset is None else offset)
                return r_factor_of(rows.frame.columns(terms).beside(target), rows.working_weights)

            each = space.design.over(lambda frame: FittedRows(frame, estimate))
            self.working = merge(each(r_factor))

    def fit(self, design: Design) -> Fit:
        if self.working is not None and design.recipe.terms:
            start = solve(self.working, np.append(columns_of(design.recipe.terms, self.space.coded), -1)).coefficients
            with contextlib.suppress(FormulaBenchError):  # the start may lie outside the family's range
                fit = self.space.fit(design, start)
                if isinstance(fit, GeneralizedFit) and _interior(fit) and fit.iter <= _PATIENCE:
                    return fit
        return self.space.fit(design)


def _interior(fit: GeneralizedFit) -> bool:
    """Did it reach a true maximum? Far from one, the links' margins make a plateau on which the deviance settles."""
    result = fit.result
    if not fit.converged or fit.boundary or result.diverging.any():
        return False
    move = result.solution.whole @ (result.coefficients - (0 if result.previous is None else result.previous))
    return result.previous is None or bool(move @ move <= 1e-6 * (fit.deviance + 0.1))
