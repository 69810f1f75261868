"""The saved record of a fit that predicts from a linear predictor, and the fit that is loaded from any record."""

from typing import Any, ClassVar, NoReturn

from formulabench.design.recipe import Recipe
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.codec import read_numbers, write_family, write_numbers
from formulabench.models.estimate import Estimate
from formulabench.models.families import GAUSSIAN, read_family
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import FamilyEstimate, LinearEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record, read_matrix, read_parameters
from formulabench.models.registry import KINDS


class SavesLinear(Fit):
    saved_loss: ClassVar[str] = "squares"  # or "robust" or "quantile", for which the file's family means nothing
    estimate: LinearEstimate

    def record(self) -> Record:
        family, null_space = write_family(self.family or GAUSSIAN), write_numbers(self.estimate.null_space)
        return {"family": family, "loss": self.saved_loss, "null_space": null_space}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        null_space = read_matrix(record, "null_space")
        if cls.saved_loss == "squares":
            return FamilyEstimate.of(parameters, null_space, read_family(record["family"]))
        variance = parameters.dispersion if cls.saved_loss == "robust" else None
        return LinearEstimate(parameters.recipe, parameters, null_space, error_variance=variance)


def _no_rows(_: Any) -> NoReturn:
    raise FormulaBenchError(
        "A loaded fit has none of its rows. It has its coefficients, and predicts newdata. For the rest, save and load "
        "the workbench."
    )


class LoadedFit(Fit):
    """A fit that was loaded: its parameters and its predictions."""

    has_rows = False
    design = spec = likelihood = deviance = predicts = loss = property(_no_rows)
    formula = call = description = ""

    def __init__(self, record: Record) -> None:
        parameters = read_parameters(record)
        self.name, self.kind, self.formula, self.call = (record[key] for key in ("name", "model", "formula", "call"))
        if self.kind not in KINDS:
            raise unknown("kind of model", self.kind, KINDS)
        self.estimate = KINDS[self.kind].restore(parameters, record)
        self.description = self.call.replace(f"(formula = {self.formula}", "").removesuffix(")")
        self.response = self.family.response if self.family else "categorical" if self.recipe.categorical else "numeric"
        self.nobs, self.notes = record["nobs"], tuple(record["notes"])
        self.df_residual, self.about_errors = float(read_numbers(record["df_residual"])), KINDS[self.kind].about_errors
        self.interval_method = getattr(KINDS[self.kind], "interval_method", "")
        self.ranges = {name: tuple(read_numbers(ends)) for name, ends in record.get("ranges", {}).items()}

    @property
    def recipe(self) -> Recipe:
        return self.estimate.recipe

    def caveats(self, name: str = "The fit") -> list[str]:
        return [note.replace("The fit", name) for note in self.notes if note.startswith("The fit")]

    def footer(self) -> list[str]:
        return ["", f"Saved from {self.nobs:,} rows."]

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(note for note in self.notes if note not in self.caveats())])
