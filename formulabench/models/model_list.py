"""The one way to pass models: fits, a dict or list of them, a workbench, or statsmodels results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit

if TYPE_CHECKING:
    from formulabench.models.modelset import ModelSet


@dataclass(frozen=True, eq=False)
class ModelList:
    """Named fits, in order, with what a table of them must say."""

    fits: dict[str, Fit]
    owner: "ModelSet | None" = None  # only an owner may refit them
    remarks: tuple[str, ...] = ()
    failed: dict[str, FormulaBenchError] = field(default_factory=dict)
    loose: bool = False  # were they passed one by one?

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


def as_fit(model: Any) -> Fit:
    """One model, as a fit."""
    if isinstance(model, Fit):
        return model
    if type(model).__module__.startswith("statsmodels"):
        from formulabench.models.bridge import from_statsmodels

        return from_statsmodels(model)
    hint = ""
    if isinstance(model, Mapping):
        hint = f" Pick one by its name, such as [{next(iter(model), 'name')!r}]."
    elif hasattr(type(model), "best"):
        hint = " Take a fit from it with .best() or get_models()."
    elif type(model).__name__ == "SavedFit":
        hint = " A loaded fit only predicts. For the rest, save and load the workbench."
    raise FormulaBenchError(f"A fitted model is needed here, not a {type(model).__name__}.{hint}")


def as_model_list(*models: Any, tolerant: bool = False) -> ModelList:
    """Whatever was passed, as a lineup. Unless `tolerant`, a model that cannot be fitted is an error."""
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
