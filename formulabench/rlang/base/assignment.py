"""Assignment, and the brackets and `$` that read or replace a part."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang import indexing, replacing
from formulabench.rlang.base.control import GROUP, syntax
from formulabench.rlang.calls import BINDINGS, EVERY_VARIABLE, binder, refuse
from formulabench.rlang.checking import assignment, root
from formulabench.rlang.environments import Arguments, Environment, Unshared
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node
from formulabench.rlang.values import NUMBERS, flag
from formulabench.rlang.vectors import Double, Integer, List, Vector, grown, text
from formulabench.rlang.workspace import Workspace


@syntax("<- <<- = -> ->>", writes=(EVERY_VARIABLE,))  # where it is called as a function
def _assign(session: Workspace, node: Chain, env: Environment) -> Any:
    target, source = assignment(node)  # type: ignore[misc]
    value, home = session.evaluate(source, env), env
    if len(node.operators[-1]) == 3:
        home = (env is not session.globals and env.parent and env.parent.holder(root(target))) or session.globals
        home = session.globals if home is session.given else home
    assign(session, target, value, env, home)
    session.visible = False
    return value


def assign(session: Workspace, target: Node, value: Any, env: Environment, home: Environment) -> None:
    """The variable is set in `home`, and the indices of the target are evaluated in `env`."""
    if isinstance(target, Name) or (isinstance(target, Literal) and isinstance(target.value, str)):
        name = target.name if isinstance(target, Name) else root(target)
        home.variables[name] = value if isinstance(value, Vector) else session.labelled(name, value)
        return
    if not isinstance(target, Call) or not target.function or not target.children:
        raise FormulaBenchError(f"{target} cannot be assigned to.")
    owner, indices = target.children[0], _indices(session, target, env)
    if type(owner) is Name and target.function in ("[", "[[") and _put_in_place(home, owner, target, indices, value):
        return
    if (setter := session.find_function(f"{target.function}<-", env)) is None:
        raise Refusal(f"Assigning to {target} is not supported.")
    changed = session.apply(setter, [(None, _part(session, owner, env, home)), *indices, ("value", value)], None, env)
    assign(session, owner, changed, env, home)


def _indices(session: Workspace, node: Call, env: Environment) -> Arguments:
    if node.function == "$":
        return [(None, text([root(node.children[1])]))]
    return session.arguments(node.arguments[1:], env, eager=True)


def _part(session: Workspace, node: Node, env: Environment, home: Environment) -> Any:
    """The value that an assignment is about to change. A column that is not there yet is NULL."""
    if not isinstance(node, Call) or not node.children:
        return session.evaluate(Name(root(node), node.span), home)
    owner = _part(session, node.children[0], env, home)
    try:
        if node.function == "$":
            return indexing.field(owner, root(node.children[1]), session, exact=True)
        getter = session.function_of(node.function, env)
        return session.apply(getter, [(None, owner), *_indices(session, node, env)], None, env)
    except indexing.NoSuchColumn:
        return None


def _cell(x: Any, indices: Arguments) -> int | None:
    """The place that single numbers pick in a vector or a matrix without a class, if it exists."""
    if not isinstance(x, Vector) or "class" in x.attributes:
        return None
    shape = (x.size,) if len(indices) == 1 else x.dim
    if len(shape) != len(indices) or not shape:
        return None
    place, stride = 0, 1
    for (name, index), count in zip(indices, shape, strict=True):
        if name or type(index) not in (Integer, Double) or len(index.values) != 1:
            return None
        if not 1 <= (number := index.values[0]) <= count:
            return None
        place, stride = place + stride * (int(number) - 1), stride * count
    return place


def _unshared(home: Environment, name: str, x: Any) -> Any:
    home.variables[name] = Unshared(copy := x.like(x.values.copy(), x.attributes))
    return copy


def _put_in_place(home: Environment, owner: Name, target: Call, indices: Arguments, value: Any) -> bool:
    """Set one cell of a variable. The first time copies it, so a loop that fills it takes no longer than its turns."""
    held = home.variables.get(owner.name)
    x: Any = held.value if isinstance(held, Unshared) else held
    if (place := _cell(x, indices)) is None:
        return False
    if type(x) is List and target.function == "[[" and value is not None:
        extent, cell = grown(x.extent, [value]) if x.values[place] is None else None, value
        extent = extent and (extent[0], extent[1] - 1, extent[2])
    elif type(x) in NUMBERS and type(value) in NUMBERS[: NUMBERS.index(type(x)) + 1] and value.size == 1:
        extent, cell = None, value.values[0]
    else:
        return False
    if held is x or value is x:
        x = _unshared(home, owner.name, x)
    x.values[place] = cell
    if type(x) is List:
        vars(x).pop("extent", None)
        x.extent = extent or x.extent
    return True


def _names_its_cells(x: Vector) -> bool:
    """A cell of an array keeps a name only if just one axis has any."""
    return "names" in x.attributes or ("dimnames" in x.attributes and sum(map(bool, x.dimnames)) == 1)


def _brackets(session: Workspace, node: Call, env: Environment) -> Any:
    """One cell of a variable is read without ending its `Unshared` state."""
    owner, x = node.children[0], None
    holder = env.holder(owner.name) if type(owner) is Name else None
    if holder is None or not isinstance(holder.variables[root(owner)], Unshared):
        x, holder = session.evaluate(owner, env), None
    indices = _indices(session, node, env)
    if holder:
        x = getattr(holder.variables.get(root(owner)), "value", None)
    if type(x) in (*NUMBERS, List) and (place := _cell(x, indices)) is not None:
        assert x is not None
        if node.function == "[[" or not (type(x) is List or _names_its_cells(x)):
            session.visible = True
            return x.values[place] if type(x) is List else x.like(np.array([x.values[place]]))
    x = session.evaluate(owner, env) if holder else x
    return session.apply(BINDINGS[node.function], [(None, x), *indices], node, env)


def _dollar(session: Workspace, node: Call, env: Environment) -> Any:
    arguments = [(None, session.evaluate(node.children[0], env)), *_indices(session, node, env)]
    return session.apply(BINDINGS["$"], arguments, node, env)


def _changed_in_place(call: Node) -> Iterable[str]:
    """data.table's `d[, x := 1]`."""
    return (
        [root(call)]
        if any(":=" in (*getattr(x, "operators", ()), getattr(x, "function", "")) for x in call.children)
        else []
    )


def _values(dots: Arguments) -> list[Any]:
    return [x for _, x in dots]


bind = binder(GROUP, gaps=True)


@bind("[", "x ... drop", syntax=_brackets, writes=_changed_in_place)
def subset(x: Any, dots: Arguments, drop: Any = None, session: Any = None) -> Any:
    return indexing.subset(x, _values(dots), None if drop is None else flag(drop), session)


@bind("[[", "x ... ?exact", syntax=_brackets)
def element(session: Workspace, x: Any, dots: Arguments) -> Any:
    return indexing.element(x, _values(dots), session)


@bind("$", syntax=_dollar)
def field(session: Workspace, x: Any, name: str) -> Any:
    return indexing.field(x, name, session)


@bind("$<-")
def put_field(x: Any, name: Any, value: Any) -> Any:
    if not isinstance(x, Vector | None) or isinstance(x, List | None):
        return replacing.put_element(x, [name], value)
    raise FormulaBenchError("$ needs a data frame or a list. For a vector, use [ ].")


bind("[<-", "x ... value")(lambda x, dots, value: replacing.put(x, _values(dots), value))
bind("[[<-", "x ... value")(lambda x, dots, value: replacing.put_element(x, _values(dots), value))
refuse(
    "setnames setDT setDF setkey setorder setcolorder setattr set",
    "it is data.table's. Assign to the data frame instead",
    writes=lambda call: [root(call)],
)
