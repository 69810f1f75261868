"""The one way to pass models: fits, a dict or list of them, a workbench, or statsmodels results."""

import fnmatch
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from formulabench.design.as_source import as_source
from formulabench.design.source import Source
from formulabench.errors import FormulaBenchError, unknown
from formulabench.kinds import as_fit
from formulabench.models.abilities import group_notes, overdispersion_notes, refit_notes
from formulabench.models.fit import Fit
from formulabench.options import listed
from formulabench.rlang.tree import Node

T = TypeVar("T")
Rows = frozenset[Node]  # the expressions that must be present, beyond a model's own


class Owner(Protocol):
    """What a comparison asks of a workbench."""

    validation: Source | None
    statistics: Any
    chosen: str | None

    def fitted(self, wanted: Mapping[str, Rows]) -> "ModelList": ...


@dataclass(frozen=True, eq=False)
class ModelList:
    """Named fits, in order, with what a table of them must say."""

    fits: dict[str, Fit]
    owner: Owner | None = None  # only an owner may refit them
    remarks: tuple[str, ...] = ()
    failed: dict[str, FormulaBenchError] = field(default_factory=dict)
    loose: bool = False  # True if they were passed one by one

    @property
    def notes(self) -> list[str]:
        failures = [f"{name} could not be fitted: {error.message}" for name, error in self.failed.items()]
        return [*self.remarks, *(note for name, fit in self.fits.items() for note in fit.caveats(name)), *failures]

    @property
    def key(self) -> list[str]:
        """Lines that say what the models without a name are."""
        return [f"{name}: {fit.formula}" for name, fit in self.fits.items() if self.loose and fit.name != name]

    def with_notes(self, *remarks: str) -> "ModelList":
        return replace(self, remarks=(*self.remarks, *remarks))

    def with_likelihood_notes(self) -> "ModelList":
        """For a table that tests or ranks the models by their likelihoods."""
        fits = self.fits
        return self.with_notes(*refit_notes(fits), *group_notes(fits), *overdispersion_notes(fits, compared=True))

    def only(self, names: Iterable[str]) -> "ModelList":
        return replace(self, fits={name: self.fits[name] for name in names}, failed={})

    def together(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs, sharing their passes over the models' data."""
        source = next((fit.design.source for fit in self.fits.values() if fit.has_rows), None)
        return [job() for job in jobs] if source is None else source.together(jobs)

    def validation_rows(self, given: Any = None) -> Source | None:
        """Those given, or else the workbench's."""
        if given is not None:
            return as_source(given, new=True)
        return None if self.owner is None else self.owner.validation


def as_model_list(*models: Any, tolerant: bool = False) -> ModelList:
    """Whatever was passed, as a model list. Unless `tolerant`, a model that cannot be fitted is an error."""
    if len(models) == 1 and hasattr(models[0], "pick"):
        model_list = models[0].pick()
    elif len(models) == 1 and isinstance(models[0], ModelList):
        model_list = models[0]
    else:
        model_list = _loose(models)
    if model_list.failed and not (tolerant and model_list.fits):
        name, error = next(iter(model_list.failed.items()))
        raise FormulaBenchError(f"{name} could not be fitted: {error.message}", error.span) from error
    if not model_list.fits:
        raise FormulaBenchError("There are no models. Pass some fits, or register formulas first.")
    return model_list


def _loose(models: tuple[Any, ...]) -> ModelList:
    pairs: list[tuple[Any, Any]] = []
    for model in models:
        if isinstance(model, Mapping):
            pairs += model.items()
        else:
            pairs += [(None, each) for each in (model if isinstance(model, list | tuple) else [model])]
    fits: dict[str, Fit] = {}
    for position, (given, model) in enumerate(pairs, 1):
        fit = as_fit(model)
        name = str(given) if given is not None else fit.name or f"Model {position}"
        while name in fits:
            name += f" ({position})"
        fits[name] = fit if given is None or fit.name == name else fit.named(name)
    return ModelList(fits, loose=all(given is None for given, _ in pairs))


def models_named(names: Collection[str], patterns: Any) -> list[str]:
    """The models that some names or globs pick, in the order asked for."""
    found = []
    for pattern in listed(patterns):
        matches = [pattern] if pattern in names else [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        if not matches:
            raise unknown("model", pattern, names)
        found += matches
    return list(dict.fromkeys(found))
