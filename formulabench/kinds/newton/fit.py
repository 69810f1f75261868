"""What these fits have in common, from the starts of the solver to the summary."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Recipe, Term
from formulabench.design.source import Source
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.newton import Maximum
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.kinds.newton.bases import SECOND_OFFSET
from formulabench.kinds.newton.estimate import ComponentsEstimate
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.estimate import Estimate, observe
from formulabench.models.fit import Fit
from formulabench.models.parameters import Label, Parameters
from formulabench.models.records import Record
from formulabench.models.summaries import Summary
from formulabench.options import checks_options, whole_number
from formulabench.tables import render


def profiled(source: Source, evaluate: newton.Objective, best: Maximum, combinations: Array, critical: float) -> Array:
    """A lower and an upper limit for each row; NaN for a row of zeros, which is aliased."""
    out, estimated = np.full((len(combinations), 2), np.nan), combinations.any(axis=1)
    ends = itertools.product(combinations[estimated], (-critical, critical))
    jobs = [functools.partial(newton.profile_limit, evaluate, best, *end) for end in ends]
    out[estimated] = np.reshape(source.together(jobs), (-1, 2))
    return out


def response_totals(design: Design, columns: Callable[[Observed], Sequence[Any]]) -> Array:
    """The total weight, and then the weighted sums of some functions of the response."""
    recipe = design.recipe

    def of_part(data: Observed) -> list[float]:
        with np.errstate(all="ignore"):
            return [data.total(x) for x in (np.ones(len(data.y)), *columns(data))]

    return np.sum(design.over(lambda frame: observe(frame, recipe))(of_part), axis=0)


def warn_unless_converged(fit: Any) -> None:
    if not fit.converged:
        advice = "Raise maxit=, or simplify it" if fit.iter >= fit.spec.settings["maxit"] else "Simplify it"
        warn(f"The fit of {fit.formula} did not converge in {fit.iter} iterations. {advice}.")


class NewtonFit(Fit):
    """A subclass finds a `Maximum`, and passes it to `conclude`."""

    estimate: ComponentsEstimate
    estimate_type: ClassVar[type[ComponentsEstimate]]
    parts: Sequence[Sequence[Term]] = ()  # the terms on each side of a `|`
    unbounded_cause = "as happens under separation"

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 100) -> dict[str, Any]:
        return {"maxit": whole_number("maxit", maxit, 1)}

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The optimum is found to all its digits, so R's controls have no effect."""
        return {name: x for name, x in options.items() if name not in ("maxit", "reltol", "abstol", "trace")}

    @property
    def own_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.spec.settings.items() if name != "maxit"}

    def maximise(self, evaluate: newton.Objective, *starts: Array, so_far: Maximum | None = None) -> Maximum:
        """The highest maximum that the starts lead to."""
        found = [*filter(None, [so_far]), *(newton.maximise(evaluate, x, self.spec.settings["maxit"]) for x in starts)]
        best = max(found, key=lambda each: each.point.value + 1e-8 * each.converged)
        if not np.isfinite(best.point.value):
            raise FormulaBenchError(
                f"The likelihood of {self.formula} is not finite. Check the response and the offset."
            )
        return best

    def conclude(
        self, best: Maximum, labels: Sequence[Label], matrix: Array, null_space: Array, shift: Any = 0
    ) -> None:
        """`matrix` leads from the maximum's coefficients to the parameters. Its rows of zeros are those aliased.

        For a parameter that is not linear in them, it is the tangent, and `shift` the tangent's intercept.
        """
        self.iter, self.converged, self.rank = best.iterations, best.converged, len(best.coefficients)
        estimates = np.where(matrix.any(axis=1), matrix @ best.coefficients + shift, np.nan)
        unbounded = best.diverging(matrix) & best.converged
        parameters = Parameters(self.recipe, estimates, matrix @ best.cov_factor, labels=labels, unbounded=unbounded)
        self.estimate = self.estimate_type(self.recipe, parameters, null_space, self.own_options)
        warn_unless_converged(self)

    @property
    def reported(self) -> Array:
        return np.flatnonzero([label.column is not None for label in self.parameters.described])

    def by_component(self) -> list[Recipe]:
        shifts = self.recipe.offset, self.recipe.extras.get(SECOND_OFFSET)
        parts = zip(self.parts, shifts, strict=False)
        return [replace(self.recipe, terms=tuple(terms), offset=shift) for terms, shift in parts] or [self.recipe]

    def caveats(self, name: str = "The fit") -> list[str]:
        if not self.unidentified:
            return super().caveats(name)
        return [
            f"{name} has no finite estimate of {listing(self.unidentified)}, {self.unbounded_cause}. Their values and "
            "errors only say where the iterations stopped. The likelihood is still valid."
        ]

    def heading(self, component: str) -> str:
        """In the summary."""
        return "Coefficients:"

    @checks_options
    def summary(self) -> Summary:
        return ComponentsSummary(self)

    def record(self) -> Record:
        return {"options": dict(self.estimate.options), "null_space": write_numbers(self.estimate.null_space)}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        null_space = read_numbers(record["null_space"]).reshape(len(parameters), -1)
        return cls.estimate_type(parameters.recipe, parameters, null_space, record["options"])


class ComponentsSummary(Summary):
    """A table for each component, whose rows go by the names of their columns."""

    fit: NewtonFit

    def body(self) -> list[str]:
        labels, lines = self._parameters.described, list[str]()
        for component in dict.fromkeys(label.component for label in labels):
            own = [label.component == component for label in labels]
            names = [
                x.name if x.column is None else self.fit.recipe.names[x.column]
                for x in labels
                if x.component == component
            ]
            grid = self._all[own].set_axis(names).grid()
            lines += [self.fit.heading(component), render.text(grid._replace(legend="")), ""]
        return [*lines[:-1], *filter(None, [(legend := self._all.grid().legend) and "---", legend])]
