"""The covariance that Wald's tests and intervals take: the fit's own, or one that the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import models_named
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of, prefixed
from formulabench.inference.sandwich import HC_TYPES, NeweyWest, vcovCL, vcovHC
from formulabench.models.abilities import overdispersion_notes
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters


def refuse_aliased(fit: Fit, purpose: str) -> None:
    if aliased := list(pd.Index(fit.parameters.names)[fit.parameters.aliased]):
        raise FormulaBenchError(
            f"{purpose} is not defined with aliased coefficients: {listing(aliased)}. Take their terms out."
        )


def _matrix(fit: Fit, given: Any) -> Array:
    """With a row for every coefficient, and zeros where aliased."""
    names, kept = pd.Index(fit.parameters.names), ~fit.parameters.aliased
    matrix = np.asarray(given, float) if np.ndim(given) == 2 else np.empty(0)
    covered = np.ones_like(kept) if len(matrix) == len(names) else kept
    labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if matrix.shape != (covered.sum(),) * 2 or (labelled and not given.index.equals(names[covered])):
        raise FormulaBenchError(
            f"vcov must be a matrix with a row and a column for each of {listing(names[kept])}, such as vcovHC(fit)."
        )
    out = np.zeros((len(names),) * 2)
    out[np.ix_(kept, kept)] = matrix[np.ix_(kept[covered], kept[covered])]
    return out


def _requested(fit: Fit, vcov: Any, cluster: Any) -> Any:
    if isinstance(vcov, str) and vcov.lstrip().startswith("~") and cluster is None:
        vcov, cluster = None, vcov
    if cluster is not None:
        if not isinstance(vcov, str | None):
            raise FormulaBenchError('Beside cluster=, vcov takes only a type, from "HC0" to "HC3".')
        return vcovCL(fit, cluster, vcov)
    if isinstance(vcov, str):
        kind = one_of("vcov", vcov, ["classical", *HC_TYPES, "NeweyWest"])
        return None if kind == "classical" else NeweyWest(fit) if kind == "NeweyWest" else vcovHC(fit, kind)
    return vcov(fit) if callable(vcov) else vcov


def with_vcov(fit: Fit, vcov: Any, cluster: Any = None) -> Parameters:
    """The fit's parameters, with the errors that `vcov=` and `cluster=` ask for."""
    if (given := _requested(fit, vcov, cluster)) is None:
        return fit.parameters
    about = getattr(given, "attrs", {})
    df = about["clusters"] - 1 if "clusters" in about else None
    return fit.parameters.with_covariance(_matrix(fit, given), about.get("method", "from a supplied covariance"), df)


def with_errors(fit: Fit, vcov: Any, cluster: Any = None) -> Fit:
    """The same, as a fit to summarise or to predict from."""
    return fit if vcov is None and cluster is None else fit.with_parameters(with_vcov(fit, vcov, cluster))


def denominator_df(fit: Fit, parameters: Parameters, combinations: Array | None = None) -> Any:
    """Of Wald's F: the residual degrees of freedom, or the fewer of clusters or of an error stratum."""
    return min(fit.df_residual, parameters.joint_df(combinations))


def large_sample_df(fit: Fit, parameters: Parameters, combinations: Array) -> Any:
    """Infinite, as R has it for the delta method, unless few clusters, whole plots or tests bear the errors."""
    few = parameters.satterthwaite or parameters.df < fit.df_residual
    return parameters.df_of(combinations) if few else np.inf


def caveats(fit: Fit, parameters: Parameters | None = None, scaled: bool = False) -> list[str]:
    """For a table of tests. Overdispersion does no harm if they have their own covariance, or are `scaled` by it."""
    errors = [] if parameters is None else parameters.caveats()
    return [*fit.caveats(), *errors, *overdispersion_notes({} if errors or scaled else {"The fit": fit})]


def notes_on_errors(fits: Mapping[str, Fit], parameters: Mapping[str, Parameters]) -> list[str]:
    """The same for several models, with each note once."""
    holders: dict[str, list[str]] = {}
    for name, each in parameters.items():
        for note in each.caveats():
            holders.setdefault(note, []).append(name)
    notes = [note if len(names) == len(fits) else f"{', '.join(names)}: {note}" for note, names in holders.items()]
    plain = {name: fit for name, fit in fits.items() if name not in parameters or not parameters[name].method}
    return notes + overdispersion_notes(plain)


def errors_by_model(fits: Mapping[str, Fit], vcov: Any, cluster: Any) -> dict[str, Parameters]:
    """`vcov` and `cluster` are each one choice for all the models, or a dict of them by model; `vcov` also a list."""
    vcovs, found = by_model(fits, vcov), {}
    clusters = by_model(fits, cluster) if is_by_model(cluster) else dict.fromkeys(fits, cluster)
    for name, fit in fits.items():
        with prefixed(f"In {name}:"):
            found[name] = with_vcov(fit, vcovs.get(name), clusters.get(name)) if len(fit.parameters) else fit.parameters
    return found


def is_by_model(cluster: Any) -> bool:
    """A dict of clusters may also hold a value for each row."""
    return isinstance(cluster, Mapping) and all(isinstance(each, str | None) for each in cluster.values())


def by_model(fits: Mapping[str, Fit], vcov: Any) -> dict[str, Any]:
    if isinstance(vcov, Mapping):
        return {name: each for names, each in vcov.items() for name in models_named(fits, names)}
    if not isinstance(vcov, list | tuple) or any(np.ndim(each) == 1 for each in vcov):  # those are rows of a matrix
        return dict.fromkeys(fits, vcov)
    if len(vcov) != len(fits):
        raise FormulaBenchError(f"vcov lists {len(vcov)} kinds of error for {len(fits)} models. Give one for each.")
    return dict(zip(fits, vcov, strict=True))
