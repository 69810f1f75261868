"""From a design with smooths to its penalised solution, and the degrees of freedom that follow."""

import functools
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Recipe, Term
from formulabench.engine import irls
from formulabench.engine.columns import Array
from formulabench.engine.families import Family, Gamma, InverseGaussian, Observed, Proportion
from formulabench.engine.irls import Each
from formulabench.engine.r_factor import DIGITS, EPSILON, merge
from formulabench.engine.solve import solve
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError
from formulabench.kinds.additive.criteria import Criterion, Marginal, PredictionError, Saturated, moves_of
from formulabench.kinds.additive.learning import SmoothVariable, at_points
from formulabench.kinds.additive.penalised import Expansion, Factorised, Generalized, Linear, Problem
from formulabench.kinds.additive.penalties import Penalties
from formulabench.kinds.additive.selection import Search, Trial
from formulabench.kinds.generalized import Totals
from formulabench.models.abilities import ROUNDING, Smooth
from formulabench.models.families import GAUSSIAN
from formulabench.models.shared_factors import least_squares_factor

MAX_PENALTIES = 200


class Block(NamedTuple):
    """The columns of one smooth."""

    label: str
    term: Term
    variable: SmoothVariable
    copy: int  # among the levels of `by`
    columns: slice  # of the design
    penalties: Penalties
    given: list[float]  # its part of the model's `sp`

    @property
    def smooth(self) -> Smooth:
        """As the rest of the package sees it."""
        own, width = self.variable, len(self.penalties.axes)
        return Smooth(
            self.label, self.term, range(self.copy * width, (self.copy + 1) * width), not self.penalties.free.any(),
            functools.partial(at_points, own.basis, own.inputs), own.inputs, own.term.names, own.effects,
            own.by, own.by_levels[self.copy],
        )  # fmt: skip


def blocks_of(recipe: Recipe, select: bool, sp: list[float] | None) -> list[Block]:
    """`sp` has a value for each penalty, in order. It overrides those of the terms, unless it is negative."""
    blocks, left = [], list(sp or ())
    for position, term in enumerate(recipe.terms):
        if isinstance(variable := next(iter(term.variables), None), SmoothVariable):
            own = variable.penalties.with_null_space() if select else variable.penalties
            first, by = int(np.searchsorted(recipe.assign, position)), variable.term.by
            for copy, level in enumerate(variable.by_levels):
                label = variable.term.label + (f":{by}{level or ''}" if by else "")
                columns = slice(first + copy * len(own.axes), first + (copy + 1) * len(own.axes))
                given = [left.pop(0) if left else -1.0 for _ in own.sp]
                chosen = own.with_sp(np.where(np.less(given, 0), own.sp, given))
                blocks.append(Block(label, term, variable, copy, columns, chosen, given))
    if sp is not None and len(sp) != (count := sum(len(block.given) for block in blocks)):
        raise FormulaBenchError(f"sp has {len(sp)} values for {count} penalties. A negative one is estimated.")
    return blocks


def _saturated(each: Each, family: Family, nobs: int) -> Saturated:
    """A quasi family takes that of the normal, less its constant: the extended quasi-likelihood."""
    from scipy.special import digamma, gammaln

    def summed(work: Any) -> float:
        return sum(each(lambda part: work(part.data)))

    if not family.estimates_dispersion:
        top = 1 - EPSILON if isinstance(family, Proportion) else np.inf
        terms = summed(lambda data: family.log_terms(data, np.clip(data.y, 1e-300, top)))
        return Saturated(lambda _: terms if np.isfinite(terms) else 0.0, None)

    def used(data: Observed) -> Observed:
        return data._replace(weights=np.ones(len(data.y))) if data.weights is None else data.at(data.weights > 0)

    logs = summed(lambda data: np.log(used(data).y).sum()) if isinstance(family, Gamma | InverseGaussian) else 0.0
    if isinstance(family, Gamma):
        weights, counts = np.unique(np.concatenate(each(lambda part: used(part.data).weights)), return_counts=True)
        return Saturated(
            lambda scale: counts @ ((a := weights / scale) * (np.log(a) - 1) - gammaln(a)) - logs,
            lambda scale: counts @ ((a := weights / scale) * (digamma(a) - np.log(a))),
        )
    constant = summed(lambda data: GAUSSIAN.log_terms(data, data.y)) - 1.5 * logs
    constant -= nobs / 2 * np.log(2 * np.pi) * (family.likelihood == "density")
    return Saturated(lambda scale: constant - nobs / 2 * np.log(scale), lambda _: -nobs / 2)


class Solution:
    @one_blas_thread
    def __init__(self, design: Design, each: Each, totals: Totals, blocks: list[Block], settings: Any) -> None:
        family, self.nobs = settings["family"], totals.nobs
        if linear := family.link.name == "identity" and family.canonical:
            shared, columns = least_squares_factor(design)
            r_factor = shared[:, columns]
        else:
            r_factor = merge(each(lambda part: part.step(family, None, DIGITS).r_factor))[:-1]
        if not np.isfinite(r_factor).all():
            raise FormulaBenchError(f"No valid coefficients were found for {family}. Try another link.")
        self._choose_coordinates(r_factor[:, :-1], blocks)
        x, y = r_factor[:, :-1] @ self.axes, r_factor[:, -1]
        self.floor = (ROUNDING**2 if linear else ROUNDING / 10) * (y @ y) + 1e-300  # the deviance that rounding leaves
        problem: Problem = Linear(x, y, self.floor)
        start = problem.at(Factorised(x.T @ x, ~self.free * ((x**2).sum(axis=0) / 100 + 1e-300)).solve(y @ x))
        if not linear:
            problem = Generalized(each, family, self.axes, self.free, start.coordinates, self.floor)
            start = self._valid_start(problem, x, r_factor[:, :-1], totals)
        method, gamma = settings["method"], settings["gamma"]
        if self.nobs <= gamma * self.free.sum() and (family.estimates_dispersion or method != "GCV.Cp"):
            raise FormulaBenchError(
                f"There are too few rows: {self.nobs:,}, for {self.free.sum():,} coefficients that no penalty shrinks. "
                "Drop terms."
            )
        criterion: Criterion = PredictionError("GCV" if family.estimates_dispersion else "UBRE", self.nobs, gamma)
        if method != "GCV.Cp":
            saturated = _saturated(each, family, self.nobs)
            criterion = Marginal(method, self.nobs, gamma, saturated, self.free, self._log_scale)
        search = Search(problem, criterion, self.diagonals, self.sp, start)
        if (best := search.best(settings["maxit"])) is None:
            raise FormulaBenchError(f"The {criterion.name} score has no finite value. Lower k, or drop terms.")
        self.method, self.minimum, self.iterations = criterion.name, best.minimum, best.iterations
        self.converged = bool(best.converged or best.minimum.at.deviance < 2 * self.floor)
        self.sp[self.sp < 0] = np.exp(best.logs)
        self.coefficients = self.axes @ self.minimum.at.coordinates
        self.cov_factor = self.axes @ self.minimum.expected.inverse_factor
        self.score = float(criterion.score(self.minimum))
        self.marginal_dispersion, self._corrections = None, (0.0, 0.0)
        if isinstance(criterion, Marginal):
            self.marginal_dispersion = criterion.dispersion(self.minimum)
            self._corrections = self._uncertainty(search, best) if len(best.logs) else self._corrections

    def _choose_coordinates(self, x: Array, blocks: list[Block]) -> None:
        """Those in which the penalties are diagonal, with the unpenalised whitened, and any aliased left out."""
        width, count = x.shape[1], sum(len(block.penalties.sp) for block in blocks)
        if count > MAX_PENALTIES:
            raise FormulaBenchError(
                f"The model has {count:,} smoothing parameters, and the limit is {MAX_PENALTIES}. Merge levels of by=."
            )
        axes, diagonals, smooth = np.eye(width), np.zeros((count, width)), np.zeros(width, bool)
        self.sp, self.sp_names = np.zeros(count), list[str]()
        for label, *_, columns, own, _ in blocks:
            rows = slice(len(self.sp_names), len(self.sp_names) + len(own.sp))
            axes[columns, columns], diagonals[rows, columns], self.sp[rows], smooth[columns] = *own, True
            self.sp_names += [f"{label}{i + 1 if len(own.sp) > 1 else ''}" for i in range(len(own.sp))]
        penalised = diagonals.sum(axis=0) > 0
        free = np.concatenate([np.flatnonzero(~penalised & ~smooth), np.flatnonzero(~penalised & smooth)])
        found = solve(np.column_stack([x @ axes[:, free], np.zeros(len(x))]), np.arange(len(free) + 1))
        kept, bent = free[found.kept], np.flatnonzero(penalised)
        self.owners = np.concatenate([kept, bent])  # for each coordinate, a column of its term
        self.axes = np.hstack([axes[:, free] @ found.cov_factor, axes[:, bent]])
        self.diagonals, self.free = diagonals[:, self.owners], ~penalised[self.owners]
        self.aliased = ~smooth & ~np.isin(np.arange(width), kept)
        self.null_space = axes[:, free] @ found.null_space
        self._log_scale = 2 * np.log(np.abs(found.r_factor.diagonal())).sum()

    def _valid_start(self, problem: Generalized, x: Array, r_factor: Array, totals: Totals) -> Expansion:
        """After one step from R's starting values; or else the nearest to one mean for all."""
        if not np.isfinite((start := problem.at(problem.start)).deviance):
            flat = r_factor @ irls.constant_mean_start(problem.each, problem.family, totals.mean)
            start = problem.at(np.where(self.free, flat @ x, 0))
        if not np.isfinite(start.deviance):
            raise FormulaBenchError(f"No valid coefficients were found for {problem.family}. Try another link.")
        return start

    @property
    def diverging(self) -> Array:
        """Marks the coefficients whose variance has grown a millionfold from the start, as under separation."""
        free = self.axes[:, self.free]
        grown = free @ self.minimum.expected.inverse_factor[self.free]
        return (grown**2).sum(axis=1) > 1e6 * (free**2).sum(axis=1)

    def by_column(self, values: Array) -> Array:
        """Values of the coordinates, moved to columns of the same terms."""
        return np.bincount(self.owners, values, len(self.axes))

    @cached_property
    def reference_edf(self) -> Array:
        """For each coordinate, its share of trace(2F − FF), where the trace of F is the edf. Tests use this one."""
        lost = self.minimum.expected.inverse * self.minimum.penalty
        return 1 - np.einsum("ij,ji->i", lost, lost)

    def corrected_df(self, dispersion: float) -> float:
        """The edf, allowing that REML or ML estimated the smoothing parameters (Wood, Pya and Säfken 2016)."""
        of_mean, of_factor = self._corrections
        return float(
            min(self.minimum.edf.sum() + of_mean / (dispersion or np.inf) + of_factor, self.reference_edf.sum())
        )

    def _uncertainty(self, search: Search, best: Trial) -> tuple[float, float]:
        """What their errors add to the edf: through the coefficients (times the dispersion), and their covariance."""
        from scipy.linalg import rq

        minimum = self.minimum
        shares, information = search.shares(best.logs), minimum.at.expected
        sizes, axes = np.linalg.eigh(search.slopes(best, exact=True).hessian)
        moves = moves_of(minimum, shares) @ axes[:, sizes > 0] / np.sqrt(sizes[sizes > 0])
        of_mean = np.vdot(moves, information @ moves)
        # The rest is the change in the triangular covariance factor, under a vague prior on the logarithms.
        factor = minimum.expected.inverse_factor @ rq(self.cov_factor, mode="economic")[1].T
        whitened, of_factor = factor.T @ information @ factor, 0.0
        for penalty in (axes / np.sqrt(np.maximum(sizes, 0) + 0.1)).T @ shares:
            change = np.triu(factor.T * penalty @ factor)
            change -= np.diag(change.diagonal() / 2)
            of_factor += np.vdot(change, whitened @ change)
        return float(of_mean), float(of_factor)
