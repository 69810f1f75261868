"""Several models on the same rows and scale, and the value of any statistic for each of them."""

import functools
from typing import Any

import numpy as np

from formulabench.comparison.crossvalidation import run
from formulabench.comparison.entrants import field_of
from formulabench.comparison.folds import Scheme
from formulabench.comparison.measures import Blank, Measures, on_one_scale
from formulabench.comparison.statistics import STATISTICS
from formulabench.comparison.validation import validation_errors
from formulabench.comparison.validity import likelihood_problem
from formulabench.design.as_source import as_source
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.models.model_list import ModelList


def validation_rows(model_list: ModelList, given: Any) -> Source | None:
    if given is not None:
        return as_source(given, new=True)
    return None if model_list.owner is None else model_list.owner.validation


class Comparison:
    def __init__(self, model_list: ModelList, validation: Any = None, folds: int | str | None = None) -> None:
        self.model_list, self.weighted = on_one_scale(model_list)
        self.measures = {name: Measures(fit, self.weighted) for name, fit in self.model_list.fits.items()}
        self.validation, self.folds = validation_rows(model_list, validation), folds
        self.remarks: list[str] = []  # from the statistics that have been computed
        self._cells: dict[tuple[str, Measures], float | Blank] = {}

    def _cell(self, name: str, m: Measures) -> float | Blank:
        if (name, m) not in self._cells:
            statistic = STATISTICS[name]
            try:
                if not statistic.applies(m):
                    raise Blank(f"it needs {statistic.needs}")
                with np.errstate(all="ignore"):
                    value = float(statistic.compute(m, self))
                self._cells[name, m] = value if np.isfinite(value) else Blank("it has no finite value")
            except Blank as blank:
                self._cells[name, m] = blank.with_traceback(None)
        return self._cells[name, m]

    def value(self, name: str, m: Measures) -> float:
        """A statistic of one model, or else the reason that it is blank."""
        if isinstance(cell := self._cell(name, m), Blank):
            raise Blank(cell.message)
        return cell

    def column(self, name: str) -> Array:
        cells = (self._cell(name, m) for m in self.measures.values())
        return np.array([np.nan if isinstance(cell, Blank) else cell for cell in cells])

    def blanks(self, name: str) -> dict[str, str]:
        """The models for which a statistic is blank, and why."""
        cells = {model: self._cell(name, m) for model, m in self.measures.items()}
        return {model: cell.message for model, cell in cells.items() if isinstance(cell, Blank)}

    def has(self, name: str) -> bool:
        """Does any model have a value?"""
        return len(self.blanks(name)) < len(self.measures)

    def computed(self, name: str) -> bool:
        return any(key[0] == name for key in self._cells)

    def read_rows(self) -> None:
        """Make every model's pass over the rows now, so that data in parts is read once for them all."""
        jobs = [functools.partial(getattr, m, "tally") for m in self.measures.values()]
        next(iter(self.model_list.fits.values())).design.source.together(jobs)

    @cached_property
    def likelihood_problem(self) -> str | None:
        problem = likelihood_problem(self.model_list)
        return problem and problem.rstrip(".")

    def has_likelihood(self, m: Measures) -> bool:
        """In the original units; or, if all the models share a transform, on that scale."""
        if np.isnan(m.fit.log_likelihood):
            return False
        return bool(np.isfinite(m.log_jacobian)) or len({other.scale.steps for other in self.measures.values()}) == 1

    @cached_property
    def _validated(self) -> dict[Measures, float]:
        if self.validation is None:
            raise Blank("there is no validation data")
        errors, remarks = validation_errors(self.model_list.fits, self.validation)
        self.remarks += remarks
        return dict(zip(self.measures.values(), errors, strict=True))

    def validated(self, m: Measures) -> float:
        return self._validated[m]

    @cached_property
    def _cross_validated(self) -> dict[Measures, float | str]:
        """Each model's loss, or why it has none."""
        try:
            outcome = run(field_of(self.model_list.fits, self.weighted), Scheme(self.folds))
        except FormulaBenchError as error:
            if self.folds is not None:  # it was asked for
                raise
            return dict.fromkeys(self.measures.values(), error.message)
        self.remarks += [f"cv is by {outcome.title[0].lower()}{outcome.title[1:]}.", *outcome.remarks]
        losses = zip(self.measures.items(), outcome.columns["loss"], strict=True)
        return {m: outcome.failed.get(name, loss) for (name, m), loss in losses}

    def cross_validated(self, m: Measures) -> float:
        if isinstance(loss := self._cross_validated[m], str):
            raise Blank(loss[0].lower() + loss[1:].rstrip("."))
        return loss
