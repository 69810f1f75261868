"""A parallel map over blocks. Results come in a fixed order, so they are reproducible."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

# Past 8 threads, memory bandwidth and the interpreter lock leave nothing to gain.
CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_local = threading.local()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:  # keyed by process: threads do not survive a fork
    return ThreadPoolExecutor(CORES, "formulabench", lambda: setattr(_local, "serial", True))


class _OneBlasThread:
    """Limits BLAS to one thread. The limit is process-wide, so the last user to exit restores the old setting."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.before: list[int] = []

    @functools.cached_property
    def libraries(self) -> list[Any]:
        import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __call__(self, work: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(work)
        def limited(*arguments: P.args, **options: P.kwargs) -> T:
            if self.users:
                return work(*arguments, **options)
            with self:
                return work(*arguments, **options)

        return limited

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            if self.users == 1:
                self.before = [library.get_num_threads() for library in self.libraries]
                for library in self.libraries:
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                for library, count in zip(self.libraries, self.before, strict=True):
                    library.set_num_threads(count)


one_blas_thread = _OneBlasThread()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Make `parallel` run serially on this thread, for when something else is already using every core."""
    before, _local.serial = getattr(_local, "serial", False), True
    try:
        yield
    finally:
        _local.serial = before


def parallel(work: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """`map`, on threads where there are several items."""
    return map(work, items) if len(items) < 2 else _on_threads(work, items)


def _on_threads(work: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    with one_blas_thread:
        threaded = CORES > 1 and not getattr(_local, "serial", False)
        yield from _pool(os.getpid()).map(work, items) if threaded else map(work, items)


class cached_property(functools.cached_property[T]):
    """A cached property without Python 3.11's lock, which all instances share and which would serialise threads."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
