"""The numbers behind pictures of data: round breaks, bins, hinges, kernel densities and lowess."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array

_ROUNDING = 1e-10  # of a unit: how far a value may lie past a round number, and still count as on it


def pretty(low: float, high: float, count: int = 5, least: int | None = None) -> Array:
    """About `count` intervals, and no fewer than `least`, of 1, 2 or 5 times a power of 10, that cover the range."""
    least, size = count // 3 if least is None else least, max(abs(low), abs(high))
    if high - low > 4 * max(count, 1) * size * np.finfo(float).eps:
        wanted = (high - low) / max(count, 1)
    else:
        wanted = 0.75 * (9 + size / 10 if size > 10 else size or 1) / max(least, 1)
    unit = base = 10.0 ** math.floor(math.log10(wanted))
    for multiple, bias in ((2, 1.5), (5, 2.75), (10, 1.5)):  # towards the larger unit, as in R's help
        if multiple * base - wanted < bias * (wanted - unit):
            unit = multiple * base
    first, last = math.floor(low / unit + _ROUNDING), math.ceil(high / unit - _ROUNDING)
    lacking = max(0, least - (last - first))
    below = (lacking + (first >= 0)) // 2  # an odd one goes towards zero
    first, last = first - below, last + lacking - below
    steps = np.arange(first, last + 1, dtype=float)
    return steps * unit if base >= 1 or base < 1e-20 else steps * round(unit / base) / round(1 / base)


def quantiles(present: Array, probs: Any, rule: Any = "linear") -> Array:
    """NumPy's, which by themselves are NaN next to an infinite value."""
    if not len(present) or np.isnan(present).any():
        return np.full(len(probs), np.nan)
    if np.isfinite(present).all():
        return np.quantile(present, probs, method=rule)
    ordered, at = np.sort(present), np.quantile(np.arange(len(present)), probs, method=rule)
    low, high = ordered[np.floor(at).astype(int)], ordered[np.ceil(at).astype(int)]
    return np.where(np.isinf(low) | np.isinf(high), low + high, low + at % 1 * (high - low))


def _spread(x: Array) -> float:
    return float(np.ptp(quantiles(x, [0.25, 0.75])))


def _bins_of_width(x: Array, width: float) -> int:
    return max(1, math.ceil(np.ptp(x) / width * len(x) ** (1 / 3))) if width > 0 else 1


def _freedman_diaconis(x: Array) -> int:
    """If the quartiles are tied, quantiles further out serve."""
    rounded = np.array([float(f"{value:.5g}") for value in x])
    shares = 0.25 / 2 ** np.arange(8)
    widths = (np.ptp(np.quantile(rounded, [share, 1 - share])) / (1 - 2 * share) for share in shares)
    return _bins_of_width(x, next((width for width in widths if width), 3.5 * _deviation(x)))


def _deviation(x: Array) -> float:
    return float(x.std(ddof=1)) if len(x) > 1 else 0.0


BIN_RULES: dict[str, Callable[[Array], int]] = {
    "sturges": lambda x: math.ceil(math.log2(len(x)) + 1),
    "scott": lambda x: _bins_of_width(x, 3.5 * _deviation(x)),
    "fd": _freedman_diaconis,
}


def bin_counts(x: Array, breaks: Array, right: bool = True, include_lowest: bool = True) -> Array:
    """The values in each interval. One within 1e-7 of a bin's width from a break counts as on it."""
    widths = np.diff(breaks)
    typical = np.median(widths) if len(breaks) > 5 else np.ptp(x) if len(breaks) <= 3 else widths.min()
    shifts = np.full(len(breaks), 1e-7 * typical * (1 if right else -1))
    shifts[0 if right else -1] *= -1 if include_lowest else 1
    places = np.searchsorted(breaks + shifts, x, "left" if right else "right")
    if include_lowest:
        places[x == breaks[0 if right else -1]] = 1 if right else len(widths)
    return np.bincount(places, minlength=len(breaks) + 1)[1:-1]


def overlapping_intervals(x: Array, count: int, overlap: float) -> Array:
    """The least and the greatest value of each. They hold equally many, and neighbours share `overlap` of those."""
    ordered, size = np.sort(x), len(x) / (count * (1 - overlap) + overlap)
    starts = np.arange(count) * (1 - overlap) * size
    places = np.round(np.column_stack([starts + 1, starts + size])).astype(int) - 1
    return np.unique(ordered[np.clip(places, 0, len(x) - 1)], axis=0)


class Box(NamedTuple):
    stats: Array  # the ends of the whiskers, the hinges and the median, in order
    n: int
    conf: Array  # of the notch
    out: Array  # the places of the values beyond the whiskers


def box(x: Array, reach: float = 1.5) -> Box:
    """Tukey's box. Its whiskers end at the last values within `reach` of its length, or with 0 at the extremes."""
    ordered = np.sort(x[~np.isnan(x)])
    if not (count := len(ordered)):
        return Box(np.full(5, np.nan), 0, np.full(2, np.nan), np.zeros(0, int))
    hinge = (count + 3) // 2 / 2
    depths = np.array([1, hinge, (count + 1) / 2, count + 1 - hinge, count]) - 1
    stats = (ordered[np.floor(depths).astype(int)] + ordered[np.ceil(depths).astype(int)]) / 2
    length = stats[3] - stats[1]
    out = ((x < stats[1] - reach * length) | (x > stats[3] + reach * length)) & (reach > 0)
    stats[[0, 4]] = np.nanmin(x[~out]), np.nanmax(x[~out])
    return Box(stats, count, stats[2] + np.array([-1.58, 1.58]) * length / math.sqrt(count), np.flatnonzero(out))


def plotting_positions(ranks: Array, count: int, offset: float | None = None) -> Array:
    """R's `ppoints`, at ranks that count from 1."""
    offset = (3 / 8 if count <= 10 else 1 / 2) if offset is None else offset
    return (ranks - offset) / (count + 1 - 2 * offset)


BANDWIDTHS: dict[str, Callable[[Array], float]] = {
    "nrd0": lambda x: 0.9 * (min(_deviation(x), _spread(x) / 1.34) or _deviation(x) or abs(x[0]) or 1) * len(x) ** -0.2,
    "nrd": lambda x: 1.06 * min(_deviation(x), _spread(x) / 1.34) * len(x) ** -0.2,
}
# Each on (-1, 1), with its variance there.
_BOUNDED: dict[str, tuple[Callable[[Array], Array], float]] = {
    "epanechnikov": (lambda u: 0.75 * (1 - u**2), 1 / 5),
    "rectangular": (lambda u: 0.5 + 0 * u, 1 / 3),
    "triangular": (lambda u: 1 - np.abs(u), 1 / 6),
    "biweight": (lambda u: 15 / 16 * (1 - u**2) ** 2, 1 / 7),
    "cosine": (lambda u: (1 + np.cos(np.pi * u)) / 2, 1 / 3 - 2 / np.pi**2),
    "optcosine": (lambda u: np.pi / 4 * np.cos(np.pi * u / 2), 1 - 8 / np.pi**2),
}
KERNELS = ("gaussian", *_BOUNDED)


def _kernel(name: str, u: Array) -> Array:
    """Scaled to a variance of 1."""
    if name == "gaussian":
        return np.exp(-(u**2) / 2) / math.sqrt(2 * math.pi)
    curve, variance = _BOUNDED[name]
    u = u * math.sqrt(variance)
    return np.where(np.abs(u) < 1, curve(u), 0) * math.sqrt(variance)


def kernel_density(x: Array, weights: Array, at: Array, bandwidth: float, kernel: str = "gaussian") -> Array:
    """At evenly spaced points. As in R, the mass is first shared among a grid of 512 points or more."""
    from scipy.signal import fftconvolve

    size = max(512, 2 ** math.ceil(math.log2(len(at))))
    grid, step = np.linspace(at[0] - 4 * bandwidth, at[-1] + 4 * bandwidth, size, retstep=True)
    place = np.clip((x - grid[0]) / step, -1, size) + 1  # in a grid with a spare point at each end
    left, share = place.astype(int), place % 1
    mass = np.bincount(left, weights * (1 - share), size + 3) + np.bincount(left + 1, weights * share, size + 3)
    curve = _kernel(kernel, np.arange(1 - size, size) * step / bandwidth) / bandwidth
    return np.interp(at, grid, np.maximum(0, fftconvolve(curve, mass[1 : size + 1], "valid")))


def lowess_anchors(x: Array, delta: float) -> list[int]:
    """The places in a sorted `x` at which a line is fitted. Those between, within `delta`, are interpolated."""
    places = [0]
    while (following := int(np.searchsorted(x, x[places[-1]], "right"))) < len(x):
        places.append(max(following, int(np.searchsorted(x, x[places[-1]] + delta, "right")) - 1))
    return places


def lowess(x: Array, y: Array, anchors: list[int], share: float = 2 / 3, iterations: int = 3) -> Array:
    """Cleveland's (1979) robust local lines, for a sorted `x`. That of statsmodels fails where neighbours are tied."""
    near, robust = min(len(x), max(2, int(share * len(x) + 1e-7))), np.ones(len(x))
    for _ in range(iterations + 1):
        fitted = np.interp(x, x[anchors], [_local_line(x, y, robust, place, near) for place in anchors])
        errors = np.abs(y - fitted)
        if (scale := 6 * np.median(errors)) <= 1e-7 * errors.mean():
            break
        robust = _tapered(errors / scale, 2)
    return fitted


def _tapered(distance: Array, power: int) -> Array:
    """The bisquare or the tricube. Cleveland's program rounds their ends, and R's numbers follow from that."""
    curve = math.prod([1 - math.prod([distance] * power)] * power)  # `**` is several times slower
    return np.where(distance <= 0.001, 1, np.where(distance <= 0.999, curve, 0))


def _local_line(x: Array, y: Array, robust: Array, place: int, near: int) -> float:
    distance = np.abs(offset := x - x[place])
    radius = np.partition(distance, near - 1)[near - 1]
    weights = robust * (_tapered(distance / radius, 3) if radius else distance == 0)
    if not (total := weights.sum()):
        return float(y[place])
    weights /= total
    centred = offset - (middle := weights @ offset)
    variance = weights @ centred**2
    slope = weights @ (centred * y) / variance if math.sqrt(variance) > 0.001 * (x[-1] - x[0]) else 0
    return float(weights @ y - slope * middle)


def interpolated(x: Array, y: Array, at: Array) -> Array:
    """By R's default spline, whose third derivative at each end is that of the cubic through the last four points."""
    from scipy.interpolate import make_interp_spline

    x, first = np.unique(x, return_index=True)
    if len(y := y[first]) < 4:
        return np.polyval(np.polyfit(x, y, len(x) - 1), at)
    left, right = ([(3, 6 * np.polyfit(x[end] - x[end][0], y[end], 3)[0])] for end in (slice(4), slice(-4, None)))
    return make_interp_spline(x, y, bc_type=(left, right))(at)  # type: ignore[arg-type]
