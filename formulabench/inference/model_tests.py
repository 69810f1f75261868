"""lmtest's tests of nested models: Wald's, and the likelihood ratio."""

import itertools
from typing import Any

import numpy as np

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.collection.same_rows import against_first, on_same_rows, same_weights
from formulabench.collection.validity import for_likelihoods, for_tests, refuse_penalised
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.covariance import caveats, denominator_df, with_vcov
from formulabench.inference.linear_hypothesis import Hypothesis
from formulabench.inference.multilevel import boundary_notes
from formulabench.inference.nested import nested
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.fit import Fit
from formulabench.models.parameters import whitened
from formulabench.options import checks_options
from formulabench.tables import Table


def _sequence(models: tuple[Any, ...]) -> ModelList:
    """After one model, text updates the model before it. One model alone is followed by that without its terms."""
    changes = list(itertools.takewhile(lambda each: isinstance(each, str), models[1:]))
    model_list = as_model_list(*models[:1] if changes else models)
    if changes and (len(model_list.fits) > 1 or len(changes) < len(models) - 1):
        raise FormulaBenchError("Give several models, or one model and the terms to take out of it.")
    fits = list(model_list.fits.values())
    for change in changes or [f"~ {int(fits[0].recipe.intercept)}"] * (len(fits) == 1):
        formula = fits[-1].design.plan.formula
        smaller = formula.update(change if "~" in change else f"~ . - ({change})")
        smaller = smaller if changes else formula.with_terms([])
        if (smaller.terms, smaller.specials) == (formula.terms, formula.specials):
            raise FormulaBenchError(f"{change!r} changes no term of {formula}.")
        fits.append(fits[-1].refit(fits[-1].widened(smaller)).named(None))
    return model_list if len(fits) == len(model_list.fits) else as_model_list(*fits).with_notes(*model_list.remarks)


def _table(title: str, model_list: ModelList, columns: dict[str, Any], notes: list[str]) -> Table:
    heading = [title, "", *(f"Model {i}: {fit.formula}" for i, fit in enumerate(model_list.fits.values(), 1))]
    index = range(1, len(model_list.fits) + 1)
    return Hypothesis.of(
        columns, index, heading=heading, notes=dict.fromkeys([*notes, *model_list.notes]), layout="anova"
    )


def _extra(small: Fit, large: Fit) -> list[int]:
    """The indices of the larger model's coefficients that the smaller lacks."""
    inner, outer = ({*itertools.compress(fit.parameters.keys, ~fit.parameters.aliased)} for fit in (small, large))
    if not inner < outer or small.recipe.offset != large.recipe.offset:
        raise FormulaBenchError(
            f"waldtest() needs the coefficients of one model to be some of the other's, and those of {small.formula} "
            f"are not among those of {large.formula}. Use anova() or linearHypothesis()."
        )
    return [i for i, key in enumerate(large.parameters.keys) if key in outer - inner]


@checks_options
def waldtest(*models: Any, vcov: Any = None, cluster: Any = None, test: str = "F") -> Table:
    """Test each model against the one before, by the larger one's coefficients. `test` is "F" or "Chisq".

    After one model may come the terms to take out of it; by default, all. `vcov` and `cluster` are as for `summary`.

    >>> fit = fb.lm("mpg ~ wt + hp", fb.data("mtcars"))
    >>> round(fb.waldtest(fit, "hp", vcov="HC1").p_value, 5)
    9e-05
    """
    model_list, test = on_same_rows(_sequence(models)), one_of("test", test, ["F", "Chisq"])
    for both, a, b in against_first(model_list):
        if {*a.design.plan.formula.specials} != {*b.design.plan.formula.specials}:
            raise FormulaBenchError(
                f"waldtest() tests coefficients, but {both} differ in their random terms. Use anova()."
            )
        if a.spec.method != b.spec.method or not same_weights(a, b):
            raise FormulaBenchError(f"waldtest() needs one kind of model and one set of weights, but {both} differ.")
    rows: list[tuple[Any, ...]] = [(np.nan,) * 3]
    fits, notes = list(model_list.fits.values()), []
    for before, after in itertools.pairwise(fits):
        small, large = sorted((before, after), key=lambda fit: fit.rank)
        refuse_penalised(large, "waldtest()")
        parameters = with_vcov(large, vcov, cluster)
        matrix = np.eye(len(parameters))[extra := _extra(small, large)]
        z = whitened(parameters.estimates[extra], parameters.factor_of(matrix))
        left = denominator_df(large, parameters, matrix)
        found = f_test(z @ z, len(z), 1, left) if test == "F" else (z @ z, chisq_test(z @ z, len(z)))
        rows.append((len(z) if large is after else -len(z), *found))
        notes += caveats(large, parameters)
    columns = dict(zip(["Df", test, f"Pr(>{test})"], np.transpose(rows), strict=True))
    return _table("Wald test", model_list, {"Res.Df": [fit.df_residual for fit in fits], **columns}, notes)


@checks_options
def lrtest(*models: Any) -> Table:
    """Test each model against the one before, by the ratio of their likelihoods. The models are as for `waldtest`.

    >>> round(fb.lrtest(fb.glm("am ~ wt + hp", fb.data("mtcars"), "binomial"), "hp").p_value, 4)
    0.0025
    """
    model_list = for_tests(for_likelihoods(_sequence(models)), "lrtest()", boundary=True)
    fits = list(model_list.fits.values())
    for fit in fits:
        if fit.likelihood is None:
            raise FormulaBenchError(f"{fit.call} has no likelihood. Use anova() or waldtest().")
    for (one, a), (other, b) in itertools.pairwise(model_list.fits.items()):
        if not nested(a, b):
            raise FormulaBenchError(f"lrtest() needs nested models, and {one} and {other} are not. Use AIC().")
    df, logs = np.array([(fit.likelihood_df, fit.log_likelihood) for fit in fits]).T
    step, chisq = np.diff(df, prepend=np.nan), 2 * np.abs(np.diff(logs, prepend=np.nan))
    columns = {"#Df": df, "LogLik": logs, "Df": step, "Chisq": chisq, "Pr(>Chisq)": chisq_test(chisq, np.abs(step))}
    return _table("Likelihood ratio test", model_list, columns, boundary_notes(fits))
