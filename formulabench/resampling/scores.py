"""Held-out scoring: a model's predictions of rows that it did not see, and their mean loss with its error."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.collection.jacobian import log_jacobians
from formulabench.collection.validity import (
    POISSON_DEVIANCE,
    check_predictions,
    common_loss,
    likelihood_groups,
)
from formulabench.design.recipe import Frame, Recipe
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.r_factor import householder, merge
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models import losses
from formulabench.models.estimate import Estimate, FittedRows, observe
from formulabench.models.fit import Fit
from formulabench.models.likelihood import Likelihood
from formulabench.models.losses import LIKELIHOOD, SQUARED, Loss
from formulabench.models.prediction import new_rows
from formulabench.models.scales import Scale

AUC = Loss("AUC within folds", NotImplemented)  # a measure of pairs of rows, which `auc.py` scores
_LOSSES = {"squared": SQUARED, "absolute": losses.ABSOLUTE, "misclassification": losses.MISCLASSIFICATION}
_LOSSES |= {"log": losses.LOG, "likelihood": LIKELIHOOD, "auc": AUC}
_SYNONYMS = {"auc": "auc", "mse": "squared", "brier": "squared", "mae": "absolute"}


def read_loss(loss: Any, fits: Mapping[str, Fit]) -> Loss:
    """The user's choice, or else the loss that suits all the models."""
    if callable(loss):
        return Loss(name if (name := getattr(loss, "__name__", "")).isidentifier() else "your own loss", loss)
    check_predictions(fits)
    if (common := common_loss(fits)) is None:
        name, fit = next((name, fit) for name, fit in fits.items() if fit.loss is None)
        raise FormulaBenchError(f"{name} predicts {fit.predicts}, which no loss compares with the response. Use AIC().")
    if loss is None:
        return common
    name = one_of("loss", _SYNONYMS.get(str(loss).lower(), loss), [*_LOSSES, "deviance"])
    if name == "likelihood" and likelihood_groups(fits) != [list(fits)]:
        raise FormulaBenchError('These models do not all have likelihoods of one kind. Use loss="squared".')
    if name != "deviance":
        return _LOSSES[name]
    if len({fit.loss for fit in fits.values()}) == 1 and common.label in ("deviance", SQUARED.label):
        return common
    if all(fit.response == "count" and fit.scale.plain for fit in fits.values()):
        return POISSON_DEVIANCE
    raise FormulaBenchError('These models have different families, so no deviance in common. Use loss="squared".')


def about_new_groups(name: str, share: float) -> str:
    """The end of a sentence on some rows, of which a share is from groups that a model has not seen."""
    if not share:
        return f"are new rows of known groups of {name}."
    known = "" if share == 1 else f"known groups of {name}, but for {max(share, 0.01):.0%} from "
    return f"are from {known}new groups{f' of {name}' * bool(share == 1)}, whose effects are taken as 0."


def observed(frame: Frame, recipe: Recipe, scale: Scale) -> Observed:
    """The response of any rows, in its original units."""
    return observe(frame, replace(recipe, response=replace(recipe.response, expr=scale.base), offset=None))


def in_original_units(scale: Scale, predictions: Array) -> Array:
    original = scale.inverse(predictions)
    return np.where(np.isnan(original), np.inf, original)


class Predictor(NamedTuple):
    """A fit without its rows. NaN stands for a row with a missing predictor, and infinity for any other failure."""

    estimate: Estimate
    scale: Scale
    likelihood: Likelihood | None = None  # given where log densities are wanted

    def __call__(self, part: Dataset) -> Array:
        """A column of predictions, or one for each category; and then any column of log densities."""
        estimate, reads = self.estimate, self.estimate.recipe.predictors
        rows = new_rows(estimate, part.with_assigned(reads, estimate.recipe.assigned), reads)
        out = np.full((part.count, width_of(estimate.recipe) + bool(self.likelihood)), np.nan)
        if rows.frame.count:
            columns = [in_original_units(self.scale, rows.mu)]
            with np.errstate(all="ignore"):
                columns += [self._log_densities(rows, self.likelihood)] if self.likelihood else []
            out[slice(None) if rows.frame.rows is None else rows.frame.rows] = np.column_stack(columns)
        return out

    def _log_densities(self, rows: FittedRows, likelihood: Likelihood) -> Array:
        try:
            logs = self.estimate.log_density(rows)
        except FormulaBenchError:  # its predictions still stand, for any other loss
            return np.full(rows.frame.count, -np.inf)
        if likelihood.measure == "density":
            logs = logs + log_jacobians(rows, self.scale, likelihood.weights_are)
        return np.where(np.isnan(logs), -np.inf, logs)


def width_of(recipe: Recipe) -> int:
    """The columns of a prediction."""
    return len(recipe.response.levels or ()) if recipe.categorical else 1


def row_losses(loss: Loss, y: Array, weights: Array, predicted: Array, width: int) -> Array:
    """Per unit of weight, from the columns of a `Predictor`."""
    values = predicted[:, -1] if loss == LIKELIHOOD else predicted[:, 0] if width == 1 else predicted[:, :width]
    with np.errstate(all="ignore"):
        each = np.asarray(loss.of_rows(y.copy(), values), float)
    if each.shape != y.shape:
        raise FormulaBenchError("A loss must give one value for each row, as lambda y, p: abs(y - p) does.")
    finite = np.isfinite(values) if values.ndim == 1 else np.isfinite(values).all(axis=1)
    return np.where(finite, each / weights if loss == LIKELIHOOD else each, np.inf)


class Clusters(NamedTuple):
    """Sets of rows whose losses are alike, so that each counts as one in a standard error."""

    labels: Array
    size: int
    ordered: bool  # True if they follow each other in time, so that neighbours are alike too


class Sums(NamedTuple):
    """Over the rows that were held out, of each row's mean loss over the repeats."""

    rows: int
    failures: Array  # for each model, the rows whose loss is not finite
    totals: Array  # of the weight, then of each model's weighted loss
    spread: Array  # those same columns: summed by cluster, or else their R factor
    ordered: bool | None  # of the clusters; None if the rows are independent

    @classmethod
    @one_blas_thread
    def of(
        cls,
        loss: Loss,
        y: Array,
        weights: Array,
        repeats: Sequence[tuple[Array, Sequence[Array]]],
        width: int = 1,
        clusters: Clusters | None = None,
    ) -> "Sums":
        """Each repeat brings a mask of its held-out rows, and every model's predictions."""
        sums, times = np.zeros((len(repeats[0][1]), len(y))), np.zeros(len(y))
        for held, predictions in repeats:
            times, at = times + held, slice(None) if held.all() else held
            for total, predicted in zip(sums, predictions if held.any() else (), strict=False):
                total[at] += row_losses(loss, y[at], weights[at], predicted[at], width)
        failed = ~np.isfinite(sums)
        columns = np.vstack([times, np.where(failed, 0, sums)]) * (weights / np.maximum(times, 1))
        return cls.of_columns(int(np.count_nonzero(times)), failed, columns, clusters)

    @classmethod
    def of_columns(cls, rows: int, failed: Array, columns: Array, clusters: Clusters | None) -> "Sums":
        """From each row's weight, and below that its weighted loss under each model."""
        if clusters is None:
            spread = householder(columns.T)
        else:
            spread = np.column_stack([np.bincount(clusters.labels, column, clusters.size) for column in columns])
        ordered = None if clusters is None else clusters.ordered
        return cls(rows, failed.sum(axis=1), columns.sum(axis=1), spread, ordered)

    def plus(self, other: "Sums") -> "Sums":
        spread = merge([self.spread, other.spread]) if self.ordered is None else self.spread + other.spread
        return Sums(
            self.rows + other.rows, self.failures + other.failures, self.totals + other.totals, spread, self.ordered
        )

    @property
    def means(self) -> Array:
        return np.where(self.failures > 0, np.nan, self.totals[1:] / self.totals[0])

    def columns(self) -> dict[str, Array]:
        """Each model's mean loss, and its difference from the best, with their standard errors."""
        means, spread = self.means, self.spread if self.ordered is None else self.spread[self.spread[:, 0] > 0]
        best, units = np.argmin(np.nan_to_num(means, nan=np.inf)), self.rows if self.ordered is None else len(spread)
        deviations = spread[:, 1:] - spread[:, :1] * means
        scale = np.sqrt(units / (units - 1)) / self.totals[0] if units > 1 else np.nan
        norm = _long_run_norm if self.ordered else np.linalg.norm
        se, delta_se = (
            np.array([norm(each) for each in x.T]) * scale for x in (deviations, deviations - deviations[:, [best]])
        )
        delta = means - means[best]
        same = delta + delta_se < 1e-9 * np.abs(means[best])  # one model, fitted in two ways
        return {"loss": means, "se": se, "delta": np.where(same, 0, delta), "delta_se": np.where(same, 0, delta_se)}


def _long_run_norm(x: Array) -> float:
    """The standard deviation of a centred series' sum: Newey and West's estimate, after removing an AR(1).

    The number of lags is from Andrews (1991), and the prewhitening from Andrews and Monahan (1992).
    """
    if len(x) < 4 or not x @ x > 0:
        return float(np.linalg.norm(x))

    def autocorrelation(z: Array) -> float:
        return float(np.clip(z[1:] @ z[:-1] / (z @ z), -0.97, 0.97))

    first = max(autocorrelation(x), 0)
    rho = autocorrelation(rest := np.append(x[0] * np.sqrt(1 - first**2), x[1:] - first * x[:-1]))
    window = int(min(1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * len(x)) ** (1 / 3), len(x) / 4)) + 1
    return float(np.linalg.norm(np.convolve(rest, np.ones(window))) / np.sqrt(window) / (1 - first))
