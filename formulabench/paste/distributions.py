"""Bindings for densities, probabilities and quantiles, from SciPy's distributions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulabench import rng, variates as draw
from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import BASE, Function, binder
from formulabench.rlang.coercion import size_of
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.operators import elementwise
from formulabench.rlang.vectors import Array

bind = binder("Distributions")
MAX_RANGES = 200


class Distribution(NamedTuple):
    parameters: str  # in R's order
    in_scipy: Callable[..., tuple[Any, ...]]  # from those, SciPy's name and arguments
    draw: Callable[..., float] | None = None


def _either(first: Any, second: Any, names: str) -> None:
    if first is not None and second is not None:
        raise FormulaBenchError(f"Give {names}, not both.")


def _scale(rate: Any, scale: Any) -> Any:
    _either(rate, scale, "rate or scale")
    return scale if rate is None and scale is not None else 1 / (1 if rate is None else rate)


def _nbinom(size: Any, prob: Any = None, mu: Any = None) -> tuple[Any, ...]:
    _either(prob, mu, "prob or mu")
    return "nbinom", size, size / (size + mu) if prob is None else prob


def _central_or(central: str, shifted: str, ncp: Any, *df: Any) -> tuple[Any, ...]:
    is_central = ncp is None or not np.any(ncp)
    if central == "f" and np.isinf(df[1]).all():  # its limit is a scaled chi-square
        return *_central_or("chi2", "ncx2", ncp, df[0]), 0, 1 / df[0]
    if any(np.isinf(each).any() for each in df) and not (central == "t" and is_central):
        raise Refusal("Infinite degrees of freedom are supported in a central t, and as df2 of an F.")
    if central == "chi2" and np.any(df[0] == 0):
        raise Refusal(
            "A chi-square with 0 degrees of freedom is not supported. A saturated model leaves no test of fit."
        )
    return (central, *df) if is_central else (shifted, *df, ncp)


DISTRIBUTIONS = {
    "norm": Distribution("mean sd", lambda mean=0, sd=1: ("norm", mean, sd)),
    "unif": Distribution("min max", lambda min=0, max=1: ("uniform", min, max - min)),
    "t": Distribution(
        "df ncp",
        lambda df, ncp=None: _central_or("t", "nct", ncp, df),
        lambda df: draw.normal() / draw.mean_square(df) ** 0.5,
    ),
    "chisq": Distribution("df ncp", lambda df, ncp=None: _central_or("chi2", "ncx2", ncp, df), draw.chi_square),
    "f": Distribution(
        "df1 df2 ncp",
        lambda df1, df2, ncp=None: _central_or("f", "ncf", ncp, df1, df2),
        lambda df1, df2: draw.mean_square(df1) / draw.mean_square(df2),
    ),
    "exp": Distribution("rate", lambda rate=1: ("expon", 0, 1 / rate), lambda rate=1: draw.exponential() / rate),
    "gamma": Distribution(
        "shape rate scale",
        lambda shape, rate=None, scale=None: ("gamma", shape, 0, _scale(rate, scale)),
        lambda shape, rate=None, scale=None: draw.gamma(shape, _scale(rate, scale)),
    ),
    "beta": Distribution(
        "shape1 shape2 !ncp",
        lambda shape1, shape2: ("beta", shape1, shape2),
        lambda shape1, shape2: draw.beta(shape1, shape2),
    ),
    "lnorm": Distribution(
        "meanlog sdlog",
        lambda meanlog=0, sdlog=1: ("lognorm", sdlog, 0, np.exp(meanlog)),
        lambda meanlog=0, sdlog=1: np.exp(meanlog + sdlog * draw.normal()),
    ),
    "logis": Distribution(
        "location scale",
        lambda location=0, scale=1: ("logistic", location, scale),
        lambda location=0, scale=1: location + scale * np.log((u := rng.next_uniform()) / (1 - u)),
    ),
    "cauchy": Distribution(
        "location scale",
        lambda location=0, scale=1: ("cauchy", location, scale),
        lambda location=0, scale=1: location + scale * np.tan(np.pi * rng.next_uniform()),
    ),
    "weibull": Distribution(
        "shape scale",
        lambda shape, scale=1: ("weibull_min", shape, 0, scale),
        lambda shape, scale=1: scale * (-np.log(rng.next_uniform())) ** (1 / shape),
    ),
    "binom": Distribution("size prob", lambda size, prob: ("binom", size, prob), draw.binomial),
    "pois": Distribution("lambda", lambda lambda_: ("poisson", lambda_), lambda lambda_: draw.poisson(lambda_)),
    "geom": Distribution(
        "prob", lambda prob: ("geom", prob, -1), lambda prob: draw.poisson(draw.exponential() * (1 - prob) / prob)
    ),
    "nbinom": Distribution(
        "size prob mu",
        _nbinom,
        lambda size, prob=None, mu=None: draw.poisson(draw.gamma(size, mu / size if prob is None else 1 / prob - 1)),
    ),
    "hyper": Distribution("m n k", lambda m, n, k: ("hypergeom", m + n, m, k)),
    "tukey": Distribution("nmeans df !nranges", lambda nmeans, df: ("studentized_range", nmeans, df)),
}


def in_scipy(name: str, given: dict[str, Any]) -> tuple[Any, list[Any]]:
    """SciPy's distribution, and its arguments."""
    from scipy import stats

    try:
        own, *arguments = DISTRIBUTIONS[name].in_scipy(**{k.replace("lambda", "lambda_"): x for k, x in given.items()})
    except TypeError:
        raise FormulaBenchError(f"A parameter is missing. There are: {DISTRIBUTIONS[name].parameters}.") from None
    family = getattr(stats, own)
    if len(arguments) == family.numargs + 2 and np.any(arguments[-1] == 0):
        raise Refusal("A distribution without any spread is not supported. Give a scale above 0.")
    return family, arguments


def _density(family: Any, x: Array, arguments: list[Any], lower: bool, log: bool) -> Array:
    return getattr(family, "log" * log + ("pmf" if hasattr(family, "pmf") else "pdf"))(x, *arguments)


def _probability(family: Any, q: Array, arguments: list[Any], lower: bool, log: bool) -> Array:
    at = np.floor(q + 1e-7) if hasattr(family, "pmf") else q
    found = getattr(family, "log" * log + ("cdf" if lower else "sf"))(at, *arguments)
    low, high = family.support(*arguments) if log else (0, 0)
    if log and (np.isinf(found) & (low < at) & (at < high)).any():
        raise Refusal("This probability is below 1e-308, where its logarithm is not supported.")
    return found


def _quantile(family: Any, p: Array, arguments: list[Any], lower: bool, log: bool) -> Array:
    if log and ((p < -700) & np.isfinite(p)).any():
        raise Refusal("A log probability below -700 is not supported.")
    near, far = (family.ppf, family.isf) if lower else (family.isf, family.ppf)
    found = np.where(p < -1, near(np.exp(p), *arguments), far(-np.expm1(p), *arguments)) if log else near(p, *arguments)
    return np.maximum(found, family.support(*arguments)[0])  # SciPy's counts start at -1


def _apply(
    name: str,
    compute: Any,
    first: str,
    standard: Function | None,  # the formulas' own, which takes no parameters and a tenth of the time
    lower_tail: bool = True,
    log: bool = False,
    log_p: bool = False,
    **given: Any,
) -> Any:
    if first not in given:
        raise FormulaBenchError(f"The argument {first!r} is missing.")
    at = given.pop(first)
    if standard and not given and lower_tail and not (log or log_p):
        return standard.run(at)
    if name == "tukey":  # each is a double integral
        checked_length(max(map(size_of, [at, *given.values()])), MAX_RANGES)

    def on_arrays(x: Array, *parameters: Array) -> Array:
        if name == "f" and (limit := np.isinf(parameters[1:2]).ravel()).any() and not limit.all():
            found, whole = np.zeros(len(limit)), np.broadcast_arrays(x, *parameters)
            for rows in (limit, ~limit):
                found[rows] = on_arrays(*(each[rows] for each in whole))
            return found
        family, arguments = in_scipy(name, dict(zip(given, parameters, strict=True)))
        return compute(family, x, arguments, lower_tail, log or log_p)

    return elementwise(on_arrays, at, *given.values())


for _name, _each in DISTRIBUTIONS.items():
    for _letter, _first, _compute in (("d", "x", _density), ("p", "q", _probability), ("q", "p", _quantile)):
        _signature = f"{_first} {_each.parameters} {'log' if _letter == 'd' else 'lower.tail log.p'}"
        if (_function := _letter + _name) != "dtukey":
            bind(_function, _signature)(functools.partial(_apply, _name, _compute, _first, BASE.get(_function)))
