"""The best linear models of each size, with the measures of R's `leaps`."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.kinds import as_fit
from formulabench.kinds.linear import lm
from formulabench.models.abilities import LeastSquares, needing
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.options import check_options, options_of, whole_number
from formulabench.rlang.tree import Node
from formulabench.search.bounding import branch_and_bound, limit_for
from formulabench.search.candidates import Candidates
from formulabench.search.criteria import Criterion
from formulabench.search.linear_scorer import LinearScorer
from formulabench.search.results import Found, Ranking, ranking
from formulabench.search.space import Space
from formulabench.search.top_k import TopK, greedy

_RSS = Criterion("rss", lambda fit: fit.deviance, lambda totals: totals.deviance)


def regsubsets(
    formula: Any,
    data: Any = None,
    *,
    nvmax: int | None = 8,
    nbest: int = 1,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    **options: Any,
) -> Ranking:
    """The `nbest` linear models of each size up to `nvmax` (None for all), by their residual sums of squares.

    Size is counted in whole terms, and no model has an interaction without its margins. `method` is "exhaustive",
    "forward" or "backward". `force_in` and `force_out` name terms. The other options are those of `lm`, and a linear
    fit may stand for the formula and data. The table's `best()` is the fit with the lowest BIC, and
    `coef(table, id)` gives the coefficients of one row.

    >>> table = fb.regsubsets("mpg ~ .", fb.data("mtcars"), nvmax=3)
    >>> table["formula"].tolist()
    ['mpg ~ wt', 'mpg ~ cyl + wt', 'mpg ~ wt + qsec + am']
    >>> table["cp"].round(2).tolist()
    [11.63, 1.22, 0.1]
    """
    method, nbest = one_of("method", method, ["exhaustive", "forward", "backward"]), whole_number("nbest", nbest)
    fit = _full_model(formula, data, options)
    space = Space(fit, fit.design)
    forced, banned = space.with_margins(space.named(force_in)), space.named(force_out)
    allowed = ~(banned | space.within[banned].any(axis=0))
    if (both := forced & ~allowed).any():
        raise FormulaBenchError(f"force_in needs {listing(np.array(space.labels)[both])}, which force_out removes.")
    largest = min(int(allowed.sum()), len(allowed) if nvmax is None else whole_number("nvmax", nvmax))
    if largest <= forced.sum():
        raise FormulaBenchError(
            f"There is nothing to choose: the models have at most {largest} terms, and {forced.sum()} are forced in. "
            "Give more terms, or raise nvmax."
        )
    among, scorer = Candidates(space, forced, allowed, largest), LinearScorer(space, _RSS, fit)
    top_k = TopK(among, nbest, by_size=True)
    if method == "exhaustive":
        among.counted(limit_for(fit), 'Lower nvmax, force terms in or out, or use method="forward".')
        branch_and_bound(scorer, among, top_k)
    elif method == "backward" and scorer.scores(allowed[None]).rank[0] >= fit.nobs:
        raise FormulaBenchError(
            f'The full model has as many coefficients as rows ({fit.nobs:,}). Use method="forward".'
        )
    else:
        greedy(scorer, among, top_k, method == "forward")
    return _table(LinearScorer(space, _RSS, fit), top_k.models, largest)  # a new scorer, for notes on these alone


def _full_model(formula: Any, data: Any, options: dict[str, Any]) -> Fit:
    if isinstance(formula, str | Node | Formula):
        check_options(options.keys() - {"family"}, [*options_of(regsubsets), *options_of(lm)])
        if "family" in options:
            raise FormulaBenchError("regsubsets() is for linear models. Pass a glm() to dredge() or step().")
        return needing(LeastSquares, fit_model(formula, data, "lm", **options), "regsubsets()")
    fit = as_fit(formula)
    if not isinstance(fit, LeastSquares):
        raise FormulaBenchError(f"regsubsets() is for linear models, not {fit.kind}(). Use dredge() or step().")
    if data is not None or options:
        raise FormulaBenchError("A fit has its own data and options. To change them, give a formula instead.")
    return fit


def _table(scorer: LinearScorer, models: Any, largest: int) -> Ranking:
    full, space, n = scorer.reference, scorer.space, scorer.reference.nobs
    if not len(models):
        raise FormulaBenchError(f"With {n:,} rows, every candidate fits perfectly. Use more rows, or smaller terms.")
    rss, rank, *_ = scorer.scores(models)
    intercept, sizes, notes = space.formula.intercept, models.sum(axis=1), scorer.notes
    unexplained = rss / scorer.scores(np.zeros_like(models[:1])).deviance
    variance = scorer.scores(np.ones_like(models[:1])).deviance / (full.df_residual or np.nan)
    columns = {
        "size": sizes,
        "rss": rss,
        "rsq": 1 - unexplained,
        "adjr2": 1 - unexplained * (n - intercept) / (n - rank),
        "cp": rss / variance - n + 2 * rank,
        "bic": n * np.log(unexplained) + rank * np.log(n),
    }
    if not full.df_residual:
        notes.append("The full model has as many coefficients as rows, so there is no Cp.")
    elif len(aliased := full.coefficients.index[full.coefficients.isna()]):
        notes.append(f"Aliased in the full model, so that some subsets fit equally well: {listing(aliased)}.")
    if sizes.max() < largest:
        notes.append(f"Models of more than {sizes.max()} terms fit perfectly, and were left out.")
    losses = {"bic": columns["bic"], "cp": columns["cp"], "adjr2": -columns["adjr2"], "rsq": rss, "rss": rss}
    return ranking(Found("regsubsets()", space, models, pd.Index(space.texts(models)), losses), columns, notes)
