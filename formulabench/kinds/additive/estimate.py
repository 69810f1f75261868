"""What an additive model says about any rows, with its random effects or without."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.options import checks_options
from formulabench.rlang.tree import names_in


class AdditiveEstimate(FamilyEstimate):
    @checks_options
    def at(self, re_form: Any = None) -> Self:
        if re_form is not None and str(re_form).strip() not in ("NA", "nan", "<NA>", "~0", "~ 0"):
            raise FormulaBenchError('For an additive model, re_form takes "NA", which leaves out all random effects.')
        return self if re_form is None else self.for_population()

    def for_population(self, named: Sequence[str] = ()) -> Self:
        """The other coefficients keep their covariance, which allows for the random effects."""
        recipe, own = self.recipe, self.parameters
        fixed = {*names_in(*(v.expr for v in recipe.variables if not v.random))}
        groups = {v: {*names_in(v.expr)} - fixed for v in recipe.variables if v.random}
        dropped = {v for v, columns in groups.items() if not (columns and columns <= {*named})}
        if not dropped:
            return self
        terms = [at for at, term in enumerate(recipe.terms) if dropped.isdisjoint(term.variables)]
        recipe, kept = replace(recipe, terms=tuple(recipe.terms[at] for at in terms)), np.isin(recipe.assign, terms)
        labels = [label._replace(column=j) for j, label in enumerate(own.described[at] for at in np.flatnonzero(kept))]
        parameters = replace(
            own, recipe=recipe, estimates=own.estimates[kept], cov_factor=own.unscaled_factor[kept], labels=labels,
            unbounded=None if own.unbounded is None else own.unbounded[kept],
        )  # fmt: skip
        previous = np.nan_to_num(parameters.estimates)
        return replace(self, recipe=recipe, parameters=parameters, null_space=self.null_space[kept], previous=previous)
