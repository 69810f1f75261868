"""The shell. Results go to standard output, and warnings and errors to standard error."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from formulabench.cli.arguments import parse
from formulabench.errors import FormulaBenchError


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status is 0, 1 for an error, or 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as in the files that are written, whatever the locale
    given = parse(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            given.command(given)
            sys.stdout.flush()
    except FormulaBenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as with `| head`. Python would flush again on exit, and fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
