"""The error, the warning, and the wording that they share."""

import contextlib
import difflib
import importlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_PACKAGE = str(Path(__file__).parent)
_CONTEXT = 60  # characters shown on each side of a mistake in a long line


class Span(NamedTuple):
    """A stretch of R text. It travels from the token to the error message."""

    source: str
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.start) + 1

    def carets(self) -> str:
        """The line that holds the span, with carets under it."""
        before = self.source[: self.start].rpartition("\n")[2].replace("\t", " ")
        rest = self.source[self.start :].partition("\n")[0].replace("\t", " ")
        width = max(1, min(self.end - self.start, len(rest), _CONTEXT))
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(rest) > width + _CONTEXT:
            rest = rest[: width + _CONTEXT] + "..."
        return f"    {before}{rest}\n    {' ' * len(before)}{'^' * width}"


class FormulaBenchError(ValueError):
    """Every expected failure. The message names the cause and the way out.

    >>> fb.lm("mpg ~ wt + dsip", fb.data("mtcars"))
    Traceback (most recent call last):
    formulabench.errors.FormulaBenchError: Unknown column 'dsip'. Did you mean 'disp'?
        mpg ~ wt + dsip
                   ^^^^
    """

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message, self.span = message, span

    def __str__(self) -> str:
        return f"{self.message}\n{self.span.carets()}" if self.span else self.message


class FormulaBenchWarning(UserWarning):
    """A result that stands, but that needs a second look.

    >>> import warnings
    >>> warnings.simplefilter("ignore", fb.FormulaBenchWarning)
    """


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FormulaBenchWarning, stacklevel=level)


@contextlib.contextmanager
def prefixed(words: str) -> Iterator[None]:
    """Put some words before the message of any error inside, to say where it arose."""
    try:
        yield
    except FormulaBenchError as error:
        raise FormulaBenchError(f"{words} {error.message}", error.span) from None


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def series(items: Iterable[str], joint: str = "and") -> str:
    """The items as a sentence lists them: a, b and c."""
    *most, last = items
    if len(most) > 7:
        return listing([*most, last])
    return f"{', '.join(most)} {joint} {last}" if most else last


def unknown(kind: str, name: object, known: Iterable[object], span: Span | None = None) -> FormulaBenchError:
    """The error for a name that is not known, with the nearest one that is."""
    names = {str(item).lower(): str(item) for item in known}
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1):
        advice = f"Did you mean {names[nearest[0]]!r}?"
    else:
        advice = f"Choose from: {listing(names.values(), 12)}." if names else "There are none to choose from."
    return FormulaBenchError(f"Unknown {kind} {name!r}. {advice}", span)


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    """The choice that `name` spells or, as in R, uniquely begins."""
    choices = list(known)
    matches = [c for c in choices if c == name] or [c for c in choices if c.startswith(str(name))]
    if len(matches) != 1:
        raise unknown(kind, name, choices)
    return matches[0]


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise FormulaBenchError(f'This needs {module}. Install it with: pip install "formulabench[{extra}]"') from error
