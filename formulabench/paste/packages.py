"""Bindings for the first lines of a script: packages, data sets, and the set-up of the page."""

import re
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from formulabench.datasets.catalogue import names_under
from formulabench.paste.session import Session
from formulabench.rlang.base.calendar import in_units
from formulabench.rlang.calls import CONSTANTS, EVERY_VARIABLE, Function, binder, method, refuse
from formulabench.rlang.checking import root
from formulabench.rlang.classes import expose
from formulabench.rlang.coercion import string
from formulabench.rlang.conversion import from_matrix
from formulabench.rlang.environments import Promise, Promises
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Name, Node
from formulabench.rlang.values import from_python

bind = binder("Packages and set-up", silent=True)
_DATA_PACKAGES = {"car": "carData", "effects": "carData"}  # whose data comes with them in R
_WITHOUT_DATA = {"base", "stats", "splines", "utils", "graphics", "datasets", "coefplot", "leaps", "broom", "knitr"}
_WITHOUT_DATA |= {"tibble", "readr", "purrr", "magrittr", "gridExtra", "patchwork", "cowplot", "scales"}
_WITHOUT_DATA |= {"here", "pacman", "corrplot", "ggfortify", "mvtnorm", "kableExtra", "RColorBrewer", "viridis"}
_WITHOUT_DATA |= {"latex2exp", "glue", "ggResidpanel", "ggrepel", "easystats", "performance", "parameters"}
_COLLECTIONS = dict.fromkeys(["tidyverse", "tidymodels"], ("forcats", "tidyr", "dplyr", "ggplot2"))

_SET_UP = "View view fix install.packages help citation sessionInfo gc flush.console Sys.setenv Sys.setlocale Sys.sleep"
_SET_UP += " include_graphics conflict_prefer conflicts_prefer tidymodels_prefer session_info panderOptions embed_file"
_SET_UP += " klippy trellis.par.set"
bind(_SET_UP, "?...")(lambda: None)
for _name in ("opts_chunk", "opts_knit", "knit_hooks"):  # knitr's
    CONSTANTS[_name] = {
        verb: Function(f"{_name}${verb}", lambda: None, signature="?...", silent=verb != "get")
        for verb in ("set", "get", "restore")
    }
bind("interactive", silent=False)(lambda: False)
bind("is_html_output is_latex_output", "?...", silent=False)(lambda: False)  # as outside a page
bind("getwd", silent=False)(lambda: str(Path.cwd()))
bind("here", silent=False)(lambda *parts: str(Path.cwd().joinpath(*map(string, parts))))
bind("requireNamespace", "?...")(lambda: True)


@bind("installed.packages", "?...", silent=False)
def installed_packages(session: Session) -> Any:
    """Nothing needs installing, so every package that the script could be asking about is there."""
    names = sorted({*session.packages, *filter(re.compile(r"[A-Za-z][A-Za-z0-9.]+").fullmatch, session.literals)})
    return from_matrix(pd.DataFrame({"Package": names}, names, dtype=object))


refuse("system system2 shell", "a script cannot start a program")
refuse(
    "write write.csv write.csv2 write.table save save.image saveRDS sink file.remove unlink dir.create download.file",
    "a script cannot write a file",
)


@bind("library require", "'package ?quietly ?warn.conflicts character.only ?logical.return")
def library(session: Session, package: Promise, character_only: bool = False) -> bool:
    word = string(package.force()) if character_only else root(package.node)
    for name in _COLLECTIONS.get(word, [_DATA_PACKAGES.get(word, word)]):
        if name not in {*_WITHOUT_DATA, *session.packages}:
            session.packages.append(name)
    return True


@bind("p_load", "'...")
def p_load(session: Session, dots: Promises) -> None:
    for package in (x for name, x in dots if not name):
        library(session, package)


def _loaded(call: Node) -> list[str]:
    arguments = getattr(call, "arguments", ())
    topics = [root(node) for name, node in arguments if not name]
    return [
        *topics,
        *(each for topic in topics for each in names_under(topic)),
        *(EVERY_VARIABLE for name, _ in arguments if name == "list"),
    ]


@bind("data", "'... list package", writes=_loaded)
def data(session: Session, dots: Promises, list_: list[str] | None = None, package: str | None = None) -> None:
    source = package and _DATA_PACKAGES.get(package, package)
    topics = [*(root(x.node) for _, x in dots), *(list_ or ())]
    bundled = source in (None, "datasets")
    for name in (each for topic in topics for each in (bundled and names_under(topic)) or [topic]):
        if name in session.given.variables:
            session.globals.variables[name] = session.given.get(name)
        else:
            session.globals.variables[name] = session.data_set(Name(name, None, f"{source}::" if source else ""))


@bind("system.time", silent=False)
def system_time(expr: Promise) -> Any:
    start = time.process_time(), time.perf_counter()
    expr.force()
    spent = [round(time.process_time() - start[0], 3), 0.0, round(time.perf_counter() - start[1], 3)]
    return from_python(spent).named(["user", "system", "elapsed"])


@bind("proc.time", silent=False)
def proc_time() -> Any:
    spent = [round(time.process_time(), 3), 0.0, round(time.perf_counter(), 3)]
    return from_python(spent).named(["user", "system", "elapsed"])


class Moment:
    """It serves to time a script and to date a page. No vector holds times of day."""

    in_words = "a time of day"

    def __init__(self) -> None:
        self.time = datetime.now().astimezone()

    def __repr__(self) -> str:
        return f'[1] "{self.time:%Y-%m-%d %H:%M:%S %Z}"'


expose(Moment, "POSIXct POSIXt")
bind("Sys.time", "", silent=False)(Moment)


@method("format", "POSIXct", "x format")
def _formatted(x: Moment, format: str = "%Y-%m-%d %H:%M:%S") -> str:
    return x.time.strftime(format)


@method("-", "POSIXct", "time1 time2")
@method("difftime", "POSIXct", "time1 time2 units")
def _elapsed(time1: Any, time2: Any, units: str | None = None) -> Any:
    if not (isinstance(time1, Moment) and isinstance(time2, Moment)):
        raise Refusal("A time of day can only be subtracted from another. For days, use Sys.Date().")
    seconds = (time1.time - time2.time).total_seconds()
    units = units or ("secs" if abs(seconds) < 60 else "mins" if abs(seconds) < 3600 else "hours")
    return in_units(np.array([seconds / 86_400]), units)
