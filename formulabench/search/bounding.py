"""The best linear models by branch and bound, with whole terms and their margins.

The terms are decided one by one, the strongest first. A node of the tree is a model so far, with the R factor of the
undecided columns and the response after regression on it. Taking the next column only strips the R factor's first row
and column. The last diagonal entry is the residual with all that is undecided taken too, which no model below the node
can beat; `_Bounds` raises that for each number of terms taken. Nodes at one depth have R factors of one size, so they
advance together as one array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import Solution, solve
from formulabench.models.fit import Fit
from formulabench.progress import progress
from formulabench.search.candidates import Candidates
from formulabench.search.linear_scorer import LinearScorer
from formulabench.search.top_k import TopK, greedy

_NODE_VALUES = 2**19  # 4 MB of R factors advance at once, and at most that much waits at each depth
_ALIKE = 0.98  # the correlation of columns that can stand in for each other


def limit_for(full: Fit) -> int:
    """The most candidates. Bounds cut little where there are more columns than rows, since those fit perfectly."""
    return 2**40 if full.df_residual else 2**26


class _Nodes(NamedTuple):
    """The last axis of each counts the nodes."""

    models: Array
    ranks: Array
    r_factors: Array

    def where(self, which: Array) -> "_Nodes":
        return _Nodes(*(part.take(which, axis=-1) for part in self))

    def past(self, wanted: Array, floor: float) -> "_Nodes":
        """One column further. A node takes it if it wants it, and it is not aliased."""
        taken = wanted & (np.abs(self.r_factors[0, 0]) > floor)
        rest = self.r_factors[1:, 1:]
        if not taken.all():
            rest = _with_row(rest, np.where(taken, 0, self.r_factors[0, 1:]))
        return _Nodes(self.models, self.ranks + taken, rest)


def _with_row(r_factors: Array, rows: Array) -> Array:
    """R factors with one more row each rotated into them."""
    out = np.zeros(r_factors.shape)
    for j in range(len(out)):
        upper, lower = r_factors[j, j:], rows[j:]
        length = np.hypot(upper[0], lower[0])
        none = length == 0
        length += none
        cos, sin = (upper[0] + none) / length, lower[0] / length
        np.multiply(cos, upper, out=out[j, j:])
        out[j, j:] += sin * lower
        lower *= cos
        lower -= sin * upper
    return out


class _Bounds:
    """The least residual that a node's models can have, for each number of further terms.

    Let the undecided coefficients have the covariance V in the full model, and choose c so that c * diag(V) exceeds V.
    It exceeds their covariance in any submodel too. So dropping some columns costs at least the sum of their
    b^2 / (c v), and taking some gains at most the sum of their (x'r)^2 c v: sums in which each term counts alone.
    """

    def __init__(self, full: Solution, widths: list[int]) -> None:
        self.full, self.widths, self._scales = full, widths, dict[int, Array]()
        self.sharp = full.rank == full.width  # else there is no V, and a term may add nothing to the rank

    def at(self, depth: int, r_factors: Array) -> Array:
        widths, least = self.widths[depth:], r_factors[-1, -1] ** 2
        if not self.sharp:
            return np.broadcast_to(least, (len(widths), len(least)))
        if depth not in self._scales:
            factor = self.full.cov_factor[-sum(widths) :]
            variances = (factor**2).sum(axis=1, keepdims=True)
            self._scales[depth] = variances * np.linalg.norm(factor / np.sqrt(variances), 2) ** 2 * (1 + 1e-6)
        scales, starts, effects = self._scales[depth], np.cumsum([0, *widths[:-1]]), r_factors[:-1, -1]
        coefficients, products = effects.copy(), np.einsum("ijn,in->jn", r_factors[:-1, :-1], effects)
        for j in reversed(range(len(effects))):
            coefficients[j] /= r_factors[j, j]
            coefficients[:j] -= r_factors[:j, j] * coefficients[j]
        costs, gains = coefficients**2 / scales, products**2 * scales
        if len(effects) > len(widths):
            costs, gains = np.add.reduceat(costs, starts), np.add.reduceat(gains, starts)
        dropping = np.vstack([np.sort(costs, 0)[:-1].cumsum(axis=0)[::-1], np.zeros(len(least))])
        taking = np.sort(gains, 0)[::-1].cumsum(axis=0)
        if len(effects) == len(widths):  # what one more column gains is known exactly
            lengths = np.einsum("ijn,ijn->jn", r_factors[:-1, :-1], r_factors[:-1, :-1])
            taking[0] = (products**2 / lengths).max(axis=0) * (1 + 1e-9)
        return least + np.maximum(dropping, (effects**2).sum(axis=0) - taking)


def _order(scorer: LinearScorer, among: Candidates, top_k: TopK) -> list[int]:
    """The terms as a forward search takes them, which also gives `top_k` its first cutoffs.

    Leaving a term out costs nothing while a near copy of it is undecided, so such a copy comes straight after it.
    """
    space, turns = among.space, greedy(scorer, among, top_k, forward=True)
    waiting, order = [*turns, *np.setdiff1d(np.flatnonzero(among.free), turns)], [*np.flatnonzero(among.forced)]
    if not space.fixed_coding:  # a term's coding is known only when those before it are decided
        return sorted(order + waiting)
    centred = scorer.r_factor[space.formula.intercept :, :-1]
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    owns = space.owner == np.arange(len(space.terms))[:, None]
    copies = owns @ (np.abs(unit.T @ unit) > _ALIKE) @ owns.T & ~space.within.any(axis=0)  # margins must come first
    while waiting:
        order += [waiting[0], *(term for term in waiting[1:] if copies[waiting[0], term])]
        waiting = [term for term in waiting if term not in order]
    return order


def branch_and_bound(scorer: LinearScorer, among: Candidates, top_k: TopK) -> None:
    """Fill `top_k` with the best of all the candidates."""
    space, order = among.space, _order(scorer, among, top_k)
    columns = [np.flatnonzero(space.owner == term) for term in (-1, *order)]
    r_factor = householder(scorer.r_factor[:, [*np.concatenate(columns), -1]])
    root = _Nodes(np.zeros((len(among.forced), 1), bool), np.zeros(1, int), r_factor[..., None])
    for column in columns.pop(0):
        root = root.past(np.ones(1, bool), scorer.floor[column])

    lower = _Bounds(solve(r_factor), [len(each) for each in columns])

    def losses(ranks: Array, rss: Array) -> Array:
        values = scorer.criterion.loss(scorer.of_squares(rss, ranks).value)
        return np.where(ranks < space.design.nobs, values, np.nan)

    def children(nodes: _Nodes, depth: int) -> Iterator[_Nodes]:
        """With the term, and without it. Each model is offered when its last term comes."""
        term = order[depth]
        grown = nodes.where(np.flatnonzero(among.forced[term] | among.may_take(nodes.models.T | among.forced, term)))
        grown.models[term] = True
        used = space.columns(grown.models.T)
        for column in columns[depth]:
            grown = grown.past(used[:, column], scorer.floor[column])
        if not among.forced[order[depth + 1 :]].any():
            top_k.offer(grown.models.T, losses(grown.ranks, (grown.r_factors[:, -1] ** 2).sum(axis=0)))
        yield grown
        if not among.forced[term]:
            for column in columns[depth]:
                nodes = nodes.past(np.zeros(len(nodes.ranks), bool), scorer.floor[column])
            yield nodes

    pending = [(root, 0)] if order else []
    with progress("Searching subsets") as advance:
        while pending:
            nodes, depth = pending.pop()
            further = np.arange(1, len(order) - depth + 1)[:, None]
            least = losses(nodes.ranks + further * lower.sharp, lower.at(depth, nodes.r_factors))
            # A node lives if it might beat the cutoff of some size that it can still reach.
            slack = np.fmax.reduce(top_k.cutoffs[nodes.models.sum(axis=0) + further] - least)
            alive = np.flatnonzero(slack > 0)
            if len(alive) > max(1, _NODE_VALUES // len(nodes.r_factors) ** 2):
                halves = np.array_split(alive[np.argsort(slack[alive])], 2)
                pending += [(nodes.where(half), depth) for half in halves]
            elif len(alive):
                parts = list(children(nodes.where(alive), depth))
                below = _Nodes(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
                if depth + 1 < len(order):
                    pending.append((below, depth + 1))
                advance(len(alive))
