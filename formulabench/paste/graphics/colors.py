"""R's colours: names, codes and places in the palette, and the functions that make them."""

import functools
import importlib.resources
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, unknown, warn
from formulabench.paste.session import Session
from formulabench.rlang.calls import Function, binder
from formulabench.rlang.coercion import as_numeric, size_of
from formulabench.rlang.limits import MAX_ENTRIES, Refusal, checked_length
from formulabench.rlang.values import cells, recycled
from formulabench.rlang.vectors import Array, Integer, is_matrix, is_text, text

PALETTE = "the palette"
_PALETTES = {
    "R4": ["black", "#DF536B", "#61D04F", "#2297E6", "#28E2E5", "#CD0BBC", "#F5C710", "gray62"],
    "R3": ["black", "red", "green3", "blue", "cyan", "magenta", "yellow", "gray"],
    "Okabe-Ito": ["black", "#E69F00", "#56B4E9", "#009E73", "#F0E442", "#0072B2", "#D55E00", "#CC79A7", "gray60"],
}
_CLEAR = "#FFFFFF00"
_XYZ_TO_RGB = [[3.240479, -1.537150, -0.498535], [-0.969256, 1.875992, 0.041556], [0.055648, -0.204043, 1.057311]]
bind = binder("Colours")


@functools.cache
def _named() -> dict[str, str]:
    """X11's colours, which are not those of the web: its green and its gray are lighter."""
    lines = (importlib.resources.files(__package__) / "bundled" / "colors.csv").read_text().split()[1:]
    return dict(line.split(",") for line in lines) | {"transparent": _CLEAR, "na": _CLEAR}


def _palette(session: Session) -> list[str]:
    if stale := session.stale.get(PALETTE):
        stale.read(None, PALETTE)
    return session.options.get(PALETTE, _PALETTES["R4"])


def _channels(session: Session, name: str, lenient: bool) -> list[int]:
    if name.isdecimal():
        palette = _palette(session)
        name = palette[(int(name) - 1) % len(palette)] if int(name) else _CLEAR
    code = _named().get(name.lower().replace(" ", "").replace("grey", "gray"), name)
    if re.fullmatch(r"#[0-9a-fA-F]{3,4}", code):
        code = "#" + "".join(digit * 2 for digit in code[1:])
    if not re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", code):
        if not lenient:
            raise unknown("colour", name, _named())
        warn("A colour that R does not know is drawn in gray. colors() lists the names.")
        code = _named()["gray50"]
    return list(bytes.fromhex(code[1:].ljust(8, "F")))


def rgba(session: Session, x: Any, lenient: bool = False) -> Array:
    """A row of red, green, blue and opacity, from 0 to 1, for each colour. NA, 0 and no colour at all are clear."""
    if not size_of(x):
        return np.array([[1.0, 1, 1, 0]])
    if is_text(x):
        used, codes = np.unique(x.codes, return_inverse=True)
        names = x.like(used).labels()
    else:
        used, codes = np.unique(np.nan_to_num(as_numeric(x)).astype(int), return_inverse=True)
        names = list(map(str, used))
    return np.array([_channels(session, name, lenient) for name in names])[codes] / 255


def coded(channels: Array) -> Any:
    """From a row of three or four values for each colour."""
    if not ((channels >= 0) & (channels <= 1)).all():
        raise FormulaBenchError("The parts of a colour must lie between 0 and 1, or 0 and maxColorValue.")
    checked_length(len(channels), MAX_ENTRIES)
    return text("#" + row.tobytes().hex().upper() for row in (channels * 255 + 0.5).astype(np.uint8))


def _rows(*parts: Any) -> Array:
    return np.column_stack(recycled(*(np.atleast_1d(part) for part in parts if part is not None)))


@bind("rgb", "red green blue alpha names maxColorValue")
def rgb(
    red: Any, green: Array | None = None, blue: Array | None = None, alpha: Array | None = None, names: Any = None,
    max_color_value: float = 1,
) -> Any:  # fmt: skip
    parts = red.columns[:3] if green is None and is_matrix(red) else (cells(red), green, blue)
    if len(parts) < 3 or any(part is None for part in parts):
        raise FormulaBenchError("rgb() needs red, green and blue.")
    channels = _rows(*parts, alpha)
    return coded(np.trunc(channels) / 255 if max_color_value == 255 else channels / max_color_value).named(names)


@bind("hsv")
def hsv(h: Any = 1, s: Any = 1, v: Any = 1, alpha: Array | None = None) -> Any:
    from matplotlib.colors import hsv_to_rgb

    return coded(_rows(*hsv_to_rgb(_rows(cells(h), cells(s), cells(v))).T, alpha))


@bind("hcl")
def hcl(h: Any = 0, c: Any = 35, l: Any = 85, alpha: Array | None = None) -> Any:  # noqa: E741
    """CIE's L*u*v* in polar coordinates, with the white of D65, clipped to sRGB."""
    hue, chroma, light = _rows(cells(h), cells(c), cells(l)).T
    y = np.where(light > 8, ((light + 16) / 116) ** 3, light / 903.3)
    tint = chroma * np.exp(1j * np.radians(hue)) / (13 * np.maximum(light, 1e-9)) + (0.1978398 + 0.4683363j)
    u, v = tint.real, tint.imag
    linear = np.clip(_XYZ_TO_RGB @ (y * [9 * u, 4 * v, 12 - 3 * u - 20 * v] / (4 * v)), 0, 1)
    return coded(_rows(*np.where(linear > 0.00304, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear), alpha))


@bind("hcl.colors")
def viridis(n: int, palette: str = "viridis", alpha: Array | None = None, rev: bool = False) -> Any:
    if palette.lower() != "viridis":
        raise Refusal('hcl.colors() has only "viridis". For another scale, use colorRampPalette().')
    dark = _between(1, 0, n)[:: -1 if rev else 1]
    return hcl(75 + 225 * dark, 95 - 55 * dark, 90 - 75 * dark**1.1, alpha)


@bind("gray grey")
def gray(level: Array, alpha: Array | None = None) -> Any:
    return coded(_rows(level, level, level, alpha))


@bind("col2rgb")
def col2rgb(session: Session, col: Any, alpha: bool = False) -> Any:
    channels = np.round(rgba(session, col)[:, : 3 + alpha] * 255)
    names = ["red", "green", "blue", "alpha"][: 3 + alpha]
    return Integer(channels.ravel()).shaped(channels.shape[::-1], [names, col.names])


@bind("adjustcolor")
def adjustcolor(
    session: Session, col: Any, alpha_f: float = 1, red_f: float = 1, green_f: float = 1, blue_f: float = 1
) -> Any:
    return coded(np.clip(rgba(session, col) * [red_f, green_f, blue_f, alpha_f], 0, 1))


@bind("colors colours")
def every_name() -> list[str]:
    """White, and then the others by their stems and their numbers."""
    names = {spelling for name in list(_named())[:-2] for spelling in (name, name.replace("gray", "grey"))}
    names -= {f"{stem}{number}" for stem in ("slategrey", "darkslategrey") for number in range(1, 5)}
    return sorted(names, key=lambda name: (name != "white", name.rstrip("0123456789"), len(name), name))


@bind("palette", silent=None, writes=lambda call: [PALETTE] * bool(call.children))
def palette(session: Session, value: list[str] | None = None) -> Any:
    before = session.options.get(PALETTE, _PALETTES["R4"]) if value else _palette(session)
    if value:
        if len(value) == 1 and value[0] not in ("default", *_PALETTES):
            raise Refusal(unknown("palette", value[0], _PALETTES).message)
        chosen = value if value[1:] else _PALETTES.get(value[0], _PALETTES["R4"])
        session.options[PALETTE] = [before[(int(x) - 1) % len(before)] if x.isdecimal() else x for x in chosen]
        session.stale.pop(PALETTE, None)
    session.visible = not value
    return before


def _between(start: float, end: float, count: int) -> Array:
    return np.linspace(start, end, checked_length(count, MAX_ENTRIES))


@bind("colorRampPalette", "colors !bias !space !interpolate alpha")
def ramp(session: Session, colors: Any, alpha: bool = False) -> Function:
    stops = np.round(rgba(session, colors)[:, : 3 + alpha] * 255)

    def run(n: int) -> Any:
        parts = [np.interp(_between(0, 1, n), _between(0, 1, len(stops)), channel) for channel in stops.T]
        return coded(np.trunc(_rows(*parts)) / 255)

    return Function("colorRampPalette", run)


def _runs(*runs: tuple[int, Any, Any]) -> list[Array]:
    """Hue, saturation and value along straight runs, each given by its length and its two ends."""
    parts = ([_between(*ends, count) for ends in zip(start, end, strict=True)] for count, start, end in runs)
    return [np.concatenate(channel) for channel in zip(*parts, strict=True)]


def _heat(n: int) -> list[Array]:
    pale = 1 / (2 * max(1, n // 4))
    return _runs((n - n // 4, (0, 1, 1), (1 / 6, 1, 1)), (n // 4, (1 / 6, 1 - pale, 1), (1 / 6, pale, 1)))


def _terrain(n: int) -> list[Array]:
    low, high = (n // 2, (1 / 3, 1, 0.65), (1 / 6, 1, 0.9)), (n - n // 2 + 1, (1 / 6, 1, 0.9), (0, 0, 0.95))
    return [np.delete(channel, n // 2) for channel in _runs(low, high)]


def _topographic(n: int) -> list[Array]:
    sea = (n - 2 * (n // 3), (43 / 60, 1, 1), (31 / 60, 1, 1))
    return _runs(sea, (n // 3, (23 / 60, 1, 1), (11 / 60, 1, 1)), (n // 3, (1 / 6, 1, 1), (0.1, 0.3, 1)))


def _scale(channels: Callable[[int], list[Array]]) -> Callable[..., Any]:
    def run(n: int, alpha: Array | None = None, rev: bool = False) -> Any:
        hue, saturation, value = channels(n)
        return hsv(hue, saturation, value, alpha).at(slice(None, None, -1 if rev else 1))

    return run


for _name, _of in {"heat": _heat, "terrain": _terrain, "topo": _topographic}.items():
    bind(f"{_name}.colors")(_scale(_of))


@bind("rainbow")
def rainbow(
    n: int, s: float = 1, v: float = 1, start: float = 0, end: float | None = None, alpha: Array | None = None,
    rev: bool = False,
) -> Any:  # fmt: skip
    end = max(1, n - 1) / max(1, n) if end is None else end
    return hsv(_between(start, end + (start > end), n)[:: -1 if rev else 1] % 1, s, v, alpha)


@bind("gray.colors grey.colors")
def grays(
    n: int, start: float = 0.3, end: float = 0.9, gamma: float = 2.2, alpha: Array | None = None, rev: bool = False
) -> Any:
    return gray(_between(start**gamma, end**gamma, n)[:: -1 if rev else 1] ** (1 / gamma), alpha)


@bind("brewer.pal")
def brewer(n: int, name: str) -> Any:
    """Only ColorBrewer's sets of distinct colours: it has another scale for each length, and matplotlib has one."""
    from matplotlib import colormaps

    sets = ["Accent", "Dark2", "Paired", "Pastel1", "Pastel2", "Set1", "Set2", "Set3"]
    if name not in sets:
        raise Refusal(f"brewer.pal() has {', '.join(sets)}. For a scale, use colorRampPalette().")
    return coded(colormaps[name](range(min(max(n, 3), colormaps[name].N)))[:, :3])


@bind("alpha")
def alpha(session: Session, colour: Any, alpha: Array) -> Any:
    return coded(_rows(*rgba(session, colour)[:, :3].T, alpha))


def _from_matplotlib(name: str, n: int, alpha: float = 1, begin: float = 0, end: float = 1, direction: int = 1) -> Any:
    """The viridis package's scales are matplotlib's, to within one of their 256 steps."""
    import matplotlib

    return coded(matplotlib.colormaps[name](_between(begin, end, n)[::direction], alpha))


for _name in ("viridis", "magma", "inferno", "plasma", "cividis"):
    bind(_name)(functools.partial(_from_matplotlib, _name))
