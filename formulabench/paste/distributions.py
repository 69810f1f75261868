"""Bindings for distributions and random numbers."""

from collections.abc import Callable
from typing import Any

from formulabench import rng
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.session import Session
from formulabench.rlang.calls import RANDOM, binder
from formulabench.rlang.coercion import size_of
from formulabench.rlang.conversion import to_user
from formulabench.rlang.indexing import subset
from formulabench.rlang.limits import Refusal
from formulabench.rlang.operators import elementwise
from formulabench.rlang.tree import Node
from formulabench.rlang.values import flag, from_python, number, vector
from formulabench.rlang.vectors import Array, Double, Integer

GENERATOR = "the kind of random numbers"
bind = binder("Distributions")


def _distribution(name: str, method: str, upper: str) -> Callable[..., Any]:
    def run(lower_tail: Any = True, **given: Any) -> Any:
        from scipy import stats

        at = given.pop("q" if method == "cdf" else "p")
        if name == "norm":
            given = {"mean": given.get("mean", 0), "sd": given.get("sd", 1)}
        function = getattr(getattr(stats, name), method if flag(lower_tail) else upper)
        if len(given) < getattr(stats, name).numargs:
            raise FormulaBenchError("The degrees of freedom are missing.")
        return elementwise(function, at, *given.values())

    return run


for _r, _scipy, _parameters in [
    ("norm", "norm", "mean sd"),
    ("t", "t", "df !ncp"),
    ("chisq", "chi2", "df !ncp"),
    ("f", "f", "df1 df2 !ncp"),
]:
    bind(f"p{_r}", f"q {_parameters} lower.tail")(_distribution(_scipy, "cdf", "sf"))
    bind(f"q{_r}", f"p {_parameters} lower.tail")(_distribution(_scipy, "ppf", "isf"))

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
    if sample_kind is not None:  # as in R, later seeds keep it
        rng.choose_sampler(sample_kind)
        session.sample_kind = sample_kind


@bind("RNGversion", silent=True, writes=(GENERATOR, RANDOM))
def choose_version(session: Session, vstr: str) -> None:
    if (version := [int(part) for part in vstr.split(".")]) < [1, 7]:
        raise Refusal("The random numbers are those of R 1.7 and later.")
    choose_kinds(session, sample_kind="Rounding" if version < [3, 6] else "Rejection")


@bind("sample sample.int", draws=True)
def sample(x: Any, size: float | None = None, replace: bool = False, prob: Array | None = None) -> Any:
    count = number(x) if type(x) in (Double, Integer) and x.size == 1 and x.values[0] >= 1 else None
    drawn = from_python(rng.sample(count or size_of(x), size, replace, prob))  # type: ignore[arg-type]
    return drawn if count else subset(x, [drawn])


def _drawing(draw: Callable[..., Any]) -> Callable[..., Any]:
    return lambda **given: draw(**{name: to_user(vector(value).bare()) for name, value in given.items()})


bind("runif", "n min max", draws=True)(_drawing(rng.runif))
bind("rnorm", "n mean sd", draws=True)(_drawing(rng.rnorm))
