"""An additive model's summary, the tests of its terms, and whether its bases are large enough."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.kinds.additive.penalised import Factorised
from formulabench.kinds.additive.significance import Test, curve_test, neighbour_test, variance_test
from formulabench.kinds.additive.solution import Block
from formulabench.models.abilities import overdispersion_notes
from formulabench.models.distributions import f_tail
from formulabench.models.estimate import FittedRows
from formulabench.models.parameters import whitened
from formulabench.models.summaries import Summary
from formulabench.rlang import values
from formulabench.tables import Table, render
from formulabench.tables.numbers import format_number

_SAMPLE = 5_000  # rows, among which neighbours are compared
_CROWDED = 0.9  # of its basis's size, an edf at which the penalty no longer sets a smooth's shape
_STRETCHED = 30
_PATTERN = 0.001  # a p-value; several smooths are checked at every fit, so it is strict


def _random_effects_test(fit: Any, block: Block, x: Array) -> Test:
    """Under the null hypothesis, any other random effects still vary, and add to the variance of the estimates."""
    solution, minimum = fit.solution, fit.solution.minimum
    every = np.arange(len(solution.axes))
    own = np.isin(solution.owners, every[block.columns])
    others = [every[each.columns] for each in fit.blocks if each.variable.effects and each is not block]
    random = np.isin(solution.owners, np.concatenate([[], *others])) & ~solution.free
    information, inverse = x.T @ x, minimum.expected.inverse[own]
    scatter = information + information[:, random] / minimum.penalty[random] @ information[random]
    coordinates = minimum.at.coordinates[own] / np.sqrt(fit.sig2)
    fixed = np.flatnonzero(~random)
    spread = Factorised(scatter[np.ix_(fixed, fixed)], minimum.penalty[fixed]).inverse[np.ix_(own[fixed], own[fixed])]
    return variance_test(coordinates, spread, inverse @ scatter @ inverse.T, fit.parameters.df)


@one_blas_thread
@np.errstate(all="ignore")
def _smooth_tests(fit: Any) -> Iterator[Test]:
    solution, parameters, terms = fit.solution, fit.parameters, fit.recipe.terms
    reference, factor = solution.by_column(solution.reference_edf), parameters.scaled_factor()
    x = merge(fit.reduce(lambda rows: r_factor_of(rows.frame.columns(terms), rows.working_weights)))
    for block in fit.blocks:
        own = block.columns
        if not fit.sig2 > 0:
            yield Test(reference[own].sum(), np.nan, np.nan)
        elif block.penalties.free.any():
            yield curve_test(x[:, own], solution.coefficients[own], factor[own], reference[own].sum(), parameters.df)
        else:
            yield _random_effects_test(fit, block, x @ solution.axes)


def _tests_table(fit: Any, labels: list[str], edf: Any, tests: list[Test], **look: Any) -> Table:
    df, statistic, p = np.reshape(tests, (-1, 3)).T
    shown = {"F": statistic / np.where(df > 0, df, np.nan)} if fit.parameters.df < np.inf else {"Chi.sq": statistic}
    columns = {"edf": np.asarray(edf, float), "Ref.df": df, **shown, "p-value": p}
    return Table.of(columns, labels, layout="coefficients", **look)


def term_tests(fit: Any) -> Table:
    """Wald's test of each parametric term, and then the tests of the smooths."""
    parameters, labels, tests = fit.parameters, [], []
    smooth, unit = {block.term for block in fit.blocks}, np.eye(len(parameters))
    for position, term in enumerate(fit.recipe.terms):
        own = (fit.recipe.assign == position) & ~parameters.aliased
        if term.variables and term not in smooth and own.any():
            z = whitened(parameters.estimates[own], parameters.factor_of(unit[own]))
            labels.append(term.label)
            tests.append(Test(len(z), float(z @ z), f_tail(z @ z / len(z), len(z), parameters.df)))
    summary = fit.summary()
    heading = [*fit.heading(), "", "Approximate tests of each term, after all the others:"]
    edf, notes = [*(test.df for test in tests), *fit.edf], summary.remarks()
    return _tests_table(fit, [*labels, *fit.edf.index], edf, [*tests, *summary.tests], heading=heading, notes=notes)


def k_check(fit: Any) -> Table:
    smooths, share = fit.smooths, min(1, _SAMPLE / fit.nobs)

    def sampled(rows: FittedRows) -> list[Array]:
        frame, residuals = rows.frame, rows.residuals("pearson")
        order = np.random.default_rng(frame.part.number).permutation(np.flatnonzero(rows.prior_weights > 0))
        found = []
        for smooth in smooths:
            own = order if smooth.by_level is None else order[smooth.at_level(frame)[order]]
            own = own[: int(np.ceil(len(order) * share))]
            inputs = [] if smooth.levels else [values.numbers(frame.value(expr))[own] for expr in smooth.inputs]
            sign = 1 if smooth.by is None or smooth.by_level else np.sign(values.numbers(frame.value(smooth.by))[own])
            found.append(np.column_stack([*inputs, sign * residuals[own]]))
        return found

    samples = map(np.vstack, zip(*fit.reduce(sampled), strict=True))
    tests = [neighbour_test(x[:, :-1], x[:, -1]) if min(x.shape) > 1 else (np.nan, np.nan) for x in samples]
    index, p = np.reshape(tests, (-1, 2)).T
    columns = {"k'": [len(each.columns) for each in smooths], "edf": fit.edf.to_numpy(), "k-index": index, "p-value": p}
    return Table.of(columns, fit.edf.index, layout="coefficients")


def basis_notes(fit: Any) -> list[str]:
    notes = []
    for block, (size, edf, index, p) in zip(fit.blocks, fit.k_check.to_numpy(), strict=True):
        signs = {
            f"it uses {edf:.3g} of its {size:g} degrees of freedom": edf > max(_CROWDED * size, size - 1, 3)
            and (block.penalties.sp < 0).any(),
            f"neighbouring residuals are alike (k-index {index:.2f})": p < _PATTERN,
        }
        if block.variable.can_grow and (seen := [sign for sign, holds in signs.items() if holds]):
            notes.append(
                f"k may be too small for {block.label}: {', and '.join(seen)}. Double k, and see if the fit changes."
            )
        if (stretch := block.variable.stretch) > _STRETCHED:
            notes.append(
                f"{block.label} takes its variables to share a unit, but one has {stretch:,.0f} times the range of the "
                "other, which it then all but ignores. te() needs no common unit."
            )
    return notes if fit.deviance > fit.solution.floor else []


class AdditiveSummary(Summary):
    """`p_table` has the parametric coefficients, and `s_table` a test of each smooth."""

    def __init__(self, fit: Any) -> None:
        super().__init__(fit)
        self.p_table = self.coefficients
        self.p_coeff, self.p_t, self.p_pv = (self.p_table.iloc[:, j] for j in (0, 2, 3))
        self.edf, self.n, self.residual_df, self.scale = fit.edf.to_numpy(), fit.nobs, fit.df_residual, fit.sig2
        self.method, self.sp_criterion, self.family = fit.method, fit.gcv_ubre, fit.family

    @property
    def cov_scaled(self) -> pd.DataFrame:
        return self.cov_unscaled * self.dispersion

    @cached_property
    def tests(self) -> list[Test]:
        return list(_smooth_tests(self.fit))

    @cached_property
    def s_table(self) -> Table:
        return _tests_table(self.fit, list(self.fit.edf.index), self.edf, self.tests)

    @property
    def s_pv(self) -> Array:
        return self.s_table["p-value"].to_numpy()

    @cached_property
    def r_sq(self) -> float:
        """Adjusted: one less the ratio of the variances of the weighted response, about the fit and about its mean."""
        mean, n = self.fit.totals.mean, self.n

        def sums(rows: FittedRows) -> Array:
            both = np.sqrt(rows.prior_weights) * (rows.y - np.array([rows.mu, np.full(len(rows.y), mean)]))
            return np.array([both.sum(axis=1), (both**2).sum(axis=1)])

        totals, squares = np.sum(self.fit.reduce(sums), axis=0)
        left, whole = squares - totals**2 / n
        return float(1 - left / whole * (n - 1) / self.residual_df) if whole > 0 else np.nan

    @property
    def dev_expl(self) -> float:
        return 1 - self.fit.deviance / (self.fit.null_deviance or np.nan)

    def caveats(self) -> list[str]:
        return [*super().caveats(), *overdispersion_notes({"The fit": self.fit})]

    def remarks(self) -> list[str]:
        return [*super().remarks(), *self.fit.basis_notes()]

    def __repr__(self) -> str:
        lines = self.fit.heading()
        tables = {"Parametric coefficients:": self._all, "Approximate significance of smooth terms:": self.s_table}
        for title, table in tables.items():
            lines += ["", title, render.text(table.grid())] if len(table) else []
        name = "-REML" if self.method == "REML" else "-ML" if self.method == "ML" else self.method
        lines += [
            "",
            f"R-sq.(adj) = {self.r_sq:6.3g}   Deviance explained = {100 * self.dev_expl:4.3g}%",
            f"{name} = {self.sp_criterion:6.5g}  Scale est. = {format_number(self.scale, 5):<8}  n = {self.n}",
            *self.omitted(),
        ]
        remarks = render.wrap(self.remarks())
        return "\n".join([*lines, "", *remarks] if remarks else lines)
