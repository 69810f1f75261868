"""Sums of predictions on rows whose predictors were set, with their derivatives in the coefficients.

Every mean and effect is a weighted sum of predictions. A *total* is such a sum followed by its gradient, along the last
axis of an array, so that differences and averages of totals carry their own derivatives.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.recipe import Frame, Recipe
from formulabench.design.rows import complete_for
from formulabench.design.source import Dataset
from formulabench.effects.columns import Column, ancestors, describe, inputs, parents, summarise
from formulabench.engine.columns import Array
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.estimate import Estimate
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows, with_columns
from formulabench.models.scales import Scale
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, Supplied, shown
from formulabench.rlang.values import Vector

T = TypeVar("T")
_CELLS = 250_000  # of the model matrix in one block of rows
_STEP = 1e-5  # of a predictor's range: a central difference then has about ten digits


class Counterfactual(Dataset):
    """Rows that are given as vectors. An assigned column that is not among those is computed from them."""

    def __init__(
        self, vectors: Mapping[str, Vector], count: int, recipe: Recipe, actual: Dataset | None = None
    ) -> None:
        super().__init__(_NO_COLUMNS, new=True)
        self.vectors, self.count, self.recipe, self._actual = vectors, count, recipe, actual

    @property
    def actual(self) -> Dataset:
        return self._actual or self

    def _lookup(self, node: Name | Supplied) -> Vector:
        if isinstance(node, Supplied) and not node.per_row:
            return node.value
        if node.name not in self.vectors and not parents(self.recipe, node.name):
            raise FormulaBenchError(f"The new data has no column {node.name!r}, which an assigned column needs.")
        return self.vectors[node.name] if node.name in self.vectors else self.value(self.recipe.assigned[node.name])

    def setting(self, changes: Mapping[str, Vector]) -> "Counterfactual":
        """With other values for some columns, and so for those that are assigned from them."""
        kept = {name: x for name, x in self.vectors.items() if ancestors(self.recipe, name).keys().isdisjoint(changes)}
        changed = {name: values.recycle(x, self.count) for name, x in changes.items()}
        return Counterfactual(kept | changed, self.count, self.recipe, self.actual)

    def blocks(self) -> Iterator[tuple[Array, "Counterfactual"]]:
        size = max(_CELLS // max(len(self.recipe.names), 1), 1000)
        for start in range(0, self.count, size):
            at = np.arange(start, min(start + size, self.count))
            yield (
                at,
                Counterfactual({name: values.take(x, at) for name, x in self.vectors.items()}, len(at), self.recipe),
            )


_NO_COLUMNS = pd.DataFrame()


class Population:
    """The rows that a model was fitted to, or the complete rows of new data."""

    def __init__(self, fit: Fit, newdata: Any = None) -> None:
        self.fit, self.nodes = fit, inputs(fit.estimate.recipe)
        self.source, self._own = (fit.design.source, True) if newdata is None else (as_source(newdata, new=True), False)
        if not self._own:
            self.source = with_columns(self.source, fit.estimate, fit.recipe.predictors, "new data", "the model")
            self.nodes = {name: node for name, node in self.nodes.items() if self.source.has(name)}
        if not self._own and (estimate := fit.estimate).recipe.random_groups:  # which may be new ones
            reads = estimate.recipe.predictors
            self.source.over(lambda part: new_rows(estimate, part, reads), reads)(estimate.check)

    def each(self, work: Callable[[Counterfactual, Frame], T], reads: Sequence[Node] = ()) -> list[T]:
        """The result of `work` on each part of the rows."""
        recipe, nodes, reads = self.fit.recipe, self.nodes, [*self.nodes.values(), *reads]

        def run(frame: Frame) -> T:
            vectors = {name: frame.value(node) for name, node in nodes.items()}
            with one_blas_thread:  # a block is too small to repay starting more
                return work(Counterfactual(vectors, frame.count, recipe), frame)

        if self._own:
            return self.fit.design.over(lambda frame: frame, reads)(run)
        return self.source.over(lambda part: Frame(part, complete_for(part, recipe.predictors)), reads)(run)

    def columns(self) -> dict[str, Column]:
        parts = self.each(lambda rows, _: summarise(rows.recipe, rows.vectors) if rows.count else None)
        if not (found := [part for part in parts if part is not None]):
            raise FormulaBenchError("No row of the new data is complete.")
        return {name: describe(self.fit.recipe, name, [part[name] for part in found]) for name in self.nodes}

    def quantiles(self, name: str, levels: list[float]) -> Array:
        return np.nanquantile(np.concatenate(self.each(lambda rows, _: values.numbers(rows.vectors[name]))), levels)


def group_sums(groups: Array, count: int, weights: Array) -> Any:
    """The sparse matrix that sums weighted rows within groups."""
    from scipy.sparse import csc_array

    return (
        weights[None] if count == 1 else csc_array((weights, groups, np.arange(len(groups) + 1)), (count, len(groups)))
    )


def totals(estimate: Estimate, rows: Counterfactual, type: str, weights: Any, scale: Scale | None = None) -> Array:
    """Of `weights @ predictions`, by group and outcome. With a `scale`, the predictions are in its original units."""
    for expr in estimate.recipe.predictors:
        with np.errstate(all="ignore"):
            value = rows.value(expr)
        if values.missing(value).any() or (isinstance(value, values.Double) and np.isinf(value.values).any()):
            raise FormulaBenchError(f"{shown(expr)} is not defined at some of the values asked for. Choose others.")
    fitted = new_rows(estimate, rows, [])
    predicted = fitted.eta if type == "link" else fitted.mu if type == "response" else estimate.predict(fitted, type)
    slopes = weights
    if scale is not None and not scale.plain:
        predicted = scale.inverse(predicted)
        slopes = weights * (np.exp(-scale.log_slope(predicted)) * (1 if scale.increasing else -1))
    out = np.concatenate([(weights @ predicted)[..., None], estimate.jacobian(fitted, type, slopes)], axis=-1)
    return out.reshape(len(out), -1, out.shape[-1])


def slopes(
    estimate: Estimate, rows: Counterfactual, column: Column, type: str, weights: Any, scale: Scale | None = None
) -> Array:
    """The totals of the derivatives of the predictions in a column."""
    if column.stepped:
        raise FormulaBenchError(
            f"The model cuts {column.name} into classes, so it has no slope there. Use avg_comparisons() or emmeans()."
        )
    x = values.numbers(rows.value(Name(column.name)))
    steps = _STEP * (x if column.singular and column.low > 0 else np.full(len(x), column.high - column.low or 1))
    with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):  # a spline's, a step past its ends
        high, low = (
            totals(estimate, rows.setting({column.name: column.vector(x + step)}), type, weights * (0.5 / steps), scale)
            for step in (steps, -steps)
        )
    return high - low
