"""Profile limits: the extremes of a function of the parameters, where the likelihood is within reach of its maximum."""

import functools
from collections.abc import Callable

import numpy as np

from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.mixed.search import Coordinates

_STEP, _FAR = 1e-5, 100  # in standard errors


class Region:
    """In coordinates of about one standard error, in which the search needs few steps."""

    def __init__(self, coordinates: Coordinates, best: Array, critical: float) -> None:
        found = coordinates.evaluate(best)
        self.coordinates, self.best, self.critical, self.top = coordinates, best, critical, found.value
        information = coordinates.measured(best, found)[0]
        information[: coordinates.size, : coordinates.size] += np.eye(coordinates.size)  # for a variance of zero
        self.axes, self.tolerance = newton.inverse_factor(information), max(found.rounding, 1e-10)

    def _slack(self, point: bytes) -> tuple[float, Array]:
        found = self.coordinates.evaluate(at := self.best + self.axes @ np.frombuffer(point))
        if not np.isfinite(found.value):
            return -1e6, np.zeros(len(at))
        return found.value - self.top + self.critical**2 / 2, self.coordinates.gradient(at, found) @ self.axes

    @np.errstate(all="ignore")  # a wild step is taken back
    def limit(self, target: Callable[[Array], float], side: int) -> float:
        """The least or, with a `side` of 1, the greatest value. NaN if the search fails."""
        from scipy.optimize import minimize

        slack, unit = functools.lru_cache(1)(self._slack), np.eye(len(self.best))

        def height(point: Array) -> float:
            return side * target(self.best + self.axes @ point)

        def slope(point: Array) -> Array:
            return np.array([height(point + _STEP * axis) - height(point - _STEP * axis) for axis in unit]) / (
                2 * _STEP
            )

        # At a variance of zero every slope vanishes, so the search sets out from beside the maximum.
        beside = 0.3 * np.cos(np.arange(1, len(unit) + 1)) / np.sqrt(len(unit))
        scale = np.linalg.norm(uphill := slope(beside)) or 1
        constraint = {"type": "ineq", "fun": lambda x: slack(x.tobytes())[0], "jac": lambda x: slack(x.tobytes())[1]}
        for reach in (0.8, 0.2):
            found = minimize(  # type: ignore[call-overload]
                lambda point: (height(beside) - height(point)) / scale, beside + reach * self.critical * uphill / scale,
                jac=lambda point: -slope(point) / scale, method="SLSQP", constraints=[constraint],
                tol=self.tolerance, bounds=[(-_FAR, _FAR)] * len(unit), options={"maxiter": 200},
            )  # fmt: skip
            if found.success and slack(found.x.tobytes())[0] > -1e-6 - self.tolerance and np.abs(found.x).max() < _FAR:
                return side * height(found.x)
        return np.nan
