"""`legend`."""

from typing import Any

import numpy as np

from formulabench.errors import one_of
from formulabench.paste.graphics import marks
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import coordinates
from formulabench.rlang.limits import Refusal
from formulabench.rlang.vectors import is_text

MAX_ENTRIES = 200
_PLACES = {
    "bottomleft": (0, 0), "bottom": (0.5, 0), "bottomright": (1, 0), "left": (0, 0.5), "center": (0.5, 0.5),
    "right": (1, 0.5), "topleft": (0, 1), "top": (0.5, 1), "topright": (1, 1),
}  # fmt: skip


def _key(g: Given, at: int) -> tuple[Any, ...]:
    """The box, the line and the symbol of one entry, as far as the call asks for each."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    def own(values: Any) -> Any:
        return values[at % len(values)]

    asked, color = {name for name, x in g.values.items() if x is not None}, own(g.colors("col"))
    width, parts = own(g.numbers("lwd", 1)), list[Any]()
    if "fill" in asked and own(g.colors("fill"))[3]:
        parts.append(Patch(facecolor=own(g.colors("fill")), edgecolor=own(g.colors("border")), linewidth=0.75))
    if asked & {"lty", "lwd"} and (style := own(marks.dashes(g))) and width > 0:
        parts.append(Line2D([], [], color=color, linewidth=width, linestyle=style))
    if "pch" in asked and marks.has_symbol(code := own(marks.symbols(g, spelled_out=True))):
        path, size = marks.symbol_path(code)
        face, edge = marks.symbol_colors(code, color, own(g.colors("pt_bg", "transparent")))
        size *= marks.SYMBOL * np.nan_to_num(own(g.numbers("pt_cex", g.number("cex", 1))))
        parts.append(Line2D([], [], linestyle="none", marker=path, ms=size, mfc=face, mec=edge, mew=0.75))
    return tuple(parts or [Line2D([], [], linestyle="none")])


def _placing(g: Given, ax: Any) -> dict[str, Any]:
    if is_text(g["x"]):
        corner = np.array(_PLACES[one_of("place of a legend", g.text("x"), _PLACES)])
        anchor = corner + np.resize(g.numbers("inset", 0), 2) * (1 - 2 * corner)
        units = ax.transAxes
    else:
        x, y, *_ = coordinates(g.having(x=g.needed("x")))
        corner, anchor, units = np.array([g.number("xjust", 0), g.number("yjust", 1)]), (min(x), max(y)), ax.transData
    name = f"{marks.alignment(corner[1], 'lower center upper')} {marks.alignment(corner[0])}"
    return {"loc": name.replace("center center", "center"), "bbox_to_anchor": tuple(anchor), "bbox_transform": units}


@graphic("legend", "x y legend fill col border lty lwd pch ?angle ?density bty bg ... !plot", adds=True)
def legend(g: Given) -> None:
    g = g if "legend" in g else g.having(legend=g.needed("y"), y=None)
    ax, names = g.device.panel(by_coordinates=not is_text(g["x"])), g.texts("legend")
    if not 0 < len(names) <= MAX_ENTRIES:
        raise Refusal(f"A legend has from 1 to {MAX_ENTRIES} entries.")
    g.session.count_drawn("lines, labels and sets of points", len(names))
    keys, lettering, placing = [_key(g, at) for at in range(len(names))], marks.font(g), _placing(g, ax)
    look: dict[str, Any] = {"frameon": g.text("bty", "o") != "n", "fancybox": False, "borderaxespad": 0}
    look |= {"facecolor": tuple(g.colors("bg", "white")[0]), "edgecolor": tuple(g.colors("box_col")[0])}
    look |= {"handlelength": 2.4 if g.values.get("lty") or g.values.get("lwd") else 0.9}
    look |= {"ncols": len(names) if g.flag("horiz") else int(np.clip(g.number("ncol", 1), 1, len(names)))}
    if earlier := ax.get_legend():
        ax.add_artist(earlier).set_clip_on(False)
    box = ax.legend(keys, [""] * len(keys), fontsize=lettering["fontsize"], **look, **placing)
    box.get_frame().set(linewidth=0.75 * bool(g.number("box_lty", 1)), alpha=None)
    box.set_in_layout(bool(g.numbers("xpd", 0)[0]))
    colors = marks.cycled(g.colors("text_col"), len(names))
    for text, name, color in zip(box.get_texts(), names, colors, strict=True):  # given earlier, `_a` would be dropped
        text.set(**lettering | {"text": name, "color": color})
    box.set_title(g.text("title"))
    box.get_title().set(**lettering | {"color": g.colors("title_col")[0]})
