"""Several responses at once, as in `cbind(y1, y2) ~ x`: a linear model for each, on the rows that they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.recipe import Variable
from formulabench.design.source import Source
from formulabench.engine.r_factor import householder
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.fit import Fit
from formulabench.models.parameters import Label, Parameters
from formulabench.models.shared_factors import shared_r_factor
from formulabench.models.spec import Spec
from formulabench.models.summaries import Printout, Summary
from formulabench.options import checks_options
from formulabench.rlang.tree import EMPTY, Call, Literal, Node
from formulabench.tables import Table


def _columns(matrix: Node, count: int) -> Sequence[Node]:
    if isinstance(matrix, Call) and matrix.function == "cbind" and len(matrix.children) == count:
        return matrix.children
    return [Call("[", [matrix, EMPTY, Literal(position + 1.0)]) for position in range(count)]


def _split(design: Design) -> dict[str, Design]:
    """A design for each column of the response. One without a name is called by its expression."""
    plan, response, (left, *right) = design.plan, design.recipe.response, design.plan.formula.variables
    stages = (_columns(matrix, len(response.names)) for matrix in (left, plan.exprs[left], response.expr))
    designs: dict[str, Design] = {}
    for position, (given, written, bound, frozen) in enumerate(zip(response.names, *stages, strict=True), 1):
        name = given if given and given != str(position) else written.text
        name += f" ({position})" if name in designs else ""
        formula = replace(plan.formula, response=written, variables=(written, *right))
        own = replace(plan, exprs={written: bound, **plan.exprs}).with_formula(formula)
        designs[name] = replace(design, plan=own).with_recipe(response=Variable(name, frozen))
    return designs


class Summaries(Printout, dict[str, Summary]):
    @property
    def coefficients(self) -> dict[str, Table]:
        return {name: summary.coefficients for name, summary in self.items()}

    def __repr__(self) -> str:
        return "\n\n\n".join(f"Response {name} :\n\n{summary}" for name, summary in self.items())


class MultipleFit(Fit, Mapping[str, Fit]):
    """A mapping from each response to its fit. Its own results have a column for each."""

    __eq__, __hash__ = object.__eq__, object.__hash__
    response, loss = "multivariate", None

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        designs = _split(design)
        self._terms = [*design.recipe.terms, *(each.recipe.target for each in designs.values())]
        shared_r_factor(design, self._terms)  # one pass for them all
        self._fits = {name: spec.kind(replace(spec, plan=d.plan), d).named(name) for name, d in designs.items()}
        self.rank = next(iter(self.values())).rank

    def moved(self, source: Source) -> Self:
        return type(self)(self.spec, replace(self.design, source=source).with_recipe(assigned=source.assigned))

    def __getitem__(self, name: str) -> Fit:
        if name not in self:
            raise unknown("response", name, self)
        return self._fits[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fits

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def _one_at_a_time(self) -> NoReturn:
        raise FormulaBenchError(f"The fit has several responses. Take one at a time, as in fit[{next(iter(self))!r}].")

    estimate = property(_one_at_a_time)

    record = glance = _one_at_a_time

    @cached_property
    def parameters(self) -> Parameters:
        """Response after response, with their joint covariance, as in R."""
        first, width = next(iter(self._fits.values())), len(self.recipe.names)
        shared = shared_r_factor(self.design, self._terms)
        columns = shared.columns(self._terms)[[*first.solution.kept, *range(width, width + len(self))]]
        errors = householder(shared.r_factor[:, columns])[-len(self) :, -len(self) :]
        labels = [Label(f"{y}:{name}", j, y) for y in self for j, name in enumerate(self.recipe.names)]
        estimates, factor = self.coefficients.to_numpy().ravel("F"), np.kron(errors.T, first.solution.cov_factor)
        return Parameters(self.recipe, estimates, factor, 1 / (self.df_residual or np.nan), self.df_residual, labels)

    def side_by_side(self, result: Callable[[Fit], Any]) -> Any:
        """Each fit's Series as a column, or its DataFrame as a group of columns."""
        results = {name: result(fit) for name, fit in self.items()}
        if isinstance(first := next(iter(results.values())), pd.Series | pd.DataFrame):
            return pd.concat(results, axis=1)
        if first.ndim > 1:  # lazy results have no groups of columns
            results = {f"{name}.{column}": frame[column] for name, frame in results.items() for column in frame.columns}
        return next(iter(results.values())).to_frame()[[]].assign(**results)

    @cached_property
    def deviance(self) -> Any:
        return pd.Series({name: fit.deviance for name, fit in self.items()})

    @property
    def coefficients(self) -> pd.DataFrame:
        return self.side_by_side(lambda fit: fit.coefficients)

    @property
    def fitted_values(self) -> Any:
        return self.side_by_side(lambda fit: fit.fitted_values)

    @property
    def residuals(self) -> Any:
        return self.residuals_of(None)

    def residuals_of(self, type: str | None, seed: int | None = 0) -> Any:
        return self.side_by_side(lambda fit: fit.residuals_of(type, seed))

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        return self.side_by_side(lambda fit: fit.predict(newdata, **options))

    @checks_options
    def summary(self) -> Summaries:
        return Summaries({name: fit.summary() for name, fit in self.items()})

    def __repr__(self) -> str:
        return repr(Table.of(self.coefficients, heading=["Call:", self.call, "", "Coefficients:"], digits=4))
