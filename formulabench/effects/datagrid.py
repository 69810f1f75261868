"""Rows of chosen and typical values, to predict on."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from formulabench.design.as_source import STAGE
from formulabench.effects.columns import free_inputs
from formulabench.effects.counterfactuals import Population
from formulabench.effects.means import MAX_GRID
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit


def crossed(settings: Mapping[str, list[Any]], limit: int) -> pd.DataFrame:
    """Every combination, with the last varying fastest."""
    if (size := math.prod(map(len, settings.values()))) > limit:
        raise FormulaBenchError(f"The grid would have {size:,} rows, and the limit is {limit:,}. Give fewer values.")
    return pd.DataFrame(itertools.product(*settings.values()), range(size), list(settings))


def datagrid(model: Any, at: Mapping[str, Any] | None = None, /, **given: Any) -> pd.DataFrame:
    """Rows for `newdata`: every combination of the values given, with each other predictor at a typical value.

    That is a factor's commonest level and a number's mean, which is rounded if all its values are whole.

    >>> fb.datagrid(fb.lm("mpg ~ wt + hp + factor(cyl)", fb.data("mtcars")), wt=[2, 3])
          hp  cyl   wt
    0  147.0    8  2.0
    1  147.0    8  3.0
    """
    fit, given = as_fit(model), {**(at or {}), **given}
    free, columns = free_inputs(fit.recipe, given), Population(fit).columns()
    settings = {name: [columns[name].typical] for name in free if name not in given}
    grid = crossed(settings | {name: columns[name].read(each) for name, each in given.items()}, MAX_GRID)
    out = pd.DataFrame({name: columns[name].shown(grid[name]) for name in grid}, grid.index)
    out.attrs[STAGE] = "assigned"
    return out
