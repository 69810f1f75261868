"""The likelihood of a transformed response in its original units, and when that cannot be trusted.

A density says how likely a small interval is. It stands for a probability only if the responses are spread out. Where
many are tied, a transform that stretches that one value gains likelihood without bound, and predicts nothing better.
"""

from typing import NamedTuple

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.scales import Scale
from formulabench.rlang.values import numbers

TIED_ROWS, TIED_SHARE = 3, 0.05  # at zero, or at an end of the range, at least this many are a point mass
STEEP = 10  # the slope of a transform at zero, over its slope at the nearest other response


def log_jacobians(rows: FittedRows, scale: Scale, weights_are: str) -> Array:
    """What each row adds to the log density."""
    slopes = scale.log_slope(scale.original(rows))
    return slopes * rows.prior_weights if weights_are == "frequencies" else slopes


def log_jacobian(fit: Fit) -> float:
    scale, likelihood, design = fit.scale, fit.likelihood, fit.design
    if scale.plain or likelihood.measure != "density":
        return 0.0

    def of_part(rows: FittedRows) -> float:
        return (
            log_jacobians(rows, scale, likelihood.weights_are)[rows.prior_weights > 0].sum() if rows.frame.count else 0
        )

    key = ("jacobian", design.selection, scale, fit.recipe.weights, likelihood.weights_are)
    with np.errstate(all="ignore"):
        return design.source.once(key, lambda: sum(fit.reduce(of_part)))


class _Ties(NamedTuple):
    value: float  # that the most rows share, among zero and the ends of the range
    rows: int
    zeros: int
    nearest: float  # to zero, of the other responses


def _ties(fit: Fit) -> _Ties:
    design, base, weights = fit.design, fit.scale.base, fit.recipe.weights

    def of_part(frame: Frame) -> tuple[dict[float, int], float]:
        y, prior = numbers(frame.value(base)), frame.numbers(weights)
        y = y if prior is None else y[prior > 0]
        others, ends = y[y != 0], (y.min(initial=np.inf), y.max(initial=-np.inf), 0.0)
        nearest = others[np.abs(others).argmin()] if len(others) else np.inf
        return {end: int(np.count_nonzero(y == end)) for end in ends}, nearest

    def count() -> _Ties:
        parts, nearest = zip(*design.over(lambda frame: frame)(of_part), strict=True)
        seen = [value for part in parts for value, count in part.items() if count]
        counts = {value: sum(part.get(value, 0) for part in parts) for value in (0.0, min(seen), max(seen))}
        value = max(counts, key=counts.__getitem__)
        return _Ties(value, counts[value], counts[0.0], min(nearest, key=abs))

    return design.source.once(("ties", design.selection, base, weights), count)


def density_problem(a: Fit, b: Fit) -> str | None:
    """Why two densities of one response, on different scales or of different distributions, cannot be ranked."""
    alike = a.likelihood.distribution == b.likelihood.distribution
    if (alike and a.scale.steps == b.scale.steps) or {a.likelihood.measure, b.likelihood.measure} != {"density"}:
        return None
    if not np.isfinite(log_jacobian(a) + log_jacobian(b)):
        return "a transform has no density at some responses, as a root has none at zero"
    if alike and a.scale.shape == b.scale.shape:
        return None
    ties = _ties(a)
    if ties.rows >= max(TIED_ROWS, TIED_SHARE * a.nobs):
        return f"{ties.rows:,} responses are tied at {ties.value:g}, which a density can reward without bound"
    for fit in (a, b) if ties.zeros else ():
        at_zero, beside = fit.scale.log_slope(np.array([0, ties.nearest]))
        if at_zero - beside > np.log(STEEP) or not (fit.family is None or fit.family.normal):
            return "the likelihood of the zeros grows without bound as the constant that is added to them shrinks"
    return None
