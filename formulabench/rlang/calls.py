"""Functions that are written in Python, the tables that hold them, and R's rules for matching arguments."""

import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang.classes import Builtin
from formulabench.rlang.coercion import string, strings
from formulabench.rlang.conversion import to_frame, to_r
from formulabench.rlang.environments import DOTS as DOTS, MISSING, Arguments, Promise, forced
from formulabench.rlang.formatting import as_node
from formulabench.rlang.limits import Refusal, Unavailable
from formulabench.rlang.tree import Node
from formulabench.rlang.values import cells, flag, number
from formulabench.rlang.vectors import Array, Vector

T = TypeVar("T")
RANDOM = "the random numbers"  # state that can go stale, as a variable can
PLOT = "the plot"  # likewise: what `lines` would add to
EVERY_VARIABLE, ANY_FUNCTION = "every variable", "whatever a function changes"  # what else a function may write
_CONTEXT = ("session", "env", "call")
_LAZY = "~'"


def match_arguments(
    function: str, formals: Sequence[str], arguments: Iterable[tuple[str | None, T]]
) -> tuple[dict[str, T], list[tuple[str | None, T]]]:
    """The arguments by formal name, and those that go to `...`: exact names, then unique prefixes, then position."""
    leading = formals[: formals.index(DOTS)] if DOTS in formals else formals
    matched: dict[str, T] = {}
    inexact, unnamed, dots = [], [], []
    for name, value in arguments:
        if name in matched:
            raise FormulaBenchError(f"{function}() was given {name!r} twice.")
        if name is not None and name in formals:
            matched[name] = value
        else:
            inexact.append((name, value))
    for name, value in inexact:
        candidates = [each for each in leading if each.startswith(name) and each not in matched] if name else []
        if len(candidates) > 1:
            raise FormulaBenchError(f"In {function}(), {name!r} could mean {' or '.join(candidates)}. Spell it out.")
        if candidates:
            matched[candidates[0]] = value
        else:
            unnamed.append((name, value))
    free = [formal for formal in leading if formal not in matched]
    for name, value in unnamed:
        if name is None and free:
            matched[free.pop(0)] = value
        elif DOTS in formals:
            dots.append((name, value))
        elif name is None:
            raise FormulaBenchError(f"{function}() was given too many arguments. It takes: {', '.join(formals)}.")
        else:
            raise unknown(f"{function}() argument", name, formals)
    return matched, dots


def snake_case(name: str) -> str:
    """`se.fit` is `se_fit`, and `pointSize` is `point_size`."""
    return re.sub(r"(?<=[a-z])([A-Z]+)", lambda found: "_" + found[1].lower(), name).rstrip(".").replace(".", "_")


class Callback(NamedTuple):
    """An R function as a Python one. It takes Python's values or R's, and gives R's."""

    function: Any
    session: Any
    env: Any

    def __call__(self, *values: Any, dots: Iterable[tuple[str | None, Any]] = ()) -> Any:
        arguments = [(None, x if isinstance(x, Vector) else to_r(x)) for x in values]
        return self.session.apply(self.function, [*arguments, *dots], None, self.env)


# What an argument becomes, by the annotation of its parameter. With `| None`, NULL is None.
_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    bool: flag, int: lambda x: int(number(x)), float: number, str: string, list[str]: strings, Array: cells,
    pd.DataFrame: to_frame,
}  # fmt: skip


class _Step(NamedTuple):
    """How one parameter gets its value."""

    key: str | None  # None to pass it by position
    source: str  # "argument", "default", "dots", "rest", or one of `_CONTEXT`
    where: Any
    kind: Any = None  # `Promise`, `Callback`, a converter or None
    optional: bool = False


@dataclass(eq=False)
class Function(Builtin):
    """A Python function as R sees it.

    Its R arguments are its parameters: `na_rm` is `na.rm`, `from_` is `from`, and `...` is `*values` or, with their
    names, `dots`. Or `signature` lists them, and `run` gets those that were given, in snake case. There, `~x` is
    passed as a `Promise`; so is `'x`, which is no code to check; `?x` is accepted and has no effect; `!x` only holds
    its place, and is refused; and `=x` must be spelled in full. `run` may also ask for `session`, `env` and `call`.
    """

    name: str
    run: Callable[..., Any]
    rowwise: bool = True  # True if each row of the result depends only on the same row of the arguments
    signature: str | None = None
    group: str = ""  # its heading in the manual
    silent: bool | None = False  # True leaves the result unprinted. None leaves that to what it evaluated last
    gaps: bool = False  # True if an empty argument among the dots is passed on, as `MISSING`
    syntax: Callable[..., Any] | None = None  # takes the session, the node and the environment, in place of `run`
    draws: bool = False  # True if it draws random numbers
    reads: tuple[str, ...] = ()  # state that must not be stale
    writes: tuple[str, ...] | Callable[[Node], Iterable[str]] = ()  # state and variables; or those of a call
    looks: tuple[str, ...] = ()  # named arguments that it can do without, and so are not checked beforehand
    refusal: str = ""  # why it cannot be called, if it is only here to declare its effects

    def __post_init__(self) -> None:
        self._plans: dict[tuple[Any, ...], list[_Step]] = {}

    def __repr__(self) -> str:
        return f"function {self.usage}"

    @functools.cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.run).parameters)

    @functools.cached_property
    def formals(self) -> dict[str, str]:
        """The mark of each argument, or a blank."""
        if self.signature is not None:
            return {word.lstrip("~'?!="): word[0] if word[0] in "~'?!=" else " " for word in self.signature.split()}
        own = (p for name, p in self._parameters.items() if name not in _CONTEXT)
        return {_r_name(p): "~" if _annotated(p)[0] is Promise else " " for p in own}

    @functools.cached_property
    def eager(self) -> bool:
        """True if all its arguments can be evaluated before they are matched."""
        return not any(mark in "~'?" for mark in self.formals.values())

    @functools.cached_property
    def strict_in_first(self) -> bool:
        """True if its first argument is always evaluated, so that a script's own method for its class can be found."""
        return next(iter(self.formals.values()), "~") not in "~'?"

    @functools.cached_property
    def takes_function(self) -> bool:
        return any(_annotated(parameter)[0] is Callback for parameter in self._parameters.values())

    @property
    def usage(self) -> str:
        shown = (f"[{formal}]" if mark == "?" else formal for formal, mark in self.formals.items() if mark != "!")
        return f"{self.name}({', '.join(shown)})"

    def match(self, arguments: Iterable[tuple[str | None, T]]) -> tuple[dict[str, T], list[tuple[str | None, T]]]:
        """The arguments by formal name, in the order of the formals, and the dots."""
        if self.refusal:
            raise Unavailable(f"{self.name}() is not supported: {self.refusal}.")
        given = [(n.replace("_", ".") if n and n.replace("_", ".") in self.formals else n, x) for n, x in arguments]
        named = {name for name, _ in given}
        formals = [formal for formal, mark in self.formals.items() if mark != "=" or formal in named]
        try:
            matched, dots = match_arguments(self.name, formals, given)
        except FormulaBenchError as error:
            raise Refusal(error.message) from None
        if refused := next((formal for formal in matched if self.formals[formal] == "!"), None):
            raise Refusal(f"The argument {refused!r} is not supported. There is {self.usage}.")
        return {formal: matched[formal] for formal in self.formals if formal in matched}, dots

    def _plan(self, key: tuple[Any, ...]) -> list[_Step]:
        """The work of matching, for any call whose arguments have these names. An empty one is a tuple."""
        empty = {place for place, name in enumerate(key) if isinstance(name, tuple)}
        matched, dots = self.match((name[0] if place in empty else name, place) for place, name in enumerate(key))
        dots = [(name, place) for name, place in dots if self.gaps or place not in empty]
        given = {f: place for f, place in matched.items() if place not in empty and self.formals[f] != "?"}
        formal_of = {self._parameter(formal): formal for formal in self.formals}
        steps = []
        for name in dict.fromkeys([*self._parameters, *formal_of] if self.signature is not None else self._parameters):
            own, formal = self._parameters.get(name), formal_of.get(name, "")
            by_name = name if own is None or self.signature is not None or own.kind is own.KEYWORD_ONLY else None
            kind, optional = (Promise, False) if self.formals.get(formal, " ") in _LAZY else _annotated(own)
            if name in _CONTEXT and own:
                steps.append(_Step(by_name, name, None))
            elif formal == DOTS and own and own.kind is own.VAR_POSITIONAL:
                if stray := next((each for each, _ in dots if each), None):
                    raise Refusal(unknown(f"{self.name}() argument", stray, self.formals).message)
                steps.append(_Step(None, "rest", dots, kind, optional))
            elif formal == DOTS:
                steps += [_Step(by_name, "dots", dots, kind)] * (self.formals[DOTS] != "?")
            elif formal in given:
                steps.append(_Step(by_name, "argument", given[formal], kind, optional))
            elif own and own.default is not own.empty:
                steps += [_Step(None, "default", own.default)] * (by_name is None)
            elif own and formal:
                raise FormulaBenchError(f"{self.name}() needs its argument {formal!r}, which is missing.")
        return steps

    def _parameter(self, formal: str) -> str:
        if self.signature is None:
            return next(name for name, p in self._parameters.items() if name not in _CONTEXT and _r_name(p) == formal)
        name = "dots" if formal == DOTS else snake_case(formal)
        return f"{name}_" if f"{name}_" in self._parameters or name in _CONTEXT else name

    def __call__(self, arguments: Arguments, session: Any = None, env: Any = None, call: Node | None = None) -> Any:
        key = tuple([(name,) if x is MISSING else name for name, x in arguments])
        if (steps := self._plans.get(key)) is None:
            steps = self._plan(key)
            if len(self._plans) < 100:  # a script can make any number of names
                self._plans[key] = steps
        by_position, by_name = [], {}
        for name, source, where, kind, optional in steps:
            if source == "argument":
                value = _passed(arguments[where][1], kind, optional, session, env)
            elif source == "dots":
                value = [(each, _passed(arguments[at][1], kind, False, session, env)) for each, at in where]
            elif source == "rest":
                by_position += [_passed(arguments[at][1], kind, optional, session, env) for _, at in where]
                continue
            else:
                value = where if source == "default" else {"session": session, "env": env, "call": call}[source]
            if name is None:
                by_position.append(value)
            else:
                by_name[name] = value
        result = self.run(*by_position, **by_name)
        return result if isinstance(result, Vector) else to_r(result)


def _r_name(parameter: inspect.Parameter) -> str:
    is_dots = parameter.kind is parameter.VAR_POSITIONAL or parameter.name == "dots"
    return DOTS if is_dots else parameter.name.rstrip("_").replace("_", ".")


def _annotated(parameter: inspect.Parameter | None) -> tuple[Any, bool]:
    """What its annotation asks to be done with an argument, and whether NULL is spared that."""
    annotation = parameter and parameter.annotation
    parts = typing.get_args(annotation)
    if optional := len(parts) == 2 and parts[1] is type(None):
        annotation = parts[0]
    return annotation if annotation in (Promise, Callback) else _CONVERTERS.get(annotation), optional


def _passed(x: Any, kind: Any, optional: bool, session: Any, env: Any) -> Any:
    if kind is Promise:
        return x if type(x) is Promise or x is MISSING else Promise(as_node(x), env, session)
    x = forced(x)
    if kind is None or (optional and x is None) or isinstance(x, str | float):  # families are given Python's values
        return x
    return Callback(session.function_of(x, env), session, env) if kind is Callback else kind(x)


class Functions(dict[str, Function]):
    """A table of functions, by their R names."""

    def add(self, *names: str, **declared: Any) -> Callable[[T], T]:
        """A decorator that enters a function. `declared` has any of the fields of `Function`."""

        def register(run: Any) -> Any:
            self.update({name: Function(name, run, **declared) for name in names})
            return run

        return register

    def binder(self, group: str, **shared: Any) -> Callable[..., Callable[[T], T]]:
        """`add` for the functions under one heading of the manual, with the names separated by spaces."""

        def bind(names: str, signature: str | None = None, **declared: Any) -> Callable[[Any], Any]:
            return self.add(*names.split(), signature=signature, group=group, **{**shared, **declared})

        return bind


BASE = Functions()  # what formulas and scripts share. `design.functions` adds those that learn from the data
BINDINGS = Functions()  # what only a script may call. These come first
METHODS = Functions()  # by "generic.class"
GENERICS: set[str] = set()  # the functions that have one of those
CONSTANTS: dict[str, Any] = {}  # the variables that every script has
binder = BINDINGS.binder


def method(generic: str, classes: str, signature: str | None = None, **declared: Any) -> Callable[[T], T]:
    """A decorator that enters a method of a function or an operator, for classes that are separated by spaces."""
    GENERICS.add(generic)
    return METHODS.add(*(f"{generic}.{name}" for name in classes.split()), signature=signature, **declared)


def refuse(names: str, why: str, **effects: Any) -> None:
    """Enter functions that a script cannot call, to say why, and what skipping them leaves stale."""
    BINDINGS.add(*names.split(), signature=DOTS, refusal=why, **effects)(lambda dots: None)
