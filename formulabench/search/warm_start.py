"""Starting a GLM from a model near it. It saves passes, and never changes where a fit ends."""

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import solve
from formulabench.models.abilities import WarmStart
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.search.space import Space, columns_of


class WarmStarts:
    """One pass gives the reference's working response against every column, and so each model's first iteration."""

    def __init__(self, space: Space, reference: Fit) -> None:
        self.space, self.reference, self.working = space, reference, None
        if isinstance(reference, WarmStart) and reference.interior:
            estimate, terms = reference.estimate, space.coded

            def r_factor(rows: FittedRows) -> Array:
                offset = rows.observed.offset
                target = rows.eta + rows.residuals("working") - (0 if offset is None else offset)
                return r_factor_of(rows.frame.columns(terms).with_columns(target), rows.working_weights)

            each = space.design.over(lambda frame: FittedRows(frame, estimate))
            self.working = merge(each(r_factor))

    def refit(self, design: Design) -> Fit:
        if isinstance(self.reference, WarmStart) and self.working is not None and design.recipe.terms:
            start = solve(self.working, np.append(columns_of(design.recipe.terms, self.space.coded), -1)).coefficients
            if (fit := self.reference.refit_from(design, start)) is not None:
                return fit
        return self.space.reference.refit(design)
