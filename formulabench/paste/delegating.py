"""Handing a script's values to the package's functions, and taking their results back."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import LogLik
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.models.summaries import Printout
from formulabench.rlang.calls import Callback
from formulabench.rlang.classes import FUNCTION_TYPES, own_class
from formulabench.rlang.conversion import from_frame, from_matrix, to_frame, to_r, to_user
from formulabench.rlang.environments import Closure, Environment, Promises
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import describe
from formulabench.rlang.vectors import Array, Attributes, Double, Labels, List, Vector, is_frame, is_matrix, is_text
from formulabench.tables import Table

_ROWS = {"data", "newdata", "validation"}


class _Linked(List):
    """A table of models or effects, whose rows stay tied to those."""

    def like(self, values: Array, attributes: Attributes = {}) -> Any:  # noqa: B006
        return List(values, attributes)

    def take_rows(self, picks: Array) -> Any:
        return to_r(self.origin.iloc[picks])


@to_r.register(Table)
def _table(x: Table) -> Vector:
    """It indexes as a matrix or a data frame does, and until then prints with its heading and its notes."""
    counted = x.index.equals(pd.RangeIndex(len(x)))  # any other numbering of its own is no count of rows from 0
    plain = pd.DataFrame(x).set_axis(x.index if counted else x.index.map(str))
    out = from_matrix(plain) if x.layout == "coefficients" else from_frame(plain)
    if is_frame(out):
        classes = (*_exposed(x), *("anova", "data.frame")[x.layout != "anova" :])
        out = (List if type(x) is Table else _Linked)(out.values, {**out.attributes, "class": classes})
    out.origin = x
    return out


def _exposed(x: Any) -> tuple[str, ...]:
    """Its R classes, if it was given any."""
    return () if (found := own_class(x)) == (type(x).__name__,) else found


def standing_for(x: Any, value: Vector | None = None) -> Any:
    """A value that prints as a result of ours, has its classes, and goes back to Python as that result."""
    value = Double(np.array([float(x)])) if value is None else value
    out = value.having({"class": _exposed(x) or None})
    out.origin = x
    return out


to_r.register(LogLik, standing_for)


@to_r.register(Printout)
def _result(x: Printout) -> Any:
    """One that is a dict of tables becomes a list."""
    return standing_for(x, to_r(dict(x))) if isinstance(x, dict) else x


def to_option(x: Any) -> Any:
    """An argument for one of the package's functions. Names on numbers are dropped, since R goes by position."""
    if isinstance(x, Closure | Environment):
        raise Refusal(f"This argument cannot be {describe(x)} of the script's own.")
    if is_text(x) and x.names is not None:
        return dict(zip(x.names.labels(), x.labels(), strict=True))
    if isinstance(x, List) and not is_frame(x):
        items = [(name or place, to_option(item)) for place, (name, item) in enumerate(x.items())]
        return [item for _, item in items] if x.names is None else dict(items)
    return to_user(x.bare() if isinstance(x, Vector) and not is_frame(x) and not is_matrix(x) else x, whole=True)


def to_options(given: dict[str, Any], session: Any = None, env: Any = None) -> dict[str, Any]:
    """Rows must be a table: the package would take text for a file or an address. `vcov` may be a function."""
    if session and isinstance(given.get("vcov"), FUNCTION_TYPES):
        covariance = Callback(given["vcov"], session, env)
        given = given | {"vcov": lambda fit: to_user(covariance(fit))}
    for key in given.keys() & _ROWS:
        if not isinstance(given[key], List | None) and not is_matrix(given[key]):
            raise FormulaBenchError(f"{key} needs a data frame, not {describe(given[key])}.")
    return {key: to_frame(x) if key in _ROWS and x else to_option(x) for key, x in given.items()}


def delegate(function: Callable[..., Any], convert: Callable[[Any], Any] = to_r) -> Callable[..., Any]:
    """Call one of the package's functions: the first argument by position, and the rest by name.

    With `convert=from_matrix`, a table is the mere matrix that it is in R, and prints with all its digits and no stars.
    """

    def run(session: Any = None, env: Any = None, **given: Any) -> Any:
        if not given:
            raise FormulaBenchError("The first argument is missing.")
        first = given.pop(next(iter(given)))
        return convert(function(to_user(first), **to_options(given, session, env)))

    return run


def with_row_numbers(model: Any) -> Fit:
    """The fit with its rows counted from 1, as a script counts them, for a plot or a printout that labels them."""
    source = (fit := as_fit(model)).design.source
    if isinstance(source, Dataset) and Labels(source.frame.index).numbered:
        return fit.moved(source.relabelled(source.frame.index + 1))
    return fit


def labelling(function: Callable[..., Any]) -> Callable[..., Any]:
    """`delegate`, for a plot that labels rows."""
    return delegate(lambda model, **options: function(with_row_numbers(model), **options))


def several(function: Callable[..., Any]) -> Callable[..., Any]:
    """Call a function of several models, which are named as they are written."""

    def run(dots: Promises, session: Any = None, env: Any = None, **given: Any) -> Any:
        return function(*named_fits(dots), **to_options(given, session, env))

    return run


def named_values(dots: Promises) -> Iterator[tuple[str | None, Any]]:
    """Each argument under its name or its text; and of a list, each entry."""
    for name, promise in dots:
        x = promise.force()
        yield from x.items() if isinstance(x, List) and not is_frame(x) else [(name or promise.label, x)]


def named_fits(dots: Promises) -> list[Fit]:
    return [(fit := as_fit(to_user(x))).named(name or fit.name) for name, x in named_values(dots)]


def is_kenward_roger(method: str) -> bool:
    """False for Satterthwaite's degrees of freedom."""
    if not (method and any(each.startswith(method.lower()) for each in ("satterthwaite", "kenward-roger"))):
        raise Refusal(f"The degrees of freedom are Satterthwaite's or Kenward-Roger's here, and not {method!r}.")
    return method[0] in "kK"
