"""A smooth term and the rows that count, to a frozen basis with its penalties."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.factors import Levels
from formulabench.design.functions import FormulaEvaluator
from formulabench.design.learning import Design
from formulabench.design.limits import check_levels
from formulabench.design.recipe import Frame, Variable
from formulabench.design.source import Each
from formulabench.engine.columns import Array
from formulabench.engine.threads import one_blas_thread
from formulabench.kinds.additive.bases import BLOCK, Basis, cubic, spread_knots, state, thin_plate
from formulabench.kinds.additive.penalties import Penalties, centring, penalties_of
from formulabench.kinds.additive.terms import SmoothTerm, check_size
from formulabench.rlang import values
from formulabench.rlang.tree import Argument, Call, Literal, Node


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothVariable(Variable):
    """Its columns are those of `basis`, once for each of the `by_levels`."""

    term: SmoothTerm
    basis: Node
    penalties: Penalties  # of one copy of the basis
    inputs: tuple[Node, ...]
    by: Node | None
    by_levels: tuple[str | None, ...]
    effects: tuple[str, ...] | None  # what each column is, if they are random effects
    can_grow: bool  # True if the distinct values allow a larger k
    stretch: float  # of a thin plate surface: the larger range of its variables over the smaller


def standing_for(inputs: Sequence[Node]) -> Node:
    """What the plan reads for a smooth, so that the rows that count are those that have all its variables."""
    return inputs[0] if len(inputs) == 1 else Call(".inputs", inputs)


class _WithValues(FormulaEvaluator):
    def __init__(self, known: dict[Node, Array]) -> None:
        super().__init__(lambda node: getattr(node, "value", None))
        self.known = known

    def evaluate(self, node: Node, env: None) -> Any:
        return values.from_python(self.known[node]) if node in self.known else super().evaluate(node, env)


def at_points(basis: Node, inputs: Sequence[Node], points: Sequence[Array]) -> tuple[Array, ...]:
    """The columns of a basis, at given values of its variables."""
    return values.columns_of(_WithValues(dict(zip(inputs, points, strict=True)))(basis))


class _Learner:
    def __init__(self, term: SmoothTerm, expr: Node, design: Design) -> None:
        self.term, self.expr, self.design, self.can_grow, self.stretch = term, expr, design, False, 1.0
        self.frames, self.factors = design.over(lambda frame: frame, [expr]), list[Variable]()
        read = expr.children if len(term.names) + bool(term.by) > 1 else (expr,)
        self.inputs, self.by = read[: len(term.names)], read[-1] if term.by else None

    def check_columns(self) -> None:
        term, expr = self.term, self.expr

        def width(frame: Frame) -> int:
            return len(x.columns) if values.is_matrix(x := frame.part.value(expr)) else 1

        if max(self.frames(width)) > len(term.names) + bool(term.by):
            raise term.problem("each variable of a smooth must be one column. It makes its own basis.")

    def levels(self, expr: Node, name: str) -> tuple[Levels, tuple[str, ...]] | None:
        """Of a factor on the rows that count, with those that it has on any row. None for numbers."""

        def of_part(frame: Frame) -> tuple[Levels, Levels] | None:
            x = frame.part.value(expr)
            return (Levels.of(x, frame.rows), Levels.of(x)) if isinstance(x, values.Factor) else None

        if not (parts := list(filter(None, self.frames(of_part)))):
            return None
        own, every = (Levels.merged(each) for each in zip(*parts, strict=True))
        if len(own.used) < 2:
            raise self.term.problem(f"{name} has only one level ({own.used[0]!r}) in the rows used. Take it out.")
        check_size(len(own.used), str(self.term.written))
        check_levels(Node(name, self.term.written.span), own.used, own.kind == "text", self.design.count)
        self.factors.append(Variable(self.term.written.text, expr, (name,), own.used))
        return own, every.used

    def distinct(self, positions: Sequence[int]) -> tuple[Array, Array]:
        """The distinct points of some of the variables, in order; and the mean of all the points."""
        exprs, term = [self.inputs[at] for at in positions], self.term

        def unique(points: Array) -> Array:
            return np.unique(points, axis=0) if len(exprs) > 1 else np.unique(points)[:, None]

        def of_part(frame: Frame) -> tuple[Array, Array]:
            for at, expr in zip(positions, exprs, strict=True):
                if isinstance(frame.part.value(expr), values.Factor):
                    raise term.problem(
                        f"{(name := term.names[at])} is text or a factor. For a curve at each of its levels, write "
                        f's(x, by={name}); for a random effect, s({name}, bs="re"); for numbers, as.numeric({name}).'
                    )
            points = np.column_stack([values.numbers(frame.value(expr)) for expr in exprs])
            # A surface's knots are drawn in the order of their digits, so its centre must have R's last ones.
            return unique(points), points.sum(axis=0, dtype=np.longdouble if len(exprs) > 1 else float)

        parts, sums = zip(*self.frames(of_part), strict=True)
        return unique(np.vstack(parts)) if parts[1:] else parts[0], (np.sum(sums, axis=0) / self.design.count).astype(
            float
        )

    def blocks(self, margins: Sequence[Basis], inputs: Sequence[Node]) -> Each[Array]:
        """A way to run work on transposed blocks of a basis, in any order. They stay out of the data's cache."""

        def build(frame: Frame) -> Callable[[], Iterator[Array]]:
            points = [values.numbers(frame.value(x)) for x in inputs]
            if len(margins) == 1 and margins[0].knots is not None:
                return functools.partial(margins[0].by_piece, np.sort(points[0]))
            columns = at_points(_product(margins), inputs, points)
            return lambda: (np.array([x[at : at + BLOCK] for x in columns]) for at in range(0, frame.count, BLOCK))

        each = self.design.over(build, [self.expr])
        return lambda work: list(itertools.chain(*each(lambda blocks: list(map(work, blocks())))))

    def margin(self, at: int) -> Basis:
        term, whole = self.term, self.term.written.function == "s"
        positions, bs, k = range(len(self.inputs)) if whole else [at], term.bs[at], term.k[at]
        (distinct, centre), name = self.distinct(positions), " and ".join(term.names[i] for i in positions)
        knots = term.knots[at]
        if knots is not None and len(knots) == 2:  # the ends of a cycle
            if distinct[0, 0] < knots[0] or distinct[-1, 0] > knots[1]:
                raise term.problem(f"{name} has values outside its cycle, {knots[0]:g} to {knots[1]:g}. Widen knots=.")
            distinct, knots = np.union1d(distinct, knots)[:, None], None
        if (count := len(distinct)) < k:
            advice = f"Give k={count} or less" if count > 2 + (bs == "cc" or len(positions) > 1) else "Use a plain term"
            raise term.problem(
                f"there are only {count:,} distinct values of {name} for k = {k} basis functions. {advice}."
            )
        self.can_grow |= count > k
        if len(positions) > 1 and np.linalg.matrix_rank((distinct - centre) / (np.ptp(distinct, axis=0) + 1e-300)) < 2:
            raise term.problem(f"{name} lie on one line, so they have no surface. Smooth one of them.")
        if bs == "tp":
            self.stretch = np.ptp(distinct, axis=0).max() / np.ptp(distinct, axis=0).min()
            basis = thin_plate(tuple(self.inputs[i] for i in positions), distinct, centre, k)
        else:
            basis = cubic(self.inputs[at], spread_knots(distinct[:, 0], k) if knots is None else knots, bs == "cc")
        if term.written.function == "ti":
            basis = basis.times(
                centring(np.sum(self.blocks([basis], [self.inputs[at]])(lambda x: x.sum(axis=1)), axis=0))
            )
        if bs == "tp" and not whole:  # in a product, the coefficients must be heights, as those of the cubics are
            even = np.linspace(distinct[0, 0], distinct[-1, 0], basis.root.shape[1])
            basis = basis.times(np.linalg.inv(np.column_stack(at_points(basis.expr, [self.inputs[at]], [even]))))
        return basis

    def spline(self, centred: bool) -> tuple[Node, Penalties]:
        margins = [self.margin(at) for at in range(len(self.term.bs))]
        each = self.blocks(margins, self.inputs)
        scales = np.ones(math.prod(margin.root.shape[1] for margin in margins))
        if self.term.written.function == "s" and self.term.bs == ("tp",):  # each column gets a mean square of 1
            scales = np.sqrt(self.design.count / np.sum(each(lambda x: np.vecdot(x, x)), axis=0))
            margins = [margins[0].times(np.diag(scales))]
        totals, row_norms = zip(*each(lambda x: (x.sum(axis=1), (scales @ np.abs(x)).max())), strict=True)
        penalties = penalties_of(margins, max(row_norms))
        combinations = np.eye(len(scales))
        if centred:
            sums = np.sum(totals, axis=0) * scales
            combinations, penalties = centring(sums), penalties.constrained(sums)
        if margins[1:]:
            return _product(margins, *[state("combinations", combinations)] * centred), penalties
        return margins[0].times(combinations).expr, penalties

    def random_effects(self) -> tuple[Node, Penalties, tuple[str, ...]]:
        """A column for each combination of levels, times any numbers. The first factor varies fastest."""
        term, margins, levels, slopes = self.term, list[Node](), [], []
        for expr, name in zip(self.inputs[::-1], term.names[::-1], strict=True):
            if found := self.levels(expr, name):
                margins.append(_indicators(expr, found[0].used, found[1]))
                levels.append(found[0].used)
            else:
                slopes.append(expr)
        if not levels:
            raise term.problem(f"a random effect needs groups, and these are numbers. Write factor({term.names[0]}).")
        check_size(count := math.prod(map(len, levels)), str(term.written))

        def largest(frame: Frame) -> float:
            return np.abs(math.prod((values.numbers(frame.value(x)) for x in slopes), start=np.ones(1))).max(initial=0)

        penalties = Penalties(np.eye(count), np.full((1, count), max(self.frames(largest)) ** 2 or 1), np.array([-1.0]))
        effects = tuple(":".join(each[::-1]) for each in itertools.product(*levels))
        return Call(".tensor", [*margins, *slopes]), penalties, effects


def _indicators(expr: Node, levels: tuple[str, ...], known: tuple[str, ...]) -> Node:
    return Call(".indicators", [expr, Argument("levels", Literal(levels)), Argument("known", Literal(known))])


def _product(margins: Sequence[Basis], *further: Argument) -> Node:
    return Call(".tensor", [*(margin.expr for margin in margins), *further]) if margins[1:] else margins[0].expr


@one_blas_thread
def learn_smooth(term: SmoothTerm, expr: Node, design: Design) -> SmoothVariable:
    """`expr` is `standing_for` its variables, frozen."""
    learner, effects = _Learner(term, expr, design), None
    learner.check_columns()
    by, by_levels = learner.by, tuple[str | None, ...]([None])
    multiplier = by
    if by and (found := learner.levels(by, str(term.by))):
        by_levels = used = found[0].used[found[0].ordered :]  # the first of ordered levels is the reference
        multiplier = _indicators(by, used, found[1])
    check_size(len(by_levels) * math.prod(term.k), str(term.written))
    if term.bs == ("re",):
        basis, penalties, effects = learner.random_effects()
    else:  # a curve that multiplies a number keeps its level, which the intercept cannot stand for
        basis, penalties = learner.spline(term.written.function != "ti" and not (by and multiplier is by))
    width = len(penalties.axes)
    check_size(len(by_levels) * width, str(term.written))
    penalties = penalties.with_sp(np.array(term.sp or penalties.sp) * (not term.fx))
    columns: dict[str, Any] = {"expr": Call(".tensor", [multiplier, basis]) if multiplier else basis}
    columns["factors"] = tuple(learner.factors)
    if effects and expr == learner.inputs[0]:  # one factor, which can stay codes
        columns = {"expr": expr, "levels": effects, "contrast": np.eye(width), "coding": "random"}
    return SmoothVariable(
        term.written.text,
        names=tuple(f"{'' if at is None else f':{at}'}.{j + 1}" for at in by_levels for j in range(width)),
        smooth=True, term=term, basis=basis, penalties=penalties, inputs=learner.inputs, by=by, by_levels=by_levels,
        effects=effects, random=bool(effects), can_grow=learner.can_grow, stretch=learner.stretch,
        **columns,
    )  # fmt: skip
