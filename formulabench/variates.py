"""Single draws from the common distributions, by the algorithms that R's help pages cite, on R's stream.

The short names are those of the papers. Most of the algorithms reject some draws, so they cannot work on arrays.
"""

import itertools
import math
import sys
from statistics import NormalDist

from formulabench.rng import next_uniform as uniform

_LOG_2, _ROOT_2_PI = math.log(2), math.sqrt(2 * math.pi)
_LOG_LARGEST = math.log(sys.float_info.max)
_PARTIAL_SUMS = list(itertools.accumulate(_LOG_2**k / math.factorial(k) for k in range(1, 17)))
_GAMMA_Q = (0.04166669, 0.02083148, 0.00801191, 0.00144121, -7.388e-5, 2.4511e-4, 2.424e-4)
_GAMMA_A = (0.3333333, -0.250003, 0.2000062, -0.1662921, 0.1423657, -0.1367177, 0.1233795)
_normal_quantile = NormalDist().inv_cdf


def _series(coefficients: tuple[float, ...], x: float) -> float:
    return sum(c * x**power for power, c in enumerate(coefficients, 1))


def normal() -> float:
    return _normal_quantile((int(2**27 * uniform()) + uniform()) / 2**27)


def exponential() -> float:
    """Algorithm SA of Ahrens and Dieter (1972)."""
    shift, u = 0.0, 2 * uniform()
    while u <= 1:
        shift, u = shift + _LOG_2, 2 * u
    if (u := u - 1) <= _LOG_2:
        return shift + u
    count = next((k for k, total in enumerate(_PARTIAL_SUMS, 1) if u <= total), len(_PARTIAL_SUMS))
    return shift + _LOG_2 * min(uniform() for _ in range(count))


def gamma(shape: float, scale: float = 1) -> float:
    return shape and scale and scale * (_small_gamma(shape) if shape < 1 else _large_gamma(shape))


def _small_gamma(a: float) -> float:
    """Algorithm GS of Ahrens and Dieter (1974)."""
    b = 1 + a / math.e
    while True:
        p = b * uniform()
        x = p ** (1 / a) if p < 1 else -math.log((b - p) / a)
        if exponential() >= (x if p < 1 else (1 - a) * math.log(x)):
            return x


def _large_gamma(a: float) -> float:
    """Algorithm GD of Ahrens and Dieter (1982a)."""
    s, t = math.sqrt(a - 0.5), normal()
    if t >= 0 or (5.656854 - 12 * s) * (u := uniform()) <= t**3:
        return (s + t / 2) ** 2

    def log_quotient(t: float) -> float:
        v = t / (2 * s)
        rest = t * t / 2 * _series(_GAMMA_A, v) if abs(v) <= 0.25 else t * t / 4 - s * t + 2 * s * s * math.log1p(v)
        return _series(_GAMMA_Q, 1 / a) + rest

    if s + t / 2 > 0 and math.log(1 - u) <= log_quotient(t):
        return (s + t / 2) ** 2
    if a <= 3.686:
        b, sigma, c = 0.463 + s + 0.178 * s * s, 1.235, 0.195 / s - 0.079 + 0.16 * s
    elif a <= 13.022:
        b, sigma, c = 1.654 + 0.0076 * s * s, 1.68 / s + 0.275, 0.062 / s + 0.024
    else:
        b, sigma, c = 1.77, 0.75, 0.1515 / s
    while True:
        e, u = exponential(), 2 * uniform() - 1
        t = b + math.copysign(sigma * e, u)
        if t >= -0.71874483771719 and c * abs(u) <= math.expm1(log_quotient(t)) * math.exp(e - t * t / 2):
            return (s + t / 2) ** 2


def chi_square(df: float, ncp: float = 0) -> float:
    return gamma(poisson(ncp / 2), 2) + gamma(df / 2, 2)


def mean_square(df: float) -> float:
    return 1.0 if df == math.inf else chi_square(df) / df


def beta(first: float, second: float) -> float:
    """Algorithms BB and BC of Cheng (1978). BC is for a shape of 1 or less."""
    low, high = sorted([first, second])
    total, small = low + high, low <= 1
    a, b, spread = (high, low, 1 / low) if small else (low, high, math.sqrt((total - 2) / (2 * low * high - total)))
    while True:
        u1, u2 = uniform(), uniform()
        if small and _beyond_beta(u1, u2, a, b):
            continue
        v = spread * math.log(u1 / (1 - u1))
        w = min(a * math.exp(v), sys.float_info.max) if v <= _LOG_LARGEST else sys.float_info.max
        if total * math.log(total / (b + w)) + (a + 1 / spread) * v - 1.3862944 >= math.log(u1 * u1 * u2):
            return (b if (first == low) == small else w) / (b + w)


def _beyond_beta(u1: float, u2: float, a: float, b: float) -> bool:
    """BC's quick rejections, which also hold where a tiny shape makes the full test overflow."""
    delta, z = 1 + a - b, u1 * u1 * u2
    if u1 < 0.5:
        return u2 / 4 + z - u1 * u2 >= delta * (0.0138889 + 0.0416667 * b) / (a / b - 0.777778)
    return z >= 0.25 + (0.5 + 0.25 / delta) * b


def poisson(mu: float) -> float:
    """Algorithm PD of Ahrens and Dieter (1982b), which inverts where the mean is below 10."""
    if mu >= 10:
        return _large_poisson(mu)
    k, mass, u = 0, math.exp(-mu), mu and uniform()
    while u > mass:
        k, u, mass = k + 1, u - mass, mass * mu / (k + 1)
    return k


def _large_poisson(mu: float) -> float:
    s = math.sqrt(mu)
    k = math.floor(mu + s * normal())
    if k >= math.floor(mu - 1.1484) or (k >= 0 and 6 * mu * mu * (u := uniform()) >= (mu - k) ** 3):
        return k
    b1 = 1 / (24 * mu)
    b2 = 0.3 * b1 * b1
    c3 = b1 * b2 / 7
    c0, c1, c2 = 1 - b1 + 3 * b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, b2 - 15 * c3

    def masses(k: int) -> tuple[float, float]:
        """Poisson's, and that of the discrete normal."""
        x = ((k - mu + 0.5) / s) ** 2
        near = math.exp(-x / 2) * (c0 + _series((c1, c2, c3), x)) / (_ROOT_2_PI * s)
        if k < 10:
            return math.exp(-mu) * mu**k / math.factorial(k), near
        delta = 1 / (12 * k) - 4.8 / (12 * k) ** 3
        return math.exp(k * math.log1p((mu - k) / k) - (mu - k) - delta) / (_ROOT_2_PI * math.sqrt(k)), near

    if k >= 0 and (both := masses(k))[1] * (1 - u) <= both[0]:
        return k
    while True:
        e, u = exponential(), 2 * uniform() - 1
        if (t := 1.8 + math.copysign(e, u)) > -0.6744:
            exact, near = masses(k := math.floor(mu + s * t))
            if 0.1069 / mu * abs(u) <= (exact - near) * math.exp(e):
                return k


def binomial(size: float, prob: float) -> float:
    """Algorithm BTPE of Kachitvichyanukul and Schmeiser (1988), which inverts where the mean is below 30."""
    if prob > 0.5:
        return size - binomial(size, 1 - prob)
    if size * prob >= 30:
        return _large_binomial(size, prob)
    k, mass, odds, u = 0, (1 - prob) ** size, prob / (1 - prob), size and prob and uniform()
    while u >= mass and k < size:
        k, u, mass = k + 1, u - mass, mass * odds * (size - k) / (k + 1)
    return k


def _large_binomial(n: float, p: float) -> float:
    """The hat is a triangle, two parallelograms and two exponential tails."""
    q, peak = 1 - p, n * p + p
    middle, p1 = int(peak) + 0.5, int(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right, c = middle - p1, middle + p1, 0.134 + 20.5 / (15.3 + int(peak))
    slopes = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    rate_left, rate_right = (a * (1 + a / 2) for a in slopes)
    p2 = p1 * (1 + 2 * c)
    p3 = p2 + c / rate_left
    while True:
        u, v = uniform() * (p3 + c / rate_right), uniform()
        if u <= p1:
            return int(middle - p1 * v + u)
        if u <= p2:
            x = left + (u - p1) / c
            v = v * c + 1 - abs(middle - x) / p1
        elif u <= p3:
            x, v = left + math.log(v) / rate_left, v * (u - p2) * rate_left
        else:
            x, v = right - math.log(v) / rate_right, v * (u - p3) * rate_right
        if 0 <= int(x) <= n and 0 < v <= 1 and math.log(v) <= _log_ratio(int(x), int(peak), n, p):
            return int(x)


def _log_ratio(y: int, mode: int, n: float, p: float) -> float:
    """Of the binomial's mass at `y` to that at its mode, as the paper approximates it far from there."""
    k, variance, odds = abs(y - mode), n * p * (1 - p), p / (1 - p)
    if k <= 20 or k >= variance / 2 - 1:
        ways = math.lgamma(mode + 1) + math.lgamma(n - mode + 1) - math.lgamma(y + 1) - math.lgamma(n - y + 1)
        return ways + (y - mode) * math.log(odds)
    f, x, z, w = mode + 1, y + 1, n + 1 - mode, n + 1 - y
    stirling = sum(1 / (12 * each) - 1 / (360 * each**3) for each in (f, x, z, w))
    found = (f - 0.5) * math.log(f / x) + (z - 0.5) * math.log(z / w) + (y - mode) * math.log(w * odds / x) + stirling
    normal, reach = -k * k / (2 * variance), k / variance * ((k * (k / 3 + 0.625) + 1 / 6) / variance + 0.5)
    return min(max(found, normal - reach), normal + reach)
