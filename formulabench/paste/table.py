"""The table of what a script may call, beyond the functions of formulas."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import DOTS, match_arguments
from formulabench.rlang.tree import EMPTY, Argument, Node

T = TypeVar("T")


@dataclass(frozen=True)
class Binding:
    """A function with R's arguments, in R's order.

    In `signature`, `~x` is passed unevaluated, `?x` is accepted and has no effect, and `!x` only holds its place:
    giving it is refused. `=x` must be spelled in full, so that it makes no other's abbreviation ambiguous.
    `run` takes the arguments in snake case, `...` as `dots`, and `session` if it asks for that.
    """

    name: str
    signature: str
    run: Callable[..., Any]
    group: str
    silent: bool = False  # is the result left unprinted?

    @functools.cached_property
    def marks(self) -> dict[str, str]:
        return {formal.lstrip("~?!="): formal[0] for formal in self.signature.split()}

    @functools.cached_property
    def takes_session(self) -> bool:
        return "session" in inspect.signature(self.run).parameters

    @property
    def usage(self) -> str:
        formals = (f"[{formal}]" if mark == "?" else formal for formal, mark in self.marks.items() if mark != "!")
        return f"{self.name}({', '.join(formals)})"

    def match(self, arguments: Sequence[Argument]) -> tuple[dict[str, Node], list[tuple[str | None, Node]]]:
        named = {name for name, _ in arguments}
        formals = [formal for formal, mark in self.marks.items() if mark != "=" or formal in named]
        matched, dots = match_arguments(self.name, formals, arguments)
        matched = {formal: matched[formal] for formal in self.marks if matched.get(formal, EMPTY) is not EMPTY}
        for formal in matched:
            if self.marks[formal] == "!":
                raise FormulaBenchError(f"The argument {formal!r} is not supported. There is {self.usage}.")
        matched = {formal: node for formal, node in matched.items() if self.marks[formal] != "?"}
        return matched, [(name, node) for name, node in dots if node is not EMPTY]

    def __call__(self, session: Any, arguments: Sequence[Argument]) -> Any:
        def value(formal: str, node: Node) -> Any:
            return node if self.marks[formal] == "~" else session(node)

        matched, dots = self.match(arguments)
        given = {snake_case(formal): value(formal, node) for formal, node in matched.items()}
        if DOTS in self.marks:
            given["dots"] = [(name, value(DOTS, node)) for name, node in dots]
        return self.run(session, **given) if self.takes_session else self.run(**given)


def snake_case(name: str) -> str:
    """`se.fit` is `se_fit`, and `pointSize` is `point_size`."""
    return re.sub(r"(?<=[a-z])([A-Z]+)", lambda found: "_" + found[1].lower(), name).rstrip(".").replace(".", "_")


BINDINGS: dict[str, Binding] = {}
MAKE_MODELS = {"update", "step", "stepAIC", "dredge", "boxcox"}  # the fitters enter themselves


def binder(group: str) -> Callable[..., Callable[[T], T]]:
    """A decorator that enters functions under one heading of the manual. `names` are separated by spaces."""

    def bind(names: str, signature: str, silent: bool = False) -> Callable[[Any], Any]:
        def enter(run: Any) -> Any:
            BINDINGS.update({name: Binding(name, signature, run, group, silent) for name in names.split()})
            return run

        return enter

    return bind
