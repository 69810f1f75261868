"""Conversion of the user's `data` argument to a `Source`."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset, Source, snapshot
from formulabench.errors import FormulaBenchError

STAGE = "formulabench.stage"  # in the attrs of a frame that we made, and so know to be raw or assigned


def as_source(data: Any, new: bool = False) -> Source:
    """Wrap any supported kind of data. `new` marks rows to predict, as opposed to rows to fit."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike) and os.path.isdir(data):
        from formulabench.datasets.parquet import read_folder

        data = read_folder(data)
    if (dask := sys.modules.get("dask.dataframe")) and isinstance(data, dask.DataFrame):
        from formulabench.design.partitioned import Partitioned

        return Partitioned(data, new)
    source = Dataset(frame := as_frame(data), new)
    source.stage = frame.attrs.get(STAGE) if new else None
    return source


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame, a dict of columns, a Polars frame or the path of a file, as a DataFrame of our own."""
    if isinstance(data, pd.DataFrame):
        return snapshot(data)
    if isinstance(data, str | os.PathLike):
        from formulabench.datasets import read_data

        return read_data(data)
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame):
        return pd.DataFrame({column.name: _from_polars(column) for column in data})
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if not isinstance(data, Mapping):
        hint = " For one row, write data.iloc[[0]]." if isinstance(data, pd.Series) else ""
        raise FormulaBenchError(
            f"The data must be a DataFrame, a dict of columns or a path, not {type(data).__name__}.{hint}"
        )
    try:
        return pd.DataFrame(dict(data), index=[0] if all(map(np.isscalar, data.values())) else None)
    except ValueError as error:
        raise FormulaBenchError(f"The dict cannot be converted to a DataFrame: {error}.") from error


def _from_polars(column: Any) -> Any:
    """Convert a column without Arrow, which Polars does not require. Only an Enum defines a level order."""
    if column.dtype == sys.modules["polars"].Enum:
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list())
    return column.to_numpy()
