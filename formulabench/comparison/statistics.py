"""The scorecard's statistics: one entry each, in one table."""

import numbers
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from formulabench.collection.jacobian import density_problem, log_jacobian
from formulabench.collection.validity import has_likelihood
from formulabench.comparison.comparison import Comparison, Statistic
from formulabench.comparison.measures import Blank, Measures, or_blank
from formulabench.errors import FormulaBenchError, one_of, unknown
from formulabench.models.abilities import Multilevel, Nonlinear
from formulabench.models.distributions import f_tail
from formulabench.models.fit import Fit
from formulabench.models.likelihood import CRITERIA, akaike_weights, criterion
from formulabench.models.losses import SQUARED, Loss, deviance_loss
from formulabench.models.shared_factors import column_basis
from formulabench.options import checks_options
from formulabench.resampling.scores import AUC

Compute = Callable[[Measures, Comparison], Any]


def _same_baseline(comparison: Comparison) -> str | None:
    models = comparison.measures.values()
    if len({m.intercept for m in models}) > 1:
        return "models with and without an intercept are measured from different baselines"
    if len({m.fit.design.recipe.offset for m in models}) > 1:
        return "models with different offsets are measured from different baselines"
    return None


def _same_deviance(comparison: Comparison) -> str | None:
    if len({(m.fit.family and deviance_loss(m.fit.family), m.scale.steps) for m in comparison.measures.values()}) > 1:
        return "the models' families or response scales differ"
    return None if comparison.weighted else "the models' weights differ"


def _same_test(comparison: Comparison) -> str | None:
    return _same_baseline(comparison) or _same_deviance(comparison)


def _away_from_zero(comparison: Comparison) -> str | None:
    return next((m.mape_problem for m in comparison.measures.values() if m.centred), None)


def _mape(m: Measures, _: Comparison) -> float:
    if not m.row_sums.smallest:
        raise Blank("a response is zero")
    return 100 * m.row_sums.relative / m.n


def _f(m: Measures) -> tuple[float, int]:
    assert m.by_deviance
    if m.fit.rank == m.intercept:
        raise Blank("there is no term to test")
    m.spare()
    return m.by_deviance.overall_f()


def _condition(m: Measures, _: Comparison) -> float:
    if not m.fit.rank:
        raise Blank("there are no coefficients")
    if isinstance(m.fit, Nonlinear):
        raise Blank("the parameters of a curve have no columns")
    return np.linalg.cond(column_basis(m.fit.design).r_factor)


def _log_likelihood(m: Measures, comparison: Comparison) -> float:
    """In the original units; or, if the ranked models share a transform that has no density there, on its scale."""
    if not has_likelihood(m.fit):
        raise Blank("some responses are impossible under the model, as fractions are for counts")
    if m.name not in (ranked := comparison.ranked):
        problems = (density_problem(comparison.fits[other], m.fit) for other in ranked)
        raise Blank(next(filter(None, problems), comparison.likelihood_problem) or "its likelihood is of another kind")
    if m.fit.likelihood.measure == "density":
        m.spare()
    jacobian = 0 if m.scale.plain else log_jacobian(m.fit)
    return m.log_likelihood + (jacobian if np.isfinite(jacobian) else 0)


def _criterion(name: str) -> Compute:
    def compute(m: Measures, comparison: Comparison) -> float:
        value, df = _log_likelihood(m, comparison), m.fit.likelihood_df
        if name == "AICc":
            m.spare(df - m.p + 1)
        return criterion(name, value, df, m.n)

    return compute


def _delta(name: str) -> Compute:
    return lambda m, comparison: STATISTICS[name].value(m, comparison) - np.nanmin(STATISTICS[name].column(comparison))


def _weight(m: Measures, comparison: Comparison) -> float:
    STATISTICS["AICc"].value(m, comparison)  # or why it has none
    return akaike_weights(STATISTICS["AICc"].column(comparison))[list(comparison.measures).index(m.name)]


def _dispersion(m: Measures, _: Comparison) -> float:
    spare = m.spare()
    return m.fit.parameters.dispersion if m.fit.family.estimates_dispersion else m.row_sums.pearson / spare


def _is_quasi(m: Measures) -> bool:
    return bool(m.by_deviance) and not m.fit.likelihood


def _qaic(m: Measures, comparison: Comparison) -> float:
    """Every model is scaled by the dispersion of the largest, which counts as a parameter."""
    quasi = [other for other in comparison.measures.values() if _is_quasi(other)]
    dispersion = _dispersion(max(quasi, key=lambda other: other.p), comparison)
    counts = {other.name: other.by_deviance.quasi_log_likelihood for other in quasi if other.by_deviance}
    if np.isfinite(list(counts.values())).all():
        return criterion("AIC", counts[m.name] / max(dispersion, 1), m.p + 1, m.n)
    return criterion("AIC", -m.fit.deviance / np.float64(2 * dispersion), m.p + 1, m.n)


def _pseudo_r2(m: Measures, _: Comparison) -> float:
    assert m.by_deviance
    return 1 - m.fit.deviance / np.float64(m.by_deviance.null_deviance)


def _loss(comparison: Comparison) -> Loss:
    if comparison.loss is None:
        raise Blank("no loss compares these predictions with the response")
    return comparison.loss


def _cv(m: Measures, comparison: Comparison) -> float:
    return comparison.held_out.cross_validated(m.name, _loss(comparison), comparison.weighted, comparison.whole)


def _cv_auc(m: Measures, comparison: Comparison) -> float:
    return comparison.held_out.cross_validated(m.name, AUC, comparison.weighted, comparison.whole)


def _of_likelihood(name: str, label: str, compute: Compute, vote: str = "", better: str = "lower") -> Statistic:
    return Statistic(
        name,
        label,
        better,
        compute,
        lambda m: bool(m.fit.likelihood),
        "a likelihood",
        lambda c: c.likelihood_problem,
        vote,
    )


def _share(name: str, label: str, key: str) -> Statistic:
    """Of the variance. These describe one model, and rank none."""
    return Statistic(
        name,
        label,
        None,
        lambda m, _: m.fit.variance_shares[key],
        lambda m: isinstance(m.fit, Multilevel),
        "random effects",
    )  # type: ignore[attr-defined]


_ERRORS: dict[str, Any] = {"applies": lambda m: m.centred, "needs": "a model of the mean or the median"}
_SQUARES: dict[str, Any] = {"applies": lambda m: m.linear, "needs": "a linear model"}
_R2: dict[str, Any] = {**_SQUARES, "conflict": _same_baseline}
_TEST: dict[str, Any] = {"applies": lambda m: m.least_squares, "needs": "least squares", "conflict": _same_test}
_GLM: dict[str, Any] = {"applies": lambda m: bool(m.by_deviance), "needs": "lm() or glm()"}
_BINARY: dict[str, Any] = {
    "applies": lambda m: m.centred and m.fit.response == "binomial" and not m.row_sums.fractions,
    "needs": "a binomial model of a yes-or-no response",
}

_BUILT_IN = [
    Statistic("n", "Observations", None, lambda m, _: m.n),
    Statistic("parameters", "Parameters", None, lambda m, _: m.counted),
    Statistic("RSS", "Residual sum of squares", "lower", lambda m, _: m.rss, **_ERRORS),
    Statistic("SST", "Total sum of squares", None, lambda m, _: m.sst, **_ERRORS),
    Statistic("RMSE", "RMSE", "lower", lambda m, _: np.sqrt(m.rss / m.spare()), **_ERRORS),
    Statistic("PRESS_RMSE", "PRESS RMSE", "lower", lambda m, _: np.sqrt(m.press / m.n), **_SQUARES),
    Statistic("weighted_PRESS", "Weighted PRESS", "lower", lambda m, _: np.sqrt(m.press / m.spare(1)), **_SQUARES),
    Statistic("GCV", "GCV", "lower", lambda m, _: m.n * m.rss / m.spare() ** 2, **_SQUARES),
    Statistic("R2", "R²", "higher", lambda m, _: 1 - m.rss / m.sst, **_R2),
    Statistic(
        "adj_R2", "Adjusted R²", "higher", lambda m, _: 1 - m.rss / m.spare() / m.sst * (m.n - m.intercept), **_R2
    ),
    Statistic("PRESS_R2", "PRESS R²", "higher", lambda m, _: 1 - m.press / m.sst, **_R2),
    _share("marginal_R2", "Marginal R²", "marginal"),
    _share("conditional_R2", "Conditional R²", "conditional"),
    _share("ICC", "ICC", "ICC"),
    Statistic("F", "F", "higher", lambda m, _: _f(m)[0], **_TEST),
    Statistic("p_value", "p-value of F", "lower", lambda m, _: f_tail(*_f(m), m.fit.df_residual), **_TEST),
    _of_likelihood("neg2LogL", "−2 log L", lambda m, comparison: -2 * _log_likelihood(m, comparison)),
    *(_of_likelihood(name, name, _criterion(name), name[:3]) for name in CRITERIA),
    *(_of_likelihood(f"delta_{name}", f"Δ{name}", _delta(name), name[:3]) for name in CRITERIA),
    _of_likelihood("weight", "Akaike weight", _weight, "AIC", "higher"),
    Statistic("DW", "Durbin-Watson", None, lambda m, _: m.durbin_watson, **_SQUARES),
    Statistic("cond", "Condition number", "lower", _condition, lambda m: bool(len(m.fit.parameters)), "coefficients"),
    Statistic("MAPE", "MAPE", "lower", _mape, **_ERRORS, conflict=_away_from_zero),
    Statistic("MAD", "MAD", "lower", lambda m, _: m.row_sums.absolute / m.n, **_ERRORS),
    Statistic("MSD", "MSD", "lower", lambda m, _: m.row_sums.plain_squares / m.n, **_ERRORS),
    Statistic("check_loss", "Check loss", "lower", lambda m, _: m.mean_loss, lambda m: bool(m.fit.tau), "a quantile"),
    Statistic(
        "box_cox",
        "Box-Cox power",
        None,
        lambda m, _: m.fit.scale.power,
        lambda m: m.fit.scale.power < np.inf,
        "a power",
    ),
    Statistic("deviance", "Deviance", "lower", lambda m, _: m.fit.deviance, **_GLM, conflict=_same_deviance),
    Statistic("dispersion", "Dispersion", None, _dispersion, **_GLM),
    Statistic("pseudo_R2", "Pseudo-R²", "higher", _pseudo_r2, **_GLM, conflict=_same_test),
    Statistic("QAIC", "QAIC", "lower", _qaic, _is_quasi, "a quasi family", _same_deviance, "AIC"),
    Statistic("Brier", "Brier score", "lower", lambda m, _: m.rss / m.row_sums.weight, **_BINARY),
    Statistic("AUC", "AUC", "higher", lambda m, _: m.auc, **_BINARY),
    Statistic(
        "validation_RMSE",
        "Validation RMSE",
        "lower",
        lambda m, c: c.held_out.validated(m.name, SQUARED) ** 0.5,
        **_ERRORS,
    ),
    Statistic("validation_loss", "Validation loss", "lower", lambda m, c: c.held_out.validated(m.name, _loss(c))),
    Statistic("cv", "Cross-validated loss", "lower", _cv),
    Statistic("cv_AUC", "Cross-validated AUC", "higher", _cv_auc, **_BINARY),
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


@checks_options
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

    def number(m: Measures, _: Comparison) -> float:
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
