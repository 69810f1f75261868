"""The profile of a Box-Cox power."""

from typing import Any

import numpy as np

from formulabench.kinds.box_cox import BoxCox
from formulabench.plots import style
from formulabench.plots.dispatch import picture


@picture.register
def plot_profile(result: BoxCox, *, ax: Any = None) -> Any:
    """The log-likelihood of each power, with the best one and its interval marked."""
    figure, axes = style.panel(ax)
    lower, upper = result.interval
    marks = {result.power: result.maximum} | {end: result.cutoff for end in result.interval if np.isfinite(end)}
    marks = {x: y for x, y in marks.items() if result.x.min() <= x <= result.x.max()}
    profile = dict(zip(result.x, result.y, strict=True)) | marks
    axes.plot(sorted(profile), [profile[x] for x in sorted(profile)], color=style.BLUE)
    for x in marks:
        axes.axvline(x, color=style.RED, linestyle="-" if x == result.power else ":", linewidth=1)
    axes.axhline(result.cutoff, color=style.GREY, linestyle=":", linewidth=1)
    found = f"Power {result.power:.3g}, with a {100 * result.level:g}% interval of {lower:.3g} to {upper:.3g}"
    style.label(axes, result.formula, found, "log-Likelihood")
    return figure
