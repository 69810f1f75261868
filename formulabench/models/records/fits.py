"""One fit as a record: what prediction with intervals needs, and none of the rows."""

from dataclasses import fields
from typing import Any, NoReturn

import pandas as pd

from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.engine.families import EstimatedNegativeBinomial
from formulabench.errors import FormulaBenchError, prefixed
from formulabench.files import PathLike
from formulabench.models.accessors import coef, predict
from formulabench.models.estimate import Estimate
from formulabench.models.families import read_family
from formulabench.models.fit import Fit
from formulabench.models.prediction import predict_from
from formulabench.models.records.envelope import Record, write_record
from formulabench.models.records.plain import Codec, digest, read_numbers, write_family, write_numbers
from formulabench.models.summaries import named_vector
from formulabench.rlang.tree import Name, Node, Supplied, names_in

_ENVELOPE = ("format", "version", "contains", "checksum")


def save_fit(fit: Fit, path: PathLike) -> None:
    with prefixed(f"Cannot save {fit.name or 'the fit'}."):
        record = _record(fit)
    write_record(path, "fit", {**record, "checksum": digest(record)})


def _as_columns(node: Node) -> Node:
    """Python values for the fitted rows stay behind. New data must bring a column of that name, as for a live fit."""
    return Name(node.name) if isinstance(node, Supplied) and node.per_row else node.map(_as_columns)


def _record(fit: Fit) -> Record:
    estimate, recipe, codec = fit.estimate, fit.estimate.recipe, Codec({})

    def written(expr: Node) -> str:
        return codec.write_expression(_as_columns(expr))

    assigned, needed = {}, names_in(*recipe.predictors)
    for name in needed:  # which grows
        if name in estimate.assigned and name not in assigned:
            assigned[name] = _as_columns(estimate.assigned[name])
            needed += names_in(assigned[name])
    indices = {variable: position for position, variable in enumerate(recipe.variables)}
    return {
        "name": fit.name,
        "model": fit.kind,
        "formula": fit.formula,
        "call": fit.call,
        "notes": [*fit.notes, *fit.caveats()],
        "nobs": int(fit.nobs),
        "response": {"label": recipe.response.label, "expression": written(recipe.response.expr)},
        "family": write_family(estimate.family),
        "loss": estimate.loss,
        "weighted": recipe.weights is not None,
        "offset": recipe.offset and written(recipe.offset),
        "assigned": {name: written(expr) for name, expr in assigned.items() if name not in names_in(expr)},
        "variables": [
            {
                "label": variable.label,
                "expression": written(variable.expr),
                "suffixes": variable.names,
                "levels": variable.levels,
                "contrast": None if variable.contrast is None else write_numbers(variable.contrast),
            }
            for variable in indices
        ],
        "terms": [{"variables": [indices[v] for v in t.variables], "every_level": t.full} for t in recipe.terms],
        "coefficients": write_numbers(estimate.coefficients),
        "covariance_root": write_numbers(estimate.cov_factor),
        "null_space": write_numbers(estimate.null_space),
        "dispersion": write_numbers(estimate.dispersion),
        "df_residual": write_numbers(estimate.df_residual),
        "vectors": codec.vectors,
    }


def _estimate(record: Record) -> Estimate:
    read = Codec(record["vectors"]).read_expression
    variables = [
        Variable(
            v["label"],
            read(v["expression"]),
            tuple(v["suffixes"]),
            None if v["levels"] is None else tuple(v["levels"]),
            None if v["contrast"] is None else read_numbers(v["contrast"]),
        )
        for v in record["variables"]
    ]
    recipe = Recipe(
        Variable(record["response"]["label"], read(record["response"]["expression"])),
        tuple(Term(tuple(variables[i] for i in t["variables"]), tuple(t["every_level"])) for t in record["terms"]),
        record["offset"] and read(record["offset"]),
        Name("weights") if record["weighted"] else None,
    )
    width, family = len(recipe.names), read_family(record["family"])
    if record["model"] == "glm_nb":  # whose dispersion is 1, unlike that of a GLM with a given theta
        family = EstimatedNegativeBinomial(**{field.name: getattr(family, field.name) for field in fields(family)})
    root, null_space = (
        read_numbers(record[key]).reshape(width, -1 if width else 0) for key in ("covariance_root", "null_space")
    )
    return Estimate(
        recipe,
        family,
        read_numbers(record["coefficients"]),
        root,
        float(read_numbers(record["dispersion"])),
        float(read_numbers(record["df_residual"])),
        null_space,
        {name: read(text) for name, text in record["assigned"].items()},
        loss=record["loss"],
    )


class SavedFit:
    """A fit that was loaded. It has its coefficients and predicts new rows, but holds no rows of its own."""

    def __init__(self, record: Record) -> None:
        if digest({key: value for key, value in record.items() if key not in _ENVELOPE}) != record["checksum"]:
            raise FormulaBenchError("It is damaged or was edited: its checksum does not match. Save the fit again.")
        self.estimate = _estimate(record)
        self.name, self.kind, self.formula, self.call = (record[key] for key in ("name", "model", "formula", "call"))
        self.nobs, self.notes = record["nobs"], tuple(record["notes"])
        self.family, self.df_residual = self.estimate.family, self.estimate.df_residual

    @property
    def coefficients(self) -> pd.Series:
        return pd.Series(self.estimate.coefficients, self.estimate.recipe.names)

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """See `fb.predict`."""
        if newdata is None:
            raise FormulaBenchError("A saved fit has none of its rows. Give the rows to predict as newdata.")
        return predict_from(self.estimate, newdata, **options)

    def summary(self) -> NoReturn:
        raise FormulaBenchError("A saved fit only predicts. For its summary, save and load the workbench.")

    def __repr__(self) -> str:
        vector = named_vector(self.estimate.recipe.names, self.estimate.coefficients, gap=2)
        body = ["Coefficients:", vector] if self.estimate.recipe.names else ["No coefficients"]
        return "\n".join(["Call:", self.call, "", *body, "", f"Saved from {self.nobs:,} rows.", *self.notes])


coef.register(SavedFit, lambda model: model.coefficients)
predict.register(SavedFit, SavedFit.predict)
