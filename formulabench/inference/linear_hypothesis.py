"""Wald tests of linear hypotheses about the coefficients."""

import re
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of, unknown
from formulabench.inference.covariance import caveats, denominator_df, with_vcov
from formulabench.inference.sandwich import read_white_adjust
from formulabench.kinds import as_fit
from formulabench.models.abilities import LeastSquares
from formulabench.models.distributions import chisq_test, f_test
from formulabench.models.parameters import Parameters, whitened
from formulabench.options import checks_options
from formulabench.tables import Table

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class Hypothesis(Table):
    """A table that also has the `statistic` and `p_value` of its test."""

    @property
    def statistic(self) -> float:
        return float(self.iloc[-1, -2])

    @property
    def p_value(self) -> float:
        return float(self.iloc[-1, -1])


@checks_options
def linearHypothesis(
    model: Any,
    hypothesis: Any,
    rhs: Any = None,
    *,
    test: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
    white_adjust: bool | str = False,
) -> Table:
    """Test linear restrictions together: text such as "wt = 2 * hp", a list of them, or a matrix with its `rhs`.

    `test` is "F" (the default) or "Chisq" (the default for a GLM), and `vcov`, `cluster` and `white_adjust` are as
    for `Anova`. The table also has `statistic` and `p_value`.

    >>> fit = fb.lm("mpg ~ wt + factor(cyl)", fb.data("mtcars"))
    >>> round(fb.linearHypothesis(fit, "factor(cyl)6 = factor(cyl)8").p_value, 3)
    0.192
    """
    fit = as_fit(model)
    parameters = with_vcov(fit, read_white_adjust(fit, vcov, white_adjust), cluster)
    names, estimates, own = parameters.names, parameters.estimates, parameters is fit.parameters
    test = one_of("test", test or ("Chisq" if parameters.large_sample_df == np.inf else "F"), ["F", "Chisq"])
    if parameters.aliased.all():
        raise FormulaBenchError(f"{fit.call} has no coefficients to test.")
    matrix, constants = read_hypothesis(hypothesis, rhs, parameters)
    if aliased := [names[i] for i in np.flatnonzero(parameters.aliased & matrix.any(axis=0))]:
        raise FormulaBenchError(f"The hypothesis is about {listing(aliased)}, which is aliased and has no estimate.")
    z = whitened(matrix @ np.nan_to_num(estimates) - constants, parameters.factor_of(matrix))
    chisq, df, left = z @ z, len(z), denominator_df(fit, parameters, matrix)
    statistic, p = f_test(chisq, df, 1, left) if test == "F" else (chisq, chisq_test(chisq, df))
    columns = {"Res.Df": [left + df, left]}
    if isinstance(fit, LeastSquares) and own:
        squares = chisq * parameters.dispersion
        columns |= {"RSS": [fit.deviance + squares, fit.deviance], "Df": [np.nan, df], "Sum of Sq": [np.nan, squares]}
    columns |= {"Df": [np.nan, df], test: [np.nan, statistic], f"Pr(>{test})": [np.nan, p]}
    heading = [
        "Linear hypothesis test:",
        *(spell(row, constant, names) for row, constant in zip(matrix, constants, strict=True)),
        *("", "Model 1: restricted model", f"Model 2: {fit.formula}", ""),
        *(() if own else ("Note: Coefficient covariance matrix supplied.", "")),
    ]
    notes = caveats(fit, parameters)
    return Hypothesis.of(columns, [1, 2], heading=heading, notes=notes, layout="anova")


@np.errstate(all="ignore")
def read_hypothesis(hypothesis: Any, rhs: Any, parameters: Parameters) -> tuple[Array, Array]:
    from patsy import DesignInfo, PatsyError

    names = parameters.names
    given = list(hypothesis) if is_list_like(hypothesis) else [str(hypothesis or "")]
    written = all(isinstance(item, str) for item in given)
    try:
        if written and not (given and all(map(str.strip, given))):
            raise ValueError("it is empty")
        found = DesignInfo([f"b{position}_" for position in range(len(names))]).linear_constraint(
            [_with_plain_names(text, parameters) for text in given] if written else np.array(given, float)
        )
        constants = found.constants.ravel() + np.ravel(0 if rhs is None else rhs)
        if len(constants) != len(found.coefs) or not np.isfinite(found.coefs.sum() + constants.sum()):
            raise ValueError("every restriction needs one right side, and finite numbers")
    except FormulaBenchError:
        raise
    except (PatsyError, ValueError, ZeroDivisionError) as error:
        raise FormulaBenchError(
            f"The hypothesis cannot be read: {getattr(error, 'message', error)}. Write linear equations such as "
            f'"{names[-1]} = 0", or a matrix with {len(names)} columns.'
        ) from None
    return found.coefs, constants


def _with_plain_names(text: str, parameters: Parameters) -> str:
    """patsy would take the brackets of (Intercept) for arithmetic, so each name gives way to a plain one."""
    names = parameters.names
    spellings = {name.replace(" ", ""): name for name in names} | {name: name for name in names}
    known = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

    def plain(match: re.Match[str]) -> str:
        if match["other"]:
            raise unknown("coefficient", match["other"], names)
        if match["name"]:
            return f"b{parameters.index(spellings[match['name']])}_"
        return match["number"] + " * " * bool(match["times"])

    number = rf"(?P<number>{_NUMBER})(?P<times>\s*(?={known}))?"  # as in R, "2 wt" is a product
    return re.sub(rf"(?P<name>{known})(?![\w.:])|{number}|(?P<other>[^\s()=+*/,-][^\s=+*/,-]*)", plain, text)


def spell(row: Array, constant: float, names: list[str]) -> str:
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.15g} '}{name}"
        for weight, name in zip(row, names, strict=True)
        if weight
    )
    return f"{' '.join(parts).removeprefix('+ ')} = {constant + 0:.15g}"
