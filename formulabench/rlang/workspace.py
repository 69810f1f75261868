"""The interpreter as a script has it: with variables, options and printing."""

import contextlib
import math
import string
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang import limits
from formulabench.rlang.calls import BINDINGS, CONSTANTS, Function
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment, Jump
from formulabench.rlang.evaluator import BUILT_IN
from formulabench.rlang.formatting import Style
from formulabench.rlang.interpreter import TOO_DEEP, Interpreter
from formulabench.rlang.limits import MAX_CALL_DEPTH, Refusal
from formulabench.rlang.tree import Name, Node
from formulabench.rlang.values import number, whole

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_FLOAT = np.finfo(float)
CONSTANTS |= {
    **BUILT_IN,
    "letters": list(string.ascii_lowercase),
    "LETTERS": list(string.ascii_uppercase),
    "month.name": _MONTHS,
    "month.abb": [month[:3] for month in _MONTHS],
    ".Machine": {
        "double.eps": _FLOAT.eps,
        "double.xmin": _FLOAT.tiny,
        "double.xmax": _FLOAT.max,
        "integer.max": 2**31 - 1,
    },
}
_PYTHON_FRAMES = 25 * MAX_CALL_DEPTH


class Workspace(Interpreter):
    def __init__(self, formula_functions: Mapping[str, Function]) -> None:
        super().__init__({**formula_functions, **BINDINGS})
        self.formula_functions = formula_functions
        self.given = Environment()  # from Python; searched last, and out of the reach of rm()
        self.globals = Environment(self.given)  # attach() puts environments between the two
        self.options: dict[str, Any] = {}
        self.handlers: list[tuple[Collection[str], bool]] = []  # the conditions of each, and whether it only silences

    def refresh(self) -> None:
        """Take in the functions that have been entered since it was made."""
        self.functions = {**self.formula_functions, **BINDINGS}

    def outside(self, node: Name) -> Any:
        if node.name == ".GlobalEnv":
            return self.globals
        if node.name in CONSTANTS:
            return to_r(CONSTANTS[node.name])
        return self.functions.get(node.name) or self.data_set(node)

    def data_set(self, node: Name) -> Any:
        raise unknown("name", node.name, [name for env in self.globals.chain() for name in env.variables], node.span)

    def labelled(self, name: str, value: Any) -> Any:
        """A Python object as the variable of that name is to hold it."""
        return value

    @property
    def style(self) -> Style:
        digits, scipen, width = (self.options.get(name) for name in ("digits", "scipen", "width"))
        return Style(whole(digits or 7, 1, 22), number(scipen or 0), width and whole(width, 10, 10_000))

    def show(self, value: Any, env: Environment | None = None) -> None:
        """Print a value, by the method of its class."""
        self.apply(BINDINGS["print"], [(None, value)], None, env or self.globals)

    @contextlib.contextmanager
    def running(self, seconds: float = math.inf) -> Iterator[None]:
        """For whatever enters the script from outside it."""
        before, deadline = sys.getrecursionlimit(), self.deadline
        self.deadline = min(deadline, time.monotonic() + seconds)
        sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
        try:
            with np.errstate(all="ignore"):  # as in R, NaN and Inf are values
                yield
        except RecursionError:
            raise Refusal(TOO_DEEP) from None
        except Jump as jump:
            place = "a function" if jump.word == "return" else "a loop"
            raise FormulaBenchError(f"{jump.word} is used outside {place}.") from None
        finally:
            sys.setrecursionlimit(before)
            self.deadline = deadline

    def run(self, statement: Node) -> None:
        """Run a statement of the script, and print its value if R would."""
        self.steps = 0
        with self.running(limits.MAX_SECONDS):
            value = self.evaluate(statement, self.globals)
            if self.visible:
                try:
                    self.show(value)
                except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                    raise Refusal(f"This value cannot be printed: {error}", statement.span) from error
