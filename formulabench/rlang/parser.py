"""Tokens to a tree, by precedence climbing over the table in R's `?Syntax`."""

from formulabench.errors import FormulaBenchError, Span
from formulabench.rlang.tokens import Token, tokenize
from formulabench.rlang.tree import (
    CONSTANTS,
    EMPTY,
    MAX_DEPTH,
    RESERVED,
    TOO_DEEP,
    Argument,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    spell_name,
    spell_number,
)

_RANKS = ["=", "<- <<-", "-> ->>", "~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "% |>", ":", "sign", "^"]
_RANK = {operator: rank for rank, group in enumerate(_RANKS, 1) for operator in group.split()}
_PREFIX = {"-": _RANK["sign"], "+": _RANK["sign"], "!": _RANK.pop("!"), "~": _RANK["~"]}
_FROM_THE_RIGHT = {"=", "<-", "<<-", "^"}
_ARGUMENT = _RANK["="]  # inside a call, `=` names an argument
_SPACES = " Put a name with spaces in `backticks`."


def parse(source: str) -> Node:
    """One expression. It may run over several lines."""
    parser = _Parser(source, brackets=1)
    node = parser.expression()
    parser.expect("end")
    return node


def parse_script(source: str) -> list[Node]:
    """The statements of a script."""
    return _Parser(source, brackets=0).statements("end")


def _rank(token: Token) -> int:
    return _RANK.get("%" if token.kind[0] == "%" else token.kind, 0)


class _Parser:
    def __init__(self, source: str, brackets: int) -> None:
        self.source, self.tokens, self.at = source, tokenize(source), 0
        self.brackets = brackets  # inside brackets, a line break means nothing
        self.depth = self.last_end = 0

    def peek(self, across_lines: bool = False) -> Token:
        while (across_lines or self.brackets) and self.tokens[self.at].kind == "\n":
            self.at += 1
        return self.tokens[self.at]

    def take(self) -> Token:
        token = self.peek(across_lines=True)
        self.at += token.kind != "end"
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
            hint = " R's 'and', 'or' and 'in' are &, | and %in%." if token.text in ("and", "or", "in") else _SPACES
        span = Span(self.source, token.start, token.end)
        return FormulaBenchError(f"Syntax error: expected {wanted}, but {found}.{hint}", span)

    def since(self, start: int) -> Span:
        return Span(self.source, start, self.last_end)

    def statements(self, closer: str) -> list[Node]:
        outside, self.brackets, nodes = self.brackets, 0, []
        while (token := self.peek()).kind != closer:
            if token.kind in ("\n", ";"):
                self.at += 1
                continue
            nodes.append(self.expression())
            if self.peek().kind not in ("\n", ";", closer):
                raise self.unexpected(self.peek(), "an operator or a new line")
        self.take()
        self.brackets = outside
        return nodes

    def expression(self, above: int = 0) -> Node:
        """The longest expression whose operators all rank above `above`."""
        start = self.peek(across_lines=True).start
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise FormulaBenchError(TOO_DEEP, Span(self.source, start, start + 1))
        node = self.postfix(self.operand(), start)
        while (rank := _rank(self.peek())) > above:
            operands, operators = [node], []
            while _rank(self.peek()) == rank:
                operators.append(self.take().kind)
                operands.append(self.expression(rank - (operators[-1] in _FROM_THE_RIGHT)))
            node = Chain(operands, operators, self.since(start))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, text, start, _ = token = self.take()
        if kind == "number":
            digits = text.removesuffix("L")
            value = float(int(digits, 16)) if digits[:2].lower() == "0x" else float(digits)
            integer = text.endswith("L") and value < 2**31
            return Literal(value, self.since(start), f"{spell_number(value)}L" if integer else None)
        if kind == "string":
            return Literal(text, self.since(start))
        if kind == "name" and text in CONSTANTS:
            return Literal(CONSTANTS[text], self.since(start), text)
        if kind == "name" and text in RESERVED:
            return Call(text, self.control(token), self.since(start))
        if kind in ("name", "backticks"):
            return self.named(text, start)
        if kind in _PREFIX:
            return Call(kind, [self.expression(_PREFIX[kind])], self.since(start))
        if kind == "(":
            return Call("(", [self.enclosed()], self.since(start))
        if kind == "{":
            return Call("{", self.statements("}"), self.since(start))
        if kind == "[":  # a Python list, as in patsy's C(x, levels=[1, 2])
            return Call("c", self.arguments("]"), self.since(start))
        raise self.unexpected(token, "a name or a value")

    def named(self, name: str, start: int) -> Node:
        """A name, or a call of it. Either may follow a package's."""
        package = ""
        if self.peek().kind in ("::", ":::"):
            package = spell_name(name) + self.take().kind
            name = self.expect("name", "backticks").text
        is_syntax = name in RESERVED or (spell_name(name) != name and not name[0].isalnum())  # such as `+`
        if self.peek().kind != "(" or is_syntax:
            return Name(name, self.since(start), package)
        self.take()
        return Call(name, self.arguments(")"), self.since(start), package=package)

    def enclosed(self) -> Node:
        self.brackets += 1
        node = self.expression()
        self.expect(")")
        self.brackets -= 1
        return node

    def control(self, keyword: Token) -> list[Argument | Node]:
        """What follows `if`, `for` and the like."""
        if keyword.text in ("break", "next"):
            return []
        if keyword.text == "repeat":
            return [self.expression()]
        if keyword.text in ("else", "in") or self.peek().kind != "(":
            raise self.unexpected(keyword, "a name or a value (R reserves this word)")
        self.take()
        if keyword.text == "function":
            return [*self.arguments(")"), self.expression(_ARGUMENT)]
        parts: list[Argument | Node] = []
        if keyword.text == "for":
            parts.append(Name(self.expect("name", "backticks").text))
            if (word := self.take())[:2] != ("name", "in"):
                raise self.unexpected(word, "'in'")
        parts += [self.enclosed(), self.expression()]
        before = self.at
        if keyword.text == "if" and self.peek(across_lines=True)[:2] == ("name", "else"):
            self.take()
            return [*parts, self.expression()]
        self.at = before
        return parts

    def postfix(self, node: Node, start: int) -> Node:
        while (kind := self.peek().kind) in ("(", "[", "[[", "$", "@"):
            token = self.take()
            if kind in "$@":
                field = self.expect("name", "backticks", "string")
                node = Call(kind, [node, Name(field.text, self.since(field.start))], self.since(start))
            elif kind != "(":
                indices = self.arguments("]")
                if kind == "[[":
                    self.expect("]")
                node = Call(kind, [node, *indices], self.since(start))
            else:
                raise self.unexpected(token, "an operator")
        return node

    def arguments(self, closer: str) -> list[Argument]:
        self.brackets += 1
        found: list[Argument] = []
        while True:
            name, before = None, self.at
            first = self.take()
            if first.kind in ("name", "backticks", "string") and first.text and self.peek().kind == "=":
                name = first.text
                self.take()
            else:
                self.at = before
            found.append(Argument(name, EMPTY if self.peek().kind in (",", closer) else self.expression(_ARGUMENT)))
            if self.expect(",", closer).kind == closer:
                self.brackets -= 1
                return [] if found == [Argument(None, EMPTY)] else found
