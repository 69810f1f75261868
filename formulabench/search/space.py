"""The models that a search may visit: subsets of the terms of one formula, all on the same rows.

A model is a row of booleans, one for each term, and many models are a matrix. Dropping a term can change how another
is coded, so the space holds every coding that a term can take, and a model is also a choice among those columns.
"""

import functools
import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.design.formula import Formula, label, read_formula
from formulabench.design.learning import Design, encode_terms
from formulabench.design.recipe import INTERCEPT, Term
from formulabench.design.smooths import is_smooth
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.models.fit import Fit
from formulabench.rlang.tree import Call, Node

Written = tuple[Node, ...]  # a term, as the variables of a formula


class Space:
    def __init__(self, reference: Fit, design: Design, marginal: bool = True) -> None:
        """The design is of the largest model, and `reference` is any. With `marginal`, terms need their margins."""
        self.reference, self.design, self.formula = reference, design, design.plan.formula
        self.spec = reference.spec  # a fit that no formula can repeat refuses here
        self.formula.with_terms([])  # and here one whose formula is not a sum of terms
        self.terms, self.labels = self.formula.terms, self.formula.labels
        self.indices = {frozenset(term): position for position, term in enumerate(self.terms)}
        self.degrees = np.array([len(term) for term in self.terms], int)
        holds = np.zeros((len(self.terms), len(self.formula.variables)), np.float32)
        numbered = {variable: position for position, variable in enumerate(self.formula.variables)}
        for row, term in zip(holds, self.terms, strict=True):
            row[[numbered[variable] for variable in term]] = 1
        # within[i, j] is true if term i is marginal to term j, as `a` is to `a:b`.
        self.within = (holds @ holds.T == self.degrees[:, None]) & (self.degrees[:, None] < self.degrees)
        self._add_margins_of_smooths()
        codings = [list(self._codings(term, marginal)) for term in self.terms]
        self.fixed_coding = all(len(each) == 1 for each in codings)  # True if no model recodes a term
        self.coded = [INTERCEPT] * self.formula.intercept + list(itertools.chain(*codings))
        owners = [-1] * self.formula.intercept + [position for position, each in enumerate(codings) for _ in each]
        self._widths = [term.width for term in self.coded]
        self.owner = np.repeat(np.array(owners, int), self._widths)  # of each column; -1 for the intercept

    def _add_margins_of_smooths(self) -> None:
        """`s(x, by=f)` is centred in each level, so it needs `f`; `ti(x, z)` needs the smooths of `x` and of `z`."""
        smooths = {
            at: term[0] for at, term in enumerate(self.terms) if isinstance(term[0], Call) and is_smooth(term[0])
        }
        inputs = {at: {node for name, node in call.arguments if name in (None, "by")} for at, call in smooths.items()}
        for at, call in smooths.items():
            by = dict(call.arguments).get("by")
            if by and (margin := self.indices.get(frozenset([by]))) is not None and self.design.variables[by].levels:
                self.within[margin, at] = True
            self.within[[each for each in inputs if call.function == "ti" and inputs[each] < inputs[at]], at] = True

    def _codings(self, term: Written, marginal: bool) -> Iterator[Term]:
        """Every way in which `encode_terms` may code a term, whatever stands beside it."""
        variables = self.design.variables

        def is_full(node: Node) -> list[bool]:
            rest = frozenset(term) - {node}
            if variables[node].levels is None:
                return [False]
            spanned = self.formula.intercept or any(variables[other].levels for other in rest)
            if spanned and (not rest or (marginal and rest in self.indices)):
                return [False]
            rivals = (other for other in self.indices if len(other) <= len(term) and other != {*term})
            return [False, True] if any(rest <= other for other in rivals) else [True]

        for full in itertools.product(*map(is_full, term)):
            yield Term(tuple(variables[node] for node in term), full)

    def marked(self, terms: Iterable[Written]) -> Array:
        """The model that has these terms."""
        model = np.zeros(len(self.terms), bool)
        model[[self.indices[frozenset(term)] for term in terms]] = True
        return model

    def named(self, labels: Any) -> Array:
        """The terms that an option names: a label, a list of them, or a formula such as "~ a + b"."""
        found: list[Written] = []
        several = isinstance(labels, Iterable) and not isinstance(labels, str)
        for text in labels if several else [] if labels is None else [labels]:
            if isinstance(text, numbers.Number):
                raise FormulaBenchError(f"Give terms by name, not by number. Choose from: {listing(self.labels)}.")
            text = str(text)
            if (bare := f"`{text}`") in self.labels:
                text = bare
            found += read_formula(text if "~" in text else f"~{text}").terms
        for term in found:
            if frozenset(term) not in self.indices:
                raise unknown("term", label(term), self.labels)
        return self.marked(found)

    def with_margins(self, model: Array) -> Array:
        return model | self.within[:, model].any(axis=1)

    def droppable(self, model: Array) -> Array:
        return model & ~self.within[:, model].any(axis=1)

    def addable(self, model: Array) -> Array:
        return ~model & ~self.within[~model].any(axis=0)

    def written(self, model: Array, order: Array | None = None) -> tuple[Written, ...]:
        """A model's terms. `order` ranks all the terms, where that differs from the largest formula."""
        indices = model.nonzero()[0] if order is None else order[model[order]]
        return tuple(self.terms[i] for i in indices)

    def columns(self, models: Array, order: Array | None = None) -> Array:
        """For each model, which columns of `coded` it has."""
        present = np.hstack([models, np.ones((len(models), 1), bool)])[:, self.owner]
        if self.fixed_coding:
            return present
        relevant = models & self._affects_coding
        _, firsts, pattern = np.unique(np.packbits(relevant, 1), axis=0, return_index=True, return_inverse=True)
        used = np.ones((len(firsts), len(self.coded)), bool)
        for row, model in zip(used, relevant[firsts] | ~self._affects_coding, strict=True):
            terms = encode_terms(replace(self.formula, terms=self.written(model, order)), self.design.variables)
            keys = {(term.label, term.full) for term in terms}
            row[:] = [(term.label, term.full) in keys for term in self.coded]
        return np.repeat(used, self._widths, axis=1)[pattern] & present

    @functools.cached_property
    def _affects_coding(self) -> Array:
        """The terms that share a variable with a term that has a factor. No other can change a coding."""
        shared = {v for term in self.terms if any(self.design.variables[v].levels for v in term) for v in term}
        return np.array([not shared.isdisjoint(term) for term in self.terms])

    def design_of(self, model: Array, order: Array | None = None) -> Design:
        """A model's design, with the columns of `coded`: an interaction keeps the order of its variables."""
        terms = self.written(model, order)
        return self.design.with_formula(replace(self.formula.with_terms(terms), terms=terms))

    def texts(self, models: Array) -> list[str]:
        """Each model's formula."""
        head, tail = f"{self.formula.response} ~ ", "" if self.formula.intercept else " - 1"
        rights = np.full(
            len(models), "".join(f" + {offset}" for offset in (*self.formula.offsets, *self.formula.specials)), object
        )
        for at in reversed(range(0, len(self.labels), 8)):  # each choice among eight terms is written out only once
            _, firsts, choice = np.unique(np.packbits(models[:, at : at + 8], 1)[:, 0], True, True)
            pieces = [f" + {text}" for text in self.labels[at : at + 8]]
            choices = ["".join(itertools.compress(pieces, model)) for model in models[firsts, at : at + 8].tolist()]
            rights = np.array(choices, object)[choice] + rights
        return [f"{head}{right[3:] or 1}{tail}" for right in rights]

    def selected(self, formula: Formula, search: str, notes: Sequence[str] = ()) -> Fit:
        """The fit that a search returns. It says how it was chosen, and keeps no option that is for other terms."""
        warning = f"Selected by {search}. Errors and p-values ignore the selection, so they are too small."
        fit = self.reference.refit(self.design.with_formula(formula))
        fit.selected, fit.notes = (tuple(dict.fromkeys([*own, warning, *notes])) for own in (fit.selected, fit.notes))
        fit.spec = replace(fit.spec, arguments=fit.spec.arguments_for(formula), notes=fit.selected)
        return fit
