"""The syntax tree of R text.

A node carries its own text, as R's `deparse` would write it, and that text is its identity. So coefficient names,
cache keys and saved recipes are all one string. A run of operators of equal precedence is a flat `Chain`, which
keeps the tree of a 1,500-term formula two levels deep.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from formulabench.errors import FormulaBenchError, Span

MAX_DEPTH = 120  # R itself stops at 50 open brackets
TOO_DEEP = f"The expression is nested more than {MAX_DEPTH} deep. Compute a part of it as a column first."
# Accents and vowel signs are parts of letters, which `\w` leaves out.
_COMBINING_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u1000-\u109f\u1780-\u17d3\u3099\u309a"
NAME = rf"(?:[^\W\d_]|\.(?!\d))[\w.{_COMBINING_MARKS}]*"
CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "Inf": math.inf, "NaN": math.nan, "NA": math.nan}
CONSTANTS |= dict.fromkeys(["NA_real_", "NA_integer_", "NA_character_", "NA_complex_"], math.nan)
INDIRECT = ""  # the name of a call whose first child gives the function, as in f(x)(y)
RESERVED = {"if", "else", "for", "in", "while", "repeat", "function", "break", "next", *CONSTANTS}
_UNSPACED = {"^", ":", "/", "%%", "%/%", "::", ":::"}
_ESCAPES = str.maketrans(
    {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r", "\a": "\\a", "\b": "\\b", "\f": "\\f", "\v": "\\v"}
)
_is_name = re.compile(NAME).fullmatch

Scalar = float | str | bool | None


def quote(text: str, mark: str = '"') -> str:
    return mark + text.translate(_ESCAPES).replace(mark, "\\" + mark) + mark


def deparse_name(name: str) -> str:
    """A name as R writes it: in backticks unless it is syntactic."""
    return name if _is_name(name) and name not in RESERVED else quote(name, "`")


def deparse_number(x: float, digits: int = 15) -> str:
    """A number as R writes it: the fewest digits, and scientific only where that is shorter."""
    if not math.isfinite(x):
        return "NA" if math.isnan(x) else "Inf" if x > 0 else "-Inf"
    if x % 1e5 and not x % 1 and abs(x) < 10**digits:  # as most identifiers are
        return str(int(x))
    mantissa, exponent = f"{x + 0.0:.{digits - 1}e}".split("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    fixed = f"{x + 0.0:.{max(0, len(mantissa.partition('.')[2]) - int(exponent))}f}"
    return min(fixed, f"{mantissa}e{exponent}", key=len)


def _deparse_value(value: Scalar | tuple[Scalar, ...]) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return quote(value)
        case tuple():
            return _deparse_value(value[0]) if len(value) == 1 else f"c({', '.join(map(_deparse_value, value))})"
    text = deparse_number(value)
    return text if not math.isfinite(value) or float(text) == value else deparse_number(value, 17)


class Node:
    __slots__ = ("children", "depth", "span", "text")

    def __init__(self, text: str, span: Span | None, children: Sequence["Node"] = ()) -> None:
        self.text, self.span, self.children = text, span, tuple(children)
        self.depth: int = 1 + max([child.depth for child in children], default=0)
        if self.depth > MAX_DEPTH:
            raise FormulaBenchError(TOO_DEEP, span)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def map(self, change: Callable[["Node"], "Node"]) -> "Node":
        """This node with each child changed."""
        return self


class Literal(Node):
    """A constant, or a vector of them that was learned from the data."""

    __slots__ = ("value", "vector")

    def __init__(self, value: Scalar | tuple[Scalar, ...], span: Span | None = None, text: str | None = None) -> None:
        super().__init__(text or _deparse_value(value), span)
        self.value = value
        self.vector: Any = None  # the evaluator's, once it has been made


class Imaginary(Node):
    """A number such as 2i, which is valid R and has no value here."""


class Placeholder(Node):
    """The `_` of a pipe."""


class Inlined(Node):
    """A value that a script has put in a call, as `do.call` does. Its text only describes it."""

    __slots__ = ("value",)

    def __init__(self, text: str, value: Any) -> None:
        super().__init__(text, None)
        self.value = value


class Name(Node):
    __slots__ = ("name", "package")

    def __init__(self, name: str, span: Span | None = None, package: str = "") -> None:
        super().__init__(package + deparse_name(name), span)
        self.name, self.package = name, package


class Supplied(Node):
    """A long vector from Python, standing in for a name. `digest` distinguishes vectors with the same name."""

    __slots__ = ("name", "per_row", "value")

    def __init__(self, name: str, value: Any, digest: str, per_row: bool) -> None:
        super().__init__(f"{name}#{digest}", None)
        self.name, self.value, self.per_row = name, value, per_row


class Chain(Node):
    """Operands joined by binary operators of equal precedence, to be applied from the left."""

    __slots__ = ("_split", "operators")

    def __init__(self, operands: Sequence[Node], operators: Sequence[str], span: Span | None = None) -> None:
        pairs = zip(operators, operands[1:], strict=True)
        tail = (f"{op}{node.text}" if op in _UNSPACED else f" {op} {node.text}" for op, node in pairs)
        super().__init__(operands[0].text + "".join(tail), span, operands)
        self.operators = tuple(operators)
        self._split: tuple[Node, Node] | None = None

    def split(self) -> tuple[Node, Node]:
        """The two operands of the last operator."""
        if self._split is None:
            *before, last = self.children
            self._split = (before[0] if len(before) == 1 else Chain(before, self.operators[:-1], self.span)), last
        return self._split

    def map(self, change: Callable[[Node], Node]) -> Node:
        children = [change(child) for child in self.children]
        return self if all(map(operator.is_, children, self.children)) else Chain(children, self.operators, self.span)


class Argument(NamedTuple):
    name: str | None
    value: Node


EMPTY = Node("", None)  # the empty argument in d[1, ]


class Call(Node):
    """A function call. As in R, brackets, `$`, unary operators, `if` and `for` are calls too.

    `target` is the user's own Python function, where the name was found in `env`. `package` is a prefix such as
    "splines::", which passes over a script's own functions.
    """

    __slots__ = ("arguments", "function", "package", "target")

    def __init__(
        self,
        function: str,
        arguments: Sequence[Argument | Node],
        span: Span | None = None,
        target: Any = None,
        package: str = "",
    ) -> None:
        self.arguments = tuple(Argument(None, item) if isinstance(item, Node) else item for item in arguments)
        self.function, self.target, self.package = function, target, package
        text = package + _deparse_call(function, self.arguments) + (f"#{id(target):x}" if target else "")
        super().__init__(text, span, [value for _, value in self.arguments])

    def map(self, change: Callable[[Node], Node]) -> Node:
        children = [change(child) for child in self.children]
        if all(map(operator.is_, children, self.children)):
            return self
        arguments = [Argument(name, child) for (name, _), child in zip(self.arguments, children, strict=True)]
        return Call(self.function, arguments, self.span, self.target, self.package)


def _deparse_call(function: str, arguments: Sequence[Argument]) -> str:
    parts = [value.text if name is None else f"{deparse_name(name)} = {value.text}" for name, value in arguments]
    match function, parts:
        case "(", [inner]:
            return f"({inner})"
        case "", [head, *rest]:
            return f"{head}({', '.join(rest)})"
        case "-" | "+" | "!" | "~" | "?", [operand]:
            return function + operand
        case "$" | "@", [owner, field]:
            return owner + function + field
        case "[" | "[[", [owner, *indices]:
            return f"{owner}{function}{', '.join(indices)}{']' * len(function)}"
        case "{", _:
            return "{" + "; ".join(parts) + "}"
        case "if", [test, then, *otherwise]:
            return " else ".join([f"if ({test}) {then}", *otherwise])
        case "while", [test, body]:
            return f"while ({test}) {body}"
        case "for", [variable, values, body]:
            return f"for ({variable} in {values}) {body}"
        case "function", [*formals, body]:
            return f"function({', '.join(formals)}) {body}"
        case "repeat", [body]:
            return f"repeat {body}"
        case "break" | "next", []:
            return function
    return f"{deparse_name(function)}({', '.join(parts)})"


def shown(node: Node) -> str:
    """The text, without the suffixes that distinguish Python values and functions with the same name."""
    return re.sub(r"#[0-9a-f]{8,}", "", node.text)


def operator_of(node: Node) -> str:
    """The name of the function that the node calls last, or "" if it calls none by name."""
    return node.operators[-1] if isinstance(node, Chain) else getattr(node, "function", "")


def joined(operands: Sequence[Node], symbol: str) -> Node:
    return operands[0] if len(operands) == 1 else Chain(operands, [symbol] * (len(operands) - 1))


def substituted(node: Node, old: Node, new: Node) -> Node:
    return new if node == old else node.map(lambda child: substituted(child, old, new))


def reads_rows(node: Node) -> bool:
    """True if the node reads any column."""
    return any(isinstance(part, Name) or (isinstance(part, Supplied) and part.per_row) for part in node.walk())


DOT = Name(".")


def names_in(*nodes: Node | None) -> list[str]:
    """The names that the nodes read, in order of appearance."""
    return list(dict.fromkeys(n.name for node in nodes if node for n in node.walk() if isinstance(n, Name)))


def columns_in(exprs: Iterable[Node]) -> dict[str, Node]:
    """The columns that expressions read, and the Python vectors that stand in for columns."""
    nodes = (node for expr in exprs for node in expr.walk())
    return {n.name: n for n in nodes if isinstance(n, Name) or (isinstance(n, Supplied) and n.per_row)}
