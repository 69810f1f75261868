"""Several models on the same rows and scale: what their statistics are made from, and what a statistic is."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.collection.model_list import ModelList
from formulabench.collection.validity import (
    check_predictions,
    common_loss,
    likelihood_groups,
    likelihood_problem,
    on_one_scale,
    share_weights,
)
from formulabench.comparison.measures import Blank, Measures, or_blank
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import LocalCurves, tells_apart
from formulabench.models.fit import Fit
from formulabench.models.losses import SQUARED, Loss
from formulabench.resampling.cross_validation import CrossValidation
from formulabench.resampling.cv_models import cv_models_of
from formulabench.resampling.folds import Scheme
from formulabench.resampling.scores import AUC, Sums
from formulabench.resampling.validation import Validation


def _clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].rstrip(".")


def _in_scorecard_units(sums: Sums, loss: Loss, fits: Collection[Fit]) -> tuple[float, str]:
    """A cross-validated loss in the units of the like statistic of the fitted rows, and its name in words."""
    if loss == AUC:
        return 1 - sums.means[0], "AUC within folds"
    brier = all(fit.response in ("binomial", "categorical") for fit in fits)  # which is a mean square itself
    if loss == SQUARED and not brier:
        return np.sqrt(sums.totals[1] / sums.rows), "root mean squared error"
    if loss == SQUARED or all(fit.tau for fit in fits):
        return sums.means[0], f"mean {loss.label}"
    return sums.totals[1], f"total {loss.label}"


class HeldOut:
    """Each model's loss on new rows, under any loss. The predictions are made once, when first needed."""

    def __init__(self, fits: dict[str, Fit], rows: Source | None, folds: int | str | None) -> None:
        self.fits, self.rows, self.folds = fits, rows, folds
        self.remarks: dict[str, None] = {}  # in order, and each once
        self.validated, self.cross_validated = functools.cache(self._validated), functools.cache(self._cross_validated)
        self._folds = functools.cache(self._cross_validation)

    @cached_property
    def validation(self) -> Validation:
        if self.rows is None:
            raise Blank("there is no validation data")
        validation = Validation(self.fits, self.rows)
        self.remarks |= dict.fromkeys(validation.remarks)
        return validation

    def _validated(self, name: str, loss: Loss) -> float:
        if error := self.validation.failed.get(name):
            raise Blank(f"it cannot predict the validation data. {error.message.rstrip('.')}")
        if not self.validation.count:
            raise Blank("no validation row is complete")
        return or_blank(self.validation.mean, name, loss)

    def _cross_validation(self, grouped_by: str | None) -> CrossValidation | str:
        """Or why there is none. The folds keep together the groups of the model that is named."""
        masses = {name for name, fit in self.fits.items() if fit.discrete}
        try:
            given = cv_models_of(self.fits, self.folds != "loo")
            groups = None if grouped_by is None else given.models[grouped_by].groups()
            return CrossValidation(given, Scheme(self.folds, groups=groups), masses)
        except FormulaBenchError as error:
            if self.folds is not None:  # it was asked for
                raise
            return error.message

    def _cross_validated(self, name: str, loss: Loss, weighted: bool, described: bool, grouped_by: str | None) -> float:
        """If `described`, the remarks say how it was found."""
        if isinstance(result := self._folds(grouped_by), str):
            raise Blank(_clause(result))
        sums = or_blank(result.sums, [name], loss, weighted)
        value, units = _in_scorecard_units(sums, loss, self.fits.values())
        if described:
            column, title = "cv_AUC" if loss == AUC else "cv", _clause(result.title(units, sums.rows))
            self.remarks |= dict.fromkeys([f"{column} is by {title}.", *result.remarks(loss)])
        if failure := result.failures([name], sums).get(name):
            raise Blank(_clause(failure))
        return value


class Comparison:
    def __init__(self, model_list: ModelList, validation: Any = None, folds: int | str | None = None) -> None:
        self.model_list = on_one_scale(model_list)
        check_predictions(self.model_list.fits)
        self.held_out = HeldOut(self.model_list.fits, model_list.validation_rows(validation), folds)
        self.whole = True  # False for some of the models, taken by `among`
        self._measures_of = functools.cache(lambda name, weighted: Measures(name, self.model_list.fits[name], weighted))
        self._take(self.model_list.fits)

    def _take(self, names: Iterable[str]) -> None:
        self.fits = {name: self.model_list.fits[name] for name in names}
        self.weighted = share_weights(self.fits)
        self.measures = {name: self._measures_of(name, self.weighted) for name in self.fits}
        self.cells: dict[tuple[Statistic, str], float | Blank] = {}
        self.columns: dict[Statistic, Array] = {}

    def among(self, *names: str) -> "Comparison":
        """Some of the models, as if the others were not there. Their rows stay, and nothing is computed again."""
        out = object.__new__(Comparison)
        out.model_list, out.held_out, out._measures_of, out.whole = (
            self.model_list,
            self.held_out,
            self._measures_of,
            False,
        )
        out._take(names)
        return out

    @cached_property
    def loss(self) -> Loss | None:
        return common_loss(self.fits)

    @cached_property
    def grouped_by(self) -> str | None:
        """A model of groups, if no model here knows a row's group. They are then all for new ones, and judged so."""
        for name, fit in self.fits.items():
            if isinstance(fit, LocalCurves):
                return None if any(tells_apart(each, fit.grouping) for each in self.fits.values()) else name
        return None

    def cross_validated(self, name: str, loss: Loss) -> float:
        return self.held_out.cross_validated(name, loss, self.weighted, self.whole, self.grouped_by)

    @cached_property
    def likelihood_problem(self) -> str | None:
        return likelihood_problem(self.fits)

    @cached_property
    def groups(self) -> list[list[str]]:
        """Of the models whose likelihoods can be ranked."""
        return likelihood_groups(self.fits)

    @property
    def ranked(self) -> list[str]:
        """The one group whose likelihoods a table shows: that on the response's own scale, or else the largest."""
        if len(self.groups) < 2:
            return next(iter(self.groups), [])
        if self.likelihood_problem:
            return largest if len(largest := max(self.groups, key=len)) > 1 else []
        return max(self.groups, key=lambda names: (not self.fits[names[0]].scale.shape, len(names)))

    def read_rows(self) -> None:
        """Make every model's pass over the rows now, so that data in parts is read once for them all."""

        def read(m: Measures) -> None:
            with contextlib.suppress(Blank):  # each statistic that needs the sums gives the reason
                m.row_sums  # noqa: B018

        self.model_list.together([functools.partial(read, m) for m in self.measures.values() if m.centred])


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    label: str
    better: str | None  # "lower" or "higher"; None for one that describes a model and does not rank it
    compute: Callable[[Measures, Comparison], Any]  # may raise Blank
    applies: Callable[[Measures], bool] = lambda _: True
    needs: str = ""  # where it applies, in words
    conflict: Callable[[Comparison], str | None] = lambda _: None  # why it cannot rank these models, if it cannot
    vote: str = ""  # statistics that say the same thing share one

    def _cell(self, comparison: Comparison, m: Measures) -> float | Blank:
        if (key := (self, m.name)) not in comparison.cells:
            try:
                if not self.applies(m):
                    raise Blank(f"it needs {self.needs}")
                with np.errstate(all="ignore"):
                    value = float(self.compute(m, comparison))
                comparison.cells[key] = value if np.isfinite(value) else Blank("it has no finite value")
            except Blank as blank:
                comparison.cells[key] = blank.with_traceback(None)
        return comparison.cells[key]

    def value(self, m: Measures, comparison: Comparison) -> float:
        """For one model, or else the reason that it is blank."""
        if isinstance(cell := self._cell(comparison, m), Blank):
            raise Blank(cell.message)
        return cell

    def column(self, comparison: Comparison) -> Array:
        if self not in comparison.columns:
            cells = (self._cell(comparison, m) for m in comparison.measures.values())
            comparison.columns[self] = np.array([np.nan if isinstance(cell, Blank) else cell for cell in cells])
        return comparison.columns[self]

    def blanks(self, comparison: Comparison) -> dict[str, str]:
        """The models for which it is blank, and why."""
        cells = {name: self._cell(comparison, m) for name, m in comparison.measures.items()}
        return {name: cell.message for name, cell in cells.items() if isinstance(cell, Blank)}

    def has_values(self, comparison: Comparison) -> bool:
        return len(self.blanks(comparison)) < len(comparison.measures)
