"""The scorecard's statistics: one entry each, in one table."""

import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from formulabench.comparison.criteria import PENALTIES
from formulabench.comparison.measures import Blank, Measures, deviance_kind, or_blank
from formulabench.engine.families import Proportion
from formulabench.errors import FormulaBenchError, one_of, unknown
from formulabench.models.distributions import f_tail
from formulabench.models.fit import Fit

if TYPE_CHECKING:
    from formulabench.comparison.comparison import Comparison

Compute = Callable[[Measures, "Comparison"], Any]
Conflict = Callable[["Comparison"], str | None]


@dataclass(frozen=True)
class Statistic:
    name: str
    label: str
    better: str | None  # "lower" or "higher"; None for one that describes a model and does not rank it
    compute: Compute  # may raise Blank
    applies: Callable[[Measures], bool] = lambda _: True
    needs: str = ""  # where it applies, in words
    conflict: Conflict = lambda _: None  # why it cannot rank these models together, if it cannot
    ballot: str = ""  # statistics that say the same thing share one vote


def _same_baseline(comparison: "Comparison") -> str | None:
    models = comparison.measures.values()
    if len({m.intercept for m in models}) > 1:
        return "models with and without an intercept are measured from different baselines"
    if len({m.fit.design.recipe.offset for m in models}) > 1:
        return "models with different offsets are measured from different baselines"
    return None


def _same_deviance(comparison: "Comparison") -> str | None:
    if len({(deviance_kind(m.fit.family), m.scale.steps) for m in comparison.measures.values()}) > 1:
        return "the models' families or response scales differ"
    return None if comparison.weighted else "the models' weights differ"


def _same_test(comparison: "Comparison") -> str | None:
    return _same_baseline(comparison) or _same_deviance(comparison)


def _away_from_zero(comparison: "Comparison") -> str | None:
    near = next(iter(comparison.measures.values())).near_zero
    return "it is inflated by responses near zero. Use MAD or MSD" if near else None


def _mape(m: Measures, _: "Comparison") -> float:
    if not m.tally.smallest:
        raise Blank("a response is zero")
    return 100 * m.tally.relative / m.n


def _f(m: Measures, _: "Comparison") -> float:
    if not (slopes := m.fit.rank - m.intercept):
        raise Blank("there is no term to test")
    m.spare()
    explained = getattr(m.fit, "explained", None) or m.fit.null_deviance - m.fit.deviance  # type: ignore[attr-defined]
    return explained / slopes / np.float64(m.fit.deviance / m.fit.df_residual)


def _f_tail(m: Measures, comparison: "Comparison") -> float:
    return f_tail(_f(m, comparison), m.fit.rank - m.intercept, m.fit.df_residual)


def _condition(m: Measures, _: "Comparison") -> float:
    if not m.fit.rank:
        raise Blank("there are no coefficients")
    return np.linalg.cond(m.r_factor)


def _minus_twice_log_likelihood(m: Measures, comparison: "Comparison") -> float:
    if comparison.likelihood_problem:
        raise Blank(comparison.likelihood_problem)
    if not comparison.has_likelihood(m):
        raise Blank("the transform has no density at some responses, as a root has none at zero")
    if m.fit.family.likelihood == "density":
        m.spare()
    return -2 * (m.log_likelihood + (m.log_jacobian if np.isfinite(m.log_jacobian) else 0))


def _criterion(name: str) -> Compute:
    def compute(m: Measures, comparison: "Comparison") -> float:
        fitted = _minus_twice_log_likelihood(m, comparison)
        if name == "AICc":
            m.spare(m.fit.parameters - m.p + 1)
        return fitted + PENALTIES[name](m.fit.parameters, m.n)

    return compute


def _delta(name: str) -> Compute:
    return lambda m, comparison: comparison.value(name, m) - np.nanmin(comparison.column(name))


def _weight(m: Measures, comparison: "Comparison") -> float:
    return np.exp(-comparison.value("delta_AICc", m) / 2) / np.nansum(np.exp(-comparison.column("delta_AICc") / 2))


def _dispersion(m: Measures, _: "Comparison") -> float:
    spare = m.spare()
    return m.fit.estimate.dispersion if m.fit.family.estimates_dispersion else m.tally.pearson / spare


def _is_quasi(m: Measures) -> bool:
    return m.generalized and not m.fit.family.likelihood


def _qaic(m: Measures, comparison: "Comparison") -> float:
    """Every model is scaled by the dispersion of the largest, which counts as a parameter."""
    quasi = [other for other in comparison.measures.values() if _is_quasi(other)]
    dispersion = _dispersion(max(quasi, key=lambda other: other.p), comparison)
    if all(np.isfinite(other.count_likelihood) for other in quasi):
        return -2 * m.count_likelihood / max(dispersion, 1) + 2 * (m.p + 1)
    return m.fit.deviance / np.float64(dispersion) + 2 * (m.p + 1)


def _is_binary(m: Measures) -> bool:
    return isinstance(m.fit.family, Proportion) and not m.tally.fractions


def _likely(name: str, label: str, compute: Compute, ballot: str = "", better: str = "lower") -> Statistic:
    def applies(m: Measures) -> bool:
        return not np.isnan(m.fit.log_likelihood)

    return Statistic(name, label, better, compute, applies, "a likelihood", lambda c: c.likelihood_problem, ballot)


_SQUARES: dict[str, Any] = {"applies": lambda m: m.normal, "needs": "a linear model"}
_R2: dict[str, Any] = {**_SQUARES, "conflict": _same_baseline}
_TEST: dict[str, Any] = {"applies": lambda m: m.least_squares, "needs": "least squares", "conflict": _same_test}
_GLM: dict[str, Any] = {"applies": lambda m: m.generalized or m.least_squares, "needs": "lm() or glm()"}
_BINARY: dict[str, Any] = {"applies": _is_binary, "needs": "a binomial model of a yes-or-no response"}

_BUILT_IN = [
    Statistic("n", "Observations", None, lambda m, _: m.n),
    Statistic("parameters", "Parameters", None, lambda m, _: m.p),
    Statistic("RSS", "Residual sum of squares", "lower", lambda m, _: m.rss),
    Statistic("SST", "Total sum of squares", None, lambda m, _: m.sst),
    Statistic("RMSE", "RMSE", "lower", lambda m, _: np.sqrt(m.rss / m.spare())),
    Statistic("PRESS_RMSE", "PRESS RMSE", "lower", lambda m, _: np.sqrt(m.press / m.n), **_SQUARES),
    Statistic("weighted_PRESS", "Weighted PRESS", "lower", lambda m, _: np.sqrt(m.press / m.spare(1)), **_SQUARES),
    Statistic("GCV", "GCV", "lower", lambda m, _: m.n * m.rss / m.spare() ** 2, **_SQUARES),
    Statistic("R2", "R²", "higher", lambda m, _: 1 - m.rss / m.sst, **_R2),
    Statistic(
        "adj_R2", "Adjusted R²", "higher", lambda m, _: 1 - m.rss / m.spare() / m.sst * (m.n - m.intercept), **_R2
    ),
    Statistic("PRESS_R2", "PRESS R²", "higher", lambda m, _: 1 - m.press / m.sst, **_R2),
    Statistic("F", "F", "higher", _f, **_TEST),
    Statistic("p_value", "p-value of F", "lower", _f_tail, **_TEST),
    _likely("neg2LogL", "−2 log L", _minus_twice_log_likelihood),
    *(_likely(name, name, _criterion(name), name[:3]) for name in PENALTIES),
    *(_likely(f"delta_{name}", f"Δ{name}", _delta(name), name[:3]) for name in PENALTIES),
    _likely("weight", "Akaike weight", _weight, "AIC", "higher"),
    Statistic("DW", "Durbin-Watson", None, lambda m, _: m.durbin_watson, **_SQUARES),
    Statistic("cond", "Condition number", "lower", _condition, lambda m: m.fit.kind != "gp", "a model matrix"),
    Statistic("MAPE", "MAPE", "lower", _mape, conflict=_away_from_zero),
    Statistic("MAD", "MAD", "lower", lambda m, _: m.tally.absolute / m.n),
    Statistic("MSD", "MSD", "lower", lambda m, _: m.tally.plain_squares / m.n),
    Statistic(
        "box_cox", "Box-Cox power", None, lambda m, _: m.scale.power, lambda m: m.scale.power < np.inf, "a power"
    ),
    Statistic("deviance", "Deviance", "lower", lambda m, _: m.fit.deviance, **_GLM, conflict=_same_deviance),
    Statistic("dispersion", "Dispersion", None, _dispersion, **_GLM),
    Statistic(
        "pseudo_R2",
        "Pseudo-R²",
        "higher",
        lambda m, _: 1 - m.fit.deviance / np.float64(m.fit.null_deviance),  # type: ignore[attr-defined]
        **_GLM,
        conflict=_same_test,
    ),
    Statistic("QAIC", "QAIC", "lower", _qaic, _is_quasi, "a quasi family", _same_deviance, "AIC"),
    Statistic("Brier", "Brier score", "lower", lambda m, _: m.rss / m.tally.weight, **_BINARY),
    Statistic("AUC", "AUC", "higher", lambda m, _: m.auc, **_BINARY),
    Statistic("validation_RMSE", "Validation RMSE", "lower", lambda m, comparison: comparison.validated(m)),
    Statistic("cv", "Cross-validated loss", "lower", lambda m, comparison: comparison.cross_validated(m)),
]
STATISTICS = {statistic.name: statistic for statistic in _BUILT_IN}


def plain_name(name: Any) -> str:
    """Without what spellings differ in, so that "Adjusted R²", "adj.r.squared" and "adj_R2" are one name."""
    letters = re.sub(r"[\W_]", "", str(name).lower().replace("²", "2"))
    return re.sub("rsq(uared)?", "r2", letters).replace("adjusted", "adj")


def find_statistic(name: Any) -> Statistic:
    """By its name or its label."""
    if isinstance(name, str) and name in STATISTICS:
        return STATISTICS[name]
    for statistic in STATISTICS.values():
        if plain_name(name) in (plain_name(statistic.name), plain_name(statistic.label)):
            return statistic
    if plain_name(name) == "press":
        return STATISTICS["PRESS_RMSE"]
    raise unknown("statistic", name, STATISTICS)


def find_statistics(names: Any) -> list[Statistic]:
    """One name or several."""
    many = isinstance(names, Sequence | np.ndarray | set) and not isinstance(names, str)
    if many and not len(names):
        raise FormulaBenchError('Name at least one statistic, such as "AICc".')
    return list(dict.fromkeys(map(find_statistic, names if many else [names])))


def add_statistic(
    name: str,
    compute: Callable[[Fit], float] | None,
    better: str | None = "lower",
    *,
    label: str | None = None,
    applies: Callable[[Fit], bool] | None = None,
) -> None:
    """Add a statistic of your own, for `statistics=` and `by=` to name. Adding a name again replaces it.

    `compute` takes a fit. `better` is "lower", "higher", or None for one that does not rank. Where `applies` says no,
    the cell is blank. With None for `compute`, the statistic is removed.

    >>> fb.add_statistic("worst", lambda fit: fb.residuals(fit).abs().max(), label="Largest residual")
    >>> round(float(fb.compare(fb.lm("mpg ~ wt", fb.data("mtcars")), statistics="worst")["worst"].iloc[0]), 2)
    6.87
    >>> fb.add_statistic("worst", None)
    """
    if not (isinstance(name, str) and name and (compute is None or callable(compute))):
        raise FormulaBenchError("A statistic needs a name, and a function from a fit to a number.")
    if name in ("all", "choice", *(statistic.name for statistic in _BUILT_IN)):
        raise FormulaBenchError(f"The name {name!r} is taken. Choose another.")
    if compute is None:
        STATISTICS.pop(name, None)
        return

    def number(m: Measures, _: "Comparison") -> float:
        if not isinstance(value := or_blank(compute, m.fit), numbers.Real | None):
            raise FormulaBenchError(f"The statistic {name} must give one number, not a {type(value).__name__}.")
        return np.nan if value is None else float(value)

    STATISTICS[name] = Statistic(
        name,
        label or name,
        None if better is None else one_of("direction", better, ["lower", "higher"]),
        number,
        lambda m: applies is None or applies(m.fit),
        "another kind of model",
    )
