"""What every plot shares. Nothing here touches pyplot or rcParams, and all text is drawn as it is written."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from formulabench.errors import FormulaBenchError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe palette, less its faint yellow, and then three of Paul Tol's muted colours.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255", "#999933", "#332288")
MARKERS = "osD^vPX"  # seven against ten colours, so no pair repeats before the seventieth
BLUE, RED, GREY = COLORS[0], COLORS[1], "#707070"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text: `d$x ~ d$y` is not mathematics
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_LETTERS = 15  # of small text, to the inch


def color(position: int) -> str:
    return COLORS[position % len(COLORS)]


def marker(position: int) -> str:
    return MARKERS[position % len(MARKERS)]


def dashes(kind: str | float) -> Any:
    """A line style by its name, or by R's number for it."""
    return kind if isinstance(kind, str) else ["solid", "dashed", "dotted", "dashdot"][int(kind - 1) % 4]


def margin(names: Iterable[object], most: int = 45) -> float:
    """The inches that names need beside a panel."""
    return 0.07 * min(most, max(len(str(name)) for name in names))


def panels(
    count: int, ax: "Axes | None" = None, size: tuple[float, float] = (4, 3.4), ncol: int | None = None, **sharing: Any
) -> tuple["Figure", list["Axes"]]:
    """A new figure with a grid of panels, each of `size` inches; or the user's `ax`, and the figure that holds it."""
    from matplotlib.axes import Axes

    from formulabench.plots.canvas import Picture

    if ncol is not None and not ncol >= 1:
        raise FormulaBenchError(f"ncol must be at least 1. Got {ncol!r}.")
    if ax is not None:
        if not isinstance(ax, Axes):
            raise FormulaBenchError(f"ax= takes one matplotlib Axes, not a {type(ax).__name__}.")
        if count > 1:
            raise FormulaBenchError(f"ax= holds one panel, and this plot has {count}. Leave it out, or ask for one.")
        return ax.figure.figure, [ax]
    ncol = min(count, int(ncol or 0) or (count if count <= 3 else math.ceil(math.sqrt(count))))
    nrow = math.ceil(count / ncol)
    figure = Picture(figsize=(size[0] * ncol, size[1] * nrow), layout="constrained")
    axes = list(figure.subplots(nrow, ncol, squeeze=False, **sharing).flat)
    for each in axes[count:]:
        each.remove()
    for each in axes[:count]:
        each.spines[["top", "right"]].set_visible(False)
        each.locator_params("x", nbins=6)  # matplotlib allows for short numbers only
        each.ticklabel_format(axis="x", scilimits=(-3, 5))
        each.tick_params(labelbottom=True)
    return figure, axes[:count]


def panel(ax: "Axes | None" = None, size: tuple[float, float] = (6.4, 4.4)) -> tuple["Figure", "Axes"]:
    """A new figure with one panel; or the user's `ax`, and the figure that holds it."""
    figure, [ax] = panels(1, ax, size)
    return figure, ax


def wrapped(text: object, width: int, lines: int = 2) -> str:
    """A name on a few lines. If it is longer still, it loses its middle, since names differ most at their ends."""
    text, room = str(text), width * lines
    if len(text) > room:
        text = text[: room // 2 - 1] + "…" + text[-(room // 2 - 1) :]
    return textwrap.fill(text, width)


def label(ax: "Axes", title: str | None = None, x: str | None = None, y: str | None = None) -> None:
    """Name a panel and its axes."""
    if title:
        ax.set_title(wrapped(title, _room(ax)), fontsize="medium", **LITERAL)
    if x:
        ax.set_xlabel(wrapped(x, _room(ax)), **LITERAL)
    if y and ax.yaxis.get_tick_params().get("labelleft", True):  # a shared axis is named once
        ax.set_ylabel(wrapped(y, 40), **LITERAL)


def _room(ax: "Axes") -> int:
    return max(20, int(ax.bbox.width / ax.figure.dpi * 13))


def headline(figure: "Figure", title: str) -> None:
    """A title over all the panels."""
    figure.suptitle(wrapped(title, int(figure.get_figwidth() * 10)), fontsize="medium", fontweight="bold", **LITERAL)
    figure.set_layout_engine("constrained", h_pad=0.09)  # inches; by default the title touches those of the panels


def name_ticks(axis: "Axis", names: Sequence[object], width: int = 45, **text: Any) -> None:
    """Put names at 0, 1, 2, ... along an axis."""
    axis.set_ticks(range(len(names)), [wrapped(name, width) for name in names], **LITERAL, **text)


def level_ticks(ax: "Axes", levels: Sequence[object]) -> None:
    """A factor's levels along the bottom: slanted if they need it, and only some if they are many."""
    step = math.ceil(len(levels) / min(25, _room(ax) // 2.5))
    names = list(map(spelled, levels[::step]))
    crowded = len(names) * max(map(len, names)) > 0.7 * _room(ax)
    width, lines = (26, 1) if len(names) > _room(ax) / 6 else (20, 2)
    look = LITERAL | (SLANTED if crowded else {})
    labels = [wrapped(name, width, lines) for name in names]
    ax.set_xticks(range(0, len(levels), step), labels, fontsize="small", **look)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def date_ticks(ax: "Axes") -> None:
    """Dates along the bottom, few and short enough not to touch."""
    from matplotlib import dates

    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def spelled(value: object) -> str:
    """A value from the data, briefly."""
    return f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def legend(holder: "Axes | Figure", entries: Mapping[str, Any], **placing: Any) -> None:
    """A legend of names and their artists. The names go in last, or one that begins with `_` would be dropped."""
    box = holder.legend(list(entries.values()), [""] * len(entries), frameon=False, fontsize="small", **placing)
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set(text=wrapped(name, 32), **LITERAL)


def key(figure: "Figure", entries: Mapping[str, Any], ax: "Axes | None" = None, side: str = "right") -> None:
    """A legend beside the panels of a figure of ours, which grows to hold it; or inside the user's `ax`."""
    width, height = 0.7 + margin(entries, 32), sum(0.22 + 0.15 * (len(name) > 32) for name in entries)
    if ax is not None:
        legend(ax, entries, loc="best")
    elif side in ("left", "right"):
        ncols = math.ceil(height / figure.get_figheight())
        figure.set_figwidth(figure.get_figwidth() + width * ncols)
        legend(figure, entries, loc=f"outside {side} center", ncols=ncols)
    else:  # beside the first panel, since the figure's own top and bottom hold its title and notes
        ncols, first = max(1, int((figure.get_figwidth() - 2) / width)), figure.axes[0]
        figure.set_figheight(figure.get_figheight() + max(0.22, height / ncols))
        corner, level = ("lower", 1) if side == "top" else ("upper", -0.55 / (figure.get_figheight() - 1))
        legend(first, entries, loc=f"{corner} center", bbox_to_anchor=(0.5, level), ncols=ncols)


def log_ticks(ratio: float, most: int = 6) -> Any:
    """The locator for a logarithmic axis whose ends have this ratio."""
    from matplotlib import ticker

    by_decade = ticker.LogLocator(subs=(1, 2, 5) if ratio < 300 else (1,))
    return ticker.MaxNLocator(most, steps=[1, 2, 5, 10]) if ratio < 8 else by_decade


def log_scale(ax: "Axes", which: str, limits: tuple[float, float]) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers along it."""
    from matplotlib import ticker

    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_locator(log_ticks(limits[1] / limits[0]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def footnote(figure: "Figure", notes: Iterable[str], ax: "Axes | None" = None) -> None:
    """Notes under a figure of ours, which grows to hold them; or under the user's `ax`, if there is one."""
    inches = figure.get_figwidth() if ax is None else ax.bbox.width / figure.dpi
    lines = [line for note in notes for line in textwrap.wrap(note, int(inches * _LETTERS))]
    text, look = "\n".join(lines), {"fontsize": 8, "color": "#444444", "ha": "left", **LITERAL}
    if lines and ax is None:
        figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
        figure.supxlabel(text, x=0.01, **look)
    elif lines and ax is not None:
        under = ("axes fraction", ax.xaxis.label)
        ax.annotate(text, (0, 0), (0, -6), xycoords=under, textcoords="offset points", va="top", **look)


def holders(notes: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """From the notes of each model, the models of each note."""
    found: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            found.setdefault(note, []).append(name)
    return found


def attributed(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """The notes of several models, each once, after the models that it is true of unless that is all of them."""
    found = holders(notes)
    return [note if len(names) == len(notes) else f"{', '.join(names)}: {note}" for note, names in found.items()]
