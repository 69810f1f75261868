"""statsmodels, both ways.

The same text can mean different models to R and to patsy: `I(x^2)`, a True/False response, the order of levels. So a
result is never taken at its word. We try readings of it, from its own formula down to the values that patsy computed,
and fit the first that gives its very columns and response.
"""

import contextlib
import itertools
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_frame
from formulabench.design.learning import Design, learn
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.families import Family, NegativeBinomial, Proportion
from formulabench.errors import FormulaBenchError
from formulabench.models import families
from formulabench.models.abilities import Deviance
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.models.fitting import specify
from formulabench.options import checks_options
from formulabench.rlang.tree import deparse_name

_LINKS = {"identity": "Identity", "log": "Log", "logit": "Logit", "probit": "Probit", "cloglog": "CLogLog"}
_LINKS |= {"cauchit": "Cauchy", "sqrt": "Sqrt", "inverse": "InversePower", "1/mu^2": "InverseSquared"}
DISCRETE = {"Logit": "binomial", "Probit": 'binomial("probit")', "Poisson": "poisson"}
_MAX_REPEATED_ROWS = 10_000_000


def is_model(model: Any) -> bool:
    """True for what `as_fit` takes."""
    return isinstance(model, Fit) or type(model).__module__.startswith("statsmodels")


def as_fit(model: Any) -> Fit:
    """One model, as a fit."""
    if is_model(model):
        return model if isinstance(model, Fit) else from_statsmodels(model)
    if hasattr(type(model), "as_fit"):  # means or effects
        return model.as_fit()
    hint = ""
    if isinstance(model, Mapping):
        hint = f" Pick one by its name, such as [{next(iter(model), 'name')!r}]."
    elif hasattr(type(model), "best"):
        hint = " Take a fit from it with .best() or get_models()."
    raise FormulaBenchError(f"A fitted model is needed here, not a {type(model).__name__}.{hint}")


@checks_options
def to_statsmodels(fit: Any) -> Any:
    """The same model as a fitted statsmodels result.

    Aliased columns and rows without weight are left out. A linear model's offset is taken from its response.

    >>> round(float(fb.to_statsmodels(fb.lm("mpg ~ wt", fb.data("mtcars"))).rsquared), 4)
    0.7528
    """
    return as_fit(fit).to_statsmodels()


def as_result(fit: Deviance) -> Any:
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS, WLS

    if not fit.rank:
        raise FormulaBenchError(
            f"to_statsmodels() takes an lm or glm with a coefficient, not {fit.call}. Use model_matrix()."
        )
    rows, kept = fit.rows("to_statsmodels()"), ~fit.parameters.aliased
    used, start = rows.prior_weights > 0, fit.coefficients[kept]
    data, index = rows.observed.at(used), rows.frame.index[used]
    x = pd.DataFrame(rows.columns.compact(np.flatnonzero(used)).dense()[:, kept], index, start.index)
    y, weights = pd.Series(data.y, index, name=fit.design.recipe.response.label, copy=True), data.weights
    if fit.kind == "lm":
        y = y if data.offset is None else y - data.offset
        return (OLS(y, x) if weights is None else WLS(y, x, weights)).fit(method="qr")
    if data.trials is not None:
        y, weights = (
            pd.DataFrame({"successes": y * data.trials, "failures": (1 - y) * data.trials}),
            weights / data.trials,
        )
    model = GLM(y, x, their_family(fit.family), data.offset, var_weights=weights)
    return model.fit(start.to_numpy(), scale="X2" if fit.family.estimates_dispersion else None, wls_method="qr")


def their_family(family: Family) -> Any:
    from statsmodels.genmod import families as theirs

    ours = family.link
    link = getattr(theirs.links, _LINKS[ours.name])() if ours.name in _LINKS else getattr(ours, "link", None)
    link = link or theirs.links.Power(vars(ours)["exponent"])
    if isinstance(family, NegativeBinomial):
        return theirs.NegativeBinomial(link, 1 / family.theta, check_link=False)
    plain = {0.0: theirs.Gaussian, 1.0: theirs.Poisson, 2.0: theirs.Gamma, 3.0: theirs.InverseGaussian}
    kind = theirs.Binomial if isinstance(family, Proportion) else plain.get(family.power)
    return kind(link, check_link=False) if kind else theirs.Tweedie(link, family.power, check_link=False)


class _Side(NamedTuple):
    """One side of a formula, with the values that it needs besides the data."""

    text: str
    columns: dict[str, Any]
    contrasts: dict[str, Any] | None = None


@checks_options
def from_statsmodels(result: Any) -> Fit:
    """The same model as a result of statsmodels' ols, wls, glm, logit, probit, poisson or negativebinomial.

    Every function that takes a fit calls this itself.

    >>> import statsmodels.formula.api as smf
    >>> list(fb.from_statsmodels(smf.ols("mpg ~ wt + C(cyl)", fb.data("mtcars")).fit()).coefficients.index)
    ['(Intercept)', 'wt', 'C(cyl)6', 'C(cyl)8']
    """
    if getattr(getattr(result, "model", None), "exog", None) is None:
        raise FormulaBenchError(f"This {type(result).__name__} is no fitted model with its data. Pass model.fit().")
    model, (kind, options) = result.model, _read_options(result)
    for formula, source, given in _readings(model):
        with contextlib.suppress(FormulaBenchError), warnings.catch_warnings(action="ignore"):
            spec = specify(formula, source, kind, **given, **options)
            if _same_numbers(design := learn(spec.plan, source), model):
                break
    else:
        raise FormulaBenchError(
            "R's rules do not give the columns of this statsmodels model. Its data has changed since the fit, a "
            "reference level has no rows, or an interaction is coded unlike R. Fit it with lm() or glm()."
        )
    rows = _repeated_rows(model)
    if not np.array_equal(rows, np.arange(design.count)):
        weights = np.broadcast_to(model.var_weights, design.count)[rows]
        design = replace(design, source=source.take(rows), count=len(rows), nobs=int(np.count_nonzero(weights)))
    return _checked(spec.kind(spec, design), result, rows)


def _repeated_rows(model: Any) -> Array:
    """Each row's index, as often as `freq_weights` say. R's weights would not count in BIC or the df."""
    counts = np.broadcast_to(getattr(model, "freq_weights", 1), len(model.endog))
    if (counts % 1 != 0).any() or (counts < 0).any() or counts.sum() > max(len(counts), _MAX_REPEATED_ROWS):
        raise FormulaBenchError(
            f"freq_weights count rows, so they must be whole numbers that sum to at most {_MAX_REPEATED_ROWS:,}. "
            "For weights as R means them, which do not count in BIC or the df, give var_weights."
        )
    return np.repeat(np.arange(len(counts)), counts.astype(int))


def _readings(model: Any) -> Iterator[tuple[str, Dataset, dict[str, Any]]]:
    """Formulas that may be the model, each with its data and options. The more it keeps as written, the earlier."""
    left_out, data = getattr(model.data, "missing_row_idx", []), getattr(model.data, "frame", None)
    used = ~np.isin(np.arange(len(model.endog) + len(left_out)), left_out)
    frame = pd.DataFrame(index=range(used.sum()) if model.data.row_labels is None else model.data.row_labels)
    if data is not None and len(whole := as_frame(data)) == len(used):
        frame = whole[used]
    for right in _right_sides(model, used):
        for left in _left_sides(model):
            columns = left.columns | right.columns
            matrices = {name: columns.pop(name) for name in list(columns) if columns[name].ndim > 1}
            source = Dataset(frame.drop(columns=list(matrices), errors="ignore").assign(**columns))
            yield f"{left.text} ~ {right.text}", source, {"contrasts": right.contrasts or None, "env": matrices}


def _read_options(result: Any) -> tuple[str, dict[str, Any]]:
    """The kind of model, and its family, weights and offset."""
    model, name = result.model, type(result.model).__name__
    counts = name == "NegativeBinomial" and model.loglike_method == "nb2"
    if not (counts or name in ("OLS", "WLS", "GLM", *DISCRETE)):
        raise FormulaBenchError(
            f"A statsmodels {name} has no equal here. Pass a result of ols, wls, glm, logit, probit, poisson or "
            f"negativebinomial (nb2), or give the class as model=, as in fit_model(formula, data, sm.{name})."
        )
    if (errors := getattr(result, "cov_type", None)) != "nonrobust" or type(result).__name__.startswith("L1"):
        cause = f"cov_type={errors!r}" if errors not in (None, "nonrobust") else "a penalty"
        raise FormulaBenchError(
            f"The statsmodels result was fitted with {cause}, which would be lost here. Pass a plain fit(). For robust "
            "errors, give vcov=vcovHC to coeftest() or confint()."
        )
    offsets = [x for part in ("offset", "exposure") if (x := getattr(model, part, None)) is not None]
    weights = model.weights if name == "WLS" else model.var_weights if name == "GLM" else 1
    options = {
        "weights": np.asarray(weights) if np.any(weights != 1) else None,
        "offset": sum(offsets) if offsets else None,
    }
    if name in ("OLS", "WLS") or counts:
        return "glm_nb" if counts else "lm", options
    return "glm", {"family": DISCRETE.get(name) or _read_family(result), **options}


def _read_family(result: Any) -> Family:
    family, scale = families.read_family(result.model.family), result.model.scaletype
    if str(scale).lower() == "x2" and not family.estimates_dispersion:
        family = (families.quasipoisson if family.name == "poisson" else families.quasibinomial)(family.link)
    elif scale is not None and str(scale).lower() != "x2":
        raise FormulaBenchError(f'The statsmodels result has scale={scale!r}. Only the default and "X2" carry over.')
    return family


def _left_sides(model: Any) -> Iterator[_Side]:
    if isinstance(formula := getattr(model, "formula", None), str):
        yield _Side(formula.partition("~")[0], {})
    y = np.asarray(model.data.orig_endog, float).reshape(len(model.endog), -1)
    columns = dict(zip(map(str, np.atleast_1d(model.data.ynames)), y.T, strict=True))
    names = [deparse_name(name) for name in columns]
    yield _Side(names[0] if len(names) == 1 or (y.sum(axis=1) == 1).all() else f"cbind({', '.join(names)})", columns)


def _right_sides(model: Any, used: Array) -> Iterator[_Side]:
    from patsy import DesignInfo, PatsyError

    if not hasattr(model, "formula"):  # fitted to arrays, so each column is a term
        columns = dict(zip(map(str, model.data.xnames), model.exog.T, strict=True))
        yield _Side(_sum_of(["" if (x == 1).all() else deparse_name(name) for name, x in columns.items()]), columns)
        return
    yield _Side(str(model.formula).partition("~")[2], {})
    info = getattr(model.data, "model_spec", None) or model.data.design_info  # its name before statsmodels 0.15
    if isinstance(info, DesignInfo):
        with contextlib.suppress(PatsyError, IndexError):
            yield _as_patsy_saw_it(info, model.data.frame, used)
    else:
        yield _as_formulaic_saw_it(info, model.exog)


def _as_patsy_saw_it(info: Any, data: Any, used: Array) -> _Side:
    """Each of patsy's factors as a column named by its code, with its levels and contrasts."""
    from patsy import NAAction
    from patsy.categorical import categorical_to_int

    columns, contrasts = {}, {}
    for factor, found in info.factor_infos.items():
        values = factor.eval(found.state, data)
        if found.type == "categorical":
            codes = np.asarray(categorical_to_int(values, found.categories, NAAction()))[used]
            columns[factor.name()] = pd.Categorical.from_codes(codes, [str(level) for level in found.categories])
        else:
            values = np.asarray(values, float)[used]
            columns[factor.name()] = values.ravel() if found.num_columns == 1 else values
    for part in itertools.chain(*info.term_codings.values()):
        for factor, coded in part.contrast_matrices.items():
            if coded.matrix.shape[0] > coded.matrix.shape[1]:
                labels = [suffix.removeprefix("[T.").strip("[]") for suffix in coded.column_suffixes]
                contrasts[factor.name()] = pd.DataFrame(coded.matrix, columns=labels)
    terms = [":".join(deparse_name(factor.name()) for factor in term.factors) for term in info.terms]
    return _Side(_sum_of(terms), columns, contrasts)


def _as_formulaic_saw_it(spec: Any, x: Array) -> _Side:
    """As for patsy. formulaic does not keep the caller's variables, so each factor is read from its main effect."""
    from scipy.spatial.distance import cdist

    columns, contrasts = {}, {}
    blocks = {tuple(map(str, term.factors)): x[:, indices] for term, indices in spec.term_indices.items()}
    states = {str(factor): state for factor, state in spec.factor_contrasts.items()}
    terms = []
    for factors, block in blocks.items():
        if factors == ("1",):
            terms.append("")
        elif len(factors) > 1 and all((factor,) in blocks for factor in factors):
            terms.append(":".join(map(deparse_name, factors)))
        else:  # a main effect, or an interaction that lacks one and so stands as it is
            terms.append(deparse_name(name := ":".join(factors)))
            columns[name] = block.ravel() if block.shape[1] == 1 else block
            if state := states.get(name):
                coding = state.get_coding_matrix(reduced_rank=block.shape[1] < len(state.levels))
                codes = cdist(block, coding).argmin(axis=1)
                columns[name] = pd.Categorical.from_codes(codes, [str(level) for level in state.levels])
                contrasts[name] = state.get_coding_matrix().reset_index(drop=True)
    return _Side(_sum_of(terms), columns, contrasts)


def _sum_of(terms: list[str]) -> str:
    """A right side, where an empty term is the intercept."""
    return " + ".join(filter(None, terms if "" in terms else ["0", *terms])) or "1"


def _same_numbers(design: Design, model: Any) -> bool:
    """True if the design has the model's response, and its columns in some order. Columns of zeros do not count."""
    if design.count != len(model.endog):
        return False
    frame, probe = design.frame(""), np.random.default_rng(0).random(design.count)
    ours, theirs = (x[:, x.any(axis=0)] for x in (frame.columns(design.recipe.terms).dense(), model.exog))
    ours, theirs = (x[:, np.argsort(probe @ x)] for x in (ours, theirs))
    same = ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-12, 1e-12 * np.abs(theirs).max(axis=0))
    return same and np.allclose(observe(frame, design.recipe).y, model.endog, 1e-12, 0)


def _checked(fit: Deviance, result: Any, indices: Array) -> Fit:
    """Their estimates must be within a tenth of a standard error of the best, or they are of another model."""
    rows, x = fit.rows(""), result.model.exog[indices]
    eta = rows.observed.plus_offset(x @ np.asarray(result.params)[: x.shape[1]])
    with np.errstate(all="ignore"):
        excess = fit.family.deviance(rows.observed, fit.family.link.inverse(eta)) - fit.deviance
    if excess > 0.01 * fit.parameters.dispersion and not np.allclose(eta, rows.eta, 1e-9, 0):
        raise FormulaBenchError(
            "The statsmodels result is not the best fit of its own formula: it is constrained, has not converged, or "
            "lost digits to badly scaled columns. Fit the formula with lm() or glm() instead."
        )
    return fit
