"""What can be told of a statement without running it: whether it is supported, and what it would change."""

from collections.abc import Iterator

from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError
from formulabench.paste.replacing import REPLACEMENTS
from formulabench.paste.session import GENERATOR, OPTIONS, RANDOM, assignment
from formulabench.paste.table import BINDINGS
from formulabench.rlang.operators import BINARY
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node

SYNTAX = ("(", "{", "if", "for", "~", "$", "[", "[[")
EVERYTHING, ATTACHED = "every variable", "the attached data"
_IN_MODELS = ("C", "Q", "mu", "power")  # which only formulas and families read
_EFFECTS = {
    **dict.fromkeys(["sample", "sample.int", "runif", "rnorm", "cv.glm", "set.seed"], (RANDOM,)),
    **dict.fromkeys(["load", "source", "assign", "eval", "evalq", "list2env", "rm"], (EVERYTHING, RANDOM)),
    **dict.fromkeys(["RNGkind", "RNGversion"], (GENERATOR, RANDOM)),
    **dict.fromkeys(["attach", "detach"], (ATTACHED,)),
    "options": (OPTIONS,),
}
# These draw no random numbers. Of any other function that is not supported, that cannot be known.
_DRAW_NONE = """abline aes axis barplot boxplot curve dev.off function geom_histogram geom_line geom_point geom_smooth
ggplot glimpse hist install.packages labs legend lines matlines mtext pairs pdf png points qqline qqnorm setwd sprintf
str text theme theme_bw title""".split()  # noqa: SIM905


def problems(node: Node) -> Iterator[str]:
    """Why the node cannot run."""
    children = node.children
    if parts := assignment(node):
        for target in parts[0]:
            yield from _target_problems(target)
        children = (parts[1],)
    elif isinstance(node, Chain) and node.operators[0] == "~":
        pass
    elif isinstance(node, Chain):
        yield from (f"the operator {each} is not supported" for each in node.operators if each not in BINARY)
    elif isinstance(node, Call) and node.function not in (*SYNTAX, *_IN_MODELS):
        try:
            if node.function in BINDINGS:
                BINDINGS[node.function].match(node.arguments)
            elif node.function in FUNCTIONS:
                FUNCTIONS[node.function].match(node.arguments)
            else:
                yield f"{node.function}() is not supported"
                children = () if node.function == "function" else children
        except FormulaBenchError as error:
            yield error.message.rstrip(".")
    for child in children:
        yield from problems(child)


def _target_problems(target: Node) -> Iterator[str]:
    match target:
        case Call(function="[" | "[[" | "$", children=[owner, *indices]):
            yield from _target_problems(owner)
            yield from (problem for index in indices for problem in problems(index))
        case Call(children=[owner]) if target.function in REPLACEMENTS:
            yield from _target_problems(owner)
        case Name() | Literal(value=str()):
            pass
        case _:
            yield f"assigning to {target} is not supported"


def _root(target: Node) -> str:
    """The variable that an assignment to `names(d)[2]` changes."""
    while target.children:
        target = target.children[0]
    return str(getattr(target, "name", None) or getattr(target, "value", ""))


def changes(node: Node, in_function: bool = False) -> Iterator[str]:
    """The variables and other state that the node may change. It errs on the side of too many."""
    function = node.function if isinstance(node, Call) else ""
    if isinstance(node, Chain):
        if (parts := assignment(node)) and (not in_function or len(node.operators[0]) == 3):
            yield from map(_root, parts[0])
        if "%<>%" in node.operators:
            yield _root(node)
    elif function in _EFFECTS:
        yield from _EFFECTS[function]
        if function == "set.seed" and len(node.children) > 1:
            yield GENERATOR
    elif function in ("data", "for") and not in_function:
        yield from map(_root, node.children if function == "data" else [node])
    elif function and not any(function in known for known in (BINDINGS, FUNCTIONS, SYNTAX, _DRAW_NONE)):
        yield RANDOM
        if function.startswith("set"):  # data.table's way to change a frame in place
            yield _root(node)
        if "assign" in map(_root, node.children):  # as in do.call(assign, ...)
            yield EVERYTHING
    for child in node.children:
        yield from changes(child, in_function or function == "function")


def defined_function(node: Node) -> str | None:
    """The name under which the statement defines a function, if it does."""
    parts = assignment(node)
    return _root(parts[0][0]) if parts and getattr(parts[1], "function", "") == "function" else None
