"""Data larger than memory, as a Dask DataFrame. Each partition becomes a `Dataset` on the worker that reads it."""

import copy
import functools
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import pandas as pd

from formulabench.datasets.parquet import Files, with_sorted_levels
from formulabench.design import lockstep
from formulabench.design.source import Dataset, Each, Source
from formulabench.engine.threads import one_blas_thread, single_threaded
from formulabench.errors import FormulaBenchError
from formulabench.progress import progress
from formulabench.rlang.tree import Call, Name, Node, names_in

T = TypeVar("T")
Steps = tuple[tuple[str, Node], ...]  # assignments, in order


class _Request(NamedTuple):
    names: list[str]
    work: Callable[[Dataset], Any]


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

    def over(self, build: Callable[[Dataset], T], reads: Iterable[Node | None]) -> Each[T]:
        names = names_in(*reads)
        return lambda work: lockstep.ask(self._serve, _Request(names, functools.partial(_compose, work, build)))

    def map_partitions(self, build: Callable[[Dataset], Any], reads: Iterable[Node | None]) -> Any:
        self.files.check_unchanged()
        frame, steps = self._needed(names_in(*reads))
        work = functools.partial(_run, build, steps, self.new)
        return _mapped(frame, work)

    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return lockstep.together(jobs)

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

        frame, steps = self._needed(name for request in requests for name in request.names)
        work = functools.partial(_run, functools.partial(_attempt_all, [r.work for r in requests]), steps, self.new)
        task = dask.delayed(work, name=f"formulabench-{uuid.uuid4().hex}", pure=False)
        self.passes += 1
        with self.files.reading(list(frame.columns)):
            # Only simplified: optimizing would join partitions by how few columns are read, so passes would differ.
            partitions = frame.simplify().to_delayed(optimize_graph=False)
            parts = _compute([task(rows, number) for number, rows in enumerate(partitions)], f"Pass {self.passes}")
        return [next((r for r in each if isinstance(r, Exception)), list(each)) for each in zip(*parts, strict=True)]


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


def _run(work: Callable[[Dataset], T], steps: Steps, new: bool, rows: pd.DataFrame, number: int = 0) -> T:
    part = Dataset(rows, new, partial=True)
    part.number = number
    with single_threaded(), one_blas_thread:  # the scheduler already has a task on every core
        for name, expr in steps:
            part = part.assign(name, expr)
        return work(part)


def _attempt_all(works: list[Callable[[Dataset], Any]], part: Dataset) -> list[Any]:
    results = []
    for work in works:
        try:
            results.append(work(part))
        except FormulaBenchError as error:
            results.append(error)
    return results


def _compute(tasks: list[Any], label: str) -> list[Any]:
    """On whichever scheduler is active, with a progress bar if it takes long."""
    import dask

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    with progress(label, len(tasks), "partition") as advance:
        if client is None:
            keys = {task.key for task in tasks}
            hooks = None, None, None, lambda key, *_: advance(key in keys), None  # the fourth runs after each task
            return list(dask.compute(*tasks, callbacks=[hooks]))
        from distributed import as_completed

        futures = client.compute(tasks)
        for _ in as_completed(futures):
            advance(1)
        return client.gather(futures)
