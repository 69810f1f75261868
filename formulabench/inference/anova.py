"""Analysis of variance and of deviance: term by term for one model, or from each of several to the next."""

import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.collection.validity import for_tests, has_ancillary, on_boundary
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.multilevel import boundary_notes, likelihood_ratio_table, ratio_tests
from formulabench.inference.nested import deviance_of, dispersion_of, nested, rao_score
from formulabench.inference.partial_tests import read_type
from formulabench.inference.smooths import anova_of_smooths
from formulabench.kinds.analysis_of_variance import sums_of_squares
from formulabench.models.abilities import Deviance, LeastSquares, Multilevel, Nonlinear, Smooths, Stratified
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.fit import Fit
from formulabench.options import checks_options, real_number
from formulabench.tables import Table


@checks_options
def anova(
    *models: Any, test: str | bool | None = None, dispersion: float | None = None, type: int | str | None = None
) -> Table:
    """For one model, its terms added in order. For several, each against the one before.

    `test` is "F", "Chisq" (or "LRT"), "Rao", "Cp", or False for none. The default is F where the dispersion is
    estimated, and chi-squared elsewhere. For GLMs, `dispersion` is taken as known, in place of the largest model's.
    The terms of one additive model are each tested after all the others.
    One linear mixed model gets F tests of `type` 1, 2 or, by default, 3.

    >>> cars = fb.data("mtcars")
    >>> fb.anova(fb.lm("mpg ~ wt", cars), fb.lm("mpg ~ wt + hp", cars))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: mpg ~ wt
    Model 2: mpg ~ wt + hp
      Res.Df    RSS Df Sum of Sq      F   Pr(>F)
    1     30 278.32
    2     29 195.05  1    83.274 12.381 0.001451 **
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    first, *others = (model_list := as_model_list(*models)).fits.values()
    if isinstance(first, Stratified) and not others:
        return first.strata_table()
    by_default = test in (None, True, "F") and not (others or dispersion)
    if isinstance(first, Multilevel) and first.parameters.satterthwaite and by_default:
        return first.term_tests(read_type(3 if type is None else type, 1))
    if type is not None:
        raise FormulaBenchError("type= is for the F tests of one linear mixed model. For other fits, use Anova().")
    if any(isinstance(fit, Smooths) for fit in (first, *others)):
        return anova_of_smooths(model_list, test, dispersion)
    model_list = for_tests(model_list, "anova()", boundary=True)
    first, *others = model_list.fits.values()
    multilevel = any(isinstance(fit, Multilevel) for fit in (first, *others))
    by_family = isinstance(first, Deviance) and not multilevel
    if dispersion is None:
        model_list = model_list.with_likelihood_notes()
    elif not by_family or isinstance(first, LeastSquares) or has_ancillary(first):
        raise FormulaBenchError("dispersion= takes a positive number, and applies to a GLM.")
    else:
        real_number("dispersion", dispersion, lambda x: x > 0, "a positive number")
    if test is None or test is True:
        test = "F" if dispersion_of(first)[1] < np.inf and not (dispersion or multilevel) else "Chisq"
    if any(isinstance(fit, Nonlinear) for fit in (first, *others)):
        test = one_of("test", test or "none", ["F", "Chisq", "none"])
    else:
        test = one_of("test", test or "none", ["Chisq", "LRT", "none", *["F", "Rao", "Cp"] * by_family])
    if others and multilevel:
        return likelihood_ratio_table(model_list, test != "none")
    if others:
        return _between(model_list, test, dispersion)
    if isinstance(first, LeastSquares):
        return _linear_terms(first, model_list)
    return _terms(first, model_list, test, dispersion)


def _drops(values: Any) -> Array:
    """Each value less the next, after a missing one."""
    return np.append(np.nan, -np.diff(np.asarray(values, float)))


def _tests(
    test: str, fits: list[Fit], df: Array, drop: Array, largest: Fit, dispersion: float | None
) -> dict[str, Array]:
    """The columns that R adds, with a known dispersion or the largest model's."""
    scale, df_scale = (dispersion, np.inf) if dispersion else dispersion_of(largest)
    if test == "F":
        return dict(zip(["F", "Pr(>F)"], f_test(drop, df, scale, df_scale), strict=True))
    if test == "Cp":
        return {"Cp": np.array([fit.deviance + 2 * scale * fit.rank for fit in fits])}
    if test == "Rao":
        pairs = itertools.pairwise(fits)
        scores = np.array([np.nan, *(rao_score(a, b) if a.rank < b.rank else -rao_score(b, a) for a, b in pairs)])
        return {"Rao": scores, "Pr(>Chi)": chisq_test(scores, df, scale)}
    return {} if test == "none" else {"Pr(>Chi)": chisq_test(drop, df, scale)}


def _linear_terms(fit: LeastSquares, model_list: ModelList) -> Table:
    heading = ["Analysis of Variance Table", "", f"Response: {fit.recipe.response.label}"]
    return sums_of_squares(fit.recipe, fit.solution, fit.df_residual, heading=heading, notes=model_list.notes)


def _terms(fit: Fit, model_list: ModelList, test: str, dispersion: float | None) -> Table:
    recipe = fit.recipe
    counts = range(recipe.intercept, len(recipe.terms))
    jobs = [functools.partial(fit.with_terms, recipe.terms[:count]) for count in counts]
    fits = [*fit.design.source.together(jobs), fit]
    left, deviances = np.array([f.df_residual for f in fits]), np.array([deviance_of(f) for f in fits])
    df, drop = _drops(left), np.maximum(_drops(deviances), 0)
    columns = {"Df": df, "Deviance": drop, "Resid. Df": left, "Resid. Dev": deviances}
    columns |= _tests(test, fits, df, drop, fit, dispersion)
    model = fit.spec.method if fit.family is None else f"{fit.family.title}, link: {fit.family.link.name}"
    heading = [
        *("Analysis of Deviance Table", "", f"Model: {model}", ""),
        *(f"Response: {recipe.response.label}", "", "Terms added sequentially (first to last)", ""),
    ]
    ancillary = fit.likelihood.ancillary if fit.likelihood else ()
    held = [f"{name.title()} is held at the full model's estimate." for name in ancillary if isinstance(fit, Deviance)]
    labels = ["NULL", *(term.label for term in recipe.terms if term.variables)]
    return Table.of(columns, labels, heading=heading, notes=[*held, *model_list.notes], layout="anova")


def _likelihood_ratios(fits: list[Fit]) -> tuple[dict[str, Array], list[str]]:
    """The columns and their notes."""
    ancillary = pd.DataFrame([fit.likelihood.ancillary for fit in fits]).fillna(np.inf)
    twice = np.array([2 * fit.log_likelihood for fit in fits])
    df, ratio = _drops([-fit.likelihood_df for fit in fits]), _drops(-twice)
    edge = np.array([False, *itertools.starmap(on_boundary, itertools.pairwise(fits))])
    ratio = np.where(edge & (ratio * df < 0) & (np.abs(ratio) < 1e-3), 0, ratio)  # where theta ran to infinity
    p, notes = ratio_tests(fits, ratio, df)
    columns = {name: column.to_numpy() for name, column in ancillary.items()}
    columns |= {"Resid. df": np.array([fit.df_residual for fit in fits]), "2 x log-lik.": twice}
    return columns | {"df": df.astype(float), "LR stat.": ratio, "Pr(Chi)": p}, notes


def _nonlinear_steps(fits: list[Fit], test: str) -> dict[str, Array]:
    """As in R, each step is judged by the larger of its own two models."""
    left, squares = np.array([fit.df_residual for fit in fits]), np.array([deviance_of(fit) for fit in fits])
    df, drop = _drops(left), _drops(squares)
    larger = (max(pair, key=lambda fit: fit.rank) for pair in itertools.pairwise(fits))
    scales = np.array([(np.nan, np.nan), *map(dispersion_of, larger)]).T
    columns = {"Res.Df": left, "Res.Sum Sq": squares, "Df": df, "Sum Sq": drop}
    if test == "F":
        columns["F value"], columns["Pr(>F)"] = f_test(drop, df, *scales)
    elif test == "Chisq":
        columns["Pr(>Chi)"] = chisq_test(drop, df, scales[0])
    return columns


def _between(model_list: ModelList, test: str, dispersion: float | None) -> Table:
    fits = list(model_list.fits.values())
    left = np.array([fit.df_residual for fit in fits])
    notes: list[str] = []
    if any(isinstance(fit, Nonlinear) for fit in fits):
        title, columns = "Analysis of Variance Table", _nonlinear_steps(fits, test)
    elif all(isinstance(fit, Deviance) and not has_ancillary(fit) for fit in fits):
        df, drop = _drops(left), _drops(deviances := np.array([fit.deviance for fit in fits]))
        linear = all(isinstance(fit, LeastSquares) for fit in fits)
        title = f"Analysis of {'Variance' if linear else 'Deviance'} Table"
        names = ["Res.Df", "RSS", "Df", "Sum of Sq"] if linear else ["Resid. Df", "Resid. Dev", "Df", "Deviance"]
        columns = dict(zip(names, [left, deviances, df, drop], strict=True))
        columns |= _tests(test, fits, df, drop, fits[left.argmin()], dispersion)
    else:
        title = f"Likelihood ratio tests of {max(fits, key=has_ancillary).likelihood.distribution} Models"
        columns, notes = _likelihood_ratios(fits)
    labels = [f"Model {position + 1}" for position in range(len(fits))] if model_list.loose else list(model_list.fits)
    heading = [title, "", *(f"{label}: {fit.formula}" for label, fit in zip(labels, fits, strict=True))]
    steps = zip(itertools.pairwise(labels), itertools.pairwise(fits), strict=True)
    apart = "; ".join(f"{a} and {b}" for (a, b), pair in steps if not nested(*pair))
    notes += [f"Not nested, so the test between them is not valid: {apart}."] if apart else []
    index = range(1, len(fits) + 1) if model_list.loose else labels
    return Table.of(columns, index, heading=heading, notes=[*notes, *model_list.notes], layout="anova")


@checks_options
def drop_in_deviance(*models: Any) -> Table:
    """Each model against the one before. It is `Preferred` if the `Drop` is at least what is `Needed`.

    Where the dispersion is estimated, the drop is divided by that of the larger model, and the test is F. A pair that
    is not nested gets no p-value.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "am ~ wt", "power": "am ~ wt + hp"}, family="binomial")
    >>> fb.drop_in_deviance(wb)[["Drop", "Needed", "Preferred"]].iloc[1].tolist()
    [np.float64(9.11...), np.float64(2.0), 'power']
    """
    model_list = for_tests(as_model_list(*models), "drop_in_deviance()").with_likelihood_notes()
    names, fits = list(model_list.fits), list(model_list.fits.values())
    if len(fits) < 2:
        raise FormulaBenchError("drop_in_deviance() needs at least two models. For the terms of one, use anova().")
    left, estimated = [fit.df_residual for fit in fits], dispersion_of(fits[0])[1] < np.inf
    scales = [dispersion_of(max(pair, key=lambda fit: fit.rank)) for pair in itertools.pairwise(fits)]
    deviances, free = ([deviance_of(fit, held) for fit in fits] for held in (True, False))
    if multilevel := any(isinstance(fit, Multilevel) for fit in fits):  # so that only likelihoods are in common
        left, estimated, scales = [fit.nobs - fit.likelihood_df for fit in fits], False, [(1, np.inf)] * len(scales)
        deviances = free = [-2 * fit.log_likelihood for fit in fits]
    within = [nested(*pair) for pair in itertools.pairwise(fits)]
    df = _drops(left)
    with np.errstate(all="ignore"):
        drop = _drops(free) / [np.nan, *(scale for scale, _ in scales)]
    tails = [f_test(drop[i], df[i], 1, df_scale)[1] for i, (_, df_scale) in enumerate(scales, 1)]
    steps = zip(itertools.pairwise(names), drop[1:], df[1:], strict=True)
    preferred = [None if np.isnan(gain) else new if gain >= 2 * added else old for (old, new), gain, added in steps]
    columns = {
        "Resid. Df": left,
        "Resid. Dev": deviances,
        "Df": df,
        "Drop": drop,
        "Needed": 2 * df,
        "Pr(>F)" if estimated else "Pr(>Chi)": [np.nan, *np.where(within, tails, np.nan)],
        "Nested": pd.array([None, *within], "boolean"),
        "Preferred": [None, *preferred],
    }
    notes = ["A model is preferred to the one before if Drop >= Needed, which is 2 for each added coefficient."]
    if estimated:
        notes.append("Drop is divided by the dispersion of the larger model.")
    if has_ancillary(fits[0]):
        own = listing(fits[0].likelihood.ancillary)
        notes.append(f"Drop is twice the gain in log-likelihood, since each model has its own {own}.")
    if multilevel:
        notes += ["The deviance is -2 log L.", *boundary_notes(fits)]
    heading = ["Drop in deviance", "", *model_list.key]
    return Table.of(columns, names, heading=heading, notes=[*notes, *model_list.notes], layout="anova")
