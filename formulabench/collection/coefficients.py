"""The coefficients of several models, lined up: one row for each that is distinct."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.models.fit import Fit
from formulabench.models.parameters import SMOOTH, reference_levels
from formulabench.rlang.tree import columns_in

_AS_FACTOR = re.compile(r"(?:(?:as\.factor|factor|ordered|relevel|C)\()+`?([^`(),]+?)`?[,)]")


class Part(NamedTuple):
    """What one variable gives to the name of a coefficient."""

    variable: Variable
    suffix: str  # a level, or the name of a column

    @property
    def variables(self) -> list[str]:
        """The ways to name its variable. `factor(cyl)` is also `cyl`."""
        label = self.variable.label
        return [label, label.replace("`", ""), *(found.groups() if (found := _AS_FACTOR.match(label)) else ())]

    @property
    def columns(self) -> list[str]:
        """The ways to name it, with that for a reader last."""
        return [label + self.suffix for label in self.variables[:2]]


@dataclass(eq=False)
class Row:
    name: str  # no other coefficient has it
    term: Term | None = None
    parts: Sequence[Part] = ()
    around: tuple[str, str] = ("", "")  # the rest of the name, such as the category of a multinomial model
    qualifier: str = ""  # the end of the name, where that tells it from a namesake
    spellings: set[str] = field(default_factory=set)  # its name in each model
    terms: set[str] = field(default_factory=set)  # likewise, the label of its term
    outlines: set[str] = field(default_factory=set)  # both, with no colon but those between variables
    indices: dict[str, int] = field(default_factory=dict)  # among the parameters of each model that has it
    reference_in: set[str] = field(default_factory=set)  # the models that measure the other levels from it

    @classmethod
    def of_term(cls, name: str, term: Term, suffixes: Sequence[str]) -> "Row":
        parts = list(map(Part, term.variables, suffixes))
        before, found, after = name.rpartition(":".join(part.columns[0] for part in parts) or term.label)
        row = cls(name, term, parts, (before, after) if found else ("", ""))
        row.spellings, row.terms = {name, unquoted(name, term)}, {term.label, unquoted(term.label, term)}
        for way in (0, 1) if parts else ():
            column = ":".join(_masked(part.columns[way]) for part in parts)
            row.outlines.add(column.join(map(_masked, row.around)))
            row.outlines.add(":".join(_masked(part.variables[way]) for part in parts))
        row.outlines |= set(map(_masked, row.spellings))
        return row

    @classmethod
    def of_text(cls, name: str, predictors: Iterable[str] = ()) -> "Row":
        """A threshold, a mean or an effect. The predictors that its name mentions stand for its terms."""
        terms = {each for each in predictors if mention([each]).search(name)}
        return cls(name, spellings={name}, terms=terms, outlines=set(map(_masked, {name, *terms})))


def mention(names: Iterable[str]) -> re.Pattern[str]:
    """Finds predictors in the name of a mean or an effect, such as "supp (VC - OJ), dose = 2"."""
    options = "|".join(map(re.escape, names))
    return re.compile(rf"^(?:{options})(?= \(|, |$)|(?:^|(?<=, )|(?<= \())(?:{options})(?= = )")


def _masked(name: str) -> str:
    return name.replace(":", "\0")


def unquoted(name: str, term: Term | None) -> str:
    """Without the backticks that a formula needs around an odd name, and a reader does not."""
    for variable in term.variables if term else ():
        name = name.replace(variable.label, variable.label.replace("`", ""))
    return name


def _suffixes(recipe: Recipe) -> list[tuple[str, ...]]:
    """For each column. The first variable of a term varies fastest."""
    return [each[::-1] for term in recipe.terms for each in itertools.product(*term.suffixes[::-1])]


def rows_of(fits: Mapping[str, Fit], reference: bool = False) -> list[Row]:
    """By component, with main effects first, the levels of a term together, and what belongs to no term last.

    The coefficients of a smooth's basis have no row.
    """
    groups: dict[tuple[str, frozenset[str] | None], dict[Hashable, Row]] = {}
    for model, fit in fits.items():
        parameters = fit.parameters
        suffixes, predictors = _suffixes(parameters.recipe), columns_in(parameters.recipe.predictors)
        for i, ((name, column, component), term, key) in enumerate(
            zip(parameters.described, parameters.terms, parameters.keys, strict=True)
        ):
            if component == SMOOTH:
                continue
            own = Row.of_term(name, term, suffixes[column or 0]) if term else Row.of_text(name, predictors)
            variables = None if term is None else frozenset(variable.label for variable in term.variables)
            row = groups.setdefault((component, variables), {}).setdefault(key, own)
            row.indices[model] = i
            row.spellings |= own.spellings
            row.terms |= own.terms
            row.outlines |= own.outlines
    components = list(dict.fromkeys(component for component, _ in groups))
    order = sorted(groups, key=lambda key: (components.index(key[0]), key[1] is None, len(key[1] or ())))
    runs = [list(groups[key].values()) for key in order]
    _tell_apart([row for run in runs for row in run])
    return [row for run in runs for row in [*(_references(run) if reference else ()), *run]]


def _tell_apart(rows: list[Row]) -> None:
    counts, of_term = Counter(row.name for row in rows), Counter((row.name, _term_of(row)) for row in rows)
    seen = Counter[str]()
    for row in rows:
        if counts[row.name] > 1:  # level 1 of x beside a column called x1; or one factor under two codings
            by_term = row.term and of_term[row.name, _term_of(row)] == 1
            row.qualifier = f" ({row.term.label if by_term and row.term else ', '.join(row.indices)})"
        seen[name := row.name + row.qualifier] += 1  # the columns of one matrix may share a name
        row.qualifier += f" [{seen[name]}]" * (seen[name] > 1)
        row.name += row.qualifier


def _term_of(row: Row) -> str:
    return min(row.terms) if row.term else ""


def _references(rows: list[Row]) -> list[Row]:
    """For the rows of one term: the levels that they are measured from, if it is a factor with treatment contrasts."""
    found, levels_of = dict[str, Row](), functools.cache(reference_levels)
    for row in rows:
        if row.term and len(row.parts) == 1 and not row.term.full[0]:
            for level in levels_of(variable := row.parts[0].variable):
                own = Row.of_term((variable.label + level).join(row.around), row.term, [level])
                found.setdefault(level, own).reference_in.update(row.indices)
    return list(found.values())
