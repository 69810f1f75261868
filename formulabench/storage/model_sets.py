"""A model set as a record: what was asked of the data, and a fingerprint in place of the data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from formulabench.collection.assignments import Assignment
from formulabench.collection.exclusions import labels_of
from formulabench.collection.model_set import ModelSet
from formulabench.design.binding import Binder
from formulabench.errors import FormulaBenchError, listing, prefixed, warn
from formulabench.files import PathLike
from formulabench.models.codec import Codec
from formulabench.models.fitting import specify
from formulabench.models.records import Record, write_record
from formulabench.models.spec import Spec
from formulabench.rlang.tree import Chain, Supplied
from formulabench.rlang.values import to_series
from formulabench.storage.fingerprint import change, fingerprint


def save_models(models: ModelSet, path: PathLike) -> None:
    codec, assignments, specs = Codec({}), [], {}
    for name, written, frozen in models.assignments:
        with prefixed(f"Cannot save the column {name}."):
            texts = [expr and codec.write_expression(expr) for expr in (written, frozen)]
            assignments.append({"column": name, "written": texts[0], "expression": texts[1]})
    for name, spec in models.specs.items():
        with prefixed(f"Cannot save the model {name}."):
            specs[name] = _write_spec(spec, models, codec)
    with prefixed("Cannot save the workbench."):
        env, statistics = _write_env(models.env, models, codec), codec.write("statistics", models.statistics)
    reads = [expr for each in models.assignments if (expr := each.written or each.frozen)]
    reads += [expr for spec in models.specs.values() for expr in spec.plan.reads]
    fields = {
        "models": specs,
        "assignments": assignments,
        "exclusions": [{"row": str(label), "reason": str(reason)} for label, reason in models.excluded.items()],
        "env": env,
        "statistics": statistics,
        "chosen": models.chosen,
        "data": fingerprint(models.given),
        "validation": models.validation and fingerprint(models.validation),
        "given_per_row": sorted({n.name for e in reads for n in e.walk() if isinstance(n, Supplied) and n.per_row}),
        "vectors": codec.vectors,
    }
    write_record(path, "workbench", fields)


def _write_env(env: Mapping[str, Any], models: ModelSet, codec: Codec) -> Record:
    def aligned(name: str, value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            raise FormulaBenchError(f"{name} in env is a DataFrame. Put the columns that you need in the data.")
        if isinstance(value, Mapping):
            return {key: aligned(key, item) for key, item in value.items()}
        node = Binder(models.given).supply(name, value) if isinstance(value, pd.Series) else None
        return to_series(node.value) if isinstance(node, Supplied) else value

    return {name: codec.write(name, aligned(name, value)) for name, value in env.items()}


def _write_spec(spec: Spec, models: ModelSet, codec: Codec) -> Record:
    formula, options = spec.plan.formula, dict(spec.arguments)
    assert formula.response is not None
    if not isinstance(spec.model, str):
        raise FormulaBenchError(f"{spec.name} is Python code, which a saved file never holds. Remove that model first.")
    # A plan holds snapshots of what it took from env, but the file can hold only what env has now.
    afresh = specify(formula, models.source, spec.model, **options).needing(frozenset(spec.plan.complete))
    if afresh.plan.reads != spec.plan.reads:
        raise FormulaBenchError("A value that it takes from env has changed since. Register it again.")
    own = {key: x for key, x in options.pop("env", {}).items() if key not in models.env or x is not models.env[key]}
    if not isinstance(options.get("family", ""), str):
        options["family"] = spec.settings["family"]
    return {
        "model": spec.model,
        "formula": codec.write_expression(Chain([formula.response, formula.right], ["~"])),
        "options": {name: codec.write(name, value) for name, value in options.items()},
        "env": _write_env(own, models, codec),
        "complete": [codec.write_expression(expr) for expr in spec.plan.complete],
        "notes": spec.notes,
    }


def restore_models(models: ModelSet, record: Record) -> None:
    """Fill an empty model set. Every formula and option is checked against its data, as when it was first given."""
    codec = Codec(record["vectors"])
    models.env, models.statistics = codec.read({"dict": record["env"]}), codec.read(record["statistics"])
    excluded, gone = _excluded(models, {exclusion["row"]: exclusion["reason"] for exclusion in record["exclusions"]})
    models.rebuild([_read_assignment(each, codec) for each in record["assignments"]], excluded)
    changed = change(record["data"], models.given)
    if changed and record["given_per_row"]:
        raise FormulaBenchError(
            f"The data has changed ({changed}), so the values given for each row ({listing(record['given_per_row'])}) "
            "cannot be matched with it. Load it with the data that it was saved with."
        )
    for name, model in record["models"].items():
        with prefixed(f"In the model {name}:"):
            options = codec.read({"dict": {**model["options"], "env": {"dict": model["env"]}}})
            models.register(name, codec.read_expression(model["formula"]), model=model["model"], **options)
            complete = frozenset(Binder(models.given)(codec.read_expression(text)) for text in model["complete"])
            models.specs[name] = replace(models.specs[name].needing(complete), notes=tuple(model["notes"]))
    models.chosen = record["chosen"] if record["chosen"] in models else None
    if changed:
        warn(f"The data has changed since the workbench was saved: {changed}. The models are fitted to it as it is.")
    if gone:
        warn(f"Rows that were excluded are no longer in the data: {listing(gone)}.")
    if record["validation"] and models.validation is None:
        warn("The workbench had validation data. To judge the models on it, give load() validation= too.")
    elif record["validation"] and models.validation and (changed := change(record["validation"], models.validation)):
        warn(f"The validation data has changed since the workbench was saved: {changed}.")


def _read_assignment(plain: Record, codec: Codec) -> Assignment:
    """Version 1 has only what an assignment had learned, which it then keeps."""
    written = plain.get("written")
    return Assignment(
        plain["column"], written and codec.read_expression(written), codec.read_expression(plain["expression"])
    )


def _excluded(models: ModelSet, reasons: dict[str, str]) -> tuple[dict[Any, str], list[str]]:
    """The reason for each label, matched by its text whatever its type; and the rows that the data lacks."""
    if not reasons:
        return {}, []
    rows = models.given.in_memory("A workbench with exclusions")
    labels = {str(label): label for label in rows.frame.index}
    excluded = {labels[row]: why for row, why in reasons.items() if row in labels}
    labels_of(pd.Index(list(excluded)), rows)  # which refuses a label that several rows now have
    return excluded, [row for row in reasons if row not in labels]
