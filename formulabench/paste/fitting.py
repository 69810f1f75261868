"""Bindings that fit models. Their formulas see the data's columns first, and then the script's variables."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import pandas as pd

from formulabench import models
from formulabench.design.formula import SPECIALS, read_formula
from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit, fit_model
from formulabench.models.families import FAMILIES, read_family
from formulabench.models.fit import KINDS
from formulabench.paste import objects
from formulabench.paste.frames import side_by_side
from formulabench.paste.objects import Arguments, to_option, to_user
from formulabench.paste.session import OPTIONS, Session
from formulabench.paste.table import BINDINGS, MAKE_MODELS, binder, snake_case
from formulabench.rlang import values
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call, Literal, Name, Node, names_in

bind = binder("Fitting")
_PER_ROW = ("subset", "weights", "offset")
_FORMULA_SYNTAX = ("cbind", "Q", "~", *SPECIALS)


def as_formula(x: Any) -> Node:
    if isinstance(x, values.Factor | models.Fit):
        return parse(x.formula if isinstance(x, models.Fit) else to_user(x))
    if not isinstance(x, Node):
        raise FormulaBenchError(f"A formula is needed here, not {objects.describe(x)}.")
    return x


class _Closure:
    """Gathers what a model's expressions need from the script, as the `env` of the package's functions."""

    def __init__(self, session: Session, data: pd.DataFrame) -> None:
        self.session, self.data = session, data
        self.columns = set(data.columns)
        self.env: dict[str, Any] = {}
        self.parameters: set[str] = set()  # names that the model estimates

    def __call__(self, node: Node) -> Node:
        match node:
            case Name(name=name):
                if name not in self.columns | self.parameters and any(name in scope for scope in self.session.scopes):
                    self.env[name] = objects.bare(self.session(node))
                return node
            case Call(function="C", children=[factor, *_]):
                return node.map(lambda part: self(part) if part is factor else part)
            case Call(function="$", children=[Name() as owner, Name(name=column)]) if self.has_column(owner, column):
                self.env.setdefault(owner.name, {})[column] = self.session(node)
                return node
            case Call(function="[", children=[owner, *_]) if not self.columns.issuperset(names_in(owner)):
                return node.map(self) if getattr(owner, "name", None) in self.parameters else self.computed(node)
            case Call(function=function) if function not in FUNCTIONS and function not in _FORMULA_SYNTAX:
                return self.computed(node)
        return node.map(self)

    def has_column(self, owner: Name, column: str) -> bool:
        return isinstance(frame := self.session(owner), pd.DataFrame) and column in frame

    def computed(self, node: Node) -> Name:
        """A part that formulas cannot compute, such as `fitted(m)`, as a variable that goes by its text."""
        with self.session.inside(self.data):
            self.env[node.text] = objects.bare(self.session(node))
        name = Name(node.text, node.span)
        name.text = node.text
        return name


def _loose_data(session: Session, formula: Node) -> pd.DataFrame:
    """For a call without data: every vector in sight that is as long as the response."""
    if Name(".") in formula.walk():
        raise FormulaBenchError("A dot in the formula needs data=.")
    response = session(formula.children[0])
    count = values.length(objects.bare(response))
    owners = [session(part.children[0]) for part in formula.walk() if isinstance(part, Call) and part.function == "$"]
    sources = [response, *session.scopes, *owners]  # of row names
    index = next((x.index for x in sources if isinstance(x, pd.Series | pd.DataFrame) and len(x) == count), None)
    visible = {name: x for scope in reversed(session.scopes) for name, x in scope.items()}
    vectors = {name: objects.bare(x) for name, x in visible.items() if isinstance(x, (pd.Series, *objects.VECTORS))}
    columns = {name: x for name, x in vectors.items() if values.length(x) == count}
    index = range(count) if index is None or index.name == objects.UNNAMED else index
    return objects.assemble(list(columns.values()), index, list(columns))


def _fit(function: Callable[..., Any], name: str, named: Collection[str], session: Session, **nodes: Node) -> Any:
    session.require_fresh(OPTIONS)
    if "formula" not in nodes:
        raise FormulaBenchError(f"{name}() needs a formula.")
    given = {key: session(node) for key, node in nodes.items() if key not in _PER_ROW}
    formula, data = as_formula(given.pop("formula")), given.pop("data", None)
    if isinstance(data, dict):
        data = side_by_side([("", data)], matrix=False)
    if not isinstance(data, pd.DataFrame | None):
        raise FormulaBenchError(f"data= needs a data frame, not {objects.describe(data)}.", nodes["data"].span)
    data = _loose_data(session, formula) if data is None else data
    closure = _Closure(session, data)
    options: dict[str, Any] = {
        key: closure(nodes[key]) for key in _PER_ROW if key in nodes and nodes[key].text != "NULL"
    }
    if "na_action" in session.options:
        given.setdefault("na_action", session.options["na_action"])
    given |= given.pop("control", None) or {}
    options |= {key: to_option(value) for key, value in given.items()}
    for key in given.keys() & named:
        if isinstance(given[key], pd.Series):
            options[key] = given[key].to_dict()
        closure.parameters.update(options[key] if isinstance(options[key], dict) else ())
    result = function(closure(formula), data, env=closure.env, **options)
    if isinstance(result, models.Fit):
        formals = {snake_case(formal): formal for formal in BINDINGS[name].marks}
        session.calls[result.design] = Call(name, [Argument(formals[key], node) for key, node in nodes.items()])
    return result


def bind_model(name: str, signature: str, function: Callable[..., Any], named: Collection[str] = ()) -> None:
    """The `named` options keep the names of their values, which are those of parameters."""
    quoted = " ".join(formal if formal[0] in "?!" else f"~{formal}" for formal in signature.split())
    MAKE_MODELS.add(name)
    bind(name, quoted)(functools.partial(_fit, function, name, named))


def _by_kind(kind: type[models.Fit], formula: Node, data: pd.DataFrame, **options: Any) -> models.Fit:
    return fit_model(formula, data, kind, **kind.from_r(options))


def bind_kinds() -> None:
    """Enter the R function of every kind that declares one, those of other packages too."""
    for kind in KINDS.values():
        name, _, signature = vars(kind).get("r_signature", "").partition(" ")
        if name and name not in BINDINGS:
            bind_model(name, signature, functools.partial(_by_kind, kind), kind.parameter_options)


bind_kinds()
bind("glm.control", "epsilon maxit")(lambda **given: given)
bind("nls.control", "maxiter ?tol ?minFactor ?printEval ?warnOnly ?scaleOffset ?nDcentral")(lambda **given: given)
bind("as.formula formula", "object")(lambda object: as_formula(object))


@bind("reformulate", "termlabels response")
def reformulate(termlabels: Any, response: Any = None) -> Node:
    return parse(f"{to_user(response) or ''} ~ {' + '.join(objects.texts(termlabels))}")


@bind("update", "object formula. ~...")
def update(session: Session, object: Any, dots: Arguments, formula: Any = None) -> Any:
    """As in R, the call is run again, so it sees the data as it is now."""
    old = read_formula(object) if isinstance(object, Node) else as_fit(object).design.plan.formula
    new = parse(str(old if formula is None else old.update(as_formula(formula))))
    if isinstance(object, Node):
        return new
    if (call := session.calls.get(object.design)) is None:
        raise FormulaBenchError("update() needs a model that this script has fitted.")
    changes = BINDINGS[call.function].match([Argument("formula", new), *(Argument(*each) for each in dots)])[0]
    arguments = dict(call.arguments) | changes
    kept = [Argument(name, node) for name, node in arguments.items() if node.text != "NULL"]
    return session(Call(call.function, kept))


def _family(name: str, session: Session, **nodes: Node) -> Any:
    """A link may be written as a bare word, so only what the script knows is evaluated."""
    arguments = []
    for key, node in nodes.items():
        known = not isinstance(node, Name) or any(node.name in scope for scope in session.scopes)
        worded = (key == "variance" and "mu" in node.text) or getattr(node, "function", "") == "power"
        value = Literal(to_user(objects.bare(session(node)))) if known and not worded else node
        arguments.append(Argument(key.replace("_", "."), value))
    return read_family(Call(name, arguments))


def _contrast(name: str, **given: Any) -> Call:
    """A scheme stays a call until it meets its factor."""
    return Call(name, [Argument(key, values.to_literal(x)) for key, x in given.items()])


for _name, _function in FAMILIES.items():
    if "_" not in _name:
        bind(_name, " ".join(f"~{formal}" for formal in _function.parameters))(functools.partial(_family, _name))
for _name in ("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS"):
    bind(_name, "n base" if _name == "contr.treatment" else "n")(functools.partial(_contrast, _name))
