"""The tokenizer for R text."""

import re
from typing import NamedTuple

from formulabench.errors import FormulaBenchError, Span
from formulabench.rlang.tree import NAME

MAX_CHARACTERS = 200_000  # 1,500 terms with long names take a fifth of this

_TOKEN = re.compile(
    rf"""(?:[^\S\n]+|\#[^\n]*)*+(?:
      (?P<number>(?:0[xX][0-9a-fA-F]{{1,200}}(?:(?:\.[0-9a-fA-F]*+)?[pP][-+]?[0-9]{{1,4}})?
        | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[Li]?)
    | (?P<raw>[rR](?P<mark>["'])(?P<dashes>-*+)
        (?:\(.*?\)(?P=dashes)(?P=mark)|\[.*?\](?P=dashes)(?P=mark)|\{{.*?\}}(?P=dashes)(?P=mark)|(?P<open>)))
    | (?P<name>{NAME}|_(?!\w))
    | (?P<backticks>`(?:[^`\\]|\\.)++`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<symbol><<-|->>|:::?|:=|<-|->|[<>=!]=|&&|\|[|>]|\*\*|\[\[|%[^%\n]*%
        | [-+*/^:~<>=!&|$@?\\,;(){{}}\[\]\n\u223c\u2212\u2217])
    | (?P<end>\Z)
    | (?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
# Python's power; and the tilde, minus and star of a formula that was copied from a book.
_ALIASES = {"**": "^", "\u223c": "~", "\u2212": "-", "\u2217": "*"}
_ESCAPE = re.compile(
    r"\\(?:[xuU]\{(H{1,8})\}|U(H{1,8})|u(H{1,4})|x(H{1,2})|([0-7]{1,3})|(.))".replace("H", "[0-9a-fA-F]"), re.DOTALL
)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    kind: str  # "number", "name", "backticks", "string", "end", or the symbol itself
    text: str
    start: int
    end: int


def _unescape(match: re.Match[str]) -> str:
    if letter := match[6]:
        return _CONTROLS.get(letter, letter)
    code = int(match[5], 8) if match[5] else int(match[1] or match[2] or match[3] or match[4], 16)
    return chr(code) if code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"


def tokenize(source: str) -> list[Token]:
    if len(source) > MAX_CHARACTERS:
        raise FormulaBenchError(
            f"The R text has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "In a formula, '.' stands for many terms."
        )
    tokens = []
    for match in _TOKEN.finditer(source):
        kind = str(match.lastgroup)
        text, (start, end) = match[kind], match.span(kind)
        if kind == "stray":
            problem = f"The quote {text} is never closed." if text in "\"'`" else f"{text!r} is not valid R here."
            raise FormulaBenchError(f"{problem} Put an unusual column name in `backticks`.", Span(source, start, end))
        if match["open"] is not None:
            raise FormulaBenchError('This raw string is never closed. Write it as r"(text)".', Span(source, start, end))
        if kind == "raw":
            margin = len(match["dashes"]) + 2
            kind, text = "string", text[margin + 1 : -margin]
        elif kind == "symbol":
            kind = _ALIASES.get(text, text)
        elif kind in ("string", "backticks"):
            text = _ESCAPE.sub(_unescape, text[1:-1])
        tokens.append(Token(kind, text, start, end))
    return tokens
