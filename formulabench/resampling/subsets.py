"""Some of a source's rows as a source of their own, whether they are in memory or in parts."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

from formulabench.design.source import Dataset, Each, Source
from formulabench.engine.columns import Array
from formulabench.rlang.tree import Node

T = TypeVar("T")
OfPart = Callable[[Dataset], T]  # it may be sent to a worker, so it holds no fit and no source


class _Subset(Source):
    """Each part is cut down on its way to the work."""

    def __init__(self, whole: Source, pick: OfPart[Array | None], reads: Iterable[Node | None]) -> None:
        super().__init__(whole.frame)
        self.whole, self.pick, self.reads, self.assigned = whole, pick, list(reads), whole.assigned

    def over(self, build: OfPart[T], reads: Iterable[Node | None]) -> Each[T]:
        pick = self.pick
        return self.whole.over(lambda part: build(_cut(part, pick)), [*reads, *self.reads])

    def map_partitions(self, build: OfPart[Any], reads: Iterable[Node | None]) -> Any:
        pick = self.pick
        return self.whole.map_partitions(lambda part: build(_cut(part, pick)), [*reads, *self.reads])

    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return self.whole.together(jobs)

    def in_memory(self, purpose: str, advice: str = "") -> Dataset:
        return _cut(self.whole.in_memory(purpose, advice), self.pick)

    def _with_column(self, name: str, expr: Node) -> Self:
        return type(self)(self.whole.assign(name, expr), self.pick, self.reads)


def _cut(part: Dataset, pick: OfPart[Array | None]) -> Dataset:
    return part if (indices := pick(part)) is None else part.take(indices)


def subset_of(source: Source, pick: OfPart[Array | None], reads: Iterable[Node | None] = ()) -> Source:
    """The rows at the indices that `pick` gives, or all of them for None. Later passes all read `reads`."""
    return _cut(source, pick) if isinstance(source, Dataset) else _Subset(source, pick, reads)


def per_part(source: Source, work: OfPart[T]) -> OfPart[T]:
    """`work`, done now if the rows are in memory. Otherwise it is done on each part as that is read."""
    if isinstance(source, Dataset):
        result = work(source)
        return lambda _: result
    key = uuid.uuid4()
    return lambda part: part.cached(key, lambda: work(part))
