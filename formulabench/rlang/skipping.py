"""What a skipped statement would have changed, so that no later one runs on an old value.

This follows every function that the statement can reach, and errs on the side of too much.
"""

from typing import Any

from formulabench.rlang.calls import ANY_FUNCTION, BASE, EVERY_VARIABLE, PLOT, RANDOM, Function
from formulabench.rlang.checking import assignment, root, takes_arguments
from formulabench.rlang.environments import Closure, Dots, Environment, Frame, Promise, Stale, Unshared
from formulabench.rlang.tree import EMPTY, INDIRECT, Call, Chain, Inlined, Literal, Name, Node, names_in, operator_of
from formulabench.rlang.vectors import Factor, List
from formulabench.rlang.workspace import Workspace

ATTACHED = "the attached data"
_SEED = ".Random.seed"
_DRAWING_METHODS = {"boot", "bootstrap", "random", "SANN", "mvt"}  # for a line that stops before its method is refused
_TABLES = ("data.frame", "expand.grid", "tibble", "mutate", "select", "summarise", "summarize", "rename", "arrange")
_FINDERS = ("match.fun", "get", "Vectorize", "Negate")  # whose value is a function, or may well be
_MOST_NAMES = 100  # in a vector of text that may name functions


def is_state(name: str) -> bool:
    """State, as against a variable, is named in words, such as "the random numbers"."""
    return name.startswith("the ")


class _Effects:
    def __init__(self, session: Workspace) -> None:
        self.session = session
        self.variables: set[tuple[Environment, str]] = set()
        self.environments: set[Environment] = set()  # that may be changed in any way
        self.state: set[str] = set()
        self.makes_function = self.is_refused = self.reads_stale = False
        self.code: list[tuple[Node, Environment, bool]] = []  # still to be read
        self.values: list[Any] = []  # likewise
        self.seen: dict[int, Any] = {}
        # A word such as `source` or "load" is mostly a column or a label, unless something may call what it is given.
        self.mentioned: list[tuple[Function, Environment, bool]] = []  # True where it was written as text
        self.calls_names = self.calls_text = False

    def gather(self, statement: Node, scope: Environment) -> None:
        self.code.append((statement, scope, False))
        while self.code or self.values:
            while self.code or self.values:
                self.of_code(*self.code.pop()) if self.code else self.of_value(self.values.pop())
            for function, env, as_text in self.mentioned:
                if self.calls_text or (self.calls_names and not as_text):
                    self.of_builtin(function, EMPTY, env, True)
            self.values = [x for x in self.values if id(x) not in self.seen]

    def of_code(self, node: Node, env: Environment, local: bool) -> None:
        """`local` is true in a function's body, where `<-` changes nothing outside. `env` then encloses that body."""
        if parts := assignment(node):
            target, name = parts[0], root(parts[0])
            self.state |= {RANDOM} if name == _SEED else set()
            if len(operator_of(node)) == 3:
                outer = env if local else env.parent or env
                self.variables.add((outer.holder(name) or self.session.globals, name))
            elif not local:
                self.variables.add((env, name))
            if isinstance(target, Call):
                for part in target.walk():
                    self.of_name(f"{operator_of(part)}<-", env)
                self.code += [(child, env, local) for child in target.children]
            self.code.append((parts[1], env, local))
            return
        function = operator_of(node)
        for name in node.operators if isinstance(node, Chain) else [function] * bool(function):
            self.of_call(name, node, env, local)
        if isinstance(node, Name) or (isinstance(node, Literal) and isinstance(node.value, str)):
            self.of_name(root(node), env, isinstance(node, Literal))
        elif isinstance(node, Inlined):
            self.values.append(node.value)
        self.makes_function |= function == "function"
        self.calls_names |= isinstance(node, Call) and function == INDIRECT
        children = node.children[:1] if function in ("$", "@") else node.children
        self.code += [(child, env, local or function == "function") for child in children]

    def of_call(self, name: str, node: Node, env: Environment, local: bool) -> None:
        holder = env.holder(name)
        if name in self.session.functions:
            self.of_builtin(function := self.session.functions[name], node, env, local)
            if isinstance(node, Call) and not (function.refusal or function.syntax or holder):
                chosen = {x.value for key, x in node.arguments if key and isinstance(x, Literal)}
                if chosen & _DRAWING_METHODS or not takes_arguments(function, node):
                    self.state.add(RANDOM)
        elif holder is None or isinstance(holder.variables[name], Stale):  # nothing is known of it
            self.state |= {RANDOM, PLOT}
            self.calls_names = True
        if holder is not None:
            self.values.append(holder.variables[name])
        self.of_methods(name, env)

    def of_name(self, name: str, env: Environment, as_text: bool = False) -> None:
        if name == _SEED and as_text:
            self.state.add(RANDOM)
        if name == ".GlobalEnv":
            self.environments.add(self.session.globals)
        if holder := env.holder(name):
            self.values.append(holder.variables[name])
        elif name in self.session.functions:
            self.makes_function |= not as_text
            self.mentioned.append((self.session.functions[name], env, as_text))
        self.of_methods(name, env)

    def of_methods(self, generic: str, env: Environment) -> None:
        """A statement may also print its value."""
        for scope in env.chain():
            methods = (x for name, x in scope.variables.items() if name.startswith((f"{generic}.", "print.")))
            self.values += [x for x in methods if isinstance(x, Closure | Stale)]

    def of_builtin(self, function: Function, call: Node, env: Environment, local: bool) -> None:
        """The call is `EMPTY` if the function is passed to another, which may call it in any way."""
        writes = set(function.writes if isinstance(function.writes, tuple) else function.writes(call))
        self.state |= set(filter(is_state, writes)) | {*[RANDOM] * function.draws}
        self.calls_text |= function.takes_function
        self.is_refused |= bool(function.refusal) and call is not EMPTY
        if EVERY_VARIABLE in writes:
            self.environments.update(env.chain())
        if ANY_FUNCTION in writes:
            self.state |= {RANDOM, PLOT}
            self.values += [value for scope in env.chain() for value in scope.variables.values()]
        if not local:
            names = writes - {EVERY_VARIABLE, ANY_FUNCTION}
            self.variables.update((env, name) for name in names if not is_state(name))

    def of_value(self, x: Any) -> None:
        if id(x) in self.seen:
            return
        self.seen[id(x)], top = x, self.session.globals
        self.reads_stale |= isinstance(x, Stale)
        if isinstance(x, Closure):
            self.makes_function = self.calls_names = True
            self.code.append((x.node, x.env, False))
        elif isinstance(x, Function):
            self.makes_function = True
            self.of_builtin(x, EMPTY, top, True)
        elif isinstance(x, Environment):
            self.environments.add(x)
            self.values += x.variables.values()
        elif isinstance(x, Stale) and x.source:
            self.makes_function = True
            self.code.append((x.source, top, True))
        elif isinstance(x, Promise) and not x.done:
            self.code.append((x.node, x.env, False))
        elif isinstance(x, Promise | Unshared):
            self.values.append(x.value)
        elif isinstance(x, Dots | List):
            self.values += [item for _, item in x.arguments] if isinstance(x, Dots) else list(x.values)
        elif isinstance(x, Factor) and x.text and x.size <= _MOST_NAMES:
            self.code += [(Literal(name), top, True) for name in x.levels[:_MOST_NAMES]]


def changes(session: Workspace, node: Node, env: Environment) -> set[str]:
    """The state that this might change, with `EVERY_VARIABLE` if it might assign."""
    (effects := _Effects(session)).gather(node, env)
    return effects.state | {*[EVERY_VARIABLE] * bool(effects.variables or effects.environments)}


def may_end(session: Workspace, loop: Call, env: Environment) -> bool:
    """False for a `while` or a `repeat` that has no way out, and that changes nothing in its condition."""
    *test, body = loop.children
    if any(operator_of(node) in ("break", "return", "stop", "stopifnot") for node in loop.walk()):
        return True
    called = {name for part in test for node in part.walk() for name in getattr(node, "operators", [operator_of(node)])}
    if any(env.holder(name) or name not in (*BASE, "", "(", "&&", "||", "length", "nrow") for name in called):
        return True
    (effects := _Effects(session)).gather(body, env)
    changed = {name for _, name in effects.variables}
    return bool(effects.environments or ATTACHED in effects.state or changed & set(names_in(*test)))


def _gives_table(session: Workspace, node: Node) -> bool:
    """True if its last step is a built-in function that always makes a data frame."""
    last = node.children[-1] if isinstance(node, Chain) and {*node.operators} <= {"|>", "%>%"} else node
    return isinstance(last, Call) and last.function in _TABLES and not session.globals.holder(last.function)


def make_stale(session: Workspace, statement: Node, line: int, may_draw: bool) -> None:
    """`may_draw` is false where only a file or a column was lacking, or the script itself stopped."""
    effects, parts = _Effects(session), assignment(statement)
    if parts and operator_of(parts[1]) == "function":  # its body changes nothing until it is called
        effects.variables, effects.makes_function = {(session.globals, root(parts[0]))}, True
    else:
        effects.gather(statement, session.globals)
        # What is lacking may be an option that draws, as `se = "boot"` does, or a value that draws as it is printed.
        effects.state |= {*[RANDOM] * (effects.reads_stale or (may_draw and not effects.is_refused))}
    if parts and (operator_of(value := parts[1]) in _FINDERS or isinstance(value, Name)):
        effects.makes_function |= not (isinstance(value, Name) and session.globals.holder(value.name))
    stale = Stale(line, statement if effects.makes_function else None)
    if parts and isinstance(parts[0], Name) and len(effects.variables) == 1 and _gives_table(session, parts[1]):
        stale.may_be_function = False
    for env in effects.environments:
        env.stale = None if env in session.globals.chain() or isinstance(env, Frame) else stale
        kept = {name: Stale(line, x.node) for name, x in env.variables.items() if isinstance(x, Closure)}
        env.variables.update(dict.fromkeys(env.variables, Stale(line)) | kept)
    for env, name in effects.variables:
        if name:
            env.variables[name] = stale
    if ATTACHED in effects.state:
        session.globals.parent = session.given
    session.stale.update(dict.fromkeys(effects.state, stale))
