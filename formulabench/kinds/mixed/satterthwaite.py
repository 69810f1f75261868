"""Satterthwaite's degrees of freedom, and the F tests of a linear mixed model's terms, as in lmerTest."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.distributions import f_tail
from formulabench.models.parameters import whitened
from formulabench.models.shared_factors import column_basis, shared_r_factor
from formulabench.rlang.tree import Call
from formulabench.tables import Table


class Satterthwaite:
    """The degrees of freedom of rows of combinations. What they need is found when they are first asked for."""

    def __init__(self, factor: Array, find_changes: Callable[[], Array]) -> None:
        """`factor` is that of the covariance, in whose columns' coordinates the changes are given."""
        self.factor, self.find_changes = factor, find_changes

    @cached_property
    def changes(self) -> Array:
        return self.find_changes()

    def __call__(self, combinations: Array) -> Array:
        own = combinations @ self.factor
        with np.errstate(invalid="ignore"):
            df = 2 * np.vecdot(own, own) ** 2 / sum(np.vecdot(own @ change, own) ** 2 for change in self.changes)
        return np.nan_to_num(df, nan=np.inf)


def _centred(term: Term) -> Term:
    """With differences from the first level that are averaged evenly over any other factor."""

    def recoded(variable: Any) -> Any:
        count = len(variable.levels)
        contrast = np.eye(count)[:, 1:] - 1 / count
        return replace(variable, contrast=contrast, coding="centred") if len(variable.names) == count - 1 else variable

    return replace(term, variables=tuple(recoded(v) if v.levels else v for v in term.variables))


def _type_3(design: Design) -> list[Array]:
    """For each term, its coefficients under that coding as combinations of the fit's."""
    terms, recoded = design.recipe.terms, list(map(_centred, design.recipe.terms))
    shared, width = shared_r_factor(design, [*terms, *recoded]), len(design.recipe.names)
    r_factor = householder(shared.r_factor[:, shared.columns([*recoded, *terms])])
    matrix = np.linalg.solve(r_factor[:width, :width], r_factor[:width, width:])
    return [matrix[design.recipe.assign == at] for at in range(len(terms))]


def _after(design: Design, kept: Array, earlier: Callable[[Term, Term], bool]) -> list[Array]:
    """For each term, what it would add to some `earlier` terms in least squares."""
    terms, assign, full, out = design.recipe.terms, design.recipe.assign, column_basis(design).full_r_factor, []
    for at, term in enumerate(terms):
        stages = np.array([1 if other is term else 0 if earlier(other, term) else 2 for other in terms])[assign[kept]]
        order, own = kept[np.argsort(stages, kind="stable")], np.sort(stages) == 1
        r_factor, rows = householder(full[:, order]), np.zeros((own.sum(), len(assign)))
        rows[:, order] = r_factor[own] / r_factor.diagonal()[own, None]
        out.append(
            np.eye(len(assign))[kept[assign[kept] == at]]
            if stages.max(initial=0) < 2 and earlier is _not_containing
            else rows
        )
    return out


def _not_containing(other: Term, term: Term) -> bool:
    """As in SAS, a term is contained in one that has the same covariates and further factors."""
    covariates = [{v.label for v in each.variables if not v.levels} for each in (term, other)]
    return not (term.within(other) and covariates[0] == covariates[1])


def term_tests(fit: Any, type: int) -> Table:
    parameters, terms, weights = fit.parameters, fit.recipe.terms, fit.recipe.weights
    design = fit.design.with_recipe(weights=weights and Call("sign", [weights]))  # the hypotheses count rows alike
    if type == 3 and parameters.aliased.any():
        aliased = listing(fit.coefficients.index[parameters.aliased])
        raise FormulaBenchError(
            f"A type III test is not defined with aliased coefficients: {aliased}. Give type=2, or take terms out."
        )
    earlier = _not_containing if type == 2 else lambda other, term: terms.index(other) < terms.index(term)
    hypotheses = _type_3(design) if type == 3 else _after(design, np.flatnonzero(~parameters.aliased), earlier)
    rows = {}
    for term, matrix in zip(terms, hypotheses, strict=True):
        if term.variables and (df := len(matrix)):
            z, left = (
                whitened(matrix @ np.nan_to_num(parameters.estimates), parameters.factor_of(matrix)),
                parameters.joint_df(matrix),
            )
            squares = z @ z * parameters.dispersion
            rows[term.label] = squares, squares / df, df, left, z @ z / df, f_tail(z @ z / df, df, left)
    names = ["Sum Sq", "Mean Sq", "NumDF", "DenDF", "F value", "Pr(>F)"]
    columns = dict(zip(names, np.reshape(list(rows.values()), (-1, len(names))).T, strict=True))
    heading = [f"Type {'I' * type} Analysis of Variance Table with Satterthwaite's method"]
    return Table.of(columns, list(rows), heading=heading, notes=fit.caveats(), layout="anova")
