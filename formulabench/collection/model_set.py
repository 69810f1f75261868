"""Named models on one snapshot of data. This is all that the layers below a workbench know of it."""

import fnmatch
from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from dataclasses import replace
from typing import Any

import pandas as pd

from formulabench.collection.assignments import Assignment, assign
from formulabench.collection.exclusions import kept_rows, labels_of, refuse_flags_beyond
from formulabench.collection.model_list import ModelList, Rows
from formulabench.collection.row_values import carried_over
from formulabench.design.as_source import as_source
from formulabench.design.binding import Binder
from formulabench.design.new_data import as_assigned
from formulabench.design.source import Dataset, Source, snapshot
from formulabench.errors import FormulaBenchError, listing, prefixed, unknown
from formulabench.kinds import as_fit, is_model
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_many, specify
from formulabench.models.spec import Spec
from formulabench.options import checks_options
from formulabench.rlang.tree import Node, names_in, reads_rows


class ModelSet(Mapping[str, Fit]):
    def __init__(self, data: Any, validation: Any = None, env: Mapping[str, Any] | None = None) -> None:
        self.given: Source = as_source(data)
        self.source = self.given  # less any excluded rows
        if isinstance(validation, Source) and validation.stage == "assigned":
            raise FormulaBenchError("A workbench assigns to its validation rows itself. Give them as raw as the data.")
        self.validation = None if validation is None else as_assigned(validation)  # it follows every assignment
        self._raw = self.given, self.validation
        self.env = dict(env or {})
        self.specs: dict[str, Spec] = {}
        self.assignments: list[Assignment] = []  # in the order in which they were made
        self.excluded: dict[Any, str] = {}  # row label to reason
        self.statistics: Any = None  # the scorecard's columns, if not its default
        self.chosen: str | None = None
        self._fits: dict[tuple[str, Rows], Fit] = {}

    __eq__, __hash__ = object.__eq__, object.__hash__  # a Mapping would fit every model to compare two

    def register(
        self, name: str | Mapping[str, Any], formula: Any = None, *, model: Any = None, **options: Any
    ) -> None:
        """Add a model, or a dict of them, replacing any of the same name. It is checked now, and fitted when needed.

        The options are those of `lm`, or with `family=` of `glm`, or of what `model=` gives: the name of a kind,
        a statsmodels class or a scikit-learn estimator. A fit may stand for a formula, and so may a search's ranking.

        >>> wb = fb.Workbench(fb.data("mtcars"))
        >>> wb.register("weight", "mpg ~ wt")
        >>> wb.register({"gears": "am ~ wt", "power": "am ~ hp"}, family="binomial")
        >>> list(wb)
        ['weight', 'gears', 'power']
        """
        if isinstance(name, Mapping) == (formula is not None):
            raise FormulaBenchError('Give a name and a formula, as in register("m1", "y ~ x"), or a dict of them.')
        formulas = name if isinstance(name, Mapping) else {name: formula}
        if not all(isinstance(key, str) and key for key in formulas):
            raise FormulaBenchError("A model's name must be text.")
        specs = {key: self._specify(value, model, options) for key, value in formulas.items()}
        self.specs |= specs
        self._forget(specs)

    def _specify(self, formula: Any, model: Any, options: Mapping[str, Any]) -> Spec:
        env = {**self.env, **(options.get("env") or {})} or None
        if isinstance(formula, pd.DataFrame) and hasattr(type(formula), "best"):  # a search's ranking
            formula = formula.best()
        if not is_model(formula):
            return specify(formula, self.source, model, **{**options, "env": env})
        fit = as_fit(formula)
        arguments, complete = carried_over(fit, self.source, options)
        arguments = {"env": env, **arguments, **options}
        spec = specify(fit.design.plan.formula, self.source, fit.spec.model if model is None else model, **arguments)
        # It keeps the rows that it was chosen on, and whatever it has to say about how it was chosen.
        return replace(spec.needing(complete), notes=fit.spec.notes)

    def assign(self, **columns: Any) -> None:
        """Add or replace columns, from R text or Python values. Models that use them are fitted again.

        Functions such as `mean` and `scale` learn from the rows in use, and learn again when those change.

        >>> wb = fb.Workbench(fb.data("mtcars"))
        >>> wb.assign(thrifty="mpg > 25", tons="wt / 2")
        >>> int(wb.data["thrifty"].sum())
        6
        """
        before, given, validation, made = self.source, self.given, self.validation, []
        for name, value in columns.items():
            written = Binder(given, self.env).argument(name, value)
            if validation is not None and not isinstance(value, str | Node) and reads_rows(written):
                raise FormulaBenchError(f"Python values for {name} cannot reach the validation rows. Give R text.")
            given, validation, done = _assigned(given, validation, [Assignment(name, written)], self.excluded)
            made += done
        self.given, self.validation, self.source = given, validation, _without(given, self.excluded)
        self.assignments += made
        self._forget([name for name, spec in self.specs.items() if columns.keys() & names_in(*spec.plan.reads)])
        self._fits = {
            (name, rows): fit.moved(self.source)
            for (name, rows), fit in self._fits.items()
            if fit.design.source == before and not columns.keys() & names_in(*rows)
        }

    @checks_options
    def exclude(self, rows: Any, reason: str = "") -> None:
        """Leave rows out of every model, by index labels, a mask or a 0/1 flag. Tables say so; `include` undoes it.

        >>> wb = fb.Workbench(fb.data("mtcars"))
        >>> wb.register("weight", "mpg ~ wt")
        >>> wb.exclude(["Fiat 128"], reason="misprint")
        >>> wb["weight"].nobs
        31
        """
        labels = self._labels(rows)
        if self.validation is not None:
            refuse_flags_beyond(rows, self.given.in_memory("exclude()"))
        self._set_excluded({**self.excluded, **dict.fromkeys(labels, reason)})

    @checks_options
    def include(self, rows: Any = None) -> None:
        """Bring excluded rows back: those given, or else all.

        >>> wb = fb.Workbench(fb.data("mtcars"))
        >>> wb.exclude("Fiat 128")
        >>> wb.include()
        >>> len(wb.data)
        32
        """
        back = set(self.excluded if rows is None else self._labels(rows))
        self._set_excluded({label: reason for label, reason in self.excluded.items() if label not in back})

    def _labels(self, rows: Any) -> list[Any]:
        return labels_of(rows, self.given.in_memory("exclude()", "Filter the data instead."))

    def _set_excluded(self, excluded: dict[Any, str]) -> None:
        if excluded.keys() != self.excluded.keys():
            self.rebuild([each._replace(frozen=None) if each.written else each for each in self.assignments], excluded)
        self.excluded = excluded

    def rebuild(self, assignments: Iterable[Assignment], excluded: dict[Any, str]) -> None:
        """Start again from the data as it was given. An assignment that is not frozen learns from the rows in use."""
        self.given, self.validation, self.assignments = _assigned(*self._raw, assignments, excluded)
        self.source, self.excluded, self._fits = _without(self.given, excluded), excluded, {}

    def _forget(self, names: Iterable[str]) -> None:
        stale = set(names)
        self._fits = {key: fit for key, fit in self._fits.items() if key[0] not in stale}

    @property
    def data(self) -> Any:
        """A copy of the rows in use, with the assigned columns."""
        return snapshot(self.source.frame) if isinstance(self.source, Dataset) else self.source.frame.copy()

    def names(self, *patterns: str | Iterable[str]) -> list[str]:
        """The models that some names or globs pick, in the order asked for. By default, all."""
        found = []
        for pattern in (p for group in patterns for p in (group if isinstance(group, list | tuple) else [group])):
            if not isinstance(pattern, str):
                raise FormulaBenchError(
                    f"Name the models, or give a glob such as 'm*'. Got a {type(pattern).__name__}."
                )
            matches = [pattern] if pattern in self.specs else [n for n in self.specs if fnmatch.fnmatchcase(n, pattern)]
            if not matches:
                raise unknown("model", pattern, self.specs)
            found += matches
        return list(dict.fromkeys(found)) if patterns else list(self.specs)

    def pick(self, *patterns: str | Iterable[str]) -> ModelList:
        """Some of the models, fitted together."""
        return self.fitted(dict.fromkeys(self.names(*patterns), frozenset()))

    def fitted(self, wanted: Mapping[str, Rows]) -> ModelList:
        """Each model on the rows where its further expressions are present."""
        due = {name: self.specs[name].needing(rows) for name, rows in wanted.items() if (name, rows) not in self._fits}
        results = fit_many(due, self.source) if due else {}
        self._fits |= {(name, wanted[name]): fit.named(name) for name, fit in results.items() if isinstance(fit, Fit)}
        fits = {name: self._fits[name, rows] for name, rows in wanted.items() if (name, rows) in self._fits}
        failed = {name: error for name, error in results.items() if not isinstance(error, Fit)}
        return ModelList(fits, self, tuple(self.exclusion_notes()), failed)

    def exclusion_notes(self) -> list[str]:
        reasons: dict[str, list[Any]] = {}
        for label, reason in self.excluded.items():
            reasons.setdefault(reason, []).append(label)
        return [f"Excluded{f' ({why})' if why else ''}: {listing(labels)}." for why, labels in reasons.items()]

    def __getitem__(self, name: str) -> Fit:
        if not isinstance(name, str) or name not in self.specs:
            raise unknown("model", name, self.specs)
        model_list = self.fitted({name: frozenset()})
        if model_list.failed:
            raise model_list.failed[name]
        return model_list.fits[name]

    def values(self) -> ValuesView[Fit]:
        self.pick()  # together, so that they share their passes
        return super().values()

    def items(self) -> ItemsView[str, Fit]:
        self.pick()
        return super().items()

    def __delitem__(self, pattern: str) -> None:
        self.remove(pattern)

    @checks_options
    def remove(self, *patterns: str) -> None:
        """Remove models, by name or glob. `del wb[name]` does the same.

        >>> wb = fb.Workbench(fb.data("mtcars"))
        >>> wb.register({"a1": "mpg ~ wt", "a2": "mpg ~ hp", "b": "mpg ~ qsec"})
        >>> wb.remove("a*")
        >>> list(wb)
        ['b']
        """
        gone = self.names(*patterns) if patterns else []
        self.specs = {name: spec for name, spec in self.specs.items() if name not in gone}
        self.chosen = None if self.chosen in gone else self.chosen
        self._forget(gone)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self.specs else default

    def __contains__(self, name: object) -> bool:
        return name in self.specs

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.specs))

    def __len__(self) -> int:
        return len(self.specs)


def _assigned(
    given: Source, validation: Source | None, assignments: Iterable[Assignment], excluded: Mapping[Any, str]
) -> tuple[Source, Source | None, list[Assignment]]:
    """The data and the validation rows after some assignments; and those, frozen."""
    kept, made = kept_rows(given.in_memory("exclude()"), excluded) if excluded else None, []
    for assignment in assignments:
        with prefixed(f"In the assigned column {assignment.column}:"):
            given, frozen = assign(given, assignment, kept)
        if validation is not None:
            with prefixed("In the validation data:"):
                validation = validation.assign(assignment.column, frozen)
        made.append(assignment._replace(frozen=frozen))
    return given, validation, made


def _without(given: Source, excluded: Mapping[Any, str]) -> Source:
    if not excluded:
        return given
    rows = given.in_memory("exclude()")
    return rows.take(kept_rows(rows, excluded))
