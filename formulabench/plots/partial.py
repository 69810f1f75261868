"""One term at a time, net of the others: `termplot` and `crPlots`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.arrangement import selected
from formulabench.collection.coefficients import Row, unquoted
from formulabench.design.formula import label
from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds import as_fit
from formulabench.models.abilities import refusal
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.options import Names, checks_options
from formulabench.plots import scatter, style
from formulabench.plots.sampling import sample_rows
from formulabench.rlang import values
from formulabench.rlang.tree import Node, columns_in
from formulabench.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_PANELS = 36


def picked_terms(fit: Fit, rows: list[Row], terms: Names) -> list[Row]:
    """`terms` are names, globs, or a formula in which a dot stands for all."""
    if isinstance(terms, str) and terms.lstrip().startswith("~"):
        terms = list(map(label, fit.design.plan.formula.update(terms).terms))
    return selected(rows, terms, None, None)


def term_panels(count: int, ncol: int | None, ax: "Axes | None", **sharing: Any) -> tuple["Figure", list["Axes"]]:
    if count > _MAX_PANELS:
        raise FormulaBenchError(f"That would make {count:,} panels. Pick up to {_MAX_PANELS} with terms=.")
    return style.panels(count, ax, (6, 4.4) if count == 1 else (3.6, 3.2), ncol, **sharing)


class Component:
    """A main effect's part of the linear predictor. With an intercept it is centred, as in `predict(type="terms")`."""

    def __init__(self, fit: Fit, term: Term, transformed: bool) -> None:
        [variable], own = term.variables, fit.recipe.assign == fit.recipe.terms.index(term)
        self.term, self.variable, self.title = term, variable, unquoted(term.label, term)
        self.coefficients = np.nan_to_num(fit.parameters.estimates[own])
        self.cov_factor = None
        if fit.parameters.cov_factor is not None:  # made square, so that a row costs no more than the term's width
            self.cov_factor = np.linalg.qr(fit.parameters.scaled_factor()[own].T).R.T
        read = columns_in([variable.expr])
        self.column = next(iter(read)) if len(read) == 1 else None
        self.by_column = bool(self.column) and not variable.levels and not (transformed and term.width == 1)
        self.along: Node = read[self.column] if self.column and self.by_column else variable.expr
        self.means: Array = np.zeros(term.width)

    def _basis(self, rows: FittedRows) -> tuple[Array, Array]:
        """The term's distinct rows of the model matrix, and which of them each row has."""
        if not (levels := self.variable.levels):
            return rows.frame.columns([self.term]).dense(), np.arange(rows.frame.count)
        contrast = np.eye(len(levels)) if self.term.full[0] else np.asarray(self.variable.contrast)
        return contrast, values.as_factor(rows.frame.value(self.along)).relevel(levels).codes

    def sums(self, rows: FittedRows) -> Array:
        basis, at = self._basis(rows)
        return np.bincount(at, minlength=len(basis)) @ basis

    def measures(self, rows: FittedRows) -> dict[str, Array]:
        """`x` is a level's position, or a number."""
        basis, at = self._basis(rows)
        centred = basis - self.means
        errors = np.full(len(basis), np.nan)
        if self.cov_factor is not None:
            errors = np.linalg.norm(centred @ self.cov_factor, axis=1)
        if self.variable.levels:
            x = at
        else:
            x = values.numbers(rows.frame.value(self.along)) if self.by_column else basis[:, 0]
        return {"x": x.astype(float), "y": (centred @ self.coefficients)[at], "se": errors[at]}

    def table(self, fit: Fit) -> Table:
        parts = fit.reduce(lambda rows: pd.DataFrame(self.measures(rows)).drop_duplicates("x"))
        found = pd.concat(parts).drop_duplicates("x").sort_values("x", ignore_index=True)
        if levels := self.variable.levels:
            found["x"] = pd.Categorical.from_codes(found["x"].astype(int), levels)
        return Table.of(found)


Components = tuple[list[Component], list[str]]  # and notes on the terms that are left out


def _components(fit: Fit, terms: Names, transformed: bool, purpose: str) -> Components:
    if not (fit.has_rows and fit.response != "multivariate" and isinstance(fit.estimate, LinearEstimate)):
        raise refusal(fit, purpose, "one sum of terms, as lm() and glm() have. Use plot_fits()")
    own = [term for term in fit.recipe.terms if term.variables]
    rows = [Row.of_term(term.label, term, [""] * len(term.variables)) for term in own]
    asked = [row.term for row in picked_terms(fit, rows, terms) if row.term]
    crossed = [term for term in asked if len(term.variables) > 1 or any(map(term.within, own))]
    notes = [f"Left out, for an interaction: {listing(t.label for t in crossed)}. See plot_fits(by=)."] * bool(crossed)
    components = [Component(fit, term, transformed) for term in asked if term not in crossed]
    matrices = [each for each in components if each.term.width > 1 and not (each.variable.levels or each.by_column)]
    notes += [f"{each.title} reads several columns. See plot_contour()." for each in matrices]
    if not (components := [each for each in components if each not in matrices]):
        raise FormulaBenchError(" ".join([f"{purpose} has no term left to draw.", *notes]))
    if fit.recipe.intercept:
        sums = fit.reduce(lambda rows: [each.sums(rows) for each in components])
        for each, parts in zip(components, zip(*sums, strict=True), strict=True):
            each.means = np.sum(parts, axis=0) / fit.design.count
    return components, notes


def _draw_component(ax: "Axes", rows: pd.DataFrame, levels: Any, residuals: bool, se: bool, smooth: bool) -> None:
    line = rows.drop_duplicates("x").sort_values("x")
    x, y, reach = line["x"], line["y"], 2 * line["se"]
    band: dict[str, Any] = {"color": style.BLUE, "alpha": 0.22, "linewidth": 0}
    if residuals:
        scatter.dots(ax, scatter.jittered(rows["x"], 0.25) if levels else rows["x"], rows["partial"], style.GREY)
    if levels:
        ax.hlines(y, x - 0.35, x + 0.35, style.BLUE, linewidth=2)
        if se:
            sides = np.add.outer(x.to_numpy(), [-0.35, 0.35, np.nan]).ravel()  # a gap ends each box
            ax.fill_between(sides, (y - reach).repeat(3), (y + reach).repeat(3), **band)
        style.level_ticks(ax, levels)
        return
    ax.plot(x, y, color=style.BLUE, linewidth=1.6)
    if se:
        ax.fill_between(x, y - reach, y + reach, **band)
    if x.dtype.kind == "M":
        style.date_ticks(ax)
    elif smooth:
        scatter.smooth(ax, rows["x"][rows["random"]], rows["partial"][rows["random"]])


def _draw_components(
    fit: Fit, found: Components, residuals: bool, se: bool, smooth: bool, ncol: int | None, ax: "Axes | None"
) -> "Figure":
    components, notes = found
    figure, axes = term_panels(len(components), ncol, ax, sharey=True)

    def measure(rows: FittedRows) -> dict[str, Array]:
        out, left = dict[str, Array](), rows.residuals("working")
        for at, each in enumerate(components):
            own = each.measures(rows)
            out |= {f"{at} {name}": x for name, x in (own | {"partial": own["y"] + left}).items()}
        return out

    sample = sample_rows(fit.reduce, fit.nobs, measure)
    ylabel = f"{'Component + residual' if residuals else 'Component'} ({scale_name(fit)})"
    for at, (panel, each) in enumerate(zip(axes, components, strict=True)):
        rows = sample.rows.rename(columns={f"{at} {name}": name for name in ("x", "y", "se", "partial")})
        rows = rows.assign(x=sample.data[each.column]) if each.by_column and each.column in sample.data else rows
        rows = rows.astype({"x": float}) if rows["x"].dtype.kind != "M" else rows
        _draw_component(panel, rows, each.variable.levels, residuals, se, smooth)
        along = each.column if each.by_column else each.title
        style.label(panel, each.title if along != each.title else None, along, ylabel)
    said = ["The bands are 2 standard errors each way."] * (se and fit.parameters.cov_factor is not None)
    said += ["The blue line is the fit, and the orange a smooth."] * smooth
    style.footnote(figure, [*said, *notes, *sample.note(), *fit.caveats()], ax)
    return figure


def scale_name(fit: Fit) -> str:
    response, link = fit.recipe.response.label.replace("`", ""), fit.estimate.link.name
    return response if link == "identity" else f"{link} of {response}"


@checks_options
def termplot(
    model: Any,
    terms: Names = None,
    *,
    partial_resid: bool = False,
    se: bool = False,
    transform_x: bool = False,
    plot: bool = True,
    ncol: int | None = None,
    ax: "Axes | None" = None,
) -> Any:
    """Draw each term's centred part of the linear predictor against its variable, or with `transform_x` against itself.

    `terms` are names, globs or a formula. `partial_resid` adds the partial residuals, and `se` bands of two standard
    errors. With `plot=False`, a table of x, y and se comes back for each variable.

    >>> fit = fb.lm("mpg ~ log(hp) + factor(cyl)", fb.data("mtcars"))
    >>> fb.termplot(fit, partial_resid=True, se=True).savefig("terms.png")
    >>> list(fb.termplot(fit, plot=False))
    ['hp', 'cyl']
    """
    found = _components(fit := as_fit(model), terms, transform_x, "termplot()")
    if plot:
        return _draw_components(fit, found, partial_resid, se, False, ncol, ax)
    columns = [each.column for each in found[0]]
    return {
        each.column if each.column and columns.count(each.column) == 1 else each.title: each.table(fit)
        for each in found[0]
    }


@checks_options
def crPlots(
    model: Any, terms: Names = None, *, smooth: bool = True, ncol: int | None = None, ax: "Axes | None" = None
) -> "Figure":
    """Draw each term's component plus the residuals. A smooth that leaves the line shows a term of the wrong form.

    >>> fb.crPlots(fb.lm("mpg ~ hp + wt", fb.data("mtcars"))).savefig("components.png")
    """
    found = _components(fit := as_fit(model), terms, True, "crPlots()")
    return _draw_components(fit, found, True, False, smooth, ncol, ax)
