"""Kenward and Roger's (1997) tests for a linear mixed model, as Halekoh and Højsgaard (2014) set them out.

The covariance of the rows is linear in the variance parameters, and each derivative is held as a whole matrix. So this
serves the small experiments in which the adjustment matters.
"""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import model_matrix
from formulabench.kinds.mixed.components import VarCorr
from formulabench.models import Fit
from formulabench.models.distributions import f_tail
from formulabench.models.parameters import Parameters
from formulabench.tables import Table

MAX_CELLS = 100_000_000  # of the derivatives together


def _derivatives(fit: Any) -> tuple[list[Array], list[float]]:
    """Those of the rows' covariance, and the parameters by which they are multiplied."""
    rows, components = fit.rows("Kenward-Roger's method"), VarCorr(fit)
    matrices, values = [np.eye(fit.nobs)], [fit.parameters.dispersion]
    for (groups, recipe), covariance in zip(fit.by_random_term(), components.matrices().values(), strict=True):
        codes, z = groups.codes(rows.frame), rows.frame.columns(recipe.terms).dense()
        for a, b in itertools.combinations_with_replacement(range(z.shape[1]), 2):
            product = np.outer(z[:, a], z[:, b]) * (codes[:, None] == codes)
            matrices.append(product if a == b else product + product.T)
            values.append(covariance.iloc[a, b])
    return matrices, values


class KenwardRoger:
    def __init__(self, fit: Any) -> None:
        if not getattr(fit, "REML", False) or fit.parameters.aliased.any() or fit.recipe.weights:
            raise FormulaBenchError("Kenward-Roger's method takes lmer() by REML, without weights or aliasing.")
        if (fit.variance_parameters + 1) * fit.nobs**2 > MAX_CELLS:
            raise FormulaBenchError("These are too many rows for Kenward-Roger's method. Use Satterthwaite's.")
        self.fit, x, (derivatives, values) = fit, np.asarray(model_matrix(fit)), _derivatives(fit)
        precision = np.linalg.inv(sum(value * each for value, each in zip(values, derivatives, strict=True)))
        weighted = precision @ x
        self.plain = phi = np.linalg.inv(x.T @ weighted)
        moved = np.array([each @ weighted for each in derivatives])
        p, q = weighted.T @ moved, moved.swapaxes(1, 2)[:, None] @ (precision @ moved)
        for each in derivatives:
            each[:] = precision @ each
        pairs = p[:, None] @ phi @ p
        traces = np.array([[np.sum(a * b.T) for b in derivatives] for a in derivatives])
        information = (traces + np.einsum("ij,rsji->rs", phi, pairs - 2 * q)) / 2
        scale = np.outer(*[information.diagonal() ** -0.5] * 2)
        self._weights = np.linalg.pinv(information * scale, 1e-10, hermitian=True) * scale
        self._changes = phi @ p @ phi
        self.adjusted = phi + 2 * phi @ np.einsum("rs,rsij->ij", self._weights, q - pairs) @ phi

    def reference(self, matrix: Array) -> tuple[float, float]:
        """For the F test of these combinations: its denominator's degrees of freedom, and what it is multiplied by."""
        q, parts = len(matrix), np.linalg.solve(matrix @ self.plain @ matrix.T, matrix @ self._changes @ matrix.T)
        traces = np.einsum("rii->r", parts)
        a1, a2 = traces @ self._weights @ traces, np.einsum("rs,rij,sji", self._weights, parts, parts)
        if abs(a1 - q * a2) <= 1e-9 * a1:  # the test is exact, or of one combination
            return 2 * q / a2, 1.0
        g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g)) * (a1 + 6 * a2) / (2 * q)
        df = 4 + (q + 2) / (((1 - a2 / q) / (1 - c2)) ** 2 * (1 + c1) / (1 - c3) - 1)
        return df, df * (1 - a2 / q) / (df - 2)

    def tested(self) -> Fit:
        """The fit, with the adjusted errors and their degrees of freedom."""

        def df(rows: Array) -> Array:
            return np.array([self.reference(row[None])[0] if row.any() else np.nan for row in rows])

        factor = np.linalg.cholesky(self.adjusted / self.fit.parameters.dispersion)
        return self.fit.with_parameters(replace(self.fit.parameters, cov_factor=factor, satterthwaite=df))

    def test(self, matrix: Array) -> tuple[float, int, float, float]:
        """F, its two degrees of freedom and its p-value."""
        values, q, (df, scale) = matrix @ self.fit.parameters.estimates, len(matrix), self.reference(matrix)
        ratio = scale * values @ np.linalg.solve(matrix @ self.adjusted @ matrix.T, values) / q
        return ratio, q, df, float(f_tail(ratio, q, df))

    def term_tests(self, type: int) -> Table:
        """Of the hypotheses that Satterthwaite's table has."""
        reference, fit, scales = self.reference, self.tested(), []

        class Joint(Parameters):
            def factor_of(self, combinations: Array) -> Array:
                return super().factor_of(combinations) / np.sqrt(reference(combinations)[1])

            def joint_df(self, combinations: Any = None) -> float:
                df, scale = reference(combinations)
                scales.append(scale)
                return df

        own = {name: getattr(fit.parameters, name) for name in Parameters.__dataclass_fields__}
        table = fit.with_parameters(Joint(**own)).term_tests(type)  # type: ignore[attr-defined]
        table[["Sum Sq", "Mean Sq"]] /= np.array(scales)[:, None]  # as in lmerTest, only F is scaled
        table.heading = (f"Type {'I' * type} Analysis of Variance Table with Kenward-Roger's method",)
        return table

    def wald_tests(self, type: int) -> Table:
        """Of car's hypotheses. In type II, a term is tested apart from the terms that contain it."""
        recipe, rows = self.fit.recipe, {}
        every, covariance = np.eye(len(recipe.names)), self.adjusted
        for at, term in enumerate(recipe.terms):
            if term.variables or type == 3:
                above = [j for j, other in enumerate(recipe.terms) if type == 2 and j != at and term.within(other)]
                own, rest = every[recipe.assign == at], every[np.isin(recipe.assign, above)]
                shared = np.linalg.solve(rest @ covariance @ rest.T, rest @ covariance @ own.T).T
                rows[term.label if term.variables else "(Intercept)"] = self.test(own - shared @ rest)
        heading = [f"Analysis of Deviance Table (Type {'I' * type} Wald F tests with Kenward-Roger df)", ""]
        columns = ["F", "Df", "Df.res", "Pr(>F)"]
        return Table.of(list(rows.values()), list(rows), columns, heading=heading, layout="anova")

    def against(self, smaller: Fit) -> Table:
        """The test of the fixed effects that a model nested in this one lacks."""
        x, within = (np.asarray(model_matrix(fit)) for fit in (self.fit, smaller))
        sizes = np.linalg.norm(x, axis=0)
        left = x / sizes - within @ np.linalg.lstsq(within, x / sizes, rcond=None)[0]
        count = self.fit.rank - smaller.rank
        _, singular, directions = np.linalg.svd(left, full_matrices=False)
        if count < 1 or (singular[count:] > 1e-7).any():
            raise FormulaBenchError("The fixed effects of one model must be a part of the other's.")
        heading = [f"large : {self.fit.formula}", f"small : {smaller.formula}"]
        found = [self.test(directions[:count] * sizes)]
        return Table.of(found, ["Ftest"], ["stat", "ndf", "ddf", "p.value"], heading=heading)
