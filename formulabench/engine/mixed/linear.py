"""The likelihood of a linear mixed model, from cross-products alone (Bates, Mächler, Bolker and Walker 2015)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.mixed.factorization import Factorization
from formulabench.engine.mixed.pattern import Factor, Pattern, cells_of
from formulabench.engine.mixed.rows import GroupedRows
from formulabench.engine.mixed.search import Coordinates, Evaluation
from formulabench.engine.r_factor import EPSILON
from formulabench.engine.threads import cached_property, one_blas_thread


class Sums(NamedTuple):
    """All that the likelihood needs of the rows. The response is the last of the columns X."""

    cells: Array
    zz: Array  # by cell
    zx: Array
    xx: Array
    rows: int

    @classmethod
    def of(cls, rows: GroupedRows, y: Array) -> "Sums":
        weights = rows.data.weights
        columns = np.vstack([rows.x, y])
        return cls(rows.cells, rows.products(weights), *rows.products_with(columns, weights), len(y))

    @classmethod
    def total(cls, parts: Sequence["Sums"], factors: Sequence[Factor]) -> "Sums":
        if len(parts) == 1:
            return parts[0]
        cells, zz, zx, xx, rows = zip(*parts, strict=True)
        merge, distinct = cells_of(list(np.hstack(cells)), [factor.levels for factor in factors])
        return cls(distinct, merge(np.concatenate(zz)), np.sum(zx, axis=0), np.sum(xx, axis=0), sum(rows))


class Linear(Evaluation):
    """The covariance is in units of the error variance.

    That variance and the fixed effects are at their best, unless `others` gives the effects and then log(sigma).
    """

    def __init__(self, pattern: Pattern, sums: Sums, restricted: bool, covariance: Array, others: Array) -> None:
        self.factorization = factorization = Factorization(pattern, sums.zz, covariance)
        self.products, self.restricted = (sums.zx[:, :-1], sums.xx[:-1, :-1]), restricted
        solved, effects = factorization.solve_with_effects(sums.zx)
        reduced = sums.xx - sums.zx.T @ effects
        self.of_columns, self.fixed_information = (solved[:, :-1], effects[:, :-1]), reduced[:-1, :-1]
        if not np.isfinite(reduced.sum()):
            self.value = self.dispersion = np.nan
            return
        self.coefficients = others[:-1] if len(others) else self.fixed_factor @ (reduced[-1, :-1] @ self.fixed_factor)
        residual = np.append(-self.coefficients, 1)
        self.solved, self.effects, squares = solved @ residual, effects @ residual, residual @ reduced @ residual
        self.df = sums.rows - restricted * len(self.coefficients)
        self.dispersion = float(np.exp(2 * others[-1]) if len(others) else squares / self.df)
        self.rounding = 8 * EPSILON * sums.xx[-1, -1] / self.dispersion  # what the effects explain is subtracted
        logs = factorization.log_determinant + (np.linalg.slogdet(self.fixed_information)[1] if restricted else 0)
        self.value = -(logs + self.df * np.log(2 * np.pi * self.dispersion) + squares / self.dispersion) / 2
        self.gradient = (reduced @ residual / self.dispersion)[: len(others)]
        self.gradient[-1:] = squares / self.dispersion - self.df

    @property
    def traces(self) -> Array:
        return self.restricted_traces if self.restricted else self.inverse.traces

    @cached_property
    def slope(self) -> Array:
        return (self.scatter - self.traces) / 2

    def information(self, moves: Array) -> Array:
        shared = self.solved @ moves / self.dispersion  # with the error variance
        return super().information(moves) - np.outer(shared, shared) / (2 * self.df)

    @property
    def other_information(self) -> Array:
        from scipy.linalg import block_diag

        return (
            block_diag(self.fixed_information / self.dispersion, [2.0 * self.df])
            if len(self.gradient)
            else np.zeros((0, 0))
        )


@one_blas_thread
def covariance_changes(coordinates: Coordinates, at: Array) -> Array:
    """How the covariance of the fixed effects moves along independent standard errors of the variances.

    The variance of any combination is itself uncertain by the sum of the squares of its moves, which gives its
    degrees of freedom (Satterthwaite 1946). The coordinates are those in which that covariance is the identity.
    """
    found = coordinates.evaluate(at)
    assert isinstance(found, Linear)
    root, width = np.linalg.inv(found.fixed_factor), len(found.fixed_factor)

    def covariance(each: Linear) -> Array:
        return (factor := root @ each.fixed_factor) @ factor.T * (each.dispersion / found.dispersion)

    information, slopes = coordinates.measured(at, found, covariance)
    sizes, axes = np.linalg.eigh(information)
    errors = axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])
    changes = (errors.T @ slopes).reshape(errors.shape[1], width, width)
    return np.concatenate([changes, [np.eye(width) * np.sqrt(2 / found.df)]])  # the last is the error variance's
