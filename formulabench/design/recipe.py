"""The learned design: a frozen value that turns any rows into the engine's columns. It holds no rows itself."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from formulabench.design.assigned import Assigned
from formulabench.design.factors import encode_factor
from formulabench.design.rows import Selection, any_missing
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array, Coded, Columns, Numbers
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.tree import Call, Chain, Node


@dataclass(frozen=True, eq=False)
class Variable:
    label: str  # as written
    expr: Node  # frozen
    names: tuple[str, ...] = ("",)  # what each of its columns adds to the label
    levels: tuple[str, ...] | None = None
    contrast: Array | None = None  # a row for each level
    coding: Hashable = None  # tells contrasts apart
    text: bool = False  # of a response: True if its levels are only in alphabetical order
    smooth: bool = False  # True for a penalised basis
    factors: tuple[Variable, ...] = ()  # of a smooth: those inside it, with the smooth's label and their own name
    random: bool = False  # True for random effects: a new level has the mean effect, which is none


@dataclass(frozen=True, eq=False)
class Term:
    variables: tuple[Variable, ...] = ()
    full: tuple[bool, ...] = ()  # True where a variable has a column for every level, and not its contrasts

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables) or "(Intercept)"

    @cached_property
    def key(self) -> Hashable:
        """On the same rows, terms with equal keys have equal columns."""
        return tuple((v.expr.text, full or v.coding) for v, full in zip(self.variables, self.full, strict=True))

    @cached_property
    def suffixes(self) -> list[tuple[str, ...]]:
        return [v.levels if full and v.levels else v.names for v, full in zip(self.variables, self.full, strict=True)]

    @cached_property
    def width(self) -> int:
        return math.prod(map(len, self.suffixes))

    @property
    def names(self) -> list[str]:
        names: list[tuple[str, ...]] = [()]
        for variable, suffixes in zip(self.variables, self.suffixes, strict=True):
            names = [(*earlier, variable.label + suffix) for suffix in suffixes for earlier in names]
        return [":".join(name) or self.label for name in names]

    def within(self, other: Term) -> bool:
        """Is this term marginal to the other, as `a` is to `a:b`?"""
        return {v.label for v in self.variables} < {v.label for v in other.variables}

    @classmethod
    def of(cls, expr: Node) -> Term:
        """One numeric column."""
        return cls((Variable(expr.text, expr),), (False,))


INTERCEPT = Term()


def columns_of(own: Iterable[Term], every: Iterable[Term]) -> Array:
    """The indices of some terms' columns among those of more terms."""
    indices, end = {}, 0
    for term in every:
        indices[term.key], end = range(end, end + term.width), end + term.width
    return np.array([column for term in own for column in indices[term.key]], np.intp)


@dataclass(frozen=True, eq=False)
class Recipe:
    response: Variable
    terms: tuple[Term, ...]  # the intercept first, if there is one
    offset: Node | None = None
    weights: Node | None = None
    extras: Mapping[str, Node] = field(default_factory=dict)  # a kind's own values for each row, such as `groups`
    predicting: tuple[str, ...] = ()  # those of the extras that a prediction reads too
    assigned: Assigned = field(default_factory=Assigned)  # how to compute a workbench's assigned columns
    categorical: bool = False  # True if each level of the response counts, and not only the first against the rest
    random_groups: tuple[Node, ...] = ()  # those of the predictors that only say whose random effects a row has
    grouping: Variable | None = None  # a factor in no term, each of whose levels has coefficients of its own

    @property
    def intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].variables

    @cached_property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    @cached_property
    def assign(self) -> Array:
        """For each column, the index of its term."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @property
    def variables(self) -> list[Variable]:
        in_terms = dict.fromkeys(variable for term in self.terms for variable in term.variables)
        return [*in_terms, *filter(None, [self.grouping])]

    def all_random(self, labels: Iterable[str]) -> bool:
        """True if those variables are random effects, which a new level simply lacks."""
        return {variable.label for variable in self.variables if variable.random}.issuperset(labels)

    @property
    def predictors(self) -> list[Node]:
        """The expressions that a prediction needs."""
        further = [*filter(None, [self.offset]), *(self.extras[name] for name in self.predicting)]
        return [*(variable.expr for variable in self.variables), *further]

    @cached_property
    def reads(self) -> tuple[Node | None, ...]:
        """The expressions that a fit needs."""
        return self.response.expr, self.weights, *self.extras.values(), *self.predictors

    @cached_property
    def target(self) -> Term:
        """What least squares fits: the response less any offset."""
        response, offset = self.response.expr, self.offset
        return Term.of(Chain([Call("(", [response]), Call("(", [offset])], ["-"]) if offset else response)


class Frame:
    """The rows of one part of the data that a selection keeps."""

    def __init__(self, part: Dataset, selection: Selection) -> None:
        self.part, self.selection, self.rows = part, selection, selection.rows(part)
        self.count = part.count if self.rows is None else len(self.rows)

    @property
    def index(self) -> pd.Index:
        return self.part.frame.index if self.rows is None else self.part.frame.index[self.rows]

    def labelled(self, results: Array | Mapping[str, Array], padded: bool = False) -> pd.Series | pd.DataFrame:
        """Results with the data's index. If `padded`, the rows that were left out as incomplete come back as NaN."""
        out = (pd.DataFrame if isinstance(results, Mapping) else pd.Series)(results, index=self.index, copy=True)
        if not padded or not self.selection.complete:
            return out
        whole = Frame(self.part, Selection(self.selection.subset))
        present = ~any_missing(self.part, self.selection.complete)[slice(None) if whole.rows is None else whole.rows]
        return out.set_axis(np.flatnonzero(present)).reindex(range(whole.count)).set_axis(whole.index)

    def value(self, expr: Node) -> values.Vector:
        value = self.part.value(expr)
        return value if self.rows is None else values.take(value, self.rows)

    def numbers(self, expr: Node | None) -> Array | None:
        return None if expr is None else values.numbers(self.value(expr))

    def columns(self, terms: Sequence[Term]) -> Columns:
        arrays: dict[Node, Array | Numbers] = {}  # one object for each expression, so the engine sees what is shared

        def encode(variable: Variable, full: bool) -> Numbers | Coded:
            if variable.expr not in arrays:
                arrays[variable.expr] = self._encode(variable)
            if isinstance(found := arrays[variable.expr], Numbers):
                return found
            dummies = full or variable.contrast is None
            return Coded(found, np.eye(len(variable.levels or ())) if dummies else np.asarray(variable.contrast))

        return Columns([tuple(map(encode, term.variables, term.full)) for term in terms], self.count, self.rows)

    def _encode(self, variable: Variable) -> Array | Numbers:
        value = self.part.value(variable.expr)
        try:
            if variable.levels is not None:
                return encode_factor(value, variable.levels, self.rows).codes
            if not self.count:  # a column without values may be of any type
                return Numbers((np.empty(0),) * len(variable.names))
            columns = values.columns_of(value)
            if len(columns) != len(variable.names):
                raise FormulaBenchError(f"It has {len(columns)} columns, and had {len(variable.names)} in the fit.")
        except FormulaBenchError as error:
            raise FormulaBenchError(f"In {variable.label}: {error.message}", variable.expr.span) from None
        return Numbers(columns)
