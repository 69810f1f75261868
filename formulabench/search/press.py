"""PRESS for many linear models in one pass over the rows.

A row's leverage is a sum of squares over any orthonormal directions that span the model. So each model's leverages are
those of the first, less the directions that it lacks, plus those that it adds: for a step, usually one. A model that
differs by many, as by a wide factor, gets a pass of its own, in which the factor's part is looked up.
"""

from typing import NamedTuple

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.engine.blocks import Block, Layout
from formulabench.engine.columns import Array, Rows
from formulabench.engine.solve import solve
from formulabench.engine.threads import one_blas_thread, parallel
from formulabench.models.estimate import leave_one_out, observe
from formulabench.models.scales import Scale
from formulabench.rlang.values import numbers
from formulabench.search.space import Space

_GROUP = 8  # models that go over a block together, which keeps their per-row values in the cache
_NEAR = 16  # the most columns by which a model may differ from the first, and be updated from it


class _Group(NamedTuple):
    directions: Array  # the models' coefficients, and then the directions that they lack or add
    signs: Array  # of each direction, in each model


def _fit(r_factor: Array, common: Array, further: Array) -> tuple[Array, Array]:
    """The coefficients on both sets of columns, and the directions that the further ones add."""
    own = np.append(common.nonzero()[0], further.nonzero()[0])
    solution, out = solve(r_factor, np.append(own, -1)), np.zeros((len(common), len(own) + 1))
    out[own, 0], out[own, 1 : solution.rank + 1] = solution.coefficients, solution.cov_factor
    return out[:, 0], out[:, 1 : solution.rank + 1][:, solution.kept >= common.sum()]


def _group(r_factor: Array, first: Array, models: Array) -> _Group:
    fits = [_fit(r_factor, first & model, model & ~first) for model in models]
    lacking = [_fit(r_factor, first & model, first & ~model)[1] for model in models]
    changes = [*(added for _, added in fits), *lacking]
    signs = np.hstack([np.eye(len(models)), -np.eye(len(models))]).repeat([c.shape[1] for c in changes], axis=1)
    return _Group(np.column_stack([*(coefficients for coefficients, _ in fits), *changes]), signs)


def press(space: Space, r_factor: Array, columns: Array, scale: Scale) -> Array:
    """In the response's original units, as on the scorecard. NaN for a model in which a row has a leverage of 1."""
    first, terms, recipe = columns[0], space.coded, space.design.recipe
    near, none = (columns != first).sum(axis=1) <= _NEAR, np.zeros_like(first)
    groups = [_group(r_factor, first, columns[near][at : at + _GROUP]) for at in range(0, near.sum(), _GROUP)]
    base, far = _fit(r_factor, none, first)[1], [_fit(r_factor, none, model) for model in columns[~near]]

    @one_blas_thread
    def of_part(frame: Frame) -> Array:
        layout, data = Layout(frame.columns(terms)), observe(frame, recipe)
        original = data.y if scale.plain else numbers(frame.value(scale.base))
        weights = np.ones(frame.count) if data.weights is None else data.weights
        target = data.y if data.offset is None else data.y - data.offset
        base_variances, out = layout.squared_norms(base), np.zeros(len(columns))

        @np.errstate(all="ignore")
        def squares(at: Rows, fitted: Array, variances: Array) -> Array:
            missed = leave_one_out(target[at] - fitted, weights[at] * variances, 1 - 1e-10)
            if not scale.plain:
                missed = np.where(weights[at] > 0, original[at] - scale.inverse(data.y[at] - missed), 0)
            return missed**2 @ weights[at]

        def of_block(block: Block) -> Array:
            chunk, loaded, sums = layout.chunks[block.chunk], layout.load(block), []
            for directions, signs in groups:
                fitted, changes = np.split(loaded.times(chunk.to_local(directions)), [len(signs)])
                sums.append(squares(block.indices, fitted, base_variances[block.indices] + signs @ changes**2))
            return np.concatenate(sums)

        out[near] = sum(parallel(of_block, layout.blocks))
        out[~near] = [squares(slice(None), layout.times(own), layout.squared_norms(factor)) for own, factor in far]
        return out

    return np.sum(space.design.over(lambda frame: frame)(of_part), axis=0)
