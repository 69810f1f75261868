"""R's vector: a flat array of one type, with attributes. Formulas and scripts hold all their data in it.

Logical, integer and double values are all floats with NaN for NA, so arithmetic needs no conversion and an integer
never overflows. Text is stored as a factor is, as codes into its distinct labels. A matrix is a vector with a `dim`,
stored column after column, and a data frame is a list with `row.names`. NULL is None.

A vector is never changed once anything else can see it.
"""

import functools
import struct
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from formulabench.rlang.limits import MAX_AXES, Refusal, check_list
from formulabench.rlang.tree import deparse_number

Array = NDArray[Any]
Attributes = dict[str, Any]  # `dim` and `class` are tuples, and the others are R values
NO_ATTRIBUTES: Attributes = {}

# To pandas any NaN is a missing value, so it is NA here, and R's NaN is the one with these bits.
_NAN_BITS = 0x7FF8_0000_0000_0001
NAN: float = struct.unpack("d", struct.pack("Q", _NAN_BITS))[0]


def is_nan(values: Array) -> Array:
    """True for R's NaN, and false for NA."""
    return np.asarray(values, float).view(np.int64) & (2**63 - 1) == _NAN_BITS


class Vector:
    type = ""  # as `typeof` gives it
    gap: Any = np.nan  # how NA is stored
    origin: Any = None  # the Python object that this very value came from, or was last turned into

    def __init__(self, values: Array, attributes: Attributes = NO_ATTRIBUTES) -> None:
        self.values, self.attributes = values, attributes

    def like(self, values: Array, attributes: Attributes = NO_ATTRIBUTES) -> Self:
        """A vector of the same type, and for a factor the same levels."""
        return self.__class__(values, attributes)

    def at(self, places: Any) -> Self:
        """The elements at these places, from 0, without attributes."""
        return self.like(self.values[places])

    def bare(self) -> Self:
        return self.like(self.values) if self.attributes else self

    def having(self, changes: Attributes) -> Self:
        """With these attributes set, or removed if they are None."""
        merged = {**self.attributes, **changes}
        return self.like(self.values, {name: value for name, value in merged.items() if value is not None})

    def named(self, names: "Factor | Iterable[str] | None") -> Self:
        return self.having({"names": names if isinstance(names, Factor | None) else text(names)})

    def shaped(self, dim: Iterable[int], dimnames: Sequence[Any] = (), titles: Sequence[str] | None = None) -> Self:
        """As an array. `dimnames` has text or None for each axis, and `titles` names the axes."""
        if len(dim := tuple(dim)) > MAX_AXES:
            raise Refusal(f"An array of {len(dim):,} dimensions is not possible. The limit is {MAX_AXES}.")
        axes = [axis if isinstance(axis, Factor | None) else text(axis) for axis in dimnames]
        axes = [axis if axis is not None and axis.size else None for axis in axes]
        given = list_of(axes, titles) if any(axis is not None for axis in axes) or titles else None
        return self.having({"names": None, "dim": dim, "dimnames": given})

    @property
    def size(self) -> int:
        """R's `length`."""
        return len(self.values)

    @property
    def dim(self) -> tuple[int, ...]:
        return self.attributes.get("dim", ())

    @property
    def dimnames(self) -> list["Factor | None"]:
        found = self.attributes.get("dimnames")
        return [None] * len(self.dim) if found is None else list(found.values)

    @property
    def titles(self) -> list[str] | None:
        """The names of an array's axes."""
        found = self.attributes.get("dimnames")
        return None if found is None or found.names is None else found.names.labels()

    @property
    def names(self) -> "Factor | None":
        return self.dimnames[0] if "dim" in self.attributes and len(self.dim) == 1 else self.attributes.get("names")

    @property
    def array(self) -> Array:
        """The values in their shape, without a copy."""
        return self.values.reshape(self.dim or -1, order="F")

    @property
    def columns(self) -> tuple[Array, ...]:
        """Of a matrix."""
        return tuple(self.array.T)

    @property
    def colnames(self) -> tuple[str, ...]:
        """Of a matrix; blank if it has none."""
        return ("",) * self.dim[1] if (names := self.dimnames[1]) is None else tuple(names.labels())


class Logical(Vector):
    type = "logical"


class Integer(Vector):
    type = "integer"


class Double(Vector):
    type = "double"


class Dates(Double):
    """Days since 1970."""


class Factor(Vector):
    """A factor or, where `text` is set, a character vector: both are codes into distinct labels, with -1 for NA."""

    gap = -1
    unsorted = False  # True for text whose levels are in no order yet. Sorting is slow, so `as_factor` does it

    def __init__(
        self,
        codes: Array,
        levels: tuple[str, ...],
        ordered: bool = False,
        text: bool = False,
        contrast: Any = None,  # its own: a name, or a list of [name, column]
        attributes: Attributes = NO_ATTRIBUTES,
    ) -> None:
        self.values, self.levels, self.attributes = codes, levels, attributes
        self.ordered, self.text, self.contrast = ordered, text, contrast

    @property
    def type(self) -> str:  # type: ignore[override]
        return "character" if self.text else "integer"

    @property
    def codes(self) -> Array:
        return self.values

    def like(self, values: Array, attributes: Attributes = NO_ATTRIBUTES) -> Any:
        out = Factor(values, self.levels, self.ordered, self.text, self.contrast, attributes)
        out.unsorted = self.unsorted
        return out

    def labels(self, gap: Any = "NA") -> list[Any]:
        levels = self.levels
        return [levels[code] if code >= 0 else gap for code in self.values.tolist()]

    def relevel(self, levels: Sequence[str]) -> "Factor":
        """The same labels coded by other levels. A label that is not among them becomes NA."""
        if tuple(levels) == self.levels and not self.unsorted:
            return self
        lookup = {level: code for code, level in enumerate(levels)}
        recode = np.array([*(lookup.get(level, -1) for level in self.levels), -1], np.min_scalar_type(-len(levels) - 1))
        codes = self.codes if tuple(levels) == self.levels else recode[self.codes]
        return Factor(codes, tuple(levels), self.ordered, self.text, None, self.attributes)

    def counts(self) -> Array:
        """Of each level."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))

    def used(self, rows: Array | None = None) -> tuple[str, ...]:
        """The levels that occur, among `rows` if given."""
        codes = self.codes if rows is None else self.codes[rows]
        seen = np.zeros(len(self.levels) + 1, bool)
        for part in (codes[:: max(1, len(codes) // 4096)], codes):  # a sample usually holds them all
            seen[part] = True
            if seen[:-1].all():
                return self.levels
        return tuple(level for level, occurs in zip(self.levels, seen, strict=False) if occurs)


_index_of = functools.lru_cache(64)(pd.Index)


def with_contrast(x: Any, contrast: Any = None) -> Any:
    """By default without any. What is no factor is left alone."""
    if not isinstance(x, Factor) or x.contrast is contrast:
        return x
    return Factor(x.codes, x.levels, x.ordered, x.text, contrast, x.attributes)


def index_of(names: Sequence[str]) -> pd.Index:
    """In a loop of small fits, making each afresh would cost as much as a fifth of the time."""
    return _index_of(tuple(names)).view() if 0 < len(names) < 200 else pd.Index(names)


class Labels(Factor):
    """A pandas index as names. It is spelled out only if a script reads it, and it goes back to Python as it came.

    Row numbers count from 0 in pandas and from 1 in R. The index keeps the first, and a script sees the second.
    """

    unsorted = True
    picked = False  # rows that were picked have names, even if those are 1, 2, 3

    def __init__(self, index: pd.Index) -> None:
        self.index, self.attributes = index, NO_ATTRIBUTES
        self.ordered, self.text, self.contrast = False, True, None

    @functools.cached_property
    def _spelled(self) -> Factor:
        items = (self.index + 1 if self.numbered else self.index).tolist()
        return text(map(str if self.index.dtype.kind in "iu" else level_label, items))

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self._spelled.values

    @property
    def levels(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._spelled.levels

    @property
    def numbered(self) -> bool:
        return self.index.dtype.kind in "iu" and self.index.name is None

    @property
    def size(self) -> int:
        return len(self.index)

    def at(self, places: Any) -> "Labels":
        index = self.index
        if getattr(places, "dtype", None) != np.intp:
            out = Labels(index[places])
        elif type(index) is pd.RangeIndex and index.name is None:
            out = Labels(pd.Index(index.start + index.step * places))  # which is quicker
        else:
            out = _LazyLabels(index, places)
        out.picked = True
        return out


class _LazyLabels(Labels):
    """Some of an index, taken only if they are read. Those of `coef(m)[2]` seldom are."""

    def __init__(self, whole: pd.Index, places: Array) -> None:
        super().__init__(whole)
        self._whole, self._places = vars(self).pop("index"), places.copy()

    @functools.cached_property
    def index(self) -> pd.Index:
        return self._whole[self._places]

    @property
    def size(self) -> int:
        return len(self._places)


class List(Vector):
    type = "list"
    gap = None

    @functools.cached_property
    def extent(self) -> tuple[int, int, int]:
        """Its depth, entries and values, within the limits. Lists share their parts, so they can double at no cost."""
        return grown((1, 0, 0), self.values)

    def items(self) -> list[tuple[str, Any]]:
        """Each entry with its name, which may be blank."""
        labels = [""] * self.size if (names := self.names) is None else names.labels()
        return list(zip(labels, self.values.tolist(), strict=True))

    def get(self, name: str) -> Any:
        return next((item for key, item in self.items() if key == name), None)


def grown(extent: tuple[int, int, int], items: Iterable[Any]) -> tuple[int, int, int]:
    """The extent of a list with these entries more."""
    depth, entries, cells = extent
    for item in items:
        entries += 1
        if isinstance(item, List):
            inner = item.extent
            depth, entries, cells = max(depth, inner[0] + 1), entries + inner[1], cells + inner[2]
        elif isinstance(item, Vector):
            cells += item.size
    check_list(depth, entries, cells)
    return depth, entries, cells


ATOMIC = (Logical, Integer, Double, Factor)
NA = Logical(np.array([np.nan]))


def coded_text(codes: Array, labels: Sequence[str | None]) -> Factor:
    """Text from codes into labels, which may repeat, and may be None for NA."""
    distinct = dict.fromkeys(labels)
    if len(distinct) < len(labels) or None in distinct:
        return (every := text(labels)).like(np.append(every.codes, -1)[codes])
    out = Factor(codes.astype(np.min_scalar_type(-len(labels) - 1), copy=False), tuple(distinct), text=True)  # type: ignore[arg-type]
    out.unsorted = True
    return out


def text(items: Iterable[str | None]) -> Factor:
    """A character vector, with None for NA."""
    seen: dict[str, int] = {}
    codes = [-1 if item is None else seen.setdefault(item, len(seen)) for item in items]
    out = Factor(np.array(codes, np.intp), tuple(seen), text=True)
    out.unsorted = True
    return out


def list_of(items: Iterable[Any], names: Factor | Iterable[str] | None = None) -> List:
    out = List(np.fromiter(items, object))
    return out if names is None else out.named(names)


def named_list(entries: Iterable[tuple[str | None, Any]]) -> List:
    """It has names if any entry has one."""
    entries = list(entries)
    names = [name or "" for name, _ in entries]
    return list_of((item for _, item in entries), names if any(names) else None)


def matrix(columns: Array | Iterable[Array], names: Sequence[str] | None = None) -> Double:
    """From its columns, which are numbered unless they have names. Those of one array are its rows, and not copied."""
    stacked = np.asarray(columns if isinstance(columns, np.ndarray) else list(columns), float)
    names = [str(j + 1) for j in range(len(stacked))] if names is None else names
    return Double(stacked.ravel()).shaped(stacked.shape[::-1], [None, names if any(names) else None])


def from_array(values: Array, dimnames: Sequence[Any] = (), titles: Sequence[str] | None = None) -> Double:
    """Numbers in the shape of a NumPy array. See `Vector.shaped`."""
    return Double(values.ravel("F")).shaped(values.shape, dimnames, titles)


def is_text(x: Any) -> bool:
    return isinstance(x, Factor) and x.text


def is_factor(x: Any) -> bool:
    return isinstance(x, Factor) and not x.text


def is_matrix(x: Any) -> bool:
    return isinstance(x, Vector) and "dim" in x.attributes and len(x.dim) == 2


def is_frame(x: Any) -> bool:
    return isinstance(x, List) and "data.frame" in x.attributes.get("class", ())


def level_label(value: object) -> str:
    match value:
        case str():
            return str(value)
        case bool() | np.bool_():
            return str(value).upper()
        case float() | np.floating() | int() | np.integer():  # 100000 and 1e5 must name one level
            long_code = 1e15 <= abs(float(value)) < 2**64  # an identifier, in which every digit matters
            return str(int(value)) if long_code else deparse_number(float(value))
        case pd.Timestamp():
            return str(value).removesuffix(" 00:00:00")
    return str(value)
