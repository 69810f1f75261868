"""Scores: the derivatives of each row's log-likelihood, which sandwich covariances are made of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.collection.validity import has_nested_tests, refuse_penalised
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, Multilevel, refusal
from formulabench.models.estimate import STEP, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import FamilyEstimate


def with_scores(model: Any, purpose: str, type: str = "HC0") -> Fit:
    """A fit whose covariance is the inverse of its information, or else a refusal."""
    fit = as_fit(model)
    refuse_penalised(fit, purpose)
    if not (fit.has_rows and has_nested_tests(fit)) or fit.parameters is not fit.estimate.parameters:
        raise refusal(fit, purpose, "a deviance or a maximised likelihood, as lm() and glm() have")
    if isinstance(fit, Multilevel):
        raise FormulaBenchError(
            f"{purpose} sums the scores of rows, and a likelihood with random effects is no such sum. The errors of "
            "this fit already allow for its groups. For clustered errors, use lm() or glm()."
        )
    if fit.parameters.method:
        raise FormulaBenchError(f"{purpose} needs a model's own errors, and these are {fit.parameters.method}.")
    if type not in ("const", "HC", "HC0", "HC1") and not isinstance(fit, Deviance):
        raise refusal(fit, f"{purpose} of type {type}", 'the leverages of lm() or glm(). Use "HC0" or "HC1"')
    return fit


def working_scores(rows: FittedRows) -> Array:
    """Under a family, each row's score is this, times its row of the design."""
    return rows.working_weights * rows.residuals("working")


def whitened_scores(rows: FittedRows) -> Iterator[tuple[Any, Array]]:
    """The indices of a block of rows, and its scores along each column of the covariance factor."""
    estimate, parameters = rows.estimate, rows.estimate.parameters
    if isinstance(estimate, FamilyEstimate):
        scores = working_scores(rows)
        yield from ((at, block * scores[at]) for at, block in rows.projections(parameters.unscaled_factor))
        return
    if (own := estimate.scores(rows)) is not None:
        yield slice(None), (own @ parameters.unscaled_factor).T
        return

    def log_density(step: Array) -> Array:
        moved = replace(estimate, parameters=replace(parameters, estimates=parameters.estimates + step))
        return moved.log_density(FittedRows(rows.frame, moved))

    steps = STEP * parameters.unscaled_factor.T
    yield slice(None), np.array([log_density(step) - log_density(-step) for step in steps]) / (2 * STEP)
