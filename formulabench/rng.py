"""R's random numbers: the same seed gives the same draws.

R and NumPy share the Mersenne Twister, and differ in how they seed it and convert its 32-bit words. The stream here
is the package's own, so NumPy's global state is never touched.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from formulabench.errors import FormulaBenchError, one_of
from formulabench.options import checks_options

__all__ = ["rnorm", "runif", "sample", "set_seed"]

MAX_DRAWS = 50_000_000
_MAX_POPULATION = 2**31 - 1
_SPARSE = 10_000_000  # from more values than this, R draws again on a repeat, instead of shuffling
_BATCH = 8192  # candidates that rejection sampling tests at once
_LEAST = 0.5 / (2**32 - 1)  # a uniform draw is never 0
_MAX_WEIGHTS = 200  # above this, R draws with replacement by another method


class _Stream:
    def __init__(self, twister: np.random.MT19937) -> None:
        self.twister, self.rounding, self.seeded = twister, False, False

    def uniform(self, count: int) -> NDArray[np.float64]:
        return np.maximum(self.twister.random_raw(count) / 2**32, _LEAST)

    def candidates(self, count: int, bound: int) -> NDArray[np.int64]:
        """Numbers with enough bits to reach `bound`, taken 16 from each word."""
        words = 1 if bound <= 2**15 else 2
        halves = (self.twister.random_raw(count * words) >> 16).astype(np.int64)
        return halves if words == 1 else halves[::2] << 16 | halves[1::2]

    def below(self, bound: int, count: int) -> NDArray[np.int64]:
        """Independent draws from 0 to `bound` - 1."""
        if self.rounding:
            return (bound * self.uniform(count)).astype(np.int64)
        found = [np.zeros(0, np.int64)]
        while count:  # drawing only as many as are still needed leaves the stream in the same state as R's
            proposals = self.candidates(count, bound) % (1 << (bound - 1).bit_length())
            found.append(proposals[proposals < bound])
            count -= len(found[-1])
        return np.concatenate(found)

    def below_decreasing(self, bound: int, count: int) -> NDArray[np.int64]:
        """One draw below `bound`, one below `bound` - 1, and so on."""
        if self.rounding:
            return ((bound - np.arange(count)) * self.uniform(count)).astype(np.int64)
        found = [np.zeros(0, np.int64)]
        while count:
            span = 1 << (bound - 1).bit_length()  # valid until the bound falls to half of it
            proposals = self.candidates(min(count, bound - span // 2, _BATCH), bound) & (span - 1)
            # Each accepted candidate lowers the bound for later ones, so iterate to a fixed point (a few passes).
            accepted = proposals < bound
            while not np.array_equal(accepted, again := proposals < bound - accepted.cumsum() + accepted):
                accepted = again
            found.append(proposals[accepted])
            bound, count = bound - len(found[-1]), count - len(found[-1])
        return np.concatenate(found)


_STREAM = _Stream(np.random.MT19937())


def next_uniform() -> float:
    """One draw, for the algorithms that do not know how many they need."""
    return _STREAM.twister.random_raw() / 2**32 or _LEAST


def bernoulli(probs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The draws of `variates.binomial` for single trials, all at once. Each probability lies between 0 and 1."""
    u = _STREAM.uniform(len(probs))
    return np.where(probs > 0.5, u < probs, u >= 1 - probs).astype(float)


def choose_sampler(kind: str) -> None:
    _STREAM.rounding = one_of("sample_kind", kind, ["Rejection", "Rounding", "default"]) == "Rounding"


@checks_options
def set_seed(seed: int | None, sample_kind: str = "Rejection") -> None:
    """Start R's stream of random numbers. `sample_kind="Rounding"` is the sampler of R before 3.6, as in older books.

    >>> fb.set_seed(1, sample_kind="Rounding")
    >>> fb.sample(10, 3).tolist()
    [3, 4, 5]
    """
    if seed is not None and not (isinstance(seed, int | float | np.number) and abs(seed) <= _MAX_POPULATION):
        raise FormulaBenchError(
            f"The seed must be a whole number of at most {_MAX_POPULATION:,} in size, not {seed!r}."
        )
    choose_sampler(sample_kind)
    _STREAM.twister, _STREAM.seeded = _twister(seed), seed is not None


def is_seeded() -> bool:
    return _STREAM.seeded


@contextlib.contextmanager
def aside(seed: int) -> Iterator[None]:
    """Draw from a seed, and then go on with the stream as it was."""
    before, _STREAM.twister = _STREAM.twister, _twister(seed)
    try:
        yield
    finally:
        _STREAM.twister = before


def _twister(seed: int | None) -> np.random.MT19937:
    twister = np.random.MT19937()
    if seed is not None:
        words = [int(seed)]
        for _ in range(51 + 624):  # a congruential generator fills the state, after a burn-in
            words.append((69069 * words[-1] + 1) % 2**32)
        key = np.array(words[-624:], np.uint32)
        twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    return twister


def _count(n: Any, name: str = "n", maximum: int = MAX_DRAWS) -> int:
    if not (isinstance(n, int | float | np.number) and 0 <= n <= maximum):
        raise FormulaBenchError(f"{name} must be a count from 0 to {maximum:,}, not {n!r}.")
    return int(n)


def _shifted(standard: Callable[[int], Any], count: int, location: Any, scale: Any, problem: str) -> Any:
    if isinstance(scale, float) and scale > 0:
        return location + scale * standard(count)
    if np.any(scale < 0) and count:
        raise FormulaBenchError(problem)
    out, scale = np.full(count, location), np.broadcast_to(scale, count)
    out[scale > 0] += scale[scale > 0] * standard(int(np.count_nonzero(scale)))  # a constant uses no draw
    return out


def _recycled(n: Any, *parameters: ArrayLike) -> list[Any]:
    """The count of draws, and each parameter: one number, or one for each draw."""
    count = _count(n) if isinstance(n, int | float) or not np.ndim(n) else len(n)
    if all(isinstance(x, int | float) and math.isfinite(x) for x in parameters):
        return [count, *map(float, parameters)]  # type: ignore[arg-type]
    arrays = [np.ravel(x) for x in parameters]
    if not all(len(x) and x.dtype.kind in "biuf" and np.isfinite(x).all() for x in arrays):
        raise FormulaBenchError("The parameters of the distribution must be finite numbers.")
    return [count, *(np.resize(x.astype(float), count) if len(x) > 1 else float(x[0]) for x in arrays)]


@checks_options
def runif(n: int, min: ArrayLike = 0, max: ArrayLike = 1) -> NDArray[np.float64]:
    """Uniform draws.

    >>> fb.set_seed(42)
    >>> fb.runif(3).round(4).tolist()
    [0.9148, 0.9371, 0.2861]
    """
    count, low, high = _recycled(n, min, max)
    return _shifted(_STREAM.uniform, count, low, high - low, "In runif(), max must not be below min.")


@checks_options
def rnorm(n: int, mean: ArrayLike = 0, sd: ArrayLike = 1) -> NDArray[np.float64]:
    """Normal draws, by inversion.

    >>> fb.set_seed(1)
    >>> fb.rnorm(3).round(4).tolist()
    [-0.6265, 0.1836, -0.8356]
    """
    from scipy.special import ndtri

    def standard(count: int) -> NDArray[np.float64]:
        pairs = _STREAM.uniform(2 * count)  # one draw has too few bits for the tails
        return ndtri((np.floor(2**27 * pairs[::2]) + pairs[1::2]) / 2**27)

    count, location, scale = _recycled(n, mean, sd)
    return _shifted(standard, count, location, scale, "In rnorm(), sd must not be negative.")


@checks_options
def sample(x: Any, size: int | None = None, replace: bool = False, prob: ArrayLike | None = None) -> NDArray[Any]:
    """Draw from the values of `x` or, if it is a number, from 1 to `x`. As in R, those count from 1.

    >>> fb.set_seed(1)
    >>> fb.sample(10, 3).tolist(), fb.sample(["a", "b"], 4, replace=True).tolist()
    ([9, 4, 7], ['a', 'b', 'a', 'a'])
    """
    count = len(x) if np.ndim(x) else _count(x, "x", _MAX_POPULATION)
    size = _count(count if size is None else size, "size")
    if size > count and not (replace and count):
        raise FormulaBenchError(f"A sample of {size:,} cannot be drawn from {count:,} values without replace=True.")
    if prob is not None:
        indices = _weighted(np.asarray(prob, float), count, size, replace)
    else:
        indices = _STREAM.below(count, size) if replace else _without_replacement(count, size)
    return np.asarray(x)[indices] if np.ndim(x) else indices + 1


def seeded_indices(count: int, size: int, seed: int) -> NDArray[np.int64]:
    """R's `set.seed(seed); sample(count, size) - 1`, from a stream of its own."""
    return _without_replacement(count, size, _Stream(_twister(seed)))


def _without_replacement(count: int, size: int, stream: _Stream = _STREAM) -> NDArray[np.int64]:
    if count > _SPARSE and size <= count / 2:
        seen: dict[int, None] = {}
        while len(seen) < size:
            seen |= dict.fromkeys(stream.below(count, size - len(seen)).tolist())
        return np.array(list(seen), np.int64)
    return _from_urn(stream.below_decreasing(count, size), count)


def _from_urn(indices: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """The values at `indices` of an urn that starts as 0, 1, 2, ... Each drawn value is replaced by the last."""
    draws = np.arange(len(indices))
    # At each draw, the last value was moved there by an earlier draw or has never moved. Trace it to its origin.
    origin, emptied = draws.copy(), count - 1 - indices
    late = np.flatnonzero(emptied < len(indices))
    origin[emptied[late]] = 0
    np.maximum.at(origin, emptied[late], late)
    while not np.array_equal(origin, further := origin[origin]):
        origin = further
    # A position that is drawn again gives the value that its previous draw moved there.
    position, draw = np.divmod(np.sort(indices * len(indices) + draws), max(1, len(indices)))
    again = np.flatnonzero(position[1:] == position[:-1])
    drawn = indices.copy()
    drawn[draw[again + 1]] = count - 1 - origin[draw[again]]
    return drawn


def _weighted(weights: NDArray[np.float64], count: int, size: int, replace: bool) -> NDArray[np.int64]:
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise FormulaBenchError(f"prob needs one weight of 0 or more for each of the {count:,} values.")
    if (weights > 0).sum() < (1 if replace else size):
        raise FormulaBenchError("Too few of the weights in prob are above 0 for a sample of this size.")
    probabilities = weights / weights.sum()
    if replace and (count * probabilities > 0.1).sum() > _MAX_WEIGHTS:
        raise FormulaBenchError(
            f"With replacement, R's draws are matched for up to {_MAX_WEIGHTS} weights. For more, use NumPy."
        )
    order = np.array(_decreasing_order(probabilities.tolist()), np.int64)
    if replace:
        return order[np.searchsorted(probabilities[order].cumsum()[:-1], _STREAM.uniform(size))]
    picks = []
    for draw in _STREAM.uniform(size):
        edges = probabilities[order].cumsum()
        picks.append(order[position := np.searchsorted(edges[:-1], draw * edges[-1])])
        order = np.delete(order, position)
    return np.array(picks, np.int64)


def _decreasing_order(weights: Sequence[float]) -> list[int]:
    """The indices of the weights in decreasing order, by heapsort: R's draws depend on how that orders ties."""
    heap = list(range(len(weights)))

    def sift_down(parent: int, end: int) -> None:
        while children := [child for child in (2 * parent + 1, 2 * parent + 2) if child < end]:
            child = min(children, key=lambda position: weights[heap[position]])
            if weights[heap[parent]] <= weights[heap[child]]:
                return
            heap[parent], heap[child], parent = heap[child], heap[parent], child

    for parent in reversed(range(len(heap) // 2)):
        sift_down(parent, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        sift_down(0, end)
    return heap
