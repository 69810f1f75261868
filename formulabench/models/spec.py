"""A model that has been asked for and checked, but not yet fitted."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from formulabench.design.formula import Formula
from formulabench.design.plan import Plan, make_plan
from formulabench.design.source import Source
from formulabench.errors import unknown
from formulabench.rlang.tree import Node, shown

if TYPE_CHECKING:
    from formulabench.models.fit import Fit

KINDS: dict[str, type["Fit"]] = {}  # by the name that `model=` takes; each subclass of Fit enters itself
_PLAN_ARGUMENTS = list(inspect.signature(make_plan).parameters)[2:]


@dataclass(frozen=True, eq=False)
class Spec:
    kind: str
    plan: Plan
    settings: Mapping[str, Any]  # the kind's own options, checked: a family, a penalty
    arguments: Mapping[str, Any]  # as given, for `update` and for saving
    notes: tuple[str, ...] = ()  # for its summary: that a search chose it, say

    def needing(self, complete: frozenset[Node]) -> "Spec":
        """The same model, on the rows where some further expressions are present too."""
        extra = sorted(complete.difference(self.plan.complete), key=str)
        return replace(self, plan=replace(self.plan, complete=(*self.plan.complete, *extra)))

    def _options(self) -> list[str]:
        return [f"{name} = {_brief(value)}" for name, value in self.arguments.items() if name != "env"]

    @property
    def description(self) -> str:
        return ", ".join([self.kind, *self._options()])

    def call(self, formula: Formula) -> str:
        return f"{self.kind}({', '.join([f'formula = {formula}', *self._options()])})"


def _brief(value: Any) -> str:
    if hasattr(value, "shape") or isinstance(value, list):
        return "<values>"
    return shown(value) if isinstance(value, Node) else str(value)


def specify(formula: str | Node | Formula, source: Source, model: str | None = None, **arguments: Any) -> Spec:
    """Check a formula and its options against the data. An option that is None is not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    kind = str(model or ("glm" if "family" in given else "lm")).replace(".", "_")
    if kind not in KINDS:
        raise unknown("kind of model", model, KINDS)
    own = [name for name in inspect.signature(KINDS[kind].configure).parameters if name != "env"]
    for name in given.keys() - {*own, *_PLAN_ARGUMENTS}:
        raise unknown(f"{kind}() option", name, [*own, *_PLAN_ARGUMENTS])
    plan = make_plan(formula, source, **{name: given[name] for name in _PLAN_ARGUMENTS if name in given})
    settings = KINDS[kind].configure(given.get("env") or {}, **{name: given[name] for name in own if name in given})
    # Python values give way to their snapshots, so that later edits to them reach nothing.
    snapshots = {name: plan.supplied[name] for name in given.keys() & plan.supplied.keys()}
    return Spec(kind, plan, settings, {**given, **snapshots})
