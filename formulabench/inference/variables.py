"""Further variables and terms on the rows of a fit."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.formula import Formula
from formulabench.design.functions import freeze
from formulabench.design.recipe import Frame
from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node


def bind(fit: Fit, name: str, given: Any) -> Node:
    """One more variable: a column's name, R text, or Python values."""
    source = fit.design.source
    if isinstance(given, str):
        given = Name(given) if source.has(given) else given.strip().removeprefix("~")
    elif isinstance(given, list | np.ndarray) and np.shape(given) == (fit.design.count,):  # for the fit's rows alone
        given = pd.Series(given, fit.design.frame(f"{name} from Python values").index)
    return freeze(Binder(source, fit.spec.arguments.get("env")).argument(name, given), source)


def present(frame: Frame, name: str, expr: Node) -> values.Vector:
    """The values of such a variable, which every row of the fit must have."""
    value = frame.value(expr)
    if values.is_matrix(value) or values.missing(value).any():
        raise FormulaBenchError(f"{name} needs one value for each row of the fit, and none may be missing.")
    return value


def read_scope(fit: Fit, scope: Any) -> Formula:
    """A formula or one term, in which a dot stands for the fit's terms."""
    if not isinstance(scope, str | Node | Formula):
        raise FormulaBenchError(f'A scope of terms is a formula, such as "~ . + x". Got {scope!r}.')
    text = str(scope)
    return fit.design.plan.formula.update(text if "~" in text else f"~ {text}")
