"""Predictions of the statsmodels classes whose parameters are more than the coefficients of our columns."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.kinds.foreign import reported
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.rlang import values
from formulabench.rlang.tree import Node

MATRICES = ("exog_infl", "exog_precision", "exog_re")  # options that give the columns of a second part of the model


def matrix_option(frame: Frame, name: str, expr: Node) -> pd.DataFrame:
    value = frame.value(expr)
    if not values.is_matrix(value):
        raise FormulaBenchError(f'{name} takes a matrix, such as "cbind(1, x)".', expr.span)
    written = expr.children if len(expr.children) == len(value.colnames) else [None] * len(value.colnames)
    names = [
        "(Intercept)" if node and node.text == "1" else node.text if node else given
        for given, node in zip(value.colnames, written, strict=True)
    ]
    return pd.DataFrame(np.column_stack(value.columns), columns=names)


@dataclass(frozen=True, eq=False)
class ModelEstimate(Estimate):
    """It predicts through statsmodels' model, which holds the fitted rows."""

    model: Any
    kept: Array  # the columns that the model was given
    shape: tuple[int, ...]  # of its parameters

    types: ClassVar[tuple[str, ...]] = ("response",)

    def _their(self, coefficients: Array | None) -> Array:
        chosen = self.parameters.estimates if coefficients is None else coefficients
        return chosen[: np.prod(self.shape)].reshape(self.shape, order="F")

    def _inputs(self, rows: FittedRows) -> dict[str, Any]:
        extras, frame = self.recipe.extras, rows.frame
        parts = {name: matrix_option(frame, name, extras[name]).to_numpy() for name in MATRICES if name in extras}
        offset = {"offset": frame.numbers(self.recipe.offset)} if self.recipe.offset else {}
        return {"exog": rows.x[:, self.kept], **parts, **offset}

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        if not rows.frame.count:
            return np.zeros((0, len(self.recipe.response.levels or ())) if self.recipe.categorical else 0)
        with reported(f"{self.model.__class__.__name__} cannot predict"):
            return np.asarray(self.model.predict(self._their(coefficients), **self._inputs(rows)), float)

    def log_density(self, rows: FittedRows) -> Array:
        if self.recipe.categorical:
            return super().log_density(rows)
        with reported(f"{type(self.model).__name__} gives no density for new rows", quiet=True):
            law = self._law(rows)
            return law.logpmf(rows.y) if hasattr(law, "logpmf") else law.logpdf(rows.y)

    def _law(self, rows: FittedRows) -> Any:
        with reported(f"{type(self.model).__name__} gives no distribution of the response", quiet=True):
            return self.model.get_distribution(self._their(None), **self._inputs(rows))

    def distribution(self, rows: FittedRows) -> tuple[Any, Array]:
        return self._law(rows), rows.y


class LogLinearEstimate(ModelEstimate):
    """The coefficients come first among the parameters, and act on the logarithm of the prediction."""

    types = ("link", "response")

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        eta = rows.plus_offset(rows.x[:, self.kept] @ self._their(coefficients)[: len(self.kept)])
        return eta if type == "link" else np.exp(eta)

    @property
    def counts(self) -> bool:
        return bool(self.residual_types)  # a ratio has none

    def response_variance(self, rows: FittedRows) -> Array:
        return self._law(rows).var()


class RelativeEstimate(LogLinearEstimate):
    """It predicts a ratio to a baseline that is not estimated."""

    residual_types = ()


class SeriesEstimate(ModelEstimate):
    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> NoReturn:
        raise FormulaBenchError("This model predicts a series from its own past, not row by row. Use fit.result.")
