"""Simultaneous tests of linear hypotheses, as multcomp's `glht` makes them (Hothorn, Bretz and Westfall 2008)."""

import itertools
import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.effects.letters import letters
from formulabench.effects.quantities import Estimates, Quantities
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of, unknown
from formulabench.inference.covariance import with_vcov
from formulabench.inference.linear_hypothesis import read_hypothesis, spell
from formulabench.models.abilities import Multilevel
from formulabench.models.fit import Fit
from formulabench.models.summaries import Printout
from formulabench.tables import Table


@dataclass(frozen=True)
class Comparisons:
    """R's `mcp`: by factor, "Tukey", "Dunnett", "Sequen", or a matrix with a column for each level."""

    factors: Mapping[str, Any]


def _written(levels: tuple[str, ...], equations: list[Any]) -> pd.DataFrame:
    """From the likes of "B - A = 0"."""
    from patsy import DesignInfo, PatsyError

    try:
        found = DesignInfo(levels).linear_constraint([str(each).replace("==", "=") for each in equations])
    except PatsyError as error:
        raise FormulaBenchError(f"mcp() cannot read {listing(equations)}: {error.message}.") from None
    if found.constants.any() or len(found.coefs) != len(equations):
        raise FormulaBenchError('Write each contrast as in "B - A = 0", and give any other values as rhs =.')
    return pd.DataFrame(found.coefs, [str(each).partition("=")[0].strip() for each in equations])


def _among_levels(levels: tuple[str, ...], asked: Any) -> pd.DataFrame:
    count, unit = len(levels), np.eye(len(levels))
    if isinstance(asked, str | list) and "=" in str(asked):
        return _written(levels, np.ravel(asked).tolist())
    if not isinstance(asked, str):
        matrix = (
            asked if isinstance(asked, pd.DataFrame) else pd.DataFrame(np.atleast_2d(asked)).rename(lambda at: at + 1)
        )
        if matrix.shape[1] != count or any(kind.kind not in "fiu" for kind in matrix.dtypes):
            raise FormulaBenchError(f'mcp() takes "Tukey", "Dunnett", "Sequen", or a matrix of {count} columns.')
        return matrix
    pairs = {
        "Tukey": itertools.combinations(range(count), 2),
        "Dunnett": ((0, i) for i in range(1, count)),
        "Sequen": itertools.pairwise(range(count)),
    }
    rows = {f"{levels[j]} - {levels[i]}": unit[j] - unit[i] for i, j in pairs[one_of("contrast", asked, pairs)]}
    return pd.DataFrame(list(rows.values()), list(rows))


def _of_factors(fit: Fit, comparisons: Comparisons) -> tuple[Array, list[str], list[str]]:
    """The matrix, the names of its rows, and notes. Only a factor's main effect is compared."""
    mains = {term.label: term for term in fit.recipe.terms if len(term.variables) == 1 and term.variables[0].levels}
    blocks, names, notes = [], [], []
    for name, asked in comparisons.factors.items():
        if name not in mains:
            raise unknown("factor", name, mains)
        [variable], own = mains[name].variables, [term is mains[name] for term in fit.parameters.terms]
        if sum(own) != mains[name].width:
            raise FormulaBenchError(f"{name} has several sets of coefficients. Use emmeans() and pairs().")
        among = _among_levels(variable.levels or (), asked)
        blocks.append(np.zeros((len(among), len(own))))
        blocks[-1][:, own] = among.to_numpy() if mains[name].full[0] else among.to_numpy() @ variable.contrast
        names += [f"{name}: " * (len(comparisons.factors) > 1) + str(row) for row in among.index]
        if any(mains[name].within(term) for term in fit.recipe.terms):
            notes.append(f"{name} is in an interaction, so these hold only where the other columns of that are 0.")
    return np.vstack(blocks), names, notes


@dataclass(frozen=True, repr=False, eq=False)
class Hypotheses(Printout):
    quantities: Quantities
    levels: tuple[str, ...] = ()  # of the one factor whose pairs these all are
    intervals: bool = False  # True to print them, in place of the tests

    @classmethod
    def of(cls, fit: Fit, linfct: Any = None, rhs: Any = None, vcov: Any = None) -> "Hypotheses":
        parameters, notes, levels = with_vcov(fit, vcov), list[str](), tuple[str, ...]()
        if isinstance(linfct, Comparisons):
            matrix, names, notes = _of_factors(fit, linfct)
            null: Any = np.broadcast_to(0 if rhs is None else rhs, len(matrix))
            if [str(each) for each in linfct.factors.values()] == ["Tukey"]:
                levels = tuple(fit.xlevels[next(iter(linfct.factors))])
        else:
            named = pd.DataFrame(np.eye(len(parameters)), parameters.names) if linfct is None else linfct
            matrix, null = read_hypothesis(
                named.to_numpy() if isinstance(named, pd.DataFrame) else named, rhs, parameters
            )
            names = [spell(row, 0, parameters.names).removesuffix(" = 0") for row in matrix]
            if isinstance(named, pd.DataFrame) and not isinstance(named.index, pd.RangeIndex):
                names = list(named.index)
        df = np.inf if isinstance(fit, Multilevel) else parameters.large_sample_df
        totals, labels = np.column_stack([matrix @ np.nan_to_num(parameters.estimates), matrix]), {"contrast": names}
        found = Quantities(
            fit, parameters, "linear hypotheses", pd.DataFrame(labels), names, totals, lambda _: df, notes
        )
        return cls(replace(found, null=null, adjust="mvt", families=[np.arange(len(names))]), levels)

    def having(self, intervals: bool, **changes: Any) -> "Hypotheses":
        return replace(
            self, quantities=replace(self.quantities, **changes) if changes else self.quantities, intervals=intervals
        )

    def column(self, name: str) -> pd.Series:
        return pd.Series(self.quantities.tests[name], self.quantities.names)

    @property
    def confint(self) -> pd.DataFrame:
        limits = pd.DataFrame(self.quantities.limits(self.quantities.level), self.quantities.names, ["lwr", "upr"])
        return pd.concat([self.column("estimate").rename("Estimate"), limits], axis=1)

    def estimates(self) -> Estimates:
        return Estimates.showing(self.quantities, {name: name for name in self.quantities.columns()})

    def letters(self, level: float) -> pd.Series:
        if not self.levels:
            raise FormulaBenchError('Letters need all the pairs of one factor, as mcp(g = "Tukey") gives.')
        every = itertools.combinations(range(len(self.levels)), 2)
        different = itertools.compress(every, self.column("p.value") < level)
        return pd.Series(letters(len(self.levels), different, string.ascii_letters), self.levels)

    def __repr__(self) -> str:
        quantities, letter = self.quantities, "t" if np.isfinite(self.column("df")).any() else "z"
        names = {
            "Estimate": "estimate",
            "Std. Error": "std.error",
            f"{letter} value": "statistic",
            f"Pr(>|{letter}|)": "p.value",
        }
        table = (
            self.confint if self.intervals else pd.DataFrame({key: self.column(name) for key, name in names.items()})
        )
        rows = [f"{name} == {null:g}" for name, null in zip(quantities.names, np.ravel(quantities.null), strict=True)]
        title = f"{100 * quantities.level:g}% Confidence Intervals" if self.intervals else "Tests"
        heading = [f"\t Simultaneous {title} for General Linear Hypotheses", "", f"Fit: {quantities.fit.call}", ""]
        return repr(Table.of(table.set_axis(rows), heading=heading, notes=quantities.remarks(), layout="coefficients"))
