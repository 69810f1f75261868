"""Losses of held-out rows, and their means and paired standard errors, from one more pass."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.measures import deviance_kind
from formulabench.engine.columns import Array
from formulabench.engine.families import Family, Observed
from formulabench.engine.r_factor import householder, merge
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.fit import Fit
from formulabench.models.scales import scale_of


class Loss(NamedTuple):
    label: str
    of_rows: Callable[[Array, Array], Any]  # from the responses and their predictions


def _yes_or_no(y: Array) -> Array:
    if y.min(initial=0) < 0 or y.max(initial=0) > 1:
        raise FormulaBenchError('That loss needs a response from 0 to 1. Use loss="squared" or "absolute".')
    return y


def _log_loss(y: Array, p: Array) -> Array:
    from scipy.special import xlog1py, xlogy

    return -xlogy(_yes_or_no(y), p) - xlog1py(1 - y, -p)


LOSSES = {
    "squared": Loss("squared error", lambda y, p: (y - p) ** 2),
    "absolute": Loss("absolute error", lambda y, p: np.abs(y - p)),
    "misclassification": Loss("misclassification", lambda y, p: np.abs(_yes_or_no(y) - (p > 0.5))),
    "log": Loss("log loss", _log_loss),
}
_SYNONYMS = {"mse": "squared", "brier": "squared", "mae": "absolute"}


def _deviance(fits: Sequence[Fit]) -> Loss | None:
    """The one that the models have in common. Counts all have the Poisson's, whatever their theta."""
    family, kinds = fits[0].family, {deviance_kind(fit.family) for fit in fits}
    if kinds == {(False, 0, None)}:
        return LOSSES["squared"]
    if len({kind[:2] for kind in kinds}) > 1 or not all(scale_of(fit).plain for fit in fits):
        return None
    label = "deviance"
    if len(kinds) > 1 or any(fit.kind == "glm_nb" for fit in fits):  # an estimated theta has seen the held-out rows
        label, family = "Poisson deviance", Family("quasi", family.link, 1)
    return Loss(label, lambda y, mu: 2 * family.half_deviances(Observed(y), mu))


def read_loss(loss: Any, fits: Sequence[Fit]) -> Loss:
    if callable(loss):
        return Loss(name if (name := getattr(loss, "__name__", "")).isidentifier() else "your own loss", loss)
    if loss is None:
        return _deviance(fits) or LOSSES["squared"]
    if (name := one_of("loss", _SYNONYMS.get(str(loss).lower(), loss), [*LOSSES, "deviance"])) in LOSSES:
        return LOSSES[name]
    if (deviance := _deviance(fits)) is None:
        raise FormulaBenchError('These models have different families, so no deviance in common. Use loss="squared".')
    return deviance


class Sums(NamedTuple):
    """Over the rows that were held out, of each row's mean loss over the repeats."""

    rows: int
    unpredicted: int  # rows that some model could not predict, for a missing value
    failures: Array  # for each model, the rows whose loss is not finite
    totals: Array  # of the weight, then of each model's weighted loss
    r_factor: Array  # of those same columns, from which any difference has its spread

    @classmethod
    @one_blas_thread
    def of(cls, loss: Loss, y: Array, weights: Array, repeats: Sequence[tuple[Array, Sequence[Array]]]) -> "Sums":
        """Each repeat brings a mask of its held-out rows, and every model's predictions."""
        losses, times, wanted = np.zeros((len(repeats[0][1]), len(y))), np.zeros(len(y)), np.zeros(len(y), bool)
        for held, predictions in repeats:
            scored = held & ~np.isnan(predictions).any(axis=0)
            times, wanted = times + scored, wanted | held
            if not scored.any():
                continue
            indices = slice(None) if scored.all() else scored
            for total, predicted in zip(losses, predictions, strict=True):
                with np.errstate(all="ignore"):
                    each = np.asarray(loss.of_rows(y[indices].copy(), predicted[indices]), float)
                if each.shape != y[indices].shape:
                    raise FormulaBenchError("A loss must give one value for each row, as lambda y, p: abs(y - p) does.")
                total[indices] += np.where(np.isfinite(predicted[indices]), each, np.inf)
        failed, count = ~np.isfinite(losses), int(np.count_nonzero(times))
        columns = np.vstack([times, np.where(failed, 0, losses)]) * (weights / np.maximum(times, 1))
        return cls(count, int(wanted.sum()) - count, failed.sum(axis=1), columns.sum(axis=1), householder(columns.T))

    def plus(self, other: "Sums") -> "Sums":
        added = (a + b for a, b in zip(self[:-1], other[:-1], strict=True))  # type: ignore[operator]
        return Sums(*added, merge([self.r_factor, other.r_factor]))  # type: ignore[call-arg]

    def columns(self) -> dict[str, Array]:
        """Each model's mean loss, and its difference from the best, with their standard errors."""
        means = np.where(self.failures > 0, np.nan, self.totals[1:] / self.totals[0])
        best = np.argmin(np.nan_to_num(means, nan=np.inf))
        deviations = self.r_factor[:, 1:] - self.r_factor[:, :1] * means
        scale = np.sqrt(self.rows / (self.rows - 1)) / self.totals[0] if self.rows > 1 else np.nan
        se, delta_se = (np.linalg.norm(x, axis=0) * scale for x in (deviations, deviations - deviations[:, [best]]))
        return {"loss": means, "se": se, "delta": means - means[best], "delta_se": delta_se}
