"""The functions that fit one model."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.formula import read_formula
from formulabench.design.learning import learn
from formulabench.design.shortening import shortened
from formulabench.errors import FormulaBenchError, checks_options
from formulabench.models import generalized, overdispersed  # noqa: F401  (they enter their kinds)
from formulabench.models.fit import Fit
from formulabench.models.model_list import as_fit
from formulabench.models.multiple import MultipleFit
from formulabench.models.spec import KINDS, specify
from formulabench.rlang.tree import names_in


def fit_model(kind: str | None, formula: Any, data: Any, **arguments: Any) -> Fit:
    """Any kind of model. Without data, the response in `env` sets the rows."""
    if hasattr(formula, "columns"):
        raise FormulaBenchError('The formula comes first, and then the data, as in lm("y ~ x", data).')
    if data is None:
        env = arguments.get("env") or {}
        first: Any = next((env[name] for name in names_in(read_formula(formula).response) if name in env), None)
        if not hasattr(first, "__len__"):
            raise FormulaBenchError('There is no data. Give it after the formula, as in lm("y ~ x", data).')
        data = pd.DataFrame(index=first.index if isinstance(first, pd.Series | pd.DataFrame) else range(len(first)))
    source = as_source(data)
    spec = specify(formula, source, kind, **arguments)
    design = learn(*shortened(spec.plan, source))
    several = spec.kind == "lm" and len(design.recipe.response.names) > 1
    fitter: Any = MultipleFit if several else KINDS[spec.kind]  # Any, so that callers with one response need no cast
    return fitter(spec, design)


@checks_options
def lm(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: str | None = None,
    box_cox: float | str | None = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a linear model by least squares.

    `weights`, `offset` and `subset` are R text, or one value for each row. `contrasts` maps a factor to a name such as
    "contr.sum", a matrix or a patsy contrast. `na_action` is "omit" (the default), "exclude" or "fail". `box_cox` is a
    power for the response, or "auto". `env` holds the values and functions that the formula names besides columns.

    With `cbind(y1, y2)` on the left, the result maps each response to its fit, and `coef`, `fitted`, `residuals` and
    `predict` give a column for each.

    >>> fb.lm("mpg ~ wt + factor(cyl)", fb.data("mtcars"))
    Call:
    lm(formula = mpg ~ wt + factor(cyl))
    <BLANKLINE>
    Coefficients:
     (Intercept)            wt  factor(cyl)6  factor(cyl)8
          33.991        -3.206        -4.256        -6.071
    """
    return fit_model("lm", **locals())


@checks_options
def glm(
    formula: Any,
    data: Any = None,
    family: Any = "gaussian",
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: str | None = None,
    start: Any = None,
    maxit: int | None = None,
    epsilon: float | None = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a generalized linear model.

    `family` is R text such as 'binomial(link="probit")', `fb.binomial("probit")`, or a statsmodels family. `maxit` and
    `epsilon` default to R's 25 and 1e-8. The other options are those of `lm`.

    >>> fit = fb.glm("am ~ wt", fb.data("mtcars"), family="binomial")
    >>> fb.coef(fit).round(3).to_dict(), fit.iter
    ({'(Intercept)': 12.04, 'wt': -4.024}, 6)
    """
    if hasattr(family, "columns"):  # R's order is formula, family, data
        data, family = family, data
    return fit_model("glm", **locals())


def glm_nb(formula: Any, data: Any = None, *, link: str | None = None, **options: Any) -> Fit:
    """Fit a negative binomial model, and estimate its theta. The options are those of `glm`.

    >>> round(fb.glm_nb("breaks ~ wool + tension", fb.data("warpbreaks")).theta, 2)
    9.94
    """
    return fit_model("glm_nb", formula, data, link=link, **options)


def update(model: Any, formula: Any = None, data: Any = None, **changes: Any) -> Fit:
    """Fit again with changes. In the formula, a dot stands for what was there. An option set to None is removed.

    >>> fit = fb.lm("mpg ~ wt + hp", fb.data("mtcars"))
    >>> fb.update(fit, ". ~ . - hp + qsec").formula
    'mpg ~ wt + qsec'
    """
    if hasattr(formula, "columns"):
        raise FormulaBenchError("Give new data by name, as in update(fit, data=new).")
    fit = model if isinstance(model, MultipleFit) else as_fit(model)
    old, arguments = fit.design.plan.formula, dict(fit.spec.arguments)
    new = old if formula is None else old.update(formula)
    if data is not None and (stale := fit.spec.plan.supplied.keys() - changes.keys()):
        raise FormulaBenchError(
            f"The fit's {min(stale)} were values for its own rows. Give {min(stale)}= for the new data."
        )
    if formula is not None:  # these belong to the old terms
        arguments.pop("start", None)
        gone = {getattr(variable, "name", variable.text) for variable in {*old.variables} - {*new.variables}}
        arguments["contrasts"] = {k: v for k, v in arguments.get("contrasts", {}).items() if k not in gone} or None
    kind = changes.pop("model", "glm" if changes.get("family") is not None else fit.spec.kind)
    if data is None:
        return fit_model(kind, new, fit.design.source.cut_from or fit.design.source, **(arguments | changes))
    reads = [*new.variables, *new.offsets, *fit.spec.plan.reads]
    return fit_model(
        kind, new, as_source(data).with_assigned(reads, fit.design.source.assigned), **(arguments | changes)
    )
