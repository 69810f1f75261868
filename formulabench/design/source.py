"""Data sources. Higher layers read rows through `Source.over`, so they also work on partitioned data."""

import abc
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeVar

import pandas as pd

from formulabench.design.assigned import Assigned
from formulabench.design.functions import FormulaEvaluator
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, Supplied, names_in, shown
from formulabench.rlang.values import Array, Vector

T = TypeVar("T")
U = TypeVar("U")
Each = Callable[[Callable[[T], Any]], list[Any]]  # runs a function on every part, and returns the results in order

_CACHE_SIZE = 16  # computed per-row values that a data set keeps
_COPY_ON_WRITE = not pd.__version__.startswith("2.")


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy that shares no edits with `frame`. From pandas 3 on, it costs nothing until one of them is edited."""
    return frame.copy(deep=not _COPY_ON_WRITE)


def _as_variable(x: Any) -> Any:
    """A value as a design reads it: text has sorted levels, and only numbers make a matrix."""
    if values.is_matrix(x) and isinstance(x, values.Factor | values.Logical):
        if x.dim[1] > 1:
            raise FormulaBenchError("A matrix in a formula must hold numbers. as.numeric() converts its columns.")
        x = x.bare()
    return values.as_factor(x) if isinstance(x, values.Factor) else x


class Deferred(NamedTuple):
    """A DataFrame that is built only if it is read. That would take a fifth of the time of a script's small fit."""

    columns: list[str]
    rows: int
    build: Callable[[], pd.DataFrame]


class Source(abc.ABC):
    """A snapshot of some data."""

    shortened_from: "Source | None" = None  # the user's data, if variables were shortened (see shortening.py)
    stage: Literal["raw", "assigned"] | None = None  # of new rows, where it is known (see new_data.py)

    def __init__(self, frame: Any) -> None:
        if isinstance(frame, Deferred):
            self._labels, self._build = frame.columns, frame.build
        else:
            self._labels, self.frame = frame.columns.tolist(), frame
        self.columns: list[str] = [str(name) for name in self._labels]
        self.column_indices: dict[str, list[int]] = {}
        for position, name in enumerate(self.columns):
            self.column_indices.setdefault(name, []).append(position)
        self.shared: dict[Hashable, Any] = {}  # small results that models have in common, such as R factors
        self.assigned = Assigned()

    @cached_property
    def frame(self) -> Any:
        return self._build().copy(deep=False)

    @cached_property
    def index_levels(self) -> list[str]:
        named = list(self.frame.index.names) if isinstance(self.frame, pd.DataFrame) else [self.frame.index.name]
        return [name for name in named if isinstance(name, str) and named.count(name) == 1]

    @abc.abstractmethod
    def over(self, build: Callable[["Dataset"], T], reads: Iterable[Node | None]) -> Each[T]:
        """Return a function that maps work over `build(part)` for every part. The work evaluates only `reads`."""

    def over_sorted(self, build: Callable[["Dataset"], T], reads: Iterable[Node | None], by: Sequence[Node]) -> Each[T]:
        """`over`, for work such as sums. A part's rows may come sorted by those factors, without their labels."""
        return self.over(build, reads)

    @abc.abstractmethod
    def map_partitions(self, build: Callable[["Dataset"], Any], reads: Iterable[Node | None]) -> Any:
        """The Series or DataFrames that `build` makes of the parts, concatenated. Lazy if the data is lazy."""

    @abc.abstractmethod
    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs, sharing their passes over the data, and the columns they read, where passes are costly."""

    @abc.abstractmethod
    def in_memory(self, purpose: str, advice: str = "") -> "Dataset":
        """All the rows in memory. If that is not possible, raise an error that names `purpose`."""

    @abc.abstractmethod
    def _with_column(self, name: str, expr: Node) -> Self: ...

    def assign(self, name: str, expr: Node, computed_as: Node | None = None) -> Self:
        """A new source with one more column, or one replaced. `expr` is frozen, and is how other rows get it."""
        out = self._with_column(name, computed_as or expr)
        out.assigned, out.stage = self.assigned.then(name, expr, self.has(name)), self.stage
        out.shared = {} if self.has(name) else dict(self.shared)
        return out

    def with_assigned(self, reads: Iterable[Node | None], assigned: Mapping[str, Node]) -> Self:
        """A source with the `assigned` columns that `reads` needs and this source lacks."""
        out = self
        for name in names_in(*reads):
            if not out.has(name) and name in assigned:
                out = out.with_assigned([assigned[name]], assigned).assign(name, assigned[name])
        return out

    def lost_order(self, expr: Node) -> str | None:
        """A column on whose order of levels a frozen expression depends, if the data has lost that order."""
        return None

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A small result that every model on these rows may use."""
        if key not in self.shared:
            self.shared[key] = compute()
        return self.shared[key]

    def has(self, name: str) -> bool:
        """True for a column, and for a named level of the index, which serves as one."""
        return name in self.column_indices or name in self.index_levels

    def column(self, name: str) -> Any:
        """The column as stored, without conversion to an R vector."""
        if name not in self.column_indices:
            return pd.Series(self.frame.index.get_level_values(name), self.frame.index)
        return self.frame[self._labels[self.column_indices[name][0]]]

    def check_column(self, name: Name) -> None:
        if not self.has(name.name):
            raise unknown("column", name.name, [*self.columns, *self.index_levels], name.span)
        if len(self.column_indices.get(name.name, ())) > 1:
            raise FormulaBenchError(
                f"The data has duplicate columns named {name.name!r}. Rename or drop one.", name.span
            )


class Dataset(Source):
    """Rows in memory. Columns become R vectors when first read, once."""

    def __init__(self, frame: pd.DataFrame | Deferred, new: bool = False, partial: bool = False) -> None:
        if isinstance(frame, Deferred):
            self.count = frame.rows
        else:  # a user's frame comes as a snapshot, through `as_frame`
            self.count, self.given_index, frame = len(frame), frame.index, frame.copy(deep=False)
        super().__init__(frame)
        self.new = new  # not the rows that the models were given, so values supplied with those do not apply
        self.partial = partial  # one partition of many, in which a row has no number
        self.number = 0  # of that partition, in the order in which `over` gives results
        self.origin: Array | None = None  # for rows that were taken, their indices among those given
        self._columns: dict[str, Vector] = {}
        self._recent: dict[Hashable, Any] = {}

    @cached_property
    def given_index(self) -> pd.Index:
        return self.frame.index

    @property
    def actual(self) -> "Dataset":
        """The rows before any of their values were supposed to be others."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "frame": self.frame, "_build": None, "_columns": {}, "_recent": {}}

    def over(self, build: Callable[["Dataset"], T], reads: Iterable[Node | None] = ()) -> Each[T]:
        built = build(self)
        return lambda work: [work(built)]

    def map_partitions(self, build: Callable[["Dataset"], Any], reads: Iterable[Node | None] = ()) -> Any:
        return build(self)

    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return [job() for job in jobs]

    def in_memory(self, purpose: str, advice: str = "") -> "Dataset":
        return self

    def _with_column(self, name: str, expr: Node) -> Self:
        column = values.to_python(value := self.value(expr))
        if column.ndim > 1:
            raise FormulaBenchError(
                f"{name} would have {column.shape[1]} columns. Use it in a formula instead.", expr.span
            )
        frame = self.frame.copy(deep=False)
        frame[self._labels[self.column_indices[name][0]] if name in self.column_indices else name] = column
        frame = values.with_contrasts(frame, [(name, value)])
        return self._like(frame, self.origin, {key: x for key, x in self._columns.items() if key != name})

    def provide(self, name: str, vector: Vector) -> None:
        """Spare a column its conversion, since the caller has it as a vector."""
        if len(self.column_indices.get(name, ())) == 1:
            self._columns[name] = _as_variable(vector)

    def take(self, indices: Array) -> "Dataset":
        """Some of the rows, by position. They may repeat."""
        converted = {name: values.take(x, indices) for name, x in self._columns.items() if isinstance(x, values.Factor)}
        return self._like(self.frame.iloc[indices], indices if self.origin is None else self.origin[indices], converted)

    def relabelled(self, index: pd.Index) -> Self:
        """The same rows under other labels."""
        return self._like(self.frame.set_axis(index), self.origin, self._columns)

    def _like(self, frame: pd.DataFrame, origin: Array | None, converted: Mapping[str, Vector]) -> Self:
        out = type(self)(frame, self.new, self.partial)
        out.assigned, out.stage, out.number = self.assigned, self.stage, self.number
        out.origin, out.given_index, out._columns = origin, self.given_index, dict(converted)
        return out

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache the last few per-row values: enough to serve one fit, without a copy for every model."""
        found = self._recent.pop(key, self)
        self._recent[key] = found = compute() if found is self else found
        for stale in list(self._recent)[:-_CACHE_SIZE]:
            self._recent.pop(stale, None)
        return found

    def evaluate(self, expr: Node) -> Any:
        if isinstance(expr, Name):
            return self._lookup(expr)
        return self.cached(expr, lambda: _as_variable(FormulaEvaluator(self._lookup)(expr)))

    def value(self, expr: Node) -> Vector:
        """An expression's value for each row."""
        value = self.evaluate(expr)
        if not isinstance(value, values.ATOMIC):
            raise FormulaBenchError(f"{shown(expr)} does not give a column of values.", expr.span)
        if (size := values.length(value)) not in (1, self.count):
            raise FormulaBenchError(
                f"{shown(expr)} has {size:,} values, but the data has {self.count:,} rows. "
                "To use some of the rows, give subset=.",
                expr.span,
            )
        return value if size == self.count else values.recycle(value, self.count)

    def _lookup(self, node: Name | Supplied) -> Vector:
        if isinstance(node, Supplied):
            if not (node.per_row and self.new):
                return values.take(node.value, self.origin) if node.per_row and self.origin is not None else node.value
            if not self.has(node.name):
                raise FormulaBenchError(f"{node.name} was given for the fitted rows. Make it a column of the new data.")
            node = Name(node.name)
        if node.name not in self._columns:
            self.check_column(node)
            try:
                self._columns[node.name] = values.from_python(self.column(node.name))
            except FormulaBenchError as error:
                raise FormulaBenchError(f"Column {node.name!r} cannot be used. {error.message}", node.span) from None
        return self._columns[node.name]
