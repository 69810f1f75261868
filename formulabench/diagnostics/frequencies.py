"""Observed frequencies beside a model's: of each count, and of each category."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.source import Each
from formulabench.engine.columns import Array
from formulabench.engine.families import fractional
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.abilities import refusal
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows, with_columns
from formulabench.options import checks_options, real_number, whole_number
from formulabench.rlang.tree import columns_in
from formulabench.tables import Table

MAX_COUNT = 1_000  # bars of a rootogram
_USUAL = 100


def _rows(fit: Fit, newdata: Any) -> Each[FittedRows]:
    if newdata is None:
        return fit.reduce
    source, weights = as_source(newdata, new=True), fit.recipe.weights
    weights = weights if all(map(source.has, columns_in(filter(None, [weights])))) else None  # if the rows have them
    estimate = replace(fit.estimate, recipe=replace(fit.recipe, weights=weights))
    reads = [fit.recipe.response.expr, *fit.recipe.predictors, *filter(None, [weights])]
    source = with_columns(source, estimate, reads, "new data", "the model")
    return source.over(lambda part: new_rows(estimate, part, reads), reads)


def count_frequencies(fit: Fit, newdata: Any = None, top: int | None = None) -> Table:
    """The observed and expected number of each count from 0 to `top`."""
    if fit.response != "count" or not (fit.has_rows and fit.discrete and fit.scale.plain):
        raise refusal(fit, "rootogram()", "a distribution of counts, as Poisson, glm_nb() and zeroinfl() models have")
    each = _rows(fit, newdata)
    largest, fractions = np.max(each(lambda rows: (rows.y.max(initial=0), fractional(rows.y).any())), axis=0)
    if fractions:
        raise FormulaBenchError("A rootogram needs whole counts. Give an exposure as an offset, and not as weights.")
    top = int(min(largest, _USUAL)) if top is None else whole_number("max", top, 1, MAX_COUNT)

    def of_part(rows: FittedRows) -> Array:
        weights, data, expected = rows.prior_weights, rows.observed, []
        observed = np.bincount(np.minimum(rows.y, top + 1).round().astype(int), weights, top + 2)
        for count in range(top + 1):
            rows.observed = data._replace(y=np.full(len(weights), float(count)), weights=None, binary=count < 2)
            expected.append(weights @ np.exp(rows.estimate.log_density(rows)))
        return np.array([observed, [*expected, weights.sum() - sum(expected)]])

    observed, expected = np.sum(each(of_part), axis=0)
    beyond = f"Above {top}, the observed frequency is {observed[-1]:,.0f}, and the expected {expected[-1]:,.1f}."
    notes = [beyond, *fit.caveats()] if observed[-1] else fit.caveats()
    return Table.of({"observed": observed[:-1], "expected": expected[:-1]}, notes=notes, digits=4)


@checks_options
def confusion(model: Any, newdata: Any = None, threshold: float = 0.5) -> Table:
    """The rows of each observed category, by their most probable one: in the fit, or in `newdata`.

    For a yes or no, a probability above `threshold` predicts a yes. Weights count as frequencies.

    >>> fb.confusion(fb.multinom("Species ~ Sepal.Length", fb.data("iris")))
    Observed (rows) and predicted (columns)
    <BLANKLINE>
               setosa versicolor virginica
    setosa         45          5         0
    versicolor      6         30        14
    virginica       1         12        37
    Accuracy: 0.747, on the rows that were fitted. Always predicting the commonest gives 0.333.
    """
    fit = as_fit(model)
    if not (fit.recipe.categorical or fit.response == "binomial") or fit.loss is None:
        raise refusal(fit, "confusion()", "the probabilities of categories, as glm(), polr() and multinom() give")
    real_number("threshold", threshold, lambda x: 0 < x < 1, "between 0 and 1")
    levels = list(fit.recipe.response.levels or ("0", "1"))
    levels = levels if fit.recipe.categorical or len(levels) == 2 else [levels[0], "other"]

    def of_part(rows: FittedRows) -> Array:
        unit, mu = np.eye(len(levels)), rows.mu
        if mu.ndim > 1:
            observed, predicted = unit[rows.y.astype(int)], mu.argmax(axis=1)
        else:
            observed, predicted = np.column_stack([1 - rows.y, rows.y]), (mu > threshold).astype(int)
        return (observed.T * rows.prior_weights) @ unit[predicted]

    counts = np.sum(_rows(fit, newdata)(of_part), axis=0)
    if not (total := counts.sum()):
        raise FormulaBenchError("No row of the new data is complete.")
    where = "the rows that were fitted" if newdata is None else "the new rows"
    right, commonest = counts.trace() / total, counts.sum(axis=1).max() / total
    note = f"Accuracy: {right:.3f}, on {where}. Always predicting the commonest gives {commonest:.3f}."
    counts = counts.round().astype(int) if not fractional(counts).any() else counts
    heading = ["Observed (rows) and predicted (columns)", ""]
    return Table.of(pd.DataFrame(counts, levels, levels), heading=heading, notes=[note, *fit.caveats()])
