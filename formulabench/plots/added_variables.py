"""`avPlots`: the response against each column of the design, both net of the other columns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.arrangement import new_labels
from formulabench.collection.coefficients import rows_of, unquoted
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds import as_fit
from formulabench.kinds.generalized import glm
from formulabench.models.abilities import Deviance, is_linear_model, needing
from formulabench.models.estimate import FittedRows
from formulabench.options import Names, checks_options, whole_number
from formulabench.plots import scatter, style
from formulabench.plots.partial import picked_terms, term_panels
from formulabench.plots.sampling import EXTREMES, Sample, sample_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _without(fit: Deviance, column: int) -> Array:
    """The Pearson residuals of the model without a column, for each row that has weight."""
    x, data = fit.arrays()
    others = {f"x{j}": x[:, j] for j in np.flatnonzero(~fit.parameters.aliased) if j != column}
    rows = pd.DataFrame(others | {"y": data.y})
    smaller = glm(" + ".join(["y ~ 0", *others]), rows, fit.family, weights=data.weights, offset=data.offset)
    return smaller.residuals_of("pearson").to_numpy()


def _added_variables(fit: Deviance, columns: list[int], extremes: int) -> Sample:
    """A column's residual on the others is X times that column of the inverse cross-products, over its diagonal."""
    factor, linear = fit.parameters.unscaled_factor, is_linear_model(fit)
    directions = factor @ factor[columns].T / np.square(factor[columns]).sum(axis=1)
    refitted = {} if linear else {j: _without(fit, j) for j in columns}

    def measure(rows: FittedRows) -> dict[str, Array]:
        out = {"weight": rows.working_weights, "size": np.abs(rows.residuals("pearson"))}
        for j, direction in zip(columns, directions.T, strict=True):
            x = out[f"x{j}"] = rows.layout.times(direction)
            y = out[f"y{j}"] = rows.residuals("response") + fit.parameters.estimates[j] * x
            if not linear:
                y[rows.prior_weights > 0] = refitted[j]
        return out

    return sample_rows(fit.reduce, fit.nobs, measure, extremes)


@checks_options
def avPlots(
    model: Any,
    terms: Names = None,
    *,
    intercept: bool = False,
    rename: Mapping[str, str] | None = None,
    id_n: int = 2,
    ncol: int | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw the response against each column of the design, both net of the other columns: added-variable plots.

    In a linear model the line's slope is the coefficient. `terms` are names, globs or a formula. The `id_n` rows with
    the largest residuals are labelled, and as many that lie farthest along the axis.

    >>> fb.avPlots(fb.lm("mpg ~ hp + wt", fb.data("mtcars"))).savefig("added.png")
    """
    fit, id_n = needing(Deviance, as_fit(model), "avPlots()"), whole_number("id_n", id_n, 0)
    rows = rows_of({"": fit})
    labels, picked = new_labels(rows, rename), picked_terms(fit, rows, terms)
    picked = [row for row in picked if row.parts or intercept]
    aliased = [row for row in picked if fit.parameters.aliased[row.indices[""]]]
    notes = [f"Aliased, so not shown: {listing(row.name for row in aliased)}."] * bool(aliased)
    if not (columns := {row.indices[""]: row for row in picked if row not in aliased}):
        raise FormulaBenchError(" ".join(["avPlots() has no coefficient left to draw.", *notes]))
    figure, axes = term_panels(len(columns), ncol, ax)
    sample = _added_variables(fit, list(columns), max(id_n, EXTREMES))
    shown, response = sample.rows, fit.recipe.response.label.replace("`", "")
    for panel, (j, row) in zip(axes, columns.items(), strict=True):
        x, y, weight = shown[f"x{j}"], shown[f"y{j}"], shown["weight"] * shown["random"]
        scatter.dots(panel, x, y)
        extremity = pd.concat([shown["size"], (x - x.mean()).abs()], axis=1)
        ranks = extremity.rank(method="first", ascending=False).min(axis=1)
        scatter.name_extremes(panel, x, y, shown["label"], -ranks, int((ranks <= id_n).sum()))
        if is_linear_model(fit):
            slope, height = fit.parameters.estimates[j], 0.0
        else:
            roots = np.sqrt(weight.to_numpy())
            slope, height = np.linalg.lstsq(np.column_stack([x * roots, roots]), y * roots)[0]
        ends = np.array([x.min(), x.max()])
        panel.plot(ends, height + slope * ends, color=style.RED, linewidth=1.3)
        style.label(panel, None, f"{labels.get(row, unquoted(row.name, row.term))} | others", f"{response} | others")
    style.footnote(figure, [*notes, *sample.note(), *fit.caveats()], ax)
    return figure
