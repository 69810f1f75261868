"""Saved files: the envelope of each, and the record of one fit. The format is a lasting promise (docs/saving.md)."""

import json
from typing import Any

from formulabench.design.assigned import Assigned, Step
from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, prefixed
from formulabench.files import PathLike, as_path, write_file
from formulabench.models.codec import Codec, digest, read_numbers, write_numbers
from formulabench.models.extrapolation import rounded_outwards
from formulabench.models.parameters import Label, Parameters
from formulabench.rlang.tree import Call, Name, Node, Supplied, names_in

VERSION = 2
Record = dict[str, Any]
_ENVELOPE = ("format", "version", "contains", "checksum")


def write_record(path: PathLike, contains: str, fields: Record) -> None:
    """A mark, the version, one field to a line, and a checksum of the fields."""
    record = {"format": "formulabench", "version": VERSION, "contains": contains, **fields, "checksum": digest(fields)}
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items())
    write_file(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: PathLike) -> Record:
    try:
        record = json.loads(as_path(path).read_bytes())
    except OSError as error:
        raise FormulaBenchError(f"{error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormulaBenchError(f"It is damaged, or was not written by save(): {error}.") from error
    if not isinstance(record, dict) or record.get("format") != "formulabench":
        raise FormulaBenchError("It was not written by save(). For a data file, use read_data().")
    if (version := record["version"]) > VERSION:
        raise FormulaBenchError(
            f"It has format version {version}, which is newer than this formulabench reads ({VERSION}). Upgrade it."
        )
    fields = {key: value for key, value in record.items() if key not in _ENVELOPE}
    unchecked = (version, record["contains"]) == (1, "workbench") and "checksum" not in record  # it had none
    if not unchecked and record.get("checksum") != digest(fields):
        raise FormulaBenchError("It is damaged or was edited: its checksum does not match. Save it again.")
    return record


def save_fit(fit: Any, path: PathLike) -> None:
    with prefixed(f"Cannot save {fit.name or 'the fit'}."):
        record = record_of(fit)
    write_record(path, "fit", record)


def record_of(fit: Any) -> Record:
    """What prediction with intervals needs, and none of the rows."""
    own, parameters = fit.record(), fit.estimate.parameters
    labels = None if parameters.labels is None else list(parameters.labels)
    return {
        "name": fit.name,
        "model": fit.kind,
        "formula": fit.formula,
        "call": fit.call,
        "notes": [*fit.notes, *fit.caveats()],
        "nobs": int(fit.nobs),
        **write_recipe(fit.recipe),
        "ranges": {name: rounded_outwards(*ends) for name, ends in fit.ranges.items()},
        "coefficients": write_numbers(parameters.estimates),
        "covariance_root": None if parameters.cov_factor is None else write_numbers(parameters.cov_factor),
        "dispersion": write_numbers(parameters.dispersion),
        "df_residual": write_numbers(fit.df_residual),
        # A family settles these two.
        **({} if "family" in own else {"labels": labels, "df": write_numbers(parameters.df)}),
        **own,
    }


def _as_columns(node: Node) -> Node:
    """Python values for the fitted rows stay behind. New data must bring a column of that name, as for a live fit."""
    return Name(node.name) if isinstance(node, Supplied) and node.per_row else node.map(_as_columns)


def write_recipe(recipe: Recipe) -> Record:
    codec, response = Codec({}), recipe.response

    def written(expr: Node) -> str:
        return codec.write_expression(_as_columns(expr))

    assigned, needed = {}, names_in(*recipe.predictors)
    for name in needed:  # which grows
        if name in recipe.assigned and name not in assigned:
            assigned[name] = _as_columns(recipe.assigned[name])
            needed += names_in(assigned[name])

    def written_step(step: Step) -> Record:
        expr = step.recipe
        plain = expr and not any(isinstance(node, Call) and node.target for node in expr.walk())
        return {
            "column": step.column,
            "expression": written(expr) if expr and plain else None,
            "replaces": step.replaces,
        }

    steps = recipe.assigned.leading_to(names_in(response.expr, *recipe.predictors))
    indices = {variable: i for i, variable in enumerate(recipe.variables)}
    levels = {"levels": response.levels} if recipe.categorical else {}
    return {
        "response": {"label": response.label, "expression": written(response.expr), **levels},
        "weighted": recipe.weights is not None,
        "offset": recipe.offset and written(recipe.offset),
        "assigned": {name: written(expr) for name, expr in assigned.items() if name not in names_in(expr)},
        "extras": {name: written(recipe.extras[name]) for name in recipe.predicting},
        "steps": [written_step(step) for step in steps],
        "variables": [
            {
                "label": variable.label,
                "expression": written(variable.expr),
                "suffixes": variable.names,
                "levels": variable.levels,
                "contrast": None if variable.contrast is None else write_numbers(variable.contrast),
                **({"random": True} if variable.random else {}),
            }
            for variable in indices
        ],
        "terms": [{"variables": [indices[v] for v in t.variables], "every_level": t.full} for t in recipe.terms],
        **({"grouping": indices[recipe.grouping]} if recipe.grouping else {}),
        "vectors": codec.vectors,
    }


def read_recipe(record: Record) -> Recipe:
    read = Codec(record["vectors"]).read_expression

    def variable(plain: Record) -> Variable:
        levels, contrast = plain.get("levels"), plain.get("contrast")
        described = plain["label"], read(plain["expression"]), tuple(plain.get("suffixes", [""]))
        contrast = None if contrast is None else read_numbers(contrast)
        return Variable(*described, levels and tuple(levels), contrast, random="random" in plain)

    variables = list(map(variable, record["variables"]))
    steps = [
        Step(each["column"], each["expression"] and read(each["expression"]), each["replaces"])
        for each in record.get("steps", [])  # version 1 has none
    ]
    return Recipe(
        variable(record["response"]),
        tuple(Term(tuple(variables[i] for i in t["variables"]), tuple(t["every_level"])) for t in record["terms"]),
        record["offset"] and read(record["offset"]),
        Name("weights") if record["weighted"] else None,
        extras={name: read(text) for name, text in record.get("extras", {}).items()},
        predicting=tuple(record.get("extras", ())),
        assigned=Assigned({name: read(text) for name, text in record["assigned"].items()}, steps),
        categorical="levels" in record["response"],
        grouping=variables[record["grouping"]] if "grouping" in record else None,
    )


def read_matrix(record: Record, field: str) -> Array:
    """One with a row for each coefficient."""
    height = len(record["coefficients"])
    return read_numbers(record[field]).reshape(height, -1 if height else 0)


def read_parameters(record: Record) -> Parameters:
    """Of a saved fit, with its recipe."""
    return Parameters(
        read_recipe(record),
        read_numbers(record["coefficients"]),
        None if record["covariance_root"] is None else read_matrix(record, "covariance_root"),
        float(read_numbers(record["dispersion"])),
        float(read_numbers(record.get("df", record["df_residual"]))),
        None if record.get("labels") is None else [Label(*label) for label in record["labels"]],
    )
