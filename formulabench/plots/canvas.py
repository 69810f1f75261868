"""The figure that plots return. Importing this imports matplotlib, so `style` does that only when it draws."""

import io
import os
from typing import Self

from matplotlib.figure import Figure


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
