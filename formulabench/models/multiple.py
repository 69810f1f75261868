"""Several responses at once, as in `cbind(y1, y2) ~ x`: a linear model for each, on the rows that they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.recipe import Variable
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models import accessors
from formulabench.models.fit import Fit
from formulabench.models.linear import LinearFit
from formulabench.models.sharing import shared_r_factor, target
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary
from formulabench.rlang.tree import EMPTY, Call, Literal, Node
from formulabench.tables import Table, render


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
        designs[name] = replace(design, plan=own, recipe=replace(design.recipe, response=Variable(name, frozen)))
    return designs


class Summaries(dict[str, Summary]):
    def __repr__(self) -> str:
        return "\n\n\n".join(f"Response {name} :\n\n{summary}" for name, summary in self.items())

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


class MultipleFit(Mapping[str, Fit]):
    """A mapping from each response to its fit. Its own results have a column for each."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, spec: Spec, design: Design) -> None:
        self.spec, self.design, self.call = spec, design, spec.call(design.plan.formula)
        designs = _split(design)
        shared_r_factor(design, [*design.recipe.terms, *map(target, designs.values())])  # one pass for them all
        self._fits = {name: LinearFit(replace(spec, plan=d.plan), d).named(name) for name, d in designs.items()}
        self.nobs, self.df_residual = design.nobs, next(iter(self.values())).df_residual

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

    def side_by_side(self, result: Callable[[Fit], Any]) -> Any:
        """Each fit's Series as a column, or its DataFrame as a group of columns."""
        results = {name: result(fit) for name, fit in self.items()}
        if isinstance(first := next(iter(results.values())), pd.Series | pd.DataFrame):
            return pd.concat(results, axis=1)
        if first.ndim > 1:  # lazy results have no groups of columns
            results = {f"{name}.{column}": frame[column] for name, frame in results.items() for column in frame.columns}
        return next(iter(results.values())).to_frame()[[]].assign(**results)

    @property
    def coefficients(self) -> pd.DataFrame:
        return self.side_by_side(accessors.coef)

    @property
    def fitted_values(self) -> Any:
        return self.side_by_side(accessors.fitted)

    @property
    def residuals(self) -> Any:
        return self.side_by_side(accessors.residuals)

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        return self.side_by_side(lambda fit: fit.predict(newdata, **options))

    def save(self, path: Any) -> None:
        raise FormulaBenchError(f"Save one response at a time, as in fit[{next(iter(self))!r}].save(path).")

    def summary(self) -> Summaries:
        return Summaries({name: fit.summary() for name, fit in self.items()})

    def __repr__(self) -> str:
        return repr(Table.of(self.coefficients, heading=["Call:", self.call, "", "Coefficients:"], digits=4))

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


accessors.summary.register(MultipleFit, MultipleFit.summary)
accessors.predict.register(MultipleFit, MultipleFit.predict)
accessors.nobs.register(MultipleFit, lambda model: model.nobs)
accessors.df_residual.register(MultipleFit, lambda model: model.df_residual)
accessors.deviance.register(MultipleFit, lambda model: pd.Series({name: f.deviance for name, f in model.items()}))
accessors.fitted.register(MultipleFit, lambda model: model.fitted_values)
accessors.coef.register(MultipleFit, lambda model: model.coefficients)
accessors.coef.register(Summaries, lambda model: {name: each.coefficients for name, each in model.items()})
accessors.residuals.register(
    MultipleFit, lambda model, type=None: model.side_by_side(lambda fit: accessors.residuals(fit, type))
)
