"""The columns of each linear predictor, whitened and laid out in blocks for the solver."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.formula import Formula
from formulabench.design.learning import Design, encode_terms
from formulabench.design.recipe import Frame, Recipe, Term
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.newton import Block, Predictor
from formulabench.engine.threads import parallel
from formulabench.models.estimate import observe
from formulabench.models.parameters import Label
from formulabench.models.shared_factors import column_basis
from formulabench.rlang.tree import Call, Node, joined

SECOND_OFFSET = "the offset of the second part"
_BLOCK_CELLS = 180_000  # so that a block's columns stay in the cache


def offsets(frame: Frame, recipe: Recipe) -> list[Any]:
    """Of the first two linear predictors."""
    return [0.0 if expr is None else frame.numbers(expr) for expr in (recipe.offset, recipe.extras.get(SECOND_OFFSET))]


def second_offset(formula: Formula) -> dict[str, Node]:
    return {SECOND_OFFSET: joined([Call("(", [node]) for node in formula.offsets], "+")} if formula.offsets else {}


class Basis(NamedTuple):
    """Whitened columns that span some terms, each with a mean square of 1."""

    columns: Array  # the indices of the terms' columns in the design
    factor: Array  # from coefficients of the basis to those of the columns
    null_space: Array
    constant: Array  # the coefficients that come closest to a predictor of 1

    @classmethod
    def of(cls, design: Design, terms: Sequence[Term], weight: float) -> "Basis":
        solution, recipe = column_basis(design.with_terms(terms)), design.recipe
        columns = [j for term in terms for j in np.flatnonzero(recipe.assign == recipe.terms.index(term))]
        scale = np.sqrt(weight)
        return cls(np.array(columns, int), solution.cov_factor * scale, solution.null_space, solution.effects / scale)

    def labels(self, design: Design, component: str = "", prefix: str = "") -> list[Label]:
        return [Label(prefix + design.recipe.names[j], int(j), component) for j in self.columns]

    @property
    def aliased(self) -> Array:
        return np.asarray(~self.factor.any(axis=1))


def terms_of_parts(design: Design, second: Formula | None) -> tuple[Design, list[list[Term]]]:
    """The design with the columns of both parts, and the terms of each. Without a `|`, `second` stands in."""
    recipe, formula = design.recipe, design.plan.formula
    known, present = {term.key: term for term in recipe.terms}, {frozenset(term.variables) for term in recipe.terms}

    def terms(part: Formula) -> list[Term]:
        coded = encode_terms(part, design.variables)  # by its own margins, which may not be those of the whole
        return [known.setdefault(t.key, t) for t in coded if not t.variables or frozenset(t.variables) in present]

    parts = list(map(terms, formula.parts)) or [list(recipe.terms), terms(second) if second else list(recipe.terms)]
    used = sorted((term for term in known.values() if term in parts[0] + parts[1]), key=lambda t: bool(t.variables))
    return design.with_recipe(terms=tuple(used), predicting=tuple(recipe.extras.keys() & {SECOND_OFFSET})), parts


Arrange = Callable[[Observed, list[Array], list[Any]], Sequence[Predictor]]  # from the bases' columns, and the offsets


def blocks_of(design: Design, bases: Sequence[Basis], arrange: Arrange) -> newton.Each:
    """The rows that have weight, whitened."""
    recipe, ends = design.recipe, np.cumsum([basis.factor.shape[1] for basis in bases])
    matrix = np.zeros((len(recipe.names), ends[-1]))
    for basis, end in zip(bases, ends, strict=True):
        matrix[basis.columns, end - basis.factor.shape[1] : end] = basis.factor

    def build(frame: Frame) -> list[Block]:
        data, columns, both = observe(frame, recipe), frame.columns(recipe.terms), offsets(frame, recipe)
        used = np.arange(frame.count) if data.weights is None else np.flatnonzero(data.weights)

        def block(at: Array) -> Block:
            whitened = matrix.T @ columns.compact(at).dense().T
            own = [each[at] if np.ndim(each) else each for each in both]
            return Block(here := data.at(at), arrange(here, np.split(whitened, ends[:-1]), own))

        size = max(_BLOCK_CELLS // max(ends[-1], 8), 512)
        return list(parallel(block, [used[start : start + size] for start in range(0, len(used), size)]))

    return design.over(build)


def in_turn(columns: Sequence[Array], offsets: Sequence[Any] = ()) -> list[Predictor]:
    """Predictors that each have their own coefficients, one after another."""
    ends, shifts = np.cumsum(list(map(len, columns))), [*offsets, *[0.0] * len(columns)]
    return [Predictor(x, slice(end - len(x), end), shift) for x, end, shift in zip(columns, ends, shifts, strict=False)]
