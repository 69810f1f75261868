"""Any regressor or classifier of scikit-learn as a kind, fitted on our model matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.links import LINKS, Link
from formulabench.errors import FormulaBenchError
from formulabench.kinds.foreign import ForeignFit, reported
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows
from formulabench.models.losses import SQUARED, Loss
from formulabench.models.parameters import Label, Parameters
from formulabench.models.registry import ADAPTORS
from formulabench.models.spec import Spec

_MEDIANS = {"HuberRegressor", "TheilSenRegressor", "RANSACRegressor"}  # they resist outliers


@dataclass(frozen=True, eq=False)
class EstimatorEstimate(Estimate):
    estimator: Any
    first: int  # of the columns that it takes
    classifies: bool

    types = ("response",)

    @property
    def residual_types(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("response",) if self.classifies else RESIDUAL_TYPES

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        x, out = rows.x[:, self.first :], np.zeros((rows.frame.count, len(self.recipe.response.levels or (0, 1))))
        with reported(f"{self.estimator.__class__.__name__} cannot predict"):
            if len(x) and not self.classifies:
                return np.ravel(self.estimator.predict(x)).astype(float)
            if len(x):
                out[:, self.estimator.classes_] = self.estimator.predict_proba(x)
        return out if self.recipe.categorical else out[:, 1]


class ScikitLearnFit(ForeignFit):
    """`estimator` is the fitted one. Its columns are those of `model_matrix`, less the intercept."""

    rank = np.nan  # of a forest or a lasso, there is no count
    about_errors = "scikit-learn gives no standard errors."

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        return hasattr(model, "get_params") and hasattr(model, "fit")

    @classmethod
    def snapshot(cls, model: Any) -> Any:
        """An unfitted copy, with a seed wherever it has none, so that results repeat."""
        from sklearn.base import clone

        with reported("The estimator cannot be copied"):
            own = clone(model() if isinstance(model, type) else model)
        unseeded = (name for name, value in own.get_params().items() if name.endswith("random_state") and value is None)
        return own.set_params(**dict.fromkeys(unseeded, 0))

    @classmethod
    def options(cls, model: Any) -> list[str]:
        return list(model.get_params())

    def __init__(self, spec: Spec, design: Design) -> None:
        from sklearn.base import clone, is_classifier, is_regressor

        self.estimator, recipe = clone(spec.model).set_params(**spec.settings), design.recipe
        if classifies := is_classifier(self.estimator):
            levels = recipe.response.levels or ()
            self.response = "categorical" if len(levels) > 2 else "binomial"
        super().__init__(spec, design)
        if not (hasattr(self.estimator, "predict_proba") if classifies else is_regressor(self.estimator)):
            raise FormulaBenchError(
                f"{self.kind} predicts neither numbers nor probabilities. Wrap a classifier in CalibratedClassifierCV."
            )
        if recipe.offset:
            self.refuse("offset")
        if not recipe.intercept and "fit_intercept" in self.estimator.get_params():
            self.estimator.set_params(fit_intercept=False)
        (x, data), first = self.arrays(), int(recipe.intercept and len(recipe.names) > 1)
        self._fit(x[:, first:], data, classifies)
        self.estimate = EstimatorEstimate(
            self.recipe, self._coefficients(first), self.estimator, first, classifies, link=self._link()
        )

    def _fit(self, x: Array, data: Observed, classifies: bool) -> None:
        from sklearn.utils.validation import has_fit_parameter

        if classifies and not self.recipe.categorical and (data.trials is not None or not data.binary):
            label = self.recipe.response.label
            raise FormulaBenchError(
                f"{self.kind} needs one category for each row, and {label} is not 0 or 1. Use factor()."
            )
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        if weights and not has_fit_parameter(self.estimator, "sample_weight"):
            self.refuse("weights")
        with reported(f"{self.kind} could not be fitted"):
            self.estimator.fit(x, data.y.astype(int) if classifies else data.y, **weights)

    def _link(self) -> Link:
        """That between a linear estimator's coefficients and its predictions."""
        name, options = type(self.estimator).__name__, self.estimator.get_params()
        link = options.get("link", "auto")
        by_power = name == "TweedieRegressor" and (link == "log" or (link == "auto" and options["power"] > 0))
        return LINKS["log" if by_power or name in ("PoissonRegressor", "GammaRegressor") else "identity"]

    def _coefficients(self, first: int) -> Parameters:
        """Those of a linear estimator of one outcome."""
        slopes, names = np.ravel(getattr(self.estimator, "coef_", [])), self.recipe.names
        if self.recipe.categorical or len(slopes) != len(names) - first or not hasattr(self.estimator, "intercept_"):
            return Parameters.none(self.recipe)
        intercept = np.ravel(self.estimator.intercept_)[:1]
        estimates = np.append(intercept, slopes) if first else slopes + intercept * self.recipe.intercept
        return Parameters(self.recipe, estimates.astype(float), labels=[Label(name, j) for j, name in enumerate(names)])

    @property
    def tau(self) -> float | None:  # type: ignore[override]
        """The quantile that it was asked for, if any."""
        if self.response != "numeric":
            return None
        final = self.estimator
        while not _has_own_loss(final) and (inner := _inner(final)) is not None:
            final = inner
        options = final.get_params(deep=False)
        loss = options.get("loss", options.get("criterion", options.get("strategy")))
        if type(final).__name__ == "QuantileRegressor" or loss == "quantile":
            return options.get("quantile", options.get("alpha"))
        return 0.5 if type(final).__name__ in _MEDIANS or loss in ("absolute_error", "huber", "median") else None

    @property
    def loss(self) -> Loss | None:
        """For probabilities, Brier's score: a forest can give a class none at all, which no logarithm forgives."""
        return super().loss if self.response == "numeric" else SQUARED


def _has_own_loss(estimator: Any) -> bool:
    return type(estimator).__name__ in _MEDIANS or "criterion" in estimator.get_params(deep=False)


def _inner(estimator: Any) -> Any:
    """The estimator that a pipeline, a search or an ensemble fits; None if it wraps none."""
    if hasattr(estimator, "steps"):
        return estimator[-1]
    wrapped = (getattr(estimator, name, None) for name in ("best_estimator_", "regressor", "estimator"))
    return next((each for each in wrapped if each is not None), None)


ADAPTORS.enter("sklearn", ScikitLearnFit)
