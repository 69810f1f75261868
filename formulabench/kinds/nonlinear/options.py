"""The formula of `nls`, and the values that are given for its parameters."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.equation import Equation
from formulabench.design.functions import FUNCTIONS
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, unknown, warn
from formulabench.kinds.nonlinear.self_starting import own_parameters, spelled_out
from formulabench.rlang.evaluator import BUILT_IN, unknown_function
from formulabench.rlang.functions import BASE
from formulabench.rlang.tree import Call, Name, Node, names_in

ByName = dict[str, Array]


def _vector(option: str, given: Any) -> Array:
    try:
        vector = np.array(given, float, ndmin=1)
    except (TypeError, ValueError):
        vector = np.zeros(0)
    if vector.ndim > 1 or not vector.size or np.isnan(vector).any():
        raise FormulaBenchError(f"{option} must be a number, or a list of numbers. Got {given!r:.80}.")
    return vector


def read_values(option: str, given: Any) -> ByName | Array:
    """By name, or in the order of the parameters."""
    if isinstance(given, Mapping | pd.Series):
        return {str(name): _vector(f"{name} in {option}=", value) for name, value in given.items()}
    return {} if given is None else _vector(f"{option}=", given)


def read_start(given: Any) -> ByName:
    if not isinstance(given, Mapping | pd.Series | None):
        raise FormulaBenchError('start= takes a value for each parameter by its name, such as {"a": 1, "b": 0.5}.')
    return dict(read_values("start", given))


def read_equation(response: Node | None, right: Node, source: Source, options: Mapping[str, Any]) -> Equation:
    """A name is a parameter if it has a start, or if a self-starting curve takes it for one."""
    start, env, written = read_start(options.get("start")), options.get("env") or {}, names_in(right)
    parameters = list(dict.fromkeys([*(name for name in start if name in written), *own_parameters(right)]))
    equation, known = Equation.of(response, right, parameters), {*parameters, *env, *BUILT_IN}
    calls = [node for node in spelled_out(right).walk() if isinstance(node, Call)]
    members = {name for call in calls if call.function in ("$", "[[") for name in names_in(call)}
    if lacking := [name for name in written if name not in known | members and not source.has(name)]:
        example = ", ".join(f"{name!r}: ..." for name in lacking)
        raise FormulaBenchError(
            f"There is no start for {listing(lacking)}, and no such column. Give each parameter a rough value, as in "
            f"start={{{example}}}, or use a self-starting curve such as SSlogis().",
            next(node.span for node in right.walk() if node == Name(lacking[0])),
        )
    if not parameters:
        raise FormulaBenchError("The curve has no parameters. Name them in start=, or use lm().", right.span)
    if both := [name for name in names_in(response) if name in parameters]:
        raise FormulaBenchError(f"The response cannot depend on a parameter, as it does on {both[0]}. Move it right.")
    for call in calls:
        if any(name in parameters for name in names_in(call)) and not callable(env.get(call.function)):
            _check_call(call, parameters)
    indexed = {id(call.children[0]) for call in calls if call.function == "["}
    for node in right.walk():
        if isinstance(node, Name) and len(start.get(node.name, ())) > 1 and id(node) not in indexed:
            raise FormulaBenchError(f"{node} has several starts. Give one, or write {node}[group].", node.span)
    if unused := [name for name in start if name not in written]:
        warn(f"start= has {listing(unused)}, which {equation} does not use.")
    return equation


def _check_call(call: Call, parameters: Collection[str]) -> None:
    if call.function not in FUNCTIONS:
        raise unknown_function(call, FUNCTIONS)
    element = call.function == "[" and len(call.children) == 2 and getattr(call.children[0], "name", "") in parameters
    if not element and (call.function not in BASE or not BASE[call.function].rowwise or call.function == "cbind"):
        raise FormulaBenchError(
            f"{call.function}() looks across the rows, so it cannot hold a parameter. Apply it to data alone.",
            call.span,
        )


def bounds_of(option: str, given: ByName | Array, sizes: Mapping[str, int], default: float) -> Array:
    """One for each value of each parameter."""
    try:
        if not isinstance(given, dict):
            return np.broadcast_to(given, sum(sizes.values()))
        if stray := [name for name in given if name not in sizes]:
            raise unknown(f"parameter in {option}=", stray[0], sizes)
        return np.concatenate([np.broadcast_to(given.get(name, default), size) for name, size in sizes.items()])
    except FormulaBenchError:
        raise
    except ValueError:
        raise FormulaBenchError(f"{option}= needs one number, or one for each value in start=.") from None
