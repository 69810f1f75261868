"""Running Dask tasks, and keeping their results, on a cluster or on the local scheduler."""

import contextlib
import ctypes
import functools
import platform
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from formulabench.progress import progress

_LOCAL_ROOM = 2**30  # bytes that a job may keep in a process that has no memory limit
_TRIM, _MMAP = -1, -3  # glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD


def _client() -> Any:
    import dask

    return getattr(dask.base.get_scheduler(), "__self__", None)


def compute(tasks: list[Any], label: str) -> list[Any]:
    """On whichever scheduler is active, with a progress bar if it takes long."""
    results = _finished(tasks, label)
    return results if (client := _client()) is None else client.gather(results)


def keep(tasks: list[Any], label: str) -> list[Any]:
    """The results as arguments for later tasks. On a cluster they are futures, unless they are None."""
    results = _finished(tasks, label)
    if _client() is None:
        return results
    return [future.result() if future.status == "error" or future.type is type(None) else future for future in results]


def release(kept: list[Any]) -> None:
    """Do not wait for the futures to be collected: a traceback may refer to them."""
    for each in kept:
        if hasattr(each, "release"):
            each.release()
    kept.clear()


def _finished(tasks: list[Any], label: str) -> list[Any]:
    import dask

    with progress(label, len(tasks), "partition") as advance:
        if (client := _client()) is None:
            keys = {task.key for task in tasks}
            hooks = None, None, None, lambda key, *_: advance(key in keys), None  # the fourth runs after each task
            return list(dask.compute(*tasks, callbacks=[hooks]))
        from distributed import as_completed

        futures = client.compute(tasks)
        for _ in as_completed(futures):
            advance(1)
        return futures


def room() -> int:
    """The bytes that a job may keep."""
    import dask

    if (given := dask.config.get("formulabench.keep", None)) is not None:
        return dask.utils.parse_bytes(given)
    return _LOCAL_ROOM if (client := _client()) is None else sum(client.run(_room_on, on_error="ignore").values())


def _room_on(dask_worker: Any) -> int:
    memory = dask_worker.memory_manager
    if not memory.memory_limit:
        return _LOCAL_ROOM
    spills = hasattr(memory.data, "evict") and memory.max_spill is False
    return 2 * memory.memory_limit if spills else memory.memory_limit // 4


@functools.cache
def _malloc_thresholds() -> tuple[int, int] | None:
    """Those that glibc read when the process started. `os.environ` will not do: Dask sets them in the client too."""
    if platform.libc_ver()[0] != "glibc" or not (path := Path("/proc/self/environ")).exists():
        return None
    given = dict(entry.partition(b"=")[::2] for entry in path.read_bytes().split(b"\0"))
    trim, mmap = given.get(b"MALLOC_TRIM_THRESHOLD_", b""), given.get(b"MALLOC_MMAP_THRESHOLD_", b"131072")
    return (int(trim), int(mmap)) if trim.isdigit() and mmap.isdigit() else None


class _ReusedBuffers:
    """Lets glibc's malloc reuse the memory of freed arrays while any of our tasks runs.

    Dask starts its workers with MALLOC_TRIM_THRESHOLD_ set. Then every array above 128 kB is mapped afresh, and its
    page faults take longer than the arithmetic. The thresholds here are those that glibc would reach by itself.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        if not (thresholds := _malloc_thresholds()):
            yield
            return
        self._set(1, 2**26, 2**25)
        try:
            yield
        finally:
            self._set(-1, *thresholds)

    def _set(self, change: int, trim: int, mmap: int) -> None:
        with self.lock:
            self.users += change
            if change > 0 or not self.users:
                mallopt = ctypes.CDLL(None).mallopt
                mallopt(_TRIM, trim), mallopt(_MMAP, mmap)


reused_buffers = _ReusedBuffers()
