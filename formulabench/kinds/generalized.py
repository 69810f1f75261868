"""Generalized linear models."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Term, Variable, columns_of
from formulabench.design.source import Dataset
from formulabench.engine import irls as engine
from formulabench.engine.columns import Array
from formulabench.engine.families import Binomial, Family, Observed, Poisson, Proportion
from formulabench.engine.irls import Control, Each, IRLSResult, NoValidStart, Part
from formulabench.engine.r_factor import EPSILON
from formulabench.engine.solve import GLM_TOLERANCE
from formulabench.engine.stack import Stack, is_small
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.kinds.profile_likelihood import profile_limits
from formulabench.kinds.saving import SavesLinear
from formulabench.kinds.separation import separation_notes
from formulabench.kinds.statsmodels.conversion import as_result
from formulabench.models.abilities import Intervals, Stacking, WarmStart, overdispersion, overdispersion_notes
from formulabench.models.distributions import t_critical
from formulabench.models.estimate import Estimate, observe
from formulabench.models.families import read_family
from formulabench.models.fit import Fit, check_response
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary
from formulabench.options import checks_options, real_number
from formulabench.rlang.evaluator import constant
from formulabench.rlang.parser import parse
from formulabench.rlang.values import from_python, numbers
from formulabench.tables.numbers import format_column, format_number

_PATIENCE = 10  # iterations; a warm start that needs more is no better than R's
R_OPTIONS = "weights subset na.action start !etastart !mustart offset control ?model ?x ?y contrasts maxit epsilon"


class Totals(NamedTuple):
    """Of the response, over the rows that have any weight."""

    nobs: int
    weight: float
    mean: float
    lowest: float
    highest: float
    whole: bool  # True if weight * y is always a whole number

    @classmethod
    def of(cls, each: Each) -> Totals:
        def of_part(part: Part) -> tuple[float, ...]:
            y, weights = part.given.y, part.given.weights
            used, weight = (y, len(y)) if weights is None else (y[weights > 0], weights.sum())
            counts = y if weights is None else y * weights
            whole = (part.given.binary and weights is None) or np.abs(counts - np.rint(counts)).max(initial=0) <= 1e-3
            return len(used), weight, part.given.total(y), y.min(initial=np.inf), y.max(initial=-np.inf), whole

        nobs, weight, total, lowest, highest, whole = zip(*each(of_part), strict=True)
        return cls(sum(nobs), sum(weight), sum(total) / (sum(weight) or np.nan), min(lowest), max(highest), all(whole))

    def checked(self, family: Family, response: Variable) -> Totals:
        if not self.nobs:
            raise FormulaBenchError(f"No row of {response.label} has any trials.")
        if needed := family.range_problem(self.lowest, self.highest):
            raise FormulaBenchError(
                f"For the {family.name} family, the response {response.label} must be {needed}, "
                f"but it runs from {self.lowest:g} to {self.highest:g}.",
                response.expr.span,
            )
        return self


def parts_of(design: Design, family: Family | None = None) -> Each:
    """The design's rows, laid out for IRLS. With a family whose weights can count rows, equal rows may be merged."""
    recipe, merges = design.recipe, family is not None and family.weights_are != "precisions"
    return design.over_any_order(lambda frame: Part(frame.columns(recipe.terms), observe(frame, recipe), merges))


def _flat_deviance(family: Family, data: Observed, mu: float | Array) -> float:
    with np.errstate(all="ignore"):
        return family.deviance(data, np.broadcast_to(mu, data.y.shape))


def _statistics(family: Family, data: Observed, fit: tuple[Array, Array], *before: tuple[Array, Array]) -> list[float]:
    """The log-likelihood's terms, Pearson's statistic as R takes it, and the count of means at the edge."""
    eta, mu = fit
    pearson = 0.0
    if before:
        pearson = engine.working(family, data, *before[0])[0] @ ((data.y - mu) / family.link.mu_eta(eta, mu)) ** 2
    elif not (data.yes_or_no and isinstance(family, Proportion)):
        pearson = data.total((data.y - mu) ** 2 / family.variance(mu))
    edge = mu.min() < 10 * EPSILON or (isinstance(family, Proportion) and mu.max() > 1 - 10 * EPSILON)
    return [family.log_terms(data, mu), pearson, edge]


class Reweighted(Fit):
    """The fields of a fit by iteratively reweighted least squares."""

    @property
    def linear_predictors(self) -> Any:
        return self.per_row(lambda rows: rows.eta)

    @property
    def weights(self) -> Any:
        """The working weights of the last iteration."""
        return self.per_row(lambda rows: rows.working_weights)


class GeneralizedFit(Reweighted, SavesLinear, WarmStart, Stacking, Intervals, kind="glm"):
    r_class = "glm lm"
    r_signature = f"glm formula family data {R_OPTIONS}"
    stacks = True  # False for a kind that estimates more than its coefficients
    _floor = 0.1  # added to the deviance in the stopping rule
    residual_type, interval_method, tolerance = "deviance", "profile likelihood", GLM_TOLERANCE
    estimate: FamilyEstimate

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        return super().claims(model, options) or (model is None and "family" in options and cls is GeneralizedFit)

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], family: Any = "gaussian", start: Any = None, maxit: int = 25, epsilon: float = 1e-8
    ) -> dict[str, Any]:
        real_number("maxit", maxit, lambda x: 1 <= x < np.inf, "at least 1")
        real_number("epsilon", epsilon, lambda x: x > 0, "above 0")
        if start is not None:
            start = np.nan_to_num(
                numbers(constant(parse(start), env) if isinstance(start, str) else from_python(start))
            )
        return {"family": read_family(family, env), "start": start, "control": Control(int(maxit), epsilon)}

    @classmethod
    def prepare(cls, models: Sequence[tuple[Spec, Design]]) -> None:
        """Small models of one response take all but their last steps together."""
        groups: dict[tuple[Any, ...], list[Design]] = {}
        for spec, design in models:
            recipe, settings = design.recipe, spec.settings
            if cls.stacks and settings["start"] is None and recipe.terms and isinstance(design.source, Dataset):
                rows = design.selection, recipe.response.expr, recipe.weights, recipe.offset
                groups.setdefault((settings["family"], settings["control"], rows), []).append(design)
        for (family, control, _), designs in groups.items():
            first, terms = designs[0], {term.key: term for each in designs for term in each.recipe.terms}.values()
            if len(designs) > 1 and is_small(first.count, width := sum(term.width for term in terms)):
                check_response(first.recipe, family.response)
                frame, own = first.frame("glm()"), [columns_of(each.recipe.terms, terms) for each in designs]
                used = np.array([np.bincount(columns, minlength=width) > 0 for columns in own])
                found = Stack(frame.columns(list(terms)), observe(frame, first.recipe), family, control).fit(used)
                for member, design in enumerate(designs):
                    design.source.shared[design] = found.progress(member, own[member])

    def __init__(self, spec: Spec, design: Design) -> None:
        progress = design.source.shared.pop(design, None)
        recipe, family, start = design.recipe, spec.settings["family"], spec.settings["start"]
        self.response = family.response
        super().__init__(spec, design)
        if start is not None and len(start) != len(recipe.names):
            raise FormulaBenchError(
                f"start has {len(start)} values for {len(recipe.names)} coefficients: {listing(recipe.names)}."
            )
        each = parts_of(design, family)
        self.totals = totals = Totals.of(each).checked(family, recipe.response)
        family, result = self._iterate(each, family, progress or start)
        self.result, self.solution, self.nobs, self.rank = result, result.solution, totals.nobs, result.solution.rank
        self.deviance, self.iter, self.converged = result.deviance, result.iterations, result.converged
        points = [result.coefficients, result.previous][: 1 + family.estimates_dispersion]
        self._terms, pearson, edge = engine.total(each, _statistics, family, *points)
        df = self.nobs - self.rank
        dispersion = 1.0 if not family.estimates_dispersion else float(pearson / df) if df else np.nan
        solution = result.solution
        parameters = Parameters(
            recipe, solution.with_aliased(result.coefficients), solution.cov_factor, dispersion, df,
            asymptotic=True, unbounded=result.diverging.astype(bool),
        )  # fmt: skip
        counted = totals.weight if family.weights_are == "frequencies" else self.nobs
        more = {"ml_dispersion": self.deviance / counted, "previous": result.previous}
        self.estimate = FamilyEstimate.of(parameters, solution.null_space, family, **more)
        # Weights on rates are exposures, and on whole counts they are frequencies.
        self.overdispersion = overdispersion(
            family, pearson, (counted if self._terms > -np.inf else self.nobs) - self.rank
        )
        self._warn(bool(edge))

    def _iterate(self, each: Each, family: Family, start: Any) -> tuple[Family, IRLSResult]:
        control, mean = self.spec.settings["control"], self.totals.mean
        if family.estimates_dispersion:  # R's fixed 0.1 would stop at once on a response in tiny units
            self._floor = 0.1 * (np.fmin(1, sum(each(lambda part: _flat_deviance(family, part.data, mean)))) or 1)
        with contextlib.suppress(NoValidStart):
            if not (result := engine.irls(each, family, control, start, self._floor)).unstable:
                return family, result
        # R's path gave up or ran away. One that sets out from the mean, and goes only downhill, does neither.
        flat = engine.constant_mean_start(each, family, mean)
        return family, engine.irls(each, family, control._replace(monotone=True), flat, self._floor)

    def _warn(self, edge: bool) -> None:
        name = self.family.name
        fractional_successes = name == "binomial" and not self.totals.whole
        fractional_counts = isinstance(self.family, Poisson) and self._terms == -np.inf
        troubles = {
            f"did not converge in {self.iter} iterations. Raise maxit=, or simplify it": not self.converged,
            "stopped at the edge of the valid range": self.result.boundary,
            "has fitted probabilities that are numerically 0 or 1": edge and name == "binomial",
            "has fitted rates that are numerically 0": edge and name == "poisson",
            "has successes that are not whole numbers. Give the trials as weights": fractional_successes,
            "has counts that are not whole numbers, so it has no AIC": fractional_counts,
        }
        for message, applies in troubles.items():
            if applies:
                warn(f"The fit of {self.formula} {message}.")

    def refit(self, design: Design, start: Array | None = None) -> GeneralizedFit:
        settings = {**self.spec.settings, "start": start}  # the fit's own start belongs to its own columns
        return type(self)(replace(self.spec, plan=design.plan, settings=settings), design)

    def refit_from(self, design: Design, start: Array) -> Fit | None:
        with contextlib.suppress(FormulaBenchError):  # the start may lie outside the family's range
            if (fit := self.refit(design, start)).interior and fit.iter <= _PATIENCE:
                return fit
        return None

    def stack(self, frame: Frame, terms: Sequence[Term]) -> Stack | None:
        if not self.stacks or not is_small(frame.count, sum(term.width for term in terms)):
            return None
        data = observe(frame, self.recipe)
        return Stack(frame.columns(terms), data, self.family, self.spec.settings["control"], self._floor)

    def log_likelihood_at(self, deviance: Array) -> Array | None:
        if self.family.likelihood == "density":
            return self.family.log_likelihood(self._terms, deviance, self.nobs, self.totals.weight)  # type: ignore
        weights = self.design.frame("glm()").numbers(self.recipe.weights)
        rounded = not self.totals.whole or (weights is not None and (weights % 1).any())  # as R rounds the trials
        return None if rounded else self.log_likelihood - (deviance - self.deviance) / 2

    @property
    def interior(self) -> bool:
        """Far from a maximum, the links' margins make a plateau on which the deviance settles."""
        result = self.result
        if not self.converged or self.boundary or result.diverging.any():
            return False
        move = result.solution.full_r_factor @ (
            result.coefficients - (0 if result.previous is None else result.previous)
        )
        return result.previous is None or bool(move @ move <= 1e-6 * (self.deviance + 0.1))

    @cached_property
    def likelihood(self) -> Likelihood | None:
        with np.errstate(all="ignore"):
            value = self.family.log_likelihood(self._terms, self.deviance, self.nobs, self.totals.weight)
        return Likelihood.of(self.family, value, self.rank)

    @cached_property
    def quasi_log_likelihood(self) -> float:
        family = self.family
        twin = {"quasipoisson": Poisson, "quasibinomial": Binomial}.get(family.name)
        if twin is None or not self.totals.whole:
            return np.nan
        counts = twin(family.name, family.link, family.power)
        return sum(self.reduce(lambda rows: counts.log_terms(rows.observed, rows.mu) if rows.frame.count else 0.0))

    def limits(self, indices: Array, level: float, df: float) -> Array:
        limits, free = replace(self.parameters, df=df).limits(level)[indices], self.parameters.errors[indices] > 0
        if free.any() and not (self.family.estimates_dispersion and self.exact):
            limits[free] = profile_limits(
                self, parts_of(self.design, self.family), indices[free].tolist(), t_critical(level, df)
            )
        return limits

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        return super().restore(replace(parameters, asymptotic=True), record)

    def to_statsmodels(self) -> Any:
        return as_result(self)

    def record(self) -> Record:
        return {**super().record(), "notes": [*self.notes, *self.summary().caveats()]}

    def glance(self) -> dict[str, Any]:
        return {"null.deviance": self.null_deviance, "df.null": self.df_null}

    @cached_property
    def null_deviance(self) -> float:
        recipe, family, mean = self.recipe, self.family, self.totals.mean
        if recipe.intercept and recipe.offset:
            return self.with_terms(recipe.terms[:1]).deviance
        if recipe.intercept and self.totals.lowest == self.totals.highest:
            return 0.0

        def of_part(data: Observed) -> float:
            eta = np.zeros(1) if data.offset is None else data.offset
            with np.errstate(all="ignore"):
                return _flat_deviance(family, data, mean if recipe.intercept else family.link.inverse(eta))

        return sum(self.design.over(lambda frame: observe(frame, recipe))(of_part))

    @property
    def boundary(self) -> bool:
        return self.result.boundary

    @checks_options
    def summary(self, dispersion: float | None = None) -> Summary:
        return GeneralizedSummary(self, dispersion)

    def footer(self) -> list[str]:
        null, residual, aic = (format_number(float(f"{x:.4g}")) for x in (self.null_deviance, self.deviance, self.aic))
        degrees = f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual"
        return ["", degrees, f"Null Deviance:\t    {null}", f"Residual Deviance: {residual} \tAIC: {aic}"]


class GeneralizedSummary(Summary):
    fit: GeneralizedFit

    def __init__(self, fit: GeneralizedFit, dispersion: float | None = None) -> None:
        self._known = dispersion is not None
        if self._known:
            dispersion = real_number("dispersion", dispersion, lambda x: x > 0, "a positive number")
        super().__init__(fit, None if dispersion is None else replace(fit.parameters, dispersion=dispersion, df=np.inf))
        self.deviance, self.df_residual, self.df_null = fit.deviance, fit.df_residual, fit.df_null
        self.aic, self.iter, self.family = fit.aic, fit.iter, fit.family

    @property
    def null_deviance(self) -> float:
        return self.fit.null_deviance

    @property
    def cov_scaled(self) -> Any:
        return self.cov_unscaled * self.dispersion

    @property
    def deviance_resid(self) -> Any:
        return self.fit.per_row(lambda rows: rows.residuals("deviance"))

    def after(self) -> list[str]:
        deviances = format_column([self.null_deviance, self.deviance], 5)
        size, room = max(map(len, deviances)), len(str(self.df_null))
        return [
            f"(Dispersion parameter for {self.family.title} family taken to be {format_number(self.dispersion)})",
            "",
            f"    Null deviance: {deviances[0]:>{size}}  on {self.df_null}  degrees of freedom",
            f"Residual deviance: {deviances[1]:>{size}}  on {self.df_residual:>{room}}  degrees of freedom",
            *self.omitted(),
            f"AIC: {format_number(self.aic, 5)}",
            "",
            f"Number of Fisher Scoring iterations: {self.iter}",
        ]

    def caveats(self) -> list[str]:
        return [
            *super().caveats(),
            *overdispersion_notes({} if self._known or self._parameters.method else {"The fit": self.fit}),
        ]

    def remarks(self) -> list[str]:
        return [*super().remarks(), *separation_notes(self.fit)]


@checks_options
def glm(
    formula: Any,
    data: Any = None,
    family: Any = "gaussian",
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: str | None = None,
    start: Any = None,
    maxit: int | None = None,
    epsilon: float | None = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a generalized linear model.

    `family` is R text such as 'binomial(link="probit")', `fb.binomial("probit")`, or a statsmodels family. `maxit` and
    `epsilon` default to R's 25 and 1e-8. The other options are those of `lm`.

    >>> fit = fb.glm("am ~ wt", fb.data("mtcars"), family="binomial")
    >>> fb.coef(fit).round(3).to_dict(), fit.iter
    ({'(Intercept)': 12.04, 'wt': -4.024}, 6)
    """
    if hasattr(family, "columns"):  # R's order is formula, family, data
        data, family = family, data
    return fit_model(model="glm", **locals())
