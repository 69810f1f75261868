"""Averages over models by their Akaike weights, with Burnham and Anderson's revised errors, as in R's `MuMIn`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.comparison.criteria import PENALTIES
from formulabench.comparison.validity import for_likelihoods
from formulabench.design.formula import label
from formulabench.design.recipe import Term
from formulabench.diagnostics.coefficients import confint, indices_of, interval_table
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models import accessors
from formulabench.models.distributions import t_critical, t_tails
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.model_list import as_model_list
from formulabench.models.prediction import on_new_rows
from formulabench.progress import tracked
from formulabench.search.criteria import WEIGHED, information, read_criterion
from formulabench.search.dredging import akaike_weights
from formulabench.search.linear_scorer import LinearScorer, scorer_for
from formulabench.search.results import Ranking
from formulabench.search.space import columns_of
from formulabench.search.squares import factorise
from formulabench.tables import Table, render


class _Piece(NamedTuple):
    """The estimates of some models of one rank."""

    which: Array
    columns: Array
    coefficients: Array
    roots: Array  # of their covariances
    df: float


class Average:
    """An average over models. `coef`, `confint`, `predict` and `summary` take it.

    `full` counts a coefficient as zero in the models that lack it, and `conditional` leaves those models out.
    `importance` has each term's sum of weights.
    """

    def __init__(
        self, like: Fit, terms: Sequence[Term], pieces: Iterable[_Piece], weights: Array, has: pd.DataFrame
    ) -> None:
        design = like.design.with_terms(terms)
        width, self.weights, self.notes = len(design.recipe.names), weights, list[str]()
        self._each, variances = np.zeros((2, len(weights), width))
        self._df, present, spread = np.empty(len(weights)), np.zeros(variances.shape, bool), np.zeros((0, width))
        for which, columns, coefficients, roots, df in pieces:
            at, rows = (which[:, None], columns), np.zeros((len(which), width, roots.shape[2]))
            self._each[at], variances[at], present[at], self._df[which] = coefficients, (roots**2).sum(axis=2), True, df
            rows[np.arange(len(which))[:, None], columns] = roots * np.sqrt(weights[which, None, None])
            spread = householder(np.vstack([spread, *rows.transpose(2, 0, 1)]))
        mean = weights @ self._each
        root = householder(np.vstack([spread, (self._each - mean) * np.sqrt(weights[:, None])])).T
        # On the scale of the link, the average is itself a model, whose covariance counts the doubt between them.
        self._model, assigned = like.named(None), like.estimate.assigned
        self._model.design = design
        self._model.estimate = Estimate(design.recipe, like.family, mean, root, 1, np.inf, root[:, :0], assigned)
        names, merge = _by_name(terms, present.sum(axis=0) > 0)
        self._names, self._parts = names, (self._each @ merge, variances @ merge, present @ merge > 0)
        self.full, self.conditional = self._tests(True), self._tests(False)
        importance = Table.of({"Sum of weights": weights @ has, "Models": has.sum()}, has.columns, digits=3)
        self.importance: Table = importance.sort_values("Sum of weights", ascending=False, kind="stable")

    def _moments(self, full: bool, level: float = 0.95) -> tuple[Array, Array, Array]:
        """The estimates, their errors, and the errors widened as a t interval is wider than a normal one."""
        values, variances, present = self._parts
        weights = np.maximum(self.weights[:, None], 1e-300) * (present | full)  # so a hopeless term still has a mean
        weights /= weights.sum(axis=0)
        mean = (weights * values).sum(axis=0)
        degrees, inverse = np.unique(self._df, return_inverse=True)
        widening = np.array([t_critical(level, df) for df in degrees])[inverse, None] / t_critical(level, np.inf)
        between = (values - mean) ** 2
        errors, adjusted = (np.sqrt((weights * (variances * by**2 + between)).sum(axis=0)) for by in (1, widening))
        return mean, errors, adjusted

    def _tests(self, full: bool) -> Table:
        mean, errors, adjusted = self._moments(full)
        z = np.abs(mean) / adjusted
        columns = {"Estimate": mean, "Std. Error": errors, "Adjusted SE": adjusted, "z value": z}
        heading = [f"({'full' if full else 'conditional'} average)"]
        return Table.of(columns | {"Pr(>|z|)": t_tails(z, np.inf)}, self._names, heading=heading, layout="coefficients")

    def coef(self, full: bool = False) -> pd.Series:
        return (self.full if full else self.conditional)["Estimate"].rename(None)

    def confint(self, parm: Any = None, level: float = 0.95, *, full: bool = False) -> Table:
        (mean, _, adjusted), indices = self._moments(full, level), indices_of(parm, self._names)
        limits = mean[:, None] + t_critical(level, np.inf) * np.outer(adjusted, [-1, 1])
        return interval_table(limits[indices], [self._names[position] for position in indices], level)

    def predict(
        self,
        newdata: Any = None,
        *,
        type: str = "link",
        se_fit: bool = False,
        interval: str = "none",
        level: float = 0.95,
    ) -> Any:
        """The weighted mean of the models' predictions, on the scale of the link or of the response."""
        model, each, weights = self._model, self._each, self.weights
        interval = one_of("interval of an average", interval, ["none", "confidence"])
        if one_of("type of prediction", type, ["link", "response"]) == "link" or model.family.link.name == "identity":
            return model.predict(newdata, se_fit=se_fit, interval=interval, level=level)
        if se_fit or interval != "none":
            raise FormulaBenchError('The errors of averaged predictions are on the link\'s scale. Use type="link".')

        def work(rows: FittedRows) -> Any:
            return sum(weights[i] * rows.family.link.inverse(rows.eta_at(each[i])) for i in weights.nonzero()[0])

        return model.per_row(work) if newdata is None else on_new_rows(model.estimate, newdata, work)

    def __repr__(self) -> str:
        tables = "\n\n".join(map(repr, [self.full, self.conditional]))
        head = f"Coefficients averaged over {len(self.weights):,} models:"
        return "\n".join([head, tables, "", "Importance:", repr(self.importance), *render.wrap(self.notes)])

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


accessors.coef.register(Average, Average.coef)
accessors.predict.register(Average, Average.predict)
accessors.fitted.register(Average, lambda average: average.predict(type="response"))
accessors.summary.register(Average, lambda average: average)
confint.register(Average, Average.confint)


def _by_name(terms: Sequence[Term], used: Array) -> tuple[list[str], Array]:
    """The names of the coefficients, and a matrix that sums the columns of each: a:b is b:a, however it is coded."""
    named = [(name, frozenset(v.label for v in term.variables)) for term in terms for name in term.names]
    groups: dict[Any, list[int]] = {}
    for column in np.flatnonzero(used).tolist():
        groups.setdefault((named[column][1], *sorted(named[column][0].split(":"))), []).append(column)
    merge = np.zeros((len(named), len(groups)))
    for position, columns in enumerate(groups.values()):
        merge[columns, position] = 1
    return [named[columns[0]][0] for columns in groups.values()], merge


def model_avg(*models: Any, by: str | None = None) -> Average:
    """Average the models of a `dredge` table, or any that can be ranked by AICc (or by="AIC" or "BIC").

    >>> average = fb.model_avg(fb.dredge(fb.lm("mpg ~ wt + hp + qsec", fb.data("mtcars"))))
    >>> fb.coef(average, full=True).round(2).to_dict()
    {'(Intercept)': 28.47, 'wt': -4.44, 'hp': -0.02, 'qsec': 0.47}
    >>> average.importance["Sum of weights"].round(2).to_dict()
    {'wt': 1.0, 'hp': 0.61, 'qsec': 0.59}
    """
    if len(models) == 1 and isinstance(models[0], Ranking):
        return _of_table(models[0], by)
    model_list = for_likelihoods(as_model_list(*models))
    fits, name = list(model_list.fits.values()), one_of("criterion with weights", by or "AICc", PENALTIES)
    scores = np.array([information(name, fit).of_fit(fit) for fit in fits])
    for which, fit, score in zip(model_list.fits, fits, scores, strict=True):
        if not np.isfinite(score):
            raise FormulaBenchError(f"{which} has no {name}, since it has too few rows. Leave it out.")
        if (fit.family.link, fit.design.recipe.offset) != (fits[0].family.link, fits[0].design.recipe.offset):
            raise FormulaBenchError(f"{which} has another link or offset, so its coefficients cannot be averaged.")
    every = {term.key: term for fit in fits for term in fit.design.recipe.terms}
    terms = sorted(every.values(), key=lambda term: len(term.variables))
    owns = [{frozenset(term) for term in fit.design.plan.formula.terms} for fit in fits]
    labels = {frozenset(term): label(term) for fit in fits[::-1] for term in fit.design.plan.formula.terms}
    has = pd.DataFrame([[term in own for term in labels] for own in owns], columns=list(labels.values()), dtype=bool)
    average = Average(fits[0], terms, _of_fits(fits, terms), akaike_weights(scores), has)
    average.notes = model_list.notes
    return average


def _of_table(table: Ranking, by: str | None) -> Average:
    indices, (_, space, models, _, losses) = table.indices(), table.found
    own = next(iter(losses))
    name = one_of("criterion with weights", by or (own if own in WEIGHED else "AICc"), WEIGHED)
    full, models = space.fit(space.design), models[indices]
    scorer = scorer_for(space, read_criterion(name, space, full), full)
    scores = losses[name][indices] if name in losses else scorer.scores(models).value
    if np.isnan(scores).any():
        raise FormulaBenchError(f"{table['formula'].iloc[np.isnan(scores).argmax()]} has no {name}. Leave it out.")
    if isinstance(scorer, LinearScorer):
        pieces = _of_r_factor(scorer, models)
    else:
        parts = tracked(np.array_split(models, 1 + len(models) // scorer.batch), "model_avg", "batch")
        pieces = _of_fits((fit for part in parts for fit in scorer.fits(part, warm=False) if fit), space.coded)
    return Average(full, space.coded, pieces, akaike_weights(scores), pd.DataFrame(models, columns=space.labels))


def _of_r_factor(scorer: LinearScorer, models: Array) -> Iterator[_Piece]:
    for batch in factorise(scorer.r_factor, scorer.space.columns(models), scorer.floor):
        df = scorer.space.design.nobs - batch.rank
        roots = batch.cov_factors * np.sqrt(batch.rss / df)[:, None, None]
        yield _Piece(batch.which, batch.kept, batch.coefficients, roots, df)


def _of_fits(fits: Iterable[Fit], terms: Sequence[Term]) -> Iterator[_Piece]:
    for position, fit in enumerate(fits):
        estimate, columns = fit.estimate, columns_of(fit.design.recipe.terms, terms)
        kept = ~np.isnan(estimate.coefficients)
        root = estimate.cov_factor[kept] * np.sqrt(estimate.dispersion)
        yield _Piece(
            np.array([position]), columns[kept][None], estimate.coefficients[kept][None], root[None], fit.df_residual
        )
