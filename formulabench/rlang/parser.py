"""The parser: precedence climbing over the table in R's `?Syntax`."""

import functools
import math

from formulabench.errors import FormulaBenchError, Span
from formulabench.rlang.tokens import Token, tokenize
from formulabench.rlang.tree import (
    CONSTANTS,
    EMPTY,
    INDIRECT,
    MAX_DEPTH,
    RESERVED,
    TOO_DEEP,
    Argument,
    Call,
    Chain,
    Imaginary,
    Literal,
    Name,
    Node,
    Placeholder,
    deparse_name,
)

_OPERATOR_GROUPS = [
    "?", "=", "<- <<- :=", "-> ->>", "~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "% |>", ":", "sign", "^"
]  # fmt: skip
_PRECEDENCE = {operator: level for level, group in enumerate(_OPERATOR_GROUPS, 1) for operator in group.split()}
_PREFIX = {"-": _PRECEDENCE["sign"], "+": _PRECEDENCE["sign"], "!": _PRECEDENCE.pop("!")}
_PREFIX |= {operator: _PRECEDENCE[operator] for operator in "~?"}
_RIGHT_ASSOCIATIVE = {"=", "<-", "<<-", ":=", "^"}
_ARGUMENT = _PRECEDENCE["="]  # inside a call, `=` names an argument
_SPACES_HINT = " Put a name with spaces in `backticks`."


@functools.lru_cache(64)
def parse(source: str) -> Node:
    """One expression. It may run over several lines."""
    parser = _Parser(source, brackets=1)
    node = parser.expression()
    parser.expect("end")
    return node


def parse_script(source: str) -> list[Node]:
    """The statements of a script."""
    return _Parser(source, brackets=0).statements("end")


def is_binary(name: str) -> bool:
    """True for the name of an operator that stands between its operands."""
    return (name in _PRECEDENCE and name not in ("sign", "%")) or (len(name) > 1 and name[0] == name[-1] == "%")


def _precedence(token: Token) -> int:
    return _PRECEDENCE.get("%" if token.kind[0] == "%" else token.kind, 0)


def _number(text: str, span: Span) -> Node:
    digits = text.rstrip("Li")
    try:
        value = float.fromhex(digits) if digits[:2].lower() == "0x" else float(digits)
    except OverflowError:
        value = math.inf
    if text.endswith("i"):
        return Imaginary(text, span)
    integer = text.endswith("L") and value < 2**31 and value.is_integer()
    return Literal(value, span, f"{value:.0f}L" if integer else None)


class _Parser:
    def __init__(self, source: str, brackets: int) -> None:
        self.source, self.tokens, self.position = source, tokenize(source), 0
        self.brackets = brackets  # inside brackets, a line break is ignored
        self.depth = self.last_end = 0

    def peek(self, across_lines: bool = False) -> Token:
        while (across_lines or self.brackets) and self.tokens[self.position].kind == "\n":
            self.position += 1
        return self.tokens[self.position]

    def take(self) -> Token:
        token = self.peek(across_lines=True)
        self.position += token.kind != "end"
        self.last_end = token.end
        return token

    def expect(self, *kinds: str) -> Token:
        if (token := self.take()).kind not in kinds:
            raise self.unexpected(token, "an operator" if "end" in kinds else " or ".join(map(repr, kinds)))
        return token

    def unexpected(self, token: Token, wanted: str) -> FormulaBenchError:
        found = "the text ends" if token.kind == "end" else f"found {token.text!r}"
        hint = ""
        if token.kind == "name":
            hint = " R's 'and', 'or' and 'in' are &, | and %in%." if token.text in ("and", "or", "in") else _SPACES_HINT
        span = Span(self.source, token.start, token.end)
        return FormulaBenchError(f"Syntax error: expected {wanted}, but {found}.{hint}", span)

    def span_from(self, start: int) -> Span:
        return Span(self.source, start, self.last_end)

    def statements(self, closer: str) -> list[Node]:
        outside, self.brackets, nodes = self.brackets, 0, []
        while (token := self.peek()).kind != closer:
            if token.kind in ("\n", ";"):
                self.position += 1
                continue
            nodes.append(self.expression())
            if self.peek().kind not in ("\n", ";", closer):
                raise self.unexpected(self.peek(), "an operator or a new line")
        self.take()
        self.brackets = outside
        return nodes

    def expression(self, above: int = 0) -> Node:
        """The longest expression whose operators all have a precedence higher than `above`."""
        start = self.peek(across_lines=True).start
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise FormulaBenchError(TOO_DEEP, Span(self.source, start, start + 1))
        node = self.postfix(self.operand(), start)
        while (precedence := _precedence(self.peek())) > above:
            operands, operators = [node], []
            while _precedence(self.peek()) == precedence:
                operators.append(self.take().kind)
                operands.append(self.expression(precedence - (operators[-1] in _RIGHT_ASSOCIATIVE)))
            node = Chain(operands, operators, self.span_from(start))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, text, start, _ = token = self.take()
        if kind == "number":
            return _number(text, self.span_from(start))
        if kind == "string" and not (text and self.peek().kind in ("(", "::", ":::")):
            return Literal(text, self.span_from(start))
        if kind == "\\":
            return Call("function", self.control(token._replace(text="function")), self.span_from(start))
        if kind == "name" and text == "_":
            return Placeholder("_", self.span_from(start))
        if kind == "name" and text in CONSTANTS:
            return Literal(CONSTANTS[text], self.span_from(start), text)
        if kind == "name" and text in RESERVED:
            return Call(text, self.control(token), self.span_from(start))
        if kind in ("name", "backticks", "string"):
            return self.named(text, start)
        if kind in _PREFIX:
            return Call(kind, [self.expression(_PREFIX[kind])], self.span_from(start))
        if kind == "(":
            return Call("(", [self.enclosed()], self.span_from(start))
        if kind == "{":
            return Call("{", self.statements("}"), self.span_from(start))
        if kind == "[":  # a Python list, as in patsy's C(x, levels=[1, 2])
            return Call("c", self.arguments("]"), self.span_from(start))
        raise self.unexpected(token, "a name or a value")

    def named(self, name: str, start: int) -> Node:
        """A name, or a call of it. Either may have a package prefix."""
        package = ""
        if self.peek().kind in ("::", ":::"):
            package = deparse_name(name) + self.take().kind
            name = self.word().text
        is_syntax = name in RESERVED or (deparse_name(name) != name and not name[0].isalnum())  # such as `+`
        if self.peek().kind != "(" or is_syntax:
            return Name(name, self.span_from(start), package)
        self.take()
        return Call(name, self.arguments(")"), self.span_from(start), package=package)

    def word(self) -> Token:
        """A name, which may be in quotes."""
        if not (token := self.expect("name", "backticks", "string")).text:
            raise self.unexpected(token, "a name")
        return token

    def enclosed(self) -> Node:
        self.brackets += 1
        node = self.expression()
        self.expect(")")
        self.brackets -= 1
        return node

    def control(self, keyword: Token) -> list[Argument | Node]:
        """The parts that follow a keyword such as `if` or `for`."""
        if keyword.text in ("break", "next"):
            return []
        if keyword.text == "repeat":
            return [self.expression()]
        if keyword.text in ("else", "in") or self.peek().kind != "(":
            raise self.unexpected(keyword, "a name or a value (R reserves this word)")
        self.take()
        if keyword.text == "function":
            formals = self.arguments(")")
            if not all(name or isinstance(value, Name) for name, value in formals):
                problem = "Syntax error: each argument of a function is a name, with or without a default."
                raise FormulaBenchError(problem, self.span_from(keyword.start))
            return [*formals, self.expression(_ARGUMENT)]
        parts: list[Argument | Node] = []
        if keyword.text == "for":
            parts.append(Name(self.expect("name", "backticks").text))
            if (word := self.take())[:2] != ("name", "in"):
                raise self.unexpected(word, "'in'")
        parts += [self.enclosed(), self.expression()]
        before = self.position
        if keyword.text == "if" and self.peek(across_lines=True)[:2] == ("name", "else"):
            self.take()
            return [*parts, self.expression()]
        self.position = before
        return parts

    def postfix(self, node: Node, start: int) -> Node:
        while (kind := self.peek().kind) in ("(", "[", "[[", "$", "@"):
            self.take()
            if kind in "$@":
                field = self.word()
                node = Call(kind, [node, Name(field.text, self.span_from(field.start))], self.span_from(start))
            elif kind != "(":
                indices = self.arguments("]")
                if kind == "[[":
                    self.expect("]")
                node = Call(kind, [node, *indices], self.span_from(start))
            else:
                node = Call(INDIRECT, [node, *self.arguments(")")], self.span_from(start))
        return node

    def arguments(self, closer: str) -> list[Argument]:
        self.brackets += 1
        found: list[Argument] = []
        while True:
            name, before = None, self.position
            first = self.take()
            if first.kind in ("name", "backticks", "string") and first.text and self.peek().kind == "=":
                name = first.text
                self.take()
            else:
                self.position = before
            found.append(Argument(name, EMPTY if self.peek().kind in (",", closer) else self.expression(_ARGUMENT)))
            if self.expect(",", closer).kind == closer:
                self.brackets -= 1
                return [] if found == [Argument(None, EMPTY)] else found
