"""Regular expressions, as Python's own after R's classes have been spelled out."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.texts import changed, measured
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_character
from formulabench.rlang.indexing import pick
from formulabench.rlang.limits import Refusal, check_text
from formulabench.rlang.vectors import Integer, List, Logical, list_of, text

bind = binder("Text")
_CLASSES = {
    "alpha": r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f",
    "alnum": r"0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f",
    "upper": r"A-Z\u00c0-\u00d6\u00d8-\u00de",
    "lower": r"a-z\u00df-\u00f6\u00f8-\u00ff",
    "digit": "0-9",
    "xdigit": "0-9A-Fa-f",
    "space": r"\s",
    "blank": r" \t",
    "punct": r"!-/:-@\[-`{-~",
    "print": " -~",
    "cntrl": r"\x00-\x1f",
}
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*+\]|\{\d*,\d*\}|.", re.DOTALL)
_MAX_REPEATS = 12  # in one pattern, since the search may try every way to share the text among them
_MAX_WAYS = 10_000_000_000  # of those, for one text


def _is_repeat(piece: str) -> bool:
    return piece in "*+" or (piece[0] == "{" and len(piece) > 1)


def _check_cost(pieces: list[str]) -> None:
    """A search cannot be interrupted, so the patterns that can take for ever are refused."""
    ambiguous, closed, repeats = [False], False, 0
    for piece in pieces:
        if repeated := _is_repeat(piece):
            repeats += 1
        if (repeated and closed) or repeats > _MAX_REPEATS:
            raise Refusal(
                f"A pattern may have {_MAX_REPEATS} repeats, and may not repeat a group that has a repeat or a choice "
                "in it, as (a+)+ does. Use a class, such as [ab]+."
            )
        closed = piece == ")" and len(ambiguous) > 1 and ambiguous.pop()
        if piece == "(":
            ambiguous.append(False)
        ambiguous[-1] |= repeated or closed or piece == "|"


def _translated(piece: str) -> str:
    if piece[0] != "[" or len(piece) == 1:
        return {r"\<": r"\b", r"\>": r"\b", "$": r"\Z"}.get(piece, piece)
    return "[" + re.sub(r"\[:(\w+):\]|\\.|[\[&|~]", lambda m: _CLASSES[m[1]] if m[1] else "\\" + m[0][-1], piece[1:])


class Regex:
    """A compiled pattern, which refuses a text that its repeats could share among them in too many ways."""

    def __init__(self, pieces: list[str], flags: int) -> None:
        self.compiled, self.flags = re.compile("".join(pieces), flags), flags
        atoms = [piece for piece in pieces if piece not in "()"]
        self.repeats = [_neighbours(atoms, at) for at, piece in enumerate(atoms) if at and _is_repeat(piece)]

    def _checked(self, whole: str) -> str:
        if len(self.repeats) > 1 and len(whole) ** (len(self.repeats) + 1) > _MAX_WAYS:
            stops = [count for pair in self.repeats if (count := self._stops(whole, *pair)) > 1]
            if len(stops) > 1 and len(whole) * math.prod(stops) / math.factorial(len(stops)) > _MAX_WAYS:
                raise Refusal(
                    f"The pattern's repeats could share this text in more ways than the limit of {_MAX_WAYS:,}. "
                    "Use narrower classes than '.', such as [^,]*."
                )
        return whole

    def _stops(self, whole: str, repeated: str, following: str) -> int:
        """The most places at which a repeat could hand over to what follows it."""
        try:
            runs = re.findall(f"(?:{repeated})+", whole, self.flags)
            return 1 + max((len(re.findall(following, run, self.flags)) for run in runs), default=0)
        except re.error:  # no piece that stands alone, such as a reference to a group
            return len(whole)

    def search(self, whole: str, start: int = 0) -> re.Match[str] | None:
        return self.compiled.search(whole if start else self._checked(whole), start)

    def finditer(self, whole: str) -> Iterator[re.Match[str]]:
        return self.compiled.finditer(self._checked(whole))

    def split(self, whole: str, maxsplit: int = 0) -> list[Any]:
        return self.compiled.split(self._checked(whole), maxsplit)

    def sub(self, replacement: Any, whole: str, count: int = 0) -> str:
        return self.compiled.sub(replacement, self._checked(whole), count)


def _neighbours(atoms: list[str], at: int) -> tuple[str, str]:
    """What the repeat at this place repeats, and what must come next."""
    following, after = [*atoms[at + 1 + (atoms[at + 1 : at + 2] == ["?"]) :], "", ""][:2]
    return atoms[at - 1], "(?!)" if following in ("", "|", r"\Z") else "." if after in ("*", "?") else following


@functools.lru_cache(64)
def regex(pattern: str, ignore_case: bool = False, fixed: bool = False) -> Regex:
    if fixed:
        return Regex([re.escape(pattern)], 0)
    _check_cost(pieces := _PIECE.findall(pattern))
    try:
        return Regex(list(map(_translated, pieces)), re.DOTALL | (re.IGNORECASE * ignore_case))
    except (re.error, KeyError) as error:
        raise FormulaBenchError(f"{pattern!r} is not a valid regular expression: {error}.") from None


_OPTIONS = "ignore.case ?perl fixed"


@bind("grepl", f"pattern x {_OPTIONS}")
def grepl(pattern: str, x: Any, ignore_case: bool = False, fixed: bool = False) -> Any:
    search = regex(pattern, ignore_case, fixed).search
    return measured(x, lambda each: search(each) is not None, Logical, 0)


@bind("grep", "pattern x ignore.case ?perl value fixed ?useBytes invert")
def grep(
    pattern: str, x: Any, ignore_case: bool = False, value: bool = False, fixed: bool = False, invert: bool = False
) -> Any:
    given = as_character(x)
    places = np.flatnonzero((grepl(pattern, x, ignore_case, fixed).values != invert) & (given.codes >= 0))
    return pick(given, places).named(x and x.names and pick(x.names, places)) if value else places + 1


def _expanded(replacement: str, found: re.Match[str]) -> str:
    """`\\1` is a group, and Perl's `\\U` and `\\L` change the case of the groups after them."""
    out, case = [], ""
    for piece in re.findall(r"\\.|[^\\]+", replacement, re.DOTALL):
        if piece in (r"\U", r"\L", r"\E"):
            case = piece[1]
        elif piece[0] == "\\" and piece[1] in "0123456789":
            group = (int(piece[1]) <= found.re.groups and found[int(piece[1])]) or ""
            out.append(group.upper() if case == "U" else group.lower() if case == "L" else group)
        else:
            out.append(piece.removeprefix("\\"))
    check_text(sum(map(len, out)))
    return "".join(out)


def _substitution(count: int) -> Callable[..., Any]:
    def run(pattern: str, replacement: str, x: Any, ignore_case: bool = False, fixed: bool = False) -> Any:
        compiled = regex(pattern, ignore_case, fixed)

        def substituted(whole: str) -> str:
            size, end = len(whole), -1

            def one(found: re.Match[str]) -> str:
                nonlocal size, end
                follows, end = found.start() == end, found.end()
                if follows and not found[0]:
                    return ""  # R takes no empty match right after another
                new = replacement if fixed else _expanded(replacement, found)
                check_text(size := size + len(new) - len(found[0]))
                return new

            return compiled.sub(one, whole, count)

        return changed(x, substituted)

    return run


bind("sub", f"pattern replacement x {_OPTIONS}")(_substitution(1))
bind("gsub", f"pattern replacement x {_OPTIONS}")(_substitution(0))


@bind("strsplit", "x split fixed ?perl")
def strsplit(x: Any, split: list[str], fixed: bool = False) -> List:
    def pieces(whole: str | None, pattern: str) -> list[str | None]:
        if whole is None or not pattern:
            return [None] if whole is None else list(whole)
        found, start, search = list[str | None](), 0, regex(pattern, False, fixed).search
        while start < len(whole):
            at = search(whole, start)
            end, after = (len(whole),) * 2 if at is None else at.span() if at.end() > start else (start + 1,) * 2
            found.append(whole[start:end])
            start = after
        return found

    if x.type != "character":
        raise FormulaBenchError("strsplit() needs text. as.character() converts.")
    patterns = split or [""]
    return list_of((text(pieces(each, patterns[k % len(patterns)])) for k, each in enumerate(x.labels(None))), x.names)


def _spans(search: Callable[[str], Iterable[re.Match[str] | None]], wholes: list[str | None]) -> Integer:
    rows: list[tuple[float, float]] = []
    for whole in wholes:
        found = [] if whole is None else list(search(whole)) or [None]
        rows += [(m.start() + 1, len(m[0])) if m else (-1, -1) for m in found] or [(np.nan, np.nan)]
    starts, sizes = np.array(rows, float).reshape(-1, 2).T
    return Integer(starts.copy(), {"match.length": Integer(sizes.copy())})


@bind("regexpr", f"pattern text {_OPTIONS}")
def regexpr(pattern: str, text: Any, ignore_case: bool = False, fixed: bool = False) -> Integer:
    search = regex(pattern, ignore_case, fixed).search
    return _spans(lambda whole: [search(whole)], as_character(text).labels(None))


@bind("gregexpr", f"pattern text {_OPTIONS}")
def gregexpr(pattern: str, text: Any, ignore_case: bool = False, fixed: bool = False) -> List:
    return list_of(_spans(regex(pattern, ignore_case, fixed).finditer, [x]) for x in as_character(text).labels(None))


@bind("regmatches")
def regmatches(x: list[str], m: Any) -> Any:
    def cut(wholes: list[str], spans: Integer) -> Any:
        rows = zip(wholes, spans.values, spans.attributes["match.length"].values, strict=True)
        return text(whole[int(start) - 1 : int(start + size) - 1] for whole, start, size in rows if start > 0)

    if isinstance(m, List):
        return list_of(cut([whole] * spans.size, spans) for whole, spans in zip(x, m.values, strict=True))
    return cut(x, m)
