"""The cross-validated AUC. A success is set only against the failures of its own fold.

Each fold has its own fit, and one that holds out more successes predicts fewer. Ranking all the held-out rows together
would count that against the model, most of all against a weak one.
"""

from collections.abc import Sequence

import numpy as np

from formulabench.diagnostics.discrimination import Ranking
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.resampling.scores import Clusters, Sums
from formulabench.resampling.splits import grouping


def misordered_pairs(
    y: Array, weights: Array, repeats: Sequence[tuple[Array, Sequence[Array]]], clusters: Clusters | None
) -> Sums:
    """Sums whose mean loss is 1 - AUC: a row's weight is its pairs, and its loss the share that are out of order.

    Each repeat brings the fold in which each row is held out, or -1, and every model's probabilities of success.
    """
    pairs, wrong = np.zeros(len(y)), np.zeros((len(repeats[0][1]), len(y)))
    for folds, predictions in repeats:
        order, edges = grouping(folds, folds.max() + 1)
        for rows in filter(len, np.split(order, edges)[1:]):
            rankings = [Ranking.of(probs[rows], y[rows], weights[rows]) for probs in predictions]
            counts, rivals = rankings[0].counts, rankings[0].totals[::-1]
            pairs[rows] += (counts * rivals).sum(axis=0)
            for total, ranking, probs in zip(wrong, rankings, predictions, strict=True):
                total[rows] += np.where(np.isfinite(probs[rows]), (counts * (rivals - ranking.wins)).sum(0), np.inf)
    if not pairs.any():
        raise FormulaBenchError("The AUC needs a fold that holds both outcomes. Use fewer folds, or stratify=True.")
    held, failed = np.any([folds >= 0 for folds, _ in repeats], axis=0), ~np.isfinite(wrong)
    return Sums.of_columns(int(held.sum()), failed, np.vstack([pairs, np.where(failed, 0, wrong)]), clusters)


def auc_columns(sums: Sums) -> dict[str, Array]:
    """A pair is shared between its two rows, so each row moves the AUC twice as far as it moves the mean loss."""
    of = sums.columns()
    return {"AUC": 1 - of["loss"], "se": 2 * of["se"], "delta": of["delta"], "delta_se": 2 * of["delta_se"]}
