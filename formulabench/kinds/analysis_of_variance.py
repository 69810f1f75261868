"""`aov`: a linear model that reports its analysis of variance, in strata if the formula has an `Error()`.

The terms of the error split the rows' space into strata, such as between blocks and within them. Each stratum has its
own regression and its own error variance. Everything is found from one R factor, whose rows are rotated into strata.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula, read_formula
from formulabench.design.learning import Design, learn
from formulabench.design.recipe import Frame, Recipe, Term
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import LM_TOLERANCE, Solution, solve
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.kinds.linear import LinearFit
from formulabench.models.abilities import Stratified
from formulabench.models.distributions import f_test
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import shared_r_factor
from formulabench.models.spec import Spec
from formulabench.models.summaries import Printout
from formulabench.options import checks_options
from formulabench.rlang import values
from formulabench.rlang.tree import Chain, Node
from formulabench.tables import Table, render


def sums_of_squares(recipe: Recipe, solution: Solution, df_residual: int, **look: Any) -> Table:
    """What each term adds to those before it, tested against the residuals."""
    owners, size = recipe.assign[solution.kept], len(recipe.terms)
    counts, squares = np.bincount(owners, minlength=size), np.bincount(owners, solution.effects**2, size)
    shown = [at for at, term in enumerate(recipe.terms) if term.variables and counts[at]]
    df, total = np.append(counts[shown], df_residual), np.append(squares[shown], solution.rss if df_residual else 0)
    with np.errstate(all="ignore"):
        f, p = f_test(np.append(total[:-1], np.nan), df, total[-1] / df[-1], df_residual)
        columns = {"Df": df, "Sum Sq": total, "Mean Sq": total / df, "F value": f, "Pr(>F)": p}
    return Table.of(columns, [*(recipe.terms[at].label for at in shown), "Residuals"], layout="anova", **look)


def _summary(recipe: Recipe, solution: Solution, df_residual: int, notes: Sequence[str] = ()) -> Table:
    table = sums_of_squares(recipe, solution, df_residual, digits=4, notes=notes)
    return table if df_residual else table.iloc[:-1, :3]


def _omitted(design: Design) -> list[str]:
    return [f"{design.omitted} observation{'s' * (design.omitted > 1)} deleted due to missingness"] * bool(
        design.omitted
    )


class AnovaFit(LinearFit, kind="aov"):
    r_class = "aov lm"
    r_signature = "aov formula data ?projections ?qr contrasts subset weights na.action"

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        return model is not None and super().claims(model, options)

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        return {variable.text: variable for variable in _error(formula).variables[1:]} if formula.specials else {}

    @classmethod
    def fit(cls, spec: Spec, design: Design) -> Fit:
        return StrataFit(spec, design) if design.plan.formula.specials else super().fit(spec, design)

    @property
    def coef(self) -> Any:
        """As in R, without those that are aliased."""
        return self.coefficients.dropna()

    @checks_options
    def summary(self) -> Any:
        """The analysis of variance; or with other errors, the coefficients."""
        if self.parameters.method:
            return super().summary()
        return _summary(self.recipe, self.solution, self.df_residual, [*_omitted(self.design), *self.notes])

    def __repr__(self) -> str:
        return "\n".join(["Call:", self.call, "", repr(self.summary())])


def _error(formula: Formula) -> Formula:
    """The terms of the error, as a model of the same response."""
    error, *others = formula.specials
    if others or len(error.children) != 1 or formula.response is None:
        raise FormulaBenchError("A formula takes one Error(), as in y ~ a * b + Error(block / a).", error.span)
    return read_formula(Chain([formula.response, error.children[0]], ["~"]))


class Stratum(NamedTuple):
    name: str
    rows: Array  # of the rotated columns and response
    solution: Solution
    df: int  # of its residuals


class Strata(Printout, dict[str, Table]):
    """The table of each stratum."""

    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        texts = [f"{name}\n{table}" for name, table in self.items()]
        return "\n".join(["\n\n".join(texts), *render.wrap(self.notes)])


class StrataFit(Stratified):
    """Its coefficients combine the strata, each weighted by its precision, with Satterthwaite's degrees of freedom."""

    about_errors = "Errors combine those of the strata."
    df_residual = np.inf  # each test has its own

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        if design.recipe.weights:
            raise FormulaBenchError("Error() takes no weights. Leave them out, or use lm() with cluster=.")
        plan, error = design.plan, _error(design.plan.formula)
        exprs = {**{variable: plan.extras.get(variable.text) for variable in error.variables[1:]}, **plan.exprs}
        groups = learn(replace(plan, formula=error, exprs=exprs), design.source).recipe  # type: ignore[arg-type]
        for variable in (variable for variable in groups.variables if not variable.levels):
            raise FormulaBenchError(
                f"{variable.label} is a number, so it makes no strata. Write factor({variable.label})."
            )
        self._strata = _strata(design, groups)
        self.notes += tuple(_omitted(design))
        self._balanced = all(_is_balanced(design, term) for term in groups.terms if term.variables)

    @cached_property
    def estimate(self) -> LinearEstimate:
        if not self._balanced:
            raise FormulaBenchError(
                "The groups in Error() differ in size, so the strata give no valid estimates. summary() has "
                "R's table. For means, use lmer(), or lm() with cluster=."
            )
        return _combined(self.recipe, self._strata)

    def strata_table(self) -> Table:
        tables = self.summary()
        whole = pd.concat(
            {name.removeprefix("Error: "): each for name, each in tables.items()}, names=["Error", "term"]
        )
        heading = ["Analysis of Variance Table", "", f"Response: {self.recipe.response.label}"]
        return Table.of(whole, heading=heading, notes=tables.notes, layout="anova")

    def caveats(self, name: str = "The fit") -> list[str]:
        note = f"{name} has groups of unequal size in Error(), so its tests are approximate. A mixed model suits those."
        return [] if self._balanced else [note]

    @checks_options
    def summary(self) -> Strata:
        shown = (each for each in self._strata if each.name != "(Intercept)")
        tables = {f"Error: {name}": _summary(self.recipe, solution, df) for name, _, solution, df in shown}
        out = Strata({name: table for name, table in tables.items() if len(table)})
        out.notes = [*self.notes, *self.caveats()]
        return out

    def __repr__(self) -> str:
        return "\n".join(["Call:", self.call, "", repr(self.summary())])


def _strata(design: Design, groups: Recipe) -> list[Stratum]:
    own = [*design.recipe.terms, design.recipe.target]
    shared = shared_r_factor(design, [*groups.terms, *own])
    errors = shared.columns(groups.terms)
    kept = solve(shared.r_factor, np.append(errors, errors[:1])).kept
    rotated = householder(shared.r_factor[:, np.append(errors[kept], shared.columns(own))])[:, len(kept) :]
    owners, sizes = groups.assign[kept], np.linalg.norm(rotated, axis=0)
    parts = [
        (term.label, rotated[: len(kept)][owners == at], int((owners == at).sum()))
        for at, term in enumerate(groups.terms)
    ]
    found = []
    for name, rows, count in [*parts, ("Within", rotated[len(kept) :], design.nobs - len(kept))]:
        if count:
            rows[:, :-1] *= (np.linalg.norm(rows, axis=0) > LM_TOLERANCE * sizes)[:-1]  # the rest is rounding
            solution = solve(householder(rows))
            found.append(Stratum(name, rows, solution, count - solution.rank))
    return found


def _combined(recipe: Recipe, strata: list[Stratum]) -> LinearEstimate:
    """A stratum that its terms fill has no error of its own, and takes that of the next."""
    tested = [each for each in strata if each.df]
    if not tested:
        raise FormulaBenchError("No stratum has any residuals, so nothing can be tested. Take a term out.")
    owners = [next((each for each in strata[i:] if each.df), tested[-1]) for i in range(len(strata))]
    weighted = [
        each.rows / np.sqrt(owner.solution.rss / owner.df or 1e-300) for each, owner in zip(strata, owners, strict=True)
    ]
    solution = solve(householder(np.vstack(weighted)))
    factor, df = solution.cov_factor, np.array([each.df for each in tested])
    # For each error, the rows that carry its share of the variance of any combination.
    shares = [
        np.vstack([rows[:, :-1] for rows, owner in zip(weighted, owners, strict=True) if owner is each])
        @ factor
        @ factor.T
        for each in tested
    ]

    def satterthwaite(combinations: Array) -> Array:
        parts = np.array([((combinations @ share.T) ** 2).sum(axis=1) for share in shares]).T
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(parts.sum(axis=1) ** 2 / (parts**2 @ (1 / df)), nan=np.inf)

    estimates = solution.with_aliased(solution.coefficients)
    return LinearEstimate(
        recipe, Parameters(recipe, estimates, factor, 1.0, df.min(), satterthwaite=satterthwaite), solution.null_space
    )


def _is_balanced(design: Design, term: Term) -> bool:
    def sizes(frame: Frame) -> pd.Series:
        return pd.DataFrame(
            {v.label: values.labels(values.as_factor(frame.value(v.expr))) for v in term.variables}
        ).value_counts()

    counts = pd.concat(design.over(lambda frame: frame, [variable.expr for variable in term.variables])(sizes))
    return counts.groupby(level=list(range(len(term.variables)))).sum().nunique() == 1


def aov(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a linear model whose summary is its analysis of variance. The options are those of `lm`.

    `Error(block / plot)` among the terms tests each term against the residuals of its own stratum.

    >>> fb.summary(fb.aov("yield ~ N + P + Error(block)", fb.data("npk")))
    Error: block
              Df Sum Sq Mean Sq F value Pr(>F)
    Residuals  5  343.3   68.66
    <BLANKLINE>
    Error: Within
              Df Sum Sq Mean Sq F value  Pr(>F)
    N          1  189.3  189.28   9.030 0.00839 **
    P          1    8.4    8.40   0.401 0.53562
    Residuals 16  335.4   20.96
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    return fit_model(formula, data, "aov", **options)
