"""Data sets by name."""

import copy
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

    R's `datasets` package is bundled. "housing" is downloaded on first use, and so is a CRAN package,
    as in `data("Boston", package="MASS")`. A matrix or a series comes as a frame too.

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


def integer_columns(name: str) -> list[str]:
    """Those that R holds as integers, in a bundled data set."""
    return _index()[name].get("integers", [])


def names_under(topic: str) -> list[str]:
    """The bundled data sets that R's `data()` loads together, as it does `state.x77` and `state.abb` for "state"."""
    return [name for name, metadata in _index().items() if topic in (metadata.get("topic"), name)]


def is_loose(name: str) -> bool:
    """True for a bundled data set that is no data frame in R, and so may be a variable of a formula."""
    return "was" in _index().get(name, ())


def _bundled(name: str, metadata: dict[str, Any]) -> pd.DataFrame:
    types = {column: pd.CategoricalDtype(f["levels"], f["ordered"]) for column, f in dict(metadata["factors"]).items()}
    path = _BUNDLED / (f"{name}.{metadata['was']}.csv" if "was" in metadata else f"{name}.csv")
    if metadata["row_names"]:
        frame = pd.read_csv(path, dtype={0: "str", **types})  # index_col would make 001 a number
        frame = frame.set_index(frame.columns[0]).rename_axis(None)
    else:
        frame = pd.read_csv(path, dtype=types)
    frame.attrs = {key: copy.copy(metadata[key]) for key in ("was", "tsp") if key in metadata}
    return frame
