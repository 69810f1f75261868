"""Name resolution: a column, else a key of `env`, else an error. Nothing is read from the caller's frame."""

import copy
import hashlib
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.functions import FUNCTIONS
from formulabench.design.own_functions import OwnFunction
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.evaluator import BUILT_IN, unknown_function
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call, Literal, Name, Node, Supplied

_MAX_INLINE_LENGTH = 1_000  # a vector up to this length is inlined in the expression


class Binder:
    """Binds the expressions of one model."""

    def __init__(self, source: Source, env: Mapping[str, Any] | None = None) -> None:
        if not isinstance(env, Mapping | None):
            raise FormulaBenchError('env= takes a dict from names to values, such as {"k": 2}.')
        self.source, self.env = source, dict(env or {})
        self.frames: set[str] = set()
        self.owners: dict[str, str] = {}  # of the columns that were taken from frames in env

    def argument(self, name: str, given: Any) -> Node:
        """An argument such as `weights`: R text, or else Python values with one for each row."""
        if isinstance(given, str | Node):
            node = parse(given) if isinstance(given, str) else given
            return self(node.children[0] if isinstance(node, Call) and node.function == "~" else node)
        node = self.supply(name, given)
        if not np.isscalar(given) and not (isinstance(node, Supplied) and node.per_row):
            rows = len(self.source.in_memory(f"{name} from Python values", "Name a column instead.").given_index)
            if len(given) != rows:
                raise FormulaBenchError(f"{name} has {len(given):,} values, but the data has {rows:,} rows.")
        return node

    def __call__(self, node: Node) -> Node:
        match node:
            case Name(name=name):
                if name not in self.source.column_indices and name in self.env:
                    return self.supply(name, self.env[name])
                if not self.source.has(name) and name in BUILT_IN:
                    return Literal(BUILT_IN[name])
                self.source.check_column(node)
            case Call(
                function="$" | "[[", children=(Name(name=frame), Name(name=name) | Literal(value=str(name)) as key)
            ):
                return self.member(frame, Name(name, key.span), node)
            case Call(function="Q", children=(Literal(value=str(name)),)):
                return self(Name(name, node.span))
            case Call() if callable(self.env.get(node.function)):
                return self.own_call(node, self.env[node.function])
            case Call() if not node.target and node.function not in FUNCTIONS:
                raise unknown_function(node, FUNCTIONS)
        return node.map(self)

    def own_call(self, node: Call, function: Any) -> Node:
        """A call of the user's own function, which is made now, so that later changes to the function reach nothing."""
        arguments = [Argument(name, self(value)) for name, value in node.arguments]
        if not isinstance(function, np.ufunc) and isinstance(self.source, Dataset):
            held = OwnFunction(node.function, function)
            self.source.evaluate(Call(node.function, arguments, node.span, held))
            function = self.source.shared.setdefault((id(function), held.asked, held.answered), held)
        return Call(node.function, arguments, node.span, function)

    def member(self, frame: str, column: Name, node: Node) -> Node:
        """Resolve `d$x` as a column of the frame `d` in env, or else of the data."""
        if frame in self.env:
            if not isinstance(owner := self.env[frame], pd.DataFrame | Mapping) or column.name not in owner:
                raise FormulaBenchError(f"{frame} in env has no column {column.name!r}.", node.span)
            first = self.owners.setdefault(column.name, frame)  # one column of new data cannot stand for both
            return self.supply(column.name if first == frame else f"{frame}${column.name}", owner[column.name])
        self.frames.add(frame)
        if len(self.frames) > 1:
            names = " and ".join(sorted(self.frames))
            raise FormulaBenchError(f"{names} cannot both be the data. Pass them in env={{...}}.", node.span)
        self.source.check_column(column)
        return column

    def supply(self, name: str, given: Any) -> Node:
        """A snapshot of a Python value. A Series is aligned to the data by its index."""
        index = self.source.given_index if isinstance(self.source, Dataset) else None
        if index is not None and isinstance(given, pd.Series | pd.DataFrame):
            given = _aligned(name, given, index)
        vector = values.matrix_of(given) if isinstance(given, pd.DataFrame) else values.from_python(given)
        if hasattr(given, "dask"):
            raise FormulaBenchError(f'{name} is a Dask collection. Give it as R text, such as "1 / x" or "x > 0".')
        if not isinstance(vector, values.ATOMIC):
            raise FormulaBenchError(f"{name} must be a number, text or a vector of them, not {type(given).__name__}.")
        per_row = index is not None and values.length(vector) == len(index) > 1
        if not per_row and values.length(vector) <= _MAX_INLINE_LENGTH and not values.is_matrix(vector):
            return values.to_literal(vector)
        if not per_row:
            self.source.in_memory(f"A long vector such as {name}", "Make it a column.")
        digest = hashlib.sha1(pickle.dumps(vector), usedforsecurity=False).hexdigest()[:16]
        # Models that are given the same values share one copy of them.
        return self.source.shared.setdefault((name, digest), Supplied(name, copy.deepcopy(vector), digest, per_row))


def _aligned(name: str, given: Any, index: pd.Index) -> Any:
    if given.index.equals(index):
        return given
    in_data, in_given = given.index.isin(index), index.isin(given.index)
    if not in_data.any() and len(given) != len(index):
        return given  # not per-row values: knots, for example
    if not given.index.is_unique or not (in_data.all() or in_given.all()):
        raise FormulaBenchError(
            f"The index of {name} does not match the data's, so its values cannot be aligned with the rows. "
            "If they are in the order of the rows, pass .to_numpy()."
        )
    return given.reindex(index)
