"""`multiplot` and `coefplot`: which coefficients to show, and their numbers. `dot_whisker` draws them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.arrangement import matching, new_labels, selected
from formulabench.collection.coefficients import Row, rows_of
from formulabench.collection.model_list import as_model_list
from formulabench.design.recipe import INTERCEPT, Term, Variable
from formulabench.effects.quantities import EstimatesFit
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.covariance import errors_by_model, notes_on_errors
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import shared_r_factor
from formulabench.options import Names, check_options, listed, options_of
from formulabench.plots.dot_whisker import VALUES, Look, draw
from formulabench.plots.effects import common_scale
from formulabench.rlang.collation import collation_key
from formulabench.rlang.tree import names_in
from formulabench.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def multiplot(
    *models: Any,
    inner_ci: float = 1,
    outer_ci: float = 2,
    intercept: bool = True,
    intercept_name: str | None = None,
    coefficients: Names = None,
    predictors: Names = None,
    strict: bool = False,
    factors: Names = None,
    only: bool = False,
    shorten: bool | Names = False,
    new_names: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
    sort: str = "natural",
    decreasing: bool = False,
    standardize: bool = False,
    vcov: Any = None,
    cluster: Any = None,
    trans: Callable[[Array], Array] | None = None,
    keep: Names = None,
    drop: bool | Names = False,
    order: Names = None,
    rename: Mapping[str, str] | None = None,
    plot: bool = True,
    ax: "Axes | None" = None,
    **look: Any,
) -> Any:
    """Draw the coefficients of any models together, with thick and thin bars of 1 and 2 standard errors.

    `coefficients` picks by name, and `predictors` by variable (with its interactions, unless `strict`). `standardize`
    puts all on one scale, and `trans=np.exp` gives ratios. `vcov`, `cluster`, `keep`, `drop`, `order` and `rename` are
    as for `model_table`, but `drop=True` leaves out empty models. With `plot=False`, the numbers come back as a table.
    The look takes the options of R's coefplot package, such as `point_size`, `single=False` for a panel per model, and
    `by="model"` for a panel per coefficient; docs/plots.md lists them.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp"})
    >>> wb.multiplot(intercept=False, point_size=2).savefig("coefficients.png")
    >>> wb.multiplot(coefficients="wt", plot=False).round(2)
      model  term estimate inner_low inner_high outer_low outer_high
    0 weight wt      -5.34     -5.90      -4.79     -6.46      -4.23
    1 power  wt      -3.88     -4.51      -3.25     -5.14      -2.61
    """
    check_options(look, [*options_of(Look), *options_of(multiplot)])
    model_list = as_model_list(*models, tolerant=True)
    if not (trans is None or callable(trans)):
        raise FormulaBenchError(f"trans= takes a function, such as np.exp. Got {trans!r}.")
    if not all(isinstance(width, Real) and not width < 0 for width in (inner_ci, outer_ci)):
        raise FormulaBenchError("inner_ci and outer_ci count standard errors: 0 for no bar, and never negative.")
    if names is not None:
        if not len(names := listed(names)) == len(set(names)) == len(model_list.fits):
            raise FormulaBenchError(f"names= needs a different name for each of the {len(model_list.fits)} models.")
        model_list = replace(model_list, fits=dict(zip(names, model_list.fits.values(), strict=True)), loose=False)
    rows, errors = rows_of(model_list.fits), errors_by_model(model_list.fits, vcov, cluster)
    widths = {"inner": inner_ci, "outer": outer_ci}
    each = [
        _points(name, fit, errors[name], rows, standardize, shorten, widths) for name, fit in model_list.fits.items()
    ]
    points = pd.concat([own for own in each if len(own)] or each, ignore_index=True)
    new_names = {} if new_names is None else dict(new_names)
    check_options([*new_names, *listed(intercept_name)], points["term"], "coefficient")
    check_options([] if isinstance(shorten, bool) else listed(shorten), set().union(*points["variables"]), "predictor")
    points = _chosen(points, listed(coefficients), listed(predictors) + listed(factors), strict or only)
    if standardize or not intercept:
        points = points[(points["order"] > 0) & (points["term"] != intercept_name)]
    dropped = drop if isinstance(drop, Iterable) else None
    picked = selected(rows, keep, dropped, None)
    points = _renamed(points[points["row"].isin(picked)], new_names, new_labels(rows, rename))
    if keep is not None:
        points["order"] = pd.Index(picked).get_indexer(points["row"])
    key = model_list.key if len(model_list.fits) > 1 else []
    notes = [*key, *_notes(points, model_list.fits, standardize), *notes_on_errors(model_list.fits, errors)]
    notes += model_list.notes
    if (points := points.dropna(subset="estimate")).empty:
        raise FormulaBenchError(" ".join(["No coefficient is left to show.", *notes]))
    labels = dict(zip(points["row"], points["term"], strict=True))
    first = [labels[row] for row in matching(rows, order) if row in labels]
    terms = list(dict.fromkeys([*first, *_sorted(points, sort, decreasing)]))
    effects = [fit.quantities if isinstance(fit, EstimatesFit) else None for fit in model_list.fits.values()]
    (quantity, zero, log), transform = common_scale(effects), trans or np.asarray
    with np.errstate(all="ignore"):
        points["estimate"], zero = transform(points["estimate"].to_numpy()), float(transform(np.full(1, zero))[0])
        for bar in widths:
            ends = [transform(points[f"{bar}_{side}"].to_numpy()) for side in ("low", "high")]
            points[f"{bar}_low"], points[f"{bar}_high"] = np.minimum(*ends), np.maximum(*ends)
    shown = list(points["model"].unique() if dropped is None and drop else model_list.fits)
    if not plot:
        indices = [pd.Index(terms).get_indexer(points["term"]), pd.Index(shown).get_indexer(points["model"])]
        ordered = points.iloc[np.lexsort(indices)].reset_index(drop=True)
        return Table.of(ordered[["model", "term", *VALUES]], notes=notes)
    bars = " and ".join(f"{width:g}" for width in (inner_ci, outer_ci) if width)
    quantity = "Standardised estimate" if standardize else quantity
    quantity += f" ± {bars} standard errors" if bars and points["outer_low"].notna().any() else ""
    quantity = f"{getattr(trans, '__name__', 'trans').strip('<>')}({quantity.lower()})" if trans else quantity
    return draw(points, terms, shown, zero, quantity, trans is np.exp if trans else log, notes, Look(**look), ax)


def coefplot(model: Any, **options: Any) -> Any:
    """Draw the coefficients of one model. The options are those of `multiplot`.

    >>> import numpy as np
    >>> fit = fb.glm("case ~ spontaneous + induced", fb.data("infert"), family="binomial")
    >>> fb.coefplot(fit, intercept=False, trans=np.exp).savefig("odds_ratios.png")
    """
    return multiplot(model, **options)


def _points(
    name: str,
    fit: Fit,
    parameters: Parameters,
    rows: list[Row],
    standardize: bool,
    shorten: bool | Names,
    widths: Mapping[str, float],
) -> pd.DataFrame:
    """`rows` line up the coefficients of all the models."""
    own = {row.indices[name]: row for row in rows if name in row.indices}
    at, every = sorted(own), parameters.terms  # a smooth's coefficients have no rows
    aligned, terms = [own[i] for i in at], [every[i] for i in at]
    parts = [part for part in fit.submodels() if standardize and len(part.parameters)]
    scale = np.concatenate(list(map(_scales, parts))) if parts else 1
    spellings = [list(map(_spellings, term.variables)) if term else [set[str]()] for term in terms]
    estimates, errors = parameters.estimates * scale, parameters.errors * scale
    bars = {}
    for bar, width in widths.items():
        ends = estimates + np.outer([-width, width], errors)
        if isinstance(fit, EstimatesFit):  # those of a ratio or a probability are not symmetric
            ends = fit.quantities.bars(width).T
        bars[f"{bar}_low"], bars[f"{bar}_high"] = ends[:, at]
    return pd.DataFrame(
        {
            "model": name,
            "row": aligned,
            "term": [row.name for row in aligned],
            "short": [_shortened(row.name, row.term or INTERCEPT, shorten) for row in aligned],
            "estimate": estimates[at],
            **bars,
            "aliased": parameters.aliased[at],
            "unidentified": parameters.status[at] == "unbounded",
            "component": [parameters.described[i].component for i in at],
            "order": np.array(list(map(len, spellings)), int),
            "variables": [row.terms.union(*each) for row, each in zip(aligned, spellings, strict=True)],
            "labels": [row.terms for row in aligned],
            "spellings": [{row.name, *row.spellings} for row in aligned],
        }
    )


def _spellings(variable: Variable) -> set[str]:
    """`log(wt)` may be named as that, or as `wt`."""
    return {variable.label, *names_in(variable.expr)}


def _shortened(name: str, term: Term, shorten: bool | Names) -> str:
    """`SqFt:BoroQueens` as `SqFt:Queens`. A name that is no level, such as a contrast's `.L`, stays whole."""
    for variable in term.variables:
        if variable.levels and (shorten is True or _spellings(variable) & {*listed(shorten)}):
            levels = "|".join(map(re.escape, variable.levels))
            name = re.sub(f"(^|:){re.escape(variable.label)}(?=({levels})(:|$))", r"\1", name)
    return name


def _scales(fit: Fit) -> Array:
    """Each column's standard deviation, over the response's in a linear model. The R factor already holds them."""
    recipe, linear = fit.recipe, fit.additive
    terms = [INTERCEPT, *recipe.terms, *([Term.of(recipe.response.expr)] if linear else [])]
    shared = shared_r_factor(fit.design, terms)
    columns = shared.r_factor[:, shared.columns(terms)]
    spreads = np.linalg.norm(columns[1:, 1:], axis=0) / abs(columns[0, 0])  # the first row holds the means
    scales = spreads[:-1] / spreads[-1] if linear else spreads * np.sqrt(fit.design.nobs / (fit.design.nobs - 1))
    if all(label.column is None for label in fit.parameters.described):
        raise FormulaBenchError(f"The coefficients of this {fit.kind} fit belong to no column. Leave out standardize=.")
    return np.array([np.nan if label.column is None else scales[label.column] for label in fit.parameters.described])


def _chosen(points: pd.DataFrame, coefficients: list[str], predictors: list[str], strict: bool) -> pd.DataFrame:
    check_options(coefficients, sorted(set().union(*points["spellings"])), "coefficient")
    check_options(predictors, sorted(set().union(*points["variables"])), "predictor")
    if not coefficients and not predictors:
        return points
    involved = ~points["variables"].map(set(predictors).isdisjoint)
    named = ~points["spellings"].map(set(coefficients).isdisjoint)
    exact = (points["order"] == 1) | ~points["labels"].map(set(predictors).isdisjoint)
    return points[named | (involved & exact if strict else involved)]


def _renamed(points: pd.DataFrame, new_names: Mapping[str, str], given: Mapping[Row, str]) -> pd.DataFrame:
    shared = points.groupby("short")["term"].transform("nunique") > 1  # as "yes" may be, by two factors
    labels = zip(points["row"], points["short"].mask(shared, points["term"]), strict=True)
    renamed = points.assign(term=[new_names.get(row.name, given.get(row, label)) for row, label in labels])
    if (clashes := renamed.duplicated(["model", "term"]) & ~points.duplicated(["model", "term"])).any():
        raise FormulaBenchError(
            f"The new names call two coefficients of one model {listing(renamed['term'][clashes])}."
        )
    return renamed


def _sorted(points: pd.DataFrame, sort: str, decreasing: bool) -> list[str]:
    terms = points.groupby("term", sort=False).agg({"component": "first", "order": "first", "estimate": "mean"})
    terms["order"] += pd.factorize(terms["component"])[0] * (terms["order"].max() + 1)  # each component together
    how = one_of("sort", sort, ["natural", "normal", "magnitude", "size", "alphabetical"])
    key = collation_key if how == "alphabetical" else terms["order" if how.startswith("n") else "estimate"].get
    return sorted(terms.index, key=key)[:: -1 if decreasing else 1]


def _notes(points: pd.DataFrame, fits: Mapping[str, Fit], standardize: bool) -> list[str]:
    aliased = points["aliased"].astype(bool)
    lists = {
        "Aliased, so not shown": points[aliased],
        "Separation leaves no finite estimate of": points[points["unidentified"].astype(bool)],
    }
    notes = [
        f"{what}: {listing(rows['term'].unique(), 5)} (in {listing(rows['model'].unique(), 5)})."
        for what, rows in lists.items()
        if len(rows)
    ]
    notes += [
        f"{name}, fitted by {fit.kind}, has no coefficients." for name, fit in fits.items() if not len(fit.parameters)
    ]
    meaning = "Per standard deviation of each column; in a linear model, in standard deviations of the response."
    return [meaning, *notes] if standardize else notes
