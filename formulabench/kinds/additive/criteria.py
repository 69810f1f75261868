"""The criteria that choose smoothing parameters, with their derivatives in the parameters' logarithms.

Each is on the scale of minus a log-likelihood, so that one tolerance serves all. Gradients are exact. Hessians hold the
weights fixed, which is exact for a linear model and close for the others. See Wood (2008, 2011).
"""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.kinds.additive.penalised import Factorised, Minimum, Problem


class Slopes(NamedTuple):
    gradient: Array
    hessian: Array


def moves_of(minimum: Minimum, shares: Array) -> Array:
    """A column for each penalty: the derivatives of the coordinates. `shares` has each one's part of the diagonal."""
    return -minimum.observed.solve((shares * minimum.at.coordinates).T)


@dataclass(frozen=True)
class Criterion(abc.ABC):
    name: str
    nobs: int
    gamma: float  # above 1, it favours smoother fits

    @abc.abstractmethod
    def value(self, minimum: Minimum) -> float: ...

    @abc.abstractmethod
    def slopes(self, problem: Problem, minimum: Minimum, shares: Array) -> Slopes: ...

    def score(self, minimum: Minimum) -> float:
        """As mgcv reports it."""
        return self.value(minimum)


class PredictionError(Criterion):
    """GCV; or where the dispersion is known, UBRE, which is AIC in other units."""

    def value(self, minimum: Minimum) -> float:
        n, deviance, used = self.nobs, minimum.at.deviance, self.gamma * minimum.edf.sum()
        if self.name == "UBRE":
            return deviance / 2 + used
        return n / 2 * np.log(deviance / n) - n * np.log1p(-used / n) if used < n else np.inf

    def score(self, minimum: Minimum) -> float:
        mean = 2 * self.value(minimum) / self.nobs
        return mean - 1 if self.name == "UBRE" else np.exp(mean)

    def slopes(self, problem: Problem, minimum: Minimum, shares: Array) -> Slopes:
        at, moves, inverse = minimum.at, moves_of(minimum, shares), minimum.expected.inverse
        pull = minimum.penalty * at.coordinates
        cross = shares * minimum.observed.solve(pull) @ moves
        deviance = Slopes(
            first := -2 * pull @ moves, np.diag(first) + 2 * (moves.T @ at.observed @ moves + cross + cross.T)
        )
        lost = inverse * np.sqrt(minimum.penalty)
        kept = inverse - lost @ lost.T
        first = -shares @ kept.diagonal()
        edf = Slopes(
            first + problem.trace_slopes(at, False, lost, moves),
            np.diag(first) + 2 * shares @ (inverse * kept) @ shares.T,
        )
        if self.name == "UBRE":
            return Slopes(*(a / 2 + self.gamma * b for a, b in zip(deviance, edf, strict=True)))
        left = self.nobs / self.gamma - minimum.edf.sum()
        a, b = deviance.gradient / at.deviance, edf.gradient / left
        hessian = (deviance.hessian / at.deviance - np.outer(a, a)) / 2 + edf.hessian / left + np.outer(b, b)
        return Slopes(self.nobs * (a / 2 + b), self.nobs * hessian)


class Saturated(NamedTuple):
    """The log-likelihood of a perfect fit, as it depends on the dispersion."""

    value: Callable[[float], float]
    slope: Callable[[float], float] | None  # in the logarithm of the dispersion; None if that is known to be 1


@dataclass(frozen=True)
class Marginal(Criterion):
    """Laplace's approximation to the likelihood with the penalised coordinates integrated out; for REML, all."""

    saturated: Saturated
    free: Array  # marks the unpenalised coordinates
    log_scale: float  # the log determinant that whitening took from them

    @property
    def _restricted(self) -> int:
        return int(self.free.sum()) * (self.name == "REML")

    def dispersion(self, minimum: Minimum) -> float:
        """The one that is best at this minimum."""
        from scipy.optimize import brentq

        if (slope := self.saturated.slope) is None:
            return 1.0
        half, spent = minimum.value / 2, self.gamma * self._restricted / 2

        def excess(log_dispersion: float) -> float:
            return half * np.exp(-log_dispersion) + slope(np.exp(log_dispersion)) + spent

        normal = np.log(half / (self.nobs / 2 - spent))  # which is the answer for all but the gamma family
        return np.exp(normal if abs(excess(normal)) < 1e-12 * self.nobs else brentq(excess, normal - 9, normal + 1))

    def _integrated(self, minimum: Minimum) -> tuple[Array, Factorised]:
        if self.name == "REML":
            return np.arange(len(self.free)), minimum.observed
        own = np.flatnonzero(~self.free)
        return own, Factorised(minimum.at.observed[np.ix_(own, own)], minimum.penalty[own])

    def value(self, minimum: Minimum) -> float:
        dispersion = self.dispersion(minimum)
        determinants = self._integrated(minimum)[1].log_determinant - np.log(minimum.penalty[~self.free]).sum()
        if self.name == "REML":
            determinants += self.log_scale - self._restricted * np.log(2 * np.pi * dispersion / self.gamma)
        return (minimum.value / (2 * dispersion) - self.saturated.value(dispersion)) / self.gamma + determinants / 2

    def slopes(self, problem: Problem, minimum: Minimum, shares: Array) -> Slopes:
        at, moves, (own, integrated) = minimum.at, moves_of(minimum, shares), self._integrated(minimum)
        weight, pulls = 1 / (self.dispersion(minimum) * self.gamma), shares * at.coordinates
        penalties, parts = pulls @ at.coordinates, shares[:, ~self.free] / minimum.penalty[~self.free]
        first = weight * penalties + shares[:, own] @ integrated.inverse.diagonal() - parts.sum(axis=1)
        hessian = np.diag(first) + 2 * weight * pulls @ moves + parts @ parts.T
        hessian -= shares[:, own] @ integrated.inverse**2 @ shares[:, own].T
        if self.saturated.slope:  # the dispersion follows
            hessian -= weight * np.outer(penalties, penalties) / minimum.value
        factor = np.zeros((len(self.free), len(own)))
        factor[own] = integrated.inverse_factor
        return Slopes((first + problem.trace_slopes(at, True, factor, moves)) / 2, hessian / 2)
