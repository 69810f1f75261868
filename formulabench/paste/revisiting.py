"""R's `step`, `add1` and the like evaluate a model's call again, and so see its data as that is now."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchWarning
from formulabench.models import Fit
from formulabench.paste.fitting import run_again
from formulabench.paste.formulas import ModelData, as_formula, home_of, seen_from
from formulabench.paste.session import Session
from formulabench.rlang.environments import Environment, Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Node, names_in
from formulabench.rlang.vectors import List, is_frame, is_text


def _formulas(session: Session, env: Environment, x: Any) -> Iterator[Node]:
    if isinstance(x, Language | Fit):
        yield as_formula(session, x, env).node
    elif isinstance(x, List) and not is_frame(x):
        for item in x.values:
            yield from _formulas(session, env, item)


def _same(old: Fit, new: Fit) -> bool:
    before, after = (np.r_[x.design.count, x.design.omitted, x.deviance, x.parameters.estimates] for x in (old, new))
    return len(before) == len(after) and np.allclose(before, after, rtol=1e-6, atol=1e-12, equal_nan=True)


def with_present_data(session: Session, env: Environment, fit: Any, scope: Any = None) -> Any:
    """The fit, with the present values of the variables that `scope` names. Its own must be as they were."""
    if not isinstance(fit, Fit) or (made := session.calls.get(fit.design)) is None:
        return fit
    own, others = as_formula(session, fit, env), list(_formulas(session, env, scope))
    home, given = home_of(session, fit, env), dict(made.call.arguments)
    source = given.get("data")
    if (
        is_frame(made.data)
        and source
        and not source.children
        and session.evaluate(source, seen_from(session, home, env, source)) is made.data
    ):
        names = names_in(own.node, *others, *map(given.get, ("weights", "subset", "offset")))
        if set(names) <= {".", *dict(made.data.items())}:
            return fit
    draws, where = session.draws, seen_from(session, home, env, made.call)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FormulaBenchWarning)  # which the first fit gave
        again = run_again(session, made.call, where, home, [("formula", Promise(own.node, where, session))])
    if session.draws != draws:
        raise Refusal("The model's call draws random numbers, which R would draw again here. Assign the draws first.")
    if not _same(fit, again):
        raise Refusal("The model's variables have changed since it was fitted, and R would mix the two. Fit it again.")
    data = ModelData(session, Language(own.node, where), session.calls[again.design].data)
    for node in others:
        data.bound(node, seen_from(session, home, env, node))
    out, arguments = fit.moved(again.design.source), fit.spec.arguments
    out.spec = replace(fit.spec, arguments={**arguments, "env": {**data.env, **arguments.get("env", {})}})
    return out


def revisiting(run: Callable[..., Any], option: str) -> Callable[..., Any]:
    """For a delegate whose `option` may name further variables of the model's data."""

    def with_data(session: Session, env: Environment, **given: Any) -> Any:
        if isinstance(scope := given.get(option), Language | Fit) or (option == "scope" and is_text(scope)):
            first = next(iter(given))
            given[first] = with_present_data(session, env, given[first], scope)
        return run(session, env, **given)

    return with_data
