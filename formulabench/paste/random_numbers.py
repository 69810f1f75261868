"""Bindings for random numbers. They follow R's stream."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench import rng, variates
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.distributions import DISTRIBUTIONS, in_scipy
from formulabench.paste.session import Session
from formulabench.rlang.base.algebra import eigen
from formulabench.rlang.calls import RANDOM, binder, refuse
from formulabench.rlang.coercion import as_matrix, size_of
from formulabench.rlang.conversion import to_user
from formulabench.rlang.indexing import dropped, subset
from formulabench.rlang.limits import MAX_ONE_BY_ONE, Refusal, checked_length
from formulabench.rlang.operators import MAX_INTEGER, whole_if
from formulabench.rlang.tree import Node
from formulabench.rlang.values import cells, from_python, number, vector
from formulabench.rlang.vectors import Array, Double, Integer, Vector, from_array

GENERATOR = "the kind of random numbers"
bind = binder("Random numbers")


def _seeded(call: Node) -> list[str]:
    return [RANDOM, *[GENERATOR] * (len(call.children) > 1)]


@bind("set.seed", "seed kind normal.kind sample.kind", silent=True, reads=(GENERATOR,), writes=_seeded)
def set_seed(session: Session, seed: float | None, **kinds: Any) -> None:
    choose_kinds(session, **{name: to_user(kind) for name, kind in kinds.items()})
    rng.set_seed(seed and int(seed), session.sample_kind)  # type: ignore[arg-type]
    session.stale.pop(RANDOM, None)


@bind("RNGkind", silent=True, writes=(GENERATOR, RANDOM))
def choose_kinds(
    session: Session, kind: str | None = None, normal_kind: str | None = None, sample_kind: str | None = None
) -> None:
    try:
        one_of("kind", kind or "default", ["Mersenne-Twister", "default"])
        one_of("normal.kind", normal_kind or "default", ["Inversion", "default"])
    except FormulaBenchError as error:
        raise Refusal(error.message) from None
    if kind is not None:  # R seeds the new generator by a draw from the old
        seed = int(rng.next_uniform() * (2**32 - 1))
        rng.set_seed(seed - 2**32 * (seed >= 2**31), session.sample_kind)
    if sample_kind is not None:  # as in R, later seeds keep it
        rng.choose_sampler(sample_kind)
        session.sample_kind = sample_kind


@bind("RNGversion", silent=True, writes=(GENERATOR, RANDOM))
def choose_version(session: Session, vstr: str) -> None:
    if (version := [int(part) for part in vstr.split(".")]) < [1, 7]:
        raise Refusal("The random numbers are those of R 1.7 and later.")
    choose_kinds(session, "default", sample_kind="Rounding" if version < [3, 6] else "Rejection")


@bind("sample sample.int", draws=True)
def sample(x: Any, size: float | None = None, replace: bool = False, prob: Array | None = None) -> Any:
    count = number(x) if type(x) in (Double, Integer) and x.size == 1 and x.values[0] >= 1 else None
    drawn = from_python(rng.sample(count or size_of(x), size, replace, prob))  # type: ignore[arg-type]
    return drawn if count else subset(x, [drawn])


def _drawing(draw: Callable[..., Any]) -> Callable[..., Any]:
    def parameter(x: Any) -> Any:
        return x.values.item() if type(x) is Double and x.size == 1 else to_user(vector(x).bare())

    return lambda **given: from_python(draw(**{name: parameter(value) for name, value in given.items()}))


bind("runif", "n min max", draws=True)(_drawing(rng.runif))
bind("rnorm", "n mean sd", draws=True)(_drawing(rng.rnorm))
refuse(
    "rhyper rwilcox rsignrank rWishart r2dtable",
    "its draws would not be R's. Build them from sample() or rnorm()",
    draws=True,
)


def _single_trials(size: Array = np.zeros(0), prob: Array = np.zeros(0)) -> bool:  # noqa: B008
    return size.tolist() == [1] and len(prob) > 0 and 0 < prob.min() <= prob.max() < 1


def _draws(name: str, n: Any, **given: Any) -> Any:
    count = checked_length(size_of(n) if size_of(n) != 1 else number(n), MAX_ONE_BY_ONE)
    arrays = {key: cells(x) for key, x in given.items()}
    if name == "binom" and _single_trials(**arrays):  # the response of every simulated logistic regression
        return Integer(rng.bernoulli(arrays["prob"][np.arange(count) % len(arrays["prob"])]))
    size = 1 if all(len(x) == 1 for x in arrays.values()) else count
    arrays = {key: np.resize(x if len(x) else np.nan, size) for key, x in arrays.items()}
    family, arguments = in_scipy(name, {k: np.minimum(x, 1e300) if k[:2] == "df" else x for k, x in arrays.items()})
    usable = all(
        (np.abs(x) < MAX_INTEGER).all() or key[:2] == "df" or not hasattr(family, "pmf") for key, x in arrays.items()
    )
    if not usable or not all(np.isfinite(x).all() for x in arguments) or np.isnan(family.support(*arguments)).any():
        raise Refusal(f"r{name}() has parameters that are missing, or outside their range. R would give NA.")
    draw, keys = DISTRIBUTIONS[name].draw, [key.replace("lambda", "lambda_") for key in arrays]
    assert draw
    if size == 1:
        one = functools.partial(draw, **{key: x.item() for key, x in zip(keys, arrays.values(), strict=True)})
        drawn = (one() for _ in range(count))
    else:
        drawn = (
            draw(**dict(zip(keys, row, strict=True)))
            for row in zip(*map(np.ndarray.tolist, arrays.values()), strict=True)
        )
    found = Double(np.fromiter(drawn, float, count))
    return whole_if(found) if hasattr(family, "pmf") and "mu" not in given else found


for _name, _each in DISTRIBUTIONS.items():
    if _each.draw:
        _parameters = _each.parameters if _name == "chisq" else _each.parameters.replace(" ncp", " !ncp")
        bind(f"r{_name}", f"n {_parameters}", draws=True)(functools.partial(_draws, _name))


@bind("rmultinom", draws=True)
def rmultinom(n: int, size: int, prob: Vector) -> Any:
    weights = cells(prob)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0 and 0 <= size < MAX_INTEGER):
        raise FormulaBenchError("rmultinom() needs a size and probabilities of 0 or more, some of them above 0.")
    counts = np.zeros(checked_length(n * len(weights))).reshape(n, len(weights))
    shares = np.nan_to_num(weights / weights[::-1].cumsum()[::-1]).tolist()  # of what is left
    for row in counts:
        left = float(size)
        for place, share in enumerate(shares):
            row[place] = variates.binomial(left, share)
            left -= row[place]
    return Integer(counts.ravel()).shaped(counts.shape[::-1], [prob.names, None])


@bind("mvrnorm", "n mu Sigma tol empirical", draws=True)
def mvrnorm(mu: Vector, Sigma: Any, n: int = 1, tol: float = 1e-6, empirical: bool = False) -> Any:
    values, vectors = (part.array for part in eigen(Sigma, symmetric=True).values)
    if len(values) != mu.size or values[-1] < -tol * abs(values[0]):
        raise FormulaBenchError("Sigma must be a covariance matrix, with a row for each value of mu.")
    normal = rng.rnorm(checked_length(n * mu.size)).reshape(mu.size, n)
    if empirical:  # the principal components of the draws have exactly no mean, and no correlation
        if n <= mu.size:
            raise Refusal("With empirical = TRUE, n must be above the number of variables.")
        normal = (
            np.linalg.svd((normal - normal.mean(axis=1, keepdims=True)).T, full_matrices=False)[0].T * (n - 1) ** 0.5
        )
    drawn = cells(mu)[:, None] + vectors * np.sqrt(np.maximum(values, 0)) @ normal
    found = from_array(drawn.T, [None, mu.names or as_matrix(Sigma).dimnames[0]])
    return dropped(found) if n == 1 else found
