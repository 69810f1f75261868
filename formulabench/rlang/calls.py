"""R's rules for matching the arguments of a call: exact names, then unique prefixes, then position."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from formulabench.errors import FormulaBenchError, unknown

T = TypeVar("T")
DOTS = "..."


def match_arguments(
    function: str, formals: Sequence[str], arguments: Iterable[tuple[str | None, T]]
) -> tuple[dict[str, T], list[tuple[str | None, T]]]:
    """The arguments by formal name, and those that go to `...`."""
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
        candidates = [formal for formal in leading if name and formal.startswith(name) and formal not in matched]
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


@dataclass(frozen=True)
class Function:
    """A Python function as R sees it: `na_rm` is `na.rm`, `from_` is `from`, and `*args` is `...`."""

    name: str
    run: Callable[..., Any]
    rowwise: bool = True  # True if each row of the result depends only on the same row of the arguments

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        found = inspect.signature(self.run).parameters.values()
        return {DOTS if p.kind is p.VAR_POSITIONAL else p.name.rstrip("_").replace("_", "."): p for p in found}

    def match(self, arguments: Iterable[tuple[str | None, T]]) -> tuple[dict[str, T], list[tuple[str | None, T]]]:
        return match_arguments(self.name, list(self.parameters), ((n and n.replace("_", "."), x) for n, x in arguments))

    def __call__(self, arguments: Iterable[tuple[str | None, Any]]) -> Any:
        matched, dots = self.match(arguments)
        by_position, by_name = [], {}
        for formal, parameter in self.parameters.items():
            if formal == DOTS:
                if self.name != "c" and (name := next((name for name, _ in dots if name), None)):
                    raise unknown(f"{self.name}() argument", name, self.parameters)
                by_position += [value for _, value in dots]
            elif (value := matched.get(formal, parameter.default)) is parameter.empty:
                raise FormulaBenchError(f"{self.name}() needs its argument {formal!r}.")
            elif parameter.kind is parameter.KEYWORD_ONLY:
                by_name[parameter.name] = value
            else:
                by_position.append(value)
        return self.run(*by_position, **by_name)


class Functions(dict[str, Function]):
    """A fixed table of functions, by their R names."""

    def add(self, *names: str, rowwise: bool = True) -> Callable[[T], T]:
        def register(run: Any) -> Any:
            self.update({name: Function(name, run, rowwise) for name in names})
            return run

        return register
