"""Bindings that read the files of R and Stata. They take data from them, and never code."""

import io
from typing import Any

import pandas as pd

from formulabench.datasets.rfiles import as_data_frame, read_objects
from formulabench.paste.data_sets import as_in_r
from formulabench.paste.reading import bind, fetch_bytes
from formulabench.paste.session import Session
from formulabench.rlang.calls import EVERY_VARIABLE
from formulabench.rlang.environments import Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.vectors import text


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
