"""Parquet files as the frame that was written to them: one in memory, or a folder as a Dask DataFrame."""

import contextlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing, require

_PARTITION_BYTES = 2**28  # uncompressed, as in Dask's own reader
_KEY = re.compile(r"([^/=]+)=([^/]*)/")  # a folder such as year=2020/
_is_flag = re.compile(r"[01](\.0)?|true|false").fullmatch
_is_flag_or_number = re.compile(r"[-\d.]+|true|false").fullmatch


class _Partition(NamedTuple):
    """One of `total` runs of a file's row groups."""

    file: str
    number: int
    total: int
    keys: Mapping[str, Any]  # the values that its folders' names give, as in year=2020/


def read_file(file: Path) -> pd.DataFrame:
    require("pyarrow", "parquet")
    with _opened(str(file)) as opened:
        return _with_categoricals(pd.read_parquet(file), opened.schema_arrow)


def read_folder(folder: str | os.PathLike[str]) -> Any:
    dataframe = require("dask.dataframe", "dask")
    if not (fragments := _fragments(folder)):
        raise FormulaBenchError(f"The folder {folder} has no Parquet files.")
    types: dict[str, Any] = {}
    recorded: dict[str, Any] = {}
    counts = []
    for fragment in fragments:
        with _opened(fragment.path) as opened:
            schema, metadata = opened.schema_arrow, opened.metadata
        types |= {field.name: field.type for field in schema if types.get(field.name, "null") == "null"}
        recorded = recorded or _recorded(schema)
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        counts.append(max(1, min(metadata.num_row_groups, math.ceil(size / _PARTITION_BYTES))))
    partitions = [
        _Partition(fragment.path, number, count, keys)
        for fragment, count, keys in zip(fragments, counts, _keys(fragments, recorded), strict=True)
        for number in range(count)
    ]
    meta = _read(partitions[0], types, empty=True)
    # The stamps make the frame's name, by which sources are compared, differ once a file has changed.
    label = "parquet" + require("dask.base", "dask").tokenize([_stamp(fragment.path) for fragment in fragments])
    meta = dataframe.utils.clear_known_categories(meta)
    return dataframe.from_map(_read, partitions, args=[types], meta=meta, label=label, enforce_metadata=False)


def _fragments(folder: str | os.PathLike[str]) -> list[Any]:
    """The files as pyarrow lists them, less notes and the like, with `part.2` before `part.10`."""
    import pyarrow
    from dask.utils import natural_sort_key
    from pyarrow import dataset

    def is_parquet(file: str) -> bool:
        if file.lower().endswith((".parquet", ".parq", ".pq")):
            return True
        with open(file, "rb") as stream:
            return stream.read(4) == b"PAR1"

    root = Path(folder).resolve().as_posix()
    try:
        files = sorted(filter(is_parquet, dataset.dataset(root, pyarrow.schema([])).files), key=natural_sort_key)
    except (pyarrow.ArrowException, OSError) as error:
        raise FormulaBenchError(f"Cannot read the folder {folder}: {error}") from error
    names = [
        name.partition("=")[0] for file in files for name in Path(file).relative_to(root).parts[:-1] if "=" in name
    ]
    labels = pyarrow.schema(dict.fromkeys(map(unquote, names), pyarrow.string()))
    hive = dataset.partitioning(labels, flavor="hive")
    return list(dataset.dataset(files, labels, partitioning=hive, partition_base_dir=root).get_fragments())


def _keys(fragments: Sequence[Any], recorded: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each file, its partition columns as arrays of one value."""
    import pyarrow
    from pyarrow import dataset

    found = [dataset.get_partition_keys(fragment.partition_expression) for fragment in fragments]
    columns = {
        name: _typed(pyarrow.array([keys.get(name) for keys in found], pyarrow.string()), recorded.get(name, {}))
        for name in dict.fromkeys(name for keys in found for name in keys)
    }
    return [{name: column.take([i]) for name, column in columns.items()} for i in range(len(found))]


def _typed(labels: Any, recorded: Mapping[str, Any]) -> Any:
    """Folders' names in the first type that keeps them apart, unless pandas recorded that they were text."""
    import pyarrow as pa

    kind, metadata = recorded.get("pandas_type"), recorded.get("metadata") or {}
    if kind == "categorical" and {*labels.drop_null().to_pylist()} <= {*recorded.get("levels", ())}:
        return pd.Categorical(labels.to_pylist(), recorded.get("levels"), metadata["ordered"])
    times = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
    candidates = [pa.int64(), pa.float64(), pa.bool_(), *times]
    values = labels
    for candidate in [] if kind in ("unicode", "object") else candidates:
        with contextlib.suppress(pa.ArrowInvalid):
            cast = labels.cast(candidate)
            relabelled = kind == "categorical" and cast.cast(pa.string()) != labels  # a level 007 is not 7
            if len(cast.unique()) == len(labels.unique()) and not relabelled:
                values = cast
                break
    column = values.to_pandas()
    # A name does not say where its level stood, so an ordered factor gets one level to a file, and a fit asks.
    return (column.astype("category") if kind == "categorical" and not metadata["ordered"] else column).array


def _read(
    partition: _Partition, types: Mapping[str, Any], columns: list[str] | None = None, empty: bool = False
) -> pd.DataFrame:
    import pyarrow

    with _opened(partition.file) as opened:
        schema = opened.schema_arrow
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
        stored = [name for name in types if columns is None or name in columns or name in index]
        groups: Any = [] if empty else np.array_split(range(opened.num_row_groups), partition.total)[partition.number]
        table = opened.read_row_groups(list(groups), [n for n in stored if n in schema.names], use_threads=False)
        before = sum(opened.metadata.row_group(i).num_rows for i in range(min(groups, default=0)))
    for name in stored:  # a column with no values has no type of its own
        if name not in schema.names or schema.field(name).type == "null":
            others = table.drop_columns([name] if name in schema.names else [])
            table = others.append_column(name, pyarrow.nulls(len(table), types[name]))
    frame = table.to_pandas(use_threads=False).rename(columns=str)
    if before and not index:
        frame.index += before
    frame = frame.reset_index() if frame.index.nlevels > 1 else frame  # Dask has no MultiIndex
    for name, value in partition.keys.items():
        if name not in types and (columns is None or name in columns):
            frame[name] = value.repeat(len(frame))
    frame = _with_categoricals(frame, schema)
    frame.attrs = _attrs(schema)
    return frame if columns is None else frame[columns]


def _attrs(schema: Any) -> dict[str, Any]:
    """The frame's `attrs`, as `pd.read_parquet` restores them."""
    return json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))


def _recorded(schema: Any) -> dict[str, Any]:
    """What pandas noted about each column, if it wrote the file. A factor's own contrasts add its "levels"."""
    columns, own = (schema.pandas_metadata or {}).get("columns", []), _attrs(schema).get("contrasts", {})
    return {str(column["name"]): column | own.get(column["name"], {}) for column in columns}


def _with_categoricals(frame: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """Arrow gives a categorical back only if its levels are text. Other levels are sorted, as pandas made them."""
    for name, column in _recorded(schema).items():
        if column["pandas_type"] == "categorical" and name in frame and frame[name].dtype != "category":
            frame[name] = pd.Categorical(frame[name], ordered=column["metadata"]["ordered"])
    for field in schema:  # the levels of a Polars Categorical are stored in order of appearance, which means nothing
        if field.name in frame and any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            frame[field.name] = frame[field.name].astype(frame[field.name].cat.categories.dtype)
    return frame


@contextlib.contextmanager
def _opened(file: str) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file) as opened:
            yield opened
    except (ArrowException, OSError) as error:
        raise FormulaBenchError(f"{file} is damaged, or is not Parquet: {error}") from error


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Files:
    """The local Parquet files from which a Dask DataFrame comes, and checks of them."""

    def __init__(self, frame: Any) -> None:
        self.groups = [files for step in frame.expr.walk() if (files := _files_of(step))]  # one for each reader
        self.stamps = {file: _stamp(file) for files in self.groups for file in files}
        self.used = False  # until rows have been read, a file may still be mended or replaced

    def check_unchanged(self) -> None:
        now = {file: _stamp(file) for file in self.stamps}
        if self.used and (changed := [file for file in now if now[file] != self.stamps[file]]):
            raise FormulaBenchError(
                f"{changed[0]} has changed since the first fit, so the models would not share their rows. "
                "Read the folder again: give it to a new Workbench, or fit each model anew."
            )
        self.stamps = now

    @contextlib.contextmanager
    def reading(self, columns: Sequence[str]) -> Iterator[None]:
        """Guard a pass over the rows."""
        self.check_unchanged()
        try:
            yield
        except FormulaBenchError:
            raise
        except Exception as error:
            self._find_damage(columns)
            raise FormulaBenchError(f"Dask could not read the columns {listing(columns)}: {error}") from error
        self.used = True
        self.check_unchanged()

    def check_types(self, columns: Sequence[str]) -> None:
        """Dask casts each file to the first's types, which can silently turn numbers to levels."""
        for files in self.groups:
            kinds = {}
            for file in files:
                with _opened(file) as opened:
                    if opened.metadata.num_rows:
                        kinds[file] = {field.name: _kind(field.type) for field in opened.schema_arrow}
            for name in columns:
                found = {kinds[file].get(name, "absent"): file for file in kinds if kinds[file].get(name) != "null"}
                if len(found) > 1:
                    first, other = [f"{kind} in {file}" for kind, file in found.items()][:2]
                    raise FormulaBenchError(f"Column {name!r} is {first}, but {other}. Give them one schema.")

    def unordered_keys(self) -> list[str]:
        """The partition columns that were, or may have been, categoricals. 0 and 1 have an order of their own."""
        found = []
        for files in self.groups:
            with _opened(files[0]) as opened:
                stored, recorded = opened.schema_arrow.names, _recorded(opened.schema_arrow)
            labels: dict[str, set[str]] = {}
            for name, label in (key for file in files for key in _KEY.findall(file)):
                labels.setdefault(unquote(name), set()).add(label.lower())
            for name in labels.keys() - stored:
                kind = recorded.get(name, {}).get("pandas_type")
                has_order = {"categorical": _is_flag, None: _is_flag_or_number}.get(kind)
                if has_order and not all(map(has_order, labels[name] - {"__hive_default_partition__"})):
                    found.append(name)
        return found

    def _find_damage(self, columns: Sequence[str]) -> None:
        """Arrow's own error does not say which file it was reading."""
        for file in self.stamps:
            with _opened(file) as opened:
                for _ in opened.iter_batches(columns=[name for name in columns if name in opened.schema_arrow.names]):
                    pass


def _files_of(step: Any) -> list[str]:
    """The local files that one step of a Dask expression reads."""
    if type(step).__name__.startswith("FromMap") and step.func is _read:
        return list(dict.fromkeys(partition.file for partition in step.iterables[0]))
    if type(step).__name__.startswith("ReadParquet"):
        info = step._dataset_info
        files = [file.path for file in info["all_files"]] if "all_files" in info else info["ds"].files
        return [file for file in files if os.path.isfile(file)]
    return []


def _kind(arrow_type: Any) -> str:
    from pyarrow import types

    if types.is_integer(arrow_type) or types.is_floating(arrow_type):
        return "numeric"
    if types.is_dictionary(arrow_type):
        return _kind(arrow_type.value_type)
    return "text" if "string" in str(arrow_type) else str(arrow_type).partition("[")[0]


def with_sorted_levels(frame: Any) -> Any:
    """Dask's own reader leaves levels that are not text in order of appearance, so that 1 may come before 0."""
    if not any(type(step).__name__.startswith("ReadParquet") for step in frame.expr.walk()):
        return frame
    unknown = [name for name, dtype in frame.dtypes.items() if dtype == "category" and not frame[name].cat.known]
    meta = require("dask.dataframe.utils", "dask").make_meta(frame)
    return frame.map_partitions(_sort_levels, unknown, meta=meta, enforce_metadata=False) if unknown else frame


def _sort_levels(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    for name in names:
        if rows[name].dtype == "category" and (levels := rows[name].cat.categories).dtype.kind != "O":
            rows[name] = rows[name].cat.reorder_categories(levels.sort_values())
    return rows
