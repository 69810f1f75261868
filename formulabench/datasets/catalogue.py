"""Data sets by name."""

import functools
import json
from pathlib import Path
from typing import Any

import pandas as pd

from formulabench.datasets import cran, housing
from formulabench.errors import unknown
from formulabench.options import checks_options
from formulabench.tables import Table

_BUNDLED = Path(__file__).parent / "bundled"


@functools.cache
def _index() -> dict[str, Any]:
    return {**json.loads((_BUNDLED / "index.json").read_text(encoding="utf-8")), "housing": housing.METADATA}


def data_names(package: str | None = None) -> list[str]:
    """The names that `data` takes. For a CRAN package, this downloads it."""
    return sorted(_index(), key=str.lower) if package in (None, "datasets") else cran.package_names(package)


@checks_options
def data(name: str | None = None, package: str | None = None) -> pd.DataFrame:
    """A data set, with R's level order and row names. Without a name, the list of them.

    The tables of R's `datasets` package are bundled. "housing" is downloaded on first use, and so is a CRAN package,
    as in `data("Boston", package="MASS")`. A package's matrix or series comes as a frame too.

    >>> fb.data("mtcars").shape
    (32, 11)
    >>> fb.data().loc["mtcars", "title"]
    'Motor Trend Car Road Tests'
    """
    if package not in (None, "datasets"):
        if name is None:
            return Table.of({}, data_names(package), heading=[f"Data sets in package {package}"])
        return cran.package_data(name, package)
    if name is None:
        facts = {key: [_index()[name][key] for name in data_names()] for key in ("rows", "columns", "title")}
        return Table.of(facts, data_names(), notes=['For those of a CRAN package: data(package="MASS").'])
    if name not in data_names():
        raise unknown("data set", name, data_names())
    return housing.housing() if name == "housing" else _bundled(name, _index()[name])


def _bundled(name: str, metadata: dict[str, Any]) -> pd.DataFrame:
    types = {column: pd.CategoricalDtype(f["levels"], f["ordered"]) for column, f in dict(metadata["factors"]).items()}
    if not metadata["row_names"]:
        return pd.read_csv(_BUNDLED / f"{name}.csv", dtype=types)
    frame = pd.read_csv(_BUNDLED / f"{name}.csv", dtype={0: "str", **types})  # index_col would make 001 a number
    return frame.set_index(frame.columns[0]).rename_axis(None)
