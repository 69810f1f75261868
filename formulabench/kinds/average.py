"""An average over models, with Burnham and Anderson's revised errors, as in R's `MuMIn`."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import Intervals, Multilevel
from formulabench.models.distributions import t_critical
from formulabench.models.estimate import IDENTITY, Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.losses import LIKELIHOOD, SQUARED, Loss
from formulabench.models.parameters import Label, Parameters
from formulabench.options import checks_options
from formulabench.tables import Table, render


class Members(NamedTuple):
    """The estimates of some models of one rank."""

    which: Array
    columns: Array
    coefficients: Array
    cov_factors: Array
    df: float


@dataclass(frozen=True, eq=False)
class AveragedEstimate(LinearEstimate):
    """On the scale of the link, the average is itself a model, whose covariance counts the doubt between them."""

    each: Array  # a row of coefficients for each model
    weights: Array

    residual_types, jacobian = ("response",), Estimate.jacobian

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        one = super().predict
        if type == "link" or self.link == IDENTITY:
            return one(rows, type, coefficients)
        each = self.each if coefficients is None else self.each + (coefficients - self.parameters.estimates)
        parts = (self.weights[i] * one(rows, type, each[i]) for i in self.weights.nonzero()[0])
        return sum(parts, np.zeros(rows.frame.count))


class Average(Intervals):
    """`full` counts a coefficient as zero in the models that lack it, and `conditional` leaves those models out.

    `importance` has each term's sum of weights, and `weights` each model's.
    """

    kind = description = "model_avg"
    interval_method, about_errors = "adjusted errors", "Errors are adjusted, and count the spread between the models."
    rank, weights = np.nan, np.zeros(0)

    def __init__(
        self, like: Fit, terms: Sequence[Term], members: Iterable[Members], weights: Array, has: pd.DataFrame
    ) -> None:
        self.design, self.nobs, self.response = like.design.with_terms(terms), like.nobs, like.response
        width, self.weights, self.notes, self._loss = len(self.recipe.names), weights, (), like.loss
        self._of_mixed_models = isinstance(like, Multilevel)
        each, variances = np.zeros((2, len(weights), width))
        self._df, present, spread = np.empty(len(weights)), np.zeros(variances.shape, bool), np.zeros((0, width))
        for which, columns, coefficients, factors, df in members:
            at, rows = (which[:, None], columns), np.zeros((len(which), width, factors.shape[2]))
            each[at], variances[at], present[at], self._df[which] = coefficients, (factors**2).sum(axis=2), True, df
            rows[np.arange(len(which))[:, None], columns] = factors * np.sqrt(weights[which, None, None])
            spread = householder(np.vstack([spread, *rows.transpose(2, 0, 1)]))
        mean = weights @ each
        factor = householder(np.vstack([spread, (each - mean) * np.sqrt(weights[:, None])])).T
        on_link = Parameters(self.recipe, mean, factor)
        self.estimate = AveragedEstimate(self.recipe, on_link, factor[:, :0], each, weights, link=like.estimate.link)
        self._labels, merge = _merged(on_link, present.sum(axis=0) > 0)
        self._parts, self._full = (each @ merge, variances @ merge, present @ merge > 0), False
        self.full, self.conditional = self.at(full=True)._tests(), self._tests()
        importance = Table.of({"Sum of weights": weights @ has, "Models": has.sum()}, has.columns, digits=3)
        self.importance: Table = importance.sort_values("Sum of weights", ascending=False, kind="stable")

    @checks_options
    def at(self, full: bool = False) -> "Average":  # type: ignore[override]
        out = copy.copy(self)
        out._full = full
        return out

    def _moments(self, level: float = 0.95) -> tuple[Parameters, Array]:
        """The estimates, with errors widened as a t interval is wider than a normal one; and the plain errors."""
        values, variances, present = self._parts
        weights = np.maximum(self.weights[:, None], 1e-300) * (present | self._full)  # so a hopeless term has a mean
        weights /= weights.sum(axis=0)
        mean = (weights * values).sum(axis=0)
        degrees, inverse = np.unique(self._df, return_inverse=True)
        widening = np.array([t_critical(level, df) for df in degrees])[inverse, None] / t_critical(level, np.inf)
        between = (values - mean) ** 2
        errors, adjusted = (np.sqrt((weights * (variances * by**2 + between)).sum(axis=0)) for by in (1, widening))
        return Parameters(self.recipe, mean, labels=self._labels, given_errors=adjusted), errors

    def _tests(self) -> Table:
        parameters, errors = self._moments()
        mean, adjusted, z, p = parameters.tests().values()
        columns = {"Estimate": mean, "Std. Error": errors, "Adjusted SE": adjusted, "z value": np.abs(z), "Pr(>|z|)": p}
        heading = [f"({'full' if self._full else 'conditional'} average)"]
        return Table.of(columns, parameters.names, heading=heading, layout="coefficients")

    @property
    def parameters(self) -> Parameters:
        return self._moments()[0]

    def limits(self, indices: Array, level: float, df: float) -> Array:
        return self._moments(level)[0].limits(level)[indices]

    @property
    def loss(self) -> Loss | None:
        return SQUARED if self._loss == LIKELIHOOD else self._loss

    @property
    def spec(self) -> NoReturn:  # type: ignore[override]
        raise FormulaBenchError(
            "An average is not fitted from one formula. Average other models, or to cross-validate it, pass a search: "
            "lambda rows: model_avg(dredge(lm(formula, rows)))."
        )

    @property
    def formula(self) -> str:
        return f"{self.recipe.response.label} ~ {' + '.join(self.importance.index) or 1}"

    @property
    def call(self) -> str:
        return f"model_avg({len(self.weights):,} models of {self.formula})"

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """The weighted mean of the models' predictions, on the scale of the link or of the response."""
        errors = options.get("se_fit") or options.get("interval") not in (None, "none")
        if errors and not "link".startswith(options.get("type") or "") and self.estimate.link != IDENTITY:
            raise FormulaBenchError('The errors of averaged predictions are on the link\'s scale. Use type="link".')
        return super().predict(newdata, **options)

    def caveats(self, name: str = "The fit") -> list[str]:
        return [
            f"{name} is an average of fixed effects, so it predicts with the random ones at 0."
        ] * self._of_mixed_models

    @checks_options
    def summary(self) -> "Average":
        return self

    def __repr__(self) -> str:
        tables = "\n\n".join(map(repr, [self.full, self.conditional]))
        head = f"Coefficients averaged over {len(self.weights):,} models:"
        return "\n".join(
            [head, tables, "", "Importance:", repr(self.importance), *render.wrap([*self.caveats(), *self.notes])]
        )


def _merged(parameters: Parameters, used: Array) -> tuple[list[Label], Array]:
    """The distinct coefficients, and a matrix that sums the columns of each."""
    groups: dict[Any, list[int]] = {}
    for column in np.flatnonzero(used).tolist():
        groups.setdefault(parameters.keys[column], []).append(column)
    merge = np.zeros((len(parameters), len(groups)))
    for i, columns in enumerate(groups.values()):
        merge[columns, i] = 1
    return [parameters.described[columns[0]] for columns in groups.values()], merge
