"""How well a model tells yes from no: the ROC curve, the area under it, and DeLong's error and test.

The area is the probability that a success scores above a failure, with ties counting a half. A row's placement is the
share of the other class that it is rightly ordered with. The area is the mean placement of either class, and its
variance follows from theirs (DeLong, DeLong and Clarke-Pearson 1988).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.collection.same_rows import close, on_same_rows, over_both
from formulabench.design.as_source import as_source
from formulabench.engine.columns import Array
from formulabench.engine.families import fractional
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.htest import RELATIONS, HTest
from formulabench.models.distributions import t_critical, z_tail
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.prediction import new_rows, with_columns
from formulabench.models.summaries import Printout
from formulabench.options import checks_options
from formulabench.rlang.tree import Node
from formulabench.tables import Table

_NO_ERROR = "DeLong's error needs whole numbers of successes and failures, and at least two of each"


class Ranking(NamedTuple):
    """Rows in the order of a score."""

    ranks: Array  # among the distinct scores, from 0
    counts: Array  # of each row's successes, and below them of its failures

    @classmethod
    def of(cls, scores: Array, y: Array, weights: Array) -> "Ranking":
        distinct, ranks = np.unique(scores, return_inverse=True)
        # BLAS may round equal rows differently, by where they stand. Those are ties all the same.
        apart = ~np.isclose(distinct[1:], distinct[:-1], 32 * np.finfo(float).eps, 0)
        return cls(np.append(0, apart.cumsum())[ranks], weights * np.array([y, 1 - y]))

    @classmethod
    def of_rows(cls, rows: FittedRows, weighted: bool = True) -> "Ranking":
        """By the linear predictor if there is one, which still tells rows apart where probabilities round to 1."""
        scores = rows.eta if rows.mu.ndim == 1 and "link" in rows.estimate.types else _probabilities(rows)
        return cls.of(scores, rows.y, rows.prior_weights if weighted else np.sign(rows.prior_weights))

    @property
    def totals(self) -> Array:
        return self.counts.sum(axis=1, keepdims=True)

    @property
    def tallies(self) -> Array:
        """The counts at each rank."""
        return np.array([np.bincount(self.ranks, each) for each in self.counts])

    @property
    def wins(self) -> Array:
        """For each row, the failures that score below it, and the successes that score above it."""
        tallies = self.tallies
        successes, failures = tallies.cumsum(axis=1) - tallies / 2
        return np.array([failures, self.totals[0] - successes])[:, self.ranks]

    @property
    def placements(self) -> Array:
        return self.wins / self.totals[::-1]

    @property
    def auc(self) -> float:
        return float(self.counts[0] @ self.wins[0] / self.totals.prod())

    def standard_error(self, placements: Array) -> float:
        """Of the mean of these placements, or of differences between two models'. NaN for the reason in `_NO_ERROR`."""
        counts, totals = self.counts, self.totals
        if totals.min() < 2 or fractional(counts).any():
            return np.nan
        deviations = placements - (counts * placements).sum(axis=1, keepdims=True) / totals
        return float(np.sqrt((counts * deviations**2 / (totals * (totals - 1))).sum()))


def _probabilities(rows: FittedRows) -> Array:
    return rows.mu if rows.mu.ndim == 1 else rows.mu[:, 1]


def check_yes_or_no(fit: Fit, y: Array, weights: Array, purpose: str) -> None:
    """Refuse a model that does not predict the probability of one of two outcomes, or rows that hold only one."""
    label, two_levels = fit.recipe.response.label, len(fit.recipe.response.levels or ()) == 2
    binary = fit.response in ("numeric", "count") and np.isin(y, (0, 1)).all()
    if not (fit.response == "binomial" or two_levels or binary):
        raise FormulaBenchError(
            f'{purpose} needs a yes-or-no response, and {label} is not one. Fit one, as with family="binomial".'
        )
    if not (weights @ y > 0 and weights @ (1 - y) > 0):
        raise FormulaBenchError(f"{purpose} needs rows of both outcomes of {label}. Give rows that have both.")


def _rows(fits: Sequence[Fit], newdata: Any, purpose: str) -> list[FittedRows]:
    """The same rows under one model or two: the fitted ones, or the new ones that are complete for both."""
    if newdata is not None:
        source, reads = as_source(newdata, new=True), list[Node]()
        for fit in fits:
            own = [*fit.recipe.predictors, fit.recipe.response.expr, *filter(None, [fit.recipe.weights])]
            source, reads = with_columns(source, fit.estimate, own, "new data", purpose), [*reads, *own]
        found = [new_rows(fit.estimate, source.in_memory(purpose), reads) for fit in fits]
    elif len(found := [fit.rows(purpose) for fit in fits]) == 2:
        [frames] = over_both(fits[0], fits[1], lambda *frames: frames)
        found = [FittedRows(frame, fit.estimate) for frame, fit in zip(frames, fits, strict=True)]
    for fit, rows in zip(fits, found, strict=True):
        if fit.response == "multivariate":
            raise FormulaBenchError(f"{purpose} takes a model of one response. Fit one for each, and pass those.")
        check_yes_or_no(fit, rows.y, rows.prior_weights, purpose)
    return found


def curve_of(scores: Array, ranking: Ranking) -> pd.DataFrame:
    """A row for each distinct prediction, taken as the least that counts as yes; and a last one at which none does."""
    tallies, thresholds = ranking.tallies, np.empty(ranking.ranks.max() + 1)
    thresholds[ranking.ranks], held = scores, tallies.any(axis=0)
    missed, rejected = np.pad(tallies[:, held].cumsum(axis=1), [(0, 0), (1, 0)]) / ranking.totals
    columns = {"threshold": np.append(thresholds[held], np.inf), "specificity": rejected, "sensitivity": 1 - missed}
    return pd.DataFrame(columns)


@dataclass(frozen=True, repr=False, eq=False)
class ROC(Printout):
    """`auc`, `interval` and `curve` are those of one fit; or for several models, they have an entry for each."""

    table: Table
    curves: dict[str, pd.DataFrame]
    single: bool

    @property
    def auc(self) -> Any:
        return float(self.table["AUC"].iloc[0]) if self.single else self.table["AUC"]

    @property
    def interval(self) -> Any:
        limits = self.table[["lwr", "upr"]]
        return tuple(limits.iloc[0]) if self.single else limits

    @property
    def curve(self) -> pd.DataFrame:
        return next(iter(self.curves.values())) if self.single else pd.concat(self.curves, names=["model", None])

    def __repr__(self) -> str:
        return repr(self.table)


@checks_options
def roc(*models: Any, newdata: Any = None, level: float = 0.95) -> ROC:
    """The ROC `curve` of each model, its `auc`, and DeLong's `interval`, on the fitted rows or on `newdata`.

    A weight counts as that many rows, and so do trials. `plot` draws the curves together.

    >>> infert = fb.data("infert")
    >>> fb.roc({"history": fb.glm("case ~ spontaneous + induced", infert, "binomial")})
    Area under the ROC curve on the fitted rows, with DeLong's 95% interval
               AUC      se    lwr    upr
    history 0.7286 0.03282 0.6642 0.7929
    """
    model_list, rankings, curves = as_model_list(*models), {}, {}
    for name, fit in model_list.fits.items():
        [rows] = _rows([fit], newdata, "roc()")
        rankings[name] = Ranking.of_rows(rows)
        curves[name] = curve_of(_probabilities(rows), rankings[name])
    table = areas(rankings, level, "on the fitted rows" if newdata is None else "on new rows")
    table.heading, table.notes = (*table.heading, *model_list.key), (*table.notes, *model_list.notes)
    return ROC(table, curves, model_list.loose and len(curves) == 1)


def areas(rankings: Mapping[str, Ranking], level: float, where: str) -> Table:
    auc, se = np.transpose([(each.auc, each.standard_error(each.placements)) for each in rankings.values()])
    reach = t_critical(level, np.inf) * se
    columns = {"AUC": auc, "se": se, "lwr": (auc - reach).clip(0), "upr": (auc + reach).clip(max=1)}
    heading = [f"Area under the ROC curve {where}, with DeLong's {100 * level:g}% interval"]
    notes = [f"{_NO_ERROR}."] if np.isnan(se).any() else []
    return Table.of(columns, list(rankings), heading=heading, notes=notes, digits=4, na_rep="")


@checks_options
def roc_test(*models: Any, newdata: Any = None, alternative: str = "two.sided") -> HTest:
    """DeLong's test that two models have the same AUC on the same rows. `alternative` may be "less" or "greater".

    On the rows that they were fitted to, it seldom finds a difference between nested models. `anova` tests those.

    >>> fits = [fb.glm(f"case ~ {x}", fb.data("infert"), "binomial") for x in ("spontaneous", "induced")]
    >>> round(fb.roc_test(fits).statistic, 3)
    3.285
    """
    model_list = as_model_list(*models)
    if len(model_list.fits) != 2:
        raise FormulaBenchError(f"roc_test() compares two models, and got {len(model_list.fits)}. Pass two.")
    fits = (on_same_rows(model_list) if newdata is None else model_list).fits
    first, second = map(Ranking.of_rows, _rows(list(fits.values()), newdata, "roc_test()"))
    if not close(first.counts, second.counts):
        raise FormulaBenchError("roc_test() needs models with the same response and weights. See each with roc().")
    return delong_test(dict(zip(fits, (first, second), strict=True)), alternative, " and ".join(fits))


def delong_test(rankings: Mapping[str, Ranking], alternative: str, data_name: str) -> HTest:
    """Of two rankings of the same rows."""
    (first, second), alternative = rankings.values(), one_of("alternative", alternative, RELATIONS)
    if np.isnan(error := first.standard_error(first.placements - second.placements)):
        raise FormulaBenchError(f"{_NO_ERROR}. See the areas alone with roc().")
    difference = first.auc - second.auc
    z = difference / error if error else np.copysign(np.inf, difference) if difference else 0.0
    p, relation = z_tail(z, alternative)
    method, claim = "DeLong's test for two correlated ROC curves", f"true difference in AUC is {relation} 0"
    areas = {f"AUC of {name}": ranking.auc for name, ranking in rankings.items()}
    return HTest(method, data_name, "Z", float(z), {}, p, claim, areas)
