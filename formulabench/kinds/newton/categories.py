"""What the models of ordered and unordered categories have in common."""

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.newton import Maximum
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds.newton.fit import NewtonFit
from formulabench.models.estimate import observe
from formulabench.models.likelihood import Likelihood
from formulabench.models.spec import Spec

MAX_CATEGORIES = 500


class CategoriesFit(NewtonFit):
    """`counts` has the weight of each category. As in R, weights are frequencies, and `nobs` is their sum."""

    response = "categorical"

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        recipe, label = self.recipe, self.recipe.response.label
        self.levels = levels = recipe.response.levels or ()
        if len(levels) > MAX_CATEGORIES:
            raise FormulaBenchError(
                f"{label} has {len(levels):,} levels, and the limit is {MAX_CATEGORIES}. Merge some."
            )
        each = self.design.over(lambda frame: observe(frame, recipe))
        self.counts = np.sum(each(lambda data: np.bincount(data.y.astype(int), data.weights, len(levels))), axis=0)
        if empty := [level for level, count in zip(levels, self.counts, strict=True) if not count]:
            raise FormulaBenchError(
                f"No row with any weight has {label} = {listing(empty)}. Leave out that level's rows."
            )
        if len(levels) < 2:
            raise FormulaBenchError(f"{label} is always {levels[0]!r}, so there is nothing to model.")
        if not (self.counts % 1).any():
            self.nobs = int(self.counts.sum())

    def set_likelihood(self, best: Maximum, distribution: str) -> None:
        self.likelihood = Likelihood(best.point.value, self.rank, "mass", distribution)

    def details(self) -> dict[str, float]:
        return {"Residual Deviance": self.deviance, "AIC": self.aic}

    def footer(self) -> list[str]:
        return ["", *(f"{name}: {value:.7g}" for name, value in self.details().items())]
