"""Data sets by name."""

import functools
import json
from pathlib import Path
from typing import Any

import pandas as pd

from formulabench.errors import unknown

_BUNDLED = Path(__file__).parent / "bundled"


@functools.cache
def _index() -> dict[str, Any]:
    return json.loads((_BUNDLED / "index.json").read_text(encoding="utf-8"))


def data(name: str) -> pd.DataFrame:
    """A data set, with R's level order and row names.

    >>> fb.data("mtcars").shape
    (32, 11)
    """
    if name not in _index():
        raise unknown("data set", name, _index())
    about = _index()[name]
    types = {column: pd.CategoricalDtype(f["levels"], f["ordered"]) for column, f in dict(about["factors"]).items()}
    path, labels = _BUNDLED / f"{name}.csv", 0 if about["row_names"] else None
    return pd.read_csv(path, dtype=types, index_col=labels)
