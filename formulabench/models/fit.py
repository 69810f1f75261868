"""What every fitted model has, whatever its kind."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from formulabench.design.equation import Equation, as_written
from formulabench.design.formula import SPECIALS, Formula, is_random_term
from formulabench.design.learning import Design, learn
from formulabench.design.plan import Plan, make_plan
from formulabench.design.recipe import Frame, Recipe, Term
from formulabench.design.smooths import refuse_smooths
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError
from formulabench.files import PathLike
from formulabench.models.estimate import IDENTITY, Estimate, FittedRows, observe
from formulabench.models.extrapolation import Ranges, ranges_of
from formulabench.models.likelihood import Likelihood, criterion
from formulabench.models.losses import (
    LIKELIHOOD,
    MEAN,
    PROBABILITIES,
    SQUARED,
    Loss,
    check_loss,
    deviance_loss,
    quantile_name,
)
from formulabench.models.parameters import Parameters
from formulabench.models.prediction import categories, on_new_rows, predict_from
from formulabench.models.records import Record, save_fit
from formulabench.models.registry import KINDS
from formulabench.models.scales import Scale, scale_of
from formulabench.models.smearing import Smear
from formulabench.models.spec import Spec
from formulabench.models.summaries import Printout, Summary, named_vector
from formulabench.options import checks_options, options_of, whole_number
from formulabench.rlang.tree import Node
from formulabench.rlang.vectors import index_of

T = TypeVar("T")


class Fit(Printout):
    """A fitted model. Its attributes are the `$fields` of R's, and nothing per row is kept in it.

    A new kind of model is a subclass with a `kind=` name: `configure` names its options, and `__init__` fits a design
    and sets `estimate`. The rest of the package asks only for what is declared here and in `abilities`.

    >>> fit = fb.lm("mpg ~ wt", fb.data("mtcars"))
    >>> fit.formula, fit.rank, fit.df_residual
    ('mpg ~ wt', 2, 30)
    """

    # What a kind declares.
    kind: str
    response = "numeric"  # or "count", "binomial", "categorical", "survival" or "multivariate"
    tau: float | None = None  # the quantile that it predicts, if not the mean
    row_options: ClassVar[tuple[str, ...]] = ()  # its options that have a value for each row, in `recipe.extras`
    has_parts: ClassVar[bool] = False  # True if its formula may be `y ~ a | b`
    parameter_options: ClassVar[tuple[str, ...]] = ()  # those that have a value for each parameter, by its name
    r_signature: ClassVar[str] = ""  # for `run_r`, if R has it: its name and its arguments, as a `Function` takes them
    r_class: ClassVar[str] = ""  # what `class()` gives there, separated by spaces, if not just the kind
    hidden_fields: ClassVar[tuple[str, ...] | None] = ()  # attributes that a script may not read; None for all
    residual_type = "response"  # the default of `residuals`
    estimate_heading: ClassVar[str] = "Estimate"  # in `summary`
    limit_heading: ClassVar[str] = "{:.10g} %"  # in `confint`
    about_errors = ""  # how the standard errors are made, if not in the classical way
    estimate: Estimate

    name: str | None = None
    converged = True
    has_rows = True
    logarithmic = True  # False for results such as risks or ratios, which `exponentiate=` leaves alone
    learns_response = False  # True if it chooses a transform of the response from the rows
    overdispersion: float | None = None  # the dispersion, where it is far above what the likelihood allows
    overdispersion_advice = "Use a quasi family, or for counts glm_nb()."
    selected: tuple[str, ...] = ()  # how a search chose it
    anova: Any = None  # the path of that search

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
            KINDS.enter(kind, cls)

    def __init__(self, spec: Spec, design: Design) -> None:
        check_response(design.recipe, self.response)
        self.spec, self.kind, self.nobs, self.selected = spec, spec.name, design.nobs, spec.notes
        self.design = design.with_recipe(categorical=True) if self.response == "categorical" else design
        self.notes = spec.notes  # shown under the summary

    @classmethod
    def claims(cls, model: Any, options: Mapping[str, Any]) -> bool:
        """True if this kind fits what `model=` gives. That is None where the options alone must decide."""
        return model is cls or (isinstance(model, str) and model.replace(".", "_") == cls.kind)

    @classmethod
    def claims_formula(cls, right: Node, options: Mapping[str, Any]) -> bool:
        """True if no kind is named, and the right side of the formula calls for this one."""
        return False

    @classmethod
    def snapshot(cls, model: Any) -> Any:
        """What is kept of `model=`, so that later edits to it reach nothing. For most kinds, that is their name."""
        return cls.kind

    @classmethod
    def options(cls, model: Any) -> list[str]:
        """The names of the kind's own options."""
        return [*options_of(cls.configure)[1:], *cls.row_options]

    @classmethod
    def configure(cls, env: Mapping[str, Any]) -> dict[str, Any]:
        """Check the options of this kind, which a subclass adds as keyword arguments."""
        return {}

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> str | Node | Formula:
        """A kind that reads its formula in its own way returns a `Formula`. Anything else is then read as terms."""
        return as_written(formula) if isinstance(formula, Equation) else formula

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        """The variables in the specials of a formula, to be kept in `recipe.extras`. By default they are refused."""
        for call in formula.specials:
            if is_random_term(call):
                raise FormulaBenchError(
                    "This is the random term of a mixed model. Fit that with lmer(), glmer() or glmer_nb(). For a "
                    "logical 'or', write I(a | b).",
                    call.span,
                )
            raise FormulaBenchError(f"{call.function}() in a formula needs {SPECIALS[call.function]}().", call.span)
        if formula.parts and not cls.has_parts:
            raise FormulaBenchError(
                "'|' divides a formula into the parts of zeroinfl(), hurdle() or betareg(), or names the groups of "
                "lmList() or two_stage(). For a random effect, use lmer() with (1 | g). For a logical 'or', write "
                "I(a | b).",
                formula.right.span,
            )
        return {}

    @classmethod
    def read_smooths(cls, plan: Plan, options: Mapping[str, Any]) -> Plan:
        """The plan with a learner for each smooth among its terms. By default they are refused."""
        refuse_smooths(plan.reads)
        return plan

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The options of R's function, as this kind's."""
        return options

    @classmethod
    def prepare(cls, models: Sequence[tuple[Spec, Design]]) -> None:
        """Do the work that several models on one source have in common."""

    @classmethod
    def fit(cls, spec: Spec, design: Design) -> Fit:
        return cls(spec, design)

    def arrays(self) -> tuple[Array, Observed]:
        """The model matrix and the response of all the rows that have weight, for a kind that needs them at once."""
        frame = self.design.frame(f"{self.kind}()")
        x, data = frame.columns(self.recipe.terms).dense(), observe(frame, self.recipe)
        return (x, data) if data.weights is None else (x[data.weights > 0], data.at(data.weights > 0))

    @cached_property
    def likelihood(self) -> Likelihood | None:
        return None

    @property
    def reported_likelihood(self) -> Likelihood | None:
        """What R prints for the model alone, as after REML. Only `likelihood` is ever compared."""
        return self.likelihood

    @property
    def predicts(self) -> str:
        if self.tau is not None:
            return quantile_name(self._original_tau)
        return PROBABILITIES if self.response == "categorical" else MEAN

    @property
    def _original_tau(self) -> float:
        """A quantile of a transformed response is one of the original too: the opposite one, if the transform falls."""
        assert self.tau is not None
        return self.tau if self.scale.increasing else round(1 - self.tau, 15)

    @property
    def loss(self) -> Loss | None:
        """The standard that suits its predictions, in the response's original units; None if there is none."""
        if self.tau is not None:
            return check_loss(self._original_tau)
        if self.family is not None:
            return deviance_loss(self.family) if self.scale.plain else SQUARED
        return LIKELIHOOD if self.discrete else SQUARED

    @cached_property
    def rank(self) -> float:
        """The coefficients that are not aliased; or their effective number; or NaN, if they cannot be counted."""
        return int(np.sum(~self.parameters.aliased))

    @cached_property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    def details(self) -> dict[str, float]:
        """The numbers that belong to this kind, by the names that its printouts give them."""
        return {} if self.likelihood is None else {"Log-likelihood": self.log_likelihood, "AIC": self.aic}

    def glance(self) -> dict[str, Any]:
        """The columns of `glance` that come before those of every model."""
        return {} if self.estimate.error_variance is None else {"sigma": np.sqrt(self.estimate.error_variance)}

    def foot(self) -> dict[str, float]:
        """Rows of its own for the foot of a table of models."""
        return {}

    def record(self) -> Record:
        """What `restore` needs besides the recipe and the parameters. By default, a fit cannot be saved."""
        raise FormulaBenchError(f"A fit by {self.kind}() cannot be written without its rows. Save its workbench.")

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        raise FormulaBenchError(f"A fit by {cls.kind}() is never saved.")

    # What follows from that.
    @property
    def recipe(self) -> Recipe:
        return self.design.recipe

    @property
    def parameters(self) -> Parameters:
        return self.estimate.for_tests

    def by_component(self) -> list[Recipe]:
        """The terms and the offset of each linear predictor that has a formula of its own."""
        return [self.recipe]

    def submodels(self) -> list[Fit]:
        """The fits whose parameters, one after another, are its own. Each may have another response."""
        return [self]

    def tested(self, parameters: Parameters) -> Parameters:
        """Its parameters, with any errors, for a table of tests. A kind may have better ones than Wald's."""
        return parameters

    @property
    def npar(self) -> float:
        """The parameters of the prediction: the rank, and any that transform the response."""
        return self.rank + self.learns_response

    @property
    def family(self) -> Any:
        """None for a model that has none."""
        return getattr(self.estimate, "family", None)

    @property
    def additive(self) -> bool:
        """True if the response is its linear predictor, or a like sum, plus an error."""
        normal = self.family is None or self.family.normal
        return self.response == "numeric" and self.estimate.link == IDENTITY and normal

    @property
    def discrete(self) -> bool:
        """True if its likelihood is a probability mass."""
        return self.likelihood is not None and self.likelihood.measure == "mass"

    @cached_property
    def scale(self) -> Scale:
        """How the response comes from its original units."""
        return scale_of(self.design) if self.response in ("numeric", "count") else Scale(self.recipe.response.expr)

    @cached_property
    def ranges(self) -> Ranges:
        """Of the numeric predictors, in the fitted rows."""
        return ranges_of(self.design)

    @cached_property
    def smear(self) -> Smear | None:
        """The errors that lead from its prediction to the mean in the original units; None if it is that already."""
        if self.predicts == MEAN and not self.scale.shape:
            return None
        if not self.additive:
            raise FormulaBenchError(
                'type="mean" smears additive errors, as of lm(log(y) ~ x), which this model lacks. Use type="original".'
            )
        return Smear.of(self.reduce)

    @property
    def formula(self) -> str:
        return str(self.design.plan.formula)

    @property
    def call(self) -> str:
        return self.spec.call(self.design.plan.formula)

    @property
    def description(self) -> str:
        return self.spec.description

    @cached_property
    def df_residual(self) -> Any:
        return self.nobs - self.rank

    @property
    def log_likelihood(self) -> float:
        return self.likelihood.value if self.likelihood else np.nan

    @property
    def likelihood_df(self) -> float:
        return self.likelihood.df if self.likelihood else self.npar

    def criterion(self, name: str, k: float = 2) -> float:
        """AIC, AICc or BIC; NaN without a likelihood."""
        return float(criterion(name, self.log_likelihood, self.likelihood_df, self.nobs, k))

    def reported_criterion(self, name: str, k: float = 2) -> float:
        own = self.reported_likelihood
        return float(criterion(name, own.value, own.df, self.nobs, k)) if own else np.nan

    @property
    def aic(self) -> float:
        return self.criterion("AIC")

    @property
    def reported(self) -> Array:
        """The indices of the parameters that `coef` and `confint` give. R leaves out thresholds and theta."""
        return np.arange(len(self.parameters))

    def _reported_estimates(self) -> tuple[Array, list[str]]:
        at, names = self.reported, (parameters := self.parameters).names
        return parameters.estimates[at], names if len(at) == len(names) else [names[i] for i in at]

    @property
    def coefficients(self) -> Any:
        estimates, names = self._reported_estimates()
        return pd.Series(estimates, index_of(names), copy=False)

    @property
    def coef(self) -> Any:
        """What R's `coef` gives: the coefficients, or with random effects those of each group."""
        return self.estimate.by_group() if self.recipe.random_groups else self.coefficients

    def coef_vector(self) -> tuple[Array, list[str]] | None:
        """`coef` with its names, for a loop that cannot afford a Series; None if a kind gives it in another shape."""
        plain = type(self).coef is Fit.coef and type(self).coefficients is Fit.coefficients
        return self._reported_estimates() if plain and not self.recipe.random_groups else None

    @property
    def standard_errors(self) -> Array:
        return self.parameters.errors

    @property
    def unidentified(self) -> list[str]:
        """The coefficients that have no finite estimate."""
        return np.array(self.parameters.names, object)[self.parameters.status == "unbounded"].tolist()

    @property
    def xlevels(self) -> dict[str, list[str]]:
        return {v.label: list(v.levels) for v in self.recipe.variables if v.levels}

    @property
    def fitted_values(self) -> Any:
        return self.per_row(lambda rows: categories(rows, "probs") if rows.mu.ndim > 1 else rows.mu)

    @property
    def residuals(self) -> Any:
        """The working residuals, as in R's field. `fb.residuals` has the other types."""
        return self.residuals_of("working" if "working" in self.estimate.residual_types else None)

    def residuals_of(self, type: str | None, seed: int | None = 0) -> Any:
        if type == "partial":
            effects = self._term_effects()
            return self.per_row(lambda rows: {term: x + rows.residuals("working") for term, x in effects(rows).items()})
        chosen, seed = type or self.residual_type, None if seed is None else whole_number("seed", seed, 0)
        return self.per_row(lambda rows: rows.residuals(chosen, seed))

    @property
    def y(self) -> Any:
        return self.per_row(lambda rows: rows.y)

    @property
    def weights(self) -> Any:
        return self.prior_weights if self.recipe.weights else None

    @property
    def prior_weights(self) -> Any:
        return self.per_row(lambda rows: rows.prior_weights)

    def at(self, **options: Any) -> Fit:
        """The fit with another choice among its estimates, where it has several."""
        return self._with_estimate(self.estimate.at(**options)) if options else self

    def for_population(self, named: Sequence[str] = ()) -> Fit:
        """The fit with any random effects at zero, but for those of the grouping columns that are named."""
        estimate = self.estimate.for_population(named)
        return self if estimate is self.estimate else self._with_estimate(estimate)

    def _with_estimate(self, estimate: Estimate) -> Self:
        out = copy.copy(self)
        out.estimate = estimate
        if self.has_rows:
            out.design = replace(self.design, recipe=estimate.recipe)
        return out

    def caveats(self, name: str = "The fit") -> list[str]:
        """What every table that shows this model must say."""
        return [] if self.converged else [f"{name} did not converge, so its numbers are not final."]

    @checks_options
    def summary(self) -> Any:
        """See `fb.summary`."""
        return Summary(self)

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """See `fb.predict`."""
        if own := {name: options.pop(name) for name in options_of(self.estimate.at) if name in options}:
            return self.at(**own).predict(newdata, **options)
        if options.get("type") != "terms":
            return predict_from(self.estimate, self.per_row if newdata is None else newdata, self, **options)
        if len(options) > 1:
            raise FormulaBenchError('type="terms" takes no other options.')
        work = self._term_effects()
        return self.per_row(work) if newdata is None else on_new_rows(self.estimate, newdata, work, None, self.ranges)

    def _term_effects(self) -> Callable[[FittedRows], dict[str, Array]]:
        """A function that gives each term's part of the linear predictor. With an intercept, the parts are centred."""
        centres, count, by_term = Counter[str](), self.design.count, self.estimate.by_term
        if self.recipe.intercept:
            for sums in self.reduce(lambda rows: {label: part.sum() for label, part in by_term(rows).items()}):
                centres.update(sums)
        return lambda rows: {label: part - centres[label] / count for label, part in by_term(rows).items()}

    def to_statsmodels(self) -> Any:
        """The same model as a fitted statsmodels result, with R's names for the coefficients."""
        raise FormulaBenchError(f"to_statsmodels() takes an lm or glm, not {self.call}. Use model_matrix().")

    @checks_options
    def save(self, path: PathLike) -> None:
        """Write what prediction with intervals needs, and none of the rows, as JSON. `fb.load` reads it."""
        save_fit(self, path)

    def rows(self, purpose: str) -> FittedRows:
        """Per-row results for all the rows at once. Data that is not in memory refuses the purpose by name."""
        return FittedRows(self.design.frame(purpose), self.estimate)

    def reduce(self, work: Callable[[FittedRows], T]) -> list[T]:
        """The result of `work` on each part of the rows."""
        estimate = self.estimate
        return self.design.over(lambda frame: FittedRows(frame, estimate))(work)

    def per_row(self, work: Callable[[FittedRows], Array | Mapping[str, Array]]) -> Any:
        """A Series of the array that `work` gives, or a DataFrame of its dict of arrays, with the data's index."""
        estimate, selection, padded = self.estimate, self.design.selection, self.design.plan.na_action == "exclude"

        def build(part: Dataset) -> Any:
            frame = Frame(part, selection)
            return frame.labelled(work(FittedRows(frame, estimate)), padded)

        return self.design.source.map_partitions(build, self.design.reads)

    def named(self, name: str | None) -> Self:
        out = copy.copy(self)
        out.name = name
        return out

    def with_parameters(self, parameters: Parameters) -> Self:
        """The same fit, for summaries and predictions with other errors."""
        if self.parameters is not self.estimate.parameters:
            raise FormulaBenchError(f"{self.call} takes no other covariance. Fit it with lm().")
        out = copy.copy(self)
        out.estimate = replace(self.estimate, parameters=parameters)
        return out

    def moved(self, source: Source) -> Self:
        """The same fit, on a source that differs only in columns that it does not read."""
        out = copy.copy(self)
        out.design = replace(self.design, source=source).with_recipe(assigned=source.assigned)
        out.estimate = replace(self.estimate, recipe=out.design.recipe)
        return out

    def refit(self, design: Design) -> Fit:
        """The same kind of model, with the same options, on another design."""
        return self.fit(replace(self.spec, plan=design.plan), design)

    def with_terms(self, terms: Sequence[Term]) -> Fit:
        """Some of the terms, coded as they are here: the submodels of `anova` and `drop1`."""
        return self.refit(self.design.with_terms(terms))

    def on(self, rows: Source, formula: Formula | None = None) -> Fit:
        """The model, or some of its terms, learned afresh on rows that all count: a fold, or a group."""
        plan = self.design.plan if formula is None else self.design.plan.with_formula(formula)
        return self.refit(learn(replace(plan, subset=None, complete=()), rows))

    def widened(self, formula: Formula, env: Mapping[str, Any] | None = None) -> Design:
        """The design of a formula with further variables, on those of the fit's rows that have them."""
        own, source = self.design.plan, self.design.source
        wider = make_plan(formula, source, env={**(self.spec.arguments.get("env") or {}), **(env or {})})
        wider = self.read_smooths(wider, self.spec.arguments)
        exprs, contrasts = {**wider.exprs, **own.exprs}, {**wider.contrasts, **own.contrasts}
        learners = {**wider.learners, **own.learners}
        design = learn(replace(own, formula=formula, exprs=exprs, contrasts=contrasts, learners=learners), source)
        return design.with_recipe(response=self.recipe.response)  # which keeps any transform that the fit chose

    def footer(self) -> list[str]:
        lines = [f"{name}: {value:.{6 if abs(value) >= 1e4 else 4}g}" for name, value in self.details().items()]
        return ["", *lines] if lines else []

    def __repr__(self) -> str:
        vector = named_vector(self.parameters.names, self.parameters.estimates, gap=2)
        body = ["Coefficients:", vector] if len(self.parameters) else ["No coefficients"]
        return "\n".join(["Call:", self.call, "", *body, *self.footer(), *self.caveats()])


def check_response(recipe: Recipe, kind: str) -> None:
    response, problem = recipe.response, None
    if kind == "categorical" and response.levels is None:
        problem = f"must be a factor. Write factor({response.label})."
    elif response.levels is not None and kind not in ("binomial", "categorical"):
        problem = f"is text or a factor ({', '.join(map(repr, response.levels[-3:]))}), and must be numeric."
        problem += ' For a yes-or-no response, use glm(..., family="binomial").' * (len(response.levels) == 2)
    elif len(response.names) > 1 + (kind == "binomial") and kind != "multivariate":
        problem = f"has {len(response.names)} columns. Fit one model for each, or for cbind(successes, failures), "
        problem += 'use family="binomial".'
    if problem:
        raise FormulaBenchError(f"The response {response.label} {problem}", response.expr.span)
