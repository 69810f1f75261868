"""A progress bar for long work: in terminals and notebooks, after about two seconds, and never in a pipe."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

DELAY = 2.0  # seconds of work before a bar appears
_in_use = threading.Lock()  # one bar at a time: the searches inside a bootstrap show none of their own


def _is_interactive() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress(label: str, total: int | None = None, unit: str = "model") -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done. The bar is cleared at the end."""
    if not (_is_interactive() and _in_use.acquire(blocking=False)):
        yield lambda amount: None
        return
    due, done = time.monotonic() + DELAY, 0
    bar: Any = None

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() >= due:
            from tqdm import tqdm  # imported late, so that quick work does not pay for it

            bar = tqdm(desc=label, total=total, initial=done, unit=unit, leave=False)

    try:
        yield advance
    finally:
        _in_use.release()
        if bar is not None:
            bar.close()


def tracked(items: Collection[T], label: str, unit: str = "model") -> Iterator[T]:
    """The items, with a bar that counts them."""
    with progress(label, len(items), unit) as advance:
        for item in items:
            yield item
            advance(1)
