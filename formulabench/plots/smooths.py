"""The smooths of an additive model: curves with their bands, surfaces as contours, and random effects."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.models.abilities import Smooth, Smooths
from formulabench.models.estimate import FittedRows
from formulabench.plots import scatter, style
from formulabench.plots.diagnostic import plot_diagnostics
from formulabench.plots.dispatch import picture
from formulabench.plots.partial import scale_name
from formulabench.plots.sampling import sample_rows
from formulabench.rlang import values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_PANELS = 36
_POINTS, _SIDE = 200, 60  # along a curve, and along each side of a surface
_TOO_FAR = 0.1  # from every row, as a share of the panel: a surface is left blank there


class _Panel:
    def __init__(self, fit: Smooths, smooth: Smooth, edf: float, key: int) -> None:
        own = np.flatnonzero(fit.recipe.assign == fit.recipe.terms.index(smooth.term))[smooth.columns]
        self.smooth, self.key, self.title = smooth, key, f"{smooth.label.replace('`', '')}, edf {edf:.2f}"
        self.coefficients, self.factor = fit.parameters.estimates[own], fit.parameters.scaled_factor()[own]

    def measures(self, rows: FittedRows) -> dict[str, Array]:
        """Its variables, on the rows that it applies to."""
        applies, exprs = self.smooth.at_level(rows.frame), () if self.smooth.levels else self.smooth.inputs
        columns = (np.where(applies, values.numbers(rows.frame.value(expr)), np.nan) for expr in exprs)
        return {f"{self.key} {i}": x for i, x in enumerate(columns)}

    def heights(self, *points: Array) -> tuple[Array, Array]:
        basis = np.column_stack(self.smooth.basis(points))
        return basis @ self.coefficients, np.linalg.norm(basis @ self.factor, axis=1)

    def curve(self, ax: "Axes", x: Array, residuals: Array | None, se: bool, dates: bool, shown: Any) -> None:
        def placed(numbers: Array) -> Any:
            return values.to_python(values.Dates(numbers)) if dates else numbers

        height, error = self.heights(grid := np.linspace(x.min(), x.max(), _POINTS))
        if residuals is None:
            ax.plot(placed(x), np.zeros(len(x)), "|", color=style.GREY, transform=ax.get_xaxis_transform(), alpha=0.5)
        else:
            scatter.dots(ax, placed(x), shown(self.heights(x)[0] + residuals), style.GREY)
        ax.plot(placed(grid), shown(height), color=style.BLUE, linewidth=1.6)
        if se:
            band = shown(height - 2 * error), shown(height + 2 * error)
            ax.fill_between(placed(grid), *band, color=style.BLUE, alpha=0.22, lw=0)
        if dates:
            style.date_ticks(ax)

    def surface(self, ax: "Axes", points: Array) -> None:
        from scipy.spatial import KDTree

        grid = np.stack(np.meshgrid(*np.linspace(points.min(axis=0), points.max(axis=0), _SIDE).T))
        flat, spans = grid.reshape(2, -1), np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
        far = KDTree(points / spans).query(flat.T / spans)[0] > _TOO_FAR
        heights = np.ma.masked_array(self.heights(*flat)[0], far).reshape(_SIDE, _SIDE)
        filled = ax.contourf(*grid, heights, 10, cmap="viridis", alpha=0.85)
        ax.contour(*grid, heights, filled.levels, colors="white", linewidths=0.5, linestyles="solid")
        ax.scatter(points[:, 0], points[:, 1], 5 if len(points) < 500 else 1.5, "#222222", linewidths=0)
        ax.figure.colorbar(filled, ax=ax)

    def effects(self, ax: "Axes", levels: tuple[str, ...], se: bool) -> None:
        order = np.argsort(self.coefficients)
        errors = 2 * np.linalg.norm(self.factor, axis=1)[order] if se else None
        look: dict[str, Any] = {"color": style.BLUE, "markersize": 4 if len(order) < 50 else 2, "elinewidth": 0.8}
        ax.errorbar(range(len(order)), self.coefficients[order], errors, fmt="o", **look)
        ax.axhline(0, color=style.GREY, linewidth=0.6)
        style.level_ticks(ax, [levels[i] for i in order])


def _selected(fit: Smooths, select: Any) -> list[int]:
    """`select` has labels, or numbers that count from 1."""
    labels = [smooth.label for smooth in fit.smooths]
    known = {key: at for at, label in enumerate(labels) for key in (label.replace(" ", ""), str(at + 1))}
    asked = select if pd.api.types.is_list_like(select) else [select]
    for each in (each for each in asked if select is not None and str(each).replace(" ", "") not in known):
        raise unknown("smooth", each, labels)
    return list(range(len(labels))) if select is None else [known[str(each).replace(" ", "")] for each in asked]


@picture.register(Smooths)
def plot_smooths(
    fit: Smooths,
    which: int | Iterable[int] | None = None,
    *,
    select: Any = None,
    residuals: bool = True,
    se: bool = True,
    shift: float = 0,
    trans: Callable[[Array], Array] | None = None,
    ncol: int | None = None,
    type: str | None = None,
    id_n: int | None = 3,
    add_smooth: bool = True,
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Each smooth on the scale of the link. Numbers in `which`, or a `type`, give the panels of the residuals.

    As in mgcv, `shift` is added to each curve, and then the function `trans` is applied.
    """
    if which is not None or type is not None or not fit.smooths:
        return plot_diagnostics(fit, which, type=type, id_n=id_n, add_smooth=add_smooth, main=main, ax=ax)
    asked = [_Panel(fit, fit.smooths[at], fit.edf.iloc[at], at) for at in _selected(fit, select)]
    panels = [each for each in asked if each.smooth.levels or len(each.smooth.inputs) < 3]
    left_out = listing(each.smooth.label for each in asked if each not in panels)
    notes = [f"Left out, for having more than two variables: {left_out}. See plot_contour()."] * bool(left_out)
    if not 0 < len(panels) <= _MAX_PANELS:
        raise FormulaBenchError(" ".join([f"Pick from 1 to {_MAX_PANELS} curves or surfaces with select=.", *notes]))

    if (shift or trans) and any(each.smooth.levels or len(each.smooth.inputs) > 1 for each in panels):
        raise FormulaBenchError("shift= and trans= apply to curves. Pick those with select=.")

    def shown(heights: Array) -> Array:
        return heights + shift if trans is None else trans(heights + shift)

    def measure(rows: FittedRows) -> dict[str, Array]:
        return {"left": rows.residuals("working")} | {k: x for each in panels for k, x in each.measures(rows).items()}

    sample = sample_rows(fit.reduce, fit.nobs, measure)
    figure, axes = style.panels(len(panels), ax, (6, 4.4) if len(panels) == 1 else (4.2, 3.4), ncol)
    said: dict[str, None] = {}
    for each, panel in zip(axes, panels, strict=True):
        smooth, names = panel.smooth, [name.replace("`", "") for name in panel.smooth.names]
        own = sample.rows.filter(regex=f"^({panel.key} |left)").dropna().to_numpy()
        slope = smooth.by is not None and smooth.by_level is None
        labels = ":".join(names), f"{'Slope' if slope else 'Component'} ({scale_name(fit)})"
        labels = (labels[0], "Transformed component") if trans else labels
        if smooth.levels:
            panel.effects(each, smooth.levels, se)
        elif len(own) and len(names) == 1:
            dates = names[0] in sample.data and sample.data[names[0]].dtype.kind == "M"
            panel.curve(each, own[:, 1], own[:, 0] if residuals and not slope else None, se, dates, shown)
        elif len(own):
            panel.surface(each, own[:, 1:])
            labels = names[0], names[1]
        if len(names) == 2 and not smooth.levels:
            said["A surface is blank far from the rows, which are its dots."] = None
        else:
            said |= dict.fromkeys(["Bands and bars are 2 standard errors each way."] * se)
            said |= dict.fromkeys(
                ["Grey dots are partial residuals."] * (residuals and not slope and not smooth.levels)
            )
        style.label(each, panel.title, *labels)
    if main:
        style.headline(figure, main) if ax is None else style.label(ax, main)
    style.footnote(figure, [" ".join(said), *notes, *sample.note(), *fit.caveats(), *fit.basis_notes()], ax)
    return figure
