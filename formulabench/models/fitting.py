"""From a formula and options to a fit. A loose fit and a workbench's take this one path."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.design.formula import Formula, random_terms, sides
from formulabench.design.learning import Design, learn
from formulabench.design.plan import make_plan
from formulabench.design.shortening import shortened
from formulabench.design.smooths import is_smooth
from formulabench.design.source import Source
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.fit import Fit
from formulabench.models.registry import ADAPTORS, KINDS
from formulabench.models.spec import PLAN_OPTIONS, Spec
from formulabench.options import check_options
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Node, names_in

K = TypeVar("K")
T = TypeVar("T")


def _kind_of(model: Any, options: Mapping[str, Any]) -> Any:
    if isinstance(model, str) and model in KINDS:  # without importing the others
        return KINDS[model]
    for kind in itertools.chain(reversed(KINDS.imported()), (KINDS[name] for name in list(KINDS)), ADAPTORS.values()):
        if kind.claims(model, options):
            return kind
    if isinstance(model, str):
        raise unknown("kind of model", model, KINDS)
    raise FormulaBenchError(
        "model= takes the name of a kind, a statsmodels class such as sm.GEE, or a scikit-learn estimator. "
        f"Got {model!r:.80}."
    )


def specify(formula: str | Node | Formula, source: Source, model: Any = None, **arguments: Any) -> Spec:
    """Check a formula and its options against the data. An option that is None is not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if model is None:
        formula = parse(formula) if isinstance(formula, str) else formula
        right = formula.right if isinstance(formula, Formula) else sides(formula)[1]
        special = random_terms(right) or any(map(is_smooth, right.walk()))  # or else no kind of ours claims it
        kinds = list(KINDS.values()) if special else KINDS.imported()
        model = next((kind.kind for kind in kinds if kind.claims_formula(right, given)), None)
    kind = _kind_of(model, given)
    model = kind.snapshot(model)
    check_options(
        given, [*kind.options(model), *PLAN_OPTIONS], f"{model}() option" if isinstance(model, str) else "option"
    )
    shared, extras = (
        {name: given[name] for name in names if name in given} for names in (PLAN_OPTIONS, kind.row_options)
    )
    plan = make_plan(kind.read_formula(formula, source, given), source, extras, kind.read_specials, **shared)
    plan = kind.read_smooths(plan, given)
    own = {name: value for name, value in given.items() if name not in shared and name not in extras}
    # Python values give way to their snapshots, so that later edits to them reach nothing.
    return Spec(kind, model, plan, kind.configure(given.get("env") or {}, **own), {**given, **plan.supplied})


def _attempt(job: Callable[..., T], *arguments: Any) -> T | FormulaBenchError:
    try:
        return job(*arguments)
    except FormulaBenchError as error:
        return error
    except MemoryError:
        return FormulaBenchError(
            "There is not enough memory for this model. What it needs grows with the square of its columns, to about "
            "6 GB for 10,000. Merge levels, drop terms, or give many rows as a Dask DataFrame."
        )


def _design_of(spec: Spec, source: Source) -> Design:
    return learn(*shortened(spec.plan, source))


def _finish(spec: Spec, design: Design | FormulaBenchError) -> Fit | FormulaBenchError:
    return _attempt(spec.kind.fit, spec, design) if isinstance(design, Design) else design


def fit_many(specs: Mapping[K, Spec], source: Source) -> dict[K, Fit | FormulaBenchError]:
    """Each model's fit, or else the error that stopped it. They share their passes over the data."""
    designs = source.together([functools.partial(_attempt, _design_of, spec, source) for spec in specs.values()])
    models = list(zip(specs.values(), designs, strict=True))
    for kind in dict.fromkeys(spec.kind for spec in specs.values()):
        own = [(s, d) for s, d in models if s.kind is kind and isinstance(d, Design) and d.source is source]
        if len(own) > 1:
            _attempt(kind.prepare, own)
    return dict(zip(specs, source.together([functools.partial(_finish, *model) for model in models]), strict=True))


def fit_model(formula: Any, data: Any = None, model: Any = None, **options: Any) -> Any:
    """Fit any kind of model. `model` is its name, a statsmodels class or a scikit-learn estimator, as in `register`.

    >>> import statsmodels.api as sm
    >>> fit = fb.fit_model("weight ~ Time", fb.data("ChickWeight"), sm.GEE, groups="Chick")
    >>> fb.coef(fit).round(2).to_dict()
    {'(Intercept)': 27.47, 'Time': 8.8}
    """
    if hasattr(formula, "columns"):
        raise FormulaBenchError('The formula comes first, and then the data, as in lm("y ~ x", data).')
    if data is None:  # the response in `env` sets the rows
        env = options.get("env") or {}
        response = formula.response if isinstance(formula, Formula) else sides(formula)[0]
        first: Any = next((env[name] for name in names_in(response) if name in env), None)
        if not hasattr(first, "__len__"):
            raise FormulaBenchError('There is no data. Give it after the formula, as in lm("y ~ x", data).')
        data = pd.DataFrame(index=first.index if isinstance(first, pd.Series | pd.DataFrame) else range(len(first)))
    source = as_source(data)
    return fit_spec(specify(formula, source, model, **options), source)


def fit_spec(spec: Spec, source: Source) -> Any:
    design = _attempt(_design_of, spec, source)
    (fit,) = source.together([functools.partial(_finish, spec, design)])  # a job, whose passes share their columns
    if isinstance(fit, Exception):
        raise fit
    return fit
