"""Formulas whose variables are all shorter than the data, such as `y[-1] ~ y[-n]` and `diff(y) ~ diff(x)`.

The shortened pieces become the columns of new data, named as they are written, and the model is fitted to that.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from formulabench.design.plan import Plan
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError
from formulabench.rlang.tree import Call, Name, Node, reads_rows, shown
from formulabench.rlang.values import is_matrix, length, to_python


def _may_shorten(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("[", "diff", "head", "tail") and reads_rows(node)


def shortened(plan: Plan, source: Source) -> tuple[Plan, Source]:
    """If the response is shorter than the data, a plan and data of that length. Otherwise, the arguments unchanged."""
    response = plan.exprs[plan.formula.variables[0]]
    if not isinstance(source, Dataset) or not any(map(_may_shorten, response.walk())):
        return plan, source
    if (count := length(source.evaluate(response))) == source.count:
        return plan, source
    columns: dict[str, Any] = {}

    def as_column(node: Node) -> Node:
        if _may_shorten(node) and length(value := source.evaluate(node)) == count and not is_matrix(value):
            columns[shown(node)] = to_python(value)
            return Name(shown(node), node.span)
        if not node.children and reads_rows(node):
            raise FormulaBenchError(f"The response has {count:,} values, and this must have as many.", node.span)
        return node.map(as_column)

    exprs = {variable: as_column(expr) for variable, expr in plan.exprs.items()}
    weights, offset, subset = (node and as_column(node) for node in (plan.weights, plan.offset, plan.subset))
    short = Dataset(pd.DataFrame(columns))
    short.shortened_from = source
    return replace(plan, exprs=exprs, weights=weights, offset=offset, subset=subset), short
