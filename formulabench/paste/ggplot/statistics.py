"""plotnine's statistics, where they must be ours or differ from ggplot2's by default."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, warn
from formulabench.paste.ggplot.styles import plain
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import as_function, run_code
from formulabench.rlang.calls import Function
from formulabench.rlang.coercion import string
from formulabench.rlang.conversion import from_frame, to_frame, to_r
from formulabench.rlang.environments import Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse, parse_script
from formulabench.rlang.tree import Name
from formulabench.rlang.values import cells, flag, number, to_python, whole
from formulabench.rlang.vectors import List, is_text

_SUMMARIES = ("mean_se", "mean_cl_normal", "mean_sdl", "median_hilow")
_LOESS_ROWS = 1_000  # from which ggplot2's default is an additive model

# The curve of a fit at `new`, and its band.
[_LINK, _PLAIN, _CURVE] = parse_script("""
{
    p <- predict(fit, new, se.fit = TRUE); half <- qnorm((1 + level) / 2) * p$se.fit; back <- fit$family$linkinv
    list(y = back(p$fit), ymin = back(p$fit - half), ymax = back(p$fit + half), se = p$se.fit)
}
{
    p <- predict(fit, new, se.fit = TRUE)
    half <- qt((1 + level) / 2, if (is.null(p$df)) df.residual(fit) else p$df) * p$se.fit
    list(y = p$fit, ymin = p$fit - half, ymax = p$fit + half, se = p$se.fit)
}
list(y = if (inherits(fit, "glm")) predict(fit, new, type = "response") else predict(fit, new))
""")


def smoother(session: Session, given: dict[str, Any], largest: int) -> Callable[..., pd.DataFrame]:
    """For one group of `geom_smooth`: the script's method and formula, and then `predict`."""
    method, formula, more = given.get("method"), given.get("formula"), given.get("method_args")
    options = dict(more.items()) if isinstance(more, List) else {}
    if method is None or (is_text(method) and string(method) == "auto"):
        method = "loess" if largest < _LOESS_ROWS else "gam"
    function = session.function_of(method, session.globals)
    name = function.name if isinstance(function, Function) else ""
    if name == "gam":
        options.setdefault("method", to_r("REML"))
        if formula is None:  # ggplot2 has the basis "cs", which is this one with a penalty on the straight line too
            formula, options["select"] = to_r('y ~ s(x, bs = "cr")'), to_r(True)
    if name == "loess" and "span" in given:
        options["span"] = given["span"]
    if not isinstance(formula, Language):
        formula = Language(parse(string(formula or "y ~ x")), session.globals)
    banded, level = flag(given.get("se", True)), given.get("level") or to_r(0.95)

    def compute(data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        if data["x"].nunique() < 2:
            return pd.DataFrame()
        ends = scales.x.dimension() if flag(given.get("fullrange", False)) else (data["x"].min(), data["x"].max())
        new = pd.DataFrame({"x": np.linspace(ends[0], ends[1], whole(given.get("n", 80), 2, 100_000))})
        rows = from_frame(data[data.columns.intersection(["x", "y", "weight"])].astype(float))
        weights = [("weights", Promise(Name("weight"), session.globals, session))] * ("weight" in data)
        try:
            arguments = [(None, formula), ("data", rows), *weights, *options.items()]
            fit = session.apply(function, arguments, None, session.globals)
            code = _CURVE if not banded else _LINK if name in ("glm", "gam", "glm.nb") else _PLAIN
            curve = run_code(session, code, fit=fit, new=from_frame(new), level=level)
        except Refusal:
            raise
        except FormulaBenchError as error:  # as in R, the rest of the plot is still drawn
            warn(f"A curve of geom_smooth() is left out: {error.message}")
            return pd.DataFrame()
        return new.assign(**{key: cells(x) for key, x in curve.items()})

    return compute


def summaries(session: Session, given: dict[str, Any]) -> dict[str, Any]:
    """The functions of `stat_summary`, by plotnine's names."""
    more = given["fun_args"].items() if "fun_args" in given else []

    def calling(f: Any, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        function = as_function(session, f, session.globals)
        return lambda y: convert(function(np.asarray(y, float), dots=more))

    names = {"fun": "fun_y", "fun_min": "fun_ymin", "fun_max": "fun_ymax"}
    names |= {name: name for name in names.values()}
    found = {names[key]: calling(f, lambda x: cells(x).item()) for key, f in given.items() if key in names}
    if found and "fun_data" not in given:
        return {"fun_ymin": lambda y: np.nan, "fun_ymax": lambda y: np.nan, **found}
    f = given.get("fun_data") or to_r("mean_se")
    if (name := string(f) if is_text(f) else getattr(f, "name", "")) in _SUMMARIES:
        options = {"confidence_interval" if key == "conf.int" else key: number(x) for key, x in more}
        return {"fun_data": name, "fun_args": options}
    return {"fun_data": calling(f, lambda x: to_frame(x if isinstance(x, List) else to_r(plain(x))).copy())}


def curve(session: Session, given: dict[str, Any]) -> dict[str, Any]:
    """The function of `stat_function`, which plotnine calls on one number at a time."""
    function = as_function(session, given.get("fun"), session.globals)
    more = [(name or None, x) for name, x in given["args"].items()] if "args" in given else []
    return {"fun": lambda x: cells(function(np.atleast_1d(x).astype(float), dots=more)).squeeze(), "args": None}


def statistic(base: Any, smooth: Callable[..., pd.DataFrame] | None, later: dict[str, Promise]) -> Any:
    """A subclass of one of plotnine's. It adds a column `after_y` for each aesthetic such as `y = after_stat(n)`."""

    class Statistic(base):  # type: ignore[misc]
        def compute_group(self, data: pd.DataFrame, scales: Any) -> pd.DataFrame:
            if smooth:
                return smooth(data, scales)
            if base.__name__ == "stat_bin" and not self.params["binwidth"] and self.params["boundary"] is None:
                given, self.params = self.params, {**self.params}
                if given["center"] is None:  # ggplot2 centres the first bin on the least value
                    self.params["center"] = scales.x.dimension()[0]
                try:
                    return super().compute_group(data, scales)
                finally:
                    self.params = given
            return super().compute_group(data, scales)

        def compute_layer(self, data: pd.DataFrame, layout: Any) -> pd.DataFrame:
            out = super().compute_layer(data, layout)
            return out.assign(**{f"after_{key}": _after(x, out) for key, x in later.items()})

    return Statistic


def _after(promise: Promise, computed: pd.DataFrame) -> Any:
    columns = dict(from_frame(computed).items())
    values = to_python(promise.within(columns | {f"..{name}..": x for name, x in columns.items()}))
    return values[0] if len(values) == 1 else values
