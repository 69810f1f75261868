"""What a separate fit in each group says about any rows."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from formulabench.design.limits import MAX_COLUMNS
from formulabench.design.recipe import Frame, Recipe, Variable
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows
from formulabench.models.families import GAUSSIAN
from formulabench.models.parameters import Label, Parameters
from formulabench.rlang import values

_MAX_CELLS = MAX_COLUMNS**2 // 2  # of a Jacobian


def _fields(parameters: Parameters) -> dict[str, Any]:
    return {field.name: getattr(parameters, field.name) for field in fields(Parameters)}


@dataclass(frozen=True, eq=False)
class GroupLabels(Sequence[Label]):
    """Made only if they are read, since for many groups that takes as long as the fit."""

    grouping: Variable
    local: Sequence[tuple[str, int | None]]  # the name and column of each coefficient of one group

    @functools.cached_property
    def _all(self) -> list[Label]:
        groups = (self.grouping.label + level for level in self.grouping.levels or ())
        return [Label(f"{group}:{name}", j, group) for group in groups for name, j in self.local]

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, at: Any) -> Any:
        return self._all[at]


@dataclass(frozen=True, eq=False)
class BlockParameters(Parameters):
    """Group after group. The groups are independent, so `cov_factor` holds only the blocks of its diagonal."""

    group_df: Array | None = None  # where each group has its own variance

    @classmethod
    def like(cls, parameters: Parameters) -> "BlockParameters":
        return cls(**_fields(parameters))

    def unpooled(self, sigma: Array, df: Array) -> "BlockParameters":
        """With each group's own standard deviation, and its degrees of freedom."""
        blocks = self.blocks * (sigma / np.sqrt(self.dispersion or 1))[:, None, None]
        out = replace(self, cov_factor=blocks.reshape(len(self), blocks.shape[2]), group_df=np.where(df, df, np.nan))
        return replace(out, satterthwaite=out._welch)

    def _welch(self, combinations: Array) -> Array:
        variances = np.sum(self.factor_of(combinations).reshape(-1, *self.blocks.shape[:2]) ** 2, axis=2)
        with np.errstate(all="ignore"):
            return variances.sum(axis=1) ** 2 / np.nansum(variances**2 / self.group_df, axis=1)

    def df_of(self, combinations: Array | None = None) -> Any:
        if combinations is None and self.satterthwaite and self.group_df is not None:
            return self.group_df.repeat(self.blocks.shape[1])
        return super().df_of(combinations)

    @functools.cached_property
    def blocks(self) -> Array:
        assert self.cov_factor is not None and self.recipe.grouping
        return self.cov_factor.reshape(len(self.recipe.grouping.levels or ()), *self.cov_factor.shape[1:] * 2)

    @property
    def unscaled_factor(self) -> Array:
        from scipy.linalg import block_diag

        if len(self) > MAX_COLUMNS // 2:
            raise FormulaBenchError(
                f"This needs the joint covariance of {len(self):,} coefficients, and the limit is "
                f"{MAX_COLUMNS // 2:,}. The groups are independent, so use summary(), or fit some of them with subset=."
            )
        return block_diag(*self.blocks)

    def factor_of(self, combinations: Array) -> Array:
        by_group = combinations.reshape(len(combinations), *self.blocks.shape[:2])
        factor = np.einsum("kgi,gij->kgj", by_group, self.blocks) * np.sqrt(self.dispersion)
        factor[~by_group.any(axis=2)] = 0  # so that a group without errors spoils only its own
        return factor.reshape(combinations.shape)

    def with_covariance(self, covariance: Array, method: str, df: float | None = None) -> Parameters:
        return Parameters(**_fields(self)).with_covariance(covariance, method, df)

    def overall_test(self) -> tuple[float, int, float]:
        """The sum of each group's own."""
        slopes, shape = self.slopes.reshape(self.blocks.shape[:2]), (*self.blocks.shape[:2], 1)
        inverses = np.linalg.pinv(np.nan_to_num(self.blocks) * slopes[..., None])
        z = inverses @ np.where(slopes.ravel(), self.estimates, 0).reshape(shape)
        with np.errstate(all="ignore"):
            return float(np.sum(z**2) / self.dispersion), int(slopes.sum()), self.df


def codes_of(frame: Frame, recipe: Recipe) -> Array:
    """Each row's group."""
    group = recipe.grouping
    assert group and group.levels
    given = values.as_factor(frame.value(group.expr))
    if ((codes := given.relevel(group.levels).codes) < 0).any():
        new = given.used(np.flatnonzero(codes < 0))
        raise FormulaBenchError(
            f"The model has no curve for {group.label} {listing(map(repr, new))}, since it fits each {group.label} on "
            "its own rows. To predict new ones, use two_stage() or lmer()."
        )
    return codes.astype(np.intp)


@dataclass(frozen=True, eq=False)
class SeparateEstimate(Estimate):
    local: LocalModel
    null_spaces: Array  # of each group
    ml_dispersion: float = np.nan  # the variance that the likelihood takes
    unpooled: Array | None = None  # each group's standard deviation and degrees of freedom, if its tests use those

    residual_types = RESIDUAL_TYPES

    @functools.cached_property
    def for_tests(self) -> Parameters:
        if self.unpooled is None or not isinstance(self.parameters, BlockParameters):
            return self.parameters
        return self.parameters.unpooled(*self.unpooled)

    def _tangent(self, rows: FittedRows, coefficients: Array | None = None) -> tuple[Array, Array, Array]:
        """Each row's group, its slopes in that group's coefficients, and its value."""
        chosen = np.nan_to_num(self.parameters.estimates if coefficients is None else coefficients)
        codes = codes_of(rows.frame, self.recipe)
        return codes, *self.local.tangent(rows.frame, chosen.reshape(self.null_spaces.shape[:2])[codes])

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        return rows.plus_offset(self._tangent(rows, coefficients)[2])

    def log_density(self, rows: FittedRows) -> Array:
        return GAUSSIAN.log_densities(rows.observed, rows.mu, self.ml_dispersion)

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        if not isinstance(self.parameters, BlockParameters):
            return super().variances(rows, type)
        codes, slopes, _ = self._tangent(rows)
        return _squared_norms(slopes, self.parameters.blocks, codes)

    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        from scipy.sparse import csr_array

        if weights.shape[0] * len(self.parameters) > _MAX_CELLS:
            raise FormulaBenchError(
                f"{weights.shape[0]:,} estimates from {len(self.parameters):,} coefficients are too many at once. Use "
                "predict() with se_fit=True, or fit some of the groups with subset=."
            )
        codes, slopes, _ = self._tangent(rows)
        (count, width), size = slopes.shape, len(self.parameters)
        columns = (codes[:, None] * width + np.arange(width)).ravel()
        gradient = csr_array((slopes.ravel(), columns, np.arange(count + 1) * width), (count, size))
        return (csr_array(weights) @ gradient).toarray()

    def scores(self, rows: FittedRows) -> Array:
        raise FormulaBenchError(
            "Each group's coefficients rest on its own few rows, whose residuals cannot give robust or clustered "
            "errors. For a variance in each group, use pool=False."
        )

    def estimable(self, combinations: Array) -> Array:
        doubtful = self.null_spaces.any(axis=(1, 2))
        parts = combinations.reshape(len(combinations), *self.null_spaces.shape[:2])[:, doubtful, None]
        null = self.null_spaces[doubtful]
        return (np.abs(parts @ null) <= 1e-6 * (np.abs(parts) @ np.abs(null))).all(axis=(1, 2, 3))

    def check(self, rows: FittedRows) -> None:
        if self.null_spaces.any():
            codes, slopes, _ = self._tangent(rows)
            if doubtful := np.sum(_squared_norms(slopes, self.null_spaces, codes) > 1e-12):
                warn(f"{doubtful:,} of the predictions depend on an aliased coefficient, so they are arbitrary.")


def _squared_norms(slopes: Array, matrices: Array, codes: Array) -> Array:
    """Of each row times its group's matrix. A column at a time, so that no row holds a whole matrix."""
    columns = (np.vecdot(slopes, matrices[codes, :, j]) ** 2 for j in range(matrices.shape[2]))
    return sum(columns, np.zeros(len(codes)))
