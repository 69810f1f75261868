"""`par`, `layout` and the devices. A device for a file writes none: its figures are handed back like any others."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, warn
from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.device import Device, check_grid, device_of
from formulabench.paste.graphics.panels import bare, limits, set_window
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, snake_case
from formulabench.rlang.coercion import numeric_matrix, strings
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, flag
from formulabench.rlang.vectors import Array, List, is_text, named_list

_DEFAULTS: dict[str, Any] = {
    "adj": 0.5, "ann": True, "ask": False, "bg": "transparent", "bty": "o", "cex": 1.0, "cex.axis": 1.0, "cex.lab": 1.0,
    "cex.main": 1.2, "cex.sub": 1.0, "col": "black", "col.axis": "black", "col.lab": "black", "col.main": "black",
    "col.sub": "black", "family": "", "fg": "black", "font": 1, "font.axis": 1, "font.lab": 1, "font.main": 2,
    "font.sub": 1, "las": 0, "lty": "solid", "lwd": 1.0, "mai": (1.02, 0.82, 0.82, 0.42), "mar": (5.1, 4.1, 4.1, 2.1),
    "mgp": (3.0, 1.0, 0.0), "oma": (0.0,) * 4, "omi": (0.0,) * 4, "pch": 1, "ps": 12, "pty": "m", "srt": 0.0,
    "tck": np.nan, "tcl": -0.5, "xaxs": "r", "xaxt": "s", "xpd": False, "yaxs": "r", "yaxt": "s",
}  # fmt: skip
_PLACING = ("fig", "mfg")  # which would put a plot somewhere else
_MAX_DEVICES = 63
bind = binder("Base graphics", silent=True)


def _window(ax: Any) -> Array:
    """`usr`, which holds the logarithms of a logarithmic axis."""
    ends = ((ax.get_xlim(), ax.get_xscale()), (ax.get_ylim(), ax.get_yscale()))
    return np.concatenate([np.log10(pair) if scale == "log" else pair for pair, scale in ends])


def _get(device: Device, name: str) -> Any:
    match name:
        case "mfrow" | "mfcol":
            return np.array(device.grid.shape)
        case "new":
            return device.overlay
        case "usr":
            return _window(device.panel()) if device.session.latest else (0.0, 1.0, 0.0, 1.0)
        case "xlog" | "ylog":
            return getattr(device.panel(), f"get_{name[0]}scale")() == "log"
    return device.par.get(snake_case(name), _DEFAULTS.get(name))


def _set(device: Device, name: str, value: Any) -> None:
    match name:
        case "mfrow" | "mfcol":
            if len(shape := cells(value)) != 2:
                raise FormulaBenchError(f"{name} takes the numbers of rows and of columns, as in c(2, 2).")
            check_grid(*shape)
            rows, columns = shape.astype(int)
            numbers = np.arange(1, rows * columns + 1)
            device.arrange(numbers.reshape(rows, columns) if name == "mfrow" else numbers.reshape(columns, rows).T)
        case "new":
            device.overlay = flag(value)
        case "usr":
            if not np.array_equal(ends := cells(value), _window(device.panel())):
                if len(ends) != 4 or not np.isfinite(ends).all() or ends[0] == ends[1] or ends[2] == ends[3]:
                    raise FormulaBenchError("usr takes the two ends of x, and then those of y.")
                bare(device.cover()).set(xlim=ends[:2], ylim=ends[2:])
        case _ if name in _PLACING:
            raise Refusal(f"par({name} = ) is not supported. Place panels with mfrow or layout().")
        case _:
            device.par[snake_case(name)] = value


@bind("par", "... no.readonly", silent=None)
def par(session: Session, dots: Arguments, no_readonly: bool = False) -> Any:
    """It gives the values from before."""
    device = device_of(session)
    if len(dots) == 1 and not dots[0][0] and isinstance(dots[0][1], List):
        dots = list(dots[0][1].items())
    changes = {name: x for name, x in dots if name and x is not None}
    asked = [name for key, x in dots if not key and is_text(x) for name in strings(x)]
    if unknown := [name for name in asked if _get(device, name) is None]:
        raise Refusal(f'par("{unknown[0]}") is not known here, since matplotlib lays out the page.')
    every = [*_DEFAULTS, "mfcol", "mfrow", *["usr"] * (not no_readonly and device.is_open() and device.as_in_r)]
    before = named_list((name, to_r(_get(device, name))) for name in ([*asked, *changes] if dots else every))
    for name, value in changes.items():
        _set(device, name, value)
    session.visible = bool(asked or not dots)
    return before.values[0] if len(asked) == 1 and not changes else before


@bind("layout", "mat widths heights ?respect")
def layout(session: Session, mat: Any, widths: Array | None = None, heights: Array | None = None) -> int:
    grid = numeric_matrix(mat)
    check_grid(*grid.shape)
    if not len(used := np.unique(grid[grid != 0])) or (used != np.arange(1, len(used) + 1)).any():
        raise FormulaBenchError("The matrix of layout() must hold each panel's number from 1 up, or 0 for a gap.")
    pairs = zip((widths, heights), grid.shape[::-1], strict=True)
    sizes = [np.append([] if given is None else given, np.ones(count))[:count] for given, count in pairs]
    if not all(((each > 0) & (each < np.inf)).all() for each in sizes):
        raise FormulaBenchError("The widths and heights of layout() must be positive.")
    device_of(session).arrange(grid.astype(int), *sizes)
    return len(used)


@graphic("plot.new frame", "")
def new_panel(g: Given) -> None:
    bare(g.device.next_panel())


@graphic("plot.window", "xlim ylim log asp ...", adds=True)
def new_window(g: Given) -> None:
    ax, ends = g.device.panel(), [limits(g, which, ()) for which in "xy"]
    set_window(g, bare(g.device.cover()) if ax.has_data() or ax.texts else ax, ends)


def _opener(name: str) -> Any:
    def run(session: Session) -> None:
        if len(session.devices) >= _MAX_DEVICES:
            raise FormulaBenchError("Too many devices are open. Close one with dev.off().")
        if name:
            warn(f"{name}() writes no file here. The figures are in .figures, and the shell keeps them with --plots.")
        session.devices.append(Device(session))

    return run


for _name in ("png", "pdf", "jpeg", "tiff", "bmp", "svg", "postscript", "cairo_pdf"):
    bind(_name, "?...")(_opener(_name))
bind("dev.new x11 X11 windows quartz", "?...")(_opener(""))
bind("devAskNewPage layout.show dev.flush dev.hold locator", "?...")(lambda: None)
bind("identify", "?...", silent=False)(lambda: np.zeros(0, int))  # as in R, where nobody can click
bind("graphics.off")(lambda session: session.devices.clear())


@bind("dev.off", "?which", silent=False)
def close_device(session: Session) -> Any:
    del session.devices[-1:]
    return to_r(len(session.devices) + 1).named(["pdf" if session.devices else "null device"])
