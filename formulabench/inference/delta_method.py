"""Any function of the coefficients, with its error by the delta method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.inference.covariance import caveats, large_sample_df, with_vcov
from formulabench.kinds import as_fit
from formulabench.models.distributions import t_critical, t_tails
from formulabench.models.estimate import STEP
from formulabench.models.parameters import Parameters
from formulabench.options import checks_options, listed
from formulabench.rlang.evaluator import BUILT_IN, constant
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import names_in
from formulabench.rlang.values import number
from formulabench.tables import Table


def _linearised(text: str, parameters: Parameters, env: Mapping[str, Any]) -> tuple[float, Array]:
    """The value of an expression, and its gradient."""
    expr, names = parse(text), parameters.names
    used = {
        name: parameters.index("(Intercept)" if name == "Intercept" and name not in names else name)
        for name in names_in(expr)
        if name in names or name not in {**BUILT_IN, **env}
    }
    if aliased := [name for name, at in used.items() if parameters.aliased[at]]:
        raise FormulaBenchError(f"{text} needs {listing(aliased)}, which is aliased and has no estimate.")

    def value(coefficients: Array) -> float:
        return number(constant(expr, {**env, **{name: coefficients[at] for name, at in used.items()}}))

    gradient, centre = np.zeros(len(parameters)), parameters.estimates
    for at in used.values():
        # Small beside the estimate too, where a logarithm or a ratio has its pole.
        size = STEP * np.clip(abs(centre[at]), STEP * parameters.errors[at], parameters.errors[at]) or STEP
        step = np.eye(len(centre))[at] * size
        gradient[at] = (value(centre + step) - value(centre - step)) / (2 * size)
    return value(centre), gradient


@checks_options
def deltaMethod(
    model: Any,
    g: Any,
    *,
    vcov: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    rhs: float | None = None,
    env: Mapping[str, Any] | None = None,
) -> Table:
    """A function of the coefficients with its error and interval. `g` is R text, or a list of such.

    A name such as `a:b` goes in backticks. With `rhs`, there is a test against that value. `env` holds constants, and
    `vcov` and `cluster` are as for `summary`.

    >>> fit = fb.lm("mpg ~ hp + I(hp^2)", fb.data("mtcars"))
    >>> fb.deltaMethod(fit, "-hp / (2 * `I(hp^2)`)").round(1)
                          Estimate   SE 2.5 % 97.5 %
    -hp / (2 * `I(hp^2)`)    253.4 21.2 211.8  295.1
    """
    parameters, texts = with_vcov(fit := as_fit(model), vcov, cluster), listed(g)
    if parameters.indefinite is None:
        parameters.unscaled_factor  # noqa: B018  (which refuses a fit without a covariance)
    if not texts:
        raise FormulaBenchError('g takes a function of the coefficients, such as "exp(x)".')
    estimates, gradients = zip(*(_linearised(text, parameters, env or {}) for text in texts), strict=True)
    errors = np.array([np.linalg.norm(parameters.factor_of(gradient[None])) for gradient in gradients])
    df = large_sample_df(fit, parameters, np.array(gradients))
    reach = t_critical(level, df) * errors
    columns: dict[str, Any] = {"Estimate": estimates, "SE": errors}
    columns |= {f"{50 + side * 50 * level:.10g} %": estimates + side * reach for side in (-1, 1)}
    if rhs is not None:
        z, letter = (np.array(estimates) - rhs) / errors, "z" if np.all(df == np.inf) else "t"
        columns |= {"Hypothesis": rhs, f"{letter} value": z, f"Pr(>|{letter}|)": t_tails(z, df)}
    return Table.of(columns, texts, notes=caveats(fit, parameters))
