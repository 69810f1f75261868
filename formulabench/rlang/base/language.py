"""Code as data, a function's view of its own call, and methods."""

from typing import Any

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.base.scopes import call_frame
from formulabench.rlang.calls import ANY_FUNCTION, EVERY_VARIABLE, binder, match_arguments
from formulabench.rlang.classes import method_classes
from formulabench.rlang.coercion import string, strings
from formulabench.rlang.environments import (
    DOTS,
    MISSING,
    Arguments,
    Closure,
    Environment,
    Frame,
    Jump,
    Language,
    Promise,
    dots_of,
    enclosed,
)
from formulabench.rlang.formatting import as_code, deparse
from formulabench.rlang.interpreter import dispatch_value
from formulabench.rlang.limits import Refusal, check_text
from formulabench.rlang.parser import parse, parse_script
from formulabench.rlang.quoting import call_from, call_of, quoted, rewritten
from formulabench.rlang.tree import EMPTY, Argument, Call, Name, Node, operator_of
from formulabench.rlang.vectors import List, list_of, named_list, text
from formulabench.rlang.workspace import Workspace

bind = binder("Code as data")
_EXPRESSION = {"class": ("expression",)}


def _written(x: Any) -> Node:
    return EMPTY if x is MISSING else x.node if isinstance(x, Promise) else as_code(x)


bind("quote", "'expr")(lambda expr: quoted(expr.node))
bind("expression", "'...")(lambda dots: named_list((name, quoted(x.node)) for name, x in dots).having(_EXPRESSION))
bind("as.expression")(lambda x: (x if isinstance(x, List) else list_of([x])).having(_EXPRESSION))
bind("as.name as.symbol")(lambda x: x if isinstance(x, Language) else Language(Name(string(x) or "?")))
bind("as.call")(lambda x: x if isinstance(x, Language) else call_from(x.items()))
bind("call", "name ...")(lambda name, dots: call_from([(None, Language(Name(string(name) or "?"))), *dots]))
bind("str2lang")(lambda s: quoted(parse(string(s))))
bind("body")(lambda fun: quoted(fun.body) if isinstance(fun, Closure) else None)


@bind("deparse deparse1", "expr ?width.cutoff ?nlines ?collapse")
def deparse_(expr: Any) -> str:
    check_text(len(code := deparse(expr)))
    return code


@bind("parse", "!file ?n text ?keep.source")
def parse_(text: list[str]) -> List:
    return list_of(map(quoted, parse_script("\n".join(text)))).having(_EXPRESSION)


@bind("all.vars")
def all_vars(expr: Any) -> Any:
    nodes = [x.node for x in (expr.values if isinstance(expr, List) else [expr]) if isinstance(x, Language)]
    return text(dict.fromkeys(part.name for node in nodes for part in node.walk() if isinstance(part, Name)))


@bind("substitute", "'expr env")
def substitute(session: Workspace, env: Environment, expr: Promise, env_: Any = None) -> Any:
    scope = env if env_ is None else enclosed(env_, None)

    def replacement(node: Node) -> Node | None:
        if isinstance(node, Call) and DOTS in scope.variables and any(part.text == DOTS for part in node.children):
            given = [Argument(name, _written(x)) for name, x in dots_of(scope)]
            parts = ([Argument(n, rewritten(x, replacement))] if x.text != DOTS else given for n, x in node.arguments)
            return Call(node.function, [each for part in parts for each in part])
        if not isinstance(node, Name) or node.name not in scope.variables or node.name == DOTS:
            return None
        held = scope.variables[node.name]
        return _written(held if isinstance(held, Promise) or held is MISSING else scope.get(node.name))

    return quoted(expr.node if scope is session.globals else rewritten(expr.node, replacement))


@bind("bquote", "'expr")
def bquote(session: Workspace, expr: Promise) -> Any:
    def replacement(node: Node) -> Node | None:
        return as_code(session.evaluate(node.children[0], expr.env)) if operator_of(node) == "." else None

    return quoted(rewritten(expr.node, replacement))


@bind("eval", "expr envir enclos", silent=None, writes=(EVERY_VARIABLE, ANY_FUNCTION))
def eval_(session: Workspace, env: Environment, expr: Any, envir: Any = None, enclos: Any = None) -> Any:
    session.count_steps()
    scope = env if envir is None else enclosed(envir, enclosed(enclos or env, None))
    value, session.visible = None, True
    for code in expr.values if isinstance(expr, List) and expr.attributes.get("class") == ("expression",) else [expr]:
        is_code = isinstance(code, Language) and not code.env
        value = session.evaluate_returning(code.node, scope) if is_code else code
    return value


bind = binder("Functions")


def _frame(env: Environment, caller: str) -> Frame:
    if (frame := call_frame(env)) is None:
        raise FormulaBenchError(f"{caller}() can only be used inside a function.")
    return frame


@bind("missing", "'x")
def missing(env: Environment, x: Promise) -> bool:
    name = x.label
    while isinstance(frame := env.holder(name), Frame):
        held = frame.variables[name]
        if held is frame.defaults.get(name, frame) or name == DOTS:
            return name != DOTS or not dots_of(frame)
        if not isinstance(held, Promise) or not isinstance(held.node, Name):
            break
        env, name = held.env, held.node.name  # it may only pass on an argument that is missing in turn
    return False


bind("nargs")(lambda env: len(_frame(env, "nargs").arguments))
bind("...length")(lambda env: len(dots_of(env)))
bind("sys.function")(lambda env: _frame(env, "sys.function").function)
bind("sys.call")(lambda env: (call := _frame(env, "sys.call").call) and Language(call))


@bind("Recall", "~...", silent=None)
def recall(session: Workspace, env: Environment, dots: Arguments) -> Any:
    return session.apply(_frame(env, "Recall").function, dots, None, env)


@bind("match.call")
def match_call(env: Environment) -> Language:
    frame = _frame(env, "match.call")
    given, dots = match_arguments("match.call", list(frame.function.formals), frame.arguments)
    ordered = (
        dots if name == DOTS else [(name, given[name])] if name in given else [] for name in frame.function.formals
    )
    arguments = [Argument(name, _written(x)) for part in ordered for name, x in part]
    return Language(call_of(Name(getattr(frame.call, "function", "") or "FUN"), arguments))


@bind("match.arg", "~arg choices several.ok")
def match_arg(session: Workspace, env: Environment, arg: Promise, choices: Any = None, several_ok: bool = False) -> Any:
    if choices is None:
        frame = _frame(env, "match.arg")
        choices = session.evaluate(frame.function.formals[arg.label], frame)
    given, known = strings(arg.force()), strings(choices)
    if not several_ok and (given == known or not given):
        return known[0]
    return [one_of(arg.label, word, known) for word in (given if several_ok else [string(arg.force())])]


def _dispatch(session: Workspace, frame: Frame, generic: str, classes: tuple[str, ...], arguments: Arguments) -> Any:
    found = session.find_method(generic, (*classes, "default"), frame.caller)
    found = found or session.find_method(generic, (*classes, "default"), frame.function.env)
    if found is None and generic not in session.functions:
        raise FormulaBenchError(f"There is no applicable method of {generic}() for the class {', '.join(classes)}.")
    function, rest = found or (session.functions[generic], ())
    return session.apply(function, arguments, frame.call, frame.caller, (generic, rest[:-1]))


@bind("UseMethod")
def use_method(session: Workspace, env: Environment, generic: str, object: Any = MISSING) -> None:
    frame = _frame(env, "UseMethod")
    if object is MISSING:
        object = dispatch_value(frame.function.formals, frame.arguments) if frame.arguments else None
    raise Jump("return", frame, _dispatch(session, frame, generic, method_classes(object), frame.arguments))


@bind("NextMethod", "?generic ?object ~...", silent=None)
def next_method(session: Workspace, env: Environment, dots: Arguments) -> Any:
    frame = _frame(env, "NextMethod")
    if not frame.dispatched or not frame.dispatched[0]:
        raise Refusal("NextMethod() needs a method that was reached through its generic function.")
    kept = [(name, x) for name, x in frame.arguments if not name or name not in dict(dots)]
    return _dispatch(session, frame, *frame.dispatched, [*kept, *dots])
