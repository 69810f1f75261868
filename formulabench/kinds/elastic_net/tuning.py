"""The cross-validated error of each penalty. Every fold is standardised and solved afresh, at the same penalties."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.elastic_net import GaussianNet, GeneralizedNet, Penalty, Sample, stacked
from formulabench.engine.families import Family
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, one_of, prefixed
from formulabench.models.losses import ABSOLUTE, MISCLASSIFICATION, SQUARED, deviance_loss
from formulabench.progress import progress

_SUREST = 1e-5  # glmnet keeps held-out probabilities this far from 0 and 1, so that one row cannot decide the deviance
_SMALL_FOLD = 3  # rows; below this, glmnet takes the standard error between rows and not between folds


class Measure(NamedTuple):
    name: str
    of_rows: Callable[[Array, Array], Array]
    by_factor: bool = False  # True if a fold's total follows from its factor


def read_measure(name: str, family: Family) -> Measure:
    """As in glmnet, a binomial error is counted for both outcomes, so "mse" is twice the Brier score."""
    binomial, deviance = family.response == "binomial", deviance_loss(family).of_rows
    measures = {
        "mse": Measure("Mean-Squared Error", lambda y, mu: (1 + binomial) * SQUARED.of_rows(y, mu), family.linear),
        "mae": Measure("Mean Absolute Error", lambda y, mu: (1 + binomial) * ABSOLUTE.of_rows(y, mu)),
    }
    if binomial:
        measures["class"] = Measure("Misclassification Error", MISCLASSIFICATION.of_rows)
        measures["deviance"] = Measure("Binomial Deviance", lambda y, mu: deviance(y, mu.clip(_SUREST, 1 - _SUREST)))
    else:
        measures["deviance"] = measures["mse"] if family.linear else Measure("Poisson Deviance", deviance)
    return measures[one_of(f"type_measure for the {family.name} family", name, measures)]


class Errors(NamedTuple):
    """The mean held-out error of each penalty, and its standard error."""

    name: str
    folds: int
    mean: Array
    se: Array
    converged: bool

    def choice(self, rule: str) -> int:
        """Of the penalty with the least error, or of the largest within a standard error of that."""
        best = int(np.nanargmin(self.mean))
        return best if rule == "lambda.min" else int(np.argmax(self.mean <= self.mean[best] + self.se[best]))


def _running(factors: list[Array]) -> list[Array]:
    """The factor of no folds, of the first, of the first two, and so on."""
    return list(itertools.accumulate(factors, lambda a, b: stacked([a, b]), initial=factors[0][:0]))


class Folds:
    """A sample in folds. For least squares, their factors give every training set and every error, in one pass."""

    @one_blas_thread
    def __init__(self, sample: Sample, labels: Array, family: Family, penalty: Penalty) -> None:
        self.sample, self.labels, self.family, self.penalty = sample, labels, family, penalty
        used, edges = np.flatnonzero(np.bincount(labels, sample.data.weights)), np.cumsum([0, *np.bincount(labels)])
        if len(used) < 2:
            raise FormulaBenchError("The penalty cannot be chosen from one fold. Give more rows or folds, or lambda_=.")
        if (labels[1:] < labels[:-1]).any():  # sorting reads the rows once, and picking would for each fold
            sample = sample.at(np.argsort(labels.astype(np.min_scalar_type(len(edges))), kind="stable"))
        self.held = {label: sample.at(slice(edges[label], edges[label + 1])) for label in used.tolist()}
        if family.linear:
            factors = [fold.factor for fold in self.held.values()]
            (*earlier, self._whole), later = _running(factors), _running(factors[::-1])[-2::-1]
            self._others = dict(zip(self.held, zip(earlier, later, strict=True), strict=True))

    def net(self, without: int | None = None) -> GaussianNet:
        """On all the rows, or on all but a fold."""
        if self.family.linear:
            return GaussianNet(self._whole if without is None else stacked(self._others[without]), self.penalty)
        rows = self.sample if without is None else self.sample.at(np.flatnonzero(self.labels != without))
        return GeneralizedNet(rows, self.family, self.penalty)

    @one_blas_thread
    def errors(self, lambdas: Array, measure: Measure) -> Errors:
        by_row, scores, converged = len(self.labels) < _SMALL_FOLD * len(self.held), [], True
        with progress("Choosing the penalty", len(self.held), "fold") as advance:
            for number, (label, fold) in enumerate(self.held.items(), 1):
                with prefixed(f"In fold {number} of the choice of the penalty:"):
                    path = self.net(without=label).path(lambdas)
                scores.append(self._score(fold, path.coefficients, measure, by_row))
                converged &= path.converged
                advance(1)
        weights, means = (np.concatenate(each) for each in zip(*scores, strict=True))
        with np.errstate(all="ignore"):
            mean = np.average(means, 0, weights)
            se = np.sqrt(np.average((means - mean) ** 2, 0, weights) / (len(weights) - 1))
        if not np.isfinite(mean).any():
            raise FormulaBenchError("No penalty has a finite held-out error. Look for a row with extreme predictors.")
        return Errors(measure.name, len(self.held), mean, se, converged)

    @np.errstate(all="ignore")
    def _score(self, fold: Sample, coefficients: Array, measure: Measure, by_row: bool) -> tuple[Array, Array]:
        """The weight of the fold or of each row, and a row of its mean errors."""
        data, weights = fold.data, fold.data.weighted(np.ones(fold.columns.count))
        if measure.by_factor and not by_row:
            residuals = fold.factor[:, -1:] - fold.factor[:, :-1] @ coefficients.T
            return weights.sum(keepdims=True), np.sum(residuals**2, axis=0, keepdims=True) / weights.sum()
        x, offset, counts = fold.columns.dense(), 0 if data.offset is None else data.offset, weights > 0
        losses = (measure.of_rows(data.y, self.family.link.inverse(x @ b + offset))[counts] for b in coefficients)
        if by_row:
            return weights[counts], np.column_stack(list(losses))
        return weights.sum(keepdims=True), np.array([[each @ weights[counts] for each in losses]]) / weights.sum()
