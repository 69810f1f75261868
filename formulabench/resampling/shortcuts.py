"""Cross-validating without a new fit for each fold, where that gives what refitting would.

For least squares, each fold's rows reduce to an R factor, and a training set is a merge of the others: nothing is
subtracted, so no digits are lost. Leaving out one row is a formula in its leverage. The folds of a small GLM are one
stack. All these hold only if learning the design again in a fold would span the same columns.
"""

import itertools
from dataclasses import replace

import numpy as np

from formulabench.design.functions import FUNCTIONS
from formulabench.design.learners import LEARNERS
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset
from formulabench.engine.blocks import Layout
from formulabench.engine.columns import Array, Columns
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import solve
from formulabench.engine.threads import one_blas_thread
from formulabench.models.abilities import Deviance, Stacking, is_linear_model
from formulabench.models.estimate import Estimate, FittedRows, leave_one_out
from formulabench.models.fit import Fit
from formulabench.resampling.cv_models import CVModel
from formulabench.resampling.splits import Split, grouping
from formulabench.rlang.tree import Call, Node, reads_rows

MAX_WIDTH = 500  # past this, merging R factors costs more than reading the rows again
MAX_LEVERAGE = 1 - 1e-5  # dividing by 1 less a higher leverage would lose digits, so such a row is refitted
_MAX_MASK_SIZE = 10**8  # folds times rows
_CODINGS = {"factor", "as.factor", "ordered", "as.ordered", "droplevels", "relevel", "interaction"}
_SHIFTS = {"poly", "scale", "center", "standardize"}  # what these learn only recombines columns, and the constant


def _rowwise(expr: Node | None) -> bool:
    """True if the expression is row-wise. The user's own function might not be."""
    calls = [node for node in (expr.walk() if expr else ()) if isinstance(node, Call) and reads_rows(node)]
    return not any(
        c.target or c.function in LEARNERS or (c.function in FUNCTIONS and not FUNCTIONS[c.function].rowwise)
        for c in calls
    )


def same_in_every_fold(fit: Fit) -> bool:
    """True for a response and a span of columns that do not depend on the other rows."""
    if fit.learns_response:
        return False
    plan = fit.design.plan
    terms = {frozenset(term) for term in plan.formula.terms} | {frozenset[Node]()}

    def harmless(variable: Node) -> bool:
        expr = plan.exprs[variable]
        if _rowwise(expr):
            return True
        if not isinstance(expr, Call) or expr.target or not all(map(_rowwise, expr.children)):
            return False
        margins = plan.formula.intercept and all(term - {variable} in terms for term in terms)
        return expr.function in _CODINGS or (expr.function in _SHIFTS and margins)

    others = plan.exprs[plan.formula.variables[0]], plan.weights, plan.offset
    return all(map(_rowwise, others)) and all(map(harmless, set().union(*terms)))


def _at(columns: Columns, indices: Array) -> Columns:
    return replace(columns, rows=indices, count=len(indices))


@one_blas_thread  # these matrices are small, and waking threads for each costs many times the work
def fold_coefficients(model: CVModel, split: Split) -> Array | None:
    """A row of coefficients for each fold's training set, NaN if the fold must be refitted. None if they all must."""
    if model.search or not (is_linear_model(model.fit) or isinstance(model.fit, Stacking)):
        return None
    if not same_in_every_fold(model.fit):
        return None
    return _by_r_factors(model, split) if is_linear_model(model.fit) else _by_stack(model, split)


def _by_stack(model: CVModel, split: Split) -> Array | None:
    fit, rows, count = model.fit, model.rows, split.folds.count
    assert isinstance(fit, Stacking)
    if not isinstance(rows, Dataset) or count * rows.count > _MAX_MASK_SIZE:
        return None
    if (stack := fit.stack(Frame(rows, Selection()), fit.recipe.terms)) is None:
        return None
    used = np.tile(~fit.parameters.aliased, (count, 1))
    return stack.fit(used, split.trains(np.arange(count)[:, None], rows)).coefficients


def _by_r_factors(model: CVModel, split: Split) -> Array | None:
    fit, count, forward = model.fit, split.folds.count, split.folds.forward
    recipe = fit.design.recipe
    terms, width = [*recipe.terms, recipe.target], len(recipe.assign) + 1
    if width > MAX_WIDTH or count * width > max(fit.nobs, 10_000):
        return None

    def of_part(part: Dataset) -> list[Array]:
        frame = Frame(part, Selection())
        columns, weights = frame.columns(terms), frame.numbers(recipe.weights)
        order, edges = grouping(split.folds.labels(part), count) if forward else split.grouped(part)
        pieces = np.split(order, edges[:-1])  # the first holds the rows that are always in training
        return [r_factor_of(_at(columns, indices), None if weights is None else weights[indices]) for indices in pieces]

    parts = model.rows.over(lambda part: part, [*fit.design.reads, *split.reads])(of_part)
    always, *own = (merge(pieces) for pieces in zip(*parts, strict=True))
    training = list(itertools.accumulate(own[:-1], lambda a, b: merge([a, b]), initial=always))
    if not forward:
        later = list(itertools.accumulate(own[:0:-1], lambda a, b: merge([a, b])))
        training[:-1] = [merge(pair) for pair in zip(training, reversed(later), strict=False)]
    assert isinstance(fit, Deviance)
    return np.array([solve(r_factor, tolerance=fit.tolerance).coefficients for r_factor in training])


@one_blas_thread
def by_coefficients(estimate: Estimate, coefficients: Array, split: Split, part: Dataset) -> Array:
    """Each row's prediction from the coefficients of the fold that holds it out."""
    frame, out = Frame(part, Selection()), np.full(part.count, np.nan)
    columns, offset = frame.columns(estimate.recipe.terms), frame.numbers(estimate.recipe.offset)
    for fold, own in enumerate(coefficients):
        if len(indices := split.test(fold, part)):
            out[indices] = Layout(_at(columns, indices)).times(own)
    with np.errstate(over="ignore"):  # a held-out row may lie far from the others
        return estimate.link.inverse(out if offset is None else out + offset)


def by_leverages(rows: FittedRows) -> Array:
    """Each row's prediction from all the others. NaN where it must be refitted."""
    return rows.y - leave_one_out(rows.y - rows.mu, rows.leverage, MAX_LEVERAGE)
