"""A script's formula for the package's functions. It sees the data's columns, and then the variables."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from formulabench.datasets.catalogue import is_loose
from formulabench.design.formula import SPECIALS, read_formula
from formulabench.design.functions import FUNCTIONS
from formulabench.design.source import Dataset, Deferred
from formulabench.errors import FormulaBenchError
from formulabench.models import Fit
from formulabench.paste.session import Session
from formulabench.rlang.calls import Callback
from formulabench.rlang.checking import root
from formulabench.rlang.coercion import as_matrix, string
from formulabench.rlang.conversion import to_frame, to_r
from formulabench.rlang.environments import (
    MISSING,
    Closure,
    Environment,
    Frame,
    Indirect,
    Language,
    Promise,
    Unshared,
    enclosed,
)
from formulabench.rlang.frames import data_frame, flat_columns, row_names, spread
from formulabench.rlang.indexing import places_within
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import DOT, Call, Chain, Inlined, Name, Node, Supplied, names_in, operator_of
from formulabench.rlang.values import describe, length, to_python
from formulabench.rlang.vectors import ATOMIC, Integer, List, Vector, is_frame, is_matrix, is_text

IN_FORMULAS = ("C", "Q", *SPECIALS)  # the functions that only a model reads


def as_formula(session: Session, x: Any, env: Environment) -> Language:
    """From a formula, its text or a model."""
    if isinstance(x, Fit):
        return Language(parse(x.formula), home_of(session, x, env))
    if is_text(x):
        return Language(parse(string(x)), env)
    if not isinstance(x, Language):
        raise FormulaBenchError(f"A formula is needed here, not {describe(x)}.")
    return x if x.env else Language(x.node, env)


def home_of(session: Session, fit: Fit, env: Environment) -> Environment:
    """The environment of a model's formula, for code that runs in `env`."""
    if (made := session.calls.get(fit.design)) is None:
        return env
    home, callers = made.home(), [env]
    for caller in callers:
        for scope in caller.chain():
            if scope is home:
                return scope
            if isinstance(scope, Frame) and scope.caller not in callers:
                callers.append(scope.caller)
    return Environment(session.globals, dict(made.variables))


class _Gone(Indirect):
    def read(self, env: Environment, name: str) -> Any:
        raise Refusal(f"{name} belonged to the function that fitted the model, and was not kept. Fit the model anew.")


def local_variables(session: Session, env: Environment) -> dict[str, Any]:
    """Those of the functions around `env`. Only what cannot lead back to a model is kept."""
    found: dict[str, Any] = {}
    for scope in itertools.takewhile(lambda scope: scope is not session.globals, env.chain()):
        for name in scope.variables.keys() - found.keys():
            x = scope.variables[name]
            x = scope.get(name) if isinstance(x, Unshared) or (isinstance(x, Promise) and x.done) else x
            plain = all(isinstance(part, ATOMIC) for part in (x.values if isinstance(x, List) else [x]))
            found[name] = x if plain or x is None or getattr(x, "env", None) is session.globals else _Gone()
    return found


def seen_from(session: Session, home: Environment, other: Environment, node: Node) -> Environment:
    """R looks for the names of a node in `home`. Where it would find none and stop, those of `other` serve."""
    if home is other:
        return home
    names = {getattr(part, "name", None) or getattr(part, "function", "") for part in node.walk()}
    holders = {name: other.holder(name) for name in names if not home.holder(name)}
    lent = [name for name, holder in holders.items() if holder and holder.variables[name] is not MISSING]
    return Environment(home, {name: Promise(Name(name), other, session) for name in lent}) if lent else home


def _spellings(node: Node) -> Iterator[tuple[str, str]]:
    """The name of each variable, and how it is written: `x`, or `d$x`."""
    if isinstance(node, Name) or operator_of(node) == "$":
        yield root(node.children[-1] if node.children else node), node.text
    else:
        for child in node.children:
            yield from _spellings(child)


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
        self.formula = formula.node
        self.frame = self.loose_data(formula) if data is None else data if is_frame(data) else _listed(data)
        self.columns = dict(reversed(self.frame.items()))
        if data is not None and self.ignores_data() and length(loose := self.loose_data(formula)) != length(self.frame):
            self.frame, self.columns = loose, dict(reversed(loose.items()))
        self.source = _as_source(self.frame)
        self.env: dict[str, Any] = {}
        self.parts: dict[str, Node] = {}  # what `computed` has put there
        self.parameters: set[str] = set()  # names that the model estimates

    def ignores_data(self) -> bool:
        """True for the likes of `a$y ~ a$x`, whose rows need not be those of the data."""
        written = self.formula
        if not isinstance(written, Chain) or getattr(written.children[0], "name", None) in self.columns:
            return False
        used = [text for _, text in _spellings(written)]
        return any("$" in text for text in used) and not any(text in self.columns or text == "." for text in used)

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
                if name not in self.parameters and (env.holder(name) or is_loose(name)):
                    self.env[name] = _variable(self.session.evaluate(node, env))
                return node
            case Call(function="C", children=[factor, *_]):
                return node.map(lambda part: self.bound(part, env) if part is factor else part)
            case Call(function="$", children=[Name() as owner, Name(name=column)]) if self.has(owner, column, env):
                if len({text for name, text in _spellings(self.formula.children[-1]) if name == column}) > 1:
                    return self.computed(node, env)  # one column of new data cannot stand for both a$x and b$x
                self.env.setdefault(owner.name, {})[column] = _variable(self.session.evaluate(node, env))
                return node
            case Call(function="[", children=[owner, *_]) if not self.columns.keys() >= set(names_in(owner)):
                if getattr(owner, "name", None) not in self.parameters:
                    return self.computed(node, env)
            case Call(function=name) if name not in IN_FORMULAS and name != "~":
                function = self.session.find_function(name, None if node.package else env)
                if isinstance(function, Closure) and self.takes_vectors(node, env):
                    self.env[name] = _in_python(Callback(function, self.session, env))
                elif name not in FUNCTIONS or isinstance(function, Closure):
                    return self.computed(node, env)
            case Chain() if not all(each in FUNCTIONS or each == "~" for each in node.operators):
                return self.computed(node, env)
            case Inlined():
                return self.computed(node, env)
        return node.map(lambda part: self.bound(part, env))

    def numbered(self, subset: Node) -> Node:
        """A bound `subset`, with numbers for any names of rows."""
        if isinstance(subset, Name) and is_text(names := self.env.get(subset.name)):
            self.env[subset.name] = Integer(
                places_within(names, length(self.frame), row_names(self.frame), "row") + 1.0
            )
        return subset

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
        self.parts[key], name = node, Name(key, node.span)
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
        if DOT.name in (named := {part.name for part in parts if isinstance(part, Name)}):
            raise FormulaBenchError("A dot in the formula needs data=.")
        assert env is not None
        if not (variables := node.children if isinstance(node, Chain) else read_formula(node).variables):
            raise FormulaBenchError("A formula without variables needs data=.")
        first = Name(names_in(node)[0]) if operator_of(variables[0]) in IN_FORMULAS else variables[0]
        count = length(response := session.evaluate(self.once(first, env), env))
        visible: dict[str, Any] = {}
        for scope in env.chain():
            for name, held in scope.variables.items():
                if name not in visible:  # an argument that the formula does not name is left unevaluated
                    visible[name] = scope.get(name) if name in named and isinstance(held, Indirect) else held
        columns = [
            (name, x) for name, x in visible.items() if isinstance(x, ATOMIC) and x.size == count and len(x.dim) < 2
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


def new_rows(session: Session, env: Environment, fit: Any, data: Any) -> Dataset | None:
    """New data, if the model has variables that are no plain columns: matrices, and parts such as `get(v)`."""
    if not isinstance(fit, Fit) or not isinstance(data, List) or (made := session.calls.get(fit.design)) is None:
        return None
    needed = {node.name for expr in fit.recipe.predictors if expr for node in expr.walk() if isinstance(node, Supplied)}
    columns = dict(data.items())
    found = {name: x for name, x in columns.items() if name in needed and is_matrix(x)}
    for name in needed & made.computed.keys():
        node = made.computed[name]
        if any(part.text in columns or operator_of(part) == "get" for part in node.walk()) and operator_of(node) != "$":
            found[name] = _variable(session.evaluate(node, enclosed(data, home_of(session, fit, env))))
    if not found:
        return None
    frame = to_frame(data if is_frame(data) else _listed(data))
    found = {name: x for name, x in found.items() if length(x) == len(frame)}
    rows = Dataset(frame.assign(**dict.fromkeys(found, 0.0)), new=True)
    for name, x in found.items():
        rows.provide(name, x)
    return rows
