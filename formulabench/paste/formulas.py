"""A script's formula for the package's functions. It sees the data's columns, and then the variables."""

import functools
from collections.abc import Callable
from typing import Any

from formulabench.datasets.catalogue import is_loose
from formulabench.design.formula import SPECIALS
from formulabench.design.functions import FUNCTIONS
from formulabench.design.source import Dataset, Deferred
from formulabench.errors import FormulaBenchError
from formulabench.models import Fit
from formulabench.paste.session import Session
from formulabench.rlang.calls import Callback
from formulabench.rlang.coercion import as_matrix, string
from formulabench.rlang.conversion import to_frame, to_r
from formulabench.rlang.environments import Closure, Environment, Indirect, Language, enclosed
from formulabench.rlang.frames import data_frame, flat_columns, spread
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import DOT, Call, Chain, Inlined, Name, Node, names_in
from formulabench.rlang.values import describe, length, to_python
from formulabench.rlang.vectors import ATOMIC, List, Vector, is_frame, is_matrix, is_text

IN_FORMULAS = ("C", "Q", *SPECIALS)  # the functions that only a model reads


def as_formula(session: Session, x: Any, env: Environment) -> Language:
    """From a formula, its text or a model."""
    if isinstance(x, Fit):
        made = session.calls.get(x.design)
        return Language(parse(x.formula), Environment(env, dict(made.variables)) if made and made.variables else env)
    if is_text(x):
        return Language(parse(string(x)), env)
    if not isinstance(x, Language):
        raise FormulaBenchError(f"A formula is needed here, not {describe(x)}.")
    return x if x.env else Language(x.node, env)


def _variable(x: Any) -> Any:
    """Without names, and a data frame as a matrix."""
    return as_matrix(x) if is_frame(x) else x.bare() if isinstance(x, Vector) and not is_matrix(x) else x


class ModelData:
    """The rows of a model, and what else its expressions need, as the `env` of the package's functions."""

    def __init__(self, session: Session, formula: Language, data: Any) -> None:
        data = data_frame(spread(data)) if is_matrix(data) and "tsp" in data.attributes else data
        if not isinstance(data, List | None):
            raise FormulaBenchError(f"data= needs a data frame, not {describe(data)}.")
        self.session = session
        self.evaluated: dict[int, Any] = {}  # calls in the response, by their node's identity, so that each runs once
        self.frame = self.loose_data(formula) if data is None else data if is_frame(data) else _listed(data)
        self.columns = dict(reversed(self.frame.items()))
        self.source = _as_source(self.frame)
        self.env: dict[str, Any] = {}
        self.local: dict[str, Any] = {}  # the variables that it found inside a function
        self.parameters: set[str] = set()  # names that the model estimates

    def bound(self, node: Node, env: Any) -> Node:
        """The node as the package can evaluate it. Its variables are looked for in `env`."""
        match node:
            case Call() | Chain() if id(node) in self.evaluated:
                return self.computed(node, env)
            case Name(name=name) if name in self.columns and not node.package:
                if is_matrix(self.columns[name]) and self.columns[name].dim[1] > 1:
                    self.env[name] = self.columns[name]
                elif isinstance(self.columns[name], ATOMIC):
                    self.source.provide(name, self.columns[name].bare())
                return node
            case Name(name=name):
                if name not in self.parameters and (holder := env.holder(name)):
                    self.env[name] = _variable(value := self.session.evaluate(node, env))
                    self.note(name, holder, value)
                elif name not in self.parameters and is_loose(name):
                    self.env[name] = _variable(self.session.evaluate(node, env))
                return node
            case Call(function="C", children=[factor, *_]):
                return node.map(lambda part: self.bound(part, env) if part is factor else part)
            case Call(function="$", children=[Name() as owner, Name(name=column)]) if self.has(owner, column, env):
                self.env.setdefault(owner.name, {})[column] = _variable(self.session.evaluate(node, env))
                return node
            case Call(function="[", children=[owner, *_]) if not self.columns.keys() >= set(names_in(owner)):
                if getattr(owner, "name", None) not in self.parameters:
                    return self.computed(node, env)
            case Call(function=name) if name not in IN_FORMULAS and name != "~":
                function = self.session.find_function(name, None if node.package else env)
                if isinstance(function, Closure) and self.takes_vectors(node, env):
                    self.env[name] = _in_python(Callback(function, self.session, env))
                    self.note(name, env.holder(name), function if function.env is self.session.globals else None)
                elif name not in FUNCTIONS or isinstance(function, Closure):
                    return self.computed(node, env)
            case Chain() if not all(each in FUNCTIONS or each == "~" for each in node.operators):
                return self.computed(node, env)
            case Inlined():
                return self.computed(node, env)
        return node.map(lambda part: self.bound(part, env))

    def note(self, name: str, holder: Environment, value: Any) -> None:
        if value is not None and holder not in self.session.globals.chain():
            self.local[name] = value

    def has(self, owner: Name, column: str, env: Environment) -> bool:
        frame = self.session.evaluate(owner, env)
        return is_frame(frame) and frame.get(column) is not None

    def takes_vectors(self, node: Call, env: Environment) -> bool:
        """True if a function of the script's own is applied to columns, so that it can be applied to new rows too."""
        names = set(names_in(node)) - self.parameters
        others = names - self.columns.keys()
        plain = all(env.holder(name) and isinstance(self.session.evaluate(Name(name), env), ATOMIC) for name in others)
        return plain and len(others) < len(names_in(node))

    def computed(self, node: Node, env: Environment) -> Name:
        """A part that formulas cannot compute, such as `fitted(m)`, as a variable that goes by its text."""
        key = text = f"{node.text} {len(self.env)}" if isinstance(node, Inlined) else node.text
        key += f" {len(self.env)}" * (key in self.env)  # two calls of rnorm(10) have two values
        known = self.evaluated.get(id(node))
        self.env[key] = _variable(self.session.evaluate(node, enclosed(self.frame, env)) if known is None else known)
        name = Name(key, node.span)
        name.text = text
        return name

    def once(self, node: Node, env: Environment) -> Node:
        """The node with the values of its calls that formulas lack, which may draw random numbers or print."""
        if isinstance(node, Call) and node.function not in FUNCTIONS and node.function not in (*IN_FORMULAS, "$"):
            self.evaluated[id(node)] = self.session.evaluate(node, env)
            return Inlined(node.text, self.evaluated[id(node)])
        return node.map(lambda part: self.once(part, env))

    def loose_data(self, formula: Language) -> List:
        """For a call without data: every vector in sight that is as long as the response."""
        session, node, env = self.session, formula.node, formula.env
        parts = list(node.walk())
        if DOT in parts:
            raise FormulaBenchError("A dot in the formula needs data=.")
        assert env is not None
        first = node.children[0] if isinstance(node, Chain) else Name((names_in(node) or ["?"])[0])
        count, named = length(response := session.evaluate(self.once(first, env), env)), set(names_in(node))
        visible: dict[str, Any] = {}
        for scope in env.chain():
            for name, held in scope.variables.items():
                if name not in visible:  # an argument that the formula does not name is left unevaluated
                    visible[name] = scope.get(name) if name in named and isinstance(held, Indirect) else held
        columns = [
            (name, x) for name, x in visible.items() if isinstance(x, ATOMIC) and len(x.dim) < 2 and x.size == count
        ]
        owners = [session.evaluate(part.children[0], env) for part in parts if getattr(part, "function", "") == "$"]
        labels = [getattr(response, "names", None), *(scope.rows for scope in env.chain())]
        labels += [x.attributes["row.names"] for x in owners if is_frame(x)]
        return data_frame(columns, next((rows for rows in labels if rows and rows.size == count), count))


def _in_python(function: Callback) -> Callable[..., Any]:
    def run(*values: Any, **named: Any) -> Any:
        with function.session.running():
            result = function(*values, dots=[(name, to_r(x)) for name, x in named.items()])
        return to_frame(result) if is_matrix(result) and any(result.colnames) else to_python(_variable(result))

    return run


def _as_source(frame: List) -> Dataset:
    if frame.origin is not None or not all(isinstance(column, Vector) for column in frame.values):
        return Dataset(to_frame(frame))
    names = [name for name, _ in flat_columns(frame)]
    return Dataset(Deferred(names, length(frame), functools.partial(to_frame, frame)))


def _listed(data: List) -> List:
    """The entries of a list that are as long as its longest."""
    count = max(map(length, data.values), default=0)
    return data_frame((name, x) for name, x in data.items() if length(x) == count)
