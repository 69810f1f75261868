"""Bindings for the first lines of a script: packages, data sets, and the set-up of the page."""

import time
from typing import Any

from formulabench.datasets.catalogue import names_under
from formulabench.paste.session import Session
from formulabench.rlang.calls import CONSTANTS, EVERY_VARIABLE, Function, binder, refuse
from formulabench.rlang.checking import root
from formulabench.rlang.coercion import string
from formulabench.rlang.environments import Promise, Promises
from formulabench.rlang.tree import Name, Node
from formulabench.rlang.values import from_python

bind = binder("Packages and set-up", silent=True)
_DATA_PACKAGES = {"car": "carData", "effects": "carData"}  # whose data comes with them in R
_WITHOUT_DATA = {"base", "stats", "splines", "utils", "graphics", "datasets", "coefplot", "leaps", "broom", "knitr"}
_WITHOUT_DATA |= {"tibble", "readr", "purrr", "magrittr", "gridExtra", "patchwork", "cowplot", "scales"}
_COLLECTIONS = dict.fromkeys(["tidyverse", "tidymodels"], ("forcats", "tidyr", "dplyr", "ggplot2"))

_SET_UP = "View fix install.packages help citation sessionInfo gc flush.console Sys.setenv Sys.setlocale Sys.sleep"
bind(_SET_UP, "?...")(lambda: None)
for _name in ("opts_chunk", "opts_knit", "knit_hooks"):  # knitr's
    CONSTANTS[_name] = {"set": Function(f"{_name}$set", lambda: None, signature="?...", silent=True)}
bind("interactive", silent=False)(lambda: False)
bind("requireNamespace", "?...")(lambda: True)
refuse("system system2 shell", "a script cannot start a program")
refuse(
    "write write.csv write.csv2 write.table save save.image saveRDS sink file.remove unlink dir.create download.file",
    "a script cannot write a file",
)


@bind("library require", "'package ?quietly ?warn.conflicts character.only")
def library(session: Session, package: Promise, character_only: bool = False) -> bool:
    word = string(package.force()) if character_only else root(package.node)
    for name in _COLLECTIONS.get(word, [_DATA_PACKAGES.get(word, word)]):
        if name not in {*_WITHOUT_DATA, *session.packages}:
            session.packages.append(name)
    return True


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
