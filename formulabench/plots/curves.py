"""`plot_fits`: several models over the data, along one predictor."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.design.new_data import as_assigned
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.models.fit import Fit
from formulabench.models.scales import Scale
from formulabench.options import checks_options
from formulabench.plots import scatter, style
from formulabench.plots.outcomes import notes_on, outcomes_of
from formulabench.plots.sampling import Sample
from formulabench.rlang.tree import columns_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEPS = 200  # along a curve
_FEW = 24  # the most panels; and the most values of a numeric factor that are drawn as levels


@checks_options
def plot_fits(
    *models: Any,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    interval: str | None = "confidence",
    level: float = 0.95,
    validation: Any = True,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw models of one response over the data, along the column `x`, by default the first numeric predictor.

    The other predictors are held at their median or commonest level, or as in `at`; `by` gives a panel for each value
    of one of them. `interval` is "confidence", "prediction" or None. `validation` is as for `plot_predicted`.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"line": "mpg ~ hp + wt", "log": "log(mpg) ~ log(hp) + factor(am)"})
    >>> wb.plot_fits(x="hp", by="am", at={"wt": 3}).savefig("fits.png")
    """
    model_list, at = as_model_list(*models, tolerant=True), dict(at or {})
    outcomes = outcomes_of(model_list, validation)
    if len(responses := list(dict.fromkeys(each.response for each in outcomes.values()))) > 1:
        raise FormulaBenchError(f"The models have different responses: {listing(responses)}. Pick models of one.")
    pool = pd.concat([each.own.data[each.own.kept["random"]] for each in outcomes.values()], ignore_index=True)
    factors = columns_in(v.expr for fit in model_list.fits.values() for v in fit.recipe.variables if v.levels)
    numeric = [name for name in pool if pool[name].dtype.kind in "fM" and name not in factors]
    x = _along(pool, [name for name in numeric if name != by and name not in at], x, by, at)
    axes_of = [x] if by is None else [x, by]
    fixed = {name: _typical(pool[name], name in numeric) for name in pool if name not in axes_of} | at
    rows = _pooled((each.own for each in outcomes.values()), axes_of)
    held = _pooled((each.held for each in outcomes.values() if each.held), axes_of)
    held = rows[:0] if held.empty else held
    if rows.empty:
        raise FormulaBenchError(f"No model has both {x} and {by}. Leave out by=, or name another predictor.")
    discrete = rows["x"].dtype.kind not in "fM" or (x in factors and rows["x"].nunique() <= _FEW)
    levels = pd.Index(_levels(pd.concat([rows, held])["x"])) if discrete else None
    groups = [None] if by is None else _levels(rows["by"])
    if len(groups) > _FEW:
        raise FormulaBenchError(f"by={by!r} would make {len(groups):,} panels. Hold it at one value with at= instead.")
    figure, axes = style.panels(len(groups), ax, (6.4, 4.4) if by is None else (3.6, 3.4), sharex=True, sharey=True)
    keys = {}
    for panel, group in zip(axes, groups, strict=True):
        here, apart = (each if by is None else each[each["by"] == group] for each in (rows, held))
        for position, (name, fit) in enumerate(model_list.fits.items()):
            own = outcomes[name].own.data
            own = own[own[by] == group] if by in own else own
            if len(own):
                grid = _grid(own[x] if set(axes_of) <= set(own) else here["x"], apart["x"], discrete or x in factors)
                new = pd.DataFrame({**fixed, **({} if by is None else {by: group}), x: grid})
                band = _band(fit, outcomes[name].scale, new, interval, level)
                keys[name] = _curve(panel, grid, band, levels, position, len(outcomes))
        _points(panel, here, levels, style.GREY, "o")
        if len(apart):
            keys["Validation rows"] = _points(panel, apart, levels, "#222222", "^")
        if levels is not None:
            style.level_ticks(panel, list(levels))
        style.label(panel, by and f"{by} = {style.spelled(group)}", x, responses[0])
    _keep_data_in_view(axes, pd.concat([rows, held])["actual"])
    style.key(figure, {name: keys[name] for name in [*model_list.fits, "Validation rows"] if name in keys}, ax)
    settings = [f"{name} = {style.spelled(value)}" for name, value in fixed.items()]
    said = [f"With {100 * level:g}% {interval} intervals."] if interval not in (None, "none") else []
    said += [f"{name} has none." for name, fit in model_list.fits.items() if not _has_band(fit, interval)]
    said += [f"Other predictors are held at {listing(settings, 16)}."] if settings else []
    style.footnote(figure, [*said, *notes_on(model_list, outcomes.values())], ax)
    return figure


def _along(pool: pd.DataFrame, numeric: list[str], x: str | None, by: str | None, at: Mapping[str, Any]) -> str:
    """The column along the bottom, once all the names are checked."""
    for name in (x, by, *at):
        if name is not None and name not in pool:
            raise unknown("predictor", name, pool.columns)
    if x is None and (x := next((name for name in (*numeric, *pool) if name != by and name not in at), None)) is None:
        raise FormulaBenchError("There is no predictor left to draw the models along. Try plot_residuals().")
    if x == by or x in at or by in at or not all(map(pd.api.types.is_scalar, at.values())):
        raise FormulaBenchError("x=, by= and at= take different predictors, and at= one value for each.")
    return x


def _typical(column: pd.Series, numeric: bool) -> Any:
    return column.median() if numeric else column.value_counts().index[0]


def _levels(column: pd.Series) -> list[Any]:
    return list(column.dropna().drop_duplicates().sort_values())


def _pooled(samples: Iterable[Sample], columns: list[str]) -> pd.DataFrame:
    """The rows of those models that have the columns, as `x` and `by`. A row that several have comes once."""
    names = ["x", "by"][: len(columns)]
    frames = [
        sample.data[columns].set_axis(names, axis=1).join(sample.rows[["label", "actual"]], how="inner")
        for sample in samples
        if set(columns) <= set(sample.data)
    ]
    frames = [each.assign(repeat=each.groupby(list(each), sort=False, dropna=False).cumcount()) for each in frames]
    return pd.concat(frames).drop_duplicates() if frames else pd.DataFrame(columns=[*names, "actual"])


def _grid(column: pd.Series, held: pd.Series, observed: bool) -> pd.Series:
    """Where to predict: over the model's rows and those `held` apart; or for a factor, at the levels it has seen."""
    if observed:
        return column.dropna().drop_duplicates().sort_values(ignore_index=True)
    low, high = pd.concat([column, held]).agg(["min", "max"])
    return pd.Series(pd.date_range(low, high, _STEPS) if column.dtype.kind == "M" else np.linspace(low, high, _STEPS))


def _has_band(fit: Fit, interval: str | None) -> bool:
    """The default band is left out for a fit that has no errors. Any other is asked for, and may be refused."""
    parameters = fit.parameters
    own_errors = fit.estimate.error_variance is not None and not len(parameters)  # as a Gaussian process has
    return interval != "confidence" or parameters.cov_factor is not None or own_errors


def _band(fit: Fit, scale: Scale, new: pd.DataFrame, interval: str | None, level: float) -> Any:
    """The prediction and the ends of its interval, as three rows, in the original units."""
    rows = as_assigned(new)
    found = fit.predict(rows, type="response", interval=interval if _has_band(fit, interval) else None, level=level)
    centre, *ends = scale.inverse(np.broadcast_to(np.asarray(found).T, (3, len(new))))
    return centre, np.minimum(*ends), np.maximum(*ends)


def _curve(ax: "Axes", grid: pd.Series, band: Any, levels: pd.Index | None, position: int, count: int) -> Any:
    (centre, low, high), color = band, style.color(position)
    if levels is None:
        ax.fill_between(grid, low, high, color=color, alpha=0.22 / count**0.4, linewidth=0)
        return ax.plot(grid, centre, color=color, linestyle=style.dashes(position // 3 + 1), linewidth=1.6)[0]
    across = levels.get_indexer(grid) + (position - (count - 1) / 2) * min(0.15, 0.7 / count)
    ax.vlines(across, low, high, color, linewidth=1.6, zorder=2)
    marker = style.marker(position)
    return ax.plot(across, centre, color=color, marker=marker, linestyle="", markersize=7, mec="white", mew=0.6)[0]


def _points(ax: "Axes", rows: pd.DataFrame, levels: pd.Index | None, color: str, marker: str) -> Any:
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    across = rows["x"] if levels is None else levels.get_indexer(rows["x"]) + jitter
    return scatter.dots(ax, across, rows["actual"], color, marker)


def _keep_data_in_view(axes: list["Axes"], actual: pd.Series) -> None:
    """A wild curve or band must not squash the rows into a line."""
    (low, high), room = axes[0].get_ylim(), actual.max() - actual.min()
    if room > 0:
        axes[0].set_ylim(max(low, actual.min() - room), min(high, actual.max() + room))
