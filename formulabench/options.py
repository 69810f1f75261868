"""Checking the options of a call: their names, and the numbers among their values."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from formulabench.errors import FormulaBenchError, unknown

P = ParamSpec("P")
T = TypeVar("T")
Names = str | Iterable[str] | None


@functools.cache
def options_of(function: Callable[..., Any]) -> list[str]:
    """The arguments that may be given by name."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name != "self"]


def check_options(given: Iterable[str], known: Iterable[str], what: str = "option") -> None:
    """Refuse an unknown option, and suggest the nearest known one."""
    known = list(known)
    for name in given:
        if name not in known:
            raise unknown(what, name, known)


def checks_options(function: Callable[P, T]) -> Callable[P, T]:
    """Make a misspelt option a `FormulaBenchError`, where Python would raise a TypeError."""

    @functools.wraps(function)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        if options:
            check_options(options, options_of(function))
        return function(*arguments, **options)

    return checked


def real_number(name: str, value: Any, valid: Callable[[float], bool], needed: str) -> float:
    """`needed` says in words what `valid` asks for."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not valid(float(value)):
        raise FormulaBenchError(f"{name} must be {needed}. Got {value!r}.")
    return float(value)


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf, why: str = "") -> int:
    """`why` explains the upper limit."""
    span = f", {least} or more" if most == math.inf else f" from {least} to {most:,}{why}"
    real_number(name, value, lambda x: least <= x <= most and x % 1 == 0, f"a whole number{span}")
    return int(value)


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise FormulaBenchError(f"{name} must be True or False. Got {value!r:.80}.")
    return bool(value)


def listed(names: Any) -> list[str]:
    """An option that takes no name, one or several, as a list."""
    if names is None or names is False:
        return []
    return [str(name) for name in names] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]
