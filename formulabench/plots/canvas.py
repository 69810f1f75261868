"""The figure that plots return. Importing this imports matplotlib, so `style` does that only when it draws."""

import io
import os
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.patheffects import AbstractPathEffect
from matplotlib.transforms import IdentityTransform


class Picture(Figure):
    """A figure that pyplot does not track: it is freed like any value, and a notebook shows it only as a result."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def save(self, path: str | os.PathLike[str]) -> Self:
        """Write a file, and return the figure, so that a notebook shows it too."""
        self.savefig(path)
        return self

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, which opens it in a window."""
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


class Gaps(AbstractPathEffect):
    """A line that stops this many points short of each vertex, whatever the size at which the figure is drawn."""

    def __init__(self, gap: float) -> None:
        super().__init__()
        self.gap = gap

    def draw_path(self, renderer: Any, gc: Any, tpath: Any, affine: Any, rgbFace: Any = None) -> None:
        spots, gap = affine.transform(tpath.vertices) @ [1, 1j], renderer.points_to_pixels(self.gap)
        long = np.flatnonzero(np.abs(steps := np.diff(spots)) > 2 * gap)
        inward = gap * steps[long] / np.abs(steps[long])
        ends = np.column_stack([spots[long] + inward, spots[long + 1] - inward]).ravel()
        path = Path(np.column_stack([ends.real, ends.imag]), np.tile([Path.MOVETO, Path.LINETO], len(long)))
        renderer.draw_path(gc, path, IdentityTransform())
