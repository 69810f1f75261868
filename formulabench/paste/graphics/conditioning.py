"""`coplot`."""

import itertools
import math
from typing import Any

import numpy as np

from formulabench.design.formula import sides
from formulabench.engine.descriptive import overlapping_intervals
from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import check_groups, variables
from formulabench.paste.graphics.device import check_grid
from formulabench.paste.graphics.panels import open_panel
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.coercion import as_numeric
from formulabench.rlang.environments import Language
from formulabench.rlang.tree import Chain, operator_of
from formulabench.rlang.vectors import Array, Factor, is_text

_OWN = "formula data panel rows columns col pch number overlap xlab ylab xlim ylim".split()  # noqa: SIM905


@graphic("coplot", "formula data !given.values panel rows columns ?show.given col pch ... number overlap !subscripts")
def coplot(g: Given) -> None:
    """A panel for each level, or each overlapping interval, of what follows `|`. Its title says which."""
    response, right = sides(g.needed("formula").node)
    if response is None or operator_of(right) != "|":
        raise FormulaBenchError("coplot() needs a formula such as y ~ x | a, or y ~ x | a * b.")
    whole = Chain([response, Chain(right.children, ["+"] * (len(right.children) - 1))], ["~"])
    _, ((ylab, y), (xlab, x), *given) = variables(g.having(formula=Language(whole, g["formula"].env)))
    if not 1 <= len(given) <= 2:
        raise FormulaBenchError("coplot() conditions on one variable or two.")
    strata = [_strata(g, place, *each) for place, each in enumerate(given)]
    count = check_groups(math.prod(map(len, strata)))
    across = len(strata[0]) if given[1:] else int(g.number("columns", math.ceil(count / g.number("rows", count**0.5))))
    check_grid(down := math.ceil(count / max(1, across)), across)
    x, y, grid = as_numeric(as_groups(x) if is_text(x) else x), as_numeric(y), np.arange(1, down * across + 1)
    with g.device.arranged((grid * (grid <= count)).reshape(down, across)[::-1]):  # from the bottom left, as in R
        for cell in itertools.product(*strata[::-1]):
            rows, title = np.logical_and.reduce([rows for _, rows in cell]), ", ".join(name for name, _ in cell[::-1])
            open_panel(g.only("xlim", "ylim", main=title, font_main=1, cex_main=1, xlab=xlab, ylab=ylab), x, y)
            looks = {name: g[name] for name in ("col", "pch") if name in g}
            own = [(name, look.at(rows) if look.size == len(rows) else look) for name, look in looks.items()]
            others = [(name, x) for name, x in g.written.items() if name not in _OWN]
            if rows.any():
                g.function("panel", "points")(x[rows], y[rows], dots=[*own, *others])
    g.device.as_in_r = False


def _strata(g: Given, place: int, name: str, x: Any) -> list[tuple[str, Array]]:
    """The title and the rows of each."""
    if isinstance(x, Factor):
        groups = as_groups(x)
        return [(f"{name}: {level}", groups.codes == code) for code, level in enumerate(groups.levels)]
    count, overlap = (marks.cycled(g.numbers(key, usual), 2)[place] for key, usual in (("number", 6), ("overlap", 0.5)))
    values = as_numeric(x)
    ends = overlapping_intervals(values[~np.isnan(values)], check_groups(int(count)), overlap)
    return [(f"{name}: {low:.4g} to {high:.4g}", (low <= values) & (values <= high)) for low, high in ends]
