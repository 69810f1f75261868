"""`polym(a, b, degree = 2, expand = TRUE)` as single terms, which a search can take or leave one by one."""

import itertools
import math
from collections import Counter

from formulabench.design.bases import MAX_BASIS, MAX_DEGREE
from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import DOTS, match_arguments
from formulabench.rlang.evaluator import constant
from formulabench.rlang.tree import EMPTY, Call, Chain, Literal, Name, Node, joined
from formulabench.rlang.values import flag, whole


def single_terms(call: Call) -> Node:
    """A sum of terms that have the columns of the call, one each."""
    given, dots = match_arguments("polym", [DOTS, "degree", "raw", "expand"], call.arguments)
    if not flag(constant(given["expand"])):
        return Call("polym", [each for each in call.arguments if each.name != "expand"], call.span)
    if not dots or any(name for name, _ in dots):
        raise FormulaBenchError("polym() takes variables, and then degree, raw and expand by name.", call.span)
    degree = whole(constant(given.get("degree", Literal(1.0))), 1, MAX_DEGREE)
    raw, xs = flag(constant(given.get("raw", Literal(False)))), [x for _, x in dots]
    if (count := math.comb(len(xs) + degree, degree) - 1) > MAX_BASIS:
        raise FormulaBenchError(f"This would make {count:,} terms, and the limit is {MAX_BASIS:,}. Lower the degree.")
    products = (Counter(each) for k in range(degree) for each in itertools.combinations_with_replacement(xs, k + 1))
    return joined([joined([_power(x, k, raw) for x, k in product.items()], ":") for product in products], "+")


def _power(x: Node, degree: int, raw: bool) -> Node:
    k = Literal(float(degree))
    if not raw:
        return Call("[", [Call("poly", [x, k]), EMPTY, k], x.span)
    if degree == 1:
        return x if isinstance(x, Name) else Call("I", [x], x.span)
    return Call("I", [Chain([x if isinstance(x, Name) else Call("(", [x]), k], ["^"])], x.span)
