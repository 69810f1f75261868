"""Why some coefficients of a GLM have no finite estimate. R gives their numbers and says nothing."""

import numpy as np

from formulabench.design.recipe import Term, Variable
from formulabench.engine.columns import Array, combinations, factors_of, joint_codes
from formulabench.engine.families import Proportion
from formulabench.errors import listing
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit


def separation_notes(fit: Fit) -> list[str]:
    if not fit.unidentified:
        return []
    causes = " ".join(
        f"{fit.design.recipe.response.label} is {what} for {listing(where)}."
        for what, where in _pure_cells(fit).items()
    )
    return [
        f"Separation: {causes or 'a combination of the predictors fits some rows perfectly.'}",
        f"So there is no finite estimate of {listing(fit.unidentified)}. The values, errors and p-values shown for "
        "them only say where the iterations stopped. The deviance is still valid."
        + " For finite estimates, use logistf()."
        * isinstance(fit.family, Proportion),
    ]


def _pure_cells(fit: Fit) -> dict[str, list[str]]:
    """The levels, and combinations of levels, in which the response never varies from an end of its range."""
    ends = {"never a success": 0, "always a success": 1} if isinstance(fit.family, Proportion) else {"always 0": 0}
    terms = [term for term in fit.design.recipe.terms if term.variables and all(v.levels for v in term.variables)]

    def count(rows: FittedRows) -> list[Array]:
        columns, used = rows.frame.columns(terms), rows.prior_weights > 0
        out = []
        for term in map(factors_of, columns.terms):
            codes = joint_codes(term, columns.locate(slice(None)))
            masks = [used, *(used & (rows.y == end) for end in ends.values())]
            out.append(np.array([np.bincount(codes, mask, combinations(term)) for mask in masks]))
        return out

    found: dict[str, list[str]] = {}
    seen: list[set[str]] = []
    for term, *parts in zip(terms, *fit.reduce(count), strict=True):
        sizes, *at_ends = np.sum(parts, axis=0)
        for what, counts in zip(ends, at_ends, strict=True):
            for cell in (_cell(term, code) for code in np.flatnonzero((counts == sizes) & (sizes > 0))):
                if not any(earlier <= set(cell) for earlier in seen):  # a level explains its combinations too
                    seen.append(set(cell))
                    found.setdefault(what, []).append(" with ".join(cell))
    return found


def _cell(term: Term, code: np.intp) -> list[str]:
    def levels(variable: Variable) -> tuple[str, ...]:
        return variable.levels or ()

    indices = np.unravel_index(code, [len(levels(v)) for v in term.variables], "F")
    return [f"{v.label} = {levels(v)[position]}" for v, position in zip(term.variables, indices, strict=True)]
