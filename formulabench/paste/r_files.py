"""Bindings that read the files of R, Stata and Excel. They take data from them, and never code."""

import io
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from formulabench.datasets.rfiles import as_data_frame, read_objects
from formulabench.errors import FormulaBenchError, require
from formulabench.paste.data_sets import as_in_r
from formulabench.paste.reading import bind, fetch_bytes
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.tibbles import tibble
from formulabench.rlang.calls import EVERY_VARIABLE
from formulabench.rlang.coercion import string
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import flag, whole
from formulabench.rlang.vectors import Double, Logical, is_text, text


@bind("load", "file !envir ?verbose", silent=True, writes=(EVERY_VARIABLE,))
def load(session: Session, env: Environment, file: str) -> Any:
    """A function or a model in the file is left undefined."""
    objects = read_objects(fetch_bytes(session, file), file)
    tables = {name: as_in_r(as_data_frame(x, name)) for name, x in objects.items() if x.is_table}
    for name in objects:
        env.variables.pop(name, None)
    env.variables.update(tables)
    return text(objects)


@bind("readRDS")
def read_rds(session: Session, file: str) -> Any:
    found, *others = read_objects(fetch_bytes(session, file), "x").values()
    if others or not found.is_table:
        raise Refusal("readRDS() reads one data frame, vector or array, and this file holds something else.")
    return as_in_r(as_data_frame(found, "x"))


@bind("read.dta", "file convert.dates convert.factors")
def read_dta(session: Session, file: str, convert_dates: bool = True, convert_factors: bool = True) -> pd.DataFrame:
    content = io.BytesIO(fetch_bytes(session, file))
    frame = pd.read_stata(
        content, convert_dates=convert_dates, convert_categoricals=convert_factors, order_categoricals=False
    )
    return frame.astype({name: float for name, kind in frame.dtypes.items() if kind.kind == "f"})


def _sheet_column(given: pd.Series, na: list[str]) -> Any:
    """As in readxl, one cell of text makes the column text."""
    stripped = (x.strip() if isinstance(x, str) else x for x in given)
    cells = pd.Series([np.nan if str(x) in ("", *na) else x for x in stripped], dtype=object)
    kinds = {type(x) for x in cells.dropna()}
    if kinds <= {bool, int, float}:
        return (Logical if kinds <= {bool} else Double)(cells.to_numpy(float))
    if kinds <= {str, int, float}:
        return text(None if pd.isna(x) else str(x) for x in cells)
    if kinds == {datetime} and not any(x.time() != time() for x in cells.dropna()):
        return to_r(pd.to_datetime(cells).to_numpy())
    raise Refusal("This sheet has times of day, or a column of mixed kinds. Read it with read_data() in Python.")


@bind("read_excel read_xlsx", "path sheet !range col_names !col_types na skip")
def read_excel(
    session: Session, path: str, sheet: Any = None, col_names: Any = True, na: list[str] | None = None, skip: int = 0
) -> Any:
    if is_text(col_names) or not flag(col_names):
        raise Refusal("read_excel() takes the names from the first row. Set others with names().")
    try:
        require("openpyxl", "excel")
    except FormulaBenchError as error:
        raise Refusal(error.message) from None
    chosen = 0 if sheet is None else string(sheet) if is_text(sheet) else whole(sheet, 1, 10_000) - 1
    content = io.BytesIO(fetch_bytes(session, path))
    try:
        grid = pd.read_excel(content, chosen, header=None, dtype=object, na_filter=False, engine="openpyxl")[skip:]
    except Exception as error:  # a damaged workbook fails in many ways
        raise Refusal(f"{path} cannot be read as an .xlsx file: {error}") from error
    filled = grid != ""
    grid = grid.loc[filled.any(axis=1).cummax(), filled.any().cummax()]
    header = [str(x).strip() for x in grid.iloc[:1].to_numpy().ravel()]
    names = [x if x and header.count(x) == 1 else f"{x}...{at}" for at, x in enumerate(header, 1)]
    return tibble({name: _sheet_column(grid.iloc[1:, at], na or []) for at, name in enumerate(names)})
