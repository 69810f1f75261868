"""Jobs that share their passes over the data.

Each job runs on a thread of its own, as plain sequential code. When it asks for a pass, it waits; once every job is
waiting or done, one pass serves them all. So five GLMs read the data once per iteration, with no change to IRLS.
"""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

T = TypeVar("T")
Serve = Callable[[list[Any]], list[Any]]  # maps requests to results, any of which may be an exception

_MAX_JOBS = 64  # that run at once
_MAX_WAIT = 1.0  # seconds that a request waits for those of other jobs
_current: contextvars.ContextVar["_JobGroup | None"] = contextvars.ContextVar("job_group", default=None)


class _JobGroup:
    def __init__(self) -> None:
        self.lock, self.running, self.cancelled = threading.Lock(), 1, False
        self.waiting: list[tuple[Serve, Any, Future[Any]]] = []

    def pause(self, *requests: tuple[Serve, Any, Future[Any]]) -> None:
        """Mark this thread as waiting (with a request) or finished. The last one to pause serves all requests."""
        with self.lock:
            self.waiting += requests
            self.running -= 1
            last = not self.running
        if last:
            self.serve_waiting()

    def serve_waiting(self) -> None:
        with self.lock:
            pending, self.waiting = self.waiting, []
            self.running += len(pending)
        for serve in dict.fromkeys(serve for serve, _, _ in pending):
            asked = [(request, future) for server, request, future in pending if server == serve]
            try:
                if self.cancelled:
                    raise CancelledError
                results = serve([request for request, _ in asked])
            except Exception as error:
                results = [error] * len(asked)
            for (_, future), result in zip(asked, results, strict=True):
                future.set_result(result)


def ask(serve: Serve, request: Any) -> Any:
    """The result of a request, served along with those of the other jobs."""
    if (current := _current.get()) is None:
        return _unwrap(serve([request])[0])
    answer: Future[Any] = Future()
    current.pause((serve, request, answer))
    while not wait([answer], _MAX_WAIT).done:  # the others may be stuck behind a lock that this thread holds
        current.serve_waiting()
    return _unwrap(answer.result())


def _unwrap(result: Any) -> Any:
    if isinstance(result, BaseException):
        raise result
    return result


def together(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The results of the jobs, which may themselves run jobs together."""
    if len(jobs) < 2:
        return [job() for job in jobs]
    if len(jobs) > _MAX_JOBS:
        return [
            result for start in range(0, len(jobs), _MAX_JOBS) for result in together(jobs[start : start + _MAX_JOBS])
        ]
    current, results = _current.get() or _JobGroup(), dict[int, Any]()

    def run(position: int) -> None:
        _current.set(current)
        try:
            result: Any = jobs[position]()
        except BaseException as error:
            result = error
        with current.lock:
            results[position] = result
            last = len(results) == len(jobs)
        if last:  # the caller resumes, and takes over this job's share of `running`
            finished.set()
        else:
            current.pause()

    finished = threading.Event()
    with current.lock:
        current.running += len(jobs) - 1
    try:
        for position in range(len(jobs)):
            threading.Thread(target=contextvars.copy_context().run, args=(run, position), daemon=True).start()
        finished.wait()
    except BaseException:  # Ctrl-C
        current.cancelled = True
        raise
    return [_unwrap(results[position]) for position in range(len(jobs))]
