"""Profile-likelihood limits for the coefficients of a GLM.

A limit is the furthest that one coefficient can go, with the others free, before the deviance has risen by a set
amount. One pass of IRLS gives a quadratic model of the deviance, on which that point has a closed form. So, in the
manner of Venzon and Moolgavkar (1988), we step there and repeat: a few passes for a limit, and no refit.
"""

import functools
from collections.abc import Sequence

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.irls import STEP_DIGITS, Each
from formulabench.engine.r_factor import merge
from formulabench.engine.solve import GLM_TOLERANCE, Solution, solve
from formulabench.engine.threads import one_blas_thread
from formulabench.models.abilities import Deviance

_PASSES = 400  # a regular limit takes under ten; one of a separated fit, some dozens
_PRECISION = 1e-7  # the squared length of the last step, which is about the share of the half-width left in doubt


class _Profile:
    def __init__(self, fit: Deviance, each: Each, rise: float) -> None:
        self.each, self.family, self.rise = each, fit.family, rise
        self.columns = np.append(fit.solution.kept, fit.solution.width)
        self.best = np.nan_to_num(fit.parameters.estimates)
        self.lowest, self.model = self.visit(self.best)

    def visit(self, coefficients: Array) -> tuple[float, Solution | None]:
        """The deviance, and its quadratic model, unless the coefficients are not valid."""
        family = self.family
        r_factors, totals, _ = zip(*self.each(lambda part: part.step(family, coefficients, STEP_DIGITS)), strict=True)
        r_factor = merge(r_factors)
        valid = np.isfinite(sum(totals) + r_factor.sum())
        return sum(totals), solve(r_factor, self.columns, GLM_TOLERANCE) if valid else None

    def limit(self, column: int, side: int) -> float:
        """Infinite where the deviance never rises enough, and NaN where the limit cannot be found."""
        at, kept = int(np.searchsorted(self.columns, column)), self.columns[:-1]
        here, deviance, model, share = self.best, self.lowest, self.model, 1.0
        for _ in range(_PASSES):
            if model is None or share < 1e-12 or not (error := np.linalg.norm(model.cov_factor[at])):
                break
            room = max(self.lowest + self.rise - deviance + model.effects @ model.effects, 0)
            move = model.effects + side * np.sqrt(room) * model.cov_factor[at] / error  # in whitened coordinates
            step = model.cov_factor @ move
            if move @ move < _PRECISION * self.rise and room:
                return float(here[column] + step[at])
            there = here.copy()
            there[kept] += share * step
            found, next_model = self.visit(there)
            expected = deviance + share * move @ (share * move - 2 * model.effects)
            # Off the canonical link the model's curvature can be too low, and whole steps would swing for ever.
            slack = min(self.rise / 4, move @ move * share * (1 - share / 2)) + 1e-12 * deviance
            if next_model is None or found > expected + slack:
                share /= 2
            elif expected - found > self.rise / 2 and found - self.lowest < 1e-4 * self.rise:
                return side * np.inf  # a step that should have reached the limit cost nothing
            else:
                here, deviance, model, share = there, found, next_model, min(1, 2 * share)
        return np.nan


@one_blas_thread
def profile_limits(fit: Deviance, each: Each, columns: Sequence[int], critical: float) -> Array:
    """A lower and an upper limit for each of the columns, none of which may be aliased."""
    profile = _Profile(fit, each, critical**2 * fit.parameters.dispersion)
    jobs = [functools.partial(profile.limit, column, side) for column in columns for side in (-1, 1)]
    return np.reshape(fit.design.source.together(jobs), (-1, 2))
