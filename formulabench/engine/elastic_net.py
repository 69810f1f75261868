"""The elastic net along a path of penalties, scaled as in glmnet (Friedman, Hastie and Tibshirani 2010).

It minimises deviance / (2 * total weight) + lambda * sum(factor * (alpha * |b| + (1 - alpha) * b² / 2)), where b are
the coefficients of the standardised columns. A Gaussian response is standardised too.

Least squares needs only a *factor* of the rows: a matrix with their cross-products. That is their R factor or, where
the columns outnumber them, the weighted rows themselves. Other families take a factor for each Newton step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from formulabench.engine.active_set import PenalisedSquares
from formulabench.engine.columns import Array, Columns, Rows
from formulabench.engine.families import Family, Observed
from formulabench.engine.irls import STEP_DIGITS, Part, working
from formulabench.engine.r_factor import BlockWeights, householder, r_factor_of
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError, listing

MAX_STEPS = 100  # of Newton's method, at one penalty
_STILL = 1e-5  # a Newton step that moves the linear predictor less than this leaves an error of about its square
_FLAT = 1e-10  # the working weight, against the usual one, of rows whose fitted values are running off to a limit
_CONSTANT = 1e-11  # a column's spread, against its size
_LEAST_ALPHA = 1e-3  # no penalty sets a ridge to zero, so its path starts where that of this mixture would
_SATURATED, _NO_GAIN, _SHORTEST = 0.999, 1e-5, 5  # glmnet's devmax, fdev and mnlam, which end a path early


class Penalty(NamedTuple):
    names: Sequence[str]  # of the columns after the constant
    factors: Array  # for each of those: 0 leaves it free, and infinity leaves it out
    alpha: float
    standardize: bool
    intercept: bool


class Point(NamedTuple):
    """The solution at one penalty."""

    standardised: Array
    deviance: float
    converged: bool


class Path(NamedTuple):
    lambdas: Array
    coefficients: Array  # a row for each penalty: the constant's, and then the columns'
    deviances: Array
    converged: bool


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows. The first column is the constant, whether or not the model has an intercept."""

    with_response: Columns  # which comes last, less any offset
    data: Observed

    @classmethod
    def of(cls, columns: Columns, data: Observed) -> "Sample":
        return cls(columns.with_columns(data.less_offset), data)

    @property
    def columns(self) -> Columns:
        return replace(self.with_response, terms=self.with_response.terms[:-1])

    def at(self, indices: Rows) -> "Sample":
        return Sample(self.with_response.compact(indices), self.data.at(indices))

    @property
    def wide(self) -> bool:
        return self.with_response.count < self.with_response.width

    @cached_property
    def factor(self) -> Array:
        """Of the weighted columns and response."""
        weights = self.data.weights
        if self.wide:
            return self.with_response.dense() * (1 if weights is None else np.sqrt(weights)[:, None])
        return r_factor_of(self.with_response, weights)


def stacked(factors: Sequence[Array]) -> Array:
    """The factor of several samples together."""
    rows = np.vstack(factors)
    return householder(rows) if len(rows) > rows.shape[1] else rows


class GaussianNet:
    """It works in standardised columns, the unpenalised ones first, whatever scale the penalty is on."""

    @one_blas_thread
    def __init__(self, factor: Array, penalty: Penalty) -> None:
        self.penalty, self.weight = penalty, float(factor[:, 0] @ factor[:, 0])
        means = factor[:, 0] @ factor / self.weight
        spreads = np.linalg.norm(factor - np.outer(factor[:, 0], means), axis=0) / np.sqrt(self.weight)
        varies, spreads[0] = spreads > _CONSTANT * np.abs(means), 1
        factors, finite = np.append(0, penalty.factors), np.isfinite(penalty.factors)
        used = np.append(penalty.intercept, varies[1:-1] & finite).nonzero()[0]
        self.used, self.free = used[np.argsort(factors[used] > 0, kind="stable")], int(np.sum(factors[used] == 0))
        self.centres, self.scales = means[self.used] * (self.used > 0) * penalty.intercept, spreads[self.used]
        self.x, self.y = self._standardised(factor)
        self.y_scale = spreads[-1] * varies[-1] if penalty.intercept else float(np.linalg.norm(self.y))

        penalised = self.used[self.free :]
        shares = factors[penalised] * len(finite) / np.where(finite, penalty.factors, 1).sum()  # they average 1
        units = 1 if penalty.standardize else spreads[penalised]
        self.l1, self.l2 = shares / units, shares / units**2

    def _standardised(self, factor: Array) -> tuple[Array, Array]:
        factor = factor / np.sqrt(self.weight)
        return (factor[:, self.used] - np.outer(factor[:, 0], self.centres)) / self.scales, factor[:, -1]

    def in_own_units(self, standardised: Array) -> Array:
        """The coefficients of the sample's columns, along the last axis."""
        out = np.zeros((*standardised.shape[:-1], len(self.penalty.names) + 1))
        out[..., self.used] = slopes = standardised / self.scales
        out[..., 0] -= slopes @ self.centres
        return out

    def _penalties(self, lambda_: float) -> tuple[Array, Array]:
        alpha = self.penalty.alpha
        return lambda_ * alpha * self.l1, lambda_ * (1 - alpha) / self.y_scale * self.l2

    @cached_property
    def _squares(self) -> PenalisedSquares:
        if not self.y_scale:
            raise FormulaBenchError("The response is the same in every row, so there is nothing to predict.")
        return PenalisedSquares(self.x, self.y, self.free)

    def _descend(self, squares: PenalisedSquares, lambda_: float, start: Array) -> tuple[Array, bool]:
        if 0 < lambda_ < np.inf:
            return squares.minimise(*self._penalties(lambda_), start)
        if not lambda_:
            squares = squares.without_penalty()
        if squares.free > len(self.x):
            raise FormulaBenchError(
                f"There are {squares.free:,} unpenalised columns for {len(self.x):,} rows, so no one fit is best. "
                "Keep lambda_ and more of penalty_factor above 0."
            )
        return np.append(squares.alone, np.zeros(len(self.used) - squares.free)), True

    def solve(self, lambda_: float, start: Array) -> Point:
        """An infinite penalty leaves the free columns alone in the model."""
        found, optimal = self._descend(self._squares, lambda_, start)
        residuals = self.y - self.x @ found
        return Point(found, self.weight * float(residuals @ residuals), optimal)

    @property
    def null_deviance(self) -> float:
        return self.weight * self.y_scale**2

    def _exhausted(self, explained: list[float]) -> bool:
        """True if a smaller penalty would gain too little."""
        return explained[-1] - explained[-2] < _NO_GAIN * explained[-1]

    def _start(self) -> Array:
        return np.zeros(len(self.used))

    @one_blas_thread
    def path(self, lambdas: Array, relative: bool = False) -> Path:
        """If `relative`, the penalties are shares of the least that leaves every column out, and may end early."""
        point, points = self.solve(np.inf, self._start()), []
        if relative:
            scores, explained = np.abs(self._squares.products), [1 - point.deviance / self.null_deviance]
            largest = np.max(scores / self.l1, initial=0) / max(self.penalty.alpha, _LEAST_ALPHA)
            lambdas = lambdas * largest if largest else np.zeros(1)
        for lambda_ in lambdas.tolist():
            points.append(point := self.solve(lambda_, point.standardised))
            if relative and len(points) > 1:
                explained.append(1 - point.deviance / self.null_deviance)
                if len(points) >= _SHORTEST and (explained[-1] > _SATURATED or self._exhausted(explained)):
                    break
        found, deviances, converged = map(np.array, zip(*points, strict=True))
        return Path(lambdas[: len(points)], self.in_own_units(found), deviances, bool(converged.all()))

    @one_blas_thread
    def near(self, path: Path, lambda_: float) -> tuple[Point, float]:
        """The solution at any penalty, from the nearest on a path; and its effective degrees of freedom."""
        nearest = path.coefficients[np.abs(path.lambdas - lambda_).argmin()][self.used]
        point = self.solve(lambda_, nearest * self.scales + (self.used == 0) * (nearest @ self.centres))
        squares = self._squares if lambda_ else self._squares.without_penalty()
        return point, squares.effective_df(self._penalties(lambda_)[1][squares.free - self.free :], point.standardised)


class _Expansion(NamedTuple):
    """The deviance about some coefficients, to second order."""

    at: Array
    deviance: float
    squares: PenalisedSquares


class GeneralizedNet(GaussianNet):
    """Binomial or Poisson, by proximal Newton steps. The last expansion at one penalty is the first at the next."""

    def __init__(self, sample: Sample, family: Family, penalty: Penalty) -> None:
        super().__init__(sample.factor, penalty)
        self.sample, self.family, self.y_scale, data = sample, family, 1.0, sample.data
        self.mean = np.array([data.total(data.y) / self.weight])
        if not family.variance(self.mean)[0] > 1e-14:
            raise FormulaBenchError(f"The response is {self.mean[0]:g} in every row, so there is nothing to predict.")
        self._rows: Array | Part
        if sample.wide:
            self._rows = (sample.columns.dense()[:, self.used] - self.centres) / self.scales
        else:
            self._rows = Part(sample.columns, data)
        self._latest: _Expansion | None = None
        self._found: Array | None = None  # the solution that it gave

    @property
    def _squares(self) -> PenalisedSquares:
        assert self._latest is not None
        return self._latest.squares

    def _start(self) -> Array:
        data = self.sample.data
        offset = 0 if data.offset is None else data.total(data.offset) / self.weight
        return (self.used == 0) * (self.family.link(self.mean) - offset)

    @np.errstate(all="ignore")
    def _expand(self, at: Array) -> _Expansion | None:
        """None where the coefficients are so wild that the deviance overflows."""
        family, data = self.family, self.sample.data
        if isinstance(self._rows, Part):
            factor, deviance, _ = self._rows.step(family, self.in_own_units(at), STEP_DIGITS)
            x, residuals = self._standardised(factor)
        else:
            eta, root = data.plus_offset(self._rows @ at), np.sqrt(self.weight)
            sqrt_weights, target = BlockWeights(*working(family, data, eta, mu := family.link.inverse(eta))).scaled()
            x, residuals = self._rows * (sqrt_weights[:, None] / root), target / root
            deviance = family.deviance(data, mu)
        if not np.isfinite(deviance + residuals.sum()):
            return None
        return _Expansion(at, deviance, PenalisedSquares(x, residuals + x @ at, self.free))

    def _objective(self, here: _Expansion, lambda_: float) -> float:
        (l1, l2), b = self._penalties(lambda_ if lambda_ < np.inf else 0), here.at[self.free :]
        return here.deviance / (2 * self.weight) + float(l1 @ np.abs(b) + l2 @ b**2 / 2)

    def solve(self, lambda_: float, start: Array) -> Point:
        here = self._latest if start is self._found else self._expand(start)
        if here is None:
            raise FormulaBenchError(
                "The fitted means overflow. An offset must be on the link's scale, as log(time) is."
            )
        for _ in range(MAX_STEPS):
            self._latest, (x, target) = here, here.squares.given
            found, optimal = self._descend(here.squares, lambda_, here.at)
            step, residuals = found - here.at, target - x @ here.at
            move, change = np.linalg.norm(self.x @ step), x @ step
            if move < _STILL:
                self._found = found
                return Point(found, here.deviance + self.weight * float(change @ (change - 2 * residuals)), optimal)
            if lambda_ in (0, np.inf) and change @ change < _FLAT * self.family.variance(self.mean)[0] * move**2:
                raise self._separation(step)
            if not np.isfinite(move):  # no halving would mend it
                break
            highest = self._objective(here, lambda_) * (1 + 1e-9) + 1e-14  # rounding must not pass for a rise
            while (there := self._expand(here.at + step)) is None or self._objective(there, lambda_) > highest:
                step = step / 2
            here = there
        return Point(here.at, here.deviance, False)

    def _separation(self, step: Array) -> FormulaBenchError:
        running = self.used[np.abs(step) > 1e-3 * np.abs(step).max()]
        return FormulaBenchError(
            f"There is separation: without a penalty, {listing(self.penalty.names[j - 1] for j in running if j)} can "
            "fit some rows perfectly, and so has no finite estimate. Keep lambda_ and its penalty_factor above 0."
        )

    @cached_property
    def null_deviance(self) -> float:
        penalty, sample = self.penalty, self.sample
        constant = Sample.of(replace(sample.columns, terms=sample.columns.terms[:1]), sample.data)
        null = GeneralizedNet(constant, self.family, penalty._replace(names=[], factors=np.zeros(0)))
        return null.solve(np.inf, null._start()).deviance

    def _exhausted(self, explained: list[float]) -> bool:
        """glmnet has another rule for each family."""
        if self.family.response == "binomial":
            return explained[-1] - explained[-2] < _NO_GAIN
        return explained[-1] - explained[-_SHORTEST] < 10 * _NO_GAIN * explained[-1]


def net_of(sample: Sample, family: Family, penalty: Penalty) -> GaussianNet:
    return GaussianNet(sample.factor, penalty) if family.linear else GeneralizedNet(sample, family, penalty)
