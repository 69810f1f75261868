"""Robust regression by M-estimation.

The psi functions are those of statsmodels. The iterations run on our own R factor, with R's scale and stopping rule,
since R's coefficients depend on where it stops.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from formulabench.design.learning import Design
from formulabench.engine.blocks import Layout
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import EPSILON, BlockWeights, reduce
from formulabench.engine.solve import solve
from formulabench.errors import FormulaBenchError, one_of, warn
from formulabench.kinds.saving import SavesLinear
from formulabench.models.estimate import FittedRows, observe
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.losses import ABSOLUTE, MEDIAN
from formulabench.models.parameters import Parameters
from formulabench.models.shared_factors import least_squares_start
from formulabench.models.spec import Spec
from formulabench.options import real_number

_NORMS = {"huber": "HuberT", "bisquare": "TukeyBiweight", "hampel": "Hampel"}  # with R's tuning constants
_MAD = 0.6745  # the median size of a standard normal value, as R rounds it


def _norm(psi: str, k: float | None) -> Any:
    from statsmodels.robust import norms

    return getattr(norms, _NORMS[psi])(*([k] if k else []))


class RobustFit(SavesLinear, kind="rlm"):
    r_class = "rlm lm"
    r_signature = "rlm formula data weights psi k maxit acc subset na.action contrasts"
    # Its own loss depends on its scale. Absolute errors resist outliers too, and are the same for every fit.
    predicts, loss, saved_loss = MEDIAN, ABSOLUTE, "robust"
    about_errors = "Standard errors are asymptotic, from X'X with Huber's correction. The tests are approximate."
    estimate_heading = "Value"

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], psi: str = "huber", k: Any = None, maxit: Any = 20, acc: Any = 1e-4
    ) -> dict[str, Any]:
        psi = one_of("psi function", str(psi).removeprefix("psi.").removeprefix("psi_"), _NORMS)
        if k is not None and psi == "hampel":
            raise FormulaBenchError('k tunes "huber" and "bisquare". Leave it out for "hampel".')
        return {
            "psi": psi,
            "k": k if k is None else real_number("k", k, lambda x: x > 0, "above 0"),
            "maxit": int(real_number("maxit", maxit, lambda x: 1 <= x < np.inf, "at least 1")),
            "acc": real_number("acc", acc, lambda x: x > 0, "above 0"),
        }

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        frame, start = design.frame("rlm()"), least_squares_start(design, "rlm()")
        data, norm = observe(frame, design.recipe), _norm(spec.settings["psi"], spec.settings["k"])
        layout = Layout(frame.columns(design.recipe.terms), keep=True)
        y = data.less_offset
        sqrt_weights = np.ones(frame.count) if data.weights is None else np.sqrt(data.weights)
        used = slice(None) if data.weights is None else sqrt_weights > 0
        coefficients, self.rank, self.iter, self.converged = start.coefficients, start.rank, 0, False
        residuals = sqrt_weights * (y - layout.times(coefficients))
        rounding = 10 * EPSILON * np.median(np.abs(sqrt_weights * y)[used])
        while not self.converged and self.iter < spec.settings["maxit"]:
            self.s = float(np.median(np.abs(residuals[used])) / _MAD)
            if self.s <= rounding:  # half of the rows lie on the fit, and the others count for nothing
                self.s, self.converged = 0.0, True
                break
            coefficients = coefficients + _step(
                layout, sqrt_weights, np.sqrt(norm.weights(residuals / self.s)), residuals
            )
            before, residuals = residuals, sqrt_weights * (y - layout.times(coefficients))
            change = np.linalg.norm(residuals - before) / np.linalg.norm(before)
            self.iter, self.converged = self.iter + 1, bool(change <= spec.settings["acc"])
        if not self.converged:
            warn(f"The fit of {self.formula} did not converge in {self.iter} iterations. Raise maxit=.")
        self.deviance = float(residuals @ residuals)
        spread = _spread(norm, residuals[used] / self.s, self.rank) if self.s else 1.0
        recipe, factor, variance = design.recipe, start.cov_factor * spread, self.s**2
        parameters = Parameters(recipe, start.with_aliased(coefficients), factor, variance, self.df_residual)
        self.estimate = LinearEstimate(recipe, parameters, start.null_space, error_variance=variance)

    @property
    def w(self) -> Any:
        """The weight that the fit gives each row: 1 for a typical one, and less for an outlier."""
        norm, scale = _norm(self.spec.settings["psi"], self.spec.settings["k"]), self.s

        def weigh(rows: FittedRows) -> Array:
            residuals = rows.residuals("pearson")
            return norm.weights(residuals / scale) if scale else np.isclose(rows.y, rows.mu).astype(float)

        return self.per_row(weigh)

    def details(self) -> dict[str, float]:
        return {"Scale estimate": self.s, "Iterations": self.iter}


def _step(layout: Layout, prior: Array, robust: Array, residuals: Array) -> Array:
    """The weighted regression of the residuals. Both weights are square roots; the residuals hold the prior one."""
    weights, scores = (prior * robust) ** 2, prior * robust**2 * residuals
    return solve(reduce(layout, lambda b: BlockWeights(weights[b.indices], scores[b.indices])).r_factor).coefficients


def _spread(norm: Any, u: Array, rank: int) -> float:
    """The standard errors as a multiple of those of least squares on the same scale (Huber 1981, chapter 7)."""
    slopes = np.asarray(norm.psi_deriv(u), float)
    with np.errstate(all="ignore"):
        correction = 1 + rank / len(u) * slopes.var(ddof=1) / slopes.mean() ** 2
        return float(correction * np.sqrt(np.sum(norm.psi(u) ** 2) / (len(u) - rank)) / slopes.mean())


def rlm(formula: Any, data: Any = None, *, psi: str | None = None, **options: Any) -> Fit:
    """Fit a robust linear model, as MASS's `rlm` does. The fit's `s` is its scale, and `w` the weight of each row.

    `psi` is "huber" (the default), "bisquare" or "hampel", and `k` tunes the first two. `maxit` and `acc` default to
    R's 20 and 1e-4. The other options are those of `lm`.

    >>> fb.coef(fb.rlm("stack.loss ~ Air.Flow + Water.Temp", fb.data("stackloss"))).round(3).to_dict()
    {'(Intercept)': -49.88, 'Air.Flow': 0.795, 'Water.Temp': 0.922}
    """
    return fit_model(formula, data, "rlm", psi=psi, **options)
