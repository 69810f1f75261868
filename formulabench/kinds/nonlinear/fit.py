"""`nls`: the least squares fit of a curve that is written as arithmetic."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.design.equation import Equation, as_written
from formulabench.design.formula import Formula, sides
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of, warn
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.estimate import CurveEstimate, observations_of
from formulabench.kinds.nonlinear.options import bounds_of, read_equation, read_start, read_values
from formulabench.kinds.nonlinear.self_starting import CURVES, arguments_of, own_parameters, spelled_out, spread_over
from formulabench.kinds.nonlinear.solver import MAXITER, TOLERANCE, Observations, Point, Problem
from formulabench.models.abilities import Intervals, Nonlinear
from formulabench.models.codec import Codec
from formulabench.models.distributions import t_critical
from formulabench.models.estimate import Estimate
from formulabench.models.families import GAUSSIAN
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Label, Parameters
from formulabench.models.records import Record
from formulabench.models.shared_factors import normal_log_likelihood
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary
from formulabench.options import checks_options, whole_number
from formulabench.rlang.tree import Call, Name, Node
from formulabench.tables import render
from formulabench.tables.numbers import format_number


def _bound(node: Node, equation: Equation, env: Mapping[str, Any]) -> Node:
    """With a name in place of each input, and with the user's own functions."""
    if (node,) in equation.terms:
        return Name(node.text, node.span)
    node = node.map(lambda child: _bound(child, equation, env))
    if isinstance(node, Call) and callable(env.get(node.function)):
        return Call(node.function, node.arguments, node.span, env[node.function])
    return node


class NonlinearFit(Nonlinear, Intervals, kind="nls"):
    r_signature = "nls formula data start control algorithm ?trace subset weights na.action ?model lower upper"
    parameter_options = ("start", "lower", "upper")
    interval_method, limit_heading = "profile", "{:.10g}%"
    estimate: CurveEstimate

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> Equation:
        return read_equation(*sides(as_written(formula) if isinstance(formula, Formula) else formula), source, options)

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], start: Any = None, lower: Any = None, upper: Any = None, maxiter: Any = MAXITER
    ) -> dict[str, Any]:
        bounds = {"lower": read_values("lower", lower), "upper": read_values("upper", upper)}
        return {"start": read_start(start), **bounds, "maxiter": whole_number("maxiter", maxiter), "env": dict(env)}

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        """R's algorithms and tolerances are ways to the one optimum, except that "plinear" reads another formula."""
        one_of("algorithm", options.pop("algorithm", "default"), ["default", "port"])
        ways = ("tol", "minFactor", "printEval", "warnOnly", "scaleOffset", "nDcentral", "maxiter")
        return {name: value for name, value in options.items() if name not in ways}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        equation, settings, recipe = design.plan.formula, spec.settings, design.recipe
        assert isinstance(equation, Equation)
        sizes = {name: len(settings["start"].get(name, [0])) for name in equation.parameters}
        body = _bound(equation.right, equation, settings["env"])
        curve = Curve(spelled_out(body), sizes)
        if self.nobs <= len(names := curve.names):
            raise FormulaBenchError(f"There are too few rows: {self.nobs} for {len(names)} parameters. Fit fewer.")
        self.lower = bounds_of("lower", settings["lower"], sizes, -np.inf)
        self.upper = bounds_of("upper", settings["upper"], sizes, np.inf)
        if (crossed := self.lower >= self.upper).any():
            raise FormulaBenchError(
                f"The lower bound of {names[crossed.argmax()]} is not below its upper one. To fix a parameter, write "
                "its value in the formula."
            )
        problem = self._problem(curve)
        self._best, self.iter = problem.minimise(self._start(problem, body), settings["maxiter"])
        values, tangent, self.deviance = self._best.values, self._best.step(), self._best.rss
        self._confounded = np.delete(np.array(names, object), tangent.kept).tolist()
        self.converged = bool(problem.relative_offset(self._best) < TOLERANCE and not self._confounded)
        df, factor = self.nobs - len(names), None if self._confounded else tangent.cov_factor
        parameters = Parameters(recipe, values, factor, self.deviance / df, df, [Label(name) for name in names])
        ml_dispersion = self.deviance / self.nobs
        self.estimate = CurveEstimate(recipe, parameters, curve, ml_dispersion, error_variance=parameters.dispersion)
        self.likelihood = Likelihood.of(GAUSSIAN, normal_log_likelihood(design, self.deviance), len(names))
        for caveat in self.caveats():
            warn(caveat)

    def _problem(self, curve: Curve) -> Problem:
        recipe = self.recipe
        return Problem(curve, self.design.over(lambda frame: observations_of(frame, recipe)), self.lower, self.upper)

    def _start(self, problem: Problem, body: Node) -> Point:
        given, curve = self.spec.settings["start"], problem.curve
        found = {} if given.keys() >= curve.sizes.keys() else self._self_start(problem, body)
        values = np.hstack([given.get(name, found.get(name)) for name in curve.sizes])
        if (outside := (values < self.lower) | (values > self.upper)).any():
            raise FormulaBenchError(f"The start of {curve.names[outside.argmax()]} is outside its bounds. Move it in.")
        if (point := problem.at(values)).rss == np.inf:
            start = listing(f"{name} = {value:g}" for name, value in zip(curve.names, values, strict=True))
            raise FormulaBenchError(
                f"The curve or its slope is not finite for some rows at the start, {start}. Give another start=, or "
                "leave those rows out with subset=."
            )
        return point

    def _self_start(self, problem: Problem, body: Node) -> dict[str, float]:
        assert isinstance(body, Call)
        names, curve, given = own_parameters(body), problem.curve, self.spec.settings["start"]
        inner = Curve(next(iter(arguments_of(body).values())), curve.sizes)  # the input, which may have parameters too
        values = np.hstack([given.get(name, np.nan) for name in curve.sizes])

        def sample(data: Observations) -> Array:
            x = inner(data.inputs, values, len(data.y))
            finite = np.flatnonzero(np.isfinite(x))
            rows = finite[spread_over(x[finite])]
            return np.column_stack([x[rows], data.y[rows], data.sqrt_weights[rows]])

        rows = np.vstack(problem.each(sample))
        x, y, sqrt_weights = rows[spread_over(rows[:, 0])].T
        own = [curve.names.index(name) for name in names]
        found = CURVES[body.function].start(Observations({"x": x}, y, sqrt_weights), self.lower[own], self.upper[own])
        return dict(zip(names, found, strict=True))

    def refit(self, design: Design) -> Fit:
        """A design that was widened has plain terms, which mean nothing to a curve."""
        own = self.design.plan.formula
        assert isinstance(own, Equation)
        if design.plan.formula != own or len(design.recipe.terms) != len(self.recipe.terms):
            raise own.no_terms()
        return super().refit(design)

    def distance(self, each: Callable[[Callable[[Frame, Array], Any]], list[Any]]) -> float:
        recipe, own = self.recipe, self._problem(self.estimate.curve)
        problem = replace(own, each=lambda work: each(lambda frame, y: work(observations_of(frame, recipe, y))))
        return problem.best_from([self._best.values]).rss

    def limits(self, indices: Array, level: float, df: float) -> Array:
        rise = t_critical(level, df) ** 2 * self.parameters.dispersion
        if not self.converged:
            return np.full((len(indices), 2), np.nan)
        if self.deviance <= self._best.rounding:
            return self.parameters.limits(level)[indices]
        problem = self._problem(self.estimate.curve)
        jobs = [functools.partial(problem.limit, self._best, j, side, rise) for j in indices for side in (-1, 1)]
        return np.reshape(self.design.source.together(jobs), (-1, 2))

    def caveats(self, name: str = "The fit") -> list[str]:
        values, out = self.parameters.estimates, []
        if self._confounded:
            out.append(
                f"{name} did not converge: the gradient is singular, so the data cannot tell "
                f"{listing(self._confounded)} from the other parameters. Try another start, or a simpler curve."
            )
        elif not self.converged:
            out.append(
                f"{name} did not converge in {self.iter} iterations, so its numbers are not final. A parameter may be "
                "running to infinity. Try another start, a higher maxiter, or a simpler curve."
            )
        if len(held := np.flatnonzero((values == self.lower) | (values == self.upper))):
            bounds = listing(f"{self.parameters.names[j]} = {values[j]:g}" for j in held)
            out.append(f"{name} ends at a bound ({bounds}), where standard errors and tests do not hold.")
        return out

    def details(self) -> dict[str, float]:
        return {"Residual sum of squares": self.deviance}

    @checks_options
    def summary(self) -> Summary:
        return NonlinearSummary(self)

    def record(self) -> Record:
        curve = self.estimate.curve
        return {"curve": Codec({}).write_expression(curve.body), "sizes": list(curve.sizes.items())}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        curve = Curve(Codec({}).read_expression(record["curve"]), dict(record["sizes"]))
        return CurveEstimate(parameters.recipe, parameters, curve, error_variance=parameters.dispersion)


class NonlinearSummary(Summary):
    def body(self) -> list[str]:
        return ["Parameters:", render.text(self._all.grid())]

    def after(self) -> list[str]:
        fit = self.fit
        error = f"Residual standard error: {format_number(self.sigma, 4)} on {fit.df_residual} degrees of freedom"
        return [error, *self.omitted()]


def nls(formula: Any, data: Any = None, start: Mapping[str, Any] | None = None, **options: Any) -> Fit:
    """Fit a curve by nonlinear least squares. The right side of the formula is arithmetic in parameters and columns.

    `start` has a rough value for each parameter, unless the curve is `SSlogis`, `SSfpl`, `SSgompertz`, `SSasymp` or
    `SSmicmen`, which find their own. `lower` and `upper` are bounds, by name too, and `maxiter` limits the search. The
    other options are those of `lm`. `confint` gives profile intervals.

    >>> enzyme = fb.data("Puromycin")
    >>> fit = fb.nls("rate ~ Vm * conc / (K + conc)", enzyme, start={"Vm": 200, "K": 0.1})
    >>> fb.coef(fit).round(3).to_dict()
    {'Vm': 190.806, 'K': 0.06}
    >>> round(fb.sigma(fb.nls("rate ~ SSmicmen(conc, Vm, K)", enzyme)), 2)
    18.61
    """
    return fit_model(formula, data, "nls", start=start, **options)
