"""`plot(fit)`: R's six diagnostic panels."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.diagnostics.influence import Deletion
from formulabench.engine.columns import Array
from formulabench.engine.descriptive import plotting_positions
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.models.abilities import Deviance, needing
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.plots import scatter, style
from formulabench.plots.dispatch import picture
from formulabench.plots.sampling import EXTREMES, Sample, sample_rows
from formulabench.rlang.tree import columns_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONTOUR = {"color": style.GREY, "linewidth": 0.8, "linestyle": "dashed", "scalex": False, "scaley": False}


def default_panels(fit: Fit, quantile: bool = False) -> list[int]:
    return [1, 2] if quantile else [1, 2, 3, 5] if isinstance(fit, Deviance) else [1, 2, 3]


@picture.register(Fit)
def plot_diagnostics(
    fit: Fit,
    which: int | Iterable[int] | None = None,
    *,
    type: str | None = None,
    id_n: int | None = 3,
    labels_id: Sequence[Any] | Callable[[Any], Any] | None = None,
    add_smooth: bool = True,
    cook_levels: Sequence[float] = (0.5, 1),
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    quantile = type is not None and bool(one_of("type of residual to plot", type, ["quantile"]))
    asked = default_panels(fit, quantile) if which is None else list(which) if isinstance(which, Iterable) else [which]
    if not asked or not all(number in range(1, 7) for number in asked):
        raise FormulaBenchError(f"which= takes panel numbers from 1 to 6, such as 1 or [1, 2]. Got {which!r}.")
    if max(asked) > 3 and quantile:
        raise FormulaBenchError("Quantile residuals have panels 1 to 3 only. Leave out type= for the others.")
    if max(asked) > 3:
        needing(Deviance, fit, "A plot of leverage or Cook's distance")
    if fit.df_residual <= 0:
        raise FormulaBenchError("The fit has no residual degrees of freedom, so it has no residuals to plot.")
    figure, axes = style.panels(len(asked), ax, (6, 4.4) if len(asked) == 1 else (4.4, 3.6))
    panels = _Panels(fit, int(id_n or 0), add_smooth, cook_levels, quantile)
    if labels_id is not None:
        panels.relabel(labels_id)
    drawers = [panels.residuals, panels.quantiles, panels.spread, panels.cook, panels.leverage, panels.cook_leverage]
    for each, number in zip(axes, asked, strict=True):
        each.margins(0.05, 0.08)
        drawers[int(number) - 1](each)
    if ax is None:
        style.headline(figure, fit.call if main is None else main)
    elif main:
        style.label(ax, main)
    style.footnote(figure, [*panels.notes(), *fit.caveats()], ax)
    return figure


def _sample(fit: Fit, generalized: bool, extremes: int) -> Sample:
    deletion_of = Deletion.of(fit) if isinstance(fit, Deviance) else None
    scaled = "pearson" if "pearson" in fit.estimate.residual_types else "response"

    def measure(rows: FittedRows) -> dict[str, Array]:
        out = {
            "fitted": rows.eta if generalized else rows.mu,
            "residual": rows.residuals("pearson" if generalized else "response"),
        }
        if deletion_of is None:
            standard = rows.residuals(scaled)
            return out | {"standard": standard, "ordered": abs(rows.residuals("deviance")) if generalized else standard}
        deletion = deletion_of(rows)
        standard = deletion.rstandard("pearson")
        ordered = np.abs(deletion.rstandard()) if generalized else standard
        return out | {"standard": standard, "ordered": ordered, "hat": deletion.hat, "cook": deletion.cooks_distance()}

    return sample_rows(fit.reduce, fit.nobs, measure, extremes, ranked="ordered")


def _quantile_sample(fit: Fit, extremes: int) -> Sample:
    def measure(rows: FittedRows) -> dict[str, Array]:
        residuals = dict.fromkeys(["residual", "standard", "ordered"], rows.residuals("quantile"))
        return {"fitted": rows.eta if fit.residual_type == "deviance" else rows.mu, **residuals}

    return sample_rows(fit.reduce, fit.nobs, measure, extremes, ranked="ordered")


class _Panels:
    def __init__(self, fit: Fit, labelled: int, smoothed: bool, levels: Sequence[float], quantile: bool) -> None:
        self.fit, self.labelled, self.smoothed, self.levels = fit, labelled, smoothed, np.atleast_1d(levels)
        self.quantile, self.generalized = quantile, fit.residual_type == "deviance" and not quantile
        extremes = max(labelled, EXTREMES)
        self.sample = _quantile_sample(fit, extremes) if quantile else _sample(fit, self.generalized, extremes)
        self.rows = self.sample.rows
        self.fitted = "Linear predictor" if fit.residual_type == "deviance" else "Fitted values"
        self.raw = "Quantile residuals" if quantile else "Pearson residuals" if self.generalized else "Residuals"
        self.standard = "Std. Pearson residuals" if self.generalized else "Standardised residuals"
        self.standard = self.standard if isinstance(fit, Deviance) and not quantile else self.raw

    def relabel(self, names: Sequence[Any] | Callable[[Any], Any]) -> None:
        """With a name for each row of the fit, or a function of the row's own."""
        if not callable(names) and len(names) != self.sample.total:
            raise FormulaBenchError(f"labels_id needs a name for each of the {self.sample.total:,} rows of the fit.")
        kept = self.sample.kept
        kept["label"] = kept["label"].map(names) if callable(names) else np.asarray(names)[kept["position"] - 1]
        self.rows = self.sample.rows

    def notes(self) -> list[str]:
        unit = self.rows["label"][self.rows["hat"] == 1] if "hat" in self.rows else []
        said = [f"A leverage of 1 leaves no standardised residual for: {listing(unit, 5)}."] if len(unit) else []
        return [*self.sample.note(), *said]

    def _points(self, ax: "Axes", x: pd.Series, y: pd.Series, score: pd.Series, smoothed: bool = True) -> None:
        scatter.dots(ax, x, y)
        if smoothed and self.smoothed:
            random = self.rows["random"]
            scatter.smooth(ax, x[random], y[random], iterations=0 if self.generalized else 3)
        scatter.name_extremes(ax, x, y, self.sample.kept["label"], score, self.labelled)

    def residuals(self, ax: "Axes") -> None:
        self._points(ax, self.rows["fitted"], self.rows["residual"], self.rows["residual"].abs())
        scatter.guide(ax, (0, 0), 0)
        style.label(ax, "Residuals vs Fitted", self.fitted, self.raw)

    def quantiles(self, ax: "Axes") -> None:
        """Against the normal; for a GLM, absolute values against the half-normal."""
        from scipy.special import ndtri

        def theory(probs: Array) -> Array:
            return ndtri((1 + probs) / 2 if self.generalized else probs)

        rows, ranks, count = self.sample.ranked("ordered")
        x, y = pd.Series(theory(plotting_positions(ranks, count)), rows.index), rows["ordered"]
        self._points(ax, x, y, y.abs(), smoothed=False)
        if self.quantile:  # which are standard normal, so a line through their quartiles would hide overdispersion
            scatter.guide(ax, (0, 0), 1)
        elif count > 1:
            (left, right), (low, high) = theory(np.array([0.25, 0.75])), y[rows["random"]].quantile([0.25, 0.75])
            scatter.guide(ax, (left, low), (high - low) / (right - left))
        deviance = "|Std. deviance residuals|" if "hat" in rows else "|Deviance residuals|"
        kind, name = ("Half-normal", deviance) if self.generalized else ("Normal", self.standard)
        style.label(ax, "Q-Q Residuals", f"{kind} quantiles", name)

    def spread(self, ax: "Axes") -> None:
        root = np.sqrt(self.rows["standard"].abs())
        ax.update_datalim([(self.rows["fitted"].min(), 0)])
        self._points(ax, self.rows["fitted"], root, root)
        style.label(ax, "Scale-Location", self.fitted, f"√|{self.standard}|")

    def cook(self, ax: "Axes") -> None:
        position, cook = self.rows["position"], self.rows["cook"]
        ax.vlines(position, 0, cook, style.BLUE, linewidth=1)
        scatter.name_extremes(ax, position, cook, self.rows["label"], cook, self.labelled)
        style.label(ax, "Cook's distance", "Row number", "Cook's distance")

    def leverage(self, ax: "Axes") -> None:
        hat, standard = self.rows["hat"].where(self.rows["hat"] < 1), self.rows["standard"]
        factors = columns_in(v.expr for v in self.fit.recipe.variables if v.levels)
        if factors and hat.max() - hat.min() < 1e-10 * hat.max():
            return self._levels(ax, list(factors))
        ax.update_datalim([(0, 0)])
        self._points(ax, hat, standard, self.rows["cook"])
        scatter.guide(ax, (0, 0), 0)
        grid = np.linspace(0, min(ax.get_xlim()[1], 1), 201)[1:]
        for level in self.levels if self.fit.rank else []:
            bound = np.sqrt(level * self.fit.rank * (1 - grid) / grid)
            for side in (bound, -bound):
                ax.plot(grid, side, **_CONTOUR)  # type: ignore[arg-type]
                _tag(ax, f"{level:g}", grid[-2], side[-2])
        if len(self.levels):
            ax.text(0.02, 0.02, "– – Cook's distance", transform=ax.transAxes, fontsize=7, color=style.GREY)
        return style.label(ax, "Residuals vs Leverage", "Leverage", self.standard)

    def _levels(self, ax: "Axes", factors: list[str]) -> None:
        """In a balanced design every row has the same leverage, so the cells take its place."""
        cells = self.sample.data.loc[self.rows.index, factors].map(style.spelled).agg(":".join, axis=1)
        order = self.rows["fitted"].groupby(cells).mean().sort_values().index
        x = pd.Series(order.get_indexer(cells), cells.index, float)
        self._points(ax, x, self.rows["standard"], self.rows["cook"], smoothed=False)
        scatter.guide(ax, (0, 0), 0)
        style.level_ticks(ax, list(order))
        style.label(ax, "Residuals vs Factor Levels", f"{':'.join(factors)} (constant leverage)", self.standard)

    def cook_leverage(self, ax: "Axes") -> None:
        hat = self.rows["hat"].where(self.rows["hat"] < 1)
        ax.update_datalim([(0, 0)])
        self._points(ax, hat / (1 - hat), self.rows["cook"], self.rows["cook"])
        right, top = 0.97 * ax.get_xlim()[1], 0.95 * ax.get_ylim()[1]
        largest = np.nan_to_num(self.rows["standard"].abs().max()) if self.fit.rank else 0
        for size in np.arange(1, np.ceil(largest) + 1, np.ceil(largest / 4) or 1):  # rows on a ray have this residual
            end = min(right, top * self.fit.rank / size**2)
            ax.plot([0, end], [0, end * size**2 / self.fit.rank], **_CONTOUR)  # type: ignore[arg-type]
            _tag(ax, f"{size:g}", end, end * size**2 / self.fit.rank)
        style.label(ax, "Cook's distance vs Leverage", "Leverage / (1 − leverage)", "Cook's distance")


def _tag(ax: "Axes", text: str, x: float, y: float) -> None:
    """Name a contour, if its end is in view."""
    ax.annotate(text, (x, y), ha="right", va="bottom", fontsize=7, color=style.GREY, in_layout=False)
