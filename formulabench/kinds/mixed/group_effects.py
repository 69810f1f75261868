"""The predicted effects and coefficients of each group, in the units of their columns."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.models.summaries import Printout
from formulabench.tables import Table


class ByGroup(Printout, dict[str, Table]):
    """A table for each grouping factor, with a row for each level."""

    def __repr__(self) -> str:
        return "\n\n".join(f"${name}\n{table}" for name, table in self.items())


class Ranef(ByGroup):
    errors: ByGroup

    def to_frame(self) -> Table:
        """A row for each effect, with its standard error: R's `as.data.frame`."""
        parts = [
            pd.DataFrame(
                {
                    "grpvar": name,
                    "term": term,
                    "grp": table.index,
                    "condval": table.iloc[:, j],
                    "condsd": errors.iloc[:, j],
                }
            )
            for (name, table), errors in zip(self.items(), self.errors.values(), strict=True)
            for j, term in enumerate(table.columns)
        ]
        return Table.of(pd.concat(parts, ignore_index=True))


def effects_of(estimate: Any) -> Ranef:
    random, out = estimate.random, Ranef()
    out.errors = ByGroup()
    for at, (grouping, factor) in enumerate(zip(random.groupings, random.factors, strict=True)):
        names = [name for term in random.terms if term.grouping == at for name in term.recipe.names]
        own = random.whitening[factor.columns, factor.columns]
        variances = np.einsum("ab,gbc,ac->ga", own, random.variances[at], own) * estimate.parameters.dispersion
        for tables, values in (
            (out, factor.of(random.modes)[..., 0] @ own.T),
            (out.errors, np.sqrt(np.abs(variances))),
        ):
            tables[grouping.name] = Table.of(pd.DataFrame(values, grouping.levels, names))
    return out


def group_coefficients(estimate: Any) -> ByGroup:
    fixed, effects = pd.Series(estimate.parameters.estimates, estimate.parameters.names).dropna(), effects_of(estimate)
    others = dict.fromkeys(name for table in effects.values() for name in table if name not in fixed)
    fixed = pd.Series([*[0.0] * len(others), *fixed], [*others, *fixed.index])
    sums = {
        name: table.T.groupby(level=0).sum().T.reindex(columns=fixed.index, fill_value=0)
        for name, table in effects.items()
    }
    return ByGroup({name: Table.of(table + fixed) for name, table in sums.items()})
