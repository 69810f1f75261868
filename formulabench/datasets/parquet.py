"""A folder of Parquet files as a Dask DataFrame, and checks of the files that such a frame reads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from formulabench.errors import FormulaBenchError, require


def read_folder(folder: str | os.PathLike[str]) -> Any:
    if not (files := _files_in(folder)):
        raise FormulaBenchError(f"The folder {folder} has no Parquet files.")
    dataframe = require("dask.dataframe", "dask")
    _check(files, [])
    return dataframe.read_parquet(str(folder))


def _files_in(path: Any) -> list[Path]:
    if isinstance(path, list | tuple):
        return [file for each in path for file in _files_in(each)]
    found = sorted(path.rglob("*")) if (path := Path(path)).is_dir() else [path]
    return [file for file in found if file.suffix in (".parquet", ".parq", ".pq") and file.is_file()]


def _files_behind(frame: Any) -> list[list[Path]]:
    """The local files of each `read_parquet` that the frame comes from."""
    return [_files_in(step.operand("path")) for step in frame.expr.walk() if "ReadParquet" in type(step).__name__]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file) as opened:
            yield opened
    except (ArrowException, OSError) as error:
        raise FormulaBenchError(f"{file} is damaged, or is not Parquet: {error}") from error


def check_files(frame: Any, columns: Sequence[str]) -> None:
    """Check that types agree: Dask casts each file to the first's types, which can silently turn numbers to levels."""
    for files in _files_behind(frame):
        _check(files, columns)


def _check(files: Sequence[Path], columns: Sequence[str]) -> None:
    first: dict[str, str] = {}
    for file in files:
        with _opened(file) as opened:
            types = {field.name: _kind(field.type) for field in opened.schema_arrow}
            empty = not opened.metadata.num_rows
        first = first or types
        for name in (name for name in columns if name in first and not empty):
            if (kind := types.get(name, "absent")) not in (first[name], "null"):
                raise FormulaBenchError(
                    f"Column {name!r} is {first[name]} in {files[0]}, but {kind} in {file}. Give them one schema."
                )


def _kind(arrow_type: Any) -> str:
    from pyarrow import types

    if types.is_integer(arrow_type) or types.is_floating(arrow_type):
        return "numeric"
    if types.is_dictionary(arrow_type):
        return _kind(arrow_type.value_type)
    return "text" if "string" in str(arrow_type) else str(arrow_type).partition("[")[0]


def explain_failure(frame: Any, columns: Sequence[str], error: Exception) -> FormulaBenchError:
    """The error for a pass that failed. Arrow's own does not say which file it was reading."""
    for file in (file for files in _files_behind(frame) for file in files):
        try:
            with _opened(file) as opened:
                for _ in opened.iter_batches(columns=[name for name in columns if name in opened.schema_arrow.names]):
                    pass
        except FormulaBenchError as found:
            return found
    return FormulaBenchError(f"Dask could not read the columns {', '.join(map(str, columns))}: {error}")
