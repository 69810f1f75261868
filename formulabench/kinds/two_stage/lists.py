"""`lmList` and `nlsList`: the two ways to fit each group."""

import contextlib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.design.formula import Formula
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.engine.grouped import Solutions, r_factors, solve_each
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing
from formulabench.kinds.linear import LinearFit
from formulabench.kinds.nonlinear.estimate import observations_of
from formulabench.kinds.nonlinear.fit import NonlinearFit
from formulabench.kinds.nonlinear.options import read_equation
from formulabench.kinds.two_stage.curve_search import Points, Problems
from formulabench.kinds.two_stage.formula import formula_of, read_grouped, read_terms
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.kinds.two_stage.separate_fit import SeparateFit
from formulabench.models.abilities import Leverage
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.options import true_or_false

_STEPS = 200  # of a search in one group; a curve that takes more has a parameter running to infinity
_MAX_CELLS = 10**8
_OUTLYING = 10  # times the median variance, past which a group's minimum may be only a local one


class LinearListFit(SeparateFit, Leverage, kind="lmList"):
    r_signature = "lmList formula data !family subset weights na.action offset pool ?warn"
    single = LinearFit

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> Formula:
        return read_grouped(formula, lambda response, right, group: read_terms(response, right, source, [group]))

    @classmethod
    def configure(cls, env: Mapping[str, Any], pool: Any = True) -> dict[str, Any]:
        return {"pool": true_or_false("pool", pool)}

    def _solve(self, frame: Frame, codes: Array) -> tuple[LocalModel, Solutions]:
        width, count = len(self.recipe.names), len(self.levels)
        if count * width**2 > _MAX_CELLS:
            raise FormulaBenchError(
                f"{count:,} groups with {width:,} coefficients each need {count * width**2:,} covariances, and the "
                f"limit is {_MAX_CELLS:,}. Use fewer terms, or lmer()."
            )
        return LocalModel.of(self.recipe), self._least_squares(frame, codes)

    def _least_squares(self, frame: Frame, codes: Array, y: Array | None = None) -> Solutions:
        data, order = observe(frame, self.recipe), np.argsort(codes, kind="stable")
        y = (data if y is None else data._replace(y=y)).less_offset
        rows = np.column_stack([frame.columns(self.recipe.terms).dense(), y])
        if data.weights is not None:
            rows *= np.sqrt(data.weights)[:, None]
        return solve_each(r_factors(rows[order], codes[order], len(self.levels)))

    def _squares(self, frame: Frame, codes: Array, y: Array) -> Array:
        return self._least_squares(frame, codes, y).rss

    def failures(self) -> dict[str, Array]:
        aliased: Any = self.solutions.aliased & ~self.too_few[:, None]
        names = listing(np.array(self.estimate.local.names, object)[aliased.any(axis=0)])
        return super().failures() | {f"too few distinct values to estimate {names}": aliased.any(axis=1)}

    def caveats(self, name: str = "The fit") -> list[str]:
        return [f"{name} has aliased coefficients, which are NA, for {each}." for each in self.named_failures()]


class NonlinearListFit(SeparateFit, kind="nlsList"):
    r_signature = "nlsList formula data start control subset na.action pool weights lower upper"
    single, parameter_options = NonlinearFit, NonlinearFit.parameter_options

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> Formula:
        return read_grouped(formula, lambda response, right, _: read_equation(response, right, source, options))

    @classmethod
    def configure(
        cls,
        env: Mapping[str, Any],
        start: Any = None,
        lower: Any = None,
        upper: Any = None,
        maxiter: Any = _STEPS,
        pool: Any = True,
    ) -> dict[str, Any]:
        settings = NonlinearFit.configure(env, start, lower, upper, maxiter)
        for name in (name for name, values in settings["start"].items() if len(values) > 1):
            raise FormulaBenchError(f"{name} has several starts. Each group gets its own {name}, so give one number.")
        return settings | {"pool": true_or_false("pool", pool)}

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        return NonlinearFit.from_r(options)

    def refit(self, design: Design) -> Fit:
        if len(design.recipe.terms) != len(self.recipe.terms):
            formula_of(self.design).with_terms([])  # which says that a curve has none to add or drop
        return super().refit(design)

    def _single(self, design: Design) -> NonlinearFit:
        with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):
            fit = self.pooled(self.spec, design)
        assert isinstance(fit, NonlinearFit)
        return fit

    def _problems(self, frame: Frame, codes: Array, y: Array | None = None) -> Problems:
        local, weights = LocalModel.of(self.recipe, self._curve), frame.numbers(self.recipe.weights)
        codes = codes if weights is None else codes[weights > 0]
        order = np.argsort(codes, kind="stable")
        data = observations_of(frame, local.recipe, y).at(order)
        return Problems(self._curve, data, codes[order], len(self.levels), *self._bounds)

    def _solve(self, frame: Frame, codes: Array) -> tuple[LocalModel, Solutions]:
        """Each group starts from the curve of all the rows, and from `start`. Failing that, from a typical group's."""
        pooled = self._single(self.design.with_recipe(grouping=None))
        self._curve, self._bounds = pooled.estimate.curve, (pooled.lower, pooled.upper)
        problems, every = self._problems(frame, codes), np.arange(len(self.levels))
        given, maxiter, names = self.spec.settings["start"], self.spec.settings["maxiter"], self._curve.names
        best = problems.minimise(pooled.parameters.estimates, maxiter)

        def try_from(start: Array) -> None:
            found = problems.minimise(start, maxiter)
            best.take(every, found, found.rss < best.rss * (1 - 1e-9))

        if given.keys() >= set(names):
            try_from(np.hstack([given[name] for name in names]))
        if 0 < (done := problems.converged(best)).sum() < len(done):
            try_from(np.median(best.values[done], axis=0))
        self._settled = problems.converged(best)
        self._one_at_a_time(problems, best, frame, codes)
        found = solve_each(best.r_factors)
        factors = np.where(self._settled[:, None, None], found.cov_factors, np.nan)
        aliased = np.arange(len(names)) >= self.sizes[:, None]
        self.converged = bool(self._settled.all())
        return LocalModel.of(self.recipe, self._curve), Solutions(
            best.values, aliased, factors, 0 * found.null_spaces, best.rss
        )

    def _one_at_a_time(self, problems: Problems, best: Points, frame: Frame, codes: Array) -> None:
        """`nls` starts a curve from a group's own rows, and can follow a bound."""
        df = self.sizes - len(self._curve.names)
        variances = best.rss / np.where(df > 0, df, np.inf)
        typical = np.median(variances[df > 0]) if (df > 0).any() else 0
        doubtful = ~self._settled | ((variances > _OUTLYING * typical) & (best.rss > problems.rounding))
        for i in np.flatnonzero(doubtful & (df > 0)):
            own = np.flatnonzero(codes == i)
            rows = frame.part.take(own if frame.rows is None else frame.rows[own])
            design = replace(self.design, source=rows, selection=Selection(), count=len(own), nobs=self.sizes[i])
            with contextlib.suppress(FormulaBenchError):  # as where its curve is not finite at the start
                fit = self._single(design.with_recipe(grouping=None))
                if fit.converged and fit.deviance <= best.rss[i] * (1 + 1e-9):
                    group = np.array([i])
                    best.take(group, problems.at(group, fit.parameters.estimates[None]), np.array([True]))
                    self._settled[i] = True

    def _squares(self, frame: Frame, codes: Array, y: Array) -> Array:
        return self._problems(frame, codes, y).minimise(self.solutions.coefficients, _STEPS).rss

    def failures(self) -> dict[str, Array]:
        return super().failures() | {"nls() finds no single best curve": ~self._settled & ~self.too_few}

    def caveats(self, name: str = "The fit") -> list[str]:
        out = [
            f"{name} did not converge for {each}, whose numbers are not final. Try another start, or a simpler curve."
            for each in self.named_failures()
        ]
        held = np.any([self.solutions.coefficients == bound for bound in self._bounds], axis=(0, 2))
        where = f"{name} ends at a bound for {self.named_groups(held)}, where standard errors and tests do not hold."
        return [*out, where] if held.any() else out


def lmList(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a linear model in each group, as in `y ~ x | group`. `coef` has a row for each group.

    Standard errors rest on the pooled variance or, with `pool=False`, on each group's own. The other options are those
    of `lm`.

    >>> fb.coef(fb.lmList("height ~ age | Seed", fb.data("Loblolly"))).loc["301"].round(2).to_dict()
    {'(Intercept)': -0.66, 'age': 2.61}
    """
    return fit_model(formula, data, "lmList", **options)


def nlsList(formula: Any, data: Any = None, start: Mapping[str, Any] | None = None, **options: Any) -> Fit:
    """Fit a curve in each group. The options are those of `nls`, and `pool` as for `lmList`.

    >>> fb.coef(fb.nlsList("rate ~ SSmicmen(conc, Vm, K) | state", fb.data("Puromycin")))["Vm"].round(1).to_dict()
    {'treated': 212.7, 'untreated': 160.3}
    """
    return fit_model(formula, data, "nlsList", start=start, **options)
