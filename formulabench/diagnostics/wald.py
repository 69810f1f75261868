"""Wald tests of linear hypotheses about the coefficients."""

import re
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from formulabench.diagnostics.footing import covariance
from formulabench.diagnostics.robust import adjusted
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, listing, one_of, unknown
from formulabench.models.distributions import chisq_tail, f_tail
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit
from formulabench.models.model_list import as_fit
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


def covariance_root(fit: Fit, vcov: Any) -> Array:
    """A matrix with root @ root.T for the covariance: the fit's own, or the one given."""
    if vcov is None:
        return fit.estimate.cov_factor * np.sqrt(fit.estimate.dispersion)
    matrix = covariance(fit, vcov)
    if np.isfinite(matrix).all() and (matrix.diagonal() >= 0).all():
        errors = np.sqrt(matrix.diagonal())
        scale = np.where(errors > 0, errors, 1)
        sizes, axes = np.linalg.eigh(matrix / scale / scale[:, None])
        if sizes[0] > -1e-8:
            return errors[:, None] * axes * np.sqrt(np.where(sizes > 1e-14 * sizes[-1], sizes, 0))
    raise FormulaBenchError("vcov is no covariance matrix: it gives some combination a negative or missing variance.")


def whitened(differences: Array, root: Array) -> Array:
    """Independent z values, each for one difference after those before it. Their squares add up to Wald's statistic."""
    from scipy.linalg import solve_triangular

    r_factor = householder(root.T)
    if not (np.abs(r_factor.diagonal()) > 1e-10 * np.linalg.norm(root, axis=1)).all():
        raise FormulaBenchError(
            "The hypothesis cannot be tested, because its covariance is singular. One restriction may repeat the "
            "others, or there may be too few rows or clusters."
        )
    return solve_triangular(r_factor, differences, trans="T")


def linearHypothesis(
    model: Any,
    hypothesis: Any,
    rhs: Any = None,
    *,
    test: str | None = None,
    vcov: Any = None,
    white_adjust: bool | str = False,
) -> Table:
    """Test linear restrictions together: text such as "wt = 2 * hp", a list of them, or a matrix with its `rhs`.

    `test` is "F" (the default) or "Chisq" (the default for a GLM), and `vcov` and `white_adjust` are as for `Anova`.
    The table also has `statistic` and `p_value`.

    >>> fit = fb.lm("mpg ~ wt + factor(cyl)", fb.data("mtcars"))
    >>> round(fb.linearHypothesis(fit, "factor(cyl)6 = factor(cyl)8").p_value, 3)
    0.192
    """
    fit = as_fit(model)
    vcov = adjusted(fit, vcov, white_adjust)
    test = one_of("test", test or ("Chisq" if isinstance(fit, GeneralizedFit) else "F"), ["F", "Chisq"])
    names, estimates = fit.design.recipe.names, fit.estimate.coefficients
    if np.isnan(estimates).all():
        raise FormulaBenchError(f"{fit.call} has no coefficients to test.")
    matrix, constants = _read_hypothesis(hypothesis, rhs, names)
    if gone := list(fit.coefficients.index[np.isnan(estimates) & matrix.any(axis=0)]):
        raise FormulaBenchError(f"The hypothesis is about {listing(gone)}, which is aliased and has no estimate.")
    z = whitened(matrix @ np.nan_to_num(estimates) - constants, matrix @ covariance_root(fit, vcov))
    chisq, df, left = z @ z, len(z), fit.df_residual
    squares = chisq * fit.estimate.dispersion
    columns = {
        "Res.Df": [left + df, left],
        "RSS": [fit.deviance + squares, fit.deviance],
        "Df": [np.nan, df],
        "Sum of Sq": [np.nan, squares],
        test: [np.nan, chisq / df if test == "F" else chisq],
        f"Pr(>{test})": [np.nan, f_tail(chisq / df, df, left) if test == "F" else chisq_tail(chisq, df)],
    }
    if fit.kind != "lm" or vcov is not None:
        del columns["RSS"], columns["Sum of Sq"]
    heading = [
        "Linear hypothesis test:",
        *(_spell(row, constant, names) for row, constant in zip(matrix, constants, strict=True)),
        *("", "Model 1: restricted model", f"Model 2: {fit.formula}", ""),
        *(() if vcov is None else ("Note: Coefficient covariance matrix supplied.", "")),
    ]
    return Hypothesis.of(columns, [1, 2], heading=heading, notes=fit.caveats(), layout="anova")


@np.errstate(all="ignore")
def _read_hypothesis(hypothesis: Any, rhs: Any, names: list[str]) -> tuple[Array, Array]:
    from patsy import DesignInfo, PatsyError

    given = list(hypothesis) if is_list_like(hypothesis) else [str(hypothesis or "")]
    written = all(isinstance(item, str) for item in given)
    try:
        if written and not (given and all(map(str.strip, given))):
            raise ValueError("it is empty")
        found = DesignInfo([f"b{position}_" for position in range(len(names))]).linear_constraint(
            [_with_plain_names(text, names) for text in given] if written else np.array(given, float)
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


def _with_plain_names(text: str, names: list[str]) -> str:
    """patsy would take the brackets of (Intercept) for arithmetic, so each name gives way to a plain one."""
    indices = {name.replace(" ", ""): position for position, name in enumerate(names)} | {
        n: i for i, n in enumerate(names)
    }
    known = "|".join(map(re.escape, sorted(indices, key=len, reverse=True)))

    def plain(match: re.Match[str]) -> str:
        if match["other"]:
            raise unknown("coefficient", match["other"], names)
        return f"b{indices[match['name']]}_" if match["name"] else match["number"] + " * " * bool(match["times"])

    number = rf"(?P<number>{_NUMBER})(?P<times>\s*(?={known}))?"  # as in R, "2 wt" is a product
    return re.sub(rf"(?P<name>{known})(?![\w.:])|{number}|(?P<other>[^\s()=+*/,-][^\s=+*/,-]*)", plain, text)


def _spell(row: Array, constant: float, names: list[str]) -> str:
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.15g} '}{name}"
        for weight, name in zip(row, names, strict=True)
        if weight
    )
    return f"{' '.join(parts).removeprefix('+ ')} = {constant + 0:.15g}"
