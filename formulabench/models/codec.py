"""Expressions and Python values as plain JSON, and back. Reading them builds data, and never runs code."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.families import Family
from formulabench.engine.links import Link, StatsmodelsLink
from formulabench.errors import FormulaBenchError
from formulabench.models.families import read_family
from formulabench.rlang import values
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node, Supplied


def write_numbers(numbers: Any) -> Any:
    """A number or an array. JSON has no NaN or infinity, so they are null, "Infinity" and "-Infinity"."""
    array = np.asarray(numbers, float)
    out = array.astype(object)
    out[np.isnan(array)], out[array == np.inf], out[array == -np.inf] = None, "Infinity", "-Infinity"
    return out.tolist()


def read_numbers(plain: Any) -> values.Array:
    return np.array(plain, float)


def digest(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def write_family(family: Family) -> str:
    if isinstance(family.link, StatsmodelsLink):
        raise FormulaBenchError(f"The link {family.link.name} is Python code. Use one of R's links.")
    return repr(family)


def _write_vector(x: values.Vector) -> dict[str, Any]:
    match x:
        case values.Factor():
            kind = "text" if x.text else "ordered" if x.ordered else "factor"
            own = {"contrast": x.contrast} if x.contrast else {}
            return {"type": kind, "levels": list(x.levels), "values": x.codes.tolist(), **own}
        case values.Vector(dim=(_, _)):
            return {"type": "matrix", "names": list(x.colnames), "values": write_numbers(x.columns)}
    kind = "logical" if isinstance(x, values.Logical) else "dates" if isinstance(x, values.Dates) else "numbers"
    return {"type": kind, "values": write_numbers(values.numbers(x))}


def _read_vector(plain: Mapping[str, Any]) -> values.Vector:
    kind, numbers = plain["type"], read_numbers(plain["values"])
    if kind in ("text", "factor", "ordered"):
        codes, levels = numbers.astype(int), tuple(plain["levels"])
        return values.Factor(codes, levels, kind == "ordered", kind == "text", plain.get("contrast"))
    if kind == "matrix":
        return values.matrix(numbers, plain["names"])
    return {"logical": values.Logical, "dates": values.Dates}.get(kind, values.Double)(numbers)


class Codec:
    """Long vectors are set apart in `vectors`, under names by which the R text refers to them."""

    def __init__(self, vectors: dict[str, Any]) -> None:
        self.vectors = vectors

    def write_expression(self, expr: Node) -> str:
        parse(text := self._spelled(expr).text)  # what is too long to read must not be written
        return text

    def _spelled(self, node: Node) -> Node:
        match node:
            case Call() if node.target:
                raise FormulaBenchError(
                    f"{node.function}() is your own function. Make its result a column of the data."
                )
            case Supplied():
                vector = {"name": node.name, "per_row": node.per_row, **_write_vector(node.value)}
                self.vectors[key := f"{node.name}#{digest(vector)}"] = vector
                return Name(key)
            case Chain(operators=("^", *_), children=(Literal() as base, *rest)) if base.text.startswith("-"):
                return self._spelled(Chain([Call("(", [base]), *rest], node.operators))  # -2^x would be -(2^x)
        return node.map(self._spelled)

    def read_expression(self, text: str) -> Node:
        def filled(node: Node) -> Node:
            if isinstance(node, Name) and (vector := self.vectors.get(node.name)):
                return Supplied(vector["name"], _read_vector(vector), node.name.rpartition("#")[2], vector["per_row"])
            return node.map(filled)

        return filled(parse(text))

    def write(self, name: str, value: Any) -> Any:
        """The value of an option. What JSON lacks is an object with one key, which says what it is."""
        match value:
            case None | bool() | int() | str():
                return value
            case float():
                return value if math.isfinite(value) else {"number": write_numbers(value)}
            case np.generic():
                return self.write(name, value.item())
            case list() | tuple() | range():
                return [self.write(name, item) for item in value]
            case Mapping() if all(isinstance(key, str) for key in value):
                return {"dict": {key: self.write(key, item) for key, item in value.items()}}
            case Node():
                return {"expression": self.write_expression(value)}
            case Family():
                return {"family": write_family(value)}
            case Link() if not isinstance(value, StatsmodelsLink):
                return value.name
            case np.ndarray() | pd.Series() | pd.Index() | pd.Categorical() | values.Factor():
                return {"vector": _write_vector(values.from_python(value))}
            case pd.DataFrame():
                columns = {str(key): self.write(name, column) for key, column in value.items()}
                return {"table": {"rows": [*map(values.level_label, value.index)], "columns": columns}}
        if callable(value):
            raise FormulaBenchError(f"{name} is Python code, such as your own function. Use R text, or a column.")
        raise FormulaBenchError(f"{name} is a {type(value).__name__}. Give it as R text, numbers or a matrix.")

    def read(self, plain: Any) -> Any:
        match plain:
            case list():
                return [self.read(item) for item in plain]
            case {"number": number}:
                return float(read_numbers(number))
            case {"dict": items}:
                return {key: self.read(item) for key, item in items.items()}
            case {"expression": text}:
                return self.read_expression(text)
            case {"family": text}:
                return read_family(text)
            case {"vector": vector}:
                x = _read_vector(vector)
                return x if "contrast" in vector else values.to_python(x)
            case {"table": {"rows": rows, "columns": columns}}:
                return pd.DataFrame({key: self.read(column) for key, column in columns.items()}, rows)
            case dict():
                raise KeyError(*plain)
        return plain
