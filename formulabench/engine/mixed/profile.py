"""Profile limits: the extremes of a function of the parameters, where the likelihood is within reach of its maximum."""

import functools
from collections.abc import Callable

import numpy as np

from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.mixed.search import Coordinates

_STEP = 1e-5  # in standard errors


class Region:
    """In coordinates of about one standard error, in which the search needs few steps."""

    def __init__(self, coordinates: Coordinates, best: Array, critical: float) -> None:
        found = coordinates.evaluate(best)
        self.coordinates, self.best, self.critical, self.top = coordinates, best, critical, found.value
        information = coordinates.measured(best, coordinates.information(best, found))[0]
        information[: coordinates.size, : coordinates.size] += np.eye(coordinates.size)  # for a variance of zero
        self.axes = newton.inverse_factor(information)

    def _room(self, place: bytes) -> tuple[float, Array]:
        found = self.coordinates.evaluate(at := self.best + self.axes @ np.frombuffer(place))
        if not np.isfinite(found.value):
            return -1e6, np.zeros(len(at))
        return found.value - self.top + self.critical**2 / 2, self.coordinates.gradient(at, found) @ self.axes

    def limit(self, target: Callable[[Array], float], side: int) -> float:
        """The least or, with a `side` of 1, the greatest value. NaN if the search fails."""
        from scipy.optimize import minimize

        room, unit = functools.lru_cache(1)(self._room), np.eye(len(self.best))

        def height(place: Array) -> float:
            return side * target(self.best + self.axes @ place)

        def slope(place: Array) -> Array:
            return np.array([height(place + _STEP * axis) - height(place - _STEP * axis) for axis in unit]) / (
                2 * _STEP
            )

        # At a variance of zero every slope vanishes, so the search sets out from beside the maximum.
        beside = 0.3 * np.cos(np.arange(1, len(unit) + 1)) / np.sqrt(len(unit))
        scale = np.linalg.norm(uphill := slope(beside)) or 1
        constraint = {"type": "ineq", "fun": lambda x: room(x.tobytes())[0], "jac": lambda x: room(x.tobytes())[1]}
        for reach in (0.8, 0.2):
            found = minimize(  # type: ignore[call-overload]
                lambda place: (height(beside) - height(place)) / scale, beside + reach * self.critical * uphill / scale,
                jac=lambda place: -slope(place) / scale, method="SLSQP", constraints=[constraint], tol=1e-10,
                options={"maxiter": 200},
            )  # fmt: skip
            if found.success and room(found.x.tobytes())[0] > -1e-6:
                return side * height(found.x)
        return np.nan
