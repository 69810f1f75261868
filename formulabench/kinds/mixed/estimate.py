"""Predictions of a mixed model: for known groups, for new ones, and for the population."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from formulabench.design.formula import read_formula
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.irls import working
from formulabench.engine.mixed.factorization import Factorization
from formulabench.engine.mixed.pattern import Factor, Pattern, cells_of, factors_of
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.kinds.mixed.group_effects import ByGroup, group_coefficients
from formulabench.kinds.mixed.terms import Grouping, RandomTerm, written_terms
from formulabench.models.estimate import FittedRows
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.options import checks_options, true_or_false
from formulabench.rlang.tree import names_in

_NODES = 40  # of the quadrature over an uncertain linear predictor


def factors_for(groupings: Sequence[Grouping], terms: Sequence[RandomTerm]) -> list[Factor]:
    widths = np.bincount([term.grouping for term in terms], [len(term.recipe.names) for term in terms]).astype(int)
    return factors_of(list(map(len, groupings)), widths.tolist())


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """In whitened coordinates, with covariances in units of the dispersion."""

    groupings: Sequence[Grouping]
    terms: Sequence[RandomTerm]
    whitening: Array  # from effects in those coordinates to the effects of the terms' own columns
    covariance: Array  # of the effects of one row, with a block for each term
    modes: Array  # the predicted effects of every level
    variances: Sequence[Array]  # for each factor, the covariance of each level's effects given the data
    sensitivity: Array  # how the modes fall as each fixed effect rises
    singular: bool
    cells: tuple[Array, Array] | None = None  # and their cross-products, from which the factors' covariances follow

    @cached_property
    def factors(self) -> list[Factor]:
        return factors_for(self.groupings, self.terms)

    def columns(self, rows: Any, terms: Sequence[RandomTerm]) -> Array:
        """Of the rows of a frame; zeros for any other terms."""
        out = np.zeros((rows.count, len(self.whitening)))
        for term in terms:
            out[:, term.columns] = rows.columns(term.recipe.terms).dense() @ self.whitening[term.columns, term.columns]
        return out

    def given_data(self, z: Array, codes: Sequence[Array]) -> Array:
        """The variance of each row's sum of effects, given the data and the fixed effects."""
        used = [at for at, factor in enumerate(self.factors) if z[:, factor.columns].any()]
        if len(used) < 2:
            own = ((z[:, self.factors[at].columns], self.variances[at][codes[at]]) for at in used)
            return sum((np.einsum("ia,iab,ib->i", x, covariance, x) for x, covariance in own), np.zeros(len(z)))
        if self.cells is None:
            raise FormulaBenchError(
                "A loaded fit lacks the covariances between its grouping factors, which these intervals need. Give "
                're_form="NA", or save and load the workbench.'
            )
        # As cells without any weight, the rows change nothing, and their covariances come with the others.
        (cells, products), codes = self.cells, self._placed(codes)
        to_cells, wanted = cells_of(codes, [factor.levels for factor in self.factors])
        products = np.concatenate([np.zeros((to_cells.count, *products.shape[1:])), products])
        factorization = Factorization(Pattern(self.factors, np.hstack([wanted, cells])), products, self.covariance)
        return np.einsum("ia,iab,ib->i", z, factorization.by_cell(factorization.inverse())[to_cells.labels], z)

    def _placed(self, codes: Sequence[Array]) -> list[Array]:
        """New levels have no effects, so any will do. They take known ones that keep nested factors nested."""
        assert self.cells is not None
        cells, example = self.cells[0], np.zeros(len(codes[0]), np.intp)
        for factor, own, known in zip(self.factors[::-1], codes[::-1], cells[::-1], strict=True):
            first = np.zeros(factor.levels, np.intp)
            first[known] = np.arange(len(known))
            example = np.where(own >= 0, first[own], example)
        return [np.where(own >= 0, own, known[example]) for own, known in zip(codes, cells, strict=True)]


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedEstimate(FamilyEstimate):
    random: RandomEffects
    included: tuple[RandomTerm, ...]  # the terms whose predicted effects count
    allow_new_levels: bool = False

    @checks_options
    def at(self, re_form: Any = None, allow_new_levels: bool | None = None) -> Self:
        included = self.included if re_form is None else self._named(re_form)
        groups = [variable for term in included for variable in self.random.groupings[term.grouping].variables]
        read = {*groups, *(expr for term in included for expr in term.recipe.predictors)}
        recipe = replace(self.recipe, predicting=tuple(name for name, x in self.recipe.extras.items() if x in read))
        allowed = true_or_false(
            "allow_new_levels", self.allow_new_levels if allow_new_levels is None else allow_new_levels
        )
        return replace(
            self, recipe=replace(recipe, random_groups=tuple(groups)), included=included, allow_new_levels=allowed
        )

    def _named(self, re_form: Any) -> tuple[RandomTerm, ...]:
        if (text := str(re_form).strip()) in ("NA", "nan", "<NA>", "False"):
            return ()
        formula = read_formula(text if "~" in text else f"~ {text}")
        if formula.terms or formula.parts:
            raise FormulaBenchError('re_form takes "NA" for no random effects, or some terms, as in "~ (1 | g)".')
        known = {term.text: term for term in self.random.terms}
        for absent in {term.text for term in written_terms(formula.specials)} - known.keys():
            raise unknown("random term", absent, known)
        return tuple(known[term.text] for term in written_terms(formula.specials))

    def for_population(self, named: Sequence[str] = ()) -> Self:
        groupings, fixed = self.random.groupings, set(names_in(*(v.expr for v in self.recipe.variables)))
        columns = [set(names_in(*groupings[term.grouping].variables)) for term in self.included]
        kept = (term.text for term, own in zip(self.included, columns, strict=True) if own <= {*named} and own - fixed)
        return self.at(" + ".join(["0", *kept]))

    def by_group(self) -> ByGroup:
        return group_coefficients(self)

    def _known(self, rows: FittedRows) -> tuple[Array, list[Array]]:
        """The columns of the random effects that are predicted, and each row's level of each factor."""
        if (found := vars(rows).get("known effects")) is None:
            random, wanted = self.random, {term.grouping for term in self.included}
            z, none = random.columns(rows.frame, self.included), np.full(rows.frame.count, -1)
            codes = [each.codes(rows.frame) if at in wanted else none for at, each in enumerate(random.groupings)]
            for factor, own in zip(random.factors, codes, strict=True):
                z[own < 0, factor.columns] = 0
            found = vars(rows)["known effects"] = z, codes
        return found

    def _summed(self, rows: FittedRows, effects: Array) -> Array:
        """Z times some vectors of effects."""
        z, codes = self._known(rows)
        parts = zip(self.random.factors, codes, strict=True)
        return sum(np.einsum("ia,iav->iv", z[:, factor.columns], factor.of(effects)[own]) for factor, own in parts)  # type: ignore[return-value]

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        found = super().predict(rows, type, coefficients)
        return found + self._summed(rows, self.random.modes)[:, 0] if type == "link" and self.included else found

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        if not self.included:
            return super().variances(rows, type)
        shifts = (rows.x - self._summed(rows, self.random.sensitivity)) @ self.parameters.unscaled_factor
        return np.vecdot(shifts, shifts) + self.random.given_data(*self._known(rows))

    def between_variances(self, rows: FittedRows) -> Array:
        random = self.random
        left = random.columns(rows.frame, random.terms) - self._known(rows)[0]
        return np.vecdot(left @ random.covariance, left) * self.parameters.dispersion

    def df_of(self, rows: FittedRows) -> Any:
        """Those of the fixed effects, unless the row's own groups tell its mean."""
        known = np.all([codes >= 0 for codes in self._known(rows)[1]], axis=0)
        return self.parameters.df if known.all() else np.where(known, self.parameters.df, self.parameters.df_of(rows.x))

    def _mixture(self, rows: FittedRows, variances: Array) -> tuple[Array, Array]:
        """Means for each node of a quadrature, and the nodes' weights."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        return self.link.inverse(rows.eta + np.outer(nodes, np.sqrt(variances))), weights / weights.sum()

    def log_density(self, rows: FittedRows) -> Array:
        """Of a new row, whose groups' effects are uncertain."""
        from scipy.special import logsumexp

        data, dispersion = rows.observed, self.parameters.dispersion
        variances = self.random.given_data(*self._known(rows)) + self.between_variances(rows) / dispersion
        if self.family.linear:
            return self.family.log_densities(
                data._replace(weights=1 / (1 / rows.prior_weights + variances)), rows.mu, dispersion
            )
        repeats = rows.prior_weights if self.family.weights_are == "frequencies" else 1
        data, (means, weights) = data._replace(weights=rows.prior_weights / repeats), self._mixture(rows, variances)
        return repeats * logsumexp([self.family.log_densities(data, mu, 1) for mu in means], 0, weights[:, None])

    def count_limits(self, rows: FittedRows, variances: Array, exposures: Any, level: float) -> list[Array]:
        """The quantiles of the count, mixed over a normal linear predictor. Each is found by bisection."""
        means, weights = self._mixture(rows, variances)
        law, ends = self.family.distribution(Observed(rows.mu), means * exposures, 1)[0], []  # type: ignore[index]
        for prob in ((1 - level) / 2, (1 + level) / 2):
            low, high = np.full(len(variances), -1.0), np.ones(len(variances))
            while (short := (weights @ law.cdf(high) < prob) & (high < 2**52)).any():
                low, high = np.where(short, high, low), np.where(short, 4 * high, high)
            while (high - low > 1).any():
                short = weights @ law.cdf(middle := (low + high + 1) // 2) < prob
                low, high = np.where(short, middle, low), np.where(short, high, middle)
            ends.append(high / exposures)
        return ends

    def working_weights(self, rows: FittedRows) -> Array:
        return working(self.family, rows.observed, rows.eta, rows.mu)[0]

    def check(self, rows: FittedRows) -> None:
        super().check(rows)
        for at in dict.fromkeys(term.grouping for term in self.included) if not self.allow_new_levels else ():
            grouping = self.random.groupings[at]
            if len(new := np.flatnonzero(self._known(rows)[1][at] < 0)):
                levels = listing(map(repr, grouping.labels(rows.frame, new)))
                raise FormulaBenchError(
                    f"{grouping.name} has no level {levels} in the fit. To predict a new group with effects of 0, give "
                    'allow_new_levels=True; or for all rows, re_form="NA".'
                )
