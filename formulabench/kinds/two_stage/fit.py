"""`two_stage`: a local model in each test, and a global model for each of its response features.

Each stage minimises its own sum of squares, and together they maximise no likelihood. So the model has none, and is
judged by its errors: those of its curves, which it predicts from the settings alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, prefixed, warn
from formulabench.kinds.nonlinear.options import read_equation
from formulabench.kinds.nonlinear.self_starting import own_parameters
from formulabench.kinds.saving import LoadedFit
from formulabench.kinds.two_stage.estimate import TwoStageEstimate, fewest_df, joint_parameters, whole_recipe
from formulabench.kinds.two_stage.feature_text import read_features, read_texts
from formulabench.kinds.two_stage.features import Features
from formulabench.kinds.two_stage.first_stage import between_tests, measure, settings_by_test, with_features
from formulabench.kinds.two_stage.formula import GroupedFormula, formula_of, is_curve, read_grouped, read_terms
from formulabench.kinds.two_stage.global_models import candidates_of, feature_at, read_alternatives, settings_of
from formulabench.kinds.two_stage.held_out import HeldOut, held_out_features
from formulabench.kinds.two_stage.lists import LinearListFit, NonlinearListFit
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.kinds.two_stage.printing import TwoStageSummary, two_stage_printout
from formulabench.kinds.two_stage.separate_estimate import codes_of
from formulabench.kinds.two_stage.separate_fit import SeparateFit
from formulabench.models.abilities import LocalCurves
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.parameters import Parameters
from formulabench.models.prediction import on_new_rows
from formulabench.models.records import Record, record_of
from formulabench.models.spec import PLAN_OPTIONS, Spec
from formulabench.options import check_options, checks_options
from formulabench.rlang.tree import Node

_CURVE_OPTIONS = ("start", "lower", "upper", "maxiter")


class TwoStageFit(LocalCurves, kind="two_stage"):
    """`local` is the first stage. By feature, `features` has the global fit, and `alternatives` all that were tried."""

    r_signature = "two_stage formula global data features by start lower upper subset weights na.action offset"
    parameter_options = NonlinearListFit.parameter_options
    about_errors = "Errors are those of the global models, in which each test counts once."
    estimate: TwoStageEstimate

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> Formula:
        if "global_" not in options:
            raise FormulaBenchError('A two-stage model needs a global formula, such as global_="~ speed + load".')
        settings = list(settings_of(read_alternatives(options["global_"]), source, options.get("env")))

        def read_local(response: Node | None, right: Node, group: Node) -> Formula:
            if "start" in options or own_parameters(right):
                return read_equation(response, right, source, options)
            for option in (option for option in _CURVE_OPTIONS if option in options):
                raise FormulaBenchError(f"{option}= is for a nonlinear local model. Give its parameters in start=.")
            return read_terms(response, right, source, [group, *settings])

        found = read_grouped(formula, read_local)
        return GroupedFormula.of(found.local, found.group, settings)

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        return SeparateFit.read_specials(formula)

    @classmethod
    def options(cls, model: Any) -> list[str]:
        return [*super().options(model), *_CURVE_OPTIONS]

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], global_: Any = None, features: Any = None, by: Any = None, **curve: Any
    ) -> dict[str, Any]:
        own = {"global_": read_alternatives(global_), "features": read_texts(features), "by": by}
        return own | {"curve": NonlinearListFit.configure(env, **curve)}

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"global_" if name == "global" else name: value for name, value in options.items()}

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        self.local = local = _local_fit(spec, design)
        self.grouping, self.inputs, formula = local.grouping, local.inputs, formula_of(design)
        frame = design.frame("two_stage()")
        self._codes = codes_of(frame, local.recipe)
        settings = settings_by_test(local, frame, self._codes, formula.settings)
        each = read_features(spec.settings["features"], local.estimate.local, spec.arguments.get("env") or {})
        features, values, self._left_out = measure(each, local, frame, self._codes)
        self.feature_values = pd.DataFrame(values, local.levels, features.names)
        self._tests, self._used = with_features(settings, self.feature_values), ~np.isnan(values[:, 0])
        used = self._tests.take(np.flatnonzero(self._used))
        self._candidates = list(candidates_of(features.names, used, spec, formula.dropped))
        self._choices = {each.feature: each.choose(used) for each in self._candidates}
        self.features = {name: choice.fit.named(name) for name, choice in self._choices.items()}
        self.alternatives = {name: choice.fits for name, choice in self._choices.items()}
        self.chosen = {name: choice.fit.name for name, choice in self._choices.items()}
        self.rank = sum(fit.npar for fit in self.features.values())
        self.converged = all(fit.converged for fit in self.features.values())
        self.design = replace(design, recipe=whole_recipe(design.recipe, list(self.features.values())))
        self._conclude(features)
        for caveat in self.caveats():
            warn(caveat)

    def _conclude(self, features: Features) -> None:
        local, models = self.local, [fit.estimate for fit in self.features.values()]
        with prefixed("The global models cannot predict a test that they leave out."), np.errstate(all="ignore"):
            self._predicted = np.column_stack([feature_at(model, Frame(self._tests, Selection())) for model in models])
        coefficients = features.coefficients(self._predicted)
        if len(lost := np.flatnonzero(np.isnan(coefficients).any(axis=1))):
            raise FormulaBenchError(
                f"No local curve has the features that are predicted for {local.named_groups(lost)}. Use other "
                "features, such as the coefficients, or other global models."
            )
        between, within = between_tests(local, coefficients, self._used, self.rank / len(models))
        parameters = joint_parameters(self.recipe, self.features)
        self.estimate = TwoStageEstimate(self.recipe, parameters, features, models, between, error_variance=within)
        if chosen := [name for name, fits in self.alternatives.items() if len(fits) > 1]:
            self.notes += (
                f"The models of {listing(chosen)} were chosen on these tests, which flatters their p-values.",
            )
        for name, choice in self._choices.items():
            self.notes += tuple(f"For {name}, {each} was not fitted. {why}" for each, why in choice.failures.items())

    def refit(self, design: Design) -> Fit:
        """Its design's terms are of both stages, so only the same model on other rows has a meaning."""
        formula, own = formula_of(design), formula_of(self.design)
        if design.source is self.design.source and formula.dropped == own.dropped:
            raise FormulaBenchError(
                "A two-stage model has a formula for each feature, and no one list of terms to add to or drop from. "
                "Give alternatives in global_=, or work on the fits in .features."
            )
        return super().refit(design)

    def _squares(self, features: Array) -> float:
        """The sum of squares about the curves that have these features, with a row for each test."""
        rows, own = self.rows("two_stage()"), self.estimate.features
        curves = rows.plus_offset(own.local.tangent(rows.frame, own.coefficients(features)[self._codes])[1])
        return float(np.sum((rows.prior_weights * (rows.y - curves) ** 2)[rows.prior_weights > 0]))

    @cached_property
    def deviance(self) -> float:
        return self._squares(self._predicted)

    @property
    def RMSE(self) -> float:
        """Of the rows about the two-stage curves. As in the toolbox, the divisor is the number of rows."""
        return float(np.sqrt(self.deviance / self.nobs))

    @property
    def local_RMSE(self) -> float:
        return float(np.sqrt(self.local.parameters.dispersion))

    @property
    def feature_RMSE(self) -> pd.Series:
        squares = ((self.feature_values - self._predicted) ** 2).sum()
        return np.sqrt(squares / [np.nan_to_num(fit.df_residual, nan=fit.nobs) for fit in self.features.values()])

    @cached_property
    def held_out(self) -> HeldOut:
        features, used = self._predicted.copy(), self._tests.take(np.flatnonzero(self._used))
        features[self._used], found = held_out_features(self._candidates, self._choices, used, self.grouping.label)
        if found.problem:
            return found
        rmse = np.sqrt(self._squares(features) / self.nobs)
        return found._replace(RMSE=float(rmse), problem="" if rmse >= 0 else "none, since some test then has no curve.")

    @property
    def PRESS_RMSE(self) -> float:
        """As `RMSE`, where each test's curve comes from the other tests."""
        return self.held_out.RMSE

    def details(self) -> dict[str, float]:
        return {"Local RMSE": self.local_RMSE, "Two-stage RMSE": self.RMSE}

    def caveats(self, name: str = "The fit") -> list[str]:
        left_out = [f"{name} leaves {each} out of its global models." for each in self._left_out]
        return [
            *left_out,
            *(said for feature, fit in self.features.items() for said in fit.caveats(f"{name}'s model of {feature}")),
        ]

    def submodels(self) -> list[Fit]:
        return list(self.features.values())

    def curves(self) -> dict[str, Estimate]:
        return {**self.local.curves(), "Two-stage": self.estimate}

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """`type="features"` gives a column for each feature."""
        if options.get("type") != "features":
            return super().predict(newdata, **options)
        check_options(options, ["type"])
        settings = whole_recipe(replace(self.recipe, terms=(), offset=None, extras={}), list(self.features.values()))
        estimate = replace(self.estimate, recipe=settings)

        def work(rows: FittedRows) -> dict[str, Array]:
            return dict(zip(self.features, estimate.feature_values(rows).T, strict=True))

        return self.per_row(work) if newdata is None else on_new_rows(estimate, newdata, work, None, self.ranges)

    @checks_options
    def summary(self) -> TwoStageSummary:
        return TwoStageSummary(self)

    def record(self) -> Record:
        estimate = self.estimate
        return {
            "features": estimate.features.record(),
            "global": [record_of(fit) for fit in self.features.values()],
            "between": write_numbers(estimate.between),
            "error_variance": write_numbers(estimate.error_variance),
        }

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        recipe, models = parameters.recipe, [LoadedFit(each).estimate for each in record["global"]]
        features = Features.restore(LocalModel.restore(recipe, record["features"]["local"]), record["features"])
        if parameters.cov_factor is None:
            parameters = replace(parameters, given_errors=np.concatenate([m.parameters.errors for m in models]))
        between, within = read_numbers(record["between"]), float(read_numbers(record["error_variance"]))
        return TwoStageEstimate(recipe, fewest_df(parameters, models), features, models, between, error_variance=within)

    __repr__ = two_stage_printout


def _local_fit(spec: Spec, design: Design) -> SeparateFit:
    kind, settings = (NonlinearListFit, spec.settings["curve"]) if is_curve(design) else (LinearListFit, {"pool": True})
    arguments = {name: value for name, value in spec.arguments.items() if name not in ("global_", "features", "by")}
    design.frame("two_stage()")
    return kind(Spec(kind, kind.kind, design.plan, settings, arguments), design)


def two_stage(formula: Any, global_: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a curve in each test, as in `y ~ x | test`, and then each of its features against the tests' settings.

    `global_` is a formula such as "~ speed + load", a list of alternatives, or a dict of either by feature. The
    scorecard picks each feature's best, by its vote or `by` a statistic. `features` are by default the coefficients;
    others are "peak", "trough", and values such as "at(10)" and "at(peak)". With `start`, or a self-starting curve,
    the local model is that of `nls`. The other options are those of `lm`.

    >>> fit = fb.two_stage("uptake ~ log(conc) | Plant", "~ Type * Treatment", fb.data("CO2"))
    >>> round(fit.RMSE, 2), round(fit.PRESS_RMSE, 2)
    (3.89, 4.52)
    """
    check_options(options, [*TwoStageFit.options(None), *PLAN_OPTIONS], "two_stage() option")
    if hasattr(global_, "columns"):
        raise FormulaBenchError('The global formula comes before the data: two_stage("y ~ x | test", "~ speed", data).')
    return fit_model(formula, data, "two_stage", global_=global_, **options)
