"""Cameron and Trivedi's (1990) test of the Poisson's variance."""

from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.families import QuasiPoisson, fractional
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.htest import HTest
from formulabench.kinds import as_fit
from formulabench.models.abilities import refusal
from formulabench.models.distributions import z_tail
from formulabench.models.estimate import FittedRows
from formulabench.options import checks_options, real_number

_METHODS = {"greater": "Overdispersion", "two.sided": "Dispersion", "less": "Underdispersion"}


@checks_options
def dispersiontest(model: Any, trafo: float | None = None, alternative: str = "greater") -> HTest:
    """Test whether counts vary more than a Poisson's. `alternative` is "greater", "two.sided" or "less".

    By default the variance is a dispersion times the mean, as in a quasi-Poisson. With `trafo` it is
    mu + alpha * mu^trafo, so 2 gives the negative binomial's. A weight counts as that many rows.

    >>> test = fb.dispersiontest(fb.glm("breaks ~ wool + tension", fb.data("warpbreaks"), "poisson"))
    >>> round(test.statistic, 4), round(test.estimate["dispersion"], 3)
    (4.5797, 3.944)
    """
    fit, alternative = as_fit(model), one_of("alternative", alternative, _METHODS)
    power = 1 if trafo is None else real_number("trafo", trafo, lambda x: 0 <= x <= 3, "a power from 0 to 3, such as 2")
    if not isinstance(fit.family, QuasiPoisson):
        raise refusal(fit, "dispersiontest()", 'counts, fitted with family="poisson" or "quasipoisson"')
    if fit.df_residual < 1:
        raise FormulaBenchError("dispersiontest() needs a residual degree of freedom. Use fewer terms.")

    def sums(rows: FittedRows) -> Array:
        """For the regression of the excess variance on its supposed form, through the origin."""
        y, mu, weights = rows.y, rows.mu, rows.prior_weights
        excess, form = ((y - mu) ** 2 - y) / mu, mu ** (power - 1)
        return np.array([np.ones(len(y)), form**2, form * excess, excess**2, fractional(y)]) @ weights

    count, xx, xy, yy, fractions = np.sum(fit.reduce(sums), axis=0)
    if fractions:
        raise FormulaBenchError("dispersiontest() needs whole counts. For rates, give the exposure as an offset.")
    if count < fit.rank + 1:
        raise FormulaBenchError("dispersiontest() takes weights as counts of rows, and these are too few. Drop them.")
    alpha = float(xy / xx)
    with np.errstate(divide="ignore", invalid="ignore"):  # every row may have the same excess
        z = float(alpha / np.sqrt(np.maximum(yy - alpha * xy, 0) / (count - 1) / xx))
    (p, relation), (name, null) = z_tail(z, alternative), ("dispersion", 1) if trafo is None else ("alpha", 0)
    method, claim = f"{_METHODS[alternative]} test", f"true {name} is {relation} {null}"
    return HTest(method, fit.name or fit.formula, "z", z, {}, p, claim, {name: alpha + null})
