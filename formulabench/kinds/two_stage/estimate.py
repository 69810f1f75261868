"""What a two-stage model says about any rows: their settings give the features, and the features a curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from formulabench.design.recipe import Recipe, Term, Variable
from formulabench.engine.columns import Array
from formulabench.errors import warn
from formulabench.kinds.two_stage.features import Features
from formulabench.kinds.two_stage.global_models import feature_at, joint_factor
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.parameters import Label, Parameters


@dataclass(frozen=True, eq=False)
class TwoStageEstimate(Estimate):
    features: Features
    models: Sequence[Estimate]  # of each feature
    between: Array  # F, where F @ F.T is the covariance of a test's true coefficients about their prediction

    residual_types = RESIDUAL_TYPES

    def _split(self, values: Array) -> list[Array]:
        """Along the last axis, into those of each feature."""
        return np.split(values, np.cumsum([len(model.parameters) for model in self.models])[:-1], axis=-1)

    def feature_values(self, rows: FittedRows, coefficients: Array | None = None) -> Array:
        own: Sequence[Any] = [None] * len(self.models) if coefficients is None else self._split(coefficients)
        pairs = zip(self.models, own, strict=True)
        return np.column_stack([feature_at(model, rows.frame, each) for model, each in pairs])

    def _tangent(self, rows: FittedRows, coefficients: Array | None = None) -> tuple[Array, Array]:
        local = self.features.coefficients(self.feature_values(rows, coefficients))
        return self.features.local.tangent(rows.frame, local)

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        return rows.plus_offset(self._tangent(rows, coefficients)[1])

    def between_variances(self, rows: FittedRows) -> Array:
        return np.sum((self._tangent(rows)[0] @ self.between) ** 2, axis=1)

    def distribution(self, rows: FittedRows) -> tuple[Any, Array]:
        from scipy.stats import norm

        within = np.divide(self.error_variance or 0, np.where(rows.prior_weights > 0, rows.prior_weights, 1))
        return norm(rows.mu, np.sqrt(within + self.between_variances(rows))), rows.y

    def estimable(self, combinations: Array) -> Array:
        pairs = zip(self.models, self._split(combinations), strict=True)
        return np.all([model.estimable(own) for model, own in pairs], axis=0)

    def check(self, rows: FittedRows) -> None:
        for model in self.models:
            model.check(FittedRows(rows.frame, model))
        if lost := np.isnan(self.features.coefficients(self.feature_values(rows))).any(axis=1).sum():
            warn(f"For {lost:,} of the rows, no local curve has the predicted features, so the prediction is NaN.")


def whole_recipe(local: Recipe, fits: Sequence[Fit]) -> Recipe:
    """The local terms, and then the global ones."""
    variables: dict[str, Variable] = {}
    terms, extras = {term.key: term for term in local.terms}, dict(local.extras)
    for recipe in (fit.estimate.recipe for fit in fits):
        for term in (term for term in recipe.terms if term.variables):
            shared = tuple(variables.setdefault(f"{v.expr} {v.coding}", v) for v in term.variables)
            terms.setdefault(term.key, Term(shared, term.full))
        in_terms = {variable.expr for term in recipe.terms for variable in term.variables}
        extras |= {expr.text: expr for expr in recipe.predictors if expr not in in_terms}
    further = tuple(name for name in extras if name not in local.extras)
    return replace(local, terms=tuple(terms.values()), extras=extras, predicting=further)


@dataclass(frozen=True, eq=False)
class FewestDf:
    """The degrees of freedom of combinations: the fewest among the global models that each draws on."""

    df: Array  # of each parameter

    def __call__(self, combinations: Array) -> Array:
        return np.where(combinations != 0, self.df, self.df.max()).min(axis=1)


def fewest_df(parameters: Parameters, models: Sequence[Estimate]) -> Parameters:
    df = np.concatenate([np.full(len(model.parameters), model.parameters.df, float) for model in models])
    return replace(parameters, df=df.min(initial=np.inf), satterthwaite=FewestDf(df) if len(set(df)) > 1 else None)


def joint_parameters(recipe: Recipe, fits: dict[str, Fit]) -> Parameters:
    """Feature after feature."""
    starts = {term.key: int(np.searchsorted(recipe.assign, at)) for at, term in enumerate(recipe.terms)}
    labels, models = [], [fit.estimate for fit in fits.values()]
    for feature, model in zip(fits, models, strict=True):
        own = model.parameters
        for (name, j, _), term in zip(own.described, own.terms, strict=True):
            start = None if term is None else starts.get(term.key)
            within = 0 if j is None else j - int(np.searchsorted(own.recipe.assign, own.recipe.assign[j]))
            labels.append(Label(f"{feature}_{name}", None if start is None else start + within, feature))
    estimates, errors = (
        np.concatenate([getattr(m.parameters, name) for m in models]) for name in ("estimates", "errors")
    )
    factor = joint_factor(list(fits.values()))
    joint = Parameters(recipe, estimates, factor, labels=labels, given_errors=errors if factor is None else None)
    return fewest_df(joint, models)
