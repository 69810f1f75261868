"""`ftable`: a table of several factors, laid out flat."""

import math
from typing import Any

import numpy as np

from formulabench.paste.counting import as_table, bind, margin_table, table
from formulabench.paste.session import Session
from formulabench.rlang.base.sorting import tabulated
from formulabench.rlang.calls import method
from formulabench.rlang.coercion import strings
from formulabench.rlang.environments import MISSING, Language, Promises, enclosed
from formulabench.rlang.formatting import format_cells, padded, width_of
from formulabench.rlang.indexing import axes_of, other_axes, pick_named
from formulabench.rlang.tree import Name, names_in
from formulabench.rlang.vectors import Vector, list_of, text


@bind("ftable", "~... row.vars col.vars data exclude")
def ftable(
    session: Session,
    dots: Promises,
    row_vars: Any = None,
    col_vars: Any = None,
    data: Any = None,
    exclude: Any = MISSING,
) -> Vector:
    """The matrix that it prints as, with the levels of its rows and columns as attributes."""
    first = dots[0][1].force()
    if isinstance(first, Language):
        data = dots[1][1].force() if dots[1:] else data
        col_vars, row_vars = (text(names_in(side)) for side in first.node.children)
        row_vars, col_vars = (None if side.labels() in ([], ["."]) else side for side in (row_vars, col_vars))
        if not getattr(data, "dim", ()):
            names = [*strings(row_vars), *strings(col_vars)]
            names = names if row_vars and col_vars else [name for name, _ in data.items()]
            data = tabulated([(name, session.evaluate(Name(name), enclosed(data, first.env))) for name in names])
        first = data
    x = as_table(first) if getattr(first, "dim", ()) and len(dots) < 3 else table(dots, exclude)
    rows, columns = (None if side is None else axes_of(x, side) for side in (row_vars, col_vars))
    columns = ([len(x.dim) - 1] if rows is None else list(other_axes(x, rows))) if columns is None else columns
    rows = list(other_axes(x, columns)) if rows is None else rows
    x = margin_table(x, np.array([*rows, *columns]) + 1.0)
    flat = x.array.reshape(math.prod(x.dim[: len(rows)]), -1)
    axes = list_of(x.dimnames, x.titles or [""] * len(x.dim))
    sides = {
        "row.vars": pick_named(axes, np.arange(len(rows))),
        "col.vars": pick_named(axes, np.arange(len(rows), axes.size)),
    }
    return x.like(flat.ravel("F")).shaped(flat.shape).having({**sides, "class": ("ftable",)})


def _labels(axes: list[tuple[str, Any]]) -> list[list[str]]:
    """For each factor, its level where that changes along the rows or columns."""
    sizes = [levels.size for _, levels in axes]
    runs = [math.prod(sizes[place + 1 :]) for place in range(len(sizes))]
    return [
        [cell for level in levels.labels() for cell in (level, *[""] * (run - 1))] * math.prod(sizes[:place])
        for place, ((_, levels), run) in enumerate(zip(axes, runs, strict=True))
    ]


@method("print", "ftable", "x digits ?...", silent=True)
def _print(session: Session, x: Vector, digits: int | None = None) -> Vector:
    rows, heads = x.attributes["row.vars"].items(), x.attributes["col.vars"].items()
    above, shown = [""] * len(heads), format_cells(x, session.style._replace(digits=digits or session.style.digits))
    stub = [[*above, title, *labels] for (title, _), labels in zip(rows, _labels(rows), strict=True)]
    stub.append([*(title for title, _ in heads), *[""] * (x.dim[0] + 1)])
    width, tops = max(map(len, shown), default=0), _labels(heads)
    body = [
        [*(top[j] for top in tops), "", *(cell.rjust(width) for cell in shown[j * x.dim[0] : (j + 1) * x.dim[0]])]
        for j in range(x.dim[1])
    ]
    sides = [*["left"] * len(stub), *["right"] * len(body)]
    columns = [(column, max(map(width_of, column)), side) for column, side in zip([*stub, *body], sides, strict=True)]
    for line in range(len(stub[0])):
        print(" ".join(padded(column[line], size, side) for column, size, side in columns).rstrip())
    return x
