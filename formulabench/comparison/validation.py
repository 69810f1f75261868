"""Errors on validation rows, which no model was fitted to."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from formulabench.comparison.measures import Blank
from formulabench.design.recipe import Frame, Recipe
from formulabench.design.rows import complete_for
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.errors import FormulaBenchError, listing, prefixed
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows
from formulabench.models.scales import Scale, scale_of
from formulabench.rlang.tree import Name, Node, names_in
from formulabench.rlang.values import as_factor


def observed(frame: Frame, recipe: Recipe, scale: Scale) -> Observed:
    """The response of any rows, in its original units."""
    response = replace(recipe.response, expr=scale.base)
    if response.levels and (new := set(as_factor(frame.value(scale.base)).used(frame.rows)) - set(response.levels)):
        raise FormulaBenchError(f"The response {response.label} has no level {listing(map(repr, sorted(new)))}.")
    return observe(frame, replace(recipe, response=response, offset=None))


def validation_errors(fits: Mapping[str, Fit], source: Source) -> tuple[Array, list[str]]:
    """Each model's root mean squared error, on the rows that all of them can predict; and what to say of those."""
    models = {name: (fit.estimate, scale_of(fit)) for name, fit in fits.items()}
    reads = {name: [scale.base, *estimate.recipe.predictors] for name, (estimate, scale) in models.items()}
    for name, (estimate, _) in models.items():
        source = source.with_assigned(reads[name], estimate.assigned)
        for column in names_in(*reads[name]):
            if column not in source.column_indices:
                raise FormulaBenchError(f"The validation data has no column {column!r}, which {name} needs.")
            source.check_column(Name(column))

    def of_part(part: Dataset) -> list[float]:
        gaps: set[Node] = set()
        for name in models:
            with prefixed(f"{name} cannot predict the validation data."):
                gaps |= complete_for(part, reads[name]).complete
        frame, squares = Frame(part, complete_for(part, gaps)), []
        for name, (estimate, scale) in models.items():
            with prefixed(f"{name} cannot predict the validation data."), np.errstate(all="ignore"):
                data = observed(frame, replace(estimate.recipe, weights=None), scale)
                errors = data.y - scale.inverse(new_rows(estimate, part, gaps).mu)
            errors = errors if data.trials is None else errors[data.trials > 0]
            squares.append(errors @ errors)
        return [part.count, len(errors), *squares]

    each = source.over(lambda part: part, [expr for exprs in reads.values() for expr in exprs])
    total, count, *squares = np.sum(each(of_part), axis=0)
    if not count:
        raise Blank("no validation row is complete")
    left_out = [f"Validation uses the {count:,.0f} of its {total:,.0f} rows that are complete for every model."]
    return np.sqrt(np.array(squares) / count), left_out if count < total else []
