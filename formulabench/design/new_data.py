"""Other rows for a model whose columns were assigned.

After `assign(hp="log(hp)")`, a column `hp` in new rows may hold horsepower or its logarithm. Only the user knows.
"""

import copy
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from formulabench.design.as_source import as_source
from formulabench.design.assigned import Assigned
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError, series
from formulabench.options import checks_options
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, names_in


@checks_options
def as_raw(data: Any) -> Source:
    """Mark new rows as being like the data that a workbench was given, so that its assignments are applied to them.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.assign(wt="1000 * wt")
    >>> wb.register("m", "mpg ~ wt")
    >>> wb.predict("m", fb.as_raw({"wt": [3]})).round(2).tolist()
    [21.25]
    """
    return _marked(data, "raw")


@checks_options
def as_assigned(data: Any) -> Source:
    """Mark new rows as being like `wb.data`, so that the columns which `assign` replaced are taken as they are.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.assign(wt="1000 * wt")
    >>> wb.register("m", "mpg ~ wt")
    >>> wb.predict("m", fb.as_assigned({"wt": [3000]})).round(2).tolist()
    [21.25]
    """
    return _marked(data, "assigned")


def _marked(data: Any, stage: Literal["raw", "assigned"]) -> Source:
    source = copy.copy(as_source(data, new=True))
    source.stage = stage
    return source


def as_fitted(source: Source, reads: Iterable[Node | None], assigned: Assigned) -> Source:
    """Other rows, with the columns that `reads` need as the model had them."""
    reads = list(reads)
    if source.stage == "raw":
        return _from_raw(source, names_in(*reads), assigned)
    out = source.with_assigned(reads, assigned)
    if source.stage is None:
        read = names_in(*reads, *(step.expr for step in out.assigned.steps[len(source.assigned.steps) :]))
        given = assigned.replaced - {step.column for step in source.assigned.steps}
        if unclear := [n for n in read if n in given and source.has(n) and not _one_reading(source, n, assigned)]:
            raise FormulaBenchError(
                f"assign() replaced {series(unclear)}, so these rows could hold the values from before or from after. "
                "Give fb.as_raw(rows) if they are like the original data, or fb.as_assigned(rows) if they are like "
                "wb.data. Or assign to a new name."
            )
    return out


def _from_raw(source: Source, names: list[str], assigned: Assigned) -> Source:
    steps = assigned.leading_to(names)
    if done := source.assigned.steps:  # for another model that is judged on the same rows
        wanted = [(step.column, step.recipe) for step in steps if step.recipe]
        if wanted != [(step.column, step.recipe) for step in Assigned(None, done).leading_to(names)]:
            raise FormulaBenchError("The models' columns were assigned in different ways. Put them in one workbench.")
        return source
    for step in steps:
        if expr := step.recipe:
            source = source.assign(step.column, expr)
        elif step.replaces:
            raise FormulaBenchError(
                f"{step.column} was replaced by values that cannot be computed for other rows. Compute it yourself, "
                "and give fb.as_assigned(rows)."
            )
    return source


def _one_reading(source: Source, name: str, assigned: Assigned) -> bool:
    """True if assigning would leave a column's values alone, as factor(x) does, or if they are labels that it made."""
    if not isinstance(source, Dataset):
        return False
    given, steps = source.value(Name(name)), assigned.leading_to([name])
    if not all(step.recipe for step in steps):
        return False
    try:
        again = _from_raw(Dataset(source.frame, new=True), [name], assigned).in_memory("").value(Name(name))
    except FormulaBenchError:
        return isinstance(given, values.Factor)
    if isinstance(given, values.Factor) or isinstance(again, values.Factor):
        unreadable = isinstance(given, values.Factor) and bool(values.missing(again).all())
        return unreadable or values.labels(given) == values.labels(again)
    return np.array_equal(values.numbers(given), values.numbers(again), equal_nan=True)
