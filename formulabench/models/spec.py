"""A model that has been asked for and checked, but not yet fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from formulabench.design.formula import Formula
from formulabench.design.plan import Plan, make_plan
from formulabench.options import options_of
from formulabench.rlang.tree import Node, names_in, shown

PLAN_OPTIONS = options_of(make_plan)[4:]  # those that every kind takes


@dataclass(frozen=True, eq=False)
class Spec:
    kind: Any  # the subclass of Fit that fits it
    model: Any  # as `model=` takes it: the kind's name, or another library's model
    plan: Plan
    settings: Mapping[str, Any]  # the kind's own options, checked: a family, a penalty
    arguments: Mapping[str, Any]  # as given, for `update` and for saving
    notes: tuple[str, ...] = ()  # that a search chose it

    @property
    def name(self) -> str:
        """Of the function or class that fits it."""
        return self.model if isinstance(self.model, str) else getattr(self.model, "__name__", type(self.model).__name__)

    def needing(self, complete: frozenset[Node]) -> "Spec":
        """The same model, on the rows where some further expressions are present too."""
        extra = sorted(complete.difference(self.plan.complete), key=str)
        return replace(self, plan=replace(self.plan, complete=(*self.plan.complete, *extra)))

    def arguments_for(self, formula: Formula) -> dict[str, Any]:
        """The arguments, less those that belong to terms which another formula lacks."""
        names = {getattr(variable, "name", variable.text) for variable in formula.variables}
        contrasts = {name: each for name, each in self.arguments.get("contrasts", {}).items() if name in names}
        others = {name: value for name, value in self.arguments.items() if name not in ("start", "contrasts")}
        for option in self.arguments.keys() & self.kind.parameter_options:
            if isinstance(given := self.arguments[option], Mapping):
                others[option] = {name: value for name, value in given.items() if name in names_in(formula.right)}
        return {**others, "contrasts": contrasts} if contrasts else others

    def _options(self, but: Any = ("env",)) -> list[str]:
        return [f"{name} = {_brief(value)}" for name, value in self.arguments.items() if name not in but]

    @property
    def method(self) -> str:
        """How it is fitted, whatever its terms and rows."""
        return ", ".join([self.name, *self._options([*PLAN_OPTIONS, *self.kind.parameter_options])])

    @property
    def description(self) -> str:
        return ", ".join([self.name, *self._options()])

    def call(self, formula: Formula) -> str:
        return f"{self.name}({', '.join([f'formula = {formula}', *self._options()])})"


def _brief(value: Any) -> str:
    if hasattr(value, "shape") or (
        isinstance(value, list) and not all(isinstance(x, str | Node | Mapping) for x in value)
    ):
        return "<values>"
    text = shown(value) if isinstance(value, Node) else str(value)
    return f"{type(value).__name__}()" if " object at 0x" in text else text
