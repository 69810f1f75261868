"""The evaluator of formulas, with variables, assignment and loops."""

import contextlib
import functools
import re
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench import datasets
from formulabench.design.functions import FUNCTIONS
from formulabench.design.learning import Design
from formulabench.engine.links import LINKS
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models import Fit
from formulabench.paste import indexing, objects, replacing
from formulabench.paste.objects import FunctionName, size
from formulabench.paste.printing import printed
from formulabench.paste.table import BINDINGS
from formulabench.rlang import values
from formulabench.rlang.evaluator import BUILT_IN, Evaluator
from formulabench.rlang.tree import EMPTY, Call, Chain, Literal, Name, Node, Supplied
from formulabench.rlang.values import from_python

MAX_TURNS = 100_000  # of all the loops of one script together
ASSIGNMENTS = ("<-", "<<-", "=", "->", "->>")
# State that can go stale, as a variable can.
RANDOM, GENERATOR, OPTIONS = STATE = "the random numbers", "the kind of random numbers", "the options"
QUIETERS = "suppressMessages suppressWarnings suppressPackageStartupMessages"
_TRANSPARENT = ("{", "if", "with", *QUIETERS.split())  # they print if their last part does
_WORDS = {"na.fail", "psi.huber", "psi.bisquare", "psi.hampel", *LINKS}  # options that R spells without quotes


class Stale(NamedTuple):
    """What a variable holds after a line that would have changed it was skipped."""

    line: int
    function: bool = False
    changes: frozenset[str] = frozenset()  # what a call of that function would change


def assignment(node: Node) -> tuple[Sequence[Node], Node] | None:
    """The targets and the value, if the node assigns."""
    if not isinstance(node, Chain) or node.operators[0] not in ASSIGNMENTS:
        return None
    first, *others = node.children
    return (others, first) if node.operators[0] in ("->", "->>") else ([first], others[0])


def package_object(name: str, package: str | None) -> Any:
    """A data set as R holds it, since a script would index a vector or a matrix unlike its data frame."""
    frame = datasets.data(name, package)
    match frame.attrs.get("was"):
        case "vector":
            return from_python(frame[name]) if isinstance(frame.index, pd.RangeIndex) else frame[name]
        case "matrix":
            return objects.RMatrix(frame)
        case "series" | "table" as kind:
            raise FormulaBenchError(f"{name} is a {kind}. As a data frame, it is fb.data({name!r}, {package!r}).")
    return frame


class Session(Evaluator):
    """The state of a running script."""

    def __init__(self) -> None:
        super().__init__(self.find, FUNCTIONS)
        self.variables: dict[str, Any] = {}
        self.inner: list[Any] = []  # the data of with() and its like, searched before the variables
        self.attached: list[tuple[str, Any]] = []  # searched after them
        self.given: dict[str, Any] = {}  # from Python; searched last, and out of the reach of rm()
        self.packages: list[str] = []
        self.options: dict[str, Any] = {}
        self.calls: weakref.WeakKeyDictionary[Design, Call] = weakref.WeakKeyDictionary()  # that made each model
        self.literals: set[str] = set()  # the text constants of the script
        self.figures: list[Any] = []
        self.turns, self.visible = 0, True

    @property
    def scopes(self) -> list[Any]:
        return [*reversed(self.inner), self.variables, *(frame for _, frame in reversed(self.attached)), self.given]

    @contextlib.contextmanager
    def inside(self, data: Any) -> Iterator[None]:
        if not isinstance(data, pd.DataFrame | dict):
            raise FormulaBenchError(f"A data frame is needed here, not {objects.describe(data)}.")
        self.inner.append(data)
        try:
            yield
        finally:
            self.inner.pop()

    def require_fresh(self, name: str) -> None:
        if isinstance(stale := self.variables.get(name), Stale):
            raise FormulaBenchError(f"It needs {name}, which line {stale.line} would have set.")

    def find(self, node: Name | Supplied) -> Any:
        name = node.name
        written = node.span.source[node.span.start : node.span.end] if node.span else name
        if (qualified := re.match(r"([\w.]+)\s*::", written)) and name not in BINDINGS:  # as in MASS::Boston
            return package_object(name, qualified[1])
        for scope in self.scopes:
            if name in scope:
                if scope is self.variables:
                    self.require_fresh(name)
                return from_python(scope[name]) if isinstance(scope, pd.DataFrame) else scope[name]
        if name in BUILT_IN:
            return from_python(BUILT_IN[name])
        if name in BINDINGS or name in FUNCTIONS or name in _WORDS:
            return FunctionName(name)
        return self.data_set(name, node)

    def data_set(self, name: str, node: Node) -> pd.DataFrame:
        """From R's own data, else from the packages that the script has loaded, the latest first."""
        failures = []
        for package in [None, *reversed(self.packages)]:
            try:
                if name in datasets.data_names(package) and (package or name != "housing"):  # which is not R's
                    return package_object(name, package)
            except FormulaBenchError as error:
                failures.append(error.message)
        missing = unknown("name", name, [key for scope in self.scopes for key in scope if key not in STATE])
        raise FormulaBenchError(" ".join([missing.message, *failures[-1:]]), node.span)

    def __call__(self, node: Node) -> Any:
        with self.blaming(node), np.errstate(all="ignore"):
            try:
                value = super().__call__(node)
            except FormulaBenchError:
                raise
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                raise FormulaBenchError(f"These values cannot be used here: {error}") from error
        function = node.function if isinstance(node, Call) else ""
        if function not in _TRANSPARENT:
            silent = function == "for" or (function in BINDINGS and BINDINGS[function].silent)
            self.visible = not silent and not assignment(node)
        return value

    def chain(self, node: Chain) -> Any:
        if parts := assignment(node):
            value = self(parts[1])
            for target in parts[0]:
                self.assign(target, value)
            return value
        return node if node.operators[0] == "~" else super().chain(node)

    def operate(self, operator: str, left: Any, right: Any) -> Any:
        function = functools.partial(super().operate, operator)
        if operator in (":", "%in%"):
            return function(objects.vector(left), objects.vector(right))
        return objects.cellwise(function, [left, right])

    def call(self, node: Call) -> Any:
        match node.function, node.children:
            case "~", _:
                return node
            case "(", [inner]:
                return self(inner)
            case "{", statements:
                return [None, *map(self, statements)][-1]
            case "if", [test, *branches]:
                chosen = branches if values.flag(objects.vector(self(test))) else branches[1:]
                self.visible = False
                return self(chosen[0]) if chosen else None
            case "for", [variable, items, body]:
                return self.loop(variable, self(items), body)
            case "$", [owner, Name(name=name)]:
                return indexing.field(self(owner), name)
            case "[", [owner, *_]:
                drop = all(values.flag(self(value)) for name, value in node.arguments if name == "drop")
                return indexing.get(self(owner), self.indices(node), drop)
            case "[[", [owner, *_]:
                return indexing.element(self(owner), self.indices(node))
        if isinstance(stale := self.variables.get(node.function), Stale) and stale.function:
            self.require_fresh(node.function)
        if node.function in BINDINGS:
            return BINDINGS[node.function](self, node.arguments)
        return super().call(node)

    def apply(self, node: Call, arguments: objects.Arguments) -> Any:
        return objects.apply_formula_function(FUNCTIONS[node.function], arguments)

    def indices(self, node: Call) -> list[Any]:
        if node.function == "$":
            return [from_python(getattr(node.children[1], "name", ""))]
        return [indexing.ALL if value is EMPTY else self(value) for name, value in node.arguments[1:] if name != "drop"]

    def assign(self, target: Node, value: Any) -> None:
        match target:
            case Name(name=name) | Literal(value=str(name)):
                local = self.inner[-1] if self.inner else self.variables
                if isinstance(local, pd.DataFrame):  # as in R, with() leaves no trace
                    local = self.inner[-1] = {column: from_python(cells) for column, cells in local.items()}
                local[name] = value.named(name) if isinstance(value, Fit) else value
            case Call(function="[" | "[[" | "$", children=[owner, *_]):
                put = replacing.put if target.function == "[" else replacing.put_element
                self.assign(owner, put(self(owner), self.indices(target), value))
            case Call(children=[owner]):
                self.assign(owner, replacing.REPLACEMENTS[target.function](self(owner), value))

    def loop(self, variable: Node, items: Any, body: Node) -> None:
        self.turns += size(items)
        if self.turns > MAX_TURNS:
            raise FormulaBenchError(f"The loops would run {self.turns:,} times, and the limit is {MAX_TURNS:,}.")
        for place in range(size(items)):
            self.assign(variable, indexing.element(items, [from_python(place + 1)]))
            self(body)

    def labelled(self, dots: Sequence[tuple[str | None, Node]]) -> list[tuple[str, Any]]:
        """The values of arguments, each under its name or else its text."""
        return [(name or getattr(node, "name", node.text), self(node)) for name, node in dots]

    def show(self, value: Any, digits: int | None = None) -> None:
        if hasattr(value, "savefig"):
            self.figures.append(value)
            if (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
                ipython.display.display(value)
            return
        text = printed(value, digits or self.options.get("digits", 7))
        fit = value if isinstance(value, Fit) else getattr(value, "__dict__", {}).get("fit")
        if isinstance(fit, Fit) and fit.design in self.calls:
            text = text.replace(fit.call, self.calls[fit.design].text, 1)
        print(text)
