"""`plot` of a model or a result: the package's own pictures, placed as `par(mfrow)` says."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.models import Fit
from formulabench.models.abilities import Smooths
from formulabench.options import check_options, options_of
from formulabench.paste.delegating import to_options
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.panels import titles
from formulabench.plots.diagnostic import default_panels, plot_diagnostics
from formulabench.plots.dispatch import picture
from formulabench.rlang.classes import OPAQUE
from formulabench.rlang.conversion import to_user
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells
from formulabench.tables import Table

_COSMETIC = """adj ann ask axes bg bty caption cex col extend family fg font frame lab label_pos las lend lty lwd mar
mfrow mgp oma pages panel pch pty qqline rug scale scheme shade sub tck tcl xaxp xaxs xaxt xpd yaxp yaxs yaxt"""
_LOOKS = tuple(f"{name}_" for name in _COSMETIC.split())  # each stands for the likes of `cex.axis` too
_FRAMING = ("main", "xlab", "ylab", "xlim", "ylim")  # which can be set afterwards


def has_picture(x: Any) -> bool:
    """True for a table that the package can draw."""
    origin = getattr(x, "origin", None)
    return isinstance(origin, Table) and picture.dispatch(type(origin)) is not picture.dispatch(object)


def _options(g: Given, known: list[str]) -> dict[str, Any]:
    given = {name: x for name, x in g.values.items() if x is not None and name != "x"}
    known = [name for name in known if name != "ax"]
    kept = {name: x for name, x in given.items() if name in known or not f"{name}_".startswith(_LOOKS)}
    kept = {name: x for name, x in kept.items() if name not in _FRAMING}
    try:
        check_options(kept, known, "argument of this plot")
    except FormulaBenchError as error:
        raise Refusal(error.message) from None
    functions = {"trans": lambda x: cells(g.function("trans")(x))} if kept.pop("trans", None) else {}
    return to_options(kept) | functions | ({"main": g.text("main")} if "main" in g and "main" in known else {})


def _parts(result: Any, options: dict[str, Any], diagnostic: bool) -> list[dict[str, Any]]:
    """The options for each panel, if R would draw them one by one."""
    if diagnostic:
        default = default_panels(result, "type" in options)
        return [options | {"which": each} for each in np.ravel(options.get("which", default)).tolist()]
    if isinstance(result, Smooths) and result.smooths:
        every = range(1, len(result.smooths) + 1)
        return [options | {"select": each} for each in np.ravel(options.get("select", every)).tolist()]
    return []


def _finish(g: Given, ax: Any, titled: bool) -> None:
    ax.set(xlim=g.numbers("xlim", ax.get_xlim()), ylim=g.numbers("ylim", ax.get_ylim()))  # which also fixes them
    titles(g.only("xlab", "ylab", *["main"] * (not titled)), ax)


@graphic("plot", "x which ...", of=OPAQUE)
def draw(g: Given) -> None:
    """Without `mfrow`, the panels of one result share a figure."""
    result, device = to_user(g["x"]), g.device
    function = picture.dispatch(type(result))
    if function is picture.dispatch(object):
        raise Refusal(f"There is no plot of {g.label('x') or 'this'}, which is a {type(result).__name__}.")
    numbered = "which" in g and g["which"].type != "character"
    diagnostic = isinstance(result, Fit) and (numbered or function is plot_diagnostics)
    function = plot_diagnostics if diagnostic else function
    options = _options(g, known := options_of(function)[1:])
    if diagnostic:
        options.setdefault("labels_id", _row_name)
    parts = _parts(result, options, diagnostic)
    if device.grid.size == 1 or not parts:
        figure = function(result, **options)
        parts = parts or [options] * (len(figure.axes) == 1 and "ax" in known)
    if device.grid.size > 1 and parts:
        for part in parts:
            function(result, **part, ax=(ax := device.next_panel()))
            _finish(g, ax, "main" in known)
    else:
        g.session.count_drawn("panels", len(figure.axes))
        panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
        device.adopt(figure, panels[-1])
        for ax in panels:
            _finish(g, ax, "main" in known)
    device.as_in_r = diagnostic or isinstance(result, Smooths)


def _row_name(label: Any) -> Any:
    """A script counts rows from 1."""
    return label + 1 if isinstance(label, int | np.integer) else label
