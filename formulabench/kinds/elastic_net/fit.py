"""A path of penalised fits, which stands at one penalty wherever one model is needed."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.recipe import INTERCEPT
from formulabench.engine.columns import Array
from formulabench.engine.elastic_net import GaussianNet, Penalty, Sample, net_of
from formulabench.engine.families import Family
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.kinds.elastic_net import options as read
from formulabench.kinds.elastic_net.printing import ShrinkageSummary, choices_table, path_table
from formulabench.kinds.elastic_net.tuning import Errors, Folds, read_measure
from formulabench.kinds.saving import SavesLinear
from formulabench.models.abilities import PenaltyPath
from formulabench.models.estimate import observe
from formulabench.models.families import read_family
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.spec import Spec
from formulabench.options import checks_options, real_number, true_or_false, whole_number
from formulabench.rlang import values


class _Solution(NamedTuple):
    coefficients: Array
    deviance: float
    df: float
    converged: bool


class ElasticNetFit(SavesLinear, PenaltyPath, kind="glmnet"):
    """`lambda_`, `a0`, `beta`, `df` and `dev_ratio` describe the path. The rest is of the model at the penalty `s`."""

    row_options, cross_validated = ("folds",), False
    about_errors = "The penalty biases the estimates and picks the columns, so they have no errors or p-values."

    @classmethod
    def configure(
        cls,
        env: Mapping[str, Any],
        family: Any = "gaussian",
        alpha: float = 1,
        lambda_: Any = None,
        nlambda: int = 100,
        lambda_min_ratio: float | None = None,
        penalty_factor: Any = None,
        standardize: bool = True,
        s: Any = None,
        nfolds: int = 10,
        type_measure: str = "deviance",
        seed: int = 0,
    ) -> dict[str, Any]:
        family = read_family(family, env)
        if family.name not in ("gaussian", "binomial", "poisson") or not family.canonical:
            raise FormulaBenchError(
                f"{cls.kind}() fits gaussian, binomial and poisson with their usual links, not {family}."
            )
        true_or_false("standardize", standardize)
        if lambda_min_ratio is not None:
            real_number("lambda_min_ratio", lambda_min_ratio, lambda x: 0 < x < 1, "between 0 and 1")
        lambdas = None if lambda_ is None else read.read_lambdas(lambda_)
        if s is None:
            s = lambdas[0] if lambdas is not None and len(lambdas) == 1 else "lambda.1se"
        read_measure(type_measure, family)
        return {
            "family": family,
            "alpha": real_number("alpha", alpha, lambda x: 0 <= x <= 1, "from 0, for ridge, to 1, for the lasso"),
            "lambdas": lambdas,
            "nlambda": whole_number("nlambda", nlambda, 1, read.MAX_PENALTIES),
            "ratio": lambda_min_ratio,
            "factors": {} if penalty_factor is None else read.read_factors(penalty_factor),
            "standardize": bool(standardize),
            "s": read.read_choice(s),
            "nfolds": whole_number("nfolds", nfolds, 3),
            "measure": type_measure,
            "seed": whole_number("seed", seed, 0),
        }

    def __init__(self, spec: Spec, design: Design) -> None:
        settings, recipe = spec.settings, design.recipe
        self.response = settings["family"].response
        if "named" not in settings:  # a refit keeps the factors of the model that they were given for
            spec = replace(spec, settings={**settings, "named": read.named_factors(settings["factors"], recipe)})
        super().__init__(spec, design)
        names, factors = recipe.names[recipe.intercept :], read.column_factors(spec.settings["named"], recipe)
        self._penalty = Penalty(names, factors, settings["alpha"], settings["standardize"], recipe.intercept)
        self._check(sample := self._sample())
        folds = self._folds(sample) if self.cross_validated else None
        net, lambdas = folds.net() if folds else self._net(sample), settings["lambdas"]
        if relative := lambdas is None:
            ratio = settings["ratio"] or (0.01 if design.count < len(names) else 1e-4)
            lambdas = np.geomspace(1, ratio, settings["nlambda"])
        self._path = net.path(lambdas, relative)
        self.lambda_, self.nulldev = self._path.lambdas, net.null_deviance
        self.dev_ratio = np.maximum(1 - self._path.deviances / self.nulldev, 0)
        self._tuned: list[Errors] = [self._errors(folds)] if folds else []  # shared with its copies
        if folds or not isinstance(settings["s"], str):
            self._solution = self._solve(net)
        if not self.converged:
            warn(f"The fit of {self.formula} did not converge at every penalty. Leave out the smallest ones.")

    def _sample(self) -> Sample:
        frame, recipe = self.design.frame(f"{self.kind}()"), self.recipe
        return Sample.of(frame.columns([INTERCEPT, *recipe.terms[recipe.intercept :]]), observe(frame, recipe))

    def _net(self, sample: Sample) -> GaussianNet:
        return net_of(sample, self.family, self._penalty)

    def _check(self, sample: Sample) -> None:
        response, family, (y, weights, *_) = self.recipe.response, self.family, sample.data
        if len(response.levels or ()) > 2:
            raise FormulaBenchError(
                f"The response {response.label} is text or a factor with more than two levels "
                f"({listing(response.levels or ())}). Compare it with one, as in I({response.label} == ...)."
            )
        if needed := family.range_problem(y.min(), y.max()):
            raise FormulaBenchError(
                f"For the {family.name} family, the response {response.label} must be {needed}, "
                f"but it runs from {y.min():g} to {y.max():g}.",
                response.expr.span,
            )
        self.nobs = len(y) if weights is None else int(np.count_nonzero(weights))
        if self.nobs < 2:
            raise FormulaBenchError(f"There are too few rows: {self.kind}() needs at least 2.")

    def _folds(self, sample: Sample) -> Folds:
        settings, count = self.spec.settings, sample.columns.count
        if "folds" in self.recipe.extras:
            labels = values.as_factor(self.design.frame("folds=").value(self.recipe.extras["folds"])).codes
        else:
            labels = np.random.default_rng(settings["seed"]).permutation(count) % min(settings["nfolds"], count)
        return Folds(sample, labels, self.family, self._penalty)

    def _errors(self, folds: Folds) -> Errors:
        return folds.errors(self.lambda_, read_measure(self.spec.settings["measure"], self.family))

    def _solve(self, net: GaussianNet) -> _Solution:
        point, df = net.near(self._path, self.s)
        coefficients = net.in_own_units(point.standardised)[1 - self.recipe.intercept :]
        return _Solution(coefficients, point.deviance, df, point.converged)

    # The path.
    @property
    def family(self) -> Family:
        return self.spec.settings["family"]

    @property
    def a0(self) -> pd.Series:
        return pd.Series(self._path.coefficients[:, 0], self.beta.columns)

    @property
    def beta(self) -> pd.DataFrame:
        labels = [f"s{i}" for i in range(len(self.lambda_))]
        return pd.DataFrame(self._path.coefficients[:, 1:].T, self._penalty.names, labels, copy=True)

    @property
    def df(self) -> Array:
        """The number of coefficients that are not zero, less the intercept."""
        return np.count_nonzero(self._path.coefficients[:, 1:], axis=1)

    # Its cross-validation.
    @property
    def errors(self) -> Errors:
        if not self._tuned:
            self._tuned.append(self._errors(self._folds(self._sample())))
        return self._tuned[0]

    @property
    def glmnet_fit(self) -> "ElasticNetFit":
        """The same fit, which prints and plots its path."""
        out = copy.copy(self)
        out.cross_validated = False
        return out

    nzero = df
    cvm = property(lambda self: self.errors.mean)
    cvsd = property(lambda self: self.errors.se)
    cvup = property(lambda self: self.cvm + self.cvsd)
    cvlo = property(lambda self: self.cvm - self.cvsd)
    lambda_min = property(lambda self: self.at("lambda.min").s)
    lambda_1se = property(lambda self: self.at("lambda.1se").s)

    # The model at one penalty.
    @property
    def s(self) -> float:  # type: ignore[override]
        choice = self.spec.settings["s"]
        return float(self.lambda_[self.errors.choice(choice)]) if isinstance(choice, str) else choice

    def at(self, s: Any = None) -> "ElasticNetFit":  # type: ignore[override]
        """The fit at another penalty: a number, which is solved exactly, or "lambda.min" or "lambda.1se"."""
        if s is None:
            return self
        out, spec = copy.copy(self), self.spec
        settings, arguments = {**spec.settings, "s": read.read_choice(s)}, {**spec.arguments, "s": s}
        out.spec = replace(spec, settings=settings, arguments=arguments)
        for name in ("_solution", "estimate", "likelihood", "df_residual", "smear"):
            vars(out).pop(name, None)
        return out

    @cached_property
    def _solution(self) -> _Solution:
        return self._solve(self._net(self._sample()))

    rank = property(lambda self: self._solution.df)
    deviance = property(lambda self: self._solution.deviance)

    @property
    def converged(self) -> bool:  # type: ignore[override]
        """Of all that has been solved so far."""
        solved: list[Any] = [self._path, *self._tuned, vars(self).get("_solution", self._path)]
        return all(each.converged for each in solved)

    @cached_property
    def estimate(self) -> FamilyEstimate:
        coefficients, df = self._solution.coefficients, self.df_residual
        dispersion = 1.0 if not self.family.linear else self.deviance / df if df > 0 else np.nan
        parameters, none = Parameters(self.recipe, coefficients, None, dispersion, df), np.zeros((len(coefficients), 0))
        return FamilyEstimate.of(parameters, none, self.family, ml_dispersion=self.deviance / self.nobs)

    @cached_property
    def likelihood(self) -> Likelihood | None:
        family, rows = self.family, self.rows("A likelihood")
        with np.errstate(all="ignore"):
            terms = family.log_terms(rows.observed, rows.mu)
        value = family.log_likelihood(terms, self.deviance, self.nobs, rows.prior_weights.sum())
        return Likelihood.of(family, value, self.rank, maximised=False)

    def predict(self, newdata: Any = None, s: Any = None, **options: Any) -> Any:
        """See `fb.predict`. `s` is the penalty, and a yes-or-no response has `type="class"` too."""
        if options.get("type") != "class" or self.response != "binomial":
            return Fit.predict(self.at(s), newdata, **options)
        if len(options) > 1:
            raise FormulaBenchError('type="class" takes no other options but s.')
        probs, (no, yes) = self.predict(newdata, s, type="response"), self.recipe.response.levels or (0, 1)
        return (probs > 0.5).map({False: no, True: yes}).where(probs.notna())

    @checks_options
    def summary(self, s: Any = None) -> ShrinkageSummary:
        return ShrinkageSummary(self.at(s))

    def details(self) -> dict[str, float]:
        rule = self.spec.settings["s"]
        chosen = f" ({rule} of {self.errors.folds} folds)" if isinstance(rule, str) else ""
        return {
            f"Penalty{chosen}": self.s,
            "Effective parameters": self.rank,
            "Share of the deviance explained": max(1 - self.deviance / self.nulldev, 0),
        }

    def glance(self) -> dict[str, Any]:
        return {"lambda": self.s, "nulldev": self.nulldev, **super().glance()}

    def record(self) -> Record:
        return {**super().record(), "notes": [*self.notes, f"The penalty is {self.s:.6g}.", *self.caveats()]}

    def __repr__(self) -> str:
        table = choices_table(self) if self.cross_validated else path_table(self)
        return "\n".join(["Call:", self.call, "", table, *self.caveats()])


class CrossValidatedNetFit(ElasticNetFit, kind="cv_glmnet"):
    cross_validated = True


def glmnet(formula: Any, data: Any = None, family: Any = None, **options: Any) -> ElasticNetFit:
    """Fit the lasso (`alpha=1`, the default), ridge (`alpha=0`) or an elastic net, along a path of penalties.

    `family` is "gaussian", "binomial" or "poisson". `lambda_` gives the penalties, or else `nlambda` and
    `lambda_min_ratio` lay them out. `penalty_factor` multiplies the penalty of each column, or of those terms that a
    dict names. `standardize=False` penalises the columns in their own units. The other options are those of `lm`.

    `coef`, `predict` and `summary` take a penalty as `s`. Without one, the fit stands at its own `s`, or its only
    `lambda_`, or else at the penalty that `cv_glmnet` chooses.

    >>> path = fb.glmnet("mpg ~ wt + hp + qsec", fb.data("mtcars"))
    >>> fb.coef(path, s=1).round(3).to_dict()
    {'(Intercept)': 33.903, 'wt': -3.252, 'hp': -0.023, 'qsec': 0.0}
    """
    return fit_model(formula, data, "glmnet", family=family, **options)


def cv_glmnet(formula: Any, data: Any = None, family: Any = None, **options: Any) -> ElasticNetFit:
    """Fit the path of `glmnet`, and choose its penalty by cross-validation.

    There are `nfolds` (10) random folds, which `seed` (0) decides; or `folds` gives each row's. `type_measure` is
    "deviance", "mse", "mae" or "class". The fit stands at `s="lambda.1se"`, the largest penalty whose error is within
    a standard error of the least. `s="lambda.min"` is that of the least.

    >>> cv = fb.cv_glmnet("mpg ~ .", fb.data("mtcars"), folds=[1, 2, 3, 4] * 8)
    >>> round(cv.lambda_min, 3), round(cv.lambda_1se, 3)
    (0.606, 1.399)
    """
    return fit_model(formula, data, "cv_glmnet", family=family, **options)
