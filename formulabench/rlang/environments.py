"""Environments, and R's values that are not vectors: functions, calls and unevaluated arguments."""

import functools
from collections.abc import Iterator
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.rlang import limits
from formulabench.rlang.limits import Refusal, Unavailable
from formulabench.rlang.tree import EMPTY, Call, Name, Node
from formulabench.rlang.values import describe
from formulabench.rlang.vectors import List, Vector

DOTS = "..."
Arguments = list[tuple[str | None, Any]]  # each a value, a `Promise` or `MISSING`


class Indirect:
    """What a variable may hold in place of a value."""

    def read(self, env: "Environment", name: str) -> Any:
        raise NotImplementedError


class Environment:
    in_words = "an environment"
    rows: Any = None  # the row names, if the variables are the columns of a data frame
    stale: "Stale | None" = None  # set if a skipped line may have added variables

    def __init__(self, parent: "Environment | None" = None, variables: dict[str, Any] | None = None) -> None:
        self.parent, self.variables = parent, {} if variables is None else variables

    def chain(self) -> Iterator["Environment"]:
        """This one, and those that enclose it."""
        env: Environment | None = self
        while env is not None:
            yield env
            env = env.parent

    def holder(self, name: str) -> "Environment | None":
        """The nearest that has this variable."""
        env: Environment | None = self
        while env is not None and name not in env.variables:
            env = env.parent
        return env

    def names(self) -> list[str]:
        if self.stale:
            self.stale.read(self, "that environment")
        return list(self.variables)

    def put(self, name: str, value: Any) -> None:
        """Set a variable whose name was computed. A loop can make any number of those, so their size has a limit."""
        if _cells(value) > 100_000:
            held = {id(x): _cells(x) for key, x in [*self.variables.items(), ("", value)] if key != name}
            if sum(held.values()) > limits.MAX_CELLS:
                raise Refusal(f"The variables of an environment hold at most {limits.MAX_CELLS:,} values.")
        self.variables[name] = value

    def get(self, name: str) -> Any:
        """Its own variable, or NULL."""
        value = self.variables.get(name, self.stale)
        return value.read(self, name) if isinstance(value, Indirect) else value


def _cells(x: Any) -> int:
    return x.extent[2] if isinstance(x, List) else x.size if isinstance(x, Vector) else 0


class Frame(Environment):
    """The environment of one call of a script's function."""

    exits: tuple["Promise", ...] = ()  # from on.exit()
    dispatched: tuple[str, tuple[str, ...]] | None = None  # for NextMethod(): the generic, and the classes left

    def __init__(self, function: "Closure", arguments: Arguments, call: Node | None, caller: Environment) -> None:
        self.parent, self.variables = function.env, {}
        self.function, self.arguments, self.call, self.caller = function, arguments, call, caller
        self.defaults: dict[str, Any] = {}  # what the arguments that were not given hold


def enclosed(data: Any, parent: Environment | None) -> Environment:
    """An environment with the columns of a data frame, or the entries of a list, as its variables."""
    if isinstance(data, Environment):
        return data
    if not isinstance(data, List | dict | None):
        raise FormulaBenchError(f"A data frame is needed here, not {describe(data)}.")
    env = Environment(parent, {name: x for name, x in reversed(list((data or {}).items())) if name})
    env.rows = data.attributes.get("row.names") if isinstance(data, List) else None
    return env


class Promise(Indirect):
    """An argument as it was written, with the environment in which to evaluate it."""

    pending = False

    def __init__(self, node: Node, env: Any, session: Any) -> None:
        self.node, self.env, self.session = node, env, session
        self.done = False

    def force(self) -> Any:
        """Its value, computed once."""
        if not self.done:
            if self.pending:
                raise FormulaBenchError(f"The argument {self.node} is defined by itself.", self.node.span)
            self.pending = True
            try:
                self.value, self.done = self.session.evaluate(self.node, self.env), True
            finally:
                self.pending = False
        return self.value

    def within(self, data: Any) -> Any:
        """Its value where names are first looked for in a data frame, a list or a dict."""
        return self.session.evaluate(self.node, enclosed(data, self.env))

    @property
    def label(self) -> str:
        """Its text, with no backticks around a lone name."""
        return getattr(self.node, "name", self.node.text)

    def read(self, env: Environment, name: str) -> Any:
        return self.force()


Promises = list[tuple[str | None, Promise]]


def forced(x: Any) -> Any:
    return x.force() if type(x) is Promise else x


class Missing(Indirect):
    def read(self, env: Environment, name: str) -> Any:
        raise FormulaBenchError(f"The argument {name!r} is missing, and has no default.")


MISSING = Missing()  # an argument that was not given, and the gap in d[1, ]


class Dots(Indirect):
    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments

    def read(self, env: Environment, name: str) -> Any:
        raise FormulaBenchError("'...' can only be passed on to a function, as in list(...).")


def dots_of(env: Environment) -> Arguments:
    holder = env.holder(DOTS)
    if holder is None or not isinstance(dots := holder.variables[DOTS], Dots):
        raise FormulaBenchError("'...' is used outside a function that has it.")
    return dots.arguments


def dot(env: Environment, number: int) -> Any:
    """`..1`, `..2` and so on."""
    if not 1 <= number <= len(dots := dots_of(env)) or dots[number - 1][1] is MISSING:
        raise FormulaBenchError(f"'...' has no argument {number}.")
    return forced(dots[number - 1][1])


class Unshared(Indirect):
    """A vector that only this variable holds, so `x[i] <- v` need not copy it. Any ordinary read ends that."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def read(self, env: Environment, name: str) -> Any:
        env.variables[name] = self.value
        return self.value


class Stale(Indirect):
    """What a variable holds after a line that would have changed it was skipped."""

    def __init__(self, line: int, source: Node | None = None) -> None:
        self.line, self.source = line, source  # `source` is the statement, if it may have made a function
        self.may_be_function = source is not None  # False for a table, which at most holds one

    def read(self, env: Environment | None, name: str) -> Any:
        raise Unavailable(f"It needs {name}, which line {self.line} would have set.")


class Closure:
    """A function that a script has defined."""

    in_words = "a function"

    def __init__(self, node: Call, env: Environment) -> None:
        self.node, self.env, self.body = node, env, node.children[-1]

    @functools.cached_property
    def formals(self) -> dict[str, Node]:
        """The default of each argument, which is `EMPTY` if there is none."""
        pairs = self.node.arguments[:-1]
        return {name or getattr(node, "name", ""): node if name else EMPTY for name, node in pairs}

    def __repr__(self) -> str:
        span = self.node.span
        return span.source[span.start : span.end] if span else self.node.text


class Language:
    """A name or a call as a value. A formula also has the environment in which it was written."""

    in_words = "a formula or a call"

    def __init__(self, node: Node, env: Environment | None = None) -> None:
        self.node, self.env = node, env

    @property
    def type(self) -> str:
        return "symbol" if isinstance(self.node, Name) else "language"

    def __repr__(self) -> str:
        return self.node.text


class Jump(Exception):
    """`break`, `next` or `return`, on its way to the loop or the function that runs in `env`."""

    def __init__(self, word: str, env: Environment, value: Any = None) -> None:
        self.word, self.env, self.value = word, env, value
