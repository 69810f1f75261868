"""Calls as data: taking them apart, and putting them together."""

from collections.abc import Callable, Sequence
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments, Language
from formulabench.rlang.formatting import as_code
from formulabench.rlang.limits import check_text
from formulabench.rlang.parser import is_binary
from formulabench.rlang.tree import INDIRECT, Argument, Call, Chain, Inlined, Literal, Name, Node, operator_of
from formulabench.rlang.vectors import List, named_list

PIPES = ("|>", "%>%", "%T>%", "%$%", "%<>%")


def quoted(node: Node) -> Any:
    """A node as a value. A constant is its own."""
    if isinstance(node, Literal | Inlined):
        return node.value if isinstance(node, Inlined) else to_r(node.value)
    return Language(node)


def parts_of(x: Language) -> List:
    """The function of a call, and then its arguments."""
    node = x.node
    if not isinstance(node, Call | Chain):
        return named_list([(None, x)])
    arguments = node.arguments if isinstance(node, Call) else [Argument(None, part) for part in node.split()]
    head = [(None, Language(Name(name)))] if (name := operator_of(node)) else []
    return named_list([*head, *((name, quoted(part)) for name, part in arguments)])


def call_of(function: Node, arguments: Sequence[Argument]) -> Node:
    check_text(sum(len(node.text) for _, node in arguments))
    if not isinstance(function, Name):
        return Call(INDIRECT, [function, *arguments])
    if len(arguments) == 2 and is_binary(function.name):
        return Chain([node for _, node in arguments], [function.name])
    return Call(function.name, arguments, package=function.package)


def matched_call(function: Any, call: Any) -> Call:
    """The call of a built-in function with its arguments named, as R's results keep it."""
    matched, dots = function.match(call.arguments) if isinstance(call, Call) else ({}, [])
    return Call(function.name, [Argument(*pair) for pair in (*matched.items(), *dots)])


def call_from(parts: Arguments) -> Language:
    if not parts:
        raise FormulaBenchError("A call needs a function.")
    return Language(call_of(as_code(parts[0][1]), [Argument(name or None, as_code(x)) for name, x in parts[1:]]))


def rewritten(node: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """With each part replaced for which `replacement` gives a node."""
    if (new := replacement(node)) is not None:
        return new
    children = [rewritten(child, replacement) for child in node.children]
    check_text(sum(len(child.text) for child in children))
    changed = iter(children)
    return node.map(lambda _: next(changed))


def piped(left: Node, right: Node, operator: str) -> Node:
    """The call that a pipe stands for. For R's own `|>`, `left` takes the place of `_`; for magrittr's, that of `.`."""
    if operator == "|>":
        if not isinstance(right, Call):
            raise FormulaBenchError("The right side of |> must be a call, as in x |> sqrt().", right.span)
        head: Node = right
        while operator_of(head) in ("$", "[", "[["):
            head = head.children[0]
        if head.text == "_":
            return rewritten(right, lambda node: left if node is head else None)
        if any(child.text == "_" for child in right.children):
            return right.map(lambda child: left if child.text == "_" else child)
    elif operator == "%$%" or operator_of(right) == "{" or any(child.text == "." for child in right.children):
        return right
    elif isinstance(right, Name) or operator_of(right) in ("(", "function", "$"):
        return call_of(right, [Argument(None, left)])
    if not isinstance(right, Call):
        raise FormulaBenchError(f"The right side of {operator} must be a function or a call.", right.span)
    at = int(right.function == INDIRECT)
    return Call(right.function, [*right.arguments[:at], left, *right.arguments[at:]], right.span, None, right.package)
