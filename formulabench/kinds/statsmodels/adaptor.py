"""Any model class of statsmodels as a kind, fitted on our model matrix."""

import contextlib
import copy
import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.families import Family, Observed
from formulabench.engine.links import LINKS
from formulabench.errors import FormulaBenchError
from formulabench.kinds.foreign import ForeignFit, reported
from formulabench.kinds.statsmodels.conversion import DISCRETE, their_family
from formulabench.kinds.statsmodels.estimates import (
    MATRICES,
    LogLinearEstimate,
    ModelEstimate,
    RelativeEstimate,
    SeriesEstimate,
    matrix_option,
)
from formulabench.models.abilities import overdispersion
from formulabench.models.estimate import Estimate, observe
from formulabench.models.families import GAUSSIAN, read_family
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate, LinearEstimate
from formulabench.models.losses import Loss
from formulabench.models.parameters import Label, Parameters
from formulabench.models.registry import ADAPTORS
from formulabench.models.shared_factors import column_basis
from formulabench.models.spec import Spec
from formulabench.options import options_of
from formulabench.rlang import values

# statsmodels does not declare these, so they go by the names of a class and of its ancestors.
_RESPONSES = {"PHReg": "survival", "MultinomialModel": "categorical", "OrderedModel": "categorical"}
_RESPONSES |= {"BinaryModel": "binomial", "ConditionalLogit": "binomial", "CountModel": "count"}
_MEASURES = {"DiscreteModel": "mass", "OrderedModel": "mass", "BetaModel": "density", "MixedLM": "density"}
_LINEAR = {"RegressionModel", "RLM", "MixedLM"}  # with additive errors
_BY_FAMILY = {"OLS", "WLS", "GLM", *DISCRETE}  # these classes themselves maximise a family's likelihood
_NO_INTERCEPT = {"PHReg", "OrderedModel", "_ConditionalModel"}  # a baseline or thresholds stand for it
_LOG_LINEAR = {"NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"}
_RATIOS = {"PHReg": "a relative hazard", "ConditionalLogit": "relative odds", "ConditionalPoisson": "a relative rate"}
_OURS = {
    "endog",
    "exog",
    "exog_vc",
    "missing",
    "hasconst",
    "offset",
    "exposure",
    "weights",
    "var_weights",
    "freq_weights",
}
_COLUMN = re.compile(r"b(\d+)_")


def _ancestors(model: type) -> set[str]:
    return {each.__name__ for each in model.__mro__}


def _arguments(model: Any) -> list[str]:
    return [*options_of(model.__init__), *["groups"] * ("_ConditionalModel" in _ancestors(model))]


class StatsmodelsFit(ForeignFit):
    """`result` is statsmodels' own, in which the columns are called b0_, b1_ and so on."""

    row_options = ("groups", "time", "status", "entry", "strata", *MATRICES)
    about_errors = "Standard errors are those of statsmodels."

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        theirs = isinstance(model, type) and any(each.__module__.startswith("statsmodels.") for each in model.__mro__)
        return theirs and hasattr(model, "fit")

    @classmethod
    def options(cls, model: Any) -> list[str]:
        return [name for name in (*_arguments(model), *options_of(model.fit)) if name not in _OURS]

    @classmethod
    def configure(cls, env: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        return options | ({"family": read_family(options["family"], env)} if "family" in options else {})

    def __init__(self, spec: Spec, design: Design) -> None:
        self.ancestors = ancestors = _ancestors(spec.model)
        family = read_family(DISCRETE[spec.name]) if spec.name in DISCRETE else None
        if "family" in _arguments(spec.model):
            family = spec.settings.get("family", GAUSSIAN)
        declared = next((kind for name, kind in _RESPONSES.items() if name in ancestors), "numeric")
        self.response = family.response if family else declared
        self._ratio = next((what for name, what in _RATIOS.items() if name in ancestors), None)
        super().__init__(spec, design.with_recipe(predicting=tuple(design.recipe.extras.keys() & MATRICES[:2])))
        (x, data), basis = self.arrays(), column_basis(design)
        if family and (needed := family.range_problem(data.y.min(), data.y.max())):
            raise FormulaBenchError(f"For {self.kind}, the response {self.recipe.response.label} must be {needed}.")
        kept = basis.kept[self.recipe.intercept and bool(ancestors & _NO_INTERCEPT) :]
        self.result = self._fitted(pd.DataFrame(x[:, kept], columns=[f"b{j}_" for j in kept]), data)
        self.tau = self.result.q if "QuantReg" in ancestors else 0.5 if "RLM" in ancestors else None
        with reported(f"{self.kind} gives no table of parameters"), np.errstate(all="ignore"):
            parameters, shape = self._parameters(kept, np.setdiff1d(np.arange(basis.width), basis.kept))
        if (method := getattr(self.result, "cov_type", "nonrobust")) != "nonrobust":
            parameters = replace(parameters, method=f"those of statsmodels ({method})")
        self.estimate = self._estimate(parameters, basis.null_space, family, kept, shape)
        self.likelihood = self._likelihood(data)
        if self.family is not None:
            rows = self.rows("")
            self.deviance = self.family.deviance(rows.observed, rows.mu)
        if "GLSAR" in ancestors:  # which loses its first rows
            self.df_residual = int(self.result.df_resid)
        if self._generalized:
            self.residual_type = "deviance"

    @property
    def _generalized(self) -> bool:
        return self.spec.name in ("GLM", *DISCRETE)

    def _per_row(self, data: Observed) -> dict[str, Any]:
        """The weights, the offset and the options that have a value for each row, as the class takes them."""
        takes, frame, given = _arguments(self.spec.model), self.design.frame(""), {}
        used = slice(None) if data.weights is None else np.asarray(observe(frame, self.recipe).weights) > 0
        for name, expr in self.recipe.extras.items():
            if name in MATRICES:
                given[name] = matrix_option(frame, name, expr)[used].reset_index(drop=True)
            else:
                value = frame.value(expr)
                given[name] = (value.codes if isinstance(value, values.Factor) else values.numbers(value))[used]
        if "time" in given and not (given["time"] % 1).any():  # some correlation structures index by it
            given["time"] = given["time"].astype(int)
        if "status" in given:
            given["status"] = _events(given["status"])
        if data.weights is not None:
            called = next((name for name in ("weights", "var_weights") if name in takes), None)
            given[called or self.refuse("weights, or counts of successes and failures")] = data.weights
        if data.offset is not None and not self.ancestors & _LINEAR:
            given["offset" if "offset" in takes else self.refuse("offset")] = data.offset
        return given

    def _fitted(self, x: pd.DataFrame, data: Observed) -> Any:
        model_class, settings = self.spec.model, copy.deepcopy(self.spec.settings)  # statsmodels writes in a cov_struct
        given = {name: settings[name] for name in _arguments(model_class) if name in settings} | self._per_row(data)
        options = {name: value for name, value in settings.items() if name not in given}
        if family := given.get("family"):
            given["family"] = their_family(family)
            if family.name.startswith("quasi") and "scale" in options_of(model_class.fit):
                options.setdefault("scale", "X2")
        if "trend" in _arguments(model_class):  # the formula says whether there is an intercept
            given.setdefault("trend", "n")
        y = pd.Series(data.less_offset if self.ancestors & _LINEAR else data.y)
        if "OrderedModel" in self.ancestors:  # whose thresholds are then named by the levels
            y = pd.Series(pd.Categorical.from_codes(y.astype(int), self.recipe.response.levels, ordered=True))
        if "disp" in options_of(model_class.fit):  # an optimiser, which prints, and by default stops early
            options = {"disp": 0, "maxiter": 1000, **options}
        with reported(f"{self.kind} could not be fitted"):
            model = model_class(y, exog=x, **given)
            # Its fit() would leave the autocorrelation of a GLSAR at zero.
            estimates_rho = "GLSAR" in self.ancestors and isinstance(given.get("rho", 1), int)
            result = model.iterative_fit(100, 1e-8, **options) if estimates_rho else model.fit(**options)
        report = getattr(result, "mle_retvals", None) or {}
        self.converged = bool(np.all(getattr(result, "converged", report.get("converged", True))))
        return result

    def _parameters(self, kept: Array, aliased: Array) -> tuple[Parameters, tuple[int, ...]]:
        """With R's names, and the shape in which the model takes them."""
        result, recipe = self.result, self.recipe
        theirs = getattr(result, "fe_params", result.params)  # a mixed model's others are ratios of variances
        estimates = np.ravel(theirs, "F")
        names = list(getattr(theirs, "index", (f"b{j}_" for j in kept)))
        if "HurdleCountModel" in self.ancestors:  # whose two parts lose the names of their columns
            zero, columns = sum(name.startswith("zm_") for name in names), [f"b{j}_" for j in kept]
            names = [f"zero:{name}" for name in (*columns, "alpha")][:zero] + [*columns, "alpha"][: len(names) - zero]
        if "OrderedModel" in self.ancestors:  # whose thresholds after the first are logarithms of steps
            names[len(kept) + 1 :] = [f"log({b} - {a})" for a, b in itertools.pairwise(names[len(kept) :])]
        parts = [f"{level}:" for level in (recipe.response.levels or ())[1:]] if np.ndim(theirs) > 1 else [""]

        def label(name: str, part: str) -> Label:
            if name.startswith("zero:") and not part:
                return label(name.removeprefix("zero:"), "zero:")
            column = int(found[1]) if (found := _COLUMN.fullmatch(name)) else None
            return Label(part + _COLUMN.sub(lambda each: recipe.names[int(each[1])], name), column, part[:-1])

        labels = [label(str(name), part) for part in parts for name in names] + [label(f"b{j}_", "") for j in aliased]
        covariance, count = np.full((len(labels),) * 2, np.nan), len(estimates)
        with contextlib.suppress(ValueError):  # which says that it has none
            covariance[:count, :count] = np.asarray(result.cov_params())[:count, :count]
        estimates, order = np.append(estimates, np.full(len(aliased), np.nan)), np.argsort([*kept, *aliased])
        df = float(result.df_resid) if getattr(result, "use_t", False) else np.inf
        linear = self.ancestors & _LINEAR or self.spec.name in DISCRETE or "family" in _arguments(self.spec.model)
        if linear and len(labels) == len(recipe.names):
            scale = float(result.scale) if self.spec.name in _BY_FAMILY and 0 < result.scale < np.inf else 1.0
            more = {"df": df, "dispersion": scale, "asymptotic": self._generalized}
            unscaled = covariance[np.ix_(order, order)] / scale
            return Parameters.of(recipe, estimates[order], unscaled, **more), np.shape(theirs)
        return Parameters.of(recipe, estimates, covariance, df=df, labels=labels), np.shape(theirs)

    def _estimate(
        self, parameters: Parameters, null_space: Array, family: Family | None, kept: Array, shape: Any
    ) -> Estimate:
        recipe, result = self.recipe, self.result
        if parameters.labels is not None:
            chosen = SeriesEstimate if "TimeSeriesModel" in self.ancestors else ModelEstimate
            chosen = RelativeEstimate if self._ratio else LogLinearEstimate if self.kind in _LOG_LINEAR else chosen
            link = LINKS["log" if "link" in chosen.types else "identity"]
            return chosen(recipe, parameters, result.model, kept, shape, link=link)
        if self.spec.name in ("OLS", "WLS"):
            family = GAUSSIAN
        if family is None:
            return LinearEstimate(recipe, parameters, null_space)
        variance = float(result.scale) if family.linear and self.spec.name in _BY_FAMILY else None
        more: Any = {"previous": np.nan_to_num(parameters.estimates), "scale": getattr(result, "scale", None)}
        return FamilyEstimate(recipe, parameters, null_space, family, link=family.link, error_variance=variance, **more)

    def _likelihood(self, data: Observed) -> Likelihood | None:
        """Only where it is known to be of all the rows, and to keep its meaning whatever the terms."""
        result = self.result
        if self.spec.name in _BY_FAMILY:
            return self._family_likelihood(data)
        if self.response == "survival":
            events = ", ".join(
                f"{name} = {expr.text}" for name, expr in sorted(self.recipe.extras.items()) if name != "groups"
            )
            return Likelihood(
                float(result.llf), self.rank, f"partial likelihood ({events}, ties = {result.model.ties})", "Cox"
            )
        if self._ratio:
            given = f"likelihood given the totals of {self.recipe.extras['groups'].text}"
            return Likelihood(float(result.model.loglike(np.asarray(result.params))), self.rank, given, self.kind)
        measure = next((measure for name, measure in _MEASURES.items() if name in self.ancestors), None)
        if getattr(result, "reml", False):
            self.notes += ("It is fitted by REML, which cannot rank different terms. For AIC, give reml=False.",)
        elif measure and result.nobs == self.nobs:
            df = np.size(result.params) + ("MixedLM" in self.ancestors)
            return Likelihood(float(result.llf), df, measure, self.kind)
        return None

    def _family_likelihood(self, data: Observed) -> Likelihood | None:
        """R's, which counts and estimates a dispersion in its own way."""
        rows, family = self.rows(""), self.family
        mu, weight = rows.mu[rows.prior_weights > 0], data.total(np.ones(self.nobs))
        deviance = family.deviance(data, mu)
        counted = weight if family.weights_are == "frequencies" else self.nobs
        if not (data.binary and family.response == "binomial" and data.trials is None):
            self.overdispersion = overdispersion(family, np.sum(rows.residuals("pearson") ** 2), counted - self.rank)
        assert isinstance(self.estimate, FamilyEstimate)
        self.estimate = replace(self.estimate, ml_dispersion=deviance / counted)
        return Likelihood.of(
            family, family.log_likelihood(family.log_terms(data, mu), deviance, self.nobs, weight), self.rank
        )

    @property
    def predicts(self) -> str:
        return self._ratio or ("a series" if "TimeSeriesModel" in self.ancestors else super().predicts)

    @property
    def loss(self) -> Loss | None:
        return None if self._ratio or "TimeSeriesModel" in self.ancestors else super().loss

    @property
    def weights(self) -> Any:
        return self.per_row(lambda rows: rows.working_weights) if self._generalized else super().weights


def _events(status: Array) -> Array:
    """As R's `Surv` reads them: 0 and 1, or 1 and 2, where the larger is the event."""
    events = status - (status.max() == 2)
    if not np.isin(events, (0, 1)).all():
        raise FormulaBenchError(
            'status takes 0 for a censored time and 1 for an event, or a condition such as "d == 2".'
        )
    return events


ADAPTORS.enter("statsmodels", StatsmodelsFit)
