"""The rows of a mixed model, and their sums by level and by cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.mixed.pattern import Factor, cells_of, indices_of
from formulabench.engine.products import cross_products
from formulabench.engine.threads import cached_property


class GroupedRows:
    """Some rows that have weight. `x` and `z` hold the whitened columns of the fixed and random effects, transposed."""

    number = 0  # among the parts of the data
    working: Any = None  # the last per-row results, which several passes in a row may need

    def __init__(self, data: Observed, x: Array, z: Array, factors: Sequence[Factor], codes: Sequence[Array]) -> None:
        from scipy.sparse import csc_array

        self.data, self.x, self.z = data, x, z
        self.to_cells, self.cells = cells_of(codes, [factor.levels for factor in factors])
        entries = (
            np.column_stack(tuple(z)).ravel(),
            indices_of(factors, codes).ravel(),
            np.arange(0, z.size + 1, len(z)),
        )
        self.to_effects = csc_array(entries, (factors[-1].effects.stop, len(data.y)))  # Z'

    @cached_property
    def from_effects(self) -> Any:
        return self.to_effects.T

    def products(self, weights: Array | None) -> Array:
        """z'wz for each cell."""
        out = np.empty((self.to_cells.count, len(self.z), len(self.z)))
        for a, column in enumerate(self.z if weights is None else self.z * weights):
            for b in range(a + 1):
                out[:, a, b] = out[:, b, a] = self.to_cells(column * self.z[b])
        return out

    def products_with(self, columns: Array, weights: Array | None) -> tuple[Array, Array]:
        """Z'W and C'W, times some columns C."""
        return self.to_effects @ (columns if weights is None else columns * weights).T, cross_products(columns, weights)

    def quadratic(self, by_cell: Array) -> Array:
        """z'Cz for each row, with the matrix C of its cell."""
        return np.einsum("ai,iab,bi->i", self.z, by_cell[self.to_cells.labels], self.z)


Each = Callable[[Callable[[GroupedRows], Any]], list[Any]]
