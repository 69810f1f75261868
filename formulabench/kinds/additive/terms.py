"""Reading `s()`, `te()` and `ti()`. Every option is checked here, before any row is read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.functions import FUNCTIONS
from formulabench.design.smooths import is_smooth
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.rlang import values
from formulabench.rlang.evaluator import constant
from formulabench.rlang.tree import Call, Chain, Node, reads_rows, shown

MAX_COEFFICIENTS = 3_000  # each trial of the smoothing parameters costs their cube
MAX_K = 1_000
BASES = {"tp": "thin plate", "cr": "cubic", "cc": "cyclic", "re": "random effect"}
_OPTIONS = ["k", "fx", "bs", "by", "sp"]


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    written: Call
    names: tuple[str, ...]  # of its variables
    by: str | None
    bs: tuple[str, ...]  # for each margin. An `s()` has one, whatever its variables
    k: tuple[int, ...]
    fx: bool
    sp: tuple[float, ...]  # negative for one that is to be estimated; empty if all are
    knots: tuple[values.Array | None, ...]  # for each variable

    @property
    def label(self) -> str:
        return f"{self.written.function}({','.join(self.names)})"

    def problem(self, message: str) -> FormulaBenchError:
        return FormulaBenchError(f"In {self.written}: {message}", self.written.span)


def check_size(count: int, what: str) -> None:
    if count > MAX_COEFFICIENTS:
        raise FormulaBenchError(
            f"{what} has {count:,} coefficients, and the limit of gam() is {MAX_COEFFICIENTS:,}. Lower k, or merge "
            "levels. For random effects with many levels, use lmer()."
        )


def check_structure(node: Node, alone: bool = True) -> None:
    """Refuse what other formulas allow among their terms: `(1 | g)`, and a smooth inside an interaction."""
    if is_smooth(node) and not alone:
        raise FormulaBenchError(
            "A smooth cannot be crossed with another term. For a curve at each level of f, write f + s(x, by=f); "
            "for a surface, te(x, z).",
            node.span,
        )
    if isinstance(node, Chain) and node.operators[0] in ("|", "||"):
        group = node.children[-1]
        raise FormulaBenchError(
            f'gam() writes a random intercept as s({group}, bs="re"), and a random slope as s({group}, x, bs="re").',
            node.span,
        )
    if isinstance(node, Chain) or (isinstance(node, Call) and node.function in ("(", "+", "-")):
        for child in node.children:
            check_structure(child, alone and (isinstance(node, Call) or node.operators[0] in "+-"))


def _arguments(call: Call) -> tuple[list[Node], dict[str, Node]]:
    options, variables = FUNCTIONS[call.function].match(call.arguments)
    for name in (name for name, _ in variables if name):
        raise unknown(f"{call.function}() argument", name, _OPTIONS)
    return [node for _, node in variables], {name: node for name, node in options.items() if node.text != "NULL"}


def _for_each_margin(name: str, given: list[Any], count: int) -> tuple[Any, ...]:
    if len(given) not in (1, count):
        raise FormulaBenchError(f"{name} takes one value{f', or {count}' * (count > 1)}. Got {len(given)}.")
    return tuple(given * (count // len(given)))


def _check_bases(function: str, bs: tuple[str, ...], variables: int) -> None:
    for name in set(bs) - BASES.keys():
        advice = " To let a smooth shrink to zero, give select=True." * (name in ("ts", "cs"))
        choices = listing(f'"{key}" ({meaning})' for key, meaning in BASES.items())
        raise FormulaBenchError(f"There is no basis {name!r}. Choose from: {choices}.{advice}")
    if function != "s" and "re" in bs:
        raise FormulaBenchError('A random effect is no margin. Write s(g, bs="re"), or s(x, by=g).')
    if function == "s" and variables > (most := {"tp": 2, "cr": 1, "cc": 1}.get(bs[0], variables)):
        taken = "one or two variables" if most > 1 else "one variable"
        raise FormulaBenchError(f"A {BASES[bs[0]]} smooth takes {taken}. Use te() for more.")


def _dimension(k: float, bs: str, variables: int, default: int, knots: values.Array | None) -> int:
    if bs == "re":
        return 0
    given = knots is not None and len(knots) > 2
    if k == -1 or math.isnan(k):
        k = len(knots) if given and knots is not None else default
    if not ((least := 4 if bs == "cc" or variables == 2 else 3) <= k <= MAX_K and k % 1 == 0):
        raise FormulaBenchError(f"k must be a whole number from {least} to {MAX_K:,}. Got {k:g}.")
    if knots is not None and bs == "tp":
        raise FormulaBenchError('A thin plate basis places no knots. To give knots=, write bs="cr" or bs="cc".')
    if knots is not None and len(knots) != k and (given or bs != "cc"):
        ends = ", or the two ends of the cycle" * (bs == "cc")
        raise FormulaBenchError(f"knots= has {len(knots)} values, and must have k = {k:g}{ends}.")
    return int(k)


def read_smooth(written: Call, bound: Call, knots: Mapping[str, values.Array]) -> tuple[SmoothTerm, list[Node]]:
    """The term; and its variables, followed by any `by`, with their names resolved."""
    (named, as_written), (variables, given) = _arguments(written), _arguments(bound)
    by, function = given.pop("by", None), written.function
    by = None if by is None or by.text == "NA" else by
    inputs = [*variables, by] if by else variables
    if not variables or len(set(variables)) < len(variables) or not all(map(reads_rows, inputs)):
        raise FormulaBenchError("A smooth takes different columns first, and then options by name, as in s(x, k=20).")
    options = {name: constant(node) for name, node in given.items()}
    margins, names = 1 if function == "s" else len(variables), tuple(map(shown, named))
    bs = values.labels(options["bs"]) if "bs" in options else ["tp" if function == "s" else "cr"]
    _check_bases(function, bases := _for_each_margin("bs", bs, margins), len(variables))
    own = tuple(knots.get(getattr(node, "name", node.text)) for node in named)
    asked = _for_each_margin("k", values.numbers(options.get("k", -1)).tolist(), margins)
    each, default = len(variables) // margins, 5 if function != "s" else 10 if len(variables) == 1 else 30
    k = tuple(_dimension(size, name, each, default, x) for size, name, x in zip(asked, bases, own, strict=False))
    check_size(math.prod(k), "It")
    sp = values.numbers(options.get("sp", ()))
    if len(sp) not in (0, margins) or not np.isfinite(sp).all():
        raise FormulaBenchError(f"sp takes {margins} number{'s' * (margins > 1)}. A negative one is estimated.")
    fx, by_name = values.flag(options.get("fx", False)), shown(as_written["by"]) if by else None
    return SmoothTerm(written, names, by_name, bases, k, fx, tuple(sp), own), inputs


def read_knots(knots: Any) -> dict[str, values.Array]:
    if not isinstance(knots := {} if knots is None else knots, Mapping):
        raise FormulaBenchError('knots= takes a dict by variable, such as {"month": [0.5, 12.5]}.')
    found = {name: np.sort(values.numbers(values.from_python(x))) for name, x in knots.items()}
    for name, x in found.items():
        if not (len(x) > 1 and np.isfinite(x).all() and np.diff(x).all()):
            raise FormulaBenchError(f"The knots of {name} must be two or more numbers that all differ.")
    return found
