"""Bindings that fit models."""

import functools
import itertools
import weakref
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from formulabench import models
from formulabench.design.formula import read_formula
from formulabench.design.source import Dataset
from formulabench.engine.families import Family
from formulabench.engine.links import LINKS
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.abilities import is_linear_model
from formulabench.models.families import FAMILIES, VARIANCES, read_family
from formulabench.models.fitting import fit_spec, specify
from formulabench.models.registry import KINDS
from formulabench.models.spec import Spec
from formulabench.paste.delegating import to_option
from formulabench.paste.factors import default_contrasts, to_contrasts
from formulabench.paste.formulas import ModelData, as_formula, local_variables, seen_from
from formulabench.paste.session import ModelCall, Session
from formulabench.rlang.base.output import OPTIONS, default_na_action
from formulabench.rlang.calls import BINDINGS, binder, snake_case
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import to_user
from formulabench.rlang.environments import Environment, Language, Promise, Promises
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call, Literal, Name, Node, names_in, operator_of
from formulabench.rlang.vectors import Vector, is_text, text

bind = binder("Fitting")
_SMOOTHERS = ("gam", "mgcv")
_PLAIN = (str, int, float, Node, Family)
_PER_ROW = ("subset", "weights", "offset")


def _is_null(node: Node, env: Environment, data: ModelData) -> bool:
    """True for NULL, and for a variable that holds it, as a function's `weights = NULL` does."""
    if not isinstance(node, Name):
        return node.text == "NULL"
    return node.name not in data.columns and bool(env.holder(node.name)) and data.session.evaluate(node, env) is None


def _per_row(data: ModelData, home: Environment, promises: dict[str, Promise]) -> dict[str, Any]:
    """As in R, these are looked for where the formula was written, and not where the model is fitted."""
    found = {}
    for key in filter(promises.__contains__, _PER_ROW):
        node = promises[key].node
        if not _is_null(node, env := seen_from(data.session, home, promises[key].env, node), data):
            found[key] = data.numbered(data.bound(node, env)) if key == "subset" else data.bound(node, env)
    return found


def _check_smooths(session: Session, formula: Node) -> None:
    """The package gam writes its smooths as mgcv does, and means others by them."""
    loaded = [name for name in session.packages if name in _SMOOTHERS]
    if loaded and loaded[-1] != "mgcv" and any(getattr(x, "function", "") in ("s", "lo") for x in formula.walk()):
        raise Refusal("The smooths of library(gam) are not supported. Use library(mgcv) with s(x), or ns(x, 4).")


def _fit(function: Callable[..., Any], name: str, named: Collection[str], session: Session, **promises: Promise) -> Any:
    if "formula" not in promises:
        raise FormulaBenchError(f"{name}() needs a formula.")
    given = {key: promise.force() for key, promise in promises.items() if key not in _PER_ROW}
    written, caller = given.pop("formula"), promises["formula"].env
    if len(promises) == 1 and isinstance(written, models.Fit):
        return _refit(session, written, name)
    formula = as_formula(session, written, caller)
    if is_text(written):  # which R turns into a formula outside the function that gave it
        formula.env = seen_from(session, session.globals, caller, formula.node)
    _check_smooths(session, formula.node)
    data, home = ModelData(session, formula, rows := given.pop("data", None)), formula.env or caller
    options = _per_row(data, home, promises)
    if action := default_na_action(session):
        given.setdefault("na_action", text([action.replace("pass", "fail")]))  # no model can use a missing value
    if control := given.pop("control", None):
        given |= dict(control.items())
    options |= {key: to_contrasts(value) if key == "contrasts" else to_option(value) for key, value in given.items()}
    for key in given.keys() & named:
        if isinstance(given[key], Vector) and given[key].type != "list" and given[key].names is not None:
            options[key] = to_user(given[key]).to_dict()
        data.parameters.update(options[key] if isinstance(options[key], dict) else ())
    bound = data.bound(formula.node, formula.env)
    if defaults := not named and default_contrasts(data, bound, formula.env):
        options["contrasts"] = defaults | (options.get("contrasts") or {})
    result = function(bound, data.source, env=data.env, **options)
    if isinstance(result, models.Fit):
        formals = _formals(name)
        call = Call(name, [Argument(formals[key], promise.node) for key, promise in promises.items()])
        session.calls[result.design] = ModelCall(
            call, weakref.ref(home), local_variables(session, home), rows, data.parts
        )
    return result


def _refit(session: Session, fit: models.Fit, name: str) -> models.Fit:
    """As in `aov(fit)`: on that model's own rows, with its weights."""
    kind = KINDS.get(name)
    if not (kind and is_linear_model(fit) and (issubclass(kind, fit.spec.kind) or issubclass(fit.spec.kind, kind))):
        raise Refusal(f"{name}() takes a formula here, as in {name}(formula(fit), data = d).")
    again = kind.fit(replace(fit.spec, kind=kind, model=name), fit.design)
    if made := session.calls.get(fit.design):
        session.calls[again.design] = made._replace(call=Call(name, made.call.arguments))
    return again


@functools.cache
def _formals(name: str) -> dict[str, str]:
    return {snake_case(formal): formal for formal in BINDINGS[name].formals}


def bind_model(name: str, signature: str, function: Callable[..., Any], named: Collection[str] = ()) -> None:
    """The `named` options keep the names of their values, which are those of parameters."""
    lazy = " ".join(formal if formal[0] in "?!" else f"~{formal}" for formal in signature.split())
    bind(name, lazy, reads=(OPTIONS,))(functools.partial(_fit, function, name, named))


def _by_kind(kind: type[models.Fit], formula: Node, data: Dataset, env: dict[str, Any], **options: Any) -> models.Fit:
    """A loop gives the same formula and options again, and those are then checked only once."""
    plain = not env and not kind.parameter_options and all(isinstance(x, _PLAIN) for x in options.values())
    known = _specs(id(formula), formula, kind.kind, *data.columns, **options) if plain else []
    if not known:
        known.append(specify(formula, data, kind, **kind.from_r({**options, "env": env})))
    return fit_spec(known[0], data)


@functools.lru_cache(16, typed=True)
def _specs(*key: Any, **options: Any) -> list[Spec]:
    return []


def bind_kinds() -> None:
    """Enter the R function of every kind that declares one, those of other packages too."""
    for kind in KINDS.values():
        name, _, signature = vars(kind).get("r_signature", "").partition(" ")
        if name and name not in BINDINGS:
            bind_model(name, signature, functools.partial(_by_kind, kind), kind.parameter_options)


bind_kinds()
bind("glm.control", "epsilon maxit")(lambda **given: given)
bind("nls.control", "maxiter ?tol ?minFactor ?printEval ?warnOnly ?scaleOffset ?nDcentral")(lambda **given: given)
bind("as.formula formula", "object")(lambda session, env, object: as_formula(session, object, env))


@bind("reformulate")
def reformulate(env: Environment, termlabels: list[str], response: Any = None, intercept: bool = True) -> Language:
    left = response.node.text if isinstance(response, Language) else "".join(strings(response))
    try:
        parse(left or "y")
    except FormulaBenchError:  # as in R, what is no code is a name
        left = Name(left).text
    return Language(parse(f"{left} ~ {' + '.join(termlabels)}{'' if intercept else ' - 1'}"), env)


@bind("update", "object formula. ~...")
def update(session: Session, env: Environment, object: Any, dots: list[Any], formula: Any = None) -> Any:
    """As in R, the call is run again, so it sees the data as it is now."""
    written = as_formula(session, object if isinstance(object, Language) else as_fit(to_user(object)), env)
    old = read_formula(object.node) if isinstance(object, Language) else object.design.plan.formula
    new = parse(str(old if formula is None else old.update(as_formula(session, formula, env).node)))
    if isinstance(object, Language):
        return Language(new, written.env)
    if object.design not in session.calls:
        raise Refusal("update() needs a model that this script has fitted.")
    call, home = session.calls[object.design].call, written.env or env
    nodes = {str(name): node for name, node in call.arguments}
    # Without a new formula the old one is evaluated again too, so its dot stands for the columns of the new data.
    again = formula is None and (
        operator_of(nodes["formula"]) == "~" or all(map(env.holder, names_in(nodes["formula"])))
    )
    first, second = (env, home) if again else (home, env)
    new = nodes["formula"] if again else new
    return run_again(
        session, call, env, home, [("formula", Promise(new, seen_from(session, first, second, new), session)), *dots]
    )


def run_again(session: Session, call: Call, env: Environment, home: Environment, changes: Promises) -> Any:
    """A model's call in `env`, with some arguments changed. `home` is the environment of its formula."""
    function = BINDINGS[call.function]
    arguments = {
        str(name): Promise(node, seen_from(session, env, home, node) if name in _PER_ROW else env, session)
        for name, node in call.arguments
    }
    arguments |= function.match(changes)[0]
    return session.apply(function, [(name, x) for name, x in arguments.items() if x.node.text != "NULL"], None, env)


def _family_option(option: Promise, words: Collection[str] = ()) -> Node:
    """As in R, the name of a link or a variance is that word, whatever a variable of the same name holds."""
    node, env = option.node, option.env
    if node.text.replace(" ", "") in words or (isinstance(node, Name) and not env.holder(node.name)):
        return node
    if isinstance(node, Call) and node.function in ("power", "make.link"):
        inner = [_family_option(Promise(child, env, option.session)) for child in node.children]
        return Call(node.function, [Argument(None, child) for child in inner])
    word = to_user(value.bare()) if isinstance(value := option.force(), Vector) else None
    if not isinstance(word, str | float | int):
        raise FormulaBenchError(f"In a family, {node.text} must be one word or one number.")
    return Literal(word)


def _family(name: str, **options: Promise) -> Any:
    words: dict[str, Collection[str]] = {"link": LINKS, "variance": VARIANCES}
    nodes = {key.replace("_", "."): _family_option(x, words.get(key, ())) for key, x in options.items()}
    return read_family(Call(name, list(itertools.starmap(Argument, nodes.items()))))


for _name, _function in FAMILIES.items():
    if "_" not in _name:
        bind(_name, " ".join(f"'{formal}" for formal in _function.formals))(functools.partial(_family, _name))
