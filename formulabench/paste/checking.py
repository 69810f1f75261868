"""What can be told of a statement without running it: whether it is supported, and what it would change."""

from collections.abc import Iterator

from formulabench.design.formula import SPECIALS
from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError
from formulabench.paste.replacing import REPLACEMENTS
from formulabench.paste.session import GENERATOR, OPTIONS, QUIETERS, RANDOM, assignment
from formulabench.paste.table import BINDINGS, MAKE_MODELS
from formulabench.rlang.operators import BINARY
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node

SYNTAX = ("(", "{", "if", "for", "~", "$", "[", "[[")
EVERYTHING, ATTACHED = "every variable", "the attached data"
_IN_MODELS = ("C", "Q", "mu", "power", *SPECIALS)  # which only formulas and families read
_EFFECTS = {
    **dict.fromkeys(["sample", "sample.int", "runif", "rnorm", "cv.glm", "set.seed"], (RANDOM,)),
    **dict.fromkeys(["load", "source", "assign", "eval", "evalq", "list2env", "rm"], (EVERYTHING, RANDOM)),
    **dict.fromkeys(["RNGkind", "RNGversion"], (GENERATOR, RANDOM)),
    **dict.fromkeys(["attach", "detach"], (ATTACHED,)),
    "options": (OPTIONS,),
}
# These draw no random numbers. Of any other function that is not supported, that cannot be known.
_DRAW_NONE = """abline aes all any axis barplot boxplot class curve density dev.off diff function geom_histogram
geom_line geom_point geom_smooth ggplot glimpse hist install.packages labs legend lines matlines mtext pairs pdf
png points qqline qqnorm rowSums setdiff setwd shapiro.test solve sprintf str t.test text theme theme_bw title within
xtabs""".split()  # noqa: SIM905
ONLY_MODELS = "plot() draws models only. Draw data in Python, from the variables that are returned"
_PASS_ON = ("(", "{", "if", "[", "with", "head", "subset", "invisible", *QUIETERS.split())
DATA, MODEL, ANYTHING = range(3)  # what a value may be. A list may hold anything.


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


def plots_of_data(node: Node, kinds: dict[str, int]) -> Iterator[str]:
    """A problem for each plot() that cannot be of a model. `kinds` learns what each variable may be from then on."""
    for part in node.walk():
        if assigned := assignment(part):
            for target in assigned[0]:
                kind = _kind(assigned[1], kinds)
                if kind != DATA and target.children:  # a model put into a list
                    kind = ANYTHING
                kinds[_root(target)] = max(kinds.get(_root(target), DATA), kind)
        elif isinstance(part, Call) and part.function == "for":
            kinds[_root(part)] = _kind(part.children[1], kinds)
    for part in node.walk():
        is_plot = isinstance(part, Call) and part.function == "plot"
        if is_plot and all(_kind(argument, kinds) == DATA for argument in part.children):
            yield ONLY_MODELS


def _kind(node: Node, kinds: dict[str, int]) -> int:
    if assigned := assignment(node):
        return _kind(assigned[1], kinds)
    if not isinstance(node, Call):
        return kinds.get(node.name, DATA) if isinstance(node, Name) else DATA
    if node.function in MAKE_MODELS or (node.function == "$" and node.children[1].text == "anova"):
        return MODEL
    inner = max((_kind(child, kinds) for child in node.children[: 1 if node.function == "$" else None]), default=DATA)
    if node.function in ("$", "[["):
        return ANYTHING if inner == ANYTHING else DATA
    if node.function in ("list", "c"):
        return DATA if inner == DATA else ANYTHING
    if node.function in BINDINGS or node.function in FUNCTIONS or node.function in SYNTAX:
        return inner if node.function in _PASS_ON else DATA
    return ANYTHING  # it is refused already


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
