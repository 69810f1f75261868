"""Functions that take a function: the apply family, and its relatives."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.base.types import as_list, unlist
from formulabench.rlang.calls import ANY_FUNCTION, EVERY_VARIABLE, Callback, Function, binder, match_arguments
from formulabench.rlang.classes import class_of
from formulabench.rlang.coercion import TYPES, as_character, as_matrix, coerce, concatenate, size_of, strings
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments, Environment, Language, Promise
from formulabench.rlang.indexing import axes_of, other_axes, subset
from formulabench.rlang.limits import MAX_ENTRIES, checked_length
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Literal, Name, Node, operator_of
from formulabench.rlang.values import flag, vector
from formulabench.rlang.vectors import (
    NA,
    Factor,
    List,
    Vector,
    grown,
    is_frame,
    is_text,
    list_of,
    named_list,
    text,
)
from formulabench.rlang.workspace import Workspace

bind = binder("The apply family")


def collected(results: Iterable[Any], names: Factor | None = None) -> List:
    """A list that is held to the limits while it grows."""
    items, extent = [], (1, 0, 0)
    for item in results:
        items.append(item)
        extent = grown(extent, [item])
    return list_of(items, names)


def simplified(results: List, arrays: bool = False) -> Any:
    """A vector if each result is one value, and a matrix if all have the same length. Otherwise the list."""
    sizes = {size_of(x) for x in results.values}
    if len(sizes) != 1 or sizes == {0} or not all(isinstance(x, Vector) for x in results.values):
        return results
    if sizes == {1}:
        return unlist(results, recursive=False)
    first, joined = results.values[0], concatenate(list(results.values))
    joined = as_character(joined) if isinstance(joined, Factor) else joined
    if arrays and first.dim:
        return joined.shaped((*first.dim, results.size), [*first.dimnames, results.names])
    return joined.shaped((first.size, results.size), [first.names, results.names])


def _simplify(results: List, how: Any) -> Any:
    return simplified(results, arrays=is_text(how)) if is_text(how) or flag(how) else results


@bind("lapply", "X FUN ~...")
def lapply(X: Any, FUN: Callback, dots: Arguments) -> List:
    items = as_list(X)
    return collected((FUN(x, dots=dots) for x in items.values), items.names)


def _named_by_text(results: List, x: Any, use_names: bool) -> List:
    return results.named(x.bare()) if use_names and is_text(x) and results.names is None else results


@bind("sapply", "X FUN ~... simplify USE.NAMES")
def sapply(X: Any, FUN: Callback, dots: Arguments, simplify: Any = True, USE_NAMES: bool = True) -> Any:
    return _simplify(_named_by_text(lapply(X, FUN, dots), X, USE_NAMES), simplify)


@bind("vapply", "X FUN FUN.VALUE ~... USE.NAMES")
def vapply(X: Any, FUN: Callback, FUN_VALUE: Vector, dots: Arguments, USE_NAMES: bool = True) -> Any:
    results, kind = _named_by_text(lapply(X, FUN, dots), X, USE_NAMES), FUN_VALUE.type
    allowed = TYPES[: TYPES.index(kind) + 1] if kind in TYPES[:3] else (kind,)
    if not all(isinstance(x, Vector) and x.size == FUN_VALUE.size and x.type in allowed for x in results.values):
        raise FormulaBenchError(f"In vapply(), each result must be of type {kind} and length {FUN_VALUE.size}.")
    joined, names = coerce(concatenate(list(results.values)), kind), results.names if USE_NAMES else None
    if FUN_VALUE.size == 1:
        return joined.named(names)
    rows = FUN_VALUE.names or (results.values[0].names if results.size else None)
    return joined.shaped((FUN_VALUE.size, results.size), [rows if USE_NAMES else None, names])


@bind("mapply", "FUN ... MoreArgs SIMPLIFY USE.NAMES")
def mapply(FUN: Callback, dots: Arguments, More_args: Any = None, SIMPLIFY: Any = True, USE_NAMES: bool = True) -> Any:
    lists = [(name, as_list(x)) for name, x in dots]
    count = max(x.size for _, x in lists) if lists and all(x.size for _, x in lists) else 0
    more = [(name or None, x) for name, x in as_list(More_args).items()]
    results = collected(FUN(dots=[*((name, x.values[k % x.size]) for name, x in lists), *more]) for k in range(count))
    if USE_NAMES and count and lists[0][1].size == count:
        results = _named_by_text(results.named(lists[0][1].names), dots[0][1], True)
    return _simplify(results, SIMPLIFY)


@bind("rapply", "object f classes deflt how ~...")
def rapply(
    object: List, f: Callback, dots: Arguments, classes: Any = None, deflt: Any = None, how: str = "unlist"
) -> Any:
    wanted, how = set(strings(classes) or ["ANY"]), one_of("how", how, ["unlist", "replace", "list"])

    def walk(x: Any) -> Any:
        if isinstance(x, List):
            return collected(map(walk, x.values)).having(x.attributes if how == "replace" else {"names": x.names})
        return f(x, dots=dots) if wanted & {"ANY", *class_of(x)} else x if how == "replace" else deflt

    return unlist(walk(object)) if how == "unlist" else walk(object)


@bind("Map", "f ...")
def map_(f: Callback, dots: Arguments) -> Any:
    return mapply(f, dots, SIMPLIFY=False)


@bind("replicate", "n ~expr simplify")
def replicate(session: Workspace, n: float, expr: Promise, simplify: Any = "array") -> Any:
    session.count_steps(count := checked_length(n, MAX_ENTRIES))
    results = collected(session.evaluate_returning(expr.node, Environment(expr.env)) for _ in range(count))
    return _simplify(results, vector(simplify))


@bind("apply", "X MARGIN FUN ~... simplify")
def apply(X: Any, MARGIN: Any, FUN: Callback, dots: Arguments, simplify: bool = True) -> Any:
    if not (x := as_matrix(X) if is_frame(X) else vector(X)).dim:
        raise FormulaBenchError("apply() needs a matrix or an array: dim(X) must have a positive length.")
    rest = other_axes(x, kept := axes_of(x, MARGIN))
    shape, inner = [x.dim[axis] for axis in kept], [x.dim[axis] for axis in rest]
    slices = x.array.transpose(*rest, *kept).reshape((math.prod(inner), math.prod(shape)), order="F").T
    model = x.like(np.zeros(0)).shaped(inner, [x.dimnames[axis] for axis in rest]).attributes
    attributes = model if len(rest) > 1 else {"names": names} if rest and (names := x.dimnames[rest[0]]) else {}
    results = collected(FUN(x.like(np.ascontiguousarray(part), attributes), dots=dots) for part in slices)
    names_kept, titles = [x.dimnames[axis] for axis in kept], x.titles and [x.titles[axis] for axis in kept]
    sizes = {size_of(each) for each in results.values}
    if (
        simplify
        and len(sizes) == 1
        and all(isinstance(each, Vector | None) and type(each) is not List for each in results.values)
    ):
        if (joined := concatenate(list(results.values))) is None or not joined.size:
            return joined
        if (size := sizes.pop()) > 1:
            return joined.shaped([size, *shape], [results.values[0].names, *names_kept], titles and ["", *titles])
        results = joined
    return results.named(names_kept[0]) if len(kept) == 1 else results.shaped(shape, names_kept, titles)


@bind("Filter")
def filter_(f: Callback, x: Any) -> Any:
    return subset(x, [np.flatnonzero(coerce(unlist(lapply(x, f, [])), "logical").values == 1) + 1.0])


@bind("Position")
def position(f: Callback, x: Any) -> Any:
    return next((place for place, item in enumerate(as_list(x).values, 1) if flag(f(item))), NA)


@bind("Find")
def find(f: Callback, x: Any) -> Any:
    return next((item for item in as_list(x).values if flag(f(item))), None)


@bind("Reduce")
def reduce(f: Callback, x: Any, init: Any = Ellipsis, right: bool = False, accumulate: bool = False) -> Any:
    items = [*[init] * (init is not Ellipsis), *as_list(x).values[:: -1 if right else 1]]
    if not items:
        return list_of([]) if accumulate else None

    def step(so_far: Any, item: Any) -> Any:
        return f(item, so_far) if right else f(so_far, item)

    if not accumulate:
        return functools.reduce(step, items)
    results = collected(itertools.accumulate(items, step)).at(slice(None, None, -1 if right else 1))
    return simplified(results) if all(size_of(each) == 1 for each in results.values) else results


def _called(call: Node) -> Iterable[str]:
    """A function that is written out is followed as any other is. One whose name is computed could be any."""
    what = call.children[0] if call.children else call
    written = isinstance(what, Name | Literal) or operator_of(what) == "function"
    return [] if written else [ANY_FUNCTION, EVERY_VARIABLE]


bind = binder("Functions")


@bind("do.call", "what args quote envir", silent=None, writes=_called)
def do_call(
    session: Workspace, env: Any, what: Callback, args: Any = None, quote: bool = False, envir: Any = None
) -> Any:
    if not isinstance(args, List | None):
        raise FormulaBenchError("do.call() needs its arguments as a list.")
    env = envir if isinstance(envir, Environment) else env
    arguments = [
        (name or None, Promise(x.node, env, session) if isinstance(x, Language) and not (x.env or quote) else x)
        for name, x in as_list(args).items()
    ]
    return session.apply(what.function, arguments, None, env)


@bind("match.fun", writes=_called)
def match_fun(FUN: Callback) -> Any:
    return FUN.function


def _wrapper(session: Workspace, code: str, **variables: Any) -> Any:
    """A function that is written in R, so that what it reaches can be followed."""
    return session.evaluate(parse(code), Environment(session.given, variables))


@bind("Negate")
def negate(session: Workspace, f: Callback) -> Any:
    return _wrapper(session, "function(...) !f(...)", f=f.function)


@bind("Vectorize", "FUN vectorize.args SIMPLIFY USE.NAMES")
def vectorize(
    session: Workspace, FUN: Callback, vectorize_args: Any = None, SIMPLIFY: bool = True, USE_NAMES: bool = True
) -> Any:
    formals = [name for name in FUN.function.formals if name != "..."]
    varied = formals if vectorize_args is None else strings(vectorize_args)
    code = """function(...) {
      given <- match(...)
      varies <- names(given) %in% varied
      do.call(mapply, c(FUN = FUN, given[varies], list(MoreArgs = given[!varies]), options))
    }"""

    def match(dots: Arguments) -> List:
        return named_list(match_arguments("Vectorize", formals, dots)[0].items())

    options = to_r({"SIMPLIFY": SIMPLIFY, "USE.NAMES": USE_NAMES})
    return _wrapper(
        session, code, FUN=FUN.function, match=Function("match", match), varied=text(varied), options=options
    )
