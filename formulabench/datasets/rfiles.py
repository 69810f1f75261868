"""The data frames in R's own files, `.rda` and `.rds`."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, require

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def read_objects(content: bytes, extension: str) -> Any:
    """The one object of an `.rds` file, or the dict of objects of an `.rda` file."""
    rdata = require("rdata", "rdata")
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": _frame,
        "factor": _factor,
        "ordered": _factor,
        "ts": lambda values, _: values,
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D"),
        "POSIXct": _times,
        "difftime": lambda spans, attributes: pd.to_timedelta(spans * _SECONDS[attributes["units"][0]], unit="s"),
        "integer64": _long_integers,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # one for each further class, such as a tibble's
        parsed = rdata.parser.parse_data(content, extension=extension)
        return rdata.conversion.convert(parsed, constructor_dict=constructors, default_encoding="utf-8")


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    levels = pd.Index(attributes["levels"], dtype="str").fillna("NA")  # addNA() makes a level of NA
    return pd.Categorical.from_codes(np.ma.filled(codes, 0) - 1, levels, ordered="ordered" in attributes["class"])


def _times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    times = pd.to_datetime(np.ma.filled(seconds.astype(float), np.nan), unit="s", utc=True)
    return times.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC")


def _long_integers(bits: Any, attributes: Mapping[str, Any]) -> Any:
    """The bit64 package keeps integers in the bits of doubles, with the smallest integer as NA."""
    integers = bits.view(np.int64)
    return np.ma.masked_equal(integers, np.iinfo(np.int64).min)


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    if len(columns) != len(attributes["names"]):
        raise FormulaBenchError("Several of its columns have the same name. Rename them in R, with make.unique().")
    frame = pd.DataFrame({key: x for name, column in columns.items() for key, x in _columns(str(name), column).items()})
    labels = attributes["row.names"]
    # R stores automatic row names as NA and the row count.
    if not np.ma.is_masked(labels) and list(map(str, labels)) != [str(i + 1) for i in range(len(labels))]:
        frame.index = pd.Index(np.asarray(labels))
    return frame


def _columns(name: str, column: Any) -> dict[str, Any]:
    """One column or, for a matrix or a frame within the frame, several, named as `write.csv` names them."""
    if getattr(column, "ndim", 1) == 2:
        inner = column.to_pandas() if hasattr(column, "to_pandas") else column
        if not isinstance(inner, pd.DataFrame):
            inner = pd.DataFrame(inner, columns=range(1, inner.shape[1] + 1))
        if inner.shape[1] == 1:
            return _columns(name, inner.iloc[:, 0])
        return {label: x for key in inner for label, x in _columns(f"{name}.{key}", inner[key]).items()}
    if np.ma.is_masked(column):
        missing = np.ma.getmaskarray(column)
        filled = pd.arrays.BooleanArray(column.data, missing) if column.dtype == bool else None
        return {name: np.where(missing, np.nan, column.data) if filled is None else filled}
    values = pd.Series(column.to_numpy() if hasattr(column, "coords") else column)  # a vector with dimnames has coords
    return {name: (values.astype(np.int64) if values.dtype.kind == "i" else values).array}
