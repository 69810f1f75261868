"""Tukey's honest significant differences, as R makes them from a table of means."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.recipe import Term
from formulabench.effects.adjustments import TestFamily
from formulabench.effects.contrasts import MAX_CONTRASTS
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds import as_fit
from formulabench.models.abilities import LeastSquares, refusal
from formulabench.models.estimate import FittedRows
from formulabench.models.summaries import Printout
from formulabench.options import Names, check_options, checks_options, listed
from formulabench.rlang import values
from formulabench.tables import Table, render


class TukeyTables(Printout, dict[str, Table]):
    """A table for each term."""

    def __init__(self, tables: dict[str, Table], call: str, level: float, notes: list[str]) -> None:
        super().__init__(tables)
        self.call, self.conf_level, self.notes = call, level, notes

    def __repr__(self) -> str:
        top = ["  Tukey multiple comparisons of means", f"    {100 * self.conf_level:g}% family-wise confidence level"]
        tables = (f"${term}\n{table}\n" for term, table in self.items())
        return "\n".join([*top, "", f"Fit: {self.call}", "", *tables, *render.wrap(self.notes)]).rstrip()


def _cell_means(fit: LeastSquares, term: Term) -> tuple[Array, Array]:
    """Of the part of the fit that the term and its margins add, in their order; and the rows in each cell."""
    recipe, solution, shape = fit.recipe, fit.solution, [len(v.levels or ()) for v in term.variables]
    own = np.array([each is term or each.within(term) for each in recipe.terms])[recipe.assign[solution.kept]]
    coefficients = solution.cov_factor @ (solution.effects * own)

    def of_part(rows: FittedRows) -> Array:
        factors = (values.as_factor(rows.frame.value(v.expr)).relevel(v.levels or ()) for v in term.variables)
        cells = np.ravel_multi_index([factor.codes for factor in factors], shape, order="F")
        return np.array([np.bincount(cells, x, np.prod(shape)) for x in (rows.layout.times(coefficients), None)])

    sums, counts = np.sum(fit.reduce(of_part), axis=0)
    return sums / np.where(counts > 0, counts, np.nan), counts


def _differences(fit: LeastSquares, term: Term, level: float, ordered: bool) -> Table:
    names = [":".join(cell[::-1]) for cell in itertools.product(*(v.levels or () for v in term.variables[::-1]))]
    if len(names) * (len(names) - 1) > 2 * MAX_CONTRASTS:
        raise FormulaBenchError(f"{term.label} has over {MAX_CONTRASTS:,} pairs of means. Leave it out, with which=.")
    means, counts = _cell_means(fit, term)
    order = np.argsort(means, kind="stable") if ordered else np.arange(len(means))
    low, high = (order[each] for each in np.triu_indices(len(means), 1))
    family, df = TestFamily("tukey", np.zeros((len(low), 0)), len(means)), np.full(len(low), float(fit.df_residual))
    with np.errstate(all="ignore"):
        difference, errors = (
            means[high] - means[low],
            np.sqrt(fit.parameters.dispersion * (1 / counts[high] + 1 / counts[low])),
        )
        reach, p = family.critical(level, df) * errors, family.p_values(difference / errors, df)
    columns = {"diff": difference, "lwr": difference - reach, "upr": difference + reach, "p adj": p}
    return Table.of(columns, pd.Index(f"{names[a]}-{names[b]}" for a, b in zip(high, low, strict=True)))


def _is_orthogonal(fit: LeastSquares, term: Term) -> bool:
    """True if the term's differences are the same whether it comes before the other terms or after them."""
    solution, terms = fit.solution, fit.recipe.terms
    owners = fit.recipe.assign[solution.kept]
    mains = np.array([len(each.variables) == 1 and not {*each.variables} <= {*term.variables} for each in terms])[
        owners
    ]
    own = np.array([len(each.variables) == 1 and {*each.variables} <= {*term.variables} for each in terms])[owners]
    centred = solution.r_factor[fit.recipe.intercept :]
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return bool(np.abs(unit[:, own].T @ unit[:, mains]).max(initial=0) < 1e-8)


@checks_options
def TukeyHSD(model: Any, which: Names = None, ordered: bool = False, conf_level: float = 0.95) -> TukeyTables:
    """Every difference between the means of each term of factors, or of those in `which`, with Tukey's intervals.

    `ordered` sorts the levels by their means. For unbalanced designs, covariates or error strata, use `emmeans`.

    >>> fb.TukeyHSD(fb.aov("weight ~ group", fb.data("PlantGrowth")))["group"]
                diff        lwr       upr     p adj
    trt1-ctrl -0.371 -1.0622161 0.3202161 0.3908711
    trt2-ctrl  0.494 -0.1972161 1.1852161 0.1979960
    trt2-trt1  0.865  0.1737839 1.5562161 0.0120064
    """
    fit = as_fit(model)
    if not isinstance(fit, LeastSquares) or fit.recipe.weights or not fit.df_residual:
        raise refusal(fit, "TukeyHSD()", "a linear model without Error() or weights. Use pairs(emmeans(fit, ...))")
    terms = {t.label: t for t in fit.recipe.terms if t.variables and all(variable.levels for variable in t.variables)}
    if not terms:
        raise FormulaBenchError("The model has no term of factors alone. Write a numeric group as factor(group).")
    check_options(chosen := listed(which) or list(terms), terms, "term of factors")
    skewed = [label for label in chosen if not _is_orthogonal(fit, terms[label])]
    note = f"The differences of {listing(skewed)} are not fully adjusted for the other terms, since the design is not "
    note += "balanced. Use pairs(emmeans(fit, ...))."
    tables = {label: _differences(fit, terms[label], conf_level, ordered) for label in chosen}
    return TukeyTables(tables, fit.call, conf_level, [note] if skewed else [])
