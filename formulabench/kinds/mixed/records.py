"""A mixed model's part of a saved fit: the effects of its groups, and none of its rows."""

import functools
from dataclasses import replace

import numpy as np

from formulabench.engine.families import EstimatedNegativeBinomial, NegativeBinomial
from formulabench.kinds.mixed.estimate import MixedEstimate, RandomEffects
from formulabench.kinds.mixed.satterthwaite import Satterthwaite
from formulabench.kinds.mixed.terms import Grouping, RandomTerm
from formulabench.models.codec import read_numbers, write_family, write_numbers
from formulabench.models.families import read_family
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record, read_matrix, read_recipe, write_recipe

_ARRAYS = ("whitening", "covariance", "modes", "sensitivity")


def write(estimate: MixedEstimate) -> Record:
    random, names = estimate.random, {expr: name for name, expr in estimate.recipe.extras.items()}
    groupings = [
        {"name": x.name, "variables": [names[v] for v in x.variables], "values": x.values, "keys": x.keys.tolist()}
        for x in random.groupings
    ]
    terms = [{"text": x.text, "name": x.name, "factor": x.grouping, **write_recipe(x.recipe)} for x in random.terms]
    own = {name: write_numbers(getattr(random, name)) for name in _ARRAYS} | {"singular": random.singular}
    own |= {"groupings": groupings, "terms": terms, "variances": list(map(write_numbers, random.variances))}
    if isinstance(df := estimate.parameters.satterthwaite, Satterthwaite):
        own |= {"df": estimate.parameters.df, "covariance_changes": write_numbers(df.changes)}
    return {"family": write_family(estimate.family), "null_space": write_numbers(estimate.null_space), "random": own}


def read(parameters: Parameters, record: Record) -> MixedEstimate:
    own, family, extras = record["random"], read_family(record["family"]), parameters.recipe.extras
    groupings = [
        Grouping(
            x["name"], tuple(extras[v] for v in x["variables"]), tuple(map(tuple, x["values"])), np.array(x["keys"])
        )
        for x in own["groupings"]
    ]
    terms, start = [], 0
    for term in own["terms"]:
        recipe = read_recipe(term)
        columns = slice(start, start := start + len(recipe.names))
        terms.append(RandomTerm(term["text"], term["name"], term["factor"], recipe, columns))
    arrays: Record = {name: read_numbers(own[name]) for name in _ARRAYS}
    random = RandomEffects(
        groupings, terms, variances=list(map(read_numbers, own["variances"])), singular=own["singular"], **arrays
    )
    if "covariance_changes" in own:
        df = Satterthwaite(parameters.unscaled_factor, functools.partial(read_numbers, own["covariance_changes"]))
        parameters = replace(parameters, df=own["df"], satterthwaite=df)
    if isinstance(family, NegativeBinomial):
        family = EstimatedNegativeBinomial(**vars(family))
    parameters = replace(parameters, asymptotic=not family.linear)
    estimate = MixedEstimate.of(
        parameters, read_matrix(record, "null_space"), family, random=random, included=tuple(terms)
    )
    return estimate.at()  # type: ignore[return-value]
