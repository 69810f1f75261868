"""Data larger than memory, as a Dask DataFrame. Each partition becomes a `Dataset` on the worker that reads it."""

import contextlib
import contextvars
import copy
import functools
import itertools
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import pandas as pd

from formulabench.datasets.parquet import Files, with_sorted_levels
from formulabench.design import lockstep, scheduling
from formulabench.design.packing import Packed
from formulabench.design.source import Dataset, Each, Source
from formulabench.engine.threads import one_blas_thread, single_threaded
from formulabench.errors import FormulaBenchError
from formulabench.rlang.tree import Call, Name, Node, names_in

T = TypeVar("T")
Steps = tuple[tuple[str, Node], ...]  # assignments, in order


class _Request(NamedTuple):
    reads: list[Node]
    work: Callable[[Dataset], Any]
    by: Sequence[Node] | None  # factors by which the rows may be sorted; None if their order matters
    repeated: bool  # True if the same `Each` has made a pass before


class _Kept(NamedTuple):
    names: frozenset[str]
    sorted: bool
    partitions: list[Any]  # each is packed, or a future of that, or None if there was no room


class _Job:
    """The outermost call of `together`, and what it keeps of each source."""

    def __init__(self) -> None:
        self.kept: dict[tuple[Source, bool], _Kept] = {}
        self.lock = threading.Lock()  # held for a pass, which another must not deprive of its partitions


_job: contextvars.ContextVar[_Job | None] = contextvars.ContextVar("job", default=None)


class Partitioned(Source):
    def __init__(self, frame: Any, new: bool = False) -> None:
        from dask.base import tokenize

        super().__init__(frame)
        self.stored, self.token, self.new = frame, tokenize(frame), new
        self.steps: Steps = ()  # run on the workers, so that Dask still reads only the columns in use
        self.passes = 0
        self.files = Files(frame)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioned) and self._identity() == other._identity()

    def _identity(self) -> tuple[object, ...]:
        return self.token, self.steps, self.files.stamps

    def __hash__(self) -> int:
        return hash(self.token)

    def over(
        self, build: Callable[[Dataset], T], reads: Iterable[Node | None], by: Sequence[Node] | None = None
    ) -> Each[T]:
        exprs, passes = list(filter(None, reads)), itertools.count()
        return lambda work: lockstep.ask(
            self._serve, _Request(exprs, functools.partial(_compose, work, build), by, next(passes) > 0)
        )

    def over_sorted(self, build: Callable[[Dataset], T], reads: Iterable[Node | None], by: Sequence[Node]) -> Each[T]:
        return self.over(build, reads, by)

    def map_partitions(self, build: Callable[[Dataset], Any], reads: Iterable[Node | None]) -> Any:
        self.files.check_unchanged()
        frame, steps = self._needed(names_in(*reads))
        work = functools.partial(_run, build, steps, self.new)
        return _mapped(frame, work)

    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        if _job.get() is not None:
            return lockstep.together(jobs)
        outside = _job.set(job := _Job())
        try:
            return lockstep.together(jobs)
        finally:
            _job.reset(outside)
            while job.kept:
                scheduling.release(job.kept.popitem()[1].partitions)

    def in_memory(self, purpose: str, advice: str = "") -> Dataset:
        advice = advice or "Use a sample that fits, such as data.sample(frac=0.01).compute()."
        raise FormulaBenchError(f"{purpose} needs all the rows in memory, and the data is a Dask DataFrame. {advice}")

    def _with_column(self, name: str, expr: Node) -> Self:
        work = functools.partial(_run, lambda part: part.frame, ((name, expr),), self.new)
        out = copy.copy(self)
        Source.__init__(out, _mapped(self.frame, work))
        out.steps = (*self.steps, (name, expr))
        return out

    def lost_order(self, expr: Node) -> str | None:
        keys: dict[str, str | None] = {name: name for name in self.files.unordered_keys()}
        for name, step in self.steps:
            keys[name] = _order_from(step, keys)
        return _order_from(expr, keys)

    def _needed(self, names: Iterable[str]) -> tuple[Any, Steps]:
        """The stored columns, and the assignments, from which the named columns come."""
        wanted, steps = set(names), []
        for name, expr in reversed(self.steps):
            if name in wanted:
                wanted = (wanted - {name}) | set(names_in(expr))
                steps.append((name, expr))
        columns = [column for column in self.stored.columns if str(column) in wanted]
        if (key := ("checked", *columns)) not in self.shared:
            self.files.check_types(columns)
            self.shared[key] = with_sorted_levels(self.stored[columns])
        return self.shared[key], tuple(reversed(steps))

    def _serve(self, requests: list[_Request]) -> list[Any]:
        """One pass. A request that fails on some partition gets that error, and the others their results."""
        import dask

        names = frozenset(name for request in requests for name in names_in(*request.reads))
        frame, steps = self._needed(names)
        task = _task(functools.partial(_attempt_all, [request.work for request in requests], steps, self.new))
        job = _job.get()
        with job.lock if job else contextlib.nullcontext(), self.files.reading(list(frame.columns)):
            self.passes += 1
            kept, tasks = self._kept(job, names, requests) if job else [], []
            for number, rows in enumerate(_partitions(frame, kept)):
                # Passes go to and fro, so that each starts with the partitions that have not been spilled.
                with dask.annotate(priority=number * (-1) ** self.passes) if kept else contextlib.nullcontext():
                    tasks.append(task(rows, number))
            parts = scheduling.compute(tasks, f"Pass {self.passes}")
        return [next((r for r in each if isinstance(r, Exception)), list(each)) for each in zip(*parts, strict=True)]

    def _kept(self, job: _Job, names: frozenset[str], requests: list[_Request]) -> list[Any]:
        """The job's packed partitions, if they serve this pass. They are made once a fit is seen to iterate."""
        any_order = all(request.by is not None for request in requests)
        old = job.kept.get((self, self.new), _Kept(frozenset(), True, []))
        if old.partitions and names <= old.names and (any_order or not old.sorted):
            return old.partitions
        if not any(request.repeated for request in requests):
            return []
        scheduling.release(old.partitions)
        names, sort = names | old.names, any_order and old.sorted  # so that two kinds of pass do not take turns
        factors = list(dict.fromkeys(expr for request in requests for expr in request.by or ())) if sort else []
        calls = list(dict.fromkeys(expr for request in requests for expr in request.reads if expr.children))
        frame, steps = self._needed(names)
        partitions = _partitions(frame)
        room = scheduling.room() // 2 ** len(job.kept.keys() - {(self, self.new)})  # bounded, however many sources
        pack = functools.partial(_pack, names, factors, calls, room // len(partitions))
        task = _task(functools.partial(_run, pack, steps, self.new))
        kept = scheduling.keep([task(rows, number) for number, rows in enumerate(partitions)], "Encoding")
        job.kept[self, self.new] = _Kept(names, bool(factors), kept)
        return kept


def _task(work: Callable[..., Any]) -> Any:
    import dask

    return dask.delayed(work, name=f"formulabench-{uuid.uuid4().hex}", pure=False)


def _partitions(frame: Any, kept: Sequence[Any] = ()) -> list[Any]:
    """Each partition as it was kept, or else the task that reads it."""
    if kept and all(packed is not None for packed in kept):
        return list(kept)
    # Only simplified: optimizing would join partitions by how few columns are read, so passes would differ.
    reads = frame.simplify().to_delayed(optimize_graph=False)
    return [read if packed is None else packed for read, packed in itertools.zip_longest(reads, kept)]


def _order_from(expr: Node, keys: Mapping[str, str | None], as_factor: bool = True) -> str | None:
    """The key whose order of levels shows in the expression: in its own levels, or in codes from `as.numeric`."""
    match expr:
        case Name(name=name):
            return keys.get(name) if as_factor else None
        case Call(function=".factor"):
            as_factor &= "closed" not in dict(expr.arguments)  # which says that levels= was given
        case Call(function=".numeric"):
            as_factor = True
        case _:
            as_factor &= isinstance(expr, Call) and expr.function in ("(", "I", ".interaction")
    return next((key for child in expr.children if (key := _order_from(child, keys, as_factor))), None)


def _mapped(frame: Any, work: Callable[[pd.DataFrame], Any]) -> Any:
    from dask.dataframe.utils import make_meta

    return frame.map_partitions(work, meta=work(make_meta(frame)))


def _compose(work: Callable[[T], Any], build: Callable[[Dataset], T], part: Dataset) -> Any:
    return work(build(part))


def _run(work: Callable[[Dataset], T], steps: Steps, new: bool, rows: pd.DataFrame | Packed, number: int = 0) -> T:
    with single_threaded(), one_blas_thread:  # the scheduler already has a task on every core
        if isinstance(rows, Packed):
            return work(rows.unpack())
        part = Dataset(rows, new, partial=True)
        part.number = number
        for name, expr in steps:
            part = part.assign(name, expr)
        return work(part)


def _pack(names: frozenset[str], factors: list[Node], calls: list[Node], room: int, part: Dataset) -> Packed | None:
    if sys.getsizeof(packed := Packed(part, names, factors)) > room:
        return None
    packed.compute(calls, room // 8)  # beyond that they would spill, which is no faster than computing them again
    return packed


def _attempt_all(works: list[Callable[[Dataset], Any]], *partition: Any) -> list[Any]:
    def attempt(work: Callable[[Dataset], Any], part: Dataset) -> Any:
        try:
            return work(part)
        except FormulaBenchError as error:
            return error

    with scheduling.reused_buffers():
        return _run(lambda part: [attempt(work, part) for work in works], *partition)
