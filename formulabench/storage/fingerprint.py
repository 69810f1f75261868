"""A few characters for each column that change when its values do, but not with the type that stores them."""

import hashlib
import json

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset, Source
from formulabench.errors import listing
from formulabench.models.codec import digest
from formulabench.models.records import Record
from formulabench.rlang import values
from formulabench.rlang.tree import Name


def _of_column(column: pd.Series) -> str:
    if column.dtype.kind in "fiubMm":
        numbers, labels = values.numbers(values.from_python(column)), []
    else:
        numbers, distinct = pd.factorize(column.astype("string"))
        declared = column.cat.categories.astype("str").tolist() if column.dtype == "category" else []
        labels = [distinct.tolist(), declared]
    canonical = np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8", copy=False)  # one NaN, one zero
    return hashlib.sha256(canonical.tobytes() + json.dumps(labels).encode()).hexdigest()


def _of_part(part: Dataset) -> tuple[int, str, dict[str, str]]:
    columns = {str(name): _of_column(column) for name, column in part.frame.items()}
    return part.count, _of_column(pd.Series(part.frame.index.to_flat_index())), columns


def fingerprint(source: Source) -> Record:
    counts, labels, parts = zip(*source.over(_of_part, map(Name, source.columns))(lambda marks: marks), strict=True)
    columns = {name: digest([part[name] for part in parts]) for name in parts[0]}
    return {"rows": sum(counts), "parts": len(parts), "labels": digest(labels), "columns": columns}


def change(saved: Record, source: Source) -> str | None:
    """How the data differs from a fingerprint, in words. A further column changes no model."""
    now = fingerprint(source)
    if now["rows"] != saved["rows"]:
        return f"it had {saved['rows']:,} rows, and has {now['rows']:,}"
    if now["parts"] != saved["parts"]:
        return f"it was in {saved['parts']:,} partitions and is in {now['parts']:,}, so its values cannot be compared"
    if changed := [name for name, mark in saved["columns"].items() if now["columns"].get(name) != mark]:
        return f"it differs in {listing(changed)}"
    return "its row labels differ" if now["labels"] != saved["labels"] else None
