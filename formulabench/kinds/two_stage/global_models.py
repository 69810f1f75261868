"""The second stage: each feature's alternatives, and the choice among them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import formulabench
from formulabench.design.formula import sides
from formulabench.design.recipe import Frame
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, prefixed, unknown
from formulabench.models.abilities import LeastSquares
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_many, specify
from formulabench.models.scales import read_scale
from formulabench.models.spec import Spec
from formulabench.rlang.tree import DOT, Chain, Literal, Name, Node, columns_in, names_in, substituted

OTHERS = "."  # the key of the features that have none


class Alternative(NamedTuple):
    left: Node  # in which a dot is the feature
    right: Node
    options: Mapping[str, Any]  # as `register` takes them

    @classmethod
    def read(cls, given: Any) -> "Alternative":
        options = dict(given) if isinstance(given, Mapping) else {"formula": given}
        if not isinstance(formula := options.pop("formula", None), str | Node):
            raise FormulaBenchError(
                'A global model is a formula such as "~ speed + load", or a dict of a "formula" and its options. '
                f"Got {given!r:.80}."
            )
        left, right = sides(formula)
        if (left and names_in(left) != ["."]) or DOT in right.walk():
            raise FormulaBenchError(
                "A global formula names its predictors, and a dot on its left is the feature: ~ speed, or "
                f'log(.) ~ speed. Got {formula}. For one feature\'s own, give a dict such as {{"peak": "~ speed"}}.'
            )
        return cls(left or DOT, right, options)

    def specify(self, feature: Node, source: Source, shared: Mapping[str, Any]) -> Spec:
        formula = Chain([substituted(self.left, DOT, feature), self.right], ["~"])
        return specify(formula, source, **{**shared, **self.options})


def read_alternatives(given: Any) -> dict[str, list[Alternative]]:
    """By feature."""
    by_feature = given if isinstance(given, Mapping) and "formula" not in given else {OTHERS: given}
    out = {}
    for name, each in by_feature.items():
        several = list(each.values()) if isinstance(each, Mapping) and "formula" not in each else each
        out[str(name)] = list(
            map(Alternative.read, several if several and isinstance(several, list | tuple) else [each])
        )
    return out


def settings_of(alternatives: Mapping[str, Sequence[Alternative]], source: Source, env: Any) -> Iterator[Node]:
    """The columns that the global models read. Their formulas and options are checked on the way."""
    for alternative in (each for own in alternatives.values() for each in own):
        with prefixed("In a global model:"):
            spec = alternative.specify(Literal(0.0), source, {"env": env})
        for name, node in columns_in(spec.plan.reads).items():
            if not isinstance(node, Name):
                raise FormulaBenchError(f"A global model reads {name} as Python values. Make it a column of the data.")
            yield node


def _label(spec: Spec) -> str:
    formula = spec.plan.formula
    left = "" if isinstance(formula.response, Name) else f"{formula.response} "
    hidden = {"contrasts", "env"}
    return f"{left}~ {formula.right}" + (
        "" if spec.model == "lm" and spec.arguments.keys() <= hidden else f" ({spec.description})"
    )


class Choice(NamedTuple):
    fit: Fit  # the best, which has its label for a name
    fits: dict[str, Fit]
    failures: dict[str, str]  # the alternatives that could not be fitted, and why


@dataclass(frozen=True, eq=False)
class Candidates:
    """One feature's alternatives."""

    feature: str
    specs: Mapping[str, Spec]
    by: Any

    def choose(self, tests: Dataset) -> Choice:
        fits, failures = {}, {}
        for name, fit in fit_many(self.specs, tests).items():
            if isinstance(fit, FormulaBenchError):
                failures[name] = fit.message
            elif fit.nobs < tests.count or fit.response != "numeric":
                failures[name] = "It must give a number for every test. Change its response or its options."
            elif fit.df_residual <= 0:
                failures[name] = f"It has as many coefficients as there are tests ({tests.count}). Use fewer terms."
            else:
                fits[name] = fit.named(name)
        if not fits:
            name, why = next(iter(failures.items()))
            raise FormulaBenchError(f"The feature {self.feature} has no global model. In {name}: {why}")
        # The scorecard is built on the kinds, so a kind reaches it as a user does: at run time, by its public name.
        with prefixed(f"In choosing a global model for {self.feature}:"):
            best = formulabench.best(fits, by=self.by) if len(fits) > 1 else next(iter(fits.values()))
        return Choice(best, fits, failures)


def candidates_of(
    features: Sequence[str], tests: Dataset, spec: Spec, dropped: Sequence[Sequence[str]]
) -> Iterator[Candidates]:
    """`dropped` has the terms that a fold must do without."""
    given, contrasts = spec.settings["global_"], spec.arguments.get("contrasts", {})
    for stray in (name for name in given if name not in (*features, OTHERS)):
        raise unknown("feature in global_=", stray, features)
    for feature in features:
        if not (alternatives := given.get(feature) or given.get(OTHERS)):
            raise FormulaBenchError(
                f'global_= has no model for the feature {feature}. Add one, or use the key "." for all the others.'
            )
        specs = {}
        for alternative in alternatives:
            own = {name: each for name, each in contrasts.items() if name in names_in(alternative.right)}
            shared = {"env": spec.arguments.get("env"), "contrasts": own or None}
            found = alternative.specify(Name(feature), tests, shared)
            formula = found.plan.formula
            if any({*labels} <= {variable.text for variable in formula.variables} for labels in dropped):
                found = replace(found, plan=found.plan.with_formula(formula.without(dropped)))
            specs[_label(found)] = found
        yield Candidates(feature, specs, spec.settings["by"])


def feature_at(estimate: Estimate, frame: Frame, coefficients: Array | None = None) -> Array:
    """A global model's predictions, with any transform of the feature undone."""
    predicted = estimate.predict(FittedRows(frame, estimate), "response", coefficients)
    return read_scale(estimate.recipe.response.expr).inverse(predicted)


def joint_factor(fits: Sequence[Fit]) -> Array | None:
    """F, where F @ F.T is the covariance of all their coefficients; None unless all are least squares.

    The features of one test err together, as a line's height and slope do, and a curve's error depends on how. Each
    model's coefficients are a matrix times its feature, so two models covary as their residuals do.
    """
    if not all(isinstance(fit, LeastSquares) for fit in fits):
        return None
    maps, residuals = [], []
    for fit in fits:
        rows, factor = fit.rows("two_stage()"), fit.parameters.unscaled_factor
        maps.append(factor @ ((rows.x @ factor).T * np.sqrt(rows.prior_weights)))
        residuals.append(rows.residuals("pearson") / np.sqrt(fit.df_residual))
    between = householder(np.column_stack(residuals))
    owners, stacked = np.repeat(np.arange(len(fits)), list(map(len, maps))), householder(np.vstack(maps).T)
    return householder(np.vstack([stacked * row[owners] for row in between])).T
