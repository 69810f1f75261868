"""The Python values that a fit was given for each of its rows, carried to other data by the rows' labels."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError, series
from formulabench.models.fit import Fit
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, Supplied, names_in, reads_rows


def carried_over(fit: Fit, source: Source, options: Mapping[str, Any]) -> tuple[dict[str, Any], frozenset[Node]]:
    """For fitting it to `source`: its arguments but for `options`, and what else must be present in its rows."""
    own, plan = fit.design.source.shortened_from or fit.design.source, fit.spec.plan
    arguments = {name: value for name, value in fit.spec.arguments.items() if name not in options}
    complete = [e for e in fit.design.selection.complete if all(map(source.has, names_in(e)))]
    supplied = {n.name: n for e in plan.reads for n in e.walk() if isinstance(n, Supplied) and n.per_row}
    supplied = {name: node for name, node in supplied.items() if name not in options}
    if "subset" in arguments and isinstance(own, Dataset) and isinstance(source, Dataset):
        arguments["subset"] = _renumbered(fit, own, source) or arguments["subset"]
    if not supplied or not isinstance(own, Dataset):
        return arguments, frozenset(complete)
    rows = source.in_memory(f"{min(supplied)} from Python values", "Name a column instead.")
    if rows.given_index is not own.given_index and not _same_rows(own, rows, names_in(*plan.reads)):
        raise FormulaBenchError(
            f"The fit's values of {series(sorted(supplied))} belong to its own rows, and the workbench's cannot be "
            "matched with those by their labels. Register the formula, and give the values again."
        )

    def labelled(node: Supplied) -> Any:
        if values.is_matrix(node.value):
            return pd.DataFrame(values.to_python(node.value), own.given_index, list(node.value.colnames))
        return values.to_series(node.value, own.given_index)

    def in_env(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: in_env(key, item) for key, item in value.items()}
        by_position = name in supplied and pd.api.types.is_list_like(value) and not hasattr(value, "iloc")
        return labelled(supplied[name]) if by_position and len(value) == len(own.given_index) else value

    def aligned(node: Node) -> Node:
        if isinstance(node, Supplied) and node.per_row:
            return Binder(rows).supply(node.name, labelled(node))
        return node.map(aligned)

    arguments = {name: aligned(value) if isinstance(value, Node) else value for name, value in arguments.items()}
    if "env" in arguments:
        arguments["env"] = in_env("env", arguments["env"])
    return arguments, frozenset(map(aligned, complete))


def _renumbered(fit: Fit, own: Dataset, other: Dataset) -> Node | None:
    """A subset of row numbers, as the numbers of those rows where they stand in another order."""
    selection, index = fit.design.selection, other.given_index
    if selection.subset is None or reads_rows(selection.subset) or index.equals(own.given_index):
        return None
    if not index.is_unique or not _same_rows(own, other, names_in(*fit.design.plan.reads)):
        return None
    indices = index.get_indexer(own.frame.index[selection.chosen(own)])
    return values.to_literal(indices[indices >= 0] + 1.0)


def _same_rows(own: Dataset, other: Dataset, names: list[str]) -> bool:
    """True if the fit had all the other rows, and each label marks the same values in both."""
    index, wanted = own.frame.index, other.frame.index
    if not index.equals(wanted):
        if not index.is_unique or (indices := index.get_indexer(wanted)).min(initial=0) < 0:
            return False
        own = own.take(indices)
    reassigned = own.assigned.replaced | other.assigned.replaced
    columns = [Name(name) for name in names if other.has(name)]
    columns = [column for column in columns if column.name not in reassigned] or columns
    return all(values.labels(own.value(column)) == values.labels(other.value(column)) for column in columns)
