"""A family of alternatives from one pattern."""

import inspect
import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.collection.model_set import ModelSet
from formulabench.errors import FormulaBenchError

MOST_MODELS = 1_000
_BLANK = re.compile(r"`[^`]*`|\{(\w+)\}")  # braces inside backticks belong to a column's name
_VECTORS = ("weights", "offset", "subset", "start")  # for these, a list of numbers is one value


def template(models: ModelSet, name: str, formula: str, /, **options: Any) -> list[str]:
    """Register a model for each combination of some alternatives, and return their names.

    `{k}` in the formula, or in the text of an option, is a blank, which `k=` fills with each of its values. Any option
    of `register` may be a list of alternatives too, and so may the `link` of a family. A name is `name` and the
    values, joined by "_"; a dict of alternatives gives its keys instead. If one model is wrong, none is registered.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.template("curve", "{y} ~ poly(hp, {k})", y={"raw": "mpg", "log": "log(mpg)"}, k=[1, 2])
    ['curve_raw_1', 'curve_raw_2', 'curve_log_1', 'curve_log_2']
    >>> wb.template("gears", "am ~ wt", family="binomial", link=["logit", "probit"])
    ['gears_logit', 'gears_probit']
    """
    if not (isinstance(models, ModelSet) and isinstance(name, str) and isinstance(formula, str)):
        raise FormulaBenchError(
            'Give a workbench a name and a formula, as in wb.template("m", "y ~ poly(x, {k})", ...).'
        )
    axes = {key: found for key, value in options.items() if (found := _alternatives(key, value)) is not None}
    if not axes:
        raise FormulaBenchError("A template needs a list of alternatives, such as k=[1, 2, 3] for a blank {k}.")
    if not 0 < (count := math.prod(map(len, axes.values()))) <= MOST_MODELS:
        raise FormulaBenchError(f"The template makes {count:,} models. Give alternatives for 1 to {MOST_MODELS:,}.")
    variants = {}
    for choice in itertools.product(*axes.values()):
        labels, values = zip(*choice, strict=True)
        variants["_".join([name, *labels])] = _filled(formula, options | dict(zip(axes, values, strict=True)))
    if len(variants) < count:
        raise FormulaBenchError("Two alternatives have the same name. Name them with a dict, as in k={'one': 1}.")
    for target in (ModelSet(models.source, env=models.env), models):  # first a rehearsal, which may fail
        for label, (text, arguments) in variants.items():
            target.register(label, text, **arguments)
    return list(variants)


def _alternatives(key: str, value: Any) -> list[tuple[str, Any]] | None:
    """Each alternative with its label, or None where the value is the same for every model."""
    if isinstance(value, Mapping):
        return None if key in ("env", "contrasts") else [(str(label), each) for label, each in value.items()]
    if not isinstance(value, list | tuple | range | np.ndarray):
        return None
    if isinstance(value, range) and len(value) > MOST_MODELS:  # too long even to label
        raise FormulaBenchError(f"{key} has {len(value):,} alternatives, and the limit is {MOST_MODELS:,}.")
    if key in _VECTORS and not any(isinstance(each, str) for each in value):
        return None
    return [(f"{each:g}" if isinstance(each, float) else str(each), each) for each in value]


def _filled(formula: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The formula and the options of one model, with its blanks filled in."""
    blanks = set()

    def fill(match: re.Match[str]) -> str:
        if (key := match[1]) is None:
            return match[0]
        if key not in options:
            raise FormulaBenchError(f"The blank {match[0]} has no values. Give them as {key}=[...].")
        blanks.add(key)
        return str(options[key])

    formula = _BLANK.sub(fill, formula)
    filled = {key: _BLANK.sub(fill, value) if isinstance(value, str) else value for key, value in options.items()}
    filled = {key: value for key, value in filled.items() if key not in blanks}
    family = filled.get("family")
    if "link" in filled and isinstance(family, str):
        filled["family"] = f'{family}(link="{filled.pop("link")}")'
    elif "link" in filled and inspect.isfunction(family):
        filled["family"] = family(link=filled.pop("link"))
    return formula, filled
