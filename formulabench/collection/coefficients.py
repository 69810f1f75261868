"""The coefficients of several models, lined up: one row for each that is distinct."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from formulabench.design.recipe import Term
from formulabench.models.fit import Fit


@dataclass(eq=False)
class Row:
    name: str  # no other row has it
    term: Term | None
    spellings: set[str] = field(default_factory=set)  # its name in each model
    terms: set[str] = field(default_factory=set)  # likewise, the label of its term
    indices: dict[str, int] = field(default_factory=dict)  # among the parameters of each model that has it


def unquoted(name: str, term: Term | None) -> str:
    """Without the backticks that a formula needs around an odd name, and a reader does not."""
    for variable in term.variables if term else ():
        name = name.replace(variable.label, variable.label.replace("`", ""))
    return name


def rows_of(fits: Mapping[str, Fit]) -> list[Row]:
    """By component, with main effects first, the levels of a term together, and what belongs to no term last."""
    groups: dict[tuple[str, frozenset[str] | None], dict[Hashable, Row]] = {}
    for model, fit in fits.items():
        parameters = fit.parameters
        for i, (label, term, key) in enumerate(
            zip(parameters.described, parameters.terms, parameters.keys, strict=True)
        ):
            variables = None if term is None else frozenset(variable.label for variable in term.variables)
            row = groups.setdefault((label.component, variables), {}).setdefault(key, Row(label.name, term))
            row.indices[model] = i
            row.spellings |= {label.name, unquoted(label.name, term)}
            row.terms |= {term.label, unquoted(term.label, term)} if term else set()
    components = list(dict.fromkeys(component for component, _ in groups))
    order = sorted(groups, key=lambda key: (components.index(key[0]), key[1] is None, len(key[1] or ())))
    rows = [row for key in order for row in groups[key].values()]
    counts, of_term = Counter(row.name for row in rows), Counter((row.name, min(row.terms, default="")) for row in rows)
    for row in rows:
        if counts[row.name] > 1:  # level 1 of x beside a column called x1; or one factor under two codings
            by_term = row.term and of_term[row.name, min(row.terms)] == 1
            row.name += f" ({row.term.label if by_term and row.term else ', '.join(row.indices)})"
    seen = Counter[str]()
    for row in rows:  # the columns of one matrix may share a name
        seen[row.name] += 1
        row.name += f" [{seen[row.name]}]" * (seen[row.name] > 1)
    return rows
