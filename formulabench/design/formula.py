"""R's algebra of terms. A term is a set of variables, held as a bit mask."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from formulabench.design.polynomials import single_terms
from formulabench.errors import FormulaBenchError
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import DOT, Call, Chain, Literal, Name, Node, joined, names_in, substituted

MAX_TERMS = 5_000
_MAX_PAIRS = 2_000_000  # pairs of terms in one product, most of which may be duplicates
_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}
SPECIALS = {"Error": "aov"}  # calls that stand among the terms and are none, with the fitter that reads each

Terms = dict[int, None]  # an ordered set


@dataclass(frozen=True)
class Formula:
    """A formula with its terms expanded and in R's order."""

    response: Node | None
    right: Node  # as written, with `.` expanded
    variables: tuple[Node, ...]  # of the right side, in order of appearance; also those that were subtracted
    terms: tuple[tuple[Node, ...], ...]
    intercept: bool
    offsets: tuple[Node, ...]
    specials: tuple[Call, ...] = ()  # such as Error(block) or (1 | g), which only some kinds of model read
    parts: tuple[
        "Formula", ...
    ] = ()  # the sides of a `|`. The terms are then those of both, and the offsets the first's

    def __str__(self) -> str:
        return f"{self.response} ~ {self.right}" if self.response else f"~{self.right}"

    def __repr__(self) -> str:
        return str(self)

    @property
    def labels(self) -> list[str]:
        return [label(term) for term in self.terms]

    def with_terms(self, terms: Iterable[Sequence[Node]]) -> "Formula":
        """The same response, intercept, offsets and specials with other terms, written out as R's `update` would."""
        if self.parts:  # a term stays in the parts that have it, and a new one joins the first
            terms, (first, second) = list(terms), ({*map(frozenset, part.terms)} for part in self.parts)
            kept = (
                [t for t in terms if frozenset(t) not in second - first],
                [t for t in terms if frozenset(t) in second],
            )
            return _of_parts([part.with_terms(side) for part, side in zip(self.parts, kept, strict=True)])
        right = joined([*(joined(term, ":") for term in terms), *self.offsets, *self.specials] or [Literal(1.0)], "+")
        return _expand(self.response, right if self.intercept else Chain([right, Literal(1.0)], ["-"]))

    def without(self, dropped: Sequence[Sequence[str]]) -> "Formula":
        """Less every term that has all the variables of one of these, which are given by their labels."""
        return self.with_terms(t for t in self.terms if not any({*labels} <= {v.text for v in t} for labels in dropped))

    def update(self, new: "str | Node") -> "Formula":
        """`new`, where a dot stands for the same side of this formula; or without a `|`, for its first part."""
        left, right = sides(new)
        if (changes := _bars(right))[1:] or (self.parts and DOT in right.walk()):
            pairs = zip(self.parts or (self, self), [*changes, DOT], strict=False)
            return _of_parts([part.update(Chain([left or DOT, change], ["~"])) for part, change in pairs])
        response = self.response if left is None or self.response is None else substituted(left, DOT, self.response)
        merged = _expand(response, _fill_dots(right, Call("(", [self.right])))
        return merged.with_terms(merged.terms)


def is_random_term(node: Node) -> bool:
    """True for the likes of `(1 | g)`."""
    inner = node.children[0] if isinstance(node, Call) and node.function == "(" else None
    return isinstance(inner, Chain) and inner.operators[0] in ("|", "||")


def random_terms(node: Node) -> list[Node]:
    """Those of a right side, leaving out any 'or' inside a function."""
    among_terms = isinstance(node, Chain) or (isinstance(node, Call) and node.function in ("(", "+", "-"))
    below = node.children if among_terms else ()
    return [node] if is_random_term(node) else [term for child in below for term in random_terms(child)]


def label(term: Sequence[Node]) -> str:
    return ":".join(variable.text for variable in term)


def read_formula(
    formula: "str | Node | Formula", columns: Sequence[str] = (), related: Callable[[list[str]], set[str]] = set
) -> Formula:
    """Parse and expand a formula. A dot stands for the columns that are not `related` to those of the response."""
    if isinstance(formula, Formula):
        return formula
    response, right = sides(formula)
    if DOT in right.walk():
        constants = [n.value for n in (response.walk() if response else ()) if isinstance(n, Literal)]
        used = related([*names_in(response), *(name for name in constants if isinstance(name, str))])  # Q("name")
        others: list[Node] = [Name(column) for column in columns if column not in used] or [Literal(1.0)]
        right = joined([_fill_dots(side, joined(others, "+")) for side in _bars(right)], "|")
    return _expanded(response, right, id(response), id(right))


@functools.lru_cache(16)
def _expanded(response: Node | None, right: Node, *identities: int) -> Formula:
    """A script's loop gives the same nodes again. Nodes that are merely equal point to other text in messages."""
    parts = [_expand(response, side) for side in _bars(right)]
    return _of_parts(parts) if parts[1:] else parts[0]


def _bars(right: Node) -> Sequence[Node]:
    """The parts of a right side."""
    if not (isinstance(right, Chain) and set(right.operators) == {"|"}):
        return [right]
    if len(right.children) > 2:
        raise FormulaBenchError("A formula has at most two parts, as in y ~ x | z.", right.span)
    return right.children


def _of_parts(parts: Sequence[Formula]) -> Formula:
    terms = {frozenset(term): term for part in parts[::-1] for term in part.terms}
    order = sorted(dict.fromkeys(frozenset(term) for part in parts for term in part.terms), key=len)
    return replace(
        parts[0],
        right=joined([part.right for part in parts], "|"),
        variables=tuple(dict.fromkeys(variable for part in parts for variable in part.variables)),
        terms=tuple(map(terms.__getitem__, order)),
        intercept=any(part.intercept for part in parts),
        specials=tuple(call for part in parts for call in part.specials),
        parts=tuple(parts),
    )


def sides(formula: str | Node) -> tuple[Node | None, Node]:
    if not isinstance(formula, str | Node):
        raise FormulaBenchError(f'The formula comes first, as text such as "y ~ x". Got a {type(formula).__name__}.')
    match node := parse(formula) if isinstance(formula, str) else formula:
        case Chain(operators=("~",), children=(left, right)):
            return left, right
        case Call(function="~", children=(right,)):
            return None, right
    raise FormulaBenchError("A formula has one '~', as in y ~ x.", node.span)


def _fill_dots(node: Node, replacement: Node, bare: bool = True) -> Node:
    """Replace the dots among the terms, in parentheses where operator precedence requires them."""
    if node == DOT:
        return replacement if bare else Call("(", [replacement])
    if isinstance(node, Chain):
        added = [node.operators[0] in "+-", *(symbol == "+" for symbol in node.operators)]
        children = [_fill_dots(child, replacement, bare) for child, bare in zip(node.children, added, strict=True)]
        return Chain(children, node.operators, node.span)
    if isinstance(node, Call) and node.function in ("(", "-", "+"):
        return node.map(lambda child: _fill_dots(child, replacement, node.function == "("))
    return node


def _expand(response: Node | None, right: Node) -> Formula:
    algebra = _Algebra(response)
    masks = algebra.terms(right, True)
    variables = list(algebra.bits)
    offsets = [v for v in variables if isinstance(v, Call) and v.function == "offset"]
    crossed = functools.reduce(operator.or_, (mask for mask in masks if mask.bit_count() > 1), 0)
    bars = list(filter(is_random_term, variables))
    for bar in (bar for bar in bars if algebra.bits[bar] & crossed):
        raise FormulaBenchError(
            "A random term takes no part in an interaction. Add it, as in a * b + (1 | g).", bar.span
        )
    calls = (v for v in variables if isinstance(v, Call) and (v.function in SPECIALS or v in bars))
    specials = tuple(call for call in calls if algebra.bits[call] in masks and not algebra.bits[call] & crossed)
    offset_bits = sum(algebra.bits[v] for v in {*offsets, *specials, *bars})
    response_bit = algebra.bits[response] if response else 0  # as in R, the response is dropped from the terms
    ordered = sorted((mask for mask in masks if not mask & offset_bits and mask != response_bit), key=int.bit_count)
    terms = tuple(tuple(variables[i] for i in _set_bits(mask)) for mask in ordered)
    named = tuple(v for v in variables if not algebra.bits[v] & offset_bits)
    return Formula(response, right, named, terms, algebra.intercept, tuple(offsets), specials)


def _set_bits(mask: int) -> Iterable[int]:
    while mask:
        yield (lowest := mask & -mask).bit_length() - 1
        mask ^= lowest


class _Algebra:
    def __init__(self, response: Node | None) -> None:
        self.bits: dict[Node, int] = {response: 1} if response else {}
        self.intercept = True

    def terms(self, node: Node, adding: bool) -> Terms:
        match node:
            case Literal(value=0 | 1 as value):
                self.intercept = bool(value) == adding
                return {}
            case Literal(value=None):
                return {}
            case Literal():
                raise FormulaBenchError(
                    "A constant is not a term. Put arithmetic inside I(), as in I(2 * x).", node.span
                )
            case Call(function="(" | "+" | "-", children=(inner,)) if not is_random_term(node):
                inside = self.terms(inner, adding != (node.function == "-"))
                return {} if node.function == "-" else inside
            case Call(function="polym") if "expand" in dict(node.arguments):
                return self.terms(single_terms(node), adding)
            case Chain(operators=("|" | "||", *_)):
                raise FormulaBenchError(
                    "A random term goes in parentheses, as in (x || g). For a logical 'or', write I(a | b).",
                    node.span,
                )
            case Chain() if _OPERATORS.issuperset(node.operators):
                return self.chain(node, adding)
        return {self.bits.setdefault(node, 1 << len(self.bits)): None}

    def chain(self, node: Chain, adding: bool) -> Terms:
        if isinstance(node.children[0], Literal) and node.children[0].span and node.operators[0] in "*/":
            raise FormulaBenchError(f"Among terms, this is not arithmetic. Write I({node}).", node.span)
        left = self.terms(node.children[0], adding)
        for symbol, operand in zip(node.operators, node.children[1:], strict=True):
            right = {} if symbol == "^" else self.terms(operand, adding != (symbol == "-"))
            if symbol == "+":
                left |= right
            elif symbol == "-":
                for mask in right:
                    left.pop(mask, None)
            elif symbol == "*":
                left = left | right | _cross(left, right, node)
            elif symbol == ":":
                left = _cross(left, right, node)
            elif symbol == "/":
                left = left | _cross(_union(left), right, node)
            elif symbol == "%in%":
                left = _cross(left, _union(right), node)
            else:
                left = _power(left, operand, node)
            _check_size(len(left) <= MAX_TERMS and len(self.bits) <= 2 * MAX_TERMS, node)
        return left


def _check_size(small_enough: bool, node: Node) -> None:
    if not small_enough:
        raise FormulaBenchError(f"The formula has more than {MAX_TERMS:,} terms. Use fewer interactions.", node.span)


def _union(terms: Terms) -> Terms:
    return {functools.reduce(operator.or_, terms, 0): None}


def _cross(left: Terms, right: Terms, node: Node) -> Terms:
    _check_size(len(left) * len(right) <= _MAX_PAIRS, node)
    out: Terms = {}
    for a in left:
        out.update((a | b, None) for b in right)
        _check_size(len(out) <= MAX_TERMS, node)
    return out


def _power(base: Terms, exponent: Node, node: Node) -> Terms:
    if not (isinstance(exponent, Literal) and isinstance(exponent.value, float) and 1 <= exponent.value < 1e9):
        raise FormulaBenchError(
            "Among terms, '^' takes the order of interactions. For a power, write I(x^2).", node.span
        )
    out = base
    for _ in range(int(exponent.value) - 1):
        out, before = _cross(base, out, node), out
        if len(out) == len(before):
            break
    return out
