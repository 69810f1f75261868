"""Bindings that act on the session: packages, data, printing and random numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench import rng
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste import indexing, objects
from formulabench.paste.objects import Arguments, size, texts, to_user, vector
from formulabench.paste.printing import cells
from formulabench.paste.session import GENERATOR, QUIETERS, RANDOM, Session, package_object
from formulabench.paste.table import binder
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node
from formulabench.rlang.values import flag, from_python, whole

bind = binder("The session")
_DATA_PACKAGES = {"car": "carData", "effects": "carData"}  # whose data comes with them in R
_WITHOUT_DATA = {"base", "stats", "splines", "utils", "graphics", "datasets", "coefplot", "leaps", "broom", "knitr"}

bind("par View fix", "~...", silent=True)(lambda dots: None)
bind("invisible", "x", silent=True)(lambda x=None: x)
bind(QUIETERS, "expr")(lambda expr: expr)


def _word(node: Node) -> str:
    """A name that may be written with or without quotes."""
    return node.name if isinstance(node, Name) else str(getattr(node, "value", node.text))


@bind("library require", "~package ?quietly ?warn.conflicts", silent=True)
def library(session: Session, package: Node) -> Any:
    if (name := _DATA_PACKAGES.get(_word(package), _word(package))) not in {*_WITHOUT_DATA, *session.packages}:
        session.packages.append(name)
    return from_python(True)


@bind("data", "~... package", silent=True)
def data(session: Session, dots: Arguments, package: Any = None) -> None:
    source = package and _DATA_PACKAGES.get(to_user(package), to_user(package))
    for _, node in dots:
        name = _word(node)
        if name in session.given:
            session.variables[name] = session.given[name]
        else:
            session.variables[name] = package_object(name, source) if source else session.data_set(name, node)


@bind("attach", "~what", silent=True)
def attach(session: Session, what: Node) -> None:
    with session.inside(frame := session(what)):
        session.attached.append((what.text, frame))


@bind("detach", "~name", silent=True)
def detach(session: Session, name: Node | None = None) -> None:
    for place in reversed(range(len(session.attached))):
        if name is None or session.attached[place][0] == _word(name):
            del session.attached[place]
            return
    if name is None or not _word(name).startswith("package:"):
        raise FormulaBenchError("That is not attached.")


@bind("rm", "~... list", silent=True)
def remove(session: Session, dots: Arguments, list: Any = None) -> None:
    for name in [*(_word(node) for _, node in dots), *texts(list)]:
        session.variables.pop(name, None)


bind("ls", "")(lambda session: from_python(sorted(name for name in session.variables if " " not in name)))


@bind("options", "digits na.action ?scipen ?show.signif.stars ?warn ?width", silent=True)
def options(session: Session, digits: Any = None, na_action: Any = None) -> None:
    if digits is not None:
        session.options["digits"] = whole(digits, 1, 22)
    if na_action is not None:
        session.options["na_action"] = na_action


@bind("print", "x digits", silent=True)
def print_(session: Session, x: Any, digits: Any = None) -> Any:
    session.show(x, None if digits is None else whole(digits, 1, 22))
    return x


@bind("cat", "... !file sep !fill !labels !append", silent=True)
def cat(session: Session, dots: Arguments, sep: Any = " ") -> None:
    digits = session.options.get("digits", 7)
    parts = [vector(x) for _, x in dots if x is not None]
    words = [cells(values.take(x, np.array([i])), digits)[0] for x in parts for i in range(size(x))]
    print(to_user(sep).join(words), end="")


bind = binder("Random numbers")


@bind("set.seed", "seed kind normal.kind sample.kind", silent=True)
def set_seed(session: Session, seed: Any, **kinds: Any) -> None:
    session.require_fresh(GENERATOR)
    choose_kinds(session, **kinds)
    rng.set_seed(to_user(objects.bare(seed)), session.options.get("sample_kind", "Rejection"))
    session.variables.pop(RANDOM, None)


@bind("RNGkind", "kind normal.kind sample.kind", silent=True)
def choose_kinds(session: Session, kind: Any = None, normal_kind: Any = None, sample_kind: Any = None) -> None:
    one_of("kind", to_user(kind) or "default", ["Mersenne-Twister", "default"])
    one_of("normal.kind", to_user(normal_kind) or "default", ["Inversion", "default"])
    if sample_kind is not None:  # as in R, later seeds keep it
        rng.choose_sampler(to_user(sample_kind))
        session.options["sample_kind"] = to_user(sample_kind)


@bind("RNGversion", "vstr", silent=True)
def choose_version(session: Session, vstr: Any) -> None:
    if (version := [int(part) for part in texts(vstr)[0].split(".")]) < [1, 7]:
        raise FormulaBenchError("The random numbers are those of R 1.7 and later.")
    choose_kinds(session, sample_kind="Rounding" if version < [3, 6] else "Rejection")


@bind("sample sample.int", "x size replace prob")
def sample(session: Session, x: Any, size: Any = None, replace: Any = False, prob: Any = None) -> Any:
    session.require_fresh(RANDOM)
    count = single if isinstance(single := to_user(vector(x)), float) and single >= 1 else None
    weights = None if prob is None else values.numbers(vector(prob))
    drawn = from_python(
        rng.sample(count or values.length(vector(x)), to_user(objects.bare(size)), flag(replace), weights)
    )
    return drawn if count else indexing.get(x, [drawn])


def _drawing(draw: Callable[..., Any]) -> Callable[..., Any]:
    def run(session: Session, **given: Any) -> Any:
        session.require_fresh(RANDOM)
        return draw(**{name: to_user(vector(value)) for name, value in given.items()})

    return run


bind("runif", "n min max")(_drawing(rng.runif))
bind("rnorm", "n mean sd")(_drawing(rng.rnorm))
