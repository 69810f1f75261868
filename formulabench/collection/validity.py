"""A test or a ranking is valid, or it is refused. The rules follow from what each fit declares."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from formulabench.collection.jacobian import density_problem
from formulabench.collection.model_list import ModelList
from formulabench.collection.same_rows import against_first, close, on_same_rows, same_weights
from formulabench.engine.families import Family
from formulabench.engine.links import LINKS
from formulabench.errors import FormulaBenchError
from formulabench.models.abilities import Deviance, Multilevel, Smooths, by_squares
from formulabench.models.fit import Fit
from formulabench.models.losses import ABSOLUTE, LIKELIHOOD, MEAN, MEDIAN, SQUARED, Loss, deviance_loss
from formulabench.rlang.tree import shown

POISSON_DEVIANCE = deviance_loss(Family("quasi", LINKS["log"], 1), "Poisson deviance")


def on_one_scale(model_list: ModelList) -> ModelList:
    """The models on the same rows of one response, in its original units."""
    model_list = on_same_rows(model_list, lambda fit: fit.scale.base, tolerant=True)
    if moved := [fit for fit in model_list.fits.values() if not fit.scale.plain]:
        units = shown(moved[0].scale.base)
        model_list = model_list.with_notes(f"Transformed responses are judged in the units of {units}.")
    if not share_weights(model_list.fits):
        model_list = model_list.with_notes("The models' weights differ, so errors are not weighted.")
    return model_list


def share_weights(fits: Mapping[str, Fit]) -> bool:
    first, *others = fits.values()
    return all(same_weights(first, fit) for fit in others)


def check_predictions(fits: Mapping[str, Fit]) -> None:
    """Refuse models that aim at different things. A mean and a median both stand for the centre."""
    for both, a, b in against_first(ModelList(dict(fits))):
        if a.predicts != b.predicts and {a.predicts, b.predicts} != {MEAN, MEDIAN}:
            raise FormulaBenchError(
                f"{both} predict different things, {a.predicts} and {b.predicts}, so neither is the better. "
                "Compare models of one tau."
            )


def common_loss(fits: Mapping[str, Fit]) -> Loss | None:
    """The one loss that suits all these models, if their predictions have any."""
    models, losses = fits.values(), {fit.loss for fit in fits.values()}
    if None in losses or (len(losses) == 1 and LIKELIHOOD not in losses):
        return None if None in losses else losses.pop()
    if all(fit.predicts == MEDIAN for fit in models):
        return ABSOLUTE
    masses = all(has_likelihood(fit) and fit.discrete for fit in models)
    if masses and len(likelihood_groups(fits)) == 1:
        return LIKELIHOOD
    return POISSON_DEVIANCE if all(fit.response == "count" and fit.scale.plain for fit in models) else SQUARED


def has_likelihood(fit: Fit) -> bool:
    """False too where the data is impossible under the model, as fractions are for a Poisson."""
    return fit.log_likelihood > -np.inf


def _has_weights(fit: Fit) -> bool:
    return fit.recipe.weights is not None or len(fit.recipe.response.names) > 1


def _measure_problem(both: str, a: Fit, b: Fit) -> str | None:
    one, other = a.likelihood, b.likelihood
    if one.measure != other.measure:
        return (
            f"{both} have likelihoods of different kinds: a {one.measure} for {one.distribution}, and a "
            f"{other.measure} for {other.distribution}"
        ).replace(" mass ", " probability mass ")
    if all(fit.likelihood.weights_are == "precisions" or not _has_weights(fit) for fit in (a, b)):
        return None  # any precisions give a density of the same responses
    if not same_weights(a, b):
        return f"{both} have different weights, which count as different data"
    if one.weights_are != other.weights_are and not all(a.reduce(lambda rows: close(rows.observed.weights, None))):
        return f"{both} read their weights differently: as {one.weights_are} and as {other.weights_are}"
    return None


def _sort_of(fit: Fit) -> Hashable:
    """Likelihoods with equal values of this can be ranked, and stand alike to any other."""
    likelihood, recipe, design = fit.likelihood, fit.recipe, fit.design
    rows = (design.source, design.selection, recipe.weights, recipe.response.expr)
    return likelihood.measure, likelihood.distribution, likelihood.weights_are, *rows


def likelihood_problem(fits: Mapping[str, Fit]) -> str | None:
    """Why likelihoods on the same rows cannot be ranked, if their measures or their weights say so."""
    sorts = {_sort_of(fit): name for name, fit in reversed(list(fits.items())) if fit.likelihood}
    pairs = itertools.combinations([name for name in fits if name in sorts.values()], 2)
    return next(filter(None, (_measure_problem(f"{a} and {b}", fits[a], fits[b]) for a, b in pairs)), None)


def _rankable(a: Fit, b: Fit) -> bool:
    return not (_measure_problem("", a, b) or density_problem(a, b))


def likelihood_groups(fits: Mapping[str, Fit]) -> list[list[str]]:
    """The models that have a likelihood, in groups within which it can rank them."""
    sorts: dict[Hashable, list[str]] = {}
    for name in filter(lambda name: has_likelihood(fits[name]), fits):
        sorts.setdefault(_sort_of(fits[name]), []).append(name)
    groups: list[list[list[str]]] = []
    for names in sorts.values():
        suits = (group for group in groups if all(_rankable(fits[each[0]], fits[names[0]]) for each in group))
        if (group := next(suits, None)) is None:
            groups.append(group := [])
        group.append(names)
    return [sorted(itertools.chain(*group), key=list(fits).index) for group in groups]


def for_likelihoods(model_list: ModelList) -> ModelList:
    model_list = on_same_rows(model_list)
    if problem := likelihood_problem(model_list.fits):
        raise FormulaBenchError(f"{problem}. Judge them by their errors, with compare() or cross_validate().")
    return model_list.with_likelihood_notes()


def has_nested_tests(fit: Fit) -> bool:
    """True if a deviance or a likelihood ratio can test it against its submodels."""
    return isinstance(fit, Deviance) or bool(fit.likelihood and fit.likelihood.maximised)


def refuse_penalised(fit: Fit, purpose: str) -> None:
    """For a test that would count each coefficient of a smooth as a degree of freedom."""
    if isinstance(fit, Smooths):
        raise FormulaBenchError(
            f"{purpose} is not valid for a fit by {fit.kind}(), since a penalty shrinks its coefficients. anova() has "
            "approximate tests of its terms, and against other models; compare() ranks them."
        )


def has_ancillary(fit: Fit) -> bool:
    return bool(fit.likelihood and fit.likelihood.ancillary)


def on_boundary(a: Fit, b: Fit) -> bool:
    """True if one's distribution is a limit of the other's, as a Poisson is of a negative binomial."""
    if not (a.likelihood and b.likelihood and a.estimate.link == b.estimate.link):
        return False
    return a.likelihood.limit == b.likelihood.distribution or b.likelihood.limit == a.likelihood.distribution


def for_tests(model_list: ModelList, purpose: str, boundary: bool = False) -> ModelList:
    """Nested models are tested only within one distribution, link and set of weights; or at its `boundary`."""
    model_list = on_same_rows(model_list)
    for name, fit in model_list.fits.items():
        refuse_penalised(fit, purpose)
        if not has_nested_tests(fit):
            raise FormulaBenchError(
                f"{purpose} has no test for {name}, which is fitted by {fit.kind}(). Use compare()."
            )
    for both, a, b in against_first(model_list):
        if boundary and on_boundary(a, b):
            pass
        elif all(isinstance(fit, Deviance | Multilevel) for fit in (a, b)):
            one, other = a.family, b.family
            alike = (has_ancillary(a) and has_ancillary(b)) or replace(one, link=other.link) == other
            if one.link.name != other.link.name or not alike:
                raise FormulaBenchError(
                    f"{purpose} needs one family and link, but {both} have {one} and {other}. Use AIC() or compare()."
                )
        elif not (by_squares(a) and by_squares(b)) and a.spec.method != b.spec.method:
            raise FormulaBenchError(
                f"{purpose} needs one kind of model, but {both} are fitted by {a.spec.method} and by {b.spec.method}. "
                "Use AIC() or compare()."
            )
        if not same_weights(a, b):
            raise FormulaBenchError(f"{purpose} needs the same weights, but those of {both} differ. Use compare().")
    return model_list
