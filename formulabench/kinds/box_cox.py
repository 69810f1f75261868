"""Box-Cox transforms of the response: the likelihood of each power, and the design that applies one."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Variable
from formulabench.engine.columns import Array, Columns, Numbers
from formulabench.engine.families import Observed
from formulabench.engine.r_factor import merge, r_factor_of
from formulabench.engine.solve import solve
from formulabench.errors import FormulaBenchError, warn
from formulabench.kinds.statsmodels.conversion import as_fit
from formulabench.models.abilities import LeastSquares, needing
from formulabench.models.distributions import t_critical
from formulabench.models.estimate import observe
from formulabench.models.fitting import fit_model
from formulabench.options import checks_options, real_number
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node

WIDEST = 5.0  # an estimated power lies between minus this and this
_AS_LOG = 1e-8  # nearer to 0 than this, log(y) is closer to the transform than its own formula is after rounding
_SWAMPED = np.log(1e-7)  # where every y^k is smaller, subtracting 1 would round away half of its digits
_OVERFLOW = 300.0  # the square of y^k must fit a float, and so k log(y) is limited


@dataclass(frozen=True, eq=False, kw_only=True)
class Powered(Variable):
    """A transformed response. Designs that are derived from one keep it, and so their fits hold its power."""

    power: float
    plain: Variable


def read_power(box_cox: Any) -> float | str:
    if isinstance(box_cox, str) and box_cox == "auto":
        return box_cox
    return real_number("box_cox", box_cox, np.isfinite, 'a power, such as 0.5, or "auto"')


class _Part(NamedTuple):
    columns: Columns
    data: Observed  # with log(y) for y

    def r_factor(self, power: float, centre: float) -> Array:
        """Of the design and the transform of y / exp(centre), computed so that no digits cancel."""
        logs = self.data.y - centre
        z = np.expm1(power * logs) / power if power else logs
        target = z if self.data.offset is None else z - self.data.offset * np.exp(-power * centre)
        return r_factor_of(replace(self.columns, terms=[*self.columns.terms, (Numbers((target,)),)]), self.data.weights)

    def extent(self) -> tuple[float, float, float]:
        logs, weights = self.data.y, self.data.weights
        return (
            logs.min(initial=np.inf),
            logs.max(initial=-np.inf),
            (logs if weights is None else logs[weights > 0]).sum(),
        )


class Profile:
    """The log-likelihood of a power, with the other parameters at their best. Its constant is that of MASS."""

    def __init__(self, design: Design) -> None:
        recipe = design.recipe

        def build(frame: Frame) -> _Part:
            data = observe(frame, recipe)
            with np.errstate(all="ignore"):
                return _Part(frame.columns(recipe.terms).compact(), data._replace(y=np.log(np.maximum(data.y, 0))))

        self.each, self.nobs, self.label = design.over(build), design.nobs, recipe.response.label
        lowest, highest, total = zip(*self.each(_Part.extent), strict=True)
        self.ends, self.mean = np.array([min(lowest), max(highest)]), sum(total) / self.nobs
        if self.ends[0] == -np.inf:
            raise FormulaBenchError(
                f"Box-Cox needs a positive response, and {self.label} is zero or negative in some rows. "
                "Add a constant to it, or leave those rows out with subset=.",
                recipe.response.expr.span,
            )
        # Where the columns span a constant, the units of y change nothing, and the geometric mean is the safest.
        self.spans_constant = any(all(term.full) for term in recipe.terms)
        self.limit = _OVERFLOW / max(np.abs(self.ends).max(), 1e-3)
        self.reach = min(WIDEST, self.limit / 2)

    def check(self, power: float) -> None:
        if not abs(power) <= self.limit:
            raise FormulaBenchError(f"{self.label} to the power {power:g} is out of range. Use a power nearer to 0.")

    def __call__(self, power: float) -> float:
        self.check(power)
        centre = self.mean * self.spans_constant
        solution = solve(merge(self.each(lambda part: part.r_factor(power, centre))))
        if self.nobs <= solution.rank:
            raise FormulaBenchError(
                f"There are too few rows to estimate a Box-Cox power: {self.nobs}, for {solution.rank} coefficients."
            )
        return float(-self.nobs / 2 * (np.log(max(solution.rss, 1e-300)) + 2 * power * (centre - self.mean)))

    def peak(self) -> float:
        from scipy.optimize import minimize_scalar

        if self.ends[0] == self.ends[1]:
            raise FormulaBenchError(f"{self.label} is constant, so no Box-Cox power is better than another.")
        bounds = (-self.reach, self.reach)
        power = float(minimize_scalar(lambda k: -self(k), bounds=bounds, method="bounded", options={"xatol": 1e-6}).x)
        if abs(power) > self.reach - 1e-4:
            power = float(np.copysign(self.reach, power))
            warn(f"The Box-Cox power of {self.label} stopped at {power:g}, the end of its range. See boxcox().")
        return round(power, 6) + 0.0

    def crossing(self, height: float, peak: float, end: float) -> float:
        """Where the profile falls to a height, between its peak and an end. It is infinite if that is further out."""
        from scipy.optimize import brentq

        if self(end) >= height:
            return float(np.copysign(np.inf, end))
        return float(brentq(lambda k: self(k) - height, peak, end, xtol=1e-7))


def _transform(y: Node, power: float, less_one: bool) -> Node:
    if abs(power) < _AS_LOG:
        return Call("log", [y])
    k = Literal(power) if power > 0 else Call("-", [Literal(-power)])
    raised = Chain([y if isinstance(y, Name) else Call("(", [y]), k], ["^"])
    return Chain([Call("(", [Chain([raised, Literal(1.0)], ["-"])]) if less_one else raised, k], ["/"])


def transformed(design: Design, box_cox: float | str) -> Design:
    """The design with (y^k - 1)/k, or log(y), for its response."""
    plain = design.recipe.response
    if isinstance(plain, Powered):
        return design
    profile = Profile(design)
    power = profile.peak() if isinstance(box_cox, str) else box_cox
    profile.check(power)
    less_one = (power * profile.ends).max() > _SWAMPED
    if not (less_one or profile.spans_constant):
        raise FormulaBenchError(
            f"{plain.label} to the power {power:g} vanishes beside 1. Add an intercept, or change its units."
        )
    label = _transform(design.plan.formula.variables[0], power, less_one).text
    response = Powered(label, _transform(plain.expr, power, less_one), power=power, plain=plain)
    return design.with_recipe(response=response)


@dataclass(frozen=True, eq=False)
class BoxCox:
    """The profile of a Box-Cox power: its log-likelihood `y` at each of `x`, as in R."""

    formula: str
    x: Array
    y: Array
    power: float
    maximum: float
    interval: tuple[float, float]
    level: float
    cutoff: float  # the log-likelihood at the ends of the interval

    def __repr__(self) -> str:
        lower, upper = self.interval
        simple = ", ".join(f"{k:g}" for k in (-2, -1, -0.5, 0, 0.5, 1, 2) if lower <= k <= upper) or "none"
        return (
            f"Box-Cox power for {self.formula}: {self.power:.4g}\n"
            f"{100 * self.level:g}% interval: {lower:.4g} to {upper:.4g}\n"
            f"Simple powers inside it: {simple}"
        )


@checks_options
def boxcox(model: Any, lambda_: Any = None, *, data: Any = None, level: float = 0.95) -> BoxCox:
    """The best Box-Cox `power` for the response of a linear model, its `interval`, and the profile that `plot` draws.

    `lambda_` holds the powers at which the profile is given: by default, -2 to 2 in steps of 0.1. A formula and
    `data` may stand for the model.

    >>> fb.boxcox(fb.lm("Volume ~ Girth + Height", fb.data("trees")))
    Box-Cox power for Volume ~ Girth + Height: 0.3066
    95% interval: 0.1176 to 0.4922
    Simple powers inside it: none
    """
    if isinstance(model, str) == (data is None):
        raise FormulaBenchError('Give boxcox() a fit, or a formula and data=, as in boxcox("y ~ x", data=d).')
    fit = needing(LeastSquares, as_fit(model) if data is None else fit_model(model, data, "lm"), "boxcox()")
    drop, design, response = t_critical(level, np.inf) ** 2 / 2, fit.design, fit.design.recipe.response
    if isinstance(response, Powered):
        design = design.with_recipe(response=response.plain)
    profile = Profile(design)
    power = profile.peak()
    maximum = profile(power)
    lower, upper = (profile.crossing(maximum - drop, power, end) for end in (-profile.reach, profile.reach))
    if lambda_ is None:  # R's range, or as much more as shows the peak
        span = np.clip([min(-2, power - 0.5), max(2, power + 0.5)], -profile.reach, profile.reach)
        lambda_ = np.arange(np.ceil(10 * span[0]), np.floor(10 * span[1]) + 1) / 10
    x = np.ravel(lambda_)
    if x.dtype.kind not in "fiu" or not x.size:
        raise FormulaBenchError(f"lambda_ takes some powers, such as [0, 0.5, 1]. Got {lambda_!r}.")
    y = np.array(design.source.together([functools.partial(profile, k) for k in x]))
    return BoxCox(fit.formula, x, y, power, maximum, (lower, upper), level, maximum - drop)
