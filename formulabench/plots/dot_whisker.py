"""Estimates as points with two bars, dodged by model."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

VALUES = ["estimate", "inner_low", "inner_high", "outer_low", "outer_high"]
_SHAPES = dict(zip(range(15, 21), "so^Do.", strict=True))  # R's filled symbols
_LONGEST = 40  # inches; beyond that, rows are packed closer


@dataclass(frozen=True)
class Look:
    """The options of R's coefplot package that change only the drawing. Sizes are in its units, about a millimetre."""

    title: str | None = None
    xlab: str | None = None
    ylab: str | None = None
    point_size: float = 2.5
    lwd_inner: float = 1.2
    lwd_outer: float = 0.5
    dodge_height: float = 0.8
    color: Any = None
    alpha: float = 1
    shape: str | int = "o"
    linetype: str | int = "solid"
    plot_shapes: bool = False
    plot_linetypes: bool = False
    zero_color: Any = "grey"
    zero_lwd: float = 0.5
    zero_type: str | int = "dashed"
    text_angle: float = 0
    number_angle: float = 0
    horizontal: bool = False
    single: bool = True
    by: str = "coefficient"
    secret_weapon: bool = False
    scales: str | None = None
    ncol: int | None = None
    legend_position: str = "right"
    legend_reverse: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is float and not isinstance(value := getattr(self, field.name), Real):
                raise FormulaBenchError(f"{field.name}= takes a number. Got {value!r}.")

    def keys(self, models: list[str]) -> dict[str, "Line2D"]:
        """Each model's entry in the legend. Making them also checks the colours, shapes and line types."""
        from matplotlib.colors import to_rgba
        from matplotlib.lines import Line2D

        try:
            Line2D([], [], color=to_rgba(self.zero_color), linestyle=style.dashes(self.zero_type))
            return {name: Line2D([], [], ms=5, **self.pen(i, len(models))) for i, name in enumerate(models)}
        except ValueError as error:
            raise FormulaBenchError(
                f"Colours, shapes and line types take matplotlib's names, and alpha 0 to 1. {error}"
            ) from error

    def pen(self, position: int, count: int) -> dict[str, Any]:
        """How one of `count` models is drawn."""
        given = style.COLORS if self.color is None else self.color
        colors = [given] if isinstance(self.color, str | tuple) else list(given)
        shaped = self.plot_shapes or count > min(7, len(colors))
        return {
            "color": colors[position % len(colors)],
            "alpha": self.alpha,
            "marker": style.marker(position) if shaped else _SHAPES.get(self.shape, self.shape),  # type: ignore[arg-type]
            "linestyle": style.dashes(position + 1 if self.plot_linetypes else self.linetype),
        }


def draw(
    points: pd.DataFrame,
    terms: list[str],
    models: list[str],
    zero: float,
    quantity: str,
    log: bool,
    notes: list[str],
    look: Look,
    ax: "Axes | None",
    remedy: str = "Try standardize=True, or by='model'.",
) -> "Figure":
    """`zero` is where no effect lies, or NaN. `quantity` names the scale, which is logarithmic if `log`."""
    by_model = look.secret_weapon or one_of("choice of by", look.by.lower(), ["coefficient", "model"]) == "model"
    upright, dodged = look.horizontal or look.secret_weapon, look.single and not by_model
    along, rows, across, titles = ("model", models, "term", terms) if by_model else ("term", terms, "model", models)
    groups = {"": points} if dodged else {title: points[points[across] == title] for title in titles}
    scales = one_of("scales", look.scales or ("free" if by_model else "fixed"), ["fixed", "free", "free_x", "free_y"])
    side = one_of("legend position", look.legend_position, ["right", "left", "top", "bottom", "none"])
    keys, lanes = look.keys(models), len(models) if dodged else 1
    length = min(_LONGEST, 1.2 + len(rows) * max(0.26, 0.085 * lanes + 0.08))
    breadth = 6 if len(groups) == 1 else 2.8
    ncol = min(len(groups), look.ncol or (1 if upright and not by_model else 4 if by_model else 5))
    size = (max(length, breadth), 4.5 if len(groups) == 1 else 3) if upright else (breadth, max(length, 1.8))
    figure, axes = style.panels(len(groups), ax, size, ncol)
    step, faint = math.ceil(len(rows) * 0.16 / _LONGEST), []
    for position, (each, (title, group)) in enumerate(zip(axes, groups.items(), strict=True)):
        limits = _limits(points if scales == "fixed" else group, zero, log)
        _frame(each, len(rows), limits, zero, log, upright, look)
        for lane, name in enumerate(models):
            own = group[group["model"] == name]
            shift = (lane - (lanes - 1) / 2) / lanes * look.dodge_height if dodged else 0
            at = pd.Index(rows).get_indexer(own[along]) + shift
            _whiskers(each, own, at, limits, upright, look.pen(lane, len(models)), look)
        named = upright or position % ncol == 0
        names = [name if named and at % step == 0 else "" for at, name in enumerate(rows)]
        angle = look.text_angle or (45 if upright else 0)
        slant: dict[str, Any] = style.SLANTED | {"rotation": angle} if angle else {}
        style.name_ticks(each.xaxis if upright else each.yaxis, names, fontsize="small", **slant)
        labels = [look.xlab or (quantity if len(groups) == 1 else None), look.ylab]
        style.label(each, title, *labels[:: -1 if upright else 1])
        reach = (group[VALUES] - zero).abs().max(axis=1).groupby(group["term"], sort=False).max()
        faint += [] if log else list(reach.index[reach < (limits[1] - limits[0]) / 200])
    if ax is None:
        margin = style.margin(rows)
        figure.set_size_inches(figure.get_size_inches() + ((0, 0.7 * margin) if upright else (margin, 0)))
    if look.title:
        style.headline(figure, look.title) if ax is None else style.label(ax, look.title)
    if lanes > 1 and side != "none":
        style.key(figure, dict(reversed(keys.items())) if look.legend_reverse else keys, ax, side)
    hollow = points["unidentified"].any()
    remarks = {
        f"Scale: {quantity}.": len(groups) > 1,
        f"One name in {step} is shown.": step > 1,
        f"Too small to see: {listing(dict.fromkeys(faint), 3)}. {remedy}": bool(faint),
        "Hollow points have no finite estimate, and they and their bars are cut off at the edge.": hollow,
    }
    style.footnote(figure, [*(remark for remark, applies in remarks.items() if applies), *notes], ax)
    return figure


def _limits(points: pd.DataFrame, zero: float, log: bool) -> tuple[float, float]:
    """Room for the estimates that mean something. The bars of the others can be a thousand times as long."""
    sound = points.loc[~points["unidentified"], VALUES]
    with np.errstate(all="ignore"):
        values = np.append((sound if len(sound) else points["estimate"]).to_numpy(float), zero)
        values = np.log(values).clip(-200, 200) if log else values
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    margin = (0.12 if len(sound) < len(points) else 0.05) * (high - low) or 1
    return (np.exp(low - margin), np.exp(high + margin)) if log else (low - margin, high + margin)


def _frame(
    ax: "Axes", rows: int, limits: tuple[float, float], zero: float, log: bool, upright: bool, look: Look
) -> None:
    value, name = "yx" if upright else "xy"
    if log:
        style.log_scale(ax, value, limits)
    ax.set(**{f"{value}lim": limits, f"{name}lim": (-0.5, rows - 0.5)[:: 1 if upright else -1]})
    getattr(ax, f"{name}axis").set_tick_params(length=0)
    getattr(ax, f"{value}axis").set_tick_params(labelrotation=look.number_angle)
    for row in range(1, rows, 2):
        (ax.axvspan if upright else ax.axhspan)(row - 0.5, row + 0.5, color=style.GREY, alpha=0.08, linewidth=0)
    line = {"color": look.zero_color, "linewidth": 2 * look.zero_lwd, "linestyle": style.dashes(look.zero_type)}
    if not np.isnan(zero):
        (ax.axhline if upright else ax.axvline)(zero, **line)


def _whiskers(
    ax: "Axes",
    points: pd.DataFrame,
    at: Any,
    limits: tuple[float, float],
    upright: bool,
    pen: dict[str, Any],
    look: Look,
) -> None:
    bars, lost = ax.vlines if upright else ax.hlines, points["unidentified"].to_numpy()
    centre, inner_low, inner_high, low, high = points[VALUES].to_numpy(float).clip(*limits).T

    def mark(values: Any, which: Any, **marker: Any) -> None:
        if which.any():
            xy = (values[which], at[which])[:: -1 if upright else 1]
            ax.plot(*xy, **{**pen, "linestyle": "", "markersize": 2 * look.point_size, "clip_on": False, **marker})

    for start, end, width in ((low, high, look.lwd_outer), (inner_low, inner_high, look.lwd_inner)):
        bars(at[~lost], start[~lost], end[~lost], pen["color"], pen["linestyle"], linewidth=2 * width, alpha=look.alpha)
    bars(at[lost], low[lost], high[lost], pen["color"], "dotted", linewidth=2 * look.lwd_outer, alpha=0.6)
    for ends, limit, arrow in zip((low, high), limits, "v^" if upright else "<>", strict=True):
        mark(ends, ends == limit, marker=arrow, markersize=3.5)
    mark(centre, ~lost)
    mark(centre, lost, markerfacecolor="white")
