"""The local model: a function of the rows and of coefficients that may differ from row to row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame, Recipe
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.kinds.nonlinear.curve import Curve
from formulabench.kinds.nonlinear.estimate import inputs_of
from formulabench.models.codec import Codec
from formulabench.models.records import Record
from formulabench.rlang.tree import columns_in


@dataclass(frozen=True, eq=False)
class LocalModel:
    recipe: Recipe  # of its own terms alone
    curve: Curve | None = None  # None if it is linear in the columns of those

    @classmethod
    def of(cls, recipe: Recipe, curve: Curve | None = None, terms: int | None = None) -> "LocalModel":
        return cls(replace(recipe, terms=recipe.terms[:terms], grouping=None), curve)

    @property
    def names(self) -> list[str]:
        return self.curve.names if self.curve else self.recipe.names

    @property
    def inputs(self) -> list[str]:
        return list(columns_in(variable.expr for variable in self.recipe.variables))

    def tangent(self, frame: Frame, coefficients: Array) -> tuple[Array, Array]:
        """Each row's slopes in its coefficients, and its value less any offset."""
        if self.curve is None:
            x = frame.columns(self.recipe.terms).dense()
            return x, np.vecdot(x, coefficients)
        found = self.curve.tangent(inputs_of(frame, self.recipe), coefficients.T, frame.count)
        return found[:, :-1], found[:, -1]

    def tangent_at(self, x: Array, coefficients: Array) -> tuple[Array, Array]:
        """The same at some values of its one input."""
        return self.tangent(Frame(Dataset(pd.DataFrame({self.inputs[0]: x}), new=True), Selection()), coefficients)

    def record(self) -> Record:
        curve = self.curve and {"body": Codec({}).write_expression(self.curve.body), "names": self.names}
        return {"terms": len(self.recipe.terms), "curve": curve}

    @classmethod
    def restore(cls, recipe: Recipe, record: Record) -> "LocalModel":
        plain = record["curve"]
        curve = plain and Curve(Codec({}).read_expression(plain["body"]), dict.fromkeys(plain["names"], 1))
        return cls.of(recipe, curve, record["terms"])
