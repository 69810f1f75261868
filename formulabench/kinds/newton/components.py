"""What those kinds have in common: components, each a linear predictor in some of the design's columns."""

import abc
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from formulabench.design.formula import Formula
from formulabench.design.learning import Design, encode_terms
from formulabench.design.recipe import Frame, Recipe, Term
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.newton import Block, Maximum, Predictor
from formulabench.engine.threads import cached_property, parallel
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.estimate import Estimate, FittedRows, observe
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import orthogonal, warn_if_aliased
from formulabench.models.parameters import Label, Parameters
from formulabench.models.records import Record
from formulabench.models.shared_factors import column_basis
from formulabench.models.summaries import Summary
from formulabench.options import checks_options, whole_number
from formulabench.rlang.tree import Call, Node, joined
from formulabench.tables import render

SECOND_OFFSET = "the offset of the second part"
_BLOCK_CELLS = 2**17  # so that a block's columns stay in the cache
_STEP = 1e-5  # in a linear predictor


@dataclass(frozen=True, eq=False)
class ComponentsEstimate(Estimate):
    """Parameters that belong to no column, such as thresholds, are its constants."""

    null_space: Array  # a row for each parameter
    options: Mapping[str, Any]  # those that shape its predictions, as plain data

    types: ClassVar[tuple[str, ...]] = ("response",)

    @property
    @abc.abstractmethod
    def components(self) -> Sequence[str]: ...

    @abc.abstractmethod
    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        """The prediction, from the linear predictors."""

    @cached_property
    def _indices(self) -> list[tuple[Array, Array]]:
        """For each component, those of its parameters and of their columns."""
        labels = self.parameters.described
        own = [
            [i for i, x in enumerate(labels) if x.component == name and x.column is not None]
            for name in self.components
        ]
        return [(np.array(at, int), np.array([labels[i].column for i in at], int)) for at in own]

    @cached_property
    def _constants(self) -> Array:
        return np.flatnonzero([label.column is None for label in self.parameters.described])

    def _by_column(self, values: Array) -> Iterator[Array]:
        """For each component, rows of values for the parameters as rows for the design's columns."""
        for at, columns in self._indices:
            out = np.zeros((len(self.recipe.names), *values.shape[1:]))
            out[columns] = values[at]
            yield out

    def predictors(self, rows: FittedRows, coefficients: Array | None = None) -> tuple[list[Array], Array]:
        """The linear predictors and the constants."""
        chosen = np.nan_to_num(self.parameters.estimates if coefficients is None else coefficients)
        etas = [rows.layout.times(each) for each in self._by_column(chosen)]
        for k, offset in enumerate(offsets(rows.frame, self.recipe)):
            etas[k : k + 1] = [eta + offset for eta in etas[k : k + 1]]
        return etas, chosen[self._constants]

    @np.errstate(all="ignore")
    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        return self.outcome(type, *self.predictors(rows, coefficients))

    @np.errstate(all="ignore")
    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        """By the chain rule, so that each linear predictor is moved once, however many coefficients it has."""
        (etas, constants), found = (
            self.predictors(rows),
            np.zeros((weights.shape[0], rows.mu[:1].size, len(self.parameters))),
        )

        def slopes(moved: Callable[[float], tuple[Any, Array]]) -> Array:
            high, low = (self.outcome(type, *moved(step)) for step in (_STEP, -_STEP))
            return (high - low).reshape(len(high), -1) / (2 * _STEP)

        for k, (at, columns) in enumerate(self._indices):
            along = slopes(lambda step: ([eta + step * (i == k) for i, eta in enumerate(etas)], constants))  # noqa: B023
            for outcome, slope in enumerate(along.T):
                found[:, outcome, at] = (weights * slope) @ rows.x[:, columns]
        for unit, at in zip(np.eye(len(constants)), self._constants, strict=True):
            found[..., at] = weights @ slopes(lambda step: (etas, constants + step * unit))  # noqa: B023
        return found if rows.mu.ndim > 1 else found[:, 0]

    def estimable(self, combinations: Array) -> Array:
        return orthogonal(combinations, self.null_space)

    def check(self, rows: FittedRows) -> None:
        warn_if_aliased(rows, np.hstack(list(self._by_column(self.null_space))))


class NumbersEstimate(ComponentsEstimate):
    """Of a response that is a number, and so has residuals and quantiles."""

    residual_types = ("pearson", "response")

    @abc.abstractmethod
    def law_of(self, rows: FittedRows) -> Any:
        """Each row's distribution, with the methods of SciPy's."""

    def distribution(self, rows: FittedRows) -> tuple[Any, Array]:
        return self.law_of(rows), rows.y

    def quantiles(self, rows: FittedRows, chances: Sequence[float]) -> list[Array]:
        return list(map(self.law_of(rows).ppf, chances))

    def residuals(self, rows: FittedRows, type: str) -> Array:
        raw = rows.y - rows.mu
        return raw * np.sqrt(rows.prior_weights / self.response_variance(rows)) if type == "pearson" else raw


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


def profile_limits(evaluate: newton.Objective, best: Maximum, combinations: Array, reach: float) -> Array:
    """A lower and an upper limit for each row; NaN for a row of zeros, which is aliased."""
    limit = functools.partial(newton.profile_limit, evaluate, best)
    return np.reshape(
        [limit(row, side * reach) if row.any() else np.nan for row in combinations for side in (-1, 1)], (-1, 2)
    )


def warn_unless_converged(fit: Any) -> None:
    if not fit.converged:
        warn(f"The fit of {fit.formula} did not converge in {fit.iter} iterations. Raise maxit=, or simplify it.")


class NewtonFit(Fit):
    """A subclass finds a `Maximum`, and passes it to `conclude`."""

    estimate: ComponentsEstimate
    estimate_type: ClassVar[type[ComponentsEstimate]]
    parts: Sequence[Sequence[Term]] = ()  # the terms on each side of a `|`
    unbounded_cause = "as happens under separation"

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 100) -> dict[str, Any]:
        return {"maxit": whole_number("maxit", maxit, 1)}

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The optimum is found to all its digits, so R's controls have no effect."""
        return {name: x for name, x in options.items() if name not in ("maxit", "reltol", "abstol", "trace")}

    @property
    def own_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.spec.settings.items() if name != "maxit"}

    def maximise(self, evaluate: newton.Objective, *starts: Array) -> Maximum:
        """The highest maximum that the starts lead to."""
        found = [newton.maximise(evaluate, start, self.spec.settings["maxit"]) for start in starts]
        if not np.isfinite((best := max(found, key=lambda each: each.point.value + 1e-8 * each.converged)).point.value):
            raise FormulaBenchError(
                f"The likelihood of {self.formula} is not finite. Check the response and any offset."
            )
        return best

    def conclude(self, best: Maximum, labels: Sequence[Label], matrix: Array, null_space: Array) -> None:
        """`matrix` leads from the maximum's coefficients to the parameters. Its rows of zeros are those aliased."""
        self.iter, self.converged, self.rank = best.iterations, best.converged, len(best.coefficients)
        estimates = np.where(matrix.any(axis=1), matrix @ best.coefficients, np.nan)
        unbounded = best.diverging(matrix) & best.converged
        parameters = Parameters(self.recipe, estimates, matrix @ best.cov_factor, labels=labels, unbounded=unbounded)
        self.estimate = self.estimate_type(self.recipe, parameters, null_space, self.own_options)
        warn_unless_converged(self)

    @property
    def reported(self) -> Array:
        return np.flatnonzero([label.column is not None for label in self.parameters.described])

    def by_component(self) -> list[Recipe]:
        shifts = self.recipe.offset, self.recipe.extras.get(SECOND_OFFSET)
        parts = zip(self.parts, shifts, strict=False)
        return [replace(self.recipe, terms=tuple(terms), offset=shift) for terms, shift in parts] or [self.recipe]

    def caveats(self, name: str = "The fit") -> list[str]:
        if not self.unidentified:
            return super().caveats(name)
        return [
            f"{name} has no finite estimate of {listing(self.unidentified)}, {self.unbounded_cause}. Their values and "
            "errors only say where the iterations stopped. The likelihood is still valid."
        ]

    def heading(self, component: str) -> str:
        """In the summary."""
        return "Coefficients:"

    @checks_options
    def summary(self) -> Summary:
        return ComponentsSummary(self)

    def record(self) -> Record:
        return {"options": dict(self.estimate.options), "null_space": write_numbers(self.estimate.null_space)}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        null_space = read_numbers(record["null_space"]).reshape(len(parameters), -1)
        return cls.estimate_type(parameters.recipe, parameters, null_space, record["options"])


class ComponentsSummary(Summary):
    """A table for each component, whose rows go by the names of their columns."""

    fit: NewtonFit

    def body(self) -> list[str]:
        labels, lines = self._parameters.described, list[str]()
        for component in dict.fromkeys(label.component for label in labels):
            own = [label.component == component for label in labels]
            names = [
                x.name if x.column is None else self.fit.recipe.names[x.column]
                for x in labels
                if x.component == component
            ]
            grid = self._all[own].set_axis(names).grid()
            lines += [self.fit.heading(component), render.text(grid._replace(legend="")), ""]
        return [*lines[:-1], *filter(None, [(legend := self._all.grid().legend) and "---", legend])]
