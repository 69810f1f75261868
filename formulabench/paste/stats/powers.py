"""Bindings for car's ways to choose a power: `powerTransform` and `spreadLevelPlot`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.errors import one_of
from formulabench.models import Fit
from formulabench.models.abilities import LeastSquares, needing
from formulabench.paste.describing import Lines
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import PLOT, binder, method
from formulabench.rlang.classes import expose, field
from formulabench.rlang.environments import Environment, Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Double, Integer, is_matrix
from formulabench.tables import Table

bind = binder("Diagnostics")
_SIMPLE = (1, 0, -1, 0.5, 0.33, -0.5, -0.33, 2, -2)  # the first of these inside the interval is the rounded power
_STEP = 1e-3


@dataclass(frozen=True, repr=False)
class Power:
    name: str
    power: float
    error: float
    ratios: tuple[float, float]  # of likelihoods, against the powers 0 and 1

    @property
    def rounded(self) -> float:
        return next((each for each in _SIMPLE if abs(each - self.power) <= 1.96 * self.error), self.power)

    def __repr__(self) -> str:
        return f"Estimated transformation parameter\n{self.name}\n{self.power:.6g}"


expose(Power, "powerTransform")
field(Power, "lambda")(lambda _, x: pd.Series({x.name: x.power}))
field(Power, "roundlam")(lambda _, x: pd.Series({x.name: float(x.rounded)}))
method("coef", "powerTransform", "object round")(
    lambda object, round=None: pd.Series({object.name: object.rounded if round and cells(round)[0] else object.power})
)


@bind("powerTransform", "~object ~data family")
def power_transform(
    session: Session, env: Environment, object: Promise, family: str = "bcPower", **given: Any
) -> Power:
    one_of("family", family, ["bcPower"])
    x, name = object.force(), "Y1"
    if isinstance(x, Language):
        x = session.built_in("lm", env, x, **given)
    elif isinstance(x, Double | Integer) and not is_matrix(x):
        x, name = fb.lm("y ~ 1", pd.DataFrame({"y": cells(x)})), object.label
    if not isinstance(x, Fit):
        raise Refusal("powerTransform() takes one variable or one linear model. Transform several one at a time.")
    best = fb.boxcox(x, [0, 1])
    curvature = np.diff(fb.boxcox(x, best.power + _STEP * np.arange(-1, 2)).y, 2).item() / _STEP**2
    return Power(name, best.power, (-curvature) ** -0.5, tuple(2 * (best.maximum - best.y)))


@method("summary", "powerTransform", "object")
def _summary(object: Power) -> Lines:
    from scipy.special import chdtrc

    power, reach = object.power, 1.96 * object.error
    row = {"Est Power": power, "Rounded Pwr": object.rounded, "Wald Lwr Bnd": power - reach}
    estimate = pd.DataFrame(row | {"Wald Upr Bnd": power + reach}, [object.name]).round(4)
    tests = {"LRT": object.ratios, "df": 1, "pval": chdtrc(1, object.ratios)}
    tested = Table.of(pd.DataFrame(tests, [f"LR test, lambda = ({each})" for each in (0, 1)]))
    return Lines(["bcPower Transformation to Normality", estimate.to_string(), "", repr(tested)])


@bind("spreadLevelPlot slp", "x main ?...", writes=(PLOT,))
def spread_level_plot(session: Session, env: Environment, x: Any, main: Any = "Spread-Level Plot") -> Any:
    """The power is 1 less the slope of a robust line. As in car, rows with negative fitted values are left out."""
    if not isinstance(x, Fit):
        raise Refusal("spreadLevelPlot() takes a linear model. For groups, compare their spreads with leveneTest().")
    fit = needing(LeastSquares, x, "spreadLevelPlot()")
    rows = pd.DataFrame({"level": fb.fitted(fit), "spread": fb.rstudent(fit).abs()}).dropna()
    rows = rows[rows["level"] > 0].sort_values("level")
    line = fb.rlm("log(spread) ~ log(level)", rows)
    labels = {"xlab": "Fitted values", "ylab": "Absolute studentized residuals", "main": main}
    session.built_in("plot", env, rows["level"], rows["spread"], log="xy", **labels)
    session.built_in("lines", env, rows["level"], np.exp(fb.fitted(line)), col=4, lty=2, lwd=2)
    power = 1 - fb.coef(line).iloc[1]
    return session.built_in("structure", env, {"PowerTransformation": power}, **{"class": "spreadLevelPlot"})


@method("print", "spreadLevelPlot", "x ?...", silent=True)
def _print(x: Any) -> Any:
    print(f"\nSuggested power transformation:  {cells(x.values[0]).item():.7g}")
    return x


define(
    "Diagnostics",
    """
    boxCox <- function(object, ...) boxcox(object, ...)
    bcPower <- function(U, lambda) {
        stopifnot(length(lambda) == 1, all(U > 0, na.rm = TRUE))
        if (abs(lambda) <= 1e-6) log(U) else (U^unname(lambda) - 1) / unname(lambda)
    }
    """,
)
