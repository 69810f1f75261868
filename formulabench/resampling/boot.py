"""R's `boot::cv.glm`, with its folds."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.as_source import as_source
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing, warn
from formulabench.kinds import as_fit
from formulabench.models.abilities import is_linear_model
from formulabench.models.estimate import FittedRows, leave_one_out
from formulabench.models.losses import MEAN, MEDIAN
from formulabench.models.scales import Scale
from formulabench.options import checks_options
from formulabench.progress import tracked
from formulabench.resampling.cv_models import CVModel, cv_models_of
from formulabench.resampling.folds import fixed_folds
from formulabench.resampling.holdout import check_refits, splits_for
from formulabench.resampling.scores import Predictor
from formulabench.resampling.shortcuts import MAX_LEVERAGE, fold_coefficients, same_in_every_fold
from formulabench.resampling.splits import Split
from formulabench.rlang import values
from formulabench.rlang.tree import Name, names_in
from formulabench.rng import sample
from formulabench.tables.numbers import format_column


@dataclass(frozen=True, eq=False)
class CrossValidated:
    K: int
    delta: Array  # the estimate of the cost, and the same adjusted for training on fewer rows

    def __repr__(self) -> str:
        return f"$K\n[1] {self.K}\n\n$delta\n[1] {' '.join(format_column(self.delta))}"


def _even(wanted: Any, n: int) -> int:
    """The nearest number of folds that are about equal in size; the larger, of two as near."""
    if not (isinstance(wanted, int | float | np.number) and 1 < wanted <= n):
        raise FormulaBenchError(f"K must be from 2 to {n:,}, the number of rows. Got {wanted!r}.")
    choices = np.rint(n / np.arange(1, n // 2 + 1))
    if (k := int(choices[np.argmin(np.abs(choices - np.rint(wanted)))])) != wanted:
        warn(f"K has been set to {k}, so that the folds are about equal in size.")
    return k


def _each_fold(model: CVModel, split: Split, rows: FittedRows) -> Iterator[tuple[Array, Array]]:
    """The rows of each fold, and the predictions of all the rows from the fit without them."""
    part, coefficients = rows.frame.part, fold_coefficients(model, split)
    check_refits(split.folds.count)
    for fold in tracked(range(split.folds.count), "Cross-validating", "fold"):
        if not len(indices := split.test(fold, part)):
            continue
        if coefficients is not None and not np.isnan(coefficients[fold]).any():
            yield indices, rows.estimate.predict(rows, "response", coefficients[fold])
            continue
        with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):
            estimate = model.refit(split.training(fold, part)).estimate
        yield indices, Predictor(estimate, Scale(estimate.recipe.response.expr))(part)[:, 0]


def _check_own(given: Dataset, own: Sequence[Dataset], names: Sequence[str]) -> None:
    def same(rows: Dataset, name: str) -> bool:
        one, other = (each.value(Name(name)) for each in (given, rows))
        if isinstance(one, values.Factor) or isinstance(other, values.Factor):
            return values.labels(one) == values.labels(other)
        return np.array_equal(one.values, other.values, equal_nan=True)

    shared = [name for name in names if given.has(name) and own[0].has(name) and name not in own[0].assigned.replaced]
    if not any(rows.count == given.count and all(same(rows, name) for name in shared) for rows in own):
        raise FormulaBenchError("The data has other values than the model was fitted to. Give the fit's own data.")


@checks_options
def cv_glm(
    data: Any, glmfit: Any, cost: Callable[[Array, Array], float] | None = None, K: int | None = None
) -> CrossValidated:
    """Cross-validate one model as R's `cv.glm` does. After `set_seed`, the folds are R's.

    `cost` turns responses and their predictions into one number, by default the mean squared error. `K` defaults to
    the number of rows. The result's `delta` holds the estimate, and the same adjusted for bias.

    >>> cars = fb.data("mtcars")
    >>> fb.cv_glm(cars, fb.glm("mpg ~ wt + hp", cars)).delta.round(3).tolist()
    [7.703, 7.676]
    """
    fit = as_fit(glmfit)
    given, n = as_source(data).in_memory("cv_glm()", "Use cross_validate()."), fit.design.count
    if given.count not in (n, fit.design.source.in_memory("cv_glm()", "Use cross_validate().").count):
        raise FormulaBenchError(f"The data has {given.count:,} rows, and the fit {n:,}. Give the fit's own data.")
    if fit.learns_response:
        raise FormulaBenchError('With box_cox="auto", each fold has a scale of its own. Use cross_validate().')
    if not fit.loss or fit.recipe.categorical or (cost is None and fit.predicts not in (MEAN, MEDIAN)):
        raise FormulaBenchError(f"This {fit.kind}() predicts {fit.predicts}, and not the mean. Use cross_validate().")
    k, model = _even(n if K is None else K, n), cv_models_of({"": fit}).models[""]
    rows = FittedRows(Frame(model.rows.in_memory("cv_glm()"), Selection()), fit.estimate)
    _check_own(given, [rows.frame.part, fit.design.source.in_memory("cv_glm()")], names_in(*fit.design.plan.reads))
    labels = sample(np.tile(np.arange(k), -(-n // k)), n)
    split, unseen = splits_for({"": model}, fixed_folds(labels), lambda _: np.ones(n, bool), [])[1][""]
    rare = listing(map(":".join, unseen))
    if not (held := split.held(rows.frame.part) >= 0).any():
        raise FormulaBenchError(f"No row can be held out: each level of {rare} lies within one fold.")
    if rare:
        warn(f"Rows whose level of {rare} would be missing from training are not held out.")
    plain = (
        cost is None and k == n and rows.observed.weights is None and is_linear_model(fit) and same_in_every_fold(fit)
    )
    if plain and (leverage := rows.leverage[held]).max() < MAX_LEVERAGE:
        squares = leave_one_out((rows.y - rows.mu)[held], leverage) ** 2  # times h, what leaving a row out adds to RSS
        return CrossValidated(k, np.array([squares.mean(), (squares * (1 - leverage / n)).mean()]))

    def price(y: Array, predicted: Array) -> float:
        value = np.asarray(np.mean((y - predicted) ** 2) if cost is None else cost(y.copy(), predicted), float)
        if value.size != 1:
            raise FormulaBenchError("cost must give one number, as lambda y, p: np.mean(abs(y - p)) does.")
        return float(value.item())

    raw = overall = 0.0
    with one_blas_thread:
        for indices, predicted in _each_fold(model, split, rows):
            share = len(indices) / held.sum()
            raw += share * price(rows.y[indices], predicted[indices])
            overall += share * price(rows.y, predicted)
    return CrossValidated(k, np.array([raw, raw + price(rows.y, rows.mu) - overall]))
