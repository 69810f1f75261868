"""The columns of data that a model's predictions follow from, and the values that each takes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.limits import MAX_COLUMNS
from formulabench.design.recipe import Recipe
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang import values
from formulabench.rlang.tree import Call, Chain, Name, Node, columns_in, names_in
from formulabench.rlang.values import Factor, Vector


def parents(recipe: Recipe, name: str) -> dict[str, Node]:
    """The columns that an assigned column is computed from."""
    found = columns_in([recipe.assigned[name]]) if name in recipe.assigned else {}
    return {} if name in found else found


def ancestors(recipe: Recipe, name: str) -> dict[str, Node]:
    found = parents(recipe, name)
    return found | {key: node for parent in found for key, node in ancestors(recipe, parent).items()}


def inputs(recipe: Recipe) -> dict[str, Node]:
    """The columns that the model reads, and those that they were assigned from."""
    read = columns_in(recipe.predictors)
    return read | {key: node for name in read for key, node in ancestors(recipe, name).items()}


def only_grouping(recipe: Recipe) -> set[str]:
    """The columns that do nothing but name the groups of random effects."""
    return columns_in(recipe.random_groups).keys() - columns_in(variable.expr for variable in recipe.variables).keys()


def free_inputs(recipe: Recipe, focal: Collection[str] = ()) -> list[str]:
    """The columns that can be set apart from each other. Beside `age`, a column `age2` of its squares cannot."""
    read, known = columns_in(recipe.predictors), inputs(recipe)
    for name in set(focal) - known.keys():
        raise unknown("predictor", name, known)

    def resolved(name: str) -> list[str]:
        if name in focal or ancestors(recipe, name).keys().isdisjoint([*focal, *read]):
            return [name]
        return [each for parent in parents(recipe, name) for each in resolved(parent)]

    free = list(dict.fromkeys([*(each for name in read for each in resolved(name)), *focal]))
    for name in free:
        _check_detached(recipe, name, free)
    return free


def _check_detached(recipe: Recipe, name: str, others: list[str]) -> None:
    """Refuse a column that was assigned from another, and can no longer be computed from it."""
    origins = {name}
    for step in reversed(recipe.assigned.steps):
        origins |= set(names_in(step.expr)) if step.column in origins else set()
    for origin in origins.intersection(others) - {name, *ancestors(recipe, name)}:
        raise FormulaBenchError(
            f"{name} was assigned from {origin}, and cannot follow it to other values, since it looks across the "
            f"rows or {origin} was replaced afterwards. Write it in the formula, or assign to a new name."
        )


def _uses(recipe: Recipe, name: str, exprs: Iterable[Node]) -> Iterator[Node]:
    """The nodes of some expressions, and of the assigned columns in them, whose values depend on a column."""
    for expr in exprs:
        for other in columns_in([expr]):
            if name in ancestors(recipe, other):
                yield from _uses(recipe, name, [recipe.assigned[other]])
        for node in expr.walk():
            if any(name == other or name in ancestors(recipe, other) for other in columns_in([node])):
                yield node


@dataclass(frozen=True, eq=False)
class Column:
    """Its values are labels for a factor, and otherwise numbers."""

    name: str
    like: Vector  # of its type
    counts: pd.Series | None  # of each value, in order, if the model takes it for a factor or it has only two
    mean: float = np.nan
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan
    coded: bool = True  # True if the model takes it for a factor or an indicator, which has no slope
    stepped: bool = False  # True if the model cuts it into classes
    singular: bool = False  # True if the model is steep at zero, as a logarithm is
    whole: bool = False  # True if all its values are whole numbers
    distinct: Sequence[float] = ()  # its values, if the model makes a factor of its classes

    @property
    def levels(self) -> list[Any]:
        """Or for a covariate, its mean."""
        return [self.mean] if self.counts is None else self.counts.index.tolist()

    @property
    def grid_levels(self) -> list[Any]:
        """As in emmeans, a number that is cut into a factor is averaged over its values."""
        return list(self.distinct) or self.levels

    @property
    def typical(self) -> Any:
        if self.counts is not None:
            return self.counts.idxmax()
        return float(round(self.mean)) if self.whole else self.mean

    def read(self, given: Any) -> list[Any]:
        """The user's values for it."""
        given = list(given) if pd.api.types.is_list_like(given) else [given]
        if isinstance(self.like, Factor):
            for label in set(labels := list(map(values.level_label, given))).difference(self.like.levels):
                raise unknown(f"level of {self.name}", label, self.like.levels)
            return labels
        try:
            vector = pd.to_datetime(given) if isinstance(self.like, values.Dates) else pd.to_numeric(given)
            numbers = values.numbers(values.from_python(vector))
        except (ValueError, TypeError):
            numbers = np.full(1, np.nan)
        if not (given and np.isfinite(numbers).all()):
            raise FormulaBenchError(f"{self.name} takes numbers, or for a date its text. Got {given!r:.80}.")
        return numbers.tolist()

    def vector(self, given: Sequence[Any] | Array) -> Vector:
        if isinstance(self.like, Factor):
            return self.like.like(pd.Index(self.like.levels).get_indexer(given))
        return self.like.like(np.asarray(given, float))

    def shown(self, given: Sequence[Any] | Array) -> Any:
        """As a column of a table."""
        vector = self.vector(given)
        if (
            type(vector) in (values.Double, values.Integer)
            and self.counts is not None
            and not (vector.values % 1).any()
        ):
            return vector.values.astype(int)
        return values.to_python(
            Factor(vector.codes, vector.levels, vector.ordered) if isinstance(vector, Factor) else vector
        )


class Tally(NamedTuple):
    """What `describe` needs of a column in one part of the rows."""

    like: Vector
    counts: pd.Series | None
    moments: tuple[float, ...] = ()  # the count, mean, sum of squares, ends, and whether all are whole


def summarise(recipe: Recipe, vectors: Mapping[str, Vector]) -> dict[str, Tally]:
    factors = [variable.expr for variable in recipe.variables if variable.levels]

    def of(name: str, vector: Vector) -> Tally:
        if values.is_matrix(vector):
            raise FormulaBenchError(f"{name} is a matrix. Give its columns as columns of the data.")
        like = values.take(vector, np.zeros(0, int))
        if isinstance(vector, Factor):
            sizes = np.bincount(vector.codes + 1, minlength=len(vector.levels) + 1)[1:]
            return Tally(like, pd.Series(sizes, vector.levels))
        x = (x := values.numbers(vector))[~np.isnan(x)]
        low, high, mean = x.min(initial=np.inf), x.max(initial=-np.inf), x.sum() / max(len(x), 1)
        counted = any(_uses(recipe, name, [*factors, *recipe.random_groups])) or ((x == low) | (x == high)).all()
        counts = pd.Series(x).value_counts().iloc[: MAX_COLUMNS + 2] if counted else None
        return Tally(like, counts, (len(x), mean, ((x - mean) ** 2).sum(), low, high, not (x % 1).any()))

    return {name: of(name, vector) for name, vector in vectors.items()}


def describe(recipe: Recipe, name: str, parts: Sequence[Tally]) -> Column:
    like, tables = parts[0].like, [part.counts for part in parts if part.counts is not None]
    counts = pd.concat(tables).groupby(level=0, sort=False).sum() if len(tables) == len(parts) else None
    if isinstance(like, Factor) and counts is not None:
        like = Factor(like.codes, tuple(counts.index), like.ordered, like.text, like.contrast)
        like = values.as_text(like) if like.text else like
        known = next((v.levels for v in recipe.variables if v.levels and v.expr == Name(name)), None)
        levels = known or [level for level in like.levels if counts[level]]
        like = like.relevel(list(dict.fromkeys([*like.levels, *levels])))
        return Column(name, like, counts.reindex(levels, fill_value=0))
    n, means, squares, lows, highs, whole = np.transpose([part.moments for part in parts])
    mean = n @ means / n.sum()
    sd = np.sqrt((squares.sum() + n @ (means - mean) ** 2) / max(n.sum() - 1, 1))
    factors = [v for v in recipe.variables if v.levels and any(_uses(recipe, name, [v.expr]))]
    cut = any(v.levels != ("FALSE", "TRUE") or v.label.startswith("factor(") for v in factors)  # not a mere condition
    distinct = sorted(counts.index) if cut and counts is not None and len(counts) <= MAX_COLUMNS else []
    few = np.inf if name in only_grouping(recipe) else max([2, *(len(v.levels or ()) for v in factors)])
    counts = counts.sort_index() if counts is not None and len(counts) <= few else None
    coded = counts is not None and bool(factors or set(counts.index) <= {0, 1})
    singular = any(map(_is_singular, _uses(recipe, name, recipe.predictors)))
    column = Column(name, like, counts, mean, sd, lows.min(), highs.max(), whole=bool(whole.all()), distinct=distinct)
    return replace(column, coded=coded, stepped=bool(factors) and not coded, singular=singular)


def _is_singular(node: Node) -> bool:
    if isinstance(node, Chain):
        return not {"/", "^"}.isdisjoint(node.operators) and not node.text.endswith(("^2", "^3"))
    return isinstance(node, Call) and node.function in ("log", "log2", "log10", "sqrt")
