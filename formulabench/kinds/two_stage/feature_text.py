"""Reading `features=`: coefficients, `peak`, `trough`, and values such as `at(10)` and `at(peak + 5)`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing, prefixed
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.rlang.evaluator import constant
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Chain, Literal, Name, Node, names_in
from formulabench.rlang.values import number

TURNS = {"peak": 1, "trough": -1}


class Feature(NamedTuple):
    name: str
    coefficient: int | None = None  # its index, if it is one
    turn: str = ""  # "peak" or "trough", if it is the place of one or is measured from there
    at: float | None = None  # where the curve's value is taken


def read_texts(given: Any) -> dict[str, str] | None:
    """By name. Without names, each goes by its text."""
    if given is None:
        return None
    listed = [given] if isinstance(given, str | Node) or not pd.api.types.is_list_like(given) else given
    pairs = list(given.items()) if isinstance(given, Mapping) else [(each, each) for each in listed]
    if not pairs or not all(isinstance(text, str | Node) for _, text in pairs):
        raise FormulaBenchError(
            'features= takes a list of texts, such as ["peak", "at(peak)", "at(10)"], or a dict of them by name.'
        )
    return {str(name): str(text) for name, text in pairs}


def _read(name: str, text: str, local: LocalModel, env: Mapping[str, Any]) -> Feature:
    if text not in local.names:
        text = (node := parse(text)).text
    if text in local.names:
        return Feature(name, local.names.index(text))
    if text not in TURNS and not (isinstance(node, Call) and node.function == "at" and len(node.children) == 1):
        raise FormulaBenchError(
            f"It must be a coefficient ({listing(local.names)}), peak, trough, or a value such as at(10) or at(peak)."
        )
    if len(local.inputs) != 1 or any(v.levels and isinstance(v.expr, Name) for v in local.recipe.variables):
        raise FormulaBenchError(
            f"It needs a curve in one numeric column, and the local model reads {listing(local.inputs) or 'none'}. "
            "Use coefficients as the features, or write each term as a function of one column."
        )
    if text in TURNS:
        return Feature(name, turn=text)
    assert isinstance(node, Call)
    [(label, place)], turn = node.arguments, ""
    if label not in (None, *local.inputs):
        raise FormulaBenchError(f"The local model is a curve in {local.inputs[0]}, not in {label}.")
    first = place.children[0] if isinstance(place, Chain) and set(place.operators) <= set("+-") else place
    if first.text in TURNS:
        turn, place = (
            first.text,
            Literal(0.0) if first is place else place.map(lambda x: Literal(0.0) if x is first else x),
        )
    if not TURNS.keys().isdisjoint(names_in(place)):
        raise FormulaBenchError("From a peak or a trough, only add or subtract a number, as in at(peak + 10).")
    if not np.isfinite(at := number(constant(place, env))):
        raise FormulaBenchError("The point must be a finite number, as in at(10).")
    return Feature(name, turn=turn, at=at)


def read_features(texts: Mapping[str, str] | None, local: LocalModel, env: Mapping[str, Any]) -> list[Feature]:
    """By default, they are the coefficients."""
    features, names = [], local.names
    for name, text in (texts or dict(zip(names, names, strict=True))).items():
        with prefixed(f"In the feature {text}:"):
            features.append(_read(name, text, local, env))
    if len(features) != len(names) or not names:
        raise FormulaBenchError(
            f"{len(features)} features do not determine a local curve with {len(names)} coefficients "
            f"({listing(names) or 'none'}). Give one feature for each coefficient."
        )
    places = {feature.turn for feature in features if feature.at is None}
    for feature in (feature for feature in features if feature.turn and feature.turn not in places):
        raise FormulaBenchError(
            f"The features do not determine the local curve: {feature.name} is measured from the {feature.turn}, so "
            f"{feature.turn} must be one of them."
        )
    return features
