"""A model's table of parameters, their Wald tests, and what makes two of them the same one."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.distributions import t_critical, t_tails
from formulabench.tables import Table


class Label(NamedTuple):
    """What a parameter is."""

    name: str
    column: int | None = None  # of the design; None for a threshold, a variance and the like
    component: str = ""  # the part of the model that it belongs to, where there are several


@dataclass(frozen=True, eq=False)
class Parameters:
    """Estimates with their covariance. Without `labels`, there is one for each column of the design."""

    recipe: Recipe
    estimates: Array  # NaN where aliased
    cov_factor: Array | None = None  # F, where F @ F.T * dispersion is the covariance
    dispersion: float = 1.0
    df: float = np.inf  # of the t distribution for tests and intervals
    labels: Sequence[Label] | None = None
    asymptotic: bool = False  # True if R takes the normal distribution everywhere but in `summary`, as for a GLM
    unbounded: Array | None = None  # marks those that have no finite estimate
    null: Array | float = 0.0  # the value that each is tested against
    given_errors: Array | None = None  # standard errors that do not come from `cov_factor`

    @classmethod
    def of(cls, recipe: Recipe, estimates: Array, covariance: Array, **more: Any) -> "Parameters":
        """From a covariance matrix, which may have NaN for an aliased parameter."""
        known = ~np.isnan(estimates)
        factor = factorised(np.where(np.outer(known, known), covariance, 0))
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(covariance.diagonal()) if factor is None else None
        return cls(recipe, estimates, factor, given_errors=errors, **more)

    @classmethod
    def none(cls, recipe: Recipe, **more: Any) -> "Parameters":
        return cls(recipe, np.zeros(0), labels=(), **more)

    def __len__(self) -> int:
        return len(self.estimates)

    @cached_property
    def described(self) -> Sequence[Label]:
        return [Label(name, j) for j, name in enumerate(self.recipe.names)] if self.labels is None else self.labels

    @property
    def names(self) -> list[str]:
        return self.recipe.names if self.labels is None else [label.name for label in self.labels]

    @property
    def terms(self) -> list[Term | None]:
        terms, assign = self.recipe.terms, self.recipe.assign
        return [None if label.column is None else terms[assign[label.column]] for label in self.described]

    @property
    def aliased(self) -> Array:
        return np.isnan(self.estimates)

    @property
    def status(self) -> Array:
        """For each parameter: "estimated", "aliased" or "unbounded"."""
        unbounded = np.zeros(len(self), bool) if self.unbounded is None else self.unbounded
        return np.select([self.aliased, unbounded], ["aliased", "unbounded"], "estimated")

    @property
    def errors(self) -> Array:
        errors: Any = self.given_errors
        factor = self.cov_factor
        if errors is None:
            errors = np.nan if factor is None else np.sqrt(np.einsum("ij,ij->i", factor, factor) * self.dispersion)
        return np.where(self.aliased, np.nan, errors)

    @property
    def unscaled_factor(self) -> Array:
        if self.cov_factor is None:
            raise FormulaBenchError("This fit has no covariance of its coefficients. Judge it with cross_validate().")
        return self.cov_factor

    def scaled_factor(self) -> Array:
        """F, where F @ F.T is the covariance."""
        return self.unscaled_factor * np.sqrt(self.dispersion)

    def by_column(self) -> Array:
        """The coefficient of each column of the design; NaN where it has none, or several."""
        if self.labels is None:
            return self.estimates
        columns, width = np.array([label.column for label in self.labels], float), len(self.recipe.names)
        own = [self.estimates[columns == j] for j in range(width)]
        return np.array([values[0] if len(values) == 1 else np.nan for values in own])

    def index(self, name: str) -> int:
        """The index of the one parameter of a name."""
        found = [i for i, each in enumerate(self.names) if each == name]
        if len(found) > 1:
            terms = " and ".join(term.label for i, term in enumerate(self.terms) if term and i in found)
            raise FormulaBenchError(f"{name} names several coefficients, of {terms}. Rename one of those columns.")
        if not found:
            raise unknown("coefficient", name, self.names)
        return found[0]

    @cached_property
    def keys(self) -> list[Hashable]:
        """Parameters of two models are the same one if their keys are equal: `a:b` is `b:a`, under one coding."""
        columns = [key for term in self.recipe.terms for key in _column_keys(term)]
        return [(component, name if j is None else columns[j]) for name, j, component in self.described]

    def with_errors(self, errors: Array) -> "Parameters":
        """With standard errors from another covariance, which holds in large samples."""
        return replace(self, given_errors=errors, cov_factor=None, df=self.large_sample_df)

    @property
    def large_sample_df(self) -> float:
        return np.inf if self.asymptotic else self.df

    def tests(self) -> dict[str, Array]:
        """Wald's t tests or, for infinite `df`, z tests, under R's headings."""
        letter, errors = "z" if self.df == np.inf else "t", self.errors
        with np.errstate(all="ignore"):
            ratios = (self.estimates - self.null) / errors
        tests = {f"{letter} value": ratios, f"Pr(>|{letter}|)": t_tails(ratios, self.df)}
        return {"Estimate": self.estimates, "Std. Error": errors, **tests}

    def table(self, **look: Any) -> Table:
        return Table.of(self.tests(), self.names, layout="coefficients", **look)

    def limits(self, level: float) -> Array:
        """Wald's intervals, as two columns."""
        return self.estimates[:, None] + t_critical(level, self.df) * np.outer(self.errors, [-1, 1])


def factorised(covariance: Array) -> Array | None:
    """F with F @ F.T equal to the matrix; None unless that is a covariance matrix."""
    if not (np.isfinite(covariance).all() and (covariance.diagonal() >= 0).all()):
        return None
    errors = np.sqrt(covariance.diagonal())
    scale = np.where(errors > 0, errors, 1)
    sizes, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    if sizes.min(initial=0) <= -1e-8:
        return None
    return errors[:, None] * axes * np.sqrt(np.where(sizes > 1e-14 * sizes.max(initial=0), sizes, 0))


def _column_keys(term: Term) -> Iterable[Hashable]:
    """For each column of a term, what each of its variables contributes, in no order."""
    parts = [
        [(variable.label, meaning) for meaning in _meanings(variable, full)]
        for variable, full in zip(term.variables, term.full, strict=True)
    ]
    return map(frozenset, itertools.product(*parts[::-1]))  # the first variable varies fastest


def _meanings(variable: Variable, full: bool) -> Sequence[Hashable]:
    """A dummy is its level and the reference level. Any other contrast depends on the whole coding."""
    levels, contrast = variable.levels, variable.contrast
    if levels is None or contrast is None or full:
        return levels or list(enumerate(variable.names))
    coded = np.count_nonzero(contrast, axis=1) > 0
    if np.count_nonzero(contrast) == contrast.shape[1] == coded.sum() == contrast.sum():
        reference = frozenset(itertools.compress(levels, ~coded))
        return [(levels[row], reference) for row in contrast.argmax(axis=0)]
    whole = (levels, contrast.round(12).tobytes())
    return [(column, whole) for column in range(contrast.shape[1])]
