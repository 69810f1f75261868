"""A model's table of parameters, their Wald tests, and what makes two of them the same one."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.models.distributions import t_critical, t_tails
from formulabench.rlang.vectors import index_of
from formulabench.tables import Table

FIX = "With two-way clusters, vcovCL(fit, cluster, fix=True) mends that."
SMOOTH = "smooth"  # the component of a penalised basis's coefficients, which mean nothing one by one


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
    indefinite: Array | None = None  # a covariance that has no factor, as two-way clusters can give
    method: str = ""  # how the errors were found, if not from the model: "robust HC1"
    satterthwaite: Callable[[Array], Array] | None = None  # the df of each row of combinations, where they differ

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
        if self.labels is not None:
            return self.labels
        components = [SMOOTH * any(variable.smooth for variable in term.variables) for term in self.recipe.terms]
        columns = enumerate(zip(self.recipe.names, self.recipe.assign.tolist(), strict=True))
        return [Label(name, j, components[term]) for j, (name, term) in columns]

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
        if self.indefinite is not None:
            raise FormulaBenchError(f"The covariance gives some combination a negative or missing variance. {FIX}")
        if self.cov_factor is None:
            raise FormulaBenchError("This fit has no covariance of its coefficients. Judge it with cross_validate().")
        return self.cov_factor

    def scaled_factor(self) -> Array:
        """F, where F @ F.T is the covariance."""
        return self.unscaled_factor * np.sqrt(self.dispersion)

    def factor_of(self, combinations: Array) -> Array:
        """F, where F @ F.T is the covariance of some linear combinations, one in each row."""
        factor = None if self.indefinite is None else factorised(combinations @ self.indefinite @ combinations.T)
        return combinations @ self.scaled_factor() if factor is None else factor

    def df_of(self, combinations: Array | None = None) -> Any:
        """For tests of linear combinations; by default, of the parameters."""
        if self.satterthwaite is None:
            return self.df
        return self.satterthwaite(np.eye(len(self)) if combinations is None else combinations)

    def joint_df(self, combinations: Array | None = None) -> float:
        """For an F test of several combinations. It is that of Fai and Cornelius (1996) where theirs differ."""
        if self.satterthwaite is None:
            return self.df
        combinations = np.eye(len(self))[~self.aliased] if combinations is None else combinations
        df = self.satterthwaite(np.linalg.svd(self.factor_of(combinations))[0].T @ combinations)  # of independent ones
        if np.ptp(df) < 1e-8:
            return float(df[0])
        return 2.0 if df.min() <= 2 else float(2 + len(df) / np.sum(1 / (df - 2)))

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

    def with_covariance(self, covariance: Array, method: str, df: float | None = None) -> "Parameters":
        """With another covariance, which keeps the tests' distribution unless it has `df` of its own."""
        scale = self.dispersion if 0 < self.dispersion < np.inf else 1.0
        factor = factorised(covariance / scale)
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(covariance.diagonal())
        out = replace(self, cov_factor=factor, dispersion=scale, given_errors=errors, method=method)
        out = replace(out, df=df, asymptotic=False, satterthwaite=None) if df else replace(out, df=self.large_sample_df)
        return replace(out, indefinite=covariance) if factor is None else out

    def caveats(self) -> list[str]:
        """How the errors were found, and which have none."""
        negative = (
            () if self.indefinite is None else list(itertools.compress(self.names, self.indefinite.diagonal() < 0))
        )
        problem = [f"The variance is negative for {listing(negative)}. {FIX}"] if negative else []
        return [f"Errors are {self.method}.", *problem] if self.method else []

    def overall_test(self) -> tuple[float, int, float]:
        """Wald's statistic for all the terms together; its degrees of freedom, and those of its denominator."""
        slopes = np.eye(len(self))[self.slopes]
        z = whitened(slopes @ np.nan_to_num(self.estimates), self.factor_of(slopes)) if len(slopes) else np.zeros(0)
        return float(z @ z), len(z), self.joint_df(slopes) if len(z) else self.df

    @property
    def slopes(self) -> Array:
        """Marks the estimated coefficients of the terms."""
        return np.array([bool(term and term.variables) for term in self.terms], bool) & ~self.aliased

    @property
    def large_sample_df(self) -> float:
        return np.inf if self.asymptotic else self.df

    def tests(self) -> dict[str, Array]:
        """Wald's t tests or, for infinite `df`, z tests, under R's headings."""
        letter, errors = "z" if self.df == np.inf else "t", self.errors
        with np.errstate(all="ignore"):
            ratios = (self.estimates - self.null) / errors
        tests = {f"{letter} value": ratios, f"Pr(>|{letter}|)": t_tails(ratios, self.df_of())}
        return {"Estimate": self.estimates, "Std. Error": errors, **tests}

    def table(self, **look: Any) -> Table:
        tests = self.tests()
        cells = np.array(list(tests.values())).T
        return Table.of(cells, index_of(self.names), index_of(list(tests)), layout="coefficients", **look)

    def limits(self, level: float) -> Array:
        """Wald's intervals, as two columns."""
        return self.estimates[:, None] + np.outer(t_critical(level, self.df_of()) * self.errors, [-1, 1])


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


def whitened(differences: Array, factor: Array) -> Array:
    """Independent z values, each for one difference after those before it. Their squares add up to Wald's statistic."""
    from scipy.linalg import solve_triangular

    r_factor = householder(factor.T)
    if not (np.abs(r_factor.diagonal()) > 1e-10 * np.linalg.norm(factor, axis=1)).all():
        raise FormulaBenchError(
            "The hypothesis cannot be tested, because its covariance is singular. One restriction may repeat the "
            "others, or there may be too few rows or clusters."
        )
    return solve_triangular(r_factor, differences, trans="T")


def _column_keys(term: Term) -> Iterable[Hashable]:
    """For each column of a term, what each of its variables contributes, in no order."""
    parts = [
        [(variable.label, meaning) for meaning in _meanings(variable, full)]
        for variable, full in zip(term.variables, term.full, strict=True)
    ]
    return map(frozenset, itertools.product(*parts[::-1]))  # the first variable varies fastest


def reference_levels(variable: Variable) -> list[str]:
    """Those that a factor's dummies are measured from. It has none under any other contrasts."""
    if (contrast := variable.contrast) is None:
        return []
    coded = np.count_nonzero(contrast, axis=1) > 0
    dummies = np.count_nonzero(contrast) == contrast.shape[1] == coded.sum() == contrast.sum()
    return list(itertools.compress(variable.levels or (), ~coded & dummies))


def _meanings(variable: Variable, full: bool) -> Sequence[Hashable]:
    """A dummy is its level and the reference level. Any other contrast depends on the whole coding."""
    levels, contrast = variable.levels, variable.contrast
    if levels is None or contrast is None or full:
        return levels or list(enumerate(variable.names))
    if reference := frozenset(reference_levels(variable)):
        return [(levels[row], reference) for row in contrast.argmax(axis=0)]
    whole = (levels, contrast.round(12).tobytes())
    return [(column, whole) for column in range(contrast.shape[1])]
