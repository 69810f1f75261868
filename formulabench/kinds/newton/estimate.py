"""Predictions from components, each a linear predictor in some of the design's columns."""

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.kinds.newton.bases import offsets
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.linear_predictor import orthogonal, warn_if_aliased

_STEP = 1e-5  # in a linear predictor


@dataclass(frozen=True, eq=False)
class ComponentsEstimate(Estimate):
    """Parameters that belong to no column, such as thresholds, are its constants."""

    null_space: Array  # a row for each parameter
    options: Mapping[str, Any]  # those that shape its predictions, as plain data

    types: ClassVar[tuple[str, ...]] = ("response",)

    @property
    @abc.abstractmethod
    def components(self) -> Sequence[str]: ...

    @abc.abstractmethod
    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        """The prediction, from the linear predictors."""

    @cached_property
    def _indices(self) -> list[tuple[Array, Array]]:
        """For each component, those of its parameters and of their columns."""
        labels = self.parameters.described
        own = [
            [i for i, x in enumerate(labels) if x.component == name and x.column is not None]
            for name in self.components
        ]
        return [(np.array(at, int), np.array([labels[i].column for i in at], int)) for at in own]

    @cached_property
    def _constants(self) -> Array:
        return np.flatnonzero([label.column is None for label in self.parameters.described])

    def _by_column(self, values: Array) -> Iterator[Array]:
        """For each component, rows of values for the parameters as rows for the design's columns."""
        for at, columns in self._indices:
            out = np.zeros((len(self.recipe.names), *values.shape[1:]))
            out[columns] = values[at]
            yield out

    def predictors(self, rows: FittedRows, coefficients: Array | None = None) -> tuple[list[Array], Array]:
        """The linear predictors and the constants."""
        chosen = np.nan_to_num(self.parameters.estimates if coefficients is None else coefficients)
        etas = [rows.layout.times(each) for each in self._by_column(chosen)]
        for k, offset in enumerate(offsets(rows.frame, self.recipe)):
            etas[k : k + 1] = [eta + offset for eta in etas[k : k + 1]]
        return etas, chosen[self._constants]

    @np.errstate(all="ignore")
    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        return self.outcome(type, *self.predictors(rows, coefficients))

    @np.errstate(all="ignore")
    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        """By the chain rule, so that each linear predictor is moved once, however many coefficients it has."""
        etas, constants = self.predictors(rows)
        found = np.zeros((weights.shape[0], rows.mu[:1].size, len(self.parameters)))

        def slopes(moved: Callable[[float], tuple[Any, Array]]) -> Array:
            high, low = (self.outcome(type, *moved(step)) for step in (_STEP, -_STEP))
            return (high - low).reshape(len(high), -1) / (2 * _STEP)

        for k, (at, columns) in enumerate(self._indices):
            along = slopes(lambda step: ([eta + step * (i == k) for i, eta in enumerate(etas)], constants))  # noqa: B023
            for outcome, slope in enumerate(along.T):
                found[:, outcome, at] = (weights * slope) @ rows.x[:, columns]
        for unit, at in zip(np.eye(len(constants)), self._constants, strict=True):
            found[..., at] = weights @ slopes(lambda step: (etas, constants + step * unit))  # noqa: B023
        return found if rows.mu.ndim > 1 else found[:, 0]

    def estimable(self, combinations: Array) -> Array:
        return orthogonal(combinations, self.null_space)

    def check(self, rows: FittedRows) -> None:
        warn_if_aliased(rows, np.hstack(list(self._by_column(self.null_space))))


class NumbersEstimate(ComponentsEstimate):
    """Of a response that is a number, and so has residuals and quantiles."""

    residual_types = ("pearson", "response")

    @abc.abstractmethod
    def distribution_of(self, rows: FittedRows) -> Any:
        """Each row's distribution, with the methods of SciPy's."""

    def distribution(self, rows: FittedRows) -> tuple[Any, Array]:
        return self.distribution_of(rows), rows.y

    def quantiles(self, rows: FittedRows, probs: Sequence[float]) -> list[Array]:
        return list(map(self.distribution_of(rows).ppf, probs))

    def residuals(self, rows: FittedRows, type: str) -> Array:
        raw = rows.y - rows.mu
        return raw * np.sqrt(rows.prior_weights / self.response_variance(rows)) if type == "pearson" else raw
