"""Loading what was saved."""

from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.files import PathLike
from formulabench.models.records import SavedFit, restore_models
from formulabench.models.records.envelope import Record, read_record
from formulabench.workbench import Workbench

__all__ = ["load"]


def load(path: PathLike, data: Any = None, validation: Any = None) -> Any:
    """Restore a fit, or with its data a workbench. It warns if the data has changed. Loading runs no code.

    >>> cars = fb.data("mtcars")
    >>> wb = fb.Workbench(cars)
    >>> wb.register("weight", "mpg ~ log(wt)")
    >>> wb.save("models.json")
    >>> fb.load("models.json", cars)["weight"].save("fit.json")
    >>> fb.load("fit.json").predict({"wt": [3]}, interval="prediction").round(2)
         fit    lwr    upr
    0  20.49  14.95  26.02
    """
    empty = None if data is None else Workbench(data, validation)
    try:
        return _restore(read_record(path), empty)
    except FormulaBenchError as error:
        raise FormulaBenchError(f"Cannot load {path}. {error.message}", error.span) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # a field is absent, or not what it should be
        raise FormulaBenchError(f"Cannot load {path}. It is damaged ({error!r}). Save it again.") from error


def _restore(record: Record, workbench: Workbench | None) -> SavedFit | Workbench:
    if record["contains"] == "fit":
        if workbench is not None:
            raise FormulaBenchError("It holds one fit, which takes no data. Use load(path).predict(data).")
        return SavedFit(record)
    if workbench is None:
        raise FormulaBenchError("It holds a workbench, which is saved without its data. Use load(path, data).")
    restore_models(workbench, record)
    return workbench
