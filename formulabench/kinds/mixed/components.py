"""A mixed model's variance components, and lme4's questions of a fit."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.kinds.mixed.estimate import MixedEstimate
from formulabench.kinds.mixed.group_effects import Ranef, effects_of
from formulabench.kinds.statsmodels.conversion import as_fit
from formulabench.models.abilities import Multilevel, refusal
from formulabench.options import checks_options
from formulabench.tables import Table
from formulabench.tables.grid import Grid, Numeric
from formulabench.tables.numbers import format_column


def _covariance(estimate: MixedEstimate) -> Array:
    random = estimate.random
    return random.whitening @ random.covariance @ random.whitening.T * estimate.parameters.dispersion


def components(estimate: MixedEstimate) -> pd.DataFrame:
    covariance, rows = _covariance(estimate), list[tuple[Any, ...]]()
    for term in estimate.random.terms:
        own, names = covariance[term.columns, term.columns], term.recipe.names
        deviations = np.sqrt(own.diagonal())
        rows += [(term.name, name, None, sd**2, sd) for name, sd in zip(names, deviations, strict=True)]
        with np.errstate(invalid="ignore"):
            correlations = np.clip(own / deviations / deviations[:, None], -1, 1)
        pairs = itertools.combinations(range(len(names)), 2)
        rows += [(term.name, names[a], names[b], own[a, b], correlations[a, b]) for a, b in pairs]
    if (variance := estimate.error_variance) is not None:
        rows.append(("Residual", None, None, variance, np.sqrt(variance)))
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["grp", "var1", "var2", "vcov", "sdcor"])


def components_grid(table: pd.DataFrame, variances: bool, digits: int) -> Grid:
    """As lme4 prints them, with each term's correlations in a triangle."""
    alone, pairs = table[table["var2"].isna()], table[table["var2"].notna()]
    shown = {"Variance": "vcov"} if variances else {}
    columns = {
        "Groups": list(alone["grp"].mask(alone["grp"].duplicated(), "")),
        "Name": list(alone["var1"].fillna("")),
        **{
            heading: list(map(Numeric, format_column(alone[name], digits), alone[name]))
            for heading, name in (shown | {"Std.Dev.": "sdcor"}).items()
        },
    }
    owners = zip(alone["grp"], alone["var1"], strict=True)
    below = [pairs["sdcor"][(pairs["grp"] == group) & (pairs["var2"] == name)].tolist() for group, name in owners]
    width = max(map(len, below))
    rows = [
        [*cells, *(Numeric(f"{x:.{digits - 2}f}".replace("nan", "NaN"), x) for x in own), *[""] * (width - len(own))]
        for *cells, own in zip(*columns.values(), below, strict=True)
    ]
    header = [*columns, *["Corr", *[""] * width][:width]]
    return Grid(header, rows, ["left", "left", *["right"] * (len(header) - 2)], stubs=2)


class Components(Table):
    """It has the columns of R's `as.data.frame(VarCorr(fit))`, and prints as `VarCorr(fit)` does."""

    def grid(self) -> Grid:
        return components_grid(self, False, self.digits or 5)

    def matrices(self) -> dict[str, pd.DataFrame]:
        """The covariance of each term's effects."""
        found = {}
        for group, own in pd.DataFrame(self[self["var1"].notna()]).groupby("grp", sort=False):
            names, pairs = own["var1"][own["var2"].isna()].tolist(), own.assign(var2=own["var2"].fillna(own["var1"]))
            upper = pairs.pivot(index="var1", columns="var2", values="vcov").reindex(names, columns=names)
            found[group] = upper.fillna(upper.T)
        return found


def _mixed(model: Any, purpose: str) -> MixedEstimate:
    fit = as_fit(model)
    if not isinstance(estimate := fit.estimate, MixedEstimate):
        raise refusal(fit, purpose, Multilevel.requirement)
    return estimate


@checks_options
def fixef(model: Any) -> pd.Series:
    """The fixed effects of a mixed model, without any that are aliased.

    >>> fit = fb.lmer("weight ~ Time + (Time | Chick)", fb.data("ChickWeight"))
    >>> fb.fixef(fit).round(2).to_dict()
    {'(Intercept)': 29.18, 'Time': 8.45}
    """
    parameters = _mixed(model, "fixef()").parameters
    return pd.Series(parameters.estimates, parameters.names).dropna()


@checks_options
def ranef(model: Any) -> Ranef:
    """The predicted random effects: a table for each grouping factor. `plot` draws them as caterpillars.

    `.errors` has their conditional standard deviations in the same shape, and `.to_frame()` both in one table.

    >>> effects = fb.ranef(fb.lmer("yield ~ N + (1 | block)", fb.data("npk")))
    >>> effects["block"].iloc[:2, 0].round(2).tolist(), effects.errors["block"].iloc[:2, 0].round(2).tolist()
    ([-0.6, 1.82], [1.89, 1.89])
    """
    return effects_of(_mixed(model, "ranef()"))


@checks_options
def VarCorr(model: Any) -> Table:
    """The variances and covariances of the random effects (`vcov`), and their roots and correlations (`sdcor`).

    >>> fb.VarCorr(fb.lmer("weight ~ Time + (Time | Chick)", fb.data("ChickWeight")))
    Groups   Name        Std.Dev.   Corr
    Chick    (Intercept)  11.8547
             Time          3.7608 -0.951
    Residual              12.7869
    """
    return Components.of(components(_mixed(model, "VarCorr()")))


@checks_options
def isSingular(model: Any) -> bool:
    """True if a variance of the random effects is 0, or some of them are perfectly correlated.

    >>> fb.isSingular(fb.lmer("yield ~ N + (1 | block)", fb.data("npk")))
    False
    """
    return _mixed(model, "isSingular()").random.singular
