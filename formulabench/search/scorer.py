"""Scoring candidates by fitting each one. It serves every kind of model and every criterion."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import columns_of
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import solve
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.abilities import Multilevel, WarmStart
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.search.criteria import Criterion, Totals
from formulabench.search.space import Space

_SLACK = 1e-6  # of a criterion's size, by which a bound may be off: a hundred times the tolerance of IRLS
_PROBLEMS = {
    "aliased": "had aliased coefficients, which were not counted",
    "saturated": "had as many coefficients as there are rows, and were left out",
    "unconverged": "did not converge, and were scored where they stopped",
    "failed": "could not be fitted, and were left out",
    "undefined": "had no value of the criterion, and were left out",
}


class Scores(NamedTuple):
    """Of several models. The value is NaN for one that is left out."""

    deviance: Array
    rank: Array
    log_likelihood: Array
    value: Array


def _deviance(fit: Fit) -> float:
    """That of a mixed model is restricted, or given its groups' effects, so its likelihood stands in."""
    return -2 * fit.log_likelihood if isinstance(fit, Multilevel) else fit.deviance


class Scorer:
    limit = 2**16  # candidates, where every one is scored
    batch = 32  # models that are scored at once: on Dask, in shared passes

    def __init__(self, space: Space, criterion: Criterion, fit: Fit) -> None:
        """`fit` is any model of the space."""
        self.space, self.criterion, self.reference = space, criterion, fit
        self.advance: Callable[[int], None] = lambda count: None  # a progress bar's, told of each model scored
        self._problems: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._fits: dict[bytes, Fit] = {}  # the neighbours of the last step
        self._ceilings: list[tuple[Array, float]] = []  # columns, and the most likelihood that they allow
        self._warm: _WarmStarts | None = None

    def scores(self, models: Array, order: Array | None = None, coefficients: Array | None = None) -> Scores:
        """`coefficients`, if given, is filled in: a row for each model, and a column for each of the space's."""
        columns, fits = self.space.columns(models, order), self.fits(models, order)
        numbers = np.full((4, len(models)), np.nan)
        for position, fit in enumerate(fits):
            if fit is not None:
                value = self.criterion.of_fit(fit) if not fit.rank >= fit.nobs else np.nan
                numbers[:, position] = _deviance(fit), fit.rank, fit.log_likelihood, value
                if coefficients is not None:
                    coefficients[position, columns[position]] = fit.parameters.by_column()
        self._fits = {model.tobytes(): fit for model, fit in zip(models, fits, strict=True) if fit is not None}
        fitted = np.array([fit is not None for fit in fits], bool)
        self._note("unconverged", models, np.array([fit is not None and not fit.converged for fit in fits], bool))
        aliased = [fit is not None and fit.parameters.aliased.any() for fit in fits]
        return self._checked(Scores(*numbers), models, np.array(aliased, bool), fitted)

    def fits(self, models: Array, order: Array | None = None, warm: bool = True) -> list[Fit | None]:
        """Each model's fit, or None. Their warnings give way to `notes`.

        A GLM's errors come from its last weights, so they are R's to the last digit only without a `warm` start.
        """
        if warm and (self._warm is None or self._warm.reference is not self.reference):
            self._warm = _WarmStarts(self.space, self.reference)
        fitter = self._warm if warm and self._warm else self.space.reference

        def attempt(model: Array) -> Fit | None:
            try:
                return fitter.refit(self.space.design_of(model, order))
            except FormulaBenchError as error:
                self._note("failed", model[None], np.ones(1, bool), f" ({error.message.rstrip('.')})")
                return None
            finally:
                self.advance(1)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FormulaBenchWarning)
            return self.space.design.source.together([functools.partial(attempt, model) for model in models])

    def neighbours(self, current: Array, models: Array, order: Array, every: bool = True) -> Scores:
        """The scores of `current`, and then of models that differ from it by a term.

        Unless `every` score is wanted, those that cannot win are left out unfitted.
        """
        fit = self.reference = self._fits.get(current.tobytes()) or self.reference
        columns = self.space.columns(np.vstack([current, models]), order)
        bounds = np.full(len(models), -np.inf) if every else self._bounds(columns[0], columns[1:])
        numbers = np.full((4, len(models) + 1), np.nan)
        numbers[:, 0] = self._numbers(fit)
        fits: dict[bytes, Fit] = {}
        due = ~(bounds > bounds[np.isfinite(bounds)].min(initial=np.inf))  # those with no bound, and the most hopeful
        while due.any():
            batch = np.flatnonzero(due)[: self.batch]
            numbers[:, batch + 1] = self.scores(models[batch], order)
            fits |= self._fits
            bounds[batch], due[batch] = np.inf, False
            best = np.fmin.reduce(numbers[3])
            due |= bounds <= best + _SLACK * abs(best)
        for model, used in zip(models, columns[1:], strict=True):
            if isinstance(found := fits.get(model.tobytes()), WarmStart) and found.converged:
                self._ceilings.append((used, found.log_likelihood))
        self._fits = fits
        return Scores(*numbers)

    def _numbers(self, fit: Fit) -> Array:
        return np.array([_deviance(fit), fit.rank, fit.log_likelihood, self.criterion.of_fit(fit)])

    def _bounds(self, own: Array, columns: Array) -> Array:
        """The best score that each neighbour of the reference could have, from the columns of both.

        No GLM has more likelihood than one with all its columns, so a term that was costly to drop at an earlier step
        need not be tried again.
        """
        unknown = np.full(len(columns), -np.inf)
        if not (self.criterion.of_totals and self._ceilings and self.reference.rank == own.sum()):
            return unknown
        known, likelihoods = map(np.array, zip(*self._ceilings, strict=True))
        outside = columns.astype(np.float32) @ ~known.T
        ceiling = np.where(outside == 0, likelihoods, np.inf).min(axis=1)
        return self.criterion.of_totals(Totals(unknown, (columns & own).sum(axis=1), ceiling))

    def _checked(self, scores: Scores, models: Array, aliased: Array, fitted: Any = True) -> Scores:
        saturated = scores.rank >= self.space.design.nobs
        self._note("saturated", models, saturated)
        self._note("aliased", models, aliased & ~saturated)
        self._note("undefined", models, np.isnan(scores.value) & fitted & ~saturated)
        return scores._replace(value=np.where(saturated, np.nan, scores.value))

    def _note(self, problem: str, models: Array, affected: Array, detail: str = "") -> None:
        if affected.any():
            self._problems[problem] += int(affected.sum())
            self._examples.setdefault(problem, self.space.texts(models[affected][:1])[0] + detail)

    @property
    def notes(self) -> list[str]:
        """What went wrong with which candidates."""
        return [
            f"Candidates that {_PROBLEMS[problem]}: {count:,}, such as {self._examples[problem]}."
            for problem, count in self._problems.items()
        ]


class _WarmStarts:
    """Starting a GLM from a model near it. It saves passes, and never changes where a fit ends.

    One pass gives the reference's working response against every column, and so each model's first iteration.
    """

    def __init__(self, space: Space, reference: Fit) -> None:
        self.space, self.reference, self.working = space, reference, None
        if isinstance(reference, WarmStart) and reference.interior:
            estimate, terms = reference.estimate, space.coded

            def r_factor(rows: FittedRows) -> Array:
                offset = rows.observed.offset
                target = rows.eta + rows.residuals("working") - (0 if offset is None else offset)
                return r_factor_of(rows.frame.columns(terms).with_columns(target), rows.working_weights)

            each = space.design.over(lambda frame: FittedRows(frame, estimate))
            self.working = merge(each(r_factor))

    def refit(self, design: Design) -> Fit:
        if isinstance(self.reference, WarmStart) and self.working is not None and design.recipe.terms:
            start = solve(self.working, np.append(columns_of(design.recipe.terms, self.space.coded), -1)).coefficients
            if (fit := self.reference.refit_from(design, start)) is not None:
                return fit
        return self.space.reference.refit(design)
