"""The parts of a model under the names that its R package gives them, where those are not ours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.engine.families import Poisson
from formulabench.errors import one_of
from formulabench.kinds import as_fit
from formulabench.kinds.negative_binomial import NegativeBinomialFit
from formulabench.kinds.newton.multinomial import MultinomialFit
from formulabench.kinds.newton.ordinal import OrdinalFit
from formulabench.kinds.newton.two_part import InflatedFit
from formulabench.models.summaries import Summary
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import field
from formulabench.rlang.conversion import from_matrix
from formulabench.rlang.indexing import field as read_field
from formulabench.rlang.limits import Refusal, checked_length

field(NegativeBinomialFit, "twologlik")(lambda _, fit: 2 * fit.log_likelihood)
for _kind in (MultinomialFit, OrdinalFit):
    field(_kind, "edf")(lambda _, fit: fit.likelihood.df)
field(InflatedFit, "loglik")(lambda _, fit: fit.log_likelihood)
field(MultinomialFit, "AIC")(lambda _, fit: fit.reported_criterion("AIC"))


@method("$", "summary.nls", "x name")
def _of_curve(session: Session, x: Summary, name: str) -> Any:
    return read_field(x, "coefficients" if name == "parameters" else name, session)


@field(Summary, "correlation")
def _correlation(_: Session, summary: Summary) -> Any:
    covariance = pd.DataFrame(fb.vcov(summary.fit)).dropna(how="all").dropna(axis=1)
    errors = np.sqrt(np.diag(covariance))
    return from_matrix(covariance / np.outer(errors, errors))


def _by_part(rows: Any) -> dict[str, Any]:
    """pscl keeps the coefficients of the counts apart from those of the zeros."""
    zero = rows.index.str.startswith("zero_")
    parts = {"count": rows[~zero], "zero": rows[zero]}
    return {name: from_matrix(part.set_axis(part.index.str.removeprefix(f"{name}_"))) for name, part in parts.items()}


field(InflatedFit, "coefficients")(lambda _, fit: _by_part(fit.coefficients))


@method("coef", "InflatedFit", "object model")
@method("coefficients", "InflatedFit", "object model")
def _coefficients(object: InflatedFit, model: str = "full") -> Any:
    parts = {"full": object.coefficients, **_by_part(object.coefficients)}
    return parts[one_of("model", model, parts)]


@method("coef", "summary.zeroinfl summary.hurdle", "object")
def _tables(object: Summary) -> Any:
    return _by_part(pd.DataFrame(object.coefficients))


@method("$", "summary.zeroinfl summary.hurdle", "x name")
def _of_two_parts(session: Session, x: Summary, name: str) -> Any:
    if len(name) > 2 and "coefficients".startswith(name):
        return _tables(x)
    return read_field(x.fit if name in ("loglik", "theta", "df.residual") else x, name, session)


@method("$", "summary.negbin summary.glm", "x name")
def _of_family(session: Session, x: Summary, name: str) -> Any:
    return read_field(x.fit if name in ("family", "theta", "SE.theta", "twologlik") else x, name, session)


def _chances(fit: Any, of: Callable[..., Any]) -> Any:
    """The probability of each count up to the largest, for each row."""
    fitted, top = fb.fitted(fit).dropna(), int(np.max(fit.y))
    checked_length(len(fitted) * (top + 1))
    counts = np.arange(top + 1)
    return from_matrix(pd.DataFrame(of(counts, fitted.to_numpy()[:, None]), fitted.index, list(map(str, counts))))


@binder("One model")("predprob", "obj")
def predprob(obj: Any) -> Any:
    from scipy import stats

    if not isinstance(as_fit(obj).family, Poisson):
        raise Refusal("predprob() takes a Poisson, negative binomial, hurdle or zero-inflated model.")
    return _chances(obj, stats.poisson.pmf)


@method("predprob", "negbin", "obj")
def _overdispersed(obj: Any) -> Any:
    from scipy import stats

    return _chances(obj, lambda counts, mu: stats.nbinom.pmf(counts, obj.theta, obj.theta / (obj.theta + mu)))


method("predprob", "InflatedFit", "obj")(lambda obj: from_matrix(fb.predict(obj, type="prob")))
