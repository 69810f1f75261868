"""`plot`, which draws whatever it is given. Each kind of result registers its own picture."""

import functools
from typing import Any

from formulabench.errors import FormulaBenchError


@functools.singledispatch
def plot(result: Any, **options: Any) -> Any:
    """Draw a result."""
    raise FormulaBenchError(f"There is no plot of a {type(result).__name__}.")
