"""The user's own functions, held to the values that they gave when a model named them.

A function may read a variable that changes later, as in a loop. Models are fitted lazily and keep no rows, so they
would silently follow that change.
"""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError


class OwnFunction:
    """Remembers its first call. Other arguments are served only while the function still gives that result."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.first: tuple[tuple[Any, ...], dict[str, Any]] | None = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        asked = _digest(*arguments, *options, *options.values())
        if self.first is None:
            first = copy.deepcopy((arguments, options))
            self.result = copy.deepcopy(self.function(*arguments, **options))
            self.first, self.asked, self.answered = first, asked, _digest(self.result)
        if asked == self.asked:
            return self.result
        old_arguments, old_options = copy.deepcopy(self.first)
        if _digest(self.function(*old_arguments, **old_options)) != self.answered:
            raise FormulaBenchError(
                f"{self.name}() no longer gives the values that it gave when the model was made, so it cannot be used "
                "on other rows. Make the model again, or make the function's result a column."
            )
        return self.function(*arguments, **options)


def _digest(*items: Any) -> bytes:
    columns = (pd.Series(np.ravel(np.asarray(item))) for item in items)
    hashes = (pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes() for column in columns)
    return hashlib.sha256(b",".join(hashes)).digest()
