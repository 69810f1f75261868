"""What can be told of a statement without running it: whether it is supported."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import DOTS, GENERICS, METHODS, Function
from formulabench.rlang.interpreter import no_value
from formulabench.rlang.quoting import PIPES, piped
from formulabench.rlang.tree import INDIRECT, Call, Chain, Imaginary, Literal, Name, Node, operator_of

ASSIGNMENTS = ("<-", "<<-", "=", "->", "->>")
_GROUP_GENERICS = ("Ops.", "Math.", "Summary.")


def assignment(node: Node) -> tuple[Node, Node] | None:
    """The target and the value, if the node assigns."""
    if not isinstance(node, Chain) or node.operators[-1] not in ASSIGNMENTS:
        return None
    left, right = node.split()
    return (right, left) if node.operators[-1] in ("->", "->>") else (left, right)


def root(target: Node) -> str:
    """The variable that an assignment to `names(d)[2]` changes."""
    while target.children:
        target = target.children[0]
    return str(getattr(target, "name", None) or getattr(target, "value", ""))


def defined_names(statements: Iterable[Node]) -> set[str]:
    """The variables and the arguments that may hold a function when it is called."""
    names = set()
    for node in (part for statement in statements for part in statement.walk()):
        if (parts := assignment(node)) and not parts[0].children and not isinstance(parts[1], Literal):
            names.add(root(parts[0]))
        elif isinstance(node, Call) and node.function in ("for", "assign"):
            names.add(root(node))
        elif isinstance(node, Call):  # formals, and the entries of a list for with() or attach()
            formals = node.function == "function"
            given = (
                node.arguments[:-1] if formals else [x for x in node.arguments if operator_of(x.value) == "function"]
            )
            names.update(name or (root(value) if formals else "") for name, value in given)
    return names


class Checker:
    """`known` has the names that need not be in `functions`. Unless `bodies`, a function is checked only as it runs."""

    def __init__(self, functions: Mapping[str, Function], known: Collection[str], bodies: bool) -> None:
        self.functions, self.known, self.bodies = functions, known, bodies
        self.generics = {name[:at] for name in known for at, mark in enumerate(name) if mark == "."}

    def problems(self, node: Node) -> Iterator[str]:
        """Why the node cannot run."""
        children: Iterable[Node] = node.children
        try:
            if parts := assignment(node):
                yield from self.of_target(parts[0])
                if root(parts[0]).startswith(_GROUP_GENERICS) and operator_of(parts[1]) == "function":
                    yield "a method for a group of functions is not supported. Write one for each, such as `+.money`"
                children = parts[1:]
            elif isinstance(node, Chain) and node.operators[-1] in PIPES:
                left, right = node.split()
                children = [left, piped(Literal(None), right, node.operators[-1])]
            elif isinstance(node, Chain):
                unsupported = (each for each in node.operators if each not in self.functions and each not in self.known)
                yield from (f"the operator {each} is not supported" for each in unsupported)
                children = () if node.operators[0] == "?" else children
            elif isinstance(node, Call):
                children = self.checked_call(node)
            elif isinstance(node, Imaginary):
                yield no_value(node).rstrip(".")
        except FormulaBenchError as error:
            yield error.message.rstrip(".")
        for child in children:
            yield from self.problems(child)

    def checked_call(self, node: Call) -> Iterable[Node]:
        """Raises if the call cannot run. Otherwise returns its parts that are code."""
        name = node.function
        if name == "function":
            return node.children if self.bodies else ()
        if name == INDIRECT or (name in self.known and not node.package):
            return node.children
        if name not in self.functions:
            raise FormulaBenchError(f"{name}() is not supported" if name[0] != "@" else "S4's @ is not supported")
        function, arguments = self.functions[name], [each for each in node.arguments if each.value.text != DOTS]
        if function.syntax:
            return () if name == "?" else node.children
        try:
            matched, dots = function.match(arguments)
        except FormulaBenchError:
            if name in self.generics or takes_arguments(function, node):
                return node.children
            raise
        parts = [*matched.items(), *((DOTS, value) for key, value in dots if key not in function.looks)]
        return [
            value for formal, value in parts if function.formals[formal] not in "'?" and formal not in function.looks
        ]

    def of_target(self, target: Node) -> Iterator[str]:
        match target:
            case Call(function=name, children=[owner, *indices]) if name:
                if f"{name}<-" not in self.functions and f"{name}<-" not in self.known:
                    yield f"assigning to {target} is not supported"
                yield from self.of_target(owner)
                yield from (problem for index in indices for problem in self.problems(index))
            case Name(name=".Random.seed"):
                yield "assigning to .Random.seed is not supported. Use set.seed()"
            case Name() | Literal(value=str()):
                pass
            case _:
                yield f"assigning to {target} is not supported"


def takes_arguments(function: Function, node: Call) -> bool:
    """True if the function or one of its methods does."""
    methods = (
        [x for key, x in METHODS.items() if key.startswith(f"{function.name}.")] if function.name in GENERICS else []
    )
    return any(_accepts(each, node) for each in [function, *methods])


def _accepts(function: Function, node: Call) -> bool:
    try:
        function.match(each for each in node.arguments if each.value.text != DOTS)
    except FormulaBenchError:
        return False
    return True
