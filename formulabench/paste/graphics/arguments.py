"""The arguments of a call that draws.

R's graphics functions take dozens of parameters through `...`, and hand them on to each other with other defaults. So
a binding gets them all as one `Given`. Those that it does not ask for are cosmetic, and have no effect; any other
that it lacks is marked `!` in its signature.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics.colors import rgba
from formulabench.paste.graphics.device import device_of
from formulabench.paste.graphics.labels import spelled
from formulabench.paste.session import Session
from formulabench.paste.unfollowed import look
from formulabench.rlang.calls import BINDINGS, PLOT, Callback, method, snake_case
from formulabench.rlang.coercion import as_numeric, size_of
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment, Promise, enclosed
from formulabench.rlang.tree import Call, Node
from formulabench.rlang.vectors import Array, Vector

_LAZY = ("expr", "subset", "panel_first", "panel_last")
_DISPENSABLE: tuple[str, ...] = ("col", "bg", "border", "fill", "pch", "lty", "lwd", "cex", "main", "sub")
_DISPENSABLE += tuple(
    f"{look}{mark}{part}" for look in ("cex", "col") for mark in "._" for part in ("lab", "axis", "main")
)
_NOT_INHERITED = ("bg", "adj")  # which mean something else in par()
Draw = Callable[["Given"], Any]


class Given:
    """Arguments by their names in snake case. What is absent or NULL comes from `par`, and then from the default."""

    def __init__(self, session: Session, env: Environment, named: dict[str, Promise], unnamed: list[Promise]) -> None:
        self.session, self.env, self.device = session, env, device_of(session)
        self.written, self.unnamed = named, unnamed
        self.values: dict[str, Any] = {}
        data = named["data"].force() if "data" in named else None
        for name, promise in named.items():
            if name not in _LAZY:
                self.values[name] = self._evaluated(name, promise, None if name in ("data", "formula") else data)

    def _evaluated(self, name: str, promise: Promise, data: Any) -> Any:
        """As in R, `col` may be a column."""
        if name in _DISPENSABLE:
            return look(name, promise, data)
        return promise.force() if data is None else promise.within(data)

    def __contains__(self, name: str) -> bool:
        return self[name] is not None

    def __getitem__(self, name: str) -> Any:
        found = self.values.get(name)
        return self.device.par.get(name) if found is None and name not in _NOT_INHERITED else found

    def having(self, **changes: Any) -> Self:
        out = copy.copy(self)
        out.values = self.values | {name: x if isinstance(x, Vector) else to_r(x) for name, x in changes.items()}
        return out

    def defaults(self, **defaults: Any) -> Self:
        """Only `main = NULL` turns its default off."""
        kept = {name for name, x in self.values.items() if x is not None or name == "main"}
        return self.having(**{name: x for name, x in defaults.items() if name not in kept})

    def only(self, *names: str, **changes: Any) -> Self:
        out = copy.copy(self)
        out.values, out.written = {name: self.values.get(name) for name in names}, {}
        return out.having(**changes)

    def needed(self, name: str) -> Any:
        if name not in self:
            raise FormulaBenchError(f"The argument {name.replace('_', '.')!r} is missing or NULL.")
        return self[name]

    def label(self, name: str) -> str:
        """The argument as it was written."""
        return self.written[name].label if name in self.written else ""

    def numbers(self, name: str, default: Any = ()) -> Array:
        return as_numeric(self[name]) if size_of(self[name]) else np.array(default, float, ndmin=1)

    def number(self, name: str, default: float) -> float:
        return default if np.isnan(first := self.numbers(name, default)[0]) else float(first)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.number(name, default))

    def texts(self, name: str, default: Iterable[str] = ()) -> list[str]:
        return spelled(self[name]) if name in self else list(default)

    def text(self, name: str, default: str = "") -> str:
        return "\n".join(self.texts(name, [default]))

    def colors(self, name: str, default: Any = "black") -> Array:
        return rgba(self.session, self[name] if name in self else to_r(default), lenient=True)

    def function(self, name: str, default: str = "") -> Callback:
        return Callback(self.session.function_of(self[name] or default, self.env), self.session, self.env)

    def run(self, name: str) -> Any:
        """Evaluate an argument that was left lazy, among the columns of `data`."""
        promise = self.written.get(name)
        return promise and self.session.evaluate(promise.node, enclosed(self["data"], promise.env))


def _new_plot(call: Node) -> list[str]:
    flags = {(name, x.text[:1]) for name, x in call.arguments} if isinstance(call, Call) else set()
    return [] if flags & {("add", "T"), ("plot", "F")} else [PLOT]


def graphic(names: str, signature: str, of: str = "", adds: bool = False, **declared: Any) -> Callable[[Draw], Draw]:
    """Enter a function that draws, or its method for the classes in `of`. Unless it only `adds`, it begins a plot."""
    lazy = " ".join(word if word[0] in "!?" else f"~{word}" for word in signature.split())
    declared = {"silent": True, "writes": () if adds else _new_plot, "looks": _DISPENSABLE} | declared

    def enter(draw: Draw) -> Draw:
        def run(session: Session, env: Environment, dots: Any = (), **given: Promise) -> Any:
            # In this order, the data draw their random numbers first.
            named = given | {snake_case(name): x for name, x in dots if name}
            return draw(Given(session, env, named, [x for name, x in dots if not name]))

        for name in names.split():
            if of:
                method(name, of, lazy, **declared)(run)
            else:
                BINDINGS.add(name, signature=lazy, group="Base graphics", **declared)(run)
        return draw

    return enter
