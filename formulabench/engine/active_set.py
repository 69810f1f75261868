"""Penalised least squares, solved exactly: the least of |target - x b|² / 2 + l1 · |b| + l2 · b² / 2.

Once it is known which coefficients are not zero, and their signs, they solve one linear system. So the method keeps
such an active set, and steps towards its solution. A coefficient that reaches zero on the way leaves, and after a whole
step the columns whose score exceeds their penalty enter (Osborne, Presnell and Turlach 2000). Every step goes
downhill. From the solution at a nearby penalty one or two are enough, however correlated the columns are.
"""

import numpy as np

from formulabench.engine.columns import Array

_DAMPING = 1e-12  # of the diagonal. A singular system then gives a long step, which the first zero cuts short
_SETTLED = 1e-12  # a slope below this share of the problem's size is rounding
_ENTERS = 100  # times that, so that rounding cannot make a column enter and leave for ever
_DEPENDENT = 1e-8  # a column with less than this share of its square left is a combination of earlier ones
_ALIASED = 1e-10  # for the singular values of the unpenalised columns


class PenalisedSquares:
    """The first `free` columns have no penalty, and are projected out. `l1` and `l2` are for the others."""

    def __init__(self, x: Array, target: Array, free: int) -> None:
        self.given, self.free, self.unpenalised = (x, target), free, x[:, :free]
        inverse = np.linalg.pinv(self.unpenalised, _ALIASED)
        self.alone, self.on_free = inverse @ target, inverse @ x[:, free:]  # regressions on the free columns
        self.x = x[:, free:] - np.dot(self.on_free.T, self.unpenalised.T).T
        self.target = target - self.unpenalised @ self.alone
        self.products, self.size = self.target @ self.x, float(np.linalg.norm(self.target))
        self.gram = self.x.T @ self.x if len(x) >= self.x.shape[1] else None  # which would be larger than a wide x
        self._latest: tuple[bytes, Array] = b"", np.zeros((0, 0))

    def without_penalty(self) -> "PenalisedSquares":
        x, target = self.given
        return PenalisedSquares(x, target, x.shape[1])

    def minimise(self, l1: Array, l2: Array, start: Array) -> tuple[Array, bool]:
        """All the coefficients, and whether they meet the conditions for the minimum."""
        b, optimal = start[self.free :].copy(), False
        active, signs = b.nonzero()[0], np.sign(b * l1)  # without l1, a coefficient may pass through zero
        for steps in range(100 + 10 * len(b)):
            score, rounding = self._score(b) - l2 * b, _SETTLED * (self.size + (b @ b) ** 0.5)
            settled = steps and abs((score - l1 * signs)[active]).max(initial=0) <= rounding
            if settled or not steps:  # a start from a nearby penalty already tells who will enter
                excess = abs(score) - l1
                excess[active] = 0
                if len(entering := (excess > _ENTERS * rounding).nonzero()[0]):
                    signs[entering] = np.sign(score * l1)[entering]
                    entering = entering[np.argsort(-excess[entering], kind="stable")]
                    active = self._joined(active, entering, l2, certain=min(steps, 1))
                elif optimal := bool(settled) or not len(active):
                    break
            slope = (score - l1 * signs)[active]
            now, step = b[active], self._step(active, l2[active], slope)
            if (crossing := (now + step) * signs[active] < 0).any():
                shares = np.divide(-now, step, out=np.ones(len(now)), where=crossing)
                stays = ~crossing | (shares > shares.min())
                b[active], active = np.where(stays, now + shares.min() * step, 0), active[stays]
            else:
                b[active] = now + step
        return np.concatenate([self.alone - self.on_free @ b, b]), optimal

    def effective_df(self, l2: Array, coefficients: Array) -> float:
        """The trace of the smoother on the active columns. For the lasso, that is their number (Zou et al. 2007)."""
        active = coefficients[self.free :] != 0
        rank = np.linalg.matrix_rank(self.unpenalised, rtol=_ALIASED) if self.free else 0
        if not l2[active].any():
            return int(rank + active.sum())
        squares = np.linalg.svd(self.x[:, active] / np.sqrt(l2[active]), compute_uv=False) ** 2
        return float(rank + np.sum(squares / (1 + squares)))

    def _score(self, b: Array) -> Array:
        """Each column's product with the residuals."""
        return (self.target - self.x @ b) @ self.x if self.gram is None else self.products - self.gram @ b

    def _joined(self, active: Array, entering: Array, l2: Array, certain: int) -> Array:
        """Under a pure lasso, newcomers wait from the first that depends on the others, so that a copy stays out.

        The first `certain` of them enter anyway, and may then push another out.
        """
        if len(entering) == certain or l2[entering[0]]:
            return np.concatenate([active, entering])
        joined, safe = np.concatenate([active, entering[: len(self.x)]]), len(active) + certain
        r_factor = self._cholesky(joined, l2[joined])[:, safe:]
        dependent = r_factor.diagonal(-safe) ** 2 < _DEPENDENT * np.einsum("ij,ij->j", r_factor, r_factor)
        return joined[: safe + dependent.argmax()] if dependent.any() else joined

    def _step(self, active: Array, l2: Array, slope: Array) -> Array:
        from scipy.linalg import lapack

        if len(active) <= len(self.x) or not l2[0]:
            return lapack.dpotrs(self._cholesky(active, l2), slope)[0]
        x = self.x[:, active]  # with more columns than rows, Woodbury's identity gives a smaller system
        scaled = x / l2
        return slope / l2 - np.linalg.solve(np.eye(len(x)) + scaled @ x.T, scaled @ slope) @ scaled

    def _cholesky(self, active: Array, l2: Array) -> Array:
        """Of the active columns. Along a lasso's path, it is often the same as last time."""
        from scipy.linalg import lapack

        if (key := active.tobytes() + l2.tobytes()) != self._latest[0]:
            if self.gram is None:
                x = self.x[:, active]
                gram = x.T @ x
            else:
                gram = self.gram.take(active, 0).take(active, 1)
            gram.flat[:: len(active) + 1] = gram.diagonal() * (1 + _DAMPING) + l2
            self._latest = key, lapack.dpotrf(gram.T, overwrite_a=True)[0]
        return self._latest[1]
