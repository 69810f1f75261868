"""plotnine's statistics, where they must be ours or differ from ggplot2's by default."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.descriptive import plotting_positions
from formulabench.errors import FormulaBenchError, warn
from formulabench.paste.ggplot.styles import plain
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import as_function, define, run_code
from formulabench.rlang.calls import Function
from formulabench.rlang.coercion import string
from formulabench.rlang.conversion import from_frame, to_frame, to_r
from formulabench.rlang.environments import Language, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse, parse_script
from formulabench.rlang.tree import Name
from formulabench.rlang.values import cells, flag, to_python, whole
from formulabench.rlang.vectors import List, is_text

Compute = Callable[[pd.DataFrame, Any], pd.DataFrame]  # from the rows of one group, and the scales of its panel
MAX_POINTS = 10_000  # of a curve, or bins of a histogram
# The arguments that ggplot2 gives a method: always, and where the script has no formula. Its basis "cs" is "cr" with a
# penalty on the straight line too.
_DEFAULTS = {"gam": ({"method": "REML"}, {"formula": 'y ~ s(x, bs = "cr")', "select": True})}
_LOESS_ROWS = 1_000  # from which ggplot2's default is an additive model

# The curve of a fit at `new`, and its band.
[_BAND, _CURVE] = parse_script("""
{
    p <- predict(fit, new, se = TRUE); linked <- inherits(fit, c("glm", "gam")); upper <- (1 + level) / 2
    back <- if (linked) fit$family$linkinv else identity
    half <- p$se.fit * if (linked) qnorm(upper) else qt(upper, if (is.null(p$df)) df.residual(fit) else p$df)
    list(y = back(p$fit), ymin = back(p$fit - half), ymax = back(p$fit + half), se = p$se.fit)
}
list(y = if (inherits(fit, c("glm", "gam"))) predict(fit, new, type = "response") else predict(fit, new))
""")
define(  # plotnine's own divide a variance by n
    "ggplot2",
    """
    mean_sdl <- function(x, mult = 2) with(list(y = mean(x, na.rm = TRUE), half = mult * sd(x, na.rm = TRUE)),
        data.frame(y, ymin = y - half, ymax = y + half))
    mean_se <- function(x, mult = 1) mean_sdl(x, mult / sqrt(sum(!is.na(x))))
    mean_cl_normal <- function(x, conf.int = 0.95) mean_se(x, qt((1 + conf.int) / 2, max(1, sum(!is.na(x)) - 1)))
    """,
)


def points(given: dict[str, Any], default: int) -> int:
    return whole(given.get("n", default), 2, MAX_POINTS)


def smoother(session: Session, given: dict[str, Any], largest: int) -> Compute:
    """For one group of `geom_smooth`: the script's method and formula, and then `predict`."""
    method, formula, more = given.get("method"), given.get("formula"), given.get("method_args")
    options = dict(more.items()) if isinstance(more, List) else {}
    if method is None or (is_text(method) and string(method) == "auto"):
        method = "loess" if largest < _LOESS_ROWS else "gam"
    function = session.function_of(method, session.globals)
    name = function.name if isinstance(function, Function) else ""
    always, usual = _DEFAULTS.get(name, ({}, {}))
    options = {key: to_r(x) for key, x in (always | (usual if formula is None else {})).items()} | options
    formula = options.pop("formula", formula)
    if name == "loess" and "span" in given:
        options["span"] = given["span"]
    if not isinstance(formula, Language):
        formula = Language(parse(string(formula or "y ~ x")), session.globals)
    banded, level = flag(given.get("se", True)), given.get("level") or to_r(0.95)

    def compute(data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        if data["x"].nunique() < 2:
            return pd.DataFrame()
        ends = scales.x.dimension() if flag(given.get("fullrange", False)) else (data["x"].min(), data["x"].max())
        new = pd.DataFrame({"x": np.linspace(ends[0], ends[1], points(given, 80))})
        rows = from_frame(data[data.columns.intersection(["x", "y", "weight"])].astype(float))
        weights = [("weights", Promise(Name("weight"), session.globals, session))] * ("weight" in data)
        try:
            arguments = [(None, formula), ("data", rows), *weights, *options.items()]
            fit = session.apply(function, arguments, None, session.globals)
            curve = run_code(session, _BAND if banded else _CURVE, fit=fit, new=from_frame(new), level=level)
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
    f = given.get("fun_data") or session.functions["mean_se"]
    return {"fun_data": calling(f, lambda x: to_frame(x if isinstance(x, List) else to_r(plain(x))).copy())}


def curve(session: Session, given: dict[str, Any]) -> Compute:
    """For `stat_function`. plotnine's own would call the script's function on one number at a time."""
    function = as_function(session, given.get("fun"), session.globals)
    more = [(name or None, x) for name, x in given["args"].items()] if "args" in given else []

    def compute(data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        ends = scales.x.transform(cells(given["xlim"])) if "xlim" in given else scales.x.dimension()
        x = np.linspace(ends[0], ends[1], points(given, 101))
        values = cells(function(np.asarray(scales.x.inverse(x), float), dots=more))
        if len(values) not in (1, len(x)):
            raise FormulaBenchError(f"The function must give one value, or one for each x, not {len(values)}.")
        return pd.DataFrame({"x": x, "fx": np.resize(values, len(x))})

    return compute


def quantiles(given: dict[str, Any], line: bool) -> Compute:
    """For `stat_qq` and its line, where plotnine has other plotting positions and other quartiles."""
    if given.keys() & {"distribution", "dparams", "quantiles", "line_p"}:
        raise Refusal("A Q-Q plot has the normal distribution only. Compute the quantiles, and use geom_point().")
    from scipy.special import ndtri

    def compute(data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        sample = np.sort(data["sample"].dropna())
        x = ndtri(plotting_positions(np.arange(1, len(sample) + 1), len(sample)))
        if not line:
            return pd.DataFrame({"sample": sample, "theoretical": x})
        through = np.polyfit(ndtri([0.25, 0.75]), np.quantile(sample, [0.25, 0.75]), 1)
        return pd.DataFrame({"x": x[[0, -1]], "y": np.polyval(through, x[[0, -1]])})

    return compute


def density(session: Session, given: dict[str, Any]) -> Compute:
    """For `stat_density`, by the script's own `density`. plotnine's has another bandwidth."""
    if "bounds" in given:
        raise Refusal("The bounds of a density are not supported.")
    options = {key: given[key] for key in ("bw", "adjust", "kernel") if key in given}

    def compute(data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        if len(data := data.dropna(subset="x")) < 2:
            return pd.DataFrame()
        x, weights = data["x"].to_numpy(float), np.asarray(data.get("weight", np.ones(len(data))), float)
        low, high = (x.min(), x.max()) if flag(given.get("trim", False)) else scales.x.dimension()
        own = {"x": x, "weights": weights / weights.sum(), "from": low, "to": high, "n": points(given, 512)}
        found = session.built_in("density", session.globals, **own, **options)
        at, y = (cells(found.get(key)) for key in "xy")
        return pd.DataFrame({"x": at, "density": y, "scaled": y / y.max(), "count": y * len(x), "n": len(x)})

    return compute


def statistic(base: Any, compute: Compute | None, later: dict[str, Promise]) -> Any:
    """A subclass of one of plotnine's. It adds a column `after_y` for each aesthetic such as `y = after_stat(n)`."""

    class Statistic(base):  # type: ignore[misc]
        def compute_group(self, data: pd.DataFrame, scales: Any) -> pd.DataFrame:
            if base.__name__ == "stat_bin":
                return _binned(base, self.params, data, scales)
            return (compute or super().compute_group)(data, scales)

        def compute_layer(self, data: pd.DataFrame, layout: Any) -> pd.DataFrame:
            out = super().compute_layer(data, layout)
            return out.assign(**{f"after_{key}": _after(x, out) for key, x in later.items()})

    return Statistic


def _binned(base: Any, options: dict[str, Any], data: pd.DataFrame, scales: Any) -> pd.DataFrame:
    """As in ggplot2, the first bin is centred on the least value, and rounding never moves a value across an edge."""
    breaks = options["breaks"]
    low, high = scales.x.dimension() if breaks is None else scales.x.transform(np.sort(breaks)[[0, -1]])
    margin = 1e-10 * (high - low)
    nudged = (data["x"] + margin * (1 if options["closed"] == "left" else -1)).clip(low + margin, high - margin)
    data = data.assign(x=nudged.where(data["x"].between(low, high), data["x"]))
    whole(int((high - low) / options["binwidth"] if options["binwidth"] else options["bins"]), 0, MAX_POINTS)
    if all(options[key] is None for key in ("binwidth", "boundary", "center")):
        options = options | {"center": low}
    return base(**{key: options[key] for key in base.DEFAULT_PARAMS}).compute_group(data, scales)


def _after(promise: Promise, computed: pd.DataFrame) -> Any:
    columns = dict(from_frame(computed).items())
    values = to_python(promise.within(columns | {f"..{name}..": x for name, x in columns.items()}))
    return values[0] if len(values) == 1 else values
