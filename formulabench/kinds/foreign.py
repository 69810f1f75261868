"""What the kinds that wrap another library's model have in common."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from formulabench.errors import FormulaBenchError, warn
from formulabench.models.fit import Fit


class ForeignFit(Fit):
    """`model=` takes the library's own object, and the options go to that."""

    @classmethod
    def snapshot(cls, model: Any) -> Any:
        return model

    @classmethod
    def configure(cls, env: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        return options

    def refuse(self, option: str) -> NoReturn:
        raise FormulaBenchError(f"{self.kind} takes no {option}. Leave that out, or use another model.")

    def record(self) -> NoReturn:
        raise FormulaBenchError(f"{self.kind} is Python code, which a saved file never holds. Keep the script instead.")


@contextlib.contextmanager
def reported(failure: str, quiet: bool = False) -> Iterator[None]:
    """The library's errors and warnings as ours, so that a table can name them and folds can silence them."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except FormulaBenchError:
            raise
        except Exception as error:  # they raise whatever NumPy does
            raise FormulaBenchError(f"{failure}: {str(error).rstrip('.') or type(error).__name__}.") from error
    for message in dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, UserWarning)):
        if not quiet:
            warn(message)
