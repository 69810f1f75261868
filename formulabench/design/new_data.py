"""Other rows for a model whose columns were assigned.

After `assign(hp="log(hp)")`, a column `hp` in new rows may hold horsepower or its logarithm. Only the user knows.
"""

import copy
import functools
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from formulabench.design.as_source import as_source
from formulabench.design.assigned import Assigned
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError, series
from formulabench.options import checks_options
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, Supplied, names_in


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
        computed = [step.expr for step in out.assigned.steps[len(source.assigned.steps) :]]
        _refuse_replaced(source, names_in(*reads, *computed), assigned)
        _refuse_stale(source, names_in(*reads), assigned)
    return out


def _refuse_replaced(source: Source, names: list[str], assigned: Assigned) -> None:
    replaced = assigned.replaced - {step.column for step in source.assigned.steps}
    if unclear := [n for n in names if n in replaced and source.has(n) and not _one_reading(source, n, assigned)]:
        raise FormulaBenchError(
            f"assign() replaced {series(unclear)}, so these rows could hold the values from before or from after. "
            "Give fb.as_raw(rows) if they are like the original data, or fb.as_assigned(rows) if they are like "
            "wb.data. Or assign to a new name."
        )


def _refuse_stale(source: Source, names: list[str], assigned: Assigned) -> None:
    """Refuse rows that hold an assigned column and also what it is made from, if the two disagree."""

    def computable(expr: Node) -> bool:
        by_value = any(isinstance(node, Supplied) and node.per_row for node in expr.walk())
        return not by_value and all(
            source.has(n) or (n in assigned and computable(assigned[n])) for n in names_in(expr)
        )

    for name in dict.fromkeys(step.column for step in assigned.leading_to(names)):
        expr = None if name in assigned.replaced else assigned.get(name)
        if not (expr and source.has(name) and (inputs := names_in(expr)) and computable(expr)):
            continue
        each = source.with_assigned([expr], assigned).over(lambda part: part, [Name(name), expr])
        if any(each(functools.partial(_disagrees, name, expr))):
            raise FormulaBenchError(
                f"In these rows, {name} is not what assign() made of {series(inputs)} for this model. To compute it "
                f"again, drop {name} or give fb.as_raw(rows). To take it as it is, give fb.as_assigned(rows)."
            )


def _disagrees(name: str, expr: Node, part: Dataset) -> bool:
    try:
        again = part.value(expr)
    except FormulaBenchError:  # such as an unseen level
        return True
    known = ~values.missing(again)
    return not _same(values.take(part.value(Name(name)), known), values.take(again, known))


def _same(x: values.Vector, y: values.Vector) -> bool:
    """Numbers may differ by what a text file or single precision loses."""
    if isinstance(x, values.Factor) or isinstance(y, values.Factor):
        return values.labels(x) == values.labels(y)
    return np.allclose(values.numbers(x), values.numbers(y), rtol=1e-6, atol=1e-12, equal_nan=True)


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
    unreadable = isinstance(given, values.Factor) and bool(values.missing(again).all())
    return unreadable or _same(given, again)
