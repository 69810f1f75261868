"""The variables of a test or a smoother, which R takes either as vectors or as a formula with its data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.paste.formulas import as_formula
from formulabench.paste.model_frames import variables_of
from formulabench.rlang import values
from formulabench.rlang.environments import Language, Promise
from formulabench.rlang.values import describe
from formulabench.rlang.vectors import ATOMIC, List, is_factor, is_text


class Sample(NamedTuple):
    name: str  # as it was written
    value: Any

    @property
    def numbers(self) -> Array:
        if not isinstance(self.value, ATOMIC) or is_factor(self.value) or is_text(self.value):
            raise FormulaBenchError(f"{self.name} must be numeric, and is {describe(self.value)}.")
        return self.value.values

    @property
    def present(self) -> Array:
        return self.numbers[~np.isnan(self.numbers)]


def is_formula(x: Promise) -> bool:
    return isinstance(x.force(), Language)


def samples_of(
    x: Promise, y: Promise | None = None, data: Any = None, subset: Promise | None = None, count: int | None = None
) -> list[Sample]:
    """The vectors `x` and `y`; or the variables of the formula `x`, with its response first, and `y` for its data."""
    if not is_formula(x):
        found = [Sample(each.node.text, each.force()) for each in (x, y) if each and each.force() is not None]
    else:
        data, formula = y.force() if y and data is None else data, as_formula(x.session, x.force(), x.env)
        found = [Sample(*column) for column in variables_of(x.session, formula, data, subset)[1].items()]
    if count is not None and len(found) != count:
        raise FormulaBenchError(f"This needs {count} variable{'s' * (count > 1)}, and got {len(found)}.")
    return found


def is_complete(samples: Sequence[Sample]) -> Array:
    """For each row."""
    for name, value in samples:
        if not isinstance(value, ATOMIC):
            raise FormulaBenchError(f"{name} must be a vector, and is {describe(value)}.")
    if len({value.size for _, value in samples}) > 1:
        raise FormulaBenchError(f"{' and '.join(name for name, _ in samples)} must have the same length.")
    return ~np.any([values.gaps(value) for _, value in samples], axis=0)


def complete(samples: Sequence[Sample]) -> list[Sample]:
    """Without the rows where any is missing."""
    rows = is_complete(samples)
    return [Sample(name, value.at(rows)) for name, value in samples]


def groups_of(samples: Sequence[Sample]) -> dict[str, Array]:
    """The first variable in each cell of the others. A lone list holds the groups already."""
    if len(samples) == 1 and isinstance(listed := samples[0].value, List):
        return {name or str(at): Sample(name, x).present for at, (name, x) in enumerate(listed.items(), 1)}
    if len(samples) < 2:
        raise FormulaBenchError("This needs the groups too, as in y ~ g.")
    response, *by = complete(samples)
    factors = [values.as_factor(each.value) for each in by]
    cells, codes = np.unique([factor.codes for factor in factors], axis=1, return_inverse=True)
    names = [":".join(factor.levels[at] for factor, at in zip(factors, cell, strict=True)) for cell in cells.T]
    parts = np.split(response.numbers[np.argsort(codes.ravel(), kind="stable")], np.bincount(codes.ravel()).cumsum())
    return dict(zip(names, parts, strict=False))
