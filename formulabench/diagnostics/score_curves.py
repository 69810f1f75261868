"""The ROC curve of any score, as pROC gives it. `discrimination` has those of models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulabench.diagnostics.discrimination import ROC, Ranking, areas, curve_of
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.summaries import Printout


@dataclass(frozen=True, repr=False, eq=False)
class ScoreCurve(Printout):
    """With the `direction` "<", the cases are taken to score higher than the controls."""

    predictor: Array
    is_case: Array
    direction: str
    levels: tuple[str, str]
    names: tuple[str, str]  # of the response and of the score
    percent: float = 1  # or 100

    @classmethod
    def of(
        cls, scores: Array, is_case: Array, direction: str, levels: tuple[str, str], names: tuple[str, str], unit: float
    ) -> "ScoreCurve":
        """The direction "auto" is that of the medians."""
        if is_case.all() or not is_case.any():
            raise FormulaBenchError(f"roc() needs rows of both outcomes of {names[0]}.")
        if one_of("direction", direction, ["auto", "<", ">"]) == "auto":
            direction = "<" if np.median(scores[~is_case]) <= np.median(scores[is_case]) else ">"
        return cls(scores, is_case, direction, levels, names, unit)

    @property
    def _sign(self) -> int:
        return 1 if self.direction == "<" else -1

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self._sign * self.predictor, self.is_case.astype(float), np.ones(len(self.is_case)))

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Each threshold is halfway between two scores."""
        curve = curve_of(self._sign * self.predictor, self.ranking)
        halfway = self._sign * (curve["threshold"] + curve["threshold"].shift(fill_value=-np.inf)) / 2
        return (curve * self.percent).assign(threshold=halfway)

    def area(self, level: float = 0.95) -> ROC:
        """With DeLong's interval, as a result that can be drawn."""
        table = areas({self.names[1]: self.ranking}, level, f"for {self.names[0]}")
        return ROC(table, {self.names[1]: self.curve / self.percent}, True)

    def best(self, method: str) -> pd.DataFrame:
        """The points with the largest sum of the two rates, or the nearest to the top left corner."""
        missed = self.percent - self.curve[["specificity", "sensitivity"]]
        power = 1 if one_of("best.method", method, ["youden", "closest.topleft"]) == "youden" else 2
        loss = (missed**power).sum(axis=1)
        return self.curve[np.isclose(loss, loss.min(), 1e-12, 0)].reset_index(drop=True)

    def at(self, thresholds: Array) -> pd.DataFrame:
        signed = self._sign * self.predictor
        controls, cases = (np.sort(signed[self.is_case == side]) for side in (False, True))
        rejected, missed = (np.searchsorted(x, self._sign * thresholds) / len(x) for x in (controls, cases))
        rates = {"specificity": rejected * self.percent, "sensitivity": (1 - missed) * self.percent}
        return pd.DataFrame({"threshold": thresholds, **rates})

    def shown(self, share: float) -> str:
        return f"{share * self.percent:.4g}" + "%" * (self.percent > 1)

    def __repr__(self) -> str:
        (response, score), cases = self.names, int(self.is_case.sum())
        return (
            f"Data: {score} in {len(self.is_case) - cases} controls ({response} {self.levels[0]}) {self.direction} "
            f"{cases} cases ({response} {self.levels[1]}).\nArea under the curve: {self.shown(self.ranking.auc)}"
        )
