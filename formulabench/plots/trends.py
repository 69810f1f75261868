"""Pictures of a trend."""

from typing import Any

import pandas as pd

from formulabench.models.abilities import Forecast
from formulabench.plots import style
from formulabench.plots.dispatch import picture

_MARKED = 200  # values; a longer series is a bare line


def _times(index: pd.Index) -> Any:
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None)  # or the ticks would be in UTC
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


@picture.register
def plot_trend(result: Forecast, h: int | None = None, *, level: float = 0.95, ax: Any = None) -> Any:
    """The data, the fit, the three measures, and a forecast of `h` steps: by default, a fifth as many as there are."""
    from matplotlib.dates import ConciseDateFormatter

    series, timeline = result.series, result.timeline
    ahead = None if h == 0 else result.forecast(max(1, len(series) // 5) if h is None else h, level)
    figure, axes = style.panel(ax)
    x = _times(series.index) if timeline.labelled else timeline.t
    marker = "o" if len(series) <= _MARKED else None
    shown: dict[str, Any] = {
        "Actual": axes.plot(x, series.to_numpy(), color=style.GREY, marker=marker, markersize=3, linewidth=0.8)[0],
        f"Fit ({result.kind})": axes.plot(x, result.fitted_values.to_numpy(), color=style.BLUE)[0],
    }
    if ahead is not None:
        x = _times(ahead.index)
        shown["Forecast"] = axes.plot(x, ahead["fit"], "--", color=style.RED, marker=marker, markersize=3)[0]
        band = axes.fill_between(x, ahead["lwr"], ahead["upr"], color=style.RED, alpha=0.15)
        shown[f"{100 * level:g}% prediction interval"] = band
    if x.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    else:
        axes.locator_params(axis="x", integer=True)
    names = [None if name is None else str(name) for name in (timeline.name, series.name)]
    style.label(axes, result.equation, *names)
    style.legend(axes, shown, title=result.measures, title_fontsize="small", alignment="left")
    style.footnote(figure, [*result.notes, *result.caveats()], ax)
    return figure
