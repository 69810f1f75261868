"""Results to figures."""

from formulabench.plots import boxcox, diagnostic, searches, trends  # noqa: F401  (they register with `plot`)
from formulabench.plots.coefficients import coefplot, multiplot
from formulabench.plots.dispatch import plot

__all__ = ["coefplot", "multiplot", "plot"]
