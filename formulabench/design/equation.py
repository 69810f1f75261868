"""A formula whose right side is arithmetic in parameters and data, and not terms."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from formulabench.design.formula import Formula, sides
from formulabench.errors import FormulaBenchError
from formulabench.rlang.tree import DOT, Call, Chain, Node, names_in, reads_rows, substituted

_ARITHMETIC = {"(", "+", "-", "*", "/", "^", "log", "log2", "log10"}


@dataclass(frozen=True, repr=False)
class Equation(Formula):
    """Each of its `terms` is one input: a piece that the data alone decides. None of them can be added or dropped."""

    parameters: tuple[str, ...] = ()

    @classmethod
    def of(cls, response: Node | None, right: Node, parameters: Collection[str]) -> "Equation":
        inputs = list(dict.fromkeys(_inputs(right, parameters)))
        variables = tuple(dict.fromkeys([response, *inputs] if response else inputs))
        terms = tuple((node,) for node in inputs)
        return cls(response, right, variables, terms, True, (), parameters=tuple(parameters))

    def with_terms(self, terms: Iterable[Sequence[Node]]) -> NoReturn:
        raise self.no_terms()

    def no_terms(self) -> FormulaBenchError:
        return FormulaBenchError(
            f"{self} is one curve, with no terms to add or drop. Fit each curve, and give them to anova() or compare()."
        )

    def update(self, new: str | Node) -> "Equation":
        left, right = sides(new)
        response = self.response if left is None or self.response is None else substituted(left, DOT, self.response)
        right = self.right if right == DOT else substituted(right, DOT, Call("(", [self.right]))
        return self.of(response, right, self.parameters)


def as_written(formula: Formula) -> Node:
    """The tree of its text, to be read again in another way."""
    return Chain([formula.response, formula.right], ["~"]) if formula.response else Call("~", [formula.right])


def _inputs(node: Node, parameters: Collection[str]) -> Iterator[Node]:
    """Arithmetic is left to the curve, which can be finite where a piece of it is not, as at log(dose) of 0."""
    operations = node.operators if isinstance(node, Chain) else [getattr(node, "function", "")]
    if _ARITHMETIC.issuperset(operations) or any(name in parameters for name in names_in(node)):
        for child in node.children:
            yield from _inputs(child, parameters)
    elif reads_rows(node):
        yield node
