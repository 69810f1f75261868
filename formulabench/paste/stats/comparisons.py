"""Bindings for the functions of this package that R lacks. They keep their names and arguments from Python."""

from typing import Any

import formulabench as fb
from formulabench.comparison.scorecard import Verdict
from formulabench.models.abilities import Forecast, needing
from formulabench.options import options_of
from formulabench.paste.delegating import delegate, several, to_option
from formulabench.paste.fitting import bind_model
from formulabench.rlang.calls import Callback, binder
from formulabench.rlang.classes import expose
from formulabench.rlang.conversion import to_frame
from formulabench.search.bootstrap import Stability

bind = binder("This package's own")
expose(Verdict, fields="best sentences votes")
expose(Stability, fields="fit models terms")
expose(Forecast, fields="MAD MAPE MSD seasonal")


def _signature(name: str) -> str:
    return " ".join(option for option in options_of(getattr(fb, name)) if option != "ax")


_OF_SEVERAL = """best compare cross_validate drop_in_deviance model_table verdict
plot_contour plot_fits plot_predicted plot_residuals"""
for _name in _OF_SEVERAL.split():
    bind(_name, f"~... {_signature(_name)}")(several(getattr(fb, _name)))
bind("plot_scorecard", f"~... {_signature('compare')}")(several(fb.plot_scorecard))
for _name in ("binned_residuals", "confusion", "outliers", "trend", "trend_analysis"):
    bind(_name, _signature(_name))(delegate(getattr(fb, _name)))

_ROWS = "subset na.action contrasts"
bind_model("gp", f"formula data {_ROWS}", fb.gp)
bind_model("rbf", f"formula data kernel centres width penalty weights {_ROWS}", fb.rbf)
bind_model("ridge", f"formula data penalty weights {_ROWS}", fb.ridge)


@bind("forecast")
def forecast(object: Any, h: int = 1, level: float = 0.95) -> Any:
    return needing(Forecast, object, "forecast()").forecast(h, level)


@bind("stability")
def stability(search: Callback, data: Any, times: int = 100, seed: Any = 0) -> Any:
    return fb.stability(lambda rows: search(rows), to_frame(data), times, seed=to_option(seed))
