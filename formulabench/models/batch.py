"""Fitting several models at once, so that they share their passes over the data."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from formulabench.design.learning import Design, learn
from formulabench.design.source import Source
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import check_response
from formulabench.models.fit import Fit
from formulabench.models.linear import GAUSSIAN
from formulabench.models.sharing import share
from formulabench.models.spec import KINDS, Spec

T = TypeVar("T")


def _attempt(job: Callable[..., T], *arguments: Any) -> T | FormulaBenchError:
    try:
        return job(*arguments)
    except FormulaBenchError as error:
        return error


def fit_many(specs: Mapping[str, Spec], source: Source) -> dict[str, Fit | FormulaBenchError]:
    """Each model's fit, with its name, or else the error that stopped it."""

    def design_of(spec: Spec) -> Design:
        design = learn(spec.plan, source)
        if spec.kind == "lm":
            check_response(design.recipe, GAUSSIAN)
        return design

    def finish(name: str, design: Design | FormulaBenchError) -> Fit:
        if isinstance(design, FormulaBenchError):
            raise design
        fit = KINDS[specs[name].kind](specs[name], design)
        fit.name = name
        return fit

    learned = source.together([functools.partial(_attempt, design_of, spec) for spec in specs.values()])
    designs = dict(zip(specs, learned, strict=True))
    plain = [name for name, spec in specs.items() if spec.kind == "lm" and not any(spec.settings.values())]
    _attempt(share, [design for name in plain if isinstance(design := designs[name], Design)])
    fits = source.together([functools.partial(_attempt, finish, name, design) for name, design in designs.items()])
    return dict(zip(specs, fits, strict=True))
