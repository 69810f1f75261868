"""What the statistics of one model are made from. Everything that needs its rows comes from one pass."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from formulabench.comparison.validity import on_same_rows, same_weights
from formulabench.engine.columns import Array
from formulabench.engine.families import Binomial, Family, Poisson, Proportion
from formulabench.engine.solve import solve
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.linear import log_weights
from formulabench.models.model_list import ModelList
from formulabench.models.scales import Scale, scale_of
from formulabench.models.sharing import shared_r_factor, target
from formulabench.rlang.tree import shown

T = TypeVar("T")
ROUNDING = 1e-13  # errors below this share of the response are the noise of arithmetic
NEAR_ZERO = 0.05  # of the mean size of the response: an error on such a row counts twentyfold in MAPE


class Blank(FormulaBenchError):
    """Why a statistic has no value for a model."""


def or_blank(compute: Callable[..., T], *arguments: Any) -> T:
    """A refusal leaves one cell blank, and the rest of the table standing."""
    try:
        return compute(*arguments)
    except FormulaBenchError as error:
        raise Blank(error.message.rstrip(".")) from None


def on_one_scale(model_list: ModelList) -> tuple[ModelList, bool]:
    """The models on the same rows of one base response; and whether they agree on how to weight its errors."""
    model_list = on_same_rows(model_list, lambda fit: scale_of(fit).base, tolerant=True)
    first, *others = model_list.fits.values()
    weighted = all(same_weights(first, fit) for fit in others)
    if moved := [name for name, fit in model_list.fits.items() if not scale_of(fit).plain]:
        units = shown(scale_of(model_list.fits[moved[0]]).base)
        model_list = model_list.with_notes(f"Transformed responses are judged in the units of {units}.")
    return model_list if weighted else model_list.with_notes(
        "The models' weights differ, so errors are not weighted."
    ), weighted


def has_normal_errors(fit: Fit) -> bool:
    return (fit.family.name, fit.family.link.name) == ("gaussian", "identity")


def is_least_squares(fit: Fit) -> bool:
    return has_normal_errors(fit) and fit.kind in ("lm", "glm")


def deviance_kind(family: Family) -> tuple[object, ...]:
    """Families with the same variance have the same deviance, whatever their links."""
    return isinstance(family, Proportion), family.power, getattr(family, "theta", None)


class Tally(NamedTuple):
    """Sums over the rows that have weight. Errors are in the original units."""

    weight: float
    total: float  # of the response
    spread: float  # its sum of squares about the mean
    squares: float  # of the errors, weighted
    press: float  # NaN where there is no exact shortcut
    pinned: float  # rows with a leverage of 1
    plain_squares: float
    absolute: float
    relative: float
    size: float  # of the response
    positive: float
    fractions: float  # responses other than 0 and 1
    pearson: float  # on the model's own scale, as is the next
    jumps: float  # squared, from one residual to the next
    smallest: float  # size of a response
    first: float  # residual
    last: float

    def plus(self, later: "Tally") -> "Tally":
        both = Tally(*np.add(self, later))
        gap = self.total / self.weight - later.total / later.weight
        return both._replace(
            spread=both.spread + gap**2 * self.weight * later.weight / both.weight,
            jumps=both.jumps + (later.first - self.last) ** 2,
            smallest=min(self.smallest, later.smallest),
            first=self.first,
            last=later.last,
        )


@one_blas_thread  # its products are too small to share out
def _tally(rows: FittedRows, scale: Scale, weighted: bool, press: bool) -> Tally | None:
    prior = rows.observed.weights if rows.frame.count else np.zeros(0)
    if prior is not None and not prior.any():
        return None
    used = slice(None) if prior is None or prior.all() else prior > 0
    weights = prior[used] if weighted and prior is not None else None

    def product(a: Array, b: Array) -> Any:
        return a @ (b if weights is None else weights * b)

    with np.errstate(all="ignore"):
        y, mu, pearson = scale.original(rows)[used], rows.mu[used], rows.residuals("pearson")[used]
        errors, size, jumps = np.abs(y - scale.inverse(mu)), np.abs(y), np.diff(pearson)
        weight, total = (len(y), y.sum()) if weights is None else (weights.sum(), np.dot(weights, y))
        centred, deleted, pinned = y - total / weight, np.nan, 0
        if press:
            z, free = rows.y[used], 1 - rows.leverage[used]
            missed = y - scale.inverse(z - (z - mu) / free)
            deleted, pinned = product(missed, missed), int(np.count_nonzero(free <= 0))
        return Tally(
            weight=weight,
            total=total,
            spread=product(centred, centred),
            squares=product(errors, errors),
            press=deleted,
            pinned=pinned,
            plain_squares=errors @ errors,
            absolute=errors.sum(),
            relative=(errors / size).sum(),
            size=size.sum(),
            positive=(y > 0).sum(),
            fractions=((y != 0) & (y != 1)).sum(),
            pearson=np.dot(pearson, pearson),
            jumps=np.dot(jumps, jumps),
            smallest=size.min(),
            first=pearson[0],
            last=pearson[-1],
        )


class Measures:
    """One model's measures, each computed when it is first asked for."""

    def __init__(self, fit: Fit, weighted: bool = True) -> None:
        self.fit, self.weighted, self.scale = fit, weighted, scale_of(fit)
        self.n, self.p = fit.nobs, fit.parameters - fit.family.extra_parameters
        self.intercept = fit.design.recipe.intercept
        self.normal = has_normal_errors(fit)
        self.generalized = isinstance(fit, GeneralizedFit)
        self.least_squares = is_least_squares(fit)
        self._own_units = self.least_squares and self.scale.plain and weighted  # so the fit's own sums will do

    @cached_property
    def tally(self) -> Tally:
        parts = self.fit.reduce(functools.partial(_tally, scale=self.scale, weighted=self.weighted, press=self.normal))
        return functools.reduce(Tally.plus, filter(None, parts))

    @property
    def rss(self) -> float:
        return np.float64(self.fit.deviance if self._own_units else self.tally.squares)

    @property
    def sst(self) -> float:
        if self._own_units:
            return np.float64(self.fit.null_deviance)  # type: ignore[attr-defined]
        return self.tally.spread + (0 if self.intercept else self.tally.total**2 / self.tally.weight)

    @property
    def noise(self) -> float:
        """The RSS that rounding alone could leave in a least-squares fit."""
        return ROUNDING**2 * np.sum(self.fit.solution.effects**2)  # type: ignore[attr-defined]

    @property
    def exact(self) -> bool:
        return self.least_squares and bool(self.fit.deviance <= self.noise)

    @property
    def log_likelihood(self) -> float:
        """Exact fits all get that of one tiny error, so that their parameters rank them, and not their rounding."""
        if not self.exact:
            return self.fit.log_likelihood
        return self.fit.family.log_likelihood(log_weights(self.fit.design), self.noise, self.n, self.n)

    def spare(self, more: float = 0) -> float:
        """The rows beyond the parameters, and beyond `more`."""
        if self.n - self.p - more <= 0:
            raise Blank("there are too few rows for so many parameters")
        return self.n - self.p - more

    @property
    def press(self) -> float:
        if self.normal and self.tally.pinned:
            raise Blank("a row has a leverage of 1, so the other rows cannot predict it")
        if not self.normal or np.isnan(self.tally.press):
            raise Blank("leaving a row out has no exact shortcut in this kind of model; see cv")
        return self.tally.press

    @property
    def near_zero(self) -> bool:
        """Does the response come close to zero, or cross it?"""
        return bool(self.tally.smallest <= NEAR_ZERO * self.tally.size / self.n or 0 < self.tally.positive < self.n)

    @property
    def durbin_watson(self) -> float:
        self.spare()
        return self.tally.jumps / self.tally.pearson

    @cached_property
    def r_factor(self) -> Array:
        """Of the weighted model matrix, less its aliased columns."""
        terms = [*self.fit.design.recipe.terms]
        terms.append(target(self.fit.design) if self.least_squares else terms[0])
        shared = shared_r_factor(self.fit.design, terms)
        return solve(shared.r_factor, shared.columns(terms)).r_factor

    def _sum(self, work: Callable[[FittedRows], float]) -> float:
        return sum(self.fit.reduce(lambda rows: work(rows) if rows.frame.count else 0.0))

    @property
    def log_jacobian(self) -> float:
        fit, scale, recipe = self.fit, self.scale, self.fit.design.recipe
        if scale.plain or fit.family.likelihood != "density":
            return 0.0
        repeated = fit.family.weights_are == "frequencies"

        def of_part(rows: FittedRows) -> float:
            slopes, weights = scale.log_slope(scale.original(rows)), rows.prior_weights
            return (slopes * weights if repeated else slopes)[weights > 0].sum()

        shared, key = fit.design.source.shared, ("jacobian", fit.design.selection, scale, recipe.weights, repeated)
        if key not in shared:
            with np.errstate(all="ignore"):
                shared[key] = self._sum(of_part)
        return shared[key]

    @cached_property
    def count_likelihood(self) -> float:
        """Of a quasi model, as if its counts were Poisson or binomial. Not finite if they cannot be."""
        family = self.fit.family
        kind = {"quasipoisson": Poisson, "quasibinomial": Binomial}.get(family.name)
        if kind is None or not self.fit.totals.whole:  # type: ignore[attr-defined]
            return np.nan
        twin = kind(family.name, family.link, family.power)
        return self._sum(lambda rows: twin.log_terms(rows.observed, rows.mu))

    @property
    def auc(self) -> float:
        """The chance that a success has a higher fitted value than a failure, with ties counting a half."""
        rows = or_blank(self.fit.rows, "Ranking the fitted values")
        indices = np.unique(rows.eta, return_inverse=True)[1]
        weights = rows.prior_weights if self.weighted else rows.prior_weights > 0
        successes, failures = (np.bincount(indices, weights * y) for y in (rows.y, 1 - rows.y))
        return successes @ (np.cumsum(failures) - failures / 2) / (successes.sum() * failures.sum())
