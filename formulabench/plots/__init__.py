"""Results to figures."""

from formulabench.plots import boxcox, caterpillar, diagnostic, local_curves, searches, shrinkage, smooths, trends  # noqa: F401  (they register with `plot`)
from formulabench.plots.added_variables import avPlots
from formulabench.plots.checks import binnedplot, rootogram
from formulabench.plots.coefficients import coefplot, multiplot
from formulabench.plots.contour import plot_contour
from formulabench.plots.curves import plot_fits
from formulabench.plots.dispatch import plot
from formulabench.plots.outcomes import plot_predicted, plot_residuals
from formulabench.plots.partial import crPlots, termplot
from formulabench.plots.scores import plot_scorecard

__all__ = [
    "avPlots", "binnedplot", "coefplot", "crPlots", "multiplot", "plot", "plot_contour", "plot_fits", "plot_predicted",
    "plot_residuals", "plot_scorecard", "rootogram", "termplot",
]  # fmt: skip
