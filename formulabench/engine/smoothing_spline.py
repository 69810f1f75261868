"""The cubic smoothing spline of R's `smooth.spline`, as its help page defines it."""

from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError

MAX_KNOTS = 2_000
SPAR = (-1.5, 1.5)  # the range in which R looks for its smoothing parameter


def knot_count(n: int) -> int:
    """R's default, for so many distinct values."""
    if n < 3200:
        return n if n < 50 else int(2 ** np.interp(n, [50, 200, 800, 3200], np.log2([50, 100, 140, 200])))
    return int(200 + (n - 3200) ** 0.2)


class Smoother:
    """For distinct, increasing values of x, with their weights and mean responses.

    The basis is turned so that both the fit's cross-products and the penalty are diagonal. Each penalty is then cheap.
    """

    def __init__(self, x: Array, y: Array, weights: Array, knots: int) -> None:
        from scipy.interpolate import BSpline
        from scipy.linalg import eigh

        if not 2 <= knots <= min(len(x), MAX_KNOTS) or len(x) < 4:
            raise FormulaBenchError(
                f"A spline needs 4 or more distinct x, and from 2 to {MAX_KNOTS:,} knots among them."
            )
        self.low, self.range, self.weights = x[0], x[-1] - x[0], weights
        scaled = (x - self.low) / self.range
        inner = scaled[np.linspace(1, len(x), knots).astype(int) - 1]
        self.knots, widths = np.pad(inner, 3, "edge"), np.diff(inner)
        design: Any = BSpline.design_matrix(scaled, self.knots, 3)
        nodes = inner[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))  # Gauss's rule, exact here
        bends = BSpline(self.knots, np.eye(knots + 2), 3)(nodes.ravel(), 2)
        products, penalty = (design.T * weights @ design).toarray(), bends.T * np.tile(widths / 2, 2) @ bends
        self.ratio = products.diagonal()[2:-3].sum() / penalty.diagonal()[2:-3].sum()
        shares, self.axes = eigh(products, products + self.ratio * penalty)
        self.shares = np.clip(shares, 0, 1)
        self.shares[-2:] = 1  # straight lines bear no penalty
        self.design, self.effects = design, self.axes.T @ (design.T @ (weights * y))

    def penalty(self, spar: float) -> float:
        return self.ratio * 256 ** (3 * spar - 1)

    def _divisors(self, spar: float) -> Array:
        return self.shares + (1 - self.shares) * 256 ** (3 * spar - 1)

    def df(self, spar: float) -> float:
        return float((self.shares / self._divisors(spar)).sum())

    def coefficients(self, spar: float) -> Array:
        return self.axes @ (self.effects / self._divisors(spar))

    def leverages(self, spar: float) -> Array:
        inverse, local = self.axes / self._divisors(spar) @ self.axes.T, self.design.data.reshape(-1, 4)
        at = self.design.indices.reshape(-1, 4)
        return self.weights * np.einsum("ia,iab,ib->i", local, inverse[at[:, :, None], at[:, None, :]], local)

    def at(self, spar: float, x: Array, deriv: int = 0) -> Array:
        """Beyond the data, it goes on in a straight line."""
        from scipy.interpolate import BSpline

        spline, scaled = BSpline(self.knots, self.coefficients(spar), 3), (x - self.low) / self.range
        inside = scaled.clip(0, 1)
        found = spline(inside, deriv) + (scaled - inside) * spline(inside, 1) * (deriv == 0)
        return found * ((scaled == inside) | (deriv < 2)) / self.range**deriv
