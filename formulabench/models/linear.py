"""Linear models, by least squares on a shared R factor."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.solve import solve
from formulabench.models.boxcox import Powered, read_power, transformed
from formulabench.models.estimate import Estimate, check_response
from formulabench.models.families import gaussian
from formulabench.models.fit import Fit
from formulabench.models.sharing import shared_r_factor, target
from formulabench.models.spec import Spec
from formulabench.models.summaries import LinearSummary, Summary

GAUSSIAN = gaussian()


def r_factor_for(design: Design) -> tuple[Array, Array]:
    """A shared R factor, and the indices in it of the design's columns and then its target."""
    terms = [*design.recipe.terms, target(design)]
    shared = shared_r_factor(design, terms)
    return shared.r_factor, shared.columns(terms)


class LinearFit(Fit, kind="lm"):
    @classmethod
    def configure(cls, env: Mapping[str, Any], box_cox: Any = None) -> dict[str, Any]:
        return {} if box_cox is None else {"box_cox": read_power(box_cox)}

    def __init__(self, spec: Spec, design: Design) -> None:
        check_response(design.recipe, GAUSSIAN)
        if "box_cox" in spec.settings:
            design = transformed(design, spec.settings["box_cox"])
        super().__init__(spec, design)
        self.solution = solve(*r_factor_for(design))
        self.rank = self.solution.rank
        self.deviance = self.solution.rss if self.nobs > self.rank else 0.0
        if self.box_cox is not None:
            self.notes = (*self.notes, self._scale)

    @functools.cached_property
    def estimate(self) -> Estimate:  # type: ignore[override]
        solution, df = self.solution, self.nobs - self.rank
        coefficients, variance = solution.with_aliased(solution.coefficients), self.deviance / df if df else np.nan
        recipe, assigned = self.design.recipe, self.design.source.assigned
        return Estimate(
            recipe, GAUSSIAN, coefficients, solution.cov_factor, variance, df, solution.null_space, assigned
        )

    @property
    def box_cox(self) -> float | None:
        """The power that `box_cox=` gave or estimated."""
        return response.power if isinstance(response := self.design.recipe.response, Powered) else None

    @property
    def parameters(self) -> float:
        return super().parameters + (self.spec.settings.get("box_cox") == "auto")

    @property
    def explained(self) -> float:
        """The sum of squares beyond the intercept's."""
        effects = self.solution.effects[self.design.recipe.intercept :]
        return float(effects @ effects)

    @property
    def null_deviance(self) -> float:
        return self.deviance + self.explained

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.recipe.intercept

    @property
    def log_likelihood(self) -> float:
        return normal_log_likelihood(self)

    def summary(self) -> Summary:
        return LinearSummary(self, self.explained)

    def _footer(self) -> list[str]:
        return [] if self.box_cox is None else ["", self._scale]

    @property
    def _scale(self) -> str:
        return f'The response is {self.design.recipe.response.label}. To undo that, predict with type="original".'


def normal_log_likelihood(fit: Fit) -> float:
    return float(GAUSSIAN.log_likelihood(log_weights(fit.design), fit.deviance, fit.nobs, fit.nobs))


def log_weights(design: Design) -> float:
    if (weights := design.recipe.weights) is None:
        return 0.0
    if (key := ("log weights", design.selection, weights)) not in design.source.shared:
        each = design.over(lambda frame: Observed(np.empty(0), frame.numbers(weights)))
        design.source.shared[key] = sum(each(lambda data: GAUSSIAN.log_terms(data, data.y)))
    return design.source.shared[key]
