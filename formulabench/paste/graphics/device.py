"""R's graphics device: its parameters, the grid of panels on a page, and the panel that is being drawn."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.session import Session
from formulabench.rlang.calls import PLOT
from formulabench.rlang.limits import Refusal
from formulabench.rlang.vectors import Array

MAX_SIDE = 25  # rows or columns of panels on a page
_LARGEST = 14  # inches


class Device:
    """`grid` has the number of the panel that covers each cell of the page, or 0, as R's `layout` takes it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.par: dict[str, Any] = {}  # those that the script has set, in snake case
        self.overlay = False  # par(new = TRUE)
        self.figure: Any = None
        self.axes: Any = None
        self.as_in_r = True  # False while the panel is one of the package's whose coordinates are not R's
        self.arrange(np.ones((1, 1), int))

    def arrange(self, grid: Array, widths: Any = None, heights: Any = None) -> None:
        """The next plot begins a page."""
        self.grid, self.ratios, self.used = grid, {"width_ratios": widths, "height_ratios": heights}, int(grid.max())

    @contextlib.contextmanager
    def arranged(self, grid: Array) -> Iterator[None]:
        """For a plot that takes a page, and divides it in its own way."""
        before = self.grid, *self.ratios.values()
        self.arrange(grid)
        try:
            yield
        finally:
            self.arrange(*before)

    def page(self, rows: int, columns: int) -> Any:
        from formulabench.plots.canvas import Picture

        width, height = (min(_LARGEST, max(least, each * count)) for least, each, count in _sizes(rows, columns))
        figure = Picture(figsize=(width, height))
        figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
        return figure

    def adopt(self, figure: Any, axes: Any = None) -> None:
        """Make a whole figure the page, and the next plot begin another."""
        self.session.draw(figure, finished=False)
        self.session.stale.pop(PLOT, None)
        self.figure, self.axes, self.used, self.overlay = figure, axes, int(self.grid.max()), False
        self.as_in_r = True

    def next_panel(self) -> Any:
        overlay, self.overlay = self.overlay, False
        if overlay and (self.is_open() or PLOT in self.session.stale):
            return self.cover()
        self.session.count_drawn("panels")
        if self.used == self.grid.max() or self.session.latest is not self.figure:
            self.adopt(self.page(*self.grid.shape))
            self.cells, self.used = self.figure.add_gridspec(*self.grid.shape, **self.ratios), 0
        self._resume()
        self.session.stale.pop(PLOT, None)
        self.used, self.as_in_r = self.used + 1, True
        rows, columns = np.nonzero(self.grid == self.used)
        self.axes = self.figure.add_subplot(self.cells[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])
        return self.axes

    def cover(self) -> Any:
        """A clear panel over the current one, for other coordinates."""
        place = self.panel(by_coordinates=False).get_subplotspec()
        self.session.count_drawn("panels")
        self.axes, self.as_in_r = self.figure.add_subplot(place, facecolor="none"), True
        return self.axes

    def is_open(self) -> bool:
        return self.axes is not None and self.session.latest is self.figure

    def panel(self, by_coordinates: bool = True) -> Any:
        """The one to add to."""
        if stale := self.session.stale.get(PLOT):
            raise Refusal(f"It adds to a plot, and line {stale.line} may have begun a new one.")
        if not self.is_open():
            failure = Refusal if self.session.latest else FormulaBenchError
            raise failure("There is no plot to add to. Begin one first, as with plot().")
        if by_coordinates and not self.as_in_r:
            raise Refusal("The last plot is laid out unlike R's, so only titles and legends can be added to it.")
        self._resume()
        return self.axes

    def _resume(self) -> None:
        """A notebook's cell shows again what an earlier one began."""
        if self.session.unshown is not self.figure:
            self.session.draw(self.figure, finished=False)


def _sizes(rows: int, columns: int) -> list[tuple[float, float, int]]:
    """Across and down: the least inches of a page, those of a panel, and their number."""
    return [(6.4, 4.2, columns), (5.2 if columns == 1 else 4.2, 3.5, rows)]


def device_of(session: Session) -> Device:
    if not session.devices:
        session.devices.append(Device(session))
    return session.devices[-1]


def check_grid(rows: float, columns: float) -> None:
    if not (1 <= rows <= MAX_SIDE and 1 <= columns <= MAX_SIDE):
        raise Refusal(f"A page has from 1 to {MAX_SIDE} rows and columns of panels.")
