"""Unordered categories: a linear predictor for the log odds of each against the first, as in nnet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.newton import Derivatives
from formulabench.errors import FormulaBenchError
from formulabench.kinds.newton.bases import Basis, blocks_of, in_turn
from formulabench.kinds.newton.categories import CategoriesFit
from formulabench.kinds.newton.estimate import ComponentsEstimate
from formulabench.kinds.newton.fit import ComponentsSummary
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.spec import Spec
from formulabench.options import checks_options
from formulabench.tables import Table

MAX_PARAMETERS = 3_000  # each step factorises a matrix of this size


def _log_probabilities(etas: Sequence[Array]) -> Array:
    """A row for each category."""
    logs = np.array([np.zeros(len(etas[0])), *etas])
    logs -= logs.max(axis=0)
    return logs - np.log(np.exp(logs).sum(axis=0))


class _Curvatures:
    """The second derivatives, made as they are read, since there may be thousands of pairs."""

    def __init__(self, probs: Array) -> None:
        self.probs = probs

    def __getitem__(self, k: int) -> Array:
        out = self.probs[: k + 1] * self.probs[k]
        out[k] -= self.probs[k]
        return out


def _log_likelihood(y: Array, etas: Sequence[Array]) -> Derivatives:
    logs, codes = _log_probabilities(etas), y.astype(np.intp)
    probs = np.exp(logs[1:])
    first = (codes == np.arange(1, len(logs))[:, None]) - probs
    return Derivatives(logs[codes, np.arange(len(y))], first, _Curvatures(probs))


class MultinomialEstimate(ComponentsEstimate):
    @property
    def components(self) -> Sequence[str]:
        return (self.recipe.response.levels or ())[1:]

    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        return np.exp(_log_probabilities(etas)).T


class MultinomialFit(CategoriesFit, kind="multinom"):
    r_class = "multinom nnet"
    r_signature = "multinom formula data weights subset na.action contrasts ?Hess ?model ?trace ?maxit ?reltol ?abstol"
    estimate_type = MultinomialEstimate

    def __init__(self, spec: Spec, design: Design) -> None:
        from scipy.linalg import block_diag

        super().__init__(spec, design)
        if self.recipe.offset:
            raise FormulaBenchError("multinom() takes no offset, which would need a value for each category.")
        others, basis = self.levels[1:], Basis.of(self.design, self.recipe.terms, self.counts.sum())
        if (size := len(others) * len(basis.columns)) > MAX_PARAMETERS:
            raise FormulaBenchError(
                f"That is {size:,} coefficients, and the limit is {MAX_PARAMETERS:,}. Merge levels."
            )
        blocks = blocks_of(self.design, [basis], lambda _, columns, __: in_turn(columns * len(others)))
        best = self.maximise(
            newton.objective(blocks, _log_likelihood), np.kron(np.log(self.counts[1:] / self.counts[0]), basis.constant)
        )
        labels = [label for level in others for label in basis.labels(self.design, level, f"{level}:")]
        self.conclude(best, labels, *(block_diag(*[each] * len(others)) for each in (basis.factor, basis.null_space)))
        self.set_likelihood(best, "multinomial")

    def by_level(self, values: Array) -> Any:
        """As R shapes them: a row for each level but the first, or for two levels a vector."""
        table = pd.DataFrame(values.reshape(len(self.levels) - 1, -1), self.levels[1:], self.recipe.names, copy=True)
        return table if len(table) > 1 else table.iloc[0].rename(None)

    @property
    def coefficients(self) -> Any:
        return self.by_level(self.parameters.estimates)

    def heading(self, component: str) -> str:
        return f"Coefficients for {component}, against {self.levels[0]}:"

    @checks_options
    def summary(self) -> "MultinomialSummary":
        return MultinomialSummary(self)

    def __repr__(self) -> str:
        table = Table(pd.DataFrame(self.coefficients).T if len(self.levels) == 2 else self.coefficients)
        return "\n".join(["Call:", self.call, "", "Coefficients:", repr(table), *self.footer(), *self.caveats()])


class MultinomialSummary(ComponentsSummary):
    """As in R, `coefficients` and `standard_errors` have a row for each level. `tidy` has the tests."""

    def __init__(self, fit: MultinomialFit) -> None:
        super().__init__(fit)
        self.coefficients, self.standard_errors = fit.coefficients, fit.by_level(fit.parameters.errors)


def multinom(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit unordered categories, each against the first level of the response.

    The options are those of `lm`, with `weights` as frequencies, and `maxit`.

    >>> fb.coef(fb.multinom("Species ~ Sepal.Width", fb.data("iris"))).round(2)
                (Intercept)  Sepal.Width
    versicolor        18.86        -6.12
    virginica         13.00        -4.08
    """
    return fit_model(formula, data, "multinom", **options)
