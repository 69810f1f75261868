"""`model_table`: the numbers of several models in one table. `tables.stacked` lays them out."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from formulabench.collection.arrangement import arranged, renamable, rows_named
from formulabench.collection.coefficients import Row, rows_of
from formulabench.collection.model_list import as_model_list, models_named
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.covariance import by_model, errors_by_model, is_by_model
from formulabench.models.fit import Fit
from formulabench.options import Names, checks_options, listed, whole_number
from formulabench.reports.estimates import BENEATH, Column, cautions, column_of, key
from formulabench.reports.foot import added_rows, foot_of
from formulabench.tables import Table, stacked


@checks_options
def model_table(
    *models: Any,
    statistic: Names = "std_error",
    level: float = 0.95,
    method: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
    exponentiate: bool | Names = False,
    keep: Names = None,
    drop: Names = None,
    order: Names = None,
    rename: Mapping[str, str] | None = None,
    reference: bool = False,
    add_rows: Mapping[str, Any] | None = None,
    foot: bool | Names = None,
    digits: int = 3,
    stars: bool | Iterable[float] = True,
    title: str | None = None,
    label: str | None = None,
    notes: Names = None,
    groups: Mapping[str, Names] | None = None,
) -> Table:
    """Any models side by side, as a paper shows them. `export` writes the table to a file.

    Beneath each estimate goes the `statistic`: "std_error", "statistic", "p_value", "conf_int" (at `level`, by
    `confint`'s `method`), a list of these, or None. `vcov` and `cluster` are as for `summary`, or a dict of those
    by model. `keep`, `drop` and `order` take coefficients, terms or globs, and `rename` coefficients, terms or
    variables. `reference` adds each factor's reference level. `add_rows` maps a label to a cell for each model, `foot`
    names statistics of the scorecard, and `groups` maps a heading to the models under it.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp"})
    >>> wb.model_table(drop="(Intercept)", rename={"wt": "Weight"})
              weight      power
    ------------------------------
    Weight   -5.344***   -3.878***
             (0.559)     (0.633)
    hp                   -0.032**
                         (0.009)
    ------------------------------
    N        32          32
    R²        0.753       0.827
    AIC     166.0       156.7
    BIC     170.4       162.5
    ------------------------------
    Response: mpg. In parentheses: standard errors.
    * p < 0.05, ** p < 0.01, *** p < 0.001
    """
    model_list = as_model_list(*models, tolerant=True)
    fits, limits = model_list.fits, _star_limits(stars)
    digits = whole_number("digits", digits, 0, 15)
    beneath = [one_of("statistic", name.replace(".", "_"), BENEATH) for name in dict.fromkeys(listed(statistic))]
    ratios = list(fits) if exponentiate is True else models_named(fits, exponentiate)
    ratios = [name for name in ratios if fits[name].logarithmic]
    errors = errors_by_model(fits, vcov, cluster)
    method = method and one_of("method", str(method).lower(), ["profile", "wald"])
    interval = (level if "conf_int" in beneath else None, method)
    shown, added = arranged(rows_of(fits, reference), keep, drop, order, rename), added_rows(fits, add_rows)
    indices = {name: [row.indices[name] for row in shown if name in row.indices] for name in fits}
    jobs = [
        functools.partial(column_of, name, fit, indices[name], errors[name], *interval, name in ratios)
        for name, fit in fits.items()
    ]
    columns = dict(zip(fits, model_list.together(jobs), strict=True))
    for column in columns.values():
        column.values["stars"] = (column.values["p_value"][:, None] < limits).sum(axis=1, dtype=float)
    lines = ["estimate", "stars"] if limits else ["estimate"]
    lines += [line for name in beneath for line in (["conf_low", "conf_high"] if name == "conf_int" else [name])]
    rows = {(row.name, line): cells for row in shown for line, cells in _block(row, columns, lines).items()}
    measures, warnings = foot_of(model_list, errors, None if foot is None or foot is True else listed(foot))
    for name in added.keys() & measures.keys():
        raise FormulaBenchError(f"The foot already has a row called {name!r}. Rename yours, or change foot=.")
    rows |= {(name, ""): values for name, values in added.items()}
    rows |= {(name, ""): list(map(float, values)) for name, values in measures.items()}
    if not rows:
        raise FormulaBenchError("The table would be empty. Keep some coefficients, or name some rows for the foot.")
    dtype = object if any(isinstance(cell, str) for cells in added.values() for cell in cells) else float
    frame = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=stacked.LEVELS), list(fits), dtype)
    said = [
        key(columns, beneath, level),
        ", ".join(f"{'*' * count} p < {limit:g}" for count, limit in enumerate(limits, 1)),
        *cautions(columns, {row.name: row.indices for row in shown}),
        *warnings,
        *model_list.notes,
        *listed(notes),
    ]
    heading = [str(title), ""] if title else []
    frame = _grouped(frame, groups, fits)
    table = Table.of(frame, heading=heading, notes=filter(None, said), layout="models", digits=digits)
    table.latex_label = None if label is None else str(label)
    return table


def _block(row: Row, columns: Mapping[str, Column], lines: list[str]) -> dict[str, list[float]]:
    """The lines of one coefficient. A reference level has only its estimate, which is no effect."""
    block = {
        line: [column.at(line, row.indices.get(name)) for name, column in columns.items()]
        for line in (lines if row.indices else lines[:1])
    }
    if row.reference_in:
        block["reference"] = [float(name in row.reference_in) for name in columns]
        for at, (name, column) in enumerate(columns.items()):
            if name in row.reference_in:
                block["estimate"][at] = float(column.exponentiated)
    return block


def _star_limits(stars: bool | Iterable[float]) -> list[float]:
    if stars is True:
        return [0.05, 0.01, 0.001]
    limits = list(stars) if isinstance(stars, Iterable) else [stars] if stars else []
    if len(limits) > 3 or not all(isinstance(limit, float) and 0 < limit < 1 for limit in limits):
        raise FormulaBenchError(f"stars takes True, False or up to three levels, as in [0.1, 0.05]. Got {stars!r}.")
    return sorted(limits, reverse=True)


def _grouped(frame: pd.DataFrame, groups: Mapping[str, Names] | None, fits: Mapping[str, Fit]) -> pd.DataFrame:
    """With the models of each group together, where its first model was."""
    if not groups:
        return frame
    if not isinstance(groups, Mapping):
        raise FormulaBenchError('groups takes a dict of headings and models, such as {"Linear": ["m1", "m2"]}.')
    above: dict[str, str] = {}
    for heading, names in groups.items():
        for name in models_named(fits, names):
            if above.setdefault(name, str(heading)) != str(heading):
                raise FormulaBenchError(f"{name} is under both {above[name]!r} and {heading!r}. Give it one group.")
    runs = {name: [each for each in above if above[each] == above.get(name)] or [name] for name in fits}
    names = list(dict.fromkeys(each for run in runs.values() for each in run))
    return frame[names].set_axis(pd.MultiIndex.from_tuples([(above.get(name, ""), name) for name in names]), axis=1)


def narrowed(options: Mapping[str, Any], fits: Mapping[str, Fit], everyone: Mapping[str, Fit]) -> dict[str, Any]:
    """Options that were given for `everyone`, less the models and coefficients that some of them lack."""
    rows, out = rows_of(fits, bool(options.get("reference"))), dict(options)

    def own(names: Any) -> list[str]:
        return [name for name in models_named(everyone, names) if name in fits]

    for option in ("keep", "drop", "order"):
        if out.get(option) is not None:
            out[option] = [name for name in listed(out[option]) if rows_named(rows, name)]
    if out.get("exponentiate") is not True:
        out["exponentiate"] = own(out.get("exponentiate"))
    out["rename"] = {old: new for old, new in (out.get("rename") or {}).items() if old in renamable(rows)}
    out["add_rows"] = {
        label: [cell for name, cell in zip(everyone, cells, strict=True) if name in fits]
        for label, cells in added_rows(everyone, out.get("add_rows")).items()
    }
    out["groups"] = {heading: found for heading, names in (out.get("groups") or {}).items() if (found := own(names))}
    out["vcov"] = {name: each for name, each in by_model(everyone, out.get("vcov")).items() if name in fits}
    if is_by_model(cluster := out.get("cluster")):
        out["cluster"] = {name: each for name, each in by_model(everyone, cluster).items() if name in fits}
    return out
