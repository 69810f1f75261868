"""One model's column in a table of several, and the notes that say how to read the columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import listing, prefixed
from formulabench.inference.coefficients import interval_method, limits_of
from formulabench.models.abilities import overdispersion_notes
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters
from formulabench.plots.style import holders

BENEATH = {"std_error": "standard errors", "statistic": "t or z values", "p_value": "p-values", "conf_int": None}
_LINES = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


class Column(NamedTuple):
    fit: Fit
    values: dict[str, Array]  # for each line, a value for each coefficient
    parameters: Parameters  # with the errors on show
    intervals: str
    exponentiated: bool

    def at(self, line: str, position: int | None) -> float:
        if position is None or np.isnan(self.values["estimate"][position]):
            return np.nan
        return self.values[line][position]


def column_of(
    name: str, fit: Fit, shown: list[int], parameters: Parameters, level: float | None, method: Any, exponentiate: bool
) -> Column:
    """With a `level` there are intervals, but only for the coefficients `shown`, since profiles are costly."""
    numbers = np.full((len(fit.parameters), len(_LINES)), np.nan)
    method = "wald" if parameters.method else method
    with prefixed(f"In {name}:"):
        numbers[:, :4] = np.column_stack(list(fit.tested(parameters).tests().values()))
        if level is not None and shown:
            numbers[shown, 4:] = limits_of(fit, np.array(shown), level, method, parameters)
    if exponentiate:
        with np.errstate(all="ignore"):
            numbers[:, [0, 4, 5]] = np.exp(numbers[:, [0, 4, 5]])
            numbers[:, 1] *= numbers[:, 0]
    values = dict(zip(_LINES, numbers.T, strict=True))
    return Column(fit, values, parameters, interval_method(fit, method, parameters), exponentiate)


def _which(facts: Mapping[str, str], count: int) -> str:
    """Each fact, with the models that it is true of unless that is all of them."""
    found = holders({name: [fact] for name, fact in facts.items()})
    return "; ".join(fact if len(names) == count else f"{fact} ({', '.join(names)})" for fact, names in found.items())


def _model(fit: Fit) -> str:
    """The response, and how it was fitted unless that is by plain least squares."""
    response = fit.recipe.response.label.replace("`", "")
    if fit.about_errors or fit.family is None:
        return f"{response}, by {fit.description}"
    if fit.parameters.asymptotic:
        response += f", {fit.family.title} with {fit.family.link.name} link"
    return response if fit.recipe.weights is None else f"{response}, weighted"


def key(columns: Mapping[str, Column], beneath: list[str], level: float) -> str:
    """What the numbers are."""
    count = len(columns)
    lines = [f"Response: {_which({name: _model(column.fit) for name, column in columns.items()}, count)}."]
    if ratios := {name: "exponentiated" for name, column in columns.items() if column.exponentiated}:
        delta = ", with errors by the delta method" if "std_error" in beneath else ""
        lines.append(f"Estimates are {_which(ratios, count)}{delta}. Tests are of the original coefficients.")
    if enclosed := ", then ".join(filter(None, map(BENEATH.get, beneath))):
        lines.append(f"In parentheses: {enclosed}.")
    if "conf_int" in beneath:
        how = _which({name: column.intervals for name, column in columns.items()}, count)
        exact = all(c.intervals == "Wald" and not c.fit.parameters.asymptotic for c in columns.values())
        lines.append(f"In brackets: {100 * level:g}% confidence intervals{'' if exact else f', by {how}'}.")
    errors = {
        name: c.parameters.method or "classical"
        for name, c in columns.items()
        if c.parameters.method or not c.fit.about_errors
    }
    if set(errors.values()) - {"classical"}:
        lines.append(f"Errors are {_which(errors, count)}.")
    return " ".join(lines)


def cautions(columns: Mapping[str, Column], shown: Mapping[str, Mapping[str, int]]) -> list[str]:
    """The estimates on show that are missing or mean nothing, and how a model was chosen or its errors found."""
    aliased, separated, remarks = {}, {}, {}
    for name, (fit, values, parameters, *_) in columns.items():
        rows = {label: indices[name] for label, indices in shown.items() if name in indices}
        unbounded = fit.parameters.status == "unbounded"
        if labels := [label for label, at in rows.items() if np.isnan(values["estimate"][at])]:
            aliased[name] = listing(labels)
        if labels := [label for label, at in rows.items() if unbounded[at]]:
            separated[name] = listing(labels)
        about = "" if parameters.method else fit.about_errors
        remarks[name] = filter(None, [about, *parameters.caveats()[1:], *fit.selected])
    lists = {"Aliased, so not estimated": aliased, "Separation leaves no finite estimate of": separated}
    notes = [f"{what}: {_which(found, len(columns))}." for what, found in lists.items() if found]
    notes += overdispersion_notes({name: c.fit for name, c in columns.items() if not c.parameters.method})
    return notes + [f"{', '.join(names)}: {note}" for note, names in holders(remarks).items()]
