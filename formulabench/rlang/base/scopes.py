"""Environments as values, and the functions that read or set variables by name."""

from collections.abc import Iterable
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import ANY_FUNCTION, CONSTANTS, EVERY_VARIABLE, RANDOM, binder, refuse
from formulabench.rlang.checking import root
from formulabench.rlang.classes import fields_of, is_opaque
from formulabench.rlang.coercion import string, strings
from formulabench.rlang.collation import collation_key
from formulabench.rlang.environments import DOTS, Closure, Environment, Frame, Language, Promise, Promises, enclosed
from formulabench.rlang.indexing import field
from formulabench.rlang.limits import Refusal
from formulabench.rlang.replacing import put_element
from formulabench.rlang.skipping import ATTACHED
from formulabench.rlang.tree import Call, Literal, Name, Node, names_in
from formulabench.rlang.values import describe
from formulabench.rlang.vectors import List, named_list, text
from formulabench.rlang.workspace import Workspace

bind = binder("Environments")
OPENS = {"writes": (EVERY_VARIABLE,)}  # whoever holds an environment may change it


class Attached(Environment):
    label = ""


def environment(x: Any) -> Environment:
    if not isinstance(x, Environment):
        raise FormulaBenchError(f"An environment is needed here, not {describe(x)}.")
    return x


def call_frame(env: Environment) -> Frame | None:
    """That of the function whose code runs in `env`."""
    return next((each for each in env.chain() if isinstance(each, Frame)), None)


def entries_of(env: Environment, hidden: bool = False) -> List:
    names = sorted((name for name in env.names() if name != DOTS and (hidden or name[0] != ".")), key=collation_key)
    return named_list((name, env.get(name)) for name in names)


bind("globalenv", **OPENS)(lambda session: session.globals)
bind("emptyenv baseenv")(lambda: Environment())
bind("new.env", "?hash parent ?size")(lambda env, parent=None: Environment(environment(parent or env)))
bind("environment", **OPENS)(
    lambda env, fun=None: env if fun is None else fun.env if isinstance(fun, Closure | Language) else None
)


@bind("environment<-")
def set_environment(fun: Any, value: Any) -> Any:
    if not isinstance(fun, Closure | Language):
        raise Refusal(f"Only a formula or a script's own function has an environment to set, not {describe(fun)}.")
    return type(fun)(fun.node, environment(value))  # type: ignore[arg-type]


bind("parent.env", **OPENS)(lambda env_: environment(env_).parent)


@bind("parent.frame", **OPENS)
def parent_frame(session: Workspace, env: Environment, n: int = 1) -> Environment:
    for _ in range(min(n, session.depth + 1)):
        env = frame.caller if (frame := call_frame(env)) else session.globals
    return env


def _assigned(call: Node) -> Iterable[str]:
    plain = isinstance(call, Call) and len(call.children) == 2 and not call.arguments[0].name
    return [root(call)] if plain and isinstance(call.children[0], Literal) else [EVERY_VARIABLE]


@bind("assign", "x value pos envir", silent=True, writes=_assigned)
def assign(session: Workspace, env: Environment, x: str, value: Any, pos: Any = None, envir: Any = None) -> Any:
    environment(envir or pos or env).put(x, session.labelled(x, value) if is_opaque(value) else value)
    return value


@bind("get", "x pos envir ?mode inherits", writes=(ANY_FUNCTION,))
def get(session: Workspace, env: Environment, x: str, pos: Any = None, envir: Any = None, inherits: bool = True) -> Any:
    if not exists(session, env, x, pos, envir, inherits) and not inherits:
        raise FormulaBenchError(f"The object {x!r} is not found.")
    return session.evaluate(Name(x), environment(envir or pos or env))


@bind("mget", "x envir", writes=(ANY_FUNCTION,))
def mget(session: Workspace, env: Environment, x: list[str], envir: Any = None) -> List:
    return named_list((name, get(session, env, name, envir)) for name in x)


@bind("exists", "x where envir inherits")
def exists(
    session: Workspace, env: Environment, x: str, where: Any = None, envir: Any = None, inherits: bool = True
) -> bool:
    start = environment(envir or where or env)
    holder = (start.holder(x) if inherits else None) or start
    holder.get(x)  # which refuses what is stale
    return x in holder.variables or (inherits and (x in session.functions or x in CONSTANTS))


@bind("ls", "name envir all.names")
def ls(env: Environment, name: Any = None, envir: Any = None, all_names: bool = False) -> Any:
    names = environment(name or envir or env).names()
    return text(sorted((each for each in names if all_names or each[0] != "."), key=collation_key))


def _removed(call: Node) -> Iterable[str]:
    return [EVERY_VARIABLE if name else root(node) for name, node in getattr(call, "arguments", [("list", call)])]


@bind("rm remove", "'... list envir", silent=True, writes=_removed)
def remove(env: Environment, dots: Promises, list_: Any = None, envir: Any = None) -> None:
    for name in [*(root(x.node) for _, x in dots), *strings(list_)]:
        environment(envir or env).variables.pop(name, None)


@bind("local", "~expr envir", silent=None)
def local(session: Workspace, expr: Promise, envir: Any = None) -> Any:
    return session.evaluate_returning(expr.node, environment(envir or Environment(expr.env)))


@bind("with", "data ~expr", silent=None)
def with_(session: Workspace, data: Any, expr: Promise) -> Any:
    if is_opaque(data):  # of a model, only the fields that are used are computed
        data = {name: field(data, name, session) for name in names_in(expr.node) if name in fields_of(data)}
    return session.evaluate_returning(expr.node, enclosed(data, expr.env))


@bind("within", "data ~expr")
def within(session: Workspace, data: List, expr: Promise) -> Any:
    session.evaluate_returning(expr.node, inner := enclosed(data, expr.env))
    old = [name for name, _ in data.items()]
    for name in [*old, *(name for name in reversed(inner.variables) if name not in old)]:
        data = put_element(data, [text([name])], inner.get(name))
    return data


@bind("attach", "~what ?pos ?name ?warn.conflicts", silent=True, writes=(ATTACHED,))
def attach(session: Workspace, what: Promise) -> None:
    given = enclosed(what.force(), None)
    session.globals.parent = attached = Attached(session.globals.parent, dict(given.variables))
    attached.label, attached.rows = what.label, given.rows


@bind("detach", "'name ?unload character.only ?force", silent=True, writes=(ATTACHED,))
def detach(session: Workspace, name: Promise | None = None, character_only: bool = False) -> None:
    label = name and (string(name.force()) if character_only or isinstance(name.node, Literal) else name.label)
    for env in session.globals.chain():
        if isinstance(env.parent, Attached) and label in (None, env.parent.label):
            env.parent = env.parent.parent
            return
    if not (label or "").startswith("package:"):
        raise FormulaBenchError("That is not attached.")


@bind("list2env", "x envir", **OPENS)
def list2env(env: Environment, x: Any, envir: Any = None) -> Environment:
    target = environment(envir or Environment(env))
    target.variables.update(enclosed(x, None).variables)
    return target


refuse("sys.source", "use source()", writes=(EVERY_VARIABLE, RANDOM))
refuse("delayedAssign makeActiveBinding", "use assign()", writes=_assigned)
