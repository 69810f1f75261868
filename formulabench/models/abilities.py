"""What some fits can do beyond the rest. A function that needs an ability asks for it with `needing`."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Recipe, Term, Variable
from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.engine.solve import LM_TOLERANCE, Solution
from formulabench.engine.stack import Stack
from formulabench.errors import FormulaBenchError, series
from formulabench.models.distributions import chisq_tail
from formulabench.models.estimate import Estimate
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.rlang.tree import Node, columns_in, names_in
from formulabench.rlang.values import as_factor

A = TypeVar("A", bound="Ability")
ROUNDING = 1e-13  # errors below this share of the response are the noise of arithmetic
_OVERDISPERSED, _SIGNIFICANT = 1.25, 0.01  # a dispersion, and its p-value


class Ability(Fit, abc.ABC):
    requirement: ClassVar[str]  # in words, with the fitters that meet it


def needing(ability: Callable[..., A], fit: Fit, purpose: str) -> A:
    """The fit, if it has the ability, or else a refusal."""
    wanted: Any = ability
    if not isinstance(fit, wanted):
        raise refusal(fit, purpose, wanted.requirement)
    return fit


def refusal(fit: Fit, purpose: str, requirement: str) -> FormulaBenchError:
    fit.design  # noqa: B018  (a fit without rows gives that as the cause)
    return FormulaBenchError(f"{purpose} does not apply to a fit by {fit.kind}(). It needs {requirement}.")


class Leverage(Ability):
    """Its fitted values are linear in the response, so leaving out a row needs no refit."""

    requirement = "leverages, as lm(), glm(), ridge() and gp() have"
    picks_columns: ClassVar[bool] = False  # True if the response chose them, so that PRESS flatters it beside others


class Deviance(Leverage):
    """It minimises a family's deviance by weighted least squares, so it has deletion diagnostics and scores too."""

    requirement = "the deviance of lm() or glm()"
    tolerance: ClassVar[float] = LM_TOLERANCE  # for aliasing
    estimate: FamilyEstimate
    solution: Solution  # of the last weighted regression
    rank: int

    @property
    def family(self) -> Family:
        return self.estimate.family

    @property
    @abc.abstractmethod
    def null_deviance(self) -> float: ...

    @property
    def explained(self) -> float:
        """The deviance that the terms account for."""
        return self.null_deviance - self.deviance

    @property
    def df_null(self) -> int:
        return self.nobs - self.recipe.intercept

    @property
    def rounding(self) -> float:
        """The deviance that rounding alone could leave."""
        return ROUNDING**2 * float(self.solution.effects @ self.solution.effects)

    @property
    def exact(self) -> bool:
        return not self.df_residual or self.deviance <= self.rounding

    @property
    def quasi_log_likelihood(self) -> float:
        """Of a quasi model of whole counts, as if they were Poisson or binomial; NaN for any other."""
        return np.nan

    def overall_f(self) -> tuple[float, int]:
        """The F statistic of all the terms, and its first degrees of freedom. With robust errors, it is Wald's."""
        slopes = self.rank - self.recipe.intercept
        if self.parameters.method and slopes:
            try:
                return self.parameters.overall_test()[0] / slopes, slopes
            except FormulaBenchError:  # there are more slopes than clusters
                return np.nan, slopes
        with np.errstate(all="ignore"):
            return float(np.float64(self.explained) / slopes / self.deviance * (self.df_residual or np.nan)), slopes


class LeastSquares(Deviance):
    """Every submodel follows from one shared R factor, and R's tables speak of its sums of squares."""

    requirement = "a linear model, fitted by lm()"


class Nonlinear(Ability):
    """It minimises a sum of squares about a curve, so F tests compare it with other curves, and with linear models."""

    @abc.abstractmethod
    def distance(self, each: Callable[[Callable[[Frame, Array], Any]], list[Any]]) -> float:
        """The least sum of squares about another response. `each` runs work on each part of the rows, and on that."""


class Intervals(Ability):
    """It has better confidence intervals than Wald's."""

    interval_method: ClassVar[str]

    @abc.abstractmethod
    def limits(self, indices: Array, level: float, df: float) -> Array:
        """A lower and an upper limit for each of some parameters."""


class Restrictions(Ability):
    """Its penalty depends on its terms, so a submodel is tested by holding coefficients at zero."""

    @abc.abstractmethod
    def likelihood_ratio(self, indices: Array) -> float:
        """Twice the fall in the penalised log-likelihood, when some parameters are zero."""


class Stratified(Ability):
    """Each of its terms is tested against the error of its own stratum."""

    @abc.abstractmethod
    def strata_table(self) -> Any: ...


class Groups(Protocol):
    """A grouping factor."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int: ...

    def codes(self, frame: Frame) -> Array:
        """Each row's level; -1 for a new one."""


class Multilevel(Leverage):
    """It has random effects, which the rows of a group share."""

    requirement = "random effects, as lmer() and glmer() have"
    groupings: Sequence[Groups]
    REML = False  # True if its estimates are restricted, so that its `likelihood` comes from a second fit
    variance_parameters: int
    variance_shares: Mapping[str, float]  # "marginal" and "conditional" R², and the "ICC"

    @abc.abstractmethod
    def by_random_term(self) -> Sequence[tuple[Groups, Recipe]]:
        """Each one's grouping factor, and the terms whose effects vary."""

    @abc.abstractmethod
    def profile(self, names: Sequence[str] | None, level: float) -> tuple[pd.DataFrame, list[str]]:
        """Intervals for the variances and the coefficients, or for those named; and notes."""

    def term_tests(self, type: int) -> Any:
        """A table of F tests, if it has them."""


def groupings_of(fit: Fit) -> Sequence[Groups]:
    return fit.groupings if isinstance(fit, Multilevel) else ()


class WarmStart(Deviance):
    """Its iterations can start from a neighbour's working response."""

    @property
    @abc.abstractmethod
    def interior(self) -> bool:
        """True if it reached a true maximum, from which a neighbour can start."""

    @abc.abstractmethod
    def refit_from(self, design: Design, start: Array) -> Fit | None:
        """As `refit`, or None where the start does not lead quickly to a true maximum."""


class Stacking(Deviance):
    """Its neighbours and folds can be fitted in one iteration."""

    @abc.abstractmethod
    def stack(self, frame: Frame, terms: Sequence[Term]) -> Stack | None:
        """For models with some of the terms, on some of the rows. None where each is better fitted alone."""

    @abc.abstractmethod
    def log_likelihood_at(self, deviance: Array) -> Array | None:
        """That of other models of its rows. None if the deviance does not settle it."""


class Forecast(Ability):
    """It describes a series, and carries it forward."""

    series: pd.Series
    timeline: Any
    equation: str
    measures: str  # of its accuracy, in words

    @abc.abstractmethod
    def forecast(self, h: int = 1, level: float = 0.95) -> pd.DataFrame: ...


class PenaltyPath(Ability):
    """It has estimates along a path of penalties, and stands at one of them. `at(s=...)` gives it at another."""

    lambda_: Array  # falling
    beta: pd.DataFrame  # the coefficients but the intercept, with a column for each penalty
    dev_ratio: Array  # the share of the null deviance that each explains
    s: float  # the penalty at which it stands
    errors: Any  # the cross-validated error of each penalty
    cross_validated: bool  # True if those errors were asked for, and are not just the default way to choose `s`


class LocalCurves(Ability):
    """It has a curve for each group of rows."""

    requirement = "a curve for each group, as lmList() and two_stage() have"
    grouping: Variable
    inputs: list[str]  # the columns that the curves follow

    @abc.abstractmethod
    def curves(self) -> dict[str, Estimate]:
        """What to draw in each group, by name."""


def tells_apart(fit: Fit, groups: Variable) -> bool:
    """True if the fit's predictions read which of the groups a row is in."""
    return columns_in([groups.expr]).keys() <= columns_in(fit.recipe.predictors).keys()


class Smooth(NamedTuple):
    """One curve, surface or set of random effects. A term with a factor in `by` has one for each level."""

    label: str  # as mgcv writes it: "s(x)", or "s(x):groupA"
    term: Term
    columns: range  # among those of the term
    vanishes: bool  # True if its penalty can take all of it, so that its absence lies on a boundary
    basis: Callable[[Sequence[Array]], Sequence[Array]]  # its columns at values of the inputs, before `by` multiplies
    inputs: tuple[Node, ...]  # frozen
    names: tuple[str, ...]  # of the inputs
    levels: tuple[str, ...] | None = None  # of random effects: what each column is
    by: Node | None = None
    by_level: str | None = None  # None where `by` is a number

    def at_level(self, frame: Frame) -> Array:
        """Marks the rows that it applies to."""
        if self.by is None or self.by_level is None:
            return np.ones(frame.count, bool)
        return as_factor(frame.value(self.by)).relevel([self.by_level]).codes == 0


class Smooths(Leverage):
    """Some of its terms are penalised bases, which are shown and tested whole, and never by their coefficients."""

    estimate: FamilyEstimate
    smooths: Sequence[Smooth]
    edf: pd.Series  # of each smooth
    test_df: float  # what the model counts for in a test against another
    k_check: Any  # a table of whether each basis is large enough
    method: str  # which chose the smoothing parameters

    @abc.abstractmethod
    def term_tests(self) -> Any:
        """A table with a test of each term after all the others."""

    @abc.abstractmethod
    def basis_notes(self) -> list[str]:
        """Which bases look too small."""


def is_linear_model(fit: Fit) -> bool:
    """True for least squares with normal errors, whether by `lm` or by `glm`."""
    return isinstance(fit, Deviance) and fit.family.linear


def by_squares(fit: Fit) -> bool:
    """True if its deviance is a residual sum of squares, which no penalty or link has altered."""
    return isinstance(fit, LeastSquares | Nonlinear)


def overdispersion(family: Family, pearson: float, df: float) -> float | None:
    """Pearson's dispersion, if the family fixes it at 1 and it is plainly more."""
    fixed = not (family.estimates_dispersion or family.extra_parameters)
    plainly = fixed and df > 0 and pearson > _OVERDISPERSED * df and chisq_tail(pearson, df) < _SIGNIFICANT
    return float(pearson / df) if plainly else None


def overdispersion_notes(fits: Mapping[str, Fit], compared: bool = False) -> list[str]:
    """Where models are `compared`, a term that one lacks may be the cause, so all of its distribution must agree."""
    flagged = {name: fit for name, fit in fits.items() if fit.overdispersion}
    if flagged and compared:
        sound = {fit.likelihood.distribution for fit in fits.values() if fit.likelihood and not fit.overdispersion}
        flagged = {name: fit for name, fit in flagged.items() if fit.likelihood.distribution not in sound}
    if not flagged:
        return []
    least = min(fit.overdispersion or 0 for fit in flagged.values())
    advice = " ".join(dict.fromkeys(fit.overdispersion_advice for fit in flagged.values()))
    verb, bound = ("is", "") if len(flagged) == 1 else ("are", " or more")
    note = (
        f"{series(flagged)} {verb} overdispersed (dispersion {least:.3g}{bound}), so errors and p-values are too "
        f"small, and AIC and BIC favour too many terms. {advice}"
    )
    return [note]


def _factor_columns(fit: Fit) -> set[str]:
    return {*names_in(*(x.expr for v in fit.recipe.variables for x in (v, *v.factors) if x.levels))}


def given_groups(fits: Mapping[str, Fit]) -> list[str]:
    """The models whose likelihood is given the effects of some groups, where that of another averages over them."""
    random = [({*names_in(node)}, fit) for fit in fits.values() for node in fit.recipe.random_groups]
    own = [group for group, fit in random if not group <= _factor_columns(fit)]
    return [name for name, fit in fits.items() if any(group <= _factor_columns(fit) for group in own)]


def group_notes(fits: Mapping[str, Fit]) -> list[str]:
    names = given_groups(fits)
    note = "is given each group's own effects, which AIC and BIC favour over random ones. Trust the error on new rows."
    return [f"The likelihood of {series(names)} {note}"] if names else []


def refit_notes(fits: Mapping[str, Fit]) -> list[str]:
    """For a table of likelihoods, or of what follows from them."""
    if not (names := [name for name, fit in fits.items() if isinstance(fit, Multilevel) and fit.REML]):
        return []
    return [f"Likelihoods are from refitting {series(names)} by ML, since those of REML cannot be compared."]
